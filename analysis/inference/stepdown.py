"""Stepdown multiple testing of gains over a common baseline.

The largest unstudentized gain is compared with its joint null distribution, as in White's reality
check, so a low-variance candidate adds little penalty. Part of the significance level goes to the
largest studentized gain, so that a small, precise gain is detected beside a high-variance
candidate. Significantly negative gains are screened out (Hansen, 2005), and each rejected
hypothesis is removed before the next step (Romano and Wolf, 2005).
"""

import math

import numpy as np

from ..arrays import BoolArray, FloatArray

ALPHA_UNSTUDENTIZED, ALPHA_STUDENTIZED = 0.02, 0.005  # sum to the upper tail of a 95% interval
SCREENING_Z_SCORE = 3.0  # screens out one true null in 700
DRAW_COUNT = 4_000  # Monte Carlo standard error of alpha below 0.0025


def run_stepdown_test(
    gains: FloatArray,
    influences: FloatArray,
    *,
    independent_variance: FloatArray | float = 0.0,
    degrees_of_freedom: float,
) -> BoolArray:
    """Return the mask of significantly positive `gains`, at a familywise error rate of 2.5%.

    `influences` has one row per gain and one column per independent unit; a row's sum of squares is
    that gain's variance. `independent_variance` is additional variance that is uncorrelated between
    gains.

    >>> gains = np.array([2.3, *[0.0] * 23])
    >>> run_stepdown_test(gains, np.eye(24), degrees_of_freedom=1000)[:2].tolist()
    [False, False]
    >>> run_stepdown_test(gains, np.diag([1, *[0.1] * 23]), degrees_of_freedom=1000)[0].item()
    True
    """
    rng = np.random.default_rng(0)
    null_draws = rng.standard_normal((DRAW_COUNT, influences.shape[1])) @ influences.T
    null_draws += rng.standard_normal(null_draws.shape) * np.sqrt(independent_variance)
    null_draws /= np.sqrt(rng.chisquare(degrees_of_freedom, (DRAW_COUNT, 1)) / degrees_of_freedom)
    standard_errors = np.maximum(
        np.sqrt(np.sum(influences**2, axis=1) + independent_variance), math.ulp(1.0) ** 2
    )
    rejected, active = np.zeros(len(gains), bool), gains > -SCREENING_Z_SCORE * standard_errors
    while active.any():
        critical_gain = np.quantile(null_draws[:, active].max(axis=1), 1 - ALPHA_UNSTUDENTIZED)
        critical_t = np.quantile(
            (null_draws / standard_errors)[:, active].max(axis=1), 1 - ALPHA_STUDENTIZED
        )
        if not (
            newly_rejected := active
            & ((gains > critical_gain) | (gains > critical_t * standard_errors))
        ).any():
            break
        rejected, active = rejected | newly_rejected, active & ~newly_rejected
    return rejected
