"""Schema of results.json: a fixed threshold, guardrails and manual review."""

from dataclasses import dataclass
from typing import Literal

from cutline.analysis.inference.estimate import Estimate
from cutline.analysis.policy.metric_constraints import ConstraintName, MetricConstraint

from .outcomes import Outcome
from .policies import PolicySummary


@dataclass(frozen=True)
class FixedThresholdComparison:
    """The configured `threshold.value`, compared with the optimal policy."""

    threshold: float
    best: PolicySummary
    best_outcome: Outcome
    price: Estimate  # additional gain of the optimal policy


@dataclass(frozen=True)
class GuardrailResult:
    """Required and observed level of a metric constraint, and the cost of imposing it."""

    name: ConstraintName
    asked: float
    level: float | None  # on the test split; None if its denominator is zero
    low: float | None
    high: float | None
    binds: bool  # the constraint changes the policy
    price: Estimate  # additional gain of the policy without this constraint

    @property
    def status(self) -> Literal["kept", "near", "broken"]:
        """Test status. A violation is "near" if the interval includes the required level."""
        allows = MetricConstraint(self.name, self.asked).allows_value
        if self.level is None or allows(self.level):
            return "kept"
        return "near" if allows(self.low or 0) or allows(self.high or 0) else "broken"

    def is_violated_by(self, outcome: Outcome, case_count: float) -> bool:
        """Return whether `outcome`, measured on `case_count` test cases, violates the
        constraint.
        """
        true_negatives = case_count - outcome.flagged - outcome.false_negatives
        counts = (
            outcome.true_positives,
            outcome.false_positives,
            outcome.false_negatives,
            true_negatives,
        )
        guardrail = MetricConstraint(self.name, self.asked)
        numerator, denominator = guardrail.compute_ratio_terms(counts)
        return denominator > 1e-6 and not guardrail.allows_value(round(numerator / denominator, 12))


@dataclass(frozen=True)
class Route:
    """Test cases that are acted on, reviewed or left alone."""

    name: Literal["act", "review", "leave"]
    share: float
    base_rate: float | None  # None if suppressed for privacy


@dataclass(frozen=True)
class ReviewValue:
    """Value of manual review. Counts are per period if there is one, else for the test split."""

    worth: Estimate  # against the best policy without review, net of review costs
    is_needed: bool  # the guardrails are infeasible without review
    routes: list[Route]
    pays_until: float  # profitable reviews under unlimited capacity
    step: float | None = None  # additional reviews, if review capacity is binding
    step_is_a_person: bool = False  # `review.step` is configured
    next_worth: Estimate | None = None
