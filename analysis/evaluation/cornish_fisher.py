"""Closed-form approximation of `estimate_difference`, for the sliders' many positions.

The interval is a Cornish–Fisher expansion of the Dirichlet posterior's first three moments. The
inflation from groups and time blocks is measured by a few real bootstraps, and reused.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import FloatArray
from ..cache import Cache
from ..data.cases import Cases
from ..inference.design_effect import compute_cluster_variance
from ..inference.estimate import Range
from .evaluation import PolicyEvaluation
from .intervals import (
    PairedSample,
    compute_difference_bounds,
    compute_differences,
    estimate_cost,
    estimate_difference,
    pool_ranking_ends,
)

Z_95 = 1.96
PROBABILITY_LEVELS = 16  # cases whose flag probabilities agree to 1/16 are pooled
MAX_SKEWNESS = 2.8  # that of half a case, the smallest weight of any observation


class CornishFisherInterval:
    """Estimates differences on one evaluation set at any prices, caching what they share."""

    def __init__(self) -> None:
        self._cache = Cache()

    def estimate_difference(self, candidate: PolicyEvaluation, baseline: PolicyEvaluation) -> Range:
        cases, total = candidate.cases, candidate.net_gain - baseline.net_gain
        sample = self._pool_cases(candidate, baseline)
        differences, pseudo_observations = compute_differences(candidate, baseline, sample)
        counts = np.ones(len(differences)) if sample.counts is None else sample.counts
        margins = compute_margins(differences, counts, pseudo_observations)
        below, above = (cases.interval_inflation * margin for margin in margins)
        if below < 0 < above and (cases.group_ids is not None or cases.time_block_ids is not None):
            key: Hashable = _grade_block_variance(sample.cases, differences, counts)
            if cases.group_ids is not None:  # policies of similar depth have a similar inflation
                odds = (candidate.flagged_count + 1) / (len(cases) - candidate.flagged_count + 1)
                key = (
                    key,
                    round(2 * math.log(odds)),
                    _describe_form(baseline),
                    baseline.flagged_count > 0,
                )

            def measure_inflation() -> tuple[float, float]:
                exact = estimate_difference(candidate, baseline)
                return (total - exact.low) / -below, (exact.high - total) / above

            inflation = self._cache.get_or_compute(("inflation", key), measure_inflation)
            below, above = below * inflation[0], above * inflation[1]
        if candidate.shrinkage:
            below, above = min(below, -above), max(above, -below)
        lowest, highest = compute_difference_bounds(candidate, baseline)
        low, high = max(total + below, lowest), min(total + above, highest)
        return Range(total, min(low, total), max(high, total))

    def estimate_no_action_cost(self, evaluation: PolicyEvaluation) -> Range:
        """Return the cost of an `evaluation` with no actions, which no capacity changes."""
        key = "cost", evaluation.cost
        return self._cache.get_or_compute(key, partial(estimate_cost, evaluation))

    def _pool_cases(self, candidate: PolicyEvaluation, baseline: PolicyEvaluation) -> PairedSample:
        cases = candidate.cases
        is_heterogeneous = (
            cases.prices.varies_by_case
            or cases.sample_weight is not None
            or not cases.has_confusion_matrix
        )
        if is_heterogeneous or candidate.assignment.review or baseline.assignment.review:
            return PairedSample.from_evaluations(candidate, baseline)
        key = tuple(
            (
                each.curve.ranking_id,
                _describe_form(each),
                each.flagged_count,
                each.true_positive_count,
            )
            for each in (candidate, baseline)
        )
        labels, counts, first, second, *blocks = self._cache.get_or_compute(
            key, partial(_count_pools, candidate, baseline)
        )
        block_ids = None if cases.time_block_ids is None else blocks[0].astype(np.intp)
        pools = replace(cases, target=labels > 0.5, time_block_ids=block_ids)
        return PairedSample.from_pools(pools, counts, [first, second])


def _describe_form(evaluation: PolicyEvaluation) -> Hashable:
    assignment = evaluation.assignment
    return assignment.is_threshold_rule, assignment.is_random, bool(evaluation.shrinkage)


def _count_pools(candidate: PolicyEvaluation, baseline: PolicyEvaluation) -> FloatArray:
    """Pool the cases with equal label and time block, and similar flag probabilities. The rows of
    the result are each pool's label, size, two flag probabilities and, if any, time block."""
    curve, block_ids = candidate.curve, candidate.cases.time_block_ids
    is_uniform = (
        baseline.assignment.is_random and baseline.assignment.constant_inclusion is not None
    )
    is_constant = is_uniform or math.isinf(baseline.threshold)
    if block_ids is None and candidate.is_threshold_rule and is_constant:
        # The curve's cumulative counts give the pools without a pass over the cases.
        index = candidate.assignment.threshold_index
        edges = [0, math.floor(index), math.ceil(index), curve.score_count]
        counts = np.concatenate([np.diff(curve.negatives[edges]), np.diff(curve.positives[edges])])
        share = baseline.flagged_count / curve.count_flagged(curve.score_count)
        return np.array([[0, 0, 0, 1, 1, 1], counts, [1, index % 1, 0] * 2, [share] * 6])
    is_cross_fitted = (
        candidate.assignment.excluded_rows is not None and not candidate.assignment.allocation
    )
    if block_ids is None and is_cross_fitted and is_constant:
        # A cross-fitted threshold flags whole cases, so its confusion counts are the pools.
        negative_weight, positive_weight = curve.cases.class_weight
        positives = candidate.true_positive_count / positive_weight
        negatives = (candidate.flagged_count - candidate.true_positive_count) / negative_weight
        sizes = (
            negatives,
            curve.negatives[-1] - negatives,
            positives,
            curve.positives[-1] - positives,
        )
        share = baseline.flagged_count / curve.count_flagged(curve.score_count)
        return np.array([[0, 0, 1, 1], sizes, [1, 0, 1, 0], [share] * 4])
    labels, weights = curve.cases.labels, None
    probabilities = [candidate.flag_probabilities, baseline.flag_probabilities]
    if sample := pool_ranking_ends(candidate, baseline):
        labels, weights = sample.cases.labels, sample.counts
        probabilities = [exposure.flag_probabilities for exposure in sample.exposures]
    first, second = (np.ceil(PROBABILITY_LEVELS * each).astype(np.intp) for each in probabilities)
    pools_per_block = 2 * (PROBABILITY_LEVELS + 2) ** 2
    pool_ids = 2 * (first * (PROBABILITY_LEVELS + 2) + second) + labels.astype(np.intp)
    if block_ids is not None:
        pool_ids += pools_per_block * block_ids.astype(np.intp)
    used_ids = np.flatnonzero(counts := np.asarray(np.bincount(pool_ids, weights), float))
    weighted = probabilities if weights is None else [each * weights for each in probabilities]
    means = [np.bincount(pool_ids, each)[used_ids] / counts[used_ids] for each in weighted]
    return np.array([used_ids % 2, counts[used_ids], *means, used_ids // pools_per_block], float)


def _grade_block_variance(cases: Cases, values: FloatArray, counts: FloatArray) -> int | None:
    """Quantize the ratio of between-block to sampling variance. Differences of one grade have the
    same inflation to within a tenth."""
    if cases.time_block_ids is None:
        return None
    residuals = values - values @ counts / counts.sum()
    block_variance = compute_cluster_variance(residuals * counts, cases.time_block_ids)
    return round(3 * math.log(0.1 + block_variance / (residuals**2 @ counts or 1)))


def compute_margins(
    values: FloatArray, counts: FloatArray, pseudo_observations: Sequence[float]
) -> tuple[float, float]:
    """Return the 95% interval of the sum of `values`, relative to that sum. As in `draw_totals`,
    each tail gives half a case to the `pseudo_observations` that widen it."""
    case_count = float(counts.sum())
    sample_mean = float(values @ counts) / case_count
    residuals = values - sample_mean
    squares = residuals * residuals * counts
    power_sums = 0.0, float(squares.sum()), float(squares @ residuals)
    margins = []
    for sign in (-1, 1):
        priors = [v - sample_mean for v in pseudo_observations if sign * (v - sample_mean) > 0]
        weight = case_count + len(priors) / 2
        mean, second_moment, third_moment = (
            (power_sum + sum(prior**power for prior in priors) / 2) / weight
            for power, power_sum in enumerate(power_sums, 1)
        )
        variance = max(second_moment - mean**2, 0.0) / (weight + 1)
        third_cumulant = 2 * (third_moment - 3 * mean * second_moment + 2 * mean**3)
        third_cumulant /= (weight + 1) * (weight + 2)
        skew = max(-MAX_SKEWNESS, min(third_cumulant / (variance**1.5 or 1), MAX_SKEWNESS))
        quantile = sign * Z_95 + skew * (Z_95**2 - 1) / 6
        quantile -= sign * skew**2 * (7 * Z_95 - Z_95**3) / 144
        margins.append(case_count * (mean + quantile * math.sqrt(variance)))
    return margins[0], margins[1]
