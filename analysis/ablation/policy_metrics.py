"""Policy metrics on one fold: cost, and true positives within capacity."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..allocation.constraint import CapacityConstraint
from ..arrays import BoolArray, FloatArray, IntArray
from ..data.cases import Cases
from ..data.curve import ThresholdCurve, compute_threshold_curve
from ..data.periods import Periods
from ..evaluation.evaluation import PolicyEvaluation
from ..policy.cross_validation import create_policies, select_policy
from ..policy.optimizer import PolicyOptimizer
from ..policy.policy import Policy, PolicyKind
from ..policy.predictions import ModelPredictions
from ..policy.threshold_search import ThresholdMethod
from ..utility.prices import Prices
from .metrics import FoldScore

SEED_VARIANCE_WEIGHT = 0.25  # both metrics depend on the few rows near the threshold


@dataclass(frozen=True, eq=False)
class PolicyContext:
    """The prices, capacity and optimizer with which each fold's policy is fitted."""

    prices: Prices  # for the ablation's rows
    method: ThresholdMethod = "smoothed"
    capacity: CapacityConstraint | None = None
    base_rate: float | None = None
    periods: Periods | None = None  # for the ablation's rows, as is `sample_weight`
    sample_weight: FloatArray | None = None
    optimizer: PolicyOptimizer = field(default_factory=PolicyOptimizer)

    def compute_curve(
        self, labels: BoolArray, rows: IntArray, scores: FloatArray
    ) -> ThresholdCurve:
        cases = Cases(labels, self.prices, periods=self.periods).select_rows(rows)
        sample_weight = None if self.sample_weight is None else self.sample_weight[rows]
        return compute_threshold_curve(cases.reweight_sample(self.base_rate, sample_weight), scores)


def compute_fold_cost(
    context: PolicyContext, selection_curve: ThresholdCurve, holdout_curve: ThresholdCurve
) -> FoldScore | None:
    """Fit a policy on `selection_curve` and return its negated cost per case on `holdout_curve`.

    Return None if no policy satisfies the constraints.
    """
    predictions = ModelPredictions("", selection_curve, holdout_curve)
    policies = create_policies([predictions], method=context.method, capacity=context.capacity)
    if not (
        policy := select_policy(
            replace(context.optimizer, method=context.method), policies, context.capacity
        )
    ):
        return None
    evaluation, cases, prices = policy.test, holdout_curve.cases, holdout_curve.cases.prices
    case_weight = cases.case_weight
    slot_costs = evaluation.flag_probabilities * case_weight * evaluation.shadow_price
    no_action_costs = cases.select_by_label(prices.true_negative, prices.false_negative)
    row_utilities = evaluation.case_utilities - slot_costs - no_action_costs
    squared_utility = sum(
        np.mean(cases.utility[class_mask] ** 2)
        for class_mask in (cases.labels == 1, cases.labels == 0)
    )
    case_count = len(cases)
    influence, granularity_variance = (
        (row_utilities - case_weight * row_utilities.mean()) / case_count,
        float(squared_utility) / case_count**2,
    )
    return FoldScore(
        -evaluation.cost / case_count,
        influence,
        granularity_variance,
        seed_variance_weight=SEED_VARIANCE_WEIGHT,
    )


def compute_fold_hits(
    context: PolicyContext, holdout_curve: ThresholdCurve, *, batch_size: float
) -> FoldScore:
    """Count true positives among the top scores within capacity, per `batch_size` cases."""
    evaluation = PolicyEvaluation(
        Policy(kind=PolicyKind.EVERYONE, capacity=context.capacity).assign_actions(holdout_curve)
    )
    scale, marginal_rate = (
        batch_size / len(holdout_curve.cases),
        evaluation.compute_marginal_mean(0.0, 1.0),
    )
    row_hits = (
        evaluation.flag_probabilities
        * holdout_curve.cases.select_by_label(-marginal_rate, 1 - marginal_rate)
        * scale
    )
    granularity_variance = (holdout_curve.cases.class_weight[1] * scale) ** 2 * (
        marginal_rate**2 + (1 - marginal_rate) ** 2
    )
    return FoldScore(
        evaluation.true_positive_count * scale,
        row_hits - row_hits.mean(),
        granularity_variance,
        seed_variance_weight=SEED_VARIANCE_WEIGHT,
    )
