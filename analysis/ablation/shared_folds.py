"""Cross-validation folds shared by all models of an ablation, and fitting on one fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import FloatArray, IntArray, Split
from ..estimators.blending import BlendedClassifier, fit_blend
from ..estimators.features import FeatureTable
from ..estimators.fitting import EstimatorSpec, FitResult, Response, fit_fold
from ..estimators.folds import Sample, TooFewRowsError, create_folds
from ..estimators.splits import has_both_classes, purge_training_rows
from .blocks import InfluenceBlocks, create_influence_blocks

# Each response on the fold's VALIDATION rows, and "inner": out-of-fold scores of its TRAIN rows.
type FoldOutputs = Mapping[str, FloatArray]

INNER_FOLD_COUNT = 3
PRICED_SEED_COUNT = 2  # seeds reuse the same rows, so more would add little precision


@dataclass(frozen=True, eq=False)
class SharedFolds:
    """The folds on which every model is measured, so that comparisons are paired."""

    sample: Sample
    seeds: IntArray  # the seed of each fold
    splits: IntArray  # `Split` values, with shape (folds, rows)

    def get_rows(self, fold: int, split: Split = Split.VALIDATION) -> IntArray:
        return np.flatnonzero(self.splits[fold] == split)

    @cached_property
    def blocks(self) -> InfluenceBlocks:
        return create_influence_blocks(self.sample, (self.splits == Split.VALIDATION).any(axis=0))

    @cached_property
    def first_seed_folds(self) -> SharedFolds:
        """The folds of the first `PRICED_SEED_COUNT` seeds, for a cost that is not the metric."""
        fold_count = np.isin(self.seeds, list(dict.fromkeys(self.seeds))[:PRICED_SEED_COUNT]).sum()
        return SharedFolds(self.sample, self.seeds[:fold_count], self.splits[:fold_count])


def create_shared_folds(
    sample: Sample, seeds: Sequence[int], fold_count: int, label_delay: float | None = None
) -> SharedFolds:
    """Create each seed's folds, skipping time-based folds whose validation rows have one class.

    `label_delay` is the gap between training and validation rows, in the sample's time unit.
    """
    seed_folds = []
    for seed in seeds:
        folds = create_folds(sample, fold_count, seed=seed)
        if label_delay and sample.timestamps is not None:
            purged = (purge_training_rows(fold, sample.timestamps, label_delay) for fold in folds)
            folds = [fold for fold in purged if has_enough_training_rows(sample, fold)]
        valid_folds = [
            fold for fold in folds if has_both_classes(sample.labels[fold == Split.VALIDATION])
        ]
        if not valid_folds or (len(valid_folds) < fold_count and sample.timestamps is None):
            raise TooFewRowsError
        seed_folds += [(seed, fold) for fold in valid_folds]
    return SharedFolds(sample, *map(np.array, zip(*seed_folds, strict=True)))


def has_enough_training_rows(sample: Sample, fold: IntArray) -> bool:
    """Return whether the training rows have both classes, and number at least half the validation
    rows.
    """
    labels = sample.labels[fold == Split.TRAIN]
    return has_both_classes(labels) and 2 * len(labels) >= int((fold == Split.VALIDATION).sum())


def fit_shared_fold(
    learner: EstimatorSpec | BlendedClassifier,
    table: FeatureTable,
    shared_folds: SharedFolds,
    fold_index: int,
    *,
    responses: Sequence[Response],
    with_inner_cv: bool = False,
) -> tuple[FoldOutputs, bool]:
    """Fit `learner` on one fold. Return its outputs and whether every fit converged.

    `with_inner_cv` adds out-of-fold scores of the training rows, for threshold selection. In-sample
    scores are unusable for that: a random forest's are nearly perfect.
    """
    sample, fold, seed = (
        shared_folds.sample,
        shared_folds.splits[fold_index],
        int(shared_folds.seeds[fold_index]),
    )

    def fit_split(splits: IntArray, requested: Sequence[Response]) -> FitResult:
        if isinstance(learner, BlendedClassifier):
            return fit_blend(learner, table, sample, splits, seed=seed, responses=requested)
        return fit_fold(learner, table, sample, splits, seed=seed, responses=requested)

    fits = [fit_split(fold, responses)]
    outputs = {str(name): values for name, values in fits[0].responses.items()}
    if with_inner_cv:
        scores = np.full(len(fold), np.nan)
        for inner_fold in create_folds(
            sample, INNER_FOLD_COUNT, seed=seed, row_mask=fold == Split.TRAIN
        ):
            fits.append(fit_split(inner_fold, ["score"]))
            scores[inner_fold == Split.VALIDATION] = fits[-1].responses["score"]
        outputs["inner"] = scores[fold == Split.TRAIN]
    return outputs, all(fold_fit.converged for fold_fit in fits)
