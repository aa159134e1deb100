"""Page one of the decision report, which the email and the site index also show.

Each part is a list or a generator that a new feature extends with its sentence, figure or
assumption. The baseline table is built in `savings`, and the caveats in `caveats`.
"""

from collections.abc import Iterator

from cutline.analysis.inference.estimate import Range
from cutline.reporting.i18n.rounding import round_estimate, round_significant
from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Assumption, FigureNumber, Findings, KeyFigure, Summary

from . import SectionContext, effect
from .actions import describe_mix_value, iter_action_assumptions
from .caveats import list_caveats
from .instruction import format_headline, iter_small_print
from .rule_wording import describe_selection
from .rules.manual_review import round_review_count
from .rules.summary import describe_rule_values, iter_rule_assumptions

MIN_ACTIONS_PER_PERIOD = 0.95  # fewer actions per period are stated as a frequency
MIN_NEAR_TOTAL = 0.95  # from this share, a policy is said to act on nearly every case


def build_decision_summary(results: Findings, translator: Translator) -> Summary:
    context = SectionContext.from_findings(results)
    prices, data = (
        [(translator(f"term.{key}"), value) for key, value in terms]
        for terms in (
            iter_price_assumptions(context, translator),
            iter_data_assumptions(results, translator),
        )
    )
    summary = Summary(
        title=results.report.title or translator("title.decision"),
        headline=format_headline(context, translator),
        lead=join_sentences(
            *describe_expected_outcome(context, translator),
            *describe_rule_values(context, translator),
            describe_selection(
                context.rule_plan if context.actions else context.simple_rule, translator
            ),
        ),
        small_print=join_sentences(*iter_small_print(context, translator)),
        figures=list(iter_key_figures(context, translator)),
        figures_note=translator("summary.figures_note"),
        chart="gains" if has_gains_chart(context) else "policies",
        caveats=list_caveats(results, translator),
        assumptions=[
            Assumption(*term)
            for term in (
                *prices,
                *iter_action_assumptions(context, translator),
                *iter_rule_assumptions(context, translator),
                *data,
            )
        ],
    )
    if context.actions:
        return summary
    return effect.add_experiment_to_summary(summary, context, translator)


def has_gains_chart(context: SectionContext) -> bool:
    """Return whether the lead figure results from more hits than random selection. A ranking by
    expected value can gain with fewer hits.
    """
    return context.ledger[0].rival == "random" and context.recommendation.ranking == "score"


def describe_expected_outcome(context: SectionContext, translator: Translator) -> Iterator[str]:
    recommendation, terms = context.recommendation, context.terms
    if recommendation.policy == "nobody":
        yield translator("lead.nobody_fixed" if terms.fixed_cost else "lead.nobody")
        return
    if context.action_mix:
        yield describe_mix_value(context.action_mix, translator)
        return
    counts = (
        recommendation.for_period.flagged,
        recommendation.for_period.true_positives,
        terms.positives,
    )
    flagged_count, hits, positives = map(context.round_forecast, counts)
    if recommendation.review:
        yield translator(
            "lead.review",
            reviews=round_review_count(recommendation.review, context),
            n=flagged_count,
            hits=hits,
            all=positives,
        )
        return
    fills_count_capacity = (
        recommendation.fills_capacity and context.sliders.capacity.kind == "count"
    )
    key = (
        "everyone"
        if recommendation.policy == "everyone"
        else "counted"
        if fills_count_capacity
        else "rule"
    )
    if key != "everyone" and 0 < hits < 1 and positives < 10 and not terms.effect:
        key = "few"  # "0.3 of the 2.3 frauds" would read as a share
    if 0 < flagged_count < MIN_ACTIONS_PER_PERIOD:
        key = "rare"
    cases_per_action = round_significant(1 / (recommendation.flagged_share or 1), 2)
    shares = {"share": recommendation.flagged_share, "reached": recommendation.recall}
    yield translator(
        f"lead.{key}", n=flagged_count, hits=hits, all=positives, one_in=cases_per_action, **shares
    )
    if recommendation.policy == "capacity":
        if not context.rule_plan:  # a rule fitted without the limit would be wider
            yield describe_unconstrained_policy(context, translator)
    elif terms.budget:
        yield translator("lead.within_budget", budget=terms.budget)
    elif terms.limit:
        yield translator("lead.within_limit", limit=terms.limit)


def describe_unconstrained_policy(context: SectionContext, translator: Translator) -> str:
    recommendation, savings, share = (
        context.recommendation,
        context.savings,
        context.chosen.flagged_share,
    )
    is_price_threshold = recommendation.ranking == "score" and not context.terms.has_rules
    if is_price_threshold and share == 1 and recommendation.floor is None:
        return translator("lead.unlimited_everyone")
    if is_price_threshold and (share == 1 or (share >= MIN_NEAR_TOTAL and savings.adds_little)):
        return translator("lead.unlimited_nearly")
    if is_price_threshold and savings.adds_little:
        key = "little" if savings.versus_trivial.total > 0 else "loses"
        return translator(
            f"lead.unlimited_{key}", share=share, rival=translator(f"rival.{savings.trivial}")
        )
    key = "lead.unlimited" if recommendation.fills_capacity else "lead.limit_at_times"
    return translator(key, n=context.count_profitable_actions())


def iter_key_figures(context: SectionContext, translator: Translator) -> Iterator[KeyFigure]:
    """Yield the lead figure, its annual value, and then the recall or the unflagged share."""
    recommendation, comparison = context.recommendation, context.ledger[0]

    def build_figure(key: str, amount: Range, label: str) -> KeyFigure:
        interval_text = (
            translator("figure.likely", span=amount) if amount.low != amount.high else ""
        )
        return KeyFigure(
            key,
            label,
            translator.format_field(amount, "about"),
            interval_text,
            FigureNumber.from_estimate(amount),
        )

    if comparison.out_of_reach:  # the policy takes no action and every baseline exceeds capacity
        key = "net_gain" if context.uses_margin else "cost"
        amount = context.net_gain if context.uses_margin else recommendation.cost_range.for_period
        yield build_figure(key, amount, translator(f"figure.{key}"))
        return
    gain = comparison.plan_gains
    key = "figure.gained" if round_estimate(gain.for_period).total > 0 else "figure.not_gained"
    yield build_figure(
        f"versus_{comparison.rival}",
        gain.for_period,
        translator(key, rival=translator(f"rival.{comparison.rival}")),
    )
    if gain.per_year and context.terms.period != "year":
        yield build_figure("per_year", gain.per_year, translator("figure.per_year"))
    if translator.has_other_action and recommendation.rate_left is not None:
        share, rate = (
            translator.formats.format_percent(recommendation.left_share),
            translator("figure.rate_left", rate=recommendation.rate_left),
        )
        yield KeyFigure(
            "left_share",
            translator("figure.left_share"),
            share,
            rate,
            FigureNumber(recommendation.left_share, "percent"),
        )
    elif recommendation.recall and recommendation.policy != "everyone":
        value_recall_text = (
            translator("figure.money_reached", share=recommendation.value_recall)
            if has_varying_positive_value(context)
            else ""
        )
        share, number = (
            translator.formats.format_percent(recommendation.recall),
            FigureNumber(recommendation.recall, "percent"),
        )
        yield KeyFigure("reached", translator("figure.reached"), share, value_recall_text, number)


def has_varying_positive_value(context: SectionContext) -> bool:
    """Return whether value-weighted recall can differ from recall."""
    prices = context.terms.prices
    positive_value = prices.get("margin") or prices["false_negative"]
    return positive_value.varies and context.recommendation.value_recall is not None


def iter_price_assumptions(
    context: SectionContext, translator: Translator
) -> Iterator[tuple[str, str]]:
    terms, capacity_slider = context.terms, context.sliders.capacity
    for name, price in terms.prices.items():
        if price.given and not (context.actions and name == "action_cost"):
            yield name, translator("term.varies" if price.varies else "term.flat", x=price.mean)
    if terms.success_rate < 1 and not context.actions:
        yield "success_rate", translator.formats.format_exact_percent(terms.success_rate)
    if terms.fixed_cost:
        yield "fixed_cost", translator("term.amount", x=terms.fixed_cost)
    if terms.period:
        yield "volume", translator("term.volume_value", n=terms.cases)
    if terms.budget:
        yield "budget", translator("term.budget_value", x=terms.budget)
    elif capacity_slider.kind == "share":
        yield "limit", translator("sliders.share", n=capacity_slider.steps[capacity_slider.start])
    elif terms.limit:
        yield "limit", translator("term.limit_value", n=terms.limit)


def iter_data_assumptions(results: Findings, translator: Translator) -> Iterator[tuple[str, str]]:
    data = results.data
    if data.label and data.positive_values:
        values = [
            translator("quoted", text=value) if value else translator("term.blank")
            for value in data.positive_values
        ]
        yield (
            "outcome",
            translator(
                "term.outcome_value", column=data.label, values=translator.join_with_or(values)
            ),
        )
    is_frozen = any(check.code == "frozen_model" for check in results.checks)
    if is_frozen or not SectionContext.from_findings(results).model.training:
        yield "scores", translator("term.unseen")
    yield "review", translator.formats.format_date(results.report.review_date)
