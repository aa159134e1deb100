"""True ROC AUC lost by each rule for choosing the configuration to ship.

    python benchmarks/ablation_selection.py [--tables 100] [--first 50000]

Each study is 24 ideas on 1,200 simulated deliveries, with five seeds of five folds. A
configuration's true AUC is that of its fit to the whole table, on 20,000 new rows. The loss is the
best configuration's true AUC minus that of the one chosen.
"""

import argparse
from collections import defaultdict
from itertools import combinations

import numpy as np
from ablation_rates import ROW_COUNT, simulate_deliveries
from cutline.analysis.ablation.measurement import Measurement, measure_metric
from cutline.analysis.ablation.selection import estimate_selection_bias, select_best_model
from cutline.analysis.ablation.shared_folds import create_shared_folds
from cutline.analysis.ablation.verdicts import compute_paired_differences
from cutline.analysis.arrays import BoolArray, FloatArray, Split
from cutline.analysis.estimators.folds import Sample
from scipy.special import expit
from threadpoolctl import threadpool_limits

IDEA_COUNT, NEW_ROW_COUNT = 24, 20_000
COMMON_COLUMNS = ("weight", "rain", "traffic", "experience", "rating")
INITIAL_COLUMNS = (*COMMON_COLUMNS, "reading_a")


def fit_logistic(
    matrix: FloatArray, labels: BoolArray, start: FloatArray, steps: int
) -> FloatArray:
    """Fit L2 logistic regression by Newton steps, which avoids scikit-learn's overhead per fit."""
    penalty, coefficients = np.r_[0.0, np.ones(len(start) - 1)], start
    for _ in range(steps):
        probabilities = expit(matrix @ coefficients)
        hessian = (matrix.T * (probabilities * (1 - probabilities))) @ matrix + np.diag(penalty)
        gradient = matrix.T @ (probabilities - labels) + penalty * coefficients
        coefficients = coefficients - np.linalg.solve(hessian, gradient)
    return coefficients


def simulate_studies(seed: int) -> dict[str, list[tuple[Measurement, float]]]:
    """Return each study's measurements and true AUCs, the initial model first."""
    table, labels = simulate_deliveries(seed, ROW_COUNT + NEW_ROW_COUNT)
    rng = np.random.default_rng([seed, 1])
    folds = create_shared_folds(Sample(labels[:ROW_COUNT]), range(5), 5)
    fold_rows = [(folds.get_rows(fold, Split.TRAIN), folds.get_rows(fold)) for fold in range(25)]

    def measure_model(names: tuple[str, ...], *added: FloatArray) -> tuple[Measurement, float]:
        columns = [*(table[name] for name in names), *added]
        scaled = ((column - column.mean()) / column.std() for column in columns)
        matrix = np.column_stack([np.ones(len(labels)), *scaled])
        full_fit = fit_logistic(
            matrix[:ROW_COUNT], labels[:ROW_COUNT], np.zeros(matrix.shape[1]), 7
        )
        outputs = [
            {"rank": matrix[test] @ fit_logistic(matrix[train], labels[train], full_fit, 3)}
            for train, test in fold_rows
        ]
        ordered = labels[ROW_COUNT:][np.argsort(matrix[ROW_COUNT:] @ full_fit)]
        true_auc = np.cumsum(~ordered)[ordered].mean() / np.sum(~ordered)
        return measure_metric("roc_auc", folds, outputs), float(true_auc)

    def measure_reading(noise: float) -> tuple[Measurement, float]:
        return measure_model(COMMON_COLUMNS, table["distance"] + rng.normal(0, noise, len(labels)))

    initial = measure_model(INITIAL_COLUMNS)
    real_gain = measure_model(INITIAL_COLUMNS, table["distance"] * table["traffic"])
    ties = [measure_reading(6) for _ in range(IDEA_COUNT)]
    drops = [measure_model(names) for names in combinations(INITIAL_COLUMNS, 5)]
    products = [
        measure_model(INITIAL_COLUMNS, table[first] * table[second])
        for first, second in combinations(COMMON_COLUMNS, 2)
    ]
    return {
        "24 ties": [initial, *ties],
        "a real gain, 23 ties": [initial, real_gain, *ties[1:]],
        "a real gain, drops, products, ties": [initial, real_gain, *drops, *products, *ties[:7]],
        "12 graded readings, 12 ties": [
            initial,
            *map(measure_reading, np.linspace(1, 12, 12)),
            *ties[:12],
        ],
    }


def evaluate_rules(study: list[tuple[Measurement, float]]) -> dict[str, float]:
    (initial, initial_auc), *ideas = study
    pairs = [(measurement, initial) for measurement, _ in ideas]
    gains = {str(index): gain for index, gain in enumerate(compute_paired_differences(pairs))}
    true_gains = {None: 0.0} | {
        str(index): auc - initial_auc for index, (_, auc) in enumerate(ideas)
    }
    ranked = sorted(gains, key=lambda name: -gains[name].mean)
    choices = {
        "own interval": (shipped := select_best_model(gains, {})),
        "confirmed only": next((name for name in ranked if gains[name].is_confirmed_gain), None),
        "highest mean": next((name for name in ranked if gains[name].mean > 0), None),
    }
    results = {
        f"AUC lost, {rule}": max(true_gains.values()) - true_gains[name]
        for rule, name in choices.items()
    }
    results |= {f"share shipped, {rule}": name is not None for rule, name in choices.items()}
    if shipped:
        results["shipped gain, measured"] = gains[shipped].mean
        results["shipped gain, quoted"] = gains[shipped].mean - estimate_selection_bias(pairs)
        results["shipped gain, true"] = true_gains[shipped]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--first", type=int, default=50_000, help="the first table's seed")
    options = parser.parse_args()
    results: dict[tuple[str, str], list[float]] = defaultdict(list)
    with threadpool_limits(1):
        for seed in range(options.first, options.first + options.tables):
            for name, study in simulate_studies(seed).items():
                for figure, value in evaluate_rules(study).items():
                    results[name, figure].append(value)
    for (name, figure), values in sorted(results.items()):
        standard_error = np.std(values) / np.sqrt(len(values))
        print(f"{name:36}{figure:32}{np.mean(values):8.4f} ± {standard_error:.4f}")


if __name__ == "__main__":
    main()
