"""Native PowerPoint charts, each with its data in an editable embedded workbook."""

from dataclasses import replace

from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.charts import BarChart, Chart, ColumnChart, IntervalChart, LineChart

from ..canvas import Canvas, set_alt_text
from ..text_metrics import Box, Paragraph
from .bars import draw_bar_chart, draw_column_chart
from .lines import draw_line_chart
from .ranges import draw_range_chart

CAPTION_SIZE = 12
MIN_CHART_HEIGHT = 170
MIN_ROW_HEIGHT = 19
VERTICAL_MARGINS = 70  # the height of the caption and the axis
MAX_ROW_HEIGHT = 90


def get_min_chart_height(chart: Chart) -> float:
    row_count = count_rows(chart)
    return VERTICAL_MARGINS + MIN_ROW_HEIGHT * max(row_count, 3) if row_count else MIN_CHART_HEIGHT


def count_rows(chart: Chart) -> int:
    if isinstance(chart, BarChart):
        return len(chart.bars) + bool(chart.reference)
    return len(chart.intervals) if isinstance(chart, IntervalChart) else 0


def draw_chart(canvas: Canvas, chart: Chart, box: Box) -> None:
    translator = canvas.translator
    if row_count := count_rows(chart):
        box = replace(box, height=min(box.height, VERTICAL_MARGINS + MAX_ROW_HEIGHT * row_count))
    chart = truncate_rows(
        chart, max(1, int((box.height - VERTICAL_MARGINS) // MIN_ROW_HEIGHT)), translator
    )
    caption = [
        Paragraph(text, CAPTION_SIZE, "muted") for text in get_captions(chart, translator) if text
    ]
    caption_box, box = box.split_top(
        min(box.height / 3, canvas.template.font.measure_height(caption, box.width)), 2
    )
    canvas.add_text_box(caption_box, caption, "Caption")
    match chart:
        case BarChart():
            shape = draw_bar_chart(canvas, chart, box)
        case ColumnChart():
            shape = draw_column_chart(canvas, chart, box)
        case IntervalChart():
            shape = draw_range_chart(canvas, chart, box)
        case LineChart():
            shape = draw_line_chart(canvas, chart, box)
    set_alt_text(shape, "Chart", build_alt_text(chart, translator))


def truncate_rows(chart: Chart, max_rows: int, translator: Translator) -> Chart:
    """Keep at most `max_rows`, preferring marked rows, and state the truncation in the title."""
    if not isinstance(chart, IntervalChart) or len(chart.intervals) <= max_rows:
        return chart
    kept = sorted(chart.intervals, key=lambda span: not span.marked)[:max_rows]
    total = len(chart.shared_scale_intervals or chart.intervals)
    title = translator("slides.some_rows", caption=chart.title, n=max_rows, of=total)
    return replace(chart, title=title, intervals=[span for span in chart.intervals if span in kept])


def get_captions(chart: Chart, translator: Translator) -> list[str]:
    if isinstance(chart, LineChart):
        return [chart.y.title, chart.legend]
    if isinstance(chart, ColumnChart):
        return [chart.title, translator("slides.dashed", label=chart.reference.label)]
    return [chart.title]


def build_alt_text(chart: Chart, translator: Translator) -> str:
    """Describe the values of `chart`. The HTML alt text refers to tables that slides lack."""
    if isinstance(chart, LineChart):
        title = translator("slides.line_chart", y=chart.y.title, x=chart.x.title)
        return ". ".join(
            filter(None, [title, *(mark.label for mark in chart.annotations), chart.legend])
        )
    if isinstance(chart, IntervalChart):
        style = "money" if chart.style == "tick" else "number"
        descriptions = [
            translator(
                "slides.span",
                label=span.label,
                value=translator.format_field(span.value, style),
                low=translator.format_field(span.low, style),
                high=translator.format_field(span.high, style),
            )
            for span in chart.intervals
        ]
    else:
        descriptions = [
            f"{bar.label}: {bar.text or translator.formats.format_number(bar.value)}"
            for bar in chart.bars
        ]
    return f"{chart.title}. {'; '.join(descriptions)}"
