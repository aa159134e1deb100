"""The rolling-origin backtest of a dated table, against manually calculated values."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cutline

PRICES = {"margin": 100, "action_cost": 20}


@pytest.fixture
def cases():
    """Simulated scores, twenty a day for 2025."""
    rng, dates = np.random.default_rng(1), pd.date_range("2025-01-01", "2025-12-31").repeat(20)
    scores = 1 / (1 + np.exp(-rng.normal(-1.5, 1.2, len(dates))))
    return pd.DataFrame({"date": dates, "p": scores, "y": (rng.random(len(dates)) < scores) * 1})


def run_backtest(table, data=None, **tables):
    config = {
        "data": {"label": "y", "time": "date", **(data or {"score": "p"})},
        "prices": PRICES,
        "volume": {"cases": 608},
        **tables,
    }
    config["report"] = {"date": "2027-01-15", **config.get("report", {})}
    return cutline.analyze(config, table, jobs=1).results


def list_period_cases(table, results):
    periods = results["backtest"]["periods"]
    assert len(periods) == 9
    return [(each, table[table.date.between(each["start"], each["end"])]) for each in periods]


def sum_utility(table):
    return 100 * table.y.sum() - 20 * len(table)


@pytest.mark.parametrize("capacity", [{"limit": 50}, {"budget": 1000}])
@pytest.mark.parametrize("fixed_cost", [None, 300])
def test_period_net_gain_is_top_cases_less_fixed_cost(cases, capacity, fixed_cost):
    cases.loc[cases.date.dt.month == 8, "y"] = 0
    prices = PRICES | ({"fixed_cost": fixed_cost} if fixed_cost else {})
    results = run_backtest(cases, prices=prices, capacity=capacity)
    for period, rows in list_period_cases(cases, results):
        assert (period["cases"], period["flagged"]) == (len(rows), approx(50))
        expected = sum_utility(rows.nlargest(50, "p")) - (fixed_cost or 0)
        assert period["net_gain"] == approx(expected)
    assert any("lost money in 1 of 9 months" in text for text in results["summary"]["caveats"])
    average, single = (results["backtest"][key] for key in ("average", "single_period"))
    assert single["low"] < average["low"] < average["high"] < single["high"]


def test_budget_with_variable_costs_holds_in_each_period(cases):
    cases["effort"] = np.resize([10, 20, 30], len(cases))
    prices = {"margin": 100, "action_cost": "effort"}
    cases.loc[cases.date.dt.month == 12, "y"] = 0  # so that its loss is its spend
    results = run_backtest(cases, prices=prices, capacity={"budget": 900})
    assert results["backtest"]["periods"][-1]["net_gain"] == approx(-900, abs=10)


def test_review_limit_and_cost_apply_in_each_period(cases):
    cases.loc[cases.date.dt.month == 12, "y"] = 0
    results = run_backtest(cases, threshold={"value": 0.9999}, review={"cost": 2, "limit": 40})
    periods = results["backtest"]["periods"]
    assert periods[-1]["net_gain"] == approx(-2 * 40)  # the reviewers reject every case
    for period in periods[:-1]:
        assert 0 < period["flagged"] <= 40
        assert period["net_gain"] == approx(80 * period["flagged"] - 2 * 40)


def test_guardrail_restricts_every_origin(cases):
    unconstrained = run_backtest(cases)
    results = run_backtest(cases, guardrails={"max_flagged_share": 0.15})
    shares = [
        [period["flagged"] / period["cases"] for period in each["backtest"]["periods"]]
        for each in (results, unconstrained)
    ]
    assert max(shares[0]) < 0.2 < min(shares[1])
    assert results["guardrails"][0]["level"] == approx(np.mean(shares[0]), abs=0.002)
    assert results["guardrails"][0]["level"] <= 0.15


def test_period_net_gains_sum_to_page_one(cases):
    results = run_backtest(cases)
    total = sum(period["net_gain"] for period in results["backtest"]["periods"])
    assert total == approx(results["recommendation"]["net_gain"])


def test_drift_makes_retraining_pay_and_sets_review_date():
    cases = pd.DataFrame({"date": pd.date_range("2025-01-01", periods=730).repeat(25)})
    rng, drift = np.random.default_rng(1), np.linspace(0, 1, len(cases)) ** 2
    first, second = rng.normal(size=(2, len(cases)))
    probabilities = 1 / (1 + np.exp(2 - 2 * (1 - drift) * first - 3 * drift * second))
    table = cases.assign(first=first, second=second, y=(rng.random(len(cases)) < probabilities) * 1)
    results = run_backtest(table, {"features": ["first", "second"]}, model={"kind": "logistic"})
    schedules = results["backtest"]["retraining"]
    [advised] = [each for each in schedules if each["advised"]]
    assert min(schedules, key=lambda each: each["interval"])["versus_never"]["low"] > 0
    assert advised["versus_never"]["low"] > 0
    assert any(text.startswith("Retrain the model") for text in results["summary"]["caveats"])
    days = (pd.Timestamp(results["report"]["review_date"]) - pd.Timestamp("2027-01-15")).days
    assert days == approx(30.4 * advised["interval"], abs=1)


@pytest.mark.parametrize(
    ("report", "expected_date"), [({}, "2027-10-16"), ({"review_days": 90}, "2027-04-15")]
)
def test_review_date_without_drift_spans_backtest_unless_configured(cases, report, expected_date):
    results = run_backtest(cases, report=report)
    assert not any(each["advised"] for each in results["backtest"]["retraining"])
    assert results["report"]["review_date"] == expected_date


def test_named_split_disables_backtest(cases):
    results = run_backtest(cases, split={"test_share": 0.5})
    assert results.get("backtest") is None
    assert results["data"]["test"]["cases"] == approx(len(cases) / 2, abs=20)
