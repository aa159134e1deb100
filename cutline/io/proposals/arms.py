"""Selection of an experiment's column and arms, from flags or from unambiguous values."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from cutline.errors import InputError, format_quoted_list
from cutline.io.column_names import match_names, split_name
from cutline.io.parsers.categories import FALSE_VALUES, TRUE_VALUES, fold_values
from cutline.io.roles.arms import (
    ACTION_WORDS,
    CONTROL_PATTERN,
    MAX_ARM_COUNT,
    NO_ACTION_VALUES,
    TREATED_PATTERN,
    TREATMENT_NAMES,
    is_treatment_column,
)
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

from .column_inference import list_unassigned_columns, read_low_cardinality_column
from .config_builder import NONE_ANSWER, ConfigBuilder, Prompt, prompt_until_valid

ARM_KEYS = ("treated", "control")
BASELINE = re.compile(r"baseline([ _-]?(group|\d+))?")
NEGATIONS = {"no", "not", "non", "never", "without", "sin"}
MAX_CATEGORY_COUNT = 5 * MAX_ARM_COUNT
# A column with one of these words in its name, and letters as values, may be an A/B test.
AB_TEST_NAMES = {"version", "group", "grupo", "bucket", "cell", "condition", "test", "variation"}
AB_VALUE = re.compile(r"(?:(?:group|grupo|version|variant|test)[ _-]?)?([a-f])")
MAX_GROUP_COUNT = 5000
MIN_GROUPS_PER_ARM = 3
MIN_MEAN_GROUP_SIZE = 5  # smaller groups can be in one arm by chance


def select_arms(
    builder: ConfigBuilder, table: InputTable, answers: Mapping[str, str], prompt: Prompt | None
) -> None:
    """Set `builder.arms`, unless `table` has no arm column or `--treated none` declines it."""
    flags = {key: answers[key] for key in ARM_KEYS if key in answers}
    if (
        builder.arms
        or "arms" in builder.declined_keys
        or flags.get("treated", "").lower() == NONE_ANSWER
    ):
        return
    unassigned = list_unassigned_columns(table, builder.get_assigned_columns())
    candidates = [name for name in unassigned if is_treatment_column(table, name)]
    by_name = [name for name in candidates if TREATMENT_NAMES & set(split_name(name))]
    candidates = by_name or candidates
    if not (candidates or flags):
        candidates = [name for name in unassigned if is_ab_column(table, name)]
    if flags:
        builder.arms = resolve_arms(table, candidates, unassigned, flags)
    elif len(candidates) == 1 and (arms := infer_arms(table, candidates[0])):
        builder.arms = arms
        builder.inferred_keys |= set(arms)
    elif candidates:
        value_summary = "; ".join(
            get_text(
                t'"{name}" holds {format_quoted_list(get_value_spellings(table, name).values())}'
            )
            for name in candidates
        )
        question = get_text(
            t"{table.name} may be an experiment: {value_summary}. Which arm was acted on?"
        )
        if prompt is None:
            raise InputError(
                t"{question} Give --treated and --control, or --treated none if no action was "
                t"assigned at random."
            )

        def parse_arms(text: str) -> dict[str, str]:
            if text.lower() == NONE_ANSWER:
                return {}
            treated, _, control = (part.strip() for part in text.partition(","))
            arm_values = {"treated": treated} | ({"control": control} if control else {})
            return resolve_arms(table, candidates, unassigned, arm_values)

        builder.arms = prompt_until_valid(
            prompt, get_text(t"{question}\nTREATED, CONTROL (or none): "), parse_arms
        )
        builder.declined_keys |= set() if builder.arms else {"arms"}
    if builder.arms:
        builder.set_inferred("group", find_randomized_group(table, builder.arms, unassigned))


def is_ab_column(table: InputTable, name: str) -> bool:
    """Return whether column `name`, such as "version", has the values A and B."""
    if not AB_TEST_NAMES & set(split_name(name)):
        return False
    column = read_low_cardinality_column(table, name, MAX_ARM_COUNT)
    matches = [AB_VALUE.fullmatch(key) for key in column.keys.to_pylist()] if column else []
    return all(matches) and {"a", "b"} <= {match[1] for match in matches if match}


def find_randomized_group(
    table: InputTable, arms: Mapping[str, str], names: Sequence[str]
) -> str | None:
    """Return the coarsest of the columns `names` that has each of its values in one arm, as a
    randomized store has. Of equally coarse ones, text is preferred to a store's numeric attribute.
    """
    arm_column = table.read_categories(arms["column"])
    arm_keys = np.array([*arm_column.keys.to_pylist(), ""])[arm_column.codes]
    arm_masks = [arm_keys == key for key in fold_values([arms[key] for key in ARM_KEYS])]
    max_count, sort_keys = min(MAX_GROUP_COUNT, table.row_count // MIN_MEAN_GROUP_SIZE), {}
    for name in names:
        column = read_low_cardinality_column(table, name, max_count)
        if not column or (column.codes < 0).any():
            continue
        treated, control = (set(np.unique(column.codes[mask]).tolist()) for mask in arm_masks)
        if min(len(treated), len(control)) >= MIN_GROUPS_PER_ARM and not treated & control:
            is_numeric = column.keys[0].as_py().lstrip("-")[:1].isdigit()
            sort_keys[name] = len(column), is_numeric
    return min(sort_keys, key=sort_keys.__getitem__, default=None)


def list_other_arms(table: InputTable, arms: Mapping[str, str]) -> list[str]:
    """Return the values of the arm column that are neither the treated arm nor the control."""
    selected = fold_values([arms[key] for key in ARM_KEYS])
    spellings = get_value_spellings(table, arms["column"])
    return [spelling for key, spelling in spellings.items() if key not in selected]


def get_value_spellings(table: InputTable, name: str) -> dict[str, str]:
    """Map each normalized value of column `name` to its spelling in `table`."""
    column = table.read_categories(name)
    return dict(zip(column.keys.to_pylist(), column.names.to_pylist(), strict=True))


def is_control(key: str) -> bool:
    return (
        bool(CONTROL_PATTERN.fullmatch(key) or BASELINE.fullmatch(key)) or key in NO_ACTION_VALUES
    )


def infer_arms(table: InputTable, name: str) -> dict[str, str] | None:
    """Return the arms of a two-valued column if its name or values identify the control."""
    values, name_words = get_value_spellings(table, name), set(split_name(name))
    if len(values) != 2:
        return None
    if set(values) <= TRUE_VALUES | FALSE_VALUES:
        marks_control = bool(name_words & {"control", "holdout", "testigo"})
        marks_action = any(
            TREATED_PATTERN.fullmatch(word) or word in ACTION_WORDS for word in name_words
        )
        if marks_control == marks_action or name_words & NEGATIONS:
            return None
        controls = set(values) & (TRUE_VALUES if marks_control else FALSE_VALUES)
    else:
        controls = set(filter(is_control, values))
        if not controls and any(map(TREATED_PATTERN.fullmatch, values)):
            controls = {key for key in values if not TREATED_PATTERN.fullmatch(key)}
    if len(controls) != 1:
        return None
    control = values.pop(controls.pop())
    return {"column": name, "treated": values.popitem()[1], "control": control}


def resolve_arms(
    table: InputTable, candidates: list[str], unassigned: list[str], flags: Mapping[str, str]
) -> dict[str, str]:
    """Return [experiment] for the column that contains `flags`, each VALUE or COLUMN=VALUE."""
    arm_values, arm_candidates = dict(flags), set(candidates)
    for key, text in flags.items():
        column, separator, value = text.partition("=")
        if separator and (matching_columns := match_names(column, unassigned)):
            candidates, unassigned, arm_values[key] = matching_columns, matching_columns, value
    folded = dict(zip(arm_values, fold_values(list(arm_values.values())), strict=True))

    def has_arm_values(name: str) -> bool:
        is_categorical = name in arm_candidates or bool(
            read_low_cardinality_column(table, name, MAX_CATEGORY_COUNT)
        )
        return is_categorical and set(folded.values()) <= get_value_spellings(table, name).keys()

    columns = list(filter(has_arm_values, candidates)) or list(filter(has_arm_values, unassigned))
    if not columns:
        value_summary = "".join(
            get_text(
                t' "{name}" holds {format_quoted_list(get_value_spellings(table, name).values())}.'
            )
            for name in candidates
        )
        raise InputError(
            t"No column of {table.name} holds "
            t"{format_quoted_list(arm_values.values())}.{value_summary} (--treated, --control)"
        )
    if len(columns) > 1:
        raise InputError(
            t"Each of {format_quoted_list(columns)} holds "
            t"{format_quoted_list(arm_values.values())}. Name the column too, as in --treated "
            t"COLUMN=VALUE."
        )
    values = get_value_spellings(table, columns[0])
    for key in ARM_KEYS:
        if key not in folded:
            remaining_values = [value for value in values if value not in folded.values()]
            if key == "control":
                remaining_values = list(filter(is_control, remaining_values)) or remaining_values
            if len(remaining_values) != 1:
                raise InputError(
                    t'"{columns[0]}" holds {format_quoted_list(values.values())}. Give --{key}.'
                )
            folded[key] = remaining_values[0]
    return {"column": columns[0], **{key: values[folded[key]] for key in ARM_KEYS}}
