"""Bayesian logistic regressions of label on score, one for each prior.

The log-odds are an intercept, a slope on the score's log-odds, a slope on its rank and a cosine
series. The Laplace approximation gives each posterior and its marginal likelihood.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import FloatArray
from .bins import Bins, compute_rank_fractions

COSINE_COUNT = 20
COSINE_DECAY = 1.25  # exponent by which the prior scale falls with frequency
MIN_PROBABILITY = 0.0005  # scores nearer to 0 or 1 differ only by rank
LOG_ODDS_SCALE = 6.0  # arcsinh scale around the mean, since models overstate extremes


@dataclass(frozen=True)
class GaussianPrior:
    """The prior mean and standard deviation of each coefficient."""

    weight: float  # relative prior probability of the model
    is_mean_calibrated: bool  # whether the mean score approximates the base rate
    intercept_sd: float
    score_slope: float
    score_sd: float
    rank_slope: float
    rank_sd: float
    cosine_sd: float


CALIBRATED = GaussianPrior(1.0, True, 0.03, 0.97, 0.08, 0, 0, 0.03)
OVERCONFIDENT = GaussianPrior(1.0, True, 0.06, 0.75, 0.25, 0, 0.1, 0.15)
NONLINEAR = GaussianPrior(0.5, True, 0.06, 0.75, 0.25, 0, 0.1, 0.6)
SHIFTED = GaussianPrior(0.2, False, 2, 0.7, 0.4, 0, 0.2, 0.1)  # as by class weights
RANK_ONLY = [
    GaussianPrior(w, False, 2, 0, 0, 1, 1, sd) for w, sd in ((0.15, 0.1), (0.05, 0.5), (0.02, 2))
]
PRIORS = [CALIBRATED, OVERCONFIDENT, NONLINEAR, SHIFTED, *RANK_ONLY]


def fit_logistic_models(
    scores: FloatArray, counts: FloatArray, bins: Bins
) -> list[tuple[float, FloatArray]]:
    """Return, for each prior, the log of weight times evidence and the probability at `scores`."""
    rate = (bins.positives.sum() + 0.5) / (counts.sum() + 1)
    are_probabilities = len(scores) > 2 and scores[-1] >= 0 and scores[0] <= 1
    log_odds = _compute_log_odds(scores, counts) if are_probabilities else np.zeros(len(scores))
    basis = _build_basis(log_odds, counts)
    binned_basis = np.add.reduceat(basis * counts[:, None], bins.starts) / bins.counts[:, None]
    cosine_scales = (2 / np.maximum(np.arange(1, COSINE_COUNT + 1), 2)) ** COSINE_DECAY
    fits = []
    for prior in PRIORS if are_probabilities else RANK_ONLY:
        mean = np.append([0, prior.score_slope, prior.rank_slope], np.zeros(COSINE_COUNT))
        mean_probability = np.average(scores, weights=counts) if prior.is_mean_calibrated else rate
        mean[0] = _solve_intercept(binned_basis @ mean, bins.counts, float(mean_probability))
        sd = np.append(
            [prior.intercept_sd, prior.score_sd, prior.rank_sd], prior.cosine_sd * cosine_scales
        )
        coefficients, covariance, log_evidence = _fit_logistic(
            binned_basis @ mean, binned_basis * sd, bins
        )
        variance = np.einsum("ij,ij->i", basis @ (covariance * np.outer(sd, sd)), basis)
        # Probit approximation of the posterior predictive mean.
        probabilities = _compute_sigmoid(
            basis @ (mean + sd * coefficients) / np.sqrt(1 + np.pi / 8 * variance)
        )
        fits.append((np.log(prior.weight) + log_evidence, probabilities))
    return [(float(log_evidence), fit) for log_evidence, fit in fits]


def _compute_log_odds(probabilities: FloatArray, counts: FloatArray) -> FloatArray:
    # Laplace smoothing of an exact 0 or 1, as a random forest gives.
    inner = probabilities[(probabilities > 0) & (probabilities < 1)]
    positive_pseudocount = inner[-1] * (probabilities[-1] == 0)
    negative_pseudocount = (1 - inner[0]) * (probabilities[0] == 1)
    clipped = np.clip(
        (probabilities + positive_pseudocount) / (1 + positive_pseudocount + negative_pseudocount),
        MIN_PROBABILITY,
        1 - MIN_PROBABILITY,
    )
    centre = _compute_logit(np.average(clipped, weights=counts))
    return np.asarray(
        centre + LOG_ODDS_SCALE * np.arcsinh((_compute_logit(clipped) - centre) / LOG_ODDS_SCALE)
    )


def _build_basis(log_odds: FloatArray, counts: FloatArray) -> FloatArray:
    rank_fractions = compute_rank_fractions(counts)
    # 1.8 is the logistic distribution's SD.
    slopes = np.column_stack([log_odds, -_compute_logit(rank_fractions) / 1.8])
    # Centered by Fisher information, so that a slope does not change the mean probability.
    slopes -= np.average(
        slopes, axis=0, weights=counts * _compute_sigmoid(log_odds) * _compute_sigmoid(-log_odds)
    )
    cosines = np.cos(np.outer(np.arccos(1 - 2 * rank_fractions), np.arange(1, COSINE_COUNT + 1)))
    return np.column_stack([np.ones(len(counts)), slopes, cosines])


def _solve_intercept(log_odds: FloatArray, counts: FloatArray, mean_probability: float) -> float:
    """Return the offset to `log_odds` that gives a weighted mean of `mean_probability`."""
    intercepts = np.linspace(-20, 20, 81)
    means = _compute_sigmoid(intercepts[:, None] + log_odds) @ counts / counts.sum()
    return float(np.interp(_compute_logit(mean_probability), _compute_logit(means), intercepts))


def _fit_logistic(
    offset: FloatArray, design: FloatArray, bins: Bins
) -> tuple[FloatArray, FloatArray, float]:
    """Return a logistic regression's mode, covariance and log evidence, under N(0, 1) priors."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(50):
        probabilities = _compute_sigmoid(offset + design @ coefficients)
        hessian = (
            design.T * (bins.counts * probabilities * (1 - probabilities))
        ) @ design + np.eye(len(coefficients))
        step = np.linalg.solve(
            hessian, design.T @ (bins.positives - bins.counts * probabilities) - coefficients
        )
        max_change = np.abs(design @ step).max()
        coefficients += step / max(1, max_change / 2)  # damped Newton step
        if max_change < 1e-3:
            break
    log_odds = offset + design @ coefficients
    likelihood = bins.positives @ log_odds - bins.counts @ np.logaddexp(0, log_odds)
    log_evidence = (
        likelihood - (coefficients @ coefficients + np.linalg.slogdet(hessian).logabsdet) / 2
    )
    return coefficients, np.linalg.inv(hessian).astype(float), float(log_evidence)


def _compute_sigmoid(log_odds: FloatArray) -> FloatArray:
    return np.asarray(1 / (1 + np.exp(np.minimum(-log_odds, 700))))


def _compute_logit(probabilities: FloatArray | float) -> FloatArray:
    clipped = np.clip(probabilities, 1e-12, 1 - 1e-12)
    return np.asarray(np.log(clipped / (1 - clipped)))
