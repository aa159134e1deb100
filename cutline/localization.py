"""Translation of errors, prompts, printed lines and config comments, where they are created.

A message is a t-string. Its catalog key is its literal text with `{}` for each interpolation.
Interpolated values are data and stay unchanged, unless they are a `Template` or a `Term`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from string.templatelib import Interpolation, Template, convert
lazy import tomllib

lazy from cutline.templates import TEMPLATES

SOURCE_LANGUAGE = "en"
TRANSLATED_LANGUAGES = ("es",)
THOUSANDS_SEPARATOR = "\N{NO-BREAK SPACE}"  # "," is the decimal mark in many Spanish locales

# None outside `use_language`, so that a language never outlives its call.
_language: ContextVar[str | None] = ContextVar("language", default=None)


class Term(str):
    """A string that code compares or stores in English, and that is translated when a message
    interpolates it: a period name, or a library's error text. An unknown term stays unchanged.
    """


@contextmanager
def use_language(language: str = SOURCE_LANGUAGE) -> Iterator[None]:
    """Create messages in `language`, or in the one that `set_message_language` sets later."""
    token = _language.set(language)
    try:
        yield
    finally:
        _language.reset(token)


def set_message_language(language: object) -> None:
    """Set the language of the enclosing `use_language`. `language` may be unvalidated."""
    if _language.get() is not None and isinstance(language, str):
        _language.set(language.strip().lower())


def find_language(text: str) -> str | None:
    """Return the language named last in `text`: a config or command line that may not parse."""
    languages = re.findall(r"(?m)^\s*(?:--|report\.)?language(?:\s*=|\n)\W*(\w+)", text)
    return languages[-1] if languages else None


def get_message_language() -> str:
    language = _language.get()
    return language if language in TRANSLATED_LANGUAGES else SOURCE_LANGUAGE


def call_in_language[*Arguments, Result](
    language: str, function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """Call `function` in a worker thread or process, which does not inherit the `language`."""
    with use_language(language):
        return function(*arguments)


def get_text(message: Template) -> str:
    """Return `message` in the current language, or in English if the catalog lacks it."""
    key = build_catalog_key(message.strings)
    return look_up_translation(key).format(*map(format_interpolation, message.interpolations))


def build_catalog_key(literal_parts: Iterable[str]) -> str:
    return "{}".join(part.replace("{", "{{").replace("}", "}}") for part in literal_parts)


def look_up_translation(key: str) -> str:
    language = get_message_language()
    return key if language == SOURCE_LANGUAGE else load_catalog(language).get(key, key)


def format_interpolation(interpolation: Interpolation[object]) -> str:
    value = interpolation.value
    if isinstance(value, Template):
        value = get_text(value)
    elif isinstance(value, Term):
        value = look_up_translation(value)
    text = format(convert(value, interpolation.conversion), interpolation.format_spec)
    if "," in interpolation.format_spec and get_message_language() != SOURCE_LANGUAGE:
        return text.replace(",", THOUSANDS_SEPARATOR)
    return text


@cache
def load_catalog(language: str) -> dict[str, str]:
    """Return the translations into `language` by catalog key."""
    return {
        key: translation
        for file in sorted((TEMPLATES / "locales" / language / "messages").glob("*.toml"))
        for key, translation in tomllib.loads(file.read_text(encoding="utf-8")).items()
    }
