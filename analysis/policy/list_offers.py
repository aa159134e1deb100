"""Integer assignment of one of several offers to new cases, for a work list."""

from dataclasses import replace

import numpy as np

from ..allocation.constraint import CapacityConstraint
from ..allocation.knapsack import NO_ACTION
from ..allocation.offers import create_knapsack
from ..arrays import BoolArray, FloatArray, IntArray
from ..data.periods import Periods
from ..utility.prices import Prices


def choose_list_offers(
    utilities: FloatArray,
    prices: Prices,
    weights: FloatArray,
    periods: Periods,
    capacity: CapacityConstraint | None,
    in_holdout: BoolArray,
) -> IntArray:
    """Return each case's offer index, or NO_ACTION.

    Cases `in_holdout` use no capacity. Each gets the offer that it would have had at the shadow
    prices of the other cases' solution, so that the two sides are comparable.
    """
    period_ids = periods.period_ids.astype(np.intp)
    knapsack = create_knapsack(utilities, prices, weights, period_ids, periods.fractions, capacity)
    without_holdout = replace(knapsack, utilities=np.where(in_holdout[:, None], -1.0, utilities))
    solution = without_holdout.solve_accurately()
    rows = np.flatnonzero(in_holdout)
    surplus = knapsack.compute_surplus(solution, rows)
    solution.choices[rows] = np.where(surplus.max(axis=1) > 0, surplus.argmax(axis=1), NO_ACTION)
    return solution.choices
