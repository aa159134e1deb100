"""`Dataset`: a validated input table, ready for analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray
from cutline.localization import get_text
from cutline.schemas import Check

from .column_names import resolve_name
from .expressions.resolver import ColumnResolver
from .roles.labels import LabelMapping
from .roles.scores import resolve_current_score_column
from .validation.leakage import validate_no_target_leakage, validate_not_derived_from_label


@dataclass(frozen=True)
class Dataset:
    """Arrays with one entry per selected row, in file order, under the table's column names."""

    columns: ColumnResolver = field(repr=False)
    labels: BoolArray  # False where `is_labeled` is False
    is_labeled: BoolArray  # all True, except in inference data
    scores: Mapping[str, FloatArray]  # by column, in config order; empty if Cutline trains
    features: pd.DataFrame  # float64, category or datetime64; no columns without training
    group_ids: IntArray | None  # zero-based, invariant to row order
    ids: pd.Series[str] | None  # named after its column
    checks: tuple[Check, ...]
    splits: IntArray | None = None  # `Split` values, if data.split is set
    timestamps: FloatArray | None = None  # sortable; days since 1970 if `has_dates`
    has_dates: bool = False
    segments: Mapping[str, pd.Categorical] = frozendict()
    protected: Mapping[str, pd.Categorical] = frozendict()
    inverted_scores: frozenset[str] = frozenset()  # keys of `scores` where lower means positive
    sample_weight: FloatArray | None = None  # positive; population cases per sampled row
    treated: BoolArray | None = None  # set for an experiment; False marks a control
    outcomes: LabelMapping | None = None
    trusted_features: tuple[str, ...] = ()  # listed by the user, despite target leakage
    amounts: FloatArray | None = None  # a continuous label; `read_amounts` then defines `labels`

    @property
    def target(self) -> BoolArray | FloatArray:
        """The outcome that is priced: `amounts`, or else `labels`."""
        return self.labels if self.amounts is None else self.amounts

    @property
    def name(self) -> str:
        """The file name, without directory, host or query."""
        return self.columns.table.name

    @property
    def label_column(self) -> str:
        """The name of the label column."""
        table = self.columns.table
        return table.resolve_column(table.settings.data.label, "data.label")

    @property
    def sha256(self) -> str:
        return self.columns.table.grid.sha256

    @property
    def excluded_counts(self) -> Mapping[str, int]:
        """The number of excluded rows, by reason."""
        return self.columns.table.excluded_counts

    @property
    def row_count(self) -> int:
        return len(self.labels)

    @property
    def total_row_count(self) -> int:
        return self.row_count + sum(self.excluded_counts.values())

    @property
    def group_column(self) -> str | None:
        """The source column of `group_ids`: data.group, or an identifier with repeats."""
        return self.columns.group

    @property
    def current_score_name(self) -> str | None:
        """The key in `scores` of the rule currently in use, or None."""
        return resolve_current_score_column(self.columns)

    def with_derived(self, derived: Mapping[str, str]) -> Dataset:
        """Return a copy in which the `derived` columns are added or redefined."""
        return replace(self, columns=replace(self.columns, overrides=derived))

    def evaluate_expression(
        self, expression: str, key: str, *, feature: bool = False
    ) -> FloatArray:
        """Evaluate `expression` per row, as NaN where a cell is blank or the result is not finite.

        `key` is the config key cited in errors. If `feature`, raise InputError for an expression
        that reads or leaks the label.
        """
        parsed = self.columns.parse_expression(expression, key)
        if not feature or self.columns.is_inference:
            return self.columns.evaluate_expression(parsed)
        validate_not_derived_from_label(self.columns, parsed.columns, f'"{expression}"', key)
        values = self.columns.evaluate_expression(parsed)
        if not set(self.trusted_features) & set(self.columns.resolve_dependencies(parsed.columns)):
            validate_no_target_leakage(self.columns, values, self.labels, expression, key)
        return values

    def find_source_columns(self, expression: str, key: str) -> tuple[str, ...]:
        """Return the columns that `expression` references, then their transitive dependencies."""
        return self.columns.resolve_dependencies(
            self.columns.parse_expression(expression, key).columns
        )

    def resolve_feature(self, name: str, key: str) -> str:
        """Return the feature column that matches `name`. `key` is cited in errors."""
        location = self.columns.table.locate_setting(key)
        return resolve_name(
            name,
            self.features.columns,
            error_prefix=get_text(t"The model has no feature"),
            key=location,
        )

    def locate_row(self, row: int) -> str:
        """Return the source location of `row`, such as 'sales.csv, line 12'."""
        return self.columns.table.locate_row(row)
