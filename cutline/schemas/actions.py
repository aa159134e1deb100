"""The keys `actions` and `action_mix` of results.json."""

from dataclasses import dataclass

from cutline.analysis.inference.estimate import Estimate


@dataclass(frozen=True)
class ActionResult:
    """One of several actions. `flagged` and `spend` are for the test cases."""

    name: str
    cost: float  # the mean, if it varies by case
    cost_varies: bool
    success_rate: float | None  # None if an experiment measures the effect
    limit: float | None
    flagged: float
    flagged_share: float
    spend: float
    net_gain: Estimate  # before any fixed cost


@dataclass(frozen=True)
class MixAtCapacity:
    """The plan at one size of the shared limit, per period or else on the test cases."""

    capacity: float | None  # a count, share or budget, as configured; None is no limit
    flagged: list[float]  # in the order of `actions`
    net_gain: float
    is_limit: bool


@dataclass(frozen=True)
class ActionMix:
    best_single: str  # the action that gains most if it is the only one
    versus_best_single: Estimate
    by_capacity: list[MixAtCapacity]  # empty without a shared limit
