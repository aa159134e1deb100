"""The simple rule and the drivers of an experiment."""

import numpy as np
import pandas as pd
import pytest

import cutline

CONFIG = {
    "data": {"label": "y"},
    "experiment": {"column": "arm", "treated": "coupon", "control": "none"},
    "prices": {"margin": 100, "action_cost": 10},
}


@pytest.fixture(scope="module")
def results():
    """Loyalty raises the outcome in both arms. Only idle weeks change the effect."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"weeks": rng.integers(0, 44, 5000), "loyalty": rng.random(5000).round(2)})
    is_treated = rng.random(5000) < 0.5
    probabilities = 0.1 + 0.3 * table.loyalty + 0.35 * is_treated * (table.weeks >= 22)
    table["arm"], table["y"] = (
        np.where(is_treated, "coupon", "none"),
        rng.random(5000) < probabilities,
    )
    return cutline.analyze(CONFIG, table=table).results


def test_rule_selects_effect_modifier(results):
    rule = results["simple_rule"]
    assert rule["columns"] == ["weeks"] and rule["retained_share"] > 0.9
    assert 20 <= rule["groups"][0]["conditions"][0]["value"] <= 23


def test_drivers_rank_effect_modifier_above_outcome_predictor(results):
    first, second = results["drivers"]
    assert (first["column"], first["raised_by"]) == ("weeks", "high")
    assert first["low"] > 0 and abs(second["total"]) < first["total"] / 5
