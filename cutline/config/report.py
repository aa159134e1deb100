"""The `[report]` and `[words]` tables: the report's appearance and terminology."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator
lazy from babel import Locale, UnknownLocaleError

from cutline.errors import suggest_name
from cutline.localization import get_text

from .config_table import ConfigTable, LocalPath, Names, ensure_list

FORMATS = ("html", "pdf", "xlsx", "pptx")

# A singular, or a singular and its plural. In Spanish an article gives the gender: "el cliente".
NounForms = Annotated[
    tuple[Annotated[str, Field(min_length=1, max_length=40)], ...],
    BeforeValidator(ensure_list),
    Field(min_length=1, max_length=2),
]


def parse_format_names(items: Iterable[str]) -> tuple[str, ...]:
    """Split comma-separated `items`, such as "html, pdf", into lower-case format names."""
    names = (name.strip().lower() for item in items for name in item.split(","))
    return tuple(filter(None, names))


class WordSettings(ConfigTable):
    case: NounForms | None = None
    """A row, such as `"opportunity"`."""
    action: NounForms | None = None
    """Such as `"call"`."""
    positive: NounForms | None = None
    """Such as `"sale"`."""
    verb: Annotated[str, Field(min_length=1, max_length=40)] | None = None
    """Such as `"send an offer to"`."""
    other_verb: Annotated[str, Field(min_length=1, max_length=40)] | None = None
    """For unflagged cases, such as `"approve"`."""
    other_action: NounForms | None = None
    """Such as `"approval"`."""
    negative: NounForms | None = None
    """Such as `"good loan"`."""

    @model_validator(mode="after")
    def validate_negative_words(self) -> Self:
        names = ("other_verb", "other_action", "negative")
        if 0 < len(missing := [name for name in names if not getattr(self, name)]) < len(names):
            raise ValueError(
                get_text(
                    t"needs {get_text(t' and ').join(missing)} too, to name the cases that are "
                    t'left alone, as in other_verb = "approve", other_action = "approval" and '
                    t'negative = "good loan"'
                )
            )
        return self


class ReportSettings(ConfigTable):
    title: Annotated[str, Field(max_length=200)] | None = None
    """At most 200 characters."""
    name: str | None = None
    """The report's path on a site. Default: from the config's name, title or table."""
    language: Literal["en", "es"] = "en"
    """`"en"` or `"es"`."""
    locale: str | None = None
    """Number and date formats, such as `"es_PE"`."""
    currency: Annotated[str, Field(max_length=12)] = ""
    """A symbol or an ISO code."""
    date: dt.date = Field(default_factory=dt.date.today)
    """The report's date. Default: today."""
    review_days: Annotated[int, Field(ge=1, le=3650)] = 90
    """Days until the decision expires. If unset, a backtest overrides it."""
    paper: Literal["a4", "letter"] = "a4"
    """`"a4"` or `"letter"`."""
    author: Annotated[str, Field(max_length=120)] | None = None
    """At most 120 characters."""
    note: Annotated[str, Field(max_length=400)] | None = None
    """Shown on page one. At most 400 characters."""
    logo: LocalPath | None = None
    """A PNG, a JPEG, or an SVG of up to 80 kB."""
    accent: str = "#0b6b72"
    """A colour, darkened for text if it is light."""
    templates: LocalPath | None = None
    """A directory of [template overrides](templates.md)."""
    slide_template: LocalPath | None = None
    """A .pptx or .potx that styles the slides."""
    formats: Names = ("html", "pdf", "xlsx")
    """Also `"pptx"`. `--format` overrides it."""

    @field_validator("formats")
    @classmethod
    def validate_formats(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        formats = parse_format_names(names)
        for name in formats:
            if name not in FORMATS:
                raise ValueError(
                    get_text(t'has no format "{name}". {suggest_name(name, FORMATS)}').rstrip(".")
                )
        return formats

    @field_validator("language", "paper", mode="before")
    @classmethod
    def normalize_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("date", mode="before")
    @classmethod
    def validate_date(cls, value: Any) -> Any:
        if isinstance(value, dt.datetime):
            return value.date()
        if isinstance(value, dt.date) or re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
            return value
        raise ValueError(get_text(t"must be written year first, such as 2027-01-15"))

    @field_validator("accent")
    @classmethod
    def validate_accent(cls, value: str) -> str:
        if not re.fullmatch(r"#([0-9a-fA-F]{3}){1,2}", value):
            raise ValueError(get_text(t'must be a colour such as "#0b6b72"'))
        return value

    @field_validator("locale")
    @classmethod
    def validate_locale(cls, value: str | None) -> str | None:
        if not value:
            return value
        try:
            return str(Locale.parse(value.replace("-", "_")))
        except ValueError, UnknownLocaleError:
            raise ValueError(
                get_text(t'"{value}" is not a locale such as "en_GB" or "es_PE"')
            ) from None
