"""The simple rule as a description of the model's plan, and as the plan."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cutline
from cutline.errors import InputError
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.decision.sliders import build_slider_data
from cutline.schemas.findings import parse_results

RULE_PLAN = {"kind": "rule"}
BEST_GAIN = 1000 * 0.58 / 3 * 40  # 58% are idle, a third are on the plan, and each gains 70 - 30


def select_targets(table):
    return (table["weeks idle"] > 20) & (table.plan == "O'Neil Basic")


def simulate_customers(seed=1, row_count=4000):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "case_id": [f"K{seed}-{index}" for index in range(row_count)],
            "weeks idle": rng.integers(0, 50, row_count),
            "plan": rng.choice(["O'Neil Basic", "Plus", "Family"], row_count),
            "noise": rng.normal(size=row_count).round(3),
        }
    )
    probabilities = np.where(select_targets(table), 0.7, 0.1)
    scores = (probabilities + rng.normal(0, 0.02, row_count)).clip(0.01).round(4)
    return table.assign(p=scores, y=(rng.random(row_count) < probabilities) * 1)


def simulate_graded_risk(seed=1, row_count=5000):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 2)).round(2), columns=["arrears", "usage"])
    probabilities = 1 / (1 + np.exp(1 - 1.5 * table.arrears - table.usage))
    return table.assign(p=probabilities.round(4), y=(rng.random(row_count) < probabilities) * 1)


def build_report(table, data=frozendict(), **tables):
    config = {
        "data": {"label": "y", **({"score": "p"} if "p" in table else {}), **data},
        "prices": {"margin": 100, "action_cost": 30},
        "volume": {"cases": 1000},
    }
    return cutline.analyze(config | tables, table=table)


def list_actions(report, cases):
    return (report.rank(cases).sort_values("row").act == "yes").to_numpy()


@pytest.fixture(scope="module")
def rule_report():
    return build_report(simulate_customers(), policy=RULE_PLAN)


def test_rule_describes_trained_model():
    results = build_report(simulate_customers().drop(columns="p")).results
    assert set(results["simple_rule"]["columns"]) == {"weeks idle", "plan"}
    assert results["simple_rule"]["retained_share"] > 0.95
    assert "“weeks idle” is 21 or more" in results["summary"]["lead"]


def test_rule_plan_earns_known_gain(rule_report):
    results = rule_report.results
    gain = results["recommendation"]["savings"]["versus_nobody"]
    assert gain["per_period"]["total"] == approx(BEST_GAIN, rel=0.15)
    assert results["simple_rule"]["net_gain"]["total"] == approx(gain["total"])
    assert "weeks idle" in results["summary"]["headline"]


def test_rule_plan_ranks_without_scores_or_unused_columns(rule_report):
    cases = simulate_customers(2, 500)[["case_id", "weeks idle", "plan"]].astype(
        {"weeks idle": float}
    )
    cases.loc[:19, "weeks idle"] = np.nan
    cases.loc[20:39, "plan"] = "Unseen"
    respelled = cases.assign(plan=cases.plan.str.upper())
    assert list_actions(rule_report, respelled).tolist() == select_targets(cases).tolist()


def test_missing_rule_column_raises_input_error(rule_report):
    with pytest.raises(InputError, match='no column "plan"'):
        rule_report.rank(simulate_customers(2, 50).drop(columns="plan"))


def test_check_prices_rule_plan(rule_report):
    outcomes = simulate_customers(3, 1000).drop(columns="p")
    expected = (outcomes.y * 100 - 30)[select_targets(outcomes)].sum()
    assert rule_report.check(outcomes).results["follow_up"]["earned"]["total"] == approx(expected)


def test_rule_plan_respects_capacity():
    report = build_report(simulate_graded_risk(), policy=RULE_PLAN, capacity={"limit": 100})
    cases = simulate_graded_risk(2, 1000)
    acted = list_actions(report, cases.drop(columns=["p", "y"]))
    promised = report.results["simple_rule"]["net_gain"]["per_period"]["total"]
    assert 90 <= acted.sum() <= 100
    assert (cases.p * 100 - 30)[acted].sum() == approx(promised, rel=0.12)
    assert report.results["simple_rule"]["retained_share"] > 0.8


@pytest.mark.parametrize("guardrail", [{"min_recall": 0.9}, {"min_precision": 0.75}])
def test_rule_plan_satisfies_guardrail_on_new_cases(guardrail):
    report = build_report(simulate_graded_risk(), policy=RULE_PLAN, guardrails=guardrail)
    cases = simulate_graded_risk(2, 20_000)
    acted = list_actions(report, cases.drop(columns=["p", "y"]))
    metrics = {
        "min_recall": cases.p[acted].sum() / cases.p.sum(),
        "min_precision": cases.p[acted].mean(),
    }
    [(name, level)] = guardrail.items()
    assert metrics[name] >= level
    assert 0.05 < acted.mean() < 0.8


@pytest.mark.parametrize("max_conditions", [1, 3])
def test_rule_has_at_most_max_conditions(max_conditions):
    results = build_report(
        simulate_graded_risk(), policy={"max_conditions": max_conditions}
    ).results
    assert 1 <= results["simple_rule"]["conditions"] <= max_conditions


def test_rule_excludes_protected_and_leaking_columns():
    table = simulate_customers().assign(refund=lambda frame: frame.y * 12.5)
    data = {"protected": ["plan"], "derived": {"is_plus": "plan == 'Plus'"}}
    report = build_report(table, data, prices={"margin": 100, "action_cost": 20})
    assert "weeks idle" in report.results["simple_rule"]["columns"]
    assert set(report.results["simple_rule"]["columns"]) <= {"weeks idle", "noise"}


def test_rule_selects_blank_cells():
    table = simulate_customers()
    table["income"] = table.noise.where(~select_targets(table))
    results = build_report(table[["p", "y", "income"]]).results
    [[condition]] = [group["conditions"] for group in results["simple_rule"]["groups"]]
    assert (condition["column"], condition["operator"]) == ("income", "is blank")


def test_rule_on_noise_is_not_on_page_one():
    results = build_report(simulate_customers(row_count=600)[["p", "y", "noise"]]).results
    assert "noise" not in json.dumps(results["summary"])


def test_rule_plan_without_usable_column_raises_input_error():
    with pytest.raises(InputError, match=r"policy\.kind"):
        build_report(simulate_customers()[["case_id", "p", "y"]], policy=RULE_PLAN)


def test_rule_plan_is_selected_over_better_incumbent():
    report = build_report(simulate_graded_risk(), {"current": "p"}, policy=RULE_PLAN)
    assert report.results["model"]["name"] == "simple rule"


def test_score_policy_uses_plain_threshold_with_per_case_prices(simulate):
    prices = {"false_positive": 30, "false_negative": "amount"}
    table = simulate().drop(columns="part")
    assert build_report(table, prices=prices).results["recommendation"]["ranking"] != "score"
    plan = build_report(table, prices=prices, policy={"kind": "score"}).results["recommendation"]
    assert plan["ranking"] == "score" and 0.03 < plan["threshold"] < 0.3


@pytest.mark.parametrize("language", ["en", "es"])
def test_rule_plan_sliders_name_no_score(language):
    report = build_report(
        simulate_graded_risk(row_count=1500),
        policy=RULE_PLAN,
        capacity={"limit": 100},
        report={"language": language},
    )
    results = parse_results(json.dumps(report.results).encode())
    texts = build_slider_data(results, Translator.from_findings(results, None), ["headline"])[
        "texts"
    ]
    assert len(texts) > 1
    assert not [text for text in texts if "scor" in text or "puntuaci" in text]
    assert report.results["sensitivity"] is None
