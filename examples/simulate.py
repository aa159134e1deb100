"""Generator of the simulated tables sales.csv, churn.csv, coupons.csv and loans.csv."""

from pathlib import Path

import numpy as np
import pandas as pd

OUTPUT_DIRECTORY = Path(__file__).parent


def simulate_sales(row_count: int = 3000, seed: int = 15) -> pd.DataFrame:
    """Return one year of sales opportunities for 900 customers, with missing values."""
    rng = np.random.default_rng(seed)
    customer = rng.integers(0, 900, row_count)
    cities = {"Lima": 0.2, "Arequipa": 0.0, "Trujillo": -0.1, "Cusco": -0.3, "Piura": -0.2}
    segments = {"Retail": -0.4, "Small business": 0.1, "Corporate": 0.7}
    channels = {"Web": -0.5, "Phone": 0.0, "Store": 0.2, "Referral": 1.0}
    unit_prices = {"Office": 60, "Furniture": 240, "Technology": 380, "Supplies": 25}
    table = pd.DataFrame(
        {
            "customer": [f"C{number:04d}" for number in customer],
            "date": np.datetime64("2026-01-01")
            + np.sort(rng.integers(0, 365, row_count)).astype("m8[D]"),
            "city": rng.choice(list(cities), 900, p=[0.44, 0.18, 0.15, 0.12, 0.11])[customer],
            "segment": rng.choice(list(segments), 900, p=[0.5, 0.32, 0.18])[customer],
            "channel": rng.choice(list(channels), row_count, p=[0.36, 0.3, 0.22, 0.12]),
            "category": rng.choice(list(unit_prices), row_count),
            "units": 1 + rng.poisson(4, row_count),
        }
    )
    price = table["category"].map(unit_prices) * rng.lognormal(0, 0.25, row_count)
    table["amount"] = (table["units"] * price).round(2)
    table["discount"] = rng.choice(
        [0, 0.05, 0.1, 0.15, 0.2], row_count, p=[0.4, 0.2, 0.2, 0.1, 0.1]
    )
    table["satisfaction"] = np.clip(rng.normal(3.6, 0.9, 900).round(), 1, 5)[customer]
    table["days_since_last_purchase"] = rng.exponential(110, row_count).round()
    log_odds = (
        0.3
        + table["city"].map(cities)
        + table["segment"].map(segments)
        + table["channel"].map(channels)
        + 4 * table["discount"]
        + 0.6 * (table["satisfaction"] - 3.6)
        - 0.005 * table["days_since_last_purchase"]
        - 0.001 * (price - 175)
        + rng.normal(0, 0.4, 900)[customer]
    )
    table["bought"] = np.where(rng.random(row_count) < 1 / (1 + np.exp(-log_odds)), "yes", "no")
    for column, share in (
        ("satisfaction", 0.08),
        ("days_since_last_purchase", 0.1),
        ("city", 0.02),
    ):
        table.loc[rng.random(row_count) < share, column] = None
    return table.astype({"satisfaction": "Int64", "days_since_last_purchase": "Int64"})


def simulate_churn(row_count: int = 6000, seed: int = 21) -> pd.DataFrame:
    """Return subscribers with a monthly fee, scored by two models and the current rule."""
    rng = np.random.default_rng(seed)
    fees = {"Basic": 18, "Plus": 40, "Family": 75, "Business": 160}
    plan = pd.Series(rng.choice(list(fees), row_count, p=[0.38, 0.32, 0.21, 0.09]))
    complaints, usage, latent_factor = rng.normal(size=(3, row_count))
    risk = -2.1 + 0.7 * complaints + 1.1 * usage
    return pd.DataFrame(
        {
            "subscriber": [f"S{number:05d}" for number in range(row_count)],
            "plan": plan,
            "monthly_fee": (plan.map(fees) * rng.lognormal(0, 0.2, row_count)).round(2),
            "new_model": (1 / (1 + np.exp(-risk - rng.normal(0, 0.2, row_count)))).round(4),
            "old_model": (
                1 / (1 + np.exp(-0.7 * risk + 0.5 - rng.normal(0, 0.7, row_count)))
            ).round(4),
            "complained": (complaints > 0.9).astype(int),
            "left": (rng.random(row_count) < 1 / (1 + np.exp(-risk - 0.4 * latent_factor))).astype(
                int
            ),
        }
    )


def simulate_coupons(row_count: int = 10_000, seed: int = 8) -> pd.DataFrame:
    """Return shoppers with a predicted order probability and both potential outcomes, which no real
    table has. The coupon affects only lapsed shoppers.
    """
    rng = np.random.default_rng(seed)
    orders, weeks = rng.poisson(rng.gamma(1.5, 3, row_count)), rng.integers(1, 40, row_count)
    newsletter = rng.random(row_count) < 0.5
    baseline_probability = 1 / (1 + np.exp(1.2 - 0.2 * orders + 0.02 * weeks))
    effect = (0.22 + 0.16 * newsletter) * (weeks > 22) * (1 - baseline_probability)
    uniform_draws = rng.random(row_count)
    return pd.DataFrame(
        {
            "shopper": [f"S{number:05d}" for number in range(row_count)],
            "orders_last_year": orders,
            "weeks_since_order": weeks,
            "newsletter": np.where(newsletter, "yes", "no"),
            "chance": baseline_probability.round(3),
            "without_coupon": (uniform_draws < baseline_probability).astype(int),
            "with_coupon": (uniform_draws < baseline_probability + effect).astype(int),
        }
    )


def simulate_loans(row_count: int = 16000, seed: int = 8) -> pd.DataFrame:
    """Return fully labeled loan applications, in which 40 more scorecard points halve the odds of
    default. Younger applicants have shorter credit histories, and so fewer points.
    """
    rng = np.random.default_rng(seed)
    age = (19 + rng.gamma(3, 7, row_count)).round().clip(max=80)
    points = (rng.normal(640, 70, row_count) + 1.5 * (np.minimum(age, 45) - 38)).round()
    odds = 2 ** ((520 - points) / 40) * 0.6
    table = pd.DataFrame(
        {
            "application": [f"A{number:05d}" for number in range(row_count)],
            "age": age.astype(int),
            "sex": rng.choice(["Female", "Male"], row_count),
            "channel": rng.choice(["Branch", "Online", "Broker"], row_count, p=[0.4, 0.4, 0.2]),
            "points": points.astype(int),
            "defaulted": (rng.random(row_count) < odds / (1 + odds)).astype(int),
        }
    )
    # The applicant's record, which the points summarize.
    risk = (640 - points) / 70 + rng.normal(0, 0.6, (3, row_count))
    return table.assign(
        missed_payments=np.floor(np.maximum(1.5 * risk[0], 0)).astype(int),
        credit_used=(1 / (1 + np.exp(0.4 - risk[1]))).round(2),
        years_employed=np.clip(np.exp(1.4 - 0.6 * risk[2]), 0, age - 17).astype(int),
    )


if __name__ == "__main__":
    simulate_sales().to_csv(OUTPUT_DIRECTORY / "sales.csv", index=False, lineterminator="\n")
    simulate_churn().to_csv(OUTPUT_DIRECTORY / "churn.csv", index=False, lineterminator="\n")
    simulate_coupons().to_csv(OUTPUT_DIRECTORY / "coupons.csv", index=False, lineterminator="\n")
    simulate_loans().to_csv(OUTPUT_DIRECTORY / "loans.csv", index=False, lineterminator="\n")
