"""The columns that a simple rule may use, and their reading in new cases."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cutline.analysis.arrays import IntArray
from cutline.analysis.estimators.target_leakage import measure_column_signal, sample_rows_by_class
from cutline.analysis.policy.decision_list import DecisionList, RuleColumn
from cutline.errors import InputError, suggest_name
from cutline.io.column_names import match_names
from cutline.io.dataset import Dataset
from cutline.io.errors import MissingColumnError
from cutline.io.expressions.resolver import ColumnResolver
from cutline.io.parsers.categories import CategoryColumn
from cutline.io.readers.header import UNNAMED_PREFIX
from cutline.io.table.identifiers import is_shared_name
from cutline.localization import get_text

from .arms import is_treatment_column
from .features import find_exclusion_reason, read_feature_values, replace_infinite_values
from .model_outputs import is_model_output
from .segments import resolve_protected_columns


def is_stateless_column(columns: ColumnResolver, name: str) -> bool:
    """Return whether column `name` can be computed from its own row, without the history."""
    dependencies = columns.resolve_dependencies((name,))
    return not any("number_in_group" in columns.derived.get(each, "") for each in dependencies)


def select_rule_features(dataset: Dataset, names: Iterable[str]) -> dict[str, RuleColumn]:
    """Return the features among `names`, except dates: a cut on a date expires."""
    features = dataset.features
    return {
        name: column.array if column.dtype == "category" else column.to_numpy()
        for name in names
        if name in features and (column := features[name]).dtype.kind != "M"
        if is_stateless_column(dataset.columns, name)
    }


def list_unassigned_columns(dataset: Dataset) -> list[str]:
    """List the columns of a table of scores that have no role, and derive from none."""
    columns, data = dataset.columns, dataset.columns.table.settings.data
    roles = (data.label, data.split, data.id, data.time, data.weight, data.count, columns.group)
    excluded = {*dataset.scores, *resolve_protected_columns(columns)} | {
        columns.resolve_name(name, "data")
        for name in (*roles, *data.drop, *data.post_treatment)
        if name
    }
    excluded |= set() if dataset.ids is None else {str(dataset.ids.name)}
    listed = [columns.resolve_name(name, "data.features") for name in data.features or ()]
    return [
        name
        for name in listed or columns.names
        if not name.startswith(UNNAMED_PREFIX) and is_stateless_column(columns, name)
        if excluded.isdisjoint(columns.resolve_dependencies((name,)))
    ]


def read_unassigned_columns(
    dataset: Dataset, names: Iterable[str], rows: IntArray | None = None
) -> dict[str, RuleColumn]:
    """Read `names` in the ascending `rows`, by default all. A column that a model could not use is
    omitted, because the scores do not depend on it."""
    columns, labels = dataset.columns, dataset.labels
    if rows is not None:
        is_excluded = np.ones(dataset.row_count, bool)
        is_excluded[rows] = False
        columns = replace(columns, table=columns.table.exclude_rows(is_excluded, None))
        labels = labels[rows]
    signal_rows, usable = sample_rows_by_class(labels), dict[str, RuleColumn]()
    for name in names:
        with suppress(InputError):
            if name not in columns.derived and (
                is_shared_name(columns.table, name) or is_treatment_column(columns.table, name)
            ):
                continue
            values = read_feature_values(columns, name)
            if find_exclusion_reason(name, values) or is_model_output(name, values):
                continue
            values = replace_infinite_values(values)
            encoded: Any = values.codes if isinstance(values, CategoryColumn) else values
            if encoded.dtype.kind == "M":
                continue
            if not measure_column_signal(encoded, labels, signal_rows).leakage_kind:
                column: Any = values.to_pandas() if isinstance(values, CategoryColumn) else encoded
                usable[name] = column
    return usable


def read_rule_columns(columns: ColumnResolver, rule: DecisionList) -> dict[str, RuleColumn]:
    """Read the columns of `rule` from new cases, with the types and spellings of its conditions."""
    values: dict[str, RuleColumn] = {}
    for name in rule.columns:
        if not (matched_names := match_names(name, columns.names)):
            raise MissingColumnError(
                get_text(t'{columns.table.name} has no column "{name}", which the rule needs. ')
                + suggest_name(name, columns.names)
            )
        source = name if name in matched_names else matched_names[0]
        conditions = [each for each in rule.conditions if each.column == name]
        if any(each.value is not None for each in conditions):
            numbers = columns.read_numbers(source, get_text(t"the rule compares it with a number"))
            values[name] = np.where(np.isinf(numbers), np.nan, numbers)
            continue
        column = (
            columns.read_categories(source)
            if source in columns.derived
            else columns.table.read_categories(source).drop_categories()
        )
        names = list(dict.fromkeys(level for each in conditions for level in each.categories))
        if column.parse_booleans() is None:  # stops a size "S" from matching "T" as a boolean
            names.append("")
        values[name] = column.to_pandas(pd.Index(names, dtype="str"))
    return values
