"""A candidate policy on the rows that choose it. Nothing here receives evaluation rows."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from ..allocation.assignment import Assignment
from ..allocation.constraint import CapacityConstraint
from ..arrays import FloatArray
from ..calibration.calibrator import Calibrator, fit_calibrator
from ..data.curve import ThresholdCurve
from ..evaluation.evaluation import (
    MIN_EFFECTIVE_SAMPLE_SIZE,
    PolicyEvaluation,
    ShrinkageEstimator,
    requires_shrinkage,
)
from ..utility.cost_leakage import detect_cost_leakage
from .offer_selection import fit_arm_calibrators, simplify_offer_policy
from .policy import Policy, PolicyKind, Priority

MIN_CALIBRATION_ROWS = 200  # a calibrator fitted to fewer is no more precise than the raw count


class LazyRanking:
    """Cases sorted by score, and by priority on first use. Variants of one policy share it."""

    def __init__(
        self, by_score: ThresholdCurve, rank_cases: Callable[[ThresholdCurve], ThresholdCurve]
    ) -> None:
        self.by_score = by_score
        self.feasible_policies: dict[Hashable, Policy | None] = {}  # results of the optimizer
        self._rank_cases = rank_cases

    @cached_property
    def by_priority(self) -> ThresholdCurve:
        return self._rank_cases(self.by_score)


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicyCandidate:
    """A `policy` for one model's scores, with the validation rows that it is fitted to."""

    model_name: str
    policy: Policy
    ranking: LazyRanking
    is_incumbent: bool = False  # the scores are the rule in use today
    is_required: bool = False  # see ModelPredictions
    candidate_count: int = 1  # number of competing candidates, this one included

    @property
    def curve(self) -> ThresholdCurve:
        return self.ranking.by_priority

    @property
    def calibrator(self) -> Calibrator:
        return fit_calibrator(self.ranking.by_score)

    @property
    def is_binary_rule(self) -> bool:
        """Whether the scores are an incumbent yes/no rule."""
        return self.is_incumbent and self.ranking.by_score.score_count == 2

    @cached_property
    def validation(self) -> PolicyEvaluation:
        return self.evaluate_assignment(
            self.policy.assign_actions(self.curve),
            lambda: self.calibrator.predict_for_curve(self.ranking.by_score),
        )

    def evaluate_assignment(
        self, assignment: Assignment, predict_probabilities: Callable[[], FloatArray]
    ) -> PolicyEvaluation:
        """Evaluate `assignment`. If a few rows represent a whole period's actions, totals shrink
        toward the result of `predict_probabilities`, so that no single row decides."""
        capacity, observed = self.policy.capacity, PolicyEvaluation(assignment)
        if not (capacity and assignment.is_capacity_limited) or len(assignment.actions) > 1:
            return observed
        flagged_count, case_count = observed.flagged_count, len(observed.cases)
        is_calibrated = len(self.ranking.by_score.cases) >= MIN_CALIBRATION_ROWS
        if not (
            is_calibrated and requires_shrinkage(flagged_count, case_count, capacity.batch_size)
        ):
            return observed
        probabilities = predict_probabilities()
        shrinkage = ShrinkageEstimator(probabilities, flagged_count / MIN_EFFECTIVE_SAMPLE_SIZE)
        return PolicyEvaluation(assignment, shrinkage)

    def with_capacity(self, capacity: CapacityConstraint | None) -> Self:
        if capacity == self.policy.capacity:
            return self
        return replace(self, policy=replace(self.policy, capacity=capacity))

    def with_min_priority(self, min_priority: float) -> Self:
        return replace(self, policy=self.policy.with_min_priority(min_priority))

    @property
    def fails_fixed_cost(self) -> bool:
        return bool(self.ranking.by_score.fixed_cost) and self.validation.fails_fixed_cost

    def fit_to_capacity(self, capacity: CapacityConstraint | None) -> Self:
        """Apply `capacity`, and take no action if the fixed cost is then not recovered."""
        limited = self.with_capacity(capacity)
        return limited.with_min_priority(math.inf) if limited.fails_fixed_cost else limited

    def fit_as_incumbent(self, capacity: CapacityConstraint | None) -> Self:
        """Return today's rule under `capacity`. A yes/no rule has no threshold to choose."""
        if not self.is_binary_rule:
            return self.fit_to_capacity(capacity)
        return self.with_min_priority(self.curve.get_threshold(1)).with_capacity(capacity)


def list_priorities(
    curve: ThresholdCurve, capacity: CapacityConstraint | None, *, is_score_only: bool
) -> list[Priority]:
    """List what one model's cases may be ranked by: the score and, if prices vary by case and are
    known in advance, the expected value, unless `is_score_only`."""
    prices = curve.cases.prices
    if prices.offers:
        return [Priority.SCORE, Priority.EXPECTED_VALUE]
    if not prices.varies_by_case or is_score_only or detect_cost_leakage(curve):
        return [Priority.SCORE]
    is_per_spend = capacity and capacity.has_variable_cost(prices)
    return [Priority.SCORE, Priority.VALUE_PER_SPEND if is_per_spend else Priority.EXPECTED_VALUE]


def create_policy(
    curve: ThresholdCurve, priority: Priority, threshold: float, *, is_limited: bool = False
) -> Policy:
    """Return the unconstrained policy for `priority`. `threshold` applies only to the score."""
    policy = Policy(kind=PolicyKind.NOBODY, direction="lower" if curve.is_negated else "higher")
    if priority is Priority.SCORE:
        return policy.with_min_priority(threshold)
    calibrator = fit_calibrator(curve)
    policy = replace(
        policy, kind=PolicyKind.EXPECTED_VALUE, priority=priority, calibrator=calibrator
    )
    if not (offers := curve.cases.prices.offers):
        return policy
    policy = replace(
        policy, offer_indices=tuple(range(len(offers))), arm_calibrators=fit_arm_calibrators(curve)
    )
    # Under a limit someone must be left out, and even a weak ranking beats a random choice.
    return policy if is_limited else simplify_offer_policy(policy, curve.cases)
