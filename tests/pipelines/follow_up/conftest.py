import numpy as np
import pandas as pd
import pytest

import cutline

RETENTION = {"margin": 400, "action_cost": 25, "success_rate": 0.3, "prevents": True}
NO_MISTAKE_PRICES = {"false_positive": None, "false_negative": None}


@pytest.fixture
def build_retention_report(analyze, simulate):
    """A factory of retention reports on simulated scores, with overrides of prices and tables."""

    def build_report(table=None, prices=(), **tables):
        prices = {**NO_MISTAKE_PRICES, **RETENTION, **dict(prices)}
        table = simulate(12_000) if table is None else table
        return analyze(table, prices=prices, **{"volume": {"cases": 12_000}, **tables})

    return build_report


@pytest.fixture
def simulate_prevention():
    """A function that returns the ids and labels after the actions, and the prevented count."""

    def apply_actions(cases, work_list, success_rate):
        acted = cases.id.isin(work_list.id[work_list.act == "yes"])
        prevented = (
            acted & (cases.y == 1) & (np.random.default_rng(8).random(len(cases)) < success_rate)
        )
        return cases.assign(y=cases.y.mask(prevented, 0))[["id", "y"]], int(prevented.sum())

    return apply_actions


@pytest.fixture(scope="session")
def simulate_customers():
    def simulate_table(seed, row_count):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(
            {
                "case_id": [f"K{seed}-{row}" for row in range(row_count)],
                "arrears": rng.normal(size=row_count).round(3),
                "usage": rng.normal(size=row_count).round(3),
                "plan": rng.choice(["O'Neil", "Plus", "Family"], row_count),
                "sex": rng.choice(["f", "m"], row_count),
            }
        )
        log_odds = table.arrears + table.usage + (table.plan == "Plus") + (table.sex == "f") - 2
        return table.assign(y=(rng.random(row_count) < 1 / (1 + np.exp(-log_odds))) * 1)

    return simulate_table


@pytest.fixture(scope="session")
def train_report(simulate_customers):
    """A factory of reports whose model is trained on one split of simulated customers."""

    def build_report(table=None, estimator=None, **tables):
        config = {
            "prices": {"margin": 100, "action_cost": 30},
            "volume": {"cases": 200},
            "split": {"validation": "holdout"},
            **tables,
            "data": {"label": "y", **tables.get("data", {})},
        }
        table = simulate_customers(1, 1200) if table is None else table
        return cutline.analyze(config, table, model=estimator, jobs=1)

    return build_report
