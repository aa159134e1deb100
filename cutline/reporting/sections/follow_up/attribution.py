"""Follow-up sections: forecast gap attribution, treatment effect and case counts."""

from collections.abc import Iterator

from cutline.reporting.i18n.rounding import compute_rounding_step, round_components, round_to_step
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Findings
from cutline.schemas.follow_up import FollowUpFindings

from ..charts import Bar, BarChart
from ..elements import Cell, Row, Section, Table
from . import count_recent_periods, describe_priced_cases, get_follow_up, has_unpriced_reviews
from .periods import build_period_section

CASE_COUNT_FIELDS = (
    *("cases", "chosen", "skipped", "unchosen", "immature", "unknown", "priced"),
    *("reviewed", "reviews_priced", "held", "unmatched"),
)


def build_follow_up_sections(results: Findings, translator: Translator) -> Iterator[Section]:
    follow_up = get_follow_up(results)
    if len(follow_up.periods) > 1 and follow_up.earned:
        yield build_period_section(follow_up, translator)
    if follow_up.promise_gap:
        yield build_gap_section(follow_up, translator)
    if follow_up.measured_by == "holdout" or follow_up.success_rate:
        yield build_effect_section(follow_up, translator)
    if follow_up.counts.cases:
        yield build_case_count_section(follow_up, translator)


def build_gap_section(follow_up: FollowUpFindings, translator: Translator) -> Section:
    assert follow_up.earned and follow_up.promised and follow_up.evidence
    promised, evidence = follow_up.promised.total, follow_up.evidence
    rounding_step, format_price = (
        compute_rounding_step(follow_up.earned.low, follow_up.earned.high),
        translator.formats.format_price,
    )

    def build_row(key: str, amount: float, displayed: float) -> Row:
        cell = Cell(amount, "money", text=format_price(displayed))
        cells = {"step": Cell(translator(f"earned.step.{key}")), "net_amount": cell}
        return Row(cells, marked=key == "earned")

    components = [
        component
        for component in follow_up.promise_gap
        if abs(component.amount) >= rounding_step / 2
    ]
    start, end = (
        round_to_step(amount.total, compute_rounding_step(amount.low, amount.high))
        for amount in (follow_up.promised, follow_up.earned)
    )
    # The first and last rows equal page one's figures, so the steps need the finer rounding.
    finest_step = min(
        rounding_step, compute_rounding_step(follow_up.promised.low, follow_up.promised.high)
    )
    displayed = round_components(
        end - start, [component.amount for component in components], finest_step
    )
    rows = [
        build_row("promised", promised, start),
        *(
            build_row(component.cause, component.amount, rounded_amount)
            for component, rounded_amount in zip(components, displayed, strict=True)
        ),
        build_row("earned", follow_up.earned.total, end),
    ]
    # The gain of actions without a final outcome is unknown, so it is not a shortfall.
    unknown_amount = sum(
        component.amount for component in follow_up.promise_gap if component.cause == "unknown"
    )
    expected_gain, causes = (
        promised + unknown_amount,
        [component for component in components if component.cause != "unknown"],
    )
    difference = follow_up.earned.total - expected_gain
    is_cumulative = not count_recent_periods(follow_up)
    is_significant = is_cumulative and not evidence.difference.low <= 0 <= evidence.difference.high
    if abs(unknown_amount) > max(abs(difference), rounding_step):
        heading = translator("earned.gap.unknown")
    elif causes and is_significant:
        largest = (min if difference < 0 else max)(causes, key=lambda component: component.amount)
        key = "short" if difference < 0 else "over"
        cause = translator(f"earned.because.{largest.cause}")
        gap_amount = sum(
            rounded_amount
            for component, rounded_amount in zip(components, displayed, strict=True)
            if component in causes
        )
        heading = translator(f"earned.gap.{key}", gap=abs(gap_amount), cause=cause)
    else:
        key = "within" if is_cumulative else "recent"
        heading = translator(f"earned.gap.{key}", n=evidence.period_count)
    sentences = [translator("earned.gap.how")]
    if not is_cumulative:
        sentences.append(translator("earned.gap.all_periods", n=len(follow_up.periods)))
    elif not unknown_amount:
        sentences.append(translator("earned.gap.range", difference=evidence.difference))
    bars = [
        Bar(
            translator(f"earned.step.{component.cause}"),
            component.amount,
            format_price(rounded_amount),
        )
        for component, rounded_amount in zip(components, displayed, strict=True)
    ]
    charts = (
        [BarChart("gap", translator("earned.gap.chart"), bars)]
        if len(bars) > 1 and is_significant
        else []
    )
    table = Table(translator("earned.gap.caption"), rows, "gap")
    return Section("gap", heading, sentences, charts, [table])


def build_effect_section(follow_up: FollowUpFindings, translator: Translator) -> Section:
    counts, rate, assumed_rate = (
        follow_up.counts,
        follow_up.success_rate,
        follow_up.assumed_success_rate,
    )
    arms = {
        "acted": (counts.chosen_known, counts.chosen_positives),
        "held": (counts.held_known, counts.held_positives),
    }
    rows = [
        Row(
            {
                "side": Cell(translator(f"earned.side.{name}")),
                "known_cases": Cell(known_count, "count"),
                "positives_seen": Cell(positive_count, "count"),
                "positive_rate": Cell(positive_count / known_count, "percent"),
            }
        )
        for name, (known_count, positive_count) in arms.items()
    ]
    heading, sentences = translator("earned.effect.plain"), [translator("earned.effect.how")]
    is_measured_by_holdout = follow_up.measured_by == "holdout"
    if rate:
        key = "unproven" if is_measured_by_holdout else "inconclusive"
        key = "works" if rate.low > 0 else "harms" if rate.high < 0 else key
        heading = translator(f"earned.effect.{key}", rate=rate.total, assumed=assumed_rate)
        sentences.append(translator("earned.effect.line", n=len(follow_up.periods), **vars(rate)))
        if rate.low < 0:
            sentences.append(translator("earned.effect.negative"))
    if follow_up.implied_success_rate and (recent_count := count_recent_periods(follow_up)):
        sentences.append(translator("earned.effect.recent", n=recent_count))
    elif follow_up.implied_success_rate and not is_measured_by_holdout:
        sentences.append(translator("earned.effect.other_estimate"))
    table = Table(translator("earned.effect.caption"), rows, "holdout")
    return Section("success", heading, sentences, tables=[table])


def build_case_count_section(follow_up: FollowUpFindings, translator: Translator) -> Section:
    counts = follow_up.counts
    rows = [
        Row(
            {
                "which_cases": Cell(translator(f"earned.count.{name}")),
                "case_count": Cell(count, "count"),
            }
        )
        for name in CASE_COUNT_FIELDS
        if (count := getattr(counts, name))
    ]
    key = "none" if not follow_up.earned else "all" if counts.priced == counts.acted else "some"
    if key == "all" and counts.unresolved:
        key = "unresolved"
    if follow_up.earned and counts.reviewed:
        key = "without_reviews" if has_unpriced_reviews(counts) else "with_reviews"
    priced = describe_priced_cases(counts, translator)
    heading = translator(f"earned.cases.{key}", n=counts.priced, of=counts.acted, priced=priced)
    sentences = [translator("earned.cases.listed" if follow_up.listed else "earned.cases.unlisted")]
    table = Table(translator("earned.cases.caption"), rows, "case_counts")
    return Section("case_counts", heading, sentences, tables=[table])
