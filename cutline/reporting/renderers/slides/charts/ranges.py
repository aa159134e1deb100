"""Interval charts, with one estimate per row."""

from collections.abc import Hashable, Sequence
from typing import Any

from pptx.enum.chart import XL_LABEL_POSITION, XL_MARKER_STYLE, XL_TICK_LABEL_POSITION

from cutline.reporting.sections.charts import AxisSpec, IntervalChart, Point

from ..canvas import Canvas, Color
from ..text_metrics import Box
from .primitives import LABEL_SIZE, add_data_label, set_scale, set_stroke
from .scatter import Axis, add_grid, add_scatter_chart, style_marker


def draw_range_chart(canvas: Canvas, chart: IntervalChart, box: Box) -> Any:
    """Draw each row as a series of three points: lower bound, estimate and upper bound."""
    font, rows = canvas.template.font, chart.intervals
    names = [font.truncate_middle(row.label, LABEL_SIZE, 0.45 * box.width) for row in rows]
    left = max(font.measure_width(name, LABEL_SIZE, bold=True) for name in names) + 16
    endpoints = [end for row in rows for end in (row.low, row.value, row.high, *row.observations)]
    low, high = min(endpoints + [0] * chart.from_zero), max(endpoints + [0] * chart.from_zero)
    scale = AxisSpec("", chart.style, low, high + 0.04 * (high - low), 6)
    x = Axis.from_scale(scale, box.width - left - 40, canvas)
    left = max(left, x.measure_label_width(canvas) / 2)
    right = x.measure_label_width(canvas) / 2 + 8
    plot = Box(box.left + left, box.top + 4, box.width - left - right, box.height - 32)
    rows_by_position = dict(zip(range(len(rows), 0, -1), rows, strict=True))
    data: dict[Hashable, tuple[str, Sequence[Point]]] = {
        position: (row.label, [(end, position) for end in (row.low, row.value, row.high)])
        for position, row in rows_by_position.items()
    }
    data["names"] = chart.title, [(x.low, position) for position in rows_by_position]
    if seed_points := [
        (value, position - 0.25)
        for position, row in rows_by_position.items()
        for value in row.observations
    ]:
        data["singles"] = canvas.translator("column.seed"), seed_points
    shape, series = add_scatter_chart(canvas, data, box, plot)
    x_axis, y_axis = shape.chart.category_axis, shape.chart.value_axis
    set_scale(x_axis, x.low, x.high, x.step, chart.style, canvas)
    add_grid(canvas, x_axis)
    y_axis.minimum_scale, y_axis.maximum_scale = 0.5, len(rows) + 0.5
    y_axis.tick_label_position = XL_TICK_LABEL_POSITION.NONE
    if chart.from_zero:
        set_stroke(canvas, y_axis.format.line, "muted", 1)
    series["names"].format.line.fill.background()
    for (position, row), name, label_point in zip(
        rows_by_position.items(), names, series["names"].points, strict=True
    ):
        color: Color = "mark" if row.marked else "grey"
        estimate = series[position].points[1]
        for line in (series[position].format.line, estimate.format.line):
            set_stroke(canvas, line, color, 3)
        style_marker(canvas, estimate.marker, color, color if row.marked else "paper", 10)
        add_data_label(
            canvas,
            label_point,
            f"{name}\N{EN SPACE}",  # clears a marker that lies on the axis
            XL_LABEL_POSITION.LEFT,
            "accent" if row.marked else "ink",
            LABEL_SIZE,
        )
    if seed_points:
        series["singles"].format.line.fill.background()
        style_marker(canvas, series["singles"].marker, "muted", "muted", 5)
        series["singles"].marker.style = XL_MARKER_STYLE.PLUS
    return shape
