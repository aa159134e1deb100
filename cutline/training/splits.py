"""Assignment of dataset rows to the training, validation and test splits."""

import numpy as np

from cutline.analysis.arrays import BoolArray, IntArray, Split
from cutline.analysis.estimators.folds import Sample, TooFewRowsError, create_folds
from cutline.analysis.estimators.splits import has_both_classes, purge_training_rows, split_rows
from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.io.roles.split import read_splits
from cutline.localization import Term, get_text
from cutline.schemas import Check

from .cross_fitting import CrossFitting, create_cross_fitting
lazy from .classifiers import is_model_frozen


def get_test_share(settings: Settings, dataset: Dataset) -> float:
    """Return the share of the rows that a single split tests."""
    return settings.split.test_share or (0.25 if is_trained_here(settings, dataset) else 0.5)


def is_trained_here(settings: Settings, dataset: Dataset) -> bool:
    return not (dataset.scores or is_model_frozen(settings))


def assign_cross_fitted_splits(settings: Settings, dataset: Dataset) -> tuple[IntArray, int]:
    """Return splits with no test rows, and the size that a single split's test part would have."""
    split_id = Split.TRAIN if is_trained_here(settings, dataset) else Split.VALIDATION
    test_size = round(get_test_share(settings, dataset) * dataset.row_count)
    return np.full(dataset.row_count, split_id, np.int8), max(test_size, 1)


def assign_splits(settings: Settings, dataset: Dataset) -> tuple[IntArray, tuple[Check, ...]]:
    """Return each row's split, and any warnings. Rows to be scored out of fold are TRAIN."""
    split, requires_training = settings.split, is_trained_here(settings, dataset)
    if dataset.splits is not None and not requires_training:
        return dataset.splits if dataset.scores else read_frozen_model_splits(settings, dataset), ()
    test_fraction = get_test_share(settings, dataset)
    has_holdout = requires_training and split.validation == "holdout"
    fractions = {
        Split.TRAIN if requires_training else Split.VALIDATION: 1
        - test_fraction
        - has_holdout * split.validation_share
    }
    if has_holdout:
        fractions[Split.VALIDATION] = split.validation_share

    if dataset.splits is None:
        fractions[Split.TEST] = test_fraction
        splits = split_sample_by_arm(
            create_sample(settings, dataset), dataset.treated, fractions, split.seed
        )
    elif (dataset.splits == Split.VALIDATION).any():
        splits = dataset.splits
        fractions[Split.VALIDATION] = split.validation_share
    else:
        splits = dataset.splits.copy()
        if has_holdout:
            is_train = splits == Split.TRAIN
            splits[is_train] = split_sample(
                create_sample(settings, dataset).select_rows(is_train), fractions, split.seed
            )

    for split_id in (Split.TEST, *fractions):
        if not has_both_classes(labels := dataset.labels[splits == split_id]):
            raise create_single_class_error(settings, dataset, split_id, len(labels))
    unused = splits == Split.UNUSED
    facts = {"rows": int(unused.sum()), "group": dataset.group_column, "time": settings.data.time}
    checks = (Check("groups_straddle_time", facts),) if unused.any() else ()
    splits, gap_checks = apply_label_delay(settings, dataset, splits)
    return splits, (*checks, *gap_checks)


def apply_label_delay(
    settings: Settings, dataset: Dataset, splits: IntArray
) -> tuple[IntArray, tuple[Check, ...]]:
    """Purge training rows within data.label_delay days of the later splits."""
    delay = settings.data.label_delay
    if not delay or dataset.timestamps is None or dataset.splits is not None:
        return splits, ()
    purged = purge_training_rows(splits, dataset.timestamps, delay)
    if not (purged_count := int((purged != splits).sum())):
        return splits, ()
    if not has_both_classes(dataset.labels[purged == Split.TRAIN]):
        raise InputError(
            t"A gap of label_delay = {delay:g} days before the evaluated rows leaves no training "
            t"rows of both outcomes in {dataset.name}. Add older rows, or lower split.test_share. "
            t"(data.label_delay in {settings.source})"
        )
    return purged, (Check("label_delay_gap", {"count": purged_count}),)


def get_model_cross_fitting(
    settings: Settings, dataset: Dataset, splits: IntArray
) -> CrossFitting | None:
    """Return the cross-fitting if the final model trains on every row, and else None."""
    return create_cross_fitting(settings, dataset) if (splits == Split.TRAIN).all() else None


def create_training_folds(
    settings: Settings, dataset: Dataset, splits: IntArray, fold_count: int
) -> list[IntArray]:
    """Return the final model's fold, which scores every non-training row. If `splits` has no
    VALIDATION rows, `fold_count` folds of the training rows follow it.
    """
    sample, is_train = create_sample(settings, dataset), splits == Split.TRAIN
    folds = [np.minimum(splits, np.int8(Split.VALIDATION))]
    if cross_fitting := get_model_cross_fitting(settings, dataset, splits):
        return folds + cross_fitting.model_folds
    if not (splits == Split.VALIDATION).any():
        try:
            folds += create_folds(sample, fold_count, seed=settings.split.seed, row_mask=is_train)
            is_validation = np.any([fold == Split.VALIDATION for fold in folds[1:]], axis=0)
            if not has_both_classes(sample.labels[is_validation]):
                raise TooFewRowsError
        except TooFewRowsError:
            raise create_fold_count_error(
                settings, dataset, sample.select_rows(is_train), fold_count, "split.folds"
            ) from None
    return folds


def read_frozen_model_splits(settings: Settings, dataset: Dataset) -> IntArray:
    """Return the splits of data.split unchanged. A frozen model may have seen the TRAIN rows."""
    table = dataset.columns.table
    splits = read_splits(table, table.resolve_column(settings.data.split or "", "data.split"))
    if not has_both_classes(dataset.labels[splits == Split.VALIDATION]):
        raise InputError(
            t'A frozen model needs rows of both outcomes marked "validation", since the threshold '
            t"cannot be chosen on rows that it was trained on. Mark about half of the test rows "
            t"so. (data.split in {settings.source})"
        )
    return splits


def create_sample(settings: Settings, dataset: Dataset) -> Sample:
    new_groups_only = settings.split.new_groups_only
    return Sample(
        dataset.labels,
        dataset.group_ids,
        dataset.timestamps,
        dataset.sample_weight,
        new_groups_only,
    )


def split_sample(sample: Sample, fractions: dict[Split, float], seed: int) -> IntArray:
    split_indices = split_rows(
        sample.labels,
        list(fractions.values()),
        seed=seed,
        group_ids=sample.disjoint_group_ids,
        timestamps=sample.timestamps,
    )
    return np.array([*fractions, Split.UNUSED], np.int8)[split_indices]


def split_sample_by_arm(
    sample: Sample, treated: BoolArray | None, fractions: dict[Split, float], seed: int
) -> IntArray:
    """Stratify by `treated`, so that every split has the full sample's average effect."""
    if treated is None or sample.group_ids is not None or sample.timestamps is not None:
        return split_sample(sample, fractions, seed)
    splits = np.empty(len(treated), np.int8)
    for arm in (treated, ~treated):
        splits[arm] = split_sample(sample.select_rows(arm), fractions, seed)
    return splits


def create_single_class_error(
    settings: Settings, dataset: Dataset, split_id: Split, row_count: int
) -> InputError:
    data, name = settings.data, split_id.name.lower()
    problem = (
        get_text(t"only one outcome among its {row_count:,} rows")
        if row_count
        else get_text(t"no rows")
    )
    if dataset.splits is not None:
        hint = get_text(
            t'Mark rows of both outcomes "{name}" in "{data.split}", or leave data.split out'
        )
    elif dataset.timestamps is not None:
        hint = get_text(
            t'Rows are divided in order of "{data.time}", and equal times stay together. '
            t"Change split.test_share, or leave data.time out"
        )
    elif dataset.group_ids is not None:
        hint = get_text(
            t'Rows with the same "{dataset.group_column}" stay together. '
            t"Add more groups with each outcome, or leave data.group out"
        )
    else:
        minority_count = count_minority_class(dataset.labels)
        hint = get_text(t"The rarer outcome has {minority_count:,} of the rows. Add more of them")
    return InputError(
        t"The {Term(name)} part of {dataset.name} has {problem}, and needs both. "
        t"{hint}. ([data] in {settings.source})"
    )


def create_fold_count_error(
    settings: Settings, dataset: Dataset, sample: Sample, fold_count: int, key: str
) -> InputError:
    group = None if sample.disjoint_group_ids is None else dataset.group_column
    constraints = [get_text(t' by "{name}"') for name in (group, settings.data.time) if name]
    minority_count = count_minority_class(sample.labels)
    return InputError(
        t"{len(sample.labels):,} rows, {minority_count:,} of them with the rarer outcome, cannot "
        t"be split{get_text(t' and').join(constraints)} into {fold_count} folds that each have "
        t"both outcomes. Use fewer folds, or add rows. ({key} in {settings.source})"
    )


def count_minority_class(labels: BoolArray) -> int:
    return int(np.bincount(labels, minlength=2).min())
