"""Metric constraints and manual review, measured on an action log."""

from dataclasses import dataclass, replace

import numpy as np

from ..allocation.assignment import Assignment
from ..allocation.review import ReviewDesk
from ..arrays import BoolArray, FloatArray
from ..data.cases import Cases
from ..data.curve import compute_threshold_curve
from ..evaluation.evaluation import PolicyEvaluation
from ..inference.estimate import Range
from ..policy.metric_constraints import MetricConstraint
from ..utility.models import compute_expected_utility
from ..utility.prices import Prices
from .action_log import ActionLog
from .attribution import BootstrapDistribution
from .drift import detect_rate_shift, estimate_rate
from .earnings import Earnings, estimate_earnings
from .sequential import adjust_z_score

ALERT_Z_SCORE = 2.58  # a metric exactly at its bound raises one false alert in 200 checks
MIN_CASE_COUNT = 30  # with fewer, a proportion is uninformative
MIN_LABELED_SHARE = 0.9  # above this, selection bias in the labels is negligible


@dataclass(frozen=True)
class ConstraintStatus:
    metric: Range
    alert_interval: Range  # decides `is_significantly_violated`
    is_satisfied: bool
    is_significantly_violated: bool


@dataclass(frozen=True, eq=False)
class ReviewedActionLog:
    """An action log with the reviewers' choices, if they were recorded."""

    action_log: ActionLog
    review: ReviewDesk | None
    upheld: BoolArray  # reviewed, then acted on; all False if not recorded

    @property
    def reviewed(self) -> BoolArray:
        return np.broadcast_to(self.action_log.reviewed, len(self.upheld))

    def compute_action_probabilities(self, *, include_holdout: bool = False) -> FloatArray:
        """Return each case's probability of having been acted on."""
        action_log, accuracy = self.action_log, self.review.accuracy if self.review else 1.0
        direct = action_log.acted | (action_log.held_out & include_holdout)
        untreated = ~(direct | self.reviewed)
        if self.upheld.any() or not self.reviewed.any():
            return (direct | self.upheld).astype(float)
        positive = np.where(action_log.labeled, action_log.outcomes, action_log.probabilities)
        after_review = positive * accuracy + (1 - positive) * (1 - accuracy)
        if (
            _is_mostly_labeled(action_log.labeled[untreated])
            and direct.any()
            and not action_log.labeled[direct].any()
        ):
            # As in lending, only untreated cases get labels.
            after_review = np.where(action_log.labeled, 0.0, 1.0)
        return np.where(self.reviewed, after_review, direct)

    def evaluate_constraint(self, constraint: MetricConstraint) -> ConstraintStatus | None:
        """Return the status of `constraint`, or None if the labels do not identify its metric.
        Held-out cases count as acted on if the constraint requires more actions.
        """
        action_log, mask = self.action_log, self.action_log.labeled
        action_probabilities = self.compute_action_probabilities(
            include_holdout=constraint.requires_more_actions
        )
        if constraint.name == "max_flagged_share":
            mask = np.ones(len(action_probabilities), bool)
        elif constraint.name != "max_rate_left" and action_log.prevents:
            return None  # a successful action removes the positive label
        elif constraint.name in ("min_recall", "max_false_positive_rate"):
            arm_labeled = (
                action_log.labeled[action_probabilities > 0.5],
                action_log.labeled[action_probabilities <= 0.5],
            )
            if (
                all(map(len, arm_labeled))
                and detect_rate_shift(
                    estimate_rate(arm_labeled[0]), estimate_rate(arm_labeled[1])
                ).is_significant
            ):
                return None  # these metrics need equal label rates in both arms
        return self._estimate_status(
            constraint, action_log.outcomes > 0, action_probabilities, mask
        )

    def evaluate_review_accuracy(self) -> ConstraintStatus | None:
        """Test the reviewers' accuracy against `review.accuracy`, if choices and labels exist."""
        if not (self.review and self.upheld.any() and self._has_review_outcomes()):
            return None
        is_correct = self.upheld == self.action_log.outcomes
        mask = self.reviewed & self.action_log.labeled
        # With every row flagged, the precision of `is_correct` is the accuracy.
        constraint = MetricConstraint("min_precision", self.review.accuracy)
        return self._estimate_status(constraint, is_correct, np.ones(len(mask)), mask)

    def compute_review_gains(self) -> tuple[float, float] | None:
        """Return the realized and the expected net gain of the reviews, relative to no action. The
        expected gain can be negative if a constraint requires the reviews.
        """
        if not (self.review and self._has_review_outcomes()):
            return None
        action_log, success_rate = self.action_log, self.action_log.forecast.success_rate
        mask, planned = self.reviewed & action_log.labeled, action_log.planned_payoffs
        action_gains = (
            action_log.outcomes * action_log.realized_payoffs.value * success_rate
            - action_log.realized_payoffs.cost
        )
        prices = Prices(
            false_positive=planned.cost, false_negative=planned.value * success_rate - planned.cost
        )
        expected_gains = compute_expected_utility(
            action_log.probabilities, prices, self.review.action
        )
        realized_gains = self.compute_action_probabilities() * action_gains - self.review.cost
        return action_log.sum_values(mask, realized_gains), action_log.sum_values(
            mask, expected_gains
        )

    def estimate_earnings(self, *, fixed_cost: float, case_count: float) -> Earnings | None:
        """Return the earnings of actions and reviews if the reviewed cases are labeled. Otherwise
        return those of the direct actions, without `fixed_cost`, which both share.
        """
        action_log, review, reviewed = self.action_log, self.review, self.reviewed
        if not (review and reviewed.any()):
            return estimate_earnings(action_log, fixed_cost=fixed_cost, case_count=case_count)
        direct = estimate_earnings(action_log, fixed_cost=0, case_count=case_count)
        calibration_ratio = action_log.forecast.calibration_ratio_with_reviews
        if not (calibration_ratio and self._has_review_outcomes()) or (
            direct and direct.basis != "hits"
        ):
            # The reviews alone might be profitable.
            return direct and replace(direct, has_profitable_subset=True)
        reviews = reviewed.astype(np.float64)
        routes = 1 - reviews, reviews, review, action_log.forecast.success_rate
        combined = replace(
            action_log,
            forecast=replace(action_log.forecast, calibration_ratio=calibration_ratio),
            acted=action_log.acted | reviewed,
            planned_payoffs=action_log.planned_payoffs.blend_with_review(*routes),
            realized_payoffs=action_log.realized_payoffs.blend_with_review(*routes),
        )
        return estimate_earnings(
            combined,
            fixed_cost=fixed_cost,
            case_count=case_count,
            reviewer_gain=self._estimate_reviewer_gain(review),
        )

    def _estimate_reviewer_gain(self, review: ReviewDesk) -> BootstrapDistribution:
        """Return the gain of the recorded choices above that at `review.accuracy`, or zero if none
        were recorded.
        """
        action_log, mask = self.action_log, self.reviewed & self.action_log.labeled
        benefit = (
            action_log.realized_payoffs.value * action_log.forecast.success_rate
            - action_log.realized_payoffs.cost
        )
        error_costs = np.where(action_log.outcomes, benefit, action_log.realized_payoffs.cost)
        is_error = self.upheld != action_log.outcomes
        draws = replace(action_log, outcomes=is_error).bootstrap_positive_sum(
            mask, error_costs, error_costs, seed=7
        )
        loss = BootstrapDistribution(action_log.sum_values(mask, is_error * error_costs), draws)
        gain = loss.scale_by(
            -1, minus=-(1 - review.accuracy) * action_log.sum_values(mask, error_costs)
        )
        return gain.scale_by(float(self.upheld.any()))

    def _has_review_outcomes(self) -> bool:
        """Return whether the reviewed cases are labeled regardless of the reviewer's choice.

        In lending, declined cases never get a label. So labels are required for both choices or, if
        choices were not recorded, for the direct actions.
        """
        action_log, reviewed = self.action_log, self.reviewed
        if action_log.prevents or not _is_mostly_labeled(action_log.labeled[reviewed]):
            return False
        masks = [self.upheld, reviewed & ~self.upheld] if self.upheld.any() else [action_log.acted]
        return bool(action_log.labeled[reviewed].all()) or all(
            _is_mostly_labeled(action_log.labeled[mask]) for mask in masks
        )

    def _estimate_status(
        self,
        constraint: MetricConstraint,
        labels: BoolArray,
        action_probabilities: FloatArray,
        mask: BoolArray,
    ) -> ConstraintStatus | None:
        if mask.sum() < MIN_CASE_COUNT:
            return None
        cases = Cases(labels, Prices(false_positive=1, false_negative=1), self.action_log.group_ids)
        sample_weight = (
            None if self.action_log.sample_weight is None else self.action_log.sample_weight[mask]
        )
        cases = cases.select_rows(mask).reweight_sample(None, sample_weight)
        curve = compute_threshold_curve(cases, self.action_log.probabilities[mask])
        evaluation = PolicyEvaluation(
            Assignment.from_probabilities(curve, action_probabilities[mask])
        )
        metric = constraint.estimate_metric(evaluation)
        z_score = adjust_z_score(ALERT_Z_SCORE, self.action_log.look_penalty)
        alert_interval = constraint.estimate_metric(evaluation, z_score)
        if not (metric and alert_interval):
            return None
        is_violated = not (
            constraint.allows_value(alert_interval.low)
            or constraint.allows_value(alert_interval.high)
        )
        return ConstraintStatus(
            metric, alert_interval, constraint.allows_value(metric.total), is_violated
        )


def _is_mostly_labeled(labeled: BoolArray) -> bool:
    return bool(len(labeled) and labeled.mean() >= MIN_LABELED_SHARE)
