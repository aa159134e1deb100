"""Checks of several periods, randomized arms, and the follow-up's verdict and next step."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pptx import Presentation
from pytest import approx

import cutline

SALES = {"margin": 100, "action_cost": 15, "success_rate": None, "prevents": False}


def simulate_sales_months(report, simulate, month_count):
    """Return outcomes and work lists in which every month has the same ids."""
    outcomes = [
        simulate(2000, seed=10 + month).assign(id=np.arange(2000)) for month in range(month_count)
    ]
    return outcomes, [report.rank(cases.drop(columns="y")) for cases in outcomes]


def compute_sales_gain(cases, work_list):
    acted = cases[cases.id.isin(work_list.id[work_list.act == "yes"])]
    return 100 * acted.y.sum() - 15 * len(acted)


@pytest.fixture
def sales_report(build_retention_report):
    return build_retention_report(prices=SALES, volume={"cases": 2000}, capacity={"limit": 200})


def test_periods_with_repeated_ids_sum_to_total(sales_report, simulate):
    outcomes, work_lists = simulate_sales_months(sales_report, simulate, 3)
    follow_up = sales_report.check(outcomes, work_lists)
    result, expected = (
        follow_up.results["follow_up"],
        map(compute_sales_gain, outcomes, work_lists, strict=True),
    )
    assert [period["earned"]["total"] for period in result["periods"]] == approx(list(expected))
    for key in ("promised", "earned"):
        assert result[key]["total"] == approx(sum(row[key]["total"] for row in result["periods"]))
    assert (result["stale"], result["next_step"]) == (False, "continue")
    assert len(follow_up.tables["follow_up_periods"]) == 4


def test_cli_pairs_outcomes_with_lists_in_order(project, cli, simulate, read_json):
    cli("--format", "")
    for month in (1, 2):
        simulate(1000 * month, seed=month).to_csv(f"new{month}.csv", index=False)
        cli("rank", f"new{month}.csv", "--to", f"list{month}.csv")
    arguments = "check output/decision.json new1.csv new2.csv --list list1.csv --list list2.csv"
    assert cli(*arguments.split(), "--report", "after", "--format", "").status == 0
    result = read_json(project / "after/results.json")["follow_up"]
    assert [period["name"] for period in result["periods"]] == ["list1.csv", "list2.csv"]
    assert (result["counts"]["cases"], result["counts"]["unmatched"]) == (3000, 0)


def test_ambiguous_pairing_rejected(sales_report, simulate):
    outcomes, work_lists = simulate_sales_months(sales_report, simulate, 2)
    for arguments, message in (
        ((outcomes, work_lists[0]), "2 outcome tables and 1 lists"),
        ((outcomes[0], work_lists), "could belong to either"),
        ((outcomes[:1] * 2, work_lists[:1] * 2), "would count twice"),
    ):
        with pytest.raises(cutline.InputError, match=message):
            sales_report.check(*arguments)


def test_shared_outcome_table_partitioned_between_lists(sales_report, simulate):
    cases = simulate(4000, seed=3)
    work_lists = [sales_report.rank(cases[start::2].drop(columns="y")) for start in (0, 1)]
    result = sales_report.check(cases[["id", "y"]], work_lists).results["follow_up"]
    expected = sum(compute_sales_gain(cases, work_list) for work_list in work_lists)
    assert (result["earned"]["total"], result["counts"]["unmatched"]) == (approx(expected), 0)


def test_late_shortfall_not_diluted_by_earlier_periods(sales_report, simulate):
    outcomes, work_lists = simulate_sales_months(sales_report, simulate, 8)
    outcomes[-1] = outcomes[-1].assign(y=outcomes[-1].y * (outcomes[-1].index % 2))
    result = sales_report.check(outcomes, work_lists).results["follow_up"]
    assert result["earned"]["total"] > 0.9 * result["promised"]["total"]
    assert (result["stale"], result["fell"], result["advice"]) == (True, True, "retrain")
    assert result["evidence"]["period_count"] < 8 and result["evidence"]["difference"]["high"] < 0


def test_small_holdouts_pooled(build_retention_report, simulate, simulate_prevention):
    report = build_retention_report(volume={"cases": 600}, capacity={"limit": 60})
    months = [
        simulate(600, seed=month).assign(id=np.arange(600) + 600 * month) for month in range(6)
    ]
    work_lists = [report.rank(cases, holdout=0.07) for cases in months]
    outcomes = [simulate_prevention(*pair, 0.3)[0] for pair in zip(months, work_lists, strict=True)]
    single = report.check(outcomes[0], work_lists[0]).results["follow_up"]
    pooled = report.check(outcomes, work_lists).results["follow_up"]
    assert (single["measured_by"], pooled["measured_by"]) == ("outcomes", "holdout")
    assert (pooled["next_step"], pooled["wait_periods"] > 0) == ("wait", True)


def test_holdout_share_change_not_confounded_with_base_rate(build_retention_report, simulate):
    report = build_retention_report(volume={"cases": 6000})
    months = [simulate(6000, seed=2).assign(y=1), simulate(6000, seed=3).assign(y=0)]
    work_lists = [report.rank(months[0], holdout=0.5), report.rank(months[1], holdout=0.1)]
    rate = report.check(months, work_lists).results["follow_up"]["success_rate"]
    assert rate["total"] == approx(0, abs=0.05)  # unstratified, it would be above 0.5


def test_shortfall_verdict_agrees_with_earned_interval(
    build_retention_report, simulate, simulate_prevention
):
    report, cases = build_retention_report(), simulate(6000, seed=2)
    work_list = report.rank(cases, holdout=0.02)
    follow_up = report.check(simulate_prevention(cases, work_list, 0.18)[0], work_list)
    result, summary = follow_up.results["follow_up"], follow_up.results["summary"]
    assert result["fell"] and result["earned"]["high"] < result["promised"]["total"]
    assert result["next_step"] == "change_success_rate"
    cost = 25 * result["counts"]["acted"]
    gross_ratio = (result["earned"]["total"] + cost) / (result["promised"]["total"] + cost)
    assert result["suggested_success_rate"] == approx(0.3 * gross_ratio, abs=0.005)
    rate = result["implied_success_rate"]
    assert rate["low"] < result["suggested_success_rate"] < rate["high"] < 0.3
    assert f"{rate['high']:.0%}" in summary["headline"]
    assert summary["figures"][-1]["number"]["high"] == rate["high"]
    assert "prices" not in summary["small_print"]
    assert f"foresaw {result['planned_actions']:,.0f} actions" in summary["lead"]
    steps = sum(step["amount"] for step in result["promise_gap"])
    assert result["promised"]["total"] + steps == approx(result["earned"]["total"])


def test_recent_success_rate_has_interval_and_holdout_verdict_follows_its_own(tmp_path):
    """In the example year, the success rate falls from 0.5 to 0.25."""
    directory, months = Path(__file__).parents[3] / "examples/year", range(1, 13)
    report = cutline.analyze(directory / "report.toml")
    follow_up = report.check(
        [directory / f"outcomes-{month:02}.csv" for month in months],
        [report.rank(directory / f"cases-{month:02}.csv", holdout=0.2) for month in months],
    )
    result, figure = follow_up.results["follow_up"], follow_up.results["summary"]["figures"][-1]
    assert figure["number"]["low"] < 0.25 < figure["number"]["high"] < 0.5
    assert f"latest {result['evidence']['period_count']} periods" in figure["label"]
    assert result["success_rate"]["low"] > 0 and result["measured_by"] == "outcomes"
    follow_up.save(tmp_path, ["html", "pptx"])
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"it works {result['success_rate']['total']:.0%} of the time" in html
    [table] = [
        each.table
        for each in Presentation(tmp_path / "slides.pptx").slides[1].shapes
        if each.has_table
    ]
    assert len(table.rows) == 1 + len(months) + 1


@pytest.mark.parametrize("has_work_list", [False, True])
def test_vanished_positives_advise_verifying_outcomes(sales_report, simulate, has_work_list):
    cases = simulate(2000, seed=2)
    work_list = sales_report.rank(cases) if has_work_list else None
    results = sales_report.check(cases.assign(y=(cases.index < 2) * 1), work_list).results
    assert "positives_vanished" in {check["code"] for check in results["checks"]}
    assert results["follow_up"]["next_step"] == "verify_outcomes"


@pytest.mark.parametrize(("added_rate", "status"), [(0, "kept"), (0.1, "broken")])
def test_rate_cap_is_first_key_figure(analyze, simulate, added_rate, status):
    report = analyze(simulate(12_000), guardrails={"max_rate_left": 0.1})
    cases = simulate(4000, seed=2)
    work_list = report.rank(cases)
    cases["y"] |= np.random.default_rng(0).random(len(cases)) < added_rate
    approved = cases[cases.id.isin(work_list.id[work_list.act == "no"])]
    results = report.check(approved, work_list).results
    rate_cap = results["follow_up"]["rate_cap"]
    assert (rate_cap["status"], rate_cap["cap"]) == (status, 0.1)
    assert rate_cap["rate"]["total"] == approx(approved.y.mean(), abs=0.001)
    assert results["summary"]["figures"][0]["key"] == "rate_left"


def test_randomized_arms_in_new_data_measure_effect():
    def simulate_experiment(seed, effect):
        rng = np.random.default_rng(seed)
        lapsed, treated = rng.random((2, 6000)) < 0.5
        labels = rng.random(6000) < 0.3 + effect * lapsed * treated
        arms = np.where(treated, "coupon", "none")
        return pd.DataFrame({"uplift": 0.2 * lapsed, "arm": arms, "y": labels * 1})

    config = {
        "data": {"label": "y", "score": "uplift"},
        "experiment": {"column": "arm", "treated": "coupon", "control": "none"},
        "prices": {"margin": 100, "action_cost": 5},
    }
    report = cutline.analyze(config, simulate_experiment(1, 0.2))
    for effect, advice in ((0.2, "keep"), (-0.1, "stop")):
        table = simulate_experiment(2, effect)
        result = report.check(table).results["follow_up"]
        assert (result["measured_by"], result["advice"]) == ("holdout", advice)
        rates = table.query("uplift > 0").groupby("arm").y.mean()
        gain_per_action = 100 * (rates["coupon"] - rates["none"]) - 5
        assert result["earned"]["total"] == approx(gain_per_action * result["counts"]["acted"])
    untreated = report.check(simulate_experiment(2, 0).assign(arm="none")).results
    assert "arms_unused" in {check["code"] for check in untreated["checks"]}
