"""Sentences and assumptions that business rules add to page one."""

from collections.abc import Iterator

from cutline.reporting.i18n.labels import format_guardrail_labels
from cutline.reporting.i18n.translator import Translator, capitalize_first

from .. import SectionContext
from . import fixed_threshold, guardrails, manual_review


def describe_rule_values(context: SectionContext, translator: Translator) -> Iterator[str]:
    for module in (fixed_threshold, manual_review, guardrails):
        yield from module.iter_summary_sentences(context, translator)


def iter_rule_assumptions(
    context: SectionContext, translator: Translator
) -> Iterator[tuple[str, str]]:
    """Yield a (label, value) pair per rule, for the assumptions on page one."""
    terms = context.terms
    for guardrail in context.guardrails:
        labels = format_guardrail_labels(guardrail.name, guardrail.asked, translator)
        yield capitalize_first(labels["what"]), labels["bound"]
    if terms.review_cost is not None:
        facts = {"cost": terms.review_cost, "accuracy": terms.review_accuracy}
        yield translator("desk.term.review"), translator("desk.term.review_value", **facts)
    if terms.review_limit:
        yield (
            translator("desk.term.limit"),
            translator("desk.term.limit_value", n=terms.review_limit),
        )
