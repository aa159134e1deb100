"""Serialize writers of a directory across processes, users and hosts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

LOCK_NAME = ".cutline-lock"
RETRY_DELAYS = (0.02, 0.2)  # seconds


def acquire_lock(directory: Path) -> BaseFileLock:
    """Block until the lock file in `directory` is held. Any uid can open that file."""
    lock = FileLock(directory / LOCK_NAME, mode=0o666)
    for delay in RETRY_DELAYS:
        try:
            lock.acquire()
        except PermissionError:  # another uid may have created the file and not yet set its mode
            time.sleep(delay)
        else:
            return lock
    lock.acquire()
    return lock


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold its exclusive lock, which is not reentrant.

    The lock file is inside `directory`, the only location that all writers share. It is unlinked
    before release; filelock retries if the inode that it locked has been unlinked.
    """
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = acquire_lock(directory)
    except OSError as error:
        is_lock_file_error = (directory / LOCK_NAME).exists()
        path = directory / LOCK_NAME if is_lock_file_error else directory
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot unlink an open file; filelock does so on release
            (directory / LOCK_NAME).unlink()
        lock.release()
