"""Separation of calendar effects on a trained model's scores from drift in the cases."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cutline.analysis.arrays import FloatArray

from .scored_batch import ScoredBatch

MIN_HISTORY_COVERAGE = 0.5  # share of the history's dates that a comparable batch spans


def score_with_history_dates(batch: ScoredBatch) -> FloatArray | None:
    """Score `batch` with its calendar features resampled from the history, or return None if it
    has none. The saved profile averages over all the history's dates, whereas a batch from one
    month gets that month's effect and the end of the trend in every score."""
    if (model := batch.model) is None:
        return None
    features, history = batch.table.features, model.schema.features
    calendar_columns = [
        str(name)
        for name, dates in features.select_dtypes("datetime").items()
        if compute_history_coverage(dates, pd.Series(history[str(name)].quantiles))
        < MIN_HISTORY_COVERAGE
    ]
    if not calendar_columns:
        return None
    levels = np.random.default_rng(0).random(len(features))
    features = features.copy()
    for name in calendar_columns:
        features[name] = history[name].compute_quantiles(levels)
    return model.predict_scores(replace(batch.table, features=features))


def compute_history_coverage(
    dates: pd.Series[pd.Timestamp], history: pd.Series[pd.Timestamp]
) -> float:
    """Return the share of `history` between the 5th and 95th percentiles of `dates`."""
    if dates.isna().all():
        return 1.0
    first, last = dates.quantile(np.array([0.05, 0.95]))  # type: ignore[misc]
    return float(history.dropna().between(first, last).mean())
