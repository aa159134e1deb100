"""Reading of an experiment's arms, and detection of treatment columns."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from cutline.analysis.arrays import BoolArray
from cutline.analysis.uplift.balance import measure_imbalance
from cutline.errors import InputError, format_quoted_list, suggest_name
from cutline.io.column_names import split_name
from cutline.io.expressions.resolver import ColumnResolver
from cutline.io.outcomes.work_list import (
    GENERATED_COLUMNS,
    RESTORE_HINT,
    EditedWorkList,
    collect_list_labels,
)
from cutline.io.parsers.categories import FALSE_VALUES, TRUE_VALUES, fold_values
from cutline.io.parsers.cells import cast_to_text, find_blank_cells
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

from .labels import read_labels

MAX_ARM_COUNT = 6
TREATMENT_NAMES = {
    *("arm", "treat", "treated", "treatment", "holdout", "variant", "experiment", "control", "ab"),
    *("tratado", "tratada", "tratamiento", "variante", "experimento", "testigo", "prueba"),
}
ACTION_PATTERN = (
    "e-?mail|mail|offer|coupon|call|sms|discount|promo|correo|oferta|cupon|llamada|descuento"
)
ARM_SUFFIX = r"([ _-]?(group|arm|\d+))?"
TREATED_PATTERN = re.compile(rf"(treat|treated|treatment|tratad[oa]|tratamiento){ARM_SUFFIX}")
CONTROL_PATTERN = re.compile(
    rf"(control|hold.?out|placebo|testigo|(no|sin)[ _-]({ACTION_PATTERN})){ARM_SUFFIX}"
    rf"|(un|no|not|non|sin)[ _-]?{TREATED_PATTERN.pattern}"
)
# A boolean column with one of these words in its name is a treatment indicator, unless the
# name also has one of PAST_WORDS.
ACTION_WORDS = {
    *("act", "acted", "called", "contacted", "mailed", "emailed", "exposed", "targeted", "offered"),
    *("offer", "coupon", "voucher", "promo", "promotion", "campaign"),
    *("actuar", "llamado", "contactado", "oferta", "cupon", "promocion", "campana"),
}
PAST_WORDS = {"last", "previous", "previously", "prev", "prior", "past", "before", "ever", "used"}
PAST_WORDS |= {"anterior", "antes", "previo", "previa", "ultimo", "ultima", "uso"}
NO_ACTION_VALUES = {"none", "nothing", "ninguno", "ninguna", "nada"}


def assign_experiment_roles(
    columns: ColumnResolver, arm: str, roles: Mapping[str, str]
) -> dict[str, str]:
    """Return a role for each column that reveals treatment and so cannot be a feature: `arm`, the
    columns derived from it, and those of a joined work list.
    """
    if arm in roles:
        raise InputError(
            t'"{arm}" is used for {roles[arm]}, so it cannot be the arm too. '
            t"({columns.table.locate_setting('experiment.column')})"
        )
    names = [name for name in columns.names if arm in columns.resolve_dependencies((name,))]
    if work_list := detect_work_list(columns.table):
        work_list_columns = (
            work_list.find_column(key) for key in (*GENERATED_COLUMNS, "done") if key != "score"
        )
        names += [name for name in work_list_columns if name and name not in roles]
    return dict.fromkeys([arm, *names], "experiment.column")


def detect_work_list(table: InputTable) -> EditedWorkList | None:
    """Return `table` as a work list if it has `rank`'s holdout columns, in any language."""
    for list_labels in collect_list_labels():
        work_list = EditedWorkList(table, list_labels)
        if work_list.find_column("act") and work_list.find_column("holdout"):
            return work_list
    return None


def assign_work_list_score_role(table: InputTable) -> dict[str, str]:
    """Return a role for a work list's score column. Inference data lacks it, so it is a feature
    only if data.features lists it or no other feature exists.
    """
    work_list = detect_work_list(table) if table.settings.experiment else None
    name = work_list and not table.settings.data.features and work_list.find_column("score")
    return {name: "experiment.column"} if name else {}


def select_two_arms(table: InputTable, arm: str, label: str) -> InputTable:
    """Exclude the rows that were not randomized and those of other arms. Raise InputError if the
    rate of missing labels differs between the two arms.
    """
    if work_list := detect_work_list(table):
        is_acted = work_list.read_flags("act", get_text(RESTORE_HINT))
        is_randomized = is_acted | work_list.read_flags("holdout", get_text(RESTORE_HINT))
        table = table.exclude_rows(~is_randomized, "no_arm")
    treated, control = read_arms(table, arm)
    is_in_arm = treated | control
    has_arm = is_in_arm | ~find_blank_cells(table.get_cells(arm))
    table = table.exclude_rows(~has_arm, "no_arm").exclude_rows(~is_in_arm[has_arm], "other_arm")
    treated = treated[is_in_arm]
    is_labeled = read_labels(table, label).is_labeled
    imbalance = measure_imbalance(treated.astype(int), is_labeled, column_count=1)
    if imbalance and imbalance.is_material:
        raise InputError(
            t'"{label}" is filled in for {is_labeled[treated].mean():.1%} of the treated rows of '
            t"{table.name} but {is_labeled[~treated].mean():.1%} of the controls, so the arms "
            t'cannot be compared. Fill it in, or set data.negative = "" if a blank means no. '
            t"({table.locate_setting('data.label')})"
        )
    return table


def read_action_arms(table: InputTable) -> dict[str, BoolArray]:
    """Return the rows that were randomized to each of `[actions]`, by the action's name."""
    settings = table.settings
    assert settings.experiment is not None
    column = table.resolve_column(settings.experiment.column, "experiment.column")
    return {
        name: match_arm(table, column, action.arm or (), f"actions.{name}.arm")
        for name, action in settings.actions.items()
    }


def match_arm(table: InputTable, name: str, arm_values: Sequence[str], setting: str) -> BoolArray:
    """Mark the rows whose column `name` holds one of `arm_values`, which `setting` gave."""
    column, in_arm = table.read_categories(name), np.zeros(table.row_count, bool)
    keys = [*column.keys.to_pylist(), ""]
    for value, key in zip(arm_values, fold_values(arm_values), strict=True):
        equivalent_keys = {key}
        for synonyms in (TRUE_VALUES, FALSE_VALUES):
            if key in synonyms and key not in keys:
                equivalent_keys |= synonyms
        is_match = np.array([category in equivalent_keys for category in keys])[column.codes]
        if not is_match.any():
            hint = suggest_name(value, column.names[:MAX_ARM_COUNT].to_pylist())
            raise InputError(
                t'No usable row of {table.name} has "{value}" in "{name}". {hint} '
                t"({table.locate_setting(setting)})"
            )
        in_arm |= is_match
    return in_arm


def read_arms(table: InputTable, name: str) -> tuple[BoolArray, BoolArray]:
    """Return the masks of the treated rows and the control rows."""
    experiment = table.settings.experiment
    assert experiment is not None
    treated_key = "actions" if table.settings.actions else "experiment.treated"
    arm_masks = [
        match_arm(table, name, experiment.treated, treated_key),
        match_arm(table, name, experiment.control, "experiment.control"),
    ]
    if (arm_masks[0] & arm_masks[1]).any():
        raise InputError(
            t"experiment.treated ({format_quoted_list(experiment.treated)}) and experiment.control "
            t"name the same rows of {table.name}. ({table.locate_setting('experiment.control')})"
        )
    return arm_masks[0], arm_masks[1]


def reveals_treatment(table: InputTable, name: str) -> bool:
    """Return whether column `name` records who was treated. With [experiment], a column that only
    resembles a treatment must also be associated with the arm.
    """
    if not is_treatment_column(table, name):
        return False
    if not (experiment := table.settings.experiment):
        return True
    treated = read_arms(table, table.resolve_column(experiment.column, "experiment.column"))[0]
    codes = table.read_categories(name).codes.astype(int)
    is_one_arm_only = np.ptp(codes[treated]) == 0 or np.ptp(codes[~treated]) == 0
    return bool(is_one_arm_only or measure_imbalance(codes, treated, column_count=1))


def is_treatment_column(table: InputTable, name: str) -> bool:
    """Return whether the name or values of column `name` indicate a treatment assignment."""
    if len(cast_to_text(table.grid.columns[name][:500]).unique()) > 3 * MAX_ARM_COUNT:
        return False
    keys = table.read_categories(name).keys[: MAX_ARM_COUNT + 1].to_pylist()
    if not 2 <= len(keys) <= MAX_ARM_COUNT:
        return False
    name_words = set(split_name(name))
    is_action_flag = (
        set(keys) <= TRUE_VALUES | FALSE_VALUES
        and name_words & ACTION_WORDS
        and not name_words & PAST_WORDS
    )
    has_action = any(re.search(rf"\b({ACTION_PATTERN})\b", key) for key in keys)
    has_arm_value = any(
        CONTROL_PATTERN.fullmatch(key) or TREATED_PATTERN.fullmatch(key) for key in keys
    )
    is_action_or_none = has_action and len(keys) == 2 and NO_ACTION_VALUES & set(keys)
    return bool(
        name_words & TREATMENT_NAMES or is_action_flag or has_arm_value or is_action_or_none
    )
