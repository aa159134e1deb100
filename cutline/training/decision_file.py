"""Conversion between `DeployedDecision` and the schema of decision.json."""

from dataclasses import replace
from pathlib import Path

from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.allocation.review import ReviewDesk, ReviewInterval
from cutline.analysis.calibration.calibrator import Calibrator
from cutline.analysis.monitoring.drift import ReferenceProfile, Statistic
from cutline.analysis.monitoring.forecast import Forecast
from cutline.analysis.policy.coverage import ArrivalProfile
from cutline.analysis.policy.decision_list import Clause, Condition, DecisionList
from cutline.localization import set_message_language
from cutline.schemas import MODEL_FILE_NAME
from cutline.schemas import saved_decision as schema
from cutline.schemas.simple_rule import RuleClause, RuleCondition

from .deployed_decision import DeployedDecision, derive_holdout_salt
lazy from .model_file import UnavailableModelError, load_final_model


def load_decision(file: Path) -> DeployedDecision:
    """Read a decision.json of any released format from `file`, with the model beside it."""
    decision = deserialize_decision(schema.read_decision(file))
    set_message_language(decision.settings.get("report", {}).get("language"))
    if not decision.model_sha256:
        return decision
    try:
        model = load_final_model(file.with_name(MODEL_FILE_NAME), decision.model_sha256)
    except UnavailableModelError as error:
        return replace(decision, model_error=str(error))
    return replace(decision, final_model=model)


def serialize_decision(source: DeployedDecision) -> schema.SavedDecision:
    return schema.SavedDecision(
        rule=source.kind,
        ranking=source.priority,
        threshold=source.threshold,
        direction=source.direction,
        capacity=_serialize_capacity(source.capacity) if source.capacity else None,
        calibration=_serialize_calibration(source.calibrator),
        desk=_serialize_review(source.review_desk) if source.review_desk else None,
        band=_serialize_review_interval(source.review_interval) if source.review_interval else None,
        format=source.format,
        name=source.name,
        date=source.date,
        review_date=source.review_date,
        policy=source.policy,
        limit=source.limit,
        cases=source.cases,
        prices=source.prices,
        base_rate=source.base_rate,
        cost_per_case=source.cost_per_case,
        model=source.model,
        trained=source.trained,
        simple_rule=_serialize_rule(source.simple_rule) if source.simple_rule else None,
        probabilities=source.probabilities,
        id=source.id,
        group=source.group,
        holdout_salt=source.holdout_salt,
        data_sha256=source.data_sha256,
        settings=source.settings,
        profile=_serialize_profile(source.profile),
        promise=_serialize_forecast(source.forecast),
        column_types=dict(source.column_types),
        arrivals=_serialize_arrivals(source.arrivals),
        offer_indices=source.offer_indices,
        arm_calibrations=tuple(map(_serialize_calibration, source.arm_calibrators)),
        has_date_features=source.has_date_features,
        date_order=source.date_order,
        decimal=source.decimal,
        model_sha256=source.model_sha256,
    )


def deserialize_decision(source: schema.SavedDecision) -> DeployedDecision:
    return DeployedDecision(
        kind=source.rule,
        priority=source.ranking,
        threshold=source.threshold,
        direction=source.direction,
        capacity=_deserialize_capacity(source.capacity) if source.capacity else None,
        calibrator=_deserialize_calibration(source.calibration),
        review_desk=_deserialize_review(source.desk) if source.desk else None,
        review_interval=_deserialize_review_interval(source.band) if source.band else None,
        name=source.name,
        date=source.date,
        review_date=source.review_date,
        policy=source.policy,
        limit=source.limit,
        cases=source.cases,
        prices=source.prices,
        base_rate=source.base_rate,
        cost_per_case=source.cost_per_case,
        model=source.model,
        trained=source.trained,
        simple_rule=_deserialize_rule(source.simple_rule) if source.simple_rule else None,
        probabilities=source.probabilities,
        id=source.id,
        group=source.group,
        holdout_salt=source.holdout_salt or derive_holdout_salt(source.settings),
        data_sha256=source.data_sha256,
        settings=source.settings,
        profile=_deserialize_profile(source.profile),
        forecast=_deserialize_forecast(source.promise),
        column_types=source.column_types,
        arrivals=_deserialize_arrivals(source.arrivals),
        offer_indices=source.offer_indices,
        arm_calibrators=tuple(map(_deserialize_calibration, source.arm_calibrations)),
        has_date_features=source.has_date_features,
        date_order=source.date_order,
        decimal=source.decimal,
        model_sha256=source.model_sha256,
        format=source.format,
    )


def serialize_clause(source: Clause) -> RuleClause:
    conditions = tuple(RuleCondition(**vars(each)) for each in source.conditions)
    return RuleClause(conditions, source.score)


def _serialize_rule(source: DecisionList) -> schema.SavedRule:
    clauses = tuple(map(serialize_clause, source.clauses))
    return schema.SavedRule(clauses=clauses, default_score=source.default_score)


def _deserialize_rule(source: schema.SavedRule) -> DecisionList:
    clauses = tuple(
        Clause(tuple(Condition(**vars(each)) for each in clause.conditions), clause.score)
        for clause in source.clauses
    )
    return DecisionList(clauses, source.default_score)


def _serialize_capacity(source: CapacityConstraint) -> schema.SavedCapacity:
    return schema.SavedCapacity(
        cases=source.batch_size,
        count=source.count,
        share=source.share,
        budget=source.budget,
        period=source.period,
        passes_over=source.skips_unaffordable,
    )


def _deserialize_capacity(source: schema.SavedCapacity) -> CapacityConstraint:
    return CapacityConstraint(
        batch_size=source.cases,
        count=source.count,
        share=source.share,
        budget=source.budget,
        period=source.period,
        skips_unaffordable=source.passes_over,
    )


def _serialize_calibration(source: Calibrator) -> schema.SavedCalibration:
    return schema.SavedCalibration(scores=list(source.scores), chances=list(source.probabilities))


def _deserialize_calibration(source: schema.SavedCalibration) -> Calibrator:
    return Calibrator(scores=tuple(source.scores), probabilities=tuple(source.chances))


def _serialize_review(source: ReviewDesk) -> schema.SavedReview:
    return schema.SavedReview(
        cost=source.cost,
        accuracy=source.accuracy,
        capacity=_serialize_capacity(source.capacity) if source.capacity else None,
    )


def _deserialize_review(source: schema.SavedReview) -> ReviewDesk:
    return ReviewDesk(
        cost=source.cost,
        accuracy=source.accuracy,
        capacity=_deserialize_capacity(source.capacity) if source.capacity else None,
    )


def _serialize_review_interval(source: ReviewInterval) -> schema.SavedReviewInterval:
    return schema.SavedReviewInterval(
        start=source.start,
        end=source.end,
        benefit=source.true_positive_gain,
        waste=source.false_positive_loss,
    )


def _deserialize_review_interval(source: schema.SavedReviewInterval) -> ReviewInterval:
    return ReviewInterval(
        start=source.start,
        end=source.end,
        true_positive_gain=source.benefit,
        false_positive_loss=source.waste,
    )


def _serialize_statistic(source: Statistic) -> schema.SavedStatistic:
    return schema.SavedStatistic(
        value=source.value, cases=source.effective_count, wander=source.period_variance
    )


def _deserialize_statistic(source: schema.SavedStatistic) -> Statistic:
    return Statistic(
        value=source.value, effective_count=source.cases, period_variance=source.wander
    )


def _serialize_profile(source: ReferenceProfile) -> schema.SavedProfile:
    return schema.SavedProfile(
        edges=source.edges,
        shares=list(map(_serialize_statistic, source.exceedance_rates)),
        base_rate=_serialize_statistic(source.base_rate),
        roc_auc=_serialize_statistic(source.roc_auc) if source.roc_auc else None,
    )


def _deserialize_profile(source: schema.SavedProfile) -> ReferenceProfile:
    return ReferenceProfile(
        edges=source.edges,
        exceedance_rates=list(map(_deserialize_statistic, source.shares)),
        base_rate=_deserialize_statistic(source.base_rate),
        roc_auc=_deserialize_statistic(source.roc_auc) if source.roc_auc else None,
    )


def _serialize_forecast(source: Forecast) -> schema.SavedForecast:
    return schema.SavedForecast(
        gain=source.gain,
        actions=source.action_rate,
        fixed_cost=source.fixed_cost,
        success_rate=source.success_rate,
        delivered=source.calibration_ratio,
        left_alone=_serialize_statistic(source.untreated_ratio),
        value=source.mean_value,
        cost=source.mean_cost,
        late_prices=source.has_cost_leakage,
        outlook=source.expected_gain,
        with_reviews=source.calibration_ratio_with_reviews,
        delivered_wander=source.ratio_period_variance,
        outlook_wander=source.gain_period_variance,
    )


def _deserialize_forecast(source: schema.SavedForecast) -> Forecast:
    return Forecast(
        gain=source.gain,
        action_rate=source.actions,
        fixed_cost=source.fixed_cost,
        success_rate=source.success_rate,
        calibration_ratio=source.delivered,
        untreated_ratio=_deserialize_statistic(source.left_alone),
        mean_value=source.value,
        mean_cost=source.cost,
        has_cost_leakage=source.late_prices,
        expected_gain=source.outlook,
        calibration_ratio_with_reviews=source.with_reviews,
        ratio_period_variance=source.delivered_wander,
        gain_period_variance=source.outlook_wander,
    )


def _serialize_arrivals(source: ArrivalProfile) -> schema.SavedArrivals:
    return schema.SavedArrivals(
        date_step=source.date_step, weekdays=source.weekdays, size_ranges=source.size_ranges
    )


def _deserialize_arrivals(source: schema.SavedArrivals) -> ArrivalProfile:
    return ArrivalProfile(
        date_step=source.date_step, weekdays=source.weekdays, size_ranges=source.size_ranges
    )
