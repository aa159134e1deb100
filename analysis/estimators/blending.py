"""The default model: fixed base estimators, blended with weights fitted on validation rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
lazy from sklearn.ensemble import HistGradientBoostingClassifier
lazy from sklearn.linear_model import LogisticRegression

from ..arrays import FloatArray, IntArray, Split
from .features import FeatureTable, Term
from .fitting import EstimatorSpec, FitResult, Response, fit_fold
from .folds import Sample, create_folds
from .serialization import SerializedModel

SPLINE_LOGISTIC = "curved_logistic"
MIN_DEEP_TREE_ROWS = 10_000  # deeper trees overfit smaller tables
MAX_SPLINE_ROWS = 20_000  # above this, boosting captures the nonlinearity
MAX_BOOSTING_ROWS = 100_000  # a few seconds per fit
MAX_VALIDATION_ROWS = 100_000
WEIGHT_GRID_STEPS = 10  # blend weights are multiples of 0.1
COMPLEXITY_PENALTY = 1.0  # log-likelihood per additional estimator, as in AIC


@dataclass(frozen=True)
class BlendedClassifier:
    base_estimators: Mapping[str, EstimatorSpec]  # plain logistic regression first
    terms: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class SerializedBlend:
    """The weighted sum of the probabilities of `models`. An unblended model has the weight 1."""

    weights: FloatArray
    models: tuple[SerializedModel, ...]

    def predict_scores(self, table: FeatureTable, terms: Sequence[Term]) -> FloatArray:
        scores = [model.predict_scores(table, terms) for model in self.models]
        return blend_predictions(self.weights, scores)


def create_blended_classifier(terms: tuple[Term, ...], row_count: int) -> BlendedClassifier:
    """Configure the base estimators for `row_count` rows. See docs/models.md for benchmarks."""
    is_large = row_count >= MIN_DEEP_TREE_ROWS
    booster = HistGradientBoostingClassifier(
        max_iter=120 if is_large else 80,
        learning_rate=0.1 if is_large else 0.08,
        max_depth=7 if is_large else 4,
        max_leaf_nodes=24,
        max_bins=255 if is_large else 63,
        max_features=0.5,
        l2_regularization=10.0 if is_large else 3.0,
        early_stopping=False,
    )
    base_estimators = {"logistic": EstimatorSpec(LogisticRegression(alpha=1, max_iter=1000), terms)}
    if row_count <= MAX_SPLINE_ROWS:
        base_estimators[SPLINE_LOGISTIC] = EstimatorSpec(
            LogisticRegression(alpha=20, max_iter=1000), terms, use_splines=True
        )
    base_estimators["boosted_trees"] = EstimatorSpec(
        booster, terms, max_rows=MAX_BOOSTING_ROWS, max_unique_values=booster.max_bins
    )
    return BlendedClassifier(base_estimators, terms)


def fit_blend_weights(probabilities: FloatArray, sample: Sample) -> FloatArray:
    """Return the weights that minimise penalised log loss, which is less noisy than gain.

    `probabilities` has one row of out-of-sample predictions per base estimator.

    >>> sample = Sample(np.arange(100) < 50)
    >>> fit_blend_weights(np.array([np.full(100, 0.5), 0.1 + 0.8 * sample.labels]), sample).tolist()
    [0.0, 1.0]
    """
    subsample = slice(None, None, len(sample.labels) // MAX_VALIDATION_ROWS + 1)
    sample = sample.select_rows(subsample)
    likelihoods = np.where(
        sample.labels, probabilities[:, subsample], 1 - probabilities[:, subsample]
    ).clip(1e-6)
    sample_weight = (
        1.0 if sample.sample_weight is None else sample.sample_weight / sample.sample_weight.mean()
    )

    def compute_penalized_loss(blend_weights: FloatArray) -> float:
        penalty = COMPLEXITY_PENALTY * np.count_nonzero(blend_weights[1:])
        return float(
            penalty - np.sum(sample_weight * np.log(blend_predictions(blend_weights, likelihoods)))
        )

    steps = product(range(WEIGHT_GRID_STEPS, -1, -1), repeat=len(probabilities))
    weight_grid: list[FloatArray] = [
        np.array(item) / WEIGHT_GRID_STEPS for item in steps if sum(item) == WEIGHT_GRID_STEPS
    ]
    return min(weight_grid, key=compute_penalized_loss)


def blend_predictions(
    blend_weights: FloatArray, probabilities: FloatArray | Sequence[FloatArray]
) -> FloatArray:
    """Return the weighted sum in a fixed order, so omitting a zero weight is bit-identical."""
    blended = sum(
        weight * prediction for weight, prediction in zip(blend_weights, probabilities, strict=True)
    )
    return np.asarray(blended if len(blend_weights) == 1 else np.minimum(blended, 1.0))


def fit_blend(
    classifier: BlendedClassifier,
    table: FeatureTable,
    sample: Sample,
    fold: IntArray,
    *,
    seed: int,
    responses: Sequence[Response] = ("score",),
) -> FitResult:
    """Run `fit_fold` for a blend, fitting its weights on a quarter of `fold`'s TRAIN rows."""
    inner_fold = create_folds(sample, 4, seed=seed, row_mask=fold == Split.TRAIN)[-1]
    base_estimators = list(classifier.base_estimators.values())
    inner_fits = [
        fit_fold(estimator, table, sample, inner_fold, seed=seed) for estimator in base_estimators
    ]
    validation_sample = sample.select_rows(inner_fold == Split.VALIDATION)
    blend_weights = fit_blend_weights(
        np.array([fit.responses["score"] for fit in inner_fits]), validation_sample
    )
    fits = [
        fit_fold(base_estimators[index], table, sample, fold, seed=seed)
        for index in blend_weights.nonzero()[0]
    ]
    probabilities = blend_predictions(
        blend_weights[blend_weights > 0], [fit.responses["score"] for fit in fits]
    )
    outputs = {
        name: probabilities.round() if name == "label" else probabilities for name in responses
    }
    return FitResult(outputs, all(fit.converged for fit in fits))
