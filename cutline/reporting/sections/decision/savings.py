"""Savings section: the baseline comparison table on page one."""

from collections.abc import Iterator

from cutline.reporting.i18n.rounding import round_estimate
from cutline.reporting.i18n.translator import Translator, capitalize_first
from cutline.schemas.outcomes import BaselineComparison, Outcome

from ..charts import Bar, BarChart, IntervalChart, IntervalMark
from ..elements import Cell, Row, Section, Table
from . import SectionContext
from .rules.guardrails import get_violation_tag

MIN_DISPLAYED_COUNT = 0.1
MAX_LOSS_TO_GAIN_RATIO = 3  # at this ratio the policy's bar spans a quarter of the chart


def build_savings_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    lead_comparison = context.ledger[0]
    gain = lead_comparison.plan_gains.for_period
    key = "clear" if gain.low > 0 else "loses" if gain.total < 0 else "little"
    heading = translator(
        f"savings.heading.{key}", saving=gain, rival=translator(f"rival.{lead_comparison.rival}")
    )
    sentences = [
        translator("savings.net_gain_margin" if context.uses_margin else "savings.net_gain"),
        describe_fixed_spend(context, translator) if context.uses_margin else "",
        translator("desk.deducted") if context.recommendation.review else "",
        translator("savings.trimmed_budget" if context.terms.budget else "savings.trimmed")
        if is_current_rule_trimmed(context)
        else "",
        translator("savings.beyond")
        if any(comparison.out_of_reach for comparison in context.ledger)
        else "",
    ]
    yield Section("savings", heading, sentences, tables=[build_baseline_table(context, translator)])


def describe_fixed_spend(context: SectionContext, translator: Translator) -> str:
    """Explain why the displayed spend can exceed the budget, which excludes the fixed cost."""
    terms = context.terms
    has_both = terms.budget and terms.fixed_cost
    return translator("savings.fixed", fixed=terms.fixed_cost) if has_both else ""


def is_current_rule_trimmed(context: SectionContext) -> bool:
    """Return whether the "current" baseline is evaluated under a binding capacity."""
    return any(comparison.rival == "current" for comparison in context.ledger) and any(
        model.current and model.policy == "capacity" for model in context.models
    )


def build_baseline_table(context: SectionContext, translator: Translator) -> Table:
    """Tabulate the recommended policy, then each baseline with the policy's gain over it."""

    policy_net_gain = round_estimate(context.net_gain).total
    policy_cells = build_outcome_cells(
        translator("savings.plan"), context.recommendation, policy_net_gain, context, translator
    )
    rows = [
        Row(policy_cells | dict.fromkeys(("plan_gains", "range"), Cell(None, text="")), marked=True)
    ]
    for comparison in context.ledger:
        gain, annual_gain = comparison.plan_gains.for_period, comparison.plan_gains.per_year
        name, net_gain = (
            format_baseline_name(comparison, translator),
            context.compute_baseline_net_gain(gain),
        )
        baseline_cells = build_outcome_cells(name, comparison, net_gain, context, translator) | {
            "plan_gains": Cell(gain.total, "money", gain.low, gain.high, below=""),
            "range": Cell(
                translator.format_field(gain, "range") if gain.low != gain.high else None
            ),
            "per_year": Cell.from_money_estimate(annual_gain) if annual_gain else None,
        }
        rows.append(
            Row(
                baseline_cells,
                tag="out_of_reach"
                if comparison.out_of_reach
                else get_violation_tag(comparison, context),
            )
        )
    caption = translator("savings.caption")
    return Table(caption, rows, "savings", page_only=["range"], workbook_only=["per_year"])


def build_outcome_cells(
    name: str, outcome: Outcome, net_gain: float, context: SectionContext, translator: Translator
) -> dict[str, Cell | None]:
    """Build the cells of one policy's `outcome`. `net_gain` is already rounded for display."""
    figures = outcome.for_period
    counts = {
        "flagged": build_forecast_cell(figures.flagged, "count", context, translator),
        "true_positives": build_forecast_cell(figures.true_positives, "count", context, translator),
    }
    rates = Row.from_fields(outcome, left_share="percent", rate_left="percent").cells
    return {
        "way": Cell(name),
        **(rates if translator.has_other_action else counts),
        "spend": build_forecast_cell(figures.spend, "money", context, translator)
        if context.uses_margin
        else None,
        "net_gain": Cell(figures.net_gain, "money", text=translator.formats.format_price(net_gain)),
    }


def build_forecast_cell(
    value: float, style: str, context: SectionContext, translator: Translator
) -> Cell:
    """Build a cell that shows `value` rounded on a page and unrounded in the workbook."""
    if style == "count" and 0 < value < MIN_DISPLAYED_COUNT:
        return Cell(value, style, text=f"< {translator.formats.format_exact(MIN_DISPLAYED_COUNT)}")
    return Cell(value, style, text=translator.format_field(context.round_forecast(value), style))


def format_baseline_name(comparison: BaselineComparison, translator: Translator) -> str:
    return capitalize_first(translator(f"way.{comparison.rival}"))


def build_savings_chart(context: SectionContext, translator: Translator) -> IntervalChart:
    intervals = [
        IntervalMark.from_estimate(
            format_baseline_name(comparison, translator), comparison.plan_gains.for_period
        )
        for comparison in context.ledger
    ]
    return IntervalChart("savings", translator("chart.saving"), "tick", intervals)


def build_policy_chart(context: SectionContext, translator: Translator) -> BarChart:
    """Chart the net gain of the policy and its baselines, omitting off-scale losses."""

    def build_bar(label: str, net_gain: float, *, marked: bool = False) -> Bar:
        return Bar(label, net_gain, translator.formats.format_price(net_gain), marked)

    bars = [
        build_bar(translator("savings.plan"), round_estimate(context.net_gain).total, marked=True)
    ]
    for comparison in context.ledger:
        name = format_baseline_name(comparison, translator)
        if (
            tag := "out_of_reach"
            if comparison.out_of_reach
            else get_violation_tag(comparison, context)
        ):
            name = translator(f"chart.{tag}", name=name)
        net_gain = context.compute_baseline_net_gain(comparison.plan_gains.for_period)
        is_off_scale = 0 < MAX_LOSS_TO_GAIN_RATIO * bars[0].value < -net_gain
        if comparison.leads or not (is_off_scale or comparison.rival == "nobody"):
            bars.append(build_bar(name, net_gain))
    return BarChart("policies", translator("chart.policies"), bars)
