import os
import subprocess
import sys
from pathlib import Path

import pytest

from cutline.cli import build_parser, needs_pdf_process
from cutline.errors import CutlineError, InputError
from cutline.reporting.renderers import pdf, pdf_process

BUILD = Path(__file__).parents[2] / "build.py"


@pytest.fixture
def spawn_process(monkeypatch):
    """Use the start method of macOS and Windows, which is safe beside pytest's threads."""
    monkeypatch.setattr(pdf_process, "START_METHOD", "spawn")
    return lambda: pdf_process.start_pdf_process(os.getpid)


def test_pdf_process_writes_same_files_and_no_temporary_files(project, cli, tmp_path_factory):
    temporary_directory = tmp_path_factory.mktemp("temporary")
    environment = {**os.environ, "TMPDIR": str(temporary_directory)}
    subprocess.run([sys.executable, BUILD, "--out", "parallel"], env=environment, check=True)
    assert cli("--out", "serial").status == 0
    for name in ("report.pdf", "report.html", "tables.xlsx"):
        assert (project / "parallel" / name).read_bytes() == (
            project / "serial" / name
        ).read_bytes()
    assert not list(temporary_directory.iterdir())


def test_task_runs_in_other_process_and_raises_its_error(spawn_process):
    with spawn_process():
        assert pdf_process.submit_pdf_task(os.getpid)() != os.getpid()
        with pytest.raises(InputError, match="external resources"):
            pdf_process.submit_pdf_task(pdf.render_pdf, '<img src="logo.png">', True)()
    assert pdf_process.submit_pdf_task(os.getpid)() == os.getpid()


def test_dead_process_raises_cutline_error(spawn_process):
    with pytest.raises(CutlineError, match="--jobs 1"), spawn_process():
        pdf_process.submit_pdf_task(os._exit, 1)()


def test_preloaded_fonts_not_used_with_other_font_faces(monkeypatch):
    css = "@font-face { font-family: Inter }"
    monkeypatch.setattr(pdf, "preloaded_fonts", {css: "preloaded"})
    pages = css, css + "@font-face { font-family: Other }", "@font-face { font-family: Other }"
    assert [pdf.get_font_config(page, lambda: "new") for page in pages] == [
        "preloaded",
        "new",
        "new",
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", True),
        ("--format html", False),
        ("--jobs 1", False),
        ("rank new.csv --to list.csv", False),
        ("check decision.json new.csv", False),
        ("check decision.json new.csv --report follow-up", True),
    ],
)
def test_pdf_process_only_for_pdf_with_second_core(monkeypatch, arguments, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    assert needs_pdf_process(build_parser().parse_args(arguments.split()), None) is expected


def test_equal_task_submitted_once(spawn_process):
    with spawn_process():
        first, second = (pdf_process.submit_pdf_task(os.urandom, 16)() for _ in range(2))
        assert first == second != pdf_process.submit_pdf_task(os.urandom, 17)()[:16]


def test_prefetched_pdf_not_used_if_template_prints_slider_positions(project, cli):
    (project / "own" / "sections").mkdir(parents=True)
    template = "<p>{{ r.sliders.outcomes|length }} positions</p>"
    (project / "own" / "sections" / "extra.html").write_text(template)
    override = "--set", "report.templates=own"
    subprocess.run([sys.executable, BUILD, "--out", "parallel", *override], check=True)
    assert cli("--out", "serial", *override).status == 0
    parallel, serial = (project / name / "report.pdf" for name in ("parallel", "serial"))
    assert parallel.read_bytes() == serial.read_bytes()
