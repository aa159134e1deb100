import email
import io
import subprocess
import sys
import zipfile
from dataclasses import replace
from email.policy import default
from pathlib import Path

import numpy as np
import openpyxl
import pptx
import pytest
from openxml_audit import OpenXmlValidator
from PIL import Image
from pptx.enum.shapes import MSO_SHAPE_TYPE, PP_PLACEHOLDER

from cutline.reporting.i18n.translator import Translator
from cutline.reporting.renderers.slides import outline
from cutline.reporting.renderers.slides.charts.primitives import build_number_format
from cutline.reporting.sections.catalog import build_sections_by_name
from cutline.reporting.sections.charts import Bar, BarChart
from cutline.reporting.sections.elements import Cell, Row, Section, Table

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 40 10">'
SVG += '<path d="M0 0h40v10H0z" fill="red"/></svg>'


def get_slide_text(slide):
    return "\n".join(slide.element.xpath(".//a:t/text()"))


def list_charts(deck):
    return [shape for slide in deck.slides for shape in slide.shapes if shape.has_chart]


def read_chart_sheet(shape):
    blob = shape.chart.part.chart_workbook.xlsx_part.blob
    return openpyxl.load_workbook(io.BytesIO(blob))["Sheet1"]


def read_package_parts(file):
    with zipfile.ZipFile(file) as deck:
        assert len(set(deck.namelist())) == len(deck.namelist())
        return {name: deck.read(name) for name in deck.namelist()}


@pytest.fixture
def add_sections(monkeypatch):
    def patch_sections(*sections):
        def build_extended_sections(results, translator):
            return build_sections_by_name(results, translator) | {"new": list(sections)}

        monkeypatch.setattr(outline, "build_sections_by_name", build_extended_sections)

    return patch_sections


def test_first_slide_is_recommendation_and_answers_are_titles(analyze, simulate, render_deck):
    report = analyze(simulate(200))
    deck, summary = render_deck(report), report.findings.summary
    first = deck.slides[0]
    assert deck.slide_width * 9 == deck.slide_height * 16
    assert first.shapes.title.text == summary.headline
    assert first.placeholders[1].text.startswith(summary.lead)
    figures = [text for item in summary.figures for text in (item.value, item.label, item.range)]
    assert summary.caveats
    assert all(text in get_slide_text(first) for text in [*figures, *summary.caveats])
    sections = build_sections_by_name(
        report.findings, Translator.from_findings(report.findings, None)
    )
    answers = {
        item.answer
        for section_group in sections.values()
        for item in section_group
        if item.question and item.on_page
    }
    assert answers <= {slide.shapes.title.text for slide in deck.slides}
    assert all(
        step in first.notes_slide.notes_text_frame.text for step in sections["method"][0].points
    )
    for shape in (shape for slide in deck.slides for shape in slide.shapes):
        assert shape.text_frame.text if shape.has_text_frame else shape.element.xpath(".//@descr")


def test_chart_workbook_matches_plotted_values(analyze, render_deck):
    charts = list_charts(render_deck(analyze(capacity={"limit": 100}, data={"segments": ["city"]})))
    assert len(charts) >= 4
    for shape in charts:
        sheet = read_chart_sheet(shape)
        for numbers in shape.chart._chartSpace.xpath(".//c:numRef"):
            cells = sheet[numbers[0].text.partition("!")[2].replace("$", "")]
            plotted_values = [float(value.text) for value in numbers.findall(".//{*}v")]
            assert [cell.value for (cell,) in cells] == pytest.approx(plotted_values)


def test_user_text_not_parsed_as_formula_or_link(analyze, render_deck, add_sections):
    names = ["=1+1", "{=A1}", "http://example.com", "<b>{x} & 5%s", "007", "a\x01b"]
    chart = BarChart("new", "=SUM(A1)", [Bar(name, 1 + index) for index, name in enumerate(names)])
    table = Table("Names", [Row({"segment": Cell(name)}) for name in names])
    add_sections(Section("segment", "A new answer", ["Why."], [chart], [table]))
    deck = render_deck(analyze())
    slides = [slide for slide in deck.slides if "A new answer" in slide.shapes.title.text]
    shapes = [shape for slide in slides for shape in slide.shapes]
    expected_names = [*names[:-1], "a b"]
    (chart_shape,), (table_shape,) = (
        [shape for shape in shapes if getattr(shape, attribute, 0)]
        for attribute in ("has_chart", "has_table")
    )
    assert [row.cells[0].text for row in table_shape.table.rows][1:] == expected_names
    assert list(chart_shape.chart.plots[0].categories) == expected_names
    cells = [*read_chart_sheet(chart_shape)["A"][1:], read_chart_sheet(chart_shape)["B1"]]
    assert [cell.value for cell in cells] == [*expected_names, "=SUM(A1)"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_segment_name_stored_as_string(analyze, simulate, render_deck):
    table = simulate().assign(city=lambda rows: np.where(rows.amount > 150, "=1+1", "@home"))
    sheets = map(
        read_chart_sheet, list_charts(render_deck(analyze(table, data={"segments": ["city"]})))
    )
    data_types = {cell.value: cell.data_type for sheet in sheets for row in sheet for cell in row}
    assert data_types["=1+1"] == data_types["@home"] == "s"


def test_long_report_capped_at_twelve_slides_with_all_answers(analyze, render_deck, add_sections):
    rows = [Row({"segment": Cell(f"Row {n}")}, marked=n == 37) for n in range(40)]
    long_section = Section("segment", "Forty rows", tables=[Table("Rows", rows)])
    extra_sections = [replace(long_section, answer=f"Answer {n}.", tables=[]) for n in range(11)]
    add_sections(long_section, *extra_sections)
    deck = render_deck(analyze())
    text = "\n".join(map(get_slide_text, deck.slides))
    assert len(deck.slides) == 12
    assert all(section.answer in text for section in extra_sections)
    assert "Showing 14 of 40" in text and "Row 37" in text


@pytest.mark.parametrize(
    ("style", "step", "code"),
    [
        ("tick", 500, '"$"#,##0;"−""$"#,##0;"$0"'),
        ("tick", 2.5e6, '"$"#,##0.0,,"M";"−""$"#,##0.0,,"M";"$0"'),
        ("percent", 0.005, "#,##0.0%"),
    ],
)
def test_axis_number_format_matches_report_style(analyze, style, step, code):
    assert (
        build_number_format(
            style, step, 4 * step, Translator.from_findings(analyze().findings, None)
        )
        == code
    )


def test_spanish_axis_uses_literal_thousands_separator(analyze):
    translator = Translator.from_findings(analyze(report={"language": "es"}).findings, None)
    assert build_number_format("number", 2000, 8000, translator).startswith('0"."000;')


def test_word_joiner_inserted_between_minus_and_currency(analyze, render_deck, add_sections):
    add_sections(Section("segment", "A loss", ["It is −$9, or −3%."]))
    (slide,) = (
        slide for slide in render_deck(analyze()).slides if slide.shapes.title.text == "A loss"
    )
    assert slide.placeholders[1].text == "It is −\u2060$9, or −3%."


@pytest.mark.parametrize("logo", ["logo.png", "logo.svg"])
def test_logo_on_master_and_accent_in_theme(project, cli, logo):
    Image.new("RGB", (400, 100), "red").save("logo.png")
    Path("logo.svg").write_text(SVG)
    cli("--format", "pptx", "--set", f"report.logo={logo}", "--set", 'report.accent="#a13"')
    master = pptx.Presentation("output/slides.pptx").slide_master
    (picture,) = (shape for shape in master.shapes if shape.shape_type == MSO_SHAPE_TYPE.PICTURE)
    assert picture.width == 4 * picture.height
    assert Image.open(io.BytesIO(picture.image.blob)).getpixel((9, 9)) == (255, 0, 0, 255)
    theme = read_package_parts("output/slides.pptx")["ppt/theme/theme1.xml"]
    assert b'<a:accent1><a:srgbClr val="AA1133"/>' in theme


def test_invalid_svg_logo_rejected(project, cli):
    Path("logo.svg").write_text(SVG[:-9])
    process = cli("--format", "pptx", "--set", "report.logo=logo.svg")
    assert process.status == 2 and "report.logo" in process.err


@pytest.mark.parametrize("name", ["own.pptx", "own.potx"])
def test_template_keeps_design_and_drops_slides(project, cli, write_company_template, name):
    template_parts = read_package_parts(write_company_template(project / name))
    assert cli("--format", "pptx", "--set", f"report.slide_template={name}").status == 0
    parts, deck = read_package_parts("output/slides.pptx"), pptx.Presentation("output/slides.pptx")
    assert parts["ppt/theme/theme1.xml"] == template_parts["ppt/theme/theme1.xml"]
    assert (deck.slide_width.inches, len(deck.slide_layouts)) == (10, 11)
    assert {slide.slide_layout.name for slide in deck.slides} == {"Título y objetos"}
    assert deck.slides[0].shapes.title.text.endswith("or more.")
    assert [name for name, content in parts.items() if b"Secret plans" in content] == []
    assert str(project).encode() not in Path("output/results.json").read_bytes()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("missing.pptx", "No such file"),
        ("scores.csv", "not a PowerPoint file"),
        ("book.pptx", "not a PowerPoint file"),
        ("bare.pptx", "no layout with a title and a large body"),
    ],
)
def test_invalid_template_error_names_file(project, cli, name, reason):
    openpyxl.Workbook().save("book.pptx")
    bare = pptx.Presentation()
    for layout in bare.slide_layouts:
        for shape in list(layout.placeholders):
            if shape.placeholder_format.type == PP_PLACEHOLDER.TITLE:
                shape.element.getparent().remove(shape.element)
    bare.save("bare.pptx")
    process = cli("--format", "html,pptx", "--set", f"report.slide_template={name}")
    assert process.status == 2
    assert all(text in process.err for text in (name, reason, "report.slide_template"))
    assert not Path("output").exists()


def test_deck_attached_only_on_request_and_never_published(project, cli):
    def read_attachments(*flags):
        assert cli("email", "--draft", "a.eml", *flags).status == 0
        message = email.message_from_bytes(Path("a.eml").read_bytes(), policy=default)
        return {part.get_filename()[-4:]: part.get_content() for part in message.iter_attachments()}

    cli("--format", "html,pdf,pptx")
    assert "pptx" not in read_attachments()
    assert read_attachments("--slides")["pptx"] == Path("output/slides.pptx").read_bytes()
    assert cli("publish", "--site", "site").status == 0
    assert not list(Path("site").rglob("*.pptx"))
    cli("--format", "pdf")
    assert not Path("output/slides.pptx").exists()
    assert "Build again, with pptx" in cli("email", "--draft", "b.eml", "--slides").err


def test_report_formats_setting_selects_outputs(project, cli, analyze):
    assert cli("--set", 'report.formats=["PPTX"]').status == 0
    first = Path("output/slides.pptx").read_bytes()
    assert not Path("output/report.html").exists()
    saved = analyze(report={"formats": "xlsx, pptx"}).save("python")
    assert {"slides.pptx", "tables.xlsx"} <= {path.name for path in saved}
    assert 'Did you mean "pptx"' in cli("--set", "report.formats=ppt").err
    cli("--format", "pptx")
    assert Path("output/slides.pptx").read_bytes() == first
    with zipfile.ZipFile("output/slides.pptx") as deck:
        assert {member.date_time[0] for member in deck.infolist()} == {1980}


def test_other_formats_do_not_import_python_pptx(project):
    code = (
        "import sys, cutline.cli as c; sys.exit(c.main(['--format=xlsx']) or 'pptx' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize("name", ["own.pptx", "own.potx"])
def test_deck_on_company_template_is_valid(analyze, write_company_template, tmp_path, name):
    template = write_company_template(tmp_path / name)
    analyze(report={"slide_template": str(template)}).save(tmp_path / "out", ["pptx"])
    assert OpenXmlValidator().validate(tmp_path / "out/slides.pptx").errors == []
