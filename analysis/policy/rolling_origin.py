"""Rolling-origin splits: each block of later periods is evaluated with what was known before it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..data.periods import PeriodUnit, compute_period_numbers

MAX_ORIGINS = 6  # each costs one fit of the model and of every policy
WARM_UP_SHARE = 0.25  # of the rows; they precede the first origin and are never evaluated
MIN_EVALUATED_PERIODS = 3
MIN_WARM_UP_OUTCOMES = 10  # of each class, to fit the first policy
MAX_PERIODS = 400  # a finer calendar is backtested in the next coarser unit
UNITS: tuple[PeriodUnit, ...] = ("day", "week", "month", "quarter", "year")


@dataclass(frozen=True, eq=False)
class RollingOrigin:
    """The origins of a backtest, at equal numbers of periods from each other."""

    timestamps: FloatArray
    origins: FloatArray  # timestamp of the first row that each origin evaluates
    label_delay: float  # a label is unknown for this long after its timestamp
    unit: PeriodUnit | None  # None if the timestamps are not dates
    step: int  # periods from one origin to the next

    def select_known(self, origin: float) -> BoolArray:
        """Mark the rows whose label is final at `origin`."""
        return self.timestamps < origin - self.label_delay

    def list_test_rows(self) -> list[IntArray]:
        """Return the rows from each origin up to the next."""
        edges = pairwise([*self.origins, np.inf])
        return [np.flatnonzero((self.timestamps >= a) & (self.timestamps < b)) for a, b in edges]


def find_rolling_origin(
    timestamps: FloatArray,
    labels: BoolArray,
    *,
    are_dates: bool,
    unit: PeriodUnit | None,
    label_delay: float = 0,
) -> RollingOrigin | None:
    """Place the origins on the boundaries of `unit`, by default months or the coarsest finer unit
    that has enough periods. Return None if the table is too short for a backtest."""
    if not are_dates:
        edges = np.quantile(timestamps, np.arange(1, 8) / 8, method="higher")
        period_numbers: IntArray = np.searchsorted(edges, timestamps, side="right")
        return _select_origins(timestamps, labels, period_numbers, None, 0)
    preferred = UNITS.index(unit or "month")
    for each_unit in (*UNITS[preferred::-1], *UNITS[preferred + 1 :]):
        period_numbers = compute_period_numbers(timestamps, each_unit)
        if np.ptp(period_numbers) >= MAX_PERIODS:
            continue
        if backtest := _select_origins(timestamps, labels, period_numbers, each_unit, label_delay):
            return backtest
    return None


def _select_origins(
    timestamps: FloatArray,
    labels: BoolArray,
    period_numbers: IntArray,
    unit: PeriodUnit | None,
    label_delay: float,
) -> RollingOrigin | None:
    period_numbers = period_numbers - period_numbers.min()
    starts = np.full(period_numbers.max() + 1, np.inf)
    np.minimum.at(starts, period_numbers, timestamps)
    starts = starts[np.isfinite(starts)]
    class_times = [np.sort(timestamps[labels == label]) for label in (False, True)]
    known_counts = np.array([times.searchsorted(starts - label_delay) for times in class_times])
    # The tolerance lets three months of twelve count as a quarter of the rows.
    is_ready = known_counts.sum(axis=0) >= 0.95 * WARM_UP_SHARE * len(timestamps)
    starts = starts[is_ready & (known_counts.min(axis=0) >= MIN_WARM_UP_OUTCOMES)]
    if len(starts) < MIN_EVALUATED_PERIODS:
        return None
    step = -(-len(starts) // MAX_ORIGINS)
    return RollingOrigin(timestamps, starts[::step], label_delay, unit, step)
