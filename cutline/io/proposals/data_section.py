"""Inference of the [data] section: propose roles, prompt on ambiguity, and verify that it loads."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, combinations

from cutline.errors import InputError, format_quoted_list
from cutline.io.column_names import resolve_name
from cutline.io.dataset import Dataset
from cutline.io.errors import AmbiguousInputError, ColumnError, SentinelError
from cutline.io.load import build_dataset
from cutline.io.parsers.categories import FALSE_VALUES, TRUE_VALUES, fold_values
from cutline.io.roles.weights import (
    find_ambiguous_weight_column,
    find_class_weight_column,
    find_count_column,
    find_sample_weight_column,
)
from cutline.io.table.input_table import InputTable
from cutline.io.table.rows import open_table
from cutline.io.table.sentinels import get_declared_sentinels, mask_sentinels
from cutline.localization import get_text

from .arms import select_arms
from .column_inference import (
    find_invalid_date_columns,
    find_label_candidates,
    find_time_candidates,
    list_unassigned_columns,
    propose_identifiers,
    propose_split_column,
    rank_label_values,
    read_low_cardinality_column,
)
from .config_builder import (
    NONE_ANSWER,
    ConfigBuilder,
    Prompt,
    prompt_for_confirmation,
    prompt_until_valid,
)
from .scores import infer_score_direction, select_score_columns

COLUMN_KEYS = ("label", "score", "id", "group", "time", "weight", "count", "protected")


def build_data_section(
    builder: ConfigBuilder, source: str, answers: Mapping[str, str], prompt: Prompt | None
) -> Dataset:
    """Complete `builder.data`, prompting for each ambiguous setting, and return the dataset."""
    while True:
        try:
            return infer_data_section(builder, source, answers, prompt)
        except AmbiguousInputError as ambiguity:
            if prompt is None or ambiguity.key in builder.data.keys() - builder.inferred_keys:
                flag = ambiguity.key.replace("_", "-")
                raise InputError(t"{ambiguity} With init, give it as --{flag}.") from None
            parse = partial(parse_setting_answer, builder, ambiguity.key)
            builder.data[ambiguity.key] = prompt_until_valid(
                prompt, f"{ambiguity}\ndata.{ambiguity.key}: ", parse
            )
            builder.inferred_keys.discard(ambiguity.key)


def parse_setting_answer(builder: ConfigBuilder, key: str, text: str) -> str:
    """Return `text` as the value of data.`key`, after validating it against the config schema."""
    value = text.strip("\"' ")
    if key == "date_order":
        value = {"d": "day_first", "m": "month_first"}.get(value[:1].lower(), value)
    if not value:
        raise InputError(t"data.{key} cannot be empty.")
    replace(builder, data={**builder.data, key: value}).build_settings()
    return value


def infer_data_section(
    builder: ConfigBuilder, source: str, answers: Mapping[str, str], prompt: Prompt | None
) -> Dataset:
    """Make one attempt to assign every role. The caller resolves any AmbiguousInputError."""
    column_answers = {key: answers[key] for key in COLUMN_KEYS if key in answers}
    builder.declined_keys |= {
        key
        for key in column_answers
        if column_answers[key].lower() == NONE_ANSWER and key != "label"
    }
    column_answers = {
        key: answer for key, answer in column_answers.items() if key not in builder.declined_keys
    }
    table = open_table(builder.build_settings(), source, list(column_answers.values()))
    if table.grid.sheet:
        builder.data["sheet"] = table.grid.sheet
    for key, answer in column_answers.items():
        assign_role(builder, table, key, answer)
    builder.set_inferred("split", propose_split_column(table))
    unassigned = list_unassigned_columns(table, builder.get_assigned_columns())
    infer_or_drop_column(builder, "weight", find_sample_weight_column(table, unassigned))
    if "label" not in builder.data:
        select_label_column(builder, table, prompt)
    id_column, group_column = propose_identifiers(table, builder.get_assigned_columns())
    builder.set_inferred("id", id_column)
    builder.set_inferred("group", group_column)
    select_arms(builder, table, answers, prompt)
    select_time_column(builder, table, prompt)
    if candidates := select_score_columns(builder, table):
        question = get_text(
            t"Which column of {table.name}, if any, holds a model's scores for "
            t'"{builder.data["label"]}"? {format_quoted_list(candidates)} could be scores or '
            t"covariates."
        )
        prompt_for_role(builder, table, "score", question, prompt)
        select_score_columns(builder, table)
    if "time" not in builder.data and "time" not in answers and "score" in builder.data:
        # With supplied scores no feature is read, so loading would not report these columns.
        builder.drop_reasons |= find_invalid_date_columns(table, builder.get_assigned_columns())
    select_weight_columns(builder, table, prompt)
    if "positive" not in builder.data:
        select_positive_class(builder, table, answers.get("positive"), prompt)
    if "direction" in answers:
        builder.data["direction"] = answers["direction"]
    if builder.data.get("score") and not builder.is_experiment:  # uplift need not follow the label
        infer_score_direction(builder, table)
    return load_with_optional_roles(builder, table)


def assign_role(builder: ConfigBuilder, table: InputTable, key: str, answer: str) -> None:
    if key in ("score", "protected"):
        names = [answer] if answer in table.grid.columns else answer.split(",")
        builder.data[key] = [
            resolve_flag_column(table, name, key) for name in names if name.strip()
        ]
    else:
        builder.data[key] = resolve_flag_column(table, answer, key)


def prompt_for_role(
    builder: ConfigBuilder, table: InputTable, key: str, question: str, prompt: Prompt | None
) -> None:
    """Prompt for the optional role `key`. Without a terminal, raise an error with its flag."""
    if prompt is None:
        raise InputError(t"{question} Give --{key} COLUMN, or --{key} none.")

    def parse_column_name(text: str) -> None:
        if not text:
            raise InputError(t"Type a column name, or none.")
        if text.lower() == NONE_ANSWER:
            builder.declined_keys.add(key)
        else:
            assign_role(builder, table, key, text)

    prompt_until_valid(prompt, get_text(t"{question}\ndata.{key} (or none): "), parse_column_name)


def select_time_column(builder: ConfigBuilder, table: InputTable, prompt: Prompt | None) -> None:
    if not builder.is_unset("time"):
        return
    candidates, time_column = find_time_candidates(table, builder.get_assigned_columns())
    builder.set_inferred("time", time_column)
    if candidates and not time_column:
        question = get_text(
            t"Which column of {table.name}, if any, holds the date on which each case was "
            t"decided? {format_quoted_list(candidates)} could be that date or a covariate."
        )
        prompt_for_role(builder, table, "time", question, prompt)


def infer_or_drop_column(builder: ConfigBuilder, key: str, name: str | None) -> None:
    """Assign column `name` to role `key`. If `key` was declined, drop the column, which the build
    would otherwise reject as undeclared.
    """
    if name and key in builder.declined_keys:
        builder.drop_reasons[name] = get_text(t"is not a {key}")
    builder.set_inferred(key, name)


def select_weight_columns(builder: ConfigBuilder, table: InputTable, prompt: Prompt | None) -> None:
    """Infer data.count and data.weight, prompting for an ambiguous name such as `weight`."""
    unassigned = list_unassigned_columns(table, builder.get_assigned_columns())
    has_scores = "score" in builder.data
    if "weight" not in builder.data:
        infer_or_drop_column(
            builder,
            "count",
            find_count_column(table, unassigned, builder.data["label"], has_scores=has_scores),
        )
    if "weight" in builder.data:
        return
    if name := find_class_weight_column(table, unassigned, builder.data["label"]):
        infer_or_drop_column(builder, "weight", name)
        return
    if not (name := find_ambiguous_weight_column(table, unassigned)):
        return
    question = get_text(t'Does "{name}" say how many cases each sampled row stands for?')
    if builder.is_unset("weight") and (has_scores or read_low_cardinality_column(table, name, 12)):
        if prompt is None:
            raise InputError(t'{question} Give --weight "{name}" if so, or else --weight none.')
        if prompt_for_confirmation(prompt, question):
            builder.data["weight"] = name
        else:
            builder.declined_keys.add("weight")


def resolve_flag_column(table: InputTable, answer: str, key: str) -> str:
    """Return the column that `answer`, the value of the flag `--key`, refers to."""
    return resolve_name(
        answer,
        table.grid.columns,
        error_prefix=get_text(t"{table.name} has no column"),
        key=f"--{key}",
    )


def select_label_column(builder: ConfigBuilder, table: InputTable, prompt: Prompt | None) -> None:
    candidates, label = find_label_candidates(table, builder.get_assigned_columns())
    candidate_summary = get_text(
        t"It could be any of {format_quoted_list(candidates, max_count=20)}"
    )
    question = get_text(t"Which column of {table.name} holds the outcome? ")
    question += f"{candidate_summary if candidates else get_text(t'No column has two values')}."
    if prompt is None:
        if not label:
            raise InputError(t"{question} Name it with --label.")
        builder.set_inferred("label", label)
        return
    default = label or ""
    question += f" [{default}]: " if default else " "
    builder.data["label"] = prompt_until_valid(
        prompt, question, lambda text: resolve_flag_column(table, text or default, "label")
    )


def select_positive_class(
    builder: ConfigBuilder, table: InputTable, answer: str | None, prompt: Prompt | None
) -> None:
    label = builder.data["label"]
    values = rank_label_values(table, label)
    spellings = dict(zip(fold_values(values), values, strict=True))
    if len(values) > 50 or len(values) < 2 or set(spellings) <= TRUE_VALUES | FALSE_VALUES:
        if answer:  # validated when the dataset loads
            builder.data["positive"] = answer
        return

    def parse_label_value(text: str) -> str:
        if (key := fold_values([text or values[0]])[0]) not in spellings:
            raise InputError(
                t'"{label}" holds {format_quoted_list(values)}, and not "{text}". (--positive)'
            )
        return spellings[key]

    question = get_text(
        t'"{label}" holds {format_quoted_list(values)}. Which is the outcome to act on?'
    )
    if answer:
        builder.data["positive"] = parse_label_value(answer)
    elif prompt:
        builder.data["positive"] = prompt_until_valid(
            prompt, f"{question} [{values[0]}]: ", parse_label_value
        )
    elif len(values) == 2:
        builder.set_inferred("positive", values[0])
    else:
        raise InputError(t"{question} Name it with --positive.")
    if len(values) > 2:
        builder.set_inferred(
            "negative", [value for value in values if value != builder.data["positive"]]
        )


def load_with_optional_roles(builder: ConfigBuilder, table: InputTable) -> Dataset:
    """Load the dataset, omitting an inferred data.group or data.time if it prevents loading."""
    optional_keys = [
        key for key in ("group", "time") if key in builder.inferred_keys and key in builder.data
    ]
    errors = []
    subsets = (combinations(optional_keys, count) for count in range(len(optional_keys) + 1))
    for omitted_keys in chain.from_iterable(subsets):
        data = {key: value for key, value in builder.data.items() if key not in omitted_keys}
        attempt = replace(builder, data=data, drop_reasons=dict(builder.drop_reasons))
        try:
            dataset = load_dropping_invalid_columns(attempt, table)
        except AmbiguousInputError:
            raise
        except InputError as error:
            errors.append(error)
        else:
            builder.data, builder.drop_reasons = attempt.data, attempt.drop_reasons
            return dataset
    raise errors[0]


def load_dropping_invalid_columns(builder: ConfigBuilder, table: InputTable) -> Dataset:
    """Load the dataset, adding invalid columns without a role to `builder.drop_reasons` and
    sentinel values to data.missing.
    """
    while True:
        masked_table = mask_sentinels(replace(table, settings=builder.build_settings()))
        try:
            return build_dataset(masked_table)
        except ColumnError as error:
            if set(error.problems) & {*builder.get_assigned_columns(), *builder.drop_reasons}:
                raise
            builder.drop_reasons.update(error.problems)
        except SentinelError as error:
            are_codes_valid = "missing" in builder.declined_keys
            declared_codes = get_declared_sentinels(masked_table)
            if not are_codes_valid and error.column in builder.data.get("score", ()):
                raise InputError(
                    t"{error.description} Every case needs a score, so give such cases one or "
                    t"delete their rows. If it is a real score, give --missing none."
                ) from None
            codes = () if are_codes_valid else tuple(error.sentinels)
            if declared_codes.get(error.column) == codes:
                raise
            builder.data["missing"] = {**declared_codes, error.column: codes}
            builder.inferred_keys |= set() if are_codes_valid else {"missing"}
