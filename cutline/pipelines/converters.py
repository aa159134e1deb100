"""Conversion of analysis results to the schema types of results.json and the registry.

Each keyword is a JSON key and each `source` attribute is an analysis field, so mypy checks both.
`**vars()` copies only from one schema type to its subclass.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cutline.analysis.diagnostics.baseline_comparison import BaselineComparison
from cutline.analysis.diagnostics.capacity import CapacityIncrement, CapacityRow, RandomComparison
from cutline.analysis.diagnostics.comparison import PolicyComparison
from cutline.analysis.diagnostics.constraint_costs import (
    ConstraintResult,
    FixedThresholdComparison,
    ReviewValue,
    Route,
)
from cutline.analysis.diagnostics.fairness import GroupRates
from cutline.analysis.diagnostics.gains import Decile, GainPoint, RankingBin, Tier
from cutline.analysis.diagnostics.lead_estimate import LeadEstimate
from cutline.analysis.diagnostics.metrics import Calibration, CalibrationBin, RankingMetrics
from cutline.analysis.diagnostics.optimism import Optimism
from cutline.analysis.diagnostics.policy_summary import PolicySummary, ReviewSummary
from cutline.analysis.diagnostics.segments import SegmentMetrics
from cutline.analysis.diagnostics.sensitivity import PricePoint, Sensitivity
from cutline.analysis.diagnostics.thresholds import CostPoint, Outcome, PeriodOutcome
from cutline.analysis.diagnostics.treatment_effect import (
    ArmSummary,
    EffectQuintile,
    TreatmentEffect,
)
from cutline.analysis.evaluation.baselines import Savings
from cutline.analysis.evaluation.returns import Returns
from cutline.analysis.monitoring.holdout_size import HoldoutSize
from cutline.schemas import (
    ablation,
    experiment,
    follow_up,
    outcomes,
    policies,
    ranking,
    rules,
    segments,
)
from cutline.schemas.registry import MeasurementRecord
lazy from cutline.analysis.ablation.measurement import Measurement
lazy from cutline.analysis.ablation.verdicts import PairedDifference


def convert_optional[Source, Schema](
    converter: Callable[[Source], Schema], source: Source | None
) -> Schema | None:
    return None if source is None else converter(source)


def convert_all[Source, Schema](
    converter: Callable[[Source], Schema], sources: Iterable[Source]
) -> list[Schema]:
    return [converter(source) for source in sources]


def convert_period_outcome(source: PeriodOutcome) -> outcomes.PeriodOutcome:
    return outcomes.PeriodOutcome(
        flagged=source.flagged_count,
        true_positives=source.true_positive_count,
        cost=source.cost,
        spend=source.spend,
        net_gain=source.net_gain,
    )


def convert_outcome(source: Outcome) -> outcomes.Outcome:
    return outcomes.Outcome(
        threshold=source.threshold,
        flagged=source.flagged_count,
        flagged_share=source.flagged_share,
        true_positives=source.true_positive_count,
        false_positives=source.false_positive_count,
        false_negatives=source.false_negative_count,
        precision=source.precision,
        recall=source.recall,
        value_recall=source.value_recall,
        left_share=source.unflagged_share,
        rate_left=source.false_omission_rate,
        cost=source.cost,
        spend=source.spend,
        net_gain=source.net_gain,
        cost_per_case=source.cost_per_case,
        saving=source.saving,
        profit=source.profit,
        per_period=convert_optional(convert_period_outcome, source.per_period),
    )


def convert_savings(source: Savings) -> outcomes.Savings:
    return outcomes.Savings(
        versus_default=source.versus_default,
        versus_trivial=source.versus_trivial,
        versus_everyone=source.versus_everyone,
        versus_nobody=source.versus_nobody,
        trivial=source.trivial,
        adds_little=source.adds_little,
    )


def convert_baseline_comparison(source: BaselineComparison) -> outcomes.BaselineComparison:
    return outcomes.BaselineComparison(
        **vars(convert_outcome(source)),
        rival=source.baseline_name,
        plan_gains=source.policy_gain,
        out_of_reach=source.exceeds_capacity,
        leads=source.is_primary,
    )


def convert_cost_point(source: CostPoint) -> outcomes.CostPoint:
    return outcomes.CostPoint(
        threshold=source.threshold, cost=source.cost, net_gain=source.net_gain
    )


def convert_returns(source: Returns) -> outcomes.Returns:
    return outcomes.Returns(
        spend=source.spend,
        fixed_cost=source.fixed_cost,
        net_gain=source.net_gain,
        return_on_spend=source.return_on_spend,
        hits=source.true_positive_count,
        break_even_hits=source.break_even_count,
        break_even_success_rate=source.break_even_success_rate,
    )


def convert_optimism(source: Optimism) -> outcomes.Optimism:
    return outcomes.Optimism(
        validation_cost=source.validation_cost,
        validation_cost_per_case=source.validation_cost_per_case,
        test_cost_per_case=source.test_cost_per_case,
        gap_per_case=source.gap_per_case,
        low=source.low,
        high=source.high,
        validation_range=source.validation_range,
        test_range=source.test_range,
        hindsight_threshold=source.hindsight_threshold,
        hindsight_flagged=source.hindsight_flagged,
        hindsight_cost=source.hindsight_cost,
        hindsight_cost_per_case=source.hindsight_cost_per_case,
        hindsight_saving=source.hindsight_saving,
        validation_gain=source.validation_gain,
        gain_lost=source.gain_lost,
    )


def convert_review_interval(source: ReviewSummary) -> policies.ReviewInterval:
    return policies.ReviewInterval(
        review_from=source.review_from,
        act_from=source.act_from,
        lowest=source.min_score,
        highest=source.max_score,
        otherwise=source.fallback_kind,
        cases=source.review_count,
        acted_at_once=source.direct_action_count,
        left_at_once=source.no_action_count,
        spend=source.spend,
        limit=source.capacity,
        is_full=source.is_full,
        short_of_places=source.displaces_reviews,
    )


def convert_policy_summary(source: PolicySummary) -> policies.PolicySummary:
    return policies.PolicySummary(
        policy=source.kind,
        model=source.model_name,
        keeps_yes_no_rule=source.keeps_binary_rule,
        ranking=source.priority,
        threshold=source.threshold,
        floor=source.min_score,
        least_value=source.min_expected_value,
        limit=source.slot_count,
        fills_capacity=source.fills_capacity,
        flagged=source.flagged_count,
        true_positives=source.true_positive_count,
        cost=source.cost,
        spend=source.spend,
        net_gain=source.net_gain,
        review=convert_optional(convert_review_interval, source.review),
    )


def convert_lead_estimate(source: LeadEstimate) -> policies.LeadEstimate:
    return policies.LeadEstimate(
        total=source.total,
        low=source.low,
        high=source.high,
        rival=source.baseline_name,
        net_gain=source.net_gain,
    )


def convert_policy_comparison(source: PolicyComparison) -> policies.PolicyComparison:
    return policies.PolicyComparison(
        model=source.model_name,
        ranking=source.priority,
        policy=source.kind,
        threshold=source.threshold,
        winner=source.is_selected,
        current=source.is_incumbent,
        roc_auc=source.roc_auc,
        flagged=source.flagged_count,
        true_positives=source.true_positive_count,
        validation_cost_per_case=source.validation_cost_per_case,
        cost=source.cost,
        cost_per_case=source.cost_per_case,
        net_gain=source.net_gain,
        winner_saves=source.selected_gain,
        winner_is=source.selected_verdict,
    )


def convert_price_point(source: PricePoint) -> policies.PricePoint:
    return policies.PricePoint(
        ratio=source.ratio,
        false_negative=source.false_negative,
        margin=source.margin,
        threshold=source.threshold,
        flagged_share=source.flagged_share,
    )


def convert_sensitivity(source: Sensitivity) -> policies.Sensitivity:
    return policies.Sensitivity(
        now=convert_price_point(source.current),
        break_even=source.break_even_probability,
        meets_default=convert_optional(convert_price_point, source.default_crossing),
        stands_from=convert_optional(convert_price_point, source.stable_from),
        stands_to=convert_optional(convert_price_point, source.stable_to),
        tolerance=source.tolerance,
        capacity_decides=source.is_capacity_limited,
        curve=convert_all(convert_price_point, source.curve),
    )


def convert_ranking_metrics(source: RankingMetrics) -> ranking.RankingMetrics:
    return ranking.RankingMetrics(
        roc_auc=source.roc_auc,
        average_precision=source.average_precision,
        brier=source.brier,
        base_rate=source.base_rate,
    )


def convert_calibration_bin(source: CalibrationBin) -> ranking.CalibrationBin:
    return ranking.CalibrationBin(
        cases=source.case_count, mean_score=source.mean_score, hit_rate=source.positive_rate
    )


def convert_calibration(source: Calibration) -> ranking.Calibration:
    return ranking.Calibration(
        bands=convert_all(convert_calibration_bin, source.bins),
        error=source.error,
        miscalibrated=source.is_miscalibrated,
    )


def convert_gain_point(source: GainPoint) -> ranking.GainPoint:
    return ranking.GainPoint(share=source.fraction, hits=source.true_positive_count)


def convert_ranking_bin(source: RankingBin) -> ranking.RankingBin:
    return ranking.RankingBin(
        cases=source.case_count,
        hits=source.positive_count,
        hit_rate=source.positive_rate,
        lift=source.lift,
        cumulative_recall=source.cumulative_recall,
    )


def convert_decile(source: Decile) -> ranking.Decile:
    return ranking.Decile(**vars(convert_ranking_bin(source)), decile=source.decile)


def convert_tier(source: Tier) -> ranking.Tier:
    return ranking.Tier(
        **vars(convert_ranking_bin(source)),
        down_to=source.cumulative_fraction,
        acted_on=source.is_targeted,
    )


def convert_random_comparison(source: RandomComparison) -> ranking.RandomComparison:
    return ranking.RandomComparison(
        flagged=source.flagged_count,
        hits=source.hits,
        random_hits=source.random_hits,
        extra_hits=source.incremental_hits,
        extra_value=source.incremental_value,
        low=source.low,
        high=source.high,
        value_per_action=source.value_per_action,
        spend=source.spend,
        net_gain=source.net_gain,
    )


def convert_capacity_row(source: CapacityRow) -> ranking.CapacityRow:
    return ranking.CapacityRow(
        **vars(convert_random_comparison(source)),
        capacity=source.capacity,
        threshold=source.threshold,
        printed_threshold=source.rounded_threshold,
        lift=source.lift,
        per_period=convert_optional(convert_random_comparison, source.per_period),
        next_action_value=source.marginal_value,
        budget=source.budget,
        is_limit=source.is_current_capacity,
        is_step=source.is_next_increment,
        is_focus=source.is_highlighted,
        pays=source.is_profitable,
    )


def convert_capacity_increment(source: CapacityIncrement) -> ranking.CapacityIncrement:
    return ranking.CapacityIncrement(
        step=source.step,
        used=source.used_slots,
        hits=source.true_positive_count,
        value=source.value,
        pays_until=source.unconstrained_count,
    )


def convert_segment_metrics(source: SegmentMetrics) -> segments.SegmentMetrics:
    return segments.SegmentMetrics(
        cases=source.case_count,
        base_rate=source.base_rate,
        flagged=source.flagged_count,
        flagged_share=source.flagged_share,
        precision=source.precision,
        saving=source.saving,
        low=source.low,
        high=source.high,
        standing=source.verdict,
        on_a_handful=source.is_small_sample,
    )


def convert_group_rates(source: GroupRates) -> segments.GroupRates:
    return segments.GroupRates(
        cases=source.case_count,
        flagged_share=source.flagged_share,
        flagged_ratio=source.flagged_ratio,
        flagged_ratio_low=source.flagged_ratio_low,
        flagged_ratio_high=source.flagged_ratio_high,
        spared_share=source.spared_share,
        spared_ratio=source.spared_ratio,
        spared_ratio_low=source.spared_ratio_low,
        spared_ratio_high=source.spared_ratio_high,
        recall=source.recall,
        false_positive_rate=source.false_positive_rate,
    )


def convert_fixed_threshold_comparison(
    source: FixedThresholdComparison,
) -> rules.FixedThresholdComparison:
    return rules.FixedThresholdComparison(
        threshold=source.threshold,
        best=convert_policy_summary(source.optimal_policy),
        best_outcome=convert_outcome(source.optimal_outcome),
        price=source.opportunity_cost,
    )


def convert_guardrail_result(source: ConstraintResult) -> rules.GuardrailResult:
    return rules.GuardrailResult(
        name=source.name,
        asked=source.required_level,
        level=source.observed_level,
        low=source.low,
        high=source.high,
        binds=source.is_binding,
        price=source.opportunity_cost,
    )


def convert_route(source: Route) -> rules.Route:
    return rules.Route(name=source.name, share=source.fraction, base_rate=source.base_rate)


def convert_review_value(source: ReviewValue) -> rules.ReviewValue:
    return rules.ReviewValue(
        worth=source.value,
        is_needed=source.is_required,
        routes=convert_all(convert_route, source.routes),
        pays_until=source.review_demand,
        step=source.step,
        step_is_a_person=source.is_step_configured,
        next_worth=source.increment_value,
    )


def convert_arm(source: ArmSummary) -> experiment.Arm:
    return experiment.Arm(
        cases=source.case_count, positives=source.positive_count, rate=source.rate
    )


def convert_effect_quintile(source: EffectQuintile) -> experiment.EffectQuintile:
    return experiment.EffectQuintile(change=source.effect, acted_on=source.is_targeted)


def convert_effect(source: TreatmentEffect) -> experiment.Effect:
    return experiment.Effect(
        whom=source.conclusion,
        prevents=source.prevents,
        treated=convert_arm(source.treated),
        control=convert_arm(source.control),
        average=source.average_effect,
        acted_on=source.targeted_effect,
        break_even=source.break_even_effect,
        pays_on_all=source.is_treat_all_profitable,
        bands=convert_all(convert_effect_quintile, source.quintiles),
        versus_likeliest=source.versus_response_model,
    )


def convert_holdout_size(source: HoldoutSize) -> follow_up.HoldoutSize:
    return follow_up.HoldoutSize(
        share=source.share,
        cases=source.case_count,
        periods=source.period_count,
        forgone=source.forgone_gain,
        advised=source.is_recommended,
        halving_periods=source.halving_period_count,
    )


def convert_difference(source: PairedDifference) -> ablation.Difference:
    return ablation.Difference(
        differences=source.differences,
        mean=source.mean,
        min=source.min,
        max=source.max,
        wins=source.wins,
        losses=source.losses,
        verdict=source.verdict,
        low=source.low,
        high=source.high,
        confirmed=source.confirmed,
    )


def convert_measurement(source: Measurement) -> MeasurementRecord:
    return MeasurementRecord(
        scores=source.scores,
        grain=source.granularity_variance,
        freedom=source.degrees_of_freedom,
        step=source.influence_scale,
        spread=source.block_influence,
        seed_weight=source.seed_variance_weight,
    )


def restore_measurement(record: Mapping[str, Any]) -> Measurement | None:
    """Invert `convert_measurement`. Return None if the registry `record` has no scores."""
    if "scores" not in record:
        return None
    return Measurement(
        scores=tuple(record["scores"]),
        granularity_variance=record["grain"],
        degrees_of_freedom=record["freedom"],
        influence_scale=record["step"],
        block_influence=tuple(record["spread"]),
        seed_variance_weight=record["seed_weight"],
    )
