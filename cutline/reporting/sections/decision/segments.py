"""Sections on the policy's gain by segment and by time block."""

from collections.abc import Iterator
from dataclasses import replace

from cutline.analysis.evaluation.evaluation import MIN_EFFECTIVE_SAMPLE_SIZE
from cutline.analysis.inference.estimate import Range
from cutline.reporting.i18n.labels import format_segment_name
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.decision import Breakdown, Segment

from ..charts import IntervalChart, IntervalMark
from ..elements import Cell, Row, Section, Table
from . import SectionContext


def build_segment_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    for index, breakdown in enumerate(context.segments):
        losing_names = [
            format_segment_name(row, translator)
            for row in breakdown.rows
            if row.standing == "behind"
        ]
        ahead_count, baseline_name = (
            sum(row.standing == "ahead" for row in breakdown.rows),
            translator(f"rival.{breakdown.rival}"),
        )
        key = "all" if ahead_count == len(breakdown.rows) else "some" if ahead_count else "none"
        facts = {
            "names": losing_names,
            "n": ahead_count,
            "of": len(breakdown.rows),
            "rival": baseline_name,
        }
        facts["by"] = translator(f"segments.by_{breakdown.kind}", column=breakdown.column)
        facts["unit"] = translator(f"segments.unit_{breakdown.kind}")
        text = translator(
            "segments.text_random" if breakdown.rival == "random" else "segments.text",
            rival=baseline_name,
        )
        sentences = [text] if index == 0 else []
        if any(isinstance(row, Segment) and row.pooled for row in breakdown.rows):
            sentences.append(translator("segments.pooling"))
        # An interval that excludes zero looks conclusive, so warn if its sample is too small.
        if small_sample_rows := [
            row for row in breakdown.rows if row.on_a_handful and row.low * row.high > 0
        ]:
            names = [format_segment_name(row, translator) for row in small_sample_rows]
            sentences.append(
                translator("segments.handful", names=names, least=MIN_EFFECTIVE_SAMPLE_SIZE)
            )
        yield Section(
            breakdown.kind,
            translator(f"segments.heading.{'behind' if losing_names else key}", **facts),
            sentences,
            [build_segment_chart(context, translator, index)]
            if index == 0 or len(context.segments) < 3
            else [],
            [build_segment_table(breakdown, translator)],
            anchor=f"segments-{index + 1}",
            on_page=breakdown.kind != "time" or not context.backtest,
        )


def build_segment_table(breakdown: Breakdown, translator: Translator) -> Table:
    """Build the table of `breakdown`. All breakdowns share the workbook's "segment" column."""
    rows = []
    for row in breakdown.rows:
        shares = dict.fromkeys(("base_rate", "flagged_share", "precision"), "percent")
        cells = {
            "by": Cell(breakdown.column),
            "segment": Cell(format_segment_name(row, translator)),
            breakdown.kind: Cell(format_segment_name(row, translator)),
            **Row.from_fields(row, cases="count", **shares).cells,
            "gain": Cell(row.saving, "money", row.low, row.high, below=""),
            "range": Cell(translator.format_field(row, "range")),
        }
        rows.append(Row(cells, tag="loses" if row.standing == "behind" else None))
    caption = translator("segments.caption", rival=translator(f"rival.{breakdown.rival}"))
    workbook_only = {"by", "segment"} - {breakdown.kind}
    return Table(
        caption, rows, "segments", page_only=["time", "range"], workbook_only=workbook_only
    )


def build_segment_chart(
    context: SectionContext, translator: Translator, index: int
) -> IntervalChart:
    breakdown = context.segments[index]
    intervals = [
        replace(
            IntervalMark.from_estimate(
                format_segment_name(row, translator), Range(row.saving, row.low, row.high)
            ),
            marked=row.standing == "ahead",
        )
        for row in breakdown.rows
    ]
    title = translator("chart.saving_against", rival=translator(f"rival.{breakdown.rival}"))
    return IntervalChart("segments", title, "tick", intervals)
