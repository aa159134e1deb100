import warnings

import numpy as np
import pytest
from cutline.analysis.arrays import Split
from cutline.analysis.estimators.blending import SerializedBlend
from cutline.analysis.estimators.contributions import (
    compute_blend_contributions,
    compute_model_contributions,
    estimate_contributions,
)
from cutline.analysis.estimators.fitting import EstimatorSpec, fit_fold
from cutline.analysis.estimators.folds import Sample
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

with warnings.catch_warnings(action="ignore"):
    import shap

RNG = np.random.default_rng(0)
MATRIX = RNG.normal(size=(1500, 4))
MATRIX = (MATRIX - MATRIX.mean(axis=0)) / MATRIX.std(axis=0)  # so encoding changes nothing
LABELS = RNG.random(1500) < expit(MATRIX[:, 0] + MATRIX[:, 1] * MATRIX[:, 2] - 0.5)
TABLE = dict(zip("abcd", MATRIX.T, strict=True))


def fit_model(classifier, table=TABLE):
    terms = tuple((name,) for name in table)
    fold = np.full(len(LABELS), Split.TRAIN)
    spec = EstimatorSpec(classifier, terms)
    return fit_fold(spec, table, Sample(LABELS), fold, seed=0, return_model=True).model, terms


def test_linear_contributions_equal_centered_terms():
    codes = np.digitize(MATRIX[:, 0] + MATRIX[:, 3], [-1, 0.3])
    table = {"a": MATRIX[:, 0], "level": codes}
    model, terms = fit_model(LogisticRegression(), table)
    design = np.column_stack([MATRIX[:, 0], np.eye(3)[codes]])
    expected = LogisticRegression().fit(design, LABELS).coef_ * (design - design.mean(axis=0))
    contributions, _ = compute_model_contributions(model, table, terms)
    assert contributions[0] == pytest.approx(expected[:, 0], abs=1e-9)
    assert contributions[1] == pytest.approx(expected[:, 1:].sum(axis=1), abs=1e-9)


@pytest.mark.parametrize(
    ("classifier", "is_approximate"),
    [
        (HistGradientBoostingClassifier(max_iter=15, random_state=0), False),
        (RandomForestClassifier(5, max_depth=5, random_state=0), False),
        (RandomForestClassifier(5, random_state=0), True),
    ],
)
def test_tree_contributions_match_shap(classifier, is_approximate):
    model, terms = fit_model(classifier)
    explainer = shap.TreeExplainer(classifier.fit(MATRIX, LABELS))
    expected = explainer.shap_values(MATRIX[:200], approximate=is_approximate)
    expected = expected[..., 1] if expected.ndim == 3 else expected
    contributions, _ = compute_model_contributions(model, TABLE, terms)
    assert contributions.T[:200] == pytest.approx(expected, abs=1e-6)


def test_blend_contributions_sum_to_score_minus_constant():
    linear, terms = fit_model(LogisticRegression())
    booster, _ = fit_model(HistGradientBoostingClassifier(max_iter=10))
    blend = SerializedBlend(np.array([0.3, 0.7]), (linear, booster))
    totals = compute_blend_contributions(blend, TABLE, terms).sum(axis=0)
    assert np.ptp(blend.predict_scores(TABLE, terms) - totals) < 1e-5


def test_sampled_contributions_exact_for_additive_model():
    contributions = estimate_contributions(
        lambda table: 2 * table["a"] - table["b"], TABLE, lambda _, levels: levels, list(TABLE)
    )
    assert contributions == pytest.approx((MATRIX.T - 0.5) * np.array([[2], [-1], [0], [0]]))
