"""Page one of the follow-up report, which the email and the site also show."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from cutline.analysis.inference.estimate import Range
from cutline.localization import get_text
from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Assumption, FigureNumber, Findings, KeyFigure, Summary
from cutline.schemas.follow_up import FollowUpFindings

from ..charts import IntervalChart, IntervalMark
from . import count_recent_periods, describe_priced_cases, get_follow_up, has_unpriced_reviews

LEAD_CHECK_CODES = ("gain_fell", "gain_loses")
# Checks that affect the interpretation of the figures but not staleness, most severe first.
CAVEAT_CODES = (
    *("only_positives", "needs_holdout", "cost_unknown", "unresolved", "immature"),
    "label_delay_without_dates",
    *("reviews_unpriced", "guardrail_near", "guardrail_unseen", "reviews_told", "reviews_assumed"),
    *("unknown_unevenly", "holdout_unused", "arms_unused", "inconclusive_holdout_hits"),
    *("inconclusive_holdout_prevented", "basis_hits", "basis_prevented"),
    *("unknown", "reviews_unknown", "unmatched", "skipped", "unchosen", "weighted"),
)
MAX_CAVEATS = 4
MAX_WAIT_PERIODS = 24  # the decision is reviewed well before a longer wait ends
VOLUME_TOLERANCE = 0.15  # relative difference from the planned actions that the lead mentions


def build_follow_up_summary(results: Findings, translator: Translator) -> Summary:
    follow_up, report = get_follow_up(results), results.report
    messages_by_code = {check.code: check.message for check in results.checks}
    alerts = [
        check.message
        for check in results.checks
        if check.serious and check.code not in LEAD_CHECK_CODES
    ]
    # If possibly no case was acted on, the amount is not described as a gain.
    untreated_message = messages_by_code.pop("read_as_untouched", "")
    vanished_message = messages_by_code.get("positives_vanished", "")
    if follow_up.rate_cap:  # the lead states it, so neither an alert nor a caveat repeats it
        cap_message = next(
            check.message
            for check in reversed(results.checks)
            if check.code == f"guardrail_{follow_up.rate_cap.status}"
            and follow_up.rate_cap.label in check.message
        )
    else:
        cap_message = ""
    alerts = [message for message in alerts if message != cap_message]
    caveats = [messages_by_code[code] for code in CAVEAT_CODES if code in messages_by_code]
    next_step_key = select_next_step_key(follow_up, messages_by_code)
    headline_key = select_headline_key(follow_up, next_step_key, untreated_message)
    in_sample_message = messages_by_code.get("in_sample", "")
    if in_sample_message and not follow_up.stale:  # in-sample figures cannot confirm the policy
        headline_key = next_step_key = "in_sample"
    facts = {
        "assumed": follow_up.assumed_success_rate,
        "rate": follow_up.suggested_success_rate,
        "bounds": follow_up.implied_success_rate,
        "n": follow_up.wait_periods or 0,
    }
    terms = {
        "decided": translator.formats.format_date(follow_up.decided),
        "review": translator.formats.format_date(report.review_date),
    }
    if follow_up.assumed_success_rate < 1:
        terms["assumed_success"] = translator.formats.format_exact_percent(
            follow_up.assumed_success_rate
        )
    return Summary(
        title=translator("earned.title_of", title=report.title)
        if report.title
        else translator("earned.title"),
        headline=translator(
            f"earned.do.{headline_key}",
            what=follow_up.rate_cap.label if follow_up.rate_cap else "",
            **facts,
        ),
        lead=join_sentences(
            cap_message,
            *describe_outcome(follow_up, translator, in_sample_message or untreated_message),
            vanished_message,
            *alerts[:2],
        ),
        small_print=translator(f"earned.next.{next_step_key}", **facts),
        figures=list(iter_key_figures(follow_up, translator)),
        figures_note=translator("summary.figures_note") if follow_up.earned else "",
        chart="promise" if follow_up.earned else None,
        caveats=[text for text in (*alerts[2:], *caveats) if text != cap_message][:MAX_CAVEATS],
        assumptions=[Assumption(translator(f"term.{key}"), value) for key, value in terms.items()],
    )


def select_next_step_key(follow_up: FollowUpFindings, check_codes: Collection[str]) -> str:
    """Return the message key of the next step, which names only what `check_codes` show to have
    changed."""
    match follow_up.next_step:
        case "verify_outcomes":
            return "verify_outcomes" if "positives_vanished" in check_codes else "record_outcomes"
        case "wait":
            return "wait" if (follow_up.wait_periods or 0) <= MAX_WAIT_PERIODS else "wait_too_long"
        case "change_success_rate":
            return "change_success_rate"
        case "rebuild" if "price" in check_codes:
            return "recut_prices"
        case "rebuild" if follow_up.fell and follow_up.cause in ("amounts", "reviewers"):
            return f"recut_{follow_up.cause}"
        case "rebuild" if "prevented" in (follow_up.basis or "") or follow_up.counts.held:
            return "recut_prevented"  # labels that the action changed would bias the next build
    return follow_up.advice


def select_headline_key(
    follow_up: FollowUpFindings, next_step_key: str, untreated_message: str
) -> str:
    """Return the headline's message key. Without an alert, success requires a significant gain, and
    is unconditional only if a holdout measured it.
    """
    if next_step_key in ("verify_outcomes", "record_outcomes", "change_success_rate"):
        return next_step_key
    rate_cap = follow_up.rate_cap
    if rate_cap and rate_cap.status == "broken" and follow_up.advice == "recut":
        return "cap_broken"
    if follow_up.advice == "stop" and follow_up.earned and follow_up.earned.high >= 0:
        return "stop_unclear"  # the shortfall is significant, but the loss is not
    if follow_up.advice != "keep":
        return follow_up.advice
    if rate_cap and not (follow_up.earned and follow_up.earned.high < 0):
        return f"cap_{rate_cap.status}"
    if has_unpriced_reviews(follow_up.counts):  # the gain of the complete policy is unknown
        return "keep_for_now"
    if follow_up.earned and follow_up.earned.high < 0:
        return "keep_at_a_loss" if (follow_up.page_one or 0) < 0 else "keep_one_more"
    if untreated_message or not (follow_up.earned and follow_up.earned.low > 0):
        return "keep_for_now"
    return "keep" if follow_up.measured_by == "holdout" else "keep_if"


def describe_outcome(
    follow_up: FollowUpFindings, translator: Translator, verdict_override: str
) -> Iterator[str]:
    """Yield the realized gain and its verdict, which a nonempty `verdict_override` replaces."""
    if not (follow_up.earned and follow_up.promised):
        yield verdict_override
        if not follow_up.rate_cap:
            yield translator("earned.lead.unknown")
        return
    source_key = "listed" if follow_up.listed else "unlisted"
    yield translator(
        f"earned.lead.{source_key}",
        priced=describe_priced_cases(follow_up.counts, translator),
        **vars(follow_up),
    )
    planned_count, action_count = follow_up.planned_actions, follow_up.counts.acted
    if planned_count and abs(action_count / planned_count - 1) > VOLUME_TOLERANCE:
        key = "volume_held" if follow_up.counts.held and action_count < planned_count else "volume"
        facts = {"n": action_count, "planned": round(planned_count), "held": follow_up.counts.held}
        yield translator(f"earned.lead.{key}", **facts)
    evidence = follow_up.evidence
    is_recent = bool(count_recent_periods(follow_up))
    if follow_up.counts.unresolved:
        yield translator("earned.lead.unresolved", n=follow_up.counts.unresolved)
    if verdict_override:
        yield verdict_override
    elif evidence and (follow_up.fell or is_recent):
        if is_recent:
            yield translator("earned.lead.recent", n=evidence.period_count, **vars(evidence))
        shortfall = Range(
            -evidence.difference.total, -evidence.difference.high, -evidence.difference.low
        )
        key = "fell" if follow_up.fell else "loss"
        yield translator(f"earned.lead.{key}", shortfall=shortfall)
    elif follow_up.earned.high < 0:
        yield translator("earned.lead.loss")
    elif follow_up.earned.low <= 0:
        yield translator("earned.lead.too_early")
    elif not (follow_up.stale or follow_up.counts.unresolved):
        is_inconclusive = evidence and evidence.difference.total < 0 < evidence.difference.high
        key = "within_chance" if is_inconclusive else "holds"
        yield translator(f"earned.lead.{key}", difference=evidence and evidence.difference)
    if follow_up.cause and follow_up.stale and (follow_up.fell or follow_up.earned.high < 0):
        yield translator(f"earned.cause.{follow_up.cause}")


def iter_key_figures(follow_up: FollowUpFindings, translator: Translator) -> Iterator[KeyFigure]:
    def build_figure(key: str, amount: Range) -> KeyFigure:
        value_text, interval_text = (
            translator.format_field(amount, "about"),
            translator("figure.likely", span=amount),
        )
        return KeyFigure(
            key,
            translator(f"earned.figure.{key}", n=len(follow_up.periods)),
            value_text,
            interval_text,
            FigureNumber.from_estimate(amount),
        )

    if rate_cap := follow_up.rate_cap:
        yield KeyFigure(
            "rate_left",
            translator("earned.figure.rate_left", what=rate_cap.label, cap=rate_cap.cap),
            translator.formats.format_exact_percent(rate_cap.rate.total),
            translator("earned.figure.exact_rate_range", **vars(rate_cap.rate)),
            FigureNumber.from_estimate(rate_cap.rate, "percent"),
        )
    if not (follow_up.earned and follow_up.promised):
        case_count_text = translator.formats.format_count(follow_up.counts.cases)
        yield KeyFigure(
            "cases",
            translator("earned.figure.cases"),
            case_count_text,
            "",
            FigureNumber(follow_up.counts.cases, "count"),
        )
        return
    earned_key = "earned" if follow_up.listed else "would_earn"
    for name, amount in get_compared_amounts(follow_up).items():
        if name == "earned" and has_unpriced_reviews(follow_up.counts):
            yield replace(
                build_figure(earned_key, amount), label=translator("earned.figure.without_reviews")
            )
        else:
            yield build_figure(earned_key if name == "earned" else name, amount)
    # The holdout's cumulative rate is shown only if it is the one that the verdict used.
    rate, recent_count = follow_up.implied_success_rate, count_recent_periods(follow_up)
    if not (rate or recent_count) and follow_up.measured_by == "holdout":
        rate = follow_up.success_rate
    if rate:
        label = translator(
            f"earned.figure.{'recent_success_rate' if recent_count else 'success_rate'}",
            assumed=follow_up.assumed_success_rate,
            n=recent_count,
        )
        interval_text = translator("earned.figure.rate_range", **vars(rate))
        number = FigureNumber.from_estimate(rate, "percent")
        yield KeyFigure(
            "success_rate",
            label,
            translator.formats.format_percent(rate.total),
            interval_text,
            number,
        )


def get_compared_amounts(follow_up: FollowUpFindings) -> dict[str, Range]:
    """Return the realized gain and then the forecast gain, by message key."""
    assert follow_up.earned and follow_up.promised
    return {"earned": follow_up.earned, "promised": follow_up.promised}


def build_forecast_chart(results: Findings, translator: Translator) -> IntervalChart:
    follow_up = get_follow_up(results)
    if not (follow_up.promised and follow_up.earned):
        raise LookupError(
            get_text(t'chart "promise" requires follow_up.earned and follow_up.promised')
        )
    intervals = [
        replace(
            IntervalMark.from_estimate(translator(f"earned.chart.{name}"), amount),
            marked=name != "promised",
        )
        for name, amount in sorted(
            get_compared_amounts(follow_up).items(), key=lambda item: item[0] != "promised"
        )
    ]
    return IntervalChart(
        "promise", translator("earned.chart.title"), "tick", intervals, row_height=0.4
    )
