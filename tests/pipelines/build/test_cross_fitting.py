"""Every row is evaluated by a model and a policy that were fitted without it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cutline
from cutline.config.load import load_settings
from cutline.io.load import load_dataset
from cutline.pipelines.build.constraints import select_feasible_policy
from cutline.pipelines.build.scoring import prepare_inputs, score_dataset
from cutline.training import cross_fitting
from cutline.training.resources import Resources

PRICES = {"margin": 100, "action_cost": 20}
EXPERIMENT = {"column": "arm", "treated": "offer", "control": "none"}
CROSS_FITTED = {"split": None}
LOGISTIC = {"model": {"kind": "logistic"}}
OBSERVED = {"threshold": {"method": "observed"}}


def simulate_features(row_count=1200, slope=1.4, seed=0):
    """Simulate a year of cases, in which the offer raises the outcome rate where `a` > 0."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 2)).round(4), columns=["a", "b"])
    table["p"] = (1 / (1 + np.exp(1.5 - slope * table.a - slope * (table.b > 1)))).round(5)
    table["arm"] = rng.choice(["offer", "none"], row_count)
    table["date"] = pd.date_range("2025-01-01", "2025-12-31", periods=row_count).normalize()
    effects = 0.35 * slope * (table.arm == "offer") * (table.a > 0)
    return table.assign(y=(rng.random(row_count) < table.p + effects) * 1)


def fit_policy(table, data, **tables):
    settings = load_settings({"data": {"label": "y", **data}, "prices": PRICES, **tables})
    inputs = prepare_inputs(settings, load_dataset(settings, table))
    scored = score_dataset(inputs, Resources(jobs=1))
    pricing = scored.pricing
    [policies] = scored.generate_policies([pricing.prices])
    policy = select_feasible_policy(policies, pricing.optimizer, pricing.capacity, settings.source)
    curve, actions = policy.test_curve, np.zeros(len(table))
    scores = actions.copy()
    actions[scored.row_sets[1]] = policy.test.flag_probabilities
    scores[scored.row_sets[1]] = curve.scores[curve.rank_index]
    return SimpleNamespace(scored=scored, actions=actions, scores=scores)


def shuffle_labels(table, rows):
    labels = table.y.to_numpy(copy=True)
    labels[rows] = np.random.default_rng(1).permutation(labels[rows])
    return table.assign(y=labels)


def get_net_gain(results):
    return results["recommendation"]["savings"]["versus_nobody"]["per_period"]


@pytest.mark.parametrize(
    ("data", "tables", "slope"),
    [
        ({"score": "p"}, {}, 1.4),
        ({"features": ["a", "b"]}, LOGISTIC | OBSERVED, 0.25),
    ],
    ids=["scores", "nested"],
)
def test_fold_assignments_independent_of_fold_labels(data, tables, slope):
    table = simulate_features(slope=slope)
    before = fit_policy(table, data, **tables)
    assert "score" in data or before.scored.trained.nested_scores is not None
    rows = before.scored.cross_fitting.cv[2].test_rows
    after = fit_policy(shuffle_labels(table, rows), data, **tables)
    assert 0 < before.actions[rows].mean() < 1
    assert after.actions[rows] == approx(before.actions[rows])
    assert after.actions != approx(before.actions), "the other folds learn from these labels"


def test_unnested_fold_scores_independent_of_fold_labels():
    """Without nesting, only the threshold depends on them, through the other folds' scores."""
    table, data = simulate_features(), {"features": ["a", "b"]}
    before = fit_policy(table, data, **LOGISTIC)
    rows = before.scored.cross_fitting.cv[2].test_rows
    after = fit_policy(shuffle_labels(table, rows), data, **LOGISTIC)
    assert before.scored.trained.nested_scores is None
    assert after.scores[rows] == approx(before.scores[rows])
    assert after.scores != approx(before.scores)


def test_experiment_base_predictions_independent_of_fold_labels(monkeypatch):
    table, data = simulate_features(), {"features": ["a", "b"]}
    before = fit_policy(table, data, experiment=EXPERIMENT)
    folds = before.scored.cross_fitting
    # Experiments stratify by label, so new labels would draw new folds.
    monkeypatch.setattr(cross_fitting, "_create_random_folds", lambda *_: folds.model_folds)
    rows = folds.cv[2].test_rows
    after = fit_policy(shuffle_labels(table, rows), data, experiment=EXPERIMENT)
    first, second = (each.scored.experiment.uplift_fit.baselines for each in (before, after))
    assert second[rows] == approx(first[rows])
    assert second != approx(first)


@pytest.mark.parametrize(
    ("data", "tables"),
    [
        ({"score": "p"}, OBSERVED),
        ({"features": ["a", "b"]}, OBSERVED | LOGISTIC),
        ({"features": ["a", "b"]}, {}),
        ({"features": ["a", "b"]}, {"experiment": EXPERIMENT}),
    ],
    ids=["scores", "logistic", "auto", "experiment"],
)
def test_backtest_assignments_independent_of_immature_and_later_labels(data, tables):
    table, data = simulate_features(1800), data | {"time": "date", "label_delay": 20}
    before = fit_policy(table, data, **tables)
    rows = before.scored.cross_fitting.cv[1].test_rows
    cutoff = table.date[rows[0]] - pd.Timedelta(days=20)
    after = fit_policy(shuffle_labels(table, table.date >= cutoff), data, **tables)
    assert 0 < before.actions[rows].mean() < 1
    assert after.actions[: rows[-1] + 1] == approx(before.actions[: rows[-1] + 1])
    thresholds = [each.scored.predictions[0].fold_curves[1].scores for each in (before, after)]
    assert thresholds[1] == approx(thresholds[0])
    assert after.actions != approx(before.actions), "later origins learn from these labels"


@pytest.mark.parametrize("tables", [{}, {"experiment": EXPERIMENT}])
def test_folds_partition_rows_and_keep_groups_whole(tables):
    table = simulate_features().assign(shop=np.random.default_rng(0).integers(0, 200, 1200))
    table["arm"] = np.where(table.shop % 2, "offer", "none")
    data = {"label": "y", "features": ["a", "b"], "group": "shop"}
    settings = load_settings({"data": data, "prices": PRICES, **tables})
    folds = prepare_inputs(settings, load_dataset(settings, table)).cross_fitting
    assert len(folds.cv) == 5
    assert folds.test_rows.tolist() == list(range(len(table)))
    for fold in folds.cv:
        assert not set(table.shop[fold.test_rows]) & set(table.shop[fold.validation_rows])


def test_cross_fitting_narrows_interval():
    table = simulate_features(4000)
    data = {"label": "y", "features": ["a", "b"]}
    config = {"data": data, "prices": PRICES, "volume": {"cases": 1000}} | LOGISTIC
    default = cutline.analyze(config, table, jobs=1).results
    single = cutline.analyze(config | {"split": {"test_share": 0.25}}, table, jobs=1).results
    widths = [get_net_gain(each)["high"] - get_net_gain(each)["low"] for each in (default, single)]
    assert default["data"]["test"]["cases"] == 4000
    assert single["data"]["test"]["cases"] == approx(1000, abs=1)
    assert widths[0] <= 0.6 * widths[1]


def test_cross_fitting_not_optimistic_on_noise():
    gains = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(600, 30))).add_prefix("x")
        table["y"] = (rng.random(600) < 0.2) * 1
        actions = fit_policy(table, {}, **LOGISTIC, **OBSERVED).actions
        gains.append(actions @ (100 * table.y - 20))
    standard_error = np.std(gains, ddof=1) / np.sqrt(len(gains))
    assert np.mean(gains) < 2.5 * standard_error, "the true gain of every policy is 0"


def test_constant_policy_evaluated_on_all_experiment_rows():
    config = {
        "data": {"label": "y", "features": ["b"]},
        "experiment": EXPERIMENT,
        "prices": {"margin": 100, "action_cost": 1},
        "volume": {"cases": 1000},
    }
    results = cutline.analyze(config, simulate_features(3000), jobs=1).results
    rivals = {row["rival"]: row for row in results["ledger"]}
    everyone = rivals.get("everyone", results["recommendation"])
    expected = 1000 * (100 * results["effect"]["average"]["total"] - 1)
    assert results["data"]["test"]["cases"] == 3000
    assert everyone["per_period"]["net_gain"] == approx(expected, rel=0.02)


@pytest.mark.parametrize("capacity", [{"limit": 100}, {"budget": 1000}])
@pytest.mark.parametrize(
    ("data", "expected_share"), [({"score": "p"}, 0.1), ({"score": None, "features": ["p"]}, 0.2)]
)
def test_count_without_volume_keeps_single_split_share(analyze, capacity, data, expected_share):
    results = analyze(data=CROSS_FITTED | data, capacity=capacity).results
    assert results["data"]["test"]["cases"] == 2000
    assert results["terms"]["share"] == approx(expected_share)
    assert results["recommendation"]["flagged_share"] == approx(expected_share, abs=0.005)


@pytest.mark.parametrize("is_dated", [False, True])
@pytest.mark.parametrize("limit", [None, 20, 70])
def test_net_gain_equal_in_every_section(analyze, simulate, limit, is_dated):
    table = simulate(1825).assign(date=pd.date_range("2025-01-01", periods=365).repeat(5))
    results = analyze(
        table,
        data=CROSS_FITTED | {"time": "date" if is_dated else None},
        volume={"cases": 152},
        capacity={"limit": limit},
        threshold={"method": "observed"},
    ).results
    recommendation, sliders = results["recommendation"], results["sliders"]
    expected = get_net_gain(results)["total"]
    axes = [*sliders["prices"], sliders["capacity"]]
    start = np.ravel_multi_index([a["start"] for a in axes], [len(a["steps"]) for a in axes])
    assert results["cross_fitting"]["changed_share"] > 0 or limit
    assert recommendation["per_period"]["net_gain"] == approx(expected)
    assert sliders["now"]["net_gain"] == approx(expected)
    assert sliders["outcomes"][start]["net_gain"] == approx(expected)
    if limit:
        [row] = [row for row in results["capacity"] if row["is_limit"]]
        assert row["per_period"]["net_gain"] == approx(expected)
    else:
        threshold = recommendation["threshold"]
        [row] = [row for row in results["thresholds"] if row["threshold"] == threshold]
        assert row["net_gain"] == approx(recommendation["net_gain"])
    if is_dated:
        assert results["backtest"]["average"]["total"] == approx(expected)
