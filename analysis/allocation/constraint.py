"""Capacity constraints: a count of actions, a share of the cases, or a budget."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self, final

import numpy as np

from ..arrays import FloatArray
from ..data.curve import ThresholdCurve, interpolate_cumulative
from ..data.periods import PeriodUnit
from ..utility.prices import Prices

type CapacityKind = Literal["count", "share", "budget"]


@final
@dataclass(frozen=True, kw_only=True)
class CapacityConstraint:
    """Upper bound on the actions for every `batch_size` cases.

    It applies within each `period`. Without one, `batch_size` is the evaluation set's size.
    """

    batch_size: float
    count: float | None = None
    share: float | None = None
    budget: float | None = None
    period: PeriodUnit | None = None
    skips_unaffordable: bool = True  # a budget continues past a case that it cannot afford

    @property
    def kind(self) -> CapacityKind:
        return "budget" if self.budget else "share" if self.share else "count"

    @property
    def bound(self) -> float:
        """The count, share or budget, whichever is set."""
        return self.count or self.share or self.budget or 0

    def has_variable_cost(self, prices: Prices) -> bool:
        """Return whether this is a budget for actions whose cost varies by case."""
        return bool(self.budget and np.ndim(prices.unit_cost))

    def count_slots(self, curve: ThresholdCurve) -> float:
        """Return the whole number of actions per batch. With variable costs, it is approximately
        what the budget buys from the top of `curve`."""
        unit_cost, batch_count = curve.cases.prices.unit_cost, len(curve.cases) / self.batch_size
        if self.budget is None:
            return self.count or math.floor((self.share or 0) * self.batch_size + 1e-9)
        if not np.ndim(unit_cost):
            return math.floor(self.budget / unit_cost + 1e-9 if unit_cost > 0 else self.batch_size)
        spend = _accumulate_spend(curve)
        index = float(np.interp(self.budget * batch_count, spend, np.arange(len(spend))))
        return max(1, math.floor(curve.count_flagged(index) / batch_count + 1e-9))

    def with_bound(self, bound: float) -> Self:
        """Return a constraint of the same kind with another count, share or budget."""
        return replace(self, **{self.kind: bound})  # type: ignore[arg-type]

    def with_slot_count(self, slot_count: float, curve: ThresholdCurve) -> Self:
        """Return a constraint that allows `slot_count` actions per batch of `curve`."""
        if slot_count == self.count_slots(curve):
            return self
        if self.has_variable_cost(curve.cases.prices):
            batch_count = len(curve.cases) / self.batch_size
            index = curve.find_count_index(slot_count * batch_count)
            spend = interpolate_cumulative(_accumulate_spend(curve), index)
            return replace(self, budget=spend / batch_count)
        if self.share:
            return replace(self, share=slot_count / self.batch_size)
        return replace(self, count=slot_count, budget=None)


def _accumulate_spend(curve: ThresholdCurve) -> FloatArray:
    return curve.accumulate_values(curve.cases.case_weight * curve.cases.prices.unit_cost)
