"""A cache of scores and models, so that changing a price or a title needs no refit.

Scores are row-level data, so they are stored in the user's private cache directory, never in the
output directory. Any I/O error is a cache miss.
"""

import io
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from cutline.errors import InputError
from cutline.publishing.directory import write_file

from .resources import Resources

type Arrays = Mapping[str, NDArray[Any]]

MAX_DISK_BYTES = 2**31
MAX_MEMORY_BYTES = 2**28
MAX_ENTRIES = 5_000
MEMORY_CACHE: dict[Path, bytes] = {}  # used without the disk cache; in LRU order


def load_arrays(key: str) -> Arrays | None:
    file = get_cache_directory() / f"{key}.scores"
    try:
        if file in MEMORY_CACHE:
            content = MEMORY_CACHE[file] = MEMORY_CACHE.pop(file)
        else:
            content = file.read_bytes()
            with suppress(OSError):
                os.utime(file)
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)  # the archive checks each array's CRC
        return arrays if arrays.pop("key") == key else None
    except Exception:  # zipfile and NumPy raise many types for a corrupt file
        return None


def store_arrays(key: str, arrays: Arrays, resources: Resources) -> None:
    file, content = get_cache_directory() / f"{key}.scores", io.BytesIO()
    np.savez(content, allow_pickle=False, key=key, **arrays)
    if resources.use_disk_cache:
        with suppress(OSError, InputError):
            write_file(file, content.getvalue(), private=True)
            evict_oldest_entries()
        return
    MEMORY_CACHE[file] = content.getvalue()
    while sum(map(len, MEMORY_CACHE.values())) > MAX_MEMORY_BYTES:
        del MEMORY_CACHE[next(iter(MEMORY_CACHE))]


def get_cache_directory() -> Path:
    return Path(os.environ.get("CUTLINE_CACHE") or user_cache_path("cutline", appauthor=False))


def evict_oldest_entries() -> None:
    """Enforce MAX_DISK_BYTES and MAX_ENTRIES. Temporary files of killed runs are evicted too."""
    entries = [(path.stat(), path) for path in get_cache_directory().glob("*.scores")]
    entries.sort(key=lambda entry: entry[0].st_mtime_ns, reverse=True)
    size = 0
    for count, (stat, path) in enumerate(entries):
        size += stat.st_size
        if size > MAX_DISK_BYTES or count >= MAX_ENTRIES:
            path.unlink(missing_ok=True)
