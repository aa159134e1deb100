"""Detection of the history's date order and decimal mark, which a saved decision stores."""

from typing import Literal

import numpy as np

from cutline.io.column_names import match_names
from cutline.io.parsers.cells import factorize_cells, is_text, replace_null_tokens
from cutline.io.parsers.dates import parse_date_candidates
from cutline.io.parsers.numeric import detect_decimal_marks

from .conventions import resolve_day_first
from .input_table import InputTable
from .type_inference import sample_cells


def detect_date_order(table: InputTable) -> Literal["day_first", "month_first"] | None:
    """Return the order of the first parsed date column that has one, trying data.time first."""
    names = [name for kind, name in table.parsed_columns if kind == "dates"]
    for name in [*match_names(table.settings.data.time or "", names), *names]:
        if not is_text(cells := table.get_cells(name)):
            continue
        if np.isnat(
            parse_date_candidates(sample_cells(cells))[0][1:]
        ).all():  # ISO dates or month names
            continue
        _, not_day_first, not_month_first = np.isnat(
            parse_date_candidates(replace_null_tokens(factorize_cells(cells)[0]))[0]
        )
        is_day_first = resolve_day_first(table.settings)
        if (not_day_first != not_month_first).any():
            is_day_first = bool((not_month_first & ~not_day_first).any())
        if is_day_first is not None:
            return "day_first" if is_day_first else "month_first"
    return None


def detect_decimal_mark(table: InputTable) -> Literal[".", ","] | None:
    """Return the decimal mark of the table's text columns, or None if absent or inconsistent."""
    columns = (cells for cells in table.grid.head_columns.values() if is_text(cells))
    marks = {mark for cells in columns for mark in detect_decimal_marks(cells)}
    return "." if marks == {"."} else "," if marks == {","} else None
