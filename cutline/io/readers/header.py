"""Detection of the header row among leading titles and notes, and column name normalization."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_high

from cutline.errors import InputError, format_quoted_list
from cutline.io import limits
from cutline.io.column_names import clean_name, normalize_name
from cutline.io.parsers.cells import EXTENDED_NULL_TOKENS

HEADER_SEARCH_ROW_COUNT = 100
UNNAMED_PREFIX = "unnamed column "
NUMERIC_PATTERN = r"[-+\d.,/:% ]+(?:[eE][-+]\d+)?"


@dataclass(frozen=True)
class Header:
    index: int
    names: list[str]  # without trailing blanks
    match_count: int  # number of expected names in `names`
    is_default_candidate: bool  # whether this row is also selected without expected names
    is_data_row: bool  # whether it resembles the following rows too closely to be a header

    def validate_not_data_row(self, table_name: str) -> None:
        if self.is_data_row:
            raise InputError(
                t"{table_name} has no header: the row that begins "
                t"{format_quoted_list(self.names[:3])} contains data, like the rows below it. "
                t"Add a first row that names the columns."
            )


def find_header(rows: Sequence[Sequence[object]], expected_names: Collection[str]) -> Header | None:
    """Return the row with the most `expected_names`, or else the first wide row of text."""
    cells = {index: [clean_name(cell) for cell in row] for index, row in enumerate(rows)}
    cells = {index: row for index, row in cells.items() if any(row)}
    if not cells:
        return None
    median_width = median_high(sum(map(bool, row)) for row in cells.values())
    text_row_indices = [index for index, row in cells.items() if is_mostly_text(row)]
    wide_row_indices = (
        index for index in text_row_indices if count_named_columns(cells[index]) >= median_width
    )
    default_index = next(
        wide_row_indices,
        max(
            text_row_indices,
            key=lambda index: count_named_columns(cells[index]),
            default=min(cells),
        ),
    )
    keys, match_counts = {normalize_name(name) for name in expected_names}, {}
    for index in (default_index, *cells):
        match_counts[index] = len(keys.intersection(map(normalize_name, cells[index])))
        if match_counts[default_index] == len(keys):
            break
    best_index = max(
        match_counts,
        key=lambda index: (
            match_counts[index],
            index == default_index,
            count_named_columns(cells[index]),
        ),
    )
    names = cells[best_index]
    following_rows = [row for index, row in cells.items() if index > best_index]
    if match_counts[best_index]:  # drop headers that repeat on each page
        following_rows = [row for row in following_rows if row != names]
    while not names[-1]:
        names.pop()
    return Header(
        best_index,
        names,
        match_counts[best_index],
        best_index == default_index,
        resembles_data_row(names, following_rows),
    )


def resembles_data_row(row: list[str], following_rows: list[list[str]]) -> bool:
    """Return whether each cell of `row` is consistent with its column in `following_rows`: a number
    among numbers, a level of a low-cardinality column, or text among distinct strings.
    """
    positional_names = ([str(first + index) for index in range(len(row))] for first in (0, 1))
    if len(following_rows) < 5 or row in positional_names:  # pandas' default column names
        return False
    has_evidence = False
    for cell, *column in zip(
        row,
        *(other_row for other_row in following_rows if len(other_row) >= len(row)),
        strict=False,
    ):
        non_blank_cells = [value for value in column if value.lower() not in EXTENDED_NULL_TOKENS]
        if cell.lower() in EXTENDED_NULL_TOKENS or not non_blank_cells:
            continue
        is_numeric = (
            sum(bool(re.fullmatch(NUMERIC_PATTERN, value)) for value in non_blank_cells)
            > len(non_blank_cells) / 2
        )
        is_consistent = (
            bool(re.fullmatch(NUMERIC_PATTERN, cell))
            if is_numeric
            else non_blank_cells.count(cell) > 2
        )
        if not is_consistent and (
            is_numeric or len(set(non_blank_cells)) <= min(len(non_blank_cells) / 2, 3)
        ):
            return False
        has_evidence |= is_consistent
    return has_evidence


def is_mostly_text(row: Sequence[str]) -> bool:
    """Return whether most cells of `row` are text, excluding notes like "Exported: 2026-01-31"."""
    non_blank_cells = [cell for cell in row if cell]
    numeric_count = sum(bool(re.fullmatch(NUMERIC_PATTERN, cell)) for cell in non_blank_cells)
    return numeric_count * 2 < len(non_blank_cells) and not non_blank_cells[0].endswith(":")


def count_named_columns(row: Sequence[str]) -> int:
    """Count the distinct names in `row`, including the blank index column of a saved DataFrame."""
    return len({cell for cell in row if cell}) + (not row[0] and all(row[1:]))


def normalize_column_names(header: Sequence[object], table_name: str) -> list[str]:
    """Clean the names in `header` and number the blank ones. Raise InputError on a duplicate."""
    limits.validate_shape(table_name, column_count=len(header))
    names, positions = [], dict[str, int]()
    for position, cell in enumerate(header, 1):
        name = clean_name(cell)
        if re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", name):
            name = f"{UNNAMED_PREFIX}{position}"
        if (first_position := positions.setdefault(name.casefold(), position)) != position:
            raise InputError(
                t'{table_name} has two columns named "{name}" '
                t"(columns {first_position} and {position}). Rename or delete one of them."
            )
        names.append(name)
    return names
