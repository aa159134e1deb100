"""Interval coverage for experiments: python benchmarks/effect_ranges.py

Each trial builds a report from a simulated experiment. It compares the forecast gain with the saved
decision's true gain on new cases, and the average effect with the true one. The exit status is 1 if
a coverage is significantly below 90%, or if a null effect is reported as a gain in significantly
more than 5% of trials.
"""

import argparse
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from experiments import HOLDOUT_SCENARIOS, MARGIN, TUNING_SCENARIOS, Scenario, compute_rare_baseline

import cutline

VOLUME = 10_000
INFERENCE_ROW_COUNT = 20_000


@dataclass(frozen=True)
class Configuration:
    scenario: Scenario
    has_external_scores: bool = False  # true effect plus noise, which skips the uplift model
    prevents: bool = False
    tables: frozendict[str, Any] = frozendict()

    def simulate_table(self, seed: int, row_count: int | None = None) -> tuple[pd.DataFrame, Any]:
        table, effects = self.scenario.simulate_table(seed, row_count)
        table["case_id"] = [f"K{row}" for row in range(len(table))]
        if self.has_external_scores:
            noise = np.random.default_rng(seed + 1).normal(0, 0.03, len(table))
            table = table[["case_id", "arm", "y"]].assign(uplift=(effects + noise).round(4))
        return table.assign(y=1 - table.y) if self.prevents else table, effects

    def build_config(self) -> dict[str, Any]:
        config = {**self.scenario.build_config(), **self.tables}
        config["data"] |= {"score": "uplift"} if self.has_external_scores else {}
        config["prices"] |= {"prevents": self.prevents}
        return config


SMALL_ROW_COUNT = 4_000
# The action is nearly free, so sampling noise can resemble a gain.
NULL_SCENARIO = Scenario(lambda t: 0 * t.x0, 0.01, row_count=SMALL_ROW_COUNT)
CONFIGURATIONS = frozendict(
    {
        "linear": Configuration(replace(TUNING_SCENARIOS["linear"], row_count=SMALL_ROW_COUNT)),
        "prevents, tenth held out": Configuration(
            replace(HOLDOUT_SCENARIOS["tenth held out"], row_count=SMALL_ROW_COUNT), prevents=True
        ),
        "rare outcome, own scores": Configuration(
            replace(HOLDOUT_SCENARIOS["rare outcome"], row_count=SMALL_ROW_COUNT), True
        ),
        "capacity, own scores": Configuration(
            TUNING_SCENARIOS["small test"], True, tables=frozendict(capacity={"limit": 500})
        ),
        "no effect": Configuration(NULL_SCENARIO),
        "no effect, rare, unequal arms": Configuration(
            replace(NULL_SCENARIO, baseline=compute_rare_baseline, propensity=0.9), True
        ),
    }
)


def run_trial(configuration: Configuration, seed: int) -> tuple[bool, bool, bool]:
    """Return whether the effect and gain intervals cover the truth, and if a gain is reported."""
    report = cutline.analyze(
        configuration.build_config(), table=configuration.simulate_table(10 * seed)[0]
    )
    inference_table, effects = configuration.simulate_table(10 * seed + 5, INFERENCE_ROW_COUNT)
    limit = configuration.tables.get("capacity", {}).get("limit", 0) * INFERENCE_ROW_COUNT // VOLUME
    listed = report.rank(inference_table.drop(columns=["arm", "y"]), limit=limit or None)
    acted = inference_table.case_id.isin(listed.case_id[listed.act == "yes"])
    earned = VOLUME * np.mean(acted * (MARGIN * effects - configuration.scenario.cost))
    gain = report.results["recommendation"]["savings"]["versus_nobody"]["per_period"]
    average, true_effect = report.results["effect"]["average"], effects.mean()
    return (
        average["low"]
        <= (-true_effect if configuration.prevents else true_effect)
        <= average["high"],
        gain["low"] <= earned <= gain["high"],
        gain["low"] > 0 or report.results["effect"]["pays_on_all"] is True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument(
        "--only", nargs="+", choices=list(CONFIGURATIONS), default=list(CONFIGURATIONS)
    )
    options, failed = parser.parse_args(), False
    print("| Experiment | Effect held | Gain held | Called a gain |\n|---|--:|--:|--:|")
    for name in options.only:
        trials = [run_trial(CONFIGURATIONS[name], seed) for seed in range(options.trials)]
        effect, gain, gain_rate = np.mean(trials, axis=0)
        print(f"| {name} | {effect:.0%} | {gain:.0%} | {gain_rate:.0%} |", flush=True)
        tolerance = 1.64 / np.sqrt(options.trials)
        failed |= min(effect, gain) < 0.9 - 0.3 * tolerance
        failed |= name.startswith("no effect") and gain_rate > 0.05 + 0.22 * tolerance
    raise SystemExit(int(failed))
