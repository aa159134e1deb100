"""Reshaping of a tracker's export into one row per run, seed and fold."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.analysis.arrays import FloatArray
from cutline.config.runs import RunsSettings
from cutline.errors import InputError
from cutline.io.parsers.cells import Cells, is_text
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

from .columns import (
    PARAMETER_PREFIX,
    SCORE_HINT,
    find_run_columns,
    match_column,
    read_text_column,
)

FOLD_COLUMN = re.compile(
    r"(?:metrics\.|user_attrs_)?(?P<before>.*?)(?<![a-z])(?:split|fold|pliegue)[ _-]?(?P<fold>\d+)"
    r"(?:_test(?=_))?(?P<after>.*)",
    re.IGNORECASE,
)
NAME_SUFFIXES = frozendict(
    seed=re.compile(r"[ _/.,-]+(?:seed|semilla)[ _=-]?(\d+)", re.IGNORECASE),
    fold=re.compile(r"[ _/.,-]+(?:fold|pliegue)[ _=-]?(\d+)", re.IGNORECASE),
)


def reshape_export(
    table: InputTable, runs: RunsSettings, metric: str | None
) -> tuple[InputTable, dict[str, str]]:
    """Return `table` with a row per seed and fold, and the name of each role's column."""
    unescaped = {  # MLflow escapes what a spreadsheet would read as a formula
        name: pc.replace_substring_regex(table.get_cells(name), "^'([-+=@])", r"\1")
        for name, cells in table.grid.columns.items()
        if is_text(cells) and pc.any(pc.starts_with(cells, "'")).as_py()
    }
    table = assign_columns(table, unescaped)
    fold_columns = {} if runs.fold or match_column(table, "fold") else find_fold_columns(table)
    # Give each per-fold metric a column, so that it is matched by name like any other.
    table = assign_columns(
        table, {name: table.get_cells(min(folds.values())) for name, folds in fold_columns.items()}
    )
    columns = find_run_columns(table, runs, metric)
    if "score" not in columns and not metric and len(fold_columns) == 1:
        [columns["score"]] = fold_columns
    if "score" in columns and (folds := select_fold_columns(table, fold_columns, columns["score"])):
        scores = read_fold_scores(table, folds)
        labels = pa.array([str(fold) for fold in folds] * table.row_count)
        table = assign_columns(
            table.repeat_rows(np.full(table.row_count, len(folds))),
            {columns["score"]: pa.array(scores.ravel()), "fold": labels},
        )
        columns["fold"] = "fold"
    return split_run_names(table, columns)


def assign_columns(table: InputTable, columns: Mapping[str, Cells]) -> InputTable:
    """Return `table` with `columns`, which have one cell per selected row, added or replaced."""
    if not columns:
        return table
    table = table.repeat_rows(np.ones(table.row_count, int))  # applies the row mask
    return replace(table, grid=replace(table.grid, columns={**table.grid.columns, **columns}))


def find_fold_columns(table: InputTable) -> dict[str, dict[int, str]]:
    """Map each validation metric that has a column per fold to those columns, by fold number."""
    columns: dict[str, dict[int, str]] = defaultdict(dict)
    for name in table.grid.columns:
        if (match := FOLD_COLUMN.fullmatch(name)) and not PARAMETER_PREFIX.match(name):
            parts = (part.strip(" _-/.") for part in match.group("before", "after"))
            columns["_".join(filter(None, parts)) or "score"][int(match["fold"])] = name
    return {
        metric: folds
        for metric, folds in columns.items()
        if len(folds) > 1 and "train" not in metric
    }


def select_fold_columns(
    table: InputTable, fold_columns: Mapping[str, dict[int, str]], score_column: str
) -> dict[int, str] | None:
    """Return the fold columns that are named as `score_column` is, or whose mean it holds."""
    if score_column in fold_columns:
        return fold_columns[score_column]
    for folds in fold_columns.values():
        try:
            means = read_fold_scores(table, folds).mean(axis=1)
        except InputError:  # not numeric, so not the folds of `score_column`
            continue
        scores = table.read_numbers(score_column, get_text(SCORE_HINT))
        is_known = np.isfinite(means + scores)
        if is_known.any() and np.allclose(means[is_known], scores[is_known], rtol=0.002, atol=0):
            return folds
    return None


def read_fold_scores(table: InputTable, folds: Mapping[int, str]) -> FloatArray:
    return np.column_stack(
        [table.read_numbers(name, get_text(SCORE_HINT)) for name in folds.values()]
    )


def split_run_names(
    table: InputTable, columns: dict[str, str]
) -> tuple[InputTable, dict[str, str]]:
    """Move the seed and fold out of names such as `dropout-seed0`, if most names have them."""
    for role, pattern in NAME_SUFFIXES.items():
        names = read_text_column(table, columns.get("idea"))
        matches = list(map(pattern.search, names))
        if sum(map(bool, matches)) <= len(names) / 2:
            continue
        cells = {columns["idea"]: pa.array([pattern.sub("", name) for name in names])}
        if role not in columns:
            cells[role] = pa.array([match and match[1] for match in matches])
        table, columns = assign_columns(table, cells), {role: role, **columns}
    return table, columns
