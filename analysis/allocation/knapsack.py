"""The multiple-choice knapsack: at most one action per case, under a shared and per-action limits.

The shared limit is spent along each case's convex hull of (usage, utility) by incremental ratio
(Sverdrup, Wu, Athey and Wager, 2023). Per-action limits enter as Lagrange multipliers, found by
coordinate descent on the dual. All batches are solved at once.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import LinearConstraint, milp
lazy from scipy.sparse import csr_array, eye_array, kron, vstack

from ..arrays import BoolArray, FloatArray, IntArray

NO_ACTION = -1
DUAL_ITERATIONS = 6
FILL_PASSES = 2
MAX_EXACT_ACTIONS = 150  # with more, the greedy solution's rounding loses under 1%
MAX_EXACT_ROWS = 400
TOLERANCE = 1e-9


class KnapsackSolution(NamedTuple):
    choices: IntArray  # each case's action index, or NO_ACTION
    shared_prices: FloatArray  # shadow price of the shared limit in each batch
    action_prices: FloatArray  # (batches, actions) shadow prices of the per-action limits


@dataclass(frozen=True, eq=False)
class Knapsack:
    """`utilities` and `usage` have a row per case and a column per action, per unit of weight."""

    utilities: FloatArray
    usage: FloatArray  # of the shared limit
    weights: FloatArray
    batch_ids: IntArray
    shared_limits: FloatArray  # by batch; inf if there is none
    action_limits: FloatArray  # (batches, actions) counts; inf if there is none

    def solve_greedily(self) -> KnapsackSolution:
        """Return a feasible solution. Ties are broken at random, whatever the row order."""
        utilities = np.multiply(self.utilities, _draw_jitter(self.utilities.shape), order="F")
        action_prices = np.zeros_like(self.action_limits)
        limited_actions = np.flatnonzero(np.isfinite(self.action_limits).any(axis=0)).tolist()
        choices, shared_prices = self._spend_along_hulls(utilities)
        for _ in range(DUAL_ITERATIONS if len(limited_actions) else 0):
            previous_prices = action_prices.copy()
            surplus = utilities - shared_prices[self.batch_ids, None] * self.usage
            for action in limited_actions:
                action_prices[:, action] = self._price_action_limit(surplus, action_prices, action)
            if np.allclose(action_prices, previous_prices, rtol=0.01, atol=0):
                action_prices = previous_prices
                break
            choices, shared_prices = self._spend_along_hulls(
                utilities - action_prices.T.take(self.batch_ids, axis=1).T
            )
        for action in limited_actions:  # the dual may not have converged
            rows: IntArray = np.flatnonzero(choices == action)
            rows = self._sort_by_batch(rows, utilities[rows, action])
            fits = self._select_prefix(rows, self.weights[rows], self.action_limits[:, action])
            choices[rows[~fits]] = NO_ACTION
        if len(limited_actions) or np.isfinite(self.shared_limits).any():
            self._fill_remainder(choices, utilities)
        return KnapsackSolution(choices, shared_prices, action_prices)

    def solve_accurately(self) -> KnapsackSolution:
        """Return the greedy solution, improved by integer programming in batches of few actions."""
        solution = self.solve_greedily()
        is_limited = np.isfinite(self.shared_limits) | np.isfinite(self.action_limits).any(axis=1)
        for batch in np.flatnonzero(is_limited):
            rows = np.flatnonzero((self.batch_ids == batch) & (self.utilities > 0).any(axis=1))
            is_chosen = solution.choices[rows] != NO_ACTION
            if len(rows) and is_chosen.sum() <= MAX_EXACT_ACTIONS:
                surplus = self.compute_surplus(solution, rows).max(axis=1)
                rows = rows[np.lexsort((-surplus, ~is_chosen))[:MAX_EXACT_ROWS]]
                solution.choices[rows] = self._solve_exactly(
                    rows, int(batch), solution.choices[rows]
                )
        return solution

    def compute_surplus(self, solution: KnapsackSolution, rows: IntArray) -> FloatArray:
        """Return the utilities of `rows`, less the shadow prices of what each action uses."""
        batch_ids = self.batch_ids[rows]
        shared_costs = solution.shared_prices[batch_ids, None] * self.usage[rows]
        return self.utilities[rows] - shared_costs - solution.action_prices[batch_ids]

    def _spend_along_hulls(self, utilities: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the choices under the shared limit alone, and its shadow prices."""
        shared_prices = np.zeros(len(self.shared_limits))
        choices, _ = _select_best(utilities.T)
        demand = self.weights * select_chosen_values(self.usage, choices)
        if (np.bincount(self.batch_ids, demand, len(shared_prices)) <= self.shared_limits).all():
            return choices, shared_prices
        rows, actions, ratios, increments = _list_hull_steps(utilities, self.usage)
        order = _argsort_by_batch(self.batch_ids[rows], ratios)
        rows, actions, ratios = rows[order], actions[order], ratios[order]
        fits = self._select_prefix(rows, self.weights[rows] * increments[order], self.shared_limits)
        choices[:] = NO_ACTION
        choices[rows[fits]] = actions[fits]  # a case's later step overwrites its earlier one
        np.maximum.at(shared_prices, self.batch_ids[rows[~fits]], ratios[~fits])
        return choices, shared_prices

    def _price_action_limit(
        self, surplus: FloatArray, action_prices: FloatArray, action: int
    ) -> FloatArray:
        """Return each batch's lowest price at which the demand for `action` fits its limit."""
        others = surplus.T - action_prices.T.take(self.batch_ids, axis=1)
        others[action] = 0
        advantages = surplus[:, action] - others.max(axis=0)
        rows: IntArray = np.flatnonzero(advantages > 0)
        rows = self._sort_by_batch(rows, advantages[rows])
        excess = rows[~self._select_prefix(rows, self.weights[rows], self.action_limits[:, action])]
        prices = np.zeros(len(action_prices))
        np.maximum.at(prices, self.batch_ids[excess], advantages[excess] * (1 + TOLERANCE**1.5))
        return prices

    def _fill_remainder(self, choices: IntArray, utilities: FloatArray) -> None:
        """Upgrade `choices` in place, by incremental ratio, with the capacity that is left."""
        batch_count = len(self.shared_limits)
        usage = self.weights * select_chosen_values(self.usage, choices)
        chosen_utilities = select_chosen_values(utilities, choices)
        for action in [*range(utilities.shape[1])] * FILL_PASSES:
            shared_left = self.shared_limits - np.bincount(self.batch_ids, usage, batch_count)
            counts = np.bincount(self.batch_ids, self.weights * (choices == action), batch_count)
            gains = utilities[:, action] - chosen_utilities
            increments = np.maximum(self.weights * self.usage[:, action] - usage, 0)
            rows: IntArray = np.flatnonzero(
                (gains > 0) & (increments <= shared_left[self.batch_ids] + TOLERANCE)
            )
            rows = self._sort_by_batch(rows, gains[rows] / np.maximum(increments[rows], TOLERANCE))
            fits = self._select_prefix(rows, increments[rows], shared_left)
            fits &= self._select_prefix(
                rows, self.weights[rows], self.action_limits[:, action] - counts
            )
            rows = rows[fits]
            choices[rows], chosen_utilities[rows] = action, utilities[rows, action]
            usage[rows] = self.weights[rows] * self.usage[rows, action]

    def _solve_exactly(self, rows: IntArray, batch: int, choices: IntArray) -> IntArray:
        """Return the optimal choices for `rows`, or `choices` if the solver finds none better."""
        weights, action_count = self.weights[rows], self.utilities.shape[1]
        matrix = vstack(
            [
                kron(eye_array(len(rows)), np.ones((1, action_count))),
                csr_array((weights[:, None] * self.usage[rows]).reshape(1, -1)),
                kron(weights[None], eye_array(action_count)),
            ]
        )
        bounds = np.concatenate(
            [np.ones(len(rows)), [self.shared_limits[batch]], self.action_limits[batch]]
        )
        values = weights[:, None] * self.utilities[rows]
        result = milp(
            -values.ravel(),
            constraints=LinearConstraint(matrix, ub=bounds),
            integrality=1,
            bounds=(0, 1),
            options={"mip_rel_gap": 0.003, "node_limit": 200},
        )
        if result.x is None or -result.fun <= select_chosen_values(values, choices).sum() * (
            1 + TOLERANCE
        ):
            return choices
        is_selected: BoolArray = result.x.reshape(values.shape) > 0.5
        return np.asarray(np.where(is_selected.any(axis=1), is_selected.argmax(axis=1), NO_ACTION))

    def _sort_by_batch(self, rows: IntArray, priorities: FloatArray) -> IntArray:
        return rows[_argsort_by_batch(self.batch_ids[rows], priorities)]

    def _select_prefix(self, rows: IntArray, usage: FloatArray, limits: FloatArray) -> BoolArray:
        """Mark the `rows`, sorted by batch, whose cumulative `usage` is within `limits`."""
        batch_ids = self.batch_ids[rows]
        totals = np.bincount(batch_ids, usage, len(limits))
        cumulative = np.cumsum(usage) - (np.cumsum(totals) - totals)[batch_ids]
        return np.asarray(cumulative <= limits[batch_ids] * (1 + TOLERANCE) + TOLERANCE)


@lru_cache(maxsize=2)
def _draw_jitter(shape: tuple[int, ...]) -> FloatArray:
    return np.asfortranarray(1 + TOLERANCE * np.random.default_rng(0).random(shape))


def _select_best(values: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the first row with each column's maximum, or NO_ACTION unless that is positive, and
    the maxima. For few rows this is much faster than `argmax`."""
    maxima = values.max(axis=0, initial=0)
    indices, is_unmatched = np.zeros(len(maxima), np.intp), np.ones(len(maxima), bool)
    for row in values:
        is_unmatched &= row != maxima
        indices += is_unmatched
    return np.where(maxima > 0, indices, NO_ACTION), maxima


def _argsort_by_batch(batch_ids: IntArray, priorities: FloatArray) -> IntArray:
    """Order by batch, then by descending priority. Narrow ids get NumPy's radix sort."""
    order = np.argsort(-priorities)
    narrow_ids = batch_ids.astype(np.min_scalar_type(batch_ids.max(initial=0)))
    return np.asarray(order[np.argsort(narrow_ids[order], kind="stable")])


def _list_hull_steps(
    utilities: FloatArray, usage: FloatArray
) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
    """Return the row, action, incremental ratio and added usage of every step along the cases'
    upper convex hulls. A case's steps are in order, and their ratios do not rise."""
    rows, steps = np.arange(len(utilities)), []
    gains, increments = utilities.T, usage.T  # a row per action, relative to the case's last step
    for _ in range(utilities.shape[1]):
        actions, ratios = _select_best(gains / np.maximum(increments, TOLERANCE))
        active = np.flatnonzero(actions != NO_ACTION)
        rows, actions = rows[active], actions[active]
        steps.append((rows, actions, ratios[active], np.maximum(increments[actions, active], 0)))
        gains, increments = (
            values.T.take(rows, axis=1) - values[rows, actions] for values in (utilities, usage)
        )
    all_rows, all_actions, all_ratios, all_increments = map(
        np.concatenate, zip(*steps, strict=True)
    )
    return all_rows, all_actions, all_ratios, all_increments


def select_chosen_values(values: FloatArray, choices: IntArray) -> FloatArray:
    """Return each row's entry of `values` at its choice, or 0 for NO_ACTION."""
    return np.where(choices == NO_ACTION, 0.0, values[np.arange(len(choices)), choices])
