import numpy as np
import pandas as pd
import pytest
from cutline.analysis.estimators import encoding
from sklearn.linear_model import LogisticRegression

import cutline
from cutline.training import model_builder


@pytest.fixture
def measure_interaction_gain():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))
    table["y"] = rng.logistic(size=400) < 2 * table.a * table.b

    def measure_gain(kind):
        ideas = {"seeds": [0], "folds": 2, "ideas": [{"id": "A", "interactions": "all"}]}
        config = {"data": {"label": "y"}, "model": {"kind": kind}, "ablation": ideas}
        return cutline.analyze(config, table, jobs=1).results["ablation"]["registry"][0]["mean"]

    return measure_gain


def test_float32_interactions_match_float64_gain(measure_interaction_gain, monkeypatch, tmp_path):
    expected, fit_dtypes, fit = measure_interaction_gain("logistic"), set(), LogisticRegression.fit

    def record_fit(model, matrix, labels):
        fit_dtypes.add((matrix.shape[1], fit(model, matrix, labels).coef_.dtype.name))

    monkeypatch.setenv("CUTLINE_CACHE", str(tmp_path))
    monkeypatch.setattr(encoding, "MAX_DENSE_CELLS", 100)
    monkeypatch.setattr(LogisticRegression, "fit", record_fit)
    assert measure_interaction_gain("logistic") == pytest.approx(expected, abs=1e-3)
    assert fit_dtypes == {(4, "float64"), (10, "float32")}


def test_merged_missing_indicators_give_same_logistic_scores(monkeypatch):
    rng = np.random.default_rng(0)
    table = {name: rng.normal(size=300) for name in "abc"}
    table["a"][:40] = np.nan
    labels = rng.logistic(size=300) < table["b"] + 2 * np.isnan(table["a"])
    terms, rows = [("a",), ("b",), ("a", "b"), ("a", "c")], np.arange(300)

    def fit_scores():
        matrix = encoding.fit_encoder(table, terms, rows, min_sparse_cells=0).build_matrix(rows)
        return matrix.shape[1], LogisticRegression(tol=1e-9).fit(matrix, labels).predict_proba(
            matrix
        )

    full_width, expected = fit_scores()
    monkeypatch.setattr(encoding, "MAX_DENSE_CELLS", 100)
    width, scores = fit_scores()
    assert (full_width, width) == (7, 5)
    assert scores == pytest.approx(expected, abs=1e-5)


def test_interaction_memory_limit_depends_on_model_kind(measure_interaction_gain, monkeypatch):
    monkeypatch.setattr(model_builder, "MAX_INTERACTION_CELLS", 6 * 400)
    assert measure_interaction_gain("logistic") > 0.1
    with pytest.raises(cutline.InputError, match="6 interactions of 400 rows would not fit"):
        measure_interaction_gain("gradient_boosting")
