"""Schema of results.json: the top-level keys of a decision."""

from dataclasses import dataclass, field
from typing import Literal

from cutline.analysis.diagnostics.segments import SegmentBaseline
from cutline.analysis.inference.estimate import Estimate
from cutline.analysis.policy.policy import PolicyKind, Priority
from cutline.analysis.policy.threshold_search import ThresholdMethod

from .actions import ActionMix, ActionResult
from .backtest import Backtest, CrossFittingSummary
from .experiment import Effect
from .outcomes import BaselineComparison, CostPoint, Optimism, Outcome, Returns, Savings
from .policies import LeadEstimate, PolicyComparison, PolicySummary, ReviewInterval, Sensitivity
from .ranking import (
    Calibration,
    CapacityIncrement,
    CapacityRow,
    Decile,
    GainPoint,
    RankingMetrics,
    Tier,
)
from .rules import FixedThresholdComparison, GuardrailResult, ReviewValue
from .scorecard import Scorecard
from .segments import GroupRates, SegmentMetrics
from .simple_rule import SimpleRule
from .training import Training


@dataclass(frozen=True)
class ModelQuality(RankingMetrics):
    """Name and test ranking metrics of the scores that the policy uses."""

    name: str
    current: str | None  # score column of the current rule
    probabilities: bool
    training: Training | None


@dataclass(frozen=True)
class PriceTerm:
    mean: float
    varies: bool
    given: bool  # False if derived from other prices


@dataclass(frozen=True)
class DecisionParameters:
    """Prices, volume and constraints. Counts are per period, or else for the test split."""

    prices: dict[str, PriceTerm]
    success_rate: float
    fixed_cost: float | None
    period: str | None
    cases: float
    positives: float
    limit: float | None
    budget: float | None
    share: float | None  # capacity as a share of the cases
    rationed_by: Literal["calendar", "batches"] | None  # how capacity is applied per period
    has_rules: bool  # a fixed threshold, a guardrail or manual review is configured
    review_cost: float | None
    review_accuracy: float | None
    review_limit: float | None
    periods_per_year: float | None
    direction: Literal["higher", "lower"]  # which scores indicate a positive
    first_action: str | None = field(default=None, kw_only=True)  # of several, if any
    cross_fitted: bool = field(default=False, kw_only=True)  # False for a single split
    effect: Literal["raises", "lowers"] | None  # intended effect of the action in an experiment


@dataclass(frozen=True)
class SelectedThreshold(Outcome):
    """The single threshold chosen by prices alone."""

    policy: PolicyKind
    method: ThresholdMethod


@dataclass(frozen=True)
class Recommendation(Outcome):
    """The recommended policy and its test outcome."""

    policy: PolicyKind
    ranking: Priority
    floor: float | None  # score bound for an action, even under spare capacity
    least_value: float | None  # minimum expected value for an action, if not zero
    limit: float | None  # as in DecisionParameters
    fills_capacity: bool  # False if some periods have too few profitable cases
    review: ReviewInterval | None
    test_rows: float  # effective number of test rows behind the estimates
    keeps_yes_no_rule: bool
    tied: float
    cost_range: Estimate
    savings: Savings


@dataclass(frozen=True)
class Baseline(Outcome):
    out_of_reach: bool  # exceeds the capacity
    times_chosen: float | None  # cost divided by that of the chosen threshold


@dataclass(frozen=True)
class BaselineOutcomes:
    default: Baseline | None
    everyone: Baseline
    nobody: Baseline


@dataclass(frozen=True)
class Segment(SegmentMetrics):
    name: str | None  # None for blanks, and for the pool of small segments
    pooled: bool
    mostly: str | None = None  # as for a Group, if the column is protected


@dataclass(frozen=True)
class TimeBlock(SegmentMetrics):
    number: int
    first: str | None  # an ISO date, unless time is a plain number
    last: str | None


@dataclass(frozen=True)
class Breakdown:
    """Comparison of the policy with one baseline, by segment of `column` or by time block."""

    column: str
    kind: Literal["segment", "time"]
    rival: SegmentBaseline
    rows: list[Segment | TimeBlock]


@dataclass(frozen=True)
class Group(GroupRates):
    name: str | None  # None for blanks, and for the pool of small groups
    pooled: bool
    mostly: str | None = None  # the large group that small groups are pooled with


@dataclass(frozen=True)
class ProtectedColumn:
    """Selection and error rates for each group of a protected `column`."""

    column: str
    rows: list[Group]


@dataclass(frozen=True)
class Scenario(PolicySummary):
    name: str
    switching_saves: Estimate
    keeps_guardrails: bool  # if False, this is the unconstrained optimum


@dataclass(frozen=True)
class PriceStep:
    setting: float | str  # as it would be written in [prices]
    factor: float


@dataclass(frozen=True)
class PriceSlider:
    name: str
    steps: list[PriceStep]
    start: int


@dataclass(frozen=True)
class CapacitySlider:
    kind: Literal["count", "share", "budget"]
    steps: list[float | None]  # None is no limit
    start: int


@dataclass(frozen=True)
class SliderPosition(PolicySummary):
    lead: LeadEstimate  # page one's lead figure, with a closed-form interval
    curve: int  # an index into Sliders.curves
    keeps_guardrails: bool  # if False, this is the unconstrained optimum


@dataclass(frozen=True)
class Sliders:
    """The policy at every combination of slider steps, with the last slider varying fastest."""

    prices: list[PriceSlider]
    capacity: CapacitySlider
    now: PolicySummary
    outcomes: list[SliderPosition]
    curves: list[list[float]]


@dataclass(frozen=True)
class DecisionFindings:
    """All results of a decision analysis. docs/python.md describes the fields."""

    model: ModelQuality
    terms: DecisionParameters
    chosen: SelectedThreshold
    recommendation: Recommendation
    baselines: BaselineOutcomes
    savings: Savings
    ledger: list[BaselineComparison]
    thresholds: list[Outcome]
    cost_curve: list[CostPoint]
    capacity: list[CapacityRow]
    next_block: CapacityIncrement | None
    gains: list[GainPoint]
    deciles: list[Decile]
    tiers: list[Tier]
    optimism: Optimism
    sensitivity: Sensitivity | None
    calibration: Calibration | None
    returns: Returns | None
    rankings: list[PolicyComparison]
    models: list[PolicyComparison]
    segments: list[Breakdown]
    groups: list[ProtectedColumn]
    own_cut: FixedThresholdComparison | None
    guardrails: list[GuardrailResult]
    desk: ReviewValue | None
    effect: Effect | None
    scenarios: list[Scenario]
    sliders: Sliders
    actions: list[ActionResult] = field(default_factory=list)
    action_mix: ActionMix | None = None
    cross_fitting: CrossFittingSummary | None = None
    backtest: Backtest | None = None
    scorecard: Scorecard | None = None
    simple_rule: SimpleRule | None = None

    @property
    def focus_row(self) -> CapacityRow:
        """The capacity row that the report describes, which is the limit's if that is binding."""
        return next(row for row in self.capacity if row.is_focus)
