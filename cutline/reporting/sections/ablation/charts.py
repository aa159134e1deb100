"""Charts of the ideas' paired differences, and of the queue against the time budget."""

from cutline.reporting.i18n.translator import Translator
from cutline.schemas.ablation import AblationFindings, ListedIdea
from cutline.schemas.findings import Findings

from ..charts import Bar, BarChart, IntervalChart, IntervalMark
from .labels import format_idea_name, get_verdict_key

# The largest counts that stay legible at each chart's size.
MAX_SUMMARY_IDEAS, MAX_QUEUED_IDEAS, MAX_SEEDS_PER_IDEA = 8, 10, 10
IDEAS_PER_CHART = 15  # with its heading, a taller chart could leave most of a page empty


def build_differences_chart(
    results: Findings, translator: Translator, chart_index: int | None = None
) -> IntervalChart:
    """Chart page `chart_index` of the measured ideas or, if None, the largest differences."""
    assert results.ablation
    can_confirm, spans = results.ablation.can_confirm, []
    title = translator("chart.difference" if can_confirm else "ablation.runs_by_seed.chart")
    for idea in results.ablation.registry:
        is_confirmed, seed_differences = (
            get_verdict_key(idea) in ("improves", "worsens"),
            idea.differences[:MAX_SEEDS_PER_IDEA],
        )
        spans.append(
            IntervalMark(
                format_chart_label(idea, translator),
                idea.mean,
                idea.low,
                idea.high,
                is_confirmed,
                seed_differences,
            )
        )
    if chart_index is None:
        largest = sorted(spans, key=lambda span: (not span.marked, -abs(span.value)))
        shown = sorted(largest[:MAX_SUMMARY_IDEAS], key=lambda span: -span.value)
        return IntervalChart("differences", title, "exact", shown, row_height=0.32)
    shown = spans[chart_index * IDEAS_PER_CHART : (chart_index + 1) * IDEAS_PER_CHART]
    return IntervalChart("differences", title, "exact", shown, shared_scale_intervals=spans)


def build_queue_chart(results: Findings, translator: Translator) -> BarChart:
    assert results.ablation
    ablation, minutes_left = results.ablation, results.ablation.minutes_left
    bars = [
        Bar(format_chart_label(idea, translator), idea.minutes, marked=idea.id == ablation.next)
        for idea in ablation.queue
        if idea.minutes
    ]
    reference = (
        None
        if minutes_left is None
        else Bar(translator("chart.minutes_left", n=minutes_left), minutes_left)
    )
    return BarChart("queue", translator("chart.minutes"), bars[:MAX_QUEUED_IDEAS], reference)


def has_queue_chart(ablation: AblationFindings) -> bool:
    return any(idea.minutes and idea.gain_per_hour is not None for idea in ablation.queue)


def format_chart_label(idea: ListedIdea, translator: Translator) -> str:
    name = format_idea_name(idea, translator)
    return name if ":" in idea.id or name == idea.id else f"{idea.id} · {name}"
