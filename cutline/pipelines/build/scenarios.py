"""Policy refits at the prices of named scenarios."""

from cutline.analysis.diagnostics.policy_summary import (
    estimate_switching_gain,
    summarize_policy,
)
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy, select_relaxed_policy
from cutline.pipelines.converters import convert_policy_summary
from cutline.schemas.decision import (
    Scenario,
)

from .scoring import ScoredDataset


def evaluate_scenarios(scored: ScoredDataset, policy: CrossValidatedPolicy) -> list[Scenario]:
    pricing, results = scored.pricing, []
    policy_sets = scored.generate_policies(list(pricing.scenarios.values()))
    for name, policies in zip(pricing.scenarios, policy_sets, strict=False):
        best, is_feasible = select_relaxed_policy(pricing.optimizer, policies, pricing.capacity)
        switching_gain = estimate_switching_gain(policy, best, pricing.volume)
        results.append(
            Scenario(
                **vars(convert_policy_summary(summarize_policy(best, pricing.batch_size))),
                name=name,
                switching_saves=switching_gain,
                keeps_guardrails=is_feasible,
            )
        )
    return results
