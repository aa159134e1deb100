"""Cost or value of a fixed threshold, metric constraints and manual review, each relative to the
policy fitted without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..allocation.assignment import Assignment
from ..allocation.constraint import CapacityConstraint
from ..decimals import round_significant
from ..evaluation.intervals import estimate_difference
from ..inference.estimate import Estimate, Volume
from ..policy.cross_validation import CrossValidatedPolicy, select_policy, select_relaxed_policy
from ..policy.metric_constraints import ConstraintName, MetricConstraint
from ..policy.optimizer import PolicyOptimizer, list_search_indices
from .policy_summary import PolicySummary, summarize_policy
from .segments import MIN_SEGMENT_SIZE
from .thresholds import Outcome, summarize_outcome


@dataclass(frozen=True)
class FixedThresholdComparison:
    """The configured `threshold` compared with the optimal policy."""

    threshold: float
    optimal_policy: PolicySummary
    optimal_outcome: Outcome
    opportunity_cost: Estimate  # the optimal policy's gain over `threshold`


@dataclass(frozen=True)
class ConstraintResult:
    """A metric constraint's required level, test level and opportunity cost."""

    name: ConstraintName
    required_level: float
    observed_level: float | None  # on the test split; None if the denominator is 0
    low: float | None
    high: float | None
    is_binding: bool  # whether dropping the constraint changes the policy
    opportunity_cost: Estimate  # the gain from dropping it


@dataclass(frozen=True)
class InfeasibilityDiagnosis:
    """The reason that `constraint` is infeasible, and its nearest feasible levels."""

    constraint: MetricConstraint
    joint_level: float | None  # with the other constraints; None if they are infeasible
    standalone_level: float | None  # without the other constraints
    is_underpowered: bool  # the validation estimate satisfies it, but the bound does not


@dataclass(frozen=True)
class Route:
    """The test cases that are acted on directly, reviewed, or left without action."""

    name: Literal["act", "review", "leave"]
    fraction: float
    base_rate: float | None  # None if so few cases could identify a person


@dataclass(frozen=True)
class ReviewValue:
    """Value of manual review. Counts are per period or, without a volume, for the test split."""

    value: Estimate  # over the best policy without review, net of review costs
    is_required: bool  # the constraints are infeasible without review
    routes: list[Route]
    review_demand: float  # profitable reviews without a review capacity
    step: float | None = None  # additional reviews, if review capacity binds
    is_step_configured: bool = False  # True if the user set `review.step`
    increment_value: Estimate | None = None


def compare_fixed_threshold(
    policy: CrossValidatedPolicy,
    policies: Sequence[CrossValidatedPolicy],
    optimizer: PolicyOptimizer,
    case_count: float,
    volume: Volume | None,
) -> FixedThresholdComparison | None:
    if optimizer.fixed_threshold is None:
        return None
    optimal = (
        select_policy(replace(optimizer, fixed_threshold=None), policies, policy.policy.capacity)
        or policy
    )
    opportunity_cost = estimate_difference(optimal.test, policy.test, volume)
    return FixedThresholdComparison(
        optimizer.fixed_threshold,
        summarize_policy(optimal, case_count),
        summarize_outcome(optimal.test, volume),
        opportunity_cost,
    )


def evaluate_constraints(
    policy: CrossValidatedPolicy,
    policies: Sequence[CrossValidatedPolicy],
    optimizer: PolicyOptimizer,
    volume: Volume | None,
) -> list[ConstraintResult]:
    results = []
    for constraint in optimizer.constraints:
        relaxed = (
            select_policy(_drop_constraint(optimizer, constraint), policies, policy.policy.capacity)
            or policy
        )
        metric = constraint.estimate_metric(policy.test)
        is_binding = not relaxed.is_equivalent(policy)
        observed_level, low, high = (
            (metric.total, metric.low, metric.high) if metric else (None, None, None)
        )
        opportunity_cost = estimate_difference(
            (relaxed if is_binding else policy).test, policy.test, volume
        )
        results.append(
            ConstraintResult(
                constraint.name,
                constraint.level,
                observed_level,
                low,
                high,
                is_binding,
                opportunity_cost,
            )
        )
    return results


def diagnose_infeasibility(
    policies: Sequence[CrossValidatedPolicy],
    optimizer: PolicyOptimizer,
    capacity: CapacityConstraint | None,
) -> list[InfeasibilityDiagnosis]:
    """Diagnose each constraint of `optimizer`. A new build accepts each returned level."""

    candidates = [policy.candidate for policy in policies]

    def find_feasible_level(
        constraint: MetricConstraint, base_optimizer: PolicyOptimizer
    ) -> float | None:
        def is_feasible(thousandths: int) -> bool:
            relaxed = (*base_optimizer.constraints, replace(constraint, level=thousandths / 1000))
            return (
                replace(base_optimizer, constraints=relaxed).select_candidate(candidates, capacity)
                is not None
            )

        infeasible = round(1000 * constraint.level)
        feasible = 0 if constraint.is_lower_bound else 1000
        if is_feasible(infeasible) or not is_feasible(feasible):
            return constraint.level if is_feasible(infeasible) else None
        while abs(feasible - infeasible) > 1:
            middle = (feasible + infeasible) // 2
            infeasible, feasible = (
                (infeasible, middle) if is_feasible(middle) else (middle, feasible)
            )
        return feasible / 1000

    def is_met_in_sample(constraint: MetricConstraint) -> bool:
        eligible = [
            candidate.with_capacity(capacity)
            for candidate in optimizer.filter_eligible(candidates, capacity)
        ]
        if optimizer.fixed_threshold is not None:
            trials = [
                optimizer.move_threshold(p, p.curve.convert_score(optimizer.fixed_threshold))
                for p in eligible
            ]
        else:
            trials = [
                optimizer.move_threshold(p, p.curve.get_threshold(index))
                for p in eligible
                for index in list_search_indices(p)
            ]
        levels = (constraint.estimate_metric(trial.validation) for trial in trials)
        return any(level and constraint.allows_value(level.total) for level in levels)

    diagnoses = []
    for constraint in optimizer.constraints:
        standalone_level = find_feasible_level(constraint, replace(optimizer, constraints=()))
        joint_level = (
            find_feasible_level(constraint, _drop_constraint(optimizer, constraint))
            if len(optimizer.constraints) > 1
            else standalone_level
        )
        diagnoses.append(
            InfeasibilityDiagnosis(
                constraint,
                joint_level,
                standalone_level,
                standalone_level != constraint.level and is_met_in_sample(constraint),
            )
        )
    return diagnoses


def estimate_review_value(
    policy: CrossValidatedPolicy,
    policies: Sequence[CrossValidatedPolicy],
    optimizer: PolicyOptimizer,
    step: float | None,
    volume: Volume | None,
) -> ReviewValue | None:
    """Estimate the value of manual review, and of `step` more reviews (default: 25% more)."""
    if optimizer.review_desk is None:
        return None
    capacity, test = policy.policy.capacity, policy.test
    without_review, is_feasible = select_relaxed_policy(
        replace(optimizer, review_desk=None), policies, capacity
    )
    review_value = ReviewValue(
        estimate_difference(test, without_review.test, volume), not is_feasible, [], 0
    )
    if not (assignment := test.assignment).review:
        return review_value
    scale = volume.case_count / len(test.curve.cases) if volume else 1.0
    review_value = replace(
        review_value,
        routes=_summarize_routes(assignment),
        review_demand=scale * assignment.review_demand,
    )
    review_capacity = optimizer.review_desk.capacity
    if review_capacity is None or assignment.review_count >= 0.99 * assignment.review_demand:
        return review_value
    added_count = step or max(1, round(round_significant(review_capacity.bound / 4, 1)))
    expanded_optimizer = replace(
        optimizer,
        review_desk=replace(
            optimizer.review_desk,
            capacity=review_capacity.with_bound(review_capacity.bound + added_count),
        ),
    )
    same_model = [other for other in policies if other.predictions.name == policy.predictions.name]
    expanded_policy = select_policy(expanded_optimizer, same_model, capacity) or policy
    gain = estimate_difference(expanded_policy.test, test, volume)
    return replace(
        review_value, step=added_count, is_step_configured=bool(step), increment_value=gain
    )


def _summarize_routes(assignment: Assignment) -> list[Route]:
    cases, routes = assignment.curve.cases, []
    direct, reviews = assignment.get_probabilities(), assignment.review_probabilities
    probabilities = {"act": direct, "review": reviews, "leave": 1 - direct - reviews}
    for name in ("act", "review", "leave"):
        case_count, positive_count = (
            float(probabilities[name] @ cases.select_by_label(negative, 1.0))
            for negative in (1.0, 0.0)
        )
        rate = (
            positive_count / case_count
            if probabilities[name].sum() >= MIN_SEGMENT_SIZE / 2
            else None
        )
        routes += [Route(name, case_count / len(cases), rate)] if case_count > 1e-6 else []
    return routes


def _drop_constraint(optimizer: PolicyOptimizer, constraint: MetricConstraint) -> PolicyOptimizer:
    remaining = tuple(other for other in optimizer.constraints if other is not constraint)
    return replace(optimizer, constraints=remaining)
