"""Keep new files in a shared directory usable by its other writers, whatever the umask."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def inherit_permissions(path: Path, directory: Path) -> None:
    """Give the new `path` the group and mode of `directory`, if other users can write there.

    A sticky directory such as /tmp does not count as shared.
    """
    directory_stat = directory.stat()
    mode = stat.S_IMODE(directory_stat.st_mode)
    if os.name != "posix" or mode & stat.S_ISVTX or not mode & (stat.S_IWGRP | stat.S_IWOTH):
        return
    with suppress(OSError):  # not a member of the group, or the mount has fixed ownership
        os.chown(path, -1, directory_stat.st_gid)
    with suppress(OSError):
        path.chmod(mode if path.is_dir() else mode & 0o666)


def make_directories(directory: Path) -> None:
    """Create `directory` and its missing parents, each inheriting from its parent."""
    if not directory.is_dir():
        make_directories(directory.parent)
        directory.mkdir()
        inherit_permissions(directory, directory.parent)
