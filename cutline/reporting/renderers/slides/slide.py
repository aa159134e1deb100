"""A slide's layout before drawing, so that the outline can count slides first."""

from collections.abc import Sequence
from dataclasses import dataclass

from cutline.reporting.sections.charts import Chart

from .canvas import Canvas
from .charts import draw_chart
from .tables import SlideTable, draw_table
from .text_metrics import Box, Paragraph

GAP = 14  # between the parts of a slide
PANEL_MARGIN = 10


@dataclass(frozen=True)
class Panel:
    """Text on a shaded background, such as a key figure."""

    name: str
    paragraphs: Sequence[Paragraph]
    marked: bool = False


@dataclass(frozen=True)
class Slide:
    topic: str
    title: str
    body: tuple[Box, Sequence[Paragraph]]
    parts: Sequence[tuple[Box, Panel | SlideTable | Chart]] = ()
    notes: Sequence[str] = ()
    is_text_only: bool = False  # if so, the body is centered vertically in a panel

    def draw_on_canvas(self, canvas: Canvas, footer: str) -> None:
        canvas.set_heading(self.topic, self.title)
        canvas.set_body(*self.body, panel=self.is_text_only)
        for box, part in self.parts:
            if isinstance(part, Panel):
                shape = canvas.add_text_box(box, part.paragraphs, part.name, PANEL_MARGIN)
                canvas.apply_fill(shape.fill, "tint" if part.marked else "wash")
            elif isinstance(part, SlideTable):
                draw_table(canvas, part, box)
            else:
                draw_chart(canvas, part, box)
        canvas.finalize_slide(footer, self.notes)
