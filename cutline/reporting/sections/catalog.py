"""Section and chart builders, keyed by the names that templates use."""

from collections.abc import Callable, Iterable

from cutline.errors import suggest_name
from cutline.localization import get_text
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Findings, Results, Summary

from . import ablation, appendix, trained_model
from .charts import Chart
from .decision import (
    SectionContext,
    actions,
    backtest,
    capacity,
    effect,
    models,
    optimism,
    prices,
    quality,
    returns,
    savings,
    segments,
    simple_rule,
    summary,
    threshold,
    value,
)
from .decision.rules import fixed_threshold, guardrails, manual_review, protected_groups
from .elements import Section
from .follow_up import attribution, follow_up_summary, holdout

type SectionBuilder = Callable[[Results, Translator], Iterable[Section]]

# The keys of these tables are the template interface. Their order is that of the workbook's sheets.
DECISION_SECTIONS: frozendict[str, Callable[[SectionContext, Translator], Iterable[Section]]] = (
    frozendict(
        threshold=threshold.build_threshold_sections,
        savings=savings.build_savings_sections,
        effect=effect.build_effect_sections,
        capacity=capacity.build_capacity_sections,
        returns=returns.build_return_sections,
        value=value.build_value_sections,
        models=models.build_model_sections,
        simple_rule=simple_rule.build_rule_sections,
        own_cut=fixed_threshold.build_fixed_threshold_sections,
        guardrails=guardrails.build_guardrail_sections,
        desk=manual_review.build_review_sections,
        groups=protected_groups.build_group_sections,
        actions=actions.build_action_sections,
        backtest=backtest.build_backtest_sections,
        segments=segments.build_segment_sections,
        prices=prices.build_price_sections,
        optimism=optimism.build_optimism_sections,
        quality=quality.build_quality_sections,
    )
)
# Each builder runs only if its predicate returns a truthy value.
OPTIONAL_SECTIONS: frozendict[str, tuple[Callable[[Results], object], SectionBuilder]] = frozendict(
    drivers=(lambda results: results.drivers, trained_model.build_driver_sections),
    holdout=(lambda results: results.holdout, holdout.build_holdout_sections),
    follow_up=(lambda results: results.follow_up, attribution.build_follow_up_sections),
    ablation=(lambda results: results.ablation, ablation.build_ablation_sections),
)
APPENDIX_SECTIONS: frozendict[str, Callable[[Results, Translator], Section]] = frozendict(
    checks=appendix.build_checks_section,
    method=appendix.build_method_section,
    provenance=appendix.build_provenance_section,
)
SECTION_NAMES = (*DECISION_SECTIONS, *OPTIONAL_SECTIONS, *APPENDIX_SECTIONS)
CHARTS: frozendict[str, Callable[..., Chart]] = frozendict(
    policies=savings.build_policy_chart,
    cost=threshold.build_cost_chart,
    savings=savings.build_savings_chart,
    effect=effect.build_effect_chart,
    gains=capacity.build_gains_chart,
    deciles=quality.build_decile_chart,
    tiers=quality.build_hit_rate_chart,
    segments=segments.build_segment_chart,
    backtest=backtest.build_backtest_chart,
    sensitivity=prices.build_sensitivity_chart,
    optimism=optimism.build_optimism_chart,
    calibration=quality.build_calibration_chart,
    differences=ablation.build_differences_chart,
    queue=ablation.build_queue_chart,
    promise=follow_up_summary.build_forecast_chart,
)


def build_summary(results: Findings, translator: Translator) -> Summary:
    if results.follow_up:
        return follow_up_summary.build_follow_up_summary(results, translator)
    if results.decision:
        return summary.build_decision_summary(results, translator)
    return ablation.build_ablation_summary(results, translator)


def build_sections_by_name(results: Results, translator: Translator) -> dict[str, list[Section]]:
    """Build every section that applies to `results`, keyed by template name."""
    sections_by_key: dict[str, Iterable[Section]] = {}
    if results.decision:
        context = SectionContext.from_findings(results)
        sections_by_key |= {
            name: build(context, translator) for name, build in DECISION_SECTIONS.items()
        }
    for name, (is_applicable, build_sections) in OPTIONAL_SECTIONS.items():
        if is_applicable(results):
            sections_by_key[name] = build_sections(results, translator)
    sections_by_key |= {
        name: [build(results, translator)] for name, build in APPENDIX_SECTIONS.items()
    }
    has_effect = bool(results.decision and results.decision.effect)
    if has_effect or translator.is_continuous:
        sections_by_key = {
            name: [
                effect.adapt_table_columns(section, translator, has_effect=has_effect)
                for section in named_sections
            ]
            for name, named_sections in sections_by_key.items()
        }
    if results.decision and results.decision.actions:
        sections_by_key |= dict.fromkeys(actions.SINGLE_ACTION_SECTIONS, ())
    return {name: list(sections) for name, sections in sections_by_key.items()}


def build_chart(name: str, results: Findings, translator: Translator, *indexes: int) -> Chart:
    if name not in CHARTS:
        raise LookupError(get_text(t'unknown chart name "{name}". {suggest_name(name, CHARTS)}'))
    chart_input = (
        results
        if name in ("differences", "queue", "promise")
        else SectionContext.from_findings(results)
    )
    return CHARTS[name](chart_input, translator, *indexes)
