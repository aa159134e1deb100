"""The normalizations that the data checks report."""

import pytest

import cutline
from cutline.io.normalizations import list_normalizations
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.appendix import build_checks_section
from cutline.schemas.normalization import Normalization


def build_csv(row_count=200, **cells_by_column):
    """Return a table whose label `y` is independent of the cycled cells of each column."""
    rows = (
        [str(row // 60 % 2), *(cells[row % len(cells)] for cells in cells_by_column.values())]
        for row in range(row_count)
    )
    return "\n".join(";".join(row) for row in [["y", *cells_by_column], *rows])


@pytest.mark.parametrize(
    ("cells", "expected_kinds"),
    [
        (["1.5", "2", "-3e2"], []),
        (["1.5", "", "NA", "nan", " 2 "], []),
        (["2026-01-31", "2026-02-01"], []),
        (["2026.01.15", "2026.02.20"], []),
        (["3 Apr 2026", "14 May 2026"], []),
        (["Lima", "Cusco", "", "n/a", "N/A"], []),
        (["1,5", "2"], ["decimal_comma"]),
        (["1.234,5", "2"], ["decimal_comma", "thousands_separator"]),
        (["1,234.5", "2"], ["thousands_separator"]),
        (["1 234", "2"], ["thousands_separator"]),
        (["$15.5", "($2)"], ["parentheses", "unit"]),
        (["12%", "7,5%"], ["decimal_comma", "percent_sign"]),
        (["1:30:00", "0:20:00"], ["duration"]),
        (["03/04/2026", "25/04/2026"], ["day_first"]),
        (["03/04/2026", "04/25/2026"], ["month_first"]),
        (["03.04.2026", "05.04.2026"], ["day_first"]),
        (["1.5", "2", "#DIV/0!"], ["null_token"]),
        (["Lima", "Lima ", "Cusco"], ["spellings"]),
    ],
)
def test_normalization_kinds(load_table, cells, expected_kinds):
    dataset = load_table(build_csv(x=cells, z=["1", "2", "3", "4", "5", "6", "7"]))
    assert [(item.column, item.kind) for item in list_normalizations(dataset)] == [
        ("x", kind) for kind in expected_kinds
    ]


def test_ambiguous_values_report_configured_convention(load_table):
    table = build_csv(x=["1,250", "2,500"], start=["03/04/2026", "05/06/2026", "01/02/2026"])
    dataset = load_table(table, decimal=".", date_order="month_first")
    assert [item.kind for item in list_normalizations(dataset)] == [
        "thousands_separator",
        "month_first",
    ]


def test_serial_dates_are_reported(load_table):
    dataset = load_table(build_csv(date=["46000", "46010", "46020"]))
    assert list_normalizations(dataset) == [Normalization("numeric_date", "date")]


def test_spelling_example_is_from_most_frequent_merged_category(load_table):
    cities = ["Lima", "Lima", "Lima", "LÍMA", "Cusco", "cusco", *["Piura"] * 5]
    assert list_normalizations(load_table(build_csv(city=cities))) == [
        Normalization("spellings", "city", "LÍMA", "Lima")
    ]


def test_dropped_column_is_not_reported(load_table):
    table = build_csv(city=["Lima", "LIMA", "Ica"], amount=["1,5", "2"], z=["1", "2", "3"])
    assert list_normalizations(load_table(table, drop=["city", "amount"])) == []


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["Mujer", "MUJER", "Hombre"], {"protected": "x"}),
        (["Ana", "ANA", "Eva", "Luz", "Sol"], {"group": "x"}),
        (["Ana Paz", "ANA PAZ", *["Lima", "Ica"] * 20], {}),
        # 40 rows, but of only two customers.
        (["Ana", "ANA", *["Eva", "Luz"] * 4], {"group": "customer"}),
    ],
)
def test_protected_id_and_rare_values_are_not_quoted(load_table, cells, settings):
    table = build_csv(x=cells, z=["1", "2", "3"], customer=[f"c{index}" for index in range(10)])
    assert list_normalizations(load_table(table, **settings)) == [Normalization("spellings", "x")]


@pytest.mark.parametrize(
    ("language", "expected_example", "expected_suffix"),
    [
        ("en", "“LIMA” was read as “Lima”", "“x5”, and 4 more columns"),
        ("es", "«LIMA» se leyó como «Lima»", "«x5» y 4 columnas más"),
    ],
)
def test_report_has_one_capped_line_for_each_kind(
    tmp_path, language, expected_example, expected_suffix
):
    amounts = {f"x{index}": ["1,5", "2"] for index in range(10)}
    path = tmp_path / "cases.csv"
    scores = [f"0.{digit}" for digit in range(1, 8)]
    path.write_text(build_csv(p=scores, city=["Lima", "Lima", "LIMA", "Ica"], **amounts))
    report = cutline.analyze(
        {
            "report": {"language": language},
            "data": {"path": str(path), "label": "y", "score": "p", "segments": "city"},
            "prices": {"false_positive": " + ".join(amounts), "false_negative": 50},
        }
    )
    assert len(report.results["data"]["normalizations"]) == 11
    translator = Translator.from_findings(report.findings, None)
    points = build_checks_section(report.findings, translator).points
    spelling_line, decimal_line = points[len(report.findings.checks) :]
    assert expected_example in spelling_line
    assert expected_suffix in decimal_line and "x6" not in decimal_line
