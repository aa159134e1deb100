"""Exported queries for given scores assign the actions of `rank`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cutline.errors import InputError

VOLUME = {"cases": 400, "period": "month"}
PER_CASE = {"false_positive": 20, "false_negative": "0.3 * amount"}
MARGIN = {"false_positive": None, "false_negative": None, "margin": "amount", "action_cost": 30}
REVIEW = {"cost": 3, "accuracy": 0.95}
POLICIES = {
    "threshold": {},
    "count": {"volume": VOLUME, "capacity": {"limit": 45}},
    "share": {"capacity": {"share": 0.13}},
    "budget": {"volume": VOLUME, "capacity": {"budget": 475}},
    "expected_value": {"prices": PER_CASE},
    "expected_value_count": {
        "prices": MARGIN | {"success_rate": 0.8},
        "volume": VOLUME,
        "capacity": {"limit": 45},
    },
    "review_interval": {"review": REVIEW},
    "review_limit": {"volume": VOLUME, "review": REVIEW | {"limit": 37}},
    "review_and_action_limits": {
        "volume": VOLUME,
        "review": REVIEW | {"limit": 17},
        "capacity": {"limit": 150},
    },
    "review_by_value": {"prices": PER_CASE, "volume": VOLUME, "review": REVIEW | {"limit": 37}},
}


@pytest.fixture
def new_cases(simulate):
    """Cases with many ties, whose ids are not in the table's order."""
    table = simulate(400, seed=1).drop(columns=["y", "part"]).sample(frac=1, random_state=0)
    table = table.assign(p=table.p.round(1), amount=(table.amount // 50 + 1) * 50)
    return table.reset_index(drop=True)


@pytest.mark.parametrize("name", POLICIES)
def test_policy_matches_rank(
    name, analyze, new_cases, assert_matches_rank, assert_parses_in_warehouses
):
    report = analyze(**POLICIES[name])
    actions = assert_matches_rank(report, new_cases)
    assert ("review" in set(actions)) == name.startswith("review")
    assert (report.decision["ranking"] == "expected_value") == ("value" in name)
    assert_parses_in_warehouses(report)


def test_lower_direction_and_limit_options(analyze, simulate, new_cases, assert_matches_rank):
    history = simulate()
    report = analyze(
        history.assign(p=(900 - 600 * history.p).round()),
        data={"direction": "lower"},
        **POLICIES["review_and_action_limits"],
    )
    new_cases["p"] = 900 - 600 * new_cases.p
    assert (assert_matches_rank(report, new_cases, limit=33) != "no").sum() == 33
    assert (assert_matches_rank(report, new_cases, periods=0.5) != "no").sum() == 75


def test_rule_from_given_scores_matches_rank(analyze, simulate, assert_matches_rank):
    table = simulate()
    table["weeks idle"] = (50 * table.p).round()
    report = analyze(table, policy={"kind": "rule"})
    assert_matches_rank(report, table[:300].drop(columns=["p", "y"]))


def add_dates(table, start, day_count, frequency="D"):
    dates = pd.date_range(start, periods=day_count, freq=frequency)
    return table.assign(date=np.random.default_rng(3).choice(dates, len(table)))


@pytest.mark.parametrize(
    ("period", "frequency", "volume"),
    [("month", "B", 400), ("week", "D", 90), ("quarter", "SMS", 600)],
)
def test_capacity_by_calendar_period(
    period, frequency, volume, analyze, simulate, assert_matches_rank, assert_parses_in_warehouses
):
    date_count = {"B": 110, "D": 155, "SMS": 20}[frequency]
    report = analyze(
        add_dates(simulate(), "2025-01-01", date_count, frequency),
        data={"time": "date"},
        volume={"cases": volume, "period": period},
        capacity={"limit": volume // 8},
    )
    for row_count, day_count in [(700, date_count * 35 // 100), (100, date_count // 20)]:
        table = simulate(row_count, seed=2).drop(columns=["y", "part"])
        table = add_dates(table, "2027-12-09", day_count, frequency)
        table.loc[0, "date"] = pd.Timestamp("2019-03-01")  # an outlier
        assert_matches_rank(report, table)
    assert_parses_in_warehouses(report)


def test_implausible_size_gets_capacity_of_its_dates(analyze, simulate, execute_query):
    report = analyze(
        add_dates(simulate(), "2025-01-01", 151), data={"time": "date"}, **POLICIES["count"]
    )
    table = add_dates(simulate(400, seed=2).drop(columns=["y", "part"]), "2027-01-01", 90)
    query = report.to_sql("new cases", dialect="sqlite")
    actions = execute_query("sqlite", query, table).set_index("id").act
    expected = report.rank(table, periods=3)
    assert actions[expected.id].tolist() == expected.act.tolist()


EXPRESSIONS = [
    "amount / (n - 2)",
    "n // 2 + (n - 3) % 3 + round(amount / 7, 1) + round(n / 2 - 1)",
    "max(log(n), 0) + fill(sqrt(n - 1), 9) + log10(amount) + log1p(n) * exp(n - 2)",
    "clip(amount, 100, 300) - min(n, 2, 3) + abs(-n) + floor(n / 3) + ceil(n / 3)",
    "(n - 2) ** 2 + (n - 2) ** 0.5 + 2 ^ n",
    "where(n > 1 and not amount > 200 or 0 < n < 2, 7, 3) + is_blank(n) + is_blank(city)",
    """(`owner's "city"` == "L'Haÿ \\\\ é") + 2 * (city != "lima") + 4 * is_member""",
    "ended - started",
    '(size == "Großé") * 5',
]


def add_operands(table):
    rng, count = np.random.default_rng(5), len(table)
    started = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 99, count), "D")
    table = table.assign(
        n=rng.choice([0, 1, 2, 3, 5, -999, np.nan], count),
        is_member=rng.choice(["Sí", "no", None], count),
        started=started,
        ended=started + pd.to_timedelta(rng.integers(0, 999, count), "h"),
        city=rng.choice(["Lima", " LIMÁ ", "Cusco", "N/A", "", None], count),
    )
    return table.assign(**{'owner\'s "city"': rng.choice(["l'haÿ  \\ É", "other"], count)})


def test_derived_columns_match_python(analyze, simulate, execute_query):
    derived = {f"d{index}": text for index, text in enumerate(EXPRESSIONS)}
    price = " + ".join(f"fill({name}, -1)" for name in derived)
    report = analyze(
        add_operands(simulate()),
        data={"derived": derived | {"size": 'where(n > 2, "Großé", "small")'}, "missing": [-999]},
        prices={"false_negative": f"abs({price})", "false_positive": 60},
    )
    table = add_operands(simulate(300, seed=1).drop(columns=["y", "part"]))
    expected = report.rank(table).sort_values("row")
    for dialect in ("sqlite", "duckdb", "postgres"):
        query = report.to_sql("new cases", dialect=dialect).replace('AS "act"', 'AS "act", *')
        actual = execute_query(dialect, query, table).set_index("id").loc[expected.id]
        [prices] = actual.filter(like="false_negative").T.to_numpy()
        np.testing.assert_allclose(prices, expected.false_negative, rtol=1e-11, err_msg=dialect)
        assert actual.act.tolist() == expected.act.tolist()


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_blank_score_gets_null_and_no_slot(dialect, analyze, new_cases, execute_query):
    report = analyze(**POLICIES["share"])
    new_cases.loc[:49, "p"], new_cases.loc[50, "p"] = np.nan, np.inf
    query = report.to_sql("new cases", dialect=dialect)
    actions = execute_query(dialect, query, new_cases).set_index("id").act
    expected = report.rank(new_cases[51:])
    assert actions[new_cases.id[:51]].isna().all()
    assert actions[expected.id].tolist() == expected.act.tolist()


def test_sqlite_rejects_missing_column_and_text_score(analyze, new_cases, execute_query):
    query = analyze().to_sql("new cases", dialect="sqlite")
    assert execute_query("sqlite", query, new_cases.assign(p="")).act.isna().all()
    with pytest.raises(Exception, match="no such column"):
        execute_query("sqlite", query, new_cases.drop(columns="p"))


def test_order_by_breaks_ties(analyze, new_cases, execute_query):
    report = analyze(**POLICIES["count"])
    query = report.to_sql("new cases", dialect="duckdb", order_by="id")
    actions = execute_query("duckdb", query, new_cases).set_index("id").act
    expected = report.rank(new_cases.sort_values("id"))
    assert actions[expected.id].tolist() == expected.act.tolist()


@pytest.mark.parametrize(
    ("tables", "subject"),
    [
        (
            {
                "prices": MARGIN | {"action_cost": "0.1 * amount"},
                "volume": VOLUME,
                "capacity": {"budget": 500},
            },
            "capacity.budget",
        ),
        ({"capacity": {"limit": 45}}, "--limit"),
        (
            {
                "prices": MARGIN | {"action_cost": None},
                "volume": VOLUME,
                "actions": {
                    "call": {"cost": 30, "success_rate": 0.9, "limit": 20},
                    "email": {"cost": 2, "success_rate": 0.2},
                },
            },
            "actions",
        ),
        ({"data": {"weight": "amount"}, **POLICIES["share"]}, "data.weight"),
        ({"prices": PER_CASE | {"false_negative": "amount // 2.5"}}, "amount // 2.5"),
    ],
)
def test_inexact_feature_refused_by_name(tables, subject, analyze):
    with pytest.raises(InputError, match=f"SQL cannot reproduce.*{subject}"):
        analyze(**tables).to_sql("cases", dialect="sqlite")


def test_table_name_stays_an_identifier(analyze):
    report = analyze()
    assert "FROM sales.cases AS" in report.to_sql("sales.cases", dialect="postgres")
    for name in ("cases; DROP TABLE cases", "new cases", "f(1)"):
        assert f'FROM "{name}" AS' in report.to_sql(name, dialect="postgres")


def test_command_writes_query_and_rejects_stale_config(project, cli, new_cases, execute_query):
    arguments = ["export", "--to", "plan.sql", "--table", "new cases", "--dialect"]
    assert cli("--format", "html").status == 0
    assert cli(*arguments, "SQLite").status == 0
    actions = execute_query("sqlite", Path("plan.sql").read_text(encoding="utf-8"), new_cases)
    threshold = json.loads(Path("output/decision.json").read_bytes())["threshold"]
    assert list(actions) == ["id", "act"]
    assert (actions.act == "yes").tolist() == (new_cases.p >= threshold).tolist()
    assert cli(*arguments, "oracle").status == 2
    assert "prices.false_positive" in cli(*arguments, "sqlite", "--set=prices.false_positive=1").err
