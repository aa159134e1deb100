"""Parsing of localized date formats, with one day/month order per column."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy from babel.dates import get_month_names

from cutline.analysis.arrays import FloatArray
from cutline.schemas.normalization import NormalizationKind

from .categories import fold_text, fold_values
from .cells import (
    TIMESTAMP_TYPE,
    Cells,
    ParseResult,
    factorize_cells,
    find_first_row,
    match_regex,
    replace_null_tokens,
    to_bool_array,
    to_float_array,
    try_cast,
)

type DatetimeArray = NDArray[np.datetime64]

MONTH_LOCALES = ("en", "es", "es_PE", "de", "fr", "pt")  # es_PE adds "setiembre"
DATE_PATTERN = (
    r"^(?:[a-z]{3,10}\.?, )?(?P<a>\d{1,4}|[a-z]{3,10})(?:st|nd|rd|th)?(?P<mark>\.? de |[-/. ] ?)"
    r"(?P<b>\d{1,4}|[a-z]{3,10}|q[1-4])(?:st|nd|rd|th)?"
    r"(?:(?:\.? del? |\.?[-/., ] ?)(?P<c>\d{1,4}))?"
    r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:[-+]\d\d:?(?:\d\d)?)?)?$"
)
DOTTED_DATE_PATTERN = r"\b\d\d?\. ?\d\d?\. ?\d\d"  # as in 03.04.2026
# Formats of `normalize_date` output, in which m4 denotes a month given by name.
UNAMBIGUOUS_FORMATS = (
    *("%Y/%m/%d", "%Y/m%m/%d", "%Y/%m", "%Y/m%m", "%m/%Y", "m%m/%Y"),
    *("m%m/%d/%Y", "m%m/%d/%y", "%d/m%m/%Y", "%d/m%m/%y", "%d.%m.%Y", "%d.%m.%y"),
)
DAY_FIRST_FORMATS, MONTH_FIRST_FORMATS = ("%d/%m/%Y", "%d/%m/%y"), ("%m/%d/%Y", "%m/%d/%y")
MAX_DATE_SENTINELS = (9999_12_31, 2_958_465)  # 9999-12-31, as YYYYMMDD and as an Excel serial
MICROSECONDS_PER_DAY = 86_400_000_000


def parse_dates(text: Cells, resolve_day_first: Callable[[int], bool]) -> ParseResult:
    """Parse `text` as dates. If no cell determines the day/month order, call `resolve_day_first`
    with the index of an ambiguous row.
    """
    if (cast := try_cast(text, TIMESTAMP_TYPE)) is not None:
        return ParseResult(to_datetime_array(cast))
    distinct_values, inverse_indices = factorize_cells(text)
    distinct_values = replace_null_tokens(distinct_values)
    if (cast := try_cast(distinct_values, TIMESTAMP_TYPE)) is not None:
        return ParseResult(to_datetime_array(cast)[inverse_indices])
    (unambiguous_dates, day_first_dates, month_first_dates), time_of_day = parse_date_candidates(
        distinct_values
    )
    day_only = ~np.isnat(day_first_dates) & np.isnat(month_first_dates)
    month_only = np.isnat(day_first_dates) & ~np.isnat(month_first_dates)
    is_ambiguous = (
        ~np.isnat(day_first_dates)
        & ~np.isnat(month_first_dates)
        & (day_first_dates != month_first_dates)
    )
    reveals_order, conflicting_rows = day_only | month_only, None
    # A spreadsheet with the opposite date order misconverts the ambiguous dates and leaves the rest
    # as text. Then every converted day is at most 12, and no text is ambiguous.
    days = pd.DatetimeIndex(unambiguous_dates).day.to_numpy()
    if day_only.any() and month_only.any():
        conflicting_rows = (
            find_first_row(day_only, inverse_indices),
            find_first_row(month_only, inverse_indices),
        )
    elif (
        reveals_order.any()
        and not is_ambiguous.any()
        and (days > 1).sum() >= 8
        and not (days > 12).any()
    ):
        conflicting_rows = (
            find_first_row(reveals_order, inverse_indices),
            find_first_row(days > 1, inverse_indices),
        )
    needs_resolution = is_ambiguous.any() and not reveals_order.any()
    is_day_first = (
        resolve_day_first(find_first_row(is_ambiguous, inverse_indices))
        if needs_resolution
        else not month_only.any()
    )
    values = (
        np.fmax(unambiguous_dates, day_first_dates if is_day_first else month_first_dates)
        + time_of_day
    )
    is_invalid = np.isnat(values) & to_bool_array(pc.is_valid(distinct_values))
    orders: set[NormalizationKind] = set()
    if not np.isnat(np.fmax(day_first_dates, month_first_dates)).all():
        orders.add("day_first" if is_day_first else "month_first")
    if match_regex(distinct_values, DOTTED_DATE_PATTERN)[~np.isnat(unambiguous_dates)].any():
        orders.add("day_first")
    return ParseResult(
        values[inverse_indices],
        is_invalid[inverse_indices] if is_invalid.any() and not conflicting_rows else None,
        conflicting_rows,
        tuple(orders),
    )


def compute_date_fraction(text: Cells) -> float:
    """Return the fraction of the non-null cells of `text` that parse as dates."""
    days, _ = parse_date_candidates(replace_null_tokens(text).drop_null())
    return float((~np.isnat(days)).any(axis=0).mean()) if days.size else 0.0


def parse_date_candidates(text: Cells) -> tuple[DatetimeArray, NDArray[np.timedelta64]]:
    """Return the candidate dates of `text`, with shape (3, len(text)), and the times of day.

    The rows are the unambiguous, day-first and month-first parses. A failed parse is NaT.
    """
    first_field, separator, second_field, third_field, *time_fields, meridiem = pc.extract_regex(
        fold_text(text), DATE_PATTERN
    ).flatten()
    hour, minute, second = (
        np.nan_to_num(to_float_array(replace_null_tokens(part))) for part in time_fields
    )
    date_strings = pc.binary_join_element_wise(
        first_field, separator, second_field, third_field, "|"
    )
    date_strings, inverse_indices = factorize_cells(
        pc.if_else((hour > 24) | (minute > 59), None, date_strings)
    )
    normalized_dates = [
        normalize_date(*day.split("|")) if day else "" for day in date_strings.to_pylist()
    ]
    days = [
        parse_with_formats(normalized_dates, formats)
        for formats in (UNAMBIGUOUS_FORMATS, DAY_FIRST_FORMATS, MONTH_FIRST_FORMATS)
    ]
    pm_offset = 12 * to_bool_array(pc.equal(meridiem, "p"))
    hour = np.where(to_bool_array(pc.equal(meridiem, "")), hour, hour % 12 + pm_offset)
    # Ignore the UTC offset: features use the local weekday and hour.
    microseconds = np.rint((hour * 3600 + minute * 60 + second) * 1e6)
    return np.array(days)[:, inverse_indices], microseconds.astype("timedelta64[us]")


def normalize_date(first_field: str, separator: str, second_field: str, third_field: str) -> str:
    """Join the date fields for pandas, or return "" if they are more likely a number, a range or a
    version such as 1.2.10. `separator` is the one between the first two fields.
    """
    is_numeric = first_field.isdigit() and second_field.isdigit()
    is_dotted = is_numeric and separator.startswith(".")
    if not third_field and (
        is_dotted or not re.search(r"19\d\d|20\d\d|2100", f"{first_field} {second_field}")
    ):
        return ""
    if (third_field and is_numeric and separator == " ") or (
        is_dotted and len(third_field) == 2 and len(first_field + second_field) < 4
    ):
        return ""
    # Dotted dates, such as 03.04.2026, are day-first in every locale.
    delimiter = "." if is_dotted and len(first_field) < 4 and int(second_field) <= 12 else "/"
    return delimiter.join(
        field if field.isdigit() else f"m{load_month_numbers().get(field)}"
        for field in (first_field, second_field, third_field)
        if field
    )


@cache
def load_month_numbers() -> dict[str, int]:
    """Return the month number of each folded month name. A quarter maps to its first month."""
    month_numbers = {"q1": 1, "q2": 4, "q3": 7, "q4": 10, "mrz": 3}  # German Excel writes Mrz
    for locale, width in product(MONTH_LOCALES, ("wide", "abbreviated")):
        names = get_month_names(width, locale=locale)  # type: ignore[arg-type]
        month_numbers |= zip(
            fold_values(name.rstrip(".") for name in names.values()), names, strict=True
        )
    return month_numbers


def parse_with_formats(texts: list[str], formats: Iterable[str]) -> DatetimeArray:
    """Parse each of `texts` with whichever of `formats` matches it, or as NaT if none does."""
    dates = np.full(len(texts), "NaT", "datetime64[us]")
    shapes = set(re.sub(r"\d+", "0", " ".join(texts)).split())
    for date_format in formats:
        if re.sub("(%.)+", "0", date_format) in shapes:  # pandas is slow when no value matches
            dates = np.fmax(
                dates, pd.to_datetime(texts, format=date_format, errors="coerce").to_numpy()
            )
    return dates


def to_datetime_array(cells: Cells) -> DatetimeArray:
    return np.require(cells.to_numpy(zero_copy_only=False), "datetime64[us]", "W")


def to_numeric_array(values: NDArray[Any]) -> FloatArray:
    """Return numeric `values` unchanged, and dates as days since 1970 with NaT as NaN."""
    if values.dtype.kind != "M":
        return values
    return np.where(np.isnat(values), np.nan, values.view(np.int64) / MICROSECONDS_PER_DAY)


def parse_numeric_dates(values: FloatArray) -> DatetimeArray | None:
    """Parse `values` as YYYYMMDD, Excel serial dates or Unix times, or return None."""
    if not len(non_null_values := values[~np.isnan(values)]):
        return None
    regular_values = non_null_values[~np.isin(non_null_values, MAX_DATE_SENTINELS)]
    low, high = (regular_values.min(), regular_values.max()) if len(regular_values) else (0, 0)
    if low >= 1900_01_01 and high <= 2100_12_31:
        inverse_indices, numbers = pd.factorize(values, use_na_sentinel=False)
        dates = parse_with_formats([f"{number:.0f}" for number in np.floor(numbers)], ["%Y%m%d"])[
            inverse_indices
        ]
        return dates if np.count_nonzero(~np.isnat(dates)) == len(non_null_values) else None
    for minimum, maximum, epoch, seconds_per_unit in (
        (10_000, 73_051, 25_569, 86_400),
        (3e8, 4.2e9, 0, 1),
        (3e11, 4.2e12, 0, 1e-3),
    ):
        if low >= minimum and high <= maximum:
            return np.rint((values - epoch) * seconds_per_unit).astype("M8[s]").astype("M8[us]")
    return None
