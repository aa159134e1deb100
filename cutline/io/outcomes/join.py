"""The join of a work list to its outcomes, with counts of the rows that do not match."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cutline.analysis.arrays import BoolArray, IntArray
from cutline.errors import InputError
from cutline.localization import get_text

from ..dataset import Dataset
from ..table.rows import read_ids
from .work_list import EditedWorkList, find_column


@dataclass(frozen=True)
class JoinResult:
    row_indices: IntArray  # outcome row of each listed case, or -1
    unmatched_rows: BoolArray  # outcome rows that match no listed case
    conflict_count: int  # listed cases with both labels, which are left unlabeled


def join_outcomes(
    edited_list: EditedWorkList, outcomes: Dataset, id_name: str | None
) -> JoinResult:
    """Join on `id_name`, or on the list's row numbers if ids are missing or duplicated."""
    keys = select_join_keys(edited_list, outcomes, id_name)
    list_codes, outcome_codes, key_count = factorize_keys(*keys)
    usable = outcomes.is_labeled & (keys[1] != "").to_numpy()
    matched = usable & (np.bincount(list_codes, minlength=key_count) > 0)[outcome_codes]
    if outcomes.is_labeled.any() and not matched.any():
        raise InputError(
            t"No case of {outcomes.name} is in {edited_list.table.name}: their keys start with "
            t'"{keys[1].iloc[0]}" and "{keys[0].iloc[0]}" respectively. '
            t"Give the list that these outcomes belong to."
        )
    positives, negatives = (
        np.bincount(outcome_codes[matched & label_mask], minlength=key_count) > 0
        for label_mask in (outcomes.labels, ~outcomes.labels)
    )
    has_conflict, first_rows = positives & negatives, np.full(key_count, -1)
    matched_codes, first_indices = np.unique(outcome_codes[matched], return_index=True)
    first_rows[matched_codes] = np.flatnonzero(matched)[first_indices]
    if outcomes.amounts is not None:
        differs = matched & (outcomes.amounts != outcomes.amounts[first_rows[outcome_codes]])
        if differs.any():
            raise InputError(
                t'{outcomes.locate_row(int(differs.argmax()))}: "{keys[1].iloc[differs.argmax()]}" '
                t'has several amounts in "{outcomes.label_column}". Give one row per case, with '
                t"its total."
            )
    return JoinResult(
        np.where(has_conflict, -1, first_rows)[list_codes],
        outcomes.is_labeled & ~matched,
        int(has_conflict[list_codes].sum()),
    )


def factorize_keys(
    list_keys: pd.Series[str], outcome_keys: pd.Series[str]
) -> tuple[IntArray, IntArray, int]:
    """Return shared integer codes for `list_keys` and `outcome_keys`, and the number of codes."""
    codes, distinct = pd.factorize(pd.concat([list_keys, outcome_keys]))
    return codes[: len(list_keys)], codes[len(list_keys) :], len(distinct)


def select_join_keys(
    edited_list: EditedWorkList, outcomes: Dataset, id_name: str | None
) -> tuple[pd.Series[str], pd.Series[str]]:
    outcome_table, row_column = outcomes.columns.table, edited_list.find_column("row")
    outcome_id_column = find_column(outcome_table, id_name)
    outcome_row_column = find_column(outcome_table, row_column)
    ids = None
    if id_name and outcome_id_column:
        ids = list_keys, outcome_keys = normalize_ids(
            edited_list.read_ids(id_name), read_ids(outcome_table, outcome_id_column)
        )
        if not list_keys[list_keys != ""].duplicated().any():
            return list_keys, outcome_keys
    if row_column and outcome_row_column:
        list_keys, outcome_keys = normalize_ids(
            edited_list.read_ids(row_column), read_ids(outcome_table, outcome_row_column)
        )
        if ids:
            list_keys, outcome_keys = ids[0] + " " + list_keys, ids[1] + " " + outcome_keys
        if not list_keys.duplicated().any():
            return list_keys, outcome_keys
    if ids and (row_numbers := edited_list.read_numbers("row")) is not None:
        order = np.argsort(row_numbers)
        # The outcomes may be the ranked input table, in its original row order.
        if ids[0].iloc[order].tolist() == ids[1].tolist():
            return pd.Series(np.argsort(order)).astype(str), ids[1].index.to_series().astype(str)
    if ids:
        cause = get_text(
            t'"{ids[0][ids[0].duplicated() & (ids[0] != "")].iloc[0]}" is duplicated in column '
        )
        cause += get_text(t'"{id_name}" of {edited_list.table.name}')
    else:
        cause = (
            get_text(t'{outcomes.name} has no column "{id_name}"')
            if id_name
            else get_text(t"The list has no id")
        )
    raise InputError(
        t"{cause}, so the outcomes cannot be joined to the list. Give both files an id that names "
        t'one case, or copy the list\'s column "{edited_list.labels["row"]}" beside the outcomes.'
    )


def normalize_ids(
    list_keys: pd.Series[str], outcome_keys: pd.Series[str]
) -> tuple[pd.Series[str], pd.Series[str]]:
    """Undo a spreadsheet's reformatting of ids, unless that would merge distinct ids."""
    list_keys, outcome_keys = (
        replace_with_group(ids, r"^'(\s*[=+\-@＝＋－＠])") for ids in (list_keys, outcome_keys)
    )
    list_codes, _, key_count = factorize_keys(list_keys, outcome_keys)
    if list_codes.max() + 1 == key_count:  # every outcome id is in the list
        return list_keys, outcome_keys
    normalized = [canonicalize_ids(ids) for ids in (list_keys, outcome_keys)]
    if (
        normalized[0].nunique() < list_keys.nunique()
        or normalized[1].nunique() < outcome_keys.nunique()
    ):
        return list_keys, outcome_keys
    return normalized[0], normalized[1]


def canonicalize_ids(ids: pd.Series[str]) -> pd.Series[str]:
    """Lower-case `ids`, and reduce integers to their digits. The holdout hashes the result."""
    return replace_with_group(ids, r"^\+?0*(\d+)([.,]0)?$").str.lower()


def replace_with_group(ids: pd.Series[str], pattern: str) -> pd.Series[str]:
    """Replace each match of `pattern` with its first group. pandas would loop in Python."""
    cells = pc.replace_substring_regex(pa.array(ids, pa.large_string()), pattern, r"\1")
    return pd.Series(cells, ids.index, dtype="str")
