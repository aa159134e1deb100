"""Calendar periods and time blocks of dated cases. A timestamp is days since 1970-01-01."""

from dataclasses import dataclass, replace
from typing import Literal, Self, final

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..inference.design_effect import compute_effective_count

type PeriodUnit = Literal["day", "week", "month", "quarter", "year"]

MONTHS_PER_PERIOD = {"month": 1, "quarter": 3, "year": 12}
DAYS_PER_PERIOD = {"day": 1, "week": 7, "month": 30.4, "quarter": 91.3, "year": 365.25}
MIN_FULL_FRACTION = 0.9  # a first or last period at least this full counts as complete


@final
@dataclass(frozen=True, eq=False)
class Periods:
    """The period of each case, and the fraction of each period that the cases cover."""

    period_ids: IntArray
    fractions: FloatArray  # indexed by period id; 1 for a complete period
    is_work_list: bool = False  # the cases are the actual batch, never a sample of it

    def select_rows(self, rows: IntArray | BoolArray) -> Self:
        """Subset the cases. Selecting half of a period's rows halves its fraction."""
        period_ids = self.period_ids[rows]
        all_counts, selected_counts = (
            np.bincount(ids, minlength=len(self.fractions)) for ids in (self.period_ids, period_ids)
        )
        fractions = self.fractions * selected_counts / np.maximum(all_counts, 1)
        return replace(self, period_ids=period_ids, fractions=fractions)


def compute_period_numbers(timestamps: FloatArray, unit: PeriodUnit) -> IntArray:
    """Return each timestamp's period number since 1970. Weeks begin on Monday.

    >>> compute_period_numbers(np.array([3.5, 4.0, 31.0]), "week").tolist()
    [0, 1, 4]
    """
    days = np.floor(timestamps).astype(np.int64)
    if unit not in MONTHS_PER_PERIOD:
        return days if unit == "day" else (days + 3) // 7  # 1970 began on a Thursday
    calendar = np.arange(days.min(), days.max() + 1).astype("datetime64[D]")  # fewer than the rows
    months: IntArray = calendar.astype("datetime64[M]").astype(np.int64)[days - days.min()]
    return months // MONTHS_PER_PERIOD[unit]


def get_period_start(period_number: int, unit: PeriodUnit) -> np.datetime64:
    """Return the first day of the period that `compute_period_numbers` gives `period_number`.

    >>> [str(get_period_start(1, unit)) for unit in ("day", "week", "quarter")]
    ['1970-01-02', '1970-01-05', '1970-04-01']
    """
    if unit in MONTHS_PER_PERIOD:
        return np.datetime64(np.datetime64(period_number * MONTHS_PER_PERIOD[unit], "M"), "D")
    return np.datetime64(period_number if unit == "day" else 7 * period_number - 3, "D")


def assign_periods(
    timestamps: FloatArray, unit: PeriodUnit, *, assume_complete: bool = False
) -> Periods:
    """Return the non-empty calendar periods. Unless `assume_complete`, the first and last get a
    fraction below 1 when both their date span and their case count show that they are partial."""
    period_ids = _renumber_densely(compute_period_numbers(timestamps, unit))
    case_counts = np.bincount(period_ids)
    fractions = np.ones(len(case_counts))
    if not assume_complete and len(case_counts) > 1:
        # Monthly rows may all be dated the 15th, so each date stands for the usual spacing.
        spacing = float(np.median(np.diff(np.unique(timestamps))))
        for edge in (0, len(case_counts) - 1):
            by_dates = (np.ptp(timestamps[period_ids == edge]) + spacing) / DAYS_PER_PERIOD[unit]
            by_count = case_counts[edge] / np.median(np.delete(case_counts, edge))
            if max(by_dates, by_count) < MIN_FULL_FRACTION:
                fractions[edge] = by_count if unit == "day" else by_dates
    return Periods(period_ids, fractions)


def count_periods_per_year(unit: PeriodUnit, timestamps: FloatArray | None) -> float:
    """Return the periods in a year. Days exclude the weekdays that `timestamps` show are off."""
    if unit == "day" and timestamps is not None and np.ptp(timestamps) >= 20:
        weekday_counts = np.bincount(compute_period_numbers(timestamps, "day") % 7)
        working_days = np.count_nonzero(weekday_counts > 0.05 * weekday_counts.max())
        if working_days in (5, 6):
            return 52.0 * working_days
    return int(365.25 / DAYS_PER_PERIOD[unit] + 0.01)


def assign_time_blocks(timestamps: FloatArray, *, are_dates: bool) -> IntArray | None:
    """Group cases into the longest time blocks that are numerous enough to estimate a
    between-block variance. Return None if there are fewer than three."""
    if not are_dates:
        edges = np.quantile(timestamps, np.arange(1, 8) / 8)
        block_ids = _renumber_densely(np.searchsorted(edges, timestamps))
        return block_ids if block_ids.max() >= 2 else None
    min_block_counts: dict[PeriodUnit, int] = {"quarter": 8, "month": 3, "week": 3, "day": 3}
    for unit, min_block_count in min_block_counts.items():
        block_ids = _renumber_densely(compute_period_numbers(timestamps, unit))
        if compute_effective_count(np.bincount(block_ids)) > min_block_count - 0.5:
            return block_ids
    return None


def _renumber_densely(numbers: IntArray) -> IntArray:
    """Renumber from 0 without gaps, in the narrowest dtype, which NumPy sorts fastest."""
    numbers = numbers - numbers.min()
    lookup = np.cumsum(np.bincount(numbers) > 0) - 1
    dense_ids: IntArray = lookup.astype(np.int16 if lookup[-1] < 2**15 else np.int32)[numbers]
    return dense_ids
