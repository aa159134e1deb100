"""Fitting of a simple rule whose groups separate the cases by the offer that a model gives them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..allocation.constraint import CapacityConstraint
from ..allocation.offers import assign_offers
from ..arrays import IntArray
from ..data.curve import ThresholdCurve, compute_threshold_curve
from .candidates import create_policy
from .decision_list import Clause, DecisionList, RuleColumn
from .policy import Priority
from .rule_search import DEFAULT_SCORE, fit_decision_list

MAX_SAMPLE_SIZE = 20_000
MIN_OFFER_SHARE = 0.02  # of the cases; a rarer offer gets no clause


def fit_offer_rule(
    curve: ThresholdCurve,
    rows: IntArray,
    columns: Mapping[str, RuleColumn],
    capacity: CapacityConstraint | None,
    max_conditions: int,
) -> DecisionList:
    """Fit clauses for each offer in turn, to the cases that no earlier clause matches. The cases of
    `curve` are the table's `rows`. Offers whose cases gain most come first."""
    indices = np.arange(0, len(rows), len(rows) // MAX_SAMPLE_SIZE + 1)
    cases = curve.cases.select_rows(indices, keep_time=False)
    policy = create_policy(curve, Priority.EXPECTED_VALUE, 0.0, is_limited=True)
    assert policy.calibrator is not None
    probabilities = policy.calibrator.predict_for_curve(curve)[indices]
    utilities = policy.compute_offer_utilities(cases, probabilities)
    priorities, weights = utilities.max(axis=1), cases.case_weight
    assignment = assign_offers(compute_threshold_curve(cases, priorities), utilities, capacity)
    masks = [each > 0 for each in assignment.action_probabilities.values()]
    masks = [mask for mask in masks if mask.mean() >= MIN_OFFER_SHARE]
    masks.sort(key=lambda mask: -priorities[mask].mean())
    clauses: list[Clause] = []
    is_unmatched = np.ones(len(indices), bool)
    for position, mask in enumerate(masks):
        spare_count = max_conditions - sum(len(clause.conditions) for clause in clauses)
        if not (spare_count and is_unmatched.any()):
            break
        rule = fit_decision_list(
            columns,
            rows[indices][is_unmatched],
            np.where(mask, weights, -weights)[is_unmatched],
            weights[is_unmatched],
            max(spare_count // (len(masks) - position), 1),
        )
        for clause in rule.clauses:
            clauses.append(clause)
            is_unmatched &= ~clause.match_rows(columns)[rows[indices]]
    ranked = (
        replace(clause, score=DEFAULT_SCORE + len(clauses) - index)
        for index, clause in enumerate(clauses)
    )
    return DecisionList(tuple(ranked), DEFAULT_SCORE)
