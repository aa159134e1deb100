"""Layout of charts with one labelled bar or range per category."""

from collections.abc import Sequence
from dataclasses import replace

from cutline.reporting.sections.charts import (
    Bar,
    BarChart,
    ColumnChart,
    IntervalChart,
    IntervalMark,
)

from .axes import (
    AXIS_HEIGHT,
    LINE_HEIGHT,
    add_baseline,
    add_x_axis,
    compute_linear_ticks,
    has_label_overlap,
)
from .layout import (
    MUTED_COLOR,
    PAGE_WIDTH,
    PHONE_WIDTH,
    TEXT_COLOR,
    Area,
    Axis,
    ChartLayout,
    ChartStyle,
    Label,
    Marker,
    PlotFrame,
    Stroke,
    measure_max_width,
    truncate_middle,
)

MAX_LABEL_WIDTH = 190  # in the left margin
STACKED_ROW_HEIGHT = 29  # a row with its label above it


def build_bar_layout(chart: BarChart, style: ChartStyle) -> ChartLayout:
    """Lay out horizontal bars, with labels above them if all have value text, else to the left."""
    rows = chart.bars
    reference = chart.reference
    has_value_labels = all(bar.text for bar in chart.bars)
    values = [0, *(bar.value for bar in rows), reference.value if reference else 0]
    x = Axis(min(values), (1 if has_value_labels else 1.1) * max(values))
    centers = compute_row_centers(len(rows))
    if has_value_labels:
        frame = PlotFrame(
            32 * len(rows), right=measure_max_width(bar.text for bar in rows) + 10, top=4
        )
        layout = ChartLayout(frame, frame, chart.title)
    else:
        layout = create_row_layout(rows, rows, 19.5, chart.title, style, top=16 if reference else 0)
        format_tick = style.get_formatter("number")
        add_x_axis(
            layout,
            {x(tick): format_tick(tick) for tick in compute_linear_ticks(x.low, x.high, 6)},
            grid=True,
        )
    for y, bar in zip(centers, rows, strict=True):
        layout.strokes.append(
            Stroke([(x(0), y), (x(bar.value), y)], style.get_color(bar.marked), 11)
        )
        if has_value_labels:
            text_style = style.get_text_style(bar.marked, TEXT_COLOR)
            layout.labels += [
                Label(
                    truncate_middle(bar.label, PAGE_WIDTH),
                    (0, y),
                    (0, 13),
                    variant="wide",
                    **text_style,
                ),
                Label(
                    truncate_middle(bar.label, PHONE_WIDTH),
                    (0, y),
                    (0, 13),
                    variant="narrow",
                    **text_style,
                ),
                Label(bar.text, (x(max(bar.value, 0)), y), (5, 0), **text_style),
            ]
    if reference:
        layout.strokes.append(
            Stroke([(x(reference.value), 0), (x(reference.value), 1)], TEXT_COLOR, 0.9, (3, 2))
        )
        layout.labels.append(
            Label(reference.label, (x(reference.value), 1), (0, 9), "center", TEXT_COLOR)
        )
    return layout


def build_column_layout(chart: ColumnChart, style: ChartStyle) -> ChartLayout:
    reference, bar_count = chart.reference, len(chart.bars)
    values = [0, reference.value, *(bar.value for bar in chart.bars)]
    y, centers = Axis(min(values), max(values) or 1), compute_row_centers(bar_count)[::-1]
    wide = PlotFrame(68, right=measure_max_width([reference.label]) + 8, top=14, bottom=AXIS_HEIGHT)
    # In the narrow variant, alternate labels move to a second line if they would overlap.
    category_shift, value_shift = (
        LINE_HEIGHT * has_label_overlap(dict(zip(centers, texts, strict=True)), PlotFrame(0))
        for texts in ([bar.label for bar in chart.bars], [bar.text for bar in chart.bars])
    )
    narrow = PlotFrame(68, top=28 + value_shift, bottom=AXIS_HEIGHT + category_shift)
    layout = ChartLayout(wide, narrow, chart.title, chart.x_title)
    half_width = min(0.36 / bar_count, 0.05)
    add_baseline(layout, y(0))
    for index, (x, bar) in enumerate(zip(centers, chart.bars, strict=True)):
        corners = (
            (x - half_width, 0),
            (x + half_width, 0),
            (x + half_width, bar.value),
            (x - half_width, bar.value),
        )
        layout.areas.append(
            Area(
                [(corner_x, y(corner_value)) for corner_x, corner_value in corners],
                style.get_color(bar.marked),
            )
        )
        top, text_style = (x, y(max(bar.value, 0))), style.get_text_style(bar.marked)
        for label, shift in (
            (Label(bar.label, (x, 0), (0, -11), "center"), -category_shift),
            (Label(bar.text, top, (0, 7), "center", halo=True, **text_style), value_shift),
        ):
            if shift and index % 2:
                offset = 0, label.offset[1] + shift
                layout.labels.append(replace(label, offset=offset, variant="narrow"))
                label = replace(label, variant="wide")
            layout.labels.append(label)
    layout.strokes.append(
        Stroke([(0, y(reference.value)), (1, y(reference.value))], MUTED_COLOR, 0.8, (2.5, 2.5))
    )
    layout.labels += [
        Label(reference.label, (1, y(reference.value)), (4, 0), variant="wide"),
        Label(
            f"- - -  {reference.label}", (1, 1), (0, 21 + value_shift), "right", variant="narrow"
        ),
    ]
    return layout


def build_range_layout(chart: IntervalChart, style: ChartStyle) -> ChartLayout:
    rows = chart.intervals
    scale_rows = chart.shared_scale_intervals or chart.intervals
    accent = style.palette.accent
    layout = create_row_layout(rows, scale_rows, 72 * chart.row_height, chart.title, style)
    endpoints = [
        end for row in scale_rows for end in (row.low, row.high, row.value, *row.observations)
    ]
    low, high = min(endpoints + [0] * chart.from_zero), max(endpoints + [0] * chart.from_zero)
    margin, format_tick = 0.05 * (high - low) or 1, style.get_formatter(chart.style)
    x = Axis(low - margin, high + margin)
    ticks = compute_linear_ticks(x.low, x.high, 4 if layout.wide.left > 130 else 5)
    add_x_axis(layout, {x(tick): format_tick(tick) for tick in ticks}, grid=True)
    if chart.from_zero:
        layout.strokes.append(Stroke([(x(0), 0), (x(0), 1)], TEXT_COLOR, 0.8))
    for y, row in zip(compute_row_centers(len(rows)), rows, strict=True):
        layout.strokes.append(
            Stroke([(x(row.low), y), (x(row.high), y)], style.get_color(row.marked), 2.5)
        )
        rug_ends = [y - share / len(rows) for share in (0.18, 0.35)]
        layout.strokes += [
            Stroke([(x(dot), end) for end in rug_ends], MUTED_COLOR, 0.8)
            for dot in row.observations
        ]
        # Filled and hollow markers stay distinguishable in greyscale.
        colors = (accent, accent) if row.marked else ("white", MUTED_COLOR)
        layout.markers.append(Marker((x(row.value), y), 6, *colors))
    return layout


def create_row_layout(
    rows: Sequence[Bar | IntervalMark],
    aligned_with: Sequence[Bar | IntervalMark],
    row_height: float,
    x_title: str,
    style: ChartStyle,
    top: float = 0,
) -> ChartLayout:
    """Create a layout with each row's label to its left, or above it in the narrow variant."""
    left = 14 + min(MAX_LABEL_WIDTH, measure_max_width(row.label for row in aligned_with))
    wide = PlotFrame(row_height * len(rows), left, 25, top + 3, AXIS_HEIGHT)
    narrow = PlotFrame(
        max(row_height + 10, STACKED_ROW_HEIGHT) * len(rows), 0, 0, top + 6, AXIS_HEIGHT
    )
    layout = ChartLayout(wide, narrow, x_title=x_title)
    for y, row in zip(compute_row_centers(len(rows)), rows, strict=True):
        text_style = style.get_text_style(row.marked, TEXT_COLOR)
        wide_text = truncate_middle(row.label, MAX_LABEL_WIDTH)
        narrow_text = truncate_middle(row.label, PHONE_WIDTH)
        layout.labels += [
            Label(wide_text, (0, y), (-8, 0), "right", variant="wide", **text_style),
            Label(narrow_text, (0, y), (0, 12), halo=True, variant="narrow", **text_style),
        ]
    return layout


def compute_row_centers(row_count: int) -> list[float]:
    """Return the normalized y coordinate of each row's center, from top to bottom."""
    return [1 - (row + 0.5) / row_count for row in range(row_count)]
