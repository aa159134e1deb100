"""The report as one self-contained HTML page, for a browser or for WeasyPrint."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256

from markupsafe import Markup, escape

from cutline.errors import CutlineError
from cutline.reporting.sections.catalog import build_chart, build_sections_by_name
from cutline.reporting.sections.charts import Chart, LineChart
from cutline.reporting.sections.condensing import condense_sections
from cutline.reporting.sections.decision.sliders import build_slider_data
from cutline.schemas.findings import Results

from .charts import ChartStyle, build_chart_layout, render_chart_markup, render_layout_svg
from .environment import TemplateRenderer
from .theme import Theme, encode_data_url
lazy from .pdf import start_pdf
lazy from .pdf_process import has_pdf_process, submit_pdf_task

MIN_CHART_HEIGHT = 1.8  # inches; fits a line chart's two labels


class TableOfContents(dict[str, str]):
    """Section titles by anchor, collected while the templates render."""

    def add(self, anchor: str, title: str) -> str:
        self[anchor] = title
        return anchor


class ReportPage:
    """The report's sections, built once and shared by the HTML and the PDF."""

    def __init__(self, results: Results, theme: Theme) -> None:
        self.results, self.templates = results, TemplateRenderer(results, theme)
        self.translator = self.templates.translator
        self.chart_style = ChartStyle(self.translator, theme.palette)
        self.sections = build_sections_by_name(results, self.translator)
        self.svg_getters: dict[str, Callable[[], str]] = {}  # by the placeholder of a chart's URL

    def render_for_screen(self) -> str:
        return self.render(
            printing=False, slider_data=partial(build_slider_data, self.results, self.translator)
        )

    def render_for_print(self, squeeze: int = 0, condense_level: int = 0) -> str:
        html = self.render(printing=True, squeeze=squeeze, condense_level=condense_level)
        for placeholder, get_svg in self.svg_getters.items():
            html = html.replace(placeholder, encode_data_url(get_svg().encode(), "image/svg+xml"))
        return html

    def render(self, *, printing: bool, condense_level: int = 0, **context: object) -> str:
        chart = partial(
            self.render_chart, inline=not printing, compact=bool(context.get("squeeze"))
        )
        context |= {"printing": printing, "chart": chart, "contents": TableOfContents()}
        sections = condense_sections(self.sections, condense_level)
        is_condensed = bool(condense_level) and sections != self.sections
        return self.templates.render(
            "report.html", sections=sections, condensed=is_condensed, **context
        )

    def render_chart(
        self, chart: Chart | str, *indices: int, inline: bool, compact: bool
    ) -> Markup:
        """Render `chart`, given as a value or by name.

        With `inline`, return responsive SVG in the page's font; otherwise an image, which
        WeasyPrint renders much faster, with a placeholder for its URL.
        With `compact`, page one's line chart gets MIN_CHART_HEIGHT
        instead of a smaller font.
        """
        if isinstance(chart, str):
            chart = build_chart(chart, self.results, self.translator, *indices)
            if (
                compact
                and isinstance(chart, LineChart)
                and chart.name == self.results.summary.chart
            ):
                chart = replace(chart, height=MIN_CHART_HEIGHT)
        if inline:
            return render_chart_markup(chart, self.chart_style)
        placeholder = f"chart:{sha256(repr(chart).encode()).hexdigest()}"
        if placeholder not in self.svg_getters:  # reused if page one overflows
            layout = build_chart_layout(chart, self.chart_style)
            self.svg_getters[placeholder] = cache(submit_pdf_task(render_layout_svg, layout))
        alt = escape(self.translator(f"alt.{chart.name}"))
        return Markup(f'<img class="chart {chart.name}" alt="{alt}" src="{placeholder}">')


def prefetch_pdf(theme: Theme, draft: Results) -> None:
    """Start the PDF of `draft` in the PDF process, if there is one. The final results reuse it only
    if they give the same HTML, and they raise any error again."""
    if has_pdf_process():
        with suppress(CutlineError):
            start_pdf(ReportPage(draft, theme).render_for_print)
