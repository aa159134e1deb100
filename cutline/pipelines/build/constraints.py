"""Configuration and validation of the fixed threshold, metric constraints, capacity and review."""

import math
from collections.abc import Sequence

import numpy as np

from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.allocation.regimes import MIN_ROWS_PER_PERIOD
from cutline.analysis.allocation.review import ReviewDesk
from cutline.analysis.diagnostics.constraint_costs import (
    InfeasibilityDiagnosis,
    diagnose_infeasibility,
)
from cutline.analysis.policy.candidates import PolicyCandidate
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy, select_policy
from cutline.analysis.policy.metric_constraints import MetricConstraint
from cutline.analysis.policy.optimizer import PolicyOptimizer
from cutline.config import Settings
from cutline.errors import InputError
from cutline.localization import Term, get_text


def build_optimizer(settings: Settings) -> PolicyOptimizer:
    review, volume, desk = settings.review, settings.volume, None
    if review:
        if review.limit and not volume:
            raise InputError(
                t"review.limit in {settings.source} is per period, so it requires volume.cases. "
                t"Add these lines, with your own figures:\n\n[volume]\ncases = 2000\n"
                t'period = "month"'
            )
        review_capacity = None
        if volume and review.limit:
            review_capacity = CapacityConstraint(
                batch_size=volume.cases, count=review.limit, period=volume.period
            )
        desk = ReviewDesk(cost=review.cost, accuracy=review.accuracy, capacity=review_capacity)
    score_columns = [name for name in settings.data.score if name != settings.data.current]
    if settings.threshold.value is not None and len(score_columns) > 1:
        raise InputError(
            t"threshold.value in {settings.source} applies to one score, but data.score lists "
            t"{len(score_columns)}. Keep only the column that the threshold applies to."
        )
    levels = settings.guardrails.model_dump(exclude_none=True)
    return PolicyOptimizer(
        fixed_threshold=settings.threshold.value,
        constraints=tuple(MetricConstraint(name, level) for name, level in levels.items()),  # type: ignore[arg-type]
        review_desk=desk,
        method=settings.threshold.method,
    )


def select_feasible_policy(
    policies: Sequence[CrossValidatedPolicy],
    optimizer: PolicyOptimizer,
    capacity: CapacityConstraint | None,
    source: str,
) -> CrossValidatedPolicy:
    """Return the best feasible policy, or raise InputError naming the infeasible constraints."""
    if optimizer.fixed_threshold is not None:
        validate_fixed_threshold(
            optimizer.fixed_threshold,
            optimizer.filter_eligible([policy.candidate for policy in policies], capacity)[0],
            source,
        )
    if policy := select_policy(optimizer, policies, capacity):
        return policy
    subject = get_text(t"No plan can")
    if optimizer.fixed_threshold is not None:
        subject = get_text(t"threshold.value = {optimizer.fixed_threshold:g} cannot")
    qualifier = t" within [capacity]" if capacity else ""
    lines = [
        f"  {describe_infeasibility(diagnosis, optimizer)}"
        for diagnosis in diagnose_infeasibility(policies, optimizer, capacity)
    ]
    heading = get_text(
        t"{subject} reliably satisfy the [guardrails] in {source} on new cases{qualifier}."
    )
    raise InputError("\n".join([heading, *lines]))


def describe_infeasibility(diagnosis: InfeasibilityDiagnosis, optimizer: PolicyOptimizer) -> str:
    setting = f"{diagnosis.constraint.name} = {diagnosis.constraint.level:g}"
    joint_level, standalone_level = diagnosis.joint_level, diagnosis.standalone_level
    if standalone_level == diagnosis.constraint.level:
        if joint_level is None:
            return get_text(t"{setting} is feasible on its own.")
        return get_text(
            t"{setting} is feasible on its own. With the others, the nearest is {joint_level:g}."
        )
    reason = get_text(t"is infeasible")
    if diagnosis.is_underpowered:
        reason = get_text(t"has too few validation cases to confirm it")
    if (
        not (diagnosis.is_underpowered or diagnosis.constraint.requires_more_actions)
        and optimizer.fixed_threshold is None
    ):
        reason += get_text(t" while any case is acted on")
    if standalone_level is None:
        return f"{setting} {reason}."
    return get_text(
        t"{setting} {reason}. On its own, the nearest feasible level is {standalone_level:g}."
    )


def validate_fixed_threshold(threshold: float, candidate: PolicyCandidate, source: str) -> None:
    """Reject a `threshold` far outside the score range, such as 40 for scores in [0, 1], which
    would be evaluated as taking no action.
    """
    curve = candidate.ranking.by_score
    low, high = sorted(curve.convert_score(float(curve.scores[end])) for end in (0, -1))
    bounds = (0.0, 1.0) if 0 <= low <= high <= 1 else (2 * low - high, 2 * high - low)
    if not bounds[0] <= threshold <= bounds[1]:
        raise InputError(
            t"threshold.value in {source} is {threshold:g}, but the scores range from about "
            t"{low:.3g} to {high:.3g}. Set the threshold on the scores' own scale."
        )


def validate_rows_per_period(policy: CrossValidatedPolicy, source: str) -> None:
    """Reject a binding capacity if the table's periods are samples too small to show how real
    periods differ. Unused capacity does not carry over, so the net gain depends on that."""
    assignment, capacity = policy.assignment, policy.policy.capacity
    periods = assignment.curve.cases.periods
    if not (capacity and periods and assignment.is_capacity_limited):
        return
    mean_row_count = len(periods.period_ids) / np.count_nonzero(periods.fractions)
    if assignment.regime_probabilities is not None and mean_row_count < MIN_ROWS_PER_PERIOD:
        raise InputError(
            t"{source}: [capacity] applies to volume.cases={capacity.batch_size:.10g} per "
            t"{Term(capacity.period)}, but the table has only "
            t"{math.floor(10 * mean_row_count) / 10} rows per {Term(capacity.period)}. That is "
            t"too few to estimate how periods differ, so the net gain would be biased. Export at "
            t"least {MIN_ROWS_PER_PERIOD} rows per {Term(capacity.period)} or, if unused capacity "
            t"carries over, state [volume] and [capacity] for a longer volume.period."
        )
