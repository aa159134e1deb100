"""Follow-up section: forecast against realized gain in each period."""

from dataclasses import replace

from cutline.analysis.inference.estimate import Range
from cutline.reporting.i18n.rounding import compute_rounding_step
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.follow_up import FollowUpFindings

from ..elements import Cell, Row, Section, Table
from . import count_recent_periods


def build_period_section(follow_up: FollowUpFindings, translator: Translator) -> Section:
    assert follow_up.earned

    def build_row(
        label: str, action_count: int, promised: Range | None, earned: Range | None
    ) -> Row:
        promised_text = translator.format_field(promised, "about")
        cells = {
            "follow_up_period": Cell(label),
            "actions_taken": Cell(action_count, "count"),
            "promised_gain": Cell(
                promised.total if promised else None, "money", text=promised_text
            ),
            "earned_gain": replace(Cell.from_money_estimate(earned), below="")
            if earned
            else Cell(None),
            "range": Cell(translator.format_field(earned, "range")),
        }
        return Row(cells, marked=earned is follow_up.earned)

    periods = follow_up.periods
    has_distinct_names = len({period.name for period in periods}) == len(periods)
    rows = [
        build_row(
            period.name if has_distinct_names else str(number),
            period.acted,
            period.promised,
            period.earned,
        )
        for number, period in enumerate(periods, 1)
    ]
    # A slide that cannot hold every row keeps the tagged ones.
    for index in range(len(rows) - count_recent_periods(follow_up), len(rows)):
        rows[index] = replace(rows[index], tag="recent")
    total_label = translator("earned.periods.total")
    rows.append(
        build_row(total_label, follow_up.counts.acted, follow_up.promised, follow_up.earned)
    )
    amounts = [period.earned.total for period in periods if period.earned]
    sentences = [translator("earned.periods.how")]
    rounding_step = compute_rounding_step(follow_up.earned.low, follow_up.earned.high)
    if abs(sum(amounts) - follow_up.earned.total) > rounding_step:
        sentences.append(translator("earned.periods.not_additive"))
    gain_count = sum(amount > 0 for amount in amounts)
    heading = translator("earned.periods.heading", n=gain_count, of=len(amounts))
    table = Table(
        translator("earned.periods.caption"), rows, "follow_up_periods", page_only=["range"]
    )
    return Section("follow_up_periods", heading, sentences, tables=[table])
