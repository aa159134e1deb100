"""Responsive inline SVG: the plot scales to any width while the font size stays fixed.

The markup needs no stylesheet; screen.css only switches it to the narrow variant.
"""

from collections.abc import Iterable, Iterator

from markupsafe import Markup, escape

from cutline.reporting.sections.charts import Point

from .layout import FONT_SIZE, MUTED_COLOR, ChartLayout, Label, PlotFrame, measure_max_width

SCREEN_HEIGHT_RATIO = 1.15  # relative to print, where page one must fit one sheet
TEXT_ANCHORS = frozendict({"left": ("start", 0), "center": ("middle", 0.5), "right": ("end", 1)})
TITLE_CSS = f"color:{MUTED_COLOR};line-height:1.3;margin:0"


def render_inline_svg(layout: ChartLayout, name: str, description: str) -> Markup:
    size_variables = ";".join(
        [format_size_variables(layout.wide, "wide"), format_size_variables(layout.narrow, "narrow")]
    )
    svg_css = (
        "box-sizing:border-box;display:block;overflow:visible;width:100%;"
        "height:var(--height,var(--wide-height));padding:var(--margins,var(--wide-margins))"
    )
    centered_css = "text-align:center;padding-left:var(--left,var(--wide-left))"
    above, below = (
        f'<p style="{TITLE_CSS};{alignment_css}">{escape(title)}</p>' if title else ""
        for title, alignment_css in ((layout.title, ""), (layout.x_title, centered_css))
    )
    return Markup(
        f'<figure class="chart {escape(name)}" '
        f'style="font-size:var(--chart-type,13px);{size_variables}">'
        f'{above}<svg role="img" aria-label="{escape(description)}" style="{svg_css}">'
        '<svg viewBox="0 0 1000 1000" preserveAspectRatio="none" overflow="visible" fill="none">'
        f"{''.join(render_shapes(layout))}</svg>{''.join(render_markers(layout))}"
        f"{''.join(map(render_label, layout.labels))}</svg>{below}</figure>"
    )


def format_size_variables(frame: PlotFrame, variant: str) -> str:
    margins = " ".join(map(format_em, (frame.top, frame.right, frame.bottom, frame.left)))
    height = format_em(SCREEN_HEIGHT_RATIO * frame.height + frame.top + frame.bottom)
    sides = f"--{variant}-left:{format_em(frame.left)};--{variant}-right:{format_em(frame.right)}"
    return f"--{variant}-height:{height};--{variant}-margins:{margins};{sides}"


def render_shapes(layout: ChartLayout) -> Iterator[str]:
    for area in layout.areas:
        yield f'<path d="{format_path_data(area.outline)}" fill="{area.color}"/>'
    for stroke in layout.strokes:
        dashes = (
            f' stroke-dasharray="{" ".join(map(format_em, stroke.dashes))}"'
            if stroke.dashes
            else ""
        )
        yield (
            f'<path d="{format_path_data(stroke.points)}" stroke="{stroke.color}" '
            f'stroke-width="{format_em(stroke.width)}" stroke-linejoin="round"{dashes} '
            'vector-effect="non-scaling-stroke"/>'
        )


def render_markers(layout: ChartLayout) -> Iterator[str]:
    for marker in layout.markers:
        x, y = format_percentages(marker.position)
        color_attributes = (
            f'fill="{marker.color}" stroke="{marker.edge_color}" stroke-width="{format_em(1)}"'
        )
        yield f'<circle cx="{x}" cy="{y}" r="{format_em(marker.size / 2)}" {color_attributes}/>'


def render_label(label: Label) -> str:
    """Render `label` with its horizontal extent, which screen.css uses to keep it in view."""
    x, y = format_percentages(label.position)
    x_offset, y_offset = label.offset
    anchor, anchor_fraction = TEXT_ANCHORS[label.align]
    width = measure_max_width([label.text])
    start, end = x_offset - anchor_fraction * width, x_offset + (1 - anchor_fraction) * width
    attributes = [
        f'x="{x}" y="{y}" dx="{format_em(x_offset)}" dy="{format_em(0.35 * FONT_SIZE - y_offset)}"',
        f'text-anchor="{anchor}" fill="{label.color}"',
        f'style="--from:{x} + {format_em(start)};--to:{x} + {format_em(end)}"',
        'font-weight="600"' * label.bold,
        'stroke="white" stroke-width=".3em" stroke-linejoin="round" paint-order="stroke"'
        * label.halo,
        f'class="{label.variant}"' if label.variant else "",
        'display="none"' * (label.variant == "narrow"),
    ]
    return f"<text {' '.join(filter(None, attributes))}>{escape(label.printable_text)}</text>"


def format_path_data(points: Iterable[Point]) -> str:
    return "M" + " ".join(f"{round(1000 * x, 1):g},{round(1000 * (1 - y))}" for x, y in points)


def format_percentages(position: Point) -> tuple[str, str]:
    return f"{round(100 * position[0], 2):g}%", f"{round(100 * (1 - position[1]), 2):g}%"


def format_em(points: float) -> str:
    return f"{round(points / FONT_SIZE, 2):g}em"
