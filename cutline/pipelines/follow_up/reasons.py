"""The work list's columns that explain each case's action."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from babel.numbers import get_decimal_symbol

from cutline.analysis.arrays import FloatArray
from cutline.analysis.policy.decision_list import DecisionList, RuleColumn
from cutline.analysis.policy.list_assignment import ListAssignment
from cutline.errors import InputError
from cutline.io.roles.rule_columns import read_rule_columns
from cutline.reporting.i18n.translator import Translator

from .scored_batch import ScoredBatch

MIN_CONTRIBUTION = 1e-12  # smaller magnitudes are rounding errors of an unused column
VALUE_PLACEHOLDER = "\0"


def build_reason_columns(
    batch: ScoredBatch, assignment: ListAssignment, reason_count: int, translator: Translator
) -> list[pd.Series[str]]:
    """Return what decided each case's action, then its `reason_count` main reasons.

    A reason pushed the case to its side of the cutoff. If none did, the first is the strongest
    opposing feature.
    """
    if isinstance(reason_count, bool) or not isinstance(reason_count, int) or reason_count < 1:
        raise InputError(t"reasons must be an integer of at least 1; got {reason_count!r}.")
    is_selected = assignment.above_cutoff | assignment.reviewed
    rule, values, contributions = batch.decision.simple_rule, *attribute_scores(batch, assignment)
    protected_columns = batch.model.schema.protected_columns if batch.model else ()
    names = [name for name in contributions if name not in protected_columns]
    support = np.array([contributions[name] for name in names]).reshape(-1, len(is_selected))
    support *= np.where(is_selected, 1, -1)
    order = np.argsort(-support, axis=0, kind="stable")[:reason_count]
    if names and not rule:
        is_opposed = support.max(axis=0) <= MIN_CONTRIBUTION
        order[0, is_opposed] = support[:, is_opposed].argmin(axis=0)
    texts = np.full((reason_count, len(is_selected)), "", object)
    for index, name in enumerate(names):
        positions, rows = np.nonzero(order == index)
        strengths = support[index, rows]
        is_reason = strengths > MIN_CONTRIBUTION
        is_opposing = (strengths < -MIN_CONTRIBUTION) & (positions == 0) & (not rule)
        raises = contributions[name][rows] > 0
        for key, mask in {
            "meets_rule" if rule else "raises": is_reason & raises,
            "fails_rule" if rule else "lowers": is_reason & ~raises,
            "raises_too_little": is_opposing & raises,
            "lowers_too_little": is_opposing & ~raises,
        }.items():
            sentence = translator(f"reasons.{key}", column=name, value=VALUE_PLACEHOLDER)
            codes, distinct = pd.factorize(values[name].iloc[rows[mask]], use_na_sentinel=False)
            sentences = [
                sentence.replace(VALUE_PLACEHOLDER, text)
                for text in format_values(pd.Series(distinct), translator)
            ]
            texts[positions[mask], rows[mask]] = np.array(sentences, object)[codes]
    return [
        describe_deciding_factors(batch, assignment, translator),
        *(
            pd.Series(cells, name=translator("reasons.column", number=str(number)), dtype="str")
            for number, cells in enumerate(texts, start=1)
        ),
    ]


def attribute_scores(
    batch: ScoredBatch, assignment: ListAssignment
) -> tuple[Mapping[str, pd.Series[Any]], Mapping[str, FloatArray]]:
    """Return the values and the contributions of the features, by name."""
    decision, dataset = batch.decision, batch.table
    if rule := decision.simple_rule:
        columns = read_rule_columns(dataset.columns, rule)
        weights = compute_rule_contributions(rule, columns, decision.threshold, dataset.row_count)
        return {name: pd.Series(column) for name, column in columns.items()}, weights
    if batch.model is None:
        raise InputError(
            t'Reasons require a model that Cutline can call, but "{decision.model}" is a column of '
            t"precomputed scores. Remove data.score, name your model in model.kind and build again."
        )
    values = {str(name): column for name, column in dataset.features.items()}
    table = batch.model.build_table(dataset)
    contributions = batch.model.compute_contributions(table, assignment.offer_indices)
    for name in contributions.keys() & table.keys():
        if name not in values:
            values[name] = pd.Series(table[name])
    return values, {name: contributions[name] for name in contributions if name in values}


def compute_rule_contributions(
    rule: DecisionList, columns: Mapping[str, RuleColumn], threshold: float | None, row_count: int
) -> dict[str, FloatArray]:
    """Return positive weights for the columns of the first selecting clause that a row matches.
    Otherwise its failed conditions get negative ones, largest for the clause with fewest failures.
    """
    weights = {name: np.zeros(row_count) for name in rule.columns}
    is_unmatched = np.ones(row_count, bool)
    for clause in rule.clauses:
        if threshold is not None and clause.score < threshold:
            break
        failures = np.array([~each.match_rows(columns[each.column]) for each in clause.conditions])
        failure_counts = failures.sum(axis=0)
        for condition, has_failed in zip(clause.conditions, failures, strict=True):
            column_weights, rows = weights[condition.column], is_unmatched & has_failed
            column_weights[rows] = np.minimum(column_weights[rows], -1 / failure_counts[rows])
            column_weights[is_unmatched & (failure_counts == 0)] = 1
        is_unmatched &= failure_counts > 0
    return weights


def format_values(values: pd.Series[Any], translator: Translator) -> list[str]:
    if values.dtype.kind == "f":
        decimal_mark = get_decimal_symbol(translator.formats.locale)
        texts = [f"{value:.12g}".replace(".", decimal_mark) for value in values.astype(float)]
    else:
        texts = [str(value) for value in values]
        if values.dtype.kind == "M":
            texts = [text.removesuffix(" 00:00:00") for text in texts]
    blank = translator("reasons.blank")
    return [blank if missing else text for text, missing in zip(texts, values.isna(), strict=True)]


def describe_deciding_factors(
    batch: ScoredBatch, assignment: ListAssignment, translator: Translator
) -> pd.Series[str]:
    decision, no_rows = batch.decision, np.zeros_like(assignment.acted)
    masks = {
        "exclusion": no_rows if batch.excluded_mask is None else batch.excluded_mask,
        "holdout": no_rows if assignment.held_out is None else assignment.held_out,
        "capacity": assignment.above_cutoff & ~assignment.acted,
    }
    default = "rule" if decision.simple_rule else "score"
    if assignment.expected_utilities is not None:
        default += "_and_prices"
    texts = [str(translator(f"reasons.by_{key}")) for key in (*masks, default)]
    cells = np.select(list(masks.values()), texts[:-1], texts[-1])
    return pd.Series(cells, name=translator("reasons.decided_by"), dtype="str")
