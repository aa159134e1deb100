"""The key `scorecard` of results.json: the figures that a credit committee expects."""

from dataclasses import dataclass
from typing import Literal

type SwapGroupName = Literal["both", "plan_only", "current_only", "neither"]


@dataclass(frozen=True)
class StabilityPeriod:
    """The population stability index of a period's test scores, against the first period's."""

    start: str
    end: str  # inclusive
    rows: int
    psi: float
    noise_bound: float  # that sampling error alone exceeds in some period 1 time in 20


@dataclass(frozen=True)
class SwapSetRow:
    """The test cases that are acted on by the policies that `group` names."""

    group: SwapGroupName
    share: float
    positive_rate: float | None  # None if the group is empty


@dataclass(frozen=True)
class Scorecard:
    gini: float
    ks: float
    stability: list[StabilityPeriod]  # empty without dates
    swap_set: list[SwapSetRow]  # empty unless the plan differs from data.current
