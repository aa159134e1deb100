import numpy as np
import pandas as pd
import pytest
from cutline.analysis.arrays import Split
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cutline.errors import InputError
from cutline.io.inference_data import load_inference_data
from cutline.training import workers
from cutline.training.prediction import predict_scores
from cutline.training.resources import Resources

FOREST = {"kind": "random_forest", "params": {"n_estimators": 5}}


@pytest.mark.parametrize(
    ("model", "classifier"),
    [
        ({}, LogisticRegression()),
        (FOREST, RandomForestClassifier(5, random_state=0)),
        (
            {"kind": "gradient_boosting", "params": {"max_iter": 3}},
            HistGradientBoostingClassifier(max_iter=3, random_state=0),
        ),
    ],
)
def test_scores_match_sklearn_pipeline(table, prepare_training, model, classifier):
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    columns = (numbers, ["amount", "units"]), (text, ["city"]), (MissingIndicator(), ["city"])
    reference_pipeline = make_pipeline(
        make_column_transformer(*columns, sparse_threshold=0), classifier
    )
    trained = prepare_training(table, model=model).train()
    test, rest = table[trained.splits == Split.TEST], table[trained.splits == Split.VALIDATION]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    validated = cross_val_predict(
        reference_pipeline, rest, rest.bought, cv=folds, method="predict_proba"
    )
    tested = reference_pipeline.fit(rest, rest.bought).predict_proba(test)
    assert trained.scores[rest.index] == pytest.approx(validated[:, 1], abs=1e-9)
    assert trained.scores[test.index] == pytest.approx(tested[:, 1], abs=1e-9)
    assert trained.features == ("amount", "units", "city")


def test_other_scores_independent_of_test_rows(table, prepare_training):
    table = table.assign(part=["train", "train", "train", "test"] * 100)
    other, corrupted_rows = table.copy(), table.index[3:200:4]
    other.loc[corrupted_rows, ["amount", "city"]] = [1e6, "Arequipa"]
    other.loc[corrupted_rows, "units"] = np.nan
    other.loc[other.part == "test", "bought"] = 1 - other.bought
    first, second = (
        prepare_training(item, {"split": "part"}).train().scores for item in (table, other)
    )
    assert np.delete(first, corrupted_rows).tobytes() == np.delete(second, corrupted_rows).tobytes()


@pytest.mark.parametrize("model", [{}, FOREST])
def test_parallel_scores_identical_to_serial(table, prepare_training, model, monkeypatch, tmp_path):
    serial = prepare_training(table, model=model).train(jobs=1)
    monkeypatch.setenv("CUTLINE_CACHE", str(tmp_path))
    monkeypatch.setattr(workers, "MIN_PARALLEL_ROWS", 1)
    monkeypatch.setattr(workers, "MIN_THREADED_ROWS", 1)
    assert (
        prepare_training(table, model=model).train(jobs=2).scores.tobytes()
        == serial.scores.tobytes()
    )


@pytest.mark.parametrize("jobs", [1, 2])
def test_non_convergence_reported(table, prepare_training, jobs, monkeypatch):
    monkeypatch.setattr(workers, "MIN_PARALLEL_ROWS", 1)
    monkeypatch.setattr(workers, "MIN_THREADED_ROWS", 1)
    [check] = prepare_training(table, model={"params": {"max_iter": 1}}).train(jobs=jobs).checks
    assert (check.code, check.facts) == ("not_converged", {"fits": 6, "total": 6})
    assert prepare_training(table).train(jobs=jobs).checks == ()


def test_c_equivalent_to_inverse_alpha(table, prepare_training):
    by_c, by_alpha, default = (
        prepare_training(table, model={"params": params}).train().scores
        for params in ({"C": 0.1}, {"alpha": 10}, {})
    )
    assert by_c == pytest.approx(by_alpha)
    assert by_c != pytest.approx(default)


def test_class_weight_accepts_toml_table(table, prepare_training):
    weighted = prepare_training(table, model={"params": {"class_weight": {"0": 1, "1": 9}}}).train()
    assert weighted.scores.mean() > table.bought.mean() + 0.2


def test_decision_function_used_without_predict_proba(table, prepare_training):
    scores = prepare_training(table, model={"kind": "sklearn.svm:LinearSVC"}).train().scores
    assert scores.min() < 0
    assert scores[table.bought == 1].mean() > scores[table.bought == 0].mean()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"kind": "logistik"}, r'model\.kind.*Did you mean "logistic"'),
        ({"kind": "sklearn.svm.SVC"}, "sklearn.svm:SVC"),
        ({"kind": "no_such_module:Model"}, r"Cannot import.*model\.kind"),
        ({"kind": "sklearn.svm:LinearSVM"}, 'Did you mean "LinearSVC"'),
        ({"kind": "sklearn.linear_model:Ridge"}, "not a scikit-learn classifier"),
        ({"kind": "sklearn.ensemble:IsolationForest"}, "not a scikit-learn classifier"),
        ({"kind": "sklearn.ensemble:VotingClassifier"}, r"estimators.*model\.params"),
        ({"params": {"max_itr": 5}}, r'Did you mean "max_iter".*model\.params'),
        ({"params": {"C": -1}}, r"model\.params"),
        ({"params": {"C": 1, "alpha": 1}}, "Keep one"),
        ({"params": {"class_weight": "even"}}, r"class_weight.*model\.params"),
        ({"params": {"class_weight": object()}}, "only numbers"),
        ({"base": "best"}, r"model\.base"),
    ],
)
def test_invalid_model_rejected_before_fit(table, prepare_training, fit_calls, model, message):
    with pytest.raises(InputError, match=message):
        prepare_training(table, model=model).train()
    assert not fit_calls


def test_non_classifier_never_called(table, prepare_training, tmp_path):
    model = {"kind": "os:mkdir", "params": {"path": str(tmp_path / "made")}}
    with pytest.raises(InputError, match="not a scikit-learn classifier"):
        prepare_training(table, model=model).train()
    assert not (tmp_path / "made").exists()


def test_incompatible_params_error_names_key(table, prepare_training):
    with pytest.raises(InputError, match=r"could not be fitted.*lbfgs.*model\.params"):
        prepare_training(table, model={"params": {"solver": "lbfgs", "l1_ratio": 1}}).train()


def test_weekday_feature_learned(table, prepare_training):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 365, 400), "D")
    weekend = days.day_of_week >= 5
    table = table.assign(day=days, bought=weekend ^ (rng.random(400) < 0.2))
    scores = prepare_training(table).train().scores
    assert scores[weekend].mean() > scores[~weekend].mean() + 0.3


def test_date_trend_not_extrapolated(table, prepare_training):
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(400), "D")
    rising = np.random.default_rng(0).random(400) < np.linspace(0.1, 0.6, 400)
    setup = prepare_training(table.assign(day=days, bought=rising))
    same_weekday_and_month = pd.to_datetime(["2027-03-01", "2038-03-01", "2025-03-03"])
    inference_data = load_inference_data(
        setup.settings, table.iloc[[0, 0, 0]].assign(day=same_weekday_and_month), setup.dataset
    )
    next_year, much_later, early = predict_scores(
        setup.settings, setup.dataset, setup.parts, inference_data, Resources()
    )
    assert early < next_year == much_later


def test_inference_scores_match_test_scores(table, prepare_training):
    ideas = [
        {"id": "A", "derived": {"each": "amount / units"}},
        {"id": "B", "interactions": [["city", "units"]]},
    ]
    ablation = {"ideas": ideas, "bases": {"best": ["A", "B"]}}
    setup = prepare_training(table, model={**FOREST, "base": "best"}, ablation=ablation)
    trained, tested = setup.train(), setup.parts == Split.TEST
    unseen = table.head(1).assign(city="Arequipa")
    cases = pd.concat([table[tested], unseen]).drop(columns="bought")
    inference_data = load_inference_data(setup.settings, cases, setup.dataset)
    scores = predict_scores(setup.settings, setup.dataset, setup.parts, inference_data, Resources())
    assert scores[:-1].tolist() == trained.scores[tested].tolist()
    assert 0 <= scores[-1] <= 1
    assert "each" in trained.features
