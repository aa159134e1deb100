"""The findings for several actions."""

from dataclasses import replace

import numpy as np

from cutline.analysis.diagnostics.offers import (
    compare_with_single_offer,
    count_offers,
    evaluate_capacities,
    evaluate_offers,
)
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy
from cutline.schemas.actions import ActionMix, ActionResult, MixAtCapacity
from cutline.schemas.decision import DecisionFindings

from .scoring import ScoredDataset
from .sliders import list_capacity_steps


def add_action_findings(
    findings: DecisionFindings, scored: ScoredDataset, policy: CrossValidatedPolicy
) -> DecisionFindings:
    """Add each action's results, and drop the findings that presume a single action."""
    pricing, case_count = scored.pricing, len(policy.test.cases)
    offers, scale = policy.test.cases.prices.offers, pricing.batch_size / case_count
    actions = [
        ActionResult(
            name=offer.name,
            cost=float(np.mean(offer.cost)),
            cost_varies=bool(np.ndim(offer.cost)),
            success_rate=None if scored.experiment else offer.success_rate,
            limit=offer.limit,
            flagged=result.flagged_count,
            flagged_share=result.flagged_count / case_count,
            spend=result.spend,
            net_gain=result.net_gain,
        )
        for offer, result in zip(offers, evaluate_offers(policy.test, pricing.volume), strict=True)
    ]
    best_index, advantage = compare_with_single_offer(policy, pricing.volume)
    capacities = list_capacity_steps(pricing) if pricing.capacity else []
    by_capacity = [
        MixAtCapacity(
            capacity=capacity.bound if capacity else None,
            flagged=[scale * count for count in count_offers(evaluation)],
            net_gain=scale * evaluation.net_gain,
            is_limit=capacity == pricing.capacity,
        )
        for capacity, evaluation in zip(
            capacities, evaluate_capacities(policy, capacities), strict=True
        )
    ]
    ledger = [row for row in findings.ledger if row.rival not in ("default", "likeliest")]
    return replace(
        findings,
        actions=actions,
        action_mix=ActionMix(offers[best_index].name, advantage, by_capacity),
        ledger=sorted(ledger, key=lambda row: row.rival != "nobody"),
        rankings=[],
        returns=None,
    )
