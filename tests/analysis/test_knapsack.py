"""The multiple-choice knapsack against exhaustive search and an exact solver."""

import itertools

import numpy as np
import pytest
from cutline.analysis.allocation.knapsack import NO_ACTION, Knapsack
from scipy.optimize import LinearConstraint, milp


def create_problem(seed, row_count, has_action_limits):
    rng = np.random.default_rng(seed)
    costs = np.array([2, 10, 40]) * rng.lognormal(0, 0.3, (row_count, 3))
    values = rng.beta(1, 3, (row_count, 1)) * rng.lognormal(6, 0.5, (row_count, 1))
    limits = [np.inf, row_count // 5, row_count // 8] if has_action_limits else [np.inf] * 3
    return Knapsack(
        utilities=values * [0.05, 0.2, 0.45] - costs,
        usage=costs,
        weights=np.ones(row_count),
        batch_ids=np.zeros(row_count, int),
        shared_limits=np.array([rng.uniform(2, 9) * row_count]),
        action_limits=np.array([limits], float),
    )


def compute_gain(problem, choices):
    """Return the total utility of `choices`, or -inf if they exceed a limit."""
    chosen = np.asarray(choices)[:, None] == np.arange(3)
    is_feasible = (problem.usage * chosen).sum() <= problem.shared_limits[0] + 1e-6
    is_feasible &= (chosen.sum(axis=0) <= problem.action_limits[0]).all()
    return (problem.utilities * chosen).sum() if is_feasible else -np.inf


def solve_relaxation(problem):
    row_count = len(problem.weights)
    constraints = [
        LinearConstraint(np.kron(np.eye(row_count), np.ones(3)), ub=1),
        LinearConstraint(problem.usage.ravel(), ub=problem.shared_limits[0]),
        LinearConstraint(np.tile(np.eye(3), row_count), ub=problem.action_limits[0]),
    ]
    return -milp(-problem.utilities.ravel(), constraints=constraints).fun


@pytest.mark.parametrize("has_action_limits", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_small_list_matches_exhaustive_search(seed, has_action_limits):
    problem = create_problem(seed, 6, has_action_limits)
    all_choices = itertools.product([NO_ACTION, 0, 1, 2], repeat=6)
    expected = max(compute_gain(problem, choices) for choices in all_choices)
    assert compute_gain(problem, problem.solve_accurately().choices) == pytest.approx(expected)


@pytest.mark.parametrize("has_action_limits", [False, True])
@pytest.mark.parametrize("row_count", [150, 600])
@pytest.mark.parametrize("seed", range(4))
def test_list_is_within_one_percent_of_upper_bound(seed, row_count, has_action_limits):
    problem = create_problem(seed, row_count, has_action_limits)
    gain = compute_gain(problem, problem.solve_accurately().choices)
    assert gain >= 0.99 * solve_relaxation(problem)
