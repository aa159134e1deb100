"""The assigned and the executed action of each listed case."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray
from cutline.errors import InputError
from cutline.localization import get_text

from ..table.input_table import InputTable
from .work_list import RESTORE_HINT, EditedWorkList, find_column, parse_flags

YES_NO_HINT = t"Write yes where the team acted, and no where it did not."


@dataclass(frozen=True)
class RecordedActions:
    selected: BoolArray
    held_out: BoolArray
    acted: BoolArray
    reviewed: BoolArray


def read_actions(
    edited_list: EditedWorkList,
    outcomes: InputTable,
    row_indices: IntArray,
    queue_ids: IntArray | None,
) -> RecordedActions:
    """Read the executed actions from the column `act`, or from `done` in either table.

    `row_indices` gives each case's row in `outcomes`. Within each of `queue_ids`, `rank` selected a
    prefix of the ranking.
    """
    reviewed = edited_list.match_label("act", "review")
    marked = edited_list.read_flags("act", get_text(YES_NO_HINT), exempt=reviewed)
    held_out = edited_list.read_flags("holdout", get_text(RESTORE_HINT))
    ranks = edited_list.read_numbers("rank")
    if edited_list.find_column("holdout") and (arm := edited_list.find_column("arm")):
        selected = edited_list.match_label("arm", "treated")
        blank = edited_list.table.read_categories(arm).codes < 0
        if (invalid := ~(selected | blank | edited_list.match_label("arm", "control"))).any():
            cell = edited_list.table.describe_cell(arm, int(invalid.argmax()))
            arms = get_text(
                t'"{edited_list.labels["treated"]}" nor "{edited_list.labels["control"]}"'
            )
            raise InputError(t"{cell}, which is neither {arms}. {RESTORE_HINT}")
    elif ranks is not None and queue_ids is not None:
        selected = infer_selected_rows(
            np.where(held_out | reviewed, 0, 2 * marked - 1), ranks, queue_ids
        )
        selected &= ~(held_out | reviewed)
    else:
        selected = marked & ~held_out
    acted = marked
    for table, table_rows in (
        (edited_list.table, np.arange(len(row_indices))),
        (outcomes, row_indices),
    ):
        done = _read_done_column(edited_list, table, table_rows, reviewed)
        acted = np.where(np.isnan(done), acted, done == 1)
    return RecordedActions(selected, held_out, acted, reviewed)


def read_list_actions(edited_list: EditedWorkList) -> RecordedActions:
    """Read the actions that `edited_list` itself records, without outcomes."""
    table = edited_list.table
    return read_actions(edited_list, table, np.arange(table.row_count), None)


def infer_selected_rows(votes: IntArray, ranks: FloatArray, queue_ids: IntArray) -> BoolArray:
    """Return the mask of each queue's prefix of `ranks` that the fewest `votes` contradict."""
    cells = pd.DataFrame({"vote": votes, "rank": ranks, "queue": queue_ids}).sort_values("rank")
    running_votes = cells.groupby("queue").vote.cumsum()
    max_votes = running_votes.groupby(cells.queue).transform("max")
    last_rank = (
        cells["rank"]
        .where((running_votes == max_votes) & (max_votes > 0))
        .groupby(cells.queue)
        .transform("max")
    )
    return (cells["rank"] <= last_rank).sort_index().to_numpy(copy=True)


def _read_done_column(
    edited_list: EditedWorkList, table: InputTable, row_indices: IntArray, reviewed: BoolArray
) -> FloatArray:
    """Return each case's `done` as 1, 0 or NaN. A blank cell is 0 if any case that was not
    `reviewed` is marked yes.
    """
    name = find_column(table, edited_list.labels["done"]) or find_column(table, "done")
    if name is None:
        return np.full(len(row_indices), np.nan)
    cells = parse_flags(
        table, name, get_text(YES_NO_HINT), exempt=table.read_categories(name).codes < 0
    )
    flags: FloatArray = np.append(cells, np.nan)[row_indices]
    if (flags[~reviewed] == 1).any():
        flags[np.isnan(flags) & (row_indices >= 0)] = 0
    return flags
