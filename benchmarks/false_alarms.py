"""Error rates of `check`: python benchmarks/false_alarms.py

Each trial builds a decision from a new simulated table, ranks new cases, simulates their outcomes
with or without degradation, and checks them, all through the Python API. The exit status is 1 if a
measure misses its target overall, or in one scenario by more than two standard errors.
"""

import argparse
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import cutline
from cutline.report import Report

ACTION_LIMIT = 2000
LOSS_RETURN_RATIO = 0.8  # gross gain / action cost, in a loss-making campaign
# The (minimum, maximum) rate of each measure.
TARGETS = frozendict(
    {
        "False alarms": (0, 0.05),
        "Losses caught": (0.9, 1),
        "Range holds": (0.9, 1),
        "No effect called a gain": (0, 0.05),
    }
)


@dataclass(frozen=True)
class Scenario:
    """A simulated business in which an action causes a sale or, if `retains`, prevents a loss."""

    prices: dict[str, Any]
    retains: bool = False
    history_row_count: int = 6000  # half are the test split
    cases_per_period: int = 6000
    mean_log_odds: float = -1.2
    group_size: int = 1  # cases with the same score and correlated outcomes
    capacity: dict[str, int] = field(default_factory=lambda: {"limit": ACTION_LIMIT})
    burst_probability: float = 0  # of a day's log-odds rising by 2, visible in the scores
    period_effect_std: float = 0  # of the monthly log-odds shift, invisible in the scores

    def simulate_cases(self, row_count: int, rng: np.random.Generator) -> pd.DataFrame:
        """Return cases with score `p`, positive where their uniform draw is below `probability`."""
        group_ids, uniform_draws = np.arange(row_count) // self.group_size, rng.random(row_count)
        log_odds = rng.normal(self.mean_log_odds, 1.3, row_count)[group_ids]
        uniform_draws = np.where(
            rng.random(row_count) < 0.7, rng.random(row_count)[group_ids], uniform_draws
        )
        amount = rng.lognormal(5.5, 0.8, row_count).round()
        columns: dict[str, Any] = {"id": np.arange(row_count), "firm": group_ids, "amount": amount}
        period_effects = np.zeros(row_count)
        if self.burst_probability or self.period_effect_std:
            month, day = np.divmod(np.arange(row_count) * 28 // self.cases_per_period, 28)
            first = np.datetime64("2024-01") + month.astype("timedelta64[M]")
            columns["date"] = first + day.astype("timedelta64[D]")
            log_odds += 2 * (rng.random((month[-1] + 1, 28)) < self.burst_probability)[month, day]
            period_effects = rng.normal(0, self.period_effect_std, month[-1] + 1)[month]
        score, probability = (
            (1 / (1 + np.exp(-logits))).round(4) for logits in (log_odds, log_odds + period_effects)
        )
        columns |= {
            "p": score,
            "probability": probability,
            "uniform_draw": uniform_draws,
            "y": (uniform_draws < probability).astype(int),
        }
        return pd.DataFrame(columns)

    def build_report(self, rng: np.random.Generator) -> Report:
        data = {"label": "y", "score": "p", "id": "id"}
        data |= {"time": "date"} if self.burst_probability or self.period_effect_std else {}
        config = {
            "data": data | ({"group": "firm"} if self.group_size > 1 else {}),
            "prices": self.prices,
            "volume": {"cases": self.cases_per_period},
            "capacity": self.capacity,
        }
        return cutline.analyze(
            config,
            self.simulate_cases(self.history_row_count, rng).drop(columns="uniform_draw"),
            jobs=1,
        )


SALES = {"margin": 100, "action_cost": 15, "prevents": False}
OFFERS = {"margin": 400, "action_cost": 25, "success_rate": 0.3}
SCENARIOS = frozendict(
    {
        "sales": Scenario(SALES),
        "sales by amount": Scenario({"margin": "amount", "action_cost": 40, "prevents": False}),
        "sales in groups": Scenario(SALES, group_size=5),
        "retention": Scenario({**OFFERS, "prevents": True}, retains=True),
        "small and rare": Scenario(
            {**SALES, "margin": 200},
            history_row_count=1000,
            cases_per_period=400,
            mean_log_odds=-3,
            capacity={"limit": 60},
        ),
        "sales with bursts": Scenario(SALES, history_row_count=72_000, burst_probability=0.1),
        "sales with good and bad months": Scenario(
            SALES, history_row_count=144_000, period_effect_std=0.3
        ),
    }
)


@dataclass(frozen=True)
class Campaign:
    scenario: Scenario
    report: Report
    cases: pd.DataFrame
    work_list: pd.DataFrame
    response_draws: np.ndarray  # uniform per case; the action succeeds below the success rate

    def simulate_outcomes(
        self, hits: float = 1, amounts: float = 1, effect: float = 1
    ) -> tuple[pd.DataFrame, float, float]:
        """Scale the positive rate by `hits`, the amounts by `amounts` and the success rate by
        `effect`. Return the outcomes, and the expected gross gain and cost of the actions.
        """
        cases, prices = self.cases, self.scenario.prices
        acted = cases.id.isin(self.work_list.id[self.work_list.act == "yes"])
        success_rate, is_positive = (
            effect * prices.get("success_rate", 1),
            cases.uniform_draw < cases.probability * hits,
        )
        is_affected = self.response_draws < success_rate
        # A sale that the action does not cause occurs regardless.
        outcomes = is_positive & (
            ~(acted & is_affected) if self.scenario.retains else acted | ~is_affected
        )
        amount = cases.amount * amounts
        margin = amount if prices["margin"] == "amount" else prices["margin"]
        gross_gain = (cases.probability * hits * success_rate * margin)[acted].sum()
        table = cases[["id", "firm", "p"]].assign(amount=amount, y=outcomes.astype(int))
        return table, gross_gain, prices["action_cost"] * acted.sum()

    def check_outcomes(self, outcomes: pd.DataFrame) -> dict[str, Any]:
        """Run `check` on the `outcomes` of the selected and holdout cases only."""
        is_tracked = self.work_list.act == "yes"
        is_tracked |= self.work_list.get("holdout", "no") == "yes"
        tracked_outcomes = outcomes[outcomes.id.isin(self.work_list.id[is_tracked])]
        return dict(self.report.check(tracked_outcomes, self.work_list).results["follow_up"])


def run_trial(scenario: Scenario, rng: np.random.Generator) -> Iterator[tuple[str, str, bool]]:
    """Yield the measure name, the condition and the boolean outcome of each check."""
    report, cases = (
        scenario.build_report(rng),
        scenario.simulate_cases(scenario.cases_per_period, rng),
    )
    inference_table, response_draws = cases.drop(columns="uniform_draw"), rng.random(len(cases))
    yield "False alarms", "nobody acted", report.check(inference_table).stale
    for holdout in (None, 0.1):
        work_list = report.rank(inference_table.drop(columns="y"), holdout=holdout)
        campaign = Campaign(scenario, report, cases, work_list, response_draws)
        design = "holdout" if holdout else "list"
        outcomes, gross_gain, cost = campaign.simulate_outcomes()
        if not cost:
            continue
        follow_up = campaign.check_outcomes(outcomes)
        yield "False alarms", design, follow_up["stale"]
        if follow_up["earned"]:
            yield "Range holds", design, is_covered(follow_up, gross_gain - cost)
        if not holdout:
            yield "False alarms", "acted, no list", report.check(outcomes).stale
        # The action's effect is identifiable only with a holdout or `prevents`.
        shows_effect = follow_up["measured_by"] == "holdout" or scenario.prices.get("prevents")
        if (
            shows_effect
            and (null_result := campaign.check_outcomes(campaign.simulate_outcomes(effect=0)[0]))[
                "earned"
            ]
        ):
            yield "No effect called a gain", design, null_result["earned"]["low"] > 0
        causes = {"hits": True, "amounts": scenario.prices["margin"] == "amount"}
        for cause, applies in {**causes, "effect": shows_effect}.items():
            if applies and scenario.capacity["limit"] == ACTION_LIMIT:
                follow_up = campaign.check_outcomes(
                    campaign.simulate_outcomes(**{cause: LOSS_RETURN_RATIO * cost / gross_gain})[0]
                )
                yield "Losses caught", f"{design}, {cause} fell", follow_up["stale"]
                yield (
                    "Range holds",
                    f"{design}, {cause} fell",
                    is_covered(follow_up, (LOSS_RETURN_RATIO - 1) * cost),
                )


def is_covered(follow_up: dict[str, Any], true_value: float) -> bool:
    return bool(follow_up["earned"]["low"] <= true_value <= follow_up["earned"]["high"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=SCENARIOS, nargs="+", default=list(SCENARIOS))
    options = parser.parse_args()
    logging.getLogger("cutline").setLevel(logging.ERROR)
    results: dict[str, dict[tuple[str, str], list[bool]]] = {
        key: defaultdict(list) for key in TARGETS
    }
    for name in options.only:
        for trial_index in range(options.trials):
            rng = np.random.default_rng([options.seed, list(SCENARIOS).index(name), trial_index])
            for measure, condition, outcome in run_trial(SCENARIOS[name], rng):
                results[measure][name, condition].append(outcome)
    missed = False
    for measure, (minimum, maximum) in TARGETS.items():
        if not (
            pooled_results := [
                result for trial_results in results[measure].values() for result in trial_results
            ]
        ):
            continue
        print(f"\n{measure}: {np.mean(pooled_results):.1%} of {len(pooled_results):,} checks")
        missed |= not minimum <= np.mean(pooled_results) <= maximum
        target = minimum or maximum
        for (name, condition), trial_results in results[measure].items():
            tolerance = 2 * (target * (1 - target) / len(trial_results)) ** 0.5
            meets = minimum - tolerance <= np.mean(trial_results) <= maximum + tolerance
            missed |= not meets
            print(
                f"  {np.mean(trial_results):6.1%}  {name}; {condition}{'' if meets else '  MISSED'}"
            )
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
