"""Atomic writes to an output directory that may contain a previous build and user files."""

import hashlib
import json
import logging
import re
import secrets
import shutil
import signal
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from cutline.errors import InputError
from cutline.localization import get_text

from .locking import lock_directory
from .permissions import inherit_permissions

BUILD_MANIFEST_NAME = ".cutline.json"  # the previous build's file names and digests
STAGING_PREFIX = ".cutline-staging"
TEMPORARY_NAME_PATTERN = re.compile(r"\.draft-[0-9a-f]{8}")
PENDING_MANIFEST_PREFIX = ".cutline-unfinished-"  # the manifest of a build in progress

log = logging.getLogger("cutline")


def write_directory(
    directory: Path, files: Mapping[str, bytes], *, inputs: Collection[Path] = ()
) -> list[Path]:
    """Replace the previous build's files in `directory` with `files`, and roll back on failure.

    No path in `inputs` is moved. A file that the user created or modified is backed up.
    """
    validate_directory_path(directory)
    for target in (directory / name for name in files):
        if target.is_dir():
            raise InputError(t"{target} is a directory; expected a file. Move it, or change --out.")
        if is_any_same_file(target, inputs):
            raise InputError(
                t"The build reads {target}, and would write a file of that name. "
                t"Rename it, or choose another --out."
            )
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = json.dumps({"format": 1, "files": digests}, indent=1, sort_keys=True).encode()
    with (
        lock_directory(directory),
        defer_signals(),
        create_staging_directory(directory, manifest) as staging,
    ):
        remove_temporary_files(directory)
        managed_names = {
            name
            for name in list_managed_files(directory)
            if not is_any_same_file(directory / name, inputs)
        }
        stale_names = enumerate(sorted(managed_names - files.keys()))
        moves = [(directory / name, staging / f"stale-{index}") for index, name in stale_names]
        for index, (name, content) in enumerate({**files, BUILD_MANIFEST_NAME: manifest}.items()):
            target, staged_path = directory / name, staging / f"new-{index}"
            with attribute_errors_to(target):
                staged_path.write_bytes(content)
                target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists() and name != BUILD_MANIFEST_NAME:  # replaced last, atomically
                backup_path = (
                    staging / f"old-{index}" if name in managed_names else find_backup_path(target)
                )
                moves.append((target, backup_path))
            moves.append((staged_path, target))
        move_with_rollback(moves)
        for source, target in moves:
            if staging not in (source.parent, target.parent):
                log.warning(
                    get_text(
                        t"{source} was not written by the last build, so it is kept as "
                        t"{target.name}."
                    )
                )
            elif source.parent not in (directory, staging):
                with suppress(OSError):
                    source.parent.rmdir()
    return [directory / name for name in sorted(files)]


@contextmanager
def create_staging_directory(directory: Path, manifest: bytes) -> Iterator[Path]:
    """Yield an empty staging directory inside `directory`.

    `manifest` is written first, so that the next build recognizes the new files as managed even if
    this process is killed.
    """
    suffix = secrets.token_hex(4)  # another uid's stale staging directory may be undeletable
    staging = directory / f"{STAGING_PREFIX}-{suffix}"
    pending_manifest = directory / f"{PENDING_MANIFEST_PREFIX}{suffix}"
    for stale_directory in directory.glob(f"{STAGING_PREFIX}*"):
        shutil.rmtree(stale_directory, ignore_errors=True)
    try:
        with attribute_errors_to(directory):
            staging.mkdir()
            pending_manifest.write_bytes(manifest)
        yield staging
        for manifest_path in directory.glob(f"{PENDING_MANIFEST_PREFIX}*"):
            manifest_path.unlink()
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            pending_manifest.unlink()


def write_file(path: Path, content: bytes, *, private: bool = False) -> None:
    """Replace `path` atomically. With `private=True` only its owner can read it; otherwise it
    inherits the permissions of a shared directory."""
    with (
        attribute_errors_to(path),
        defer_signals(),
        create_temporary_file(path, content, private=private) as temporary_path,
    ):
        if not private:
            inherit_permissions(temporary_path, path.parent)
        temporary_path.replace(path)


def write_with_backup(path: Path, content: bytes) -> None:
    """Write `content` to `path`, and back up an existing file with different content, such as an
    annotated work list.
    """
    if path.is_dir():
        raise InputError(t"{path} is a directory; expected a file path.")
    validate_directory_path(path.parent)
    with attribute_errors_to(path), lock_directory(path.parent), defer_signals():
        remove_temporary_files(path.parent)
        replace_with_backup(path, content)


def replace_with_backup(path: Path, content: bytes) -> None:
    with create_temporary_file(path, content) as temporary_path:
        if path.exists() and path.read_bytes() != content:
            backup_path = find_backup_path(path)
            move_with_rollback([(path, backup_path), (temporary_path, path)])
            log.warning(get_text(t"{path} already exists, so it is kept as {backup_path.name}."))
        else:
            temporary_path.replace(path)


@contextmanager
def create_temporary_file(path: Path, content: bytes, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary file that contains `content`, in the same directory as `path`."""
    validate_directory_path(path.parent)
    path.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
    temporary_path = path.with_name(f".draft-{secrets.token_hex(4)}")
    temporary_path.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        temporary_path.write_bytes(content)
        yield temporary_path
    finally:
        temporary_path.unlink(missing_ok=True)


def remove_temporary_files(directory: Path) -> None:
    """Delete the temporary files of killed writers. The caller must hold the directory's lock."""
    for path in directory.glob(".draft-*"):
        if TEMPORARY_NAME_PATTERN.fullmatch(path.name):
            with suppress(OSError):  # another uid's file in a sticky directory
                path.unlink()


@contextmanager
def attribute_errors_to(path: Path) -> Iterator[None]:
    """Re-raise any OSError with `path` as its filename.

    The original error names a temporary file or, for ENOSPC, no file.
    """
    try:
        yield
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None


def is_any_same_file(path: Path, candidates: Collection[Path]) -> bool:
    return path.exists() and any(path.samefile(candidate) for candidate in candidates)


def read_verified_file(directory: Path, name: str) -> bytes | None:
    """Return the content of `name`, or None if its digest differs from the build manifest's."""
    file = directory.resolve() / name
    for root in file.parents[:2]:  # the examples share a manifest in their parent directory
        if has_digest(
            file, read_digests(root / BUILD_MANIFEST_NAME).get(file.relative_to(root).as_posix())
        ):
            return file.read_bytes()
    return None


def validate_directory_path(directory: Path) -> None:
    path = directory.absolute()
    existing = next(ancestor for ancestor in (path, *path.parents) if ancestor.exists())
    if not existing.is_dir():
        raise InputError(
            t"Cannot use {directory} as a directory: {existing} is a file. Choose another path."
        )


def list_managed_files(directory: Path) -> set[str]:
    """Return the names of the files whose digests match the build manifest or a pending one."""
    manifests = [directory / BUILD_MANIFEST_NAME, *directory.glob(f"{PENDING_MANIFEST_PREFIX}*")]
    recorded_digests = (item for manifest in manifests for item in read_digests(manifest).items())
    return {name for name, digest in recorded_digests if has_digest(directory / name, digest)}


def read_digests(manifest: Path) -> dict[str, str]:
    """Return the digests in `manifest` by file name, except for paths outside its directory."""
    try:
        files = dict(json.loads(manifest.read_bytes())["files"])
    except OSError, ValueError, LookupError, TypeError:
        return {}
    root = manifest.parent.resolve()
    return {name: files[name] for name in files if (root / name).resolve().is_relative_to(root)}


def has_digest(path: Path, digest: str | None) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest


def find_backup_path(path: Path) -> Path:
    candidates = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())


def move_with_rollback(moves: list[tuple[Path, Path]]) -> None:
    """Perform all `moves`, or revert them if one fails, as on a workbook that Excel has locked."""
    with ExitStack() as rollback:
        for source, target in moves:
            with attribute_errors_to(
                target if source.parent.name.startswith(STAGING_PREFIX) else source
            ):
                source.replace(target)
            rollback.callback(target.replace, source)
        rollback.pop_all()


@contextmanager
def defer_signals() -> Iterator[None]:
    """Defer SIGINT and SIGTERM until the block exits."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pending_signals: list[int] = []
    handlers = {
        signal_type: signal.signal(
            signal_type, lambda signal_number, _: pending_signals.append(signal_number)
        )
        for signal_type in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for signal_type, handler in handlers.items():
            signal.signal(signal_type, handler)
        for signal_number in pending_signals[:1]:
            signal.raise_signal(signal_number)
