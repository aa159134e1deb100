"""Rendering of a ChartLayout at page width with matplotlib, for the PDF and for email."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from cutline.reporting.sections.charts import Point

from .layout import FONT_SIZE, PAGE_WIDTH, ChartLayout, Label
from .outlined_text import RIGHT_TO_LEFT, OutlinedText

TITLE_HEIGHT = 14
HALO_STYLE = frozendict({"facecolor": "white", "linewidth": 0, "pad": 0.8})
RC_PARAMS: frozendict[Any, Any] = frozendict(
    {
        "font.family": "DejaVu Sans",  # for metrics only: the page's font draws SVG text
        "font.size": FONT_SIZE,
        "text.parse_math": False,
        "text.hinting": "no_hinting",
        "svg.fonttype": "none",
        "svg.hashsalt": "cutline",
        "lines.solid_capstyle": "butt",
    }
)


def build_figure(layout: ChartLayout) -> Figure:
    """Add artists directly to a Figure, which is several times faster than using Axes."""
    frame, plot_width = layout.wide, PAGE_WIDTH - layout.wide.left - layout.wide.right
    bottom = frame.bottom + TITLE_HEIGHT * bool(layout.x_title)
    top = frame.top + TITLE_HEIGHT * bool(layout.title)
    figure = Figure(figsize=(PAGE_WIDTH / 72, (bottom + frame.height + top) / 72))
    transform: dict[str, Any] = {"transform": Affine2D().scale(1 / 72) + figure.dpi_scale_trans}

    def to_figure_coordinates(position: Point, offset: Point = (0, 0)) -> Point:
        x, y = frame.left + position[0] * plot_width, bottom + position[1] * frame.height
        return x + offset[0], y + offset[1]

    for area in layout.areas:
        figure.add_artist(
            Polygon(
                [*map(to_figure_coordinates, area.outline)], color=area.color, lw=0, **transform
            )
        )
    for stroke in layout.strokes:
        xs, ys = zip(*map(to_figure_coordinates, stroke.points), strict=True)
        line = Line2D(xs, ys, color=stroke.color, linewidth=stroke.width, **transform)
        if stroke.dashes:
            line.set_dashes([length / stroke.width for length in stroke.dashes])
        figure.add_artist(line)
    for marker in layout.markers:
        x, y = to_figure_coordinates(marker.position)
        figure.add_artist(
            Line2D(
                [x],
                [y],
                marker="o",
                ms=marker.size,
                mfc=marker.color,
                mec=marker.edge_color,
                **transform,
            )
        )
    titles = (
        Label(layout.title, (0, 1), (-frame.left, top - 6)),
        Label(layout.x_title, (0.5, 0), (0, 6 - bottom), "center"),
    )
    for label in (*layout.labels, *titles):
        if label.text and label.variant != "narrow":
            text_class = OutlinedText if RIGHT_TO_LEFT.search(label.text) else Text
            font_style = {"color": label.color, "weight": "bold" if label.bold else "normal"}
            style = {"ha": label.align, "va": "center_baseline", **font_style, **transform}
            anchor = to_figure_coordinates(label.position, label.offset)
            figure.add_artist(
                text_class(
                    *anchor,
                    label.printable_text,
                    bbox=dict(HALO_STYLE) if label.halo else None,
                    **style,
                )
            )
    return figure


@contextmanager
def use_chart_style() -> Iterator[None]:
    """Apply RC_PARAMS to matplotlib's defaults, ignoring the user's matplotlibrc."""
    with mpl.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        mpl.rcdefaults()
        mpl.rcParams.update(RC_PARAMS)
        yield


def render_svg(layout: ChartLayout) -> str:
    with use_chart_style():
        figure = build_figure(layout)
        no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.patch.set_visible(False)
        figure.savefig(buffer := io.StringIO(), format="svg", metadata=no_metadata)
    svg = buffer.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r"\s*\n\s*", " ", svg).replace(
        "font-family: 'DejaVu Sans'", "font-family: Inter, sans-serif"
    )


def render_png(layout: ChartLayout) -> bytes:
    """Render `layout` as PNG. The margins may grow, as DejaVu Sans is wider than they assume."""
    crop: dict[str, Any] = {"bbox_inches": "tight", "pad_inches": 0.03}
    with use_chart_style():
        figure, buffer = build_figure(layout), io.BytesIO()
        figure.savefig(buffer, format="png", dpi=160, metadata={"Software": None}, **crop)
    return buffer.getvalue()
