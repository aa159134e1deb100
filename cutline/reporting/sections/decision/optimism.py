"""Optimism section: validation against test cost, or net gain if a margin is configured."""

from collections.abc import Iterator
from dataclasses import replace

from cutline.analysis.inference.estimate import Range
from cutline.reporting.i18n.labels import format_policy_name
from cutline.reporting.i18n.rounding import round_estimate
from cutline.reporting.i18n.translator import Translator

from ..charts import IntervalChart, IntervalMark
from ..elements import Cell, Row, Section, Table
from . import SectionContext

MIN_RELATIVE_SAVING = 1e-5  # of the net gain; less is numerical residue of capacity allocation


def build_optimism_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    optimism = context.optimism
    if context.cross_fitting:
        yield build_cross_fitted_section(context, translator)
        return
    if context.uses_margin:
        gap, heading_prefix = optimism.gain_lost, "optimism.gain_heading"
        comparison_text = translator(
            "optimism.gain_gap", before=optimism.validation_gain, after=context.net_gain
        )
    else:
        gap, heading_prefix = (
            Range(optimism.gap_per_case, optimism.low, optimism.high),
            "optimism.heading",
        )
        comparison_text = translator("optimism.gap", gap=gap)
    key = "optimistic" if gap.low > 0 else "pessimistic" if gap.high < 0 else "none"
    heading = translator(f"{heading_prefix}.{key}", gap=gap if gap.total > 0 else gap.scale_by(-1))
    is_negligible = (
        optimism.hindsight_saving
        <= MIN_RELATIVE_SAVING * abs(context.recommendation.net_gain) + 1e-9
    )
    hindsight_key = "optimism.no_hindsight" if is_negligible else "optimism.hindsight"
    sentences = [
        comparison_text,
        translator(hindsight_key, saving=optimism.hindsight_saving, n=context.test.cases),
    ]
    yield Section(
        "optimism",
        heading,
        sentences,
        [build_optimism_chart(context, translator)],
        [build_optimism_table(context, translator)],
    )


def build_cross_fitted_section(context: SectionContext, translator: Translator) -> Section:
    """Compare the in-sample net gain with page one's. Both cover the same rows, so the page shows
    the section only if they clearly differ."""
    gap = context.optimism.gain_lost
    key = "pessimistic" if gap.total < 0 else "optimistic"
    size = Range(-gap.total, -gap.high, -gap.low) if gap.total < 0 else gap
    return Section(
        "optimism",
        translator(f"optimism.in_sample.{key}", gap=size),
        [translator("optimism.in_sample.text", gap=size)],
        tables=[replace(build_optimism_table(context, translator), on_page=False)],
        on_page=has_clear_optimism(context),
    )


def has_clear_optimism(context: SectionContext) -> bool:
    gap = round_estimate(context.optimism.gain_lost)
    return gap.low > 0 or gap.high < 0


def build_optimism_table(context: SectionContext, translator: Translator) -> Table:
    optimism, recommendation, test_count = (
        context.optimism,
        context.recommendation,
        context.test.cases,
    )
    has_threshold = recommendation.ranking == "score" and recommendation.policy not in (
        "capacity",
        "review",
    )

    def build_row(
        split: str, threshold: float | None, name: str, case_count: int, cost: float
    ) -> Row:
        rule = Cell(threshold, "exact", text=name if threshold is None else None)
        cells = {
            "measured": Cell(translator(f"optimism.{split}")),
            "threshold": rule if has_threshold else None,
            "cases": Cell(case_count, "count"),
            "cost": Cell(cost, "money"),
            "cost_per_case": Cell(cost / case_count, "cents"),
        }
        return Row(cells, marked=split == "test")

    policy_name = format_policy_name(recommendation, translator)
    constant_policy_name = translator(
        "rule.everyone" if optimism.hindsight_flagged else "rule.nobody"
    )
    rows = [
        build_row(
            "validation",
            recommendation.threshold,
            policy_name,
            context.validation.cases,
            optimism.validation_cost,
        ),
        build_row("test", recommendation.threshold, policy_name, test_count, recommendation.cost),
        build_row(
            "hindsight_row",
            optimism.hindsight_threshold,
            constant_policy_name,
            test_count,
            optimism.hindsight_cost,
        ),
    ]
    caption, text_column_count = translator("optimism.caption"), 1 + has_threshold
    return Table(
        caption, rows, "optimism", on_page=not context.uses_margin, text_columns=text_column_count
    )


def build_optimism_chart(context: SectionContext, translator: Translator) -> IntervalChart:
    optimism = context.optimism
    validation_estimate, test_estimate, title = (
        optimism.validation_range,
        optimism.test_range,
        "chart.cost_per_case",
    )
    if context.uses_margin:
        validation_estimate, test_estimate, title = (
            optimism.validation_gain,
            context.net_gain,
            "chart.net_gain_range",
        )
    intervals = [
        replace(
            IntervalMark.from_estimate(translator("optimism.validation"), validation_estimate),
            marked=False,
        ),
        replace(
            IntervalMark.from_estimate(translator("optimism.test"), test_estimate), marked=True
        ),
    ]
    return IntervalChart("optimism", translator(title), "tick", intervals, from_zero=False)
