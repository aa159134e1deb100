"""Agreement of weighted and counted tables with the population, in every section."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

RULES = {
    "threshold": {"value": 0.2},
    "guardrails": {"min_precision": 0.05},
    "volume": {"cases": 10_000},
}
DATA = {"segments": "city", "protected": "sex"}


@pytest.fixture
def tables(simulate):
    sample = simulate(1500).drop(columns="id").assign(sex=np.resize(["F", "F", "M"], 1500))
    sample["k"] = (4 - 3 * sample.y) * np.where((sample.city == "Lima") & (sample.p < 0.2), 3, 1)
    return sample, sample.loc[sample.index.repeat(sample.k)].drop(columns="k")


def test_count_column_matches_repeated_rows(analyze, tables):
    rules = {**RULES, "threshold": {}, "review": {"cost": 3, "limit": 500}}
    counted = analyze(tables[0], data={**DATA, "count": "k"}, **rules).results
    population = analyze(tables[1], data=DATA, **rules).results
    assert population["recommendation"]["review"]["cases"] > 0
    for key in population.keys() - {"provenance"}:
        assert counted[key] == population[key], key


def test_sample_weight_applies_to_groups_guardrails_and_follow_up(analyze, tables):
    reports = analyze(tables[0], data={**DATA, "weight": "k"}, **RULES)
    reports = reports, analyze(tables[1], data=DATA, **RULES)

    def collect_figures(report, table):
        results, follow_up = report.results, report.check(table).results["follow_up"]
        groups = sorted(results["groups"][0]["rows"], key=lambda row: row["name"])
        rates = ("flagged_ratio", "spared_ratio", "recall", "false_positive_rate")
        return [
            *(row[rate] for row in groups for rate in rates),
            results["guardrails"][0]["level"],
            results["recommendation"]["savings"]["versus_nobody"]["per_period"]["total"],
            follow_up["earned"]["total"],
        ]

    actual, expected = map(collect_figures, reports, tables, strict=True)
    assert actual == approx(expected)


def test_weighted_feature_importance_matches_population(analyze):
    rng = np.random.default_rng(0)
    rare, x = rng.random(30_000) < 0.1, rng.normal(size=30_000)
    y = rng.logistic(size=30_000) < x + 4 * rare - 2
    population = pd.DataFrame({"rare": rare * 1, "x": x, "y": y * 1})
    sample = population.assign(k=np.where(rare, 1, 9))[rare | (rng.random(30_000) < 1 / 9)]

    def compute_importances(table, **data):
        data |= {"score": None, "split": None}
        settings = {"model": {"kind": "logistic"}, "volume": {"cases": 1000}}
        drivers = analyze(table, data=data, prices={"false_negative": 10}, **settings).results[
            "drivers"
        ]
        return {driver["column"]: driver["per_period"]["total"] for driver in drivers}

    assert compute_importances(sample, weight="k") == approx(
        compute_importances(population), rel=0.25
    )


def test_treatment_effect_uses_sample_weight(analyze):
    rng = np.random.default_rng(0)
    responsive, treated = rng.random((2, 4000)) < 0.5
    y = rng.random(4000) < 0.2 + 0.5 * responsive * treated
    table = pd.DataFrame(
        {"keen": responsive * 1, "arm": treated * 1, "y": y * 1, "k": 9 - 8 * responsive}
    )
    effect = analyze(
        table,
        data={"score": None, "split": None, "weight": "k"},
        prices={"false_positive": None, "false_negative": None, "margin": 100, "action_cost": 8},
        experiment={"column": "arm", "treated": "1", "control": "0"},
    ).results["effect"]["average"]
    assert effect["low"] < 0.05 < effect["high"] < 0.15  # unweighted, it would be 0.25
