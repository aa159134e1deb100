"""Reduction of several offers to one action whose price and effect differ by case, for the
forecast and the holdout's power analysis."""

from dataclasses import replace

import numpy as np

from ..allocation.assignment import Assignment
from ..arrays import FloatArray
from ..data.curve import compute_threshold_curve
from ..evaluation.evaluation import PolicyEvaluation
from ..utility.models import OfferAction
from ..utility.prices import Prices
from .cross_validation import CrossValidatedPolicy


def reduce_to_single_action(policy: CrossValidatedPolicy) -> tuple[PolicyEvaluation, FloatArray]:
    """Return an evaluation with the net gain of `policy.test` and no offers, and each case's
    calibrated probability or, in an experiment, its own offer's calibrated effect."""
    evaluation, probabilities = policy.test, policy.predictions.test_probabilities
    if not evaluation.assignment.has_offers:
        return evaluation, probabilities
    cases, acted = evaluation.cases, evaluation.flag_probabilities
    offers, margin = cases.prices.offers, cases.prices.margin
    assert margin is not None
    shares = np.column_stack(
        [
            evaluation.assignment.get_probabilities(OfferAction(index))
            for index in range(len(offers))
        ]
    )
    shares[acted == 0, 0] = 1
    shares /= shares.sum(axis=1, keepdims=True)
    cost = sum(shares[:, index] * offer.cost for index, offer in enumerate(offers))
    success_rate, target = 1.0, cases.target
    if cases.action_effects is None:
        success_rate = average_success_rate(
            shares @ [offer.success_rate for offer in offers],
            acted * cases.select_by_label(0.0, margin),
        )
    else:
        target = (shares * cases.action_effects).sum(axis=1)
        effects = np.column_stack(policy.policy.predict_offer_effects(cases, probabilities))
        probabilities = (shares * effects).sum(axis=1)
    prices = replace(
        Prices.from_margin(margin=margin, action_cost=cost, success_rate=success_rate),
        fixed_per_case=cases.prices.fixed_per_case,
    )
    cases = replace(cases, target=target, prices=prices, action_effects=None, action_scores=None)
    curve = compute_threshold_curve(cases, probabilities)
    return PolicyEvaluation(Assignment.from_probabilities(curve, acted)), probabilities


def average_success_rate(success_rates: FloatArray, values: FloatArray) -> float:
    """Return the one rate that earns as much of `values` as each case's own rate does."""
    if values.sum() <= 0:
        return float(success_rates.mean())
    return float(success_rates @ values / values.sum())
