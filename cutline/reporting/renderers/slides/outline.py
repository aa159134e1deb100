"""Selection and order of the deck's slides."""

from collections.abc import Sequence
from dataclasses import replace

from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.catalog import build_sections_by_name
from cutline.reporting.sections.elements import Section
from cutline.schemas.findings import Results

from .section_slides import build_section_slides, compute_panel_box
from .slide import Slide
from .summary_slides import build_closing_slide, build_opening_slides, has_closing_slide
from .template import SlideTemplate
from .text_metrics import Paragraph

MAX_SLIDES = 12
# These questions affect no decision. They are ordered last and collapsed first.
BACKGROUND_QUESTIONS = ("drivers", "menu", "optimism")


def build_slides(results: Results, template: SlideTemplate, translator: Translator) -> list[Slide]:
    """Lay out all slides. Sections in excess of MAX_SLIDES are collapsed into one slide."""
    by_name = build_sections_by_name(results, translator)
    visible_sections = [
        section for sections in by_name.values() for section in sections if section.on_page
    ]
    questions = sorted(
        (section for section in visible_sections if section.question), key=get_sort_order
    )
    first, *opening = build_opening_slides(results, template, translator)
    answers = [list(build_section_slides(section, template, translator)) for section in questions]
    closing = (
        [build_closing_slide(results, template, translator)] if has_closing_slide(results) else []
    )
    slide_budget, collapsed_indices = MAX_SLIDES - 1 - len(opening) - len(closing), set[int]()
    for index in sorted(
        range(len(questions)), key=lambda index: -get_collapse_priority(questions, index)
    ):
        if sum(map(len, answers)) + bool(collapsed_indices) > slide_budget:
            answers[index] = []
            collapsed_indices.add(index)
    overflow_slides = (
        [
            build_overflow_slide(
                [questions[index] for index in sorted(collapsed_indices)], template, translator
            )
        ]
        if collapsed_indices
        else []
    )
    method_notes = [
        line
        for section in visible_sections
        if not section.question and not section.record
        for line in (section.answer, join_sentences(*section.sentences), *section.points)
    ]
    return [
        replace(first, notes=[*first.notes, *method_notes]),
        *opening,
        *(slide for slides in answers for slide in slides),
        *overflow_slides,
        *(replace(slide, notes=method_notes) for slide in closing),
    ]


def get_sort_order(section: Section) -> int:
    if section.question in BACKGROUND_QUESTIONS:
        return 1 + BACKGROUND_QUESTIONS.index(section.question)
    return -1 if section.question == "savings" else 0


def get_collapse_priority(questions: Sequence[Section], index: int) -> int:
    """Return the priority of `questions[index]` for collapsing; the highest goes first.

    The order is background questions, repeated questions, text-only sections, and the rest; within
    each tier, later before earlier.
    """
    section = questions[index]
    is_repeated = any(earlier.question == section.question for earlier in questions[:index])
    is_text_only = not (section.charts or any(table.on_page for table in section.tables))
    tier = (
        3 if section.question in BACKGROUND_QUESTIONS else 2 if is_repeated else int(is_text_only)
    )
    return tier * len(questions) + index


def build_overflow_slide(
    sections: Sequence[Section], template: SlideTemplate, translator: Translator
) -> Slide:
    text, notes = [], []
    for section in sections:
        topic = translator(f"topic.{section.question}")
        text += [Paragraph(topic, 15, "accent", True, gap=22), Paragraph(section.answer, 20, gap=2)]
        notes += [section.answer, join_sentences(*section.sentences)]
    return Slide(
        translator("slides.others_topic"),
        translator("slides.others"),
        (compute_panel_box(text, template), text),
        (),
        notes,
        is_text_only=True,
    )
