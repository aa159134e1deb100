"""False positive rate and power of the ablation verdicts.

    python benchmarks/ablation_rates.py [--tables 400] [--metric roc_auc] [--first 1000]

Each table is 1,200 simulated deliveries. The real gain is the distance × traffic interaction, which
the true log-odds contain. A tie swaps one column for an equally informative one: two noisy
measurements of the distance, or two columns of noise. --runs SEEDS uses only the score of each
fold, as for external runs.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from cutline.analysis.ablation.measurement import (
    Measurement,
    measure_cost,
    measure_hits,
    measure_metric,
)
from cutline.analysis.ablation.metrics import compute_fold_metric, get_metric_response
from cutline.analysis.ablation.policy_metrics import PolicyContext
from cutline.analysis.ablation.runs import measure_runs
from cutline.analysis.ablation.shared_folds import create_shared_folds, fit_shared_fold
from cutline.analysis.ablation.verdicts import (
    PairedDifference,
    SeedVote,
    compute_paired_difference,
)
from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.estimators.features import Term
from cutline.analysis.estimators.fitting import EstimatorSpec, Response
from cutline.analysis.estimators.folds import Sample
from cutline.analysis.utility.prices import Prices

ROW_COUNT = 1_200
TERMS = PolicyContext(Prices(false_positive=10, false_negative=40))
CAPACITY = PolicyContext(TERMS.prices, capacity=CapacityConstraint(batch_size=100, share=0.2))


def simulate_deliveries(
    seed: int, row_count: int = ROW_COUNT
) -> tuple[dict[str, FloatArray], BoolArray]:
    rng = np.random.default_rng(seed)
    table = {
        "distance": rng.uniform(1, 30, row_count).round(1),
        "weight": rng.gamma(2, 2, row_count).round(1),
        "rain": (rng.exponential(8, row_count) * (rng.random(row_count) < 0.27)).round(1),
        "traffic": rng.uniform(0, 1, row_count).round(2),
        "experience": rng.integers(0, 61, row_count).astype(float),
        "rating": rng.uniform(3, 5, row_count).round(1),
    }
    log_odds = -2 + 0.18 * table["distance"] * (table["traffic"] - 0.3)
    log_odds += 0.05 * table["rain"] + 0.08 * table["weight"] - 0.025 * table["experience"]
    labels = rng.random(row_count) < 1 / (1 + np.exp(-log_odds))
    for suffix in "ab":
        table[f"reading_{suffix}"] = table["distance"] + rng.normal(0, 6, row_count)
        table[f"noise_{suffix}"] = rng.normal(size=row_count)
    return table, labels


def create_measurer(
    table: dict[str, FloatArray], labels: BoolArray, metric: str, seed_count: int | None
) -> Callable[..., Measurement]:
    shared = create_shared_folds(Sample(labels), range(seed_count or 5), 5)
    response: Response = (
        "score" if metric in ("cost", "capacity_hits") else get_metric_response(metric)
    )

    def measure_variant(*extra: Term) -> Measurement:
        common = [(name,) for name in ("weight", "rain", "traffic", "experience", "rating")]
        learner = EstimatorSpec(LogisticRegression(max_iter=1000), (*common, *extra))
        outputs = [
            fit_shared_fold(
                learner, table, shared, i, responses=[response], with_inner_cv=metric == "cost"
            )[0]
            for i in range(len(shared.splits))
        ]
        if seed_count:
            folds = (
                (labels[shared.get_rows(index)], output[response])
                for index, output in enumerate(outputs)
            )
            scores = [compute_fold_metric(metric, *fold).value for fold in folds]
            return measure_runs(np.reshape(scores, (seed_count, -1)))
        if metric == "cost":
            cost = measure_cost(TERMS, shared, outputs)
            assert cost is not None
            return cost
        if metric == "capacity_hits":
            return measure_hits(CAPACITY, shared, outputs, batch_size=ROW_COUNT)
        return measure_metric(metric, shared, outputs)

    return measure_variant


def run_trial(seed: int, metric: str, seed_count: int | None) -> dict[str, PairedDifference]:
    measure_variant, distance = (
        create_measurer(*simulate_deliveries(seed), metric, seed_count),
        ("distance",),
    )
    pairs = {
        "tie, two useful columns": (
            measure_variant(("reading_a",)),
            measure_variant(("reading_b",)),
        ),
        "tie, two useless columns": (
            measure_variant(distance, ("noise_a",)),
            measure_variant(distance, ("noise_b",)),
        ),
        "real gain": (
            measure_variant(distance, ("distance", "traffic")),
            measure_variant(distance),
        ),
    }
    return {name: compute_paired_difference(*pair) for name, pair in pairs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=400)
    parser.add_argument("--first", type=int, default=1000, help="the first table's seed")
    parser.add_argument("--metric", default="roc_auc")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--runs", type=int, metavar="SEEDS", help="judge as ablation.runs does")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.tables)
    trial_arguments = options.metric, options.runs
    trials = Parallel(options.jobs)(delayed(run_trial)(seed, *trial_arguments) for seed in seeds)

    print(f"{options.metric}, {options.tables} simulated tables of {ROW_COUNT:,} rows")
    print(f"{'':26}{'same sign on 5 seeds':>22}{'confirmed':>12}{'interval holds':>17}")
    for name in trials[0]:
        differences = [results[name] for results in trials]
        is_real_gain = name == "real gain"
        true_difference = (
            np.mean([difference.mean for difference in differences]) if is_real_gain else 0.0
        )
        counts: Counter[str] = Counter()
        for difference in differences:
            is_detected = difference.verdict is SeedVote.IMPROVES or (
                not is_real_gain and difference.verdict is SeedVote.WORSENS
            )
            counts["seeds"] += is_detected
            counts["confirmed"] += is_detected and difference.confirmed
            counts["holds"] += bool(difference.low <= true_difference <= difference.high)
        seeds_rule, confirmed, coverage = (count / len(differences) for count in counts.values())
        print(f"{name:26}{seeds_rule:>22.1%}{confirmed:>12.1%}{coverage:>17.1%}")


if __name__ == "__main__":
    main()
