"""Cross-fitted forecasts of trained models: python benchmarks/cross_fitting.py [TABLE:LABEL ...]

Each trial builds a report from a random sample of a table, and prices the shipped plan's work list
on up to 20,000 other rows. The tables are two simulated ones, of which one is pure noise, and any
CSV files that are named. The false negative's price puts the break-even at 1.5 times the base rate.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cutline

SAMPLE_SIZE, MAX_HELD_OUT_ROWS = 3000, 20_000
SINGLE_SPLIT_TRIALS = 4  # widths vary little between samples
FIRST_ROW = 1  # the work list numbers the rows from this
MODELS: frozendict[str, dict[str, Any]] = frozendict(
    logistic={"kind": "logistic"},
    auto={"kind": "auto"},
    forest={"kind": "random_forest", "params": {"n_estimators": 40, "min_samples_leaf": 5}},
)


def simulate_table(signal: float, row_count: int = 100_000) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, 8)).round(3)
    log_odds = -1.6 + signal * (x[:, 0] + 0.6 * x[:, 1] * x[:, 2] + 0.5 * (x[:, 3] > 0.5))
    return pd.DataFrame(x).add_prefix("x").assign(y=rng.logistic(size=row_count) < log_odds)


def read_table(argument: str) -> pd.DataFrame:
    """Read "PATH:LABEL" or "PATH:LABEL:DROPPED,DROPPED". The rarer label is the positive."""
    path, label, *dropped = argument.split(":")
    table = pd.read_csv(path, sep=None, engine="python")
    is_positive = table[label] == table[label].value_counts().idxmin()
    return table.drop(columns=[label, *filter(None, ",".join(dropped).split(","))]).assign(
        y=is_positive
    )


def run_trial(
    table: pd.DataFrame, model: str, seed: int, break_even: float, split: dict[str, float]
) -> tuple[float, float, float, float]:
    """Return the forecast, its bounds and the realized net gain, per case."""
    rows = np.random.default_rng(seed).permutation(len(table))
    sample, held_out = (
        table.iloc[rows[:SAMPLE_SIZE]],
        table.iloc[rows[SAMPLE_SIZE:][:MAX_HELD_OUT_ROWS]],
    )
    config = {
        "data": {"label": "y", "duplicates": "keep"},
        "prices": {"margin": 1, "action_cost": break_even},
        "model": MODELS[model],
        "split": split,
    }
    report = cutline.analyze(config, sample, jobs=1)
    gain = report.results["recommendation"]["savings"]["versus_nobody"]
    case_count = report.results["data"]["test"]["cases"]
    work_list = report.rank(held_out.drop(columns="y"))
    acted_rows = work_list.loc[work_list["act"] == "yes", "row"].to_numpy(int) - FIRST_ROW
    earned = float(np.sum(held_out["y"].to_numpy()[acted_rows] - break_even)) / len(held_out)
    return gain["total"] / case_count, gain["low"] / case_count, gain["high"] / case_count, earned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE:LABEL[:DROPPED,...]")
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    options = parser.parse_args()
    tables = {"Simulated": simulate_table(1.0), "Simulated noise": simulate_table(0.0)}
    tables |= {Path(each.split(":")[0]).name: read_table(each) for each in options.tables}
    print("| Table | Model | Width against one split | Promise against earned | Range holds it |")
    print("|---|---|--:|--:|--:|")
    for name, table in tables.items():
        is_noise = name == "Simulated noise"  # at break-even, so that every plan earns 0
        break_even = float(table["y"].mean()) * (1 if is_noise else 1.5)
        for model in options.models:
            trials = [
                run_trial(table, model, seed, break_even, {}) for seed in range(options.trials)
            ]
            forecasts, low, high, earned = np.array(trials).T
            if is_noise:
                cells = [
                    "",
                    f"a clear gain in {np.sum(low > 0)} of {len(low)}",
                    f"{np.mean(low <= 0):.0%}",
                ]
            else:
                single = np.array(
                    [
                        run_trial(table, model, seed, break_even, {"test_share": 0.25})
                        for seed in range(SINGLE_SPLIT_TRIALS)
                    ]
                )
                errors = (forecasts - earned) / earned.mean()
                cells = [
                    f"{np.mean(high - low) / np.mean(single[:, 2] - single[:, 1]):.2f}",
                    f"{errors.mean():+.1%} ± {errors.std() / np.sqrt(len(errors)):.1%}",
                    f"{np.mean((low <= earned) & (earned <= high)):.0%}",
                ]
            print(f"| {name} | {model} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
