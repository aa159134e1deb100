"""Reading and validation of user-supplied score columns."""

from functools import partial

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.diagnostics.metrics import compute_roc_auc
from cutline.analysis.estimators.target_leakage import sample_rows_by_class
from cutline.errors import InputError
from cutline.io.column_names import resolve_name
from cutline.io.errors import AmbiguousInputError
from cutline.io.expressions.resolver import ColumnResolver
from cutline.io.table.sentinels import validate_no_score_sentinels
from cutline.io.validation.inverted_scores import detect_inverted_auc
from cutline.io.validation.leakage import validate_not_derived_from_label
from cutline.localization import Term, get_text
from cutline.schemas import Check

from .model_outputs import has_confidence_range, validate_not_confidence


def resolve_score_columns(columns: ColumnResolver) -> list[str]:
    requested_names = columns.table.settings.data.score
    return list(dict.fromkeys(columns.resolve_name(name, "data.score") for name in requested_names))


def resolve_current_score_column(columns: ColumnResolver) -> str | None:
    requested_name = columns.table.settings.data.current
    return columns.resolve_name(requested_name, "data.current") if requested_name else None


def find_lower_direction_columns(columns: ColumnResolver) -> frozenset[str]:
    """Return the score columns whose data.direction is "lower"."""
    direction, names = columns.table.settings.data.direction, resolve_score_columns(columns)
    if not isinstance(direction, dict):
        return frozenset(names if direction == "lower" else ())
    location = columns.table.locate_setting("data.direction")
    resolve_score = partial(
        resolve_name, error_prefix=get_text(t"data.score has no column"), key=location
    )
    directions = {resolve_score(name, names): value for name, value in direction.items()}
    return frozenset(name for name, value in directions.items() if value == "lower")


def read_scores(columns: ColumnResolver) -> dict[str, FloatArray]:
    table, scores = columns.table, {}
    for name in resolve_score_columns(columns):
        scores[name] = values = columns.read_numbers(name, table.locate_setting("data.score"))
        if not (is_finite := np.isfinite(values)).all():
            row, count = int(np.argmin(is_finite)), int(np.count_nonzero(~is_finite))
            problem = t"is missing" if np.isnan(values[row]) else t"is infinite"
            count_clause = get_text(t" ({count:,} rows lack a score)") if count > 1 else ""
            raise InputError(
                t'{table.locate_row(row)}: the score in "{name}" {problem}{count_clause}. '
                t"Every case needs one, since leaving cases out would bias the result. Fill it "
                t"in, delete the row, or give such cases a score with derived = {{ filled = "
                t'"fill(`{name}`, 0)" }}.'
            )
        if name not in columns.derived:
            validate_no_score_sentinels(table, name, values)
    return scores


def check_scores(
    columns: ColumnResolver, scores: dict[str, FloatArray], labels: BoolArray
) -> list[Check]:
    """Reject `scores` that are derived from the label or inverted, and warn of perfect ones."""
    checks: list[Check] = []
    for name in scores:
        validate_not_derived_from_label(
            columns, (name,), get_text(t'The score "{name}"'), "data.score"
        )
    if columns.table.settings.experiment:  # uplift scores need not rank the outcome at all
        return checks
    row_indices, lower = sample_rows_by_class(labels), find_lower_direction_columns(columns)
    has_enough_rows = (
        len(row_indices) >= 100 and 5 <= labels[row_indices].sum() <= len(row_indices) - 5
    )
    for name, values in scores.items():
        if name not in columns.derived:
            validate_not_confidence(columns.table, name, values, labels)
        oriented_scores = -values if name in lower else values
        if (auc := detect_inverted_auc(oriented_scores, labels)) is not None:
            if name != resolve_current_score_column(columns):
                raise build_inverted_scores_error(
                    columns, name, auc, may_be_confidence=has_confidence_range(values)
                )
            checks.append(Check("current_rule_backwards", {"column": name}))
        elif (
            has_enough_rows
            and compute_roc_auc(oriented_scores[row_indices], labels[row_indices]) >= 0.999
        ):
            checks.append(Check("perfect_scores", {"column": name}, serious=True))
    return checks


def build_inverted_scores_error(
    columns: ColumnResolver, name: str, auc: float, *, may_be_confidence: bool
) -> InputError:
    names, lower = resolve_score_columns(columns), find_lower_direction_columns(columns) ^ {name}
    score_direction = "lower" if name in lower else "higher"
    directions = ", ".join(
        f'"{column}" = "{"lower" if column in lower else "higher"}"' for column in names
    )
    setting = f'"{score_direction}"' if len(names) == 1 else f"{{ {directions} }}"
    confidence_hint = get_text(
        t"They are never below 0.5, so they may be the confidence in whichever class was "
        t"predicted: if so, export that class too, or each class's probability. "
    )
    return AmbiguousInputError(
        t'The scores in "{name}" of {columns.table.name} rank backwards: positive cases get the '
        t"{Term(score_direction)} ones (AUC {auc:.2f}). {confidence_hint * may_be_confidence}If "
        t"that is how they are meant, set direction = {setting} under [data]. Otherwise they are "
        t"the other class's column, or data.positive names the wrong outcome.",
        "direction",
    )
