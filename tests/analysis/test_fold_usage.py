"""Limits under cross-fitting, where each fold's policy decides only its own cases."""

import pytest
from pytest import approx

CROSS_FITTED = {"data": {"split": None}, "volume": {"cases": 1000, "period": "month"}}
MARGIN = {"false_positive": None, "false_negative": None, "margin": "amount"}
OFFERS = {
    "email": {"cost": 2, "success_rate": 0.1},
    "call": {"cost": 10, "success_rate": 0.4, "limit": 40},
}


@pytest.mark.parametrize("seed", range(2))
def test_filled_count_limit_met_exactly_at_every_slider_position(analyze, simulate, seed):
    prices = MARGIN | {"action_cost": 10}
    report = analyze(simulate(1000, seed), prices=prices, capacity={"limit": 100}, **CROSS_FITTED)
    decision = report.findings.decision
    assert decision.recommendation.ranking == "expected_value"
    assert decision.recommendation.for_period.flagged == approx(100)
    limited = [each for each in decision.sliders.outcomes if each.policy == "capacity"]
    assert limited and all(each.flagged <= each.limit + 1e-6 for each in limited)


@pytest.mark.parametrize("seed", range(2))
def test_variable_cost_spend_within_budget(analyze, simulate, seed):
    prices = MARGIN | {"action_cost": "5 + amount / 50"}
    report = analyze(simulate(1000, seed), prices=prices, capacity={"budget": 1500}, **CROSS_FITTED)
    assert 1485 < report.findings.decision.recommendation.for_period.spend <= 1500 + 1e-6


@pytest.mark.parametrize("seed", range(2))
def test_offers_within_budget_and_own_limit(analyze, simulate, seed):
    settings = {"prices": MARGIN, "actions": OFFERS, "capacity": {"budget": 800}}
    decision = analyze(simulate(1000, seed), **settings, **CROSS_FITTED).findings.decision
    assert 785 < decision.recommendation.for_period.spend <= 800 + 1e-6
    assert decision.actions[1].flagged == approx(40, abs=0.5)
