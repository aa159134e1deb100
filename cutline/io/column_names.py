"""Normalization of column names, and matching of configured names to a table's."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from cutline.errors import format_quoted_list, suggest_name
from cutline.localization import get_text

from .errors import MissingColumnError


def clean_name(name: object) -> str:
    """Return `name` with whitespace collapsed and zero-width characters removed."""
    text = "" if name is None else str(name)
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub("[\ufeff\u200b]", "", text))
    return " ".join(text.split())


@lru_cache(maxsize=2**14)
def normalize_name(name: str) -> str:
    """Return `name` case-folded, without accents, whitespace or underscores."""
    letters = unicodedata.normalize("NFKD", clean_name(name)).casefold()
    return re.sub(r"[\u0300-\u036f\s_]", "", letters)


def split_name(name: str) -> list[str]:
    """Split a `name` such as `customerID` or `Código cliente` into normalized words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=ID)(?=[A-Z][a-z])", " ", clean_name(name))
    return [normalize_name(word) for word in re.findall(r"[^\W_]+", spaced)]


def match_names(configured_name: str, names: Iterable[str]) -> list[str]:
    """Return the `names` that normalize to `configured_name`, preferring case-only differences."""
    normalized_name = normalize_name(configured_name)
    candidates = [name for name in names if normalize_name(name) == normalized_name]
    return [
        name for name in candidates if name.casefold() == clean_name(configured_name).casefold()
    ] or candidates


def resolve_name(configured_name: str, names: Iterable[str], *, error_prefix: str, key: str) -> str:
    """Return the unique match of `configured_name` in `names`, or raise MissingColumnError.
    `error_prefix` starts the message, as in 'sales.csv has no column'.
    """
    available_names = list(names)
    candidates = (
        [configured_name]
        if configured_name in available_names
        else match_names(configured_name, available_names)
    )
    if len(candidates) == 1:
        return candidates[0]
    hint = (
        get_text(t"It could mean any of {format_quoted_list(candidates)}.")
        if candidates
        else suggest_name(configured_name, available_names)
    )
    raise MissingColumnError(t'{error_prefix} "{configured_name}". {hint} ({key})')
