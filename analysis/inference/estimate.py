"""Point estimates with 95% confidence intervals, and their scaling to a period."""

from dataclasses import dataclass
from typing import Self, final

import numpy as np

from ..arrays import FloatArray


@final
@dataclass(frozen=True)
class Volume:
    """Number of cases in one period, and number of periods in a year."""

    case_count: float
    periods_per_year: float | None  # None if the period is only a batch of cases


@dataclass(frozen=True)
class Range:
    """Point estimate `total` with the 95% interval [`low`, `high`]."""

    total: float
    low: float
    high: float

    def scale_by(self, factor: float) -> Range:
        return Range(self.total * factor, self.low * factor, self.high * factor)


@final
@dataclass(frozen=True)
class Estimate(Range):
    """A `Range` over the evaluated cases, also scaled per case, per period and per year."""

    per_case: float
    per_period: Range | None
    per_year: Range | None

    @property
    def for_period(self) -> Range:
        """The range per period if a volume is known, else over the evaluated cases."""
        return self.per_period or self

    @classmethod
    def from_bounds(
        cls, total: float, low: float, high: float, *, case_count: int, volume: Volume | None
    ) -> Self:
        """Build an estimate over `case_count` cases, widening the bounds to contain `total`."""
        interval = Range(total, min(low, total), max(high, total))
        per_period = volume and interval.scale_by(volume.case_count / case_count)
        per_year = None
        if volume and volume.periods_per_year:
            per_year = interval.scale_by(volume.case_count * volume.periods_per_year / case_count)
        return cls(total, interval.low, interval.high, total / case_count, per_period, per_year)


def estimate_from_draws(
    total: float, draws: FloatArray, *, case_count: int, volume: Volume | None = None
) -> Estimate:
    """Return `total` with the central 95% interval of `draws`."""
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return Estimate.from_bounds(total, low, high, case_count=case_count, volume=volume)
