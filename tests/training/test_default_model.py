import numpy as np
import pandas as pd
import pytest
from cutline.analysis.arrays import Split
from cutline.analysis.diagnostics.feature_importance import detect_feature_direction
from sklearn.datasets import load_breast_cancer

import cutline
from cutline.config.load import load_settings
from cutline.errors import InputError
from cutline.io.inference_data import load_inference_data
from cutline.training import score_cache
from cutline.training.classification import TrainingJob
from cutline.training.model_builder import ModelBuilder
from cutline.training.prediction import predict_scores
from cutline.training.resources import Resources

PRICES = {"false_positive": 10, "false_negative": 30}


def simulate_table(log_odds, size=2500):
    rng = np.random.default_rng(3)
    table = pd.DataFrame({name: rng.normal(size=size) for name in ("a", "b", "noise")})
    table["plan"] = rng.choice(["Basic", "Plus", "Max"], size)
    return table.assign(y=(rng.logistic(size=size) < log_odds(table)) * 1)


def analyze_table(table, data=None, **overrides):
    config = {"data": {"label": "y", **(data or {})}, "prices": PRICES, **overrides}
    return cutline.analyze(
        {key: item for key, item in config.items() if item}, table, jobs=1
    ).results


@pytest.mark.parametrize(
    ("overrides", "kind"),
    [
        ({}, "auto"),
        ({"model": {"params": {"C": 2}}}, "logistic"),
        ({"ablation": {}}, "logistic"),
        ({"ablation": {}, "model": {"kind": "Auto"}}, "auto"),
    ],
)
def test_default_model_kind_depends_on_config(overrides, kind):
    assert (
        load_settings({"data": {"label": "y"}, "prices": PRICES, **overrides}).estimator_kind
        == kind
    )


def test_linear_signal_selects_logistic_regression():
    table = simulate_table(lambda t: 1.5 * t.a - t.b - 1)
    contest = analyze_table(table, split={"test_share": 0.25})["contest"]
    assert contest["shares"]["logistic"] == 1 and contest["versus_logistic"] is None


def test_cross_fitted_blend_claims_no_gain_on_linear_signal():
    table = simulate_table(lambda t: 1.5 * t.a - t.b - 1)
    gain = analyze_table(table)["contest"]["versus_logistic"]
    assert gain is None or gain["low"] <= 0 <= gain["high"]


def test_nonlinear_signal_reported_in_gain_and_drivers():
    table = simulate_table(lambda t: 1.3 * t.a**2 - t.b + 1.5 * (t.plan == "Max") - 3)
    blended, baseline = analyze_table(table), analyze_table(table, model={"kind": "logistic"})
    gains = [
        item["recommendation"]["savings"]["versus_nobody"]["total"] for item in (blended, baseline)
    ]
    gain_difference = blended["contest"]["versus_logistic"]
    assert (
        gain_difference["total"] == pytest.approx(gains[0] - gains[1])
        and gain_difference["low"] > 0
    )
    assert "contest" not in baseline
    drivers = [(item["column"], item["raised_by"], item["category"]) for item in blended["drivers"]]
    assert drivers[:3] == [("a", "ends", None), ("b", "low", None), ("plan", "category", "Max")]
    assert blended["drivers"][2]["low"] > 0 >= blended["drivers"][3]["low"]


def test_blend_weights_and_drivers_independent_of_test_labels():
    table = simulate_table(lambda t: t.a * t.b + t.a - 1, 1200).assign(
        part=["train", "train", "test"] * 400
    )
    other = table.assign(y=table.y.where(table.part == "train", table.y[::-1].to_numpy()))
    first, second = (analyze_table(item, {"split": "part"}) for item in (table, other))
    assert first["contest"]["shares"] == second["contest"]["shares"]
    assert first["drivers"] == second["drivers"]


@pytest.mark.parametrize("overrides", [{}, {"volume": {"cases": 500}, "capacity": {"limit": 20}}])
def test_subsampled_driver_value_matches_full_table(monkeypatch, tmp_path, overrides):
    table, model = simulate_table(lambda t: 2 * t.a - 4, 12_000), {"kind": "logistic"}
    full_driver = analyze_table(table, model=model, **overrides)["drivers"][0]
    monkeypatch.setenv("CUTLINE_CACHE", str(tmp_path))
    monkeypatch.setattr("cutline.analysis.estimators.permutation.MAX_ROWS", 3000)
    sampled = analyze_table(table, model=model, **overrides)["drivers"][0]
    assert (
        sampled["total"] == pytest.approx(full_driver["total"], rel=0.15) and sampled != full_driver
    )


@pytest.mark.parametrize(
    ("lift", "pattern"),
    [
        (lambda x: x, "high"),
        (lambda x: -1.0 * (x > 0.5), "low"),
        (lambda x: -(x**2), "middle"),
        (lambda x: np.sin(8 * x), "mixed"),
        (lambda x: 3.0 * np.isnan(x), "blank"),
    ],
)
def test_driver_direction_pattern(lift, pattern):
    values = np.append(np.linspace(-1, 1, 500), [np.nan] * 20)
    assert (
        detect_feature_direction(values, 5 + np.nan_to_num(lift(values)), np.full(520, 5.0)).pattern
        == pattern
    )


@pytest.mark.parametrize("overrides", [{}, {"prices": None, "ablation": {"seeds": [0]}}])
def test_joint_leakage_rejected(overrides):
    table = simulate_table(lambda t: t.b, 800)
    table = table.assign(billed=table.a, paid=table.a - 0.5 * table.y).drop(columns="a")
    with pytest.raises(
        InputError, match=r'"(billed|paid)".*"(billed|paid)" together give.*data\.drop'
    ) as error_info:
        analyze_table(table, **overrides)
    assert set(error_info.value.problems) == {"billed", "paid"}
    checks = analyze_table(table, {"features": ["billed", "paid"]}, **overrides)["checks"]
    assert overrides or [
        item["serious"] for item in checks if item["code"] == "listed_unerring"
    ] == [True]


def test_high_auc_without_leakage_accepted():
    table = load_breast_cancer(as_frame=True).frame.rename(columns={"target": "y"})
    assert analyze_table(table, model={"kind": "logistic"})["model"]["roc_auc"] > 0.98


@pytest.mark.parametrize("kind", ["auto", "logistic", "random_forest", "gradient_boosting"])
def test_serialized_model_matches_refit(prepare_training, fit_calls, kind):
    table = simulate_table(lambda t: 2 * t.a * t.b + t.a**2 - 1, 600).rename(
        columns={"y": "bought"}
    )
    setup = prepare_training(table.assign(b=table.b.mask(table.noise > 1.5)), model={"kind": kind})
    tested = setup.parts == Split.TEST
    expected = setup.train().scores[tested].tolist()
    cases = table.assign(b=setup.dataset.features.b)[tested]
    inference_data = load_inference_data(setup.settings, cases, setup.dataset)
    arguments = setup.settings, setup.dataset, setup.parts, inference_data, Resources(jobs=1)
    fit_calls.clear()
    assert predict_scores(*arguments).tolist() == expected and not fit_calls
    score_cache.MEMORY_CACHE.clear()
    assert predict_scores(*arguments).tolist() == expected and fit_calls


@pytest.mark.parametrize("validation", ["out_of_fold", "holdout"])
def test_test_scores_need_one_fit_on_cache_miss(prepare_training, fit_calls, validation):
    table = simulate_table(lambda t: t.a - 1, 400).rename(columns={"y": "bought"})
    setup = prepare_training(
        table, model={"kind": "random_forest"}, split={"validation": validation}
    )
    expected = setup.train().scores[setup.parts == Split.TEST].tolist()
    score_cache.MEMORY_CACHE.clear()
    fit_calls.clear()
    job = TrainingJob(ModelBuilder(setup.settings, setup.dataset), setup.parts, Resources(jobs=1))
    assert (
        job.get_test_scores().tolist() == job.get_test_scores().tolist() == expected
        and len(fit_calls) == 1
    )


def test_weighted_boosting_matches_unweighted_auc():
    table = simulate_table(lambda t: 3 * t.a * t.b, 2000)
    baseline = analyze_table(table)["model"]["roc_auc"]
    weighted = analyze_table(
        table.assign(w=1 + table.index % 2), data={"label": "y", "weight": "w"}
    )
    assert weighted["model"]["roc_auc"] == pytest.approx(baseline, abs=0.02) and baseline > 0.8
