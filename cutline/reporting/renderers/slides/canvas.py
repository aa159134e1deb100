"""Drawing operations on one slide: placeholders, text and theme colors."""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal

from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Emu

from cutline.reporting.i18n.translator import Translator

from .template import FOOTER_TYPES, SlideTemplate, get_text_box
from .text_metrics import Box, Paragraph, Tone, sanitize_text

type Color = Tone | Literal["mark", "grey", "rule", "tint", "wash", "paper"]
FOOTER_SIZE = 10
BODY_MARGIN = 28  # around a body that is drawn as a panel


@dataclass(frozen=True)
class Canvas:
    slide: Any
    template: SlideTemplate
    translator: Translator

    def to_emu(self, length: float) -> Emu:
        return Emu(round(length * self.template.emu_per_point))

    def to_emu_bounds(self, box: Box) -> list[Emu]:
        return [self.to_emu(length) for length in (box.left, box.top, box.width, box.height)]

    def build_fill_xml(self, color: Color) -> str:
        """Return the fill XML of `color` as a theme reference, so that it follows a theme change.

        Background colors are translucent, to suit any slide background.
        """
        template, accent = self.template, ("schemeClr", "accent1")
        (tag, value), shift, opacity = {
            "ink": (template.text_color, 0, 1),
            "muted": (template.text_color, -0.2 if template.is_dark else 0.3, 1),
            "accent": (accent, template.accent_shift, 1),
            "mark": (accent, template.accent_shift if template.is_dark else 0, 1),
            "grey": (template.text_color, -0.4 if template.is_dark else 0.6, 1),
            "rule": (template.text_color, -0.65 if template.is_dark else 0.86, 1),
            "tint": (accent, 0, 0.3 if template.is_dark else 0.1),
            "wash": (template.text_color, 0, 0.05),
            "paper": (("schemeClr", "bg1"), 0, 1),
        }[color]
        transforms = {
            "lumMod": 1 - abs(shift) if shift else 0,
            "lumOff": max(shift, 0),
            "alpha": opacity % 1,
        }
        inner = "".join(
            f'<a:{name} val="{round(100_000 * share)}"/>'
            for name, share in transforms.items()
            if share
        )
        return f'<a:solidFill {nsdecls("a")}><a:{tag} val="{value}">{inner}</a:{tag}></a:solidFill>'

    def apply_fill(self, fill: Any, color: Color) -> None:
        fill.solid()
        fill._xPr.replace(fill._xPr.eg_fillProperties, parse_xml(self.build_fill_xml(color)))

    def set_font(self, font: Any, size: float, tone: Tone, bold: bool = False) -> None:
        font.size, font.bold = self.to_emu(size), bold
        self.apply_fill(font.fill, tone)

    def add_run(self, line: Any, text: str) -> Any:
        """Add `text` to `line`, tagged with the report's language for the spell checker."""
        run = line.add_run()
        run.text = sanitize_text(text)
        run.font._rPr.set("lang", {"en": "en-US", "es": "es-ES"}[self.translator.language])
        return run

    def write_paragraphs(
        self, text_frame: Any, paragraphs: Sequence[Paragraph], align_right: bool = False
    ) -> None:
        for index, paragraph in enumerate(paragraphs):
            line = text_frame.add_paragraph() if index else text_frame.paragraphs[0]
            line.alignment = PP_ALIGN.RIGHT if align_right else PP_ALIGN.LEFT
            line.line_spacing = 1.0
            line.space_before, line.space_after = self.to_emu(paragraph.gap if index else 0), Emu(0)
            line._pPr.attrib.update({"marL": "0", "indent": "0"})
            line._pPr.append(parse_xml(f"<a:buNone {nsdecls('a')}/>"))
            if paragraph.label:
                self.set_font(
                    self.add_run(line, f"{paragraph.label} ").font,
                    paragraph.size,
                    paragraph.tone,
                    True,
                )
            # An empty paragraph would get PowerPoint's default font size.
            run = self.add_run(line, paragraph.text or " ")
            self.set_font(run.font, paragraph.size, paragraph.tone, paragraph.bold)

    def set_shape_text(
        self, shape: Any, box: Box, text: Sequence[Paragraph], margin: float
    ) -> None:
        shape.left, shape.top, shape.width, shape.height = self.to_emu_bounds(box)
        text_frame, inset = shape.text_frame, self.to_emu(margin)
        text_frame.margin_left = text_frame.margin_right = text_frame.margin_top = (
            text_frame.margin_bottom
        ) = inset
        text_frame.word_wrap, text_frame.auto_size = True, MSO_AUTO_SIZE.NONE
        text_frame.vertical_anchor = MSO_ANCHOR.TOP
        self.write_paragraphs(
            text_frame, self.template.font.shrink_to_fit(text, box.inset_by(margin))
        )

    def add_text_box(
        self, box: Box, paragraphs: Sequence[Paragraph], name: str, margin: float = 0
    ) -> Any:
        shape = self.slide.shapes.add_textbox(*self.to_emu_bounds(box))
        shape.name = name
        self.set_shape_text(shape, box, paragraphs, margin)
        return shape

    def set_body(self, box: Box, paragraphs: Sequence[Paragraph], *, panel: bool) -> None:
        if not paragraphs:
            return
        shape = self.slide.placeholders[self.template.body_index]
        paragraphs = [
            replace(paragraph, text=insert_word_joiners(paragraph.text)) for paragraph in paragraphs
        ]
        self.set_shape_text(shape, box, paragraphs, BODY_MARGIN if panel else 0)
        if panel:
            shape.text_frame.vertical_anchor = MSO_ANCHOR.MIDDLE
            self.apply_fill(shape.fill, "wash")

    def set_heading(self, topic: str, answer: str) -> None:
        """Write `topic`, and `answer` in the template's title style, shrunk only if it
        overflows.
        """
        style, text_frame = self.template.heading, self.slide.shapes.title.text_frame
        measured = Paragraph(
            answer.upper() if style.uppercase else answer, style.size, bold=style.bold
        )
        (fitted,) = style.font.shrink_to_fit([measured], style.box)
        text_frame.word_wrap, text_frame.auto_size = True, MSO_AUTO_SIZE.NONE
        self.add_run(text_frame.paragraphs[0], answer).font.size = self.to_emu(fitted.size)
        self.add_text_box(self.template.topic, [Paragraph(topic, 13, "accent", bold=True)], "Topic")

    def finalize_slide(self, footer: str, notes: Sequence[str]) -> None:
        """Remove empty placeholders, and add `footer`, the slide number and `notes`."""
        for shape in list(self.slide.placeholders):
            if not (shape.has_text_frame and shape.text_frame.text):
                shape.element.getparent().remove(shape.element)
        for placeholder in self.template.layout.placeholders:
            kind = placeholder.placeholder_format.type
            if kind in FOOTER_TYPES and placeholder.width:
                self.slide.shapes.clone_placeholder(placeholder)
                shape = self.slide.shapes[-1]
                line = shape.text_frame.paragraphs[0]
                if kind == PP_PLACEHOLDER.SLIDE_NUMBER:
                    line._p.extend(map(deepcopy, placeholder.element.xpath(".//a:fld")[:1]))
                elif template_text := placeholder.text_frame.text.strip():  # such as "Confidential"
                    self.add_run(line, template_text)
                else:
                    width = get_text_box(placeholder, self.template.emu_per_point).width
                    footer_text = self.template.font.truncate_middle(footer, FOOTER_SIZE, width)
                    self.add_run(line, footer_text).font.size = self.to_emu(FOOTER_SIZE)
        text = "\n".join(sanitize_text(note) for note in notes if note)
        if (notes_frame := self.slide.notes_slide.notes_text_frame) is not None:
            notes_frame.text = text


def insert_word_joiners(text: str) -> str:
    """Insert U+2060 to prevent a line break between a minus sign and a currency, as in −$5."""
    return re.sub(r"−(?=[^\w\s])", "−\u2060", text)


def set_alt_text(shape: Any, name: str, description: str) -> None:
    """Set the `name` of `shape`, and the `description` for screen readers."""
    shape.name = name
    shape.element.xpath(".//p:cNvPr")[0].set("descr", sanitize_text(description))
