"""Estimators that work in scikit-learn's own tools work in Cutline."""

import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from cutline.analysis.estimators.fitting import fit_estimator
from cutline.analysis.estimators.introspection import clone_with_seed
from cutline.analysis.estimators.sample_weights import accepts_weights
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import all_estimators

import cutline
from cutline.errors import InputError
from cutline.training import fingerprints, workers

RNG = np.random.default_rng(0)
FEATURES = pd.DataFrame(RNG.integers(0, 4, (160, 2)), columns=["x", "z"])
LABELS = (RNG.logistic(size=160) < FEATURES.x - 1.5).astype(int)
CONFIG = {"data": {"label": "y"}, "prices": {"false_positive": 10, "false_negative": 30}}


def create_pipeline():
    return make_pipeline(StandardScaler(), LogisticRegression())


def create_small_classifier(classifier_class):
    names = classifier_class._get_param_names()
    members = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
    params = {"estimator": GaussianNB(), "estimators": members, "n_estimators": 3, "max_iter": 5}
    params |= {"cv": 2, "thresholds": 3}
    return classifier_class(**{name: params[name] for name in params if name in names})


@pytest.mark.parametrize(("name", "classifier_class"), all_estimators("classifier"))
def test_classifier_trains_or_is_refused_for_lack_of_scores(name, classifier_class):
    model = create_small_classifier(classifier_class)
    try:
        with warnings.catch_warnings(action="ignore"):
            cross_val_score(model, FEATURES, LABELS, cv=2, error_score="raise")
            fitted = clone(model).fit(FEATURES, LABELS)
    except ValueError, IndexError:
        pytest.skip(f"{name} does not support a single binary label")
    config = {"data": {"label": "y", "weight": "w"}, "ablation": {"seeds": [0], "folds": 2}}
    table = FEATURES.assign(y=LABELS, w=1 + LABELS)
    if hasattr(fitted, "predict_proba") or hasattr(fitted, "decision_function"):
        results = cutline.analyze(config, table, model=model).results
        assert 0 < results["ablation"]["noise_floor"]["mean"] < 1
    else:
        with pytest.raises(InputError, match="neither predict_proba nor decision_function"):
            cutline.analyze(config, table, model=model)


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(DecisionTreeClassifier(), cv=StratifiedKFold(3, shuffle=True)),
        GridSearchCV(
            create_pipeline(), {"logisticregression": [ExtraTreeClassifier(max_depth=2)]}, cv=2
        ),
    ],
)
def test_nested_randomness_seeded_without_changing_original(model):
    description = repr(model)
    first, second = (
        clone_with_seed(model, 0).fit(FEATURES, LABELS).predict_proba(FEATURES) for _ in range(2)
    )
    assert np.array_equal(first, second) and repr(model) == description


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        create_pipeline(),
        make_pipeline(StandardScaler(), AdaBoostClassifier(GaussianNB(), n_estimators=1)),
        GridSearchCV(create_pipeline(), {"logisticregression__alpha": [1]}, cv=2),
        VotingClassifier([("a", LogisticRegression()), ("b", GaussianNB())], voting="soft"),
        VotingClassifier([("a", create_pipeline()), ("b", GaussianNB())], voting="soft"),
        StackingClassifier([("a", LogisticRegression())], cv=2),
        StackingClassifier([("a", create_pipeline())], cv=2),
        CalibratedClassifierCV(create_pipeline(), cv=2),
        CalibratedClassifierCV(make_pipeline(StandardScaler(), KNeighborsClassifier()), cv=2),
        FixedThresholdClassifier(LogisticRegression()),
        FixedThresholdClassifier(GridSearchCV(create_pipeline(), {}, cv=2)),
        FixedThresholdClassifier(GridSearchCV(create_pipeline(), {}, cv=2, scoring="roc_auc")),
        TunedThresholdClassifierCV(create_pipeline(), cv=2, thresholds=3),
        OneVsRestClassifier(LogisticRegression()),
    ],
)
def test_sample_weight_reaches_nested_classifier(model, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        assert accepts_weights(model)
        fit_estimator(fitted := clone(model), FEATURES, LABELS, np.where(LABELS, 1.0, 20.0))
        assert fitted.predict_proba(FEATURES)[:, 1].mean() < 0.25


def test_user_routing_request_kept():
    weights = np.where(FEATURES.x > 1, 20.0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = create_pipeline()
        model[0].set_fit_request(sample_weight=True)
        fit_estimator(model, FEATURES, LABELS, weights)
    assert model[0].mean_ == pytest.approx(np.average(FEATURES, axis=0, weights=weights))


def test_classifier_without_weights_fitted_unweighted():
    model = GridSearchCV(make_pipeline(StandardScaler(), KNeighborsClassifier()), {}, cv=2)
    assert not accepts_weights(model)
    fit_estimator(model, FEATURES, LABELS, np.where(LABELS, 1.0, 20.0))
    assert model.predict_proba(FEATURES)[:, 1].mean() > 0.4


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_sklearn_config_reaches_workers(backend):
    def get_option(_, name):
        return sklearn.get_config()[name]

    with sklearn.config_context(transform_output="pandas"):
        results = workers.run_in_parallel(
            get_option, None, ["transform_output"], 2, backend=backend
        )
        assert list(results) == ["pandas"]


@pytest.mark.parametrize("changed_file", ["__init__.py", "weights.json"])
def test_fingerprint_changes_on_reinstall_at_same_version(tmp_path, monkeypatch, changed_file):
    site = tmp_path / "site-packages"
    for directory in ("team_models", "team_models-1.0.dist-info"):
        (site / directory).mkdir(parents=True)
    (site / "team_models/__init__.py").touch()
    (site / "team_models-1.0.dist-info/METADATA").write_text("Name: team_models\nVersion: 1.0\n")
    monkeypatch.setattr(sys, "path", [str(site), *sys.path])
    monkeypatch.setattr(fingerprints, "get_distributions", lambda: {"team_models": ["team_models"]})

    def install_package(text):
        (site / "team_models" / changed_file).write_text(text)
        record = f"team_models/weights.json,sha256={text},1" if "json" in changed_file else ""
        (site / "team_models-1.0.dist-info/RECORD").write_text(record)
        monkeypatch.setattr(fingerprints, "INITIAL_SOURCE_DIGESTS", {})
        return fingerprints.fingerprint_module("team_models")

    assert install_package("1") == install_package("1") != install_package("2")


class UnclonableClassifier:
    """Copies a constructor parameter and has no scikit-learn tags, as CatBoost does."""

    def __init__(self, columns=("x",)):
        self.columns = list(columns)

    def get_params(self, deep=True):
        return {"columns": self.columns}

    def set_params(self, **params):
        return self

    def fit(self, features, labels):
        self.model_ = GaussianNB().fit(features[self.columns], labels)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, features):
        return self.model_.predict_proba(features[self.columns])


class TaggedUnclonableClassifier(UnclonableClassifier, ClassifierMixin, BaseEstimator):
    pass


@pytest.mark.parametrize("model_class", [UnclonableClassifier, TaggedUnclonableClassifier])
def test_unclonable_classifier_refused_unless_frozen(model_class):
    table, model = FEATURES.assign(y=LABELS), model_class().fit(FEATURES, LABELS)
    with pytest.raises(InputError, match=r"clone fails.*FrozenEstimator"):
        cutline.analyze(CONFIG, table, model=model)
    report = cutline.analyze(CONFIG, table, model=FrozenEstimator(model))
    assert report.results["model"]["roc_auc"] > 0.65 and len(report.rank(FEATURES)) == 160


@pytest.mark.parametrize(
    ("initial", "change"), [({"C": 1e-4}, {"alpha": 1.0}), ({"alpha": 1e4}, {"C": 1.0})]
)
def test_idea_replaces_regularization_alias(initial, change):
    params = {f"logisticregression__{name}": value for name, value in change.items()}
    ablation = {"metric": "neg_log_loss", "seeds": [0], "ideas": [{"id": "A", "params": params}]}
    model = make_pipeline(StandardScaler(), LogisticRegression(**initial))
    config = {"data": {"label": "y"}, "ablation": ablation}
    results = cutline.analyze(config, FEATURES.assign(y=LABELS), model=model).results
    assert results["ablation"]["registry"][0]["mean"] > 0.05
