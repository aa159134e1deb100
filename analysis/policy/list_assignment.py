"""Integer assignment of actions to new cases, for a work list."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..allocation.constraint import CapacityConstraint
from ..allocation.knapsack import NO_ACTION, select_chosen_values
from ..arrays import Amount, BoolArray, FloatArray, IntArray
from ..data.cases import Cases
from ..data.periods import Periods
from ..utility.models import compute_expected_utility
from ..utility.prices import Prices
from .list_offers import choose_list_offers
from .metric_constraints import MetricConstraint
from .policy import Policy, Priority

EPSILON = 1e-9


@dataclass(frozen=True)
class ListAssignment:
    """The action that a policy assigns to each new case."""

    order: IntArray  # row indices by descending priority
    acted: BoolArray  # directly, without review
    reviewed: BoolArray
    held_out: BoolArray | None  # would be acted on, but randomized to control
    expected_utilities: FloatArray | None  # None if the policy ranks by score
    has_split_tie: bool
    above_cutoff: BoolArray  # would be acted on directly, but for capacity and the holdout
    offer_indices: IntArray | None = None  # with several offers, also for the held-out cases

    @property
    def unconstrained_count(self) -> int:
        return int(self.above_cutoff.sum())


def assign_list_actions(
    policy: Policy,
    scores: FloatArray,
    prices: Prices,
    periods: Periods | None = None,
    holdout_mask: BoolArray | None = None,
    sample_weight: FloatArray | None = None,
    *,
    period_offsets: FloatArray | None = None,
    excluded_mask: BoolArray | None = None,
    action_scores: FloatArray | None = None,
) -> ListAssignment:
    """Apply `policy`, giving each period its capacity times its length in `periods`.

    Without `periods`, the cases form one period. A row uses `sample_weight` units of capacity.
    `period_offsets` are the fractions of each period that precede the list. Rows in
    `holdout_mask` or `excluded_mask` get no action and use no capacity. Excluded rows are ordered
    last, and belong to neither arm.
    """
    row_count, constraint = len(scores), policy.capacity
    periods = periods or Periods(np.zeros(row_count, np.intp), np.ones(1))
    offsets = np.zeros(len(periods.fractions)) if period_offsets is None else period_offsets
    sizes = np.ones(row_count) if sample_weight is None else sample_weight
    cases = Cases(None, prices, action_scores=action_scores, unlabeled_count=row_count)
    ranked = policy.rank_scores(cases, scores)
    unit_costs = prices.unit_cost if constraint and constraint.budget else 0.0
    untied = ranked.break_ties(_rank_ties(unit_costs, policy.orient_scores(scores)))
    in_holdout = np.zeros(row_count, bool) if holdout_mask is None else holdout_mask
    excluded = np.zeros(row_count, bool) if excluded_mask is None else excluded_mask
    ineligible = in_holdout | excluded
    if policy.assigns_offers:
        utilities = policy.compute_offer_utilities(cases, ranked.probabilities)
        utilities[excluded] = -1
        choices = choose_list_offers(utilities, prices, sizes, periods, constraint, in_holdout)
        is_chosen = choices != NO_ACTION
        return ListAssignment(
            order=untied.order[
                np.argsort((~is_chosen * 1 + excluded)[untied.order], kind="stable")
            ],
            acted=is_chosen & ~in_holdout,
            reviewed=np.zeros(row_count, bool),
            held_out=None if holdout_mask is None else is_chosen & in_holdout,
            expected_utilities=np.where(
                is_chosen, select_chosen_values(utilities, choices), ranked.case_scores
            ),
            above_cutoff=utilities.max(axis=1) > 0,
            has_split_tie=False,
            offer_indices=choices,
        )
    usage = sizes * prices.unit_cost if constraint and constraint.budget else sizes
    has_slot, reviewed = np.ones(row_count, bool), np.zeros(row_count, bool)
    order = untied.order[np.argsort(periods.period_ids[untied.order], kind="stable")]
    queues = np.split(
        order, np.cumsum(np.bincount(periods.period_ids, minlength=len(offsets)))[:-1]
    )
    for rows, offset, length in zip(queues, offsets, periods.fractions, strict=True):
        if constraint:
            period_capacity = _scale_capacity(constraint, offset, length, float(sizes[rows].sum()))
            skip_unaffordable = constraint.skips_unaffordable and constraint.has_variable_cost(
                prices
            )
            has_slot[rows] = _allocate_slots(
                usage[rows], period_capacity, ineligible[rows], skip_unaffordable=skip_unaffordable
            )
        if policy.review_desk and len(eligible := rows[has_slot[rows] & ~ineligible[rows]]):
            reviewed[eligible] = _select_reviews(
                policy,
                cases.select_rows(eligible),
                scores[eligible],
                sizes[eligible],
                offset,
                length,
            )
    above_cutoff = (untied.rank_index < untied.find_threshold_index(policy.min_priority)) & ~(
        reviewed | excluded
    )
    acted, expected_utilities = above_cutoff & has_slot & ~in_holdout, None
    if policy.calibrator and policy.priority is not Priority.SCORE:
        expected_utilities = compute_expected_utility(policy.predict_probabilities(scores), prices)
    last_rank_index = ranked.rank_index[acted].max(initial=-1)
    return ListAssignment(
        order=untied.order[np.argsort(excluded[untied.order], kind="stable")],
        acted=acted,
        reviewed=reviewed,
        held_out=above_cutoff & has_slot & in_holdout if holdout_mask is not None else None,
        expected_utilities=expected_utilities,
        above_cutoff=above_cutoff,
        has_split_tie=bool(
            np.any(ranked.rank_index[~acted & ~ineligible & ~reviewed] == last_rank_index)
        ),
    )


def estimate_guardrail_level(
    guardrail: MetricConstraint,
    assignment: ListAssignment,
    probabilities: FloatArray,
    sample_weight: FloatArray | None,
    review_accuracy: float,
) -> float | None:
    """Return the expected level of `guardrail` after reviews, or None if its denominator is 0."""
    sizes = 1.0 if sample_weight is None else sample_weight
    positives, negatives = sizes * probabilities, sizes * (1 - probabilities)
    true_positives = positives @ (assignment.acted + assignment.reviewed * review_accuracy)
    false_positives = negatives @ (assignment.acted + assignment.reviewed * (1 - review_accuracy))
    false_negatives = positives.sum() - true_positives
    true_negatives = negatives.sum() - false_positives
    numerator, denominator = guardrail.compute_ratio_terms(
        (true_positives, false_positives, false_negatives, true_negatives)
    )
    return float(numerator / denominator) if denominator > 1e-6 else None


def _rank_ties(unit_costs: Amount, oriented_scores: FloatArray) -> FloatArray:
    """Return each row's rank by ascending cost, then by descending score, then by row."""
    keys = -oriented_scores, np.broadcast_to(unit_costs, len(oriented_scores))
    return np.argsort(np.lexsort(keys)).astype(float)


def _scale_capacity(
    constraint: CapacityConstraint, offset: float, length: float, case_count: float
) -> float:
    """Return the budget or the action count for `length` periods. Counts are rounded
    cumulatively from `offset`, so the lists of one period sum to its limit."""
    if constraint.budget:
        return constraint.budget * length
    if constraint.share:
        return math.floor(constraint.share * case_count + EPSILON)
    start, end = (
        math.floor(constraint.bound * time + EPSILON) for time in (offset, offset + length)
    )
    return end - start


def _allocate_slots(
    usage: FloatArray, capacity: float, ineligible: BoolArray, *, skip_unaffordable: bool
) -> BoolArray:
    """Mark the ranked rows whose `usage` fits the remaining `capacity`. `ineligible` rows consume
    none. Allocation stops at the first row that does not fit, unless `skip_unaffordable`.
    """
    consumed = np.where(ineligible, 0.0, usage)
    remaining = capacity * (1 + EPSILON) - (np.cumsum(consumed) - consumed)
    fits = usage <= remaining
    if len(rejected := np.flatnonzero(~fits & ~ineligible)):
        first = rejected[0]
        fits[first:], balance = False, remaining[first]
        for index in first + np.flatnonzero(usage[first:] <= balance) if skip_unaffordable else ():
            if usage[index] <= balance:
                fits[index] = True
                balance -= consumed[index]
    return fits


def _select_reviews(
    policy: Policy,
    cases: Cases,
    scores: FloatArray,
    sizes: FloatArray,
    offset: float,
    length: float,
) -> BoolArray:
    """Mark the cases to review, among those of one period that have an action slot."""
    review = policy.review_desk
    if review and review.capacity:
        count = _scale_capacity(review.capacity, offset, length, float(sizes.sum()))
        review = replace(
            review, capacity=CapacityConstraint(batch_size=len(scores), count=count / sizes.mean())
        )
    policy = replace(policy, capacity=None, review_desk=review)
    cases = replace(cases, sample_weight=sizes / sizes.mean())
    ranked = policy.rank_scores(cases, scores)
    assignment = policy.assign_actions(ranked.break_ties(-policy.orient_scores(scores)))
    return assignment.review_probabilities > 1 - 1e-6
