"""Backups of user files, and the paths named in write errors."""

import errno
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cutline.publishing.directory import write_directory, write_with_backup


@pytest.mark.parametrize(
    "command",
    [
        ["rank", "scores.csv", "--to", "calls.csv"],
        ["rank", "scores.csv", "--to", "calls.xlsx"],
        ["email", "--draft", "calls.eml"],
    ],
)
def test_existing_file_backed_up_only_if_content_differs(built_project, cli, command):
    target = built_project / command[-1]
    for number in (1, 2):
        target.write_text(f"call back on day {number}")
        process = cli(*command)
        assert (process.status, f"calls.kept-{number}" in process.err) == (0, True)
    time.sleep(1.1)  # an embedded timestamp would now differ
    assert cli(*command).status == 0
    backups = [path.read_text() for path in sorted(built_project.glob("calls.kept*"))]
    assert backups == ["call back on day 1", "call back on day 2"]
    assert b"call back" not in target.read_bytes()


@pytest.mark.parametrize("data_path", ["tables.xlsx", "sub/../tables.xlsx", "link.xlsx"])
def test_build_never_moves_input_table(project, cli, simulate, data_path):
    simulate().to_excel(project / "tables.xlsx")
    (project / "sub").mkdir()
    (project / "link.xlsx").symlink_to("tables.xlsx")
    table = (project / "tables.xlsx").read_bytes()
    build = ["--out", ".", "--set", f"data.path={data_path}", "--format"]
    process = cli(*build, "xlsx")
    assert (process.status, "reads tables.xlsx" in process.err) == (2, True)
    assert not (project / "results.json").exists()
    assert cli(*build, "html").status == 0
    assert (project / "tables.xlsx").read_bytes() == table


def test_previous_output_used_as_input_not_deleted(tmp_path):
    write_directory(tmp_path, {"a": b"1"})
    write_directory(tmp_path, {"b": b"2"}, inputs=[tmp_path / "a"])
    assert (tmp_path / "a").read_bytes() == b"1"


KILLED_BUILD_SCRIPT = """
import itertools, os, pathlib, sys
from cutline.publishing.directory import write_directory
calls, replace = itertools.count(), pathlib.Path.replace
def replace_or_exit(*paths):
    return os._exit(9) if next(calls) == int(sys.argv[2]) else replace(*paths)
pathlib.Path.replace = replace_or_exit
write_directory(pathlib.Path(sys.argv[1]), dict.fromkeys("abc", sys.argv[3].encode()))
"""


@pytest.mark.parametrize("rename_index", range(6))
def test_killed_build_files_not_backed_up_as_user_files(tmp_path, rename_index):
    write_directory(tmp_path, {"a": b"1", "b": b"1", "stale": b"1"})
    (tmp_path / "b").write_bytes(b"annotated")
    for step, content in ((rename_index, "2"), (1, "3")):
        command = [sys.executable, "-c", KILLED_BUILD_SCRIPT, tmp_path, str(step), content]
        assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == 9
    write_directory(tmp_path, {"a": b"4", "b": b"4"})
    remaining_files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    del remaining_files[".cutline.json"]
    assert remaining_files == {"a": b"4", "b": b"4", "b.kept-1": b"annotated"}


@pytest.mark.parametrize(
    ("command", "path"),
    [
        (["--format", "html", "--out", "new"], "new"),
        (["rank", "scores.csv", "--to", "calls.csv"], "calls.csv"),
        (["email", "--draft", "note.eml"], "note.eml"),
        (["publish", "--site", "site"], "site"),
    ],
)
def test_disk_full_error_names_target_path(built_project, cli, monkeypatch, command, path):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    process = cli(*command)
    assert (process.status, "No space left" in process.err) == (1, True)
    assert process.err.startswith(path)
    assert ".draft" not in process.err


def test_locked_file_named_in_error_and_unchanged(tmp_path, monkeypatch):
    def raise_permission_error(source, _):
        raise PermissionError(errno.EACCES, "Permission denied", str(source))

    (tmp_path / "calls.xlsx").write_bytes(b"notes")
    monkeypatch.setattr(Path, "replace", raise_permission_error)
    with pytest.raises(PermissionError, match=r"calls\.xlsx"):
        write_with_backup(tmp_path / "calls.xlsx", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"notes"]
