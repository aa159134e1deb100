"""Tick selection and axis labels."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from .layout import (
    GRID_COLOR,
    NEUTRAL_COLOR,
    PAGE_WIDTH,
    PHONE_WIDTH,
    ChartLayout,
    Label,
    PlotFrame,
    Stroke,
    measure_max_width,
)

AXIS_HEIGHT = 18  # the bottom margin, for the tick labels
LINE_HEIGHT = 10


def compute_linear_ticks(low: float, high: float, max_intervals: int = 5) -> list[float]:
    """Return the multiples of the smallest 1-2-5 step that gives at most `max_intervals`.

    >>> compute_linear_ticks(-0.3, 1.1)
    [0.0, 0.5, 1.0]
    """
    if not 0 < (min_step := (high - low) / max_intervals) < math.inf:
        return [low]
    power = 10.0 ** math.floor(math.log10(min_step))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= min_step * (1 - 1e-9))
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    if last <= first:  # an axis needs at least two ticks
        return compute_linear_ticks(low, high, max_intervals + 1)
    return [float(f"{count * step:.12g}") for count in range(first, last + 1)]


def compute_log_ticks(low: float, high: float, max_ticks: int = 6) -> list[float]:
    visible_ticks: list[float] = []
    for mantissas, stride in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2), ((1,), 4)):
        ticks = (
            float(f"{mantissa}e{power}")
            for power in range(-16, 20, stride)
            for mantissa in mantissas
        )
        if len(visible_ticks := [tick for tick in ticks if low <= tick <= high]) <= max_ticks:
            break
    return visible_ticks


def has_label_overlap(
    labels: Mapping[float, str], frame: PlotFrame, width: float = PHONE_WIDTH
) -> bool:
    """Return whether any two `labels` overlap when centered on their normalized positions.

    A label that would overflow `width` is first shifted inside it.

    >>> labels = {0.8: "80,000", 1: "100,000"}
    >>> [has_label_overlap(labels, PlotFrame(0, 50 - right, right)) for right in (20, 6)]
    [False, True]
    """
    plot_width, spans = width - frame.left - frame.right, []
    for position, text in labels.items():
        size = measure_max_width([text])
        start = min(max(frame.left + position * plot_width - size / 2, 0), width - size)
        spans.append((start, start + size))
    return any(start < end + 3 for (_, end), (start, _) in pairwise(spans))


def add_x_axis(layout: ChartLayout, ticks: Mapping[float, str], *, grid: bool = False) -> None:
    """Add x tick labels to `layout`, dropping alternate ones until none overlap.

    A label that would overflow the right edge is shifted left.
    """
    if grid:
        layout.strokes += [
            Stroke([(position, 0), (position, 1)], GRID_COLOR, 0.6) for position in ticks
        ]
    else:
        add_baseline(layout)
    while has_label_overlap(ticks, layout.wide, PAGE_WIDTH):
        ticks = dict(list(ticks.items())[::2])
    narrow_ticks = ticks
    while has_label_overlap(narrow_ticks, layout.narrow):
        narrow_ticks = dict(list(narrow_ticks.items())[::2])
    for position, text in ticks.items():
        available_width = (1 - position) * (
            PAGE_WIDTH - layout.wide.left - layout.wide.right
        ) + layout.wide.right
        label = Label(
            text,
            (position, 0),
            (min(0, available_width - measure_max_width([text]) / 2), -11),
            "center",
        )
        layout.labels.append(label if position in narrow_ticks else replace(label, variant="wide"))


def add_y_axis(layout: ChartLayout, ticks: Mapping[float, str]) -> None:
    for position, text in ticks.items():
        layout.strokes.append(Stroke([(0, position), (1, position)], GRID_COLOR, 0.6))
        layout.labels.append(Label(text, (0, position), (-6, 0), "right"))


def add_baseline(layout: ChartLayout, position: float = 0) -> None:
    layout.strokes.append(Stroke([(0, position), (1, position)], NEUTRAL_COLOR, 0.8))
