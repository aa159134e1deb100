"""Parsing of amounts in flags and prompts, by the same rules as table cells."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.parsers.numeric import CURRENCY_PATTERN, parse_numbers
from cutline.io.table.conventions import get_locale_decimal_mark


def parse_amount(text: str, settings: Settings, *, is_integer: bool = False) -> float | None:
    """Return the number in `text`, or None if it has none. With `is_integer`, "1.500" is 1500."""

    def resolve_decimal_mark(marks: str, row: int) -> str:
        if is_integer:
            return "," if marks == "." else "."
        if mark := settings.data.decimal or get_locale_decimal_mark(settings.report.locale):
            return mark
        digits = re.sub(r"[^\d.,]", "", text)
        decimal_value = float(digits.strip(".,").replace(",", "."))
        raise InputError(
            t'"{text}" can be read two ways. Write {decimal_value * 1000:.0f}, or '
            t"{decimal_value:.4f} if you mean the smaller number."
        )

    value = float(parse_numbers(pa.array([text]), resolve_decimal_mark).values[0])
    return value if np.isfinite(value) else None


def parse_currency(text: str) -> str | None:
    """Return the currency symbol or code in an amount such as `S/ 15`, or None."""
    symbol = re.sub(r"[-+\d][\d.,' ]*", "", text).strip()
    is_currency = pc.match_substring_regex(symbol.lower(), f"^(?:{CURRENCY_PATTERN})$").as_py()
    return symbol if is_currency else None
