"""`CellGrid`: the named, unparsed columns of a table, with their source locations."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cutline.analysis.arrays import BoolArray
from cutline.io.column_names import normalize_name
from cutline.io.parsers.cells import Cells, cast_to_text, find_blank_cells

TOTALS_PATTERN = re.compile(
    r"(grand|sub)?total(s|es|general)?:?|sum(a|me)?:?|gesamt(summe|ergebnis)?:?"
)


@dataclass
class CellGrid:
    """Mutable: `InputTable.release_parsed_text` replaces entries of `columns`."""

    name: str
    columns: dict[str, Cells]
    locate_row: Callable[[int], str]  # row index -> "line 12"
    separator: str | None = None  # set for delimited text
    sheet: str | None = None  # set for a workbook with several sheets
    has_uncalculated_cells: bool = False  # whether any cell is UNCALCULATED_MARKER
    short_rows: dict[int, int] = field(default_factory=dict)  # row index -> field count
    sha256: str = ""  # of the file, or of a DataFrame's cells
    # The first rows of each column, kept after its text is released.
    head_columns: dict[str, Cells] = field(default_factory=dict)
    series: Mapping[str, pd.Series[Any]] = frozendict()  # the source DataFrame's columns

    def __post_init__(self) -> None:
        self.head_columns.update({name: cells[:500] for name, cells in self.columns.items()})

    @property
    def row_count(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def find_blank_rows(self) -> BoolArray:
        is_blank = np.ones(self.row_count, bool)
        for cells in self.columns.values():
            if is_blank.all():
                is_blank = find_blank_cells(cells)
            elif is_blank.any():
                is_blank[is_blank] = find_blank_cells(cells.filter(is_blank))
        return is_blank

    def find_footer_rows(self, is_blank: BoolArray) -> list[int]:
        """Return the indices of the trailing rows that contain totals or notes."""
        start = max(self.row_count - 1000, 0)
        last_rows = [int(row) + start for row in np.flatnonzero(~is_blank[start:])[-12:]]
        footer_rows: list[int] = []
        candidate_rows: list[int] = []
        for row in reversed(last_rows[1:]):
            cells = (
                cast_to_text(column[row : row + 1])[0].as_py() for column in self.columns.values()
            )
            non_blank_cells = [cell for cell in cells if cell and cell.strip()]
            if (
                non_blank_cells
                and TOTALS_PATTERN.fullmatch(normalize_name(non_blank_cells[0]))
                and self.is_first_occurrence(row, non_blank_cells[0])
            ):
                footer_rows += [*candidate_rows, row]
            elif len(non_blank_cells) == 1 < len(self.columns) and not re.match(
                r"[\d.,]+$", non_blank_cells[0]
            ):
                # A single-cell row may be sparse data, unless it is separated from the data rows.
                if not (is_blank[row - 1] or self.short_rows.get(row) == 1):
                    candidate_rows.append(row)
                    continue
                footer_rows += [*candidate_rows, row]
            else:
                break
            candidate_rows = []
        return footer_rows

    def is_first_occurrence(self, row: int, text: str) -> bool:
        """Return whether `text` first occurs in its column at `row`, unlike a repeated category."""
        for column in self.columns.values():
            if column[row].as_py() == text:
                return bool(column.index(text).as_py() == row)
        return False
