"""Lookup of every column that the config may refer to, whether stored or derived."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cutline.analysis.arrays import FloatArray
from cutline.errors import InputError, suggest_name
from cutline.io.column_names import clean_name, match_names, resolve_name
from cutline.io.parsers.categories import CategoryColumn, factorize_values, fold_values
from cutline.io.parsers.cells import EXTENDED_NULL_TOKENS
from cutline.io.parsers.dates import to_numeric_array
from cutline.io.table.input_table import InputTable
from cutline.io.table.sentinels import validate_no_sentinels
from cutline.io.table.type_inference import (
    ColumnValues,
    read_as_dates,
    read_as_numbers,
    read_column,
)
from cutline.io.training_schema import ColumnSchema, TrainingSchema, summarize_column
from cutline.localization import get_text

from .expression import Expression, parse_expression
from .number_in_group import GroupEvents, compute_number_in_group


@dataclass
class ColumnResolver:
    """A reader of stored and derived columns by name, which caches the derived ones."""

    table: InputTable
    history: InputTable  # includes excluded rows, which number_in_group() counts
    group: str | None
    training_columns: ColumnResolver | None = None  # for inference data, if the table is available
    is_inference: bool = False
    overrides: Mapping[str, str] = frozendict()  # replace entries of data.derived
    training_schema: TrainingSchema | None = None  # set for inference data
    expression_cache: dict[str, Expression] = field(default_factory=dict, init=False)
    value_cache: dict[str, ColumnValues] = field(default_factory=dict, init=False)

    @cached_property
    def derived(self) -> dict[str, str]:
        """The expression of each derived column, by name."""
        derived = {
            clean_name(name): text for name, text in self.table.settings.data.derived.items()
        }
        existing_names = {name.casefold() for name in self.table.grid.columns}
        for name in derived:
            if name.casefold() in existing_names:
                raise InputError(
                    t'{self.table.name} already has a column "{name}". Give the derived column '
                    t"another name. ({self.table.locate_setting('data.derived')})"
                )
        return {**derived, **self.overrides}

    @property
    def names(self) -> list[str]:
        return [*self.table.grid.columns, *self.derived]

    def resolve_name(self, requested_name: str, key: str) -> str:
        error_prefix = get_text(t"{self.table.name} has no column")
        return resolve_name(
            requested_name,
            self.names,
            error_prefix=error_prefix,
            key=self.table.locate_setting(key),
        )

    def parse_expression(self, text: str, key: str) -> Expression:
        return parse_expression(
            text,
            self.table.locate_setting(key),
            self.names,
            lambda requested_name: self.resolve_name(requested_name, key),
        )

    def get_definition(self, name: str) -> Expression:
        if name not in self.expression_cache:
            self.expression_cache[name] = self.parse_expression(
                self.derived[name], f"data.derived.{name}"
            )
        return self.expression_cache[name]

    def resolve_dependencies(
        self, names: tuple[str, ...], ancestors: tuple[str, ...] = ()
    ) -> tuple[str, ...]:
        """Return `names` and their transitive dependencies. Raise InputError on a cycle."""
        dependencies = dict.fromkeys(names)
        for name in names:
            if name in ancestors:
                raise self.get_definition(name).build_error(
                    get_text(t'defines "{name}" in terms of itself')
                )
            if name in self.derived:
                dependencies |= dict.fromkeys(
                    self.resolve_dependencies(self.get_definition(name).columns, (*ancestors, name))
                )
        return tuple(dependencies)

    def evaluate_expression(self, expression: Expression) -> FloatArray:
        self.resolve_dependencies(expression.columns)
        return expression.evaluate_numeric(self)

    def read_values(self, name: str) -> ColumnValues:
        """Return column `name`. Inference data is parsed with the type of the training column."""
        if name in self.derived:
            if name not in self.value_cache:
                self.resolve_dependencies((name,))
                expression = self.get_definition(name)
                self.value_cache[name] = (
                    expression.evaluate_categorical(self)
                    if expression.literals
                    else expression.evaluate_numeric(self)
                )
            return self.value_cache[name]
        if not (training_column := self.find_training_column(name)):
            values = read_column(self.table, name)
            if not isinstance(values, CategoryColumn) and values.dtype.kind == "f":
                validate_no_sentinels(self.table, name, to_numeric_array(values))
            return values
        if training_column.kind == "category":
            return self.table.read_categories(name).drop_categories()
        if training_column.kind == "date":
            return read_as_dates(
                self.table, name, get_text(t"The model was trained on dates there.")
            )
        numbers = read_as_numbers(
            self.table, name, get_text(t"The model was trained on numbers there.")
        )
        reference_values = np.append(training_column.quantiles, training_column.extremes)
        validate_no_sentinels(self.table, name, numbers, reference_values)
        return numbers

    def find_training_column(self, name: str) -> ColumnSchema | None:
        schema, training_columns = self.training_schema, self.training_columns
        if schema and (names := match_names(name, schema.columns)):
            return schema.columns[names[0]]
        if training_columns and (names := match_names(name, training_columns.table.grid.columns)):
            return summarize_column(training_columns.read_values(names[0]))
        return None

    def read_numbers(self, name: str, key: str) -> FloatArray:
        if name not in self.derived:
            numbers = read_as_numbers(
                self.table, name, get_text(t"Correct or empty the cell. ({key})")
            )
            validate_no_sentinels(self.table, name, numbers)
            return numbers
        if not isinstance(values := self.read_values(name), CategoryColumn):
            return to_numeric_array(values)
        if (booleans := values.parse_booleans()) is None:
            raise InputError(t'"{name}" gives text, where a number is needed. ({key})')
        return booleans

    def read_categories(self, name: str) -> CategoryColumn:
        """Return column `name` as categories, whatever its type."""
        values = self.read_values(name)
        return values if isinstance(values, CategoryColumn) else factorize_values(values)

    def read_operand(self, name: str, key: str) -> FloatArray:
        """Return column `name` as floats: dates as days, and yes and no as 1 and 0."""
        values = self.read_values(name)
        return (
            self.read_numbers(name, key)
            if isinstance(values, CategoryColumn)
            else to_numeric_array(values)
        )

    def match_category(self, name: str, text: str, key: str) -> FloatArray:
        """Return 1 where column `name` equals the category `text`, and 0 elsewhere."""
        levels, (category_key,) = self.read_categories(name), fold_values([text])
        keys = levels.keys.to_pylist()
        if category_key in keys:
            return np.asarray(levels.codes == keys.index(category_key), np.float64)
        if self.is_inference:  # a small batch may lack some categories
            return np.zeros(self.table.row_count)
        hint = suggest_name(text, levels.names.to_pylist())
        raise InputError(t'No row of {self.table.name} has "{text}" in "{name}". {hint} ({key})')

    def compute_number_in_group(self, key: str, time_column: str | None = None) -> FloatArray:
        """Return each row's position in its group by `time_column` (default: data.time), counting
        excluded and training rows too.
        """
        training_events = (
            self.training_columns.read_group_events(key, time_column)
            if self.training_columns
            else None
        )
        numbers = compute_number_in_group(self.read_group_events(key, time_column), training_events)
        is_used, is_in_history = self.table.row_mask, self.history.row_mask
        return (
            numbers
            if is_used is None
            else numbers[is_used if is_in_history is None else is_used[is_in_history]]
        )

    def read_group_events(self, key: str, time_column: str | None) -> GroupEvents:
        time_column = time_column or self.table.settings.data.time
        if not (self.group and time_column):
            raise InputError(t"number_in_group() needs data.group and data.time. ({key})")
        groups = self.history.read_categories(self.history.resolve_column(self.group, "data.group"))
        timestamps, _ = read_times(self.history, time_column)
        return groups.drop_categories(EXTENDED_NULL_TOKENS), timestamps


def read_times(table: InputTable, requested_name: str) -> tuple[FloatArray, bool]:
    """Return the time column as sortable floats, and whether those are days since 1970."""
    name = table.resolve_column(requested_name, "data.time")
    values = read_column(table, name)
    if isinstance(values, CategoryColumn):
        hint = get_text(
            t"Write dates such as 2026-01-31, or numbers. ({table.locate_setting('data.time')})"
        )
        parsed = table.try_parse_numbers(name)
        values = table.read_dates(name, hint) if parsed.is_invalid is not None else parsed.values
    return to_numeric_array(values), values.dtype.kind == "M"
