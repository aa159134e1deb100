"""Measurement of models on the shared folds, reusing the registry and the score cache."""

import datetime as dt
import json
import platform
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np

from cutline import __version__
from cutline.analysis.ablation.measurement import Measurement
from cutline.analysis.ablation.metrics import UndefinedMetricError
from cutline.analysis.ablation.shared_folds import (
    FoldOutputs,
    SharedFolds,
    create_shared_folds,
    fit_shared_fold,
)
from cutline.analysis.arrays import FloatArray
from cutline.analysis.diagnostics.metrics import compute_roc_auc
from cutline.analysis.estimators.blending import BlendedClassifier
from cutline.analysis.estimators.features import FeatureTable
from cutline.analysis.estimators.fitting import EstimatorSpec, Response
from cutline.analysis.estimators.folds import TooFewRowsError
from cutline.analysis.estimators.target_leakage import LEAKAGE_AUC
from cutline.config.ablation import AblationSettings
from cutline.localization import get_text
from cutline.pipelines.converters import convert_measurement, restore_measurement
from cutline.pipelines.provenance import redact_paths
from cutline.publishing.registry import Registry
from cutline.training.classification import cross_fit_model, extract_permuted_scores
from cutline.training.classifiers import create_fit_error
from cutline.training.fingerprints import (
    compute_digest,
    fingerprint_cutline_source,
    get_library_versions,
)
from cutline.training.leakage_validation import validate_no_joint_leakage
from cutline.training.model_builder import ModelBuilder
from cutline.training.model_spec import ModelSpec
from cutline.training.resources import Resources
from cutline.training.score_cache import Arrays, load_arrays, store_arrays
from cutline.training.splits import create_fold_count_error
from cutline.training.workers import Workload, run_tasks

from .metrics import Metric

type FitResults = Iterator[tuple[FoldOutputs, bool] | Exception]


@dataclass(frozen=True)
class ModelCandidate:
    """A model `spec` to measure, with the `name` and `config_key` that error messages cite."""

    spec: ModelSpec
    name: str  # such as 'The idea "G"'
    config_key: str


@dataclass(frozen=True)
class MeasuredModel:
    key: str
    metric: Measurement
    cost: Measurement | None
    converged: bool
    date: str


@dataclass(frozen=True, eq=False)
class FitInputs:
    """The inputs common to all fits, sent once to each worker. They contain no test rows."""

    learners: Sequence[EstimatorSpec | BlendedClassifier]
    table: FeatureTable
    folds: SharedFolds
    responses: tuple[Response, ...]
    with_inner_cv: bool


def run_fit_task(
    inputs: FitInputs, task: tuple[int, int]
) -> tuple[FoldOutputs, bool] | TooFewRowsError:
    learner, fold = inputs.learners[task[0]], task[1]
    try:
        return fit_shared_fold(
            learner,
            inputs.table,
            inputs.folds,
            fold,
            responses=inputs.responses,
            with_inner_cv=inputs.with_inner_cv,
        )
    except TooFewRowsError as error:
        return error


@dataclass
class ModelMeasurer:
    """A source of measurements: the registry first, then the score cache, then a new fit."""

    ablation: AblationSettings
    builder: ModelBuilder
    metrics: Sequence[Metric]
    registry: Registry
    resources: Resources

    def __post_init__(self) -> None:
        self.sample = self.builder.sample
        self.responses = tuple(dict.fromkeys(metric.response for metric in self.metrics))
        self.with_inner_cv = self.ablation.metric == "cost"
        layout: list[object] = [self.ablation.seeds, self.ablation.folds]
        if label_delay := self.builder.settings.data.label_delay:
            layout.append(label_delay)
        self.folds_key = compute_digest(
            vars(self.sample), layout, get_library_versions(), fingerprint_cutline_source()
        )

    def measure_models(self, candidates: Sequence[ModelCandidate]) -> Iterator[MeasuredModel]:
        """Yield each candidate's measurements in order, recording them after its last fit."""
        keys = [
            compute_digest(self.builder.fingerprint_spec(candidate.spec), self.folds_key)
            for candidate in candidates
        ]
        distinct = {key: candidates[keys.index(key)] for key in keys}
        unfitted = {
            key: candidate
            for key, candidate in distinct.items()
            if not self.restore_measurements(key, candidate)
        }
        with self.start_fits(list(unfitted.values())) as results:
            for key in keys:
                if candidate := unfitted.pop(key, None):
                    arrays = self.collect_outputs(candidate, results)
                    self.validate_no_leakage(candidate, arrays)
                    self.cache_scores(key, arrays := self.add_posteriors(arrays))
                    self.record_measurements(key, candidate, self.metrics, arrays)
                yield self.load_measurements(key)

    def load_measurements(self, key: str) -> MeasuredModel:
        records = [
            self.registry.find_record("scores", compute_digest(key, metric.key)) or {}
            for metric in self.metrics
        ]
        first, measurement = records[0], restore_measurement(records[0])
        assert measurement is not None
        cost = restore_measurement(records[-1]) if self.metrics[-1].name == "cost" else None
        return MeasuredModel(first["key"], measurement, cost, first["converged"], first["date"])

    def restore_measurements(self, key: str, candidate: ModelCandidate) -> bool:
        """Fill missing registry records from the cache. Return whether every metric has one."""
        missing = []
        for metric in self.metrics:
            if self.registry.find_record("scores", record_key := compute_digest(key, metric.key)):
                continue
            if self.registry.file is None and (cached := load_arrays(record_key)):
                self.add_record(record_key, candidate, metric, json.loads(str(cached["figures"])))
            else:
                missing.append(metric)
        if missing and all(metric.response == "score" for metric in missing):
            if (arrays := load_arrays(compute_digest(key, self.with_inner_cv))) is None:
                return False
            self.record_measurements(key, candidate, missing, arrays)
            return True
        return not missing

    def validate_no_leakage(self, candidate: ModelCandidate, arrays: Arrays) -> None:
        """Run the target leakage test if the first fold's AUC is nearly perfect."""
        builder, spec, folds = self.builder, candidate.spec, self.folds
        labels = self.sample.labels
        if (
            builder.settings.data.features
            or compute_roc_auc(arrays[f"{self.responses[-1]} 0"], labels[folds.get_rows(0)])
            < LEAKAGE_AUC
        ):
            return
        first_seed = list(folds.splits[folds.seeds == folds.seeds[0]])
        fitted = cross_fit_model(
            builder, spec, first_seed, np.ones_like(labels), Resources(jobs=1), cross_fitting=None
        )
        shuffled = extract_permuted_scores(fitted, builder, spec)
        leakage_inputs = labels[shuffled.rows], fitted["scores"][shuffled.rows], shuffled.scores
        validate_no_joint_leakage(
            builder.settings, builder.dataset, *leakage_inputs, model_label=candidate.name
        )

    def add_posteriors(self, arrays: Arrays) -> Arrays:
        """Add each fold's calibration posterior, which is slow to fit and independent of prices."""
        fit_posteriors = self.metrics[-1].fit_posteriors
        posteriors = (
            fit_posteriors(self.folds, self.group_by_fold(arrays)) if fit_posteriors else []
        )
        return {
            **arrays,
            **{f"smoothed {fold}": posterior for fold, posterior in enumerate(posteriors)},
        }

    def group_by_fold(self, arrays: Arrays) -> list[dict[str, FloatArray]]:
        outputs: list[dict[str, FloatArray]] = [{} for _ in self.folds.splits]
        for name in arrays.keys() - {"converged"}:
            response, fold = name.split()
            outputs[int(fold)][response] = arrays[name]
        return outputs

    def cache_scores(self, key: str, arrays: Arrays) -> None:
        if "score" in self.responses:
            prefixes = ("score", "inner", "smoothed", "converged")
            scores = {name: values for name, values in arrays.items() if name.startswith(prefixes)}
            store_arrays(compute_digest(key, self.with_inner_cv), scores, self.resources)

    @cached_property
    def folds(self) -> SharedFolds:
        if (arrays := load_arrays(self.folds_key)) is None:
            try:
                delay = self.builder.settings.data.label_delay
                shared_folds = create_shared_folds(
                    self.sample, self.ablation.seeds, self.ablation.folds, delay
                )
            except TooFewRowsError:
                settings, fold_count = self.builder.settings, self.ablation.folds
                raise create_fold_count_error(
                    settings, self.builder.dataset, self.sample, fold_count, "ablation.folds"
                ) from None
            store_arrays(
                self.folds_key,
                arrays := {"seeds": shared_folds.seeds, "folds": shared_folds.splits},
                self.resources,
            )
        return SharedFolds(self.sample, arrays["seeds"], arrays["folds"])

    def start_fits(
        self, candidates: Sequence[ModelCandidate]
    ) -> AbstractContextManager[FitResults]:
        if not candidates:
            return nullcontext(iter(()))
        learners = [self.builder.create_estimator_spec(candidate.spec) for candidate in candidates]
        tables = (self.builder.build_table(candidate.spec) for candidate in candidates)
        table = {key: column for feature_table in tables for key, column in feature_table.items()}
        inputs = FitInputs(learners, table, self.folds, self.responses, self.with_inner_cv)
        workload = Workload(
            get_text(t"Measuring ideas"),
            row_count=len(self.sample.labels),
            term_count=max(len(learner.terms) for learner in learners),
            thread_safe=all(candidate.spec.kind == "logistic" for candidate in candidates),
        )
        tasks = list(product(range(len(learners)), range(len(self.folds.splits))))
        return run_tasks(run_fit_task, inputs, tasks, workload, self.resources)

    def collect_outputs(self, candidate: ModelCandidate, results: FitResults) -> Arrays:
        """Collect the outputs of `candidate` on every fold, keyed "<response> <fold>"."""
        arrays: dict[str, FloatArray] = {}
        converged = True
        for fold, result in enumerate(islice(results, len(self.folds.splits))):
            if isinstance(result, TooFewRowsError):
                raise self.builder.create_error(
                    get_text(
                        t'metric = "cost" selects thresholds by inner cross-validation, but a '
                        t"fold has too few training rows for it. Add rows, or use a metric such "
                        t'as "roc_auc".'
                    ),
                    "ablation.metric",
                )
            if isinstance(result, Exception):
                location = get_text(t"{candidate.config_key} in {self.builder.settings.source}")
                raise create_fit_error(result, candidate.name, location)
            arrays |= {f"{name} {fold}": values for name, values in result[0].items()}
            converged &= result[1]
        return {**arrays, "converged": np.array(converged)}

    def record_measurements(
        self, key: str, candidate: ModelCandidate, metrics: Sequence[Metric], arrays: Arrays
    ) -> None:
        outputs = self.group_by_fold(arrays)
        for metric in metrics:
            try:
                result = metric.measure_folds(self.folds, outputs)
            except UndefinedMetricError:
                raise self.builder.create_error(
                    get_text(
                        t'{candidate.name} has an undefined "{metric.name}" on some fold '
                        t"(division by zero). Choose another metric."
                    ),
                    "ablation.metric",
                ) from None
            measurement = asdict(convert_measurement(result)) if result else {}
            values = {"converged": bool(arrays["converged"]), **measurement}
            self.add_record(
                record_key := compute_digest(key, metric.key), candidate, metric, values
            )
            if self.registry.file is None:
                store_arrays(record_key, {"figures": np.array(json.dumps(values))}, self.resources)

    def add_record(
        self, key: str, candidate: ModelCandidate, metric: Metric, values: dict[str, Any]
    ) -> None:
        settings, dataset = self.builder.settings, self.builder.dataset
        metadata = {
            "date": settings.report.date.isoformat(),
            "written": dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
            "metric": metric.name,
            "model": redact_paths(asdict(candidate.spec.to_description())),
            "data": {"name": dataset.name, "sha256": dataset.sha256, "rows": dataset.row_count},
            "protocol": {
                "rows": len(self.sample.labels),
                "seeds": self.ablation.seeds,
                "folds": self.ablation.folds,
                "group": dataset.group_column,
                "time": settings.data.time,
            },
            "versions": {
                "python": platform.python_version(),
                "cutline": __version__,
                **get_library_versions(),
            },
        }
        self.registry.add_record("scores", key, {**metadata, **values})
