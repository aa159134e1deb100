"""Manual review section: its total value and the marginal value of more capacity."""

from collections.abc import Iterator

from cutline.analysis.diagnostics.comparison import classify_difference
from cutline.reporting.i18n.rounding import round_estimate
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.policies import ReviewInterval
from cutline.schemas.rules import ReviewValue

from ...charts import IntervalChart, IntervalMark
from ...elements import Cell, Row, Section, Table
from .. import SectionContext
from ..savings import build_forecast_cell


def build_review_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    if not (review_value := context.desk):
        return
    if not (interval := context.recommendation.review):
        yield Section("desk", translator("desk.heading.idle"), [translator("desk.idle")])
        return
    gain, spend = review_value.worth.for_period, context.round_forecast(interval.spend)
    sentences = [
        translator("desk.spend", n=round_review_count(interval, context), spend=spend),
        translator("desk.needed" if review_value.is_needed else "desk.worth", worth=gain),
        describe_extra_reviews(review_value, interval, context, translator),
    ]
    interval_marks = [IntervalMark.from_estimate(translator("desk.today"), gain)]
    if review_value.next_worth:
        step_label, marginal_gain = (
            format_step_name(review_value, translator),
            review_value.next_worth.for_period,
        )
        key = "pays" if marginal_gain.low > 0 else "unsure"
        heading = translator(f"desk.heading.{key}", more=step_label, added=marginal_gain)
        interval_marks.append(
            IntervalMark.from_estimate(translator("desk.more", n=review_value.step), marginal_gain)
        )
    else:
        heading = translator(f"desk.heading.{get_review_verdict(review_value)}", worth=gain)
    rows = [
        Row({"desk": Cell(mark.label), "gain": Cell(mark.value, "money", mark.low, mark.high)})
        for mark in interval_marks
    ]
    tables = [
        build_worth_table(review_value, context, translator),
        build_route_table(review_value, context, translator),
        Table(translator("sheet.per"), rows, "desk", on_page=False),
    ]
    charts = (
        [IntervalChart("desk", translator("desk.chart"), "tick", interval_marks)]
        if review_value.next_worth
        else []
    )
    yield Section("desk", heading, sentences, charts, tables)


def round_review_count(interval: ReviewInterval, context: SectionContext) -> float:
    """Round the review count of `interval` as a forecast, unless it equals the review limit."""
    return (
        interval.limit
        if interval.limit and interval.limit == round(interval.cases)
        else context.round_forecast(interval.cases)
    )


def get_review_verdict(review_value: ReviewValue) -> str:
    """Return the policy's standing against the best policy without review, or "needed"."""
    return "needed" if review_value.is_needed else classify_difference(review_value.worth)


def format_step_name(review_value: ReviewValue, translator: Translator) -> str:
    return translator(
        "desk.person" if review_value.step_is_a_person else "desk.step", n=review_value.step
    )


def describe_extra_reviews(
    review_value: ReviewValue,
    interval: ReviewInterval,
    context: SectionContext,
    translator: Translator,
) -> str:
    if not review_value.next_worth:
        return translator("desk.room" if interval.limit else "desk.no_limit", n=interval.limit)
    profitable_count, marginal_gain = (
        context.round_forecast(review_value.pays_until),
        review_value.next_worth.for_period,
    )
    return translator(
        "desk.full", wanted=profitable_count, n=review_value.step, added=marginal_gain
    )


def build_worth_table(
    review_value: ReviewValue, context: SectionContext, translator: Translator
) -> Table:
    """Tabulate the two net gains whose difference is `review_value.worth`."""
    gain = review_value.worth.for_period
    baseline_key = "desk.without_rules" if review_value.is_needed else "desk.without"
    policy_cells = {
        "way": Cell(translator("savings.plan")),
        "net_gain": Cell(round_estimate(context.net_gain).total, "price"),
        "plan_gains": Cell(None, text=""),
    }
    baseline_cells = {
        "way": Cell(translator(baseline_key)),
        "net_gain": Cell(context.compute_baseline_net_gain(gain), "price"),
        "plan_gains": Cell.from_money_estimate(gain),
    }
    rows = [Row(policy_cells, marked=True), Row(baseline_cells)]
    return Table(translator("desk.worth_caption"), rows)


def build_route_table(
    review_value: ReviewValue, context: SectionContext, translator: Translator
) -> Table:
    rows = [
        Row(
            {
                "route": Cell(translator(f"desk.route.{route.name}")),
                "cases": build_forecast_cell(
                    route.share * context.terms.cases, "count", context, translator
                ),
                "route_share": Cell(route.share, "percent"),
                "base_rate": Cell(route.base_rate, "percent"),
            },
            marked=route.name == "review",
        )
        for route in review_value.routes
    ]
    return Table(translator("desk.caption"), rows, "routes")


def iter_summary_sentences(context: SectionContext, translator: Translator) -> Iterator[str]:
    if review_value := context.desk:
        key = get_review_verdict(review_value) if context.recommendation.review else "idle"
        # A positive gain means that review also beats the policy without guardrails.
        if key == "needed" and review_value.worth.low > 0:
            yield translator("desk.lead.ahead", worth=review_value.worth.for_period)
        yield translator(f"desk.lead.{key}", worth=review_value.worth.for_period)
