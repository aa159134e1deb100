"""Every documented call of the Python API, for a model passed as `model=`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import cutline

CONFIG = {
    "data": {"label": "y", "id": "id"},
    "prices": {"false_positive": 10, "false_negative": 60, "prevents": False},
    "volume": {"cases": 1000},
    "capacity": {"limit": 100},
}


def simulate_cases(seed, slope=1.5):
    rng = np.random.default_rng(seed)
    usage, plan = rng.normal(size=1000), rng.choice(["Basic", "Plus"], 1000)
    labels = rng.logistic(size=1000) < slope * usage + (plan == "Basic") - 2
    return pd.DataFrame({"id": np.arange(1000), "usage": usage, "plan": plan, "y": labels * 1})


@pytest.fixture(scope="module")
def report():
    encoder = make_column_transformer((OneHotEncoder(), ["plan"]), ("passthrough", ["usage"]))
    model = make_pipeline(encoder, LogisticRegression())
    return cutline.analyze(CONFIG, table=simulate_cases(0), model=model, jobs=1)


def test_results_tables_and_saved_files(report, tmp_path, read_json):
    paths = report.save(tmp_path, formats=["html", "xlsx"])
    assert {"report.html", "tables.xlsx"} <= {path.name for path in paths}
    assert read_json(tmp_path / "decision.json") == report.decision
    assert read_json(tmp_path / "results.json") == report.results
    assert report.results["model"]["roc_auc"] > 0.75
    assert len(report.tables["deciles"]) == 10
    assert report._repr_html_().startswith("<iframe")


def test_rank_accepts_every_option(report):
    cases = simulate_cases(1).drop(columns="y")
    first = report.rank(cases, holdout=0.2)
    second = report.rank(cases, limit=30, exclude=first, keep="plan")
    counts = [
        (table.act == "yes").sum() for table in (first, second, report.rank(cases, periods=0.5))
    ]
    assert counts == [100, 30, 50]
    assert not set(first.id[first.arm != ""]) & set(second.id[second.act == "yes"])
    assert list(second.plan) == list(cases.plan[second.id])


@pytest.mark.parametrize("has_list", [True, False])
@pytest.mark.parametrize(("slope", "is_stale"), [(1.5, False), (-1.5, True)])
def test_check_detects_only_reversed_relationship(report, has_list, slope, is_stale):
    cases = simulate_cases(1, slope)
    arguments = (cases[["id", "y"]], report.rank(cases.drop(columns="y"))) if has_list else (cases,)
    assert report.check(*arguments).stale == is_stale


def test_follow_up_accepts_options_and_saves(report, tmp_path):
    cases = simulate_cases(1)
    for options, acted_count in (({"limit": 30}, 30), ({"periods": 0.5}, 50)):
        follow_up = report.check(cases, **options)
        assert follow_up.results["follow_up"]["counts"]["acted"] == acted_count
    assert tmp_path / "report.html" in follow_up.save(tmp_path, formats=["html"])
    assert follow_up.tables


def test_cli_checks_list_without_model(report, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    report.save("output", formats=[])
    cases = simulate_cases(1)
    report.rank(cases).to_csv("list.csv", index=False)
    cases[["id", "y"]].to_csv("outcomes.csv", index=False)
    assert cli("check", "output/decision.json", "outcomes.csv", "--list", "list.csv").status == 0
