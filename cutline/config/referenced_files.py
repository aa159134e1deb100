"""Discovery of the files that a config references, which a build must never move."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from . import Settings
from .config_table import ConfigTable


def find_referenced_files(settings: Settings) -> Iterator[Path]:
    """Yield every existing file that a value of `settings` names, such as the table or logo."""
    for value in iterate_values(settings):
        with suppress(OSError, RuntimeError):  # most strings are not paths
            file = (
                settings.directory / Path(value).expanduser() if isinstance(value, str) else value
            )
            if isinstance(file, Path) and file.is_file():
                yield file


def iterate_values(table: ConfigTable) -> Iterator[object]:
    for _, value in table:
        yield from iterate_values(value) if isinstance(value, ConfigTable) else [value]
