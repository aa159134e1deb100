"""Schema of results.json: policy summaries, comparisons and price sensitivity."""

from dataclasses import dataclass

from cutline.analysis.diagnostics.baseline_comparison import BaselineName
from cutline.analysis.diagnostics.comparison import ComparisonVerdict
from cutline.analysis.inference.estimate import Estimate, Range
from cutline.analysis.policy.policy import PolicyKind, Priority


@dataclass(frozen=True)
class ReviewInterval:
    """Score interval that is sent to manual review.

    Counts are per period if there is one, else for the test split. Scores are on the input scale,
    and are None at an open end or if the policy ranks by expected value.
    """

    review_from: float | None  # score at which review starts
    act_from: float | None  # score at which direct action starts
    lowest: float | None  # inclusive bounds for display
    highest: float | None
    otherwise: PolicyKind  # policy for unreviewed cases
    cases: float
    acted_at_once: float
    left_at_once: float
    spend: float  # review costs
    limit: float | None
    is_full: bool  # review capacity is binding
    short_of_places: bool  # action capacity is binding


@dataclass(frozen=True)
class PolicySummary:
    """Parameters and main figures of a policy, per period or else for the test split."""

    policy: PolicyKind
    model: str
    keeps_yes_no_rule: bool
    ranking: Priority
    threshold: float | None
    floor: float | None  # minimum score under spare capacity
    least_value: float | None
    limit: float | None
    fills_capacity: bool
    flagged: float
    true_positives: float
    cost: float
    spend: float
    net_gain: float
    review: ReviewInterval | None


@dataclass(frozen=True)
class LeadEstimate(Range):
    """Gain over the baseline `rival`, or the remaining cost if `rival` is None."""

    rival: BaselineName | None
    net_gain: Range | None = None  # the gain over no action


@dataclass(frozen=True)
class PolicyComparison:
    """Test figures of one candidate model or ranking, compared with the selected one."""

    model: str
    ranking: Priority
    policy: PolicyKind
    threshold: float | None
    winner: bool
    current: bool
    roc_auc: float | None
    flagged: float
    true_positives: float
    validation_cost_per_case: float
    cost: float
    cost_per_case: float
    net_gain: float
    winner_saves: Estimate | None
    winner_is: ComparisonVerdict | None  # on the test split


@dataclass(frozen=True)
class PricePoint:
    """Optimal threshold at one price ratio."""

    ratio: float  # true positive gain divided by false positive loss
    false_negative: float  # the price that gives `ratio`, other prices fixed
    margin: float | None  # the margin that gives `ratio`, if a margin is configured
    threshold: float | None  # None for a constant or expected-value policy
    flagged_share: float  # before any capacity constraint


@dataclass(frozen=True)
class Sensitivity:
    """Range of price ratios over which the policy stays within `tolerance` of the optimum."""

    now: PricePoint
    break_even: float  # optimal threshold for calibrated probabilities
    meets_default: PricePoint | None
    stands_from: PricePoint | None  # None if unbounded within `curve`
    stands_to: PricePoint | None
    tolerance: float  # of the net gain if capacity decides, else of what the mistakes cost
    capacity_decides: bool
    curve: list[PricePoint]
