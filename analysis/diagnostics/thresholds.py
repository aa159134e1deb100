"""Outcome summaries, the threshold table and the cost curve."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..data.curve import ThresholdCurve
from ..decimals import find_shortest_decimal, round_significant
from ..evaluation.baselines import DEFAULT_THRESHOLD
from ..evaluation.evaluation import PolicyEvaluation
from ..inference.estimate import Volume

MIN_EXPERIMENT_FLAGGED_COUNT = 50


@dataclass(frozen=True)
class CostPoint:
    threshold: float
    cost: float
    net_gain: float


@dataclass(frozen=True)
class PeriodOutcome:
    flagged_count: float
    true_positive_count: float
    cost: float
    spend: float
    net_gain: float


@dataclass(frozen=True)
class Outcome:
    threshold: float | None
    flagged_count: float
    flagged_share: float
    true_positive_count: float
    false_positive_count: float
    false_negative_count: float
    precision: float | None
    recall: float | None
    value_recall: float | None  # recall weighted by each positive's value
    unflagged_share: float
    false_omission_rate: float | None  # positive rate among unflagged cases
    cost: float
    spend: float  # actions plus the fixed cost
    net_gain: float  # relative to no action
    cost_per_case: float
    saving: float | None  # relative to threshold 0.5
    profit: float | None
    per_period: PeriodOutcome | None


def summarize_outcome(
    evaluation: PolicyEvaluation,
    volume: Volume | None = None,
    default: PolicyEvaluation | None = None,
) -> Outcome:
    """Return the counts and costs of `evaluation`, with its saving over `default` if given."""
    curve = evaluation.curve
    flagged_count = evaluation.flagged_count
    true_positives = evaluation.true_positive_count
    cost = evaluation.cost
    case_count = len(curve.cases)
    positives = curve.count_true_positives(curve.score_count)
    prices = curve.cases.prices
    positive_value = prices.false_negative if prices.margin is None else prices.margin
    total_value = curve.sum_by_label(0.0, positive_value, curve.score_count)
    spend = evaluation.spend
    scaled = (
        amount * volume.case_count / case_count
        for amount in (flagged_count, true_positives, cost, spend, evaluation.net_gain)
        if volume
    )
    flagged_value = evaluation.sum_flagged(0.0, positive_value) if total_value > 0 else 0.0
    false_negatives, unflagged_count = positives - true_positives, case_count - flagged_count
    return Outcome(
        threshold=evaluation.user_threshold,
        flagged_count=flagged_count,
        flagged_share=flagged_count / case_count,
        true_positive_count=true_positives,
        false_positive_count=flagged_count - true_positives,
        false_negative_count=false_negatives,
        precision=true_positives / flagged_count if flagged_count else None,
        recall=true_positives / positives if positives else None,
        value_recall=flagged_value / total_value if total_value > 0 else None,
        unflagged_share=1 - flagged_count / case_count,
        false_omission_rate=false_negatives / unflagged_count if unflagged_count > 1e-9 else None,
        cost=cost,
        spend=spend,
        net_gain=evaluation.net_gain,
        cost_per_case=cost / case_count,
        saving=default and default.cost - cost,
        profit=evaluation.profit,
        per_period=volume and PeriodOutcome(*scaled),
    )


def build_threshold_table(
    curve: ThresholdCurve,
    selected: PolicyEvaluation,
    requested_thresholds: Iterable[float] = (),
    *,
    are_probabilities: bool,
    policy_threshold: float | None = None,
) -> list[Outcome]:
    """Evaluate `selected_threshold`, 0.5 and `requested_thresholds` (default: round alternatives).
    `policy_threshold` and `requested_thresholds` are on the user's scale.
    """
    default = (
        PolicyEvaluation.from_threshold(curve, DEFAULT_THRESHOLD) if are_probabilities else None
    )
    thresholds = set(
        filter(math.isfinite, (selected.threshold, default.threshold if default else math.nan))
    )
    thresholds |= set() if policy_threshold is None else {curve.convert_score(policy_threshold)}
    requested = set(map(curve.convert_score, requested_thresholds))
    thresholds |= requested or _suggest_thresholds(curve, selected.threshold, excluded=thresholds)
    return [
        summarize_outcome(
            selected
            if threshold == selected.threshold
            else PolicyEvaluation.from_threshold(curve, threshold),
            default=default,
        )
        for threshold in sorted(thresholds)
    ]


def _suggest_thresholds(
    curve: ThresholdCurve, selected_threshold: float, *, excluded: set[float]
) -> set[float]:
    """Return round thresholds that flag substantially more or fewer cases than
    `selected_threshold`.
    """
    case_count = len(curve.cases)
    fraction = (
        curve.count_flagged(curve.find_threshold_index(selected_threshold)) / case_count
        or curve.base_rate
    )
    fraction = float(np.clip(fraction, 1 / case_count / 2, 0.95))
    by_index = dict.fromkeys(
        [0, curve.score_count, *map(curve.find_threshold_index, excluded)], math.nan
    )
    for step in (-1, 1, -2, 2, -3, 3, -4.5, 4.5, -6, 6):
        odds = (fraction / (1 - fraction) * math.exp(step + offset) for offset in (0.4, -0.4))
        low, high = (_get_score_quantile(curve, value / (1 + value)) for value in odds)
        threshold = (
            find_shortest_decimal(low, high)
            if low < high
            else curve.get_threshold(curve.find_threshold_index(high))
        )
        # A treatment effect estimated from few cases is too noisy.
        is_too_small = (
            curve.cases.experiment
            and curve.count_flagged(curve.find_threshold_index(threshold))
            < MIN_EXPERIMENT_FLAGGED_COUNT
        )
        if len(by_index) < 8 and not is_too_small:
            by_index.setdefault(curve.find_threshold_index(threshold), threshold)
    return {threshold for threshold in by_index.values() if math.isfinite(threshold)}


def compute_cost_curve(curve: ThresholdCurve, selected: PolicyEvaluation) -> list[CostPoint]:
    """Return the cost on a grid of thresholds, so that no individual score is disclosed."""
    if curve.are_probabilities:
        low, high = 0.0, min(1.0, max(0.6, round_significant(float(curve.scores[0]) + 0.05, 1)))
    else:
        low, high = _get_score_quantile(curve, 0.995), _get_score_quantile(curve, 0.005)
        margin = round_significant((high - low) / 20 or 1.0, 1)
        low, high = (math.floor(low / margin) - 1) * margin, (math.ceil(high / margin) + 1) * margin
    grid = set(np.linspace(low, high, 101).round(12).tolist())
    if math.isfinite(selected.threshold):
        grid.add(selected.threshold)
        if low <= 0 < selected.threshold < high / 10:  # refine the grid around a minimum near 0
            grid.update(
                round_significant(point)
                for point in np.geomspace(selected.threshold / 10, high / 5, 40)
            )
    evaluations = {
        curve.convert_score(score): selected
        if score == selected.threshold
        else PolicyEvaluation.from_threshold(curve, score)
        for score in grid
    }
    return [
        CostPoint(score, evaluations[score].cost, evaluations[score].net_gain)
        for score in sorted(evaluations)
    ]


def _get_score_quantile(curve: ThresholdCurve, fraction: float) -> float:
    index = int(curve.find_count_index(fraction * len(curve.cases)))
    return float(curve.scores[min(index, curve.score_count - 1)])
