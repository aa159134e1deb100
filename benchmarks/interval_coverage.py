"""Coverage of the 95% savings intervals: python benchmarks/interval_coverage.py

Each trial simulates validation and test splits, selects the threshold as a build does, and compares
each interval with that threshold's saving on a million cases from the same distribution. The exit
status is 1 if any coverage is below 90%.
"""

import argparse
from dataclasses import dataclass
from itertools import product

import numpy as np
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import ThresholdCurve, compute_threshold_curve
from cutline.analysis.diagnostics.capacity import compute_capacity_row
from cutline.analysis.evaluation.baselines import estimate_savings, evaluate_baselines
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.policy.threshold_search import choose_threshold
from cutline.analysis.utility.prices import Prices

PRICES = ((15, 800), (8, 80), (100, 100), (200, 30))
POPULATION_SIZE = 1_000_000


@dataclass(frozen=True)
class Scenario:
    mean_log_odds: float
    prices: tuple[float, float]
    kind: str

    def simulate_curve(self, row_count: int, rng: np.random.Generator) -> ThresholdCurve:
        group_ids = np.arange(row_count) // 5 if self.kind == "groups of five" else None
        log_odds, noise = (
            rng.normal(self.mean_log_odds, 1.2, row_count),
            rng.logistic(size=row_count),
        )
        if group_ids is not None:  # correlated scores and outcomes within a group
            log_odds = log_odds[group_ids] + rng.normal(0, 0.3, row_count)
            noise = np.where(rng.random(row_count) < 0.8, noise[group_ids], noise)
        cost_factors = rng.lognormal(-0.5, 1, row_count) if self.kind == "prices by case" else 1.0
        prices = Prices(false_positive=self.prices[0], false_negative=self.prices[1] * cost_factors)
        return compute_threshold_curve(
            Cases(noise < log_odds, prices, group_ids), 1 / (1 + np.exp(-log_odds))
        )


def estimate_coverage(
    scenario: Scenario, row_count: int, trial_count: int, rng: np.random.Generator
) -> list[float]:
    """Return the coverage of both savings intervals, of the ranking gain, and of a percentile
    bootstrap of the second saving.
    """
    population, is_covered = scenario.simulate_curve(POPULATION_SIZE, rng), []
    true_baselines, scale = (
        evaluate_baselines(population, probabilities=True),
        row_count / POPULATION_SIZE,
    )
    assert true_baselines.default
    ranking = compute_capacity_row(population, POPULATION_SIZE / 5).incremental_value * scale
    for trial_index in range(trial_count):
        threshold = choose_threshold(
            scenario.simulate_curve(row_count, rng),
            method="smoothed" if trial_index % 2 else "observed",
        )
        test = scenario.simulate_curve(row_count, rng)
        evaluation, baselines = (
            PolicyEvaluation.from_threshold(test, threshold),
            evaluate_baselines(test, probabilities=True),
        )
        savings, cost = (
            estimate_savings(evaluation, baselines),
            PolicyEvaluation.from_threshold(population, threshold).cost,
        )
        assert savings.versus_default
        default = (true_baselines.default.cost - cost) * scale
        trivial = (min(true_baselines.everyone.cost, true_baselines.nobody.cost) - cost) * scale
        differences = (
            evaluation.flag_probabilities - (savings.trivial == "everyone")
        ) * test.cases.utility
        bootstrap_interval = np.quantile(
            rng.choice(differences, (200, row_count)).sum(axis=1), [0.025, 0.975]
        )
        top = compute_capacity_row(test, row_count / 5)
        is_covered.append(
            [
                low - 1e-6 <= value <= high + 1e-6
                for low, high, value in (
                    (savings.versus_default.low, savings.versus_default.high, default),
                    (savings.versus_trivial.low, savings.versus_trivial.high, trivial),
                    (top.low, top.high, ranking),
                    (bootstrap_interval[0], bootstrap_interval[1], trivial),
                )
            ]
        )
    return list(np.mean(is_covered, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trial_count, rng, worst = parser.parse_args().trials, np.random.default_rng(0), 1.0
    print(
        "| Cases | Positives | Prices | Test rows "
        "| Against 0.5 | Against no model | Ranking | Plain bootstrap |"
    )
    print("|---" * 8 + "|")
    for kind, mean_log_odds, prices, row_count in product(
        ("plain", "prices by case", "groups of five"), (0.4, -2.6), PRICES, (150, 750, 3000)
    ):
        rates = estimate_coverage(
            Scenario(mean_log_odds, prices, kind), row_count, trial_count, rng
        )
        worst = min(worst, *rates[:2])
        cells = [
            kind,
            "58%" if mean_log_odds > 0 else "11%",
            f"{prices[0]} : {prices[1]}",
            str(row_count),
            *(f"{rate:.1%}" for rate in rates),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nThe worst savings interval held the truth {worst:.1%} of the time.")
    raise SystemExit(int(worst < 0.9))


if __name__ == "__main__":
    main()
