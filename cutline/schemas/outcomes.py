"""Schema of results.json: policy outcomes and their comparison with baselines."""

from dataclasses import dataclass
from typing import Literal

from cutline.analysis.diagnostics.baseline_comparison import BaselineName
from cutline.analysis.inference.estimate import Estimate, Range

type Trivial = Literal["everyone", "nobody"]


@dataclass(frozen=True)
class PeriodOutcome:
    """Counts and amounts of a policy, scaled to one period."""

    flagged: float
    true_positives: float
    cost: float
    spend: float
    net_gain: float


@dataclass(frozen=True)
class Outcome:
    """Confusion counts, rates and amounts of a policy on the test split."""

    threshold: float | None
    flagged: float
    flagged_share: float
    true_positives: float
    false_positives: float
    false_negatives: float
    precision: float | None
    recall: float | None
    value_recall: float | None  # recall weighted by each positive's value
    left_share: float  # share of cases that are not flagged
    rate_left: float | None  # positive rate among unflagged cases
    cost: float
    spend: float  # action costs plus the fixed cost
    net_gain: float  # against doing nothing
    cost_per_case: float
    saving: float | None  # against threshold 0.5
    profit: float | None
    per_period: PeriodOutcome | None

    @property
    def for_period(self) -> PeriodOutcome:
        """Per-period figures if there is a period, else those of the test split."""
        return self.per_period or PeriodOutcome(
            self.flagged, self.true_positives, self.cost, self.spend, self.net_gain
        )


@dataclass(frozen=True)
class Savings:
    """Estimated cost reduction against each baseline policy."""

    versus_default: Estimate | None
    versus_trivial: Estimate
    versus_everyone: Estimate
    versus_nobody: Estimate
    trivial: Trivial  # the cheaper of the two constant policies
    adds_little: bool  # as a binary classifier


@dataclass(frozen=True)
class BaselineComparison(Outcome):
    """Outcome of a baseline policy, and the gain of the recommended policy over it."""

    rival: BaselineName
    plan_gains: Estimate  # recommended net gain minus this baseline's
    out_of_reach: bool  # exceeds the capacity
    leads: bool  # is the assumed current policy


@dataclass(frozen=True)
class CostPoint:
    """Test cost and net gain at one threshold."""

    threshold: float
    cost: float
    net_gain: float


@dataclass(frozen=True)
class Returns:
    """Return on spend, per period if there is one, else for the test split."""

    spend: float  # action costs plus the fixed cost
    fixed_cost: float
    net_gain: float  # the profit if there is a margin, else the saving against acting on nobody
    return_on_spend: float  # the net gain over the spend
    hits: float
    break_even_hits: float | None  # with as many actions
    break_even_success_rate: float | None  # None if even certain success would lose money


@dataclass(frozen=True)
class Optimism:
    """Validation cost against test cost, compared per case because the splits differ in size."""

    validation_cost: float
    validation_cost_per_case: float
    test_cost_per_case: float
    gap_per_case: float  # test minus validation
    low: float
    high: float
    validation_range: Range
    test_range: Range
    hindsight_threshold: float | None  # in the unit of the plan's ranking
    hindsight_flagged: float
    hindsight_cost: float
    hindsight_cost_per_case: float
    hindsight_saving: float
    validation_gain: Range  # per period, or scaled to the test split
    gain_lost: Range  # `validation_gain` minus the test gain
