"""Training and caching of the classifier."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray, Split
from cutline.analysis.estimators.blending import (
    SerializedBlend,
    blend_predictions,
    fit_blend_weights,
)
from cutline.analysis.estimators.features import FeatureTable
from cutline.analysis.estimators.fitting import EstimatorSpec, FitResult, FittedEstimator, fit_fold
from cutline.analysis.estimators.folds import Sample
from cutline.analysis.estimators.permutation import FeaturePermutations
from cutline.analysis.estimators.sample_weights import accepts_weights
from cutline.analysis.estimators.serialization import SerializedModel
from cutline.config import Settings
from cutline.config.model import AUTO
from cutline.io.dataset import Dataset
from cutline.localization import get_text
from cutline.schemas import Check
from cutline.schemas.training import Training

from .classifiers import create_fit_error
from .cross_fitting import CrossFitting, create_cross_fitting
from .fingerprints import compute_digest, fingerprint_cutline_source, get_library_versions
from .model_builder import ModelBuilder
from .model_codec import embed_model, extract_model
from .model_spec import ModelSpec
from .resources import Resources
from .score_cache import Arrays, load_arrays, store_arrays
from .splits import create_training_folds, get_model_cross_fitting
from .stored_estimator import StoredEstimator, has_only_sklearn_classes, store_estimator
from .workers import Workload, run_tasks


@dataclass(frozen=True)
class PermutedScores:
    """Scores of sampled validation rows, with each feature permuted in turn."""

    rows: IntArray
    scores: Mapping[str, FloatArray]  # by feature
    values: FeatureTable  # by feature


@dataclass(frozen=True)
class TrainingResult:
    scores: FloatArray  # NaN for unscored rows
    splits: IntArray  # VALIDATION or TEST where a row has a score
    features: tuple[str, ...]
    checks: tuple[Check, ...]
    training: Training
    permuted: PermutedScores
    blend_weights: Mapping[str, float]  # by base estimator; empty for an unblended model
    nested_scores: FloatArray | None  # see CrossFitting.assemble_nested_scores
    origin_scores: FloatArray | None  # of the test rows; one row per backtest origin
    logistic_scores: FloatArray | None  # None unless the blend differs from logistic regression
    estimator: SerializedBlend | StoredEstimator | None  # of the TRAIN rows, if it can be stored


@dataclass(frozen=True)
class TrainingJob:
    """The configured model with its data splits and cache entries."""

    builder: ModelBuilder
    splits: IntArray
    resources: Resources

    @property
    def spec(self) -> ModelSpec:
        return self.builder.get_base_spec(self.builder.settings.model.base)

    @cached_property
    def cross_fitting(self) -> CrossFitting | None:
        return get_model_cross_fitting(self.builder.settings, self.builder.dataset, self.splits)

    @cached_property
    def cache_key(self) -> str:
        split = self.builder.settings.split
        rows = [vars(self.builder.sample), self.splits, split.seed, split.folds]
        rows += self.cross_fitting.model_folds if self.cross_fitting else []
        return compute_digest(
            self.builder.fingerprint_spec(self.spec),
            rows,
            get_library_versions(),
            fingerprint_cutline_source(),
        )

    @property
    def single_fit_key(self) -> str:
        return compute_digest(self.cache_key, "test rows")

    def load_or_fit(self) -> Arrays:
        """Return the arrays of `cross_fit_model`, from the cache if present."""
        if (arrays := load_arrays(self.cache_key)) is None:
            settings, validation_mask = self.builder.settings, self.splits != Split.TEST
            folds = create_training_folds(
                settings, self.builder.dataset, self.splits, settings.split.folds
            )
            arrays = cross_fit_model(
                self.builder, self.spec, folds, validation_mask, self.resources, self.cross_fitting
            )
            store_arrays(self.cache_key, arrays, self.resources)
        return arrays

    def get_test_scores(self) -> FloatArray:
        """Return the test rows' scores. On a cache miss, an unblended model needs only one fit."""
        builder, spec, test = self.builder, self.spec, self.splits == Split.TEST
        if not test.any():
            cross_fitting = self.cross_fitting or create_cross_fitting(
                builder.settings, builder.dataset
            )
            assert cross_fitting is not None
            return np.asarray(self.load_or_fit()["scores"][cross_fitting.test_rows])
        key = self.single_fit_key
        arrays = load_arrays(self.cache_key) or load_arrays(key)
        if arrays is None and spec.kind != AUTO:
            settings, scores = builder.settings, np.full(len(test), np.nan)
            fold = create_training_folds(
                settings, builder.dataset, self.splits, settings.split.folds
            )[0]
            estimator_specs = list(builder.create_base_estimators(spec).values())
            inputs = FitInputs(estimator_specs, builder.build_table(spec), builder.sample, [fold])
            fit = fit_folds(inputs, builder, spec, self.resources)[0, 0]
            scores[fold == Split.VALIDATION] = fit.responses["score"]
            arrays = {"scores": scores, **embed_blend(np.ones(1), [fit])}
            store_arrays(key, arrays, self.resources)
        return np.asarray((arrays or self.load_or_fit())["scores"][test])

    def load_model(self) -> SerializedBlend | StoredEstimator | None:
        """Return the cached model of the TRAIN rows, or None."""
        arrays = load_arrays(self.cache_key) or load_arrays(self.single_fit_key)
        return extract_model(arrays) if arrays else None

    def fit_model(self) -> SerializedBlend | FittedEstimator:
        """Fit the model of the TRAIN rows in this process, since it may not be picklable."""
        builder, spec, (names, weights) = self.builder, self.spec, self.list_blend_components()
        estimator_specs, table = builder.create_base_estimators(spec), builder.build_table(spec)
        fold = np.where(self.splits == Split.TRAIN, Split.TRAIN, Split.UNUSED)
        seed = builder.settings.split.seed
        try:
            models: list[Any] = [
                fit_fold(
                    estimator_specs[name], table, builder.sample, fold, seed=seed, return_model=True
                ).model
                for name in names
            ]
        except Exception as error:  # a custom model can raise any type
            raise create_fit_error(
                error, get_text(t"The model"), builder.format_error_location(spec)
            ) from None
        if len(models) == 1 and isinstance(models[0], FittedEstimator):
            return models[0]
        return SerializedBlend(weights, tuple(models))

    def list_blend_components(self) -> tuple[list[str], FloatArray]:
        """Return the names and weights of the base estimators with a positive weight."""
        if self.spec.kind != AUTO:
            return [self.spec.kind], np.ones(1)
        arrays = self.load_or_fit()
        is_selected = arrays["blend_weights"] > 0
        return arrays["estimator_names"][is_selected].tolist(), arrays["blend_weights"][is_selected]


def embed_blend(weights: FloatArray, fits: Sequence[FitResult]) -> Arrays:
    """Return the cache entries of the blend of `fits`, or none if it cannot be stored."""
    if len(fits) == 1 and isinstance(fits[0].model, FittedEstimator):
        return embed_model(store_estimator(fits[0].model))
    models = tuple(fit.model for fit in fits if isinstance(fit.model, SerializedModel))
    return embed_model(SerializedBlend(weights, models)) if len(models) == len(fits) else {}


def train_classifier(
    settings: Settings, dataset: Dataset, splits: IntArray, resources: Resources
) -> TrainingResult:
    job = TrainingJob(builder := ModelBuilder(settings, dataset), splits, resources)
    spec, fit_arrays, custom_model = (
        job.spec,
        job.load_or_fit(),
        builder.get_custom_model(job.spec.kind),
    )
    scores, converged = fit_arrays["scores"], fit_arrays["converged"]
    is_validation = ~np.isnan(scores) & (splits != Split.TEST)
    has_holdout, is_frozen = (
        bool((splits == Split.VALIDATION).any()),
        bool(custom_model and custom_model.is_frozen),
    )
    checks = [Check("frozen_model")] if custom_model and custom_model.has_frozen_scorer else []
    if not converged.all():
        failures = {"fits": int(np.count_nonzero(~converged)), "total": len(converged)}
        checks.append(Check("not_converged", failures))
    if dataset.sample_weight is not None and not (is_frozen or fit_arrays["takes_weights"]):
        checks.append(Check("fitted_unweighted"))
    blend_weights = zip(
        fit_arrays["estimator_names"].tolist(), fit_arrays["blend_weights"].tolist(), strict=True
    )
    return TrainingResult(
        scores=scores,
        splits=np.where(is_validation, np.int8(Split.VALIDATION), splits),
        features=spec.features,
        checks=tuple(checks),
        training=Training(
            **vars(spec.to_description()),
            base=settings.model.base,
            validation="frozen" if is_frozen else "holdout" if has_holdout else "out_of_fold",
            folds=None if has_holdout else len(converged) - 1,
            seed=settings.split.seed,
            fitted_rows=0 if is_frozen else int(np.count_nonzero(splits == Split.TRAIN)),
        ),
        permuted=extract_permuted_scores(fit_arrays, builder, spec),
        blend_weights=dict(blend_weights) if spec.kind == AUTO else {},
        logistic_scores=fit_arrays.get("logistic"),
        origin_scores=fit_arrays.get("origin_scores"),
        nested_scores=fit_arrays.get("nested_scores"),
        estimator=extract_model(fit_arrays),
    )


def extract_permuted_scores(
    fit_arrays: Arrays, builder: ModelBuilder, spec: ModelSpec
) -> PermutedScores:
    rows, names = fit_arrays["permuted_rows"], spec.features
    values = {name: builder.table[spec.get_column_key(name)][rows] for name in names}
    return PermutedScores(
        rows, dict(zip(names, fit_arrays["permuted_scores"], strict=True)), values
    )


def cross_fit_model(
    builder: ModelBuilder,
    spec: ModelSpec,
    folds: Sequence[IntArray],
    validation_mask: BoolArray,
    resources: Resources,
    cross_fitting: CrossFitting | None,
) -> Arrays:
    """Return the out-of-fold arrays and the model of `folds[0]`. Only rows in `validation_mask` are
    permuted and used to fit the blend weights.
    """
    base_estimators, sample = builder.create_base_estimators(spec), builder.sample
    fold_masks = [fold == Split.VALIDATION for fold in folds]
    validation_mask = validation_mask & np.any(fold_masks, axis=0)
    permutations = FeaturePermutations.from_sample(
        builder.list_feature_keys(spec), sample, validation_mask
    )
    inputs = FitInputs(
        list(base_estimators.values()), builder.build_table(spec), sample, folds, permutations
    )
    fits = fit_folds(inputs, builder, spec, resources)
    scores = np.full((len(base_estimators), len(validation_mask)), np.nan)
    permuted_scores = np.empty(
        (len(base_estimators), len(permutations.columns), len(permutations.rows))
    )
    for (estimator_name, fold), fit in fits.items():
        if not fold_masks[fold].any():  # the final model of a cross-fitting scores no row
            continue
        scores[estimator_name, fold_masks[fold]] = fit.responses["score"]
        permuted_scores[estimator_name][:, fold_masks[fold][permutations.rows]] = (
            fit.permuted_scores
        )
    blend_weights = (
        fit_blend_weights(scores[:, validation_mask], sample.select_rows(validation_mask))
        if len(scores) > 1
        else np.ones(1)
    )
    converged = np.reshape([fit.converged for fit in fits.values()], (-1, len(folds)))
    selected_indices = blend_weights.nonzero()[0].tolist()
    arrays: dict[str, Any] = {
        "scores": blend_predictions(blend_weights, scores),
        "permuted_scores": blend_predictions(blend_weights, permuted_scores),
        "permuted_rows": permutations.rows,
        "estimator_names": np.array(list(base_estimators)),
        "blend_weights": blend_weights,
        "converged": converged[selected_indices].all(axis=0),
        "takes_weights": np.array(accepts_weights(inputs.estimator_specs[0].classifier)),
    }
    if cross_fitting:

        def fit_fold_blend(rows: IntArray) -> Callable[[FloatArray], FloatArray]:
            weights = blend_weights
            if len(scores) > 1:
                weights = fit_blend_weights(scores[:, rows], sample.select_rows(rows))
            return lambda predictions: blend_predictions(weights, predictions.T)

        fold_predictions = [
            np.array([fits[index, fold].responses["score"] for index in range(len(scores))]).T
            for fold in range(len(folds))
        ]
        arrays |= cross_fitting.blend_out_of_fold(
            arrays["scores"], fold_predictions, fit_fold_blend
        )
        if cross_fitting.requires_nesting(arrays["scores"], sample.labels):
            pair_folds = list(cross_fitting.pair_folds.values())
            specs = [inputs.estimator_specs[index] for index in selected_indices]
            pair_fits = fit_folds(
                FitInputs(specs, inputs.table, sample, pair_folds), builder, spec, resources
            )
            arrays["nested_scores"] = cross_fitting.assemble_nested_scores(
                [
                    blend_predictions(
                        blend_weights[selected_indices],
                        [pair_fits[index, fold].responses["score"] for index in range(len(specs))],
                    )
                    for fold in range(len(pair_folds))
                ]
            )
    if blend_weights[0] < 1:
        arrays["logistic"] = scores[0]
    final_fits = [fits[index, 0] for index in selected_indices]
    return {**arrays, **embed_blend(blend_weights[selected_indices], final_fits)}


@dataclass(frozen=True, eq=False)
class FitInputs:
    """The inputs shared by all fits, sent once to each worker."""

    estimator_specs: Sequence[EstimatorSpec]
    table: FeatureTable
    sample: Sample
    folds: Sequence[IntArray]
    permutations: FeaturePermutations | None = None


def fit_folds(
    inputs: FitInputs, builder: ModelBuilder, spec: ModelSpec, resources: Resources
) -> dict[tuple[int, int], FitResult]:
    """Fit each estimator on each fold. Results are keyed by (estimator index, fold index)."""
    settings, row_count, is_blend = builder.settings, len(inputs.sample.labels), spec.kind == AUTO
    term_count = len(inputs.estimator_specs[0].terms)
    workload = Workload(
        "Training", row_count, term_count, thread_safe=is_blend or spec.kind == "logistic"
    )
    tasks = list(product(range(len(inputs.estimator_specs)), range(len(inputs.folds))))
    if not is_blend and builder.dataset.timestamps is None:  # too few fits to repay a cluster
        resources = replace(resources, cluster=None)
    fits = {}
    with run_tasks(
        run_fit_task, (inputs, settings.split.seed), tasks, workload, resources
    ) as results:
        for task, fit in zip(tasks, results, strict=True):
            if isinstance(fit, Exception):
                raise create_fit_error(
                    fit, get_text(t"The model"), builder.format_error_location(spec)
                )
            fits[task] = fit
    return fits


def run_fit_task(shared: tuple[FitInputs, int], task: tuple[int, int]) -> FitResult:
    (inputs, seed), (estimator_index, fold_index) = shared, task
    return fit_fold(
        inputs.estimator_specs[estimator_index],
        inputs.table,
        inputs.sample,
        inputs.folds[fold_index],
        seed=seed,
        permutations=inputs.permutations,
        return_model=fold_index == 0
        and has_only_sklearn_classes(inputs.estimator_specs[estimator_index].classifier),
    )
