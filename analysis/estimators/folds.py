"""Cross-validation folds, as arrays that mark each row TRAIN, VALIDATION or UNUSED."""

from dataclasses import dataclass

import numpy as np
lazy from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from ..arrays import BoolArray, FloatArray, IntArray, Split
from .splits import enforce_disjoint_groups, has_both_classes, split_rows

# StratifiedGroupKFold loops over groups. Above this count, random assignment balances as well.
MAX_STRATIFIED_GROUPS = 2_000


class TooFewRowsError(ValueError):
    """The rows cannot be split so that every fold has both classes."""


@dataclass(frozen=True)
class Sample:
    """Labels with the group IDs, timestamps and weights that a split must respect."""

    labels: BoolArray
    group_ids: IntArray | None = None
    timestamps: FloatArray | None = None
    sample_weight: FloatArray | None = None
    new_groups_only: bool = False

    @property
    def disjoint_group_ids(self) -> IntArray | None:
        """Groups that must not span splits. Time splits allow it unless `new_groups_only`, because
        customers also return in production.
        """
        return self.group_ids if self.timestamps is None or self.new_groups_only else None

    def select_rows(self, rows: BoolArray | IntArray | slice) -> Sample:
        return Sample(
            self.labels[rows],
            None if self.group_ids is None else self.group_ids[rows],
            None if self.timestamps is None else self.timestamps[rows],
            None if self.sample_weight is None else self.sample_weight[rows],
            self.new_groups_only,
        )

    def subsample_rows(self, max_rows: int, seed: int) -> IntArray:
        """Return at most `max_rows` sorted row indices, up to half from the minority class."""
        rng = np.random.default_rng(seed)
        minority_rows, majority_rows = sorted(
            map(np.flatnonzero, (self.labels, ~self.labels)), key=len
        )
        if len(self.labels) > max_rows:
            minority_rows = rng.permutation(minority_rows)[: max_rows // 2]
            majority_rows = rng.permutation(majority_rows)[: max_rows - len(minority_rows)]
        return np.sort(np.append(minority_rows, majority_rows))


def create_folds(
    sample: Sample, fold_count: int, *, seed: int, row_mask: BoolArray | None = None
) -> list[IntArray]:
    """Return `fold_count` folds over `row_mask`, each with both classes in its TRAIN rows.

    With timestamps, training rows precede validation rows, so the earliest rows are never scored.
    Time folds whose training rows have one class are skipped.
    """
    rows = np.arange(len(sample.labels)) if row_mask is None else np.flatnonzero(row_mask)
    subset = sample.select_rows(rows)
    if not has_both_classes(subset.labels):
        raise TooFewRowsError
    if subset.timestamps is not None:
        subset_folds = create_time_series_folds(subset, subset.timestamps, fold_count, seed)
    else:
        fold_ids = assign_stratified_folds(subset, fold_count, seed)
        subset_folds = [(fold_ids == fold).astype(np.int8) for fold in range(fold_count)]
    folds: list[IntArray] = []
    for subset_fold in subset_folds:
        if not has_both_classes(subset.labels[subset_fold == Split.TRAIN]):
            if subset.timestamps is None:
                raise TooFewRowsError
        elif (subset_fold == Split.VALIDATION).any():
            folds.append(np.full(len(sample.labels), Split.UNUSED, np.int8))
            folds[-1][rows] = subset_fold
    if not folds:
        raise TooFewRowsError
    return folds


def assign_stratified_folds(sample: Sample, fold_count: int, seed: int) -> IntArray:
    """Return each row's validation fold, using scikit-learn's splitters for reproducibility."""
    labels, group_ids = sample.labels, sample.group_ids
    if group_ids is not None and np.count_nonzero(np.bincount(group_ids)) > MAX_STRATIFIED_GROUPS:
        return split_rows(labels, [1] * fold_count, seed=seed, group_ids=group_ids)
    if np.bincount(labels).min() < fold_count:
        raise TooFewRowsError
    if group_ids is not None and np.count_nonzero(np.bincount(group_ids)) < fold_count:
        raise TooFewRowsError
    splitter = StratifiedKFold if group_ids is None else StratifiedGroupKFold
    splits = splitter(fold_count, shuffle=True, random_state=seed).split(labels, labels, group_ids)
    fold_ids = np.empty(len(labels), np.int8)
    for fold, (_, validation_rows) in enumerate(splits):
        fold_ids[validation_rows] = fold
    return fold_ids


def create_time_series_folds(
    sample: Sample, timestamps: FloatArray, fold_count: int, seed: int
) -> list[IntArray]:
    """Return TimeSeriesSplit's folds, with boundaries moved to keep equal timestamps together."""
    fold_size = len(timestamps) // (fold_count + 1)
    period = split_rows(
        sample.labels,
        [len(timestamps) - fold_count * fold_size] + [fold_size] * fold_count,
        seed=seed,
        timestamps=timestamps,
    )
    rng = np.random.default_rng(seed)
    subset_folds = []
    for validation_period in range(1, fold_count + 1):
        subset_fold: IntArray = np.where(
            period > validation_period, Split.UNUSED, period == validation_period
        ).astype(np.int8)
        if sample.disjoint_group_ids is not None:
            subset_fold = enforce_disjoint_groups(subset_fold, sample.disjoint_group_ids, rng)
        subset_folds.append(subset_fold)
    return subset_folds
