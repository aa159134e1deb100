"""The append-only JSON Lines registry of measured ablation ideas."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from filelock import lock_descriptor

from cutline.errors import InputError
from cutline.localization import Term, get_text

from .permissions import inherit_permissions

REGISTRY_FORMAT = 1


class Registry:
    """Records by type and key; the first one wins. With `config=None` nothing is persisted."""

    def __init__(self, config: Path | None) -> None:
        self.file = config and config.with_name(f"{config.stem}.registry.jsonl")
        self.has_unsaved_records = False
        self._records: dict[tuple[str, str], dict[str, Any]] = {}
        for record in read_records(self.file) if self.file else ():
            self._records.setdefault((record["type"], record["key"]), record)

    def find_record(self, record_type: str, key: str) -> dict[str, Any] | None:
        return self._records.get((record_type, key))

    def add_record(self, record_type: str, key: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Store a record unless `(record_type, key)` exists, and return the stored record."""
        if (record_type, key) not in self._records:
            record = {"format": REGISTRY_FORMAT, "type": record_type, "key": key, **fields}
            self._records[record_type, key] = record
            if self.file:
                try:
                    append_record(self.file, {**record, "seal": compute_checksum(record)})
                except OSError:
                    self.has_unsaved_records = True
        return self._records[record_type, key]


def read_records(file: Path) -> list[dict[str, Any]]:
    """Return the valid records, skipping truncated or corrupt lines and merge conflict markers."""
    try:
        lines = file.read_bytes().splitlines()
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(t"Cannot read the registry {file.name}: {Term(error.strerror)}.") from None
    records = []
    for line_number, line in enumerate(lines, start=1):
        try:
            record = json.loads(line)
            is_newer_format = record["format"] > REGISTRY_FORMAT
            stored_checksum = record.pop("seal", None)
        except ValueError, TypeError, LookupError:
            continue
        if is_newer_format:
            raise InputError(
                t"{file.name}, line {line_number}: written by a newer Cutline (format "
                t"{record['format']}). Upgrade Cutline, or move the file to start a new one."
            )
        if stored_checksum == compute_checksum(record):
            records.append(record)
    return records


def compute_checksum(record: Mapping[str, Any]) -> str:
    """Return the CRC-32 of `record`, which detects values modified on disk."""
    return f"{crc32(json.dumps(record, sort_keys=True).encode()):08x}"


def append_record(file: Path, record: Mapping[str, Any]) -> None:
    """Append `record` in one write, under a lock because O_APPEND is not atomic on NFS."""
    line = json.dumps(record, ensure_ascii=False, allow_nan=False).encode() + b"\n"
    with suppress(FileExistsError):
        file.touch(exist_ok=False)
        inherit_permissions(file, file.parent)
    with file.open("a+b", buffering=0) as stream:
        if os.name == "posix":  # a Windows lock is mandatory, and would make readers fail
            with suppress(OSError):  # a file system without flock still has O_APPEND
                lock_descriptor(stream.fileno())
        stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
        if stream.read(1) not in (b"", b"\n"):  # a killed build left a truncated line
            line = b"\n" + line
        if stream.write(line) < len(line):
            raise OSError(get_text(t"incomplete write to {file}: the disk is full"))
        os.fsync(stream.fileno())
