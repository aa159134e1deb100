"""Consistency of the assignment between the report, `rank` and `check`."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

ROW_COUNT = 240

amounts = st.integers(1, 400)
prices = st.fixed_dictionaries(
    {
        "margin": amounts | amounts.map(lambda n: f"{n} * worth"),
        "action_cost": st.integers(1, 40) | st.integers(1, 40).map(lambda n: f"{n} * effort"),
        "success_rate": st.sampled_from([1, 0.6]),
        "prevents": st.just(False),
    }
)
capacities = st.one_of(
    st.just({}),
    st.fixed_dictionaries({"limit": st.integers(1, ROW_COUNT)}),
    st.fixed_dictionaries({"share": st.integers(1, 100).map(lambda n: n / 100)}),
    st.fixed_dictionaries({"budget": st.integers(200, 4000)}),
)


def simulate_cases(seed):
    rng = np.random.default_rng(seed)
    probabilities = rng.beta(1, 2, 2 * ROW_COUNT)
    columns = {
        "id": [f"K{row}" for row in range(2 * ROW_COUNT)],
        "p": probabilities,
        "y": (rng.random(2 * ROW_COUNT) < probabilities) * 1,
        "part": np.resize(["validation", "test"], 2 * ROW_COUNT),
        "worth": rng.lognormal(0, 0.8, 2 * ROW_COUNT).round(2),
        "effort": rng.choice([0.5, 1, 4], 2 * ROW_COUNT),
    }
    return pd.DataFrame(columns)


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 50), prices=prices, capacity=capacities)
def test_build_rank_and_check_agree_on_test_rows(
    analyze, cli, tmp_path, monkeypatch, seed, prices, capacity
):
    monkeypatch.chdir(tmp_path)
    table, unset = simulate_cases(seed), {"false_positive": None, "false_negative": None}
    report = analyze(table, prices=unset | prices, capacity=capacity, volume={"cases": ROW_COUNT})
    report.save("output", formats=[])
    test = table[table.part == "test"]
    test.to_csv("new.csv", index=False)
    (tmp_path / "list.csv").unlink(missing_ok=True)

    assert cli("rank", "new.csv", "--to", "list.csv").status == 0
    flagged = pd.read_csv("list.csv").query("act == 'yes'").merge(test, on="id")
    margin, cost = (flagged.eval(f"{prices[key]} + 0 * y") for key in ("margin", "action_cost"))
    recommendation = report.results["recommendation"]
    assert len(flagged) == recommendation["flagged"]
    # The report counts a divided tie at its expected value, while `rank` lists specific cases.
    tie_size = recommendation["tied"]
    assert abs(flagged.y.sum() - recommendation["true_positives"]) <= tie_size / 2
    net_gain = (prices["success_rate"] * margin * flagged.y - cost).sum()
    expected_gain = recommendation["savings"]["versus_nobody"]["total"]
    assert tie_size or net_gain == pytest.approx(expected_gain, abs=1e-6)
    assert cost.sum() <= capacity.get("budget", np.inf) + 1e-6

    stdout = cli("check", "output/decision.json", "new.csv").out
    [(actions, reported_cost)] = re.findall(r"takes (\d+) actions? and costs (\S+) on", stdout)
    assert int(actions) == len(flagged)
    reported_cost = float(re.sub("[$,]", "", reported_cost).replace("−", "-"))
    assert reported_cost == pytest.approx(recommendation["cost"], abs=0.51)


def test_rank_and_check_apply_budget_at_new_costs(analyze, cli, project):
    prices = {"false_positive": "10 * effort", "false_negative": 500}
    table = simulate_cases(0).assign(effort=lambda t: 1 + t.index % 2 / 1e6)
    analyze(table, prices=prices, capacity={"budget": 820.5}, volume={"cases": ROW_COUNT}).save(
        "output", formats=[]
    )
    (project / "report.toml").unlink()
    simulate_cases(1)[:ROW_COUNT].assign(effort=2.05).to_csv("new.csv", index=False)
    assert "first 40 of" in cli("rank", "new.csv", "--to", "list.csv").out
    assert "takes 40 actions" in cli("check", "output/decision.json", "new.csv").out
