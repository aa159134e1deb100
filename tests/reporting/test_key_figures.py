import io

import openpyxl
import pytest


def read_key_figure_rows(report):
    """Return the first worksheet's row for each key figure of `report`."""
    workbook = openpyxl.load_workbook(io.BytesIO(report.render_files(["xlsx"])[0]["tables.xlsx"]))
    return list(workbook.worksheets[0].iter_rows(5, 4 + len(report.findings.summary.figures)))


def get_numeric_values(row):
    return [cell.value for cell in row[1:4]]


@pytest.mark.parametrize("language", ["en", "es"])
def test_first_sheet_stores_key_figures_as_numbers(analyze, language):
    report = analyze(report={"language": language}, volume={"cases": 500, "period": "month"})
    monthly, yearly, reached = read_key_figure_rows(report)
    gain, recommendation = (
        report.findings.decision.ledger[0].plan_gains,
        report.findings.decision.recommendation,
    )
    for row, amount in ((monthly, gain.per_period), (yearly, gain.per_year)):
        assert get_numeric_values(row) == pytest.approx([amount.total, amount.low, amount.high])
    assert get_numeric_values(reached) == [pytest.approx(recommendation.recall), None, None]
    assert reached[1].number_format == "0.0%"
    assert monthly[0].value.startswith(report.findings.summary.figures[0].value)


def test_follow_up_sheet_stores_realized_and_forecast_gain(analyze, simulate):
    report = analyze().check(simulate(seed=1))
    follow_up = report.findings.follow_up
    for row, amount in zip(
        read_key_figure_rows(report), (follow_up.earned, follow_up.promised), strict=True
    ):
        assert get_numeric_values(row) == pytest.approx([amount.total, amount.low, amount.high])
