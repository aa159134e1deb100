"""Covariate balance tests for random treatment assignment."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import BoolArray, FloatArray, IntArray

FAMILYWISE_ERROR_RATE = 0.001  # over all the columns of a table
MAX_BINS = 10
MIN_EXPECTED_COUNT = 10  # of the smaller arm, for a category to be tested by itself
# A weaker correlation with the treatment causes little bias, most of which the outcome model
# removes. It can still be significant in a large experiment.
MIN_CORRELATION = 0.03
MIN_ALL_POSITIVE_ROWS = 20  # fewer rows can all be positive by chance
MIN_SINGLE_ARM_SHARE = 0.9  # of rows in single-arm groups, for cluster randomisation
MIN_GROUP_COUNT = 30
MIN_CORRELATION_Z_SCORE = 5
POST_TREATMENT_Z_SCORE = 2.6  # two-sided p = 0.01


@dataclass(frozen=True)
class Imbalance:
    """A statistically significant association between a column and the treatment."""

    min_propensity: float  # over the column's categories or bins
    max_propensity: float
    correlation: float  # with the treatment, corrected for sampling noise

    @property
    def is_material(self) -> bool:
        return self.correlation > MIN_CORRELATION


def measure_imbalance(
    values: NDArray[Any],
    treated: BoolArray,
    *,
    column_count: int,
    group_ids: IntArray | None = None,
    sample_weight: FloatArray | None = None,
) -> Imbalance | None:
    """Test `values` against `treated` by Pearson's chi-square and, if ordered, a trend test. The
    level is Bonferroni-corrected for `column_count`. Return None if not significant.
    """
    sample_weight = np.ones(len(values)) if sample_weight is None else sample_weight
    if (propensity := float(np.average(treated, weights=sample_weight))) in (0, 1):
        return None
    min_bin_size = MIN_EXPECTED_COUNT / min(treated.mean(), 1 - treated.mean())
    codes = (
        values + 1
        if values.dtype.kind == "i"
        else _assign_quantile_bins(values, int(len(values) / min_bin_size))
    )
    codes = np.where(np.bincount(codes)[codes] >= min_bin_size, codes + 1, 0)
    if np.count_nonzero(is_testable := np.bincount(codes) >= min_bin_size) < 2:
        return None
    total_weights, treated_weights, squared_weights = (
        np.bincount(codes, item)[is_testable]
        for item in (sample_weight, sample_weight * treated, sample_weight**2)
    )
    rates = treated_weights / total_weights
    sizes = total_weights**2 / squared_weights  # Kish's effective sample sizes
    residuals, excess = (
        sample_weight * (treated - propensity),
        rates - np.average(rates, weights=sizes),
    )
    # Cluster-robust variance: rows that were randomised together are not independent.
    cluster_residuals = residuals if group_ids is None else np.bincount(group_ids, residuals)
    variance = max(
        float(cluster_residuals @ cluster_residuals), float(residuals @ residuals)
    ) / float(sample_weight @ sample_weight)
    tests = [(float(sizes @ excess**2) / variance, len(sizes) - 1)]
    if values.dtype.kind != "i":
        order = np.arange(len(sizes)) - np.average(np.arange(len(sizes)), weights=sizes)
        tests.append((float((sizes * order @ excess) ** 2 / (order**2 @ sizes)) / variance, 1))
    excess_statistics = [
        statistic - degrees_of_freedom
        for statistic, degrees_of_freedom in tests
        if statistic > _compute_critical_value(degrees_of_freedom, 2 * column_count)
    ]
    if not excess_statistics:
        return None
    correlation = math.sqrt(
        max(excess_statistics) * variance / (propensity * (1 - propensity) * sizes.sum())
    )
    return Imbalance(float(rates.min()), float(rates.max()), correlation)


def measure_group_imbalance(
    group_ids: IntArray,
    treated: BoolArray,
    *,
    column_count: int,
    sample_weight: FloatArray | None = None,
) -> Imbalance | None:
    """Test whether the propensity varies between `group_ids`. Return None if it does not, or if
    whole groups were randomised.
    """
    sizes = np.bincount(group_ids)
    propensities = np.bincount(group_ids, treated) / np.maximum(sizes, 1)
    is_repeated = sizes > 1
    single_arm_rows = sizes[is_repeated & (propensities % 1 == 0)].sum()
    if single_arm_rows >= MIN_SINGLE_ARM_SHARE * sizes[is_repeated].sum():
        return None
    if result := measure_imbalance(
        group_ids.astype(int), treated, column_count=column_count, sample_weight=sample_weight
    ):
        return result
    if is_repeated.sum() < MIN_GROUP_COUNT:
        return None
    # Groups too small to test one by one are tested by the intraclass correlation of the arm.
    sample_weight = np.ones(len(group_ids)) if sample_weight is None else sample_weight
    residuals = sample_weight * (treated - np.average(treated, weights=sample_weight))
    sums, squares, fourth_powers = (np.bincount(group_ids, residuals**power) for power in (1, 2, 4))
    covariance = float((sums**2 - squares).sum())
    if covariance <= MIN_CORRELATION_Z_SCORE * math.sqrt(2 * (squares**2 - fourth_powers).sum()):
        return None
    correlation = math.sqrt(covariance / float((sizes - 1) @ squares))
    return Imbalance(
        float(propensities[is_repeated].min()), float(propensities[is_repeated].max()), correlation
    )


def has_outcome_dependent_values(
    values: NDArray[Any], treated: BoolArray, outcomes: BoolArray
) -> bool:
    """Return whether some `values` occur only among positives and more often in one arm, as an
    order amount does. A pre-treatment predictor of the outcome is balanced across arms.
    """
    codes = (
        values + np.intp(1)
        if values.dtype.kind == "i"
        else _assign_quantile_bins(values, len(values))
    )
    sizes = np.bincount(codes)
    is_all_positive = ((sizes >= MIN_ALL_POSITIVE_ROWS) & (np.bincount(codes, outcomes) == sizes))[
        codes
    ]
    propensity, count = float(treated.mean()), int(is_all_positive.sum())
    standard_error = math.sqrt(count * (1 - count / len(values)) * propensity * (1 - propensity))
    return bool(
        abs(treated[is_all_positive].sum() - propensity * count)
        > POST_TREATMENT_Z_SCORE * standard_error
        > 0
    )


def _assign_quantile_bins(values: NDArray[Any], max_bins: int) -> IntArray:
    """Return quantile bin indices of numbers or dates, with missing values last. A frequent value
    and the values beyond it get separate bins.
    """
    is_missing = np.isnan(values)
    numbers: FloatArray = values.astype(np.int64 if values.dtype.kind == "M" else float).astype(
        float
    )
    if not len(subsample := numbers[~is_missing][:: len(numbers) // 50_000 + 1]):
        return np.zeros(len(values), int)
    bin_count = max(2, min(MAX_BINS, max_bins // 2))
    edges = np.unique(np.quantile(subsample, np.arange(bin_count + 1) / bin_count, method="lower"))
    edges = np.union1d(edges[1:], np.nextafter(edges[:1], np.inf))
    return np.where(is_missing, len(edges) + 1, np.searchsorted(edges, numbers, side="right"))


def _compute_critical_value(degrees_of_freedom: int, test_count: int) -> float:
    """Return the Bonferroni-corrected chi-square critical value (Wilson-Hilferty approximation)."""
    variance = 2 / (9 * degrees_of_freedom)
    return (
        degrees_of_freedom
        * (
            1
            - variance
            - NormalDist().inv_cdf(FAMILYWISE_ERROR_RATE / test_count) * math.sqrt(variance)
        )
        ** 3
    )
