"""Exported queries for trained models reproduce the scores and actions of `rank`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.policy.decision_list import Clause, Condition, DecisionList
from sklearn.dummy import DummyClassifier

import cutline
from cutline.errors import InputError
from cutline.export.model import widen_float32_threshold

PLAN = 'plan "tier"'
PRICES = {"false_positive": 10, "false_negative": 20}


def simulate_customers(row_count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"K{seed}-{row}" for row in range(row_count)],
            "weeks idle": rng.integers(0, 50, row_count).astype(float),
            "spend": rng.lognormal(3, 1, row_count).round(2),
            PLAN: rng.choice(["O'Neil Basic", "Más", "Family"], row_count),
            "member": rng.choice(["yes", "no"], row_count),
            "joined": pd.Timestamp("2025-01-01")
            + pd.to_timedelta(rng.integers(0, 9000 + 3000 * seed, row_count), "h"),
        }
    )
    is_target = (table["weeks idle"] > 20) & (table[PLAN] == "O'Neil Basic")
    table["y"] = (rng.random(row_count) < np.where(is_target, 0.85, 0.1)).astype(int)
    for name in ("weeks idle", PLAN, "joined"):
        table[name] = table[name].mask(rng.random(row_count) < 0.04)
    return table


@pytest.fixture
def new_cases():
    table = simulate_customers(200, 1).drop(columns="y")
    table.loc[:29, PLAN] = np.resize(["Unseen", " o'neil  BASIC", "MAS", "MÁS", "n/a", ""], 30)
    table.loc[20:39, "spend"] = np.nan  # complete in training
    return table.assign(member=table.member == "yes")


def build_report(table=None, estimator=None, **tables):
    data = {"label": "y", "id": "id", "derived": {"rate": "spend / weeks idle"}}
    config = {"data": data, "prices": PRICES, "split": {"test_share": 0.3, "folds": 2}}
    table = simulate_customers(900, 0) if table is None else table
    return cutline.analyze(config | tables, table=table, model=estimator)


@pytest.mark.parametrize(
    "model",
    [
        {"kind": "auto"},
        {"kind": "logistic"},
        {"kind": "random_forest", "params": {"n_estimators": 5, "max_depth": 12}},
    ],
    ids=lambda model: model["kind"],
)
def test_model_matches_rank(model, new_cases, assert_matches_rank, assert_parses_in_warehouses):
    report = build_report(model=model)
    assert_matches_rank(report, new_cases, compares_scores=True)
    if model["kind"] == "logistic":
        assert_parses_in_warehouses(report)


def test_ablation_base_matches_rank(new_cases, assert_matches_rank):
    ideas = [
        {"id": "A", "interactions": [["weeks idle", PLAN], [PLAN, "member"], ["spend", "rate"]]},
        {"id": "B", "derived": {"rate": "spend / (weeks idle + 1)"}},
    ]
    report = build_report(
        model={"kind": "logistic", "base": "both"},
        ablation={"ideas": ideas, "bases": {"both": ["A", "B"]}, "seeds": [1, 2], "folds": 2},
    )
    assert_matches_rank(report, new_cases, compares_scores=True)


def test_uplift_model_matches_rank(new_cases, assert_matches_rank):
    table, rng = simulate_customers(1500, 0), np.random.default_rng(9)
    table["arm"] = rng.choice(["coupon", "none"], len(table))
    table["y"] = np.where(table.arm == "coupon", table.y, rng.random(len(table)) < 0.1)
    report = build_report(
        table,
        experiment={"column": "arm", "treated": "coupon", "control": "none"},
        prices={"margin": 50, "action_cost": 10},
    )
    assert_matches_rank(report, new_cases, compares_scores=True)


@pytest.mark.parametrize("capacity", [None, {"share": 0.07}])
def test_rule_policy_matches_rank(capacity, new_cases, assert_matches_rank):
    report = build_report(model={"kind": "logistic"}, policy={"kind": "rule"}, capacity=capacity)
    assert report.decision["simple_rule"]
    assert_matches_rank(report, new_cases, compares_scores=True)


@pytest.mark.parametrize("matches_blank", [False, True])
def test_rule_operators_match_rank(matches_blank, new_cases, assert_matches_rank):
    report = build_report(model={"kind": "logistic"}, policy={"kind": "rule"})
    conditions = [
        Condition("weeks idle", "=", 7),
        Condition("weeks idle", "<=", 3, matches_blank=matches_blank),
        Condition("spend", "is blank", matches_blank=True),
        Condition(PLAN, "not in", categories=("Más", "Family"), matches_blank=matches_blank),
        Condition("member", "in", categories=("yes",)),
        Condition("rate", "<", 0.5),
        Condition(PLAN, "is not blank"),
    ]
    clauses = tuple(Clause((each,), 0.9 - index / 8) for index, each in enumerate(conditions))
    runner = report.policy_runner
    decision = replace(runner.decision, simple_rule=DecisionList(clauses, 0.01), threshold=0.5)
    report = replace(report, policy_runner=replace(runner, decision=decision))
    assert_matches_rank(report, new_cases, compares_scores=True)


def test_custom_model_refused_by_name():
    report = build_report(estimator=DummyClassifier())
    with pytest.raises(InputError, match=r"SQL cannot reproduce the model.*DummyClassifier"):
        report.to_sql("cases", dialect="sqlite")


@pytest.mark.parametrize("threshold", [0.1, -0.1, 0.5, 1 + 2**-24, 1 + 3 * 2**-24, -1234.567])
def test_float32_threshold_is_greatest_double_that_goes_left(threshold):
    widened = widen_float32_threshold(threshold)
    assert float(np.float32(widened)) <= threshold < float(np.float32(np.nextafter(widened, 1e9)))
