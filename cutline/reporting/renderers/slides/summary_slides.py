"""The opening slides, from page one of the report, and the closing slide of assumptions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.catalog import build_chart
from cutline.schemas.findings import KeyFigure, Results

from .charts import get_min_chart_height
from .section_slides import create_spaced_paragraphs
from .slide import GAP, PANEL_MARGIN, Panel, Slide
from .template import SlideTemplate
from .text_metrics import Box, FontMetrics, Paragraph, scale_paragraphs

TEXT_WIDTH_RATIO = 0.54  # beside the chart
VALUE_SIZE = 30


def build_opening_slides(
    results: Results, template: SlideTemplate, translator: Translator
) -> Iterator[Slide]:
    """Yield the recommendation slide, then a chart slide if the chart does not fit on it."""
    summary, font, report = results.summary, template.font, results.report
    strip, remaining_box = template.content.split_top(0)
    cards = [
        build_figure_card(figure, lead=not index) for index, figure in enumerate(summary.figures)
    ]
    if cards:
        strip, remaining_box = template.content.split_top(
            measure_cards_height(cards, template.content, font), GAP
        )
    text = [Paragraph(summary.lead, 15)]
    text += [Paragraph(item, 12, "muted", gap=6) for item in (summary.small_print,) if item]
    text += [Paragraph(summary.figures_note, 12, "muted", gap=6)] * bool(summary.figures_note)
    for index, caveat in enumerate(summary.caveats):
        label = "" if index else f"{translator('topic.caveat')}:"
        text.append(Paragraph(caveat, 13, gap=4 if index else 10, label=label))
    if not has_closing_slide(results):
        terms = " · ".join(f"{term.label}: {term.value}" for term in summary.assumptions)
        text.append(Paragraph(terms, 12, "muted", gap=10))
    date_and_author = " · ".join(
        filter(None, [translator.formats.format_date(report.date), report.author])
    )
    byline = font.truncate_middle(f"{summary.title} · {date_and_author}", 11, template.topic.width)
    notes = [summary.title, *(item.text for item in text)]
    parts = shrink_cards_uniformly(arrange_cards(cards, strip, font), font)
    slide = Slide(byline, summary.headline, (remaining_box, text), parts, notes)
    chart = summary.chart and build_chart(summary.chart, results, translator)
    left, right = remaining_box.split_left(TEXT_WIDTH_RATIO * remaining_box.width, 2 * GAP)
    fits = font.measure_height(scale_paragraphs(text, 0.92), left.width) <= left.height
    if chart and fits and get_min_chart_height(chart) <= right.height:
        yield replace(
            slide, body=(left, scale_paragraphs(text, 1.12)), parts=[*parts, (right, chart)]
        )
        return
    yield replace(slide, body=(remaining_box, scale_paragraphs(text, 1.15)))
    if chart:
        title = translator("slides.continued", title=summary.headline)
        yield Slide(slide.topic, title, (remaining_box, []), [(template.content, chart)])


def build_figure_card(figure: KeyFigure, *, lead: bool) -> Panel:
    value = Paragraph(figure.value, VALUE_SIZE, "accent" if lead else "ink", bold=True)
    range_paragraphs = [Paragraph(figure.range, 12, "muted")] if figure.range else []
    return Panel("Key figure", [value, Paragraph(figure.label, 13), *range_paragraphs], marked=lead)


def measure_cards_height(cards: Sequence[Panel], box: Box, font: FontMetrics) -> float:
    card_boxes, margins = arrange_cards(cards, box, font), 2 * PANEL_MARGIN
    max_height = max(
        font.measure_height(card.paragraphs, card_box.width - margins)
        for card_box, card in card_boxes
    )
    return min(max_height + margins, 0.4 * box.height)


def arrange_cards(cards: Sequence[Panel], box: Box, font: FontMetrics) -> list[tuple[Box, Panel]]:
    """Distribute `cards` across `box`, at a font size that keeps each value on one line."""
    if not cards:
        return []
    width = (box.width + GAP) / max(len(cards), 2) - GAP
    max_value_width = max(
        font.measure_width(card.paragraphs[0].text, 1, bold=True) for card in cards
    )
    size = min(VALUE_SIZE, int((width - 2 * PANEL_MARGIN - 2) / max_value_width))
    return [
        (
            replace(box, left=box.left + index * (width + GAP), width=width),
            replace(
                card, paragraphs=[replace(card.paragraphs[0], size=size), *card.paragraphs[1:]]
            ),
        )
        for index, card in enumerate(cards)
    ]


def shrink_cards_uniformly(
    cards: Sequence[tuple[Box, Panel]], font: FontMetrics
) -> list[tuple[Box, Panel]]:
    """Scale the text of all `cards` by the smallest factor that any of them needs."""
    scale_factors = (
        font.find_scale_factor(card.paragraphs, box.inset_by(PANEL_MARGIN)) for box, card in cards
    )
    factor = min(scale_factors, default=1)
    return [
        (box, replace(card, paragraphs=scale_paragraphs(card.paragraphs, factor)))
        for box, card in cards
    ]


def has_closing_slide(results: Results) -> bool:
    """Return whether the assumptions need a separate slide; a few fit on the first one."""
    return bool(results.decision or results.report.note or len(results.summary.assumptions) > 4)


def build_closing_slide(results: Results, template: SlideTemplate, translator: Translator) -> Slide:
    """Lay out the assumptions as a grid of cards below `report.note`."""
    terms, content, font = results.summary.assumptions, template.content, template.font
    sentences = [
        results.report.note or "",
        translator("summary.effect") if results.decision else "",
    ]
    text = font.shrink_to_fit(
        create_spaced_paragraphs(sentences, 16), replace(content, height=0.3 * content.height)
    )
    box, remaining_box = content.split_top(font.measure_height(text, content.width), GAP)
    column_count = 4 if len(terms) > 12 else 3
    row_count = -(-len(terms) // column_count) or 1
    width = (remaining_box.width + GAP) / column_count
    height = min(104, (remaining_box.height + GAP) / row_count)
    parts = []
    for index, term in enumerate(terms):
        row_index, column_index = divmod(index, column_count)
        card_box = Box(
            remaining_box.left + column_index * width,
            remaining_box.top + row_index * height,
            width - GAP,
            height - GAP,
        )
        lines = [Paragraph(term.label, 13, "muted"), Paragraph(term.value, 17, bold=True, gap=3)]
        parts.append((card_box, Panel("Assumption", lines)))
    return Slide(
        translator("slides.terms_topic"),
        translator("slides.terms"),
        (box, text),
        shrink_cards_uniformly(parts, font),
    )
