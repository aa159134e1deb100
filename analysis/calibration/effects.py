"""Calibration of score to treatment effect or to an amount, from noisy per-case values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import FloatArray, IntArray
from .bayesian import BayesianCalibrator, get_bin_midpoints
from .bins import aggregate_bins, compute_bin_starts, compute_rank_fractions, fit_isotonic

BIN_COUNT = 400
COSINE_COUNT = 8
MIN_ADVANTAGE_Z_SCORE = 0.5  # required expected advantage over treating all or none
VARIANCE_PRIOR_COUNT = 200  # degrees of freedom of the pooled variance in each bin's variance
CONSTANT_PRIOR_WEIGHT = 1.0  # of an uninformative score; `PRIOR_SCALES` share a weight of 1
IDENTITY_PRIOR_WEIGHT = 3.0  # of a score that equals the effect
# Prior SD of the slope, in standard errors of the mean effect, and of the cosines relative to it.
PRIOR_SCALES = [(slope, cosine_scale) for slope in (1.5, 4, 12, 40) for cosine_scale in (0.1, 0.6)]


@dataclass(frozen=True, eq=False)
class EffectCalibrator(BayesianCalibrator):
    """A calibrator whose `positives` are sums of effects, and whose predictions are effects.

    >>> scores, sums, rows = np.array([3.0, 2, 1]), np.array([200.0, 0, -50]), np.full(3, 1000.0)
    >>> calibrator = EffectCalibrator(scores, sums, rows - sums, rows)
    >>> calibrator.find_threshold_indices(np.array([0.1, 0.5])).tolist()
    [1, 0]
    """

    squares: FloatArray  # sum of squared effects at each score
    is_continuous: bool = False  # the outcome is an amount

    def find_threshold_indices(self, break_evens: FloatArray) -> IntArray:
        """Return the number of scores whose effect exceeds each of `break_evens`, or all or none if
        the threshold's advantage over those is too small.
        """
        starts, effects = self._posterior
        counts, squares = (np.add.reduceat(x, starts) for x in (self._counts, self.squares))
        if self.is_continuous:  # the mean is not negligible beside the noise
            squares = np.maximum(squares - counts * effects**2, 0)
        size, total_effect, variance = (
            np.append(0, np.cumsum(x)) for x in (counts, counts * effects, squares)
        )
        best = np.searchsorted(-effects, -break_evens)
        constant_index = np.where(total_effect[-1] > break_evens * size[-1], len(starts), 0)
        advantage = (
            total_effect[best]
            - total_effect[constant_index]
            - break_evens * (size[best] - size[constant_index])
        )
        is_significant = advantage > MIN_ADVANTAGE_Z_SCORE * np.sqrt(
            np.abs(variance[best] - variance[constant_index])
        )
        indices = np.where(is_significant, best, constant_index)
        return np.asarray(np.append(starts, len(self.scores))[indices])

    @property
    def _counts(self) -> FloatArray:
        return self.positives + self.negatives

    @cached_property
    def _posterior(self) -> tuple[IntArray, FloatArray]:
        """The start index of each bin, and its effect averaged over the models by evidence."""
        counts = self._counts
        bins = aggregate_bins(self.positives, counts, compute_bin_starts(counts, BIN_COUNT))
        mean = bins.positives.sum() / counts.sum()
        variance = max(float(self.squares.sum() / counts.sum() - mean**2), 1e-12)
        within_squares = np.add.reduceat(self.squares, bins.starts) - bins.counts * bins.rates**2
        degrees_of_freedom = np.maximum(bins.counts - 1, 0) + VARIANCE_PRIOR_COUNT
        precision = (
            bins.counts
            * degrees_of_freedom
            / (within_squares.clip(0) + VARIANCE_PRIOR_COUNT * variance)
        )
        if self.is_continuous:  # a bin's own variance would discount the largest amounts
            precision = bins.counts / variance
        scores = get_bin_midpoints(self.scores, bins.starts)
        basis = _build_basis(scores, bins.counts) * np.sqrt(variance / counts.sum())
        rates = bins.rates
        constant = np.full(len(scores), mean)
        # The score may itself estimate the effect, as a trained model's does, up to an offset.
        identity = constant + scores - np.average(scores, weights=bins.counts)
        priors = [
            (constant, 0.0, 0.0, CONSTANT_PRIOR_WEIGHT),
            (identity, 0.5, 0.1, IDENTITY_PRIOR_WEIGHT),
        ]
        priors += [
            (constant, slope, cosine_scale, 1 / len(PRIOR_SCALES))
            for slope, cosine_scale in PRIOR_SCALES
        ]
        fits, log_evidences = [], []
        for prior_mean, slope, cosine_scale, weight in priors:
            design = (
                basis * slope * np.append([1, 0.3], cosine_scale / np.arange(1, COSINE_COUNT + 1))
            )
            hessian = (design.T * precision) @ design + np.eye(design.shape[1])
            gradient = (precision * (rates - prior_mean)) @ design
            coefficients = np.linalg.solve(hessian, gradient)
            deviance = precision @ (rates - prior_mean) ** 2 - gradient @ coefficients
            fits.append(prior_mean + design @ coefficients)
            log_evidences.append(
                np.log(weight) - (deviance + np.linalg.slogdet(hessian).logabsdet) / 2
            )
        fitted = np.average(
            fits, axis=0, weights=np.exp(np.subtract(log_evidences, max(log_evidences)))
        )
        monotonic = fit_isotonic(fitted * bins.counts, bins.counts)
        return bins.starts, monotonic.expand_values(monotonic.rates, len(fitted))


def _build_basis(scores: FloatArray, counts: FloatArray) -> FloatArray:
    """Return standardized columns: the winsorized score, its rank and cosines of the rank."""
    rank_fractions = compute_rank_fractions(counts)
    clipped = np.clip(scores, *np.interp([0.995, 0.005], rank_fractions, scores))
    basis = np.column_stack(
        [
            clipped,
            rank_fractions,
            np.cos(np.pi * np.outer(rank_fractions, range(2, COSINE_COUNT + 2))),
        ]
    )
    basis -= np.average(basis, axis=0, weights=counts)
    sd = np.sqrt(np.average(basis**2, axis=0, weights=counts))
    return np.asarray(basis / np.where(sd > 0, sd, 1))
