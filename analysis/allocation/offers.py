"""Assignment of one of several offers to each case, within each period's capacity."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..arrays import FloatArray, IntArray
from ..data.cases import Cases
from ..data.curve import ThresholdCurve
from ..utility.models import OfferAction
from ..utility.prices import Prices
from .allocators import MIN_VOLUME_RATIO
from .assignment import Assignment
from .constraint import CapacityConstraint
from .knapsack import NO_ACTION, Knapsack

MIN_BINDING_SHARE = 0.1  # a shared limit that is reached in fewer batches is not called binding


def create_knapsack(
    utilities: FloatArray,
    prices: Prices,
    weights: FloatArray,
    batch_ids: IntArray,
    fractions: FloatArray,
    capacity: CapacityConstraint | None,
) -> Knapsack:
    """Return the problem in which each batch has its entry of `fractions` of every limit."""
    usage, shared_limits = np.ones_like(utilities, order="F"), np.full(len(fractions), math.inf)
    if capacity and capacity.share:
        shared_limits = capacity.share * np.bincount(batch_ids, weights, len(fractions))
    elif capacity:
        shared_limits = capacity.bound * fractions
    if capacity and capacity.budget:
        usage = np.array(
            [np.broadcast_to(each.cost, len(weights)) for each in prices.offers], float
        ).T
    action_limits = np.column_stack(
        [
            fractions * each.limit if each.limit else np.full(len(fractions), math.inf)
            for each in prices.offers
        ]
    )
    return Knapsack(utilities, usage, weights, batch_ids, shared_limits, action_limits)


def assign_offers(
    curve: ThresholdCurve, utilities: FloatArray, capacity: CapacityConstraint | None
) -> Assignment:
    """Give each case of `curve` the offer that maximizes the total of the expected `utilities`."""
    cases = curve.cases
    batch_size = capacity.batch_size if capacity else cases.prices.offer_batch_size
    batch_ids, fractions = _divide_into_batches(cases, batch_size or len(cases))
    knapsack = create_knapsack(
        utilities, cases.prices, cases.case_weight, batch_ids, fractions, capacity
    )
    choices, shadow_prices, _ = knapsack.solve_greedily()
    assignment = Assignment(
        curve=curve,
        threshold_index=curve.score_count,
        actions=tuple(map(OfferAction, range(utilities.shape[1]))),
        inclusion_probabilities=tuple(
            (choices == index) * 1.0 for index in range(utilities.shape[1])
        ),
        threshold=0.0,
    )
    if capacity is None or np.mean(shadow_prices > 0) < MIN_BINDING_SHARE:
        return assignment
    used_slots = float(cases.case_weight @ (choices != NO_ACTION))
    return replace(assignment, capacity_slots=used_slots, is_budget_limited=bool(capacity.budget))


def _divide_into_batches(cases: Cases, batch_size: float) -> tuple[IntArray, FloatArray]:
    """Return each case's batch, and each batch's fraction of one period's limits.

    Calendar periods are used if they are about complete. Otherwise the rows are dealt at random
    into batches of at least `batch_size`.
    """
    case_count, periods = len(cases), cases.periods
    if periods is not None:
        scale = case_count / (batch_size * periods.fractions.sum())
        if scale >= MIN_VOLUME_RATIO:
            return periods.period_ids.astype(np.intp), periods.fractions * scale
    batch_count = max(int(case_count / batch_size + 1e-9), 1)
    fractions = np.full(batch_count, case_count / batch_size / batch_count)
    return _shuffle_rows(case_count) % batch_count, fractions


@lru_cache(maxsize=2)
def _shuffle_rows(case_count: int) -> IntArray:
    return np.random.default_rng(0).permutation(case_count)
