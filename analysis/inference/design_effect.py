"""Variance inflation from unequal weights, clustered cases and correlation within time blocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import FloatArray, IntArray

MIN_TIME_BLOCKS = 2.5  # effective count; fewer blocks cannot estimate a between-block variance


class VarianceComponents(NamedTuple):
    """Variances of a sum of residuals."""

    independent: float  # if every case were independent
    sampling: float  # with clustering by group; at least `independent`
    between_period: float  # what time blocks add to `sampling`

    @property
    def design_effect(self) -> float:
        """Number of cases that carry the information of one independent case."""
        return max(1.0, (self.sampling + self.between_period) / (self.independent or 1))


def decompose_variance(
    residuals: FloatArray,
    group_ids: IntArray | None = None,
    time_blockings: Sequence[IntArray] = (),
    *,
    inflation_power: float = 1,
) -> VarianceComponents:
    """Split the variance of the sum of `residuals` into its components.

    Each of `time_blockings` assigns every case to a time block, and the largest excess variance
    among them is used. The excess is multiplied by the Student's t inflation to the power
    `inflation_power`: 1 suits a one-sided 95% bound, and 2 the far tails of an alarm.

    >>> decompose_variance(np.array([1.0, 1, -1, -1]), np.array([0, 0, 1, 1])).design_effect
    2.0
    """
    independent = compute_cluster_variance(residuals)
    sampling = max(independent, compute_cluster_variance(residuals, group_ids))
    between_period = 0.0
    for block_ids in time_blockings:
        if (block_count := compute_effective_count(np.bincount(block_ids))) > MIN_TIME_BLOCKS:
            excess = compute_block_variance(residuals, block_ids, block_count) - sampling
            inflation = compute_t_inflation(block_count) ** inflation_power
            between_period = max(between_period, excess * inflation)
    return VarianceComponents(independent, sampling, between_period)


def compute_studentized_variance(residuals: FloatArray, block_ids: IntArray) -> float:
    """Return the cluster-robust variance of the sum of `residuals`, inflated so that a normal
    quantile gives Student's one-sided 95% bound. Return 0 if `block_ids` has too few blocks."""
    if (block_count := compute_effective_count(np.bincount(block_ids))) <= MIN_TIME_BLOCKS:
        return 0.0
    variance = compute_block_variance(residuals, block_ids, block_count)
    return variance * compute_t_inflation(block_count)


def compute_cluster_variance(residuals: FloatArray, cluster_ids: IntArray | None = None) -> float:
    """Return the cluster-robust variance of the sum of `residuals`."""
    totals = residuals if cluster_ids is None else np.bincount(cluster_ids, residuals)
    return float(totals @ totals)


def compute_block_variance(residuals: FloatArray, block_ids: IntArray, block_count: float) -> float:
    """Return the cluster-robust variance with Bessel's correction for `block_count` blocks."""
    return compute_cluster_variance(residuals, block_ids) * block_count / (block_count - 1)


def compute_effective_count(weights: IntArray | FloatArray) -> float:
    """Return Kish's effective sample size of `weights`.

    >>> compute_effective_count(np.array([3, 1])), compute_effective_count(np.zeros(2))
    (1.6, 0.0)
    """
    return float(weights.sum()) ** 2 / (float(np.sum(np.square(weights, dtype=float))) or 1)


def compute_t_inflation(cluster_count: float) -> float:
    """Return the factor that widens a bootstrap over `cluster_count` clusters to Student's t."""
    degrees = max(cluster_count - 1, 1)
    return float(np.sqrt((degrees + 2) / degrees) * (1 + 1.21 / degrees + 1.44 / degrees**2))
