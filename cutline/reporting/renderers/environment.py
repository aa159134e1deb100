"""The Jinja environment, in which user templates override the built-in ones."""

import traceback
from functools import partial

import jinja2
from markupsafe import Markup, escape

from cutline.errors import InputError
from cutline.reporting.i18n.formats import NUMBER_FORMATS
from cutline.reporting.i18n.text import NonBreakingText, SegmentedText, join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.catalog import SECTION_NAMES
from cutline.schemas.findings import Results, serialize_findings
from cutline.templates import TEMPLATES

from .tables import build_grid, compute_grid_layout
from .theme import Theme, get_font_data_url

# The source of `sections/NAME.html` for each section that has no file in templates/sections.
DEFAULT_SECTION_TEMPLATES = frozendict(
    {
        f"sections/{name}.html": f'{{% set name = "{name}" %}}{{% include "section.html" %}}'
        for name in SECTION_NAMES
    }
)


class TemplateRenderer:
    """A renderer of templates with the context that docs/templates.md documents."""

    def __init__(self, results: Results, theme: Theme) -> None:
        self.theme = theme
        self.translator = translator = Translator.from_findings(results, theme.templates)
        built_in_loader = jinja2.ChoiceLoader(
            [jinja2.FileSystemLoader(TEMPLATES), jinja2.DictLoader(DEFAULT_SECTION_TEMPLATES)]
        )
        user_loaders = (
            [jinja2.FileSystemLoader(theme.templates, "utf-8-sig")] if theme.templates else []
        )
        loaders = [
            *user_loaders,
            built_in_loader,
            jinja2.PrefixLoader({"cutline": built_in_loader}),
        ]
        self.environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader(loaders),
            undefined=jinja2.StrictUndefined,
            autoescape=lambda name: not (name or "").endswith((".txt", ".css", ".js")),
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.environment.policies["json.dumps_kwargs"] = {
            "separators": (",", ":"),
            "ensure_ascii": False,
        }
        self.environment.globals |= {
            "r": serialize_findings(results),
            "summary": results.summary,
            "t": translator,
            "look": theme,
            "font": get_font_data_url,
        }
        specs = (*NUMBER_FORMATS, "about", "range")
        self.environment.filters |= {
            **{spec: partial(translator.format_field, format_spec=spec) for spec in specs},
            "for_period": lambda figures: figures.get("per_period") or figures,
            "grid": partial(build_grid, translator=translator),
            "fit": partial(compute_grid_layout, translator=translator),
            "paragraph": lambda sentences: join_sentences(*sentences),
            "unbroken": escape_with_nowrap,
        }

    def render(self, name: str, **context: object) -> str:
        try:
            return self.environment.get_template(name).render(context)
        except Exception as error:
            frames = [
                (frame.filename, frame.lineno)
                for frame in traceback.extract_tb(error.__traceback__)
            ]
            if isinstance(error, jinja2.TemplateSyntaxError):
                frames.append((error.filename or "", error.lineno))
            user_directory = self.theme.templates
            for file, line in reversed(frames):
                if user_directory and file.startswith(str(user_directory)):
                    raise InputError(
                        t"Your template {file} fails at line {line}: {error}"
                    ) from None
            if user_directory and isinstance(error, UnicodeDecodeError):
                raise InputError(
                    t"A template in {user_directory} is not UTF-8. Save it as UTF-8."
                ) from None
            raise


def escape_with_nowrap(text: object) -> Markup:
    """Escape `text` as HTML, and wrap each amount in a span that prevents line breaks."""
    if isinstance(text, SegmentedText):
        return Markup().join(map(escape_with_nowrap, text.pieces))
    is_nowrap = isinstance(text, NonBreakingText)
    return Markup('<span class="unbroken">%s</span>') % text if is_nowrap else escape(text)
