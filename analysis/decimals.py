"""Rounding to short decimal representations."""

import math
from decimal import Decimal
from functools import lru_cache


@lru_cache(maxsize=4096)  # folds and slider positions revisit the same gaps
def find_shortest_decimal(low: float, high: float, *, near: float | None = None) -> float:
    """Return the shortest decimal in (low, high] closest to `near` (default: the midpoint).

    >>> [find_shortest_decimal(*gap) for gap in [(0.3, 0.4), (0.4041, 0.4049), (120, 480)]]
    [0.4, 0.4045, 300.0]
    """
    if low < 0 <= high:
        return 0.0
    target = (Decimal(repr(low)) + Decimal(repr(high))) / 2
    target = target if near is None else Decimal(repr(near))
    max_exponent = Decimal(repr(max(abs(low), abs(high)))).adjusted()
    for exponent in range(max_exponent, max_exponent - 17, -1):
        step = Decimal(1).scaleb(exponent)
        rounded_down = math.floor(target / step) * step
        if candidates := [
            point for point in (rounded_down + step, rounded_down) if low < float(point) <= high
        ]:
            return float(min(candidates, key=lambda point: abs(point - target)))
    return high


def round_significant(value: float, digits: int = 2) -> float:
    """Round `value` to `digits` significant digits.

    >>> round_significant(1234), round_significant(0.0456, 1)
    (1200.0, 0.05)
    """
    return float(f"{value:.{digits}g}")
