"""Horizontal bar charts and column charts."""

from collections.abc import Sequence
from typing import Any

from pptx.enum.chart import XL_CHART_TYPE, XL_LABEL_POSITION
from pptx.enum.dml import MSO_LINE

from cutline.reporting.sections.charts import Bar, BarChart, ColumnChart

from ..canvas import Canvas
from ..text_metrics import Box, Paragraph, sanitize_text, split_words
from .primitives import (
    LABEL_SIZE,
    BarData,
    add_chart,
    add_data_label,
    create_element,
    disable_label_rotation,
    set_axis_title,
    set_stroke,
)


def draw_bar_chart(canvas: Canvas, chart: BarChart, box: Box) -> Any:
    """Draw horizontal bars, with `chart.reference` as the last bar."""
    font = canvas.template.font
    rows = [*chart.bars, *filter(None, [chart.reference])]
    texts = [bar.text or canvas.translator.formats.format_number(bar.value) for bar in rows]
    max_label_width = max(font.measure_width(bar.label, LABEL_SIZE) for bar in rows)
    label_box, plot = box.split_left(min(max_label_width + 20, 0.42 * box.width))
    line_count = max(1, min(3, int(box.height / len(rows) / (font.leading * LABEL_SIZE))))
    available_width = (label_box.width - 16) * (1 if line_count == 1 else 0.8 * line_count)
    data = BarData()
    data.categories = [
        font.truncate_middle(bar.label, LABEL_SIZE, 1.1 * available_width) or " " for bar in rows
    ]
    data.add_series(sanitize_text(chart.title), [bar.value for bar in rows])
    shape = add_chart(canvas, XL_CHART_TYPE.BAR_CLUSTERED, data, box, plot)
    shape.chart.category_axis.reverse_order = True
    canvas.set_font(shape.chart.category_axis.tick_labels.font, LABEL_SIZE, "ink")
    max_value_width = max(font.measure_width(text, LABEL_SIZE, bold=True) for text in texts) + 10
    style_bars(canvas, shape.chart, rows, texts, LABEL_SIZE, max_value_width / plot.width)
    return shape


def draw_column_chart(canvas: Canvas, chart: ColumnChart, box: Box) -> Any:
    font, rows, column_width = canvas.template.font, chart.bars, box.width / len(chart.bars)
    parts = [word for bar in rows for word in (*split_words(bar.label), bar.text)]
    size = min(
        LABEL_SIZE, (column_width - 6) / max(font.measure_width(part, 1) or 1 for part in parts)
    )
    axis_height = (
        max(font.measure_height([Paragraph(bar.label, size)], column_width - 6) for bar in rows)
        + 38
    )
    plot = Box(box.left, box.top + 4, box.width, box.height - axis_height - 4)
    data = BarData()
    data.categories = [sanitize_text(bar.label) for bar in rows]
    data.add_series(sanitize_text(chart.title), [bar.value for bar in rows])
    data.add_series(sanitize_text(chart.reference.label), [chart.reference.value] * len(rows))
    shape = add_chart(canvas, XL_CHART_TYPE.COLUMN_CLUSTERED, data, box, plot)
    axis = shape.chart.category_axis
    canvas.set_font(axis.tick_labels.font, size, "muted")
    disable_label_rotation(axis)
    set_axis_title(canvas, axis, chart.x_title, box.width)
    style_bars(canvas, shape.chart, rows, [bar.text for bar in rows], size, 22 / plot.height)
    convert_reference_to_line(canvas, shape.chart)
    return shape


def style_bars(
    canvas: Canvas,
    chart: Any,
    rows: Sequence[Bar],
    texts: Sequence[str],
    size: float,
    label_fraction: float,
) -> None:
    """Color and label each bar. `label_fraction` is a label's size relative to the axis."""
    values = [0, *(value for series in chart.series for value in series.values)]
    low = min(values)
    high = max(values)
    label_fraction = min(label_fraction, 0.35 if min(values) < 0 else 0.6)
    margin = (high - low or 1) * label_fraction / (1 - label_fraction * (2 if low < 0 else 1))
    axis, series = chart.value_axis, chart.series[0]
    axis.minimum_scale, axis.maximum_scale = low - margin * (low < 0), high + margin
    axis.visible = False
    chart.plots[0].gap_width, series.invert_if_negative = 60, False
    set_stroke(canvas, chart.category_axis.format.line, "grey", 0.75)
    canvas.apply_fill(series.format.fill, "grey")
    for point, bar, text in zip(series.points, rows, texts, strict=True):
        if bar.marked:
            canvas.apply_fill(point.format.fill, "mark")
        position = XL_LABEL_POSITION.OUTSIDE_END
        add_data_label(canvas, point, text, position, "accent" if bar.marked else "ink", size)
    for index in series._element.xpath("c:dPt/c:idx"):  # or PowerPoint draws negative bars white
        index.addnext(create_element("invertIfNegative", val="0"))


def convert_reference_to_line(canvas: Canvas, chart: Any) -> None:
    """Convert the second series of `chart` to a dashed line across the bars."""
    series, plot = chart.series[1], chart.plots[0]._element
    set_stroke(canvas, series.format.line, "muted", 1)
    series.format.line.dash_style = MSO_LINE.DASH
    series_element = series._element
    series_element._remove_invertIfNegative()
    series_element.spPr.addnext(create_element("marker", '<c:symbol val="none"/>'))
    series_element.append(create_element("smooth", val="0"))
    line = create_element("lineChart", '<c:grouping val="standard"/><c:varyColors val="0"/>')
    line.extend(
        [
            series_element,
            *(create_element("axId", val=axis_id) for axis_id in plot.xpath("c:axId/@val")),
        ]
    )
    plot.addnext(line)
