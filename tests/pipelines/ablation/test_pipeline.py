import numpy as np
import pandas as pd
import pytest
from cutline.analysis.ablation.shared_folds import create_shared_folds, fit_shared_fold
from cutline.analysis.arrays import Split
from cutline.analysis.estimators.fitting import EstimatorSpec
from cutline.analysis.estimators.folds import Sample
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cutline.errors import InputError
from cutline.training import workers
from cutline.training.resources import Resources

PRODUCT = {"id": "C", "interactions": [["distance", "traffic"]]}
DROP = {"id": "D", "drop": ["rating"]}
PRICES = {"false_positive": 10, "false_negative": 30}
FOREST = {"kind": "random_forest", "params": {"n_estimators": 5}}


def compute_sklearn_scores(table, classifier, metric):
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(), ["vehicle"]),
    )
    return np.array(
        [
            cross_val_score(
                make_pipeline(encoder, classifier.set_params(random_state=seed)),
                table.drop(columns="late"),
                table.late,
                cv=StratifiedKFold(3, shuffle=True, random_state=seed),
                scoring=metric,
            ).mean()
            for seed in (0, 1)
        ]
    )


@pytest.mark.parametrize(
    ("model", "classifier", "metric"),
    [
        ({}, LogisticRegression(), "roc_auc"),
        ({}, LogisticRegression(), "neg_log_loss"),
        (FOREST, RandomForestClassifier(5), "accuracy"),
    ],
)
def test_scores_match_cross_val_score(analyze_ablation, table, model, classifier, metric):
    findings = analyze_ablation(PRODUCT, DROP, model=model, ablation={"metric": metric})
    base = compute_sklearn_scores(table, classifier, metric)
    assert [row["score"] for row in findings["base_scores"]] == pytest.approx(base, abs=1e-10)
    variants = table.assign(product=table.distance * table.traffic), table.drop(columns="rating")
    for row, variant in zip(findings["registry"], variants, strict=True):
        expected = compute_sklearn_scores(variant, classifier, metric) - base
        assert row["differences"] == pytest.approx(expected, abs=1e-10)


def test_only_true_gain_confirmed_and_shipped(analyze_ablation, fit_calls):
    findings = analyze_ablation(PRODUCT, DROP, {"id": "A", "params": {"tol": 0.99e-4}})
    assert [row["confirmed"] for row in findings["registry"]] == [True, False, False]
    assert [row["negligible"] for row in findings["registry"]] == [False, False, True]
    assert findings["ship"]["ideas"] == ["C"]
    assert findings["ship"]["model"]["interactions"] == [["distance", "traffic"]]
    assert len(fit_calls) == 4 * 6
    assert analyze_ablation(DROP)["ship"]["gain"] is None


def test_nested_bases_are_measured(analyze_ablation, table, fit_calls):
    stacked_idea = {**DROP, "base": "first"}
    findings = analyze_ablation(
        PRODUCT, stacked_idea, ablation={"bases": {"first": ["C"], "both": ["first", "D"]}}
    )
    both = findings["bases"][1]
    assert both["ideas"] == ["C", "D"]
    assert both["mean"] == pytest.approx(both["sum_of_parts"])
    assert len(fit_calls) == 3 * 6  # each base reuses an idea's fit
    independent = analyze_ablation(PRODUCT, DROP, ablation={"bases": {"both": ["D", "C"]}})
    assert independent["bases"][0]["mean"] == both["mean"]
    assert independent["bases"][0]["sum_of_parts"] == sum(
        row["mean"] for row in independent["registry"]
    )


def test_drop_each_creates_one_idea_per_column(analyze_ablation):
    findings = analyze_ablation({"id": "without", "drop": "each", "minutes": 20})
    assert [(row["id"], row["minutes"]) for row in findings["registry"]] == [
        (f"without:{name}", 5) for name in ("distance", "traffic", "rating", "vehicle")
    ]
    assert findings["registry"][2]["mean"] == analyze_ablation(DROP)["registry"][0]["mean"]


def test_redefinition_propagates_to_dependent_columns(analyze_ablation):
    derived = {"load": "rating * 2", "strain": "load * distance"}
    redefined = analyze_ablation(
        {"id": "A", "derived": {"load": "traffic"}}, data={"derived": derived}
    )
    direct = analyze_ablation(data={"derived": {**derived, "load": "traffic"}})
    assert redefined["registry"][0]["change"]["redefines"]
    assert redefined["registry"][0]["score"] == direct["noise_floor"]["mean"]


def test_measured_ideas_reduce_time_budget(analyze_ablation):
    queued = [
        {"id": "E", "interactions": "all", "minutes": 20, "expected_gain": 0.002},
        {"id": "F", "derived": {"wet": "rain > 0"}, "minutes": 60, "expected_gain": 0.01},
    ]
    pending = ({**idea, "pending": True} for idea in queued)
    findings = analyze_ablation({**DROP, "minutes": 45}, *pending, ablation={"budget_minutes": 90})
    assert [(row["id"], row["fits"]) for row in findings["queue"]] == [("F", False), ("E", True)]
    assert (findings["minutes_left"], findings["next"]) == (45, "E")


@pytest.mark.parametrize("metric", ["roc_auc", "cost", "capacity_hits"])
def test_priced_ablation_excludes_test_rows_and_reports_worth(
    analyze_ablation, table, clear_score_cache, metric
):
    table = table.assign(part=["train", "train", "train", "test"] * 125)
    settings = {
        "data": {"split": "part"},
        "ablation": {"metric": metric},
        "prices": PRICES,
        "volume": {"cases": 1000},
        "capacity": {"limit": 400},
    }
    findings = analyze_ablation(PRODUCT, table=table, **settings)
    [row] = findings["registry"]
    assert findings["rows"] == 375
    assert row["mean"] > 0
    assert row["worth"]["per_period"]["total"] == 1000 * row["worth"]["per_case"]["total"] > 0
    if metric == "cost":
        assert row["mean"] == pytest.approx(findings["noise_floor"]["mean"] - row["score"])
    clear_score_cache()
    table.loc[table.part == "test", "late"] = 1 - table.late
    assert analyze_ablation(PRODUCT, table=table, **settings) == findings


def test_inner_scores_independent_of_validation_labels(table):
    columns, labels = {"x": table.distance.to_numpy()}, table.late.to_numpy(bool)
    shared, learner = (
        create_shared_folds(Sample(labels), [0], 3),
        EstimatorSpec(LogisticRegression(), (("x",),)),
    )
    flipped = Sample(labels ^ (shared.splits[0] == Split.VALIDATION))
    first, second = (
        fit_shared_fold(learner, columns, folds, 0, responses=["score"], with_inner_cv=True)[0][
            "inner"
        ]
        for folds in (shared, type(shared)(flipped, shared.seeds, shared.splits))
    )
    assert first.tolist() == second.tolist()


def test_class_weight_gives_no_cost_gain(analyze_ablation):
    idea, prices = (
        {"id": "B", "params": {"class_weight": {"0": 1, "1": 8}}},
        {**PRICES, "false_negative": 80},
    )
    [row] = analyze_ablation(idea, ablation={"metric": "cost"}, prices=prices)["registry"]
    assert row["low"] < 0 < row["high"]


def test_duplicated_group_rows_do_not_narrow_interval(analyze_ablation, table):
    def get_interval_width(findings):
        return findings["registry"][0]["high"] - findings["registry"][0]["low"]

    copies = pd.concat([table.assign(order=table.index)] * 9)
    grouped = analyze_ablation(PRODUCT, table=copies, data={"group": "order"})
    assert get_interval_width(grouped) == pytest.approx(
        get_interval_width(analyze_ablation(PRODUCT)), rel=0.3
    )


def test_identical_seed_scores_add_check(analyze_ablation, table):
    findings = analyze_ablation(
        PRODUCT, table=table.assign(day=table.index // 3), data={"time": "day"}
    )
    assert (findings["scheme"], list(findings["checks"])) == ("time", ["ablation_seeds_agree"])


def test_results_do_not_depend_on_jobs(analyze_ablation, clear_score_cache, monkeypatch):
    sequential = analyze_ablation(PRODUCT, DROP)
    clear_score_cache()
    monkeypatch.setattr(workers, "MIN_PARALLEL_ROWS", 1)
    monkeypatch.setattr(workers, "MIN_THREADED_ROWS", 1)
    assert analyze_ablation(PRODUCT, DROP, resources=Resources(jobs=2)) == sequential


def test_unconverged_idea_adds_check(analyze_ablation):
    findings = analyze_ablation(DROP, {"id": "short", "params": {"max_iter": 1}})
    assert [row["converged"] for row in findings["registry"]] == [True, False]
    assert findings["checks"]["ablation_not_converged"]["names"] == ["short"]


@pytest.mark.parametrize(
    ("idea", "ablation", "message"),
    [
        ({}, {}, '"X" changes nothing'),
        ({"params": {"C": 2, "tol": 1}}, {}, r"ideas\[X\].*2 changes"),
        ({"drop": ["rating"], "model": "random_forest"}, {}, r"ideas\[X\].*2 changes"),
        ({"params": {"C": 1}}, {}, '"X" changes nothing'),
        ({"model": "logistic"}, {}, '"X" changes nothing'),
        ({"params": {"Cs": 1}}, {}, r"ideas\[X\]\.params"),
        ({"drop": ["ratng"]}, {}, r'Did you mean "rating".*ideas\[X\]'),
        ({"drop": ["ratng"], "pending": True}, {}, 'Did you mean "rating"'),
        ({"drop": ["distance", "traffic", "rating", "vehicle"]}, {}, "drops every feature"),
        ({"interactions": [["traffic"]]}, {}, "pairs of columns"),
        ({"derived": {"cheat": "late * 2"}}, {}, r"ideas\[X\]"),
        ({"derived": {"rating": "traffic * 2"}}, {}, "already has a column"),
        ({**DROP, "base": "nwe"}, {"bases": {"new": ["C"]}}, 'Did you mean "new"'),
        (
            {"interactions": ["traffic", "distance"], "base": "new"},
            {"bases": {"new": ["C"]}},
            "changes nothing",
        ),
        ({**DROP, "base": "new"}, {"bases": {"new": ["D"]}}, "depends on itself"),
        (DROP, {"bases": {"a": ["b"], "b": ["a"]}}, "depends on itself"),
        (DROP, {"bases": {"new": ["Z"]}}, "neither an idea nor a base"),
        ({**DROP, "pending": True}, {"bases": {"new": ["D"]}}, "still pending"),
        ({**DROP, "id": "C"}, {}, "more than one"),
        (DROP, {"metric": "r2"}, "not a binary classification metric"),
        (DROP, {"metric": "cost"}, r"needs \[prices\]"),
        (DROP, {"metric": "capacity_hits"}, r"needs \[capacity\]"),
        (DROP, {"seeds": [1, 1]}, "seed twice"),
        (
            {"model": "sklearn.svm:LinearSVC"},
            {"metric": "neg_log_loss"},
            r"predict_proba.*ideas\[X\]",
        ),
    ],
)
def test_invalid_idea_rejected_before_fitting(
    analyze_ablation, fit_calls, tmp_path, idea, ablation, message
):
    with pytest.raises(InputError, match=message):
        analyze_ablation(PRODUCT, {"id": "X", **idea}, ablation=ablation, use_registry=True)
    assert not fit_calls
    assert not list(tmp_path.iterdir())


def test_base_with_conflicting_ideas_rejected(analyze_ablation):
    conflicting_ideas = {"id": "A", "params": {"C": 0.1}}, {"id": "B", "params": {"C": 10}}
    with pytest.raises(InputError, match=r"both set params\.C"):
        analyze_ablation(*conflicting_ideas, ablation={"bases": {"new": ["A", "B"]}})
