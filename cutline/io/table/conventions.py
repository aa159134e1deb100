"""Resolution of ambiguous values such as `1,234` and `03/04/2026` from the settings, the other
columns, the history of a saved decision and the locale.
"""

lazy from babel.dates import get_date_format
lazy from babel.numbers import get_decimal_symbol

from cutline.config import Settings
from cutline.io.parsers.cells import is_text
from cutline.io.parsers.numeric import detect_decimal_marks
from cutline.io.readers.grid import CellGrid


def get_locale_decimal_mark(locale: str | None) -> str | None:
    if not locale:  # a language is insufficient: es_PE writes 1.5 and es_ES 1,5
        return None
    return get_decimal_symbol(locale)


def resolve_decimal_mark(settings: Settings, grid: CellGrid, column: str, marks: str) -> str | None:
    """Return the decimal mark of `column`, whose ambiguous numbers contain `marks`, or None."""
    if settings.data.decimal or len(marks) > 1:
        return settings.data.decimal
    other_columns = (
        cells for name, cells in grid.head_columns.items() if name != column and is_text(cells)
    )
    observed_marks = {mark for cells in other_columns for mark in detect_decimal_marks(cells)}
    locale_mark = get_locale_decimal_mark(settings.report.locale)
    if observed_marks == {marks}:
        return marks
    if settings.history_decimal and observed_marks <= {settings.history_decimal}:
        return settings.history_decimal
    if not observed_marks and marks == "." and grid.separator == ",":  # machine-written CSV
        return "." if locale_mark != "," else None
    return locale_mark if locale_mark and observed_marks <= {locale_mark} else None


def resolve_day_first(settings: Settings) -> bool | None:
    """Return whether the settings, the history or the locale put the day first, or None."""
    if date_order := settings.data.date_order or settings.history_date_order:
        return date_order == "day_first"
    if not settings.report.locale or settings.report.locale == "en":  # "en" has no territory
        return None
    pattern = get_date_format("short", settings.report.locale).pattern
    return None if pattern.startswith("y") else pattern.index("d") < pattern.index("M")
