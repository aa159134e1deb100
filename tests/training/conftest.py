from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cutline.config.load import load_settings
from cutline.io.load import load_dataset
from cutline.training import classification
from cutline.training.resources import Resources
from cutline.training.splits import assign_splits


@pytest.fixture
def table():
    """Simulated sales, with missing values in a numeric and a categorical column."""
    rng, rows = np.random.default_rng(1), 400
    amount, city = rng.gamma(2, 50, rows), rng.choice(["Cusco", "Lima", "Piura"], rows)
    probability = 1 / (1 + np.exp(1.5 - amount / 100 - (city == "Lima")))
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(rows) < 0.1, np.nan, amount),
            "units": rng.integers(1, 9, rows),
            "city": pd.Series(city).mask(rng.random(rows) < 0.1),
            "bought": (rng.random(rows) < probability).astype(int),
        }
    )


@pytest.fixture
def prepare_training():
    def prepare_training(table, data=None, **sections):
        prices = {"false_positive": 10, "false_negative": 50}
        sections["model"] = {"kind": "logistic", **sections.get("model", {})}
        settings = load_settings(
            {"data": {"label": "bought", **(data or {})}, "prices": prices, **sections}
        )
        dataset = load_dataset(settings, table)
        splits, checks = assign_splits(settings, dataset)
        return SimpleNamespace(
            settings=settings,
            dataset=dataset,
            parts=splits,
            checks=checks,
            train=lambda **resources: classification.train_classifier(
                settings, dataset, splits, Resources(**{"jobs": 1, **resources})
            ),
        )

    return prepare_training


@pytest.fixture
def fit_calls(monkeypatch):
    """A list with one entry per `fit_fold` call in this process."""
    calls, fit_fold = [], classification.fit_fold
    monkeypatch.setattr(
        classification, "fit_fold", lambda *a, **k: calls.append(1) or fit_fold(*a, **k)
    )
    return calls
