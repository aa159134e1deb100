"""Policy summaries for scenarios and sliders."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..allocation.review import ReviewDesk
from ..data.curve import ThresholdCurve
from ..decimals import round_significant
from ..evaluation.evaluation import evaluate_index
from ..evaluation.intervals import estimate_difference
from ..inference.estimate import Estimate, Volume
from ..policy.cross_validation import CrossValidatedPolicy
from ..policy.policy import PolicyKind, Priority

COST_CURVE_STEPS = 40  # smooth at a width of 600 pixels


@dataclass(frozen=True)
class ReviewSummary:
    """The cases sent to manual review. Counts are per period or, without a volume, for the test
    split.

    Scores are on the user's scale. They are None for an expected-value policy, and at an unbounded
    end of the review interval.
    """

    review_from: float | None  # threshold for review
    act_from: float | None  # threshold for direct action
    min_score: float | None  # display bounds: 561 to 610, if 560 is acted on directly
    max_score: float | None
    fallback_kind: PolicyKind  # the policy for cases that are not reviewed
    review_count: float
    direct_action_count: float
    no_action_count: float
    spend: float  # on reviews only
    capacity: float | None
    is_full: bool  # if True, only the cases nearest the policy's threshold are reviewed
    displaces_reviews: bool  # whether the action capacity also limits reviews


def summarize_review(policy: CrossValidatedPolicy, case_count: float) -> ReviewSummary | None:
    """Summarize the reviews of `policy`, with counts and spend scaled to `case_count`."""
    assignment, desk = policy.test.assignment, policy.policy.review_desk
    if not (desk and policy.assignment.review):
        return None
    curve = assignment.curve
    interval = policy.policy.review_interval
    scale = case_count / len(assignment.curve.cases)
    start, end = (
        None if edge is None else curve.convert_score(edge)
        for edge in ((interval.start, interval.end) if interval else (None, None))
    )
    review_count = scale * assignment.review_count
    direct_count = scale * (assignment.used_slots - assignment.review_count)
    min_score, max_score = _compute_display_bounds(start, end, curve)
    return ReviewSummary(
        review_from=start,
        act_from=end,
        min_score=min_score,
        max_score=max_score,
        fallback_kind=policy.policy.kind,
        review_count=review_count,
        direct_action_count=direct_count,
        no_action_count=max(case_count - review_count - direct_count, 0),
        spend=review_count * desk.cost,
        capacity=desk.capacity and desk.capacity.count,
        is_full=assignment.review_count < 0.99 * assignment.review_demand,
        displaces_reviews=_displaces_reviews(policy, desk),
    )


def _displaces_reviews(policy: CrossValidatedPolicy, desk: ReviewDesk) -> bool:
    """Return whether the action capacity excludes some action or review."""
    assignment = policy.assignment
    if assignment.is_capacity_limited or not policy.policy.capacity:
        return assignment.is_capacity_limited
    unlimited = replace(policy.policy, capacity=None, review_desk=replace(desk, capacity=None))
    return (
        assignment.review_demand < 0.99 * unlimited.assign_actions(assignment.curve).review_demand
    )


def _compute_display_bounds(
    start: float | None, end: float | None, curve: ThresholdCurve
) -> tuple[float | None, float | None]:
    """Return the review interval's bounds in ascending order, both inclusive for integer scores."""
    if (start, end) != (None, None) and np.array_equal(curve.scores, np.rint(curve.scores)):
        round_inward, step = (math.floor, 1) if curve.is_negated else (math.ceil, -1)
        start = None if start is None else round_inward(start)
        end = None if end is None else round_inward(end) + step
    return (end, start) if curve.is_negated else (start, end)


@dataclass(frozen=True)
class PolicySummary:
    """A policy's rule and totals, per period or, without a volume, for the test split."""

    kind: PolicyKind
    model_name: str
    keeps_binary_rule: bool
    priority: Priority
    threshold: float | None
    min_score: float | None
    min_expected_value: float | None
    slot_count: float | None
    fills_capacity: bool
    flagged_count: float
    true_positive_count: float
    cost: float
    spend: float
    net_gain: float
    review: ReviewSummary | None


def summarize_policy(policy: CrossValidatedPolicy, case_count: float) -> PolicySummary:
    """Summarize `policy`, with counts and amounts scaled to `case_count`."""
    test = policy.test
    scale = case_count / len(test.curve.cases)
    return PolicySummary(
        kind=policy.kind,
        model_name=policy.predictions.name,
        keeps_binary_rule=policy.keeps_binary_rule,
        priority=policy.policy.priority,
        threshold=test.user_threshold,
        min_score=policy.min_score,
        min_expected_value=policy.min_expected_value,
        slot_count=policy.slot_count,
        fills_capacity=policy.fills_capacity,
        flagged_count=round(scale * test.flagged_count, 9),
        true_positive_count=scale * test.true_positive_count,
        cost=scale * test.cost,
        spend=scale * test.spend,
        net_gain=scale * test.net_gain,
        review=summarize_review(policy, case_count),
    )


def estimate_switching_gain(
    old_policy: CrossValidatedPolicy, new_policy: CrossValidatedPolicy, volume: Volume | None
) -> Estimate:
    """Estimate the gain of `new_policy` over `old_policy`, both at the prices of `new_policy`."""
    repriced = old_policy.with_test_prices(new_policy.test_curve.cases.prices)
    return estimate_difference(new_policy.test, repriced.test, volume)


def compute_cost_by_fraction(curve: ThresholdCurve, case_count: float) -> list[float]:
    """Return the cost of `case_count` cases at evenly spaced flagged fractions from 0 to 1."""
    row_count = len(curve.cases)
    indices = (
        curve.find_count_index(row_count * point / COST_CURVE_STEPS)
        for point in range(COST_CURVE_STEPS + 1)
    )
    return [
        round_significant(case_count / row_count * evaluate_index(curve, index).cost, 4)
        for index in indices
    ]
