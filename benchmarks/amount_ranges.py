"""Coverage of the 95% intervals for heavy-tailed amounts that are zero in 99% of the rows.

    python benchmarks/amount_ranges.py --trials 80

Each trial cross-fits a policy on a simulated table with supplied scores, and compares its intervals
with the true average effect and with the true expected gain of its policy.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from cutline.analysis.diagnostics.treatment_effect import estimate_treatment_effect
from cutline.analysis.evaluation.baselines import estimate_savings, evaluate_baselines

from cutline.config.load import load_settings
from cutline.io.load import load_dataset
from cutline.pipelines.build.scoring import prepare_inputs, score_dataset
from cutline.training.resources import Resources

MARGIN, ACTION_COST, VOLUME = 0.4, 0.3, 10_000
MEAN_PURCHASE, PURCHASE_RATE = 100, 0.01
SCORE_LEVELS = np.linspace(0.1, 1.9, 10)  # multiples of the mean effect, equally frequent


@dataclass(frozen=True)
class Configuration:
    sigma: float  # of the logarithm of a purchase
    is_experiment: bool = True
    row_count: int = 10_000

    def simulate_table(self, seed: int) -> pd.DataFrame:
        """Return rows whose score is their true effect, or their expected amount."""
        rng, size = np.random.default_rng(seed), self.row_count
        scores, treated = rng.choice(SCORE_LEVELS, size), rng.random(size) < 0.5
        rates = PURCHASE_RATE * (0.5 + scores * treated if self.is_experiment else scores)
        amounts = MEAN_PURCHASE * rng.lognormal(-(self.sigma**2) / 2, self.sigma, size)
        columns = {
            "id": np.arange(size),
            "score": scores,
            "y": amounts * (rng.random(size) < rates),
        }
        return pd.DataFrame(columns | ({"arm": treated} if self.is_experiment else {}))

    def build_config(self) -> dict[str, dict[str, object]]:
        experiment: dict[str, object] = {"column": "arm", "treated": True, "control": False}
        return {
            "data": {"id": "id", "label": "y", "label_type": "continuous", "score": "score"},
            "prices": {"margin": MARGIN, "action_cost": ACTION_COST},
            "volume": {"cases": VOLUME},
            **({"experiment": experiment} if self.is_experiment else {}),
        }


CONFIGURATIONS = frozendict(
    {
        "experiment, sigma 1": Configuration(1),
        "experiment, sigma 2": Configuration(2),
        "predicted amounts, sigma 1": Configuration(1, is_experiment=False),
        "predicted amounts, sigma 2": Configuration(2, is_experiment=False),
    }
)


def run_trial(configuration: Configuration, seed: int) -> tuple[float, float]:
    """Return whether the effect and gain intervals cover. NaN means no experiment, or no action."""
    settings = load_settings(configuration.build_config())
    inputs = prepare_inputs(settings, load_dataset(settings, configuration.simulate_table(seed)))
    scored = score_dataset(inputs, Resources(jobs=1))
    [[policy]] = scored.generate_policies([scored.pricing.prices])
    baselines = evaluate_baselines(policy.test_curve, probabilities=False)
    savings = estimate_savings(policy.test, baselines, scored.pricing.volume)
    is_flagged = policy.policy.min_priority <= SCORE_LEVELS
    true_gain = VOLUME * np.mean(is_flagged * (MARGIN * SCORE_LEVELS - ACTION_COST))
    gain = savings.versus_nobody.for_period
    covers_gain = float(gain.low <= true_gain <= gain.high) if is_flagged.any() else np.nan
    if not scored.experiment:
        return np.nan, covers_gain
    effect = estimate_treatment_effect(policy, savings, scored.experiment.all_cases, None)
    return (
        float(effect.average_effect.low <= SCORE_LEVELS.mean() <= effect.average_effect.high),
        covers_gain,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=80)
    options, failed = parser.parse_args(), False
    print("| Table | Effect held | Gain held |\n|---|--:|--:|")
    for name, configuration in CONFIGURATIONS.items():
        trials = [run_trial(configuration, seed) for seed in range(options.trials)]
        effect, gain = pd.DataFrame(trials, dtype=float).mean()
        print(f"| {name} | {effect:.0%} | {gain:.0%} |".replace("nan%", ""), flush=True)
        failed |= np.nanmin([effect, gain]) < 0.9 - 0.5 / np.sqrt(options.trials)
    raise SystemExit(int(failed))
