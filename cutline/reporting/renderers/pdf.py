"""PDF rendering with WeasyPrint, which is restricted to data URLs."""

import contextlib
import io
import logging
import sys
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any

lazy import jinja2

from cutline.errors import CutlineError, InputError, PdfUnavailableError
from cutline.localization import get_text
from cutline.reporting.sections.condensing import MAX_CONDENSE_LEVEL
from cutline.templates import TEMPLATES

from .pdf_process import submit_pdf_task
from .theme import get_font_data_url
lazy from .charts.figure import render_svg
lazy from .charts.layout import ChartLayout, Label, PlotFrame

PANGO_INSTALL_COMMANDS = frozendict(
    {
        "linux": "sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0",
        "darwin": "brew install weasyprint",
        "win32": "pacman -S mingw-w64-x86_64-pango   (in an MSYS2 shell)",
    }
)
PDF_OPTIONS = frozendict({"pdf_variant": "pdf/ua-1", "pdf_tags": True})
MAX_SQUEEZE = 2
MAX_PAGE_COUNT = 10
WARM_UP_HTML = '<html lang="en"><title>A</title><style>{}</style><p style="font:1em Inter">a<b>b'

log = logging.getLogger("cutline")
# FontConfigurations by the CSS that they have loaded. Only `warm_up_pdf` adds one.
preloaded_fonts: dict[str, Any] = {}


class Overflow(Enum):
    PAGE_ONE = auto()
    PAGE_COUNT = auto()


def start_pdf(render_html: Callable[[int, int], str]) -> Callable[[], bytes]:
    """Submit `render_html(squeeze, condense_level)` for rendering, and return a function that waits
    for the PDF. That function increases `squeeze` until page one fits one sheet, and
    `condense_level` until the report has at most MAX_PAGE_COUNT pages.
    """

    def submit_html(squeeze: int, level: int) -> Callable[[], bytes | Overflow]:
        html = render_html(squeeze, level)
        return submit_pdf_task(
            render_pdf, html, squeeze == MAX_SQUEEZE, level == MAX_CONDENSE_LEVEL
        )

    get_first_result = submit_html(0, 0)

    def wait_for_pdf() -> bytes:
        result, squeeze, level = get_first_result(), 0, 0
        while isinstance(result, Overflow):
            squeeze += result is Overflow.PAGE_ONE
            level += result is Overflow.PAGE_COUNT
            result = submit_html(squeeze, level)()
        return result

    return wait_for_pdf


def warm_up_pdf() -> None:
    """Render a minimal chart and PDF, and keep the built-in fonts loaded for `render_pdf`."""
    render_svg(
        ChartLayout(PlotFrame(1), PlotFrame(1), labels=[Label("a", (0, 0), bold=True)], title="a")
    )
    css = jinja2.Template((TEMPLATES / "fonts.css").read_text("utf-8")).render(
        font=get_font_data_url
    )
    preloaded_fonts[css] = None
    render_pdf(WARM_UP_HTML.format(css), allow_overflow=True)


def get_font_config(html: str, create_config: Callable[[], Any]) -> Any:
    """Return the preloaded FontConfiguration if `html` declares exactly its fonts, or a new one."""
    for css, config in preloaded_fonts.items():
        if css in html and html.count("@font-face") == css.count("@font-face"):
            preloaded_fonts[css] = config or create_config()
            return preloaded_fonts[css]
    return create_config()


def render_pdf(html: str, allow_overflow: bool, allow_long: bool = True) -> bytes | Overflow:
    """Render `html`, or return what overflows: page one, unless `allow_overflow`, or the page
    count, unless `allow_long`."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # WeasyPrint prints its own hint
            from weasyprint import HTML
            from weasyprint.text.fonts import FontConfiguration
            from weasyprint.urls import FatalURLFetchingError, URLFetcher
    except OSError:
        install_command = PANGO_INSTALL_COMMANDS.get(sys.platform, PANGO_INSTALL_COMMANDS["linux"])
        raise PdfUnavailableError(
            t"The HTML report was built, but the PDF needs Pango. Install it with:\n"
            t"  {install_command}"
        ) from None
    fetcher = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)
    with capture_weasyprint_log() as records:
        try:
            # Without base_url, a relative URL would be dropped silently instead of rejected.
            page = HTML(string=html, url_fetcher=fetcher, base_url="file:///")
            document = page.render(
                font_config=get_font_config(html, FontConfiguration), **PDF_OPTIONS
            )
            if not allow_overflow and any(
                "summary-end" in each.anchors for each in document.pages[1:]
            ):
                return Overflow.PAGE_ONE
            if not allow_long and len(document.pages) > MAX_PAGE_COUNT:
                return Overflow.PAGE_COUNT
            pdf: bytes = document.write_pdf(**PDF_OPTIONS)
        except FatalURLFetchingError as error:
            raise InputError(
                t"The PDF cannot load external resources ({str(error)[:120]}). In your "
                t"templates or logo, embed that file as a data: URL."
            ) from None
    # WeasyPrint logs an image that it cannot render, and raises no exception.
    if errors := [record for record in records if record.levelno >= logging.ERROR]:
        raise CutlineError(t"The PDF would be incomplete: {errors[0].getMessage()[:200]}")
    for message in list(dict.fromkeys(record.getMessage() for record in records))[:3]:
        log.warning(get_text(t"In the PDF: {message[:200]}"))
    return pdf


@contextlib.contextmanager
def capture_weasyprint_log() -> Iterator[list[logging.LogRecord]]:
    records: list[logging.LogRecord] = []

    def capture_record(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            records.append(record)
        return False

    logger = logging.getLogger("weasyprint")
    logger.addFilter(capture_record)
    try:
        yield records
    finally:
        logger.removeFilter(capture_record)
