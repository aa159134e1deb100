"""Model comparison section."""

from collections.abc import Iterator

from cutline.reporting.i18n.labels import format_policy_name
from cutline.reporting.i18n.rounding import round_estimate
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.policies import PolicyComparison

from ..elements import Cell, Row, Section, Table
from . import SectionContext


def build_model_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    if not (
        alternatives := [(row, row.winner_saves) for row in context.models if row.winner_saves]
    ):
        return
    # The heading compares the winner with the current rule, or else with the runner-up.
    baseline, saving = min(
        alternatives, key=lambda alternative: (not alternative[0].current, alternative[1].low)
    )
    policy, winner = context.recommendation.policy, next(r for r in context.models if r.winner)
    is_constant_policy = policy in ("everyone", "nobody")
    heading = translator(
        f"models.heading.{baseline.winner_is}",
        winner=translator(f"rival.{policy}")
        if is_constant_policy
        else translator("quoted", text=format_model_name(winner, context, translator)),
        other=translator("rival.current")
        if baseline.current
        else translator("quoted", text=format_model_name(baseline, context, translator)),
        saving=saving.for_period,
    )
    table = build_comparison_table(context.models, "model", context, translator)
    yield Section("models", heading, [translator("models.text")], tables=[table])


def format_model_name(
    comparison: PolicyComparison, context: SectionContext, translator: Translator
) -> str:
    """Return the name of a score column, or the localized name of the simple rule."""
    is_rule = context.rule_plan and not comparison.current
    return translator("settings.choice.kind.rule") if is_rule else comparison.model


def build_comparison_table(
    comparisons: list[PolicyComparison],
    compared_field: str,
    context: SectionContext,
    translator: Translator,
) -> Table:
    """Tabulate `comparisons`, which differ in `compared_field`: "model" or "ranking"."""
    rows = []
    for comparison in comparisons:
        saving = comparison.winner_saves
        net_gain = (
            context.compute_baseline_net_gain(saving.for_period)
            if saving
            else round_estimate(context.net_gain).total
        )
        cells = {
            compared_field: Cell(
                format_model_name(comparison, context, translator)
                if compared_field == "model"
                else translator(f"value.{comparison.ranking}")
            ),
            "rule": Cell(format_policy_name(comparison, translator)),
            "validation_per_case": Cell(comparison.validation_cost_per_case, "cents"),
            "test_per_case": Cell(comparison.cost_per_case, "cents"),
            "net_gain": Cell(net_gain, "price"),
            "winner_saves": Cell.from_money_estimate(saving.for_period) if saving else Cell(None),
            "standing": Cell(translator(f"standing.{comparison.winner_is or 'winner'}")),
        }
        rows.append(
            Row(cells, tag="current" if comparison.current else None, marked=comparison.winner)
        )
    cost_columns = ["validation_per_case", "test_per_case"]
    caption = translator("models.caption")
    return Table(
        caption,
        rows,
        f"{compared_field}s",
        page_only=["net_gain"],
        workbook_only=cost_columns,
        text_columns=2,
    )
