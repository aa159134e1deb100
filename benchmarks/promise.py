"""Bias and coverage of the forecast on page one: python benchmarks/promise.py

Each trial builds a report from a simulated history, saves its decision, applies it to many new
periods as `rank` does, and computes the mean gain of the selected cases. The exit status is 1 if,
in any scenario, the forecast's bias significantly exceeds 3%, or the coverage of its 95% interval
is significantly below 90%.
"""

import argparse
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cutline.analysis.data.periods import Periods
from cutline.analysis.policy.list_assignment import assign_list_actions
from cutline.analysis.utility.prices import Prices

import cutline
from cutline.training.decision_file import load_decision

INFERENCE_ROW_COUNT = 300_000
FREQUENCIES = frozendict({"day": "D", "week": "W-MON", "month": "MS"})


@dataclass(frozen=True)
class Scenario:
    """A data-generating process whose scores are true probabilities, apart from latent effects."""

    volume: int
    period: str
    history_periods: int
    capacity: dict[str, float] = field(default_factory=dict)
    dated: bool = True
    seasonal_amplitude: float = 0  # of the log-odds, over a year
    burst_probability: float = 0  # of a period's log-odds rising by 2
    period_effect_std: float = 0  # of the latent monthly log-odds shift
    customer_count: int = 0  # returning customers, each with a latent log-odds shift
    costs: tuple[float, ...] = (15,)
    log_margin_std: float = 0
    sampling_rate: float = 1  # fraction of the history's cases in the table
    negative_sampling_rate: float = 1  # fraction of the history's negatives in the table
    mean_log_odds: float = -2
    log_volume_std: float = 0  # of the number of cases per period
    expects_refusal: bool = False  # the build raises InputError

    def simulate_cases(
        self, period_count: int, rng: np.random.Generator, sampling_rate: float = 1
    ) -> pd.DataFrame:
        factors = rng.lognormal(-(self.log_volume_std**2) / 2, self.log_volume_std, period_count)
        period_ids = np.repeat(
            np.arange(period_count), np.round(sampling_rate * self.volume * factors).astype(int)
        )
        year = period_ids / {"day": 365, "week": 52, "month": 12}[self.period]
        log_odds = rng.normal(
            self.mean_log_odds, 1.2, len(period_ids)
        ) + self.seasonal_amplitude * np.sin(2 * np.pi * year)
        log_odds += 2 * (rng.random(period_count) < self.burst_probability)[period_ids]
        latent_effects = rng.normal(0, self.period_effect_std, int(12 * year[-1]) + 2)[
            (12 * year + 1e-6).astype(int)
        ]
        customer_count = max(1, self.customer_count * period_count // self.history_periods)
        customer = rng.integers(customer_count, size=len(period_ids))
        if self.customer_count:
            log_odds += rng.normal(0, 0.7, customer_count)[customer]
            latent_effects += rng.normal(0, 1, customer_count)[customer]
        probability = 1 / (1 + np.exp(-log_odds - latent_effects))
        columns = {
            "turn": period_ids,
            "customer": customer,
            "score": (1 / (1 + np.exp(-log_odds))).round(6),
            "probability": probability,
            "y": (rng.random(len(period_ids)) < probability) * 1,
            "cost": rng.choice(self.costs, len(period_ids)),
            "margin": 200
            * rng.lognormal(-(self.log_margin_std**2) / 2, self.log_margin_std, len(period_ids)),
        }
        return pd.DataFrame(columns)

    def build_config(self) -> dict[str, Any]:
        data = {"label": "y", "score": "score"} | ({"time": "date"} if self.dated else {})
        data |= {"weight": "weight"} if self.negative_sampling_rate < 1 else {}
        return {
            "data": data | ({"group": "customer"} if self.customer_count else {}),
            "prices": {"margin": "margin", "action_cost": "cost"},
            "volume": {
                "cases": self.volume,
                "period": self.period,
                "sampled": self.sampling_rate < 1,
            },
            "capacity": self.capacity,
        }


SCENARIOS = frozendict(
    {
        "Steady": Scenario(500, "month", 24, {"limit": 50}),
        "Steady, no limit": Scenario(500, "month", 24),
        "Seasonal": Scenario(500, "month", 24, {"limit": 50}, seasonal_amplitude=1.3),
        "Bursty": Scenario(100, "day", 240, {"limit": 5}, burst_probability=0.1),
        "Shocked each month": Scenario(500, "month", 24, {"limit": 50}, period_effect_std=0.4),
        "Shocked each month, daily limit": Scenario(
            40, "day", 365, {"limit": 4}, period_effect_std=0.4
        ),
        "Returning customers": Scenario(500, "month", 24, {"limit": 50}, customer_count=1500),
        "Returning customers, no dates": Scenario(
            500, "month", 24, {"limit": 50}, False, customer_count=1500
        ),
        "One of ten, no dates": Scenario(10, "day", 600, {"limit": 1}, dated=False),
        "Uneven weeks": Scenario(150, "week", 70, {"limit": 20}, log_volume_std=0.6),
        "A tenth of a seasonal year": Scenario(
            200, "day", 730, {"limit": 10}, seasonal_amplitude=1, sampling_rate=0.1
        ),
        "24 rows for the actions": Scenario(
            50_000, "month", 1, {"limit": 200}, False, sampling_rate=0.12
        ),
        "Costs by case, no dates": Scenario(
            2000, "month", 4, {"budget": 3000}, False, costs=(5, 50)
        ),
        "Costs by case, small budget": Scenario(
            40, "day", 200, {"budget": 70}, False, costs=(5, 50)
        ),
        "Costs and margins by case, seasonal": Scenario(
            400,
            "month",
            24,
            {"budget": 900},
            seasonal_amplitude=1.3,
            costs=(5, 20, 50),
            log_margin_std=0.7,
        ),
        "Bursty, with a fifth of the negatives": Scenario(
            150,
            "day",
            300,
            {"limit": 6},
            burst_probability=0.1,
            negative_sampling_rate=0.2,
            mean_log_odds=-3.5,
        ),
        "A twentieth of uneven, bursty days": Scenario(
            300,
            "day",
            400,
            {"limit": 5},
            burst_probability=0.15,
            log_volume_std=0.5,
            sampling_rate=0.05,
        ),
        "Seasonal, with a twentieth of the negatives": Scenario(
            600,
            "day",
            730,
            {"limit": 12},
            seasonal_amplitude=1,
            negative_sampling_rate=0.05,
            mean_log_odds=-4,
        ),
        "One sampled row a day, bursty": Scenario(
            300,
            "day",
            730,
            {"limit": 5},
            burst_probability=0.15,
            sampling_rate=1 / 300,
            expects_refusal=True,
        ),
        "Three sampled rows a day, bursty": Scenario(
            300, "day", 730, {"limit": 5}, burst_probability=0.15, sampling_rate=0.01
        ),
        "Rare outcome, 16 rows for the actions": Scenario(
            50_000, "month", 1, {"limit": 200}, False, sampling_rate=0.08, mean_log_odds=-4.5
        ),
        "Rare outcome, 4 rows for the actions": Scenario(
            50_000, "month", 1, {"limit": 200}, False, sampling_rate=0.02, mean_log_odds=-4.5
        ),
    }
)


def run_trial(scenario: Scenario, rng: np.random.Generator, directory: Path) -> tuple[float, ...]:
    """Return the forecast, its interval bounds and the realized gain, per period."""
    history = scenario.simulate_cases(scenario.history_periods, rng, scenario.sampling_rate)
    if scenario.negative_sampling_rate < 1:
        history = history[
            (history.y == 1) | (rng.random(len(history)) < scenario.negative_sampling_rate)
        ]
        history = history.assign(
            weight=np.where(history.y == 1, 1, 1 / scenario.negative_sampling_rate)
        )
    days = pd.date_range(
        "2024-01-01", periods=scenario.history_periods, freq=FREQUENCIES[scenario.period]
    )
    report = cutline.analyze(scenario.build_config(), table=history.assign(date=days[history.turn]))
    report.save(directory, formats=[])
    forecast = report.results["recommendation"]["savings"]["versus_nobody"]["per_period"]
    year = (
        {"day": 365, "week": 52, "month": 12}[scenario.period] if scenario.seasonal_amplitude else 1
    )
    period_count = max(1, INFERENCE_ROW_COUNT // scenario.volume // year) * year
    future = scenario.simulate_cases(period_count, rng)
    margin, cost = future.margin.to_numpy(), future.cost.to_numpy()
    listing = assign_list_actions(
        load_decision(directory / "decision.json"),
        future.score.to_numpy(),
        Prices.from_margin(margin=margin, action_cost=cost),
        Periods(future.turn.to_numpy(), np.ones(period_count)),
    )
    earned = float(listing.acted @ (margin * future.probability.to_numpy() - cost)) / period_count
    return forecast["total"], forecast["low"], forecast["high"], earned


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="substrings of scenario names")
    options, failed = parser.parse_args(), False
    print("| World | Promise against earned | Range holds it | Half its width |\n|---|--:|--:|--:|")
    for scenario_index, (name, scenario) in enumerate(SCENARIOS.items()):
        if not any(substring in name for substring in options.only):
            continue
        rng = np.random.default_rng([options.seed, scenario_index])
        with tempfile.TemporaryDirectory() as directory:
            try:
                results = [run_trial(scenario, rng, Path(directory)) for _ in range(options.trials)]
            except cutline.InputError:
                if not scenario.expects_refusal:
                    raise
                print(f"| {name} | refused | | |", flush=True)
                continue
        forecasts, low, high, earned = np.array(results).T
        errors = (forecasts - earned) / earned.mean()
        bias, standard_error = errors.mean(), errors.std() / np.sqrt(len(errors))
        coverage, half_width = np.mean((low <= earned) & (earned <= high)), np.mean(high - low) / 2
        failed |= abs(bias) > 0.03 + 2 * standard_error or coverage < 0.9 - 2 * np.sqrt(
            0.09 / len(errors)
        )
        cells = (
            name,
            f"{bias:+.1%} ± {standard_error:.1%}",
            f"{coverage:.0%}",
            f"{half_width / earned.mean():.0%}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()
