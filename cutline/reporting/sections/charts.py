"""The four chart types, as renderer-independent data with localized labels.

A chart's `name` is the key of its description under `[alt]` in the locale files. `marked` elements
are drawn in the accent colour, and the others in grey.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cutline.analysis.inference.estimate import Range

type Point = tuple[float, float]


@dataclass(frozen=True)
class AxisSpec:
    """Title, range and tick settings of one axis of a line chart."""

    title: str
    style: str  # number format of the ticks, such as "tick" for money
    low: float
    high: float
    max_ticks: int = 5
    log: bool = False
    margin: float = 0  # padding at each end, as a fraction of the axis length
    min_tick: float = -math.inf


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str = ""  # formatted value; if empty, the chart has a value axis
    marked: bool = False


@dataclass(frozen=True)
class BarChart:
    """Horizontal bars, with a dashed line at `reference`."""

    name: str
    title: str
    bars: Sequence[Bar]
    reference: Bar | None = None


@dataclass(frozen=True)
class ColumnChart:
    """Vertical bars, with a dashed line at `reference`."""

    name: str
    title: str
    x_title: str
    bars: Sequence[Bar]
    reference: Bar


@dataclass(frozen=True)
class IntervalMark:
    """A point estimate with its interval and individual `observations`."""

    label: str
    value: float
    low: float
    high: float
    marked: bool = False
    observations: Sequence[float] = ()

    @classmethod
    def from_estimate(cls, label: str, gain: Range) -> IntervalMark:
        """Convert `gain`, and mark it if its lower bound is positive."""
        return cls(label, gain.total, gain.low, gain.high, marked=gain.low > 0)


@dataclass(frozen=True)
class IntervalChart:
    """A forest plot: one point and one interval per estimate."""

    name: str
    title: str
    style: str
    intervals: Sequence[IntervalMark]
    from_zero: bool = True
    shared_scale_intervals: Sequence[IntervalMark] = ()  # equal in charts with one scale
    row_height: float = 0.25  # inches


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    kind: Literal["plain", "marked", "dotted", "dashed", "gap", "level"] = "plain"


@dataclass(frozen=True)
class Annotation:
    """A labelled point. `side` is the label's preferred side: -1 for left, 1 for right."""

    position: Point
    label: str
    marked: bool = False
    side: Literal[-1, 1] = 1
    above: bool = True
    halo: bool = False  # whether the label has a white outline


@dataclass(frozen=True)
class LineChart:
    """Lines on two axes, with annotated points and a shaded area."""

    name: str
    x: AxisSpec
    y: AxisSpec
    lines: Sequence[Line]
    annotations: Sequence[Annotation] = ()
    shaded: Sequence[Point] = ()  # polygon vertices
    shaded_x_range: tuple[float, float] | None = None
    legend: str = ""
    height: float = 2.0  # inches


type Chart = BarChart | ColumnChart | IntervalChart | LineChart
