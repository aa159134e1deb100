"""Error rates of twelve monthly checks: python benchmarks/monthly_checks.py

Each trial builds a decision from a new simulated table, and ranks the same customers every month
with the advised holdout. After each month it tests all the lists so far. The exit status is 1 if a
measure misses its target.
"""

import argparse
import logging
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

import cutline
from cutline.pipelines.follow_up.assessment import assess_periods
from cutline.pipelines.follow_up.live_decision import LiveDecision
from cutline.pipelines.follow_up.observations import observe_work_list
from cutline.report import Report

MAX_FALSE_ALARM_RATE = 0.1  # of unchanged years
MIN_DETECTION_RATE = 0.8  # of halved effects, within DETECTION_MONTHS
DETECTION_MONTHS = 6
CUSTOMER_COUNT = 3000
HISTORY_ROW_COUNT = 9000
MONTHLY_CORRELATION = 0.8  # of a customer's log-odds between any two months
# With `prevents = false`, only the holdout can show a change of the effect.
PRICES = frozendict(
    retention={"margin": 400, "action_cost": 25, "success_rate": 0.3, "prevents": True},
    sales={"margin": 200, "action_cost": 10, "success_rate": 0.35, "prevents": False},
)


def simulate_customers(traits: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Return one month's scores `p` and labels `y` for customers with persistent `traits`."""
    noise = rng.normal(size=len(traits))
    deviates = MONTHLY_CORRELATION**0.5 * traits + (1 - MONTHLY_CORRELATION) ** 0.5 * noise
    scores = (1 / (1 + np.exp(1.8 - 1.2 * deviates))).round(4)
    labels = (rng.random(len(traits)) < scores).astype(int)
    return pd.DataFrame({"id": np.arange(len(traits)), "p": scores, "y": labels})


def simulate_outcomes(
    cases: pd.DataFrame, work_list: pd.DataFrame, name: str, effect: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the labels after the actions, whose effect is `effect` times the assumed one."""
    prices, acted = PRICES[name], cases.id.isin(work_list.id[work_list.act == "yes"])
    is_affected = rng.random(len(cases)) < effect * prices["success_rate"]
    is_negative = is_affected & (acted if prices["prevents"] else ~acted)
    return cases[["id"]].assign(y=cases.y * ~is_negative)


def find_first_alert(
    report: Report, name: str, effect: float, month_count: int, rng: np.random.Generator
) -> int | None:
    """Return the first month whose check raises an alert, or None. Each list is read only once,
    where `Report.check` would read it again every month."""
    assert isinstance(report.policy_runner, LiveDecision)
    decision, settings = report.policy_runner.decision, report.settings
    share = next(size["share"] for size in report.results["holdout"] if size["advised"])
    traits, periods = rng.normal(size=CUSTOMER_COUNT), []
    for month in range(1, month_count + 1):
        cases = simulate_customers(traits, rng)
        work_list = report.rank(cases.drop(columns="y"), holdout=share)
        outcomes = simulate_outcomes(cases, work_list, name, effect, rng)
        periods.append(observe_work_list(decision, settings, work_list, outcomes))
        assessments = assess_periods(decision, settings, periods, has_work_list=True)
        if any(check.serious for assessment in assessments for check in assessment.checks):
            return month
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20, help="for each business")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=PRICES, nargs="+", default=list(PRICES))
    options = parser.parse_args()
    logging.getLogger("cutline").setLevel(logging.ERROR)
    false_alarms: list[Any] = []
    detections: list[Any] = []
    for name in options.only:
        results: dict[Any, list[Any]] = defaultdict(list)
        for trial_index in range(options.trials):
            rng = np.random.default_rng([options.seed, list(PRICES).index(name), trial_index])
            config = {
                "data": {"label": "y", "score": "p", "id": "id"},
                "prices": PRICES[name],
                "volume": {"cases": CUSTOMER_COUNT},
                "capacity": {"limit": 600},
            }
            history = simulate_customers(rng.normal(size=HISTORY_ROW_COUNT), rng)
            report = cutline.analyze(config, history, jobs=1)
            results["holdout"] += [
                size["share"] for size in report.results["holdout"] if size["advised"]
            ]
            results["unchanged"].append(find_first_alert(report, name, 1, 12, rng))
            results["halved"].append(find_first_alert(report, name, 0.5, DETECTION_MONTHS, rng))
        false_alarms += map(bool, results["unchanged"])
        detections += map(bool, results["halved"])
        print(
            f"{name}: median holdout {np.median(results['holdout']):.0%}; false alarms in "
            f"{sum(map(bool, results['unchanged']))} and a halved effect caught in "
            f"{sum(map(bool, results['halved']))} of {options.trials} years",
            flush=True,
        )
    false_alarm_rate, detection_rate = np.mean(false_alarms), np.mean(detections)
    print(f"False alarms: {false_alarm_rate:.0%}. Halved effect caught: {detection_rate:.0%}.")
    is_met = false_alarm_rate <= MAX_FALSE_ALARM_RATE and detection_rate >= MIN_DETECTION_RATE
    raise SystemExit(not is_met)


if __name__ == "__main__":
    main()
