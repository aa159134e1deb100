"""Case identity across work lists: the holdout's members, and the cases of earlier lists."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cutline.analysis.arrays import BoolArray
from cutline.analysis.policy.holdout import Holdout
from cutline.errors import InputError
from cutline.io.outcomes.actions import read_list_actions
from cutline.io.outcomes.join import canonicalize_ids, normalize_ids
from cutline.io.outcomes.work_list import find_column, read_work_list
from cutline.io.parsers.cells import EXTENDED_NULL_TOKENS
from cutline.io.readers.formats import TableSource
from cutline.io.table.rows import read_ids
from cutline.reporting.i18n.translator import Translator

from .scored_batch import ScoredBatch

log = logging.getLogger("cutline")


def find_holdout_cases(batch: ScoredBatch, share: float, translator: Translator) -> BoolArray:
    """Return the mask of the control group. A case's key is its group, or else its id, or else its
    row number.
    """
    table, group = batch.table, batch.settings.data.group or batch.decision.group
    if isinstance(share, bool) or not isinstance(share, int | float) or not 0 < share <= 0.5:
        raise InputError(
            t"holdout must be a share above 0 and at most 0.5; got {share!r}. "
            t"Write a tenth as 0.1, or as 10% on the command line."
        )
    if batch.decision.review_desk:
        raise InputError(
            t"A holdout cannot be combined with [review]: reviewers choose whom to act on, so the "
            t"holdout would not be comparable with the treated cases. Remove one of the two."
        )
    source_table = table.columns.table
    keys = pd.Series("", range(table.row_count), "str") if table.ids is None else table.ids
    keys = canonicalize_ids(keys)
    if group_column := find_column(source_table, group):
        groups = source_table.read_categories(group_column).drop_categories(EXTENDED_NULL_TOKENS)
        group_keys = canonicalize_ids(pd.Series([*groups.keys.to_pylist(), ""], dtype="str"))
        keys = keys.where(groups.codes < 0, group_keys.take(groups.codes).set_axis(keys.index))
    elif group:
        raise InputError(
            t'{table.name} has no column "{group}", so a holdout could not keep the cases of one '
            t"group together. Add the column."
        )
    if unkeyed_count := int((keys == "").sum()):
        log.warning(translator("rank.holdout_without_id", n=unkeyed_count))
    return Holdout(share, batch.decision.holdout_salt).compute_mask(
        key or f"row {number}" for number, key in enumerate(keys.tolist(), start=1)
    )


def find_excluded_cases(
    batch: ScoredBatch,
    earlier_lists: Sequence[TableSource],
    translator: Translator,
    *,
    has_holdout: bool,
) -> BoolArray:
    """Return the mask of the cases that `earlier_lists` acted on or held out.

    Both arms of an earlier holdout are excluded, with its skipped cases if `has_holdout`.
    Otherwise only one arm would return to the new list, and bias the new comparison.
    """
    table, ids = batch.table, batch.table.ids
    if ids is None:
        raise InputError(
            t"--exclude matches cases by id, but {table.name} has no id column. Add one, and name "
            t"it in data.id."
        )
    is_excluded = np.zeros(table.row_count, bool)
    for source in earlier_lists:
        earlier = read_work_list(batch.settings, source, translator)
        if not (id_column := find_column(earlier.table, str(ids.name))):
            raise InputError(
                t'--exclude: {earlier.table.name} has no column "{ids.name}", so its cases cannot '
                t"be matched to those of {table.name}. Give a list that has this id."
            )
        actions = read_list_actions(earlier)
        is_used = actions.acted | actions.held_out
        if has_holdout and actions.held_out.any():
            is_used |= actions.selected
        earlier_keys, keys = normalize_ids(read_ids(earlier.table, id_column), ids)
        if not keys.isin(earlier_keys[earlier_keys != ""]).any():
            log.warning(translator("rank.exclude_no_match", file=earlier.table.name))
        is_excluded |= keys.isin(earlier_keys[is_used & (earlier_keys != "")]).to_numpy()
    return is_excluded
