"""Text measurement for slides, whose shapes do not grow with their text.

Lengths are in points on a slide normalized to a height of 540.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

type Tone = Literal["ink", "muted", "accent"]

# Arial advance widths in ems, rounded up, as (regular, bold).
WIDTH_CLASSES = frozendict(
    {
        "\u2060": (0.0, 0.0),
        "ijl'‘’|": (0.23, 0.28),
        " \u00a0.,/I": (0.28, 0.28),
        "ft:;![]\\": (0.28, 0.34),
        'r()-“”"*{}·¡': (0.36, 0.47),
        "cksvxyzJ": (0.5, 0.56),
        "0123456789$€£#_–ae": (0.56, 0.56),
        "bdghnopquL?+−=<>×¿«»": (0.57, 0.61),
        "ABEFKPSTVXYZ&": (0.67, 0.72),
        "CDHNRUw": (0.73, 0.78),
        "GOQ": (0.78, 0.78),
        "mM%": (0.89, 0.89),
    }
)
CHARACTER_WIDTHS = frozendict(
    {character: widths for letters, widths in WIDTH_CLASSES.items() for character in letters}
)


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def inset_by(self, margin: float) -> Box:
        size = self.width - 2 * margin, self.height - 2 * margin
        return Box(self.left + margin, self.top + margin, *size)

    def split_top(self, height: float, gap: float = 0) -> tuple[Box, Box]:
        """Return the top strip of `height`, and the remainder below `gap`."""
        used = height + gap if height else 0
        remaining_box = replace(self, top=self.top + used, height=self.height - used)
        return replace(self, height=height), remaining_box

    def split_left(self, width: float, gap: float = 0) -> tuple[Box, Box]:
        """Return the left column of `width`, and the remainder beyond `gap`."""
        remaining_box = replace(self, left=self.left + width + gap, width=self.width - width - gap)
        return replace(self, width=width), remaining_box


@dataclass(frozen=True)
class Paragraph:
    text: str
    size: float
    tone: Tone = "ink"
    bold: bool = False
    gap: float = 0  # the space before it; ignored for the first paragraph
    label: str = ""  # a bold prefix


@dataclass(frozen=True)
class FontMetrics:
    """The approximate metrics of a typeface."""

    width_ratio: float  # character width relative to Arial, with a safety margin
    leading: float  # the height of a line, in ems

    @classmethod
    def from_typeface(cls, typeface: str) -> FontMetrics:
        """Return Arial's metrics or, for other typefaces, Verdana's, to allow for substitution."""
        like_arial = typeface.lower() in ("arial", "helvetica", "liberation sans")
        return cls(1.02, 1.2) if like_arial else cls(1.24, 1.25)

    def measure_width(self, text: str, size: float, bold: bool = False) -> float:
        return self.width_ratio * size * measure_ems(text, bold)

    def count_lines(self, paragraph: Paragraph, width: float) -> int:
        """Count the lines of `paragraph` wrapped to `width`. A wider word is split."""
        bold = paragraph.bold or bool(paragraph.label)
        line_count, line_width, space = 1, 0.0, self.measure_width(" ", paragraph.size)
        for word in split_words(f"{paragraph.label} {paragraph.text}"):
            word_width = self.measure_width(word, paragraph.size, bold)
            if line_width and line_width + word_width > width:
                line_count, line_width = line_count + 1, 0
            while word_width > width > 2 * paragraph.size:
                line_count, word_width = line_count + 1, word_width - width + paragraph.size
            line_width += word_width + space
        return line_count

    def measure_height(self, paragraphs: Sequence[Paragraph], width: float) -> float:
        text_height = sum(
            self.count_lines(paragraph, width) * paragraph.size * self.leading
            for paragraph in paragraphs
        )
        return text_height + sum(paragraph.gap for paragraph in paragraphs[1:])

    def shrink_to_fit(self, paragraphs: Sequence[Paragraph], box: Box) -> list[Paragraph]:
        """Return `paragraphs` at the largest font size, up to the original, that fits `box`."""
        return scale_paragraphs(paragraphs, self.find_scale_factor(paragraphs, box))

    def find_scale_factor(self, paragraphs: Sequence[Paragraph], box: Box) -> float:
        for percent in range(100, 14, -4):
            if (
                self.measure_height(scale_paragraphs(paragraphs, percent / 100), box.width)
                <= box.height + 0.01
            ):
                break
        return percent / 100

    def truncate_middle(self, text: str, size: float, width: float) -> str:
        """Elide the middle of `text` to fit `width`; similar names tend to differ at the end."""
        truncated, half = sanitize_text(text), min(len(text) // 2, 80)
        while self.measure_width(truncated, size, bold=True) > width and half > 1:
            half -= 1
            truncated = sanitize_text(f"{text[:half]}…{text[-half:]}")
        return truncated


def scale_paragraphs(paragraphs: Iterable[Paragraph], factor: float) -> list[Paragraph]:
    return [
        replace(paragraph, size=int(2 * paragraph.size * factor) / 2, gap=paragraph.gap * factor)
        for paragraph in paragraphs
    ]


def sanitize_text(text: str) -> str:
    """Replace line breaks and characters that are invalid in XML with spaces."""
    return re.sub(r"[\x00-\x20\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+", " ", text)


def split_words(text: str) -> list[str]:
    """Split `text` at U+0020 only, so that an amount with a non-breaking space stays whole."""
    return sanitize_text(text).strip(" ").split(" ")


def measure_ems(text: str, bold: bool) -> float:
    return sum(get_character_widths(character)[bold] for character in text)


@cache
def get_character_widths(character: str) -> tuple[float, float]:
    """Return the regular and bold widths of the base of `character`, or an upper estimate."""
    base = unicodedata.normalize("NFD", character)[0]
    is_lowercase = unicodedata.category(character) == "Ll"
    return CHARACTER_WIDTHS.get(base, (0.7, 0.75) if is_lowercase else (1.0, 1.0))
