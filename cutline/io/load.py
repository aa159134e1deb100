"""Construction of a `Dataset` from an input table."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from cutline.analysis.arrays import IntArray, Split
from cutline.config import Settings
from cutline.errors import InputError
from cutline.schemas import Check

from .dataset import Dataset
from .expressions.resolver import ColumnResolver, read_times
from .readers.formats import TableSource
from .readers.source import resolve_table_path
from .roles.arms import assign_experiment_roles, read_arms, select_two_arms
from .roles.features import FeatureSelection, NoFeaturesError, build_feature_frame, select_features
from .roles.label_maturity import exclude_immature_rows, validate_unlabeled_rows
from .roles.labels import Labels, read_labels
from .roles.scores import (
    check_scores,
    find_lower_direction_columns,
    read_scores,
    resolve_score_columns,
)
from .roles.segments import read_segments, resolve_protected_columns
from .roles.split import check_split, read_splits
from .roles.weights import (
    exclude_zero_weight_rows,
    expand_counted_rows,
    read_sample_weight,
    validate_weights_declared,
)
from .table.identifiers import (
    Identifier,
    encode_groups,
    find_identifiers,
    profile_identifier,
    select_most_distinct,
)
from .table.input_table import InputTable
from .table.rows import (
    build_row_checks,
    deduplicate_rows,
    open_table,
    read_ids,
    validate_key_precision,
)
from .table.sentinels import WILDCARD_COLUMN, get_declared_sentinels
from .validation.arm_assignment import check_ids_in_both_arms, check_sample_ratio
from .validation.base_rate import (
    check_base_rate_drift,
    check_class_counts,
    check_drift_without_time_column,
)
from .validation.date_outliers import validate_no_date_outliers
from .validation.duplicate_rows import group_duplicate_rows
from .validation.long_format import validate_one_row_per_case
from .validation.randomization import check_randomization


def load_dataset(settings: Settings, table: TableSource | None = None) -> Dataset:
    """Load `table`, or data.path if it is None. `table` is never mutated."""
    data = settings.data
    expected_names = [data.label, *data.score, data.split, data.id, data.group, data.time]
    source = resolve_table_path(settings) if table is None else table
    return build_dataset(
        open_table(settings, source, [name for name in expected_names if name]), strict=True
    )


def build_dataset(table: InputTable, *, strict: bool = False) -> Dataset:
    """Assign column roles, exclude unusable rows of `table`, and run the data checks.

    If `strict`, raise InputError for rows that need data.duplicates, data.label_delay or
    data.unlabeled. A build sets it. `init` does not, so that it can write the config to which that
    setting is added.
    """
    data = table.settings.data
    requires_training = not data.score or table.settings.internal_ablation is not None
    column_by_role = resolve_role_columns(table)
    unfiltered_columns = ColumnResolver(table, table, None)
    key_by_column = {name: f"data.{key}" for key, name in column_by_role.items() if key != "time"}
    if experiment := table.settings.experiment:
        arm = table.resolve_column(experiment.column, "experiment.column")
        key_by_column |= assign_experiment_roles(unfiltered_columns, arm, key_by_column)
    key_by_column |= dict.fromkeys(resolve_score_columns(unfiltered_columns), "data.score")
    validate_column_names(unfiltered_columns)
    key_by_column = (
        dict.fromkeys(resolve_protected_columns(unfiltered_columns), "data.protected")
        | key_by_column
    )

    validate_weights_declared(
        table, {*key_by_column, *column_by_role.values()}, column_by_role["label"]
    )

    detected_identifiers = find_identifiers(
        table,
        {*key_by_column, *column_by_role.values()},
        match_values=requires_training or bool(experiment),
    )
    identifiers = (
        [profile_identifier(table, column_by_role["id"]), *detected_identifiers]
        if "id" in column_by_role
        else detected_identifiers
    )
    identifier = (
        identifiers[0] if "id" in column_by_role else select_most_distinct(detected_identifiers)
    )
    history = deduplicate_rows(table, identifier, strict=strict)
    if "count" in column_by_role:
        history = expand_counted_rows(history, column_by_role["count"])
    table = exclude_immature_rows(history)
    if experiment:
        table = select_two_arms(table, arm, column_by_role["label"])
    if strict:
        validate_unlabeled_rows(table, column_by_role["label"])
    table, labels, splits = select_usable_rows(table, column_by_role)
    group, group_ids = resolve_groups(table, column_by_role.get("group"), identifiers)
    columns = ColumnResolver(table, history, group)

    checks = build_row_checks(table)
    if group and "group" not in column_by_role:
        checks.append(Check("identifier_as_group", {"column": group}))
    checks += check_split(
        columns, labels.positive, splits, group_ids, trains_model=requires_training
    )
    scores = read_scores(columns)
    if strict:
        validate_one_row_per_case(table, scores, labels.positive)
    checks += check_scores(columns, scores, labels.positive)
    features = FeatureSelection(build_feature_frame({}, table.row_count))
    if requires_training:
        features = select_features(
            columns,
            labels.positive,
            key_by_column,
            [candidate.name for candidate in detected_identifiers],
        )
        if group_ids is None and "count" not in column_by_role:
            group_ids, copy_checks = group_duplicate_rows(features.frame, labels.positive, splits)
            # Rows with different identifiers are distinct cases, even with equal features.
            checks += copy_checks if group_ids is not None or not identifier else []
    elif experiment:
        with suppress(NoFeaturesError):  # data.score suffices without features
            features = select_features(
                columns,
                labels.positive,
                key_by_column,
                [candidate.name for candidate in detected_identifiers],
            )
    timestamps, has_dates = (
        read_times(table, column_by_role["time"]) if "time" in column_by_role else (None, False)
    )
    checks += [*features.checks, *check_class_counts(labels.positive)]
    if timestamps is not None:
        if has_dates:
            validate_no_date_outliers(table, column_by_role["time"], timestamps)
        if not data.is_continuous:
            checks += check_base_rate_drift(labels.positive, timestamps, column_by_role["time"])
    elif requires_training and splits is None and not data.is_continuous:
        checks += check_drift_without_time_column(labels.positive, features.frame)
    dataset = Dataset(
        labels=labels.positive,
        amounts=labels.amounts,
        is_labeled=labels.is_labeled,
        scores=scores,
        features=features.frame,
        splits=splits,
        group_ids=group_ids,
        timestamps=timestamps,
        has_dates=has_dates,
        ids=read_ids(table, identifier.name) if identifier else None,
        segments=read_segments(columns, data.segments, "data.segments"),
        protected=read_segments(columns, data.protected, "data.protected"),
        inverted_scores=find_lower_direction_columns(columns),
        sample_weight=read_sample_weight(table, column_by_role["weight"])
        if "weight" in column_by_role
        else None,
        treated=read_arms(table, arm)[0] if experiment else None,
        checks=tuple(checks),
        columns=columns,
        outcomes=labels.mapping,
        trusted_features=features.accepted_leaks,
    )
    table.release_parsed_text()
    if not experiment:
        return dataset
    non_covariates = {name for name, key in key_by_column.items() if key != "data.protected"}
    non_covariates |= {candidate.name for candidate in identifiers}
    checks += [*check_ids_in_both_arms(dataset), *check_sample_ratio(dataset)]
    return replace(dataset, checks=(*checks, *check_randomization(dataset, non_covariates)))


def resolve_role_columns(table: InputTable) -> dict[str, str]:
    """Return the column that each role key of [data] refers to."""
    keys = ("label", "split", "id", "group", "time", "weight", "count")
    configured_names = {key: getattr(table.settings.data, key) for key in keys}
    column_by_role = {
        key: table.resolve_column(name, f"data.{key}")
        for key, name in configured_names.items()
        if name
    }
    for key, name in column_by_role.items():
        if name == column_by_role["label"] and key != "label":
            raise InputError(t'"{name}" is the label, so it cannot be data.{key} too.')
    return column_by_role


def validate_column_names(columns: ColumnResolver) -> None:
    """Raise InputError for an unknown column name, even in a setting that this build ignores."""
    data = columns.table.settings.data
    for key in ("features", "drop", "post_treatment", "categories", "segments"):
        for configured_name in getattr(data, key) or ():
            columns.resolve_name(configured_name, f"data.{key}")
    for configured_name in get_declared_sentinels(columns.table).keys() - {WILDCARD_COLUMN}:
        columns.table.resolve_column(configured_name, "data.missing")
    columns.resolve_dependencies(tuple(columns.derived))


def select_usable_rows(
    table: InputTable, column_by_role: dict[str, str]
) -> tuple[InputTable, Labels, IntArray | None]:
    """Exclude the rows with no label, split, time or weight, and the training rows of data.score.
    Return the remaining table, its labels and its splits.
    """
    table = table.exclude_rows(
        ~read_labels(table, column_by_role["label"]).is_labeled, "unlabelled"
    )
    if "split" in column_by_role:
        table = table.exclude_rows(
            read_splits(table, column_by_role["split"]) == Split.UNUSED, "no_part"
        )
        if table.settings.data.score:
            table = table.exclude_rows(
                read_splits(table, column_by_role["split"]) == Split.TRAIN, "train"
            )
    if "time" in column_by_role and table.row_count:
        table = table.exclude_rows(
            ~np.isfinite(read_times(table, column_by_role["time"])[0]), "no_time"
        )
    if not table.row_count:
        column = column_by_role["time" if "no_time" in table.excluded_counts else "split"]
        required_value = (
            t"a time" if "no_time" in table.excluded_counts else t'"validation" or "test"'
        )
        raise InputError(t'No labelled row of {table.name} has {required_value} in "{column}".')
    if "weight" in column_by_role:
        table = exclude_zero_weight_rows(table, column_by_role["weight"])
    splits = read_splits(table, column_by_role["split"]) if "split" in column_by_role else None
    if splits is not None and not table.settings.data.score and Split.TRAIN not in splits:
        # Without a training split, the validation rows are scored out of fold.
        splits = np.where(splits == Split.VALIDATION, np.int8(Split.TRAIN), splits)
    return table, read_labels(table, column_by_role["label"]), splits


def resolve_groups(
    table: InputTable, group_column: str | None, identifiers: list[Identifier]
) -> tuple[str | None, IntArray | None]:
    """Return the name and group ids of `group_column`, or else of an identifier with repeats."""
    if group_column:
        validate_key_precision(table, group_column)
        return group_column, encode_groups(table, group_column)
    for identifier in identifiers:
        if identifier.has_repeats:
            group_ids = encode_groups(table, identifier.name)
            if group_ids.max() + 1 < table.row_count:
                return identifier.name, group_ids
    return None, None
