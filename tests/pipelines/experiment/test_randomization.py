"""Every recorded pre-treatment column can reveal non-random assignment."""

import numpy as np
import pandas as pd
import pytest

from cutline.config.load import load_settings
from cutline.errors import InputError
from cutline.io.load import load_dataset


def simulate_experiment(group_count, propensities):
    """Return 6,000 rows whose "unit" sets the probability of treatment."""
    rng = np.random.default_rng(0)
    units = rng.integers(group_count, size=6000)
    treated = rng.random(6000) < np.resize(propensities, group_count)[units]
    return pd.DataFrame(
        {
            "unit": [f"u {unit}" for unit in units],
            "tenure": rng.normal(size=6000),
            "arm": np.where(treated, "coupon", "none"),
            "y": (rng.random(6000) < 0.2) * 1,
        }
    )


def load_experiment(table, **data):
    config = {
        "data": {"label": "y", **data},
        "experiment": {"column": "arm", "treated": "coupon", "control": "none"},
        "prices": {"margin": 100, "action_cost": 8},
    }
    return load_dataset(load_settings(config), table)


@pytest.mark.parametrize(
    "data",
    [
        *({key: "unit"} for key in ("protected", "group", "drop", "segments")),
        {"features": "tenure"},
    ],
)
def test_confounder_refused_in_any_role(data):
    assert load_experiment(simulate_experiment(4, [0.5]), **data).row_count == 6000
    with pytest.raises(InputError, match='"unit" predicts the arm'):
        load_experiment(simulate_experiment(4, [0.2, 0.8]), **data)


def test_propensity_varying_between_small_groups_refused():
    assert load_experiment(simulate_experiment(1000, [0.5]), group="unit").row_count == 6000
    with pytest.raises(InputError, match='"unit" predicts the arm'):
        load_experiment(simulate_experiment(1000, [0.2, 0.8]), group="unit")


@pytest.mark.parametrize("group_count", [12, 60, 1000])
def test_cluster_randomization_accepted(group_count):
    table = simulate_experiment(group_count, [0, 1])
    dataset = load_experiment(table.assign(town=table.unit), group="unit", protected="town")
    assert "arms_differ" not in {check.code for check in dataset.checks}


def test_post_treatment_columns_exempt():
    table = simulate_experiment(4, [0.5])
    noise = np.random.default_rng(1).random(6000)
    table = table.assign(spent=8 * (table.arm == "coupon"), minutes=noise + (table.arm == "coupon"))
    with pytest.raises(InputError, match=r'"minutes" predicts.*data\.post_treatment'):
        load_experiment(table, drop=["spent", "minutes"])
    dataset = load_experiment(table, drop="spent", post_treatment="minutes")
    assert list(dataset.features) == ["unit", "tenure"]
