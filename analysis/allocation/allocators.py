"""Allocators: how the cases of a table map to the batches within which capacity applies.

Unused capacity does not carry over between periods, and the best case of ten is worse than the
best tenth. So dated cases compete within calendar periods, and undated cases within random batches
of one period's size. A dated sample uses random batches drawn from periods of one regime.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from ..arrays import FloatArray, IntArray
from ..data.curve import ThresholdCurve
from .assignment import Allocation
from .budget import spend_by_period, spend_by_random_batch
from .constraint import CapacityConstraint
from .queue import PeriodQueue, sort_by_period
from .regimes import fit_poisson_mixture

MIN_VOLUME_RATIO = 0.8  # periods within this ratio of the stated volume are used unchanged
MAX_DISCRETE_SLOTS = 100  # with more actions per batch, a budget's remainder is under 1% of it
DEPTH_GRID_SIZE = 512  # points on the distribution of the rank that a batch reaches

type QueueFiller = Callable[[FloatArray | None], FloatArray]  # usage growth to probabilities


class Allocator(Protocol):
    def allocate_slots(self, curve: ThresholdCurve, capacity: CapacityConstraint) -> Allocation:
        """Give the slots of `capacity` to the cases of `curve` in rank order."""


def select_allocator(
    curve: ThresholdCurve, batch_size: float, regime_probabilities: FloatArray | None = None
) -> Allocator:
    """Choose the allocator by how the periods of `curve` compare with the real `batch_size`.
    `regime_probabilities` reuses the regimes fitted to another ranking of the same cases."""
    periods, case_count = curve.cases.periods, len(curve.cases)
    if periods is None:
        return RandomBatchAllocator()
    fractions = periods.fractions * case_count / (batch_size * periods.fractions.sum())
    mean_size = batch_size if periods.is_work_list else case_count / np.count_nonzero(fractions)
    if mean_size < MIN_VOLUME_RATIO * batch_size:
        if regime_probabilities is None:
            fit_regimes = partial(fit_poisson_mixture, curve, periods)
            regime_probabilities = curve.cache.get_or_compute("regimes", fit_regimes)
        return RegimeAllocator(periods.period_ids, fractions, regime_probabilities)
    if mean_size <= batch_size / MIN_VOLUME_RATIO:
        return PeriodAllocator(periods.period_ids, fractions)
    # Each period holds more cases than the team receives, so it is split at random.
    split_count = math.ceil(MIN_VOLUME_RATIO * mean_size / batch_size)
    split_ids = np.empty(case_count, np.intp)
    split_ids[curve.order] = np.random.default_rng(0).permutation(case_count) % split_count
    period_ids = periods.period_ids.astype(np.intp) * split_count + split_ids
    return PeriodAllocator(period_ids, np.repeat(fractions / split_count, split_count))


@dataclass(frozen=True, eq=False)
class PeriodAllocator:
    """Fill each period from the top. `fractions` are the periods' shares of a full batch."""

    period_ids: IntArray
    fractions: FloatArray

    def allocate_slots(self, curve: ThresholdCurve, capacity: CapacityConstraint) -> Allocation:
        cases, fractions = curve.cases, self.fractions
        if capacity.share:
            weights = np.bincount(self.period_ids, cases.case_weight, len(fractions))
            slot_counts = np.floor(capacity.share * weights / np.maximum(fractions, 1e-12) + 1e-9)
            bounds = slot_counts * fractions
        elif not capacity.has_variable_cost(cases.prices):
            bounds = capacity.count_slots(curve) * fractions
        elif cases.is_weighted or fractions.max() < MIN_VOLUME_RATIO:
            bounds = capacity.bound * fractions
        else:
            return Allocation(curve, spend_by_period(curve, capacity, self.period_ids, fractions))
        queue = _get_queue(curve, capacity, ("periods", len(fractions)), self.period_ids)
        fill_queue = partial(queue.fill_capacity, bounds, np.minimum)
        return Allocation(curve, _fill_with_equal_requests(curve, capacity, fill_queue))


class RandomBatchAllocator:
    """Fill random batches of `capacity.batch_size` cases."""

    def allocate_slots(self, curve: ThresholdCurve, capacity: CapacityConstraint) -> Allocation:
        if _requires_discrete_allocation(curve, capacity):
            return Allocation(curve, spend_by_random_batch(curve, capacity, [capacity.batch_size]))
        queue, case_count = _get_queue(curve, capacity, "all", None), len(curve.cases)
        batch_count = case_count / capacity.batch_size
        fill_queue = _create_batch_filler(curve, capacity, queue, case_count, batch_count)
        return Allocation(curve, fill_queue(None))


@dataclass(frozen=True, eq=False)
class RegimeAllocator:
    """Fill random batches within each regime, at that regime's real batch size. A case takes part
    in each regime in proportion to its period's probability of it."""

    period_ids: IntArray
    fractions: FloatArray
    regime_probabilities: FloatArray

    def allocate_slots(self, curve: ThresholdCurve, capacity: CapacityConstraint) -> Allocation:
        memberships = self.regime_probabilities[self.period_ids]
        case_counts = curve.cases.case_weight @ memberships
        batch_counts = self.fractions @ self.regime_probabilities
        if _requires_discrete_allocation(curve, capacity):
            batch_sizes = list(case_counts / batch_counts)
            probabilities = spend_by_random_batch(curve, capacity, batch_sizes, memberships)
            return Allocation(curve, probabilities, self.regime_probabilities)
        fillers = []
        for regime_id, membership in enumerate(memberships.T):
            queue = _get_queue(curve, capacity, ("regime", regime_id), None, membership)
            sizes = case_counts[regime_id], batch_counts[regime_id]
            fillers.append((membership, _create_batch_filler(curve, capacity, queue, *sizes)))

        def fill_regimes(usage_growth: FloatArray | None) -> FloatArray:
            return np.asarray(np.sum([share * fill(usage_growth) for share, fill in fillers], 0))

        probabilities = _fill_with_equal_requests(curve, capacity, fill_regimes)
        return Allocation(curve, probabilities, self.regime_probabilities)


def _requires_discrete_allocation(curve: ThresholdCurve, capacity: CapacityConstraint) -> bool:
    """Return whether a budget's remainder is material, so that it must be spent case by case."""
    cases = curve.cases
    if not capacity.has_variable_cost(cases.prices) or capacity.batch_size > len(cases):
        return False
    is_single_batch = capacity.batch_size == len(cases) and not cases.is_weighted
    return is_single_batch or capacity.count_slots(curve) < MAX_DISCRETE_SLOTS


def _create_batch_filler(
    curve: ThresholdCurve,
    capacity: CapacityConstraint,
    queue: PeriodQueue,
    case_count: float,
    batch_count: float,
) -> QueueFiller:
    """Return the filler for a `queue` of `case_count` cases that form `batch_count` random batches.

    The depth that a batch reaches in the whole ranking is an order statistic. It follows a Beta
    distribution, narrowed by the finite population correction.
    """
    slot_count = capacity.count_slots(curve)
    if capacity.share:
        slot_count = math.floor(capacity.share * case_count / batch_count + 1e-9)
    total_usage, bound = case_count, slot_count
    if capacity.has_variable_cost(curve.cases.prices):
        total_usage, bound = float(queue.usage.sum()), capacity.bound
    mean = min(bound * batch_count / total_usage, 1.0)
    depths, probabilities = np.array([mean]), np.ones(1)
    if batch_count > 1 and 0 < mean < 1:
        concentration = (slot_count / mean + 1) / (1 - 1 / batch_count) - 1
        half_width = 12 * math.sqrt(mean * (1 - mean) / (concentration + 1))
        edges = np.linspace(
            max(mean - half_width, 0), min(mean + half_width, 1), DEPTH_GRID_SIZE + 1
        )
        depths = (edges[:-1] + edges[1:]) / 2
        log_density = (concentration * mean - 1) * np.log(depths)
        log_density += (concentration * (1 - mean) - 1) * np.log1p(-depths)
        probabilities = np.exp(log_density - log_density.max())
        probabilities /= probabilities.sum()
        depths *= mean / (probabilities @ depths)
    depths = np.append(0, total_usage * depths)
    survival = np.cumsum(probabilities[::-1])[::-1]
    admitted = np.append(0, np.cumsum(np.diff(depths) * survival))
    return partial(
        queue.fill_capacity, depths[-1:], lambda depth, _: np.interp(depth, depths, admitted)
    )


def _fill_with_equal_requests(
    curve: ThresholdCurve, capacity: CapacityConstraint, fill_queue: QueueFiller
) -> FloatArray:
    """Fill the queue without bias from class weights. Rows of the lighter class would fit into
    the last slot more often, so every row requests the weight of a typical included row."""
    probabilities, weights = fill_queue(None), curve.cases.case_weight
    if curve.cases.class_weight == (1, 1) or not probabilities.any():
        return probabilities
    equalized = fill_queue(np.average(weights, weights=probabilities * weights) / weights - 1)
    usage = _compute_usage(curve, capacity)
    return np.asarray(np.clip(equalized * (probabilities @ usage) / (equalized @ usage or 1), 0, 1))


def _compute_usage(curve: ThresholdCurve, capacity: CapacityConstraint) -> FloatArray:
    """Return how much of `capacity` each case would take."""
    weights, prices = curve.cases.case_weight, curve.cases.prices
    return weights * prices.unit_cost if capacity.has_variable_cost(prices) else weights


def _get_queue(
    curve: ThresholdCurve,
    capacity: CapacityConstraint,
    name: Hashable,
    period_ids: IntArray | None,
    membership: FloatArray | None = None,
) -> PeriodQueue:
    """Return the queue of `curve`, cached under `name` unless it depends on prices."""
    prices = curve.cases.prices
    has_variable_cost = capacity.has_variable_cost(prices)

    def build_queue() -> PeriodQueue:
        usage = _compute_usage(curve, capacity)
        is_eligible = np.asarray(prices.unit_cost) <= capacity.bound if has_variable_cost else None
        usage = usage if membership is None else usage * membership
        return sort_by_period(curve, period_ids, usage, is_eligible)

    if has_variable_cost:
        return build_queue()
    return curve.cache.get_or_compute(("queue", name), build_queue)
