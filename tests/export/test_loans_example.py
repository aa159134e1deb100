"""The loans example, from the table to a rule, reasons and SQL."""

from pathlib import Path

import pandas as pd

import cutline

EXAMPLES = Path(__file__).parents[2] / "examples"
FEATURES = {"missed_payments", "credit_used", "years_employed"}


def test_loans_example_gives_rule_reasons_and_sql(execute_query):
    report = cutline.analyze(EXAMPLES / "loans_model.toml")
    rule = report.results["simple_rule"]
    assert set(rule["columns"]) <= FEATURES and rule["retained_share"] > 0.85
    applications = pd.read_csv(EXAMPLES / "loans.csv", nrows=2000).drop(columns="defaulted")
    work_list = report.rank(applications, reasons=2).set_index("application")
    assert work_list.filter(like="reason").iloc[:, 0].str.contains("|".join(FEATURES)).all()
    result = execute_query("sqlite", report.to_sql("new cases", dialect="sqlite"), applications)
    assert result.set_index("application").act.to_dict() == work_list.act.to_dict()
