"""Measurements from externally computed scores, without row-level data."""

import math

import numpy as np

from ..arrays import FloatArray
from .measurement import Measurement


def measure_runs(scores: FloatArray) -> Measurement:
    """Build a measurement from `scores` of shape (seeds, folds), where higher is better.

    Folds serve as influence blocks. They share training rows, so their variance is inflated as in
    the corrected t-test of Nadeau and Bengio (2003). Seeds all reuse the same rows, so with one
    fold the sampling variance is unknown and `block_influence` is empty. NaN marks a missing run.

    >>> measure_runs(np.array([[0.7], [0.8]])).block_influence
    ()
    """
    is_present, fold_count = ~np.isnan(scores), scores.shape[1]
    seed_scores = tuple(np.nanmean(scores[is_present.any(axis=1)], axis=1).tolist())
    if fold_count == 1:
        return Measurement(
            seed_scores,
            granularity_variance=0.0,
            degrees_of_freedom=0.0,
            influence_scale=1.0,
            block_influence=(),
        )
    run_count = int(is_present.sum())
    scale = math.sqrt((1 / run_count + 1 / (fold_count - 1)) / run_count)
    deviations = tuple(np.nan_to_num(scores - np.nanmean(scores)).ravel().tolist())
    return Measurement(
        seed_scores,
        granularity_variance=0.0,
        degrees_of_freedom=run_count - 1.0,
        influence_scale=scale,
        block_influence=deviations,
    )
