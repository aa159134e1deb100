"""Choice among an experiment's arms, against the best single action and causalml.

    python benchmarks/actions.py --peers PYTHON [--hillstrom FILE] [--trials N]

PYTHON is an interpreter with causalml. All methods get the same training and inference rows. A peer
gives each case its most profitable arm, if any. Simulated lists are valued by the true effects,
and Hillstrom's by the experiment, over three folds. "Single" is the best action for everyone, or
none, chosen with hindsight. Gains are per 10,000 cases.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from experiments import MARGIN, compute_linear_baseline

import cutline

TRAINING_ROW_COUNT, INFERENCE_ROW_COUNT = 9_000, 10_000
# Each arm's effect function and cost.
SCENARIOS: frozendict[str, Any] = frozendict(
    {
        "Opposite slopes": [(lambda t: 0.06 + 0.06 * t.x3, 4), (lambda t: 0.06 - 0.06 * t.x3, 4)],
        "Two subgroups": [(lambda t: 0.2 * (t.x3 > 0.5), 5), (lambda t: 0.15 * (t.kind == "b"), 3)],
        "Cheap and dear": [(lambda t: 0.04, 1), (lambda t: 0.1 + 0.08 * np.tanh(t.x4), 8)],
        "One is best for all": [(lambda t: 0.1, 4), (lambda t: 0.05, 4)],
    }
)


@dataclass(frozen=True)
class Task:
    scenario: str
    training_table: pd.DataFrame  # `arm` is 0 for controls
    inference_table: pd.DataFrame
    margin: float
    costs: Any
    effects: Any  # per inference row and arm: the true effect, or an unbiased estimate

    def compute_gains(self, choices: Any) -> Any:
        """Return each row's net gain per 10,000 cases. A choice of 0 is no action."""
        utilities = np.pad(self.margin * self.effects - self.costs, [(0, 0), (1, 0)])
        return 10_000 * utilities[np.arange(len(utilities)), choices]


def simulate_task(name: str, seed: int) -> Task:
    rng, row_count = np.random.default_rng(seed), TRAINING_ROW_COUNT + INFERENCE_ROW_COUNT
    table = pd.DataFrame({f"x{index}": rng.normal(size=row_count).round(3) for index in range(6)})
    table["kind"] = rng.choice(list("abc"), row_count)
    baseline = compute_linear_baseline(table).to_numpy()
    rates = np.column_stack(
        [baseline, *(np.clip(baseline + effect(table), 0, 1) for effect, _ in SCENARIOS[name])]
    )
    arms = rng.integers(rates.shape[1], size=row_count)
    labeled = table.assign(arm=arms, y=(rng.random(row_count) < np.choose(arms, rates.T)) * 1)
    effects = (rates[:, 1:] - rates[:, :1])[TRAINING_ROW_COUNT:]
    costs = np.array([cost for _, cost in SCENARIOS[name]])
    return Task(
        name, labeled[:TRAINING_ROW_COUNT], table[TRAINING_ROW_COUNT:], MARGIN, costs, effects
    )


def load_hillstrom_tasks(path: Path) -> Iterator[Task]:
    table = pd.read_csv(path).drop(columns=["conversion", "spend"]).rename(columns={"visit": "y"})
    table["arm"] = table.pop("segment").map({"No E-Mail": 0, "Mens E-Mail": 1, "Womens E-Mail": 2})
    in_arm = pd.get_dummies(table.arm).to_numpy(float)
    weighted = in_arm / in_arm.mean(axis=0) * (table.y - table.y.mean()).to_numpy()[:, None]
    effects = weighted[:, 1:] - weighted[:, :1]
    for is_test in np.arange(len(table)) % 3 == np.arange(3)[:, None]:
        inference_table = table[is_test].drop(columns=["arm", "y"])
        costs = np.array([0.65, 0.35])
        yield Task("Hillstrom", table[~is_test], inference_table, 10, costs, effects[is_test])


def write_peer_input(task: Task, path: Path) -> None:
    training = task.training_table
    features = pd.concat([training.drop(columns=["arm", "y"]), task.inference_table])
    matrix = pd.get_dummies(features).to_numpy(float)
    matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    row_count = len(training)
    np.savez(
        path,
        training=matrix[:row_count],
        inference=matrix[row_count:],
        arms=training.arm,
        y=training.y,
    )


def run_cutline(task: Task) -> tuple[Any, dict[str, float]]:
    """Return each inference row's choice, and page one's net gain."""
    config = {
        "data": {"label": "y"},
        "experiment": {"column": "arm", "control": "0"},
        "prices": {"margin": task.margin},
        "actions": {
            f"offer {arm}": {"arm": str(arm), "cost": float(cost)}
            for arm, cost in enumerate(task.costs, start=1)
        },
        "volume": {"cases": 10_000},
    }
    report = cutline.analyze(config, table=task.training_table)
    work_list = report.rank(task.inference_table, periods=len(task.inference_table) / 10_000)
    choices = np.zeros(len(work_list), int)
    if len(acted := work_list[work_list.act == "yes"]):
        choices[acted.row - 1] = acted.action.str.removeprefix("offer ").astype(int)
    return choices, report.results["recommendation"]["savings"]["versus_nobody"]["per_period"]


def measure_task(task: Task, peers: Any) -> dict[str, Any]:
    choices, promise = run_cutline(task)
    gains = task.compute_gains(choices)
    # Hillstrom's earnings are themselves an estimate, so its error widens the range.
    error = 1.96 * gains.std() / np.sqrt(len(gains)) if task.scenario == "Hillstrom" else 0
    half_width = np.hypot((promise["high"] - promise["low"]) / 2, error)
    row = {
        "scenario": task.scenario,
        "Promised": promise["total"],
        "Range holds it": 100.0 * (abs(gains.mean() - promise["total"]) <= half_width),
        "Cutline": gains.mean(),
    }
    row |= {f"arm {arm}": task.compute_gains(arm).mean() for arm in range(len(task.costs) + 1)}
    for name, effects in zip(peers["names"], peers["effects"], strict=True):
        utilities = np.pad(task.margin * effects - task.costs, [(0, 0), (1, 0)])
        row[f"causalml {name}"] = task.compute_gains(utilities.argmax(axis=1)).mean()
    return row


def print_summary(trials: pd.DataFrame) -> None:
    means = trials.groupby("scenario", sort=False).mean()
    peers = means.filter(like="causalml")
    summary = means[["Promised", "Range holds it", "Cutline"]].assign(
        Single=means.filter(like="arm ").max(axis=1), Peer=peers.max(axis=1)
    )
    print(summary.round().assign(Which=peers.idxmax(axis=1)).to_string())
    print(f"\nMean gain:\n{means[['Cutline', *peers]].mean().round().to_string()}")
    print(f"\nRanges that hold: {trials['Range holds it'].mean():.0f}% of {len(trials)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True)
    parser.add_argument("--hillstrom", type=Path)
    parser.add_argument("--trials", type=int, default=5)
    options = parser.parse_args()
    tasks = [simulate_task(name, seed) for seed, name in enumerate([*SCENARIOS] * options.trials)]
    tasks += load_hillstrom_tasks(options.hillstrom) if options.hillstrom else []
    with tempfile.TemporaryDirectory() as directory:
        for index, task in enumerate(tasks):
            write_peer_input(task, Path(directory, f"{index}.task.npz"))
        script = Path(__file__).parent / "peers" / "multi_arm_learners.py"
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([options.peers, script, directory], check=True, env=one_thread)
        rows = [
            measure_task(task, np.load(Path(directory, f"{index}.peers.npz")))
            for index, task in enumerate(tasks)
        ]
    print_summary(pd.DataFrame(rows))
