"""The backend-independent chart layout, which the SVG and matplotlib renderers share.

Positions are fractions of the plot area from its bottom left corner, so that the plot scales to any
width at a fixed font size. Lengths are in points.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypedDict

from cutline.reporting.sections.charts import Point

from ..text_metrics import measure_ems
from ..theme import Palette

if TYPE_CHECKING:  # `dataclass` would resolve a lazy import, and load pandas in the PDF process
    from cutline.reporting.i18n.translator import Translator

PAGE_WIDTH = 493  # the text width of an A4 page
PHONE_WIDTH = 245  # the text width of a phone, at a font size of 12 pixels
FONT_SIZE = 8.5
TEXT_COLOR, MUTED_COLOR, NEUTRAL_COLOR, GRID_COLOR = "#1c2430", "#5b6573", "#a3abb6", "#e3e6ea"

type Align = Literal["left", "center", "right"]


class TextStyle(TypedDict):
    color: str
    bold: bool


@dataclass(frozen=True)
class ChartStyle:
    """The language and palette of a chart."""

    translator: Translator
    palette: Palette

    def get_formatter(self, style: str) -> Callable[[float], str]:
        return lambda number: self.translator.format_field(number, style)

    def get_color(self, marked: bool) -> str:
        return self.palette.accent if marked else NEUTRAL_COLOR

    def get_text_style(self, marked: bool, default_color: str = MUTED_COLOR) -> TextStyle:
        return TextStyle(color=self.palette.ink if marked else default_color, bold=marked)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    log: bool = False

    def __call__(self, value: float) -> float:
        """Return the position of `value` as a fraction of the axis length."""
        values = value, self.low, self.high
        coordinate, low, high = (
            (math.log(max(number, 1e-300)) for number in values) if self.log else values
        )
        return (coordinate - low) / (high - low) if high != low else 0.5


@dataclass(frozen=True)
class Area:
    outline: Sequence[Point]
    color: str


@dataclass(frozen=True)
class Stroke:
    points: Sequence[Point]
    color: str
    width: float
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Marker:
    position: Point
    size: float
    color: str
    edge_color: str


@dataclass(frozen=True)
class Label:
    text: str
    position: Point
    offset: Point = (0, 0)
    align: Align = "left"
    color: str = MUTED_COLOR
    bold: bool = False
    halo: bool = False  # whether it has a white outline
    variant: Literal["wide", "narrow"] | None = None  # None: shown in both variants

    @property
    def printable_text(self) -> str:
        return re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]+", " ", self.text)


@dataclass(frozen=True)
class PlotFrame:
    """The height and margins of the plot area."""

    height: float
    left: float = 0
    right: float = 0
    top: float = 0
    bottom: float = 0


@dataclass
class ChartLayout:
    """Primitives in drawing order, areas first, with `title` above the plot and `x_title` below."""

    wide: PlotFrame
    narrow: PlotFrame
    title: str = ""
    x_title: str = ""
    areas: list[Area] = field(default_factory=list)
    strokes: list[Stroke] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)


def measure_max_width(texts: Iterable[str]) -> float:
    """Return the width in points of the widest of `texts`."""
    return FONT_SIZE * max(map(measure_ems, texts), default=0)


def truncate_middle(text: str, max_width: float) -> str:
    """Elide the middle of `text` to fit `max_width`; similar names tend to differ at the end."""
    max_length = int(len(text) * max_width / (measure_max_width([text]) or 1))
    return (
        text
        if len(text) <= max_length
        else f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"
    )
