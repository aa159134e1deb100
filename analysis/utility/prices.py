"""The cost matrix: the price of each outcome of a binary decision."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Amount, BoolArray, FloatArray, IntArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Offer:
    """One of several actions. On a positive it earns the margin with probability `success_rate`."""

    name: str
    cost: Amount
    success_rate: float = 1.0
    limit: float | None = None  # for every `Prices.offer_batch_size` cases

    def select_rows(self, rows: IntArray | BoolArray) -> Self:
        return replace(self, cost=self.cost[rows]) if isinstance(self.cost, np.ndarray) else self


@dataclass(frozen=True, kw_only=True, eq=False)
class Prices:
    """Price of each outcome: a scalar, or an array with one value per case.

    >>> Prices(false_positive=15, false_negative=800).true_positive_gain
    800.0
    >>> Prices.from_margin(margin=200, action_cost=30, success_rate=0.25).true_positive_gain
    20.0
    """

    false_positive: Amount
    false_negative: Amount
    true_positive: Amount = 0.0
    true_negative: Amount = 0.0
    margin: Amount | None = None
    action_cost: Amount | None = None
    success_rate: float = 1.0  # probability that an action on a positive succeeds
    fixed_per_case: float = 0.0  # fixed cost of taking any action, divided by the case count
    known_in_advance: bool = False  # the user declares that no price depends on the outcome
    offers: tuple[Offer, ...] = ()  # if any, the other prices are those of the first
    offer_batch_size: float | None = None

    @classmethod
    def from_margin(cls, *, margin: Amount, action_cost: Amount, success_rate: float = 1.0) -> Self:
        return cls(
            false_positive=action_cost,
            false_negative=margin - action_cost,
            margin=margin,
            action_cost=action_cost,
            success_rate=success_rate,
        )

    @cached_property
    def false_positive_loss(self) -> Amount:
        """Loss from acting on a negative, relative to no action."""
        return self.false_positive - self.true_negative

    @cached_property
    def true_positive_gain(self) -> Amount:
        """Expected gain from acting on a positive. A failed action costs `false_positive_loss`."""
        avoided_loss = self.false_negative - self.true_positive
        return self.success_rate * avoided_loss - (1 - self.success_rate) * self.false_positive_loss

    @cached_property
    def is_margin_based(self) -> bool:
        """Whether `false_negative` equals `margin` minus the cost of one action."""
        return self.margin is not None and np.allclose(
            self.false_negative, self.margin - self.unit_cost
        )

    @property
    def unit_cost(self) -> Amount:
        """Cost of one action, which is what a budget is charged."""
        return self.false_positive_loss if self.action_cost is None else self.action_cost

    @cached_property
    def varies_by_case(self) -> bool:
        return bool(self._get_array_prices()) or any(np.ndim(each.cost) for each in self.offers)

    def select_rows(self, rows: IntArray | BoolArray) -> Self:
        selected = {name: price[rows] for name, price in self._get_array_prices().items()}
        offers = tuple(offer.select_rows(rows) for offer in self.offers)
        return replace(self, offers=offers, **selected)  # type: ignore[arg-type]

    def _get_array_prices(self) -> dict[str, FloatArray]:
        prices = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: price for name, price in prices.items() if isinstance(price, np.ndarray)}
