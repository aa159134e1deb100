"""The number of periods that a list of new cases covers. Timestamps are days since 1970."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import FloatArray, IntArray
from ..data.periods import (
    DAYS_PER_PERIOD,
    MIN_FULL_FRACTION,
    Periods,
    PeriodUnit,
    compute_period_numbers,
)

SIZE_TOLERANCE = 1.5  # factor by which a list's size may exceed the range of the history
POISSON_TOLERANCE = 3  # standard deviations added to that range
MIN_RELATIVE_RATE = 0.15  # leading or trailing dates with a lower arrival rate are outliers
MIN_WEEKDAY_SHARE = 0.05  # of the busiest weekday's count, for a working day
MAX_UNOBSERVED_COUNT = 3  # a gap with fewer expected cases is no evidence of a partial period


@dataclass(frozen=True, kw_only=True)
class ArrivalProfile:
    """Arrival statistics of the history. The defaults apply if they are unknown."""

    date_step: float | None = None  # median number of days between distinct dates
    weekdays: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)  # working days; Monday is 0
    # Minimum and maximum case count per calendar unit, relative to the expected count.
    size_ranges: dict[PeriodUnit, tuple[float, float]] = field(default_factory=dict)

    def is_plausible_size(
        self, size: float, volume: float, period_count: float, unit: PeriodUnit
    ) -> bool:
        """Return whether `size` cases in `period_count` periods of `volume` cases per `unit` is
        within the history's variation."""
        expected_size, day_count = volume * period_count, DAYS_PER_PERIOD[unit] * period_count
        units = sorted(self.size_ranges, key=DAYS_PER_PERIOD.__getitem__)
        units = [
            window for window in units if DAYS_PER_PERIOD[window] * MIN_FULL_FRACTION <= day_count
        ] or units[:1]
        low, high = self.size_ranges[units[-1]] if units else (1.0, 1.0)
        low, high = expected_size * low / SIZE_TOLERANCE, expected_size * high * SIZE_TOLERANCE
        noise = POISSON_TOLERANCE * expected_size**0.5
        return bool(min(low, expected_size - noise) <= size <= max(high, expected_size + noise))


@dataclass(frozen=True)
class Coverage:
    """The period of each case, and the fraction of each period that the list covers."""

    periods: Periods
    offsets: FloatArray  # by period: the fraction that elapsed before the list's first date

    @classmethod
    def from_period_count(cls, row_count: int, period_count: float) -> Coverage:
        """Return one queue that has the capacity of `period_count` periods."""
        periods = Periods(np.zeros(row_count, np.intp), np.array([float(period_count)]))
        return cls(periods, np.zeros(1))

    @property
    def period_count(self) -> float:
        return float(self.periods.fractions.sum())


def compute_arrival_profile(
    timestamps: FloatArray, sample_weight: FloatArray | None, unit: PeriodUnit, volume: float
) -> ArrivalProfile:
    """Summarize the history's `timestamps`, given `volume` expected cases per `unit`."""
    days = np.floor(timestamps).astype(np.int64)
    step = _compute_date_step(days)
    weekdays = _find_weekdays(days) if np.ptp(days) >= 14 else ArrivalProfile.weekdays
    size_ranges: dict[PeriodUnit, tuple[float, float]] = {}
    windows: tuple[PeriodUnit, ...] = ("day", "week", "month", "quarter", "year")
    for window in windows[: windows.index(unit) + 1]:
        numbers = compute_period_numbers(timestamps, window)
        sizes = np.bincount(numbers - numbers.min(), sample_weight)
        sizes = sizes[sizes > 0][1:-1]  # the first and the last may be partial
        if len(sizes) < 2 or DAYS_PER_PERIOD[window] < MIN_FULL_FRACTION * (step or 1):
            continue
        expected = volume * DAYS_PER_PERIOD[window] / DAYS_PER_PERIOD[unit]
        if not sizes.min() <= expected <= sizes.max():  # a sample, or a different volume
            expected = float(sizes.mean())
        low, high = (round(float(size / expected), 3) for size in (sizes.min(), sizes.max()))
        size_ranges[window] = low, high
    return ArrivalProfile(date_step=step, weekdays=weekdays, size_ranges=size_ranges)


def compute_coverage(
    timestamps: FloatArray,
    sample_weight: FloatArray | None,
    unit: PeriodUnit,
    volume: float,
    arrivals: ArrivalProfile,
) -> Coverage:
    """Return the fraction of each period's working days that `timestamps` span. A case with an
    outlying date joins the nearest period and adds no coverage.
    """
    days = _clip_outliers(np.floor(timestamps).astype(np.int64), volume / DAYS_PER_PERIOD[unit])
    numbers, codes = np.unique(
        compute_period_numbers(days.astype(float), unit), return_inverse=True
    )
    lengths, offsets = np.ones(len(numbers)), np.zeros(len(numbers))
    relative_sizes = np.bincount(codes, sample_weight) / volume
    step = arrivals.date_step or _compute_date_step(days)
    if step is None:  # a single date is a snapshot of the period, or one day of it
        step = DAYS_PER_PERIOD[unit] if relative_sizes[0] > DAYS_PER_PERIOD[unit] ** -0.5 else 1
    if step >= MIN_FULL_FRACTION * DAYS_PER_PERIOD[unit]:
        return Coverage(Periods(codes, lengths), offsets)
    first, last = int(days.min()), int(days.max())
    calendar = np.arange(first - 366, last + 367)
    calendar = calendar[np.isin(_get_weekday(calendar), arrivals.weekdays + _find_weekdays(days))]
    calendar_numbers = compute_period_numbers(calendar.astype(float), unit)
    for code in {0, len(numbers) - 1}:
        working_days = calendar[calendar_numbers == numbers[code]]
        before, after = float(np.mean(working_days < first)), float(np.mean(working_days > last))
        before, after = (gap * (gap * volume >= MAX_UNOBSERVED_COUNT) for gap in (before, after))
        length = max(1 - before - after, 1 / len(working_days))
        if step > 7:  # each date is a snapshot of `step` days, at an unknown position in them
            length = (np.ptp(days[codes == code]) + step) / DAYS_PER_PERIOD[unit]
        is_nearer_full_size = step > 7 or relative_sizes[code] > (1 + length) / 2
        if length < MIN_FULL_FRACTION or not is_nearer_full_size:
            lengths[code], offsets[code] = length, before
    return Coverage(Periods(codes, lengths), offsets)


def _clip_outliers(days: IntArray, daily_volume: float) -> IntArray:
    """Clip `days` to the interval that maximizes its case count less a minimum rate per day."""
    lower, upper = np.quantile(days, [0.25, 0.75], method="nearest")
    min_rate = MIN_RELATIVE_RATE * min(daily_volume, len(days) / 2 / (upper - lower + 1))
    distinct, counts = np.unique(days, return_counts=True)
    excess = np.cumsum(counts) - min_rate * distinct
    first = distinct[np.argmin(np.where(distinct <= lower, excess - counts, np.inf))]
    last = distinct[np.argmax(np.where(distinct >= upper, excess, -np.inf))]
    return np.asarray(days.clip(first, last))


def _compute_date_step(days: IntArray) -> float | None:
    gaps = np.diff(np.unique(days))
    return float(np.median(gaps)) if len(gaps) else None


def _find_weekdays(days: IntArray) -> tuple[int, ...]:
    counts = np.bincount(_get_weekday(days))
    return tuple(np.flatnonzero(counts > MIN_WEEKDAY_SHARE * counts.max()).tolist())


def _get_weekday(days: IntArray) -> IntArray:
    return (days + 3) % 7  # 1970-01-01 was a Thursday
