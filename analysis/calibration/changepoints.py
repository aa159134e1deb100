"""A piecewise-constant model of probability, for scores that contain a discrete rule."""

import math

import numpy as np

from ..arrays import FloatArray
from .bins import Bins

PRIOR_WEIGHT = 0.2  # relative to `GaussianPrior.weight`
EXPECTED_CHANGEPOINTS = 3


def fit_changepoint_model(bins: Bins) -> tuple[float, FloatArray]:
    """Return the log of weight times evidence, and each bin's posterior mean probability.

    A segment is a run of `bins` with one rate under the Jeffreys prior. The forward-backward
    algorithm sums over all segmentations to give each segment's posterior probability.
    """
    edge_count = len(bins.counts) + 1
    first, last = np.triu_indices(edge_count, 1)
    positives, totals = (
        np.append(0, np.cumsum(counts)) for counts in (bins.positives, bins.counts)
    )
    positives, totals = positives[last] - positives[first] + 0.5, totals[last] - totals[first] + 1
    hazard = min(0.5, EXPECTED_CHANGEPOINTS / edge_count)
    log_segment = np.full((edge_count, edge_count), -np.inf)
    log_segment[first, last] = (
        _compute_log_gamma(positives)
        + _compute_log_gamma(totals - positives)
        - _compute_log_gamma(totals)
        - np.log(np.pi)
        + (first > 0) * np.log(hazard)
        + (last - first - 1) * np.log1p(-hazard)
    )
    forward = _run_forward_pass(log_segment)
    backward = _run_forward_pass(log_segment[::-1, ::-1].T)[::-1]
    weighted_rates = (
        np.exp(forward[first] + log_segment[first, last] + backward[last] - forward[-1])
        * positives
        / totals
    )
    probabilities = np.cumsum(
        np.bincount(first, weighted_rates, edge_count)
        - np.bincount(last, weighted_rates, edge_count)
    )
    return math.log(PRIOR_WEIGHT) + forward[-1], probabilities[:-1]


def _run_forward_pass(log_segment: FloatArray) -> FloatArray:
    """Return the log of the total probability of the segmentations that end at each edge."""
    total = np.zeros(len(log_segment))
    for edge in range(1, len(log_segment)):
        total[edge] = np.logaddexp.reduce(total[:edge] + log_segment[:edge, edge])
    return total


def _compute_log_gamma(values: FloatArray) -> FloatArray:
    """Apply `math.lgamma` to `values`. Importing SciPy for it takes longer than a small build."""
    distinct, indices = np.unique(values, return_inverse=True)
    return np.array([*map(math.lgamma, distinct.tolist())])[indices]
