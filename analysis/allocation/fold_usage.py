"""Correction of the capacity that a cross-fitted assignment uses.

Each fold's policy fills capacity over all cases, but decides only its own fold's. The combination
therefore misses the limit by sampling error, in either direction, which no deployed policy does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Amount
from ..utility.models import OfferAction, UtilityModel
from .assignment import FULL_UTILIZATION, Assignment

type Usage = dict[UtilityModel, Amount]  # of one limit, per case that receives each action

RELATIVE_TOLERANCE = 1e-9


def clip_usage_to_folds(combined: Assignment, folds: Sequence[Assignment]) -> Assignment:
    """Return `combined` with its usage of each limit within the range of the usage of `folds`.

    Only cases on which the folds disagree change: they move towards the folds' mean probabilities,
    by the fraction that removes the difference. No label is read.
    """
    if not isinstance(combined.inclusion_probabilities[0], np.ndarray) or combined.allocation:
        return combined  # the folds share one allocation, of which `combined` uses a subset
    for usage in _iter_limit_usages(combined, folds):
        combined = _clip_usage(combined, folds, usage)
    return combined


def _iter_limit_usages(combined: Assignment, folds: Sequence[Assignment]) -> Iterator[Usage]:
    """Yield the limits of single actions, and last the shared capacity, so that it is exact."""
    prices, actions = combined.curve.cases.prices, combined.actions
    for action in actions:
        if isinstance(action, OfferAction) and prices.offers[action.index].limit:
            yield {action: 1.0}
    if (review := combined.review) and any(
        fold.review_demand > fold.review_count / FULL_UTILIZATION for fold in folds
    ):
        yield {review: 1.0}
    if not any(fold.fills_capacity for fold in folds):
        return
    if not any(fold.is_budget_limited for fold in folds):
        yield dict.fromkeys(actions, 1.0)
    elif combined.has_offers:
        yield {action: action.compute_spend(prices)[0] for action in actions}
    else:  # a review reserves the cost of one action
        yield dict.fromkeys(actions, prices.unit_cost)


def _clip_usage(combined: Assignment, folds: Sequence[Assignment], usage: Usage) -> Assignment:
    weights = {action: combined.curve.cases.case_weight * each for action, each in usage.items()}
    total, *fold_totals = (
        sum(float(each.get_probabilities(action) @ weights[action]) for action in usage)
        for each in (combined, *folds)
    )
    correction = min(max(total, min(fold_totals)), max(fold_totals)) - total
    if abs(correction) <= RELATIVE_TOLERANCE * total:
        return combined
    shifts = {
        action: sum(fold.get_probabilities(action) for fold in folds) / len(folds) - probabilities
        for action, probabilities in combined.action_probabilities.items()
    }
    changes = np.sum([shifts[action] * weights[action] for action in usage], axis=0)
    is_moved = changes * correction > 0
    fractions = is_moved * (correction / (changes @ is_moved))
    return replace(
        combined,
        inclusion_probabilities=tuple(
            combined.get_probabilities(action) + fractions * shift
            for action, shift in shifts.items()
        ),
    )
