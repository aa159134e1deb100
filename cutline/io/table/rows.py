"""Opening of a table, and exclusion of blank, footer and duplicate rows."""

import numpy as np
import pandas as pd
import pyarrow as pa

from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.column_names import match_names
from cutline.io.parsers.cells import (
    cast_to_text,
    is_text,
    match_regex,
    to_float_array,
    trim_whitespace,
)
from cutline.io.readers.formats import TableSource, read_grid
from cutline.schemas import Check

from .identifiers import Identifier, find_duplicate_rows
from .input_table import InputTable
from .sentinels import mask_sentinels

MAX_DUPLICATE_SHARE = 0.02


def open_table(settings: Settings, source: TableSource, expected_names: list[str]) -> InputTable:
    """Read `source`, exclude its blank and footer rows, and mask the declared sentinels."""
    grid = read_grid(source, settings.data, expected_names)
    is_blank = grid.find_blank_rows()
    is_footer = np.zeros(grid.row_count, bool)
    is_footer[grid.find_footer_rows(is_blank)] = True
    table = (
        InputTable(grid, settings)
        .exclude_rows(is_blank, None)
        .exclude_rows(is_footer[~is_blank], "footer")
    )
    if not table.row_count:
        raise InputError(t"{table.name} has no rows of data under its header.")
    return mask_sentinels(table)


def deduplicate_rows(
    table: InputTable, identifier: Identifier | None, *, strict: bool = True
) -> InputTable:
    """Apply data.duplicates. If it is unset, drop identical rows with the same `identifier` up to
    MAX_DUPLICATE_SHARE. Above that, raise InputError if `strict`, and otherwise keep them.
    """
    setting = table.settings.data.duplicates
    if setting == "drop":
        return table.exclude_rows(find_duplicate_rows(table, None), "duplicate")
    if setting == "keep" or not (identifier and identifier.has_repeats):
        return table
    is_duplicate = find_duplicate_rows(table, identifier.name)
    duplicate_count = int(is_duplicate.sum())
    if duplicate_count <= max(1, MAX_DUPLICATE_SHARE * table.row_count):
        return table.exclude_rows(is_duplicate, "duplicate")
    if not strict:
        return table
    first_position = table.format_row_position(int(is_duplicate.argmax()))
    raise InputError(
        t"{table.name}: {duplicate_count:,} of {table.row_count:,} rows are identical to an "
        t'earlier row, "{identifier.name}" included (first at {first_position}). '
        t'If each row is a case, as in monthly snapshots, add duplicates = "keep" under [data] in '
        t'{table.settings.source}. If they were exported twice, add duplicates = "drop".'
    )


def read_ids(table: InputTable, name: str) -> pd.Series[str]:
    validate_key_precision(table, name)
    text = trim_whitespace(cast_to_text(table.get_cells(name))).fill_null("")
    return pd.Series(pd.array(text, dtype="str"), name=name)


def validate_key_precision(table: InputTable, name: str) -> None:
    """Raise InputError if keys in column `name` were rounded to float64 or to Excel's 15 digits."""
    cells = table.get_cells(name)
    if pa.types.is_floating(cells.type):
        magnitudes = np.abs(to_float_array(cells))
        is_long = magnitudes >= 1e15
        is_rounded = (magnitudes > 2**53) | (
            is_long & (is_long.sum() >= 10) & (magnitudes[is_long] % 10 == 0).all()
        )
    elif is_text(cells):
        is_rounded = match_regex(cells.fill_null(""), r"^\s*\d[.,]\d+[eE]\+(1[1-9]|[23]\d)\s*$")
    else:
        return
    if is_rounded.any() and not match_names(name, table.settings.data.drop):
        raise InputError(
            t"{table.describe_cell(name, int(is_rounded.argmax()))}, a long key that has lost "
            t"its last digits by being stored as a number, so it may identify another case. "
            t"Export the column again as text, or list it in data.drop."
        )


def build_row_checks(table: InputTable) -> list[Check]:
    """Return the data checks for the excluded rows and short rows of `table`."""
    checks, total_row_count = [], table.row_count + sum(table.excluded_counts.values())
    for reason, count in table.excluded_counts.items():
        # Unlabeled rows, and rows outside an experiment's arms, are rarely missing at random.
        is_serious = count > total_row_count * {"unlabelled": 0.5, "no_arm": 0.1}.get(reason, 1)
        checks.append(
            Check(f"set_aside_{reason}", {"count": count, "rows": total_row_count}, is_serious)
        )
    if short_row_count := sum(
        table.row_mask is None or bool(table.row_mask[row]) for row in table.grid.short_rows
    ):
        checks.append(Check("short_rows", {"count": short_row_count}))
    return checks
