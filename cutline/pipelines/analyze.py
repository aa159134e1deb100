"""Entry point that runs the configured pipelines and assembles a report."""

import datetime as dt
from collections.abc import Callable
from dataclasses import replace

import numpy as np
lazy import pandas as pd

from cutline.analysis.arrays import Split
from cutline.config import Settings
from cutline.io.dataset import Dataset
from cutline.io.load import load_dataset
from cutline.io.normalizations import list_normalizations
from cutline.io.validation.volume import validate_volume
from cutline.localization import get_text
from cutline.progress import show_progress
from cutline.report import Report
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.catalog import build_summary
from cutline.schemas import to_json_value
from cutline.schemas.findings import DataMetadata, Findings, LocalizedCheck, Results
from cutline.training.decision_file import serialize_decision
from cutline.training.resources import Resources

from .build.background import TaskStarter, open_task_pool
from .build.deployment import attach_final_model, build_deployed_decision
from .build.holdout import recommend_holdout_sizes
from .build.model_diagnostics import (
    check_target_leakage,
    compare_with_logistic,
    list_feature_importances,
)
from .build.pipeline import run_decision_pipeline, summarize_split
from .build.pricing import validate_fixed_cost_volume
from .build.scoring import prepare_inputs, score_dataset
from .follow_up.live_decision import LiveDecision
from .provenance import build_provenance, describe_report
lazy from .ablation.external_runs import ExternalRunsPipeline
lazy from .ablation.pipeline import run_ablation, validate_ideas


def analyze(
    settings: Settings,
    table: pd.DataFrame | None = None,
    *,
    resources: Resources,
    preview_results: Callable[[Results], None] | None = None,
) -> Report:
    """Compute every figure of the report. `table` replaces `data.path` or, if only external runs
    are configured, their file. `preview_results` receives the results before the sliders' positions
    are added.
    """
    runs = None
    if settings.ablation and settings.ablation.runs:
        if not settings.prices:
            return ExternalRunsPipeline.from_settings(settings, table).build_report()
        runs = ExternalRunsPipeline.from_settings(settings)
    validate_fixed_cost_volume(settings)
    with show_progress(get_text(t"Reading the table")):
        dataset = load_dataset(settings, table)
    if settings.internal_ablation:
        validate_ideas(settings, dataset)
    validate_volume(settings, dataset)
    with open_task_pool(dataset.row_count, resources) as start_task:
        return analyze_dataset(settings, dataset, runs, resources, start_task, preview_results)


def analyze_dataset(
    settings: Settings,
    dataset: Dataset,
    runs: ExternalRunsPipeline | None,
    resources: Resources,
    start_task: TaskStarter,
    preview_results: Callable[[Results], None] | None,
) -> Report:
    inputs = prepare_inputs(settings, dataset) if settings.prices else None
    data, checks, result, ablation = describe_dataset(dataset), dataset.checks, None, None
    if inputs:
        scored = score_dataset(inputs, resources)
        checks = check_target_leakage(scored) + checks
        with show_progress(get_text(t"Pricing every threshold")):
            result = run_decision_pipeline(scored, start_task)
        scored = result.scored
        checks = result.checks + checks + scored.checks
        data = replace(
            data,
            features=list(scored.features),
            rows_in_parts=int(np.sum(inputs.splits != Split.UNUSED)),
            validation=summarize_split(result.policy.predictions.validation),
            test=summarize_split(result.policy.predictions.test),
        )
    if settings.ablation:
        splits, pricing = (inputs.splits, inputs.pricing) if inputs else (None, None)
        ablation, ablation_checks = (
            runs.compute_findings()
            if runs
            else run_ablation(settings, dataset, splits, pricing, resources)
        )
        checks += ablation_checks
    report, decision = describe_report(settings, dataset.name), result.findings if result else None
    if decision and decision.backtest and "review_days" not in settings.report.model_fields_set:
        review_date = settings.report.date + dt.timedelta(days=decision.backtest.review_days)
        report = replace(report, review_date=review_date.isoformat())
    translator = Translator(report, settings.report.templates, decision.terms if decision else None)
    findings = Findings(
        report=report,
        data=data,
        provenance=build_provenance(settings, dataset.sha256),
        decision=decision,
        drivers=list_feature_importances(scored, result.policy) if result else None,
        contest=compare_with_logistic(scored, result.policy) if result else None,
        holdout=recommend_holdout_sizes(settings, result.policy, scored.pricing.batch_size)
        if result
        else None,
        ablation=ablation,
        checks=[
            LocalizedCheck(c.code, translator(f"checks.{c.code}", **c.facts), c.serious)
            for c in checks
        ],
    )
    results = Results(**vars(findings), summary=build_summary(findings, translator))
    if preview_results and result:
        preview_results(results)
    deployed = (
        build_deployed_decision(result.policy, findings, scored, result.rule) if result else None
    )
    deployed, model_content = attach_final_model(deployed, scored) if deployed else (None, None)
    if result:
        sliders = result.wait_for_sliders()
        results = replace(results, decision=replace(result.findings, sliders=sliders))
    training_inputs = inputs if deployed and deployed.trained else None
    live_decision = (
        LiveDecision(deployed, settings, training_inputs, resources) if deployed else None
    )
    return Report(
        results,
        to_json_value(serialize_decision(deployed)) if deployed else None,
        settings,
        live_decision,
        model_content,
    )


def describe_dataset(dataset: Dataset) -> DataMetadata:
    by_column, by_time = dataset.splits is not None, dataset.timestamps is not None
    label = dataset.label_column
    return DataMetadata(
        name=dataset.name,
        rows=dataset.row_count,
        rows_in_parts=dataset.row_count,
        rows_read=dataset.total_row_count,
        set_aside=dict(dataset.excluded_counts),
        positives=int(np.count_nonzero(dataset.target)),
        features=list(dataset.features.columns),
        grouped=dataset.group_ids is not None,
        split="column" if by_column else "time" if by_time else "random",
        validation=None,
        test=None,
        label=label,
        positive_values=list_positive_values(dataset, label) if dataset.amounts is None else (),
        normalizations=tuple(list_normalizations(dataset)),
    )


def list_positive_values(dataset: Dataset, label: str) -> tuple[str, ...]:
    """Return the distinct values of column `label` in positive rows, as spelled in the table."""
    column = dataset.columns.table.read_categories(label)
    spellings = [*column.names.to_pylist(), ""]
    return tuple(spellings[code] for code in np.unique(column.codes[dataset.labels]))
