import shutil

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.arrays import Split
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import cutline
from cutline.config.load import load_settings
from cutline.io.inference_data import load_inference_data
from cutline.io.load import load_dataset
from cutline.training import model_file
from cutline.training.classification import train_classifier
from cutline.training.model_codec import decode_model, encode_model
from cutline.training.prediction import create_final_model
from cutline.training.resources import Resources
from cutline.training.score_cache import MEMORY_CACHE


def create_pipeline(classifier, transformer=None):
    columns = make_column_transformer(
        (transformer or StandardScaler(), ["arrears", "usage"]),
        (OneHotEncoder(handle_unknown="ignore"), ["plan"]),
    )
    return make_pipeline(columns, classifier)


def save_and_load(report, directory):
    report.save(directory, [])
    MEMORY_CACHE.clear()
    return cutline.load(directory)


@pytest.mark.parametrize("kind", ["auto", "gradient_boosting"])
def test_saved_model_reproduces_fitted_scores(simulate_customers, kind):
    table = simulate_customers(1, 1200)
    table["joined"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(table.index * 7 % 400, "D")
    table.loc[::9, "usage"], table.loc[::11, "plan"] = np.nan, None
    ideas = [
        {"id": "A", "derived": {"total": "arrears + usage"}},
        {"id": "B", "interactions": [["plan", "sex"], ["plan", "usage"]]},
    ]

    settings = load_settings(
        {
            "data": {"label": "y"},
            "model": {"kind": kind, "base": "best"},
            "ablation": {"ideas": ideas, "bases": {"best": ["A", "B"]}},
        }
    )
    dataset = load_dataset(settings, table)
    splits = np.resize(np.int8([Split.TRAIN, Split.TRAIN, Split.VALIDATION, Split.TEST]), 1200)
    trained = train_classifier(settings, dataset, splits, Resources(jobs=1))
    model = decode_model(encode_model(create_final_model(settings, dataset, trained.estimator)))
    is_test = splits == Split.TEST
    cases = load_inference_data(settings, table[is_test], None, schema=model.schema)
    assert model.predict_scores(cases) == pytest.approx(trained.scores[is_test], abs=1e-12)


def test_loaded_report_ranks_checks_and_predicts(train_report, simulate_customers, tmp_path):
    report, cases = train_report(), simulate_customers(2, 200)
    cases.loc[:3, "arrears"], cases.loc[2:5, "plan"] = np.nan, "Unseen"
    loaded, expected = save_and_load(report, tmp_path), report.rank(cases)
    pd.testing.assert_frame_equal(loaded.rank(cases), expected)
    assert loaded.results == report.results
    assert loaded.check(cases).stale == report.check(cases).stale
    estimator = clone(loaded.to_estimator())
    acted = (expected.sort_values("row").act == "yes").astype(int).tolist()
    assert is_classifier(estimator) and estimator.predict(cases).tolist() == acted
    assert estimator.predict(cases.iloc[[7, 8, 7]]).tolist() == [acted[7], acted[8], acted[7]]
    assert estimator.predict_proba(cases)[:, 1].mean() == pytest.approx(cases.y.mean(), abs=0.1)
    assert b"K1-" not in (tmp_path / "model.npz").read_bytes()


def test_rank_command_needs_only_decision_and_model(
    train_report, simulate_customers, tmp_path, monkeypatch, cli
):
    train_report(model={"kind": "logistic"}).save(tmp_path / "output", [])
    monkeypatch.chdir(tmp_path)
    simulate_customers(2, 200).to_csv("new.csv", index=False)
    assert cli("rank", "new.csv", "--to", "list.csv", "--reasons", "2").status == 0
    assert {"decided_by", "reason_1", "reason_2"} <= set(pd.read_csv("list.csv"))
    assert cli("check", "output/decision.json", "new.csv", "--list", "list.csv").status in (0, 3)
    train_report(simulate_customers(3, 600), model={"kind": "logistic"}).save("other", [])
    shutil.copy("other/model.npz", "output")
    process = cli("rank", "new.csv", "--to", "list.csv")
    assert (process.status, "another build" in process.err) == (2, True)


def test_uplift_model_saved(train_report, simulate_customers, tmp_path):
    table, cases = simulate_customers(1, 3000), simulate_customers(2, 200)
    rng = np.random.default_rng(0)
    table["arm"] = rng.choice(["mail", "none"], 3000)
    table["y"] = (rng.random(3000) < 0.1 + 0.6 * (table.arm == "mail") * (table.usage > 0)) * 1
    report = train_report(table, experiment={"column": "arm", "treated": "mail", "control": "none"})
    work_list = save_and_load(report, tmp_path).rank(cases, reasons=1).sort_values("row")
    assert ((work_list.act == "yes").to_numpy() == (cases.usage > 0)).mean() > 0.9
    assert work_list.reason_1.str.startswith("usage").mean() > 0.9


@pytest.mark.parametrize(
    "estimator",
    [create_pipeline(LogisticRegression()), HistGradientBoostingClassifier(max_iter=10)],
)
def test_sklearn_estimator_saved_with_stable_digest(
    train_report, simulate_customers, tmp_path, monkeypatch, estimator
):
    report, cases = train_report(estimator=estimator), simulate_customers(2, 200)
    pd.testing.assert_frame_equal(save_and_load(report, tmp_path).rank(cases), report.rank(cases))
    monkeypatch.setenv("CUTLINE_CACHE", str(tmp_path / "empty"))
    assert train_report(estimator=estimator).decision == report.decision
    monkeypatch.setattr(model_file, "version", lambda _: "99.0")
    with pytest.raises(cutline.InputError, match="Install scikit-learn=="):
        cutline.load(tmp_path).rank(cases)


@pytest.mark.parametrize(
    "estimator",
    [
        create_pipeline(KNeighborsClassifier(30)),
        create_pipeline(LogisticRegression(), FunctionTransformer(lambda frame: frame * 2)),
    ],
)
def test_estimator_with_rows_or_code_not_saved(
    train_report, simulate_customers, tmp_path, estimator
):
    report, cases = train_report(estimator=estimator), simulate_customers(2, 200)
    with pytest.raises(cutline.InputError, match="needs the config and the table"):
        save_and_load(report, tmp_path).rank(cases)
    assert not (tmp_path / "model.npz").exists()
    reasons = report.rank(cases, reasons=4).filter(like="reason_").stack()
    assert set(reasons[reasons != ""].str.split(" = ").str[0]) == {"arrears", "usage", "plan"}
