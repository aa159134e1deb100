"""Classification metrics on one fold, with per-row influence values.

A row's influence is its contribution to the metric's sampling error. DeLong's test uses it for ROC
AUC. It exists for every metric, so all metrics share one interval method.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import BoolArray, FloatArray
from ..diagnostics.metrics import compute_delong_components
from ..estimators.fitting import Response


class UndefinedMetricError(ValueError):
    """A likelihood ratio whose denominator is zero."""


@dataclass(frozen=True)
class FoldScore:
    value: float  # higher is better
    influence: FloatArray  # per row; sums to zero
    granularity_variance: float = 0.0  # added by one unobserved disagreement between models
    # A metric that depends on a few rows also has training variance, which influence values omit.
    # This multiple of the between-seed variance is added for it. The values keep the simulated
    # type I error rate at about 5% (benchmarks/ablation_rates.py).
    seed_variance_weight: float = 0.0


def get_metric_response(metric: str) -> Response:
    if metric.startswith("roc_auc") or metric == "average_precision":
        return "rank"
    return "probability" if "log_loss" in metric or "brier" in metric else "label"


def compute_fold_metric(
    metric: str, labels: BoolArray, response: FloatArray, sample_weight: FloatArray | None = None
) -> FoldScore:
    """Return the value of the scikit-learn scorer `metric`, and each row's influence on it.

    >>> labels, scores = np.array([False, True, False]), np.array([0.1, 0.4, 0.4])
    >>> compute_fold_metric("roc_auc", labels, scores).value
    0.75
    """
    sample_weight = (
        np.ones(len(labels)) if sample_weight is None else sample_weight / sample_weight.mean()
    )
    if get_metric_response(metric) == "label":
        return compute_label_metric(metric, labels, response.astype(bool), sample_weight)
    if get_metric_response(metric) == "probability":
        return compute_loss_metric(metric, labels, response, sample_weight)
    rank_index = np.unique(response, return_inverse=True)[1]
    if metric == "average_precision":
        sample_weight = sample_weight / sample_weight[labels].mean()  # positives average 1
    class_counts = (
        np.bincount(rank_index, class_mask * sample_weight).astype(float)
        for class_mask in (labels, ~labels)
    )
    compute_area = (
        compute_average_precision if metric == "average_precision" else compute_delong_components
    )
    value, positive_effects, negative_effects = compute_area(*class_counts)
    influence = compute_centered_influence(
        np.where(labels, positive_effects[rank_index], negative_effects[rank_index]), sample_weight
    )
    return FoldScore(
        value, influence, seed_variance_weight=0 if compute_area is compute_delong_components else 2
    )


def compute_centered_influence(effects: FloatArray, sample_weight: FloatArray) -> FloatArray:
    """Centre the per-case `effects` and scale them by `sample_weight`."""
    return sample_weight * (effects - float(np.average(effects, weights=sample_weight)))


def compute_average_precision(
    positives: FloatArray, negatives: FloatArray
) -> tuple[float, FloatArray, FloatArray]:
    flagged = np.cumsum((positives + negatives)[::-1])[::-1]
    precision = np.cumsum(positives[::-1])[::-1] / flagged
    area = float(np.sum(positives * precision) / positives.sum())
    # A row also changes the precision at every positive that it outranks. Precision at the top
    # scores depends on few rows, so use the exact leave-one-out effect.
    other_flagged = np.maximum(flagged - 1, 1)
    precision_gain = (
        np.cumsum(positives * (1 - precision) / other_flagged) - (1 - precision) / other_flagged
    )
    precision_loss = np.cumsum(positives * precision / other_flagged)
    positive_effects = (precision - area + precision_gain) / max(positives.sum() - 1, 1)
    return area, positive_effects, -precision_loss / positives.sum()


def compute_loss_metric(
    metric: str, labels: BoolArray, probabilities: FloatArray, sample_weight: FloatArray
) -> FoldScore:
    def compute_losses(probability: FloatArray | float) -> FloatArray:
        likelihood = np.where(labels, probability, 1 - probability)
        epsilon = np.finfo(float).eps
        return np.asarray(
            -np.log(likelihood.clip(epsilon, 1 - epsilon))
            if "log" in metric
            else (1 - likelihood) ** 2
        )

    loss = sample_weight * compute_losses(probabilities)
    if metric.startswith("neg_"):
        return FoldScore(-float(loss.mean()), (sample_weight * loss.mean() - loss) / len(loss))
    null_loss = sample_weight * compute_losses(float(np.mean(sample_weight * labels)))
    loss_ratio = float(loss.sum() / null_loss.sum())
    return FoldScore(1 - loss_ratio, (loss_ratio * null_loss - loss) / null_loss.sum())


def compute_label_metric(
    metric: str, labels: BoolArray, flagged: BoolArray, sample_weight: FloatArray
) -> FoldScore:
    """Score binary predictions. Influence is the effect of one more row in a confusion cell."""
    cell_index = 2 * labels + flagged
    counts = np.bincount(cell_index, sample_weight, 4).astype(float)
    value = compute_confusion_metric(metric, counts)
    if not np.isfinite(value):
        raise UndefinedMetricError
    mean_weights = np.repeat([sample_weight[~labels].mean(), sample_weight[labels].mean()], 2)
    perturbed_values = [
        compute_confusion_metric(metric, counts + increment) for increment in np.diag(mean_weights)
    ]
    effects = (
        np.nan_to_num(np.array(perturbed_values) - value) * (len(cell_index) + 1) / len(cell_index)
    )
    granularity_variance = (effects[0] - effects[1]) ** 2 + (effects[2] - effects[3]) ** 2
    return FoldScore(
        value,
        compute_centered_influence((effects / mean_weights)[cell_index], sample_weight),
        float(granularity_variance),
    )


def compute_confusion_metric(metric: str, counts: FloatArray) -> float:
    """Compute `metric` from `counts`, in the order TN, FP, FN, TP."""
    matrix = counts.reshape(2, 2)
    correct, actual, predicted = np.diag(matrix), matrix.sum(axis=1), matrix.sum(axis=0)
    specificity, recall = correct / actual
    match metric:
        case "accuracy":
            return float(correct.sum() / matrix.sum())
        case "balanced_accuracy":
            return float(specificity + recall) / 2
        case "matthews_corrcoef":
            scale = np.sqrt(actual.prod() * predicted.prod())
            return float((correct.prod() - matrix[0, 1] * matrix[1, 0]) / scale) if scale else 0.0
        case "positive_likelihood_ratio":
            return float(recall / (1 - specificity)) if specificity < 1 else np.nan
        case "neg_negative_likelihood_ratio":
            return float((recall - 1) / specificity) if specificity else np.nan
    name, _, average = metric.partition("_")
    denominators = {
        "precision": predicted,
        "recall": actual,
        "f1": (actual + predicted) / 2,
        "jaccard": actual + predicted - correct,
    }[name]
    class_weight = {"": [0, 1], "macro": [1, 1], "weighted": actual, "micro": denominators}[average]
    return float(
        np.average(
            correct / np.where(denominators > 0, denominators, 1), weights=np.asarray(class_weight)
        )
    )
