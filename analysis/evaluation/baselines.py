"""The standard baselines of a threshold rule, and the savings against them."""

import math
from dataclasses import dataclass
from typing import Literal

from ..data.curve import ThresholdCurve
from ..inference.estimate import Estimate, Volume
from .evaluation import PolicyEvaluation
from .intervals import estimate_difference

DEFAULT_THRESHOLD = 0.5

type ConstantPolicy = Literal["everyone", "nobody"]


@dataclass(frozen=True)
class Baselines:
    default: PolicyEvaluation | None  # a threshold of 0.5; None unless scores are probabilities
    everyone: PolicyEvaluation
    nobody: PolicyEvaluation


@dataclass(frozen=True)
class Savings:
    versus_default: Estimate | None
    versus_trivial: Estimate
    versus_everyone: Estimate
    versus_nobody: Estimate
    trivial: ConstantPolicy  # the cheaper of the two
    adds_little: bool  # the model is hardly better than `trivial`


def evaluate_baselines(curve: ThresholdCurve, *, probabilities: bool) -> Baselines:
    """Evaluate both constant policies and, if the scores are `probabilities`, 0.5."""
    default, everyone, nobody = (
        PolicyEvaluation.from_threshold(curve, threshold)
        for threshold in (DEFAULT_THRESHOLD, -math.inf, math.inf)
    )
    return Baselines(default if probabilities else None, everyone, nobody)


def estimate_savings(
    evaluation: PolicyEvaluation, baselines: Baselines, volume: Volume | None = None
) -> Savings:
    """Estimate the gain of `evaluation` over each of `baselines`."""
    case_count = len(evaluation.cases)
    versus_everyone = estimate_difference(evaluation, baselines.everyone, volume)
    versus_nobody = estimate_difference(evaluation, baselines.nobody, volume)
    # Either constant policy could be the cheaper in another sample, so each bound is the minimum.
    versus_trivial = Estimate.from_bounds(
        min(versus_everyone.total, versus_nobody.total),
        min(versus_everyone.low, versus_nobody.low),
        min(versus_everyone.high, versus_nobody.high),
        case_count=case_count,
        volume=volume,
    )
    is_nearly_constant = not 0.05 < evaluation.flagged_count / case_count < 0.95
    is_marginal = versus_trivial.total < 0.1 * abs(evaluation.cost + versus_trivial.total)
    default = baselines.default
    return Savings(
        versus_default=default and estimate_difference(evaluation, default, volume),
        versus_trivial=versus_trivial,
        versus_everyone=versus_everyone,
        versus_nobody=versus_nobody,
        trivial="everyone" if baselines.everyone.cost < baselines.nobody.cost else "nobody",
        adds_little=versus_trivial.low <= 0 or (is_nearly_constant and is_marginal),
    )
