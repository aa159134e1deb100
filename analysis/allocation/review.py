"""Assignment of manual reviews to the cases where a review beats the alternative."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, final

import numpy as np

from ..arrays import Amount, FloatArray, IntArray
from ..data.curve import ThresholdCurve, compute_threshold_curve
from ..utility.models import DIRECT_ACTION, ManualReview
from .assignment import ALLOCATION_TOLERANCE, Assignment
from .capacity import get_inclusion_probabilities
from .constraint import CapacityConstraint

MIN_TRUNCATED_QUEUE = 10_000
QUEUE_MARGIN = 3  # added to the root of a Poisson count: six standard deviations


@final
@dataclass(frozen=True, kw_only=True)
class ReviewDesk:
    """The reviewers' cost and accuracy, and their capacity."""

    cost: float
    accuracy: float = 1.0
    capacity: CapacityConstraint | None = None

    @property
    def action(self) -> ManualReview:
        return ManualReview(cost=self.cost, accuracy=self.accuracy)


@final
@dataclass(frozen=True, kw_only=True)
class ReviewInterval:
    """Scores in [`start`, `end`) are reviewed. The mean gain and loss that determined the interval
    are stored, so that assignment needs no per-case price."""

    start: float | None  # None is unbounded
    end: float | None
    true_positive_gain: float
    false_positive_loss: float


class ReviewQueue(NamedTuple):
    """The cases for which a review pays."""

    rows: IntArray
    demand: FloatArray  # probability of a slot of the action capacity
    advantages: FloatArray  # expected gain of a review over the alternative

    def select_head(self, fraction: float) -> ReviewQueue | None:
        """Return about the best `fraction` of the queue, or None if that is most of it."""
        if fraction > 0.5 or (cutoff := np.quantile(self.advantages[::16], 1 - fraction)) <= 0:
            return None
        head = np.flatnonzero(self.advantages >= cutoff)
        return ReviewQueue(self.rows[head], self.demand[head], self.advantages[head])


def assign_reviews(
    direct: Assignment,
    unconstrained: Assignment,
    desk: ReviewDesk,
    interval: ReviewInterval | None,
    capacity: CapacityConstraint | None,
    *,
    probabilities: FloatArray,
    lagrange_multiplier: Amount,
) -> Assignment:
    """Add reviews to the `direct` assignment, which is `unconstrained` restricted to `capacity`.

    A desk with limited capacity takes the cases where a review gains most. A review occupies a slot
    of `capacity`. `lagrange_multiplier` is the expected utility that a metric constraint demands of
    an action; it is unused with an `interval`.
    """
    curve = direct.curve
    rows: IntArray | slice = _select_interval(interval, curve) if interval else slice(None)
    has_slot = get_inclusion_probabilities(curve, capacity) if capacity else None
    if has_slot is not None:
        rows = np.flatnonzero(has_slot > 0) if isinstance(rows, slice) else rows[has_slot[rows] > 0]
    gain: Amount
    loss: Amount
    if interval:
        gain, loss = interval.true_positive_gain, interval.false_positive_loss
    else:
        prices = curve.cases.prices
        amounts = prices.true_positive_gain, prices.false_positive_loss, lagrange_multiplier
        gain, loss, multiplier = (a[rows] if isinstance(a, np.ndarray) else a for a in amounts)
        gain, loss = gain - multiplier, loss + multiplier
    # A review finds `accuracy` of the positives, and clears as many of the negatives.
    is_flagged = curve.rank_index[rows] < unconstrained.threshold_index
    expected_gains = probabilities[rows] * gain
    expected_losses = (1 - probabilities[rows]) * loss
    advantages = desk.accuracy * (expected_gains + expected_losses)
    advantages -= np.where(is_flagged, expected_gains, expected_losses)
    advantages -= desk.cost
    if not interval:
        paying = np.flatnonzero(advantages > 0)
        rows, advantages = paying if isinstance(rows, slice) else rows[paying], advantages[paying]
    assert not isinstance(rows, slice)
    demand = np.ones(len(rows)) if has_slot is None else has_slot[rows]
    queue = ReviewQueue(rows, demand, advantages)
    reviews = _admit_reviews(queue, unconstrained, desk.capacity, direct.regime_probabilities)
    if not reviews.any():
        return direct
    remaining = direct.get_probabilities() - reviews
    return replace(
        direct,
        threshold_index=curve.score_count,
        actions=(DIRECT_ACTION, desk.action),
        inclusion_probabilities=(np.maximum(remaining, 0, out=remaining), reviews),
        allocation=None,
        review_demand=float(demand @ curve.cases.case_weight[rows]),
    )


def _admit_reviews(
    queue: ReviewQueue,
    unconstrained: Assignment,
    capacity: CapacityConstraint | None,
    regime_probabilities: FloatArray | None,
) -> FloatArray:
    """Return each case's probability of a review within the desk's `capacity`. If the head of a
    long `queue` fills every period, the rest need not be sorted."""
    cases = unconstrained.curve.cases

    def admit_queue(part: ReviewQueue) -> FloatArray:
        reviews = np.zeros(len(cases))
        reviews[part.rows] = part.demand
        if capacity and len(part.rows):
            ranking = _rank_reviews(unconstrained, *part)
            reviews *= get_inclusion_probabilities(ranking, capacity, regime_probabilities)
        return reviews

    if capacity and capacity.count and len(queue.rows) >= MIN_TRUNCATED_QUEUE:
        batch_count = len(cases) / capacity.batch_size
        head_size = batch_count * (math.sqrt(capacity.count) + QUEUE_MARGIN) ** 2
        if head := queue.select_head(head_size / len(queue.rows)):
            reviews = admit_queue(head)
            if (
                reviews @ cases.case_weight
                >= (1 - ALLOCATION_TOLERANCE) * batch_count * capacity.count
            ):
                return reviews
    return admit_queue(queue)


def _rank_reviews(
    unconstrained: Assignment, rows: IntArray, demand: FloatArray, advantages: FloatArray
) -> ThresholdCurve:
    """Rank the reviews of `rows` by advantage, then by proximity to the threshold, and leave the
    other cases unranked. The result has ties only if the policy's own ranking can."""
    curve, cases = unconstrained.curve, unconstrained.curve.cases
    if demand.min() < 1 - ALLOCATION_TOLERANCE:
        # A case joins the queue only as often as it has a slot.
        weights = np.ones(len(cases)) if cases.sample_weight is None else cases.sample_weight.copy()
        weights[rows] *= demand
        cases = replace(cases, sample_weight=weights)
    if cases.class_weight == (1, 1):  # the labels are unused, and need not be counted
        cases = replace(cases, target=None, unlabeled_count=len(cases))
    offsets = np.abs(curve.rank_index[rows] - unconstrained.threshold_index + 0.25)
    priorities = np.full(len(cases), -math.inf)
    normalized = np.maximum(advantages, 0) / (np.abs(advantages).max() or 1)
    priorities[rows] = normalized + 1 - 1e-9 * offsets / curve.score_count
    queue = compute_threshold_curve(cases, priorities)
    is_tied = queue.score_count < min(len(rows) + 1, len(cases))
    if is_tied and not curve.has_ties:
        rows = np.sort(rows)
        priorities[rows[np.argsort(-priorities[rows], kind="stable")]] = np.arange(len(rows), 0, -1)
        return compute_threshold_curve(cases, priorities)
    return queue


def _select_interval(interval: ReviewInterval, curve: ThresholdCurve) -> IntArray:
    """Return the rows whose scores are in `interval`."""
    start = -math.inf if interval.start is None else interval.start
    end = math.inf if interval.end is None else interval.end
    first, last = (curve.count_rows(curve.find_threshold_index(edge)) for edge in (end, start))
    return curve.order[first:last].astype(np.intp)
