"""Arms and outcomes of a randomized experiment."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self, final

import numpy as np

from ..arrays import Amount, BoolArray, FloatArray, IntArray
from ..inference.design_effect import compute_effective_count

WINSORIZED_SHARE = 0.01  # of the nonzero amounts, in each tail


class OutcomeScale(NamedTuple):
    """Magnitude of an outcome over a whole experiment. The defaults describe a binary one."""

    offset: float = 0.0
    width: float = 1.0  # `offset` and `offset + width` are the winsorizing bounds
    max_deviation: float = 1.0  # of one outcome from the mean

    @classmethod
    def from_amounts(cls, amounts: FloatArray) -> OutcomeScale:
        nonzero = amounts[amounts != 0] if amounts.any() else amounts
        low, high = np.quantile(nonzero, [WINSORIZED_SHARE, 1 - WINSORIZED_SHARE]).tolist()
        if len(nonzero) < len(amounts):
            low, high = min(low, 0.0), max(high, 0.0)
        if low == high:
            low, high = float(amounts.min()), float(amounts.max())
        return cls(low, high - low or 1.0, float(np.abs(amounts - amounts.mean()).max()))


BINARY_SCALE = OutcomeScale()


@final
@dataclass(frozen=True, eq=False)
class Experiment:
    """Treatment indicator and observed outcome of each case."""

    outcomes: BoolArray | FloatArray  # floats are amounts, such as revenue
    treated: BoolArray
    propensity: float  # probability of treatment
    prevents: bool = False  # the action is meant to lower the outcome's rate
    has_cost_leakage: bool = False  # some price was recorded after the outcome
    scale: OutcomeScale = BINARY_SCALE  # derived from continuous `outcomes`; subsets keep it

    def __post_init__(self) -> None:
        if self.is_continuous and self.scale is BINARY_SCALE:
            object.__setattr__(self, "scale", OutcomeScale.from_amounts(self.outcomes * 1.0))

    @property
    def is_continuous(self) -> bool:
        return self.outcomes.dtype.kind == "f"

    @property
    def sign(self) -> int:
        """Factor that converts a change in the outcome's rate to an improvement, and back."""
        return -1 if self.prevents else 1

    @property
    def aipw_bounds(self) -> tuple[float, float]:
        """Largest and smallest contribution of one outcome to the AIPW scores."""
        weights = self.sign / self.propensity, -self.sign / (1 - self.propensity)
        return max(weights) * self.scale.max_deviation, min(weights) * self.scale.max_deviation

    def normalize_outcomes(self) -> Self:
        """Return a copy whose continuous outcomes are winsorized and mapped to [0, 1]."""
        if not self.is_continuous:
            return self
        fractions = np.clip((self.outcomes - self.scale.offset) / self.scale.width, 0, 1)
        return replace(self, outcomes=fractions, scale=OutcomeScale())

    def count_effective_groups(self, group_ids: IntArray) -> float:
        """Return one more than the Welch-Satterthwaite degrees of freedom of the difference between
        the arms, if each group is randomized whole and the groups have equal variances."""
        arms = self.treated, ~self.treated
        counts = np.array([compute_effective_count(np.bincount(group_ids[arm])) for arm in arms])
        variances = 1 / np.maximum(counts, 1)
        return float(1 + variances.sum() ** 2 / np.sum(variances**2 / np.maximum(counts - 1, 1)))

    def compute_aipw_scores(self, baseline: Amount) -> FloatArray:
        """Return each case's doubly robust estimate of the improvement that treatment causes.

        The mean over cases selected without reading outcomes is unbiased for any `baseline`. The
        variance is lowest at (1 - propensity) × P(y | treated) + propensity × P(y | control).

        >>> experiment = Experiment(np.array([True, False]), np.array([True, False]), 0.5)
        >>> experiment.compute_aipw_scores(0.25)
        array([1.5, 0.5])
        """
        weights = (self.treated - self.propensity) / (self.propensity * (1 - self.propensity))
        return np.asarray(self.sign * weights * (self.outcomes.astype(float) - baseline))

    def select_rows(self, rows: IntArray | BoolArray) -> Self:
        return replace(self, outcomes=self.outcomes[rows], treated=self.treated[rows])
