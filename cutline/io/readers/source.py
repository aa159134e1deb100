"""Access to a table's bytes at a path or URL, without importing pandas or PyArrow."""

import hashlib
import os
from pathlib import Path

from cutline.config import Settings
from cutline.errors import InputError, suggest_name
from cutline.io import limits
from cutline.localization import Term
from cutline.urls import is_url, is_url_like

lazy from .download import download_file


def resolve_table_path(settings: Settings) -> str | Path:
    path = settings.data.path
    if not path:
        raise InputError(t"{settings.source} needs a value for data.path: the table to read.")
    if is_url(path):
        return path
    file = settings.directory / Path(path).expanduser()
    if is_url_like(path) and not os.path.lexists(file):
        raise create_invalid_url_error()
    return file


def create_invalid_url_error() -> InputError:
    return InputError(
        t"The table's path is neither a file nor an address that starts with https:// or http://. "
        t"It is not repeated here, since it may hold a password."
    )


def hash_table_file(settings: Settings) -> str | None:
    """Return the current SHA-256 of data.path, or None if it is unset or a directory."""
    if not settings.data.path or os.path.isdir(path := resolve_table_path(settings)):  # noqa: PTH112
        return None
    return hashlib.sha256(fetch_bytes(path)).hexdigest()


def fetch_bytes(path: str | Path) -> bytes:
    if is_url(path):
        return download_file(str(path))
    if is_url_like(path):
        raise create_invalid_url_error()
    file = Path(path)
    try:
        limits.validate_size(file.name, file.stat().st_size)
        return file.read_bytes()
    except OSError as error:
        spelling_hint = ""
        if isinstance(error, FileNotFoundError) and file.parent.is_dir():
            spelling_hint = suggest_name(
                file.name, sorted(sibling.name for sibling in file.parent.iterdir())
            )
        hint = f" {spelling_hint}" if spelling_hint.endswith("?") else ""
        raise InputError(t"Cannot read the table {file}: {Term(error.strerror)}.{hint}") from None
