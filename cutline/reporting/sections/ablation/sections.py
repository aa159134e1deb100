"""Sections for the measured ideas, the model to ship and the queue."""

from collections.abc import Iterator

from cutline.config.model import INITIAL
from cutline.reporting.i18n.labels import format_settings_inline
from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.ablation import AblationFindings
from cutline.schemas.findings import Results
from cutline.schemas.training import ModelDescription

from ..elements import Section
from .charts import (
    IDEAS_PER_CHART,
    MAX_SUMMARY_IDEAS,
    build_differences_chart,
    build_queue_chart,
    has_queue_chart,
)
from .labels import (
    describe_confirmed_ideas,
    describe_selection_bias,
    format_ablation_message,
    format_difference_range,
    format_idea_name,
    format_idea_names,
    format_metric_name,
    get_quoted_gain,
    get_verdict_key,
    is_short_list,
)
from .tables import AblationTables

MAX_LISTED_COLUMNS, MAX_LISTED_INTERACTIONS = 20, 6  # per sentence


def build_ablation_sections(results: Results, translator: Translator) -> Iterator[Section]:
    if ablation := results.ablation:
        tables = AblationTables(ablation, translator)
        yield build_ideas_section(results, ablation, tables, translator)
        if ablation.ship.model or ablation.ship.gain or ablation.bases:
            yield build_ship_section(results, ablation, tables, translator)
        if ablation.queue:
            yield build_queue_section(results, ablation, tables, translator)
        yield Section(None, "", tables=[tables.build_seeds_table()], on_page=False)


def describe_ablation_method(ablation: AblationFindings, translator: Translator) -> str:
    """Return the appendix paragraph on the measurement protocol."""
    if ablation.runs:
        source = translator("ablation.runs.source", n=ablation.rows, **vars(ablation.runs))
        return join_sentences(source, format_ablation_message(ablation, "method", translator))
    return join_sentences(
        translator("ablation.method"), translator(f"ablation.scheme.{ablation.scheme}")
    )


def build_ideas_section(
    results: Results, ablation: AblationFindings, tables: AblationTables, translator: Translator
) -> Section:
    floor, idea_count, decision = ablation.noise_floor, len(ablation.registry), results.decision
    best_verdict = "improves" if ablation.can_confirm else "ahead"
    improved_count = sum(get_verdict_key(idea) == best_verdict for idea in ablation.registry)
    heading = "heading" if improved_count else "heading_none" if idea_count else "heading_empty"
    answer = format_ablation_message(ablation, heading, translator, n=improved_count, of=idea_count)
    low, high = (
        translator.formats.format_fixed(bound, ablation.decimals)
        for bound in (floor.min, floor.max)
    )
    noise_key = "ablation.floor" if floor.range else "ablation.no_floor"
    sentences = [
        translator("ablation.own_model") if ablation.stand_in else "",
        translator(noise_key, metric=format_metric_name(ablation, translator), low=low, high=high),
        format_ablation_message(ablation, "paired", translator) if idea_count else "",
        format_ablation_message(ablation, "caveat", translator)
        if decision and not ablation.can_confirm
        else "",
    ]
    all_on_page_one = not decision and idea_count <= MAX_SUMMARY_IDEAS
    chart_offsets = () if all_on_page_one else range(0, idea_count, IDEAS_PER_CHART)
    charts = [
        build_differences_chart(results, translator, chart_index)
        for chart_index in range(len(chart_offsets))
    ]
    section_tables = [tables.build_ideas_table()] if idea_count else []
    return Section("ablation", answer, sentences, charts, section_tables)


def build_ship_section(
    results: Results, ablation: AblationFindings, tables: AblationTables, translator: Translator
) -> Section:
    answer = format_ablation_message(ablation, "ship_initial", translator)
    if gain := get_quoted_gain(ablation):
        names, idea_count = (
            format_idea_names(ablation.ship.ideas, ablation, translator),
            len(ablation.ship.ideas),
        )
        ideas_text = (
            translator.format_field(names, "list")
            if is_short_list(names)
            else translator("ablation.changes", n=idea_count)
        )
        answer = format_ablation_message(
            ablation,
            "ship_heading",
            translator,
            ids=ideas_text,
            gain=tables.format_signed(gain.mean),
        )
    sentences = [
        describe_confirmed_ideas(ablation, translator),
        describe_selection_bias(ablation, translator),
    ]
    if ablation.stand_in:
        sentences.append(translator("ablation.stand_in.text"))
    elif ablation.ship.model:
        sentences += describe_model(ablation.ship.model, translator)
    elif gain:
        sentences.append(
            translator(
                "ablation.runs.ship_range",
                range=format_difference_range(gain, ablation, translator),
            )
        )
    if results.decision and not ablation.runs and (training := results.decision.model.training):
        key = "ablation.built_on_initial" if training.base == INITIAL else "ablation.built_on"
        sentences.append(translator(key, name=training.base))
    if ablation.bases:
        sentences.append(translator("ablation.parts"))
    question, section_tables = (
        "carry_over" if ablation.stand_in else "ship",
        [tables.build_bases_table()] if ablation.bases else [],
    )
    return Section(question, answer, sentences, tables=section_tables, anchor="ship")


def describe_model(model: ModelDescription, translator: Translator) -> Iterator[str]:
    columns = model.columns[:MAX_LISTED_COLUMNS]
    key = "ablation.configuration" if columns == model.columns else "ablation.configuration_long"
    kind = translator.sentences.get(f"settings.choice.kind.{model.kind}", model.kind)
    yield translator(key, kind=kind, n=len(model.columns), columns=columns)
    if model.params:
        yield translator("ablation.with_params", params=format_settings_inline(model.params))
    if products := [" × ".join(product) for product in model.interactions]:
        yield translator(
            "ablation.with_products", n=len(products), products=products[:MAX_LISTED_INTERACTIONS]
        )


def build_queue_section(
    results: Results, ablation: AblationFindings, tables: AblationTables, translator: Translator
) -> Section:
    if idea := ablation.next_idea:
        answer = translator("ablation.queue_heading", name=format_idea_name(idea, translator))
    else:
        any_within_budget = any(idea.fits for idea in ablation.queue)
        answer = translator(
            "ablation.queue_hopeless" if any_within_budget else "ablation.queue_none"
        )
    sentences, minutes_left = [translator("ablation.queue_text")], ablation.minutes_left
    if minutes_left is not None:
        sentences.append(
            translator("ablation.queue_left", n=minutes_left, budget=ablation.budget_minutes)
        )
    if over_budget := [
        format_idea_name(idea, translator) for idea in ablation.queue if not idea.fits
    ]:
        key = "ablation.queue_late" if is_short_list(over_budget) else "ablation.queue_late_many"
        sentences.append(
            translator(key, n=len(over_budget), ids=translator.format_field(over_budget, "list"))
        )
    has_chart = has_queue_chart(ablation) and results.summary.chart != "queue"
    charts = [build_queue_chart(results, translator)] if has_chart else []
    return Section("queue", answer, sentences, charts, [tables.build_queue_table()])
