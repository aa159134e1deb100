"""The `predict` command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

DATA = '[data]\npath = "train.csv"\nlabel = "late"\n'
LOGISTIC = DATA + '[model]\nkind = "logistic"\n'
IDEA = '[[ablation.ideas]]\nid = "product"\ninteractions = [["a", "b"]]\n'
STUDY = "[ablation]\nseeds = [1, 2, 3]\n" + IDEA


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 2)).round(3), columns=["a", "b"])
    table["late"] = (table.a + 2 * table.a * table.b + rng.logistic(size=600) > 0).astype(int)
    table.to_csv("train.csv", index=False)
    keys = [f"{row:04d}" for row in range(600, 0, -1)]
    table.drop(columns="late").assign(key=keys).to_csv("new.csv", index=False)
    return table


def run_predict(cli, config, *arguments):
    Path("report.toml").write_text(config, encoding="utf-8")
    return cli("predict", "new.csv", "--to", "submission.csv", "--jobs", 1, *arguments)


@pytest.mark.parametrize("has_study", [True, False])
def test_scores_equal_shipped_model_fitted_on_all_rows(has_study, table, cli):
    result = run_predict(cli, LOGISTIC + STUDY * has_study, "--id", "key")
    assert result.status == 0, result.err
    assert ("product" in result.out) == has_study
    submission = pd.read_csv("submission.csv", dtype={"key": str})
    assert list(submission) == ["key", "late"]
    assert submission.key.tolist() == [f"{row:04d}" for row in range(600, 0, -1)]
    features = table[["a", "b"]].assign(c=table.a * table.b * has_study)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(features, table.late)
    np.testing.assert_allclose(submission.late, model.predict_proba(features)[:, 1], atol=1e-4)


def test_default_model_scores_duplicate_rows_without_id(table, cli):
    pd.concat([table, table[:50]]).drop(columns="late").to_csv("new.csv", index=False)
    assert run_predict(cli, DATA + "[split]\nfolds = 2\n").status == 0
    submission = pd.read_csv("submission.csv")
    assert submission.row.tolist() == list(range(1, 651))
    assert roc_auc_score(table.late, submission.late[:600]) > 0.8


@pytest.mark.parametrize(
    ("config", "arguments", "expected"),
    [
        (LOGISTIC, ["--id", "order"], '"order"'),
        (LOGISTIC, ["--to", "train.csv"], "train.csv"),
        (DATA + 'score = "a"\n', [], "data.score"),
    ],
)
def test_invalid_request_writes_nothing(config, arguments, expected, table, cli):
    result = run_predict(cli, config, *arguments)
    assert result.status == 2 and expected in result.err
    assert not Path("submission.csv").exists()
    assert pd.read_csv("train.csv").equals(table)
