"""Comparison of the recommended policy with each baseline."""

import math
from dataclasses import dataclass
from typing import Literal

from ..evaluation.baselines import Baselines, Savings
from ..evaluation.evaluation import PolicyEvaluation
from ..evaluation.intervals import estimate_difference
from ..inference.estimate import Estimate, Volume
from ..policy.cross_validation import CrossValidatedPolicy
from ..policy.optimizer import PolicyOptimizer
from .thresholds import Outcome, summarize_outcome

type BaselineName = Literal["current", "random", "default", "everyone", "nobody", "likeliest"]


@dataclass(frozen=True)
class BaselineComparison(Outcome):
    """A baseline's outcome, with the recommended policy's gain over it."""

    baseline_name: BaselineName
    policy_gain: Estimate  # the policy's net gain minus the baseline's
    exceeds_capacity: bool
    is_primary: bool  # see `select_primary_baseline`


def compare_baselines(
    policy: CrossValidatedPolicy,
    incumbent: CrossValidatedPolicy | None,
    baselines: Baselines,
    savings: Savings,
    volume: Volume | None,
    *,
    optimizer: PolicyOptimizer,
    is_action_rejection: bool = False,
) -> list[BaselineComparison]:
    """Compare `policy` with each applicable baseline, primary baseline first. If
    `is_action_rejection`, acting on every case is not a plausible current practice.
    """
    candidate = policy.test
    alternatives: dict[BaselineName, tuple[PolicyEvaluation, Estimate]] = {}
    if incumbent and not incumbent.is_equivalent(policy):
        alternatives["current"] = (
            incumbent.test,
            estimate_difference(candidate, incumbent.test, volume),
        )
    if candidate.is_capacity_limited:
        alternatives["random"] = (
            (random_baseline := candidate.randomize_actions()),
            estimate_difference(candidate, random_baseline, volume),
        )
    if baselines.default and savings.versus_default:
        alternatives["default"] = baselines.default, savings.versus_default
    alternatives["everyone"] = baselines.everyone, savings.versus_everyone
    alternatives["nobody"] = baselines.nobody, savings.versus_nobody
    alternatives = {
        name: alternative for name, alternative in alternatives.items() if name != policy.kind
    }
    over_capacity = {
        name
        for name in ("default", "everyone")
        if name in alternatives and policy.exceeds_capacity(alternatives[name][0])
    }
    primary_name = select_primary_baseline(policy, incumbent, optimizer)
    if is_action_rejection and primary_name == "everyone" and "nobody" in alternatives:
        primary_name = "nobody"
    comparisons = [
        BaselineComparison(
            **vars(summarize_outcome(evaluation, volume, baselines.default)),
            baseline_name=name,
            policy_gain=gain,
            exceeds_capacity=name in over_capacity,
            is_primary=name == primary_name,
        )
        for name, (evaluation, gain) in alternatives.items()
    ]
    return sorted(comparisons, key=lambda comparison: not comparison.is_primary)


def select_primary_baseline(
    policy: CrossValidatedPolicy, incumbent: CrossValidatedPolicy | None, optimizer: PolicyOptimizer
) -> BaselineName:
    """Return the baseline that best represents current practice.

    This is `incumbent` if there is one, else random selection if capacity binds, else the better
    feasible constant policy. Acting on every case must satisfy capacity and the constraints of
    `optimizer`; taking no action is always feasible.
    """
    if incumbent and not incumbent.is_equivalent(policy):
        return "current"
    if policy.test.is_capacity_limited:
        return "random"
    if policy.kind in ("everyone", "nobody"):
        return "nobody" if policy.kind == "everyone" else "everyone"
    everyone = PolicyEvaluation.from_threshold(policy.test.curve, -math.inf)
    if everyone.net_gain <= 0 or policy.exceeds_capacity(everyone):
        return "nobody"
    return (
        "everyone"
        if optimizer.is_feasible(policy.candidate.with_min_priority(-math.inf))
        else "nobody"
    )
