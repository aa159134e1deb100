"""Greedy, case-by-case spending of a budget on actions whose cost varies.

Cases are taken in rank order, and any case that costs more than the remainder is skipped.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..data.curve import ThresholdCurve
from .constraint import CapacityConstraint

MIN_SIMULATED_ROWS = 20_000  # a smaller table is shuffled into batches repeatedly
MAX_COPIES = 20  # of a row of average weight, when weighted rows are replicated


def spend_by_period(
    curve: ThresholdCurve,
    capacity: CapacityConstraint,
    period_ids: IntArray,
    period_fractions: FloatArray,
) -> FloatArray:
    """Return inclusion probabilities when each period has its fraction of the budget."""
    costs = np.asarray(curve.cases.prices.unit_cost)
    order = _sort_ties_by_cost(curve, costs)
    order = order[np.argsort(period_ids[order], kind="stable")].astype(np.intp)
    sorted_ids, sorted_costs = period_ids[order], costs[order]
    is_funded = _spend_greedily(sorted_ids, sorted_costs, capacity, period_fractions)
    return _average_over_ties(order, is_funded, sorted_ids, curve.rank_index[order], sorted_costs)


def spend_by_random_batch(
    curve: ThresholdCurve,
    capacity: CapacityConstraint,
    batch_sizes: Sequence[float],
    regime_probabilities: FloatArray | None = None,
) -> FloatArray:
    """Return how often each case is funded in simulated random batches. `batch_sizes` has one
    entry, or one for each column of the per-case `regime_probabilities`."""
    costs = np.asarray(curve.cases.prices.unit_cost)
    order = _sort_ties_by_cost(curve, costs)
    if regime_probabilities is None and not curve.cases.is_weighted:
        batch_sets = [_shuffle_into_batches(len(costs), batch_sizes[0])]
    else:
        ranks = _replicate_by_weight(curve.cases.case_weight[order])
        cumulative = np.ones((len(ranks), 1))
        if regime_probabilities is not None:
            cumulative = regime_probabilities.cumsum(axis=1)[order[ranks]]
        uniforms = np.random.default_rng(1).random((len(ranks), 1))
        regime_ids = np.sum(cumulative[:, :-1] < uniforms, axis=1)
        batch_sets = [
            _reshape_into_batches(ranks[regime_ids == regime_id], batch_size)
            for regime_id, batch_size in enumerate(batch_sizes)
        ]
    ranks = np.concatenate([batches.ravel() for batches in batch_sets])
    batch_lengths = np.concatenate([np.full(*batches.shape) for batches in batch_sets])
    batch_ids = np.repeat(np.arange(len(batch_lengths)), batch_lengths)
    is_funded = _spend_greedily(
        batch_ids, costs[order][ranks], capacity, np.ones(len(batch_lengths))
    )
    funded_rates = np.bincount(ranks, is_funded) / np.bincount(ranks)
    return _average_over_ties(order, funded_rates, curve.rank_index[order], costs[order])


def _spend_greedily(
    batch_ids: IntArray, costs: FloatArray, capacity: CapacityConstraint, fractions: FloatArray
) -> BoolArray:
    """Return which cases are funded. Inputs are sorted by batch, then by rank."""
    is_funded, remaining = np.zeros(len(costs), bool), capacity.bound * fractions * (1 + 1e-9)
    pending = np.flatnonzero(costs <= remaining[batch_ids])
    while len(pending):
        pending_ids, pending_costs = batch_ids[pending], costs[pending]
        starts = np.flatnonzero(np.append(True, pending_ids[1:] != pending_ids[:-1]))
        active_ids, lengths = pending_ids[starts], np.diff(starts, append=len(pending))
        spend = np.cumsum(pending_costs)
        limits = spend[starts] - pending_costs[starts] + remaining[active_ids]
        fits = spend <= np.repeat(limits, lengths)
        fits[starts] = True  # despite rounding in the sums
        remaining[active_ids] -= np.add.reduceat(pending_costs * fits, starts)
        is_funded[pending[fits]] = True
        is_affordable = pending_costs <= np.repeat(remaining[active_ids], lengths)
        pending = pending[is_affordable & ~fits & capacity.skips_unaffordable]
    return is_funded


def _sort_ties_by_cost(curve: ThresholdCurve, costs: FloatArray) -> IntArray:
    if not curve.has_ties:
        return curve.order
    order = curve.order.copy()
    is_tied = np.repeat(tie_sizes := np.bincount(curve.rank_index), tie_sizes) > 1
    rows = np.sort(order[is_tied])
    order[is_tied] = rows[np.lexsort((costs[rows], curve.rank_index[rows]))]
    return order


@lru_cache(maxsize=4)
def _shuffle_into_batches(case_count: int, batch_size: float) -> IntArray:
    """Return batches of ranks in which every rank occurs equally often."""
    rng = np.random.default_rng(0)
    repeat_count = 1 if batch_size == case_count else MIN_SIMULATED_ROWS // case_count + 1
    ranks = np.concatenate([rng.permutation(case_count) for _ in range(repeat_count)])
    return _reshape_into_batches(ranks, batch_size)


def _replicate_by_weight(weights: FloatArray) -> IntArray:
    """Return shuffled ranks, each repeated in proportion to its weight and at least once."""
    rng, case_count = np.random.default_rng(0), len(weights)
    scale = max(min(1 / weights.min(), MAX_COPIES), MIN_SIMULATED_ROWS / case_count)
    copy_counts = np.maximum(weights * scale + rng.random(case_count), 1).astype(np.intp)
    return rng.permutation(np.repeat(np.arange(case_count), copy_counts))


def _reshape_into_batches(ranks: IntArray, batch_size: float) -> IntArray:
    """Return one sorted batch per row. The last batch is padded with the first ranks."""
    width = max(round(batch_size), 1)
    return np.sort(np.resize(ranks, (math.ceil(len(ranks) / width), width)))


def _average_over_ties(
    order: IntArray, sorted_probabilities: FloatArray | BoolArray, *keys: IntArray | FloatArray
) -> FloatArray:
    """Average over neighbours that are equal in all sorted `keys`, and restore the row order, so
    that the result does not depend on the order of the table."""
    differs = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    probabilities = np.empty(len(order))
    probabilities[order] = sorted_probabilities
    if not differs.all():
        tie_ids = np.append(0, np.cumsum(differs))
        tie_means = np.bincount(tie_ids, sorted_probabilities) / np.bincount(tie_ids)
        probabilities[order] = tie_means[tie_ids]
    return probabilities
