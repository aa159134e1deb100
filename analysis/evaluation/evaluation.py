"""The evaluator: counts and money of an assignment on labelled cases.

net_gain = Σ weight[i] · probability[i, action] · utility[i, action] − fixed_cost
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self, final

import numpy as np

from ..allocation.assignment import (
    Assignment,
    assign_uniformly,
    randomize_by_period,
    randomize_offers,
)
from ..allocation.capacity import apply_capacity
from ..allocation.constraint import CapacityConstraint
from ..arrays import Amount, FloatArray
from ..data.cases import Cases
from ..data.curve import ThresholdCurve, interpolate_cumulative, snap_to_integer
from ..inference.design_effect import compute_effective_count
from ..utility.models import DIRECT_ACTION, UtilityModel

MIN_EFFECTIVE_SAMPLE_SIZE = (
    30  # with fewer rows, one true positive moves a total by several percent
)
MIN_WINDOW_SIZE = 15  # rows whose labels set the level of a shrinkage target


@dataclass(frozen=True, eq=False)
class ShrinkageEstimator:
    """Blend of observed totals, with `observed_weight`, and those expected from `probabilities`."""

    probabilities: FloatArray
    observed_weight: float


@final
@dataclass(frozen=True, eq=False)
class PolicyEvaluation:
    """Every count and amount that `assignment` produces on the cases of its curve."""

    assignment: Assignment
    shrinkage: ShrinkageEstimator | None = None

    @classmethod
    def from_threshold(cls, curve: ThresholdCurve, threshold: float) -> Self:
        """Evaluate `score >= threshold`: -inf acts on every case, and inf on none."""
        return cls(Assignment.from_threshold(curve, threshold))

    @classmethod
    def from_count(cls, curve: ThresholdCurve, flagged_count: float) -> Self:
        """Evaluate acting on the top `flagged_count` cases."""
        return cls(Assignment.from_count(curve, flagged_count))

    @property
    def curve(self) -> ThresholdCurve:
        return self.assignment.curve

    @property
    def cases(self) -> Cases:
        return self.assignment.curve.cases

    @property
    def threshold(self) -> float:
        return self.assignment.threshold

    @property
    def is_capacity_limited(self) -> bool:
        return self.assignment.is_capacity_limited

    @property
    def is_threshold_rule(self) -> bool:
        """Whether the totals are exactly the curve's at the assignment's threshold index."""
        return self.assignment.is_threshold_rule and not self.shrinkage

    def sum_for_action(self, action: UtilityModel, negative: Amount, positive: Amount) -> float:
        """Sum, over the cases that receive `action`, the amount that corresponds to each label."""
        observed = self._sum_observed(action, negative, positive)
        if not (shrinkage := self.shrinkage):
            return observed
        weights = self.assignment.get_probabilities(action) * self.cases.case_weight
        amounts = shrinkage.probabilities * positive + (1 - shrinkage.probabilities) * negative
        expected = float(weights @ amounts)
        return shrinkage.observed_weight * observed + (1 - shrinkage.observed_weight) * expected

    def _sum_observed(self, action: UtilityModel, negative: Amount, positive: Amount) -> float:
        assignment, index = self.assignment, self.assignment.threshold_index
        inclusion, allocation = assignment.constant_inclusion, assignment.allocation
        are_scalars = not (isinstance(negative, np.ndarray) or isinstance(positive, np.ndarray))
        if inclusion is not None and (are_scalars or assignment.excluded_rows is None):
            total = inclusion * self.curve.sum_by_label(negative, positive, index)
        elif allocation and are_scalars:
            positives = allocation.sum_positives(int(index))
            negatives = allocation.sum_weight(int(index)) - positives
            total = float(negative * negatives + positive * positives)
        else:
            cases = self.cases.select_action(action)
            return cases.sum_by_label(assignment.get_probabilities(action), negative, positive)
        if assignment.excluded_rows is None:
            return total
        negatives, positives = self._excluded_counts
        return total - float(negative * negatives + positive * positives)

    @cached_property
    def _excluded_counts(self) -> tuple[float, float]:
        weights = self.assignment.excluded_weights
        positives = float(weights @ self.cases.labels[self.assignment.excluded_rows])
        return float(weights.sum()) - positives, positives

    def sum_flagged(self, negative: Amount, positive: Amount) -> float:
        """Sum, over the cases acted on in the end, the amount that corresponds to each label."""
        if self.assignment.actions == (DIRECT_ACTION,):
            return self.sum_for_action(DIRECT_ACTION, negative, positive)
        return sum(
            self.sum_for_action(action, negative * if_negative, positive * if_positive)
            for action in self.assignment.actions
            for if_negative, if_positive in [action.flag_probability]
        )

    @cached_property
    def flag_probabilities(self) -> FloatArray:
        """Each case's probability of being acted on in the end, after any review."""
        if self.assignment.actions == (DIRECT_ACTION,):
            return self.assignment.get_probabilities()
        if self.assignment.has_offers:
            return np.asarray(sum(self.assignment.action_probabilities.values()))
        labels, probabilities = self.cases.labels, np.zeros(len(self.cases))
        for action, assigned in self.assignment.action_probabilities.items():
            if_negative, if_positive = action.flag_probability
            probabilities += assigned * (labels * if_positive + (1.0 - labels) * if_negative)
        return probabilities

    @property
    def case_utilities(self) -> FloatArray:
        """Each case's weighted contribution to the net gain, before the fixed cost."""
        return compute_case_utilities(self.cases, self.assignment.action_probabilities)

    @cached_property
    def flagged_count(self) -> float:
        return snap_to_integer(self.sum_flagged(1.0, 1.0))

    @cached_property
    def true_positive_count(self) -> float:
        return snap_to_integer(self.sum_flagged(0.0, 1.0))

    @property
    def effective_sample_size(self) -> float:
        """Kish's effective number of rows behind the totals."""
        return compute_effective_count(self.flag_probabilities * self.cases.case_weight)

    @property
    def fixed_cost(self) -> float:
        fixed_cost = self.curve.fixed_cost
        return fixed_cost if fixed_cost and self.assignment.used_slots else 0.0

    @property
    def spend(self) -> float:
        """Money paid for actions, reviews and the fixed cost."""
        return self.fixed_cost + sum(
            self.sum_for_action(action, *action.compute_spend(self.cases.prices))
            for action in self.assignment.actions
        )

    @cached_property
    def net_gain(self) -> float:
        """Gain over taking no action, after the fixed cost."""
        prices, index = self.cases.prices, self.assignment.threshold_index
        if self.is_threshold_rule and prices.varies_by_case:
            return interpolate_cumulative(self.curve.cumulative_utility, index) - self.fixed_cost
        return -self.fixed_cost + sum(
            self.sum_for_action(action, *action.compute_utility(prices))
            for action in self.assignment.actions
        )

    @property
    def cost(self) -> float:
        """Total of the cost matrix over all cases, plus reviews and the fixed cost."""
        return self.curve.no_action_cost - self.net_gain

    @property
    def profit(self) -> float | None:
        """Margin earned minus spend, or None if the prices have no margin."""
        prices = self.cases.prices
        if prices.margin is None:
            return None
        if self.assignment.has_offers:
            return self.net_gain
        return self.sum_flagged(0.0, prices.success_rate * prices.margin) - self.spend

    @property
    def fails_fixed_cost(self) -> bool:
        """Whether there is a fixed cost that the actions do not recover."""
        return bool(self.fixed_cost) and self.net_gain <= 0

    @property
    def user_threshold(self) -> float | None:
        """The threshold on the user's scale, or None if it is infinite."""
        return self.curve.convert_score(self.threshold) if math.isfinite(self.threshold) else None

    @property
    def divided_tie_size(self) -> float:
        """Number of tied cases among which the last action falls, or 0 if no tie is divided."""
        curve, index = self.curve, self.curve.find_count_index(self.flagged_count)
        if np.count_nonzero(curve.rank_index == math.floor(index)) < 2:
            return 0.0  # a single row is no tie, whatever its sample weight
        return curve.count_flagged(math.ceil(index)) - curve.count_flagged(math.floor(index))

    def compute_marginal_mean(self, negative: Amount, positive: Amount) -> float:
        """Return the mean amount among the cases at the capacity boundary, or 0 if capacity does
        not bind. Several offers have no single boundary, so theirs is 0, which widens intervals."""
        if not self.is_capacity_limited or self.assignment.has_offers:
            return 0.0
        half_width = max(math.sqrt(self.flagged_count), 0.2 * self.flagged_count, 10)
        fewer, more = (
            self.from_count(self.curve, max(self.flagged_count + offset, 0))
            for offset in (-half_width, half_width)
        )
        difference = more.sum_flagged(negative, positive) - fewer.sum_flagged(negative, positive)
        return difference / (more.flagged_count - fewer.flagged_count)

    @cached_property
    def shadow_price(self) -> float:
        """Utility of the marginal slot. A case that takes a slot adds only its excess over it."""
        return self.compute_marginal_mean(*DIRECT_ACTION.compute_utility(self.cases.prices))

    def randomize_actions(self) -> PolicyEvaluation:
        """Evaluate the same number of actions in each period on cases chosen at random. If a
        budget with variable costs binds, the spend is matched instead."""
        if self.assignment.has_offers:
            return PolicyEvaluation(randomize_offers(self.assignment))
        if self.cases.periods is not None:
            return PolicyEvaluation(randomize_by_period(self.assignment, self.flag_probabilities))
        usage = self.cases.prices.unit_cost if self.assignment.is_budget_limited else 1.0
        available = self.curve.sum_by_label(usage, usage, self.curve.score_count)
        probability = self.sum_flagged(usage, usage) / available
        return PolicyEvaluation(assign_uniformly(self.curve, probability))


def compute_case_utilities(
    cases: Cases, action_probabilities: dict[UtilityModel, FloatArray]
) -> FloatArray:
    """Return Σ probability × weighted observed utility over the actions, for each of `cases`."""
    utilities = np.zeros(len(cases))
    for action, probabilities in action_probabilities.items():
        if action == DIRECT_ACTION:  # cached, and shared by every assignment on these cases
            utilities += probabilities * cases.utility
        else:
            amounts = action.compute_utility(cases.prices)
            utilities += probabilities * cases.select_action(action).select_by_label(*amounts)
    return utilities


def evaluate_index(curve: ThresholdCurve, threshold_index: float) -> PolicyEvaluation:
    """Evaluate acting on the cases above `threshold_index`."""
    return PolicyEvaluation(Assignment(curve=curve, threshold_index=threshold_index))


def evaluate_top_ranked(
    curve: ThresholdCurve, capacity: CapacityConstraint, *, is_reused: bool = True
) -> PolicyEvaluation:
    """Evaluate filling `capacity` from the top of `curve`, whether or not each action pays."""
    everyone = Assignment.from_threshold(curve, -math.inf)
    return PolicyEvaluation(apply_capacity(everyone, capacity, is_reused=is_reused))


def requires_shrinkage(flagged_count: float, case_count: int, batch_size: float) -> bool:
    """Return whether a few flagged rows among `case_count` represent a much larger batch."""
    return batch_size > 1.5 * case_count and 0 < flagged_count < MIN_EFFECTIVE_SAMPLE_SIZE


def rescale_to_top_labels(assignment: Assignment, probabilities: FloatArray) -> FloatArray:
    """Scale `probabilities` to predict the observed positives in a window of top-ranked cases, four
    times as many as `assignment` acts on. This ratio estimator trades variance for most of the bias
    of a calibrator's prior, which dominates the top of the ranking when positives are rare."""
    curve = assignment.curve
    window_size = min(max(4 * assignment.used_slots, MIN_WINDOW_SIZE), MIN_EFFECTIVE_SAMPLE_SIZE)
    top = PolicyEvaluation.from_count(curve, min(window_size, len(curve.cases)))
    expected = float((top.flag_probabilities * curve.cases.case_weight) @ probabilities)
    return np.minimum(probabilities * top.true_positive_count / (expected or 1), 1.0)
