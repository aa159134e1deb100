"""Out-of-sample satisfaction rate of guardrails: python benchmarks/guardrails.py

Each trial simulates a validation split, selects the policy as a build does, and measures its metric
on a large population from the same distribution. The plain cut is the cheapest threshold whose
validation point estimate meets the bound. The exit status is 1 if the satisfaction rate among
feasible trials is significantly below 93%.
"""

import argparse
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from cutline.analysis.allocation.review import ReviewDesk
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import ThresholdCurve, compute_threshold_curve
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.policy.cross_validation import (
    CrossValidatedPolicy,
    create_policies,
    select_policy,
)
from cutline.analysis.policy.metric_constraints import MetricConstraint
from cutline.analysis.policy.optimizer import PolicyOptimizer
from cutline.analysis.policy.predictions import ModelPredictions
from cutline.analysis.utility.prices import Prices

POPULATION_SIZE = 400_000
SCENARIOS = "plain", "groups of five", "prices by case", "a desk", "bursts and shocks"
GUARDRAILS = (
    MetricConstraint("min_precision", 0.55),
    MetricConstraint("min_recall", 0.9),
    MetricConstraint("max_false_positive_rate", 0.05),
    MetricConstraint("max_flagged_share", 0.2),
    MetricConstraint("max_rate_left", 0.08),
)


@dataclass(frozen=True)
class PointEstimateConstraint(MetricConstraint):
    """A constraint tested on the validation point estimate, with no confidence bound."""

    def compute_confidence_bound(self, acted: PolicyEvaluation, among: int = 1) -> float | None:
        estimate = self.estimate_metric(acted)
        return None if estimate is None else estimate.total


def simulate_curve(
    row_count: int, scenario: str, false_negative_cost: float, rng: np.random.Generator
) -> ThresholdCurve:
    log_odds, noise, group_ids = (
        rng.normal(-1.5, 1.5, row_count),
        rng.logistic(size=row_count),
        None,
    )
    if scenario == "groups of five":  # correlated scores and outcomes within a group
        group_ids = np.arange(row_count) // 5
        log_odds = log_odds[group_ids] + rng.normal(0, 0.3, row_count)
        noise = np.where(rng.random(row_count) < 0.8, noise[group_ids], noise)
    months = None
    if scenario == "bursts and shocks":  # scores reflect daily bursts, but not monthly effects
        days = np.arange(row_count) * 28 * (6 if row_count < POPULATION_SIZE else 3000) // row_count
        log_odds, months = log_odds + 2 * (rng.random(days[-1] + 1) < 0.1)[days], days // 28
        noise = noise + rng.normal(0, 0.3, months[-1] + 1)[months]
    cost_factors = rng.lognormal(-0.125, 0.5, row_count) if scenario == "prices by case" else 1.0
    prices = Prices(false_positive=100, false_negative=false_negative_cost * cost_factors)
    return compute_threshold_curve(
        Cases(noise < log_odds, prices, group_ids, time_block_ids=months),
        1 / (1 + np.exp(-log_odds)),
    )


def is_constraint_satisfied(
    policy: CrossValidatedPolicy, guardrail: MetricConstraint, population: ThresholdCurve
) -> bool:
    level = guardrail.estimate_metric(
        PolicyEvaluation(policy.policy.assign_actions(policy.policy.rank_cases(population)))
    )
    return level is None or guardrail.allows_value(level.total)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="for each guardrail")
    parser.add_argument("--only", default="", help="run the scenarios whose names contain this")
    options = parser.parse_args()
    trial_count, rng, failed = options.trials, np.random.default_rng(0), False
    print("| Cases | Rows | Got a plan | Held | Least for one guardrail | The plain cut held |")
    print("|---" + "|--:" * 5 + "|")
    for scenario, row_count in product(SCENARIOS, (500, 5000)):
        if options.only not in scenario:
            continue
        review_desk = ReviewDesk(cost=25, accuracy=0.9) if scenario == "a desk" else None
        results_by_constraint, point_estimate_results = [], []
        for guardrail in GUARDRAILS:
            # Choose the cost so that the constraint binds.
            false_negative_cost = 60 if guardrail.requires_more_actions else 800
            results = []
            population = simulate_curve(POPULATION_SIZE, scenario, false_negative_cost, rng)
            for _ in range(trial_count):
                curve = simulate_curve(row_count, scenario, false_negative_cost, rng)
                policies = create_policies(
                    [ModelPredictions("", curve, curve)], method="smoothed", capacity=None
                )
                optimizer = PolicyOptimizer(constraints=(guardrail,), review_desk=review_desk)
                if policy := select_policy(optimizer, policies, None):
                    results.append(is_constraint_satisfied(policy, guardrail, population))
                point_constraints = (PointEstimateConstraint(guardrail.name, guardrail.level),)
                if policy := select_policy(
                    replace(optimizer, constraints=point_constraints), policies, None
                ):
                    point_estimate_results.append(
                        is_constraint_satisfied(policy, guardrail, population)
                    )
            results_by_constraint.append(results)
        pooled_results = np.concatenate(results_by_constraint)
        failed |= pooled_results.mean() < 0.93 - 2 * np.sqrt(0.065 / len(pooled_results))
        minimum_rate = min(
            np.mean(results) for results in results_by_constraint if len(results) >= trial_count / 4
        )
        rates = (
            len(pooled_results) / trial_count / len(GUARDRAILS),
            pooled_results.mean(),
            minimum_rate,
            np.mean(point_estimate_results),
        )
        print(
            f"| {scenario} | {row_count:,} | {' | '.join(f'{rate:.1%}' for rate in rates)} |",
            flush=True,
        )
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()
