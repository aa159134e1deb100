"""Consistency of the policy and its figures across all sections of a report."""

import html
import re
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.inference.estimate import Range

from cutline import InputError
from cutline.reporting.i18n.nouns import inflect_gerund
from cutline.reporting.i18n.rounding import round_estimate
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.renderers.html import ReportPage
from cutline.reporting.sections.catalog import build_chart, build_sections_by_name

MARGIN = {"false_positive": None, "false_negative": None, "margin": "amount", "action_cost": 20}
MONTHLY = {"cases": 3000, "period": "month"}
LENDER_WORDS = {
    "case": "application",
    "action": "decline",
    "positive": "bad loan",
    "verb": "decline",
}
OTHER_ACTION_WORDS = {"other_verb": "approve", "other_action": "approval", "negative": "good loan"}


def render_html(report):
    return report.render_files(["html"])[0]["report.html"].decode()


def extract_text(markup):
    stripped = re.sub(r"(?s)<(script|style)\b.*?</\1>|</?span[^>]*>", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", stripped)).split())


def parse_table_rows(page, section):
    """Return the rows of the first table in `section`, as dicts keyed by column header."""
    table = page.split(f'<section id="{section}"')[1].split("</table>")[0]
    table = re.sub(r'(?s)<span class="range">.*?</td>', "</td>", table)
    head, *rows = (
        [extract_text(cell) for cell in re.findall(r"(?s)<t[hd]\b.*?</t[hd]>", row)]
        for row in re.findall(r"(?s)<tr.*?</tr>", table)
    )
    return [dict(zip(head, row, strict=True)) for row in rows]


def parse_amount(text):
    return float(re.sub("[$,]", "", text).replace("−", "-"))


@pytest.mark.parametrize(
    ("exact", "expected"),
    [
        ((138_412, 112_390, 169_120), (138_000, 112_000, 169_000)),
        ((75, -1_480, 310), (100, -1_500, 300)),
        ((30_400, 240, 61_000), (30_000, 200, 61_000)),  # the lower bound stays positive
        ((2.345, 1.21, 3.48), (2.3, 1.2, 3.5)),
        ((1_234.5, 1_234.5, 1_234.5), (1_234.5, 1_234.5, 1_234.5)),
    ],
)
def test_estimate_rounded_by_interval_width(exact, expected):
    assert round_estimate(Range(*exact)) == Range(*expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"prices": {"false_negative": 800}},
        {"prices": {"false_positive": 0.02, "false_negative": 0.07}},
        {"prices": MARGIN, "volume": MONTHLY, "capacity": {"budget": 6000}},
    ],
)
def test_baseline_table_sums_and_matches_lead_figure(analyze, settings):
    report = analyze(**settings)
    policy_row, *baseline_rows = parse_table_rows(render_html(report), "savings")
    assert baseline_rows[0]["The plan gains"] == report.results["summary"]["figures"][0]["value"]
    for row, comparison in zip(baseline_rows, report.results["ledger"], strict=True):
        gains, exact = parse_amount(row["The plan gains"]), comparison["plan_gains"]
        exact = exact["per_period"] or exact
        assert parse_amount(policy_row["Net gain"]) - parse_amount(
            row["Net gain"]
        ) == pytest.approx(gains)
        assert gains == pytest.approx(exact["total"], abs=(exact["high"] - exact["low"]) / 20)


def test_capacity_table_matches_summary_and_text(analyze):
    page = render_html(analyze(volume=MONTHLY, capacity={"limit": 300, "step": 20}))
    policy_row, random_row, *_ = parse_table_rows(page, "savings")
    rows = {row["Room for actions"]: row for row in parse_table_rows(page, "capacity")}
    limit, step = rows["300 limit"], rows["320 next step"]
    assert limit["Net gain"] == policy_row["Net gain"]
    assert limit["Gain against random"] == random_row["The plan gains"]
    increment_text = re.search(r"Room for 20 more .*? about (\S+)", extract_text(page))[1]
    assert parse_amount(step["Net gain"]) - parse_amount(limit["Net gain"]) == parse_amount(
        increment_text
    )


def test_margin_reported_as_spend_and_net_gain(analyze):
    page = render_html(
        analyze(prices=MARGIN, volume=MONTHLY, scenarios={"Dear": {"action_cost": 40}})
    )
    columns = set(re.findall(r'<th scope="col">(.*?)</th>', page))
    assert {"Spend", "Net gain"} <= columns
    assert not [column for column in columns if "cost" in column.lower()]
    assert parse_table_rows(page, "threshold")[0]["Threshold"] == "This plan"


def test_partly_filled_capacity_headline_includes_score_floor(analyze, simulate):
    months = [
        simulate(400, seed=month, shift=(-1.5, 1)[month % 2]).assign(
            day=pd.Timestamp(2025, month + 1, 1) + pd.to_timedelta(np.arange(400) % 28, "D")
        )
        for month in range(12)
    ]
    results = analyze(
        pd.concat(months).drop(columns="part"),
        data={"time": "day", "split": None},
        volume={"cases": 400, "period": "month"},
        capacity={"limit": 200},
    ).results
    assert results["summary"]["headline"] == (
        "Act on up to 200 cases each month, highest score first, "
        f"down to a score of {results['recommendation']['floor']}."
    )


def test_headline_budget_excludes_fixed_cost(analyze):
    prices = {**MARGIN, "margin": 200, "action_cost": "5 + amount / 10", "fixed_cost": 700}
    summary = analyze(prices=prices, volume=MONTHLY, capacity={"budget": 4250}).results["summary"]
    assert "budget of $4,250 per month, highest expected value per unit" in summary["headline"]
    assert "fixed cost of $700 comes on top" in summary["small_print"]


def test_capacity_share_not_rounded(analyze):
    headline = analyze(capacity={"share": 0.125}).results["summary"]["headline"]
    assert headline == "Act on up to 12.5% of cases, highest score first."


def test_limit_without_volume_reports_implied_share(project, cli, read_json):
    ran = cli("--format", "html", "--set", "capacity.limit=20")
    summary = read_json(project / "output/results.json")["summary"]
    for text in (ran.out, summary["small_print"]):
        assert "20 of every 1,000 cases, the size of the test: 2% of them" in text
    assert "only 20 rows" in summary["caveats"][0]


def test_summary_names_outcome_and_omits_empty_caveats(analyze, simulate):
    table = simulate()
    report = analyze(table.assign(y=np.where(table["y"], "Bad", "Good")), data={"positive": "bad"})
    values = [term["value"] for term in report.results["summary"]["assumptions"]]
    assert {"“y” is “Bad”", "The model never saw these rows"} <= set(values)
    assert "Keep in mind" not in render_html(report)


@pytest.mark.parametrize("capacity", [{}, {"limit": 100}])
def test_lower_direction_uses_input_score_scale(analyze, simulate, capacity):
    table = simulate().assign(p=lambda t: (700 - 300 * t["p"]).round())
    report = analyze(table, data={"direction": "lower"}, capacity=capacity)
    text = extract_text(render_html(report))
    assert f"{report.results['chosen']['threshold']:g} or less" in text
    assert not re.search(r"highest(-scoring| score first)|Score from|(\d|much) or more\.", text)


def test_other_action_words_report_approval_rates(analyze, simulate):
    report = analyze(words=LENDER_WORDS | OTHER_ACTION_WORDS)
    page, test = render_html(report), simulate().query("part == 'test'")
    approved = test[test["p"] < report.results["chosen"]["threshold"]]
    policy_row = parse_table_rows(page, "savings")[0]
    assert policy_row["Approval rate"] == f"{len(approved) / len(test):.0%}"
    assert float(policy_row["Bad loan rate among approvals"][:-1]) == round(
        100 * approved["y"].mean(), 1
    )
    assert "Approving every application" in page
    assert not re.search("(?i)wasted|doing nothing", extract_text(page))


def test_incomplete_other_action_words_rejected(analyze):
    with pytest.raises(InputError, match="other_action and negative"):
        analyze(words={"other_verb": "approve"})


@pytest.mark.parametrize(
    "forms",
    ["approve approving", "visit visiting", "ship shipping", "refer referring", "offer offering"],
)
def test_english_gerunds(forms):
    verb, expected = forms.split()
    assert inflect_gerund(f"{verb} it", "en") == f"{expected} it"


def test_variable_cost_capacity_reported_as_budget(analyze, simulate):
    table = simulate(6000)
    table["trip"] = np.resize([5, 20, 60], len(table))
    prices = MARGIN | {"action_cost": "trip"}
    report = analyze(table, prices=prices, volume=MONTHLY, capacity={"budget": 2345})
    page = render_html(report)
    [limit] = [row for row in parse_table_rows(page, "capacity") if "limit" in row["Budget"]]
    assert limit["Budget"] == "$2,345 limit"
    assert limit["Actions"] == parse_table_rows(page, "savings")[0]["Actions"]
    chart = build_chart("gains", report.findings, Translator.from_findings(report.findings, None))
    (actions, hits), (cases, positives) = chart.annotations[1].position, chart.lines[0].points[-1]
    assert actions == pytest.approx(report.results["ledger"][0]["per_period"]["flagged"])
    assert hits / actions == pytest.approx(positives / cases)


def test_free_holdout_not_formatted_as_zero_cost(analyze):
    findings = analyze(prices=MARGIN, volume=MONTHLY).findings
    free_holdout_findings = replace(
        findings, holdout=[replace(size, forgone=0.0) for size in findings.holdout]
    )
    [section] = build_sections_by_name(
        free_holdout_findings, Translator.from_findings(free_holdout_findings, None)
    )["holdout"]
    assert "next to nothing" in section.sentences[1]


def test_squeeze_reduces_chart_height_only(analyze):
    report = analyze(volume=MONTHLY, capacity={"limit": 100})
    page = ReportPage(report.findings, report.theme)

    def measure_chart(squeeze):
        encoded_svg = re.search(
            r'class="chart gains".*?base64,([^"]+)', page.render_for_print(squeeze)
        )[1]
        box = re.search(r'viewBox="0 0 ([\d.]+) ([\d.]+)', b64decode(encoded_svg).decode())
        return float(box[1]), float(box[2])

    (width, height), (crowded_width, crowded_height) = measure_chart(0), measure_chart(1)
    assert (crowded_width, crowded_height < height) == (width, True)
    assert not re.search(r"#summary \.chart \{[^}]*width", page.render_for_print(1))
