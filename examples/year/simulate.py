"""Generator of the simulated monthly tables cases-MM.csv and outcomes-MM.csv.

The outcomes depend on the actions, so they are valid for lists ranked with `HOLDOUT_SHARE`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import cutline

OUTPUT_DIRECTORY = Path(__file__).parent
HOLDOUT_SHARE = 0.2
SUBSCRIBER_COUNT = 600
SUCCESS_RATES = (0.5,) * 6 + (0.25,) * 6  # by month


def write_monthly_tables(seed: int = 0) -> None:
    """Simulate subscribers with the risk of churn.csv. New subscribers replace those who leave."""
    rng, report = np.random.default_rng(seed), cutline.analyze(OUTPUT_DIRECTORY / "report.toml")
    numbers = np.arange(SUBSCRIBER_COUNT)
    for month, success_rate in enumerate(SUCCESS_RATES, 1):
        risk = rng.normal(-2.1, 1.3, SUBSCRIBER_COUNT)
        scores = 1 / (1 + np.exp(-risk - rng.normal(0, 0.2, SUBSCRIBER_COUNT)))
        cases = pd.DataFrame({"subscriber": [f"M{number}" for number in numbers]})
        cases["new_model"] = scores.round(3)
        work_list = report.rank(cases, holdout=HOLDOUT_SHARE)
        acted = cases.subscriber.isin(work_list.subscriber[work_list.act == "yes"])
        probability = 1 / (1 + np.exp(-risk - rng.normal(0, 0.4, SUBSCRIBER_COUNT)))
        left = rng.random(SUBSCRIBER_COUNT) < probability * (1 - success_rate * acted.to_numpy())
        outcomes = cases[["subscriber"]].assign(left=left.astype(int))
        for name, table in (("cases", cases), ("outcomes", outcomes)):
            path = OUTPUT_DIRECTORY / f"{name}-{month:02d}.csv"
            table.to_csv(path, index=False, lineterminator="\n")
        numbers = np.append(numbers[~left], numbers.max() + 1 + np.arange(left.sum()))


if __name__ == "__main__":
    write_monthly_tables()
