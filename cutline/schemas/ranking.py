"""Schema of results.json: ranking quality, calibration and capacity."""

from dataclasses import dataclass

from cutline.analysis.inference.estimate import Estimate, Range


@dataclass(frozen=True)
class RankingMetrics:
    """Price-independent metrics of the test scores."""

    roc_auc: float | None
    average_precision: float | None
    brier: float | None
    base_rate: float


@dataclass(frozen=True)
class CalibrationBin:
    """Mean score and positive rate of one score bin."""

    cases: int
    mean_score: float
    hit_rate: float


@dataclass(frozen=True)
class Calibration:
    """Reliability curve of the test scores."""

    bands: list[CalibrationBin]
    error: float  # the mean distance between score and hit rate
    miscalibrated: bool  # both statistically and practically significant


@dataclass(frozen=True)
class GainPoint:
    """One point of the cumulative gains curve."""

    share: float
    hits: float


@dataclass(frozen=True)
class RankingBin:
    """Counts and rates of a contiguous range of ranks."""

    cases: float
    hits: float
    hit_rate: float
    lift: float | None
    cumulative_recall: float | None


@dataclass(frozen=True)
class Decile(RankingBin):
    """One tenth of the ranking."""

    decile: int


@dataclass(frozen=True)
class Tier(RankingBin):
    """A range of ranks. Tiers are narrowest among the flagged cases."""

    down_to: float  # cumulative share of cases
    acted_on: bool  # most of its cases are flagged


@dataclass(frozen=True)
class RandomComparison:
    """Top-ranked actions compared with the same number of random actions."""

    flagged: float
    hits: float
    random_hits: float
    extra_hits: float
    extra_value: float  # the whole difference in cost
    low: float
    high: float
    value_per_action: float
    spend: float
    net_gain: float  # against acting on nobody

    @property
    def gain_over_random(self) -> Range:
        return Range(self.extra_value, self.low, self.high)


@dataclass(frozen=True)
class CapacityRow(RandomComparison):
    """Comparison with random selection at one capacity."""

    capacity: float  # per period, if there is one
    threshold: float | None  # the lowest score reached, in a typical period
    printed_threshold: float | None  # a shorter decimal that makes the same decisions
    lift: float | None
    per_period: RandomComparison | None
    next_action_value: float | None = None  # the net gain of each action added since the row above
    budget: float | None = None  # that buys about this capacity, where actions differ in cost
    is_limit: bool = False
    is_step: bool = False  # the limit plus one step
    is_focus: bool = False  # the row that the report describes
    pays: bool = True  # False if it includes cases with negative expected value

    @property
    def for_period(self) -> RandomComparison:
        """Per-period figures if there is a period, else those of the test split."""
        return self.per_period or self


@dataclass(frozen=True)
class CapacityIncrement:
    """Value of `step` more capacity, used only on cases with positive expected value."""

    step: float
    used: float
    hits: float
    value: Estimate
    pays_until: float
