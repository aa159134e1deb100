"""Several actions: the report, the work list, the follow-up and the export."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.errors import InputError

MARGIN = 400
COSTS, SUCCESS_RATES = {"call": 10, "discount": 50}, {"call": 0.15, "discount": 0.4}


def create_config(**tables):
    actions = {name: {"cost": COSTS[name], "success_rate": SUCCESS_RATES[name]} for name in COSTS}
    return {
        "report": {"review_days": 3650},
        "data": {"label": "y", "score": "p", "id": "id"},
        "prices": {"margin": MARGIN, "prevents": True},
        "actions": actions,
        "volume": {"cases": 4000},
    } | tables


def get_net_gain(report):
    return report.results["recommendation"]["savings"]["versus_nobody"]["per_period"]


def compute_true_gain(work_list, costs=COSTS):
    acted = work_list[work_list.act == "yes"]
    return (MARGIN * acted.score * acted.action.map(SUCCESS_RATES) - acted.action.map(costs)).sum()


def run_query(report, table):
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("cases", connection, index=False)
        return pd.read_sql(report.to_sql("cases", dialect="sqlite"), connection).set_index("id")


def assert_same_actions(report, table):
    expected = report.rank(table).set_index("id")
    actual = run_query(report, table).loc[expected.index]
    assert expected.action.nunique() > 1
    assert actual.act.tolist() == expected.act.tolist()
    assert actual.action.fillna("").tolist() == expected.action.tolist()


@pytest.mark.parametrize("capacity", [{}, {"budget": 30_000}, {"limit": 900}])
def test_list_earns_the_forecast(simulate, capacity):
    config = create_config(**({"capacity": capacity} if capacity else {}))
    report = cutline.analyze(config, simulate(8000))
    work_list = report.rank(simulate(4000, seed=1).drop(columns="y"))
    acted, gain = work_list[work_list.act == "yes"], get_net_gain(report)
    assert gain["low"] < compute_true_gain(work_list) < gain["high"]
    assert acted.action.map(COSTS).sum() <= capacity.get("budget", np.inf)
    assert len(acted) <= capacity.get("limit", np.inf)
    action_gains = [row["net_gain"]["per_period"]["total"] for row in report.results["actions"]]
    assert sum(action_gains) == pytest.approx(gain["total"])


def test_action_limit_holds_in_report_and_list(simulate):
    config = create_config()
    config["actions"]["discount"]["limit"] = 100
    report = cutline.analyze(config, simulate(4000))
    assert report.results["actions"][1]["flagged_share"] * 4000 == pytest.approx(100, abs=8)
    work_list = report.rank(simulate(4000, seed=1).drop(columns="y"))
    assert (work_list.action == "discount").sum() == 100


def test_single_dominant_action_is_reported_as_enough(simulate):
    config = create_config()
    config["actions"]["discount"] = {"cost": 50, "success_rate": 0.1}
    report = cutline.analyze(config, simulate())
    assert report.results["actions"][1]["flagged_share"] == 0
    assert (
        "not clearly better than using “call”"
        in report.render_files(["html"])[0]["report.html"].decode()
    )


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"review": {"cost": 1}}, "review"),
        ({"guardrails": {"min_recall": 0.5}}, "guardrails"),
        ({"prices": {"margin": 400, "action_cost": 5}}, "prices.action_cost"),
        ({"actions": {"call": {"cost": 1, "success_rate": 0.5}}}, "expected 2 to 8"),
        ({"actions": {"call": {"cost": 1}, "email": {"cost": 1}}}, "actions.call.success_rate"),
    ],
)
def test_unsound_combination_is_refused(simulate, tables, cause):
    with pytest.raises(InputError, match=cause):
        cutline.analyze(create_config(**tables), simulate())


@pytest.mark.parametrize("effect_factor", [1, 0])
def test_follow_up_prices_each_case_at_its_own_action(simulate, effect_factor):
    config = create_config(volume={"cases": 20_000})
    config["actions"]["discount"]["cost"] = "45 + amount / 100"
    report, new_cases = cutline.analyze(config, simulate(8000)), simulate(20_000, seed=1)
    work_list = report.rank(new_cases.drop(columns="y"), holdout=0.2)
    joined = work_list.merge(new_cases, on="id").query("act == 'yes'")
    costs = np.where(joined.action == "call", 10, 45 + joined.amount / 100).sum()
    rates = joined.action.map(SUCCESS_RATES)
    is_saved = (joined.y == 1) & (
        np.random.default_rng(2).random(len(joined)) < effect_factor * rates
    )
    outcomes = new_cases[["id"]].assign(y=new_cases.y * ~new_cases.id.isin(joined.id[is_saved]))
    follow_up = report.check(outcomes, work_list=work_list).results["follow_up"]
    expected_promise = (MARGIN * joined.p * rates).sum() - costs
    assert follow_up["promised"]["total"] == pytest.approx(expected_promise, rel=0.1)
    assert (
        follow_up["earned"]["low"] < MARGIN * is_saved.sum() - costs < follow_up["earned"]["high"]
    )
    assert follow_up["stale"] == (effect_factor == 0)


def test_follow_up_refuses_an_action_that_is_not_named(simulate):
    report, new_cases = cutline.analyze(create_config(), simulate()), simulate(4000, seed=1)
    work_list = report.rank(new_cases.drop(columns="y"))
    work_list.loc[0, "action"] = "visit"
    with pytest.raises(InputError, match="visit"):
        report.check(new_cases[["id", "y"]], work_list=work_list)
    assert report.check(new_cases).results["follow_up"]["promised"]["total"] > 0


@pytest.mark.parametrize("tables", [{}, {"capacity": {"limit": 900}}])
def test_export_matches_rank(simulate, tables):
    config = create_config(prices={"margin": "3 * amount"}, **tables)
    assert_same_actions(
        cutline.analyze(config, simulate()), simulate(4000, seed=1).drop(columns="y")
    )


def test_export_refuses_a_budget(simulate):
    report = cutline.analyze(create_config(capacity={"budget": 9000}), simulate())
    with pytest.raises(InputError, match=r"capacity\.budget"):
        report.to_sql("cases", dialect="sqlite")


def test_rule_gives_each_group_an_action(simulate):
    def add_feature(table):
        return table.assign(idle_days=(100 * table.p).round())

    report = cutline.analyze(create_config(policy={"kind": "rule"}), add_feature(simulate(6000)))
    groups = report.results["simple_rule"]["groups"]
    assert [list(group["actions"]) for group in (groups[0], groups[-1])] == [["discount"], ["call"]]
    new_cases = add_feature(simulate(4000, seed=1))
    work_list = report.rank(new_cases.drop(columns=["y", "p"]))
    true_gain = compute_true_gain(
        work_list.assign(score=work_list.id.map(new_cases.set_index("id").p))
    )
    assert get_net_gain(report)["low"] < true_gain < get_net_gain(report)["high"]


def simulate_arms(row_count, seed):
    """The e-mail works where x is positive, and the letter elsewhere."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": [f"K{seed}-{row}" for row in range(row_count)]})
    table["x"], table["arm"] = (
        rng.normal(size=row_count).round(2),
        rng.choice(["none", "email", "letter"], row_count),
    )
    works = table.arm == np.where(table.x > 0, "email", "letter")
    return table.assign(y=(rng.random(row_count) < 0.1 + 0.3 * works) * 1)


def test_arms_are_assigned_priced_and_exported():
    config = create_config(
        data={"label": "y", "id": "id"},
        prices={"margin": 100},
        experiment={"column": "arm", "control": "none"},
        actions={"email": {"arm": "email", "cost": 5}, "letter": {"arm": "letter", "cost": 9}},
    )
    report = cutline.analyze(config, simulate_arms(4500, 0))
    new_cases = simulate_arms(4000, 1)[["id", "x"]]
    assert_same_actions(report, new_cases)
    work_list = report.rank(new_cases, holdout=0.2)
    joined = work_list.merge(new_cases, on="id")
    is_acted = joined.act == "yes"
    works = is_acted & (joined.action == np.where(joined.x > 0, "email", "letter"))
    true_gain = 30 * works.sum() - joined.action[is_acted].map({"email": 5, "letter": 9}).sum()
    assert works.sum() > 0.9 * is_acted.sum()
    outcomes = joined[["id"]].assign(
        y=(np.random.default_rng(2).random(4000) < 0.1 + 0.3 * works) * 1
    )
    follow_up = report.check(outcomes, work_list=work_list).results["follow_up"]
    for name in ("promised", "earned"):
        assert follow_up[name]["low"] < true_gain < follow_up[name]["high"]
    assert not follow_up["stale"]


@pytest.mark.parametrize("effect", [0.3, 0.0])
def test_check_measures_plan_on_unequal_randomized_arms(effect):
    config = create_config(
        data={"label": "y", "id": "id"},
        prices={"margin": 100},
        experiment={"column": "arm", "control": "none"},
        actions={"email": {"arm": "email", "cost": 5}, "letter": {"arm": "letter", "cost": 9}},
    )
    report, rng = cutline.analyze(config, simulate_arms(4500, 0)), np.random.default_rng(3)
    cases = simulate_arms(12_000, 1)
    cases["arm"] = rng.choice(["none", "email", "letter"], len(cases), p=[0.4, 0.5, 0.1])
    works = cases.arm == np.where(cases.x > 0, "email", "letter")
    # The base rate differs between the actions' cases, which biases a pooled control group.
    cases["y"] = (rng.random(len(cases)) < 0.1 + 0.4 * (cases.x > 0) + effect * works) * 1
    planned = report.rank(cases[["id", "x"]]).set_index("id").action[cases.id].to_numpy()
    is_matched = cases.arm == planned
    cost = cases.arm[is_matched].map({"email": 5, "letter": 9}).sum()
    follow_up = report.check(cases).results["follow_up"]
    assert follow_up["measured_by"] == "holdout"
    assert follow_up["counts"]["acted"] == is_matched.sum()
    true_gain = 100 * effect * (works & is_matched).sum() - cost
    # Three standard errors.
    assert follow_up["earned"]["total"] == pytest.approx(true_gain, abs=13_000)
    assert follow_up["fell"] == (effect == 0)


def test_arms_with_continuous_outcome():
    table = simulate_arms(3000, 0)
    table["y"] *= np.random.default_rng(1).uniform(50, 150, 3000).round(2)
    config = create_config(
        data={"label": "y", "id": "id", "label_type": "continuous"},
        prices={"margin": 1},
        experiment={"column": "arm", "control": "none"},
        actions={"email": {"arm": "email", "cost": 5}, "letter": {"arm": "letter", "cost": 9}},
    )
    report, new_cases = cutline.analyze(config, table), simulate_arms(4000, 1)[["id", "x"]]
    acted = report.rank(new_cases).merge(new_cases, on="id").query("act == 'yes'")
    works = acted.action == np.where(acted.x > 0, "email", "letter")
    true_gain = 30 * works.sum() - acted.action.map({"email": 5, "letter": 9}).sum()
    assert works.mean() > 0.85
    assert get_net_gain(report)["low"] < true_gain < get_net_gain(report)["high"]
    assert b"letter" in report.render_files(["html"])[0]["report.html"]


def test_ids_in_two_treated_arms_are_refused():
    table = simulate_arms(3000, 0)
    copies = table[table.arm == "email"][:200].assign(arm="letter")
    config = create_config(
        data={"label": "y", "id": "id"},
        experiment={"column": "arm", "control": "none"},
        actions={"email": {"arm": "email", "cost": 5}, "letter": {"arm": "letter", "cost": 9}},
    )
    with pytest.raises(InputError, match="200 values"):
        cutline.analyze(config, pd.concat([table, copies]))


@pytest.mark.parametrize(
    ("language", "ending"), [("en", "out of every 2,000 cases."), ("es", "de cada 2.000 casos.")]
)
def test_headline_without_volume_states_case_count_once(simulate, language, ending):
    config = create_config(report={"language": language})
    del config["volume"]
    report = cutline.analyze(config, simulate())
    assert report.results["summary"]["headline"].endswith(ending)
    assert b"discount" in report.render_files(["html"])[0]["report.html"]
