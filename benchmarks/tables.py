"""Simulated tables for the speed benchmark: python tables.py KIND ROWS SEED FILE"""

import sys

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv


def simulate_scores(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    log_odds = rng.normal(rng.uniform(-2.5, -1), 1.5, rows)
    label = rng.logistic(size=rows) < log_odds
    return pd.DataFrame({"score": 1 / (1 + np.exp(-1.2 * log_odds)), "label": label.astype(int)})


def simulate_customers(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return scores with an amount, a segment and a buyer id that occurs about four times."""
    return simulate_scores(rows, rng).assign(
        amount=rng.lognormal(5, 1, rows).round(2),
        region=rng.choice(list("ABCDEF"), rows),
        buyer=rng.integers(0, rows // 4, rows),
    )


def simulate_identified_cases(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return customers with a case id, which joins outcomes to a work list."""
    return simulate_customers(rows, rng).assign(case=[f"C{number}" for number in range(rows)])


def simulate_dated_cases(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return customers with dates over two years."""
    days = np.sort(rng.integers(0, 730, rows)).astype("timedelta64[D]") + np.datetime64(
        "2024-01-01"
    )
    return simulate_customers(rows, rng).assign(date=days.astype(str))


def simulate_competing_scores(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return customers with the scores of fifty models of varying noise."""
    table = simulate_customers(rows, rng)
    log_odds = np.log(table.score / (1 - table.score)).to_numpy()
    noisy = log_odds + rng.uniform(0.3, 1.5, (50, 1)) * rng.normal(size=(50, rows))
    return table.assign(
        **{f"m{n}": 1 / (1 + np.exp(-model_log_odds)) for n, model_log_odds in enumerate(noisy)}
    )


def simulate_features(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return 14 numeric columns, two with missing values, and 6 categorical columns."""
    numbers, levels = (
        rng.normal(size=(14, rows)),
        rng.integers(0, [[3], [4], [6], [8], [12], [25]], (6, rows)),
    )
    log_odds = rng.normal(0, 0.3, 14) @ numbers + rng.normal(0, 0.4, 25)[levels].sum(axis=0) - 1.5
    numbers[:2][rng.random((2, rows)) < 0.05] = np.nan
    names = np.array([f"kind {letter}" for letter in "abcdefghijklmnopqrstuvwxy"])
    columns = {f"x{n}": (10 * column).round(2) for n, column in enumerate(numbers)}
    columns |= {f"c{n}": names[column] for n, column in enumerate(levels)}
    return pd.DataFrame({**columns, "label": (rng.logistic(size=rows) < log_odds).astype(int)})


def simulate_experiment(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return features with a randomized offer that converts 10% of the rows with x2 > 0."""
    table, offered = simulate_features(rows, rng), rng.random(rows) < 0.5
    converted = offered & (table.x2 > 0) & (rng.random(rows) < 0.1)
    return table.assign(label=table.label | converted, arm=np.where(offered, "offer", "none"))


def simulate_arms(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return features with two randomized offers, each of which converts its own subgroup."""
    table, arm = simulate_features(rows, rng), rng.choice(["none", "email", "call"], rows)
    is_receptive = ((table.x2 > 0) & (arm == "email")) | ((table.x3 > 0) & (arm == "call"))
    return table.assign(label=table.label | (is_receptive & (rng.random(rows) < 0.2)), arm=arm)


def simulate_revenue(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return predicted amounts, with a label that is an amount and mostly zero."""
    table = simulate_customers(rows, rng)
    return table.assign(label=table.label * table.amount, score=200 * table.score)


def simulate_history(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return features with a case id, and dates over two years."""
    return simulate_features(rows, rng).assign(
        date=simulate_dated_cases(rows, rng).date, case=[f"C{number}" for number in range(rows)]
    )


if __name__ == "__main__":
    kind, rows, seed, file = sys.argv[1:]
    simulators = {
        "scores": simulate_scores,
        "named": simulate_identified_cases,
        "dated": simulate_dated_cases,
        "rivals": simulate_competing_scores,
        "raw": simulate_features,
        "trial": simulate_experiment,
        "arms": simulate_arms,
        "revenue": simulate_revenue,
        "history": simulate_history,
    }
    table = simulators[kind](int(rows), np.random.default_rng(int(seed)))
    if file.endswith(".xlsx"):
        table.to_excel(file, index=False, engine="xlsxwriter")
    else:
        csv.write_csv(pa.Table.from_pandas(table), file)
