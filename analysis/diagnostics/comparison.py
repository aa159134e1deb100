"""Paired cost comparison of policies on the same test cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import NormalDist

from ..evaluation.intervals import estimate_difference
from ..inference.estimate import Estimate, Range, Volume
from ..policy.cross_validation import CrossValidatedPolicy, select_policy
from ..policy.optimizer import PolicyOptimizer
from ..policy.policy import PolicyKind, Priority
from .metrics import compute_curve_auc


class ComparisonVerdict(StrEnum):
    AHEAD = "ahead"
    BEHIND = "behind"
    INCONCLUSIVE = "too_close"


@dataclass(frozen=True)
class PolicyComparison:
    model_name: str
    priority: Priority
    kind: PolicyKind
    threshold: float | None
    is_selected: bool
    is_incumbent: bool
    roc_auc: float | None
    flagged_count: float
    true_positive_count: float
    validation_cost_per_case: float
    cost: float
    cost_per_case: float
    net_gain: float
    selected_gain: Estimate | None
    selected_verdict: ComparisonVerdict | None  # on the test split, unused in selection


def classify_difference(difference: Range, comparison_count: int = 1) -> ComparisonVerdict:
    """Classify the sign of `difference`, after widening its 95% interval by the Bonferroni
    correction for `comparison_count` comparisons.
    """
    z_score = NormalDist().inv_cdf(0.025 / max(comparison_count, 1))
    width_factor = z_score / NormalDist().inv_cdf(0.025)
    if difference.total > width_factor * (difference.total - difference.low):
        return ComparisonVerdict.AHEAD
    is_behind = -difference.total > width_factor * (difference.high - difference.total)
    return ComparisonVerdict.BEHIND if is_behind else ComparisonVerdict.INCONCLUSIVE


def compare_policies(
    selected: CrossValidatedPolicy,
    policies: Sequence[CrossValidatedPolicy],
    volume: Volume | None = None,
    *,
    incumbent: CrossValidatedPolicy | None = None,
) -> list[PolicyComparison]:
    """Compare each of `policies` with `selected`. The comparison with `incumbent` is prespecified,
    so it has no multiplicity correction.
    """
    comparisons = []
    comparison_count = sum(p is not incumbent and not p.is_equivalent(selected) for p in policies)
    for policy in policies:
        is_selected = policy.is_equivalent(selected)
        difference = (
            None if is_selected else estimate_difference(selected.test, policy.test, volume)
        )
        family_size = 1 if policy is incumbent else comparison_count
        validation = policy.validation
        comparisons.append(
            PolicyComparison(
                model_name=policy.predictions.name,
                priority=policy.policy.priority,
                kind=policy.kind,
                threshold=policy.test.user_threshold,
                is_selected=is_selected,
                is_incumbent=policy is incumbent,
                roc_auc=compute_curve_auc(policy.predictions.test),
                flagged_count=policy.test.flagged_count,
                true_positive_count=policy.test.true_positive_count,
                validation_cost_per_case=validation.cost / len(validation.cases),
                cost=policy.test.cost,
                cost_per_case=policy.test.cost / len(policy.test.curve.cases),
                net_gain=policy.test.net_gain,
                selected_gain=difference,
                selected_verdict=difference and classify_difference(difference, family_size),
            )
        )
    return comparisons


def compare_models(
    selected: CrossValidatedPolicy,
    policies: Sequence[CrossValidatedPolicy],
    incumbent: CrossValidatedPolicy | None,
    optimizer: PolicyOptimizer,
    volume: Volume | None,
) -> list[PolicyComparison]:
    """Compare each model's best policy, and the unchanged `incumbent`, with `selected`. Omit models
    that cannot satisfy the constraints of `optimizer`.
    """
    capacity = selected.policy.capacity
    models = dict.fromkeys(policy.predictions for policy in policies)
    best_by_model = [
        select_policy(optimizer, [p for p in policies if p.predictions is model], capacity)
        for model in models
    ]
    if incumbent:  # list it next to `selected` if both use the same score column
        is_improved = (
            best_by_model[0]
            and best_by_model[0].is_equivalent(selected)
            and not incumbent.is_equivalent(selected)
        )
        best_by_model[:1] = [incumbent, selected] if is_improved else [incumbent]
    feasible = [policy for policy in best_by_model if policy]
    return (
        compare_policies(selected, feasible, volume, incumbent=incumbent)
        if len(feasible) > 1
        else []
    )
