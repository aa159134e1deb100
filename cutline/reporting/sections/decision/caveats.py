"""Data-specific caveats for page one."""

from collections.abc import Callable, Iterable, Iterator

from cutline.analysis.evaluation.evaluation import MIN_EFFECTIVE_SAMPLE_SIZE
from cutline.reporting.i18n.labels import format_segment_name
from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Findings

from . import SectionContext
from .backtest import format_losing_periods, format_period, get_retraining_subject
from .models import format_model_name
from .rules.guardrails import get_violation_tag, list_near_violation_caveats, list_violation_caveats
from .rules.protected_groups import iter_disparity_caveats

type CaveatSource = Callable[[Findings, Translator], Iterable[str]]

MAX_CAVEATS = 3  # more would push the assumptions off the page
MINOR_CHECK_CODES = (
    "prices_reveal_label",
    "drift_over_time",
    "drift_in_file_order",
    "dominant_feature",
)


def list_caveats(results: Findings, translator: Translator) -> list[str]:
    """Return up to MAX_CAVEATS distinct caveats, most severe first. Register new kinds in
    `sources`.
    """
    sources: list[CaveatSource] = [
        iter_sample_size_caveats,
        iter_disparity_caveats,
        list_violation_caveats,
        iter_policy_caveats,
        list_serious_check_messages,
        iter_backtest_caveats,
        list_near_violation_caveats,
        iter_baseline_caveats,
        iter_segment_loss_caveats,
        list_minor_check_messages,
    ]
    sentences = (sentence for source in sources for sentence in source(results, translator))
    return list(dict.fromkeys(sentences))[:MAX_CAVEATS]


def iter_backtest_caveats(results: Findings, translator: Translator) -> Iterator[str]:
    context = SectionContext.from_findings(results)
    if not (backtest := context.backtest):
        return
    if advised := next((each for each in backtest.retraining if each.advised), None):
        every = translator(f"backtest.every.{backtest.period}", n=advised.interval)
        yield translator(
            "retraining.caveat",
            advice=translator(f"retraining.{get_retraining_subject(context)}.pays", every=every),
            gain=advised.versus_never.for_period,
            per=translator(f"per.{backtest.period}"),
        )
    if backtest.losing_count:
        worst = backtest.worst_period
        yield translator(
            "backtest.caveat",
            losses=format_losing_periods(backtest, translator),
            period=format_period(worst, translator),
            amount=-worst.net_gain,
        )


def iter_sample_size_caveats(results: Findings, translator: Translator) -> Iterator[str]:
    context = SectionContext.from_findings(results)
    row_count = round(context.recommendation.test_rows)
    few_rows_text = (
        translator("caveat.handful", n=row_count)
        if 0 < row_count < MIN_EFFECTIVE_SAMPLE_SIZE
        else ""
    )
    if any(check.code == "small_test" for check in results.checks):
        yield join_sentences(translator("caveat.small_test", **vars(context.test)), few_rows_text)
    elif few_rows_text:
        yield few_rows_text


def iter_policy_caveats(results: Findings, translator: Translator) -> Iterator[str]:
    context = SectionContext.from_findings(results)
    recommendation, savings, returns = (
        context.recommendation,
        context.recommendation.savings,
        context.returns,
    )
    review = recommendation.review
    if returns and returns.net_gain < 0 < savings.versus_nobody.total:
        yield translator("caveat.no_profit", loss=context.round_forecast(-returns.net_gain))
    if recommendation.policy == "capacity":
        if context.net_gain.total < 0:  # the gain over random selection may still be positive
            yield translator("caveat.lost_on_test", loss=context.net_gain.scale_by(-1))
        elif context.net_gain.low <= 0:
            yield translator("caveat.may_not_pay")
        if context.focus_row.low <= 0:
            yield translator("caveat.ranking_unproven")
        if (
            recommendation.tied > max(0.1 * recommendation.flagged, 5)
            and not recommendation.keeps_yes_no_rule
        ):
            yield translator(
                "caveat.tied" if recommendation.ranking == "score" else "caveat.tied_value"
            )
    elif savings.adds_little and not (review and review.short_of_places):
        yield describe_low_added_value(context, translator)


def describe_low_added_value(context: SectionContext, translator: Translator) -> str:
    recommendation, trivial, row = (
        context.recommendation,
        context.recommendation.savings.trivial,
        context.focus_row,
    )
    text = translator(
        "caveat.no_rule" if recommendation.policy in ("everyone", "nobody") else "caveat.little",
        rival=translator(f"rival.{trivial}"),
    )
    for comparison in context.ledger:
        if comparison.rival == trivial and comparison.plan_gains.total < 0:
            baseline_name = translator(f"rival.{trivial}")
            baseline_name = (
                translator("chart.out_of_reach", name=baseline_name)
                if comparison.out_of_reach
                else baseline_name
            )
            text = translator(
                "caveat.loses",
                rival=baseline_name,
                loss=comparison.plan_gains.for_period.scale_by(-1),
            )
            text = join_sentences(
                text,
                translator("guardrails.rival_breaks")
                if get_violation_tag(comparison, context)
                else "",
            )
    if recommendation.policy == "nobody" or context.terms.has_rules or row.low <= 0 or not row.pays:
        return text
    gain = row.for_period.gain_over_random
    return join_sentences(text, translator("caveat.see_capacity", n=row.capacity, value=gain))


def list_serious_check_messages(results: Findings, _: Translator) -> list[str]:
    return [
        check.message for check in results.checks if check.serious and check.code != "small_test"
    ]


def iter_baseline_caveats(results: Findings, translator: Translator) -> Iterator[str]:
    context = SectionContext.from_findings(results)
    for model in context.models:
        if model.winner_is == "behind":
            yield translator(
                "caveat.model_behind", name=format_model_name(model, context, translator)
            )
        elif model.winner_is == "too_close" and model.current:
            yield translator("caveat.model_too_close")
    for comparison in context.ledger:
        if (
            comparison.rival == "default"
            and comparison.plan_gains.high < 0
            and not comparison.out_of_reach
        ):
            yield translator("caveat.default_better")


def iter_segment_loss_caveats(results: Findings, translator: Translator) -> Iterator[str]:
    for breakdown in SectionContext.from_findings(results).segments:
        if names := [
            format_segment_name(row, translator)
            for row in breakdown.rows
            if row.standing == "behind"
        ]:
            breakdown_name = translator(f"segments.by_{breakdown.kind}", column=breakdown.column)
            yield translator(
                "caveat.loses_in",
                by=breakdown_name,
                names=names,
                rival=translator(f"rival.{breakdown.rival}"),
            )


def list_minor_check_messages(results: Findings, _: Translator) -> list[str]:
    return [
        check.message
        for code in MINOR_CHECK_CODES
        for check in results.checks
        if check.code == code
    ]
