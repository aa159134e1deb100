"""Utility models: what one kind of action does to a case, relative to no action.

Every quantity is linear in the label. Weighting its two values by the label gives the observed
quantity, and weighting them by a predicted probability gives the expected one. In an experiment
the label is the case's AIPW score, so the same models apply.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, final

from ..arrays import Amount, FloatArray
from .prices import Prices


class LabelAmounts(NamedTuple):
    """A quantity's value if the case is a negative, and if it is a positive."""

    negative: Amount
    positive: Amount


class UtilityModel(Protocol):
    """One kind of action that a policy can assign."""

    @property
    def flag_probability(self) -> tuple[float, float]:
        """Probability that a negative, and a positive, is acted on in the end."""

    def compute_utility(self, prices: Prices) -> LabelAmounts:
        """Return the net gain per case, after every variable cost."""

    def compute_spend(self, prices: Prices) -> LabelAmounts:
        """Return the money paid per case."""


@final
@dataclass(frozen=True)
class DirectAction:
    """Act on the case, at the prices of the cost matrix."""

    flag_probability = (1.0, 1.0)

    def compute_utility(self, prices: Prices) -> LabelAmounts:
        return LabelAmounts(-prices.false_positive_loss, prices.true_positive_gain)

    def compute_spend(self, prices: Prices) -> LabelAmounts:
        return LabelAmounts(prices.unit_cost, prices.unit_cost)


@final
@dataclass(frozen=True, kw_only=True)
class ManualReview:
    """Pay `cost` for a reviewer, who makes the right decision with probability `accuracy`."""

    cost: float
    accuracy: float = 1.0

    @property
    def flag_probability(self) -> tuple[float, float]:
        return 1 - self.accuracy, self.accuracy

    def compute_utility(self, prices: Prices) -> LabelAmounts:
        return LabelAmounts(
            -(1 - self.accuracy) * prices.false_positive_loss - self.cost,
            self.accuracy * prices.true_positive_gain - self.cost,
        )

    def compute_spend(self, prices: Prices) -> LabelAmounts:
        return LabelAmounts(*(p * prices.unit_cost + self.cost for p in self.flag_probability))

    def compute_break_evens(self, gain: float, loss: float) -> tuple[float, float]:
        """Return the probabilities at which a review overtakes no action, and at which a direct
        action overtakes a review, given the true positive `gain` and false positive `loss`.

        >>> ManualReview(cost=30).compute_break_evens(gain=500, loss=100)
        (0.06, 0.7)
        """
        accuracy, error_rate = self.accuracy, 1 - self.accuracy
        lower = (self.cost + error_rate * loss) / (accuracy * gain + error_rate * loss)
        return lower, (accuracy * loss - self.cost) / (accuracy * loss + error_rate * gain)


@final
@dataclass(frozen=True)
class OfferAction:
    """Give the case `prices.offers[index]`."""

    index: int
    flag_probability = (1.0, 1.0)

    def compute_utility(self, prices: Prices) -> LabelAmounts:
        offer = prices.offers[self.index]
        assert prices.margin is not None
        return LabelAmounts(-offer.cost, offer.success_rate * prices.margin - offer.cost)

    def compute_spend(self, prices: Prices) -> LabelAmounts:
        return LabelAmounts(prices.offers[self.index].cost, prices.offers[self.index].cost)


DIRECT_ACTION = DirectAction()


def compute_expected_utility(
    probabilities: FloatArray, prices: Prices, action: UtilityModel = DIRECT_ACTION
) -> FloatArray:
    """Return the expected utility of `action` for cases that are positive with `probabilities`.

    >>> import numpy as np
    >>> compute_expected_utility(np.array([0.5]), Prices(false_positive=10, false_negative=50))
    array([20.])
    """
    negative, positive = action.compute_utility(prices)
    return probabilities * positive + (1.0 - probabilities) * negative
