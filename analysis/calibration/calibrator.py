"""The piecewise-linear calibration that a policy stores, and the fit behind it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import FloatArray
from ..cache import Cache
from ..data.curve import ThresholdCurve
from ..inference.design_effect import compute_effective_count
from .bayesian import BayesianCalibrator
from .effects import EffectCalibrator

KNOT_COUNT = 81  # more knots would move no expected value by as much as its standard error
MIN_TIE_SIZE = 5  # a score that this many cases share identifies none of them
POSTERIOR_KEY = "calibration_posterior"


@dataclass(frozen=True)
class Calibrator:
    """Map from score to probability: linear between ascending `scores`, constant beyond them."""

    scores: tuple[float, ...]
    probabilities: tuple[float, ...]

    def predict_probabilities(self, scores: FloatArray) -> FloatArray:
        return np.interp(scores, self.scores, self.probabilities)

    def predict_for_curve(self, curve: ThresholdCurve) -> FloatArray:
        """Return the probability of each case of `curve`, which must be ranked by score."""
        return curve.cache.get_or_compute(
            self, lambda: self.predict_probabilities(curve.scores)[curve.rank_index]
        )


def fit_calibrator(curve: ThresholdCurve) -> Calibrator:
    """Fit a calibrator to `curve`. It is saved with the policy, so its knots are round scores that
    disclose no case's own. They are densest in the tails."""
    return curve.cache.get_or_compute("calibrator", lambda: _fit_knots(curve))


def _fit_knots(curve: ThresholdCurve) -> Calibrator:
    case_count, (negative_weight, positive_weight) = len(curve.cases), curve.cases.class_weight
    max_log_odds = max(7, math.log(case_count / 3))
    quantiles = 1 / (1 + np.exp(np.linspace(-max_log_odds, max_log_odds, KNOT_COUNT)))
    indices = {math.ceil(curve.find_count_index(quantile * case_count)) for quantile in quantiles}
    knots = set(filter(math.isfinite, map(curve.get_threshold, indices)))
    if curve.score_count <= KNOT_COUNT:
        knots |= set(curve.scores[np.bincount(curve.rank_index) >= MIN_TIE_SIZE].tolist())
    scores = np.array(sorted(knots) or [0.0])
    sample_rates = fit_posterior(curve).predict_probabilities(scores)
    positive_mass = positive_weight * sample_rates
    probabilities = positive_mass / (positive_mass + negative_weight * (1 - sample_rates))
    return Calibrator(tuple(scores.tolist()), tuple(probabilities.tolist()))


def fit_posterior(curve: ThresholdCurve) -> BayesianCalibrator:
    """Return the Bayesian fit of label to score, before class weights. Counts are scaled to
    Kish's effective sample size."""

    def fit_counts() -> BayesianCalibrator:
        cases, weights = curve.cases, curve.cases.sample_weight
        efficiency = 1.0 if weights is None else compute_effective_count(weights) / len(weights)
        positives, negatives = (efficiency * np.diff(c) for c in (curve.positives, curve.negatives))
        if cases.has_confusion_matrix:
            return BayesianCalibrator(curve.scores, positives, negatives)
        squared_labels = cases.labels * cases.select_by_label(0.0, efficiency)
        squares = np.bincount(curve.rank_index, squared_labels).astype(float)
        return EffectCalibrator(curve.scores, positives, negatives, squares, cases.is_continuous)

    return curve.cache.get_or_compute(POSTERIOR_KEY, fit_counts)


def restore_posterior(curve: ThresholdCurve, saved_fit: FloatArray | None) -> ThresholdCurve:
    """Return `curve` with its posterior taken from `saved_fit`, if that is not None."""
    posterior = replace(fit_posterior(curve), saved_fit=saved_fit)
    return replace(curve, cache=Cache({POSTERIOR_KEY: posterior}))
