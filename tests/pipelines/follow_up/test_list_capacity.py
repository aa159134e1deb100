"""A list gets the capacity of the periods that it covers, or an error that names --periods."""

import re

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.policy.coverage import (
    ArrivalProfile,
    compute_arrival_profile,
    compute_coverage,
)

from cutline.errors import InputError

MONTHLY = {"volume": {"cases": 3000}, "capacity": {"limit": 300}}


@pytest.fixture
def make_cases(simulate):
    def make_table(start, day_count, daily_count=100, freq="D"):
        dates = pd.date_range(start, periods=day_count, freq=freq).repeat(daily_count)
        return simulate(len(dates), seed=day_count).assign(day=dates)

    return make_table


@pytest.fixture
def report(analyze, make_cases):
    return analyze(make_cases("2026-01-01", 181), data={"time": "day"}, **MONTHLY)


def count_actions(work_list, action="yes"):
    return int((work_list.act == action).sum())


def test_partial_periods_get_proportional_capacity(report, make_cases):
    assert count_actions(report.rank(make_cases("2027-03-15", 31))) == 305
    march = make_cases("2027-03-01", 31)
    weeks = march.groupby((march.day.dt.day - 1) // 7)
    assert [count_actions(report.rank(week)) for _, week in weeks] == [67, 68, 68, 67, 30]


def test_size_that_contradicts_dates_requires_periods(report, make_cases):
    backlog = make_cases("2026-03-01", 300, 10)
    for table in (backlog, backlog.drop(columns="day")[:100], make_cases("2027-03-01", 1, 3000)):
        for method in (report.rank, report.check):
            with pytest.raises(InputError, match="--periods"):
                method(table)
    assert count_actions(report.rank(backlog, periods=1)) == 300
    assert count_actions(report.rank(backlog, periods=0.25)) == 75
    assert report.check(backlog, periods=0.25).results["follow_up"]["counts"]["chosen"] == 75


@pytest.mark.parametrize("periods", [0, -1, np.nan, np.inf, "1", True])
def test_invalid_periods_refused(analyze, simulate, periods):
    with pytest.raises(InputError, match="periods must be"):
        analyze(**MONTHLY).rank(simulate(10), periods=periods)


def test_capacity_that_cannot_bind_needs_no_periods(analyze, simulate):
    table = simulate(100, seed=1)
    by_share = analyze(volume={"cases": 3000}, capacity={"share": 0.1})
    assert count_actions(by_share.rank(table)) == 10
    ample = analyze(volume={"cases": 3000}, capacity={"limit": 3000})
    assert count_actions(ample.rank(table)) == (table.p >= ample.decision["threshold"]).sum()


@pytest.mark.parametrize("date", ["1900-01-01", "2025-06-01", "2027-02-20", "2028-03-05"])
def test_outlying_date_is_ranked_and_adds_no_capacity(report, make_cases, date):
    table = make_cases("2027-03-01", 31)
    table.loc[0, ["day", "p"]] = pd.Timestamp(date), 1.0
    work_list = report.rank(table)
    assert count_actions(work_list) == 300
    assert work_list.id[0] == table.id[0]
    assert work_list.act[0] == "yes"


def test_review_limit_and_budget_scale_with_periods(analyze, simulate):
    table, volume = simulate(100, seed=1), {"cases": 9000, "period": "quarter"}
    report = analyze(volume=volume, review={"cost": 2, "limit": 900})
    with pytest.raises(InputError, match="--periods"):
        report.rank(table)
    assert count_actions(report.rank(table, periods=1 / 90), "review") == 10
    report = analyze(
        volume=volume, prices={"margin": 60, "action_cost": 10}, capacity={"budget": 1000}
    )
    assert count_actions(report.rank(table, periods=0.25)) == 25


@pytest.mark.parametrize("capacity", [{"limit": 100}, {"budget": 1000}])
def test_weighted_list_never_exceeds_capacity(analyze, simulate, capacity):
    def make_weighted(seed):
        rng = np.random.default_rng(seed)
        return simulate(400, seed).assign(w=rng.integers(1, 20, 400), cost=rng.choice([5, 15], 400))

    prices = {"false_positive": None, "false_negative": None, "margin": 90, "action_cost": "cost"}
    settings = {"data": {"weight": "w"}, "volume": {"cases": 4000}, "prices": prices}
    report = analyze(make_weighted(0), capacity=capacity, **settings)
    for table in map(make_weighted, range(1, 9)):
        work_list = report.rank(table)
        acted = table[table.id.isin(work_list.id[work_list.act == "yes"])]
        usage = acted.w.sum() if "limit" in capacity else acted.w @ acted.cost / 10
        assert 80 < usage <= 100


@pytest.mark.parametrize(("name", "value"), [("limit", 200), ("periods", 0.1)])
@pytest.mark.parametrize("review_settings", [{}, {"review": {"cost": 2, "limit": 100}}])
def test_override_that_breaks_guardrail_refused_with_valid_value(
    analyze, simulate, name, value, review_settings
):
    settings = {"volume": {"cases": 2000}, "capacity": {"limit": 1800}, **review_settings}
    report = analyze(simulate(8000), guardrails={"max_rate_left": 0.1}, **settings)
    table = simulate(2000, seed=1)
    with pytest.raises(InputError, match="max_rate_left") as error:
        report.rank(table, **{name: value})
    suggested = type(value)(re.search(rf"Give --{name} ([\d.]+),", str(error.value))[1])
    work_list = report.rank(table, **{name: suggested})
    assert work_list.score[work_list.act == "no"].mean() == pytest.approx(0.1, abs=0.015)


def test_date_order_of_history_overrides_locale(project, cli, make_cases):
    def write_table(table, path):
        table.assign(day=table.day.dt.strftime("%d/%m/%Y")).to_csv(path, sep=";", index=False)

    write_table(make_cases("2026-01-01", 181), "scores.csv")
    keys = ["data.time=day", "volume.cases=3000", "capacity.limit=300", "report.locale=en_US"]
    overrides = [f"--set={key}" for key in keys]
    assert cli("--format", "", *overrides).status == 0
    write_table(make_cases("2027-03-01", 12), "new.csv")
    assert cli("rank", "new.csv", "--to", "list.csv", *overrides).status == 0
    assert count_actions(pd.read_csv("list.csv")) == 116


def test_decimal_mark_of_history_overrides_locale(project, cli, simulate):
    simulate().to_csv("scores.csv", sep=";", decimal=",", index=False)
    overrides = ["--set=prices.false_negative=amount", "--set=report.locale=en_US"]
    assert cli("--format", "", *overrides).status == 0
    (project / "new.csv").write_text("id;p;amount\na;1;1,250\nb;1;300\n")
    assert cli("rank", "new.csv", "--to", "list.csv", *overrides).status == 0
    assert pd.read_csv("list.csv").false_negative.tolist() == [300, 1.25]


def to_days(dates, count):
    return dates.to_numpy("datetime64[D]").astype(float).repeat(count)


def test_coverage_counts_working_days_and_snapshots():
    history = to_days(pd.bdate_range("2026-01-01", "2026-12-31"), 100)
    arrivals = compute_arrival_profile(history, None, "week", 500)
    week = to_days(pd.bdate_range("2027-03-01", periods=5), 100)
    assert compute_coverage(week, None, "week", 500, arrivals).period_count == 1
    assert compute_coverage(week[:200], None, "week", 500, arrivals).period_count == 0.4
    history = to_days(pd.date_range("2026-01-01", periods=12, freq="ME"), 500)
    for arrivals in (compute_arrival_profile(history, None, "month", 500), ArrivalProfile()):
        assert compute_coverage(history[:500], None, "month", 500, arrivals).period_count == 1


def test_size_tolerance_follows_history():
    months = pd.date_range("2026-01-15", periods=12, freq="MS")
    seasonal = compute_arrival_profile(to_days(months, [200, 1800] * 6), None, "month", 1000)
    assert seasonal.is_plausible_size(200, 1000, 1, "month")
    assert not seasonal.is_plausible_size(4000, 1000, 1, "month")
    assert not ArrivalProfile().is_plausible_size(200, 1000, 1, "month")
