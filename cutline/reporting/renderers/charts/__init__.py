"""Chart rendering: one ChartLayout per chart, drawn as inline SVG, standalone SVG or PNG."""

from markupsafe import Markup

from cutline.reporting.sections.charts import BarChart, Chart, ColumnChart, IntervalChart, LineChart

from .layout import ChartLayout, ChartStyle
from .svg import render_inline_svg
lazy from .categorical import build_bar_layout, build_column_layout, build_range_layout
lazy from .figure import render_png, render_svg  # loads matplotlib
lazy from .lines import build_line_layout

__all__ = [
    "ChartStyle",
    "build_chart_layout",
    "render_chart_markup",
    "render_chart_png",
    "render_layout_svg",
]


def build_chart_layout(chart: Chart, style: ChartStyle) -> ChartLayout:
    match chart:
        case BarChart():
            return build_bar_layout(chart, style)
        case ColumnChart():
            return build_column_layout(chart, style)
        case IntervalChart():
            return build_range_layout(chart, style)
        case LineChart():
            return build_line_layout(chart, style)


def render_chart_markup(chart: Chart, style: ChartStyle) -> Markup:
    return render_inline_svg(
        build_chart_layout(chart, style), chart.name, style.translator(f"alt.{chart.name}")
    )


def render_layout_svg(layout: ChartLayout) -> str:
    """Call `render_svg`. A reference to this function can be pickled without loading matplotlib."""
    return render_svg(layout)


def render_chart_png(chart: Chart, style: ChartStyle) -> bytes:
    return render_png(build_chart_layout(chart, style))
