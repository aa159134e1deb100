"""The ablation pipeline, from the configured ideas to `AblationFindings`."""

import numpy as np

from cutline.analysis.arrays import IntArray, Split
from cutline.config import Settings
from cutline.config.ablation import AblationSettings
from cutline.config.model import AUTO, ESTIMATOR_PATHS, INITIAL
from cutline.io.dataset import Dataset
from cutline.localization import get_text
from cutline.pipelines.build.pricing import Pricing
from cutline.publishing.registry import Registry
from cutline.schemas import Check
from cutline.schemas.ablation import AblationFindings, FoldScheme
from cutline.training.model_builder import ModelBuilder
from cutline.training.resources import Resources

from .findings import FindingsBuilder
from .measurer import MeasuredModel, ModelCandidate, ModelMeasurer
from .metrics import create_metrics, resolve_capacity, validate_metric_settings
from .records import record_first_estimate, record_result
from .variants import Variant, create_variants, validate_variants


def validate_ideas(settings: Settings, dataset: Dataset) -> None:
    """Raise `InputError`, before any fit, for an idea that cannot be measured."""
    if settings.ablation:
        prepare_variants(settings.ablation, ModelBuilder(settings, dataset), Resources())


def run_ablation(
    settings: Settings,
    dataset: Dataset,
    splits: IntArray | None,
    pricing: Pricing | None,
    resources: Resources,
) -> tuple[AblationFindings, tuple[Check, ...]]:
    ablation = settings.ablation
    assert ablation is not None
    row_mask = np.ones(dataset.row_count, bool)
    if splits is not None:
        row_mask = (splits == Split.TRAIN) | (splits == Split.VALIDATION)
    builder = ModelBuilder(settings, dataset, None if row_mask.all() else row_mask)
    variants = prepare_variants(ablation, builder, resources)
    registry = Registry(settings.file)
    sample_weight = None if dataset.sample_weight is None else dataset.sample_weight[row_mask]
    metrics = create_metrics(settings, ablation.metric, pricing, row_mask, sample_weight)
    measurer = ModelMeasurer(ablation, builder, metrics, registry, resources)
    today = settings.report.date.isoformat()
    ideas = [variant.idea for variant in variants]
    estimates = {idea.id: record_first_estimate(registry, ablation, idea, today) for idea in ideas}

    active_variants = {variant.idea.id: variant for variant in variants if not variant.idea.pending}
    candidates_by_name = list_model_candidates(ablation, builder, active_variants)
    measured: dict[str, MeasuredModel] = {}
    for name, measured_model in zip(
        candidates_by_name, measurer.measure_models(list(candidates_by_name.values())), strict=True
    ):
        measured[name] = measured_model
        if variant := active_variants.get(name):
            pair = measured_model, measured[variant.idea.base]
            record_result(registry, variant.idea, variant.change, pair, ablation.metric)

    is_hits_metric = ablation.metric == "capacity_hits"
    changes = {variant.idea.id: variant.change for variant in variants}
    models = {name: variant.spec.to_description() for name, variant in candidates_by_name.items()}
    cases = settings.volume.cases if settings.volume else None
    findings = FindingsBuilder(
        ablation, ideas, measured, estimates, changes, models, cases
    ).build_findings(
        scheme=get_fold_scheme(builder),
        stand_in=bool(settings.data.score) and settings.estimator_kind in (AUTO, *ESTIMATOR_PATHS),
        rows=int(row_mask.sum()),
        test_rows_left_out=splits is not None and bool((splits == Split.TEST).any()),
        hits_per_cases=resolve_capacity(settings, pricing, dataset.row_count).batch_size
        if is_hits_metric
        else None,
    )
    return findings, collect_ablation_checks(measured, dataset, registry)


def prepare_variants(
    ablation: AblationSettings, builder: ModelBuilder, resources: Resources
) -> list[Variant]:
    validate_metric_settings(builder.settings, ablation.metric)
    builder.get_base_spec(builder.settings.model.base)
    variants = create_variants(ablation, builder)
    validate_variants(ablation, variants, builder, resources)
    return variants


def list_model_candidates(
    ablation: AblationSettings, builder: ModelBuilder, active_variants: dict[str, Variant]
) -> dict[str, ModelCandidate]:
    """Order each base before its ideas, so that an interrupted run leaves complete pairs."""

    def create_base_candidate(name: str) -> ModelCandidate:
        if name == INITIAL:
            return ModelCandidate(
                builder.get_base_spec(name), get_text(t"The initial model"), "[model]"
            )
        return ModelCandidate(
            builder.get_base_spec(name), get_text(t'The base "{name}"'), f"ablation.bases.{name}"
        )

    candidates_by_name = {INITIAL: create_base_candidate(INITIAL)}
    for name, variant in active_variants.items():
        candidates_by_name[variant.idea.base] = create_base_candidate(variant.idea.base)
        candidates_by_name[name] = ModelCandidate(
            variant.spec, get_text(t'The idea "{name}"'), variant.idea.key
        )
    return candidates_by_name | {name: create_base_candidate(name) for name in ablation.bases}


def get_fold_scheme(builder: ModelBuilder) -> FoldScheme:
    if builder.dataset.timestamps is None:
        return "stratified" if builder.dataset.group_ids is None else "grouped"
    return "time" if builder.sample.disjoint_group_ids is None else "grouped_time"


def collect_ablation_checks(
    measured: dict[str, MeasuredModel], dataset: Dataset, registry: Registry
) -> tuple[Check, ...]:
    results = []
    if names := [name for name, model in measured.items() if not model.converged]:
        results.append(Check("ablation_not_converged", {"names": names, "count": len(names)}))
    scores = measured[INITIAL].metric.scores
    if dataset.timestamps is not None and len(scores) > len(set(scores)) == 1:
        results.append(Check("ablation_seeds_agree"))
    if registry.has_unsaved_records:
        results.append(Check("registry_not_saved"))
    return tuple(results)
