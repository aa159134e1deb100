"""Axes, series and markers of the XY scatter charts that draw lines and ranges."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from pptx.enum.chart import XL_CHART_TYPE, XL_MARKER_STYLE

from cutline.reporting.sections.charts import AxisSpec, Point

from ...charts.axes import compute_log_ticks
from ..canvas import Canvas, Color
from ..text_metrics import Box, sanitize_text
from .primitives import LABEL_SIZE, PointData, add_chart, compute_linear_scale, set_stroke

type Series = Mapping[Hashable, tuple[str, Sequence[Point]]]  # (name, points) by key


@dataclass(frozen=True)
class Axis:
    """A scale with its chosen ticks. `step` is 0 on a logarithmic axis."""

    low: float
    high: float
    step: float
    ticks: dict[float, str]

    @classmethod
    def from_scale(cls, scale: AxisSpec, length: float, canvas: Canvas) -> Axis:
        """Create an axis with as many ticks as fit in `length`."""
        for max_ticks in range(max(2, scale.max_ticks), 0, -1):
            if scale.log:
                low, high, step = scale.low, scale.high, 0.0
                tick_values = compute_log_ticks(low, high, max_ticks)
            else:
                low, high, step = compute_linear_scale(
                    max(scale.low, scale.min_tick), scale.high, max_ticks
                )
                tick_values = [low + step * n for n in range(int((high - low) / step + 1e-9) + 1)]
                high += scale.margin * (high - low)
            ticks = {
                value: canvas.translator.format_field(round(value, 12), scale.style)
                for value in tick_values
            }
            axis = cls(low, high, step, ticks)
            min_spacing = min(
                (axis.normalize_value(b) - axis.normalize_value(a) for a, b in pairwise(ticks)),
                default=1,
            )
            if min_spacing * length >= axis.measure_label_width(canvas) + 8:
                break
        return axis

    def measure_label_width(self, canvas: Canvas) -> float:
        font = canvas.template.font
        return max(
            (font.measure_width(text, LABEL_SIZE) for text in self.ticks.values()), default=0
        )

    def denormalize_fraction(self, fraction: float) -> float:
        if self.step:
            return self.low + fraction * (self.high - self.low)
        return self.low * math.pow(self.high / self.low, fraction)

    def normalize_value(self, value: float) -> float:
        """Return the position of `value` as a fraction of the axis length."""
        if self.step:
            return (value - self.low) / (self.high - self.low)
        return math.log(value / self.low) / (math.log(self.high / self.low) or 1)


def add_scatter_chart(
    canvas: Canvas, series: Series, box: Box, plot: Box
) -> tuple[Any, dict[Any, Any]]:
    """Add a scatter chart, and return its shape and its native series by key.

    Series are sorted by descending length, since LibreOffice drops any that precedes a longer one.
    """
    data, keys = PointData(), sorted(series, key=lambda key: -len(series[key][1]))
    for name, points in (series[key] for key in keys):
        series_data = data.add_series(sanitize_text(name))
        for x, y in points:
            if math.isfinite(x) and math.isfinite(y):
                series_data.add_data_point(float(x), float(y))
    shape = add_chart(canvas, XL_CHART_TYPE.XY_SCATTER_LINES_NO_MARKERS, data, box, plot)
    return shape, dict(zip(keys, shape.chart.series, strict=True))


def add_grid(canvas: Canvas, axis: Any) -> None:
    axis.has_major_gridlines = True
    set_stroke(canvas, axis.major_gridlines.format.line, "rule", 0.75)


def style_marker(
    canvas: Canvas, marker: Any, edge_color: Color, fill_color: Color, size: int
) -> None:
    marker.style, marker.size = XL_MARKER_STYLE.CIRCLE, size
    canvas.apply_fill(marker.format.fill, fill_color)
    set_stroke(canvas, marker.format.line, edge_color, 1)
