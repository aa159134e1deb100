"""Section comparing the ranking by score with the ranking by expected value."""

from collections.abc import Iterator

from cutline.reporting.i18n.translator import Translator

from ..elements import Section
from . import SectionContext
from .models import build_comparison_table


def build_value_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    if alternative := next((row for row in context.rankings if not row.winner), None):
        winner = "score" if context.recommendation.ranking == "score" else "expected_value"
        key = f"value.heading.{winner}.{alternative.winner_is}"
        heading = translator(
            key, saving=alternative.winner_saves and alternative.winner_saves.for_period
        )
        table = build_comparison_table(context.rankings, "ranking", context, translator)
        by_budget = context.recommendation.ranking == "value_per_spend"
        reason = translator("value.by_budget" if by_budget else "value.by_validation")
        yield Section("value", heading, [translator("value.text"), reason], tables=[table])
