"""Bayesian non-negative stacking of uplift learners on validation rows."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import nnls

from ..arrays import FloatArray

# Prior on the weights, from the simplest learner to the most flexible. Tuned on the tuning
# simulations of benchmarks/experiments.py.
PRIOR_WEIGHTS = np.array([0.6, 0.1, 0.15, 0.15, 0.1, -0.2])
PRIOR_STD = 0.3
MIN_WEIGHT = 0.001  # preserves a ranking for use under a capacity constraint


@dataclass(frozen=True)
class UpliftBlend:
    """Uplift as `intercept` plus the weighted sum of the learners' centered effects."""

    intercept: float
    weights: FloatArray

    def predict_uplift(self, centered_effects: FloatArray) -> FloatArray:
        return np.asarray(self.intercept + centered_effects @ self.weights).round(6)


def fit_uplift_blend(
    centered_effects: FloatArray, aipw_scores: FloatArray, unit: float = 1.0
) -> UpliftBlend:
    """Regress `aipw_scores` on out-of-fold `centered_effects` under a Gaussian prior.

    A learner that fitted only noise gets a weight near zero. If all did, every case gets the
    average effect, and the policy treats all cases or none. `centered_effects` are in
    multiples of `unit`, and the weights convert them to the scale of `aipw_scores`.
    """
    aipw_scores = aipw_scores / unit
    learner_count, variance, centered = (
        centered_effects.shape[1],
        aipw_scores.var() or 1.0,
        centered_effects - centered_effects.mean(axis=0),
    )
    precision = centered.T @ centered / variance + np.eye(learner_count) / PRIOR_STD**2
    precision_weighted_mean = aipw_scores @ centered / variance + PRIOR_WEIGHTS / PRIOR_STD**2
    cholesky_factor = np.linalg.cholesky(precision)
    weights = np.maximum(
        nnls(cholesky_factor.T, np.linalg.solve(cholesky_factor, precision_weighted_mean))[0],
        MIN_WEIGHT,
    )
    intercept = float(aipw_scores.mean() - centered_effects.mean(axis=0) @ weights)
    return UpliftBlend(unit * intercept, unit * weights)
