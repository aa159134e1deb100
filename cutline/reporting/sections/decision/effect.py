"""Treatment effect section, and the changes that an experiment makes to page one."""

from collections.abc import Iterator
from dataclasses import replace

from cutline.analysis.diagnostics.treatment_effect import TargetingConclusion
from cutline.analysis.inference.estimate import Range
from cutline.localization import get_text
from cutline.reporting.i18n.rounding import round_estimate, round_significant
from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.experiment import Effect
from cutline.schemas.findings import Assumption, FigureNumber, KeyFigure, Summary

from ..charts import IntervalChart, IntervalMark
from ..elements import Cell, Row, Section, Table
from . import SectionContext

# Neither an experiment nor a continuous label has a confusion matrix.
CONFUSION_MATRIX_COLUMNS = frozenset(
    {
        "false_positives",
        "false_negatives",
        "false_negative",
        "group_recall",
        "group_false_positive_rate",
    }
)
# These also need each case's counterfactual outcome, which an experiment does not observe.
UNIDENTIFIABLE_COLUMNS = CONFUSION_MATRIX_COLUMNS | {"recall", "lift", "cumulative_recall"}
RATE_COLUMNS = frozenset({"precision", "hit_rate", "base_rate", "positive_rate"})
ESTIMATED_COUNT_COLUMNS = frozenset({"hits", "true_positives", "random_hits", "extra_hits"})
TREAT_ALL_KEYS = frozendict({True: "pays", False: "loses", None: "unclear"})


def build_effect_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    if not (effect := context.effect):
        return
    average = scale_for_display(effect.average, translator)
    key = "rises" if average.low > 0 else "falls" if average.high < 0 else "unclear"
    arms: dict[str, float] = {}
    for name, arm in (("treated", effect.treated), ("control", effect.control)):
        arms |= {name: arm.cases, f"{name}_rate": round_significant(arm.rate)}
    sentences = [
        translator(
            "effect.arms",
            **arms,
            n=round_estimate(average).total,
            span=format_effect_interval(average, translator),
        ),
        translator("effect.break_even", n=abs(get_display_factor(translator) * effect.break_even))
        if effect.break_even
        else "",
        describe_targeted_effect(effect, translator),
        translator(f"effect.on_all.{TREAT_ALL_KEYS[effect.pays_on_all]}"),
        describe_response_baseline(context, effect, translator),
    ]
    chart = build_effect_chart(context, translator)
    rows = [
        Row(
            {
                "tier": Cell(quintile.label),
                "change": Cell(quintile.value, "fixed", quintile.low, quintile.high),
            }
        )
        for quintile in chart.intervals
    ]
    table = Table(translator("effect.chart"), rows, "effect", on_page=False)
    heading = translator(f"effect.heading.{key}", n=abs(round_estimate(average).total))
    yield Section("effect", heading, sentences, [chart], [table])


def get_display_factor(translator: Translator) -> int:
    """Return 100 for a rate, which is shown in percentage points, or 1 for an amount."""
    return 1 if translator.is_continuous else 100


def scale_for_display(change: Range, translator: Translator) -> Range:
    return change.scale_by(get_display_factor(translator))


def format_effect_interval(change: Range, translator: Translator) -> str:
    return translator(
        "effect.span", low=round_estimate(change).low, high=round_estimate(change).high
    )


def describe_targeted_effect(effect: Effect, translator: Translator) -> str:
    if not effect.acted_on:
        return ""
    change = scale_for_display(effect.acted_on, translator)
    span = format_effect_interval(change, translator)
    return translator("effect.acted_on", n=round_estimate(change).total, span=span)


def describe_response_baseline(
    context: SectionContext, effect: Effect, translator: Translator
) -> str:
    if not (
        effect.versus_likeliest
        and any(comparison.rival == "likeliest" for comparison in context.ledger)
    ):
        return ""
    gain = effect.versus_likeliest.for_period
    key = "ahead" if gain.low > 0 else "behind" if gain.high < 0 else "too_close"
    return translator(f"effect.likeliest.{key}", gain=gain if gain.total > 0 else gain.scale_by(-1))


def build_effect_chart(context: SectionContext, translator: Translator) -> IntervalChart:
    """Chart the treatment effect by quintile of the ranking, marking the treated quintiles."""
    if not (effect := context.effect):
        raise LookupError(get_text(t'chart "effect" requires [experiment]'))
    intervals = [
        replace(
            IntervalMark.from_estimate(
                translator(f"effect.band.{number}"), scale_for_display(quintile.change, translator)
            ),
            marked=quintile.acted_on,
        )
        for number, quintile in enumerate(effect.bands, start=1)
    ]
    intervals.append(
        replace(
            IntervalMark.from_estimate(
                translator("effect.whole"), scale_for_display(effect.average, translator)
            ),
            marked=False,
        )
    )
    return IntervalChart("effect", translator("effect.chart"), "number", intervals)


def add_experiment_to_summary(
    summary: Summary, context: SectionContext, translator: Translator
) -> Summary:
    """Add the treatment effect to `summary`. If the experiment is underpowered, present the policy
    as a best guess.
    """
    if not (effect := context.effect):
        return summary
    recommendation = context.recommendation
    average = scale_for_display(effect.acted_on or effect.average, translator)
    figures = [figure for figure in summary.figures if figure.key != "reached"]
    label = translator("effect.figure_acted_on" if effect.acted_on else "effect.figure")
    interval_text = translator("effect.likely", span=format_effect_interval(average, translator))
    points = translator("effect.points", n=round_estimate(average).total)
    figures.append(
        KeyFigure(
            "effect", label, points, interval_text, FigureNumber.from_estimate(average, "number")
        )
    )
    is_constant = recommendation.policy in ("everyone", "nobody")
    uses_scores = context.model.training and not (is_constant or context.rule_plan)
    arms = translator("effect.sizes", treated=effect.treated.cases, control=effect.control.cases)
    summary = replace(
        summary,
        figures=figures,
        small_print=join_sentences(
            translator("effect.score", example=0.05) if uses_scores else "", summary.small_print
        ),
        chart="policies",
        assumptions=[Assumption(translator("setting.experiment"), arms), *summary.assumptions],
    )
    if effect.whom != TargetingConclusion.UNDERPOWERED:
        return summary
    if context.net_gain.low > 0:
        warning_key = "rationed" if recommendation.policy == "capacity" else "pays"
    elif effect.pays_on_all:
        warning_key = "pays_on_all"
    else:
        warning_key = "may_not_pay" if recommendation.flagged else "may_pay"
    instruction_text = summary.headline[:1].lower() + summary.headline[1:]
    lead = join_sentences(
        translator(f"effect.doubt.{warning_key}"),
        translator("effect.best_guess", instruction=instruction_text),
        summary.lead if recommendation.flagged else "",
    )
    redundant_caveats = {translator(f"caveat.{key}") for key in ("ranking_unproven", "may_not_pay")}
    redundant_caveats |= {
        translator("caveat.little", rival=translator(f"rival.{recommendation.savings.trivial}"))
    }
    caveats = [caveat for caveat in summary.caveats if caveat not in redundant_caveats]
    return replace(summary, headline=translator("effect.too_small"), lead=lead, caveats=caveats)


def adapt_table_columns(section: Section, translator: Translator, *, has_effect: bool) -> Section:
    """Remove the columns of `section` that are undefined for an experiment or a continuous label.
    Display ESTIMATED_COUNT_COLUMNS as integers and, for a continuous label, RATE_COLUMNS as means.
    """
    dropped_columns = UNIDENTIFIABLE_COLUMNS if has_effect else CONFUSION_MATRIX_COLUMNS

    def restyle_cell(name: str, cell: Cell | None) -> Cell | None:
        if cell and name in RATE_COLUMNS and translator.is_continuous:
            return replace(cell, style="fixed")
        if cell and name in ESTIMATED_COUNT_COLUMNS and isinstance(cell.value, float):
            return replace(cell, text=translator.formats.format_count(round(cell.value)))
        return cell

    def filter_row(row: Row) -> Row:
        names = (name for name in row.cells if name not in dropped_columns)
        return replace(row, cells={name: restyle_cell(name, row.cells[name]) for name in names})

    tables = [replace(table, rows=list(map(filter_row, table.rows))) for table in section.tables]
    return replace(section, tables=tables)
