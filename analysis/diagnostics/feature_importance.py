"""Permutation importance of features, measured as the policy's loss of net gain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..arrays import FloatArray, IntArray
from ..evaluation.evaluation import PolicyEvaluation
from ..evaluation.intervals import estimate_difference
from ..inference.estimate import Estimate, Volume
from ..policy.cross_validation import CrossValidatedPolicy

# The feature values that raise the score. "ends" means both low and high values.
type Pattern = Literal[
    "high", "low", "late", "early", "ends", "middle", "category", "blank", "filled", "mixed"
]

MAX_FEATURES = 30
QUANTILE_BIN_COUNT = 7
MONOTONICITY_TOLERANCE = 0.2  # fraction of the range; smaller reversals are ignored
MIN_MONOTONE_SHARE = 0.75  # of the variance between bins, weighted by their cases
MIN_BIN_FRACTION, MIN_BIN_SIZE = 0.02, 10  # smaller bins and categories are ignored


def compute_permutation_importance(
    evaluated_policy: CrossValidatedPolicy,
    rows: IntArray,
    permuted_scores: Mapping[str, FloatArray],
    volume: Volume | None,
) -> dict[str, Estimate]:
    """Return each feature's importance on validation `rows`, scaled to the size of the test split,
    in descending order.
    """
    validation_curve, policy = evaluated_policy.predictions.validation, evaluated_policy.policy
    cases = validation_curve.cases.select_rows(rows)
    test_case_count = len(evaluated_policy.predictions.test.cases)
    # Except in an experiment, a sample of `rows` oversamples the minority class.
    if len(rows) < len(validation_curve.cases) and not cases.experiment:
        sample_rate = float(cases.labels.mean())
        population_rate = float(validation_curve.cases.labels.mean())
        negative_weight, positive_weight = cases.class_weight
        cases = replace(
            cases,
            class_weight=(
                negative_weight * (1 - population_rate) / (1 - sample_rate),
                positive_weight * population_rate / sample_rate,
            ),
        )

    def evaluate_scores(scores: FloatArray) -> PolicyEvaluation:
        return PolicyEvaluation(policy.assign_actions(policy.rank_scores(cases, scores)))

    baseline, importances = evaluate_scores(validation_curve.case_scores[rows]), {}
    permuted = {name: evaluate_scores(scores) for name, scores in permuted_scores.items()}
    for name in sorted(permuted, key=lambda name: permuted[name].net_gain)[:MAX_FEATURES]:
        loss = estimate_difference(baseline, permuted[name]).scale_by(test_case_count / len(rows))
        importances[name] = Estimate.from_bounds(
            loss.total, loss.low, loss.high, case_count=test_case_count, volume=volume
        )
    return importances


@dataclass(frozen=True)
class FeatureDirection:
    pattern: Pattern
    category_code: int | None = None  # the category that raises the score most


def detect_feature_direction(
    values: NDArray[Any],
    scores: FloatArray,
    permuted_scores: FloatArray,
    *,
    are_effects: bool = False,
) -> FeatureDirection:
    """Identify which `values` of a feature raise `scores` above `permuted_scores`.

    >>> values = np.linspace(-1, 1, 200)
    >>> detect_feature_direction(values, 2 + values**2, np.full(200, 2.0)).pattern
    'ends'
    """
    score_pairs = np.array([scores, permuted_scores])
    # Other features cancel on the log-odds scale.
    if not are_effects and score_pairs.min() >= 0 and score_pairs.max() <= 1:
        score_pairs = np.log(score_pairs.clip(0.01)) - np.log((1 - score_pairs).clip(0.01))
    score_shifts = score_pairs[0] - score_pairs[1]
    is_category = values.dtype.kind == "i"
    missing_mask = values < 0 if is_category else np.isnan(values)
    if missing_mask.all():
        return FeatureDirection("mixed")
    bin_ids = (
        values[~missing_mask]
        if is_category
        else assign_quantile_bins(values[~missing_mask].astype(float))
    )
    bin_sizes = np.bincount(bin_ids)
    bin_means = np.bincount(bin_ids, score_shifts[~missing_mask]) / np.maximum(bin_sizes, 1)
    if missing_mask.any():
        present_mean = score_shifts[~missing_mask].mean()
        missing_shift = score_shifts[missing_mask].mean() - score_shifts[~missing_mask].mean()
        between_bins = np.sum(bin_sizes * (bin_means - present_mean) ** 2)
        if missing_mask.sum() * (1 - missing_mask.mean()) * missing_shift**2 > between_bins:
            return FeatureDirection("blank" if missing_shift > 0 else "filled")
    eligible_bins = np.flatnonzero(bin_sizes >= max(MIN_BIN_FRACTION * len(values), MIN_BIN_SIZE))
    if len(eligible_bins) < 2:
        return FeatureDirection("mixed")
    if is_category:
        return FeatureDirection("category", int(eligible_bins[bin_means[eligible_bins].argmax()]))
    pattern = classify_trend(bin_means[eligible_bins], bin_sizes[eligible_bins])
    date_patterns: dict[Pattern, Pattern] = {"high": "late", "low": "early"}
    return FeatureDirection(
        date_patterns.get(pattern, "mixed") if values.dtype.kind == "M" else pattern
    )


def assign_quantile_bins(values: FloatArray) -> IntArray:
    """Return quantile bin indices. A value equal to a bin edge has its own bin."""
    edges = np.unique(
        np.quantile(values, np.linspace(0, 1, QUANTILE_BIN_COUNT + 1)[1:-1], method="lower")
    )
    return np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")


def compute_increasing_share(bin_means: FloatArray, bin_sizes: IntArray) -> float:
    """Return the R² of the isotonic regression of `bin_means`, weighted by `bin_sizes`."""
    centered = bin_means - np.average(bin_means, weights=bin_sizes)
    sums, sizes = (np.append(0, np.cumsum(each)) for each in (centered * bin_sizes, bin_sizes))
    fitted = [
        ((sums[end:] - sums[:end, None]) / (sizes[end:] - sizes[:end, None])).min(axis=1).max()
        for end in range(1, len(sums))
    ]
    return float(bin_sizes @ np.square(fitted) / (bin_sizes @ centered**2 or 1))


def classify_trend(bin_means: FloatArray, bin_sizes: IntArray) -> Pattern:
    def is_increasing(values: FloatArray) -> bool:
        return bool(
            np.max(np.maximum.accumulate(values) - values)
            <= MONOTONICITY_TOLERANCE * np.ptp(bin_means)
        )

    if compute_increasing_share(bin_means, bin_sizes) >= MIN_MONOTONE_SHARE:
        return "high"
    if compute_increasing_share(-bin_means, bin_sizes) >= MIN_MONOTONE_SHARE:
        return "low"
    signed_means: dict[Pattern, FloatArray] = {"ends": bin_means, "middle": -bin_means}
    for pattern, series in signed_means.items():
        if (
            (min_index := int(series.argmin()))
            and is_increasing(series[min_index::-1])
            and is_increasing(series[min_index:])
        ):
            return pattern
    return "mixed"
