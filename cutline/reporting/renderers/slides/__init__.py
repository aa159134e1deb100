"""slides.pptx: page one and the sections as a short, editable deck.

`outline` lays out the slides within a SlideTemplate, and a Canvas draws each one.
"""

import datetime as dt
from pathlib import Path

from pptx.presentation import Presentation

from cutline.errors import InputError
from cutline.localization import get_text
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Results

from ..theme import Theme
from .canvas import Canvas
from .default_template import TOPIC_BOX, create_default_template
from .outline import build_slides
from .package import INVALID_TEMPLATE_REASON, open_template, serialize_deck
from .template import SlideTemplate, parse_slide_template
from .text_metrics import sanitize_text


def render_slides(results: Results, theme: Theme, template: Path | None) -> bytes:
    translator = Translator.from_findings(results, theme.templates)
    report = results.report
    title = results.summary.title
    if template:
        deck, slide_template = read_template(template)
    else:
        deck = create_default_template(theme, translator("alt.logo"))
        slide_template = parse_slide_template(deck, TOPIC_BOX)
    for slide in build_slides(results, slide_template, translator):
        slide.draw_on_canvas(
            Canvas(deck.slides.add_slide(slide_template.layout), slide_template, translator),
            footer=title,
        )
    properties = deck.core_properties
    properties.title, properties.language = sanitize_text(title)[:255], report.language
    properties.author = properties.last_modified_by = sanitize_text(report.author or "")
    properties.created = properties.modified = dt.datetime.fromisoformat(report.date)
    return serialize_deck(deck)


def read_template(file: Path) -> tuple[Presentation, SlideTemplate]:
    try:
        deck = open_template(file)
        return deck, parse_slide_template(deck)
    except OSError as error:
        reason = error.strerror
    except ValueError as error:
        reason = str(error)
    except LookupError, AttributeError, TypeError, SyntaxError:  # a missing or corrupt part
        reason = get_text(INVALID_TEMPLATE_REASON)
    raise InputError(
        t"Cannot use {file} as a template for the slides: {reason}. "
        t"Name a .pptx or .potx file. (report.slide_template)"
    )
