"""Expansion of table columns and interactions into numeric and categorical features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..arrays import FloatArray, IntArray

# Column dtypes: float (NaN if missing), integer category codes (-1 if missing), or datetime64.
type FeatureTable = Mapping[str, NDArray[Any]]
type Term = tuple[str, ...]  # one column name, or the factors of an interaction
type DatePart = Literal["month", "weekday", "quarter_of_day"]

DATE_PARTS: tuple[DatePart, ...] = ("month", "weekday", "quarter_of_day")


@dataclass(frozen=True)
class CategoryCodes:
    codes: IntArray
    multiplier: FloatArray | None = None  # replaces the 1 in the one-hot encoding
    date_part: DatePart | None = None


@dataclass(frozen=True)
class Trend:
    days: FloatArray


@dataclass(frozen=True)
class Product:
    """A product of `factors`, evaluated only for the indexed rows to save memory."""

    factors: Sequence[FloatArray]

    def __getitem__(self, rows: IntArray | slice) -> FloatArray:
        return reduce(multiply_columns, (factor[rows] for factor in self.factors))


def expand_term(table: FeatureTable, term: Term) -> Iterator[Product | CategoryCodes | Trend]:
    """Yield the features of `term`. Each depends on its own row only, so nothing leaks."""
    columns = [table[name] for name in term]
    numbers = [column for column in columns if column.dtype.kind == "f"]
    if columns[0].dtype.kind == "M":
        yield from extract_date_features(columns[0])
    elif codes := [column for column in columns if column.dtype.kind == "i"]:
        yield CategoryCodes(
            reduce(cross_categories, codes), Product(numbers)[:] if numbers else None
        )
    else:
        yield Product(numbers)


def multiply_columns(first: FloatArray, second: FloatArray) -> FloatArray:
    with np.errstate(over="ignore"):
        product = first * second
    product[np.isinf(product)] = np.nan
    return product


def cross_categories(first: IntArray, second: IntArray) -> IntArray:
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    codes = np.unique(pairs, return_inverse=True)[1]
    return np.where((first < 0) | (second < 0), -1, codes)


def extract_date_features(dates: NDArray[np.datetime64]) -> Iterator[CategoryCodes | Trend]:
    """Yield the trend, month, weekday and six-hour interval of `dates`."""
    yield Trend(extract_days(dates))
    for date_part in DATE_PARTS:
        yield CategoryCodes(extract_date_part(dates, date_part), date_part=date_part)


def extract_days(dates: NDArray[np.datetime64]) -> FloatArray:
    """Return the days since 1970, truncated to whole hours."""
    return np.where(np.isnat(dates), np.nan, dates.astype("datetime64[h]").astype(np.int64) / 24)


def extract_date_part(dates: NDArray[np.datetime64], date_part: DatePart) -> IntArray:
    """Return zero-based codes: 0 is January, Thursday, or 00:00 to 05:59. Missing is -1."""
    if date_part == "month":
        codes = dates.astype("datetime64[M]").astype(np.int64) % 12
    else:
        hours = dates.astype("datetime64[h]").astype(np.int64)
        codes = hours // 24 % 7 if date_part == "weekday" else hours % 24 // 6
    return np.where(np.isnat(dates), -1, codes).astype(np.int8)
