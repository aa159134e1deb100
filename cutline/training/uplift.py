"""Training and caching of the uplift model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray, Split
from cutline.analysis.data.experiment import Experiment
from cutline.analysis.estimators.features import FeatureTable
from cutline.analysis.uplift.arms import SerializedArms
from cutline.analysis.uplift.blending import UpliftBlend, fit_uplift_blend
from cutline.analysis.uplift.learners import SerializedUplift, UpliftPredictions, fit_uplift_fold
from cutline.analysis.uplift.probes import UpliftProbe
from cutline.config import Settings
from cutline.io.dataset import Dataset
from cutline.localization import get_text
from cutline.schemas.training import ModelDescription, Training

from .classification import PermutedScores
from .classifiers import create_fit_error
from .cross_fitting import CrossFitting
from .fingerprints import compute_digest, fingerprint_cutline_source, get_library_versions
from .model_builder import convert_to_array
from .model_codec import embed_model, extract_model
from .resources import Resources
from .score_cache import Arrays, load_arrays, store_arrays
from .splits import create_sample, create_training_folds, get_model_cross_fitting
from .workers import Workload, run_tasks

UPLIFT_MODEL_KIND = "effect"  # the model kind in results.json
# Folds determine only the blend weights and the threshold. An explicit split.folds overrides this.
DEFAULT_FOLD_COUNT = 3
TWO_FOLD_ROW_THRESHOLD = 200_000


@dataclass(frozen=True)
class UpliftTrainingResult:
    """Out-of-sample predictions, with one entry per dataset row."""

    scores: FloatArray  # predicted effect; NaN for unscored rows
    probabilities: FloatArray  # of the outcome
    baselines: FloatArray
    splits: IntArray  # VALIDATION or TEST where a row has a score
    origin_scores: FloatArray | None  # of the test rows; one row per backtest origin
    training: Training | None  # None for precomputed scores
    estimator: SerializedUplift | SerializedArms | None = None  # of the TRAIN rows
    permuted: PermutedScores | None = None
    fold_scores: FloatArray | None = None  # of each random fold's model; NaN outside a sample


def create_experiment(settings: Settings, dataset: Dataset) -> Experiment:
    assert dataset.treated is not None and settings.prices is not None
    propensity = float(dataset.treated.mean())
    return Experiment(dataset.target, dataset.treated, propensity, bool(settings.prices.prevents))


def create_arm_experiment(
    settings: Settings, dataset: Dataset, arm_mask: BoolArray | None
) -> tuple[Experiment, FloatArray]:
    """Return the comparison of `arm_mask`, by default all treated rows, with the control. Also
    return each row's factor on its AIPW score: 0 in other arms, and otherwise 1 over the share of
    the rows that are compared."""
    experiment = create_experiment(settings, dataset)
    if arm_mask is None:
        return experiment, np.ones(dataset.row_count)
    is_compared, weights = arm_mask | ~experiment.treated, dataset.sample_weight
    compared_share = float(np.average(is_compared, weights=weights))
    propensity = float(np.average(arm_mask, weights=weights)) / compared_share
    return replace(
        experiment, treated=arm_mask, propensity=propensity
    ), is_compared / compared_share


def train_uplift_model(
    settings: Settings,
    dataset: Dataset,
    splits: IntArray,
    resources: Resources,
    arm_mask: BoolArray | None = None,
) -> UpliftTrainingResult:
    """Fit the uplift learners on the TRAIN rows. Precomputed scores leave none, so the outcome
    model is then fitted on the VALIDATION rows, for variance reduction and the response baseline.
    """
    arrays = load_or_fit_uplift(settings, dataset, splits, resources, arm_mask)
    predictions = arrays["scores"], arrays["probabilities"], arrays["baselines"]
    if dataset.scores:
        return UpliftTrainingResult(*predictions, splits, None, None)
    has_holdout, columns = bool((splits == Split.VALIDATION).any()), list(dataset.features.columns)
    training = Training(
        **vars(ModelDescription(UPLIFT_MODEL_KIND, {}, columns, {}, [])),
        base=settings.model.base,
        validation="holdout" if has_holdout else "out_of_fold",
        folds=None if has_holdout else int(arrays["fits"]) - 1,
        seed=settings.split.seed,
        fitted_rows=int(np.count_nonzero(splits == Split.TRAIN)),
    )
    is_validation = ~np.isnan(arrays["scores"]) & (splits != Split.TEST)
    return UpliftTrainingResult(
        *predictions,
        np.where(is_validation, np.int8(Split.VALIDATION), splits),
        arrays.get("origin_scores"),
        training,
        extract_model(arrays),
        extract_permuted_scores(arrays, build_feature_table(dataset)),
        expand_fold_scores(arrays) if "shared_scores" in arrays else None,
    )


def extract_permuted_scores(arrays: Arrays, table: FeatureTable) -> PermutedScores:
    rows = arrays["permuted_rows"]
    scores = dict(zip(table, arrays["permuted_scores"], strict=True))
    return PermutedScores(rows, scores, {name: values[rows] for name, values in table.items()})


def expand_fold_scores(arrays: Arrays) -> FloatArray:
    scores = np.full((len(arrays["shared_scores"]), len(arrays["scores"])), np.nan)
    scores[:, arrays["shared_rows"]] = arrays["shared_scores"]
    return scores


def restore_uplift_model(
    settings: Settings, dataset: Dataset, splits: IntArray, resources: Resources
) -> SerializedUplift:
    """Return the model of the TRAIN rows. It is refitted if the cache could not store it."""
    arrays = load_or_fit_uplift(settings, dataset, splits, resources)
    model: SerializedUplift | None = extract_model(arrays)
    if model is None:
        table, experiment = build_feature_table(dataset), create_experiment(settings, dataset)
        fold = np.where(splits == Split.TRAIN, Split.TRAIN, Split.UNUSED)
        [fit] = fit_uplift_folds(settings, table, experiment, [fold], resources, return_model=True)
        assert fit.model is not None
        model = replace(fit.model, blend=UpliftBlend(float(arrays["average"]), arrays["weights"]))
    return model


def build_feature_table(dataset: Dataset) -> FeatureTable:
    features = {str(name): convert_to_array(column) for name, column in dataset.features.items()}
    return {**features, **dataset.scores}


def load_or_fit_uplift(
    settings: Settings,
    dataset: Dataset,
    splits: IntArray,
    resources: Resources,
    arm_mask: BoolArray | None = None,
) -> Arrays:
    table, split = build_feature_table(dataset), settings.split
    experiment, row_factors = create_arm_experiment(settings, dataset, arm_mask)
    if dataset.scores:
        splits = np.where(splits == Split.VALIDATION, np.int8(Split.TRAIN), splits)
    is_large = np.count_nonzero(splits == Split.TRAIN) > TWO_FOLD_ROW_THRESHOLD
    fold_count = (
        split.folds if "folds" in split.model_fields_set else 2 if is_large else DEFAULT_FOLD_COUNT
    )
    cross_fitting = get_model_cross_fitting(settings, dataset, splits)
    row_inputs = [
        cross_fitting and cross_fitting.model_folds,
        vars(create_sample(settings, dataset)),
        vars(experiment),
        row_factors,
        splits,
        split.seed,
        fold_count,
        bool(dataset.scores),
    ]
    key = compute_digest(
        UPLIFT_MODEL_KIND,
        list(table.values()),
        row_inputs,
        get_library_versions(),
        fingerprint_cutline_source(),
    )
    if (arrays := load_arrays(key)) is None:
        folds = create_training_folds(settings, dataset, splits, fold_count)
        # Rows of other arms are scored, but not trained on.
        folds = [
            np.where((fold == Split.TRAIN) & (row_factors == 0), np.int8(Split.UNUSED), fold)
            for fold in folds
        ]
        saves_model = not dataset.scores
        if cross_fitting and not saves_model:  # the final model has no row to score
            folds = folds[1:]
        is_scored = np.any([fold == Split.VALIDATION for fold in folds], axis=0)
        probe = (
            UpliftProbe.from_mask(list(table), is_scored & (splits != Split.TEST))
            if saves_model
            else None
        )
        fits = fit_uplift_folds(
            settings, table, experiment, folds, resources, return_model=saves_model, probe=probe
        )
        model, start = fits[0].model, int(bool(cross_fitting) and saves_model)
        arrays = combine_fold_predictions(
            experiment, splits, folds[start:], fits[start:], cross_fitting, probe, row_factors
        )
        if model:
            blend = UpliftBlend(float(arrays["average"]), arrays["weights"])
            arrays = {**arrays, **embed_model(replace(model, blend=blend))}
        store_arrays(key, arrays, resources)
    return arrays


def combine_fold_predictions(
    experiment: Experiment,
    splits: IntArray,
    folds: list[IntArray],
    fits: list[UpliftPredictions],
    cross_fitting: CrossFitting | None,
    probe: UpliftProbe | None,
    row_factors: FloatArray,
) -> Arrays:
    """Scatter `fits` to their rows, and fit the blend on the validation rows."""
    offset, unit, _ = experiment.scale
    probabilities, baselines = np.full(
        (2, len(splits)), experiment.outcomes[splits == Split.TRAIN].mean()
    )
    centered_effects = np.full((len(splits), fits[0].centered_effects.shape[1]), np.nan)
    for fold, fit in zip(folds, fits, strict=True):
        mask = fold == Split.VALIDATION
        probabilities[mask], baselines[mask], centered_effects[mask] = (
            offset + unit * fit.probabilities,
            offset + unit * fit.baselines,
            fit.centered_effects,
        )
    is_validation = ~np.isnan(centered_effects[:, 0]) & (splits != Split.TEST)
    aipw_scores = row_factors * experiment.compute_aipw_scores(baselines)
    blend = fit_uplift_blend(centered_effects[is_validation], aipw_scores[is_validation], unit)
    scores: dict[str, Any] = {"scores": blend.predict_uplift(centered_effects)}

    def fit_blend(rows: IntArray) -> Callable[[FloatArray], FloatArray]:
        return fit_uplift_blend(centered_effects[rows], aipw_scores[rows], unit).predict_uplift

    if cross_fitting:
        scores = cross_fitting.blend_out_of_fold(
            scores["scores"],
            [fit.centered_effects for fit in fits],
            fit_blend,
        )
    if probe:
        rows = probe.permutations.rows
        shifts = np.zeros((len(probe.permutations.columns), len(rows)))
        for fold, fit in zip(folds, fits, strict=True):
            if fit.probe_effects and (in_fold := fold[rows] == Split.VALIDATION).any():
                differences = fit.probe_effects.permuted - centered_effects[rows[in_fold]]
                shifts[:, in_fold] = differences @ blend.weights
        scores |= {"permuted_rows": rows, "permuted_scores": scores["scores"][rows] + shifts}
    if probe and cross_fitting and not cross_fitting.rolling_origin:
        shared_scores = [
            fit_blend(fold.validation_rows)(fit.probe_effects.shared)
            for fold, fit in zip(cross_fitting.cv, fits[-len(cross_fitting.cv) :], strict=True)
            if fit.probe_effects
        ]
        scores |= {"shared_rows": probe.shared_rows, "shared_scores": np.array(shared_scores)}
    return {
        **scores,
        "probabilities": probabilities,
        "baselines": baselines,
        "average": np.array(blend.intercept),
        "weights": blend.weights,
        "fits": np.array(len(fits) + bool(cross_fitting)),
    }


def fit_uplift_folds(
    settings: Settings,
    table: FeatureTable,
    experiment: Experiment,
    folds: list[IntArray],
    resources: Resources,
    *,
    return_model: bool = False,
    probe: UpliftProbe | None = None,
) -> list[UpliftPredictions]:
    """Fit the learners on each fold. With `return_model`, the first fit includes its model."""
    tasks = [(fold, return_model and index == 0) for index, fold in enumerate(folds)]
    workload = Workload(
        get_text(t"Learning the effect"), len(experiment.treated), len(table), thread_safe=True
    )
    fits = []
    with run_tasks(
        run_uplift_task, (table, experiment, settings.split.seed, probe), tasks, workload, resources
    ) as results:
        for fit in results:
            if isinstance(fit, Exception):
                raise create_fit_error(
                    fit, get_text(t"The effect"), get_text(t"[experiment] in {settings.source}")
                )
            fits.append(fit)
    return fits


def run_uplift_task(
    shared: tuple[FeatureTable, Experiment, int, UpliftProbe | None], task: tuple[IntArray, bool]
) -> UpliftPredictions:
    (table, experiment, seed, probe), (fold, return_model) = shared, task
    return fit_uplift_fold(
        table,
        [(name,) for name in table],
        experiment,
        fold,
        seed=seed,
        return_model=return_model,
        probe=probe,
    )
