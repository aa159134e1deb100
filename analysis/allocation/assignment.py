"""The probability that each case receives each action."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import Self, final, override

import numpy as np

from ..arrays import Amount, FloatArray, IntArray
from ..data.cases import Cases
from ..data.curve import ThresholdCurve, accumulate_by_rank, snap_to_integer
from ..utility.models import DIRECT_ACTION, ManualReview, OfferAction, UtilityModel

ALLOCATION_TOLERANCE = 1e-9  # rounding error in the inclusion probability of a certain slot
FULL_UTILIZATION = 0.995  # share of a limit from which it counts as filled


class Allocation:
    """Each case's probability of a capacity slot, whether or not acting on it pays.

    The cumulative sums make any threshold O(1). They hold no price, so one allocation serves every
    repricing of its curve.
    """

    def __init__(
        self,
        curve: ThresholdCurve,
        inclusion_probabilities: FloatArray,
        regime_probabilities: FloatArray | None = None,
    ) -> None:
        # Not the curve itself, whose cache holds this object.
        self._cases: Cases = curve.cases
        self._rank_index: IntArray = curve.rank_index
        self._score_count = curve.score_count
        self.inclusion_probabilities = inclusion_probabilities
        self.regime_probabilities = regime_probabilities  # by period, if the table is a sample

    def sum_weight(self, index: int) -> float:
        """Return the included case weight above the threshold `index`."""
        if index >= self._score_count:
            return self._total_weight
        return float(self._cumulative_weight[min(index, len(self._cumulative_weight) - 1)])

    def sum_positives(self, index: int) -> float:
        """Return the included weight of positives above the threshold `index`."""
        if index >= self._score_count:
            return self._total_positives
        return float(self._cumulative_positives[min(index, len(self._cumulative_positives) - 1)])

    @override
    def __eq__(self, other: object) -> bool:
        """Compare by value, so that no result depends on what a cache has evicted."""
        return other is self or (
            isinstance(other, Allocation)
            and np.array_equal(self.inclusion_probabilities, other.inclusion_probabilities)
        )

    @cached_property
    def max_threshold_index(self) -> int:
        """The threshold index beyond which no case is included."""
        return len(self._cumulative_weight) - 1

    @cached_property
    def _total_weight(self) -> float:
        return float(self.inclusion_probabilities @ self._cases.case_weight)

    @cached_property
    def _total_positives(self) -> float:
        return self._cases.sum_by_label(self.inclusion_probabilities, 0.0, 1.0)

    @cached_property
    def _cumulative_weight(self) -> FloatArray:
        return self._accumulate_included(by_label=False)

    @cached_property
    def _cumulative_positives(self) -> FloatArray:
        return self._accumulate_included(by_label=True)

    def _accumulate_included(self, *, by_label: bool) -> FloatArray:
        rows = self._included_rows
        weights = self.inclusion_probabilities[rows] * self._cases.case_weight[rows]
        weights = weights * self._cases.labels[rows] if by_label else weights
        return accumulate_by_rank(self._rank_index[rows].astype(np.intp), weights)

    @cached_property
    def _included_rows(self) -> IntArray:
        return np.flatnonzero(self.inclusion_probabilities > 0)


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class Assignment:
    """Action probabilities for the cases of `curve`, in factored form.

    Case i receives `actions[a]` with probability `inclusion_probabilities[a][i]` if it ranks above
    `threshold_index`, and no action otherwise. The factors keep a plain threshold O(1).
    """

    curve: ThresholdCurve
    threshold_index: float
    actions: tuple[UtilityModel, ...] = (DIRECT_ACTION,)
    inclusion_probabilities: tuple[Amount, ...] = (1.0,)
    excluded_rows: IntArray | None = None  # above `threshold_index`, yet given no action
    threshold: float = math.nan  # priority of the last case acted on, in a typical period
    capacity_slots: float | None = None  # actions that capacity allows; None unless it binds
    is_budget_limited: bool = False  # what binds is a budget with variable costs
    is_random: bool = False  # the probabilities ignore the scores
    allocation: Allocation | None = (
        None  # source of `inclusion_probabilities`, if capacity set them
    )
    regime_probabilities: FloatArray | None = None  # see `Allocation`
    review_demand: float = 0  # reviews that would pay with unlimited reviewers

    @classmethod
    def from_threshold(cls, curve: ThresholdCurve, threshold: float) -> Self:
        """Act on every case with `score >= threshold`."""
        index = curve.find_threshold_index(threshold)
        return cls(curve=curve, threshold_index=index, threshold=threshold)

    @classmethod
    def from_count(cls, curve: ThresholdCurve, flagged_count: float) -> Self:
        """Act on the top `flagged_count` cases."""
        index = curve.find_count_index(flagged_count)
        return cls(
            curve=curve,
            threshold_index=index,
            threshold=curve.get_effective_threshold(index),
            capacity_slots=flagged_count,
        )

    @classmethod
    def from_probabilities(
        cls, curve: ThresholdCurve, probabilities: FloatArray, threshold: float = math.nan
    ) -> Self:
        """Act on each case with the given probability, as on a completed work list."""
        return cls(
            curve=curve,
            threshold_index=curve.score_count,
            inclusion_probabilities=(probabilities,),
            threshold=threshold,
        )

    @property
    def is_capacity_limited(self) -> bool:
        return self.capacity_slots is not None

    @property
    def fills_capacity(self) -> bool:
        """Whether every period has enough profitable cases to use all of its capacity."""
        slots = self.capacity_slots
        return slots is not None and self.used_slots >= FULL_UTILIZATION * slots

    @property
    def constant_inclusion(self) -> float | None:
        """The inclusion probability, if there is one action and it is equal for all cases."""
        first, *others = self.inclusion_probabilities
        return None if others or isinstance(first, np.ndarray) else first

    @property
    def is_threshold_rule(self) -> bool:
        """Whether exactly the cases above `threshold_index` are acted on."""
        return self.constant_inclusion == 1 and not self.is_random and self.excluded_rows is None

    @property
    def has_offers(self) -> bool:
        return isinstance(self.actions[0], OfferAction)

    @property
    def review(self) -> ManualReview | None:
        return next((action for action in self.actions if isinstance(action, ManualReview)), None)

    @cached_property
    def action_probabilities(self) -> dict[UtilityModel, FloatArray]:
        """Each case's probability of each action."""
        curve = self.curve
        pairs = zip(self.actions, self.inclusion_probabilities, strict=True)
        if self.threshold_index == curve.score_count and self.excluded_rows is None:
            return {
                action: p if isinstance(p, np.ndarray) else np.broadcast_to(p, len(curve.cases))
                for action, p in pairs
            }
        is_eligible = curve.compute_flag_probabilities(self.threshold_index)
        if self.excluded_rows is not None:
            is_eligible[self.excluded_rows] = 0
        if self.constant_inclusion == 1:
            return {self.actions[0]: is_eligible}
        return {action: p * is_eligible for action, p in pairs}

    def get_probabilities(self, action: UtilityModel | None = DIRECT_ACTION) -> FloatArray:
        """Return each case's probability of `action`, which is 0 if that is never assigned."""
        if action is None or action not in self.actions:
            return np.zeros(len(self.curve.cases))
        return self.action_probabilities[action]

    @property
    def review_probabilities(self) -> FloatArray:
        return self.get_probabilities(self.review)

    @cached_property
    def review_count(self) -> float:
        return self.count_assigned(self.review)

    def count_assigned(self, action: UtilityModel | None) -> float:
        """Return the weighted number of cases that receive `action`."""
        return float(self.get_probabilities(action) @ self.curve.cases.case_weight)

    @cached_property
    def used_slots(self) -> float:
        """Weighted number of cases that receive any action."""
        if self.allocation:
            weight = self.allocation.sum_weight(int(self.threshold_index))
        elif (inclusion := self.constant_inclusion) is not None:
            weight = inclusion * self.curve.count_flagged(self.threshold_index)
        else:
            return snap_to_integer(sum(map(self.count_assigned, self.actions)))
        return snap_to_integer(weight - float(self.excluded_weights.sum()))

    @cached_property
    def excluded_weights(self) -> FloatArray:
        """Case weight times inclusion probability of each of `excluded_rows`."""
        if (rows := self.excluded_rows) is None:
            return np.zeros(0)
        weights = self.curve.cases.case_weight[rows]
        return (
            weights * self.allocation.inclusion_probabilities[rows] if self.allocation else weights
        )


def randomize_by_period(assignment: Assignment, flag_probabilities: FloatArray) -> Assignment:
    """Spread the same number of actions uniformly over the cases of each period. If a budget with
    variable costs binds, the spend is matched instead. `flag_probabilities` are `assignment`'s."""
    curve, cases = assignment.curve, assignment.curve.cases
    usage = cases.case_weight
    if assignment.is_budget_limited:
        usage = usage * cases.prices.unit_cost
    assert cases.periods is not None
    period_ids, rows = cases.periods.period_ids, np.flatnonzero(flag_probabilities > 0)
    available = (
        np.bincount(period_ids, usage) if assignment.is_budget_limited else cases.period_weights
    )
    used = np.bincount(period_ids[rows], flag_probabilities[rows] * usage[rows], len(available))
    if assignment.regime_probabilities is None:
        return assign_uniformly(curve, (used / np.maximum(available, 1e-12)).take(period_ids))
    regimes = assignment.regime_probabilities[: len(used)]  # one sampled period has too few cases
    return assign_uniformly(curve, (regimes @ (used @ regimes / (available @ regimes)))[period_ids])


def randomize_offers(assignment: Assignment) -> Assignment:
    """Give out as many of each offer in each period, to cases chosen at random. If a budget binds,
    each offer's spend is matched instead."""
    cases = assignment.curve.cases
    period_ids = cases.periods.period_ids if cases.periods else np.zeros(len(cases), np.intp)

    def spread_offer(action: UtilityModel, assigned: FloatArray) -> FloatArray:
        usage = cases.case_weight
        if assignment.is_budget_limited:
            usage = usage * np.maximum(action.compute_spend(cases.prices)[0], 1e-9)
        available = np.maximum(np.bincount(period_ids, usage), 1e-12)
        return (np.bincount(period_ids, assigned * usage) / available)[period_ids]

    probabilities = tuple(starmap(spread_offer, assignment.action_probabilities.items()))
    uniform = assign_uniformly(assignment.curve, 1.0)
    return replace(uniform, actions=assignment.actions, inclusion_probabilities=probabilities)


def assign_uniformly(curve: ThresholdCurve, probability: Amount) -> Assignment:
    """Act on each case with `probability`, whatever its score."""
    return Assignment(
        curve=curve,
        threshold_index=curve.score_count,
        inclusion_probabilities=(probability,),
        is_random=True,
    )


def combine_assignments(
    shipped: Assignment, fold_assignments: Sequence[Assignment], fold_ids: IntArray
) -> Assignment:
    """Give case i the actions of `fold_assignments[fold_ids[i]]`.

    Every fold's policy was applied to all cases, so capacity held within whole periods. The result
    keeps the curve, threshold and capacity of `shipped`, which describe the policy in the report.
    """
    if all(_differs_only_by_threshold(shipped, each) for each in fold_assignments):
        indices = np.array([each.threshold_index for each in fold_assignments], np.intp)
        return _combine_thresholds(shipped, indices, fold_ids)
    actions = tuple(dict.fromkeys(action for each in fold_assignments for action in each.actions))
    probabilities = np.zeros((len(actions), len(shipped.curve.cases)))
    for fold_id, assignment in enumerate(fold_assignments):
        in_fold = fold_ids == fold_id
        for position, action in enumerate(actions):
            np.copyto(probabilities[position], assignment.get_probabilities(action), where=in_fold)
    return replace(
        shipped,
        threshold_index=shipped.curve.score_count,
        actions=actions,
        inclusion_probabilities=tuple(probabilities),
        allocation=None,
    )


def _differs_only_by_threshold(first: Assignment, second: Assignment) -> bool:
    if first.curve.ranking_id != second.curve.ranking_id:
        return False
    if first.allocation:
        return first.allocation == second.allocation
    are_whole = first.threshold_index % 1 == second.threshold_index % 1 == 0
    return first.is_threshold_rule and second.is_threshold_rule and are_whole


def _combine_thresholds(shipped: Assignment, indices: IntArray, fold_ids: IntArray) -> Assignment:
    """Take the deepest of the folds' threshold `indices`, less the rows that their own fold leaves
    alone. The cost is proportional to the rows between the thresholds."""
    curve, deepest = shipped.curve, int(indices.max())
    end = min(deepest, shipped.allocation.max_threshold_index) if shipped.allocation else deepest
    rows = curve.order[curve.count_rows(int(indices.min())) : curve.count_rows(end)]
    rows = rows[curve.rank_index[rows] >= indices[fold_ids[rows]]]
    if shipped.allocation:
        rows = rows[shipped.allocation.inclusion_probabilities[rows] > 0]
    return replace(shipped, threshold_index=deepest, excluded_rows=rows if len(rows) else None)
