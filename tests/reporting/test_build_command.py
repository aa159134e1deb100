import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from cutline.publishing.directory import write_directory

BUILD = Path(__file__).parents[2] / "build.py"


def read_directory(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def test_output_reproducible_without_row_ids_or_paths(project, pdf_pages):
    for number in (1, 2):
        directory = project / f"copy-{number}"
        directory.mkdir()
        (directory / "scores.csv").write_bytes((project / "scores.csv").read_bytes())
        config = (
            (project / "report.toml")
            .read_text()
            .replace("scores.csv", (directory / "scores.csv").as_posix())
        )
        (directory / "report.toml").write_text(config)
        environment = {**os.environ, "PYTHONHASHSEED": str(number), "TZ": f"UTC+{number}"}
        process = subprocess.run(
            [sys.executable, BUILD], cwd=directory, env=environment, capture_output=True, text=True
        )
        assert (process.returncode, process.stderr) == (0, "")
    files = read_directory(project / "copy-1/output")
    assert files == read_directory(project / "copy-2/output")
    with zipfile.ZipFile(project / "copy-1/output/tables.xlsx") as workbook:
        files["cells"] = workbook.read("xl/sharedStrings.xml")
    files["pdf text"] = " ".join(pdf_pages(project / "copy-1/output/report.pdf")).encode()
    for content in files.values():
        assert b"copy-1" not in content
        assert b"K0-00" not in content


def test_build_removes_only_generated_stale_files(project, cli):
    assert cli("--format", "html,xlsx").status == 0
    (project / "output/notes.txt").write_text("mine")
    (project / "output/report.pdf").write_text("mine too")
    assert cli("--format", "html").status == 0
    assert sorted(read_directory(project / "output")) == [
        ".cutline.json", "decision.json", "notes.txt", "report.html", "report.pdf", "results.json",
    ]  # fmt: skip


def test_modified_output_file_backed_up(tmp_path):
    write_directory(tmp_path, {"tables.xlsx": b"first"})
    (tmp_path / "tables.xlsx").write_bytes(b"annotated")
    write_directory(tmp_path, {"tables.xlsx": b"second"})
    assert (tmp_path / "tables.kept-1.xlsx").read_bytes() == b"annotated"
    assert (tmp_path / "tables.xlsx").read_bytes() == b"second"


@pytest.mark.parametrize("failing_call_index", range(6))  # each of the six renames
def test_rename_failure_preserves_previous_output(tmp_path, monkeypatch, failing_call_index):
    write_directory(tmp_path, {"a": b"1", "b": b"1", "stale": b"1"})
    before, calls, replace = read_directory(tmp_path), iter(range(99)), Path.replace

    def replace_or_fail(source, target):
        if next(calls) == failing_call_index:
            raise PermissionError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(PermissionError):
        write_directory(tmp_path, {"a": b"2", "b": b"2"})
    assert read_directory(tmp_path) == before


def test_sigint_deferred_until_write_completes(tmp_path, monkeypatch, request):
    # A background `pytest &` inherits an ignored SIGINT.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    replace = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *paths: (signal.raise_signal(signal.SIGINT), replace(*paths))
    )
    with pytest.raises(KeyboardInterrupt):
        write_directory(tmp_path, {"a": b"2", "b": b"2"})
    assert sorted(read_directory(tmp_path)) == [".cutline.json", "a", "b"]


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["--set", "capacity.limt=3"], 'Did you mean "limit"'),
        (["--set", "data.limit=3"], "belongs under [actions] or [capacity]"),
        (["--set", f"data.score={[f'm{n}' for n in range(201)]}"], "the limit is 200"),
        (["--set", "data.label=bougth"], "data.label"),
        (["--set", "prices.false_negative=1,500"], "prices.false_negative"),
        (["--set", "prices.false_negative=-50"], "Prices are costs"),
        (["--set", "prices.false_negative=nan"], "prices.false_negative"),
        (["--set", "prices.margin=4"], "action_cost"),
        (["--set", "capacity.limit=1.5"], "whole number"),
        (["--set", "capacity.budget=2"], "less than one action"),
        (["--set", "report.language=fr"], "report.language"),
        (["--set", "report.locale=xx_YY"], "report.locale"),
        (["--set", "report.date=15/01/2027"], "report.date"),
        (["--set", "report.accent=red;}"], "report.accent"),
        (["--set", "report.logo=scores.csv"], "report.logo"),
        (["--set", "email.password=hunter2"], "CUTLINE_SMTP_PASSWORD"),
        (["--set", "prices"], "KEY=VALUE"),
        (["--format", "html,pfd"], 'Did you mean "pdf"'),
        (["--out", "scores.csv/x"], "is a file"),
        (["--config", "missing.toml"], "missing.toml"),
        (["--jobs", "0"], "--jobs"),
        (["frobnicate"], "frobnicate"),
    ],
)
def test_invalid_arguments_exit_2_without_output(project, cli, arguments, expected_text):
    result = cli(*arguments)
    assert result.status == 2
    assert expected_text in result.err
    assert "hunter2" not in result.err
    assert sorted(read_directory(project)) == ["report.toml", "scores.csv"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_config_accepts_windows_encodings(project, cli, read_json, encoding):
    text = (
        (project / "report.toml")
        .read_text()
        .replace("[report]", '[report]\ntitle = "Campaña de año nuevo"')
    )
    (project / "report.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert cli("--format", "xlsx").status == 0
    assert read_json(project / "output/results.json")["summary"]["title"] == "Campaña de año nuevo"


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("x = “a”", "straight quotes"),
        ('x = "C:\\Users\\x.csv"', "forward slashes"),
        ("x = 12,5", "decimal point"),
    ],
)
def test_toml_syntax_error_includes_line_and_hint(project, cli, line, hint):
    (project / "report.toml").write_text(f"[data]\n{line}\n", encoding="utf-8")
    result = cli()
    assert (result.status, "line 2" in result.err, hint in result.err) == (2, True, True)


def run_cli_with_prelude(prelude, *arguments):
    path_setup = f"import sys; sys.path.insert(0, {str(BUILD.parent)!r})"
    program = f"{path_setup}\n{prelude}\nfrom cutline.cli import run; run()"
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )


def test_missing_pango_builds_html_and_reports_error(project):
    process = run_cli_with_prelude(
        "import cffi\ndef no(*_): raise OSError('no library')\ncffi.FFI.dlopen = no"
    )
    assert process.returncode == 1
    assert "Pango" in process.stderr
    assert "Traceback" not in process.stderr
    assert (project / "output/report.html").exists()
    assert not (project / "output/report.pdf").exists()


def test_missing_package_error_names_install_command(project):
    process = run_cli_with_prelude("sys.modules['pydantic'] = None")
    assert (process.returncode, "./run" in process.stderr, "Traceback" in process.stderr) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("arguments", "unloaded_module"),
    [
        (["--help"], "pydantic"),
        (["--set", "data.lable=y"], "numpy"),
        (["--format", "html"], "sklearn"),
    ],
)
def test_heavy_modules_imported_lazily(project, arguments, unloaded_module):
    process = run_cli_with_prelude(
        "import atexit, json; atexit.register(lambda: print(json.dumps(list(sys.modules))))",
        *arguments,
    )
    modules = json.loads(process.stdout.splitlines()[-1])
    assert "cutline.cli" in modules
    assert unloaded_module not in modules


def test_missing_config_builds_examples_with_index(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    assert cli("--format", "html").status == 0
    index = (tmp_path / "output/index.html").read_text(encoding="utf-8")
    for name in ("sales", "ventas", "deliveries", "churn", "loans", "offers"):
        assert f'href="{name}/report.html"' in index
        assert "simula" in (tmp_path / "output" / name / "report.html").read_text(encoding="utf-8")
    assert cli("email", "--out", "output", "--draft", "x.eml").err.count("--out output") == 1
