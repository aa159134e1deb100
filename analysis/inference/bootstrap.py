"""Bayesian bootstrap of a sum over cases or groups, with coverage for rare, costly errors.

With constant prices it is a Dirichlet draw from the confusion counts under Jeffreys' prior.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import FloatArray, IntArray
from .design_effect import compute_block_variance, compute_effective_count, compute_t_inflation

DRAW_COUNT = 4000
OCTAVE_COUNT = 12  # values below the largest by more octaves than this share one bucket


def draw_totals(
    values: FloatArray,
    *,
    pseudo_observations: Sequence[float],
    counts: FloatArray | None = None,
    group_ids: IntArray | None = None,
    time_block_ids: IntArray | None = None,
    randomized_group_count: float = math.inf,
    has_clustered_errors: bool = True,
    seed: int = 0,
) -> FloatArray:
    """Draw from the posterior of the expected sum of `values` over samples of this size.

    Each of `pseudo_observations` is a value that a case could take. It gets half a case of prior
    weight, so that a costly error absent from the sample keeps a positive probability. `counts`
    gives each value's multiplicity. The variance between `time_block_ids` in excess of the
    sampling variance is added to every draw.

    With `group_ids`, `randomized_group_count` caps the group count of the Student's t correction.
    Unless `has_clustered_errors`, a pseudo-observation is one case instead of a group of errors.
    """
    counts = np.ones(len(values)) if counts is None else counts
    total = float(np.sum(values * counts))
    mean = total / counts.sum()
    residuals, inflation = values - mean, 1.0
    prior_residuals = np.asarray(pseudo_observations, dtype=float) - mean
    period_effects = (
        0.0 if time_block_ids is None else _draw_period_effects(residuals, time_block_ids, seed)
    )
    if group_ids is not None:
        group_sizes, nonzero_counts = np.bincount(group_ids), np.bincount(group_ids, values != 0)
        if has_clustered_errors and nonzero_counts.any():
            prior_residuals *= np.sum(nonzero_counts**2) / nonzero_counts.sum()
        residuals = np.bincount(group_ids, residuals)[group_sizes > 0]
        counts = np.ones(len(residuals))
        inflation = compute_t_inflation(
            min(compute_effective_count(group_sizes), randomized_group_count)
        )
        if not has_clustered_errors:  # small pseudo-observations dilute the groups' weights
            inflation *= 1 + 1 / len(residuals)
    rng = np.random.default_rng(seed)
    bucket_sizes, bucket_means, within_deviation = _bucket_by_magnitude(residuals, counts)
    data_weights = rng.standard_gamma(bucket_sizes, (DRAW_COUNT, len(bucket_sizes)))
    prior_weights = rng.standard_gamma(0.5, (DRAW_COUNT, len(prior_residuals)))
    data_sums = np.sum(data_weights * bucket_means, axis=1)
    data_sums += rng.normal(0, within_deviation, DRAW_COUNT)
    # Each tail uses only the pseudo-observations that widen it.
    lower_tail, upper_tail = (
        np.sort(
            (data_sums + np.sum(prior_weights * one_sided, axis=1))
            / (data_weights.sum(axis=1) + prior_weights[:, one_sided != 0].sum(axis=1))
        )
        for one_sided in (np.minimum(prior_residuals, 0), np.maximum(prior_residuals, 0))
    )
    draws = np.concatenate([lower_tail[: DRAW_COUNT // 2], upper_tail[DRAW_COUNT // 2 :]])
    return np.asarray(total + inflation * counts.sum() * rng.permutation(draws) + period_effects)


def _draw_period_effects(
    residuals: FloatArray, time_block_ids: IntArray, seed: int
) -> FloatArray | float:
    """Draw random effects from the between-block variance of `residuals`. That variance is itself
    drawn from its scaled inverse chi-squared posterior, as in Student's t."""
    block_count = compute_effective_count(np.bincount(time_block_ids))
    if block_count < 2:
        return 0.0
    block_variance = compute_block_variance(residuals, time_block_ids, block_count)
    rng = np.random.default_rng(seed + 2)
    variances = block_variance * (block_count - 1) / rng.chisquare(block_count - 1, DRAW_COUNT)
    excess_variances = np.maximum(variances - residuals @ residuals, 0.0)
    return np.asarray(np.sqrt(excess_variances) * rng.standard_normal(DRAW_COUNT))


def _bucket_by_magnitude(
    values: FloatArray, counts: FloatArray
) -> tuple[FloatArray, FloatArray, float]:
    """Pool `values` by sign and quarter octave, so that the cost of a draw is independent of the
    row count. Return each bucket's size and mean, and the root sum of squares within buckets."""
    relative_sizes = np.abs(values) / (np.abs(values).max() or 1.0)
    steps = np.ceil(4 * (OCTAVE_COUNT + np.log2(np.maximum(relative_sizes, 2.0**-OCTAVE_COUNT))))
    bucket_ids = (np.sign(values) * steps).astype(int) + 4 * OCTAVE_COUNT
    sizes = np.bincount(bucket_ids, counts).astype(float)
    means = np.bincount(bucket_ids, counts * values) / np.where(sizes > 0, sizes, 1)
    within_deviation = float(np.sqrt(np.sum(counts * (values - means[bucket_ids]) ** 2)))
    return sizes[sizes > 0], means[sizes > 0], within_deviation
