"""The default evaluation scheme: K-fold cross-fitting, or a rolling origin for ordered rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray, Split
from cutline.analysis.estimators.splits import has_both_classes, split_rows
from cutline.analysis.policy.predictions import Fold
from cutline.analysis.policy.rolling_origin import RollingOrigin, find_rolling_origin
from cutline.config import Settings
from cutline.io.dataset import Dataset

SINGLE_SPLIT_KEYS = frozenset({"test_share", "validation", "validation_share"})
FOLD_COUNTS = ((500_000, 2), (100_000, 3))  # (row count above which, default fold count)
WARM_UP_FOLD_COUNT = 3
MIN_UNNESTED_Z = 6  # of the correlation between score and target
MAX_NESTED_FOLD_COUNT = 10  # nesting takes a fit for each pair of folds
MIN_CLASS_ROWS = 10  # of each class per fold; with fewer, folds are stratified
MAX_FOLD_COUNT = 20  # of policies; each is fitted again at every slider position


@dataclass(frozen=True, eq=False)
class CrossFitting:
    """Folds of the policy, and of the model.

    Each of `model_folds` labels every row TRAIN, VALIDATION (scored) or UNUSED. Its last entries
    correspond to `cv`. A row that several of them score keeps the score of the last.
    """

    cv: list[Fold]
    model_folds: list[IntArray]
    rolling_origin: RollingOrigin | None = None

    @cached_property
    def test_rows(self) -> IntArray:
        return np.sort(np.concatenate([fold.test_rows for fold in self.cv]))

    def requires_nesting(self, scores: FloatArray, targets: FloatArray | BoolArray) -> bool:
        """Return whether the out-of-fold `scores` predict `targets` so weakly that sharing training
        rows matters. The scores that choose a fold's policy come from models that saw its test
        rows, so on noise they err in the same direction as those rows do."""
        if (
            self.rolling_origin
            or not 3 <= len(self.cv) <= MAX_NESTED_FOLD_COUNT
            or not np.ptp(scores)
        ):
            return False
        return bool(np.corrcoef(scores, targets)[0, 1] * np.sqrt(len(scores)) < MIN_UNNESTED_Z)

    @cached_property
    def pair_folds(self) -> dict[tuple[int, int], IntArray]:
        """For each pair of folds, the layout that scores both and trains on the rest."""
        pairs = combinations(enumerate(self.model_folds), 2)
        return {(i, j): np.maximum(first, second) for (i, first), (j, second) in pairs}

    def assemble_nested_scores(self, pair_scores: Sequence[FloatArray]) -> FloatArray:
        """Return, for each fold, scores of its validation rows by models that saw neither the row
        nor the fold. `pair_scores` correspond to `pair_folds`."""
        nested = np.empty((len(self.cv), len(self.model_folds[0])))
        for (pair, layout), scores in zip(self.pair_folds.items(), pair_scores, strict=True):
            for fold_id in pair:
                nested[fold_id, layout == Split.VALIDATION] = scores
        return nested

    def blend_out_of_fold(
        self,
        scores: FloatArray,
        fold_predictions: Sequence[FloatArray],
        fit_blend: Callable[[IntArray], Callable[[FloatArray], FloatArray]],
    ) -> dict[str, FloatArray]:
        """Rescore each fold's test rows with a blend that was fitted without them.

        `fold_predictions` ends with an array for each of `model_folds`: a row per scored row and a
        column per base learner. `fit_blend` fits to row numbers, and returns the blending function.
        The result has "scores" and, in a backtest, each origin's "origin_scores" on the test rows.
        """
        scores, origin_scores, count = scores.copy(), [], len(self.cv)
        if self.rolling_origin:  # the rows before the first origin take that origin's blend
            apply_blend, end = fit_blend(self.cv[0].validation_rows), len(self.model_folds) - count
            predictions_by_layout = fold_predictions[-len(self.model_folds) :]
            for position, layout in enumerate(self.model_folds[: end + 1]):
                scores[layout == Split.VALIDATION] = apply_blend(predictions_by_layout[position])
        folds = zip(self.cv, self.model_folds[-count:], fold_predictions[-count:], strict=True)
        for fold, layout, predictions in folds:
            fold_scores = np.full(len(scores), np.nan)
            fold_scores[layout == Split.VALIDATION] = fit_blend(fold.validation_rows)(predictions)
            scores[fold.test_rows] = fold_scores[fold.test_rows]
            origin_scores += [fold_scores[self.test_rows]] if self.rolling_origin else []
        return {"scores": scores} | (
            {"origin_scores": np.array(origin_scores)} if origin_scores else {}
        )


def create_cross_fitting(settings: Settings, dataset: Dataset) -> CrossFitting | None:
    """Return the folds, or None if `settings` name a single split or the table is too small."""
    split = settings.split
    if dataset.splits is not None or SINGLE_SPLIT_KEYS & split.model_fields_set:
        return None
    if dataset.timestamps is not None:
        keeps_groups_apart = split.new_groups_only and dataset.group_ids is not None
        return None if keeps_groups_apart else _create_backtest(settings, dataset)
    fold_count = min(split.folds, MAX_FOLD_COUNT)
    if "folds" not in split.model_fields_set:
        fold_count = next((n for rows, n in FOLD_COUNTS if dataset.row_count > rows), fold_count)
    all_rows = np.ones(dataset.row_count, bool)
    if not (layouts := _create_random_folds(dataset, all_rows, fold_count, split.seed)):
        return None
    cv = [
        Fold(np.flatnonzero(layout == Split.TRAIN), np.flatnonzero(layout == Split.VALIDATION))
        for layout in layouts
    ]
    return CrossFitting(cv, layouts)


def _create_backtest(settings: Settings, dataset: Dataset) -> CrossFitting | None:
    assert dataset.timestamps is not None
    backtest = find_rolling_origin(
        dataset.timestamps,
        dataset.labels,
        are_dates=dataset.has_dates,
        unit=settings.volume and settings.volume.period,
        label_delay=settings.data.label_delay or 0,
    )
    if backtest is None:
        return None
    known_masks = [backtest.select_known(origin) for origin in backtest.origins]
    # The first policy needs out-of-sample scores for rows that no earlier origin precedes.
    layouts = _create_random_folds(dataset, known_masks[0], WARM_UP_FOLD_COUNT, settings.split.seed)
    if not layouts:
        return None
    for position, (origin, is_known) in enumerate(zip(backtest.origins, known_masks, strict=True)):
        is_scored = dataset.timestamps >= origin if position else ~is_known
        layouts.append(_create_layout(is_known, is_scored))
    known_rows = map(np.flatnonzero, known_masks)
    return CrossFitting(
        list(map(Fold, known_rows, backtest.list_test_rows(), strict=True)), layouts, backtest
    )


def _create_random_folds(
    dataset: Dataset, row_mask: BoolArray, fold_count: int, seed: int
) -> list[IntArray]:
    """Divide the rows of `row_mask` into folds, with groups kept whole. Return no folds if one
    would be left with a single class to learn from.

    Stratifying by label tells each fold's policy its test rows' base rate, which flatters a policy
    near break-even. So only rare classes are stratified, and experiments: there unequal folds would
    shift each other's predicted effects, and so distort the pooled ranking.
    """
    fold_ids = np.full(dataset.row_count, -1, np.int8)
    minority_count = np.bincount(dataset.labels[row_mask], minlength=2).min()
    is_stratified = dataset.treated is not None or minority_count < MIN_CLASS_ROWS * fold_count
    classes, strata = dataset.labels & is_stratified, [row_mask]
    if dataset.treated is not None and dataset.group_ids is None:
        strata = [row_mask & dataset.treated, row_mask & ~dataset.treated]
    if not is_stratified and dataset.group_ids is None:  # as scikit-learn's shuffled KFold
        rows = np.random.RandomState(seed).permutation(np.flatnonzero(row_mask))
        for fold_id, fold_rows in enumerate(np.array_split(rows, fold_count)):
            fold_ids[fold_rows] = fold_id
        strata = []
    for stratum in strata:
        group_ids = None if dataset.group_ids is None else dataset.group_ids[stratum]
        fold_ids[stratum] = split_rows(
            classes[stratum], [1] * fold_count, seed=seed, group_ids=group_ids
        )
    layouts = []
    for fold_id in range(fold_count):
        is_scored = fold_ids == fold_id
        if not has_both_classes(dataset.labels[is_train := row_mask & ~is_scored]):
            return []
        if is_scored.any():
            layouts.append(_create_layout(is_train, is_scored))
    return layouts


def _create_layout(is_train: BoolArray, is_scored: BoolArray) -> IntArray:
    layout = np.full(len(is_train), Split.UNUSED, np.int8)
    layout[is_train], layout[is_scored] = Split.TRAIN, Split.VALIDATION
    return layout
