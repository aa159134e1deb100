"""Layout of line charts and their marks."""

from dataclasses import replace
from itertools import pairwise

from cutline.reporting.sections.charts import Annotation, AxisSpec, LineChart, Point

from .axes import (
    AXIS_HEIGHT,
    LINE_HEIGHT,
    add_x_axis,
    add_y_axis,
    compute_linear_ticks,
    compute_log_ticks,
)
from .layout import (
    MUTED_COLOR,
    NEUTRAL_COLOR,
    PAGE_WIDTH,
    PHONE_WIDTH,
    Area,
    Axis,
    ChartLayout,
    ChartStyle,
    Label,
    Marker,
    PlotFrame,
    Stroke,
    measure_max_width,
)

VERTICAL_MARGINS = 58  # the height of the titles and the x-axis
OFFSET_ABOVE, OFFSET_BELOW = 12, -11  # from a mark to its label


def build_line_layout(chart: LineChart, style: ChartStyle) -> ChartLayout:
    x, x_ticks = build_axis(chart.x, style)
    y, y_ticks = build_axis(chart.y, style)
    accent = style.palette.accent

    def normalize_point(point: Point) -> Point:
        return x(point[0]), y(point[1])

    has_top_mark = any(mark.above and y(mark.position[1]) > 0.85 for mark in chart.annotations)
    top = 18 if has_top_mark or chart.legend else 7
    frame = PlotFrame(
        72 * chart.height - VERTICAL_MARGINS,
        measure_max_width(y_ticks.values()) + 8,
        18,
        top,
        AXIS_HEIGHT,
    )
    layout = ChartLayout(frame, replace(frame, right=6), chart.y.title, chart.x.title)
    add_y_axis(layout, y_ticks)
    add_x_axis(layout, x_ticks)
    if chart.shaded:
        layout.areas.append(Area([*map(normalize_point, chart.shaded)], style.palette.tint))
    if chart.shaded_x_range:
        start, end = (min(max(x(edge), 0), 1) for edge in chart.shaded_x_range)
        layout.areas.append(Area([(start, 0), (end, 0), (end, 1), (start, 1)], style.palette.tint))
    strokes_by_kind = {
        "plain": Stroke((), MUTED_COLOR, 1.5),
        "marked": Stroke((), accent, 2),
        "dotted": Stroke((), accent, 1.3),
        "dashed": Stroke((), NEUTRAL_COLOR, 1.3, (4, 3)),
        "level": Stroke((), accent, 1.3, (6.5, 2.5)),
        "gap": Stroke((), accent, 0.8),
    }
    for line in chart.lines:
        points = [*map(normalize_point, line.points)]
        layout.strokes += [
            replace(strokes_by_kind[line.kind], points=segment)
            for segment in clip_below_axis(points)
        ]
        layout.markers += [
            Marker(position, 4, accent, accent) for position in points if line.kind == "dotted"
        ]
    wide_labels: list[Label] = []
    narrow_labels: list[Label] = []
    for mark in chart.annotations:
        wide_label, narrow_label = add_mark(layout, mark, normalize_point(mark.position), style)
        wide_labels.append(resolve_label_overlap(wide_labels, wide_label, layout.wide, PAGE_WIDTH))
        narrow_labels.append(
            resolve_label_overlap(narrow_labels, narrow_label, layout.narrow, PHONE_WIDTH)
        )
    for wide_label, narrow_label in zip(wide_labels, narrow_labels, strict=True):
        variants = [replace(narrow_label, variant="narrow"), replace(wide_label, variant="wide")]
        layout.labels += [wide_label] if wide_label == narrow_label else variants
    if chart.legend:  # moved up if a mark is near the top right corner
        is_corner_occupied = any(
            x(mark.position[0]) > 0.2 and y(mark.position[1]) > 0.85
            for mark in chart.annotations
            if mark.above
        )
        if is_corner_occupied:
            layout.wide, layout.narrow = (
                replace(variant, top=30) for variant in (frame, layout.narrow)
            )
        layout.labels.append(
            Label(chart.legend, (1, 1), (0, 24 if is_corner_occupied else 10), "right")
        )
    return layout


def clip_below_axis(points: list[Point]) -> list[list[Point]]:
    """Split `points` into the segments with y >= 0, since the axis may exclude large losses."""
    segments: list[list[Point]] = [[point for point in points[:1] if point[1] >= 0]]
    for (x0, y0), (x1, y1) in pairwise(points):
        if (y0 < 0) != (y1 < 0):
            segments[-1].append((x0 + (x1 - x0) * y0 / (y0 - y1), 0))
        if y1 >= 0:
            segments[-1].append((x1, y1))
        elif segments[-1]:
            segments.append([])
    return [segment for segment in segments if segment]


def build_axis(scale: AxisSpec, style: ChartStyle) -> tuple[Axis, dict[float, str]]:
    """Return the Axis for `scale`, and its tick labels by normalized position."""
    padding = scale.margin * (scale.high - scale.low)
    axis = Axis(scale.low - padding, scale.high + padding, scale.log)
    ticks = (compute_log_ticks if scale.log else compute_linear_ticks)(
        scale.low, scale.high, scale.max_ticks
    )
    format_tick = style.get_formatter(scale.style)
    return axis, {axis(tick): format_tick(tick) for tick in ticks if tick >= scale.min_tick}


def add_mark(
    layout: ChartLayout, mark: Annotation, position: Point, style: ChartStyle
) -> tuple[Label, Label]:
    """Add the marker of `mark` to `layout`, and return its wide and narrow labels."""
    plot_width = PAGE_WIDTH - layout.wide.left - layout.wide.right
    fits = 0 < position[0] + mark.side * (measure_max_width([mark.label]) + 8) / plot_width < 1
    side = mark.side if fits else 1 if position[0] < 0.5 else -1
    color, size = (style.palette.accent, 7.5) if mark.marked else (MUTED_COLOR, 5.5)
    layout.markers.append(Marker(position, size, color, "white"))
    above = mark.above or position[1] * layout.wide.height < 13  # or it overlaps the x-axis
    offset = (side * 6, OFFSET_ABOVE if above else OFFSET_BELOW)
    text_style = style.get_text_style(mark.marked)
    label = Label(
        mark.label, position, offset, "left" if side > 0 else "right", halo=mark.halo, **text_style
    )
    # In the narrow variant, a label that would overlap the y tick labels starts at the axis.
    narrow_plot_width = PHONE_WIDTH - layout.narrow.left - layout.narrow.right
    if side < 0 and position[0] * narrow_plot_width < measure_max_width([mark.label]) + 6:
        return label, replace(
            label, position=(0, position[1]), offset=(2, offset[1]), align="left", halo=True
        )
    return label, label


def resolve_label_overlap(
    existing_labels: list[Label], label: Label, frame: PlotFrame, width: float
) -> Label:
    """Return `label`, shifted vertically if it overlaps any of `existing_labels`."""
    plot_width = width - frame.left - frame.right

    def get_extent(label: Label) -> tuple[float, float, float]:
        size = measure_max_width([label.text])
        start = label.position[0] * plot_width + label.offset[0] - size * (label.align == "right")
        start = min(start, plot_width + frame.right - size)  # screen.css shifts it back into view
        return start, start + size, label.position[1] * frame.height + label.offset[1]

    def is_overlap_free(label: Label) -> bool:
        start, end, y = get_extent(label)
        neighbor_heights = (
            height
            for left, right, height in map(get_extent, existing_labels)
            if left < end and start < right
        )
        return all(abs(y - height) > LINE_HEIGHT for height in neighbor_heights)

    if is_overlap_free(label):
        return label
    shifts = (
        OFFSET_ABOVE,
        OFFSET_BELOW,
        OFFSET_ABOVE + LINE_HEIGHT + 2,
        OFFSET_BELOW - LINE_HEIGHT - 2,
    )
    candidates = (replace(label, offset=(label.offset[0], shift)) for shift in shifts)
    visible_candidates = (
        candidate
        for candidate in candidates
        if 2 <= get_extent(candidate)[2] <= frame.height + frame.top - LINE_HEIGHT / 2
    )
    return next(filter(is_overlap_free, visible_candidates), label)
