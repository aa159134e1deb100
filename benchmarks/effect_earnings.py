"""Net gain of uplift targeting, compared with causalml's and scikit-uplift's learners.

    python benchmarks/effect_earnings.py --peers PYTHON [--hillstrom FILE] [--keep DIRECTORY]

PYTHON is an interpreter with causalml and scikit-uplift. All methods get the same training and
inference rows. Cutline selects by `rank`, and a peer wherever its predicted effect is profitable.
The peers train on every row, while Cutline holds out a quarter for its forecast. Simulated
selections are valued by the true effects, and Hillstrom's by the experiment over five folds.
"Error" is the standard error of the difference, from sampling the inference rows only.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from experiments import HOLDOUT_SCENARIOS, MARGIN, TUNING_SCENARIOS, Scenario

import cutline

INFERENCE_ROW_COUNT = 10_000
# (arm, assumed cost). At 4.5 and 7.5 the arms roughly break even, so targeting matters.
EMAIL_COSTS = [("Womens E-Mail", 4.5), ("Mens E-Mail", 4.5), ("Mens E-Mail", 7.5)]


@dataclass(frozen=True)
class Task:
    scenario: str
    trial_index: int
    config: dict[str, Any]
    training_table: pd.DataFrame
    inference_table: pd.DataFrame
    effects: Any  # per inference row: the true effect, or an unbiased estimate

    def get_path(self, directory: Path, kind: str) -> Path:
        return directory / f"{self.scenario} {self.trial_index}.{kind}.npz"

    def compute_gains(self, acted: Any) -> Any:
        """Return each inference row's net gain under `acted`, scaled to 10,000 cases."""
        return 10_000 * acted * (MARGIN * self.effects - self.config["prices"]["action_cost"])


def simulate_tasks(scenarios: Mapping[str, Scenario], trial_count: int) -> Iterator[Task]:
    for name, scenario in scenarios.items():
        for trial_index in range(trial_count):
            inference_table, effects = scenario.simulate_table(
                1000 + trial_index, INFERENCE_ROW_COUNT
            )
            yield Task(
                name,
                trial_index,
                scenario.build_config(),
                scenario.simulate_table(trial_index)[0],
                inference_table,
                effects,
            )


def load_hillstrom_tasks(file: Path) -> Iterator[Task]:
    table = pd.read_csv(file).drop(columns=["conversion", "spend"]).rename(columns={"visit": "y"})
    for mail, cost in EMAIL_COSTS:
        two_arms = table[table.segment.isin([mail, "No E-Mail"])].reset_index(drop=True)
        treated = two_arms.pop("segment") == mail
        two_arms["arm"], propensity = np.where(treated, "offer", "none"), treated.mean()
        effects = (
            (treated - propensity)
            / (propensity * (1 - propensity))
            * (two_arms.y - two_arms.y.mean())
        ).to_numpy()
        for fold_index in range(5):
            is_test = two_arms.index % 5 == fold_index
            config = Scenario(lambda _: 0, cost).build_config()
            yield Task(
                f"{mail} at {cost}",
                fold_index,
                config,
                two_arms[~is_test],
                two_arms[is_test],
                effects[is_test],
            )


def write_peer_input(task: Task, directory: Path) -> None:
    combined = pd.get_dummies(
        pd.concat([task.training_table, task.inference_table]).drop(columns=["arm", "y"])
    )
    matrix, rows = combined.to_numpy(float), len(task.training_table)
    matrix = (matrix - matrix[:rows].mean(axis=0)) / matrix[:rows].std(axis=0)
    treated = (task.training_table.arm == "offer").to_numpy(int)
    y = task.training_table.y.to_numpy()
    np.savez(
        task.get_path(directory, "task"),
        past=matrix[:rows],
        fresh=matrix[rows:],
        treated=treated,
        y=y,
    )


def run_cutline(task: Task) -> tuple[Any, float]:
    """Return the mask of the rows that Cutline selects, and the CPU seconds of `analyze`."""
    started = time.process_time()
    report = cutline.analyze(task.config, table=task.training_table)
    seconds = time.process_time() - started
    inference_table = task.inference_table.drop(columns=["arm", "y"])
    listed = report.rank(
        inference_table.assign(case_id=[f"K{row}" for row in range(len(inference_table))])
    )
    chosen = listed.case_id[listed.act == "yes"].str[1:].astype(int)
    return np.isin(np.arange(len(inference_table)), chosen), seconds


def print_comparison(tasks: list[Task], directory: Path) -> None:
    earned, seconds = defaultdict(list), np.zeros(3)
    for task in tasks:
        peers = np.load(task.get_path(directory, "peers"))
        listed, elapsed_seconds = run_cutline(task)
        is_profitable = peers["effects"] * MARGIN > task.config["prices"]["action_cost"]
        earned[task.scenario].append(task.compute_gains(np.vstack([listed, is_profitable])))
        seconds += elapsed_seconds, peers["seconds"].sum(), peers["folds"]
    names = ["Cutline", *peers["names"]]
    by_case = {scenario: np.hstack(gains) for scenario, gains in earned.items()}
    means = pd.DataFrame(
        {scenario: gains.mean(axis=1) for scenario, gains in by_case.items()}, names
    )
    best = means.iloc[1:].max()
    print("| Experiment | Cutline | Best peer | Which | Share | Error |\n|---|--:|--:|---|--:|--:|")
    for scenario, gains in by_case.items():
        cutline_gain, best_peer_index = gains[0].mean(), 1 + gains[1:].mean(axis=1).argmax()
        standard_error = (gains[0] - gains[best_peer_index]).std() / np.sqrt(gains.shape[1])
        print(
            f"| {scenario} | {cutline_gain:,.0f} | {best[scenario]:,.0f} "
            f"| {names[best_peer_index]} | {cutline_gain / best[scenario]:.0%} "
            f"| {standard_error:,.0f} |"
        )
    print(f"\nMean share of the best peer's earnings:\n{(means / best).mean(axis=1).round(2)}")
    print("\nCPU seconds: Cutline {:.1f}; peers' fits {:.1f}, and folds {:.1f}".format(*seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True)
    parser.add_argument("--hillstrom", type=Path)
    parser.add_argument("--keep", type=Path, help="a directory that caches the peers' predictions")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--only", nargs="+", help="names of experiments")
    options = parser.parse_args()
    tasks = [*simulate_tasks(TUNING_SCENARIOS | HOLDOUT_SCENARIOS, options.trials)]
    tasks += load_hillstrom_tasks(options.hillstrom) if options.hillstrom else []
    tasks = [task for task in tasks if not options.only or task.scenario in options.only]
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = options.keep or Path(temporary_directory)
        for task in tasks:
            write_peer_input(task, output_directory)
        script = Path(__file__).parent / "peers" / "uplift_learners.py"
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([options.peers, script, output_directory], check=True, env=one_thread)
        print_comparison(tasks, output_directory)
