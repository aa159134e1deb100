"""Average treatment effect of an experiment, and the evidence for targeting."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

import numpy as np

from ..allocation.assignment import Assignment
from ..allocation.constraint import CapacityConstraint
from ..arrays import FloatArray
from ..data.cases import Cases
from ..data.curve import ThresholdCurve, compute_threshold_curve
from ..evaluation.baselines import Savings
from ..evaluation.evaluation import PolicyEvaluation, evaluate_top_ranked
from ..evaluation.intervals import draw_errors, estimate_difference
from ..inference.estimate import Estimate, Volume, estimate_from_draws
from ..policy.cross_validation import CrossValidatedPolicy
from ..policy.policy import PolicyKind
from .baseline_comparison import BaselineComparison
from .thresholds import summarize_outcome

EFFECT_BIN_COUNT = 5  # effects per decile would be too noisy
INVERSION_Z_SCORE = 3.3  # two-sided p ≈ 0.001


class TargetingConclusion(StrEnum):
    """The targeting that the experiment supports."""

    SOME = "some"
    EVERYONE = "everyone"
    NOBODY = "nobody"
    UNDERPOWERED = "too_small"  # the policy rests on point estimates only


@dataclass(frozen=True)
class ArmSummary:
    case_count: int
    positive_count: int
    rate: float  # the mean, if the outcome is continuous


@dataclass(frozen=True)
class EffectQuintile:
    """One fifth of the test split, in the policy's priority order."""

    effect: Estimate  # treated rate minus control rate
    is_targeted: bool  # whether most of its cases are flagged


@dataclass(frozen=True)
class TreatmentEffect:
    """Effect estimates. The arms, `average_effect` and `is_treat_all_profitable` use every row; the
    other fields use the test split.
    """

    conclusion: TargetingConclusion
    prevents: bool
    treated: ArmSummary
    control: ArmSummary
    average_effect: Estimate  # treated rate minus control rate
    targeted_effect: Estimate | None  # among the flagged cases; None if those are all or none
    break_even_effect: float  # effect that covers the action cost at mean prices
    is_treat_all_profitable: bool | None  # None if inconclusive
    quintiles: list[EffectQuintile]
    versus_response_model: Estimate | None  # gain over targeting by outcome probability


def estimate_treatment_effect(
    policy: CrossValidatedPolicy,
    savings: Savings,
    all_cases: Cases,
    response_baseline: BaselineComparison | None,
) -> TreatmentEffect:
    """Estimate the effect on `all_cases`. `response_baseline` is from `compare_response_model`."""
    experiment = all_cases.experiment
    assert experiment is not None
    sample_weight, cases, arms = all_cases.case_weight, policy.test.curve.cases, []
    for arm_mask in (experiment.treated, ~experiment.treated):
        rate = float(np.average(experiment.outcomes[arm_mask], weights=sample_weight[arm_mask]))
        arms.append(ArmSummary(int(arm_mask.sum()), int(all_cases.outcomes[arm_mask].sum()), rate))
    baseline = (1 - experiment.propensity) * arms[0].rate + experiment.propensity * arms[1].rate
    gain, cost = cases.mean_gain_and_loss
    margin = gain + cost
    is_treat_all_profitable = _is_treat_all_profitable(all_cases)
    is_selective = policy.kind is not PolicyKind.NOBODY and 0 < policy.test.flagged_count < len(
        cases
    )
    is_selective &= policy.kind is not PolicyKind.EVERYONE
    return TreatmentEffect(
        conclusion=_classify_targeting(policy, savings, is_treat_all_profitable),
        is_treat_all_profitable=is_treat_all_profitable,
        prevents=experiment.prevents,
        treated=arms[0],
        control=arms[1],
        average_effect=_estimate_average_effect(
            replace(all_cases, target=experiment.compute_aipw_scores(baseline)),
            np.ones(len(all_cases)),
        ),
        targeted_effect=_estimate_average_effect(cases, policy.test.flag_probabilities)
        if is_selective
        else None,
        break_even_effect=experiment.sign * cost / (margin or math.inf),
        quintiles=_estimate_quintile_effects(policy),
        versus_response_model=response_baseline.policy_gain if response_baseline else None,
    )


def is_ranking_inverted(curve: ThresholdCurve) -> bool:
    """Return whether the effect decreases significantly as the score increases."""
    cases = curve.cases
    centered_ranks = (
        len(cases)
        - curve.cumulative_weight[curve.rank_index]
        - curve.cumulative_weight[curve.rank_index + 1]
    )
    covariance_terms = centered_ranks * (
        cases.select_by_label(0.0, 1.0) - curve.base_rate * cases.case_weight
    )
    cluster_terms = (
        covariance_terms
        if cases.group_ids is None
        else np.bincount(cases.group_ids, covariance_terms)
    )
    return bool(covariance_terms.sum() < -INVERSION_Z_SCORE * np.linalg.norm(cluster_terms))


def _is_treat_all_profitable(all_cases: Cases) -> bool | None:
    """Return whether treating every case is profitable, or None if the interval contains 0. That
    policy is not fitted, so the estimate can use every row.
    """
    total = float(all_cases.utility.sum()) - all_cases.prices.fixed_per_case * len(all_cases)
    pseudo_observations = [
        utility for utilities in all_cases.pseudo_utilities for utility in utilities
    ]
    gain = estimate_from_draws(
        total,
        total + draw_errors(all_cases, all_cases.utility, pseudo_observations),
        case_count=len(all_cases),
    )
    return True if gain.low > 0 else False if gain.high < 0 else None


def _classify_targeting(
    policy: CrossValidatedPolicy, savings: Savings, is_treat_all_profitable: bool | None
) -> TargetingConclusion:
    """Accept `policy` only if it significantly outperforms each feasible simpler policy."""
    beats_nobody, beats_everyone = savings.versus_nobody.low > 0, savings.versus_everyone.low > 0
    if policy.kind is PolicyKind.NOBODY or not policy.test.flagged_count:
        is_corroborated = is_treat_all_profitable is False and savings.versus_everyone.total > 0
        return (
            TargetingConclusion.NOBODY
            if beats_everyone or is_corroborated
            else TargetingConclusion.UNDERPOWERED
        )
    if policy.test.flagged_count >= len(policy.test.curve.cases):
        is_corroborated = bool(is_treat_all_profitable) and savings.versus_nobody.total > 0
        return (
            TargetingConclusion.EVERYONE
            if beats_nobody or is_corroborated
            else TargetingConclusion.UNDERPOWERED
        )
    if policy.test.is_capacity_limited:
        beats_everyone = estimate_difference(policy.test, policy.test.randomize_actions()).low > 0
    return (
        TargetingConclusion.SOME
        if beats_nobody and beats_everyone
        else TargetingConclusion.UNDERPOWERED
    )


def compare_response_model(
    policy: CrossValidatedPolicy, probabilities: FloatArray, volume: Volume | None
) -> BaselineComparison:
    """Compare `policy` with the same number of actions per period on the cases with the highest
    outcome `probabilities`.
    """
    candidate, policy_capacity = policy.test, policy.policy.capacity
    curve = compute_threshold_curve(candidate.curve.cases, probabilities)
    top_ranked = PolicyEvaluation.from_count(curve, candidate.flagged_count)
    if candidate.is_capacity_limited and policy_capacity:
        count = candidate.flagged_count * policy_capacity.batch_size / len(curve.cases)
        capacity = CapacityConstraint(batch_size=policy_capacity.batch_size, count=count)
        top_ranked = evaluate_top_ranked(curve, capacity)
    baseline = PolicyEvaluation(
        Assignment.from_probabilities(curve, top_ranked.flag_probabilities, 0.0)
    )
    return BaselineComparison(
        **vars(replace(summarize_outcome(baseline, volume), threshold=None)),
        baseline_name="likeliest",
        policy_gain=estimate_difference(candidate, baseline, volume),
        exceeds_capacity=False,
        is_primary=False,
    )


def _estimate_quintile_effects(policy: CrossValidatedPolicy) -> list[EffectQuintile]:
    curve, quintiles = policy.test_curve, []
    threshold_indices = [
        curve.find_count_index(len(curve.cases) * edge / EFFECT_BIN_COUNT)
        for edge in range(EFFECT_BIN_COUNT + 1)
    ]
    for start, end in pairwise(threshold_indices):
        membership = curve.compute_flag_probabilities(end) - curve.compute_flag_probabilities(start)
        is_targeted = membership @ policy.test.flag_probabilities > membership.sum() / 2
        quintiles.append(
            EffectQuintile(_estimate_average_effect(curve.cases, membership), bool(is_targeted))
        )
    return quintiles


def _estimate_average_effect(cases: Cases, membership: FloatArray) -> Estimate:
    """Estimate the treated rate minus the control rate, weighting `cases` by `membership`."""
    experiment = cases.experiment
    assert experiment is not None
    sample_weight = membership * cases.case_weight
    weighted_effects = membership * cases.select_by_label(0.0, 1.0)
    mean = float(weighted_effects.sum() / sample_weight.sum())
    residuals = weighted_effects - mean * sample_weight
    draws = mean + draw_errors(cases, residuals, experiment.aipw_bounds) / sample_weight.sum()
    draws = draws if experiment.is_continuous else draws.clip(-1, 1)
    return estimate_from_draws(experiment.sign * mean, experiment.sign * draws, case_count=1)
