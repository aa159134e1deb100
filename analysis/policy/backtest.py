"""Net gain in each backtested period, and the value of refitting on a schedule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..allocation.assignment import combine_assignments
from ..allocation.constraint import CapacityConstraint
from ..arrays import FloatArray, IntArray
from ..data.curve import compute_threshold_curve
from ..data.periods import Periods
from ..evaluation.evaluation import PolicyEvaluation
from ..evaluation.intervals import estimate_difference
from ..inference.design_effect import compute_t_inflation
from ..inference.estimate import Estimate, Range, Volume
from .candidates import PolicyCandidate
from .cross_validation import CrossValidatedPolicy

Z_95 = 1.96


@dataclass(frozen=True)
class PeriodResults:
    """Totals indexed by period id."""

    case_counts: FloatArray
    flagged_counts: FloatArray
    net_gains: FloatArray


@dataclass(frozen=True)
class RefitSchedule:
    origin_step: int  # origins from one fit to the next
    versus_never: Estimate
    is_clearly_worse: bool  # than refitting at every origin


def aggregate_by_period(
    evaluation: PolicyEvaluation, periods: Periods, period_fixed_cost: float, scale: float = 1.0
) -> PeriodResults:
    """Total `evaluation` in each period and multiply by `scale`. A policy that acts at all pays
    `period_fixed_cost` for each whole period."""
    weights = evaluation.cases.case_weight
    case_counts, flagged_counts, gross_gains = (
        scale * np.bincount(periods.period_ids, values)
        for values in (weights, weights * evaluation.flag_probabilities, evaluation.case_utilities)
    )
    fixed_costs = period_fixed_cost * periods.fractions * (flagged_counts > 0)
    return PeriodResults(case_counts, flagged_counts, gross_gains - fixed_costs)


def evaluate_at_actual_volume(policy: CrossValidatedPolicy, batch_size: float) -> PolicyEvaluation:
    """Evaluate `policy` with its full capacity in every period, whose mean size is `batch_size`.
    Page one instead scales the capacity with the ratio of that size to the stated volume."""

    def resize_batch(capacity: CapacityConstraint | None) -> CapacityConstraint | None:
        return capacity and replace(capacity, batch_size=batch_size)

    def resize_candidate(candidate: PolicyCandidate) -> PolicyCandidate:
        desk = candidate.policy.review_desk
        resized = replace(
            candidate.policy,
            capacity=resize_batch(candidate.policy.capacity),
            review_desk=desk and replace(desk, capacity=resize_batch(desk.capacity)),
        )
        return replace(candidate, policy=resized)

    return policy.map_candidates(resize_candidate).test


def predict_single_period(net_gains: FloatArray, average: Range) -> Range | None:
    """Return the 95% prediction interval around `average` for one more period like `net_gains`,
    or None if there are fewer than three. It is never narrower than `average`."""
    if (count := len(net_gains)) < 3:
        return None
    # The inflation is about sqrt((n + 1) / (n - 1)) times the ratio of Student's t to z.
    half_width = Z_95 * compute_t_inflation(count) * float(np.std(net_gains))
    low, high = average.total - half_width, average.total + half_width
    return Range(average.total, min(low, average.low), max(high, average.high))


def compare_refit_schedules(
    policy: CrossValidatedPolicy, origin_scores: Sequence[FloatArray] | None, volume: Volume | None
) -> tuple[list[RefitSchedule], bool]:
    """Compare refitting every 1, 2 and 3 origins with never refitting, paired on the test cases.
    Also return whether never refitting is clearly worse than refitting at every origin.

    `origin_scores` are each origin's model's scores for the test cases. They are None for given
    scores, where only the policy is refitted.
    """
    fold_ids, origin_count = policy.predictions.fold_ids, len(policy.folds)
    if fold_ids is None or not policy.is_cross_fitted:
        return [], False

    def evaluate_schedule(step: int) -> PolicyEvaluation:
        return _evaluate_origins(policy, fold_ids // step * step, origin_scores)

    never, always = evaluate_schedule(origin_count), evaluate_schedule(1)
    schedules = []
    for step in range(1, min(3, (origin_count + 1) // 2) + 1):
        evaluation = always if step == 1 else evaluate_schedule(step)
        is_worse = step > 1 and estimate_difference(always, evaluation).low > 0
        schedules.append(
            RefitSchedule(step, estimate_difference(evaluation, never, volume), is_worse)
        )
    return schedules, schedules[0].versus_never.low > 0


def _evaluate_origins(
    policy: CrossValidatedPolicy, origin_ids: IntArray, origin_scores: Sequence[FloatArray] | None
) -> PolicyEvaluation:
    """Evaluate each test case with the model and the policy of its entry in `origin_ids`."""
    if origin_scores is None:
        assignments = [fold.assignment for fold in policy.folds]
        return PolicyEvaluation(combine_assignments(policy.assignment, assignments, origin_ids))
    cases, scores = policy.test_curve.cases, np.choose(origin_ids, origin_scores)
    curve = compute_threshold_curve(cases, scores)
    shipped, *assignments = (
        each.policy.assign_actions(each.policy.rank_cases(curve))
        for each in (policy, *policy.folds)
    )
    return PolicyEvaluation(combine_assignments(shipped, assignments, origin_ids))
