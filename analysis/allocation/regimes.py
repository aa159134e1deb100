"""Clustering of a sampled table's periods into regimes, such as quiet days and bursts.

Sampled periods vary more than complete ones, so they cannot be allocated one by one. Their true
variation is estimated from all of them together, as a mixture of Poisson counts.
"""

import numpy as np

from ..arrays import FloatArray
from ..data.curve import ThresholdCurve
from ..data.periods import Periods

# Tuned on simulated tables. Six to ten regimes perform about equally.
REGIME_COUNT = 8
MIN_ROWS_PER_PERIOD = 3  # with fewer, regimes are not identified and gains are up to 13% too high
EM_ITERATIONS = 20
MAX_PRIOR_PERIODS = 2  # average periods in each regime's prior, so that noise creates no regime
MAX_PRIOR_ROWS = 150  # caps that prior where single periods are informative
TOP_BIN_ROWS = 0.1  # rows per period in the top score bin; each next bin is three times as deep


def fit_poisson_mixture(curve: ThresholdCurve, periods: Periods) -> FloatArray:
    """Return the probability that each period (row) is in each regime (column), from scores."""
    counts, exposures = _count_rows_by_bin(curve, periods), periods.fractions
    mean_rates = counts.sum(axis=0) / exposures.sum()
    intensity = counts @ mean_rates**-0.5 / np.maximum(exposures, 1e-12)  # top bins weigh most
    ranks = np.argsort(np.argsort(intensity, kind="stable"))
    posterior = np.eye(REGIME_COUNT)[ranks * REGIME_COUNT // len(ranks)]
    prior_weight = min(MAX_PRIOR_PERIODS, MAX_PRIOR_ROWS / mean_rates.sum())
    for _ in range(EM_ITERATIONS):
        regime_exposures = exposures @ posterior
        rates = posterior.T @ counts + prior_weight * mean_rates
        rates /= (regime_exposures + prior_weight)[:, None]
        log_joint = counts @ np.log(rates).T - np.outer(exposures, rates.sum(axis=1))
        log_joint += np.log(regime_exposures + 1e-12)
        posterior = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
        posterior /= posterior.sum(axis=1, keepdims=True)
    posterior = posterior[:, exposures @ posterior > 0.01 * exposures.max()] + 1e-12
    return np.asarray(posterior / posterior.sum(axis=1, keepdims=True))


def _count_rows_by_bin(curve: ThresholdCurve, periods: Periods) -> FloatArray:
    """Count each period's rows in rank bins that are narrowest at the top."""
    period_count, tie_sizes = len(periods.fractions), np.bincount(curve.rank_index)
    bin_edges = TOP_BIN_ROWS * period_count * 3.0 ** np.arange(20)
    bin_ids = np.searchsorted(bin_edges, np.cumsum(tie_sizes) - tie_sizes / 2)
    bin_ids = np.cumsum(np.append(0, np.diff(bin_ids) > 0))  # drops empty bins
    bin_count = bin_ids[-1] + 1
    cell_ids = periods.period_ids.astype(np.intp) * bin_count + bin_ids[curve.rank_index]
    counts = np.bincount(cell_ids, minlength=period_count * bin_count)
    return counts.reshape(period_count, bin_count).astype(float)
