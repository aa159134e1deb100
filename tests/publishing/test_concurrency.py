"""Concurrent and killed writers lose no edition and leave no stray file."""

import os
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from cutline.errors import CutlineError
from cutline.publishing.directory import write_directory, write_with_backup
from cutline.publishing.git import open_branch
from cutline.publishing.locking import LOCK_NAME, lock_directory
from cutline.publishing.registry import Registry

PROJECT_ROOT = Path(__file__).parents[2]
SLOW_PUBLISH = """
import sys, time
from cutline.cli import main
from cutline.commands import publish
compute_site_changes = publish.compute_site_changes
def delay_changes(*arguments):
    changes = compute_site_changes(*arguments)
    time.sleep(0.5)
    return changes
publish.compute_site_changes = delay_changes
print("ready", flush=True)
sys.stdin.read()
sys.exit(main(sys.argv[1:]))
"""
KILLED_PUBLISH = """
import os, pathlib, sys
from cutline.cli import main
replace = pathlib.Path.replace
def kill_before_replace(source, target):
    if "latest" in target.parts:
        os.kill(os.getpid(), int(sys.argv[1]))
    return replace(source, target)
pathlib.Path.replace = kill_before_replace
sys.exit(main(["publish", "--site", "site"]))
"""


def run_git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True)


def start_python(script, *arguments, home, umask=0o022):
    home.mkdir(exist_ok=True)
    variables = {"HOME": str(home), "TMPDIR": str(home), "PYTHONPATH": str(PROJECT_ROOT)}
    return subprocess.Popen(
        [sys.executable, "-c", script, *arguments],
        env=os.environ | variables,
        umask=umask,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def list_hidden_files(directory):
    return sorted(path.name for path in directory.rglob(".*"))


@pytest.mark.parametrize("destination", [["--site", "site"], ["--branch", "gh-pages"]])
def test_concurrent_publishers_keep_both_editions(built_project, cli, tmp_path, destination):
    run_git("init", "-q", "-b", "main")
    processes = []
    for user, umask in (("a", 0o022), ("b", 0o077)):
        options = ["--out", user, "--set", f"report.note={user}"]
        assert cli(*options, "--format", "html").status == 0
        arguments = ["publish", *options, *destination]
        processes.append(start_python(SLOW_PUBLISH, *arguments, home=tmp_path / user, umask=umask))
    for process in processes:
        assert process.stdout.readline() == b"ready\n"
    for process in processes:
        process.stdin.close()
    for process in processes:
        with process:
            assert process.wait(60) == 0
    if "--site" in destination:
        manifest = (built_project / "site/cutline-site.json").read_text(encoding="utf-8")
        assert list_hidden_files(built_project / "site") == [".nojekyll"]
    else:
        manifest = run_git("show", "gh-pages:cutline-site.json")
    assert manifest.count('"digest"') == 2


def test_lock_excludes_writers_while_lock_file_is_recreated(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def increment_counter():
        for _ in range(50):
            with lock_directory(tmp_path):
                counter.write_text(str(int(counter.read_text()) + 1))

    threads = [threading.Thread(target=increment_counter) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (counter.read_text(), list_hidden_files(tmp_path)) == ("200", [])


@pytest.fixture
def private_umask():
    previous_umask = os.umask(0o077)
    yield
    os.umask(previous_umask)


def test_lock_file_is_writable_by_any_uid(tmp_path, private_umask):
    with lock_directory(tmp_path):
        assert stat.S_IMODE((tmp_path / LOCK_NAME).stat().st_mode) == 0o666


@pytest.mark.parametrize(
    ("root_mode", "directory_mode", "file_mode"),
    [(0o2770, 0o2770, 0o660), (0o755, 0o700, 0o600), (0o1777, 0o700, 0o600)],
)
def test_only_shared_directory_overrides_umask(
    built_project, cli, private_umask, root_mode, directory_mode, file_mode
):
    site = built_project / "site"
    site.mkdir()
    site.chmod(root_mode)
    assert cli("publish", "--site", site).status == 0
    Registry(site / "report.toml").add_record("estimate", "key", {})
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in site.rglob("*")}
    assert modes == {(True, directory_mode), (False, file_mode)}


@pytest.mark.parametrize(("signal_number", "has_draft"), [(9, True), (15, False)])
def test_publish_removes_files_of_killed_publish(
    built_project, cli, tmp_path, signal_number, has_draft
):
    with start_python(KILLED_PUBLISH, str(signal_number), home=tmp_path / "home") as process:
        assert process.wait(60) != 0
    assert any((built_project / "site").rglob(".draft-*")) == has_draft
    (built_project / "site/.draft-notes").write_text("a user's file")
    assert cli("publish", "--site", "site").status == 0
    assert list_hidden_files(built_project / "site") == [".draft-notes", ".nojekyll"]


def test_publish_keeps_temporary_file_of_active_writer(built_project, cli):
    with lock_directory(built_project / "site/team"):
        (built_project / "site/team/.draft-0123abcd").touch()
        assert cli("publish", "--site", "site").status == 0
        assert (built_project / "site/team/.draft-0123abcd").exists()


def test_build_and_work_list_remove_stale_files(tmp_path):
    (tmp_path / ".draft-0123abcd").touch()
    write_with_backup(tmp_path / "list.csv", b"1")
    assert list_hidden_files(tmp_path) == []
    (tmp_path / ".draft-0123abcd").touch()
    (tmp_path / ".cutline-staging").mkdir()
    write_directory(tmp_path, {"report.html": b"1"})
    assert list_hidden_files(tmp_path) == [".cutline.json"]


def test_committed_temporary_file_is_removed_from_branch(built_project, cli):
    run_git("init", "-q", "-b", "main")
    assert cli("publish", "--branch", "gh-pages").status == 0
    open_branch("gh-pages", "origin", fetch=False).commit_files({"a/.draft-0123abcd": b"1"}, "Add")
    assert ".draft" in run_git("ls-tree", "-r", "gh-pages")
    assert cli("publish", "--branch", "gh-pages").status == 0
    assert ".draft" not in run_git("ls-tree", "-r", "gh-pages")


def test_empty_commit_does_not_rewind_branch(built_project, cli):
    run_git("init", "-q", "-b", "main")
    assert cli("publish", "--branch", "gh-pages").status == 0
    outdated_branch = open_branch("gh-pages", "origin", fetch=False)
    outdated_branch.commit_files({"CNAME": b"reports.example.com"}, "Add")
    with pytest.raises(CutlineError, match="update-ref"):
        outdated_branch.commit_files({}, "No change")
    assert "CNAME" in run_git("ls-tree", "gh-pages")
