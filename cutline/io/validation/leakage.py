"""Errors for target leakage, and a warning for a dominant feature."""

from collections.abc import Mapping

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.estimators.target_leakage import (
    ColumnSignal,
    measure_column_signal,
    sample_rows_by_class,
)
from cutline.errors import InputError
from cutline.io.errors import ColumnError
from cutline.io.expressions.resolver import ColumnResolver
from cutline.localization import get_text
from cutline.schemas import Check

LEAK_DESCRIPTIONS = frozendict(
    {
        "value": t"its value alone determines the outcome",
        "blank": t"whether it is blank determines the outcome",
        "zero": t"whether it is zero determines the outcome",
    }
)


def validate_not_derived_from_label(
    columns: ColumnResolver, names: tuple[str, ...], subject: str, key: str
) -> None:
    """Raise InputError if any of `names` is the label or depends on it."""
    table = columns.table
    label = table.resolve_column(table.settings.data.label, "data.label")
    if label in columns.resolve_dependencies(names):
        raise InputError(
            t'{subject} is computed from the label, "{label}", which is not known when the '
            t"decision is made. ({table.locate_setting(key)})"
        )


def validate_no_target_leakage(
    columns: ColumnResolver, values: FloatArray, labels: BoolArray, text: str, key: str
) -> None:
    """Raise InputError if `values`, the result of the expression `text`, leak `labels`."""
    signal = measure_column_signal(values, labels, sample_rows_by_class(labels))
    if leak_kind := signal.leakage_kind:
        raise InputError(
            t'"{text}" leaks the label: {LEAK_DESCRIPTIONS[leak_kind]}. It must read a column that '
            t"is filled in after the outcome. ({columns.table.locate_setting(key)})"
        )


def build_leakage_error(columns: ColumnResolver, leaks: Mapping[str, str]) -> ColumnError:
    summary = "; ".join(
        get_text(t'"{name}" leaks the label: {description}') for name, description in leaks.items()
    )
    names = ", ".join(f'"{name}"' for name in (*columns.table.settings.data.drop, *leaks))
    return ColumnError(
        t"In {columns.table.name}, {summary}. A column that is filled in after the outcome "
        t"promises savings that no real decision can reach. Exclude it with drop = [{names}] "
        t"under [data] in {columns.table.settings.source}. If it is truly known beforehand, list "
        t"it with the other columns to use in data.features.",
        {name: get_text(t"leaks the label: {description}") for name, description in leaks.items()},
    )


def check_dominant_feature(signals: Mapping[str, ColumnSignal]) -> list[Check]:
    """Warn if one feature's AUC is high and far above the others', which suggests leakage."""
    strength = {name: max(2 * signal.auc - 1, 0) ** 2 for name, signal in signals.items()}
    name = max(strength, key=strength.__getitem__)
    auc = signals[name].auc
    top_strength, *other_strengths = sorted(strength.values(), reverse=True)
    is_dominant = (
        auc >= 0.75
        and other_strengths
        and top_strength > max(2 * other_strengths[0], sum(other_strengths) / 2)
    )
    if not is_dominant and auc < 0.95:
        return []
    return [Check("dominant_feature", {"column": name, "auc": round(auc, 2)}, serious=auc >= 0.95)]
