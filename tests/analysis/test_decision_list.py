import numpy as np
import pandas as pd
import pytest
from cutline.analysis.policy.decision_list import Clause, Condition, DecisionList
from pydantic import TypeAdapter

from cutline.schemas import to_json_value

COLUMNS = {
    "weeks": np.array([30, 20, np.nan, 5]),
    "plan": pd.Categorical(["Basic", "Plus", "Basic", None]),
}
RULE = DecisionList(
    (
        Clause((Condition("weeks", ">", 20), Condition("plan", "in", categories=("Basic",))), 0.7),
        Clause((Condition("weeks", ">=", 20),), 0.4),
    ),
    default_score=0.1,
)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (Condition("weeks", "<", 20), [0, 0, 0, 1]),
        (Condition("weeks", "<=", 20, matches_blank=True), [0, 1, 1, 1]),
        (Condition("weeks", "=", 20), [0, 1, 0, 0]),
        (Condition("weeks", "is blank", matches_blank=True), [0, 0, 1, 0]),
        (Condition("plan", "is not blank"), [1, 1, 1, 0]),
        (Condition("plan", "not in", categories=("Basic",)), [0, 1, 0, 0]),
        (Condition("plan", "in", categories=("Plus",), matches_blank=True), [0, 1, 0, 1]),
    ],
)
def test_condition_matches_expected_rows(condition, expected):
    assert condition.match_rows(COLUMNS[condition.column]).tolist() == expected


def test_first_matching_clause_gives_score():
    assert RULE.compute_scores(COLUMNS, 4).tolist() == [0.7, 0.4, 0.1, 0.1]


def test_rule_survives_json_round_trip():
    assert TypeAdapter(DecisionList).validate_python(to_json_value(RULE)) == RULE
