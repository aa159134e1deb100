"""Variance between periods of the history, in excess of sampling variance.

Such variation continues after deployment, so constraints and drift tests must allow for it.
"""

import numpy as np

from ..arrays import FloatArray
from ..data.cases import Cases
from ..inference.bootstrap import DRAW_COUNT
from ..inference.design_effect import decompose_variance


def estimate_period_variance(residuals: FloatArray, cases: Cases, volume: float | None) -> float:
    """Return the between-period variance of a batch mean of `residuals`, times the batch size.
    `cases` may be a sample of the `volume` cases per period.
    """
    components = decompose_variance(
        residuals, cases.group_ids, cases.time_blockings, inflation_power=2
    )
    return components.between_period / len(cases) ** 2 * estimate_population_size(cases, volume)


def estimate_population_size(cases: Cases, volume: float | None) -> float:
    """Return the population's case count in the periods that `cases` span."""
    if cases.periods and volume:
        return volume * int(np.count_nonzero(cases.period_weights))
    return len(cases)


def draw_period_noise(period_variance: float, batch_size: float) -> FloatArray:
    """Draw the between-period error of a mean over `batch_size` cases."""
    return np.random.default_rng(8).normal(0, np.sqrt(period_variance / batch_size), DRAW_COUNT)
