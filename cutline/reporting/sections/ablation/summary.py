"""Page one of a report that has an ablation and no decision."""

from collections.abc import Iterator

from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.ablation import AblationFindings
from cutline.schemas.findings import Assumption, FigureNumber, Findings, KeyFigure, Summary

from . import seed_only
from .charts import has_queue_chart
from .labels import (
    describe_confirmed_ideas,
    describe_selection_bias,
    format_ablation_message,
    format_difference_range,
    format_idea_name,
    format_metric_name,
    get_quoted_gain,
    get_verdict_key,
    is_short_list,
)

MULTIPLICITY_CAVEAT_THRESHOLD = 20  # at 95%, one false positive is expected in 20


def build_ablation_summary(findings: Findings, translator: Translator) -> Summary:
    ablation = findings.ablation
    assert ablation
    warnings = [check.message for check in findings.checks if check.serious]
    has_many_ideas = (
        len(ablation.registry) >= MULTIPLICITY_CAVEAT_THRESHOLD and ablation.can_confirm
    )
    warnings += [translator("ablation.own_model")] if ablation.stand_in else []
    metric, direction = (
        format_metric_name(ablation, translator),
        "higher" if ablation.higher_is_better else "lower",
    )
    assumptions = {
        "metric": metric,
        **({"better": translator(f"ablation.runs.{direction}")} if ablation.runs else {}),
        "protocol": format_ablation_message(
            ablation, "protocol_value", translator, seeds=len(ablation.seeds), folds=ablation.folds
        ),
        "rows": translator.formats.format_count(ablation.rows),
    }
    gain_definition = (
        translator(f"ablation.runs.gain_{direction}", metric=metric) if ablation.runs else ""
    )
    return Summary(
        title=findings.report.title or translator("title.ablation"),
        headline=format_headline(ablation, translator),
        lead=join_sentences(
            describe_confirmed_ideas(ablation, translator),
            *describe_verdict_counts(ablation, translator),
            *describe_next_idea(ablation, translator),
        ),
        figures=list(build_key_figures(ablation, translator)),
        figures_note=join_sentences(
            gain_definition,
            format_ablation_message(ablation, "figures_note", translator, metric=metric),
            describe_selection_bias(ablation, translator),
        ),
        chart="differences"
        if ablation.registry
        else "queue"
        if has_queue_chart(ablation)
        else None,
        caveats=[
            *warnings[:1],
            format_ablation_message(
                ablation, "caveat_many" if has_many_ideas else "caveat", translator
            ),
        ],
        assumptions=[
            Assumption(format_ablation_message(ablation, key, translator), text)
            for key, text in assumptions.items()
        ],
    )


def format_headline(ablation: AblationFindings, translator: Translator) -> str:
    names = {idea.id: format_idea_name(idea, translator) for idea in ablation.registry}
    shipped = [names[idea_id] for idea_id in ablation.ship.ideas if idea_id in names]
    if names and not ablation.can_confirm:
        return seed_only.format_headline(ablation, translator)
    if not shipped:
        return format_ablation_message(ablation, "keep" if names else "nothing_yet", translator)
    if is_short_list(shipped):
        return format_ablation_message(ablation, "ship", translator, names=shipped)
    return format_ablation_message(ablation, "ship_many", translator, n=len(shipped))


def describe_verdict_counts(ablation: AblationFindings, translator: Translator) -> Iterator[str]:
    if not (verdicts := [get_verdict_key(idea) for idea in ablation.registry]):
        return
    if not ablation.can_confirm:
        yield from seed_only.describe_verdict_counts(ablation, translator)
        return
    improved_count, worsened_count = verdicts.count("improves"), verdicts.count("worsens")
    yield translator(
        "ablation.tally" if improved_count else "ablation.tally_none",
        n=len(verdicts),
        helps=improved_count,
    )
    if improved_count and not ablation.ship.ideas:
        yield translator("ablation.only_on_base")
    if worsened_count:
        yield translator("ablation.harms", n=worsened_count)
    unclear_count = len(verdicts) - improved_count - worsened_count
    if unclear_count and len(verdicts) > 1:
        yield translator("ablation.unclear", n=unclear_count)


def describe_next_idea(ablation: AblationFindings, translator: Translator) -> Iterator[str]:
    if idea := ablation.next_idea:
        key = "ablation.next" if idea.minutes is None else "ablation.next_timed"
        yield translator(key, name=format_idea_name(idea, translator), minutes=idea.minutes)
    elif ablation.queue:
        any_within_budget = any(idea.fits for idea in ablation.queue)
        yield translator("ablation.none_hopeful" if any_within_budget else "ablation.none_fits")


def build_key_figures(ablation: AblationFindings, translator: Translator) -> Iterator[KeyFigure]:
    def build_figure(key: str, value: str, detail: str, number: FigureNumber) -> KeyFigure:
        return KeyFigure(key, translator(f"ablation.figure.{key}"), value, detail, number)

    floor, decimals, format_fixed = (
        ablation.noise_floor,
        ablation.decimals,
        translator.formats.format_fixed,
    )
    if gain := get_quoted_gain(ablation):
        gain_range = format_difference_range(gain, ablation, translator)
        number = FigureNumber(gain.mean, "signed", gain.low, gain.high)
        yield build_figure(
            "gain", translator.formats.format_signed(gain.mean, decimals), gain_range, number
        )
    for idea in [] if ablation.can_confirm else seed_only.list_leading_ideas(ablation)[:1]:
        mean, leader_range = (
            translator.formats.format_signed(idea.mean, decimals),
            format_difference_range(idea, ablation, translator),
        )
        number = FigureNumber(idea.mean, "signed", idea.low, idea.high)
        yield KeyFigure(
            "leader",
            format_ablation_message(ablation, "leader", translator),
            mean,
            leader_range,
            number,
        )
    seed_range = translator(
        "ablation.between",
        low=format_fixed(floor.min, decimals),
        high=format_fixed(floor.max, decimals),
    )
    number = FigureNumber(floor.mean, "signed", floor.min, floor.max)
    yield build_figure(
        "initial", format_fixed(floor.mean, decimals), seed_range if floor.range else "", number
    )
    if floor.range:
        number = FigureNumber(floor.range, "signed")
        yield build_figure(
            "floor", format_fixed(floor.range, decimals), translator("ablation.by_seed"), number
        )
    if ablation.minutes_left is not None:
        budget = translator("ablation.of_budget", n=ablation.budget_minutes)
        number = FigureNumber(ablation.minutes_left, "count")
        yield build_figure(
            "minutes", translator.formats.format_tally(ablation.minutes_left), budget, number
        )
