"""`InputTable`: the selected rows of a `CellGrid`, with lazily parsed columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from string.templatelib import Template
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray
from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.column_names import match_names, resolve_name
from cutline.io.errors import AmbiguousInputError, ColumnError
from cutline.io.parsers.categories import CategoryColumn, parse_categories
from cutline.io.parsers.cells import (
    STORED_NUMBER_MARKER,
    UNCALCULATED_MARKER,
    Cells,
    ParseResult,
    cast_to_text,
    find_null_token,
    is_text,
)
from cutline.io.parsers.dates import DatetimeArray, parse_dates, to_datetime_array
from cutline.io.parsers.numeric import parse_numbers
from cutline.io.parsers.probability_vectors import parse_class_probabilities
from cutline.io.readers.grid import CellGrid
from cutline.localization import get_text
from cutline.schemas.normalization import Normalization, NormalizationKind

from . import conventions


@dataclass
class InputTable:
    """Mutable: `parsed_columns` memoizes each parse by (value type, column name), and
    `normalizations` records what any parse changed. Subsets of a table share the latter.
    """

    grid: CellGrid
    settings: Settings
    row_mask: BoolArray | None = None  # over the rows of `grid`; None selects all
    excluded_counts: Mapping[str, int] = frozendict()
    parsed_columns: dict[tuple[str, str], Any] = field(default_factory=dict)
    normalizations: dict[tuple[str, str], Normalization] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.grid.name

    @property
    def row_count(self) -> int:
        return (
            self.grid.row_count if self.row_mask is None else int(np.count_nonzero(self.row_mask))
        )

    def locate_setting(self, key: str) -> str:
        """Return the location of the setting `key`, such as 'data.label in report.toml'."""
        return get_text(t"{key} in {self.settings.source}")

    def resolve_column(self, configured_name: str, key: str) -> str:
        error_prefix = get_text(t"{self.name} has no column")
        return resolve_name(
            configured_name,
            self.grid.columns,
            error_prefix=error_prefix,
            key=self.locate_setting(key),
        )

    def exclude_rows(self, is_excluded: BoolArray, reason: str | None) -> InputTable:
        """Drop the rows in `is_excluded`, counting them under `reason` unless it is None."""
        if not (count := int(np.count_nonzero(is_excluded))):
            return self
        row_mask = (
            np.ones(self.grid.row_count, bool) if self.row_mask is None else self.row_mask.copy()
        )
        row_mask[row_mask.copy()] = ~is_excluded
        return replace(
            self,
            row_mask=row_mask,
            excluded_counts={**self.excluded_counts, reason: count}
            if reason
            else self.excluded_counts,
            parsed_columns={
                key: values[~is_excluded] for key, values in self.parsed_columns.items()
            },
        )

    def repeat_rows(self, counts: IntArray) -> InputTable:
        """Repeat each row `counts` times, preserving its source location for errors."""
        grid_indices = (
            np.arange(self.row_count) if self.row_mask is None else np.flatnonzero(self.row_mask)
        )
        source_indices, grid = np.repeat(grid_indices, counts), self.grid
        expanded_grid = replace(
            grid,
            columns={name: cells.take(source_indices) for name, cells in grid.columns.items()},
            locate_row=lambda row: grid.locate_row(int(source_indices[row])),
            short_rows={},
            series={name: column.iloc[source_indices] for name, column in grid.series.items()},
        )
        return InputTable(expanded_grid, self.settings, None, self.excluded_counts)

    def get_grid_index(self, row: int) -> int:
        return int(row if self.row_mask is None else np.flatnonzero(self.row_mask)[row])

    def format_row_position(self, row: int) -> str:
        return self.grid.locate_row(self.get_grid_index(row))

    def locate_row(self, row: int) -> str:
        return get_text(t"{self.name}, {self.format_row_position(row)}")

    def quote_cell(self, name: str, row: int) -> str:
        """Return the cell of column `name` at `row`, truncated and quoted for an error message."""
        row_index = self.get_grid_index(row)
        text = cast_to_text(self.grid.columns[name][row_index : row_index + 1])[0].as_py() or ""
        return '"' + " ".join(text.replace(STORED_NUMBER_MARKER, "").split())[:40] + '"'

    def describe_cell(self, name: str, row: int) -> str:
        """Return an error prefix for one cell, such as 'sales.csv, line 7: "age" holds "old"'."""
        return get_text(t'{self.locate_row(row)}: "{name}" holds {self.quote_cell(name, row)}')

    def get_cells(self, name: str) -> Cells:
        cells = self.grid.columns[name]
        cells = cells if self.row_mask is None else cells.filter(self.row_mask)
        if (
            self.grid.has_uncalculated_cells
            and is_text(cells)
            and (row_index := cells.index(UNCALCULATED_MARKER).as_py()) >= 0
        ):
            raise InputError(
                t'{self.locate_row(row_index)}: "{name}" holds a formula that was never '
                t"calculated, so the file has no value for it. Open it in a spreadsheet, "
                t"recalculate (Ctrl+Shift+F9 in LibreOffice) and save it, or write values in place "
                t"of formulas."
            )
        return cells

    def get_or_parse[T](self, value_type: str, name: str, parse_column: Callable[[], T]) -> T:
        """Return `parse_column()`, memoized by `value_type` and column `name`."""
        if (value_type, name) not in self.parsed_columns:
            self.parsed_columns[value_type, name] = parse_column()
        values: T = self.parsed_columns[value_type, name]
        return values

    def read_categories(self, name: str) -> CategoryColumn:
        return self.get_or_parse("categories", name, lambda: parse_categories(self.get_cells(name)))

    def read_numbers(
        self, name: str, hint: str, parse_result: ParseResult | None = None
    ) -> FloatArray:
        """Parse column `name` as numbers, or raise a ColumnError that ends in `hint`."""

        def parse_column() -> FloatArray:
            result = parse_result or self.try_parse_numbers(name)
            return self.validate_parse_result(
                name, result, t"a number", t"are in different units", hint
            )

        return self.get_or_parse("numbers", name, parse_column)

    def read_dates(self, name: str, hint: str) -> DatetimeArray:
        """Parse column `name` as dates, or raise a ColumnError that ends in `hint`."""

        def parse_column() -> DatetimeArray:
            if pa.types.is_timestamp((cells := self.get_cells(name)).type):
                return to_datetime_array(cells)
            result = parse_dates(cast_to_text(cells), partial(self.resolve_day_first, name))
            conflict_description = t"seem to put day and month in different orders"
            return self.validate_parse_result(name, result, t"a date", conflict_description, hint)

        return self.get_or_parse("dates", name, parse_column)

    def read_probabilities(self, name: str, cells: Cells) -> FloatArray | None:
        """Parse `cells` of column `name` as pairs of class probabilities. For a keyed pair,
        data.direction selects the class.
        """
        data = self.settings.data
        directions = data.direction if isinstance(data.direction, dict) else {name: data.direction}
        is_lower = any(
            direction == "lower" and match_names(key, [name])
            for key, direction in directions.items()
        )
        return parse_class_probabilities(cells, data.positive, of_negative=is_lower)

    def try_parse_numbers(self, name: str) -> ParseResult:
        """Parse column `name` as numbers, reporting invalid cells in the result without raising."""
        cells, resolve_mark = self.get_cells(name), partial(self.resolve_decimal_mark, name)
        if (probabilities := self.read_probabilities(name, cells)) is not None:
            return ParseResult(probabilities)
        return parse_numbers(
            cast_to_text(cells) if pa.types.is_timestamp(cells.type) else cells, resolve_mark
        )

    def resolve_day_first(self, name: str, row: int) -> bool:
        if (is_day_first := conventions.resolve_day_first(self.settings)) is not None:
            return is_day_first
        raise AmbiguousInputError(
            t'{self.locate_row(row)}: {self.quote_cell(name, row)} in "{name}" could have the '
            t'day or the month first. Set data.date_order to "day_first" or "month_first".',
            "date_order",
        )

    def resolve_decimal_mark(self, name: str, marks: str, row: int) -> str:
        if mark := conventions.resolve_decimal_mark(self.settings, self.grid, name, marks):
            return mark
        raise AmbiguousInputError(
            t'{self.locate_row(row)}: {self.quote_cell(name, row)} in "{name}" can be read two '
            t'ways, with a decimal mark or with a thousands separator. Set data.decimal to "." or '
            t'",", whichever this table uses for decimals.',
            "decimal",
        )

    def validate_parse_result(
        self,
        name: str,
        parse_result: ParseResult,
        expected_type: Template,
        conflict_description: Template,
        hint: str,
    ) -> NDArray[Any]:
        """Return the values of `parse_result`. Raise ColumnError on invalid or conflicting
        cells.
        """
        if parse_result.is_invalid is not None:
            row, other_count = (
                int(parse_result.is_invalid.argmax()),
                int(parse_result.is_invalid.sum()) - 1,
            )
            count_suffix = (
                get_text(t", like {other_count:,} other cells") if other_count > 1 else ""
            )
            raise ColumnError(
                t"{self.describe_cell(name, row)}, which is not {expected_type}{count_suffix}. "
                t"{hint}",
                {
                    name: get_text(
                        t"has a cell that is not {expected_type} ({self.format_row_position(row)})"
                    )
                },
            )
        if parse_result.conflicting_rows:
            conflicting_cells = get_text(t" and ").join(
                f"{self.quote_cell(name, row_index)} ({self.format_row_position(row_index)})"
                for row_index in sorted(parse_result.conflicting_rows)
            )
            raise ColumnError(
                t'{self.name}: in "{name}", {conflicting_cells} {conflict_description}. '
                t"Use one format for the whole column.",
                {name: get_text(t"has cells that {conflict_description}")},
            )
        for kind in parse_result.normalizations:
            self.record_normalization(kind, name)
        if (
            is_text(self.grid.columns[name])
            and (is_null := np.isnan(parse_result.values)).any()
            and (token := find_null_token(self.get_cells(name).filter(is_null)))
        ):
            self.record_normalization("null_token", name, token)
        return parse_result.values

    def record_normalization(
        self, kind: NormalizationKind, name: str, example: str | None = None
    ) -> None:
        self.normalizations[kind, name] = Normalization(kind, name, example)

    def release_parsed_text(self) -> None:
        """Free the text of the columns that were parsed as numbers in every row."""
        for name in self.grid.columns:
            if self.row_mask is None and ("numbers", name) in self.parsed_columns:
                self.grid.columns[name] = pa.array(self.parsed_columns["numbers", name])
        pa.default_memory_pool().release_unused()
