"""The fitted policy: the only code that decides which cases are acted on."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal, Self

import numpy as np

from ..allocation.assignment import Assignment
from ..allocation.capacity import apply_capacity
from ..allocation.constraint import CapacityConstraint
from ..allocation.offers import assign_offers
from ..allocation.review import ReviewDesk, ReviewInterval, assign_reviews
from ..arrays import FloatArray
from ..calibration.calibrator import Calibrator
from ..data.cases import Cases
from ..data.curve import ThresholdCurve, compute_threshold_curve
from ..utility.models import OfferAction, compute_expected_utility


class PolicyKind(StrEnum):
    """What separates the cases that are acted on from the rest."""

    THRESHOLD = "threshold"
    EVERYONE = "everyone"
    NOBODY = "nobody"
    CAPACITY = "capacity"
    REVIEW = "review"
    EXPECTED_VALUE = "expected_value"


class Priority(StrEnum):
    """What the cases are ranked by."""

    SCORE = "score"
    EXPECTED_VALUE = "expected_value"
    VALUE_PER_SPEND = "value_per_spend"  # expected value per unit of budget


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Rank cases by `priority`, and act on those that reach the threshold, within `capacity`.

    It never reads the target. The report, the sliders, the ablations, `rank` and `check` all call
    `rank_cases` and then `assign_actions`, which are separate so that one sort serves many limits.
    """

    kind: PolicyKind  # before capacity and reviews are applied
    priority: Priority = Priority.SCORE
    threshold: float | None = None  # on the user's scale; set only if `kind` is THRESHOLD
    direction: Literal["higher", "lower"] = "higher"  # which scores indicate a positive
    capacity: CapacityConstraint | None = None
    calibrator: Calibrator | None = None  # required for expected values and reviews
    review_desk: ReviewDesk | None = None
    review_interval: ReviewInterval | None = None  # only if `priority` is SCORE
    offer_indices: tuple[int, ...] = ()  # the offers of the prices that may be assigned
    arm_calibrators: tuple[Calibrator, ...] = ()  # one per offer, if an experiment measured them

    def __post_init__(self) -> None:
        has_threshold = self.threshold is not None and math.isfinite(self.threshold)
        if has_threshold != (self.kind is PolicyKind.THRESHOLD):
            raise ValueError(
                'threshold must be finite if and only if rule="threshold"; '
                f'got rule="{self.kind}" and threshold={self.threshold}'
            )

    @property
    def min_priority(self) -> float:
        """The threshold on the ranked curve's scale, where higher is always better."""
        constants = {PolicyKind.EVERYONE: -math.inf, PolicyKind.NOBODY: math.inf}
        return constants.get(self.kind, self._orient_threshold(self.threshold or 0.0))

    def _orient_threshold(self, threshold: float) -> float:
        is_negated = self.direction == "lower" and self.priority is Priority.SCORE
        return 0.0 - threshold if is_negated else threshold

    @property
    def requires_prices(self) -> bool:
        """Whether assignment reads each case's prices."""
        return self.priority is not Priority.SCORE or bool(self.capacity and self.capacity.budget)

    def orient_scores(self, scores: FloatArray) -> FloatArray:
        """Convert the user's `scores` so that higher is likelier, or back."""
        return 0.0 - scores if self.direction == "lower" else scores

    def predict_probabilities(self, scores: FloatArray) -> FloatArray:
        """Return the calibrated probability of a positive at `scores` on the user's scale."""
        assert self.calibrator is not None
        return self.calibrator.predict_probabilities(self.orient_scores(scores))

    def with_min_priority(self, min_priority: float) -> Self:
        """Return this policy with no reviews and another threshold: -inf for all, inf for none."""
        kind, threshold = PolicyKind.NOBODY if min_priority > 0 else PolicyKind.EVERYONE, None
        if math.isfinite(min_priority):
            kind, threshold = PolicyKind.THRESHOLD, self._orient_threshold(min_priority)
        return replace(self, kind=kind, threshold=threshold, review_desk=None, review_interval=None)

    @property
    def assigns_offers(self) -> bool:
        return bool(self.offer_indices) and self.kind is PolicyKind.EXPECTED_VALUE

    def compute_offer_utilities(self, cases: Cases, probabilities: FloatArray | None) -> FloatArray:
        """Return the expected utility of each offer (column) for each case (row). An offer that
        may not be assigned gets -1. `probabilities` are unused with `arm_calibrators`."""
        utilities = np.full((len(cases), len(cases.prices.offers)), -1.0, order="F")
        effects = self.predict_offer_effects(cases, probabilities)
        for index in self.offer_indices:
            utilities[:, index] = compute_expected_utility(
                effects[index], cases.prices, OfferAction(index)
            )
        return utilities

    def predict_offer_effects(
        self, cases: Cases, probabilities: FloatArray | None
    ) -> list[FloatArray]:
        """Return, for each offer, its arm's calibrated effects, or else `probabilities`."""
        if not self.arm_calibrators or cases.action_scores is None:
            assert probabilities is not None
            return [probabilities] * len(cases.prices.offers)
        scores = np.broadcast_to(cases.action_scores, (len(cases), len(self.arm_calibrators)))
        return [
            calibrator.predict_probabilities(scores[:, index])
            for index, calibrator in enumerate(self.arm_calibrators)
        ]

    def rank_scores(self, cases: Cases, scores: FloatArray) -> ThresholdCurve:
        """Rank `cases` by priority, given their `scores` on the user's scale."""
        is_negated = self.direction == "lower"
        return self.rank_cases(compute_threshold_curve(cases, scores, lower=is_negated))

    def rank_cases(self, score_curve: ThresholdCurve) -> ThresholdCurve:
        """Rank the cases of `score_curve` by priority."""
        if self.priority is Priority.SCORE:
            return score_curve
        assert self.calibrator is not None
        cases, probabilities = score_curve.cases, self.calibrator.predict_for_curve(score_curve)
        priorities = compute_expected_utility(probabilities, cases.prices)
        if self.offer_indices:
            priorities = self.compute_offer_utilities(cases, probabilities).max(axis=1)
        elif self.priority is Priority.VALUE_PER_SPEND:  # free actions rank first
            priorities = priorities / np.maximum(cases.prices.unit_cost, 1e-9)
        return replace(compute_threshold_curve(cases, priorities), probabilities=probabilities)

    def assign_actions(self, curve: ThresholdCurve) -> Assignment:
        """Assign actions to the cases of `curve`, which `rank_cases` returned."""
        if self.assigns_offers:
            utilities = self.compute_offer_utilities(curve.cases, curve.probabilities)
            return assign_offers(curve, utilities, self.capacity)
        unconstrained = Assignment.from_threshold(curve, self.min_priority)
        direct = apply_capacity(unconstrained, self.capacity) if self.capacity else unconstrained
        if self.review_desk is None or self.calibrator is None:
            return direct
        probabilities = curve.probabilities
        if probabilities is None:
            probabilities = self.calibrator.predict_for_curve(curve)
        is_per_spend = self.priority is Priority.VALUE_PER_SPEND
        return assign_reviews(
            direct,
            unconstrained,
            self.review_desk,
            self.review_interval,
            self.capacity,
            probabilities=probabilities,
            lagrange_multiplier=self.min_priority
            * (curve.cases.prices.unit_cost if is_per_spend else 1),
        )
