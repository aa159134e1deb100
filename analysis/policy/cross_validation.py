"""Evaluation of a policy on rows that had no part in choosing it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ..allocation.assignment import Assignment, combine_assignments
from ..allocation.constraint import CapacityConstraint
from ..allocation.fold_usage import clip_usage_to_folds
from ..arrays import FloatArray, IntArray
from ..data.curve import ThresholdCurve
from ..evaluation.evaluation import PolicyEvaluation, rescale_to_top_labels
from ..utility.prices import Prices
from .candidates import LazyRanking, PolicyCandidate, create_policy, list_priorities
from .optimizer import PolicyOptimizer
from .policy import Policy, PolicyKind, Priority
from .predictions import ModelPredictions
from .threshold_search import ThresholdMethod, choose_thresholds


@dataclass(frozen=True, eq=False)
class CrossValidatedPolicy:
    """A `candidate` with its evaluation on the test rows of `predictions`.

    `folds` has the same policy refitted to each fold's validation rows, or is empty for one split.
    """

    predictions: ModelPredictions
    candidate: PolicyCandidate
    test_ranking: LazyRanking
    folds: tuple[CrossValidatedPolicy, ...] = ()

    @property
    def policy(self) -> Policy:
        return self.candidate.policy

    @property
    def validation_curve(self) -> ThresholdCurve:
        return self.candidate.curve

    @property
    def test_curve(self) -> ThresholdCurve:
        return self.test_ranking.by_priority

    @property
    def validation(self) -> PolicyEvaluation:
        """The in-sample evaluation, by which the policy is chosen."""
        return self.candidate.validation

    @cached_property
    def assignment(self) -> Assignment:
        """What `policy` itself does with the test cases."""
        return self.policy.assign_actions(self.test_curve)

    @cached_property
    def shipped_evaluation(self) -> PolicyEvaluation:
        """The evaluation of `assignment`. It is in-sample if there are folds."""
        return self.candidate.evaluate_assignment(self.assignment, self._predict_probabilities)

    @cached_property
    def test(self) -> PolicyEvaluation:
        """The out-of-sample evaluation, which page one reports."""
        assignment, fold_ids = self.assignment, self.predictions.fold_ids
        if fold_ids is None or not self.is_cross_fitted:
            return self.shipped_evaluation
        folds = [fold.assignment for fold in self.folds]
        assignment = clip_usage_to_folds(combine_assignments(assignment, folds, fold_ids), folds)
        if self.test_curve.cases.has_confusion_matrix:
            return self.candidate.evaluate_assignment(assignment, self._predict_probabilities)
        return self.candidate.evaluate_assignment(
            assignment,
            lambda: np.choose(fold_ids, [fold._predict_probabilities() for fold in self.folds]),
        )

    @property
    def is_cross_fitted(self) -> bool:
        """Whether the folds' policies assign the test cases. A constant policy has no parameter
        to overfit, so it is evaluated as it is."""
        policy = self.policy
        is_constant = math.isinf(policy.min_priority) and not (
            policy.review_desk or policy.capacity
        )
        return bool(self.folds) and not is_constant and self.kind is not PolicyKind.NOBODY

    def _predict_probabilities(self) -> FloatArray:
        """Return the shrinkage target of each test case. A fold's calibrator is constant above
        its own top score, so with folds the shipped one is used, rescaled to the labels."""
        probabilities = self.candidate.calibrator.predict_for_curve(self.test_ranking.by_score)
        if self.predictions.fold_ids is None or not self.test_curve.cases.has_confusion_matrix:
            return probabilities
        return rescale_to_top_labels(self.assignment, probabilities)

    @property
    def kind(self) -> PolicyKind:
        """The policy's kind once reviews and capacity are applied."""
        if self.assignment.review:
            return PolicyKind.REVIEW
        return PolicyKind.CAPACITY if self.assignment.is_capacity_limited else self.policy.kind

    @property
    def min_score(self) -> float | None:
        """The score below which no case is acted on, if the policy ranks by score."""
        return self.policy.threshold if self.policy.priority is Priority.SCORE else None

    @property
    def min_expected_value(self) -> float | None:
        """The expected value that a case needs, if a metric constraint moved it from zero."""
        return None if self.policy.priority is Priority.SCORE else self.policy.threshold

    @property
    def slot_count(self) -> float | None:
        """Actions that capacity allows per period or, without a volume, on the test rows."""
        return self.policy.capacity and self.policy.capacity.count_slots(self.test_curve)

    @property
    def fills_capacity(self) -> bool:
        return self.assignment.fills_capacity

    @property
    def keeps_binary_rule(self) -> bool:
        is_unchanged = self.policy.kind is PolicyKind.THRESHOLD and not self.policy.review_desk
        return self.predictions.is_binary_rule and is_unchanged

    def is_equivalent(self, other: CrossValidatedPolicy) -> bool:
        """Return whether both have the same model, priority, threshold and review desk."""
        first, second = (
            (p.predictions.name, p.policy.priority, p.policy.min_priority, p.policy.review_desk)
            for p in (self, other)
        )
        return first == second

    def exceeds_capacity(self, other: PolicyEvaluation) -> bool:
        """Return whether the threshold of `other` needs more than this policy's capacity."""
        prices = other.cases.prices
        if prices.offers and (own_limit := prices.offers[0].limit):
            batch_count = len(other.cases) / (prices.offer_batch_size or len(other.cases))
            if other.flagged_count > own_limit * batch_count:
                return True
        policy = Policy(kind=PolicyKind.NOBODY, capacity=self.policy.capacity)
        assignment = policy.with_min_priority(other.threshold).assign_actions(other.curve)
        return assignment.is_capacity_limited

    def map_candidates(self, transform: Callable[[PolicyCandidate], PolicyCandidate]) -> Self:
        """Apply `transform` to the shipped candidate and to each fold's."""
        folds = tuple(fold.map_candidates(transform) for fold in self.folds)
        return replace(self, candidate=transform(self.candidate), folds=folds)

    def with_capacity(self, capacity: CapacityConstraint | None) -> Self:
        return self.map_candidates(lambda candidate: candidate.with_capacity(capacity))

    def with_min_priority(self, min_priority: float) -> Self:
        """Return the policy at a given threshold. That needs no fitting, so it has no folds."""
        return replace(self, candidate=self.candidate.with_min_priority(min_priority), folds=())

    def fit_to_capacity(self, capacity: CapacityConstraint | None) -> Self:
        return self.map_candidates(lambda candidate: candidate.fit_to_capacity(capacity))

    def fit_as_incumbent(self, capacity: CapacityConstraint | None) -> Self:
        return self.map_candidates(lambda candidate: candidate.fit_as_incumbent(capacity))

    def with_test_prices(self, prices: Prices) -> Self:
        """Evaluate at other `prices`, keeping the ranking and the threshold."""
        ranking = LazyRanking(
            self.test_ranking.by_score, lambda _: self.test_curve.reprice_cases(prices)
        )
        folds = tuple(fold.with_test_prices(prices) for fold in self.folds)
        return replace(self, test_ranking=ranking, folds=folds)


def select_policy(
    optimizer: PolicyOptimizer,
    policies: Sequence[CrossValidatedPolicy],
    capacity: CapacityConstraint | None,
) -> CrossValidatedPolicy | None:
    """Run `optimizer` on the validation rows, and again within each fold. Return None if no policy
    satisfies the constraints."""
    best = optimizer.select_candidate([each.candidate for each in policies], capacity)
    if best is None:
        return None
    [selected] = (
        replace(each, candidate=best, folds=())
        for each in policies
        if (each.predictions.name, each.policy.priority) == (best.model_name, best.policy.priority)
    )
    # A fold's wider confidence bounds can make it infeasible. The constraint, and not the gain,
    # then determines the policy, so the shipped one stands in.
    folds = tuple(
        select_policy(optimizer, fold_policies, capacity) or selected
        for fold_policies in zip(*(each.folds for each in policies), strict=True)
    )
    return replace(selected, folds=folds)


def select_relaxed_policy(
    optimizer: PolicyOptimizer,
    policies: Sequence[CrossValidatedPolicy],
    capacity: CapacityConstraint | None,
) -> tuple[CrossValidatedPolicy, bool]:
    """Return the best policy and whether it is feasible. Constraints are dropped if none is."""
    feasible = select_policy(optimizer, policies, capacity)
    selected = feasible or select_policy(replace(optimizer, constraints=()), policies, capacity)
    assert selected is not None
    return selected, feasible is not None


def create_policies(
    models: Sequence[ModelPredictions],
    *,
    method: ThresholdMethod,
    capacity: CapacityConstraint | None,
) -> list[CrossValidatedPolicy]:
    """Return the competing policies of `models` at their own prices. They are ranked to suit the
    kind of `capacity`, but not yet restricted to it."""
    price_set = [curve.cases.prices for curve in models[0].curves]
    return next(_generate_policies(models, [price_set], method, capacity))


def generate_repriced_policies(
    models: Sequence[ModelPredictions],
    price_sets: Sequence[Prices],
    row_sets: Sequence[IntArray],
    *,
    method: ThresholdMethod,
    capacity: CapacityConstraint | None,
) -> Iterator[list[CrossValidatedPolicy]]:
    """Yield what `create_policies` gives at each of `price_sets`, which cover the whole table.
    `row_sets` are the table's rows in each of the models' `curves`."""
    split_prices = [[prices.select_rows(rows) for rows in row_sets] for prices in price_sets]
    return _generate_policies(models, split_prices, method, capacity)


def _generate_policies(
    models: Sequence[ModelPredictions],
    split_prices: Sequence[Sequence[Prices]],
    method: ThresholdMethod,
    capacity: CapacityConstraint | None,
) -> Iterator[list[CrossValidatedPolicy]]:
    def search_thresholds(model: ModelPredictions) -> list[list[float]]:
        """Search each validation curve at all prices at once, so that they share one fit."""
        return [
            choose_thresholds(curve, [prices[position] for prices in split_prices], method=method)
            for position, curve in enumerate(model.curves)
            if position != 1  # the test curve
        ]

    thresholds = [search_thresholds(model) for model in models]
    for price_index, prices in enumerate(split_prices):
        policies = []
        for model, model_thresholds in zip(models, thresholds, strict=True):
            curves = list(map(ThresholdCurve.reprice_cases, model.curves, prices, strict=True))
            own_thresholds = [each[price_index] for each in model_thresholds]
            policies += _create_model_policies(model.with_curves(curves), own_thresholds, capacity)
        count = len(policies)
        yield [p.map_candidates(partial(replace, candidate_count=count)) for p in policies]


def _create_model_policies(
    model: ModelPredictions, thresholds: Sequence[float], capacity: CapacityConstraint | None
) -> list[CrossValidatedPolicy]:
    """`thresholds` are for the validation curve, and then for each fold's."""

    def fit_policy(
        curve: ThresholdCurve, test_curve: ThresholdCurve, priority: Priority, threshold: float
    ) -> CrossValidatedPolicy:
        policy = create_policy(curve, priority, threshold, is_limited=capacity is not None)
        candidate = PolicyCandidate(
            model_name=model.name,
            policy=policy,
            ranking=LazyRanking(curve, policy.rank_cases),
            is_incumbent=model.is_incumbent,
            is_required=model.is_required,
        )
        return CrossValidatedPolicy(model, candidate, LazyRanking(test_curve, policy.rank_cases))

    curves, policies = [model.validation, *model.fold_curves], []
    test_curves = [model.test, *(model.fold_test_curves or [model.test] * len(model.fold_curves))]
    is_score_only = model.is_incumbent or model.ranks_by_score
    for priority in list_priorities(model.validation, capacity, is_score_only=is_score_only):
        shipped, *folds = (
            fit_policy(curve, test_curve, priority, threshold)
            for curve, test_curve, threshold in zip(curves, test_curves, thresholds, strict=True)
        )
        policies.append(replace(shipped, folds=tuple(folds)))
    return policies
