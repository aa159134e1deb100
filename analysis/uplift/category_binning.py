"""Binning of high-cardinality categorical columns by treatment effect."""

from dataclasses import replace

import numpy as np

from ..arrays import IntArray
from ..data.experiment import Experiment
from ..estimators.features import FeatureTable
from ..estimators.fitted_encoding import OneHotFeature

BIN_COUNT = 5
PRIOR_ROWS = 50  # pseudo-observations that shrink a rare category to the mean effect


def select_columns_to_bin(table: FeatureTable, rows: IntArray, max_width: int) -> list[str]:
    """Return the columns to bin, widest first, to reduce the encoded width to `max_width`."""
    widths = {
        name: np.count_nonzero(np.bincount(column[rows] + np.intp(1)))
        if column.dtype.kind == "i"
        else 1
        for name, column in table.items()
    }
    excess, names = sum(widths.values()) - max_width, []
    for name in sorted(widths, key=lambda name: -widths[name]):
        if excess > 0 and widths[name] > BIN_COUNT:
            excess -= widths[name] - BIN_COUNT
            names.append(name)
    return names


def fit_category_bins(codes: IntArray, experiment: Experiment, rows: IntArray) -> IntArray:
    """Return bin ids by `code + 1`, followed by the bin of an unseen category. Bins have similar
    sizes, and are ordered by their mean effect on `rows`. Learners must be fitted on other rows,
    or they overfit the bins' sampling noise.
    """
    subset, shifted_codes = experiment.select_rows(rows), codes.astype(np.intp) + 1
    aipw_scores, category_count = (
        subset.compute_aipw_scores(float(subset.outcomes.mean())),
        int(shifted_codes.max()) + 2,
    )
    counts = np.bincount(shifted_codes[rows], minlength=category_count)
    centered_effects = np.bincount(
        shifted_codes[rows], aipw_scores - aipw_scores.mean(), category_count
    ) / (counts + PRIOR_ROWS)
    order, bin_ids = np.argsort(centered_effects, kind="stable"), np.empty(category_count, np.int8)
    midpoints = np.cumsum(counts[order]) - counts[order] / 2
    bin_ids[order] = np.minimum(BIN_COUNT * midpoints // len(rows), BIN_COUNT - 1)
    return bin_ids


def compose_category_bins(feature: OneHotFeature, bin_ids: IntArray) -> OneHotFeature:
    """Return `feature`, which encodes bins, as a feature of the codes that `bin_ids` map."""
    index_by_bin = np.full(BIN_COUNT, -1)
    index_by_bin[feature.levels[:, 0]] = feature.column_indices
    indices = index_by_bin[bin_ids]
    return replace(
        feature,
        levels=np.arange(len(indices) - 2)[:, None],
        column_indices=indices[1:-1],
        missing_index=int(indices[0]),
        unseen_index=int(indices[-1]),
    )
