"""Conversion of the recommended policy to the decision that is saved."""

import hashlib
from dataclasses import replace

from cutline.analysis.monitoring.drift import compute_reference_profile
from cutline.analysis.monitoring.forecast import build_forecast
from cutline.analysis.monitoring.model_variance import add_model_variance
from cutline.analysis.policy.coverage import ArrivalProfile, compute_arrival_profile
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy
from cutline.analysis.policy.decision_list import DecisionList
from cutline.io.table.history_formats import detect_date_order, detect_decimal_mark
from cutline.schemas.findings import Findings
from cutline.training.deployed_decision import DeployedDecision, derive_holdout_salt
lazy from cutline.training.model_file import serialize_final_model
lazy from cutline.training.prediction import create_final_model

from .column_types import list_column_types
from .scoring import ScoredDataset


def build_deployed_decision(
    policy: CrossValidatedPolicy,
    findings: Findings,
    scored: ScoredDataset,
    rule: DecisionList | None,
) -> DeployedDecision:
    """Return the fitted `policy`, with the reference statistics that `rank` and `check` use."""
    decision = findings.decision
    predictions = policy.predictions
    settings = scored.settings
    ids = scored.dataset.ids
    assert decision and settings.prices
    profile = compute_reference_profile(predictions.test, decision.terms.cases)
    if predictions.fold_ids is not None and predictions.name not in scored.dataset.scores:
        profile = add_model_variance(profile, predictions.test, predictions.fold_ids)
    return DeployedDecision(
        **vars(replace(policy.policy, calibrator=predictions.calibrator)),
        name=findings.report.name,
        date=findings.report.date,
        review_date=findings.report.review_date,
        policy=policy.kind,
        limit=decision.terms.limit,
        cases=decision.terms.cases,
        prices=settings.prices.get_explicit_prices(),
        base_rate=predictions.test.base_rate,
        cost_per_case=decision.recommendation.cost_per_case,
        model=predictions.name,
        trained=decision.model.training is not None and rule is None,
        simple_rule=rule,
        probabilities=predictions.validation.are_probabilities
        and predictions.test.are_probabilities,
        id=None if ids is None else str(ids.name),
        group=scored.dataset.group_column,
        holdout_salt=derive_holdout_salt(findings.provenance.settings),
        data_sha256=findings.provenance.data_sha256,
        settings=findings.provenance.settings,
        profile=profile,
        has_date_features=rule is None
        and any(dtype.kind == "M" for dtype in scored.dataset.features.dtypes),
        forecast=build_forecast(
            policy, decision.recommendation.savings.versus_nobody, decision.terms.cases
        ),
        column_types=list_column_types(scored, rule.columns if rule else scored.dataset.scores),
        arrivals=summarize_arrivals(scored),
        date_order=detect_date_order(scored.dataset.columns.table),
        decimal=detect_decimal_mark(scored.dataset.columns.table),
    )


def attach_final_model(
    decision: DeployedDecision, scored: ScoredDataset
) -> tuple[DeployedDecision, bytes | None]:
    """Return `decision` with its final model and the content of model.npz, if it can be saved."""
    training_result = scored.experiment.uplift_fit if scored.experiment else scored.trained
    if not (decision.trained and training_result and training_result.estimator):
        return decision, None
    model = create_final_model(scored.settings, scored.dataset, training_result.estimator)
    if (content := serialize_final_model(model)) is None:
        return decision, None
    digest = hashlib.sha256(content).hexdigest()
    return replace(decision, final_model=model, model_sha256=digest), content


def summarize_arrivals(scored: ScoredDataset) -> ArrivalProfile:
    dataset, volume = scored.dataset, scored.settings.volume
    if volume is None or dataset.timestamps is None or not dataset.has_dates:
        return ArrivalProfile()
    return compute_arrival_profile(
        dataset.timestamps, dataset.sample_weight, volume.period, volume.cases
    )
