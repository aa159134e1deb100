import pandas as pd
import pytest
from cutline.analysis.policy.decision_list import Clause, Condition, DecisionList
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import cutline
from cutline.pipelines.follow_up.reasons import compute_rule_contributions

LOGISTIC = {"kind": "logistic"}
CASES = pd.DataFrame(
    {"arrears": [2.5, 0.1, -2.5], "usage": [0.1, 2.5, 0.2], "plan": "Plus", "sex": "f"}
)


def test_reasons_name_dominant_feature_and_direction(train_report):
    work_list = train_report(model=LOGISTIC).rank(CASES, reasons=2).sort_values("row")
    assert work_list.reason_1.tolist() == [
        "arrears = 2.5 raises the score",
        "usage = 2.5 raises the score",
        "arrears = -2.5 lowers the score",
    ]
    assert work_list.reason_2.tolist()[2] == ""


def test_reasons_use_report_language(train_report):
    report = train_report(model=LOGISTIC, report={"language": "es"})
    assert "arrears = 2,5 sube la puntuación" in set(report.rank(CASES, reasons=1).motivo_1)


def test_capacity_and_holdout_reported_as_deciding(train_report, simulate_customers):
    report, cases = train_report(model=LOGISTIC), simulate_customers(2, 200)
    unconstrained = report.rank(cases).set_index("case_id").act == "yes"
    work_list = report.rank(cases, reasons=1, limit=20, holdout=0.2).set_index("case_id")
    is_held = work_list.holdout == "yes"
    is_blocked = unconstrained[work_list.index] & (work_list.act == "no") & ~is_held
    assert is_held.any() and (work_list.decided_by == "holdout").tolist() == is_held.tolist()
    assert is_blocked.any() and (work_list.decided_by == "capacity").tolist() == is_blocked.tolist()


def test_protected_column_of_frozen_model_never_a_reason(train_report, simulate_customers):
    earlier, table, cases = (
        simulate_customers(seed, 600).eval("sex = (sex == 'f') * 1") for seed in (1, 2, 3)
    )
    frozen = FrozenEstimator(LogisticRegression().fit(earlier[["arrears", "sex"]], earlier.y))
    report = train_report(table, frozen, data={"protected": ["sex"]})
    reasons = report.rank(cases, reasons=4).filter(like="reason_").stack()
    assert set(reasons[reasons != ""].str.split(" = ").str[0]) == {"arrears"}


def test_reasons_rejected_for_precomputed_scores(analyze, simulate):
    with pytest.raises(cutline.InputError, match="precomputed scores"):
        analyze().rank(simulate(50), reasons=1)


def test_rule_policy_gives_reasons(train_report, simulate_customers):
    report = train_report(model=LOGISTIC, policy={"kind": "rule"})
    work_list = report.rank(simulate_customers(2, 200), reasons=1)
    assert set(work_list.decided_by) == {"rule"} and set(work_list.act) == {"yes", "no"}
    expected = work_list.act.map({"yes": "meets", "no": "does not meet"})
    assert work_list.reason_1.str.extract("(meets|does not meet) the rule")[0].equals(expected)


def test_rule_reasons_are_matched_or_failed_conditions():
    first = Clause((Condition("arrears", ">", 1), Condition("usage", ">", 0)), 0.8)
    rule = DecisionList((first, Clause((Condition("usage", ">", 2),), 0.5)), 0.1)
    weights = compute_rule_contributions(
        rule, {name: CASES[name].to_numpy() for name in rule.columns}, 0.5, 3
    )
    assert weights["arrears"].tolist() == [1, -1, -1]
    assert weights["usage"].tolist() == [1, 1, -1]
