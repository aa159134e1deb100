"""Optimism: the selection bias of a policy's validation cost relative to its test cost."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..evaluation.evaluation import PolicyEvaluation
from ..evaluation.intervals import draw_costs, estimate_difference
from ..inference.estimate import Range, Volume, estimate_from_draws
from ..policy.cross_validation import CrossValidatedPolicy, create_policies, select_policy
from ..policy.optimizer import PolicyOptimizer
from ..policy.predictions import ModelPredictions
from ..policy.threshold_search import choose_threshold


@dataclass(frozen=True)
class Optimism:
    """Validation and test costs, compared per case because the splits differ in size."""

    validation_cost: float
    validation_cost_per_case: float
    test_cost_per_case: float
    gap_per_case: float  # test minus validation
    low: float
    high: float
    validation_range: Range
    test_range: Range
    hindsight_threshold: float | None  # on the scale of the policy's priority
    hindsight_flagged: float
    hindsight_cost: float
    hindsight_cost_per_case: float
    hindsight_saving: float
    validation_gain: Range  # net gain per period, or scaled to the test split
    gain_lost: Range  # `validation_gain` minus the test gain


def estimate_optimism(
    policy: CrossValidatedPolicy, optimizer: PolicyOptimizer, volume: Volume | None
) -> Optimism:
    """Compare the test cost of `policy` with its validation cost and with a refit on the test
    split.
    """
    test, is_cross_fitted = policy.test, policy.predictions.fold_ids is not None
    # Under cross-fitting the test rows chose the shipped policy too, so the comparison is paired.
    validation = policy.shipped_evaluation if is_cross_fitted else policy.validation
    case_counts = len(validation.curve.cases), len(test.curve.cases)
    validation_mean, test_mean = validation.cost / case_counts[0], test.cost / case_counts[1]
    draws = draw_costs(validation, seed=1) / case_counts[0], draw_costs(test) / case_counts[1]
    gap: Range = estimate_from_draws(test_mean - validation_mean, draws[1] - draws[0], case_count=1)
    validation_interval = estimate_from_draws(validation_mean, draws[0], case_count=1)
    test_interval = estimate_from_draws(test_mean, draws[1], case_count=1)
    hindsight = min(
        _refit_on_test(policy, optimizer).test, test, key=lambda evaluation: evaluation.cost
    )
    case_count = volume.case_count if volume else case_counts[1]
    validation_gain = _estimate_net_gain(validation, case_count)
    test_gain = _estimate_net_gain(test, case_count)
    gain_lost = _subtract_estimates(validation_gain, test_gain)
    if is_cross_fitted:
        difference = estimate_difference(validation, test)
        gain_lost = difference.scale_by(case_count / case_counts[1])
        gap = difference.scale_by(1 / case_counts[1])
    return Optimism(
        validation_cost=validation.cost * (len(policy.validation.cases) / case_counts[0]),
        validation_cost_per_case=validation_mean,
        test_cost_per_case=test_mean,
        gap_per_case=gap.total,
        low=gap.low,
        high=gap.high,
        validation_range=Range(
            validation_interval.total, validation_interval.low, validation_interval.high
        ),
        test_range=Range(test_interval.total, test_interval.low, test_interval.high),
        hindsight_threshold=hindsight.user_threshold,
        hindsight_flagged=hindsight.flagged_count,
        hindsight_cost=hindsight.cost,
        hindsight_cost_per_case=hindsight.cost / case_counts[1],
        hindsight_saving=test.cost - hindsight.cost,
        validation_gain=validation_gain,
        gain_lost=gain_lost,
    )


def _estimate_net_gain(evaluation: PolicyEvaluation, case_count: float) -> Range:
    gain = estimate_difference(
        evaluation, PolicyEvaluation.from_threshold(evaluation.curve, math.inf)
    )
    return gain.scale_by(case_count / len(evaluation.curve.cases))


def _subtract_estimates(first: Range, second: Range) -> Range:
    """Subtract independent estimates, adding the errors on each side in quadrature."""
    total = first.total - second.total
    lower_error = math.hypot(first.total - first.low, second.high - second.total)
    upper_error = math.hypot(first.high - first.total, second.total - second.low)
    return Range(total, total - lower_error, total + upper_error)


def _refit_on_test(
    policy: CrossValidatedPolicy, optimizer: PolicyOptimizer
) -> CrossValidatedPolicy:
    """Refit `policy` on the test split, under the same capacity and constraints."""
    if not optimizer.has_rules:
        return policy.with_min_priority(_find_hindsight_threshold(policy))
    test_curve, capacity = policy.predictions.test, policy.policy.capacity
    predictions = ModelPredictions(
        policy.predictions.name,
        test_curve,
        test_curve,
        ranks_by_score=policy.predictions.ranks_by_score,
    )
    policies = create_policies([predictions], method="observed", capacity=capacity)
    return select_policy(replace(optimizer, method="observed"), policies, capacity) or policy


def _find_hindsight_threshold(policy: CrossValidatedPolicy) -> float:
    """Return the threshold that minimizes the test cost under the same capacity."""
    curve, at_full_capacity = policy.test_curve, policy.with_min_priority(-math.inf).test
    if not at_full_capacity.is_capacity_limited:
        return choose_threshold(curve, method="observed")
    gains = curve.accumulate_values(at_full_capacity.case_utilities)
    best_index = int(np.argmax(gains))
    return curve.get_threshold(best_index if gains[best_index] > at_full_capacity.fixed_cost else 0)
