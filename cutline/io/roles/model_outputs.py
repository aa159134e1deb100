"""Detection of the prediction columns that modelling tools add to a table."""

import json
import re

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.diagnostics.metrics import compute_roc_auc
from cutline.errors import InputError
from cutline.io.column_names import match_names, split_name
from cutline.io.parsers.categories import CategoryColumn
from cutline.io.parsers.cells import EXTENDED_NULL_TOKENS
from cutline.io.parsers.dates import to_numeric_array
from cutline.io.table.input_table import InputTable
from cutline.io.table.type_inference import ColumnValues
from cutline.io.validation.inverted_scores import detect_inverted_auc
from cutline.localization import get_text

PROBABILITY_WORDS = {
    *("prob", "proba", "probability", "probabilities", "propensity", "probabilidad", "propension"),
    *("probabilidade", "probabilite", "probabilita", "wahrscheinlichkeit"),
}
PREDICTION_WORDS = {
    *("pred", "preds", "predict", "prediction", "predicted", "yhat", "prediccion"),
    "predicho",
}
CLASS_WORDS = PREDICTION_WORDS | {"label", "class", "clase"}  # PyCaret once wrote Label and Score
MODELER_PREFIX = r"\$(?:[LRCNSBDG]|KNN|XF|XS)"  # the model type in SPSS Modeler's fields
SPSS_NAMES = frozendict(
    {  # pattern -> equivalent name stems
        re.compile(rf"PGR_\d+|{MODELER_PREFIX}\d*-.+"): {"predicted"},
        re.compile(rf"{MODELER_PREFIX}C\d*-.+"): {"predicted", "confidence"},
        re.compile(rf"{MODELER_PREFIX}[RA]?P\d*-.+"): {"probability"},
        re.compile(r"(?i)scored[ _]?labels?"): {"predicted"},  # Azure ML
        re.compile(r"PRE_\d+"): {"p"},  # also a survey's pretest, so the values decide
    }
)


def extract_name_stems(name: str) -> set[str]:
    """Return the words of `name` without numeric suffixes, so that `proba1` gives `proba`."""
    if spss_stems := [
        pattern_stems for pattern, pattern_stems in SPSS_NAMES.items() if pattern.fullmatch(name)
    ]:
        return spss_stems[0]
    return {re.sub(r"v?\d+$", "", word) for word in split_name(name)} - {""}


def has_model_output_name(name: str) -> bool:
    return bool(extract_name_stems(name) & (PROBABILITY_WORDS | PREDICTION_WORDS))


def is_model_output(name: str, values: ColumnValues) -> bool:
    """Return whether a model wrote column `name`. For SPSS's PRE_1, `values` must be probabilities
    too.
    """
    if (
        name.startswith("PRE_")
        and extract_name_stems(name) == {"p"}
        and not isinstance(values, CategoryColumn)
    ):
        non_missing = (numbers := to_numeric_array(values))[~np.isnan(numbers)]
        return bool(((non_missing >= 0) & (non_missing <= 1)).all() and (non_missing % 1).any())
    return has_model_output_name(name)


def derive_probability_expression(
    table: InputTable, name: str, scores: FloatArray, labels: BoolArray
) -> str | None:
    """Return an expression for the positive class's probability, if `scores` are the confidence in
    a class that another column predicts. Missing scores are ignored.
    """
    is_finite = np.isfinite(scores)
    if is_finite.sum() < 20 or labels[is_finite].all() == labels[is_finite].any():
        return None
    scores, labels = scores[is_finite], labels[is_finite]
    scale = 1 if scores.max() <= 1 else 100
    if scores.min() < scale / 2 or scores.max() > scale:
        return None
    best_auc, expression = compute_roc_auc(scores, labels), None
    for class_column in table.grid.columns:
        if class_column == name or match_names(table.settings.data.label, [class_column]):
            continue
        predicted = table.read_categories(class_column).drop_categories(EXTENDED_NULL_TOKENS)
        if len(predicted) != 2:
            continue
        for code, value in enumerate(predicted.names.to_pylist()):
            is_predicted = predicted.codes[is_finite] == code
            if not (
                extract_name_stems(class_column) & CLASS_WORDS
                or has_direction_reversal(scores, labels, is_predicted)
            ):
                continue
            probabilities = np.where(is_predicted, scores, scale - scores)
            if (auc := compute_roc_auc(probabilities, labels)) > best_auc:
                literal = f'"{value}"' if "'" in value else f"'{value}'"
                condition = f"`{class_column}` == {literal}"
                expression = f"where({condition}, `{name}`, round({scale} - `{name}`, 12))"
                best_auc = auc
    return expression


def has_direction_reversal(scores: FloatArray, labels: BoolArray, is_predicted: BoolArray) -> bool:
    """Return whether `scores` increase with `labels` where `is_predicted` and significantly
    decrease elsewhere, which identifies a predicted class whatever its name.
    """
    if labels[is_predicted].all() or not labels[is_predicted].any():
        return False
    is_increasing = compute_roc_auc(scores[is_predicted], labels[is_predicted]) > 0.5
    return (
        is_increasing
        and detect_inverted_auc(scores[~is_predicted], labels[~is_predicted]) is not None
    )


def has_confidence_range(scores: FloatArray) -> bool:
    """Return whether `scores` lie in [0.5, 1] and start near 0.5, like a class's confidence."""
    return bool(len(scores) and 0.5 <= scores.min() < 0.6 and scores.max() <= 1)


def validate_not_confidence(
    table: InputTable, name: str, scores: FloatArray, labels: BoolArray
) -> None:
    message = get_text(
        t'"{name}" in {table.name} is never below 0.5, as it is the confidence in whichever class '
        t"was predicted, and not the probability of the positive class."
    )
    if expression := derive_probability_expression(table, name, scores, labels):
        quoted_expression = json.dumps(expression, ensure_ascii=False)
        raise InputError(
            t'{message} Set derived = {{ chance = {quoted_expression} }} and score = "chance" '
            t"under [data]."
        )
    stems = extract_name_stems(name)
    has_confidence_name = "confidence" in stems or stems == {"prediction", "score"}
    if has_confidence_name and has_confidence_range(scores) and labels.mean() < 0.5:
        raise InputError(t"{message} Export the predicted class too, or each class's probability.")
