"""Detection of prices that were recorded after the outcome was known.

Such a price is valid for evaluation. Ranking by it would leak the target, and it is not available
at decision time.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..data.curve import ThresholdCurve
from ..inference.design_effect import compute_cluster_variance

MAX_TESTED_ROWS = 40_000  # enough power for any association that affects the result
CRITICAL_Z = 3.3  # two-sided p of about 0.001
MIN_AUC_GAP = 0.03  # among cases of similar score; about a 10% uplift of widely spread amounts


def detect_cost_leakage(curve: ThresholdCurve) -> bool:
    """Return whether some price is unsafe to rank by. `prices.known_in_advance` overrides the
    association test, but not a sentinel value."""
    is_declared_safe = curve.cases.prices.known_in_advance
    return any(
        has_sentinel or (is_associated and not is_declared_safe)
        for has_sentinel, is_associated in _test_prices(curve)
    )


def has_label_dependent_prices(curve: ThresholdCurve) -> bool:
    """Return whether some price predicts the label beyond what the scores do."""
    return any(any(findings) for findings in _test_prices(curve))


def _test_prices(curve: ThresholdCurve) -> Iterator[tuple[bool, bool]]:
    """Yield (has_sentinel, is_associated) for each per-case price. Both are scale-invariant, so
    they are cached by a normalized fingerprint and shared by every slider position."""
    if experiment := curve.cases.experiment:  # tested earlier, against the outcome's probability
        yield experiment.has_cost_leakage, False
        return
    prices = curve.cases.prices
    miss_prices = (
        (prices.margin, prices.unit_cost) if prices.is_margin_based else (prices.false_negative,)
    )
    for price in (*miss_prices, prices.true_positive, prices.false_positive_loss):
        if isinstance(price, np.ndarray) and np.ptp(price):
            sample = np.append(price[:: len(price) // 200 + 1], price.mean())
            fingerprint = np.round(sample / np.abs(price).max(), 7).tobytes()
            key = "cost_leakage", fingerprint
            yield curve.cache.get_or_compute(key, partial(_test_price, curve, price))


def _test_price(curve: ThresholdCurve, price: FloatArray) -> tuple[bool, bool]:
    rows = curve.order[:: len(curve.order) // MAX_TESTED_ROWS + 1]
    labels, price, rank_index = curve.cases.outcomes[rows], price[rows], curve.rank_index[rows]
    if min(labels.sum(), (~labels).sum()) < 3:
        return False, False
    # Score strata of about equal size, with ties kept together.
    stratum_count = int(np.clip(len(rows) // 40, 1, 50))
    strata = np.searchsorted(rank_index, rank_index) * stratum_count // len(rows)
    group_ids = None if curve.cases.group_ids is None else curve.cases.group_ids[rows]
    return _has_sentinel_value(price, labels), _is_associated(price, labels, strata, group_ids)


def _has_sentinel_value(price: FloatArray, labels: BoolArray) -> bool:
    """Return whether one class nearly always has one value that the other lacks, such as an
    amount of 0 for every lost sale."""
    for own, other in ((price[labels], price[~labels]), (price[~labels], price[labels])):
        sentinel_value = np.median(own)
        own_share, other_share = np.mean(own == sentinel_value), np.mean(other == sentinel_value)
        if own_share >= 0.9 and 1 - other_share > 10 * (1 - own_share) + 3 / len(other):
            return True
    return False


def _is_associated(
    price: FloatArray, labels: BoolArray, strata: IntArray, group_ids: IntArray | None
) -> bool:
    """Run a stratified, cluster-robust rank test of `price` against `labels`."""
    stratum_sizes, sorted_price = np.maximum(np.bincount(strata), 1), np.sort(price)
    ranks = sum(np.searchsorted(sorted_price, price, side) for side in ("left", "right")) / 2
    label_residuals, rank_residuals = (
        values - (np.bincount(strata, values) / stratum_sizes)[strata]
        for values in (labels * 1.0, ranks)
    )
    products = label_residuals * rank_residuals / len(price)
    statistic = abs(products.sum())
    is_significant = statistic > CRITICAL_Z * compute_cluster_variance(products, group_ids) ** 0.5
    return bool(is_significant and statistic > MIN_AUC_GAP * (label_residuals @ label_residuals))
