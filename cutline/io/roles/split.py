"""Reading and validation of a user-supplied train, validation and test split."""

from string.templatelib import Template

import numpy as np

from cutline.analysis.arrays import BoolArray, IntArray, Split
from cutline.errors import InputError
from cutline.io.expressions.resolver import ColumnResolver
from cutline.io.parsers.cells import EXTENDED_NULL_TOKENS
from cutline.io.table.input_table import InputTable
from cutline.localization import Term, get_text
from cutline.schemas import Check

SPLIT_NAMES = frozendict(
    {
        name: split
        for split, names in {
            Split.TRAIN: "train training entrenamiento entreno treino",
            Split.VALIDATION: "validation valid val validate dev validacion validierung validacao",
            Split.TEST: "test testing holdout prueba pruebas teste",
        }.items()
        for name in names.split()
    }
)
MIN_CLASS_COUNT_TO_SPLIT = 5
MIN_CLASS_COUNT_TO_TRAIN = 10


def read_splits(table: InputTable, name: str) -> IntArray:
    """Return each row's `Split`, which is UNUSED where the cell is blank."""
    column = table.read_categories(name).drop_categories(EXTENDED_NULL_TOKENS)
    splits = []
    for code, key in enumerate(column.keys[: len(SPLIT_NAMES) + 1].to_pylist()):
        if key not in SPLIT_NAMES:
            row = int(np.argmax(column.codes == code))
            raise InputError(
                t'{table.describe_cell(name, row)}, which is not a split name. Write "train", '
                t'"validation" or "test". ({table.locate_setting("data.split")})'
            )
        splits.append(SPLIT_NAMES[key])
    return np.array([*splits, Split.UNUSED], np.int8)[column.codes]


def check_split(
    columns: ColumnResolver,
    labels: BoolArray,
    splits: IntArray | None,
    group_ids: IntArray | None,
    *,
    trains_model: bool,
) -> list[Check]:
    """Reject too few `labels` or unusable `splits`, and return warnings for lesser problems."""
    table = columns.table
    if splits is None:
        validate_class_counts(
            table, labels, MIN_CLASS_COUNT_TO_TRAIN if trains_model else MIN_CLASS_COUNT_TO_SPLIT
        )
        return []
    checks = check_split_column(
        table, table.resolve_column(table.settings.data.split or "", "data.split"), splits, labels
    )
    if columns.group and group_ids is not None:
        checks += check_group_overlap(table, columns.group, group_ids, splits)
    return checks


def check_split_column(
    table: InputTable, name: str, splits: IntArray, labels: BoolArray
) -> list[Check]:
    """Reject `splits` if a required split is absent or has too few cases of a class."""
    trains_model = not table.settings.data.score
    subject, location = get_text(t'"{name}" in {table.name}'), table.locate_setting("data.split")
    has_split = {split: bool((splits == split).any()) for split in Split}
    if not has_split[Split.TEST] and table.settings.prices:
        raise InputError(
            t'{subject} marks no labelled row as "test", and every figure comes from test rows. '
            t"Mark some, or remove data.split to let Cutline split the rows. ({location})"
        )
    if trains_model and not has_split[Split.TRAIN]:
        raise InputError(
            t'{subject} marks no labelled row as "train". Mark some, name a column of scores in '
            t"data.score, or remove data.split to let Cutline split the rows. ({location})"
        )
    if not trains_model and not has_split[Split.VALIDATION]:
        raise InputError(
            t'{subject} marks no labelled row as "validation". The threshold cannot be chosen on '
            t"rows that the model was trained on, nor on the test rows. Mark about half of the "
            t'test rows as "validation", or keep only the test rows in the file and remove '
            t"data.split. ({location})"
        )
    if trains_model:
        validate_class_counts(
            table,
            labels[splits == Split.TRAIN],
            MIN_CLASS_COUNT_TO_SPLIT,
            get_text(t"its train rows"),
        )
    if has_split[Split.VALIDATION]:
        validate_class_counts(
            table, labels[splits == Split.VALIDATION], 1, get_text(t"its validation rows")
        )
    test_labels = labels[splits == Split.TEST]
    is_single_class = len(test_labels) and test_labels.all() == test_labels.any()
    return (
        [Check("one_outcome_in_test", {"rows": len(test_labels)}, serious=True)]
        if is_single_class
        else []
    )


def validate_class_counts(
    table: InputTable, labels: BoolArray, min_count: int, scope: Template | str = t"its rows"
) -> None:
    positive_count = int(np.count_nonzero(labels))
    count, class_name = min(
        (positive_count, "positive"), (len(labels) - positive_count, "negative")
    )
    if count < min_count:
        raise InputError(
            t"{table.name} has too few {Term(class_name)} cases to split and measure: {count} "
            t"among {scope}; expected at least {min_count}. Add more labelled rows."
        )


def check_group_overlap(
    table: InputTable, group: str, group_ids: IntArray, splits: IntArray
) -> list[Check]:
    """Reject, or warn of, `splits` that assign one group to several splits."""
    has_group = np.zeros((len(Split), int(group_ids.max()) + 1), bool)
    has_group[splits, group_ids] = True
    if not (overlap_count := int(np.count_nonzero(has_group.sum(axis=0) > 1))):
        return []
    data = table.settings.data
    if data.group and not data.score:
        row = int(np.argmax((has_group.sum(axis=0) > 1)[group_ids]))
        raise InputError(
            t'{table.locate_row(row)}: {table.quote_cell(group, row)} in "{group}" is in more than '
            t"one split (data.split; {overlap_count:,} such groups in all), so the model would be "
            t"tested on groups that it was trained on. Keep each group in one split, or remove "
            t"data.split to let Cutline split the rows."
        )
    return [Check("groups_in_several_parts", {"column": group, "groups": overlap_count})]
