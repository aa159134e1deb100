"""Number, money and date formats of a locale, which may differ from the report language."""

import datetime as dt
import math
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

from babel import Locale
from babel.dates import format_date, format_skeleton
from babel.numbers import (
    NumberPattern,
    format_compact_decimal,
    get_currency_symbol,
    get_decimal_symbol,
    get_group_symbol,
    parse_pattern,
)

from .text import NonBreakingText

MISSING_VALUE_TEXT = "–"
ENGLISH = Locale("en")
NO_BREAK_SPACE = "\u00a0"


class LocaleFormats:
    def __init__(self, *, language: str, locale: str, currency: str) -> None:
        self.locale = Locale.parse(locale)
        # Month names follow the language, even where numbers follow another country.
        self.date_locale = self.locale if self.locale.language == language else Locale(language)
        code = currency.upper()
        self.symbol = (
            get_currency_symbol(code, self.locale) if code in self.locale.currencies else currency
        )
        self._decimal_pattern = self.locale.decimal_formats[None]
        self._separator_table = str.maketrans(
            {",": get_group_symbol(self.locale), ".": get_decimal_symbol(self.locale)}
        )
        self._percent_pattern = self.locale.percent_formats[None]
        self._money_pattern = self._decimal_pattern
        self._formatted_numbers: dict[tuple[str, float, int], str] = {}  # the sliders repeat many
        if self.symbol:
            pattern = self.locale.currency_formats["standard"].pattern
            separator = NO_BREAK_SPACE if self.symbol[-1].isalpha() else ""
            self._money_pattern = parse_pattern(pattern.replace("¤#", f"¤{separator}#"))

    def format_count(self, value: float) -> str:
        """Format an expected count, as an integer if `value` is 20 or more in magnitude."""
        return self.format_fixed(value, 0) if abs(value) >= 20 else self.format_tally(value)

    def format_tally(self, value: float) -> str:
        """Format a count precisely enough to be multiplied by a price."""
        if 1e-9 < abs(value) < 1:
            return self.format_approximate(value)
        return self.format_fixed(value, 0 if abs(value) >= 1000 or round(value, 1) % 1 == 0 else 1)

    def format_number(self, value: float) -> str:
        """Format `value` to three significant digits, or as an integer from 100."""
        return self.format_exact(round(value) if abs(value) >= 100 else float(f"{value:.3g}"))

    def format_approximate(self, value: float) -> str:
        return self.format_exact(float(f"{value:.2g}"))

    def format_exact(self, value: float) -> str:
        """Format `value` with every digit, so that a displayed threshold equals the evaluated
        one.
        """
        return self.format_fixed(value, _count_decimals(value))

    def format_fixed(self, value: float, decimals: int = 2) -> str:
        return self._format_with_pattern(self._decimal_pattern, value, decimals)

    def format_signed(self, value: float, decimals: int = 4) -> str:
        return ("+" if round(value, decimals) > 0 else "") + self.format_fixed(value, decimals)

    def format_percent(self, share: float) -> str:
        """Format `share` with enough decimals that only exactly 0 and 1 display as 0% and 100%."""
        decimals = 1 if 0 < abs(share) < 0.0995 and round(share * 1000) % 10 else 0
        while 1e-12 < abs(share) < 1 - 1e-12 and abs(round(share * 100, decimals)) in (0, 100):
            decimals += 1
        return self._format_with_pattern(self._percent_pattern, share, decimals)

    def format_exact_percent(self, share: float) -> str:
        """Format a configured `share` with every digit."""
        return self._format_with_pattern(
            self._percent_pattern, share, _count_decimals(round(100 * share, 9))
        )

    def format_money(self, value: float) -> str:
        is_whole = abs(value) >= 10 or abs(value - round(value)) < 1e-9
        return (
            self._format_with_pattern(self._money_pattern, value, 0)
            if is_whole
            else self.format_cents(value)
        )

    def format_cents(self, value: float) -> str:
        """Format a per-case amount, which can be far below 0.01."""
        is_tiny = 1e-9 < abs(value) < 0.095
        decimals = max(2, _count_decimals(float(f"{value:.2g}"))) if is_tiny else 2
        return self._format_with_pattern(self._money_pattern, value, decimals)

    def format_price(self, value: float) -> str:
        return (
            self.format_money(value)
            if abs(value - round(value)) < 1e-9
            else self.format_cents(value)
        )

    def format_tick(self, value: float) -> str:
        """Format money for an axis tick, in compact notation from one million."""
        if abs(value) < 1e6:
            return self.format_price(value)
        compact = format_compact_decimal(abs(value), locale=self.date_locale, fraction_digits=4)
        compact = compact.replace(
            get_decimal_symbol(self.date_locale), get_decimal_symbol(self.locale)
        )
        return self.format_money(math.copysign(1, value)).replace("1", compact)

    def format_date(self, day: str) -> str:
        return format_date(dt.date.fromisoformat(day), "long", self.date_locale)

    def format_short_date(self, day: str) -> str:
        return format_date(dt.date.fromisoformat(day), "medium", self.date_locale)

    def format_date_range(self, first: str, last: str) -> str:
        """Format the ISO dates `first` to `last`, as months if they span whole months."""
        start, end = dt.date.fromisoformat(first), dt.date.fromisoformat(last)
        is_whole_months = start.day == 1 and (end + dt.timedelta(days=1)).day == 1
        endpoints = (
            format_skeleton("yMMM" if is_whole_months else "yMMMd", day, locale=self.date_locale)
            for day in (start, end)
        )
        return " – ".join(dict.fromkeys(endpoints))

    def _format_with_pattern(self, pattern: NumberPattern, value: float, decimals: int) -> str:
        if (key := (pattern.pattern, value, decimals)) not in self._formatted_numbers:
            self._formatted_numbers[key] = self._apply_pattern(pattern, value, decimals)
        return self._formatted_numbers[key]

    def _apply_pattern(self, pattern: NumberPattern, value: float, decimals: int) -> str:
        if not math.isfinite(value):
            return MISSING_VALUE_TEXT
        with localcontext(prec=400, rounding=ROUND_HALF_UP):
            number = Decimal(repr(float(value)))
            # Adding zero normalizes negative zero.
            number = number.quantize(Decimal(1).scaleb(-decimals - pattern.scale)) + 0
            fraction = (decimals, decimals)
            fixed_pattern = NumberPattern(
                pattern.pattern, pattern.prefix, pattern.suffix, pattern.grouping,
                pattern.int_prec, fraction, None, None,
            )  # fmt: skip
            # Babel parses a pair of Swiss separators, as in 1'234'567, as quotes and drops it.
            text: str = fixed_pattern.apply(number, ENGLISH).translate(self._separator_table)
        text = text.replace("-", "−").replace("\u202f", NO_BREAK_SPACE).replace("¤", self.symbol)
        return NonBreakingText(text) if "−" in text or "/" in text else text


def _count_decimals(value: float) -> int:
    return max(0, -int(Decimal(repr(float(value))).normalize().as_tuple().exponent))


# The keys are format specs in sentences and filter names in templates.
NUMBER_FORMATS: frozendict[str, Callable[[LocaleFormats, Any], str]] = frozendict(
    count=LocaleFormats.format_count,
    tally=LocaleFormats.format_tally,
    number=LocaleFormats.format_number,
    roughly=LocaleFormats.format_approximate,
    exact=LocaleFormats.format_exact,
    fixed=LocaleFormats.format_fixed,
    signed=LocaleFormats.format_signed,
    percent=LocaleFormats.format_percent,
    exact_percent=LocaleFormats.format_exact_percent,
    money=LocaleFormats.format_money,
    cents=LocaleFormats.format_cents,
    price=LocaleFormats.format_price,
    tick=LocaleFormats.format_tick,
    date=LocaleFormats.format_date,
    short_date=LocaleFormats.format_short_date,
)
