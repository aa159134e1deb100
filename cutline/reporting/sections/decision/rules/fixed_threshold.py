"""Section on the cost of `threshold.value` relative to the optimal policy."""

from collections.abc import Iterator

from cutline.analysis.diagnostics.comparison import classify_difference
from cutline.reporting.i18n.rounding import round_estimate
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.outcomes import Outcome
from cutline.schemas.rules import FixedThresholdComparison

from ...elements import Cell, Row, Section, Table
from .. import SectionContext
from ..instruction import format_instruction
from ..savings import build_outcome_cells


def build_fixed_threshold_sections(
    context: SectionContext, translator: Translator
) -> Iterator[Section]:
    if not (comparison := context.own_cut):
        return
    capacity_slider, opportunity_cost = context.sliders.capacity, comparison.price.for_period
    heading = translator(
        f"own_cut.heading.{get_comparison_verdict(comparison)}",
        cut=comparison.threshold,
        price=opportunity_cost,
    )
    if get_comparison_verdict(comparison) == "same":
        yield Section("own_cut", heading, [translator("own_cut.same")])
        return

    def build_row(name: str, outcome: Outcome, net_gain: float, cost_cell: Cell) -> Row:
        cells = build_outcome_cells(
            translator(f"own_cut.{name}"), outcome, net_gain, context, translator
        )
        return Row(cells | {"own_cut_costs": cost_cell}, marked=name == "ours")

    optimal_net_gain = context.compute_baseline_net_gain(opportunity_cost.scale_by(-1))
    rows = [
        build_row(
            "ours",
            context.recommendation,
            round_estimate(context.net_gain).total,
            Cell(None, text=""),
        ),
        build_row(
            "best",
            comparison.best_outcome,
            optimal_net_gain,
            Cell.from_money_estimate(opportunity_cost),
        ),
    ]
    sentences = [
        translator("own_cut.text"),
        format_instruction(
            comparison.best, capacity_slider.steps[capacity_slider.start], context, translator
        ),
    ]
    table = Table(translator("own_cut.caption"), rows, "own_cut")
    yield Section("own_cut", heading, sentences, tables=[table])


def get_comparison_verdict(comparison: FixedThresholdComparison) -> str:
    """Return the optimal policy's standing against the fixed threshold, or "same"."""
    return (
        "same"
        if comparison.price.low == comparison.price.high == 0
        else classify_difference(comparison.price)
    )


def iter_summary_sentences(context: SectionContext, translator: Translator) -> Iterator[str]:
    if comparison := context.own_cut:
        yield translator(
            f"own_cut.lead.{get_comparison_verdict(comparison)}",
            cut=comparison.threshold,
            price=comparison.price.for_period,
        )
