"""Search for the threshold index at which constraints become feasible.

`get_slack(index)` is the margin by which they hold there, and is negative if they do not.
"""

import math
from collections.abc import Callable, Sequence

type SlackFunction = Callable[[int], float]

RELATIVE_TOLERANCE = 0.001  # of the index, when interpolating
MIN_STEP = 0.1  # of the bracket; bounds the steps where the slack is far from linear


def find_bracket(
    indices: Sequence[int], get_slack: SlackFunction, start: int
) -> tuple[int, int] | None:
    """Return the first feasible of `indices`, preceded by the index before it or by `start`. The
    next index must be feasible too, because one among so many can pass by sampling error."""
    for position, index in enumerate(indices):
        if all(get_slack(each) >= 0 for each in indices[position : position + 2]):
            return indices[position - 1] if position else start, index
    return None


def bisect_boundary(infeasible: int, feasible: int, get_slack: SlackFunction) -> int:
    """Return a feasible index next to an infeasible one.

    >>> bisect_boundary(1000, 0, lambda index: 123.4 - index)
    123
    """
    while abs(feasible - infeasible) > 1:
        middle = (feasible + infeasible) // 2
        infeasible, feasible = (
            (infeasible, middle) if get_slack(middle) >= 0 else (middle, feasible)
        )
    return feasible


def interpolate_boundary(infeasible: int, feasible: int, get_slack: SlackFunction) -> int:
    """Return a feasible index within RELATIVE_TOLERANCE of the estimated boundary. False position
    needs fewer than half as many evaluations as bisection."""
    while (width := abs(feasible - infeasible)) > 1:
        slack, deficit = get_slack(feasible), -get_slack(infeasible)
        is_linear = math.isfinite(slack) and slack > 0
        distance = width * (slack / (slack + deficit) if is_linear else 0.5)
        tolerance = int(RELATIVE_TOLERANCE * feasible)
        if distance <= tolerance:
            break
        step = min(max(distance - tolerance / 2, MIN_STEP * width / 4), (1 - MIN_STEP) * width)
        probe = feasible + max(int(step), 1) * (1 if infeasible > feasible else -1)
        infeasible, feasible = (infeasible, probe) if get_slack(probe) >= 0 else (probe, feasible)
    return feasible
