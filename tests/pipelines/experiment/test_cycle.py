"""The cycle of work list, holdout, experiment and follow-up check."""

import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cutline

ROOT = Path(__file__).parents[3]


def test_documented_cycle_targets_lapsed_shoppers(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/coupons.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/experiments.md").read_text(encoding="utf-8")
    blocks, names = dict(re.findall(r"(?ms)^```(python|toml)\n(.*?)^```", page)), {}
    exec(blocks["python"], names)
    report = cutline.analyze(tomllib.loads(blocks["toml"]))
    shop = names["shop"].set_index("shopper")
    earned = []
    for item in (names["first"], report):
        listed = item.rank(names["shoppers"])
        sent = shop.loc[listed.shopper[listed.act == "yes"]]
        earned.append((40 * (sent.with_coupon - sent.without_coupon) - 4).sum())
    assert report.results["effect"]["whom"] == "some"
    assert earned[1] > 2 * earned[0]
    assert (sent.weeks_since_order > 22).mean() > 0.9


@pytest.fixture(scope="module")
def action_log(simulate_campaign):
    """A work list with outcomes that selects the older cases and holds half of them out."""
    cases = simulate_campaign(12_000, share=0).assign(p=lambda t: t.age / 100).drop(columns="arm")
    config = {
        "data": {"label": "y", "score": "p", "id": "id"},
        "prices": {"margin": 100, "action_cost": 8},
        "threshold": {"value": 0.5},
    }
    listed = cutline.analyze(config, table=cases).rank(cases, holdout=0.5)
    listed = listed.merge(cases[["id", "kind"]])
    probability = 0.2 + 0.3 * (listed.act == "yes") * (listed.kind == "undecided")
    return listed.assign(y=(np.random.default_rng(0).random(len(listed)) < probability) * 1)


@pytest.mark.parametrize(
    ("column", "treated", "control"),
    [("arm", "treated", "control"), ("holdout", "no", "yes"), ("act", "yes", "no")],
)
def test_work_list_experiment_restricted_to_selected_cases(
    analyze_experiment, action_log, column, treated, control
):
    arms = {"column": column, "treated": treated, "control": control}
    results = analyze_experiment(action_log, experiment=arms).results
    sizes = action_log.arm.value_counts()
    assert [results["effect"][arm]["cases"] for arm in ("treated", "control")] == [
        sizes["treated"],
        sizes["control"],
    ]
    assert results["data"]["features"] == ["kind"]
    assert any("no part in the experiment" in text for text in results["summary"]["caveats"])


def test_work_list_without_features_uses_score(analyze_experiment, action_log):
    arms = {"treated": "treated", "control": "control"}
    results = analyze_experiment(action_log.drop(columns="kind"), experiment=arms).results
    assert results["data"]["features"] == ["score"]


def simulate_outcomes(report, campaign, effect, holdout=0.3, prevents=False):
    """Return outcomes and the work list, given a treatment `effect` on undecided cases."""
    inference_data = campaign(9000, seed=5, share=0)
    listed = report.rank(inference_data.drop(columns=["arm", "y"]), holdout=holdout)
    moved = inference_data.id.isin(listed.id[listed.act == "yes"]) & (
        inference_data.kind == "undecided"
    )
    bought = inference_data.y | moved & (
        np.random.default_rng(1).random(len(inference_data)) < effect / 0.9
    )
    outcomes = inference_data.assign(y=(bought ^ prevents) * 1).drop(columns="arm")
    return outcomes, listed


@pytest.mark.parametrize("prevents", [False, True])
def test_check_compares_effect_with_forecast(analyze_experiment, simulate_campaign, prevents):
    table = simulate_campaign()
    report = analyze_experiment(table.assign(y=table.y ^ prevents), prices={"prevents": prevents})
    forecast = report.results["recommendation"]["savings"]["versus_nobody"]["per_period"]
    assert [size for size in report.results["holdout"] if size["advised"]]

    same = report.check(*simulate_outcomes(report, simulate_campaign, 0.25, prevents=prevents))
    follow_up = same.results["follow_up"]
    assert (same.stale, follow_up["measured_by"]) == (False, "holdout")
    assert follow_up["promised"]["total"] == approx(0.7 * forecast["total"], rel=0.06)
    assert follow_up["earned"]["total"] == approx(0.7 * 3000 * (25 - 8), rel=0.3)

    faded = report.check(*simulate_outcomes(report, simulate_campaign, 0, prevents=prevents))
    assert (faded.stale, faded.results["follow_up"]["cause"]) == (True, "effect")


def test_check_without_holdout_reports_no_earnings(analyze_experiment, simulate_campaign):
    report = analyze_experiment(simulate_campaign())
    outcomes, listed = simulate_outcomes(report, simulate_campaign, 0.25, holdout=None)
    for checked in (report.check(outcomes, listed), report.check(outcomes)):
        codes = [check["code"] for check in checked.results["checks"]]
        assert (checked.stale, checked.results["follow_up"]["earned"]) == (False, None)
        assert "needs_holdout" in codes
        assert not [code for code in codes if code.startswith(("cost_", "again_"))]


def test_init_proposes_experiment_and_rank_needs_no_arm(
    cli, simulate_campaign, tmp_path, monkeypatch, read_json
):
    monkeypatch.chdir(tmp_path)
    table = simulate_campaign(6000)
    table.assign(y=1 - table.y).to_csv("past.csv", index=False)
    prices = ("--false-positive", "8", "--false-negative", "92")
    assert "--prevents" in cli("init", "past.csv", "--label", "y", *prices).err
    assert "effect" in cli("init", "past.csv", "--label", "y", "--prevents", "yes", *prices).out
    config = tomllib.loads(Path("report.toml").read_text(encoding="utf-8"))
    assert config["experiment"] == {"column": "arm", "treated": "coupon", "control": "none"}
    assert config["prices"] == {"margin": 100, "action_cost": 8, "prevents": True}
    assert cli("--format", "html").status == 0
    simulate_campaign(300, seed=1).drop(columns=["arm", "y"]).to_csv("new.csv", index=False)
    assert cli("rank", "new.csv", "--to", "list.csv").status == 0
    listed = pd.read_csv("list.csv").merge(pd.read_csv("new.csv"))
    assert ((listed.act == "yes") == (listed.kind == "undecided")).mean() > 0.9
    reversed_result = cli("rank", "new.csv", "--to", "list.csv", "--set", "prices.prevents=false")
    assert (reversed_result.status, "prices.prevents changed" in reversed_result.err) == (2, True)
