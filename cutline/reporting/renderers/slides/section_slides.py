"""Slide layout of one section: its answer as the title, its sentences, chart and table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.charts import Chart
from cutline.reporting.sections.elements import Section, Table

from .canvas import BODY_MARGIN
from .charts import get_min_chart_height
from .slide import GAP, Slide
from .tables import fit_full_table, fit_truncated_table
from .template import SlideTemplate
from .text_metrics import Box, Paragraph

CHART_WIDTH_RATIO = 0.4  # for a chart beside a table
SHARED_TABLE_FONT_SIZES = (13, 12)  # on a slide that also has a chart
MAX_ROW_HEIGHT = 45  # beside a chart; a three-line row means that the table is too narrow
TEXT_RATIO = 0.3  # of the width beside a chart, or of the height above a table


def build_section_slides(
    section: Section, template: SlideTemplate, translator: Translator
) -> Iterator[Slide]:
    """Yield the slide of `section`, then one for each chart or table that does not fit on it."""
    sentences = [sentence for sentence in section.sentences if sentence]
    list_items = [*section.points, *(f"{name}: {value}" for name, value in section.record)]
    charts = [
        *section.charts[:1],
        *(chart for chart in section.charts if chart.name != section.charts[0].name),
    ]
    tables = [table for table in section.tables if table.on_page and table.rows]
    topic = translator(f"topic.{section.question}")
    notes = [join_sentences(*sentences), *list_items]
    first_slide = Slide(topic, section.answer, (template.content, []), notes=notes)
    if (
        charts
        and tables
        and (
            combined_slide := add_chart_and_table(
                first_slide, charts[0], tables[0], template, translator
            )
        )
    ):
        yield combined_slide
        charts, tables = charts[1:], tables[1:]
    elif charts:
        yield add_chart_part(first_slide, [*sentences, *list_items], charts.pop(0), template)
    elif tables:
        yield add_table_part(first_slide, tables.pop(0), template, translator)
    else:
        text = create_spaced_paragraphs([*sentences, *list_items], 22)
        yield replace(
            first_slide, body=(compute_panel_box(text, template), text), is_text_only=True
        )
    continuation = Slide(
        topic, translator("slides.continued", title=section.answer), first_slide.body
    )
    yield from (add_chart_part(continuation, [], chart, template) for chart in charts)
    yield from (add_table_part(continuation, table, template, translator) for table in tables)


def compute_panel_box(text: Sequence[Paragraph], template: SlideTemplate) -> Box:
    """Return the box of `text` on a text-only slide."""
    height = (
        template.font.measure_height(text, template.content.width - 2 * BODY_MARGIN)
        + 4 * BODY_MARGIN
    )
    return replace(template.content, height=min(template.content.height, height))


def create_spaced_paragraphs(texts: Sequence[str], size: float) -> list[Paragraph]:
    return [Paragraph(text, size, gap=0.7 * size) for text in texts if text]


def add_top_text(slide: Slide, size: float, template: SlideTemplate) -> tuple[Slide, Box]:
    """Return `slide` with its notes as body text at the top, and the box that remains below."""
    max_box = replace(template.content, height=TEXT_RATIO * template.content.height)
    text = template.font.shrink_to_fit(
        [Paragraph(note, size, gap=4) for note in slide.notes if note], max_box
    )
    box, remaining_box = template.content.split_top(
        template.font.measure_height(text, max_box.width), GAP
    )
    return replace(slide, body=(box, text)), remaining_box


def add_chart_part(
    slide: Slide, texts: Sequence[str], chart: Chart, template: SlideTemplate
) -> Slide:
    if not texts:
        return replace(slide, parts=[(template.content, chart)])
    box, remaining_box = template.content.split_left(TEXT_RATIO * template.content.width, 2 * GAP)
    return replace(
        slide, body=(box, create_spaced_paragraphs(texts, 16)), parts=[(remaining_box, chart)]
    )


def add_table_part(
    slide: Slide, table: Table, template: SlideTemplate, translator: Translator
) -> Slide:
    text_slide, remaining_box = add_top_text(slide, 16, template)
    if not fit_full_table(table, remaining_box, template.font, translator):
        text_slide, remaining_box = add_top_text(slide, 13, template)
    return replace(
        text_slide,
        parts=[
            (remaining_box, fit_truncated_table(table, remaining_box, template.font, translator))
        ],
    )


def add_chart_and_table(
    slide: Slide, chart: Chart, table: Table, template: SlideTemplate, translator: Translator
) -> Slide | None:
    """Position `table` below or beside `chart`, whichever allows the larger font size.

    Return None if neither fits.
    """
    content, candidates = template.content, []
    top, below = content.split_top(get_min_chart_height(chart), GAP)
    if table_below := fit_full_table(
        table, below, template.font, translator, SHARED_TABLE_FONT_SIZES
    ):
        top, below = content.split_top(content.height - GAP - table_below.height, GAP)
        text_box, chart_box = top.split_left(CHART_WIDTH_RATIO * content.width, 2 * GAP)
        text = template.font.shrink_to_fit(create_spaced_paragraphs(slide.notes, 15), text_box)
        if not text or text[0].size >= 13:
            parts = [(chart_box if text else top, chart), (below, table_below)]
            candidates.append(
                (table_below.size, replace(slide, body=(text_box, text), parts=parts))
            )
    text_slide, remaining_box = add_top_text(slide, 15, template)
    left, right = remaining_box.split_left(CHART_WIDTH_RATIO * remaining_box.width, GAP)
    table_beside = fit_full_table(
        table, right, template.font, translator, SHARED_TABLE_FONT_SIZES[:1]
    )
    if (
        table_beside
        and max(table_beside.heights[1:]) < MAX_ROW_HEIGHT
        and remaining_box.height >= get_min_chart_height(chart)
    ):
        candidates.append(
            (table_beside.size, replace(text_slide, parts=[(left, chart), (right, table_beside)]))
        )
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None
