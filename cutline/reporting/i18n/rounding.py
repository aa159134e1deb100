"""Rounding of estimates according to their interval width.

Test counts and prices are exact, and are not rounded here.
"""

import math

from cutline.analysis.inference.estimate import Range

MIN_ROUNDING_STEP = 0.01  # a cent
ZERO_TOLERANCE = 1e-9  # floating-point error


def compute_rounding_step(low: float, high: float) -> float:
    """Return the power of ten that fits 10 to 100 times into `high - low`, or 0 for zero width.

    >>> compute_rounding_step(112_400, 169_100)
    1000.0
    """
    if not ZERO_TOLERANCE < (width := abs(high - low)) < math.inf:
        return 0.0
    return max(MIN_ROUNDING_STEP, 10.0 ** (math.floor(math.log10(width)) - 1))


def round_to_step(amount: float, step: float) -> float:
    """Round `amount` to a multiple of `step`. An amount that would round to zero keeps one
    significant digit, because the sign of an interval bound decides significance.

    >>> round_to_step(138_499, 1000), round_to_step(-240, 1000)
    (138000.0, -200.0)
    """
    if not (step and ZERO_TOLERANCE < abs(amount) < math.inf):
        return round(float(amount), 2)
    step_count = math.floor(abs(amount) / step + 0.5)
    return round(math.copysign(step_count * step, amount), 9) or round_significant(amount, 1)


def round_estimate(estimate: Range) -> Range:
    """Round the point value and both bounds of `estimate` to the same step."""
    step = compute_rounding_step(estimate.low, estimate.high)
    return Range(
        *(round_to_step(value, step) for value in (estimate.total, estimate.low, estimate.high))
    )


def round_components(total: float, components: list[float], step: float) -> list[float]:
    """Round `components` so that they sum to the rounded `total`. The largest absorbs the
    remainder.

    >>> round_components(-122, [-53.6, 11.4, -79.6], 1)
    [-54.0, 11.0, -79.0]
    """
    rounded_components = [round_to_step(component, step) for component in components]
    if rounded_components:
        largest_index = rounded_components.index(max(rounded_components, key=abs))
        rounded_components[largest_index] = round(
            rounded_components[largest_index] + total - sum(rounded_components), 9
        )
    return rounded_components


def round_significant(value: float, digits: int = 3) -> float:
    """Round `value`, which has no interval, to `digits` significant digits."""
    return float(f"{value:.{digits}g}")
