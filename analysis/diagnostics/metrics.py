"""Ranking and calibration metrics."""

from dataclasses import dataclass

import numpy as np

from ..arrays import BoolArray, FloatArray
from ..data.curve import ThresholdCurve

MIN_CALIBRATION_BIN_SIZE = 20


@dataclass(frozen=True)
class RankingMetrics:
    roc_auc: float | None
    average_precision: float | None
    brier: float | None
    base_rate: float


@dataclass(frozen=True)
class CalibrationBin:
    case_count: int
    mean_score: float
    positive_rate: float


@dataclass(frozen=True)
class Calibration:
    bins: list[CalibrationBin]
    error: float  # expected calibration error
    is_miscalibrated: bool  # the error is both significant and material


def compute_delong_components(
    positives: FloatArray, negatives: FloatArray
) -> tuple[float, FloatArray, FloatArray]:
    """Return the ROC AUC from the counts at each distinct score, in ascending order, then the
    influence of one positive and of one negative at each score.
    """
    positive_placements = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    negative_placements = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    auc = float(np.sum(positives * positive_placements) / positives.sum())
    return (
        auc,
        (positive_placements - auc) / positives.sum(),
        (negative_placements - auc) / negatives.sum(),
    )


def compute_roc_auc(values: FloatArray, labels: BoolArray) -> float:
    """Return the ROC AUC of ranking by `values`. `labels` must contain both classes."""
    rank_index = np.unique(values, return_inverse=True)[1]
    return compute_delong_components(
        *(np.bincount(rank_index, mask).astype(float) for mask in (labels, ~labels))
    )[0]


def compute_curve_auc(curve: ThresholdCurve) -> float | None:
    """Return the ROC AUC of `curve`, or None for effects, amounts or a single class."""
    if not curve.cases.has_confusion_matrix or not curve.positives[-1] * curve.negatives[-1]:
        return None
    return compute_delong_components(
        np.diff(curve.positives)[::-1], np.diff(curve.negatives)[::-1]
    )[0]


def compute_ranking_metrics(curve: ThresholdCurve, *, are_probabilities: bool) -> RankingMetrics:
    if not curve.cases.has_confusion_matrix:
        return RankingMetrics(None, None, None, curve.outcome_rate)
    negative_weight, positive_weight = curve.cases.class_weight
    true_positives = positive_weight * curve.positives
    false_positives = negative_weight * curve.negatives
    average_precision = brier = None
    if true_positives[-1]:
        average_precision = float(
            np.sum(
                np.diff(true_positives)
                * true_positives[1:]
                / (true_positives + false_positives)[1:]
            )
            / true_positives[-1]
        )
    if are_probabilities:
        squared_errors = (
            np.diff(true_positives) * (1 - curve.scores) ** 2
            + np.diff(false_positives) * curve.scores**2
        )
        brier = float(squared_errors.mean() * curve.score_count / len(curve.cases))
    return RankingMetrics(compute_curve_auc(curve), average_precision, brier, curve.base_rate)


def evaluate_calibration(
    curve: ThresholdCurve, flagged_fraction: float = 1.0
) -> Calibration | None:
    """Compare the mean score with the positive rate in bins, or return None if there are too few
    cases. Bins have equal sizes, but narrow toward the top if `flagged_fraction` is small.
    """
    bin_count = min(10, len(curve.cases) // MIN_CALIBRATION_BIN_SIZE)
    if bin_count < 2:
        return None
    row_counts, fractions = curve.positives + curve.negatives, np.linspace(0, 1, bin_count + 1)
    if (
        0
        < (first_edge := max(flagged_fraction / 3, MIN_CALIBRATION_BIN_SIZE / len(curve.cases)))
        < 0.3 / bin_count
        and flagged_fraction
    ):
        fractions = np.append(
            0, np.geomspace(first_edge, 1, min(bin_count, round(-np.log2(first_edge)) + 1))
        )
    edges = np.unique(
        np.searchsorted(row_counts, fractions * row_counts[-1]).clip(0, curve.score_count)
    )
    negative_weight, positive_weight = curve.cases.class_weight
    weights = positive_weight * np.diff(curve.positives) + negative_weight * np.diff(
        curve.negatives
    )
    sizes, bin_weights = np.diff(row_counts[edges]), np.add.reduceat(weights, edges[:-1])
    scores = np.add.reduceat(weights * curve.scores, edges[:-1]) / bin_weights
    rates = positive_weight * np.diff(curve.positives[edges]) / bin_weights
    error = float(np.average(np.abs(rates - scores), weights=bin_weights))
    # Compare the Hosmer-Lemeshow statistic with its approximate 99th percentile.
    statistic = np.sum(sizes * (rates - scores) ** 2 / np.maximum(scores * (1 - scores), 1 / sizes))
    is_significant = statistic > len(sizes) + 3 * np.sqrt(2 * len(sizes))
    is_material = error > 0.1 * min(curve.base_rate, 1 - curve.base_rate)
    bins = [
        CalibrationBin(round(n), float(s), float(r))
        for n, s, r in zip(sizes, scores, rates, strict=True)
    ]
    return Calibration(bins, error, bool(is_significant and is_material))
