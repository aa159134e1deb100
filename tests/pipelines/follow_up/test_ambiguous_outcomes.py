"""`check` guesses neither `prices.prevents` nor the outcomes that are missing."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cutline

SALES = {"margin": 100, "action_cost": 15, "success_rate": None, "prevents": None}
CAPACITY = {"limit": 1000}


def select_acted(cases, work_list):
    return cases[cases.id.isin(work_list.id[work_list.act == "yes"])]


def add_dates(cases, start, day_count):
    return cases.assign(day=np.resize(pd.date_range(start, periods=day_count), len(cases)))


@pytest.mark.parametrize("has_list", [False, True])
def test_partial_success_rate_requires_prevents(build_retention_report, simulate, has_list):
    report, cases = build_retention_report(prices={"prevents": None}), simulate(4000, seed=2)
    work_list = report.rank(cases) if has_list else None
    with pytest.raises(cutline.InputError, match=r"prevents = true.*prevents = false"):
        report.check(cases, work_list)
    assert not report.check(cases.drop(columns="y"), None).stale


def test_fewer_positives_than_holdout_requires_prevents(
    build_retention_report, simulate, simulate_prevention
):
    report, cases = build_retention_report(prices=SALES), simulate(12_000, seed=2)
    work_list = report.rank(cases, holdout=0.2)
    with pytest.raises(cutline.InputError, match="fewer positives than the holdout"):
        report.check(simulate_prevention(cases, work_list, 0.6)[0], work_list)


def test_detection_policy_requires_removing_holdout_columns(analyze, simulate):
    report, cases = analyze(), simulate(6000, seed=2)
    work_list, acted = (listed := report.rank(cases, holdout=0.2)), select_acted(cases, listed)
    with pytest.raises(cutline.InputError, match="only detects"):
        report.check(cases, work_list)
    result = report.check(cases, work_list.drop(columns=["holdout", "arm"])).results["follow_up"]
    assert result["earned"]["total"] == approx(np.where(acted.y, 50, -10).sum())


def test_zero_hits_earn_only_the_cost(build_retention_report, simulate):
    report, cases = build_retention_report(prices=SALES), simulate(4000, seed=2)
    acted = select_acted(cases, work_list := report.rank(cases))
    outcomes = cases.assign(y=cases.y.mask(cases.id.isin(acted.id), 0))
    result = report.check(outcomes, work_list).results["follow_up"]
    assert (result["stale"], result["earned"]["total"]) == (True, approx(-15 * len(acted)))


@pytest.mark.parametrize("has_list", [False, True])
@pytest.mark.parametrize("failure_count", [0, 40])
def test_unrecorded_failures_are_charged(build_retention_report, simulate, has_list, failure_count):
    report = build_retention_report(prices=SALES, capacity=CAPACITY)
    cases = simulate(12_000, seed=2)
    acted = select_acted(cases, work_list := report.rank(cases))
    labels = pd.Series([1] * 90 + [0] * failure_count, acted.index[: 90 + failure_count])
    results = report.check(cases.assign(y=labels), work_list if has_list else None).results
    result = results["follow_up"]
    earned = result["earned"]
    assert earned["low"] < earned["total"] == approx(90 * 100 - 1000 * 15)
    assert earned["high"] > 0 and not result["stale"]
    assert result["counts"]["priced"] == 1000
    assert result["counts"]["unresolved"] == 1000 - len(labels)
    steps = sum(step["amount"] for step in result["gap"])
    assert result["page_one"] + steps == approx(earned["total"])
    assert results["summary"]["headline"].startswith("Record the missing outcomes")


def test_unrecorded_churn_not_credited_as_prevention(build_retention_report, simulate):
    report, cases = build_retention_report(), simulate(12_000, seed=2)
    acted = select_acted(cases, work_list := report.rank(cases))
    outcomes = acted[(acted.y == 0) | (acted.index % 10 == 0)]
    earned = report.check(outcomes, work_list).results["follow_up"]["earned"]
    assert earned["low"] <= -25 * len(acted) and earned["total"] < 0


def test_unlabeled_drop_prices_known_outcomes_only(build_retention_report, simulate):
    report = build_retention_report(prices=SALES, data={"unlabeled": "drop"})
    cases = simulate(4000, seed=2)
    outcomes = select_acted(cases, work_list := report.rank(cases)).iloc[::3]
    earned = report.check(outcomes, work_list).results["follow_up"]["earned"]
    assert earned["total"] == approx((100 * outcomes.y - 15).sum())


@pytest.mark.parametrize("has_list", [False, True])
def test_label_delay_excludes_recent_cases(build_retention_report, simulate, has_list):
    history = add_dates(simulate(12_000), "2024-01-01", 360)
    data = {"time": "day", "label_delay": 30}
    report = build_retention_report(history, SALES, data=data, volume={"cases": 1000})
    cases = add_dates(simulate(3000, seed=2), "2025-01-01", 90)
    acted = select_acted(cases, work_list := report.rank(cases))
    outcomes = cases.assign(y=cases.y.where((cases.day < "2025-03-02") | (cases.y == 1)))
    result = report.check(outcomes, work_list if has_list else None).results["follow_up"]
    mature = acted[acted.day < "2025-03-02"]
    assert result["earned"]["total"] == approx((100 * mature.y - 15).sum())
    assert result["counts"]["immature"] == len(acted) - len(mature)


def test_label_settings_do_not_invalidate_trained_model(project, cli, simulate):
    config = '[data]\npath = "scores.csv"\nlabel = "y"\nid = "id"\nfeatures = ["p"]\n'
    config += '[model]\nkind = "logistic"\n[prices]\nmargin = 100\naction_cost = 15\n'
    (project / "report.toml").write_text(config)
    simulate(seed=2).to_csv("new.csv", index=False)
    assert cli("--format", "").status == cli("rank", "new.csv", "--to", "list.csv").status == 0
    arguments = ("check", "output/decision.json", "new.csv", "--set", "data.unlabeled=drop")
    assert cli(*arguments).status == cli(*arguments, "--list", "list.csv").status == 0
