"""An idea's worth is measured under the configured review, threshold and guardrails."""

import pytest

from cutline import InputError

IDEA = {"id": "A", "derived": {"load": "(distance - 12) * (traffic - 0.4)"}}
PRICES = {"prices": {"false_positive": 10, "false_negative": 50}}
COST_METRIC_CONFIG = {"ablation": {"metric": "cost"}, **PRICES}


def test_cheap_review_reduces_idea_worth(analyze_ablation):
    without_review, with_review = (
        analyze_ablation(IDEA, use_registry=True, **COST_METRIC_CONFIG, **constraints)["registry"][
            0
        ]["worth"]["per_case"]["total"]
        for constraints in ({}, {"review": {"cost": 0.1}})
    )
    assert abs(with_review) < abs(without_review) / 3


@pytest.mark.parametrize(
    ("constraints", "named"),
    [
        ({"threshold": {"value": 0.3}}, "threshold.value"),
        ({"guardrails": {"min_precision": 0.999}}, r"\[guardrails\]"),
    ],
)
def test_infeasible_constraint_rejects_cost_metric_and_omits_worth(
    analyze_ablation, constraints, named
):
    with pytest.raises(InputError, match=named):
        analyze_ablation(IDEA, **COST_METRIC_CONFIG, **constraints)
    assert analyze_ablation(IDEA, **PRICES, **constraints)["registry"][0]["worth"] is None
