"""Hypothesis tests for drift in the scores, the base rate and the ROC AUC."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..data.cases import Cases
from ..data.curve import ThresholdCurve
from ..diagnostics.metrics import MIN_CALIBRATION_BIN_SIZE, compute_delong_components
from ..inference.design_effect import compute_cluster_variance, decompose_variance
from .period_variance import estimate_period_variance, estimate_population_size

# Per test: three tests share a 5% false alert rate, with a margin for their approximations.
SIGNIFICANCE_LEVEL = 0.01


@dataclass(frozen=True)
class Statistic:
    value: float
    effective_count: float  # effective sample size
    period_variance: float = 0.0  # between-period variance, relative to the binomial variance

    def add_period_variance(self, period_variance: float, batch_size: float) -> Statistic:
        """Return a copy with `effective_count` reduced by `period_variance` over `batch_size`
        cases.
        """
        inflation = 1 + self.effective_count * period_variance / batch_size
        return Statistic(self.value, self.effective_count / inflation, period_variance)


@dataclass(frozen=True)
class ReferenceProfile:
    """Aggregate statistics of the test split. It contains no value of an individual case."""

    edges: list[float]  # ascending thresholds
    exceedance_rates: list[Statistic]  # share of the cases with a score at or above each edge
    base_rate: Statistic
    roc_auc: Statistic | None

    def is_close(self, other: ReferenceProfile) -> bool:
        """Return whether the edges and ROC AUC equal those of `other`, up to rounding."""
        values, other_values = (
            [*profile.edges, profile.roc_auc.value if profile.roc_auc else 0]
            for profile in (self, other)
        )
        return len(values) == len(other_values) and bool(
            np.allclose(values, other_values, rtol=1e-3, atol=0)
        )


@dataclass(frozen=True)
class Shift:
    before: float
    after: float
    is_significant: bool  # statistically significant, and above the minimum effect size


@dataclass(frozen=True)
class DriftResult:
    scores: Shift
    base_rate: Shift | None
    ranking: Shift | None


def detect_drift(
    reference: ReferenceProfile,
    scores: FloatArray,
    group_ids: IntArray | None = None,
    *,
    labeled_curve: ThresholdCurve | None = None,
    sample_weight: FloatArray | None = None,
    look_penalty: float = 0.0,
) -> DriftResult:
    """Test `scores` against `reference`. `labeled_curve` ranks the cases with known outcomes, and
    `sample_weight` is the number of population cases per row. For `look_penalty` see
    `sequential.Window`.
    """
    batch_size = len(scores) if sample_weight is None else float(sample_weight.sum())
    score_shift = _detect_score_shift(
        reference, scores, group_ids, sample_weight, batch_size, look_penalty
    )
    if labeled_curve is None:
        return DriftResult(score_shift, None, None)
    cases = labeled_curve.cases
    reference_rate = reference.base_rate
    rate = estimate_rate(cases.outcomes, cases.group_ids, cases.case_weight).add_period_variance(
        reference_rate.period_variance, batch_size
    )
    return DriftResult(
        score_shift,
        detect_rate_shift(reference_rate, rate, look_penalty),
        _detect_auc_drop(reference, labeled_curve, batch_size, look_penalty),
    )


def compute_reference_profile(
    curve: ThresholdCurve, volume: float | None = None
) -> ReferenceProfile:
    """Summarize the test split's `curve`. `volume` is the population's case count per period."""
    cases, scores = curve.cases, curve.case_scores
    bin_count = max(2, min(10, len(cases) // MIN_CALIBRATION_BIN_SIZE))
    threshold_indices = (
        math.ceil(curve.find_count_index(len(cases) * bin_index / bin_count))
        for bin_index in range(1, bin_count)
    )
    edges = sorted(
        {curve.get_threshold(min(index, curve.score_count - 1)) for index in threshold_indices}
        - {math.inf}
    )
    sample_weight = cases.case_weight

    def adjust_rate(rate: Statistic, events: BoolArray) -> Statistic:
        return adjust_for_period_variance(
            rate, (events - rate.value) * sample_weight, cases, volume
        )

    exceedances = (scores >= edge for edge in edges)
    sample_rate = estimate_rate(cases.outcomes, cases.group_ids)
    return ReferenceProfile(
        edges=edges,
        exceedance_rates=[
            adjust_rate(estimate_rate(events, cases.group_ids, sample_weight), events)
            for events in exceedances
        ],
        base_rate=adjust_rate(
            Statistic(curve.outcome_rate, sample_rate.effective_count), cases.outcomes
        ),
        roc_auc=_estimate_auc(curve, volume),
    )


def adjust_for_period_variance(
    rate: Statistic, residuals: FloatArray, cases: Cases, volume: float | None
) -> Statistic:
    """Return `rate` with the between-period variance of `residuals` added."""
    binomial_variance = rate.value * (1 - rate.value) or 1
    period_variance = estimate_period_variance(residuals, cases, volume) / binomial_variance
    return rate.add_period_variance(period_variance, estimate_population_size(cases, volume))


def estimate_rate(
    events: BoolArray, group_ids: IntArray | None = None, sample_weight: FloatArray | None = None
) -> Statistic:
    rate = float(np.average(events, weights=sample_weight))
    relative_weight = 1 if sample_weight is None else sample_weight / sample_weight.mean()
    residuals = (events - rate) * relative_weight
    effective_count = (
        rate * (1 - rate) / _compute_mean_variance(residuals) if 0 < rate < 1 else len(events)
    )
    return Statistic(rate, effective_count / _shrink_design_effect(residuals, events, group_ids))


def detect_rate_shift(before: Statistic, after: Statistic, look_penalty: float = 0.0) -> Shift:
    minority_rate = max(min(before.value, 1 - before.value), 1e-9)
    relative_change = abs(after.value - before.value) / minority_rate
    is_significant = relative_change > 0.1 and _is_significant_difference(
        before, after, SIGNIFICANCE_LEVEL / 2, look_penalty
    )
    return Shift(before.value, after.value, is_significant)


def _detect_score_shift(
    reference: ReferenceProfile,
    scores: FloatArray,
    group_ids: IntArray | None,
    sample_weight: FloatArray | None,
    batch_size: float,
    look_penalty: float,
) -> Shift:
    """Return the largest shift in exceedance rate over the edges, significant ones first."""
    shifts = [Shift(1.0, 1.0, False)]
    for edge, before in zip(reference.edges, reference.exceedance_rates, strict=True):
        after = estimate_rate(scores >= edge, group_ids, sample_weight).add_period_variance(
            before.period_variance, batch_size
        )
        is_material = abs(after.value - before.value) > 0.1 * min(before.value, 1 - before.value)
        is_significant = _is_significant_difference(
            before, after, SIGNIFICANCE_LEVEL / 2 / len(reference.edges), look_penalty
        )
        shifts.append(Shift(before.value, after.value, is_material and is_significant))
    return max(shifts, key=lambda shift: (shift.is_significant, abs(shift.after - shift.before)))


def _detect_auc_drop(
    reference: ReferenceProfile,
    labeled_curve: ThresholdCurve,
    batch_size: float,
    look_penalty: float,
) -> Shift | None:
    """Test for a lower ROC AUC, which can occur without score or base rate drift."""
    before, after = reference.roc_auc, _estimate_auc(labeled_curve)
    if before is None or after is None:
        return None
    after = after.add_period_variance(before.period_variance, batch_size)
    has_dropped = after.value < before.value - 0.02 and _is_significant_difference(
        before, after, SIGNIFICANCE_LEVEL, look_penalty
    )
    return Shift(before.value, after.value, has_dropped)


def _estimate_auc(curve: ThresholdCurve, volume: float | None = None) -> Statistic | None:
    """Return the ROC AUC, with DeLong's variance expressed as an effective sample size."""
    positives, negatives = curve.positives, curve.negatives
    if not curve.cases.has_confusion_matrix or min(positives[-1], negatives[-1]) < 10:
        return None
    labels, rank_index = curve.cases.labels > 0.5, curve.rank_index
    auc, positive_influence, negative_influence = compute_delong_components(
        np.diff(positives)[::-1], np.diff(negatives)[::-1]
    )
    residuals = np.where(
        labels, positive_influence[::-1][rank_index], negative_influence[::-1][rank_index]
    )
    effective_count = (
        auc * (1 - auc) / _compute_mean_variance(residuals * len(labels))
        if 0 < auc < 1
        else positives[-1]
    )
    statistic = Statistic(
        auc,
        float(effective_count) / _shrink_design_effect(residuals, labels, curve.cases.group_ids),
    )
    return adjust_for_period_variance(statistic, residuals * len(labels), curve.cases, volume)


def _shrink_design_effect(
    residuals: FloatArray, events: BoolArray, group_ids: IntArray | None
) -> float:
    """Return the design effect of `group_ids`, shrunk toward that of perfect intraclass
    correlation, since few groups estimate it poorly.
    """
    if group_ids is None:
        return 1.0
    sizes, event_counts = np.bincount(group_ids).astype(float), np.bincount(group_ids, events)
    max_design_effect = float(np.sum(sizes**2) / sizes.sum())
    measured = decompose_variance(residuals, group_ids).design_effect
    group_count = min(np.count_nonzero(event_counts), np.count_nonzero(sizes - event_counts))
    return float((group_count * measured + 10 * max_design_effect) / (group_count + 10))


def _compute_mean_variance(residuals: FloatArray) -> float:
    """Return the variance of a mean, given the `residuals` from it."""
    return max(compute_cluster_variance(residuals) / len(residuals) ** 2, 1e-18)


def _is_significant_difference(
    before: Statistic, after: Statistic, tail_probability: float, look_penalty: float
) -> bool:
    """Compare two proportions by a likelihood-ratio test with continuity correction."""
    pair = before, after
    total_count = before.effective_count + after.effective_count
    pooled = sum(statistic.value * statistic.effective_count for statistic in pair) / total_count
    deviance = 0.0
    for statistic in pair:
        expected = pooled * statistic.effective_count
        excess = statistic.value * statistic.effective_count - expected
        corrected = expected + math.copysign(max(abs(excess) - 0.5, 0), excess)
        for observed_count, expected_count in (
            (corrected, expected),
            (statistic.effective_count - corrected, statistic.effective_count - expected),
        ):
            deviance += (
                2 * observed_count * math.log(observed_count / expected_count)
                if observed_count > 0 and expected_count > 0
                else 0
            )
    return deviance > NormalDist().inv_cdf(tail_probability) ** 2 + look_penalty
