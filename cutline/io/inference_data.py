"""Loading of inference data for `rank` and `check`, consistent with the training table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cutline.config import Settings
from cutline.errors import suggest_name
from cutline.localization import get_text

from .column_names import match_names
from .dataset import Dataset
from .errors import MissingColumnError
from .expressions.resolver import ColumnResolver, read_times
from .readers.formats import TableSource
from .roles.features import build_feature_frame, replace_infinite_values
from .roles.labels import LabelMapping, Labels, read_labels
from .roles.scores import find_lower_direction_columns, read_scores, resolve_score_columns
from .roles.segments import resolve_protected_columns
from .roles.weights import exclude_zero_weight_rows, expand_counted_rows, read_sample_weight
from .table.identifiers import (
    encode_groups,
    find_identifiers,
    profile_identifier,
    select_most_distinct,
)
from .table.input_table import InputTable
from .table.rows import build_row_checks, deduplicate_rows, open_table, read_ids
from .table.type_inference import ColumnValues
from .training_schema import TrainingSchema, summarize_column
from .validation.long_format import validate_one_row_per_case

MISSING_FEATURE_HINT = (
    t"Add it, even if some of its cells are blank, or list it in data.drop and build again."
)


def summarize_training_data(
    dataset: Dataset, derived: Mapping[str, str] = frozendict(), raw_columns: Sequence[str] = ()
) -> TrainingSchema:
    """Return the schema of `dataset`. `derived` holds the expressions that ablation ideas add, and
    `raw_columns` are those that a custom model reads."""
    columns, settings = dataset.with_derived(derived).columns, dataset.columns.table.settings
    features = {str(name): summarize_column(column) for name, column in dataset.features.items()}
    prices = settings.prices.get_explicit_prices() if settings.prices else {}
    expressions = [
        columns.parse_expression(price, f"prices.{key}")
        for key, price in prices.items()
        if isinstance(price, str)
    ]
    price_columns = [name for expression in expressions for name in expression.columns]
    names = columns.resolve_dependencies((*features, *derived, *raw_columns, *price_columns))
    expressions += [columns.get_definition(name) for name in names if name in columns.derived]
    outcomes = dataset.outcomes
    return TrainingSchema(
        features=features,
        columns={
            name: features[name]
            if name in features and features[name].kind != "category"
            else summarize_column(columns.read_values(name))
            for name in names
            if name not in columns.derived
        },
        row_count=dataset.row_count,
        id_column=None if dataset.ids is None else str(dataset.ids.name),
        group_column=dataset.group_column,
        label_values=(tuple(sorted(outcomes.positive)), tuple(sorted(outcomes.negative)))
        if outcomes
        else None,
        protected_columns=tuple(resolve_protected_columns(columns)),
        requires_history=any("number_in_group" in item.text.lower() for item in expressions),
    )


def load_inference_data(
    settings: Settings,
    source: TableSource,
    training_dataset: Dataset | None,
    *,
    strict: bool = True,
    schema: TrainingSchema | None = None,
) -> Dataset:
    """Load `source`, in which labels are optional. Features are read as in `schema`, or else in
    `training_dataset`. Both are ignored if data.score is set. `strict` is passed to
    `deduplicate_rows`.
    """
    data = settings.data
    if data.score:
        training_dataset = schema = None
    elif training_dataset and not schema:
        schema = summarize_training_data(training_dataset)
    expected_names = [
        *data.score,
        *(schema.features if schema else ()),
        data.id or data.label,
    ]
    table = open_table(settings, source, list(map(str, expected_names)))

    def find_optional_column(configured_name: str | None) -> str | None:
        return (
            next(iter(match_names(configured_name, table.grid.columns)), None)
            if configured_name
            else None
        )

    label = find_optional_column(data.label)
    id_name = find_optional_column(data.id or (schema.id_column if schema else None))
    excluded_names = {*resolve_score_columns(ColumnResolver(table, table, None)), label or ""}
    identifier = (
        profile_identifier(table, id_name)
        if id_name
        else select_most_distinct(find_identifiers(table, excluded_names, match_values=False))
    )
    table = deduplicate_rows(table, identifier, strict=strict)
    if count := find_optional_column(data.count):
        table = expand_counted_rows(table, count)
    if (
        weight := find_optional_column(data.weight)
        # Without an identifier, cases are matched by row index, so no row can be dropped.
    ) and identifier:
        table = exclude_zero_weight_rows(table, weight)
    group = data.group or (schema.group_column if schema else None)
    columns = ColumnResolver(
        table,
        table,
        group,
        training_dataset.columns if training_dataset else None,
        is_inference=True,
        training_schema=schema,
    )
    label_values = schema.label_values if schema else None
    labels = read_optional_labels(
        table, label, LabelMapping(*map(frozenset, label_values)) if label_values else None
    )
    group_name = find_optional_column(group)
    time = find_optional_column(data.time) if settings.volume or data.label_delay else None
    timestamps, has_dates = read_times(table, time) if time else (None, False)
    scores = read_scores(columns)
    validate_one_row_per_case(table, scores, labels.positive)
    return Dataset(
        timestamps=timestamps,
        has_dates=has_dates,
        labels=labels.positive,
        amounts=labels.amounts,
        is_labeled=labels.is_labeled,
        scores=scores,
        inverted_scores=find_lower_direction_columns(columns),
        sample_weight=read_sample_weight(table, weight) if weight else None,
        features=build_feature_frame(
            align_features(columns, schema) if schema else {}, table.row_count
        ),
        group_ids=encode_groups(table, group_name) if group_name else None,
        ids=read_ids(table, identifier.name) if identifier else None,
        checks=tuple(build_row_checks(table)),
        columns=columns,
    )


def read_optional_labels(
    table: InputTable, name: str | None, training_outcomes: LabelMapping | None
) -> Labels:
    """Read the label column `name`, or mark every row as unlabeled if `name` is None."""
    if name:
        labels = read_labels(table, name, is_inference=True, training_mapping=training_outcomes)
        # An entirely blank column is unlabeled, even if a blank cell means the negative class.
        if len(table.read_categories(name)):
            return labels
    unknown = np.zeros(table.row_count, bool)
    return Labels(unknown, unknown.copy(), LabelMapping(frozenset(), frozenset()))


def align_features(
    columns: ColumnResolver, schema: TrainingSchema
) -> dict[str, ColumnValues | pd.Categorical]:
    """Read each feature of `schema` from `columns`, with its dtype and categories."""
    features: dict[str, ColumnValues | pd.Categorical] = {}
    for name, training_column in schema.features.items():
        if not (matched_names := match_names(name, columns.names)):
            hint = suggest_name(name, columns.names)
            raise MissingColumnError(
                get_text(t'{columns.table.name} has no column "{name}", which the model needs. ')
                + (hint if hint.endswith("?") else get_text(MISSING_FEATURE_HINT))
            )
        if training_column.kind == "category":
            is_derived = matched_names[0] in columns.derived
            column = (
                columns.read_categories(matched_names[0])
                if is_derived
                else columns.table.read_categories(matched_names[0]).drop_categories()
            )
            features[name] = column.to_pandas(pd.Index(training_column.categories, dtype="str"))
        else:
            features[name] = replace_infinite_values(columns.read_values(matched_names[0]))
    return features
