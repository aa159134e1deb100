"""Simulated experiments with known treatment effects, for the effect benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

MARGIN = 100
type ResponseFunction = Callable[[pd.DataFrame], Any]


def apply_sigmoid(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(-log_odds))


def compute_linear_baseline(t: pd.DataFrame) -> Any:
    return apply_sigmoid(-1.3 + 0.7 * t.x0 - 0.5 * t.x1 + 0.3 * t.x2 + 0.4 * (t.kind == "a"))


def compute_nonlinear_baseline(t: pd.DataFrame) -> Any:
    return apply_sigmoid(-1.6 + 1.2 * (t.x0 * t.x1 > 0) + 0.8 * np.sin(2 * t.x2))


def compute_rare_baseline(t: pd.DataFrame) -> Any:
    return apply_sigmoid(-4.2 + 0.6 * t.x0 + 0.4 * t.x1)


def create_log_odds_effect(baseline: ResponseFunction, shift: ResponseFunction) -> ResponseFunction:
    """Return the effect function of a treatment that adds `shift` to the log-odds of `baseline`."""
    return lambda t: apply_sigmoid(np.log(baseline(t) / (1 - baseline(t))) + shift(t)) - baseline(t)


@dataclass(frozen=True)
class Scenario:
    effect: ResponseFunction
    cost: float  # per action; an outcome is worth MARGIN
    baseline: ResponseFunction = compute_linear_baseline  # outcome probability if untreated
    row_count: int = 20_000
    propensity: float = 0.5

    def simulate_table(self, seed: int, row_count: int | None = None) -> tuple[pd.DataFrame, Any]:
        """Return a table with the columns `arm` and `y`, and each row's true effect."""
        rng, row_count = np.random.default_rng(seed), row_count or self.row_count
        table = pd.DataFrame({f"x{n}": rng.normal(size=row_count).round(3) for n in range(8)})
        table["kind"] = rng.choice(list("abc"), row_count)
        table["region"] = rng.choice(list("mnopqrstuvwx"), row_count)
        baseline = np.asarray(self.baseline(table))
        treated_probability = np.clip(baseline + np.asarray(self.effect(table)), 0, 1)
        treated = rng.random(row_count) < self.propensity
        outcome = rng.random(row_count) < np.where(treated, treated_probability, baseline)
        return table.assign(
            arm=np.where(treated, "offer", "none"), y=outcome * 1
        ), treated_probability - baseline

    def build_config(self) -> dict[str, Any]:
        return {
            "data": {"label": "y"},
            "experiment": {"column": "arm", "treated": "offer", "control": "none"},
            "prices": {"margin": MARGIN, "action_cost": self.cost},
            "volume": {"cases": 10_000},
        }


# Used while developing the learners.
TUNING_SCENARIOS = frozendict(
    {
        "linear": Scenario(lambda t: 0.05 + 0.05 * t.x3, 5),
        "one subgroup": Scenario(lambda t: 0.15 * (t.x3 > 0.7), 4),
        "interaction": Scenario(lambda t: 0.14 * (t.x3 * t.x4 > 0), 7),
        "same odds ratio": Scenario(
            create_log_odds_effect(compute_linear_baseline, lambda t: 0.5), 8
        ),
        "sure things": Scenario(lambda t: 0.16 - 0.4 * compute_linear_baseline(t), 5),
        "U-shaped": Scenario(
            lambda t: 0.05 * np.minimum(t.x3**2, 4), 5, compute_nonlinear_baseline
        ),
        "even": Scenario(lambda t: 0.07, 4),
        "small test": Scenario(
            create_log_odds_effect(compute_linear_baseline, lambda t: 0.3 + 0.5 * t.x3),
            5,
            row_count=4_000,
        ),
    }
)
# First run after the learners were frozen.
HOLDOUT_SCENARIOS = frozendict(
    {
        "wave": Scenario(lambda t: 0.05 + 0.08 * np.sin(2 * t.x4), 5),
        "rare outcome": Scenario(
            create_log_odds_effect(compute_rare_baseline, lambda t: 0.4 + 0.5 * t.x3),
            1,
            compute_rare_baseline,
            60_000,
        ),
        "some regions": Scenario(
            lambda t: 0.12 * t.region.isin(list("mnop")), 4, compute_nonlinear_baseline
        ),
        "tenth held out": Scenario(
            lambda t: 0.04 + 0.1 * (t.kind == "b") + 0.03 * t.x0, 6, propensity=0.9
        ),
        "many weak causes": Scenario(
            create_log_odds_effect(
                compute_linear_baseline, lambda t: 0.3 + 0.12 * t.iloc[:, :8].sum(axis=1)
            ),
            5,
        ),
        "corner": Scenario(lambda t: 0.25 * ((t.x0 > 0) & (t.x5 > 0) & (t.kind != "c")) - 0.02, 3),
    }
)
