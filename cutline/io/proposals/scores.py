"""Inference of the score columns and their direction."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from cutline.analysis.arrays import FloatArray
from cutline.analysis.diagnostics.metrics import compute_roc_auc
from cutline.errors import InputError, format_quoted_list
from cutline.io.column_names import normalize_name, split_name
from cutline.io.errors import AmbiguousInputError
from cutline.io.parsers.categories import FALSE_VALUES, TRUE_VALUES, fold_values
from cutline.io.roles.labels import read_labels
from cutline.io.roles.model_outputs import (
    PREDICTION_WORDS,
    PROBABILITY_WORDS,
    derive_probability_expression,
    extract_name_stems,
    has_confidence_range,
    has_model_output_name,
)
from cutline.io.table.input_table import InputTable
from cutline.io.table.sentinels import KNOWN_SENTINELS, MIN_REFERENCE_COUNT
from cutline.io.table.type_inference import read_as_numbers
from cutline.localization import get_text

from .column_inference import (
    LABEL_WORDS,
    OUTCOME_WORDS,
    STOP_WORDS,
    is_adverse_outcome,
    is_favorable_outcome,
    is_protected,
    list_unassigned_columns,
    rank_label_values,
    read_non_missing_values,
)
from .config_builder import ConfigBuilder

# These occur in survey and loyalty ratings as often as in model outputs.
RATING_WORDS = {
    "score",
    "scores",
    "points",
    "puntuacion",
    "puntaje",
    "puntos",
    "confidence",
    "certainty",
    "fico",
}
TOOL_WORDS = {
    *("p", "pd", "hat", "logit", "scorecard", "xgb", "xgboost", "lgbm", "lightgbm", "catboost"),
    "fitted",
}
SCORE_WORDS = PROBABILITY_WORDS | PREDICTION_WORDS | RATING_WORDS | TOOL_WORDS
MODEL_WORDS = {
    *(LABEL_WORDS | OUTCOME_WORDS),
    *("model", "modelo", "ml", "lead", "new", "old", "buy", "risk", "riesgo", "anomaly"),
    *("output", "scored", "positive", *STOP_WORDS),
}
MAX_CLASS_COLUMNS = 200  # bounds the quadratic search for complementary pairs


def read_score_values(table: InputTable, name: str) -> FloatArray:
    """Return the non-missing numbers of column `name`, excluding common sentinel values."""
    values = read_non_missing_values(table, name, "f")
    return values[~np.isin(values, list(KNOWN_SENTINELS))]


def is_in_unit_interval(values: FloatArray) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def drop_maximum(values: FloatArray) -> FloatArray:
    """Remove the maximum from `values` if there are enough other distinct values."""
    return values[values < values.max()] if len(np.unique(values)) > MIN_REFERENCE_COUNT else values


def find_score_candidates(
    table: InputTable, label: str, assigned: set[str]
) -> tuple[list[str], list[str]]:
    """Return the columns that are a model's output for `label`, and those that may as well be
    covariates. A name is strong evidence only if none of its words refers to anything else."""
    unassigned = [
        name for name in list_unassigned_columns(table, assigned) if not is_protected(name)
    ]
    numbers = {name: read_score_values(table, name)[:10_000] for name in unassigned}
    min_distinct_count = 3 if len(unassigned) > 1 else 1
    numbers = {
        name: column_values
        for name, column_values in numbers.items()
        if len(np.unique(column_values)) >= min_distinct_count
    }
    # A sentinel such as 9 is rejected later, and must not disqualify a probability column here.
    probability_columns = [
        name
        for name, column_values in numbers.items()
        if is_in_unit_interval(drop_maximum(column_values))
    ]
    classes = {normalize_name(value) for value in rank_label_values(table, label)}
    class_suffixes = ("0", "1", *("".join(split_name(value)) or value for value in classes))
    score_columns = {
        name
        for name in probability_columns
        if len(unassigned) == 1 or normalize_name(name) in classes
    }
    ambiguous: set[str] = set()
    for pair in combinations(probability_columns[:MAX_CLASS_COLUMNS], 2):
        first, second = (numbers[name] for name in pair)
        # Any complementary proportions sum to 1, so the names must identify the classes too.
        if len(first) == len(second) and np.allclose(first + second, 1, atol=0.011):
            if all("".join(split_name(name)).endswith(class_suffixes) for name in pair):
                score_columns.update(pair)
            elif len(unassigned) <= 4:
                ambiguous.update(pair)
    vocabulary = SCORE_WORDS | MODEL_WORDS | classes | extract_name_stems(label)
    for name in unassigned:
        name_words = extract_name_stems(name)
        if not name_words & SCORE_WORDS or name_words == {"hat"}:  # R's name for leverage
            continue
        is_model_name = name_words <= vocabulary
        if name not in numbers:
            if has_model_output_name(name) and not is_model_name:
                ambiguous.add(name)
            continue
        values = numbers[name]
        # SPSS Modeler's confidence is unusable below 0.5, and redundant beside a probability.
        if (
            name.startswith("$")
            and "confidence" in name_words
            and (score_columns or values.min() < 0.5)
        ):
            continue
        if name_words <= {"propensity", "propension", "score"} and has_model_output_name(name):
            is_strong, is_possible = False, True  # it may be the probability of treatment
        elif name_words & (SCORE_WORDS - RATING_WORDS):
            is_strong = is_model_name and (name in probability_columns or name_words != {"p"})
            is_possible = name in probability_columns or has_model_output_name(name)
        else:  # a rating: `credit_score` among many columns is a feature
            is_strong = is_model_name and (name in probability_columns or len(unassigned) <= 3)
            is_possible = len(unassigned) <= (3 if name in probability_columns else 2) or (
                is_model_name and len(np.unique(values)) > 20 and "fico" not in name_words
            )
        if is_strong:
            score_columns.add(name)
        elif is_possible:
            ambiguous.add(name)
    if set(unassigned) <= score_columns | ambiguous:  # the table has no covariates
        score_columns |= ambiguous & numbers.keys()
    ambiguous -= score_columns
    return (
        [name for name in unassigned if name in score_columns],
        [name for name in unassigned if name in ambiguous],
    )


def select_score_columns(builder: ConfigBuilder, table: InputTable) -> list[str]:
    """Infer data.score on strong evidence. Otherwise return any candidates to prompt for."""
    if "score" in builder.data:
        return []
    score_columns, ambiguous = find_score_candidates(
        table, builder.data["label"], builder.get_assigned_columns()
    )
    unassigned = list_unassigned_columns(table, builder.get_assigned_columns())
    outputs = [name for name in unassigned if has_model_output_name(name) and name not in ambiguous]
    if "score" in builder.declined_keys:
        builder.drop_reasons |= dict.fromkeys(
            [*score_columns, *outputs], get_text(t"looks like another model's output")
        )
        return []
    # In an experiment, a probability would be mistaken for an uplift score.
    if score_columns and not builder.is_experiment:
        builder.set_inferred("score", score_columns)
        return []
    if outputs and not (score_columns or ambiguous):
        raise InputError(
            t"In {table.name}, a model seems to have written {format_quoted_list(outputs)}, but "
            t"no column holds one score for each case. Export the probability of the positive "
            t"outcome, name the scores with --score, or have a model trained with --score none."
        )
    return [*score_columns, *ambiguous]


def infer_score_direction(builder: ConfigBuilder, table: InputTable) -> None:
    """Make data.score, data.direction and data.positive consistent.

    Scorecard points that decrease with the positive rate get the direction "lower". A decreasing
    probability belongs to the other class: it is replaced by an increasing one, or determines
    data.positive.
    """
    table = replace(table, settings=builder.build_settings())
    label, names = builder.data["label"], builder.data["score"]
    labels = read_labels(table, label)
    decreasing, point_scores = [], []
    for name in names:
        if name not in table.grid.columns:  # derived on an earlier attempt
            continue
        numbers = read_as_numbers(table, name, get_text(t"Correct the cell."))
        values = np.where(labels.is_labeled, numbers, np.nan)
        if expression := derive_probability_expression(table, name, values, labels.positive):
            derived_name = f"{name}_of_positive"
            builder.data.setdefault("derived", {})[derived_name] = expression
            names[names.index(name)] = derived_name
            continue
        is_valid = np.isfinite(values)
        positive = labels.positive[is_valid]
        if positive.all() != positive.any() and compute_roc_auc(values[is_valid], positive) < 0.5:
            decreasing.append(name)
        point_scores += [name] * (
            not is_in_unit_interval(read_score_values(table, name))
            and not has_model_output_name(name)
        )
    if not builder.is_unset("direction"):
        return
    outcomes, is_inferred = rank_label_values(table, label), "positive" in builder.inferred_keys
    is_uncertain = is_inferred and not is_adverse_outcome(builder.data["positive"])
    is_majority_positive = (
        "positive" not in builder.data and labels.positive[labels.is_labeled].mean() > 0.55
    )
    is_favorable = "positive" not in builder.data and is_favorable_outcome(label)
    if (
        point_scores
        and (is_majority_positive or is_favorable or (is_uncertain and decreasing))
        and not is_adverse_outcome(label)
    ):
        raise AmbiguousInputError(
            t'"{label}" holds {format_quoted_list(outcomes)}, and points such as those in '
            t'"{point_scores[0]}" can run either way. Which outcome is the action aimed at? To '
            t"decline loans, it is the bad one. Name it in data.positive.",
            "positive",
        )
    decreasing_probabilities = [name for name in decreasing if name not in point_scores]
    if "score" in builder.inferred_keys and len(decreasing_probabilities) < len(names):
        names[:] = [name for name in names if name not in decreasing_probabilities]
    elif (
        is_uncertain
        and decreasing_probabilities == names
        and not has_confidence_range(read_score_values(table, names[0]))
    ):
        builder.data["positive"] = outcomes[1]
        return
    # With a boolean label, a decreasing probability may equally mean that the label is inverted.
    is_boolean_label = (
        "positive" not in builder.data and {*fold_values(outcomes)} <= TRUE_VALUES | FALSE_VALUES
    )
    lower = [
        name
        for name in names
        if name in decreasing and (name in point_scores or not is_boolean_label)
    ]
    lower = [name for name in lower if not has_confidence_range(read_score_values(table, name))]
    builder.set_inferred("direction", "lower" if lower == names else dict.fromkeys(lower, "lower"))
