"""The keys `cross_fitting` and `backtest` of results.json."""

from dataclasses import dataclass

from cutline.analysis.inference.estimate import Estimate, Range


@dataclass(frozen=True)
class CrossFittingSummary:
    """How much the plan differed between the folds."""

    folds: int
    rolling: bool  # the folds are the origins of a backtest
    lowest_threshold: float | None  # None unless every fold's plan has a score threshold
    highest_threshold: float | None
    changed_share: float  # of the test cases, that their fold's plan treats unlike the final plan


@dataclass(frozen=True)
class BacktestPeriod:
    start: str  # ISO date
    end: str  # its last day
    cases: float
    flagged: float
    net_gain: float
    partial: bool


@dataclass(frozen=True)
class RetrainingSchedule:
    interval: int  # periods between fits
    versus_never: Estimate
    advised: bool


@dataclass(frozen=True)
class Backtest:
    """Each period priced with what was known before it."""

    period: str  # the unit of `periods` and of `interval`
    periods: list[BacktestPeriod]
    scaled: bool  # the table's periods were scaled to the stated volume
    average: Range  # net gain per period
    single_period: Range | None  # the 95% prediction interval for one more period
    retraining: list[RetrainingSchedule]
    review_days: int  # how long the evidence supports the plan without a refit

    @property
    def worst_period(self) -> BacktestPeriod:
        """The period of lowest net gain. A partial one counts only if it lost money."""
        eligible = [each for each in self.periods if not each.partial or each.net_gain < 0]
        return min(eligible or self.periods, key=lambda each: each.net_gain)

    @property
    def losing_count(self) -> int:
        return sum(each.net_gain < 0 for each in self.periods)
