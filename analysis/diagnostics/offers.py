"""What each of several offers contributes, and what the mix adds over a single offer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..allocation.assignment import Assignment
from ..allocation.constraint import CapacityConstraint
from ..evaluation.evaluation import PolicyEvaluation
from ..evaluation.intervals import estimate_difference
from ..inference.estimate import Estimate, Volume
from ..policy.candidates import PolicyCandidate
from ..policy.cross_validation import CrossValidatedPolicy
from ..policy.offer_selection import fit_arm_calibrators
from ..utility.models import OfferAction


@dataclass(frozen=True)
class OfferResult:
    """Totals on the test cases, before any fixed cost."""

    flagged_count: float
    spend: float
    net_gain: Estimate


def evaluate_offers(evaluation: PolicyEvaluation, volume: Volume | None) -> list[OfferResult]:
    """Break `evaluation` down by offer, in the order of the prices' offers."""
    prices = replace(evaluation.cases.prices, fixed_per_case=0.0)
    curve, results = evaluation.curve.reprice_cases(prices), []
    no_action = PolicyEvaluation.from_threshold(curve, np.inf)
    for action in map(OfferAction, range(len(prices.offers))):
        probabilities = evaluation.assignment.get_probabilities(action)
        assignment = Assignment.from_probabilities(curve, probabilities, threshold=0.0)
        part = PolicyEvaluation(replace(assignment, actions=(action,)))
        net_gain = estimate_difference(part if part.flagged_count else no_action, no_action, volume)
        results.append(OfferResult(part.flagged_count, part.spend, net_gain))
    return results


def count_offers(evaluation: PolicyEvaluation) -> list[float]:
    """Return the weighted number of cases that get each offer."""
    indices = range(len(evaluation.cases.prices.offers))
    return [evaluation.assignment.count_assigned(OfferAction(index)) for index in indices]


def compare_with_single_offer(
    policy: CrossValidatedPolicy, volume: Volume | None
) -> tuple[int, Estimate]:
    """Return the offer that gains most when it is the only one, targeted under the same limits, and
    what `policy` gains over that."""

    def restrict_policy(index: int) -> PolicyEvaluation:
        def restrict_candidate(candidate: PolicyCandidate) -> PolicyCandidate:
            calibrators = fit_arm_calibrators(candidate.ranking.by_score)
            restricted = replace(
                candidate.policy, offer_indices=(index,), arm_calibrators=calibrators
            )
            return replace(candidate, policy=restricted)

        return policy.map_candidates(restrict_candidate).test

    singles = list(map(restrict_policy, range(len(policy.test.cases.prices.offers))))
    best = int(np.argmax([single.net_gain for single in singles]))
    return best, estimate_difference(policy.test, singles[best], volume)


def evaluate_capacities(
    policy: CrossValidatedPolicy, capacities: Sequence[CapacityConstraint | None]
) -> list[PolicyEvaluation]:
    return [policy.with_capacity(capacity).test for capacity in capacities]
