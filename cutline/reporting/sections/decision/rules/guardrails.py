"""Guardrail section: the test level and the cost of each metric constraint."""

from collections.abc import Iterator

from cutline.reporting.i18n.labels import convert_to_display_level, format_guardrail_labels
from cutline.reporting.i18n.rounding import round_estimate
from cutline.reporting.i18n.translator import Translator, capitalize_first
from cutline.schemas.findings import Findings
from cutline.schemas.outcomes import Outcome
from cutline.schemas.rules import GuardrailResult

from ...elements import Cell, Row, Section, Table
from .. import SectionContext


def build_guardrail_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    if not context.guardrails:
        return
    binding = [guardrail for guardrail in context.guardrails if guardrail.binds]
    statuses, guardrail_count = (
        {guardrail.status for guardrail in context.guardrails},
        len(context.guardrails),
    )
    if statuses != {"kept"}:
        heading = translator(
            f"guardrails.heading.{'broken' if 'broken' in statuses else 'near'}", n=guardrail_count
        )
    elif len(binding) == 1:
        key = "costs" if binding[0].price.low > 0 else "unclear"
        heading = translator(
            f"guardrails.heading.{key}", **build_message_facts(binding[0], translator)
        )
    else:
        heading = translator(
            f"guardrails.heading.{'bind' if binding else 'free'}", n=guardrail_count
        )
    sentences = [
        translator("guardrails.by_own_cut" if context.own_cut else "guardrails.margin"),
        "" if context.own_cut else translator("guardrails.price", n=guardrail_count),
        translator("guardrails.after_review") if context.recommendation.review else "",
    ]
    table = Table(
        translator("guardrails.caption"),
        [build_guardrail_row(guardrail, context, translator) for guardrail in context.guardrails],
        "guardrails",
        page_only=["gain_with", "gain_without"],
    )
    yield Section("guardrails", heading, sentences, tables=[table])


def build_message_facts(guardrail: GuardrailResult, translator: Translator) -> dict[str, object]:
    observed_level = (
        None
        if guardrail.level is None
        else convert_to_display_level(guardrail.name, guardrail.level, translator)
    )
    labels = format_guardrail_labels(guardrail.name, guardrail.asked, translator)
    return {
        **labels,
        "price": guardrail.price.for_period,
        "seen": observed_level and round(observed_level, 3),
    }


def build_guardrail_row(
    guardrail: GuardrailResult, context: SectionContext, translator: Translator
) -> Row:
    labels, level_cell = (
        format_guardrail_labels(guardrail.name, guardrail.asked, translator),
        Cell(None),
    )
    if guardrail.level is not None and guardrail.low is not None and guardrail.high is not None:
        observed_level = convert_to_display_level(guardrail.name, guardrail.level, translator)
        low, high = sorted(
            convert_to_display_level(guardrail.name, end, translator)
            for end in (guardrail.low, guardrail.high)
        )
        interval_text = translator("guardrails.range", low=round(low, 3), high=round(high, 3))
        level_cell = Cell(
            observed_level,
            "percent",
            low,
            high,
            translator.formats.format_exact_percent(round(observed_level, 3)),
            interval_text,
        )
    net_gain = round_estimate(context.net_gain).total
    price = round_estimate(guardrail.price.for_period).total if guardrail.binds else 0
    cells = {
        "guardrail": Cell(capitalize_first(labels["what"])),
        "asked": Cell(
            convert_to_display_level(guardrail.name, guardrail.asked, translator),
            "percent",
            text=labels["bound"],
        ),
        "level_on_test": level_cell,
        "gain_with": Cell(net_gain, "price"),
        "gain_without": Cell(round(net_gain + price, 9), "price"),
        "guardrail_costs": Cell.from_money_estimate(guardrail.price.for_period)
        if guardrail.binds
        else Cell(0, "money"),
    }
    return Row(cells, tag=None if guardrail.status == "kept" else guardrail.status)


def iter_summary_sentences(context: SectionContext, translator: Translator) -> Iterator[str]:
    """Yield the cost of each binding guardrail that is not violated."""
    for guardrail in context.guardrails:
        if guardrail.binds and guardrail.status != "broken":
            key = "costs" if guardrail.price.low > 0 else "unclear"
            yield translator(f"guardrails.lead.{key}", **build_message_facts(guardrail, translator))


def list_violation_caveats(results: Findings, translator: Translator) -> list[str]:
    violated = (
        guardrail
        for guardrail in SectionContext.from_findings(results).guardrails
        if guardrail.status == "broken"
    )
    return [
        translator("guardrails.caveat.broken", **build_message_facts(guardrail, translator))
        for guardrail in violated
    ]


def list_near_violation_caveats(results: Findings, translator: Translator) -> list[str]:
    near_violations = (
        guardrail
        for guardrail in SectionContext.from_findings(results).guardrails
        if guardrail.status == "near"
    )
    return [
        translator("guardrails.caveat.near", **build_message_facts(guardrail, translator))
        for guardrail in near_violations
    ]


def get_violation_tag(outcome: Outcome, context: SectionContext) -> str | None:
    """Return "breaks" if `outcome` violates a guardrail on the test split, else None."""
    is_violated = any(
        guardrail.is_violated_by(outcome, context.test.cases) for guardrail in context.guardrails
    )
    return "breaks" if is_violated else None
