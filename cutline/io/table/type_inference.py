"""Inference of a column's type: numeric, datetime or categorical."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.io.column_names import match_names, split_name
from cutline.io.parsers.categories import CategoryColumn
from cutline.io.parsers.cells import (
    EXTENDED_NULL_TOKENS,
    Cells,
    ParseResult,
    is_text,
    match_regex,
    replace_null_tokens,
    trim_whitespace,
)
from cutline.io.parsers.dates import DatetimeArray, compute_date_fraction, parse_numeric_dates
from cutline.io.parsers.numeric import compute_numeric_fraction, parse_durations
from cutline.localization import get_text

from .input_table import InputTable

type ColumnValues = FloatArray | DatetimeArray | CategoryColumn

SAMPLE_SIZE = 400
MAX_ORDINAL_LEVELS = 12  # as in 0, 1, 2 and "3 or more"
DATE_WORDS = {"date", "fecha", "datum", "datetime", "timestamp"}
INVALID_CELL_HINT = (
    t"Correct or clear the cell. If the column is categorical, list it in data.categories; "
    t"to exclude it, list it in data.drop."
)


def read_column(table: InputTable, name: str) -> ColumnValues:
    return table.get_or_parse("values", name, lambda: infer_column(table, name))


def find_missing_values(values: ColumnValues) -> BoolArray:
    return values.codes < 0 if isinstance(values, CategoryColumn) else np.isnan(values)


def infer_column(table: InputTable, name: str) -> ColumnValues:
    """Parse column `name` as the type inferred from a sample of its cells."""
    if any(
        match_names(configured_name, [name]) for configured_name in table.settings.data.categories
    ):
        return table.read_categories(name).drop_categories()
    cells = table.get_cells(name)
    if pa.types.is_timestamp(cells.type):
        return table.read_dates(name, get_text(INVALID_CELL_HINT))
    if not is_text(cells):
        return convert_numeric_dates(
            table, name, table.read_numbers(name, get_text(INVALID_CELL_HINT))
        )
    sampled_cells = sample_cells(cells)
    if table.read_probabilities(name, sampled_cells) is not None:
        return table.read_numbers(name, get_text(INVALID_CELL_HINT))
    has_leading_zeros = match_regex(sampled_cells, r"^0\d+$").any()  # such as 007
    if match_regex(sampled_cells, r"[0-9０-９]").any() and not has_leading_zeros:
        if compute_numeric_fraction(sampled_cells) >= 0.5:
            parse_result = table.try_parse_numbers(name)
            if is_numeric_column(cells, parse_result):
                return convert_numeric_dates(
                    table,
                    name,
                    table.read_numbers(name, get_text(INVALID_CELL_HINT), parse_result),
                )
        elif (
            parse_durations(sampled_cells) is not None
            and (parse_result := table.try_parse_numbers(name)).is_invalid is None
        ):
            return table.read_numbers(name, get_text(INVALID_CELL_HINT), parse_result)
        elif compute_date_fraction(sampled_cells) >= 0.7:
            return table.read_dates(name, get_text(INVALID_CELL_HINT))
    return table.read_categories(name).drop_categories()


def sample_cells(text: Cells) -> Cells:
    """Return about SAMPLE_SIZE non-null cells of `text`, at a regular stride."""
    step = len(text) // SAMPLE_SIZE + 1
    chunks = (chunk for chunk in getattr(text, "chunks", [text]) if len(chunk))
    strided_cells = pa.chunked_array(
        [c.take(np.arange(0, len(c), step)) for c in chunks], text.type
    )
    sampled_cells = replace_null_tokens(strided_cells).drop_null()
    if len(sampled_cells) < SAMPLE_SIZE // 10 and step > 1:
        sampled_cells = replace_null_tokens(text).drop_null()[:SAMPLE_SIZE]
    return (
        sampled_cells.combine_chunks()
        if isinstance(sampled_cells, pa.ChunkedArray)
        else sampled_cells
    )


def is_numeric_column(cells: Cells, parse_result: ParseResult) -> bool:
    """Return whether any invalid cells in `parse_result` are typos, not levels such as "3+"."""
    if parse_result.is_invalid is None and not parse_result.conflicting_rows:
        return True
    parsed_values = parse_result.values[~np.isnan(parse_result.values)]
    has_many_levels = len(np.unique(parsed_values)) > MAX_ORDINAL_LEVELS
    if parse_result.is_invalid is None:
        return has_many_levels
    invalid_cells = trim_whitespace(cells.filter(parse_result.is_invalid))
    if len(invalid_cells) <= max(1, len(parsed_values) // 100):
        return True
    return has_many_levels and (
        len(invalid_cells) <= len(parsed_values) // 4 or len(pc.unique(invalid_cells)) <= 5
    )


def convert_numeric_dates(
    table: InputTable, name: str, numbers: FloatArray
) -> FloatArray | DatetimeArray:
    """Convert `numbers` to dates if `name` denotes a time and the values are in a date range."""
    is_time = DATE_WORDS & set(split_name(name)) or match_names(
        table.settings.data.time or "", [name]
    )
    dates = parse_numeric_dates(numbers) if is_time else None
    if dates is None:
        return numbers
    table.record_normalization("numeric_date", name)
    return dates


def read_as_dates(table: InputTable, name: str, hint: str) -> DatetimeArray:
    """Parse column `name` as dates, possibly stored as numbers. `hint` ends any error."""
    cells = table.get_cells(name)
    if is_text(cells):
        is_numeric = (
            len(sampled_cells := sample_cells(cells))
            and compute_numeric_fraction(sampled_cells) == 1
        )
    else:
        is_numeric = not pa.types.is_timestamp(cells.type)
    dates = parse_numeric_dates(table.read_numbers(name, hint)) if is_numeric else None
    if dates is None:
        return table.read_dates(name, hint)
    table.record_normalization("numeric_date", name)
    return dates


def read_as_numbers(table: InputTable, name: str, hint: str) -> FloatArray:
    """Parse column `name` as numbers or booleans. `hint` ends any error."""
    cells = table.grid.columns[name]
    if is_text(cells) and ("numbers", name) not in table.parsed_columns:
        sampled_cells = sample_cells(table.get_cells(name))
        may_be_boolean = (
            len(sampled_cells)
            and len(pc.unique(sampled_cells)) <= 30
            and compute_numeric_fraction(sampled_cells) < 1
        )
        if (
            may_be_boolean
            and (
                boolean_values := table.read_categories(name)
                .drop_categories(EXTENDED_NULL_TOKENS)
                .parse_booleans()
            )
            is not None
        ):
            return boolean_values
    return table.read_numbers(name, hint)
