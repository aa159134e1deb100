"""Storage of a site on a git branch, without modifying the working tree or the git index."""

import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import final

from cutline.errors import CutlineError, InputError
from cutline.localization import get_text

from .directory import TEMPORARY_NAME_PATTERN
from .locking import LOCK_NAME


def run_git(*arguments: str, stdin: bytes = b"") -> bytes:
    process = subprocess.run(["git", *arguments], input=stdin, capture_output=True, check=False)
    if process.returncode:
        reason = process.stderr.decode(errors="replace").strip()
        raise CutlineError(t"git {arguments[0]} failed: {reason}")
    return process.stdout


def query_git(*arguments: str) -> str:
    """Return the stripped stdout of git, or "" if it exits with a non-zero status."""
    try:
        return run_git(*arguments).decode(errors="replace").strip()
    except CutlineError:
        return ""


@dataclass(frozen=True)
class Commit:
    """A read-only view of the site at commit `id`. An empty `id` is an empty site."""

    id: str
    branch: str

    def __str__(self) -> str:
        return get_text(t"the branch {self.branch}")

    @cached_property
    def tree(self) -> dict[bytes, tuple[bytes, bytes]]:
        """The file mode and blob id of each path in the commit."""
        listing = run_git("ls-tree", "-rz", "--full-tree", self.id) if self.id else b""
        records = (line.split(b"\t", 1) for line in listing.split(b"\0") if line)
        return {path: (metadata.split()[0], metadata.split()[2]) for metadata, path in records}

    def read(self, path: str) -> bytes | None:
        blob = self.tree.get(path.encode())
        return blob and run_git("cat-file", "blob", blob[1].decode())


@final
@dataclass(frozen=True)
class Branch:
    """A site's local branch, resolved against its remote-tracking branch."""

    name: str
    tip: str  # the local commit id, or "" if the branch does not exist
    base: Commit  # the first parent of the next commit
    diverged: Commit | None  # the local tip, if it has diverged from the remote

    def commit_files(self, files: Mapping[str, bytes | None], message: str) -> None:
        stale_paths = list(filter(is_temporary_file, self.base.tree))
        if not (files or self.diverged or stale_paths):
            if self.base.id:
                run_git("update-ref", f"refs/heads/{self.name}", self.base.id, self.tip)
            return
        default_identity = f"Cutline <cutline@localhost> {int(time.time())} +0000"
        committer = query_git("var", "GIT_COMMITTER_IDENT") or default_identity
        is_signed = query_git("config", "--type=bool", "commit.gpgsign") == "true"
        ref = f"refs/cutline/{secrets.token_hex(4)}" if is_signed else f"refs/heads/{self.name}"
        lines = [
            f"commit {ref}\ncommitter {committer}".encode(),
            encode_data_command(message.encode()),
        ]
        if self.base.id:
            lines.append(f"from {self.base.id}".encode())
        if self.diverged:
            lines += [f"merge {self.diverged.id}".encode(), *self.list_local_changes(self.diverged)]
        lines += [b"D " + path for path in stale_paths]
        for path, content in files.items():
            if content is None:
                lines.append(f"D {path}".encode())
            else:
                lines += [f"M 100644 inline {path}".encode(), encode_data_command(content)]
        run_git("fast-import", "--quiet", stdin=b"\n".join(lines) + b"\n")
        if is_signed:
            self.sign_commit(ref, message)

    def sign_commit(self, unsigned_ref: str, message: str) -> None:
        """Move the branch to a signed copy of `unsigned_ref`, since fast-import cannot sign."""
        try:
            parents = [
                f"-p{parent}" for parent in query_git("rev-parse", f"{unsigned_ref}^@").split()
            ]
            signed_commit = run_git(
                "commit-tree", "-S", *parents, f"{unsigned_ref}^{{tree}}", stdin=message.encode()
            )
        except CutlineError as error:
            raise CutlineError(
                t"commit.gpgsign is set, and signing failed, so nothing was committed.\n{error}"
            ) from None
        finally:
            run_git("update-ref", "-d", unsigned_ref)
        run_git("update-ref", f"refs/heads/{self.name}", signed_commit.decode().strip(), self.tip)

    def push_to_remote(self, remote: str) -> None:
        try:
            run_git("push", "--quiet", remote, f"refs/heads/{self.name}:refs/heads/{self.name}")
        except CutlineError as error:
            hint = get_text(
                t"The edition is committed to the local branch. Publish again to retry."
            )
            raise CutlineError(t"{error}\n{hint}") from None

    def list_local_changes(self, local_commit: Commit) -> list[bytes]:
        """Return fast-import commands for the files, such as CNAME, that changed in `local_commit`
        but not in `base`.
        """
        merge_base = Commit(query_git("merge-base", self.base.id, local_commit.id), self.name)
        return [
            b"M %s %s %s" % (*blob, path)
            for path, blob in local_commit.tree.items()
            if blob != merge_base.tree.get(path) == self.base.tree.get(path) and b"\n" not in path
            if not is_temporary_file(path)
        ]


def is_temporary_file(path: bytes) -> bool:
    """Identify a killed writer's file that was committed by hand along with a site directory."""
    name = PurePosixPath(os.fsdecode(path)).name
    return b"\n" not in path and (name == LOCK_NAME or bool(TEMPORARY_NAME_PATTERN.fullmatch(name)))


def encode_data_command(content: bytes) -> bytes:
    return b"data %d\n%s" % (len(content), content)


def find_git_directory() -> Path:
    """Return the directory that holds the refs, which all worktrees of the repository share."""
    if not shutil.which("git"):
        raise CutlineError(t"--branch needs git, which is not installed.")
    try:
        return Path(os.fsdecode(run_git("rev-parse", "--git-common-dir").rstrip(b"\r\n")))
    except CutlineError as error:  # git names the cause, such as a directory owned by another uid
        raise InputError(
            t"--branch requires a git repository that git can open.\n{error}"
        ) from None


def open_branch(name: str, remote: str, *, fetch: bool) -> Branch:
    """Resolve the parent of the next commit on branch `name`.

    Raise InputError if the branch is checked out or contains unpushed project commits.
    """
    local_ref, tracking_ref = f"refs/heads/{name}", f"refs/remotes/{remote}/{name}"
    if name.startswith("-") or query_git("check-ref-format", "--normalize", local_ref) != local_ref:
        raise InputError(t'"{name}" is not a valid branch name. Try --branch gh-pages.')
    if f"branch {local_ref}" in query_git("worktree", "list", "--porcelain").splitlines():
        raise InputError(t"The branch {name} is checked out. Publish to another, such as gh-pages.")
    if fetch:
        if remote not in query_git("remote").split():
            raise InputError(t'This repository has no remote "{remote}". Name one with --remote.')
        if run_git("ls-remote", "--heads", remote, local_ref):
            run_git("fetch", "--quiet", "--no-tags", remote, f"+{local_ref}:{tracking_ref}")
    local_tip, remote_tip = (
        query_git("rev-parse", "--verify", "--quiet", ref) for ref in (local_ref, tracking_ref)
    )
    project_base = local_tip and query_git("merge-base", local_tip, "HEAD")
    if project_base and not (
        remote_tip and query_git("merge-base", project_base, remote_tip) == project_base
    ):
        raise InputError(
            t"The branch {name} has commits of your project that are not on {remote}/{name}, "
            t"and publishing would include their files. Use a new branch, such as gh-pages."
        )
    merge_base = local_tip and remote_tip and query_git("merge-base", local_tip, remote_tip)
    if not remote_tip or merge_base == remote_tip:
        return Branch(name, local_tip, Commit(local_tip, name), None)
    return Branch(
        name,
        local_tip,
        Commit(remote_tip, name),
        Commit(local_tip, name) if local_tip != merge_base else None,
    )
