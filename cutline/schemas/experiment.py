"""Schema of results.json: a randomised experiment."""

from dataclasses import dataclass

from cutline.analysis.diagnostics.treatment_effect import TargetingConclusion
from cutline.analysis.inference.estimate import Estimate


@dataclass(frozen=True)
class Arm:
    """Size and positive rate of one experiment arm."""

    cases: int
    positives: int  # or nonzero amounts
    rate: float  # or the mean amount


@dataclass(frozen=True)
class EffectQuintile:
    """Treatment effect in one quintile of the test split, in the policy's order."""

    change: Estimate  # the treated rate less the control rate
    acted_on: bool  # most of its cases are flagged


@dataclass(frozen=True)
class Effect:
    """Treatment effects. The arms, `average` and `pays_on_all` use every row; the rest use the
    test split."""

    whom: TargetingConclusion
    prevents: bool
    treated: Arm
    control: Arm
    average: Estimate  # the treated rate less the control rate
    break_even: float  # the change that pays for an action, at the average prices
    pays_on_all: bool | None  # treating every case is profitable; None if inconclusive
    bands: list[EffectQuintile]
    versus_likeliest: Estimate | None  # against as many actions on the likeliest positives
    acted_on: Estimate | None = None  # the change among the flagged cases, unless all or none are
