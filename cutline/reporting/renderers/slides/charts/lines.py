"""Line charts and their marks."""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

from pptx.enum.chart import XL_LABEL_POSITION, XL_TICK_LABEL_POSITION
from pptx.enum.dml import MSO_LINE

from cutline.reporting.sections.charts import Annotation, LineChart, Point

from ..canvas import Canvas, Color
from ..text_metrics import Box
from .primitives import (
    LABEL_SIZE,
    add_data_label,
    create_element,
    create_manual_layout,
    set_axis_title,
    set_scale,
    set_stroke,
)
from .scatter import Axis, add_grid, add_scatter_chart, style_marker

STROKE_STYLES: frozendict[str, tuple[Color, float]] = frozendict(
    {
        "plain": ("muted", 2),
        "marked": ("mark", 2.75),
        "dotted": ("mark", 1.75),
        "dashed": ("grey", 1.5),
        "level": ("mark", 1.5),
        "gap": ("mark", 1),
    }
)
BAND_STRIP_COUNT = 5  # a scatter chart has no areas, so a band is drawn as thick lines
LABEL_OFFSET = 13  # the vertical distance from a mark to its label
NO_LEADER_LINES = (
    '<c:ext uri="{CE6537A1-D6FC-4f65-9D91-7224C49458BB}"><c15:showLeaderLines val="0" '
    'xmlns:c15="http://schemas.microsoft.com/office/drawing/2012/chart"/></c:ext>'
)


def draw_line_chart(canvas: Canvas, chart: LineChart, box: Box) -> Any:
    y = Axis.from_scale(chart.y, math.inf, canvas)
    x = Axis.from_scale(chart.x, box.width - y.measure_label_width(canvas) - 30, canvas)
    left = max(y.measure_label_width(canvas) + 16, x.measure_label_width(canvas) / 2)
    right = x.measure_label_width(canvas) / 2 + 8
    plot = Box(box.left + left, box.top + 20, box.width - left - right, box.height - 68)
    shape, series = add_scatter_chart(canvas, build_series(chart, x, y, canvas), box, plot)
    x_axis, y_axis = shape.chart.category_axis, shape.chart.value_axis
    set_axis_title(canvas, x_axis, chart.x.title, plot.width)
    if y.step:
        set_scale(y_axis, y.low, y.high, y.step, chart.y.style, canvas)
        add_grid(canvas, y_axis)
    else:
        set_log_scale(canvas, y_axis, y, series["y"], XL_LABEL_POSITION.LEFT)
    if x.step:
        set_scale(x_axis, x.low, x.high, x.step, chart.x.style, canvas)
    else:
        set_log_scale(canvas, x_axis, x, series["x"], XL_LABEL_POSITION.BELOW)
        width = min(plot.width, canvas.template.font.measure_width(chart.x.title, LABEL_SIZE))
        title_position = {
            "x": (left + (plot.width - width) / 2) / box.width,
            "y": 1 - 24 / box.height,
        }
        title, edge = x_axis.axis_title._element, '<c:xMode val="edge"/><c:yMode val="edge"/>'
        title.replace(title.xpath("c:layout")[0], create_manual_layout(title_position, edge))
    for strip in range(BAND_STRIP_COUNT) if chart.shaded_x_range else ():
        set_stroke(
            canvas, series["band", strip].format.line, "tint", plot.height / BAND_STRIP_COUNT
        )
        series["band", strip].format.line._ln.set("cap", "flat")
    for index, line in enumerate(chart.lines):
        set_stroke(canvas, series[index].format.line, *STROKE_STYLES[line.kind])
        if line.kind in ("dashed", "level"):
            series[index].format.line.dash_style = MSO_LINE.DASH
        if line.kind == "dotted":
            style_marker(canvas, series[index].marker, "mark", "mark", 6)

    def to_slide_coordinates(point: Point) -> Point:
        return plot.left + plot.width * x.normalize_value(
            point[0]
        ), plot.bottom - plot.height * y.normalize_value(point[1])

    line_samples = [
        sample
        for line in chart.lines
        for sample in sample_polyline(list(map(to_slide_coordinates, line.points)))
    ]
    labels = LabelPositioner(
        canvas,
        box,
        plot,
        line_samples,
        [to_slide_coordinates(mark.position) for mark in chart.annotations],
    )
    for mark in sorted(
        chart.annotations, key=lambda mark: mark.position[1]
    ):  # the lowest is most constrained
        labels.add_label(series[mark], mark, to_slide_coordinates(mark.position))
    return shape


def build_series(
    chart: LineChart, x: Axis, y: Axis, canvas: Canvas
) -> dict[Hashable, tuple[str, Sequence[Point]]]:
    series: dict[Hashable, tuple[str, Sequence[Point]]] = {}
    for strip in range(BAND_STRIP_COUNT) if chart.shaded_x_range else ():
        ends = [
            (end, y.denormalize_fraction((strip + 0.5) / BAND_STRIP_COUNT))
            for end in chart.shaded_x_range or ()
        ]
        series["band", strip] = canvas.translator("slides.band"), ends
    for value, line in enumerate(chart.lines):
        series[value] = chart.y.title, line.points
    for mark in chart.annotations:
        series[mark] = mark.label, [mark.position]
    if not x.step:
        series["x"] = chart.x.title, [(value, y.low) for value in x.ticks]
    if not y.step:
        series["y"] = chart.y.title, [(x.low, value) for value in y.ticks]
    return series


def set_log_scale(canvas: Canvas, axis: Any, scale: Axis, series: Any, position: Any) -> None:
    """Make `axis` logarithmic, with tick labels on the invisible `series`.

    PowerPoint's own ticks are limited to powers of ten.
    """
    axis.minimum_scale, axis.maximum_scale = scale.low, scale.high
    axis._element.scaling.insert(0, create_element("logBase", val="10"))
    axis.tick_label_position = XL_TICK_LABEL_POSITION.NONE
    series.format.line.fill.background()
    for point, text in zip(series.points, scale.ticks.values(), strict=True):
        add_data_label(canvas, point, text, position, "muted", LABEL_SIZE)


def sample_polyline(points: Sequence[Point]) -> list[Point]:
    """Sample the polyline through `points`, densely enough that no label fits between samples."""
    samples = []
    for start, end in pairwise(points):
        steps = int(min(500, math.dist(start, end) / 6)) + 1
        for fraction in (step / steps for step in range(steps)):
            samples.append(tuple(a + fraction * (b - a) for a, b in zip(start, end, strict=True)))
    return [(x, y) for x, y in samples]


class LabelPositioner:
    """Greedy positioning of mark labels inside the plot, avoiding lines and other labels."""

    def __init__(
        self,
        canvas: Canvas,
        box: Box,
        plot: Box,
        line_samples: Sequence[Point],
        markers: Sequence[Point],
    ) -> None:
        self.canvas, self.box, self.plot, self.line_samples = canvas, box, plot, line_samples
        self.markers = markers
        self.label_boxes: list[Box] = []

    def add_label(self, series: Any, mark: Annotation, anchor: Point) -> None:
        canvas, font = self.canvas, self.canvas.template.font
        color: Color = "mark" if mark.marked else "muted"
        # LibreOffice takes the marker color from the line
        set_stroke(canvas, series.format.line, color, 1)
        style_marker(canvas, series.marker, color, color, 9 if mark.marked else 7)
        available_width = max(anchor[0] - self.plot.left, self.box.right - anchor[0]) - 14
        size = max(
            9,
            min(
                LABEL_SIZE,
                int(available_width / (font.measure_width(mark.label, 1, bold=True) or 1)),
            ),
        )
        text = font.truncate_middle(mark.label, size, available_width)
        width = font.measure_width(text, size, mark.marked) + 4
        preferred_direction = -1 if mark.above else 1
        candidates = {
            (side, direction): Box(
                anchor[0] + (7 if side > 0 else -7 - width),
                anchor[1] + LABEL_OFFSET * direction - 7,
                width,
                14,
            )
            for direction in (
                preferred_direction,
                -preferred_direction,
                2 * preferred_direction,
                -2,
                0,
            )
            for side in (mark.side, -mark.side)
        }
        side, direction = min(
            candidates, key=lambda candidate: self.compute_penalties(candidates[candidate], anchor)
        )
        crossing_count = self.compute_penalties(candidates[side, direction], anchor)[-1]
        self.label_boxes.append(candidates[side, direction])
        position = XL_LABEL_POSITION.RIGHT if side > 0 else XL_LABEL_POSITION.LEFT
        label_element = add_data_label(
            canvas, series.points[0], text, position, "accent" if mark.marked else "ink", size
        )
        label_element.xpath("c:idx")[0].addnext(
            create_manual_layout({"x": 0, "y": LABEL_OFFSET * direction / self.box.height})
        )
        if crossing_count:
            label_element.xpath("c:tx")[0].addnext(
                create_element("spPr", canvas.build_fill_xml("paper"))
            )
        label_element.getparent().append(create_element("extLst", NO_LEADER_LINES))

    def compute_penalties(self, label_box: Box, anchor: Point) -> tuple[bool, bool, bool, int]:
        """Return the penalties of `label_box` as a sort key, the most severe first."""
        is_outside = label_box.left < self.plot.left or label_box.right > self.box.right
        overlaps_label = any(
            label_box.left < other.right
            and other.left < label_box.right
            and abs(label_box.top - other.top) < other.height + 2
            for other in self.label_boxes
        )
        crossing_count = sum(
            label_box.left < x < label_box.right and label_box.top < y < label_box.bottom
            for x, y in self.line_samples
        )
        center = label_box.left + label_box.width / 2, label_box.top + label_box.height / 2
        is_nearer_other_marker = any(
            math.dist(center, marker) < math.dist(center, anchor) for marker in self.markers
        )
        return (
            is_outside or label_box.bottom > self.plot.bottom + 2,
            overlaps_label,
            is_nearer_other_marker,
            crossing_count,
        )
