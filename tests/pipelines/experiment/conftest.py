import numpy as np
import pandas as pd
import pytest

import cutline

CONTROL_RATES = {"loyal": 0.6, "undecided": 0.1, "dormant": 0.15}
EFFECTS = {"loyal": 0.0, "undecided": 0.25, "dormant": -0.05}


@pytest.fixture(scope="session")
def simulate_campaign():
    def simulate_table(rows=12_000, seed=0, share=0.5, effects=EFFECTS):
        rng = np.random.default_rng(seed)
        kind = pd.Series(rng.choice(list(CONTROL_RATES), rows))
        treated = rng.random(rows) < (kind.map(share) if isinstance(share, dict) else share)
        effect = kind.map(effects) if isinstance(effects, dict) else effects
        return pd.DataFrame(
            {
                "id": [f"K{seed}-{row}" for row in range(rows)],
                "kind": kind,
                "age": rng.integers(18, 80, rows),
                "arm": np.where(treated, "coupon", "none"),
                "y": (rng.random(rows) < kind.map(CONTROL_RATES) + effect * treated).astype(int),
            }
        )

    return simulate_table


@pytest.fixture(scope="session")
def analyze_experiment():
    """A function that runs `cutline.analyze` on an experiment, with config overrides."""

    def run_analysis(table, **tables):
        config = {
            "data": {"label": "y"},
            "experiment": {"column": "arm", "treated": "coupon", "control": "none"},
            "prices": {"margin": 100, "action_cost": 8},
            "volume": {"cases": 9000},
        }
        for name, values in tables.items():
            config[name] = {**config.get(name, {}), **values}
        return cutline.analyze(config, table=table)

    return run_analysis
