"""Invariance of results to score direction and sample weights."""

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.data.cases import Cases
from cutline.analysis.utility.prices import Prices
from pytest import approx


@pytest.mark.parametrize("capacity", [{}, {"limit": 40}])
@pytest.mark.parametrize("false_negative", [50, "amount / 4"])
def test_lower_direction_matches_negated_scores(analyze, simulate, capacity, false_negative):
    table = simulate().assign(points=lambda t: (600 - 40 * np.log(t.p / (1 - t.p))).round())
    settings = {
        "capacity": capacity,
        "volume": {"cases": 300},
        "prices": {"false_negative": false_negative},
    }
    lower = analyze(table, data={"score": "points", "direction": "lower"}, **settings).results
    higher = analyze(table.assign(p=-table.points), **settings).results
    assert lower["recommendation"]["savings"] == higher["recommendation"]["savings"]
    assert 600 < lower["chosen"]["threshold"] == -higher["chosen"]["threshold"]
    assert [row["threshold"] for row in lower["thresholds"]] == [
        -row["threshold"] for row in higher["thresholds"]
    ]
    assert all(400 < point["threshold"] < 900 for point in lower["cost_curve"])
    test = table.query("part == 'test'")
    assert lower["chosen"]["flagged"] == np.sum(test.points <= lower["chosen"]["threshold"])


def test_lower_direction_ranks_ascending_and_passes_check(project, cli, simulate):
    def simulate_points(seed):
        return simulate(seed=seed).assign(p=lambda t: (600 - 40 * np.log(t.p / (1 - t.p))).round())

    lower = "--set", "data.direction=lower"
    simulate_points(0).to_csv("scores.csv", index=False)
    simulate_points(1).to_csv("new.csv", index=False)
    cli("--format", "", *lower)
    (project / "report.toml").unlink()
    assert cli("rank", "new.csv", "--to", "list.csv").err == ""
    listed = pd.read_csv("list.csv")
    assert listed.score.is_monotonic_increasing
    assert list(listed.act.iloc[[0, -1]]) == ["yes", "no"]
    assert cli("check", "output/decision.json", "new.csv").status == 0


def test_rank_uses_direction_of_selected_model(analyze, simulate):
    table = simulate().assign(points=lambda t: 600 - 50 * t.p.round(1) + t.index % 40)
    report = analyze(table, data={"score": ["points", "p"], "direction": {"points": "lower"}})
    assert report.results["model"]["name"] == "p"
    assert report.rank(simulate(seed=1)).score.is_monotonic_decreasing


def test_weighted_probabilities_preserve_weighted_mean():
    cases = Cases(np.array([0.6, 0.9]), Prices(false_positive=1, false_negative=1))
    weighted = cases.reweight_sample(None, np.array([1.0, 3.0]))
    assert weighted.select_by_label(0.0, 1.0).mean() == approx((0.6 + 3 * 0.9) / 4)


def test_sample_weight_matches_repeated_rows_with_wider_interval(analyze, simulate):
    sample = simulate(1200).assign(weight=lambda t: np.where(t.city == "Lima", 6, 1) + t.y)
    population = sample.loc[sample.index.repeat(sample.weight)].drop(columns=["id", "weight"])
    settings = {
        "threshold": {"method": "observed"},
        "capacity": {"share": 0.1},
        "volume": {"cases": 100_000},
        "prices": {"false_negative": 80},
    }
    actual = analyze(sample, data={"weight": "weight", "segments": "city"}, **settings).results
    expected = analyze(population, data={"segments": "city"}, **settings).results
    assert actual["chosen"]["threshold"] == expected["chosen"]["threshold"]
    for key in ("roc_auc", "average_precision", "brier", "base_rate"):
        assert actual["model"][key] == approx(expected["model"][key])
    actual_gain, expected_gain = (
        results["ledger"][0]["plan_gains"]["per_period"] for results in (actual, expected)
    )
    assert actual_gain["total"] == approx(expected_gain["total"])
    assert actual_gain["high"] - actual_gain["low"] > 1.5 * (
        expected_gain["high"] - expected_gain["low"]
    )
    rates = [
        {row["name"]: row["base_rate"] for row in results["segments"][0]["rows"]}
        for results in (actual, expected)
    ]
    assert rates[0] == approx(rates[1])
