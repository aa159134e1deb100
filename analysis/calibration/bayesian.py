"""Monotonic calibration by Bayesian model averaging, and the thresholds that it implies."""

from dataclasses import dataclass, field
from functools import cached_property
from math import isqrt

import numpy as np

from ..arrays import FloatArray, IntArray
from .bins import Bins, aggregate_bins, compute_bin_starts, fit_isotonic
from .changepoints import fit_changepoint_model
from .logistic import fit_logistic_models

COARSE_BIN_COUNT = 80
MIN_ISOTONIC_WEIGHT = 0.1  # bounds the error if every model is misspecified
SHRINKAGE_ROW_COUNT = 100_000  # row count at which the models' weight is halved


@dataclass(frozen=True, eq=False)
class BayesianCalibrator:
    """A fit to distinct descending `scores` and their class counts, which may be fractional.

    >>> scores, positives = np.array([0.9, 0.6, 0.4, 0.1]), np.array([45.0, 30, 20, 5])
    >>> calibrator = BayesianCalibrator(scores, positives, 50 - positives)
    >>> calibrator.find_threshold_indices(np.array([0.01, 0.5, 0.99])).tolist()
    [4, 2, 0]
    """

    scores: FloatArray
    positives: FloatArray
    negatives: FloatArray
    # The result of `export_fit` on the same counts.
    saved_fit: FloatArray | None = field(default=None, kw_only=True)

    def find_threshold_indices(self, break_evens: FloatArray) -> IntArray:
        """Return the cost-minimizing number of scores to flag for each of `break_evens`."""
        if self._separating_index is not None:
            return np.full(len(break_evens), self._separating_index)
        starts, probabilities = self._posterior
        return np.asarray(np.append(starts, len(self.scores))).take(
            np.searchsorted(-probabilities, -break_evens)
        )

    def predict_probabilities(self, scores: FloatArray) -> FloatArray:
        """Return the probability of a positive at `scores`.

        It is nondecreasing, constant beyond the fitted scores, and consistent with
        `find_threshold_indices`.
        """
        if not (self.positives.any() or self.negatives.any()):
            return np.full(np.shape(scores), 0.5)
        starts, probabilities = self._posterior
        return np.interp(scores, get_bin_midpoints(self.scores, starts)[::-1], probabilities[::-1])

    def export_fit(self) -> FloatArray:
        """Return the fit as an array for `saved_fit`. It is independent of the prices."""
        return np.array(self._posterior, dtype=float)

    @cached_property
    def _separating_index(self) -> int | None:
        """The index with every positive and no negative above it, if there is one."""
        if not self.positives.any():
            return 0
        if not self.negatives.any():
            return len(self.scores)
        index = int(np.flatnonzero(self.positives != 0)[-1]) + 1
        return None if self.negatives[:index].any() else index

    @cached_property
    def _posterior(self) -> tuple[IntArray, FloatArray]:
        """The start index of each fine bin, and its nonincreasing probability."""
        if self.saved_fit is not None:
            return self.saved_fit[0].astype(np.intp), self.saved_fit[1]
        counts = self.positives + self.negatives
        fine_bins = aggregate_bins(
            self.positives, counts, compute_bin_starts(counts, max(2000, 8 * isqrt(len(counts))))
        )
        observed = fit_isotonic(fine_bins.positives, fine_bins.counts)
        bin_count = len(fine_bins.counts)
        fitted = _average_models(
            get_bin_midpoints(self.scores, fine_bins.starts), fine_bins, observed
        )
        model_weight = (1 - MIN_ISOTONIC_WEIGHT) / (1 + counts.sum() / SHRINKAGE_ROW_COUNT)
        probabilities = model_weight * fitted + (1 - model_weight) * observed.expand_values(
            observed.rates, bin_count
        )
        monotonic = fit_isotonic(probabilities * fine_bins.counts, fine_bins.counts)
        return fine_bins.starts, monotonic.expand_values(monotonic.rates, bin_count)


def _average_models(scores: FloatArray, fine_bins: Bins, observed: Bins) -> FloatArray:
    """Return the models' mean probability at `scores`, weighted by posterior probability."""
    # The largest isotonic drops are edges too, so that no bin spans a real changepoint.
    drops = observed.starts[1:][np.argsort(np.diff(observed.rates))[:COARSE_BIN_COUNT]]
    starts = np.union1d(compute_bin_starts(fine_bins.counts, COARSE_BIN_COUNT), drops)
    coarse_bins = aggregate_bins(fine_bins.positives, fine_bins.counts, starts)
    log_evidence, step_rates = fit_changepoint_model(coarse_bins)
    fits = [
        *fit_logistic_models(scores, fine_bins.counts, coarse_bins),
        (log_evidence, coarse_bins.expand_values(step_rates, len(scores))),
    ]
    log_evidences, probabilities = (np.array(column) for column in zip(*fits, strict=True))
    return np.asarray(
        np.average(probabilities, axis=0, weights=np.exp(log_evidences - log_evidences.max()))
    )


def get_bin_midpoints(scores: FloatArray, starts: IntArray) -> FloatArray:
    return np.asarray(scores[(starts + np.append(starts[1:], len(scores)) - 1) // 2])
