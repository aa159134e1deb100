"""Selection and validation of a model's features."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from cutline.analysis.arrays import BoolArray
from cutline.analysis.estimators.target_leakage import measure_column_signal, sample_rows_by_class
from cutline.errors import InputError, format_quoted_list
from cutline.io import limits
from cutline.io.expressions.resolver import ColumnResolver
from cutline.io.parsers.categories import CategoryColumn
from cutline.io.parsers.cells import find_blank_cells
from cutline.io.parsers.dates import DatetimeArray, to_numeric_array
from cutline.io.readers.header import UNNAMED_PREFIX
from cutline.io.table.identifiers import is_identifier_name, is_sequential_key, is_shared_name
from cutline.io.table.type_inference import ColumnValues
from cutline.io.validation.leakage import (
    LEAK_DESCRIPTIONS,
    build_leakage_error,
    check_dominant_feature,
    validate_not_derived_from_label,
)
from cutline.localization import get_text
from cutline.schemas import Check

from .arms import assign_work_list_score_role, reveals_treatment
from .model_outputs import is_model_output


class NoFeaturesError(InputError):
    """An input error for a table without a usable feature."""


@dataclass(frozen=True)
class FeatureSelection:
    frame: pd.DataFrame
    checks: tuple[Check, ...] = ()
    accepted_leaks: tuple[str, ...] = ()  # leaking columns that data.features lists


def select_features(
    columns: ColumnResolver, labels: BoolArray, roles: Mapping[str, str], identifiers: list[str]
) -> FeatureSelection:
    """Select and validate the features. `roles` maps each non-feature column to its config key."""
    if score_role := assign_work_list_score_role(columns.table):
        with suppress(NoFeaturesError):
            return select_unassigned_features(columns, labels, {**score_role, **roles}, identifiers)
    return select_unassigned_features(columns, labels, roles, identifiers)


def select_unassigned_features(
    columns: ColumnResolver, labels: BoolArray, roles: Mapping[str, str], identifiers: list[str]
) -> FeatureSelection:
    table, data = columns.table, columns.table.settings.data
    dropped = {columns.resolve_name(requested_name, "data.drop") for requested_name in data.drop}
    dropped |= {
        columns.resolve_name(requested_name, "data.post_treatment")
        for requested_name in data.post_treatment
    }
    explicit_features = [
        columns.resolve_name(requested_name, "data.features")
        for requested_name in data.features or ()
    ]
    for name in explicit_features:
        if name in roles:
            raise InputError(
                t'"{name}" is used for {roles[name]}, so it cannot be a feature too. '
                t"({table.locate_setting('data.features')})"
            )
    time_column = table.resolve_column(data.time, "data.time") if data.time else None
    features: dict[str, ColumnValues] = {}
    excluded: dict[str, list[str]] = defaultdict(list)
    for name in dict.fromkeys(explicit_features or columns.names):
        if name in dropped or name in roles or (name == time_column and not explicit_features):
            continue
        validate_not_derived_from_label(
            columns, (name,), get_text(t'The feature "{name}"'), f"data.derived.{name}"
        )
        if not explicit_features and (name in identifiers or name.startswith(UNNAMED_PREFIX)):
            if not name.startswith(UNNAMED_PREFIX):
                excluded["identifier"].append(name)
            elif not find_blank_cells(table.get_cells(name)).all():
                excluded["unnamed"].append(name)
            continue
        if not (explicit_features or name in columns.derived) and is_shared_name(table, name):
            excluded["identifier"].append(name)
            continue
        if not (explicit_features or name in columns.derived) and reveals_treatment(table, name):
            excluded["treatment"].append(name)
            continue
        values = read_feature_values(columns, name)
        if not (explicit_features or name in columns.derived) and (
            reason := find_exclusion_reason(name, values)
        ):
            excluded[reason].append(name)
            continue
        validate_category_count(columns, name, values, "data.features")
        features[name] = values
    if not features:
        excluded_names = format_quoted_list(name for names in excluded.values() for name in names)
        reason = (
            get_text(t" Left out as identifiers, free text or constants: {excluded_names}.")
            if excluded_names
            else ""
        )
        raise NoFeaturesError(
            t"{table.name} has no column for a model to learn from.{reason} Name a column of "
            t"scores in data.score, or list the columns to use in data.features."
        )
    treatment_columns = excluded.pop("treatment", [])
    checks = [
        Check(f"left_out_{reason}", build_column_list_facts(names))
        for reason, names in excluded.items()
    ]
    if treatment_columns:
        # Without [experiment], the policy ignores the treatment effect that the table may show.
        facts = build_column_list_facts(treatment_columns)
        checks.append(Check("left_out_treatment", facts, serious=not table.settings.experiment))
    outputs = [name for name, values in features.items() if is_model_output(name, values)]
    if outputs and not (explicit_features or data.score):
        checks.append(
            Check("model_outputs_learned", build_column_list_facts(outputs), serious=True)
        )
    if infinite_columns := [name for name, values in features.items() if has_infinity(values)]:
        checks.append(Check("infinite_values", build_column_list_facts(infinite_columns)))
    if sentinel_columns := [
        name for name, values in features.items() if has_sentinel_dates(values)
    ]:
        checks.append(Check("far_dates", build_column_list_facts(sentinel_columns)))
    features = {name: replace_infinite_values(values) for name, values in features.items()}

    row_indices = sample_rows_by_class(labels)
    signals = {}
    for name, values in features.items():
        encoded = values.codes if isinstance(values, CategoryColumn) else to_numeric_array(values)
        signals[name] = measure_column_signal(encoded, labels, row_indices)
    leaks = {
        name: get_text(LEAK_DESCRIPTIONS[signal.leakage_kind])
        for name, signal in signals.items()
        if signal.leakage_kind
    }
    if leaks and not explicit_features:
        raise build_leakage_error(columns, leaks)
    if leaks:
        checks.append(Check("listed_leak", build_column_list_facts(list(leaks)), serious=True))
    else:
        checks += check_dominant_feature(signals)
    return FeatureSelection(
        build_feature_frame(features, table.row_count), tuple(checks), tuple(leaks)
    )


def build_column_list_facts(names: list[str]) -> dict[str, object]:
    """Return the facts of a check that lists `names`, truncated to 12 entries."""
    displayed_names = names if len(names) <= 12 else [*names[:11], "…"]
    return {"columns": displayed_names, "count": len(names)}


def read_feature_values(columns: ColumnResolver, name: str) -> ColumnValues:
    """Read feature `name`, treating integers as categories if the name suggests an identifier."""
    values = columns.read_values(name)
    if (
        name in columns.derived
        or isinstance(values, CategoryColumn)
        or not is_identifier_name(name)
    ):
        return values
    # Integer identifiers, such as store numbers, are nominal.
    is_integer = values.dtype.kind == "f" and not (values % 1 > 0).any()  # type: ignore[operator]
    return columns.table.read_categories(name).drop_categories() if is_integer else values


def find_exclusion_reason(name: str, values: ColumnValues) -> str | None:
    """Return the reason to exclude column `name` from the features, or None."""
    if isinstance(values, CategoryColumn):
        filled_count, level_count = int(np.count_nonzero(values.codes >= 0)), len(values)
        if level_count == 0 or (level_count == 1 and filled_count == len(values.codes)):
            return "constant"
        if level_count < 20:
            return None
        is_free_text = pc.mean(pc.count_substring(values.names[:1000], " ")).as_py() >= 3
        if level_count > filled_count / 2 or (
            is_free_text and level_count > max(filled_count / 10, 50)
        ):
            return "text" if is_free_text else "identifier"
        return "varied" if level_count > limits.MAX_CATEGORIES else None
    is_missing = np.isnan(values)
    if is_missing.all() or values.min() == values.max():
        return "constant"
    is_key = (
        values.dtype.kind == "f"
        and is_missing.mean() <= 0.02
        and is_sequential_key(name, to_numeric_array(values)[~is_missing])
    )
    return "identifier" if is_key else None


def validate_category_count(
    columns: ColumnResolver, name: str, values: ColumnValues, key: str
) -> None:
    if isinstance(values, CategoryColumn) and len(values) > limits.MAX_CATEGORIES:
        raise InputError(
            t'"{name}" in {columns.table.name} has {len(values):,} different values, and the limit '
            t"for categories is {limits.MAX_CATEGORIES:,}. Exclude it. "
            t"({columns.table.locate_setting(key)})"
        )


def has_infinity(values: ColumnValues) -> bool:
    return not isinstance(values, CategoryColumn) and bool(np.isinf(values).any())


def mask_sentinel_dates(dates: DatetimeArray) -> BoolArray:
    """Return a mask of the `dates` that mean "never" or "always", such as 9999-12-31."""
    return (dates >= np.datetime64("2999-01-01")) | (dates < np.datetime64("1754-01-01"))


def has_sentinel_dates(values: ColumnValues) -> bool:
    is_dates = not isinstance(values, CategoryColumn) and values.dtype.kind == "M"
    return is_dates and bool(mask_sentinel_dates(values).any())  # type: ignore[arg-type]


def replace_infinite_values(values: ColumnValues) -> ColumnValues:
    """Replace infinite numbers with NaN, and sentinel dates with NaT."""
    if isinstance(values, CategoryColumn):
        return values
    if has_sentinel_dates(values):
        return np.where(mask_sentinel_dates(values), np.datetime64("NaT", "us"), values)  # type: ignore[arg-type]
    return np.where(np.isinf(values), np.nan, values) if has_infinity(values) else values


def build_feature_frame(
    features: Mapping[str, ColumnValues | pd.Categorical], row_count: int
) -> pd.DataFrame:
    arrays = {
        name: values.to_pandas() if isinstance(values, CategoryColumn) else values
        for name, values in features.items()
    }
    return pd.DataFrame(arrays, pd.RangeIndex(row_count), copy=False)
