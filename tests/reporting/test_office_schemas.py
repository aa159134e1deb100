"""Validity of the slides, the workbook and the work list against the Open XML schemas."""

import io
import re
from xml.etree import ElementTree
from zipfile import ZipFile

import pandas as pd
import pytest
from openxml_audit import OpenXmlValidator

from cutline.reporting.renderers.xlsx_stream import write_frame
from tests.golden.test_golden import CASES, analyze_case

# Together they have every chart type, both kinds of axis, and every kind of report.
CASE_NAMES = (
    "capacity-among-ties-es",
    "rules-full-desk-and-uneven-groups-es",
    "backtest-with-losing-months",
    "ablation-one-idea-helps",
    "follow-up-recut-es",
)


@pytest.fixture
def list_errors(tmp_path):
    def validate_package(name, content):
        """Return the errors of the package `content`, and those of its embedded workbooks."""
        (path := tmp_path / name.rpartition("/")[2]).write_bytes(content)
        errors = [str(error) for error in OpenXmlValidator().validate(path).errors]
        with ZipFile(path) as package:
            for member in package.namelist():
                if member.endswith(".xlsx"):
                    errors += validate_package(member, package.read(member))
        return errors

    return validate_package


def replace_in_part(content, part_name, pattern, replacement):
    with ZipFile(io.BytesIO(content)) as source, ZipFile(buffer := io.BytesIO(), "w") as target:
        corrupted, count = re.subn(pattern, replacement, source.read(part_name).decode(), count=1)
        assert count == 1
        ElementTree.fromstring(corrupted)  # still well-formed, so only the schema can reject it
        for name in source.namelist():
            target.writestr(name, corrupted if name == part_name else source.read(name))
    return buffer.getvalue()


@pytest.mark.parametrize("name", CASE_NAMES)
def test_slides_and_workbook_are_valid(name, list_errors):
    files, _ = analyze_case(CASES[name]).render_files(["pptx", "xlsx"])
    assert list_errors("slides.pptx", files["slides.pptx"]) == []
    assert list_errors("tables.xlsx", files["tables.xlsx"]) == []


def test_work_list_is_valid(project, cli, simulate, list_errors):
    notes = ["=1+1", "<a> & b", "bell\x07", " _x0041_ ", ""]
    simulate(500, seed=1).assign(note=notes * 100).to_csv("new.csv", index=False)
    assert cli("--format", "html").status == 0
    assert (
        cli("rank", "new.csv", "--to", "l.xlsx", "--holdout", "20%", "--keep", "note").status == 0
    )
    assert list_errors("list.xlsx", (project / "l.xlsx").read_bytes()) == []


def test_invalid_report_parts_are_detected(analyze, list_errors):
    files, _ = analyze().render_files(["pptx", "xlsx"])
    for name, part_name, pattern, replacement in [
        ("slides.pptx", "ppt/slides/slide1.xml", "<p:cSld>", "<p:extLst/><p:cSld>"),
        ("slides.pptx", "ppt/slides/slide1.xml", r' sz="\d+"', ' sz="12.5"'),
        ("slides.pptx", "ppt/charts/chart1.xml", '<c:axId val="', '<c:axId val="-'),
        ("slides.pptx", "ppt/charts/chart1.xml", "<c:plotArea>", "<c:plotArea><c:unknown/>"),
        ("tables.xlsx", "xl/worksheets/sheet1.xml", "<sheetData>", "<pageSetup/><sheetData>"),
    ]:
        assert list_errors(name, replace_in_part(files[name], part_name, pattern, replacement)), (
            replacement
        )


def test_invalid_streamed_cell_is_detected(list_errors):
    content = write_frame("List", pd.DataFrame({"id": ["a"], "act": [True], "score": [1e-20]}))
    assert list_errors("list.xlsx", content) == []
    corrupted = replace_in_part(content, "xl/worksheets/sheet1.xml", 't="inlineStr"', 't="text"')
    assert list_errors("list.xlsx", corrupted)
