import json
from dataclasses import replace

import numpy as np
import openpyxl
import pytest

import cutline
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.follow_up.follow_up_summary import build_follow_up_summary
from cutline.schemas.findings import parse_results

SALES = {"margin": 100, "action_cost": 15, "success_rate": None, "prevents": None}


def get_alert_codes(report):
    return {check["code"] for check in report.results["checks"] if check["serious"]}


def get_check_codes(report):
    return {check["code"] for check in report.results["checks"]}


@pytest.mark.parametrize("holdout", [None, 0.2])
@pytest.mark.parametrize(("success_rate", "advice"), [(0.3, "keep"), (0.6, "keep"), (0.0, "stop")])
def test_prevention_interval_covers_true_gain(
    build_retention_report, simulate, simulate_prevention, holdout, success_rate, advice
):
    report, cases = build_retention_report(), simulate(12_000, seed=2)
    work_list = report.rank(cases.drop(columns="y"), holdout=holdout)
    outcomes, prevented_count = simulate_prevention(cases, work_list, success_rate)
    follow_up = report.check(outcomes, work_list)
    result = follow_up.results["follow_up"]
    assert (result["advice"], follow_up.stale) == (advice, advice != "keep")
    assert get_alert_codes(follow_up) <= {"gain_fell"}
    assert result["measured_by"] == ("holdout" if holdout else "outcomes")
    true_gain = 400 * prevented_count - 25 * (work_list.act == "yes").sum()
    assert result["earned"]["low"] < true_gain < result["earned"]["high"]
    steps = {step["cause"]: step["amount"] for step in result["gap"]}
    assert result["page_one"] + sum(steps.values()) == pytest.approx(result["earned"]["total"])
    assert abs(steps["amounts"]) < 1e-6
    if holdout:
        assert result["success_rate"]["low"] < success_rate < result["success_rate"]["high"]
    if not success_rate:
        assert result["cause"] == "effect"


def test_lower_success_rate_advises_recut_with_measured_rate(
    build_retention_report, simulate, simulate_prevention
):
    report, cases = build_retention_report(prices={"success_rate": 0.6}), simulate(12_000, seed=2)
    work_list = report.rank(cases, holdout=0.3)
    follow_up = report.check(simulate_prevention(cases, work_list, 0.3)[0], work_list)
    result = follow_up.results["follow_up"]
    assert (result["advice"], result["cause"]) == ("recut", "effect")
    page = follow_up.render_files(["html"])[0]["report.html"].decode()
    assert f"success_rate = {result['success_rate']['total']:.2g}" in page


def test_insignificant_loss_does_not_advise_stop(build_retention_report, simulate):
    report = build_retention_report(
        prices=SALES, data={"unlabeled": "drop"}, report={"date": "2020-01-01", "review_days": 30}
    )
    work_list = report.rank(simulate(2000, seed=2))
    labeled = work_list[work_list.act == "yes"].tail(8).assign(y=np.arange(8) < 1)
    follow_up = report.check(labeled[["id", "y"]], work_list)
    result = follow_up.results["follow_up"]
    assert get_alert_codes(follow_up) == {"review_passed"}
    assert (result["earned"]["total"], result["advice"]) == (100 - 8 * 15, "recut")


def test_forecast_on_test_split_equals_reported_gain(build_retention_report, simulate):
    table = simulate(12_000)
    report = build_retention_report(table, SALES)
    result = report.check(table.query("part == 'test'")).results["follow_up"]
    reported_gain = report.results["recommendation"]["savings"]["versus_nobody"]["total"]
    for figure in (result["promised"]["total"], result["earned"]["total"], result["page_one"]):
        assert figure == pytest.approx(reported_gain)


def test_holdout_measures_incremental_positives(build_retention_report, simulate):
    report, cases = build_retention_report(prices=SALES), simulate(12_000, seed=2)
    work_list = report.rank(cases, holdout=0.2)
    acted = cases.id.isin(work_list.id[work_list.act == "yes"])
    assert not report.check(cases.assign(y=cases.y * acted), work_list).stale
    no_effect_result = report.check(cases, work_list).results["follow_up"]
    assert no_effect_result["stale"]
    assert no_effect_result["cause"] == "effect"
    assert no_effect_result["earned"]["high"] < 0


@pytest.mark.parametrize(
    ("holdout", "success_rate", "advice"),
    [(0.2, 1, "keep"), (None, 1, "keep"), (0.2, 0.6, "recut")],
)
def test_prevention_priced_at_full_success_rate(
    build_retention_report, simulate, simulate_prevention, holdout, success_rate, advice
):
    report = build_retention_report(prices={**SALES, "prevents": True})
    cases = simulate(12_000, seed=2)
    work_list = report.rank(cases, holdout=holdout)
    outcomes, prevented_count = simulate_prevention(cases, work_list, success_rate)
    results = report.check(outcomes, work_list).results
    result = results["follow_up"]
    true_gain = 100 * prevented_count - 15 * (work_list.act == "yes").sum()
    assert result["advice"] == advice
    assert result["earned"]["low"] < true_gain < result["earned"]["high"]


def test_negative_effect_advises_stop(build_retention_report, simulate, simulate_prevention):
    report = build_retention_report(prices={**SALES, "prevents": False})
    cases = simulate(12_000, seed=2)
    work_list = report.rank(cases, holdout=0.2)
    assert (
        report.check(simulate_prevention(cases, work_list, 0.6)[0], work_list).results["follow_up"][
            "advice"
        ]
        == "stop"
    )


def test_low_hit_rate_advises_retraining(build_retention_report, simulate):
    report = build_retention_report(prices=SALES, capacity={"limit": 400})
    cases = simulate(12_000, seed=2)
    work_list = report.rank(cases)
    acted = work_list[work_list.act == "yes"].assign(y=np.arange(400) < 22)
    result = report.check(acted[["id", "y"]], work_list).results["follow_up"]
    assert (result["advice"], result["earned"]["total"]) == ("retrain", 22 * 100 - 400 * 15)


def test_lower_amounts_detected_without_labels(build_retention_report, simulate):
    report = build_retention_report(prices={**SALES, "margin": "amount"})
    cases = simulate(4000, seed=2).drop(columns="y")
    assert not report.check(cases).stale
    assert get_alert_codes(report.check(cases.assign(amount=cases.amount / 2))) == {"worth_less"}


def test_outcome_amounts_override_list_amounts(build_retention_report, simulate):
    report = build_retention_report(prices={**SALES, "margin": "amount"})
    cases = simulate(12_000, seed=2)
    work_list = report.rank(cases)
    acted = cases[cases.id.isin(work_list.id[work_list.act == "yes"])]
    revenue, cost = acted.amount @ acted.y, 15 * len(acted)
    result = report.check(acted[["id", "y"]], work_list).results["follow_up"]
    assert (result["stale"], result["earned"]["total"]) == (False, pytest.approx(revenue - cost))
    result = report.check(acted.assign(amount=acted.amount * acted.y / 2), work_list).results[
        "follow_up"
    ]
    assert result["cause"] == "amounts"
    assert result["earned"]["total"] == pytest.approx(revenue / 2 - cost)
    assert result["stale"]


def test_outcome_dependent_price_required_in_outcomes(build_retention_report, simulate):
    def mask_unsold_amounts(table):
        return table.assign(amount=table.amount.where(table.y == 1))

    report = build_retention_report(
        mask_unsold_amounts(simulate(12_000)), {**SALES, "margin": "amount"}
    )
    cases = mask_unsold_amounts(simulate(12_000, seed=2))
    work_list = report.rank(cases[["id", "p"]])
    assert not report.check(cases, work_list).stale
    with pytest.raises(cutline.InputError, match=r'prices\.margin="amount" is missing'):
        report.check(cases[["id", "y"]], work_list)


def test_reviews_unpriced_for_preventive_action(
    build_retention_report, simulate, simulate_prevention
):
    report, cases = build_retention_report(review={"cost": 4}), simulate(8000, seed=2)
    work_list = report.rank(cases)
    follow_up = report.check(simulate_prevention(cases, work_list, 0.3)[0], work_list)
    assert (follow_up.stale, "reviews_unpriced" in get_check_codes(follow_up)) == (False, True)
    assert follow_up.results["follow_up"]["counts"]["skipped"] == 0


def test_holdout_sizes_reported_only_if_action_affects_label(analyze, build_retention_report):
    assert "holdout" not in analyze().results
    report = build_retention_report()
    reported_gain = report.results["recommendation"]["savings"]["versus_nobody"]["per_period"][
        "total"
    ]
    sizes = report.tables["holdout"]
    assert list(sizes.forgone) == pytest.approx(list(sizes.holdout_share * reported_gain))
    assert sizes.tells_after.iloc[0] > sizes.tells_after.iloc[3] == 1
    refilled = build_retention_report(capacity={"limit": 1000}).tables["holdout"]
    assert refilled.held_cases.iloc[2] == 250


@pytest.mark.parametrize("language", ["en", "es"])
def test_follow_up_saved_emailed_and_published(project, cli, simulate, pdf_pages, language):
    config = project / "report.toml"
    config.write_text(config.read_text().replace("[data]", f'language = "{language}"\n[data]'))
    cli("--format", "html")
    assert cli("publish", "--site", "site").status == 0
    cases = simulate(seed=2)
    cases.to_csv("new.csv", index=False)
    cli("rank", "new.csv", "--to", "list.xlsx", "--holdout", "20%")
    check = ("check", "output/decision.json", "new.csv", "--list", "list.xlsx")
    check += ("--set", "prices.prevents=false", "--report")
    built = {path: path.read_bytes() for path in (project / "output").glob("*.*")}
    assert cli(*check, "output").status == 2
    assert {path: path.read_bytes() for path in built} == built
    assert cli(*check, "after").status == 3
    headline = parse_results((project / "after/results.json").read_bytes()).summary.headline
    assert headline in pdf_pages(project / "after/report.pdf")[0]
    assert len(openpyxl.load_workbook("after/tables.xlsx").sheetnames) == 4
    config.write_text(config.read_text() + "success_rate = 0.5\n")
    mail = ("--from", "a@example.com", "--to", "b@example.com", "--draft", "after.eml")
    assert cli("email", "--out", "after", *mail).status == 0
    assert cli("publish", "--out", "after", "--site", "site").status == 0
    [page] = project.glob("site/*/*-follow-up/index.html")
    assert headline in (page.parents[1] / "index.html").read_text(encoding="utf-8")


def test_shortfall_detected_without_saved_forecast(project, cli, simulate):
    cli("--format", "")
    file = project / "output/decision.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "promise": None}))
    cases = simulate(seed=2)
    cases.to_csv("new.csv", index=False)
    cli("rank", "new.csv", "--to", "list.csv")
    assert cli("check", file, "new.csv", "--list", "list.csv").status == 0
    cases.assign(y=cases.y * (cases.index % 4 == 0)).to_csv("new.csv", index=False)
    assert "! The net gain has fallen" in cli("check", file, "new.csv", "--list", "list.csv").out


@pytest.mark.parametrize(
    ("assumed_rate", "success_rate", "odds"), [(0.3, 0.3, 2.5), (None, 0.6, 0.3)]
)
def test_base_rate_drift_not_attributed_to_action(
    build_retention_report, simulate, simulate_prevention, assumed_rate, success_rate, odds
):
    report = build_retention_report(prices={"success_rate": assumed_rate})
    cases = simulate(12_000, seed=2)
    probabilities = cases.p * odds / (cases.p * odds + 1 - cases.p)
    cases["y"] = (np.random.default_rng(1).random(len(cases)) < probabilities).astype(int)
    work_list = report.rank(cases)
    outcomes, prevented_count = simulate_prevention(cases, work_list, success_rate)
    follow_up = report.check(outcomes, work_list)
    result = follow_up.results["follow_up"]
    true_gain = 400 * prevented_count - 25 * (work_list.act == "yes").sum()
    assert "left_alone_moved" in get_alert_codes(follow_up) and result["advice"] != "stop"
    assert result["earned"]["low"] < true_gain < result["earned"]["high"]


@pytest.mark.parametrize("added_rate", [0, 0.08])
def test_rate_increase_among_untreated_raises_alert(analyze, simulate, added_rate):
    report, cases = analyze(simulate(12_000)), simulate(6000, seed=2)
    work_list = report.rank(cases)
    cases["y"] |= np.random.default_rng(0).random(len(cases)) < added_rate
    follow_up = report.check(cases[cases.id.isin(work_list.id[work_list.act == "no"])], work_list)
    assert get_alert_codes(follow_up) == ({"left_alone_moved"} if added_rate else set())


def test_shortfall_attributed_to_hit_rate_not_volume(build_retention_report, simulate):
    report, cases = build_retention_report(prices=SALES), simulate(3000, seed=2)
    follow_up = report.check(cases.assign(y=cases.y * (cases.index % 3 == 0)), report.rank(cases))
    result = follow_up.results["follow_up"]
    assert (result["advice"], result["cause"]) == ("retrain", "hit_rate")


def test_negative_interval_without_alert_reported_as_loss(build_retention_report, simulate):
    report = build_retention_report(prices=SALES)
    findings = report.check(simulate(2000, seed=2)).findings
    loss = replace(findings.follow_up.earned, total=-500, low=-990, high=-10)
    losing = replace(findings, follow_up=replace(findings.follow_up, earned=loss))
    assert (
        "losing money"
        in build_follow_up_summary(losing, Translator(findings.report, None)).headline
    )
