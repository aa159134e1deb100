"""Power analysis of a holdout: the periods needed to detect the gain, and the gain forgone."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import FloatArray
from ..evaluation.evaluation import PolicyEvaluation
from ..policy.cross_validation import CrossValidatedPolicy
from ..policy.offer_reduction import reduce_to_single_action
from .forecast import Payoffs
from .sequential import adjust_z_score, list_windows
from .shortfall import ALERT_Z_SCORE

HOLDOUT_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)  # power is highest at 0.5
# 1.96 + 0.84: a two-sided 5% test with 80% power.
DETECTABLE_Z_SCORE = 2.8
HORIZONS = (1, 3, 12)  # periods; the smallest share within the first feasible one is recommended
HALVING_HORIZON = 6  # periods within which the recommended share detects a halved effect
# 95% power, as a margin for the forecast's own error and for cases that recur between periods.
HALVING_POWER_Z_SCORE = 1.64


@dataclass(frozen=True)
class HoldoutSize:
    share: float
    case_count: float  # held out per period
    period_count: int  # until the gain is distinguishable from zero
    forgone_gain: float  # per period
    halving_period_count: int  # until a check detects that the effect has halved
    is_recommended: bool


def compute_holdout_sizes(
    policy: CrossValidatedPolicy, cases_per_period: float, *, prevents: bool
) -> list[HoldoutSize]:
    """Evaluate each of `HOLDOUT_SHARES`. The result is empty if `policy` has no positive gain."""
    evaluation, capacity = reduce_to_single_action(policy)[0], policy.policy.capacity
    scale = cases_per_period / len(evaluation.curve.cases)
    if evaluation.net_gain <= 0 or not evaluation.flagged_count:
        return []
    control_variance, treated_variance = _compute_arm_variances(evaluation, prevents)
    look_penalty = list_windows(HALVING_HORIZON)[0].look_penalty
    halving_z_score = adjust_z_score(ALERT_Z_SCORE, look_penalty) + HALVING_POWER_Z_SCORE
    # A preventive effect is also tested against the calibration, unless periods may differ.
    cases = evaluation.curve.cases
    uses_calibration = prevents and cases.has_confusion_matrix and cases.time_block_ids is None
    cost = Payoffs.from_prices(cases.prices).cost
    weights = evaluation.flag_probabilities * cases.case_weight
    mean_cost = float(np.sum(weights * cost) / weights.sum())
    rows = []
    for share in HOLDOUT_SHARES:
        expanded = evaluation
        if capacity:  # the next cases in rank order take the freed slots
            expanded = policy.with_capacity(capacity.with_bound(capacity.bound / (1 - share))).test
        action_count = (1 - share) * expanded.flagged_count
        gross_gain = (1 - share) * _estimate_gross_gain(policy, expanded)
        if (gain := (gross_gain - expanded.fixed_cost) * scale) > 0:
            variance = (
                action_count * scale * (treated_variance + control_variance * (1 - share) / share)
            )
            period_count = max(1, math.ceil(DETECTABLE_Z_SCORE**2 * variance / gain**2))
            effect_value = gross_gain + action_count * mean_cost  # the costs do not halve
            max_variance = (effect_value * scale / 2 / halving_z_score) ** 2
            halving_count = variance / max_variance
            if uses_calibration:
                # Of the positives expected to remain. It does not decrease with more periods.
                forecast_variance = (
                    (action_count * scale * (1 - cases.prices.success_rate)) ** 2
                    * control_variance
                    / evaluation.flagged_count
                )
                if (slack := max_variance - forecast_variance) > 0:
                    halving_count = min(
                        halving_count, action_count * scale * control_variance / slack
                    )
            size = HoldoutSize(
                share=share,
                case_count=share * expanded.flagged_count * scale,
                period_count=period_count,
                forgone_gain=max(evaluation.net_gain * scale - gain, 0.0),
                halving_period_count=max(1, math.ceil(halving_count)),
                is_recommended=False,
            )
            rows.append(size)
    within_horizon = (
        row
        for horizon in HORIZONS
        for row in rows
        if row.period_count <= horizon
        and row.halving_period_count <= HALVING_HORIZON
        and row.share < HOLDOUT_SHARES[-1]
    )
    fastest = min(
        rows, key=lambda row: max(row.halving_period_count, row.period_count), default=None
    )
    recommended = next(within_horizon, fastest)
    return [replace(row, is_recommended=row is recommended) for row in rows]


def _estimate_gross_gain(policy: CrossValidatedPolicy, expanded: PolicyEvaluation) -> float:
    """Return the gain of `expanded` before the fixed cost. An experiment's estimate for the few
    additional actions is too noisy, so it is extrapolated with the calibrator.
    """
    evaluation, probabilities = reduce_to_single_action(policy)
    cases = evaluation.cases
    if cases.has_confusion_matrix:
        return expanded.net_gain + expanded.fixed_cost
    expected = replace(cases, target=probabilities).utility
    baseline = max(float(evaluation.flag_probabilities @ expected), 1e-9)
    growth = float(expanded.flag_probabilities @ expected) / baseline
    max_growth = expanded.flagged_count / evaluation.flagged_count
    return (evaluation.net_gain + evaluation.fixed_cost) * float(np.clip(growth, 1, max_growth))


def _compute_arm_variances(evaluation: PolicyEvaluation, prevents: bool) -> tuple[float, float]:
    """Return the variance of a selected case's value under control and under treatment."""
    test = evaluation.curve.cases
    positive_values = test.observed_values * Payoffs.from_prices(test.prices).value
    weights = evaluation.flag_probabilities * test.case_weight

    def compute_variance(arm_weights: FloatArray, retained_share: float = 1.0) -> float:
        mean, mean_square = (
            float(arm_weights @ moment / (arm_weights.sum() or 1))
            for moment in (positive_values, positive_values**2)
        )
        return retained_share * mean_square - (retained_share * mean) ** 2

    if test.experiment:  # both arms are observed
        treated = test.experiment.treated
        return compute_variance(weights * ~treated), compute_variance(weights * treated)
    # A preventive action leaves only the positives on which it fails.
    retained_share = 1 - test.prices.success_rate if prevents else 1.0
    return compute_variance(weights), compute_variance(weights, retained_share)
