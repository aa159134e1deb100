"""Splitting, scoring and pricing of the dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cutline.analysis.arrays import FloatArray, IntArray, Split
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import ThresholdCurve, compute_threshold_curve
from cutline.analysis.data.periods import assign_time_blocks
from cutline.analysis.policy.cross_validation import (
    CrossValidatedPolicy,
    generate_repriced_policies,
)
from cutline.analysis.policy.predictions import Fold, ModelPredictions, PredictionSplitter
from cutline.analysis.utility.cost_leakage import detect_cost_leakage
from cutline.analysis.utility.prices import Prices
from cutline.config import Settings
from cutline.io.dataset import Dataset
from cutline.io.validation.inverted_scores import check_test_score_direction
from cutline.pipelines.provenance import redact_paths
from cutline.schemas import Check
from cutline.schemas.training import Training
from cutline.training.classification import TrainingJob, TrainingResult, train_classifier
from cutline.training.cross_fitting import CrossFitting, create_cross_fitting
from cutline.training.model_builder import ModelBuilder
from cutline.training.resources import Resources
from cutline.training.splits import assign_cross_fitted_splits, assign_splits

from .experiment import FittedExperiment, check_uplift_direction, fit_experiment
from .pricing import Pricing, read_pricing

# The folds' models share training rows, so their errors correlate (Bates, Hastie and Tibshirani,
# 2023). This factor restores the coverage in benchmarks/cross_fitting.py.
SHARED_TRAINING_INFLATION = 1.15


@dataclass(frozen=True)
class BuildInputs:
    """The inputs that are validated before any model is fitted."""

    settings: Settings
    dataset: Dataset
    splits: IntArray
    pricing: Pricing
    checks: tuple[Check, ...]
    cross_fitting: CrossFitting | None  # if set, `splits` has no test rows

    @property
    def test_rows(self) -> IntArray:
        if self.cross_fitting:
            return self.cross_fitting.test_rows
        return np.flatnonzero(self.splits == Split.TEST)


@dataclass(frozen=True)
class ScoredDataset(BuildInputs):
    predictions: tuple[ModelPredictions, ...]  # incumbent first, so that it wins ties
    features: tuple[str, ...]
    training: Training | None
    trained: TrainingResult | None
    experiment: FittedExperiment | None
    splitter: PredictionSplitter
    origin_scores: list[FloatArray] | None  # of the test rows, by each backtest origin's model

    @property
    def row_sets(self) -> list[IntArray]:
        """The dataset's validation rows and test rows."""
        return self.splitter.row_sets[:2]

    def drop_folds(self) -> Self:
        """Return a copy whose policies are evaluated in-sample."""
        models = (replace(model, fold_curves=(), fold_ids=None) for model in self.predictions)
        return replace(self, predictions=tuple(models))

    def generate_policies(
        self, price_sets: Sequence[Prices]
    ) -> Iterator[list[CrossValidatedPolicy]]:
        """Yield the candidate policies at each of `price_sets`, which cover the whole dataset."""
        return generate_repriced_policies(
            self.predictions,
            price_sets,
            self.splitter.row_sets[: len(self.predictions[0].curves)],
            method=self.settings.threshold.method,
            capacity=self.pricing.capacity,
        )


def prepare_inputs(settings: Settings, dataset: Dataset) -> BuildInputs:
    checks: tuple[Check, ...] = ()
    if cross_fitting := create_cross_fitting(settings, dataset):
        splits, batch_size = assign_cross_fitted_splits(settings, dataset)
    else:
        splits, checks = assign_splits(settings, dataset)
        batch_size = int(np.sum(splits == Split.TEST))
    test_count = (
        sum(len(fold.test_rows) for fold in cross_fitting.cv) if cross_fitting else batch_size
    )
    pricing = read_pricing(settings, dataset, test_case_count=test_count, count_basis=batch_size)
    return BuildInputs(settings, dataset, splits, pricing, checks, cross_fitting)


def build_cases(inputs: BuildInputs, rows: IntArray) -> Cases:
    """Return the dataset's `rows` with their prices, sample weights and time blocks."""
    dataset, pricing = inputs.dataset, inputs.pricing
    cases = Cases(dataset.target, pricing.prices, dataset.group_ids, periods=pricing.periods)
    if (amounts := dataset.amounts) is not None:
        cases = replace(cases, amount_range=(float(amounts.min()), float(amounts.max())))
    sample_weight = None if dataset.sample_weight is None else dataset.sample_weight[rows]
    cases = cases.select_rows(rows).reweight_sample(inputs.settings.data.base_rate, sample_weight)
    if dataset.timestamps is None:
        return cases
    time_block_ids = assign_time_blocks(dataset.timestamps[rows], are_dates=dataset.has_dates)
    return replace(cases, time_block_ids=time_block_ids)


def compute_test_curve(inputs: BuildInputs, resources: Resources) -> ThresholdCurve:
    """Return a trained model's threshold curve on the test split, with the fewest fits."""
    if inputs.settings.experiment:
        return score_dataset(inputs, resources).predictions[0].test
    job = TrainingJob(ModelBuilder(inputs.settings, inputs.dataset), inputs.splits, resources)
    return compute_threshold_curve(build_cases(inputs, inputs.test_rows), job.get_test_scores())


def score_dataset(inputs: BuildInputs, resources: Resources) -> ScoredDataset:
    """Train a model unless scores are supplied, and split each model's scores into validation and
    test curves.
    """
    settings, dataset, checks = inputs.settings, inputs.dataset, inputs.checks
    scores, splits, trained = dict(dataset.scores), inputs.splits, None
    experiment, training, origin_scores, nested_scores = None, None, None, None
    if settings.experiment:
        all_cases = build_cases(inputs, np.arange(dataset.row_count))
        experiment = fit_experiment(settings, dataset, splits, inputs.pricing, all_cases, resources)
        if training := experiment.uplift_fit.training:
            origin_scores = experiment.uplift_fit.origin_scores
            scores[training.kind] = experiment.uplift_fit.scores
            splits = experiment.uplift_fit.splits
    elif not settings.data.score:
        trained = train_classifier(settings, dataset, splits, resources)
        scores[settings.estimator_kind], splits = trained.scores, trained.splits
        training, checks = trained.training, checks + trained.checks
        origin_scores, nested_scores = trained.origin_scores, trained.nested_scores

    def select_cases(rows: IntArray) -> Cases:
        cases = build_cases(inputs, rows)
        if inputs.cross_fitting and training and training.validation != "frozen":
            cases = replace(cases, interval_inflation=SHARED_TRAINING_INFLATION)
        return experiment.attach_effects(cases, rows) if experiment else cases

    cv = [Fold(np.flatnonzero(splits == Split.VALIDATION), np.flatnonzero(splits == Split.TEST))]
    cv = inputs.cross_fitting.cv if inputs.cross_fitting else cv
    splitter = PredictionSplitter(cv, select_cases)
    rows, validation = splitter.row_sets, splitter.case_sets[0]
    predictions = [
        splitter.split_scores(
            name,
            model_scores,
            lower=name in dataset.inverted_scores,
            is_incumbent=name == dataset.current_score_name,
            nested_scores=None if name in dataset.scores else nested_scores,
        )
        for name, model_scores in sorted(
            scores.items(), key=lambda pair: pair[0] != dataset.current_score_name
        )
    ]
    if settings.policy.kind == "score":
        predictions = [replace(model, ranks_by_score=True) for model in predictions]
    candidate_curves = [model.validation for model in predictions if not model.is_incumbent]
    if validation.prices.varies_by_case and all(map(detect_cost_leakage, candidate_curves)):
        checks += (Check("prices_reveal_label"),)
    test_labels = dataset.labels[rows[1]]
    direction_checks = [
        check_test_score_direction(
            model_scores[rows[1]], test_labels, lower=name in dataset.inverted_scores
        )
        for name, model_scores in scores.items()
        if name != dataset.current_score_name
    ]
    if experiment:
        checks += check_uplift_direction(predictions, settings)
    elif direction_checks and all(direction_checks):
        checks += direction_checks[0]
    return ScoredDataset(
        **vars(replace(inputs, checks=checks)),
        predictions=tuple(predictions),
        features=trained.features if trained else tuple(training.columns if training else ()),
        training=training and Training(**redact_paths(vars(training))),
        experiment=experiment,
        trained=trained,
        splitter=splitter,
        origin_scores=None if origin_scores is None else list(origin_scores),
    )
