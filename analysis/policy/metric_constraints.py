"""Constraints on confusion-matrix metrics, which report.toml calls guardrails.

A threshold that just meets a bound on validation data violates it on new cases about half the time.
So a constraint counts as satisfied only if its one-sided 95% confidence bound is, as in
Neyman–Pearson classification (Tong, Feng and Li, 2018). Competing candidates share the 5%.
"""

import math
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Literal

from ..arrays import FloatArray
from ..data.cases import Cases
from ..data.curve import ThresholdCurve
from ..evaluation.evaluation import PolicyEvaluation
from ..inference.design_effect import (
    compute_effective_count,
    compute_studentized_variance,
    decompose_variance,
)
from ..inference.estimate import Range

type ConstraintName = Literal[
    "min_precision", "min_recall", "max_false_positive_rate", "max_flagged_share", "max_rate_left"
]
# True positives, false positives, false negatives and true negatives.
type ConfusionCells = tuple[float, float, float, float]

VIOLATION_RISK = 0.05
Z_95 = 1.96
# Flagged fractions at which the design effect of time blocks is estimated.
TIME_EFFECT_FRACTIONS = (0.25, 0.5, 0.75)
# The numerator and denominator of each metric, as coefficients of the confusion cells.
METRIC_RATIOS: frozendict[ConstraintName, tuple[ConfusionCells, ConfusionCells]] = frozendict(
    {
        "min_precision": ((1, 0, 0, 0), (1, 1, 0, 0)),
        "min_recall": ((1, 0, 0, 0), (1, 0, 1, 0)),
        "max_false_positive_rate": ((0, 1, 0, 0), (0, 1, 0, 1)),
        "max_flagged_share": ((1, 1, 0, 0), (1, 1, 1, 1)),
        "max_rate_left": ((0, 0, 1, 0), (0, 0, 1, 1)),
    }
)
EXACT_FOR_CONSTANT_POLICY = ("min_recall", "max_false_positive_rate", "max_flagged_share")


@dataclass(frozen=True)
class MetricConstraint:
    """A lower or upper bound, `level`, on the metric `name`."""

    name: ConstraintName
    level: float

    @property
    def is_lower_bound(self) -> bool:
        return self.name.startswith("min_")

    @property
    def requires_more_actions(self) -> bool:
        """Whether acting on more cases helps to satisfy it."""
        return self.name in ("min_recall", "max_rate_left")

    @property
    def slack_gradient(self) -> tuple[float, float]:
        """Slack that acting on a positive adds, and that acting on a negative removes."""
        true_positive, false_positive, false_negative, true_negative = (
            numerator - self.level * denominator
            for numerator, denominator in zip(*METRIC_RATIOS[self.name], strict=True)
        )
        sign = 1 if self.is_lower_bound else -1
        return sign * (true_positive - false_negative), sign * (true_negative - false_positive)

    def allows_value(self, value: float) -> bool:
        return value >= self.level if self.is_lower_bound else value <= self.level

    def compute_ratio_terms(self, counts: ConfusionCells) -> tuple[float, float]:
        """Return the metric's numerator and denominator for the confusion `counts`."""
        numerator, denominator = METRIC_RATIOS[self.name]
        return math.sumprod(numerator, counts), math.sumprod(denominator, counts)

    def estimate_metric(self, evaluation: PolicyEvaluation, z_score: float = Z_95) -> Range | None:
        """Return the metric with its Wilson interval, or None if its denominator is 0."""
        curve, true_positives = evaluation.curve, evaluation.true_positive_count
        positives = curve.count_true_positives(curve.score_count)
        false_positives = evaluation.flagged_count - true_positives
        true_negatives = len(curve.cases) - positives - false_positives
        numerator, denominator = self.compute_ratio_terms(
            (true_positives, false_positives, positives - true_positives, true_negatives)
        )
        if denominator < 1e-6:
            return None
        value = min(max(numerator / denominator, 0.0), 1.0)
        is_constant = evaluation.is_threshold_rule and math.isinf(evaluation.threshold)
        if is_constant and self.name in EXACT_FOR_CONSTANT_POLICY:
            return Range(value, value, value)
        # The variance of a ratio mixes the class weights of its numerator and denominator.
        negative_weight, positive_weight = curve.cases.class_weight
        positive_share = {
            "min_precision": 1 - value,
            "max_rate_left": 1 - value,
            "min_recall": 1,
            "max_false_positive_rate": 0,
            "max_flagged_share": curve.base_rate,
        }[self.name]
        row_weight = positive_share * positive_weight + (1 - positive_share) * negative_weight
        design_effect = curve.cache.get_or_compute(
            ("design_effect", self.name), partial(self._compute_design_effect, curve)
        )
        return _compute_wilson_interval(value, denominator / row_weight / design_effect, z_score)

    def compute_confidence_bound(
        self, evaluation: PolicyEvaluation, candidate_count: int = 1
    ) -> float | None:
        """Return the metric's one-sided bound, Bonferroni-corrected for `candidate_count`."""
        z_score = NormalDist().inv_cdf(1 - VIOLATION_RISK / candidate_count)
        if (interval := self.estimate_metric(evaluation, z_score)) is None:
            return None
        return interval.low if self.is_lower_bound else interval.high

    def compute_slack(self, evaluation: PolicyEvaluation, candidate_count: int = 1) -> float:
        """Return the margin by which the confidence bound satisfies the constraint."""
        if (bound := self.compute_confidence_bound(evaluation, candidate_count)) is None:
            return math.inf
        return bound - self.level if self.is_lower_bound else self.level - bound

    def is_satisfied(self, evaluation: PolicyEvaluation, candidate_count: int = 1) -> bool:
        return self.compute_slack(evaluation, candidate_count) >= 0

    def _compute_design_effect(self, curve: ThresholdCurve) -> float:
        """Return the metric's design effect, which is shared by all thresholds.

        Variation between periods depends on the threshold, and few blocks estimate it poorly. So
        with time blocks the result is the maximum over TIME_EFFECT_FRACTIONS.
        """
        cases, weights = curve.cases, curve.cases.sample_weight
        weighting_effect = 1.0 if weights is None else len(cases) / compute_effective_count(weights)
        if cases.group_ids is None and cases.time_block_ids is None:
            return weighting_effect
        fractions = (0.5,) if cases.time_block_ids is None else TIME_EFFECT_FRACTIONS
        return weighting_effect * max(self._compute_cluster_effect(curve, f) for f in fractions)

    def _compute_cluster_effect(self, curve: ThresholdCurve, flagged_fraction: float) -> float:
        """Return the design effect of groups and time blocks at `flagged_fraction`."""
        cases = curve.cases
        flags = PolicyEvaluation.from_count(curve, len(cases) * flagged_fraction).flag_probabilities
        numerators, denominators = (
            _expand_to_cases(coefficients, flags, cases)
            for coefficients in METRIC_RATIOS[self.name]
        )
        residuals = numerators - denominators * numerators.sum() / (denominators.sum() or 1)
        components = decompose_variance(residuals, cases.group_ids)
        block_effects = [
            compute_studentized_variance(residuals, block_ids) / (components.independent or 1)
            for block_ids in cases.time_blockings
        ]
        return max([components.design_effect, *block_effects])


def _expand_to_cases(coefficients: ConfusionCells, flags: FloatArray, cases: Cases) -> FloatArray:
    true_positive, false_positive, false_negative, true_negative = coefficients
    if_flagged = cases.select_by_label(false_positive, true_positive)
    return flags * if_flagged + (1 - flags) * cases.select_by_label(true_negative, false_negative)


def _compute_wilson_interval(proportion: float, sample_size: float, z_score: float) -> Range:
    """Return the Wilson interval with continuity correction, which covers with few events too."""

    def compute_bound(sign: int) -> float:
        corrected = min(max(proportion + sign * 0.5 / sample_size, 0), 1)
        ratio = z_score**2 / sample_size
        half_width = math.sqrt(ratio * corrected * (1 - corrected) + ratio**2 / 4)
        return (corrected + ratio / 2 + sign * half_width) / (1 + ratio)

    return Range(proportion, max(compute_bound(-1), 0.0), min(compute_bound(1), 1.0))
