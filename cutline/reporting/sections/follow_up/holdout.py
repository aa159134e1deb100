"""Holdout sizing section, which ends the decision report."""

from collections.abc import Iterator

from cutline.reporting.i18n.rounding import round_significant
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Findings

from ..elements import Cell, Row, Section, Table

MAX_HOLDOUT_PERIODS = 24  # the decision is reviewed well before a longer holdout ends
MIN_DISPLAYED_AMOUNT = 0.5  # a smaller amount is formatted as zero


def build_holdout_sections(results: Findings, translator: Translator) -> Iterator[Section]:
    assert results.decision and results.holdout
    advised = next(size for size in results.holdout if size.advised)
    duration_key = f"holdout.span.{results.decision.terms.period or 'test'}"
    rows = [
        Row(
            {
                "holdout_share": Cell(size.share, "percent"),
                "held_cases": Cell(round(size.cases), "count"),
                "tells_after": Cell(
                    size.periods, "count", text=translator(duration_key, n=size.periods)
                ),
                "forgone": Cell(
                    size.forgone,
                    "money",
                    text=translator.formats.format_money(round_significant(size.forgone, 2)),
                ),
            },
            marked=size.advised and size.periods <= MAX_HOLDOUT_PERIODS,
        )
        for size in results.holdout
    ]
    facts = {"share": advised.share, "span": translator(duration_key, n=advised.periods)}
    facts |= {"forgone": round_significant(advised.forgone, 2)}
    key = "advised" if advised.periods <= MAX_HOLDOUT_PERIODS else "too_slow"
    is_free = key == "advised" and advised.forgone < MIN_DISPLAYED_AMOUNT
    cost_text = translator("holdout.costs_little" if is_free else f"holdout.{key}_cost", **facts)
    sentences = [translator("holdout.why"), cost_text]
    if key == "advised" and advised.halving_periods:
        span = translator(duration_key, n=advised.halving_periods)
        sentences.append(translator("holdout.halving", span=span))
    table = Table(translator("holdout.caption"), rows, "holdout", on_page=False)
    yield Section("holdout", translator(f"holdout.{key}", **facts), sentences, tables=[table])
