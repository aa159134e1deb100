"""Detection of scores in long format: one row per case and class, or case and tuning value."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray
from cutline.errors import InputError
from cutline.io.column_names import match_names
from cutline.io.expressions.resolver import read_times
from cutline.io.parsers.cells import factorize_cells
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

MIN_CASE_COUNT = 30
MIN_LABEL_CHANGES = 10  # labels that are sorted match across levels without being the same cases
MIN_CORRELATION_Z = 4  # of the scores of two levels, given the label
SUM_TOLERANCE = 0.011


def validate_one_row_per_case(
    table: InputTable, scores: Mapping[str, FloatArray], labels: BoolArray
) -> None:
    """Reject a column whose levels each contain the same cases. Rows are the same case if their
    `scores` sum to 1, or if their `labels` match and they share a key or have correlated scores.
    """
    data = table.settings.data
    if not scores or data.duplicates == "keep" or data.count:
        return
    excluded = {*scores, *match_names(data.label, table.grid.columns)}
    excluded.update(match_names(data.split, table.grid.columns) if data.split else ())
    for column, row_indices, has_shared_key in align_levels(table, excluded):
        aligned_labels = labels[row_indices]
        is_per_class = any(
            values.std() > 0 and (abs(values[row_indices].sum(axis=0) - 1) <= SUM_TOLERANCE).all()
            for values in scores.values()
        )
        has_same_labels = (aligned_labels == aligned_labels[0]).all() and (
            np.count_nonzero(np.diff(aligned_labels[0])) >= MIN_LABEL_CHANGES
        )
        is_per_model = has_same_labels and (
            has_shared_key
            or any(are_correlated(each[row_indices], aligned_labels[0]) for each in scores.values())
        )
        if not (is_per_class or is_per_model) or is_time_column(table, column):
            continue
        has_same_scores = all(
            (values[row_indices] == values[row_indices[0]]).all() for values in scores.values()
        )
        if has_same_scores and data.group:
            continue  # repeated observations of declared groups
        level_count, case_count = row_indices.shape
        cause = t"class" if is_per_class else t"tuning value or model"
        remedy = (
            get_text(t"the positive class")
            if is_per_class
            else get_text(t"the value that you will use")
        )
        raise InputError(
            t"{table.name} repeats the same {case_count:,} cases for each of the {level_count:,} "
            t'values of "{column}", as in a table with a row for each {cause}, so each case and '
            t"its score would count {level_count:,} times. Keep only the rows of {remedy}. If each "
            t'row is a separate case, add duplicates = "keep" under [data] in '
            t"{table.settings.source}."
        )


def are_correlated(level_scores: FloatArray, labels: BoolArray) -> bool:
    """Return whether two consecutive rows of the (level, case) matrix `level_scores` have a
    significant rank correlation within the classes of `labels`. Separate cases have none."""
    ranks = pd.DataFrame(level_scores.T).groupby(labels).rank(pct=True)
    residuals = (ranks - ranks.groupby(labels).transform("mean")).to_numpy()
    variances = (residuals**2).mean(axis=0)
    standard_errors = np.sqrt(variances[1:] * variances[:-1] / len(labels))
    covariances = (residuals[:, 1:] * residuals[:, :-1]).mean(axis=0)
    return bool((covariances > MIN_CORRELATION_Z * standard_errors + 1e-12).any())


def align_levels(
    table: InputTable, excluded: Collection[str]
) -> Iterator[tuple[str, IntArray, bool]]:
    """Yield each column with equally frequent levels, a (level, case) matrix of row indices, and
    whether a key aligned them.

    Cases are aligned by file order, and then by each column that could be their key.
    """
    balanced: dict[str, IntArray] = {}
    for name, cells in table.grid.columns.items():
        if name not in excluded:
            codes = factorize_cells(
                cells if table.row_mask is None else cells.filter(table.row_mask)
            )[1]
            counts = np.bincount(codes)
            if 1 < len(counts) < table.row_count and counts.min() == counts.max():
                balanced[name] = codes
    for name, codes in balanced.items():
        level_count = int(codes.max()) + 1
        if table.row_count < MIN_CASE_COUNT * level_count:
            continue
        yield name, np.argsort(codes, kind="stable").reshape(level_count, -1), False
        for keys in balanced.values():
            if keys.max() + 1 >= MIN_CASE_COUNT:
                row_indices = np.lexsort((keys, codes)).reshape(level_count, -1)
                if (keys[row_indices] == keys[row_indices[0]]).all():
                    yield name, row_indices, True


def is_time_column(table: InputTable, name: str) -> bool:
    """Return whether `name` is data.time or contains dates, which makes the table a panel."""
    with suppress(InputError):
        return (
            bool(match_names(table.settings.data.time or "", [name])) or read_times(table, name)[1]
        )
    return False
