"""Exceptions that are printed without a traceback, and helpers for their messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from string.templatelib import Template

from cutline.localization import get_text
from cutline.urls import redact_credentials


class CutlineError(Exception):
    """A failure on valid input, with exit status 1."""

    def __init__(self, message: Template | str) -> None:
        """`message` is a t-string, or text that is already translated."""
        text = get_text(message) if isinstance(message, Template) else message
        super().__init__(redact_credentials(text))


class InputError(CutlineError, ValueError):
    """An invalid config, table or argument, with exit status 2. The message includes the remedy."""


class PdfUnavailableError(CutlineError):
    """A failure to load WeasyPrint's system libraries, which affects only the PDF."""


def suggest_name(unknown_name: str, known_names: Iterable[str]) -> str:
    """Return a hint with the closest of `known_names` to `unknown_name`, or else with all."""
    names = {name.casefold(): name for name in known_names}
    if close_matches := get_close_matches(unknown_name.casefold(), names, n=1):
        return get_text(t'Did you mean "{names[close_matches[0]]}"?')
    return (
        get_text(t"Choose from {format_quoted_list(names.values(), max_count=20)}.")
        if names
        else get_text(t"There are none.")
    )


def format_quoted_list(names: Iterable[object], *, max_count: int = 8) -> str:
    quoted_names = [f'"{name}"' for name in names]
    suffix = (
        get_text(t" and {len(quoted_names) - max_count:,} more")
        if len(quoted_names) > max_count
        else ""
    )
    return ", ".join(quoted_names[:max_count]) + suffix
