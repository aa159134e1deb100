"""Bootstrap intervals for a policy's cost, and for the paired difference between two policies."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..allocation.assignment import ALLOCATION_TOLERANCE
from ..arrays import FloatArray
from ..data.cases import Cases
from ..inference.bootstrap import draw_totals
from ..inference.estimate import Estimate, Volume, estimate_from_draws
from ..utility.models import DIRECT_ACTION
from .evaluation import PolicyEvaluation

MIN_CASES_PER_SCORE = 20  # with this many at every score, an unseen score is improbable


class Exposure(NamedTuple):
    """What one policy does to each case of a `PairedSample`."""

    flag_probabilities: FloatArray
    utilities: FloatArray


class PairedSample(NamedTuple):
    """Cases that represent the evaluation set, with their multiplicities if they are pooled."""

    cases: Cases
    counts: FloatArray | None
    exposures: list[Exposure]  # one for each policy

    @classmethod
    def from_evaluations(cls, *evaluations: PolicyEvaluation) -> PairedSample:
        exposures = [Exposure(each.flag_probabilities, each.case_utilities) for each in evaluations]
        return cls(evaluations[0].cases, None, exposures)

    @classmethod
    def from_pools(
        cls, cases: Cases, counts: FloatArray, flag_probabilities: Sequence[FloatArray]
    ) -> PairedSample:
        return cls(cases, counts, [Exposure(p, p * cases.utility) for p in flag_probabilities])


def estimate_difference(
    candidate: PolicyEvaluation, baseline: PolicyEvaluation, volume: Volume | None = None
) -> Estimate:
    """Estimate the net gain of `candidate` minus that of `baseline`, paired on the same cases."""
    if math.isinf(baseline.threshold) and baseline.is_threshold_rule:
        baseline = PolicyEvaluation.from_threshold(candidate.curve, baseline.threshold)
    elif math.isinf(candidate.threshold) and candidate.is_threshold_rule:
        candidate = PolicyEvaluation.from_threshold(baseline.curve, candidate.threshold)
    case_count, total = len(candidate.cases), candidate.net_gain - baseline.net_gain
    sample = _pool_cases(candidate, baseline)
    first, second = (exposure.flag_probabilities for exposure in sample.exposures)
    is_tie = abs(total) < 1e-6 and np.allclose(first, second, rtol=0, atol=1e-9)
    if is_tie and _agree_on_new_cases(candidate, baseline):
        return Estimate.from_bounds(0.0, 0.0, 0.0, case_count=case_count, volume=volume)
    differences, pseudo_observations = compute_differences(candidate, baseline, sample)
    errors = draw_errors(sample.cases, differences, pseudo_observations, sample.counts)
    if candidate.shrinkage:  # an observed count of 0 can only be too low, but a shrunk one need not
        errors[::2] *= -1
    draws = (total + errors).clip(*compute_difference_bounds(candidate, baseline))
    return estimate_from_draws(total, draws, case_count=case_count, volume=volume)


def compute_differences(
    candidate: PolicyEvaluation, baseline: PolicyEvaluation, sample: PairedSample
) -> tuple[FloatArray, list[float]]:
    """Return each case's utility under `candidate` minus `baseline`, net of shadow prices, and the
    differences that an unobserved case could have."""
    cases, (first, second) = sample.cases, sample.exposures
    first_price, second_price = candidate.shadow_price, baseline.shadow_price
    slot_costs = first.flag_probabilities * first_price - second.flag_probabilities * second_price
    differences = first.utilities - second.utilities - slot_costs * cases.case_weight
    pseudo_observations = [
        first_flag * (utility - weight * first_price)
        - second_flag * (utility - weight * second_price)
        for first_flag, second_flag in _list_disagreements(candidate, baseline)
        for weight, utilities in zip(cases.class_weight[::-1], cases.pseudo_utilities, strict=True)
        for utility in utilities
    ]
    return differences, pseudo_observations


def estimate_cost(evaluation: PolicyEvaluation, volume: Volume | None = None) -> Estimate:
    draws, case_count = draw_costs(evaluation), len(evaluation.cases)
    return estimate_from_draws(evaluation.cost, draws, case_count=case_count, volume=volume)


def draw_costs(evaluation: PolicyEvaluation, *, seed: int = 0) -> FloatArray:
    """Draw from the posterior of the expected cost over samples of this size."""
    cases, counts, [exposure] = _pool_cases(evaluation)
    prices, shadow_price = cases.prices, evaluation.shadow_price
    slot_costs = exposure.flag_probabilities * shadow_price * cases.case_weight
    costs = cases.select_by_label(*cases.no_action_prices) - (exposure.utilities - slot_costs)
    gains, losses = cases.pseudo_utilities
    if not cases.has_confusion_matrix:  # only the cases that are acted on contribute variance
        pseudo_costs = [-utility for utility in (*gains, *losses) if evaluation.flagged_count]
        return evaluation.cost + draw_errors(cases, costs, pseudo_costs, seed=seed)
    miss_costs = gains if evaluation.threshold > -math.inf else []
    alarm_costs = (
        [shadow_price - loss for loss in losses] if evaluation.threshold < math.inf else []
    )
    draws = evaluation.cost + draw_errors(cases, costs, miss_costs + alarm_costs, counts, seed=seed)
    matrix = (
        prices.true_negative,
        prices.false_positive,
        prices.true_positive,
        prices.false_negative,
    )
    lowest_price = min(float(np.min(price)) for price in matrix)
    return np.maximum(draws, lowest_price * len(evaluation.cases) + evaluation.fixed_cost)


def draw_errors(
    cases: Cases,
    values: FloatArray,
    pseudo_observations: Sequence[float],
    counts: FloatArray | None = None,
    *,
    seed: int = 0,
) -> FloatArray:
    """Draw the expected sum of `values` minus the observed one, under the groups and time blocks
    of `cases`."""
    experiment, group_ids = cases.experiment, cases.group_ids
    draws = draw_totals(
        values,
        pseudo_observations=pseudo_observations,
        counts=counts,
        group_ids=group_ids,
        randomized_group_count=experiment.count_effective_groups(group_ids)
        if experiment and group_ids is not None
        else math.inf,
        has_clustered_errors=cases.has_confusion_matrix,
        time_block_ids=cases.time_block_ids,
        seed=seed,
    )
    total = float(np.sum(values if counts is None else values * counts))
    return cases.interval_inflation * (draws - total)


def _pool_cases(*evaluations: PolicyEvaluation) -> PairedSample:
    """Return the smallest sample that represents the cases under all `evaluations`.

    With constant prices and independent cases, threshold rules distinguish cases only by label and
    by their side of each threshold. The bootstrap's cost is then independent of the row count.
    """
    curve, cases = evaluations[0].curve, evaluations[0].cases
    if not _is_poolable(cases):
        return PairedSample.from_evaluations(*evaluations)
    if not all(
        each.assignment.constant_inclusion is not None
        and each.assignment.excluded_rows is None
        and not each.shrinkage
        and (each.assignment.is_random or each.curve.ranking_id == curve.ranking_id)
        for each in evaluations
    ):
        return pool_ranking_ends(*evaluations) or PairedSample.from_evaluations(*evaluations)
    assignments = [each.assignment for each in evaluations]
    indices = [each.threshold_index for each in assignments if not each.is_random]
    edges = np.unique([0, curve.score_count, *map(math.floor, indices), *map(math.ceil, indices)])
    counts = np.concatenate([np.diff(curve.negatives[edges]), np.diff(curve.positives[edges])])
    pools = replace(cases, target=np.repeat([False, True], len(edges) - 1), periods=None)
    rank_index = np.tile(edges[:-1], 2)
    probabilities = [
        np.full(len(pools), each.constant_inclusion)
        if each.is_random
        else np.clip(float(each.threshold_index) - rank_index, 0.0, 1.0)
        for each in assignments
    ]
    return PairedSample.from_pools(pools, counts, probabilities)


def _is_poolable(cases: Cases) -> bool:
    """Return whether `cases` are independent, and differ only by label."""
    structure = cases.group_ids, cases.time_block_ids, cases.sample_weight
    return (
        cases.has_confusion_matrix
        and not cases.prices.varies_by_case
        and all(each is None for each in structure)
    )


def pool_ranking_ends(*evaluations: PolicyEvaluation) -> PairedSample | None:
    """Pool by label the cases that have the flag probabilities of the lowest-ranked case, or of the
    highest-ranked one. Under capacity or cross-fitting these are most cases. Return None unless
    label and flag probability determine a case's utility."""
    curve, cases = evaluations[0].curve, evaluations[0].cases
    if not (_is_poolable(cases) and cases.labels.dtype == bool) or not all(
        each.assignment.actions == (DIRECT_ACTION,) and each.cases.prices is cases.prices
        for each in evaluations
    ):
        return None
    labels, probabilities = cases.labels, [each.flag_probabilities for each in evaluations]
    pools: list[Any] = []  # label, count, then one flag probability per evaluation
    for row, tolerance in ((curve.order[-1], 0.0), (curve.order[0], ALLOCATION_TOLERANCE)):
        end_values = [each.flag_probabilities[row] for each in evaluations]
        is_pooled = np.ones(len(labels), bool)
        for values, end_value in zip(probabilities, end_values, strict=True):
            is_pooled &= (
                np.abs(values - end_value) <= tolerance if tolerance else values == end_value
            )
        positive_count = np.count_nonzero(np.logical_and(labels, is_pooled))
        counts = np.count_nonzero(is_pooled) - positive_count, positive_count
        pools += [(label, count, *end_values) for label, count in enumerate(counts) if count]
        rows = np.flatnonzero(~is_pooled)
        labels, probabilities = labels[rows], [each[rows] for each in probabilities]
    columns = labels, np.ones(len(labels)), *probabilities
    targets, sizes, *probabilities = map(np.append, columns, np.transpose(pools), strict=True)
    pooled_cases = replace(cases, target=targets > 0, periods=None)
    return PairedSample.from_pools(pooled_cases, sizes, probabilities)


def _agree_on_new_cases(candidate: PolicyEvaluation, baseline: PolicyEvaluation) -> bool:
    """Return whether two policies that agree on these cases would agree on any others."""
    curves = candidate.curve, baseline.curve
    is_coarse = all(len(curve.cases) >= MIN_CASES_PER_SCORE * curve.score_count for curve in curves)
    is_limited = candidate.is_capacity_limited or baseline.is_capacity_limited
    depends_on_threshold = baseline.is_threshold_rule and not is_limited
    return is_coarse or not depends_on_threshold or candidate.threshold == baseline.threshold


def _list_disagreements(
    candidate: PolicyEvaluation, baseline: PolicyEvaluation
) -> list[tuple[float, float]]:
    """List the pairs of flag probabilities that the two could give to an unobserved case."""
    if baseline.assignment.is_random:
        share = baseline.flagged_count / len(baseline.cases)
        return [(1, share), (0, share)]
    is_nested = baseline.is_threshold_rule and (
        candidate.is_threshold_rule or not baseline.flagged_count > 0
    )
    has_several_actions = any(len(e.assignment.actions) > 1 for e in (candidate, baseline))
    is_unordered = candidate.curve.ranking_id != baseline.curve.ranking_id or (
        has_several_actions and baseline.flagged_count
    )
    is_equally_limited = candidate.is_capacity_limited == baseline.is_capacity_limited
    if is_unordered or not (is_nested or is_equally_limited):
        return [(1, 0), (0, 1)] if baseline.threshold > -math.inf else [(0, 1)]
    first_depth, second_depth = ((e.flagged_count, -e.threshold) for e in (candidate, baseline))
    return [(1, 0) if first_depth > second_depth else (0, 1)]


def compute_difference_bounds(
    candidate: PolicyEvaluation, baseline: PolicyEvaluation
) -> tuple[float, float]:
    """Return the feasible range of the difference in net gain when capacity bounds the actions."""
    slots, baseline_slots = candidate.assignment.capacity_slots, baseline.assignment.capacity_slots
    rankings_differ = candidate.curve.ranking_id != baseline.curve.ranking_id
    if slots is None or (rankings_differ and baseline_slots is None):
        return -math.inf, math.inf
    if candidate.assignment.review or baseline.assignment.review:
        return -math.inf, math.inf
    if candidate.cases.is_continuous or candidate.cases.prices.offers:
        return -math.inf, math.inf
    cases, fixed_difference = candidate.cases, baseline.fixed_cost - candidate.fixed_cost
    gain, loss = cases.prices.true_positive_gain, cases.prices.false_positive_loss
    utilities = np.hstack([0, gain, -loss, -gain - 2 * loss if cases.experiment else 0])
    worst, best = float(utilities.min()), float(utilities.max())
    if rankings_differ and baseline_slots is not None:
        low, high = slots * worst - baseline_slots * best, slots * best - baseline_slots * worst
        return low + fixed_difference, high + fixed_difference
    if baseline.assignment.is_random:  # its own gain is known to within three standard errors
        gross_gain, flagged_count = baseline.net_gain + candidate.fixed_cost, baseline.flagged_count
        mean = gross_gain / (flagged_count or 1)
        deviation = math.sqrt(max((best - mean) * (mean - worst), 0))  # the Bhatia–Davis bound
        error = deviation / math.sqrt(len(cases)) + (best - worst) / len(cases)
        margin = 3 * flagged_count * error
        return slots * worst - gross_gain - margin, slots * best - gross_gain + margin
    if baseline.flagged_count and not (baseline_slots and baseline_slots <= slots):
        return -math.inf, math.inf
    extra_slots = slots - (baseline_slots or 0)
    return extra_slots * worst + fixed_difference, extra_slots * best + fixed_difference
