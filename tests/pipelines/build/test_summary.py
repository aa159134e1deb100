"""The headline, key figures and caveats of page one."""

import numpy as np
import pytest

from cutline import InputError

MARGIN = {"false_positive": None, "false_negative": None, "margin": 100, "action_cost": 60}


@pytest.fixture
def table_with_incumbent(simulate):
    """A table with an informative binary incumbent and random model scores."""
    table = simulate(4000)
    return table.assign(
        rule=(table["p"] > 0.25).astype(int), p=np.random.default_rng(0).random(4000)
    )


def test_headline_names_winning_binary_incumbent(analyze, table_with_incumbent):
    results = analyze(
        table_with_incumbent, data={"current": "rule"}, prices={"false_negative": 30}
    ).results
    assert results["summary"]["headline"] == "Keep today’s rule, “rule”."
    assert results["baselines"]["default"] is None


def test_incumbent_does_not_cap_profitable_capacity(analyze, table_with_incumbent):
    report = analyze(
        table_with_incumbent,
        data={"current": "rule"},
        prices={"false_negative": 800},
        capacity={"limit": 1500},
    )
    results = report.results
    assert (results["recommendation"]["policy"], results["recommendation"]["flagged"]) == (
        "capacity",
        1500,
    )
    incumbent = next(model for model in results["models"] if model["current"])
    assert incumbent["flagged"] == table_with_incumbent.query("part == 'test'")["rule"].sum()
    assert incumbent["winner_saves"]["low"] > 0
    assert "same score" in results["summary"]["caveats"][0]
    assert "against today’s rule</h2>" in report.render_files(["html"])[0]["report.html"].decode()


def test_incumbent_not_ranked_by_expected_value(analyze, simulate):
    table = simulate().assign(old=lambda t: t["p"].round(1))
    results = analyze(
        table, data={"current": "old"}, prices={"false_negative": "amount / 3"}
    ).results
    assert [model["ranking"] for model in results["models"]] == ["score", "expected_value"]


@pytest.mark.parametrize("success_rate", [1, 0.8])
def test_ranking_gain_includes_false_positive_cost(analyze, success_rate):
    results = analyze(
        prices={**MARGIN, "success_rate": success_rate}, capacity={"limit": 20}
    ).results
    row = next(row for row in results["capacity"] if row["is_limit"])
    assert row["extra_value"] == pytest.approx(row["extra_hits"] * 100 * success_rate)
    assert results["summary"]["figures"][0]["value"] == {1: "$1,200", 0.8: "$960"}[success_rate]


@pytest.mark.parametrize("capacity", [{}, {"limit": 100}])
def test_stable_price_range_covers_fixed_cost(analyze, capacity):
    def build_results(price):
        return analyze(
            prices={"false_negative": price, "fixed_cost": 2500},
            capacity=capacity,
            volume={"cases": 1000},
        ).results

    lowest = build_results(50)["sensitivity"]["stands_from"]["false_negative"]
    assert build_results(lowest)["recommendation"]["policy"] != "nobody"
    assert build_results(5)["sensitivity"]["now"]["threshold"] is None


def test_negative_profit_reported_in_caveats(analyze):
    results = analyze(prices={"false_negative": 800, "margin": 20, "action_cost": 10}).results
    assert "this plan loses" in results["summary"]["caveats"][0]


def test_key_figures_omit_over_capacity_baselines(analyze):
    results = analyze(
        prices={"false_positive": 5000, "false_negative": 1}, capacity={"limit": 5}
    ).results
    assert [figure["key"] for figure in results["summary"]["figures"]] == ["cost"]


def test_drift_reported_in_caveats(analyze, simulate):
    table = simulate(3000).drop(columns="part")
    table = table.iloc[np.argsort(table["y"] + np.random.default_rng(0).normal(0, 1, 3000))]
    results = analyze(table, data={"score": None, "split": None}).results
    assert "first third of the file" in " ".join(results["summary"]["caveats"])


def test_negative_mean_price_rejected(analyze):
    with pytest.raises(InputError, match="Prices are costs"):
        analyze(prices={"false_negative": "100 - amount"})


def test_negative_amount_rendered_without_line_break(analyze):
    page = analyze().render_files(["html"])[0]["report.html"].decode()
    assert '<span class="unbroken">−$' in page
