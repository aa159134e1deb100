"""Page one's lead figure for each slider position."""

import math
from dataclasses import dataclass

from ..evaluation.cornish_fisher import CornishFisherInterval
from ..evaluation.evaluation import PolicyEvaluation
from ..inference.estimate import Range
from ..policy.cross_validation import CrossValidatedPolicy
from ..policy.optimizer import PolicyOptimizer
from .baseline_comparison import BaselineName, select_primary_baseline


@dataclass(frozen=True)
class LeadEstimate(Range):
    """Gain of a policy over its primary baseline. If the policy takes no action and capacity allows
    no alternative, it is the remaining cost and `baseline_name` is None.
    """

    baseline_name: BaselineName | None
    net_gain: Range  # the gain over no action


def estimate_lead_gain(
    policy: CrossValidatedPolicy,
    incumbent: CrossValidatedPolicy | None,
    case_count: float,
    interval_method: CornishFisherInterval,
    optimizer: PolicyOptimizer,
) -> LeadEstimate:
    """Return the lead figure for `case_count` cases, with a closed-form interval."""
    candidate, baseline_name = policy.test, select_primary_baseline(policy, incumbent, optimizer)
    scale = case_count / len(candidate.curve.cases)

    def estimate_gain(baseline: PolicyEvaluation) -> Range:
        return interval_method.estimate_difference(candidate, baseline).scale_by(scale)

    baseline = PolicyEvaluation.from_threshold(candidate.curve, math.inf)
    net_gain = estimate_gain(baseline)
    if baseline_name == "everyone":
        baseline = PolicyEvaluation.from_threshold(candidate.curve, -math.inf)
    if incumbent and baseline_name == "current":
        baseline = incumbent.test
    elif baseline_name == "random":
        baseline = candidate.randomize_actions()
    elif policy.kind == "nobody" and policy.exceeds_capacity(baseline):
        cost = interval_method.estimate_no_action_cost(candidate).scale_by(scale)
        return LeadEstimate(**vars(cost), baseline_name=None, net_gain=net_gain)
    gain = net_gain if baseline_name == "nobody" else estimate_gain(baseline)
    return LeadEstimate(**vars(gain), baseline_name=baseline_name, net_gain=net_gain)
