"""Heuristics that infer column roles. Only `init` uses them, and it marks each inferred key."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cutline.io.column_names import split_name
from cutline.io.errors import ColumnError
from cutline.io.parsers.categories import FALSE_VALUES, TRUE_VALUES, CategoryColumn
from cutline.io.parsers.cells import EXTENDED_NULL_TOKENS, cast_to_text, is_text
from cutline.io.parsers.dates import compute_date_fraction
from cutline.io.readers.header import UNNAMED_PREFIX
from cutline.io.roles.arms import TREATMENT_NAMES
from cutline.io.roles.model_outputs import extract_name_stems, has_model_output_name
from cutline.io.roles.split import SPLIT_NAMES
from cutline.io.table.identifiers import PERSON_WORDS, RECORD_WORDS, find_identifiers
from cutline.io.table.input_table import InputTable
from cutline.io.table.type_inference import DATE_WORDS, read_column, sample_cells

LABEL_WORDS = {
    *("label", "target", "y", "outcome", "class", "actual"),
    *("etiqueta", "objetivo", "clase"),
}
OUTCOME_WORDS = {
    *("churn", "churned", "bought", "purchased", "converted", "won", "fraud", "default", "exited"),
    *("defaulted", "late", "response", "responded", "attrition", "survived", "result", "cancelled"),
    *("compro", "fuga", "abandono", "fraude", "mora", "tarde", "resultado", "respondio", "gekauft"),
    *("bad", "good", "delinquent", "chargeoff", "malo", "moroso", "impago"),
}
ADVERSE_OUTCOME_WORDS = {  # imply the positive class, regardless of its frequency
    *("bad", "default", "defaulted", "defaulter", "delinquent", "fraud", "fraudulent", "churn"),
    *("churned", "late", "anomaly", "attrited", "charged", "chargeoff", "spam"),
    *("malo", "mala", "moroso", "mora", "impago", "fraude", "fuga", "schlecht"),
}
ADVERSE_NEGATIONS = {"no", "not", "non", "never", "sin", "good"}
FAVORABLE_OUTCOME_WORDS = {"good", "repaid", "paid", "performing", "bueno", "pagado", "pago"}
GROUND_TRUTH_WORDS = {"actual", "true", "truth", "ground", "real", "observed"}
PROTECTED_WORDS = {
    *("sex", "gender", "age", "race", "ethnicity", "ethnic", "religion", "nationality", "marital"),
    *("disability", "sexo", "genero", "edad", "raza", "etnia", "nacionalidad", "discapacidad"),
    *("civil", "geschlecht"),
}
PROTECTED_QUALIFIER_WORDS = {  # `customer_age_band` is a person's age, and `account_age` is not
    *(PERSON_WORDS - {"account", "acct", "cuenta"}),
    *("group", "band", "years", "in", "status", "code", "estado", "grupo", "rango", "de", "del"),
    *("cat", "category", "bin", "bucket", "range"),
}
NEGATION_PREFIXES = ("no ", "not ", "non-", "no_", "not_", "sin ")
BIRTH_WORDS = {"birth", "birthdate", "dob", "birthday", "born", "nacimiento"}
NON_EVENT_TIME_WORDS = BIRTH_WORDS | {"last", "ultima", "ultimo"}
TIME_WORDS = DATE_WORDS | {"time", "day", "week", "month", "dia", "semana", "mes", "created", "at"}
STOP_WORDS = {"is", "has", "was", "flag", "of", "de", "es"}


def list_unassigned_columns(table: InputTable, assigned: set[str]) -> list[str]:
    return [
        name
        for name in table.grid.columns
        if name not in assigned and not name.startswith(UNNAMED_PREFIX)
    ]


def read_low_cardinality_column(
    table: InputTable, name: str, max_categories: int
) -> CategoryColumn | None:
    """Return column `name` as categories if it has 2 to `max_categories` of them, else None."""
    if len(cast_to_text(table.grid.columns[name][:2000]).unique()) > 10 * max_categories:
        return None
    column = table.read_categories(name).drop_categories(EXTENDED_NULL_TOKENS)
    return column if 2 <= len(column) <= max_categories else None


def propose_split_column(table: InputTable) -> str | None:
    for name in table.grid.columns:
        column = read_low_cardinality_column(table, name, 3)
        if column and set(column.keys.to_pylist()) <= set(SPLIT_NAMES):
            return name
    return None


def find_label_candidates(table: InputTable, assigned: set[str]) -> tuple[list[str], str | None]:
    """Return the two-valued columns, and the label if the evidence is strong: a whole name that
    means an outcome and outranks every other, or the absence of any alternative."""
    unassigned = list_unassigned_columns(table, assigned)

    def is_binary(name: str) -> bool:
        column = read_low_cardinality_column(table, name, 8)
        return bool(
            column
            and (len(column) == 2 or set(column.keys.to_pylist()) <= TRUE_VALUES | FALSE_VALUES)
        )

    def rank_name(name: str) -> int:
        name_words = extract_name_stems(name)
        # An old PyCaret export ends in the predicted Label and its Score.
        if (
            has_model_output_name(name)
            or name_words & {"score", "p"}
            or (unassigned[-2:] == [name, "Score"] == ["Label", "Score"] and len(binary) > 1)
        ):
            return -1
        if len(name_words) > 1:  # as in TARGET_B and is_default
            name_words = {word for word in name_words if len(word) > 1} - STOP_WORDS
        if not name_words <= LABEL_WORDS | GROUND_TRUTH_WORDS | OUTCOME_WORDS:
            return 0
        if name_words & {"actual", "true", "truth"}:  # then `label` is a prediction
            return 3
        if name_words & (LABEL_WORDS - {"class", "clase"}):
            return 2
        return int(bool(name_words & (LABEL_WORDS | OUTCOME_WORDS)))

    binary = list(filter(is_binary, unassigned))
    ranks = {name: rank_name(name) for name in unassigned}
    # A column with more values competes too: `target` may have three classes, or be an amount.
    top_rank = max(ranks.values(), default=0)
    best = [name for name in unassigned if ranks[name] == top_rank]
    if top_rank <= 0:
        best = [
            name
            for name in best
            if name in binary and not extract_name_stems(name) & TREATMENT_NAMES
        ]
    candidates = [name for name in unassigned if name in binary or ranks[name] > 0]
    candidates.sort(key=lambda name: (-ranks[name], is_protected(name)))
    is_strong = len(best) == 1 and top_rank >= 0 and best[0] in binary and not is_protected(best[0])
    return candidates, best[0] if is_strong else None


def is_adverse_outcome(text: str) -> bool:
    name_words = set(split_name(text))
    return bool(name_words & ADVERSE_OUTCOME_WORDS) and not name_words & ADVERSE_NEGATIONS


def is_favorable_outcome(name: str) -> bool:
    """Return whether the label `name` denotes a desirable outcome, which is seldom acted on."""
    name_words = set(split_name(name))
    has_outcome_word = bool(name_words & (FAVORABLE_OUTCOME_WORDS | ADVERSE_OUTCOME_WORDS))
    return has_outcome_word and not is_adverse_outcome(name)


def is_protected(name: str) -> bool:
    name_words = set(split_name(name))
    return (
        bool(name_words & PROTECTED_WORDS)
        and name_words <= PROTECTED_WORDS | PROTECTED_QUALIFIER_WORDS
    )


def rank_label_values(table: InputTable, label: str) -> list[str]:
    """Return the values of column `label`, with the most likely positive class first."""
    column = table.read_categories(label).drop_categories(EXTENDED_NULL_TOKENS)
    keys, counts = column.keys.to_pylist(), column.count_categories()

    def get_sort_key(code: int) -> tuple[bool, bool, int]:
        is_negated = keys[code] in FALSE_VALUES or keys[code].startswith(NEGATION_PREFIXES)
        return is_negated, not is_adverse_outcome(keys[code]), counts[code]

    return [column.names[code].as_py() for code in sorted(range(len(keys)), key=get_sort_key)]


def read_non_missing_values(table: InputTable, name: str, dtype_kind: str) -> NDArray[Any]:
    """Return the non-missing values of column `name`, or an empty array unless its NumPy kind is
    `dtype_kind`.
    """
    with suppress(ColumnError):
        values = read_column(table, name)
        if isinstance(values, np.ndarray) and values.dtype.kind == dtype_kind:
            return values[~np.isnan(values)]
    return np.empty(0)


def propose_identifiers(table: InputTable, assigned: set[str]) -> tuple[str | None, str | None]:
    """Return the proposed data.id and data.group columns."""
    identifiers = find_identifiers(table, assigned, match_values=True)
    unique = [
        identifier
        for identifier in identifiers
        if identifier.distinct_count > 0.95 * identifier.non_null_count
    ]
    repeated = [identifier for identifier in identifiers if identifier not in unique]
    id_column = (
        max(unique, key=lambda identifier: identifier.distinct_count).name if unique else None
    )
    return id_column, repeated[0].name if repeated else None


def find_invalid_date_columns(table: InputTable, assigned: set[str]) -> dict[str, str]:
    """Map each unparsable column with a date-like name or values to the reason for its failure."""
    reasons: dict[str, str] = {}
    for name in list_unassigned_columns(table, assigned):
        cells = table.grid.columns[name]
        has_dates = (
            is_text(cells)
            and len(sampled_cells := sample_cells(cells))
            and compute_date_fraction(sampled_cells) > 0.5
        )
        try:
            if has_dates or DATE_WORDS & set(split_name(name)):
                read_column(table, name)
        except ColumnError as error:
            reasons |= error.problems
    return reasons


def find_time_candidates(table: InputTable, assigned: set[str]) -> tuple[list[str], str | None]:
    """Return the date columns, and the one whose name identifies it as the event time, if any."""
    candidates = []
    for name in table.grid.columns:
        if name in assigned or NON_EVENT_TIME_WORDS & set(split_name(name)):
            continue
        dates = read_non_missing_values(table, name, "M")
        blank_count = table.row_count - len(dates)
        if blank_count < 0.02 * table.row_count and len(np.unique(dates)) + bool(blank_count) > 3:
            candidates.append(name)
    vocabulary = TIME_WORDS | STOP_WORDS | (RECORD_WORDS if len(candidates) == 1 else set())
    time_named = [name for name in candidates if set(split_name(name)) <= vocabulary]
    return candidates, time_named[0] if len(time_named) == 1 else None
