"""Score columns as scorecards and modelling tools export them."""

import numpy as np
import pandas as pd
import pytest

from cutline.errors import InputError
from cutline.io.inference_data import load_inference_data


def compute_scorecard_points(scored):
    return (600 - 40 * np.log(scored.p / (1 - scored.p))).round()


@pytest.mark.parametrize("outcomes", [("good", "bad"), (0, 1), ("Fully Paid", "Charged Off")])
@pytest.mark.parametrize("column", ["score", "points", "credit_score"])
def test_scorecard_direction_inferred_as_lower(run_init, scored_sales, outcomes, column):
    table = pd.DataFrame(
        {
            "status": np.take(outcomes, scored_sales.y),
            column: compute_scorecard_points(scored_sales),
        }
    )
    dataset = run_init(table)["dataset"]
    assert (dataset.labels == scored_sales.y).all()
    assert (dataset.inverted_scores, list(dataset.scores[column])) == (
        {column},
        list(compute_scorecard_points(scored_sales)),
    )


def test_adverse_class_stays_positive_with_inverted_probability(run_init, scored_sales):
    data = run_init(
        scored_sales.assign(p=1 - scored_sales.p, y=scored_sales.y.map({0: "good", 1: "bad"}))
    )["data"]
    assert (data["positive"], data["direction"]) == ("bad", "lower")


def test_scorecard_with_ambiguous_label_requires_positive_flag(run_init, scored_sales):
    table = pd.DataFrame(
        {"y": 1 - scored_sales.y, "score": compute_scorecard_points(scored_sales)}
    )  # most are 1, for good
    with pytest.raises(InputError, match="--positive"):
        run_init(table)
    with pytest.raises(InputError, match="--positive"):
        run_init(table.assign(y=table.y.map({0: "B", 1: "A"})))
    assert run_init(table, positive="0")["data"]["direction"] == "lower"


def test_inverted_probability_requires_direction_flag(run_init, scored_sales):
    table = scored_sales.assign(p=1 - scored_sales.p)
    with pytest.raises(InputError, match=r'direction = "lower".*--direction'):
        run_init(table)
    assert run_init(table, direction="lower")["dataset"].inverted_scores == {"p"}


def test_direction_set_per_score_column(run_init, load_table, scored_sales):
    table = scored_sales.assign(points=compute_scorecard_points(scored_sales))
    assert run_init(table)["data"]["direction"] == {"points": "lower"}
    with pytest.raises(InputError, match=r'direction = \{ "p" = "higher", "points" = "lower" \}'):
        load_table(table, score=["p", "points"])
    with pytest.raises(InputError, match=r'"p" .* direction = \{ "p" = "higher"'):
        load_table(table, score=["p", "points"], direction="lower")
    with pytest.raises(InputError, match='Did you mean "points"'):
        load_table(table, score=["p", "points"], direction={"pionts": "lower"})


def predict_class(p):
    return np.where(p >= 0.5, "yes", "no")


EXPORTS = {
    "PyCaret": lambda p: {
        "prediction_label": predict_class(p),
        "prediction_score": np.maximum(p, 1 - p),
    },
    "old PyCaret": lambda p: {"Label": predict_class(p), "Score": np.maximum(p, 1 - p)},
    "confidence": lambda p: {"predicted": (p >= 0.5) * 1, "confidence": np.maximum(p, 1 - p)},
    "H2O": lambda p: {"predict": predict_class(p), "p0": 1 - p, "p1": p},
    "H2O with names": lambda p: {"predict": predict_class(p), "no": 1 - p, "yes": p},
    "predict_proba": lambda p: {"0": 1 - p, "1": p},
    "tidymodels": lambda p: {".pred_class": predict_class(p), ".pred_no": 1 - p, ".pred_yes": p},
    "Orange": lambda p: {"Tree": predict_class(p), "Tree (no)": 1 - p, "Tree (yes)": p},
    "broom": lambda p: {".fitted": p, ".hat": np.linspace(0, 0.01, len(p))},
    "German": lambda p: {"Wahrscheinlichkeit": p},
    "SAS": lambda p: {"P_CHURN1": p, "P_CHURN0": 1 - p},
    "SPSS": lambda p: {"PRE_1": p, "PGR_1": predict_class(p)},
    "Modeler": lambda p: {"$R-churn": predict_class(p), "$RC-churn": np.maximum(p, 1 - p)},
    "Modeler's logistic": lambda p: {
        "$L-churn": predict_class(p),
        "$LP-churn": np.maximum(p, 1 - p),
    },
    "Modeler with every chance": lambda p: {
        "$L-churn": predict_class(p),
        "$LC-churn": np.maximum(p, 1 - p),
        "$LP-no": 1 - p,
        "$LP-yes": p,
    },
    "Azure": lambda p: {"Scored Labels": predict_class(p), "Scored Probabilities": p},
    "Spark": lambda p: {
        "probability": [f"[{1 - x},{x}]" for x in p],
        "prediction": (p >= 0.5) * 1.0,
    },
    "NumPy": lambda p: {"proba": [str(np.array([1 - x, x])) for x in p]},
    "ONNX": lambda p: {"output_probability": [str({0: 1 - x, 1: x}) for x in p]},
}


@pytest.mark.parametrize("tool", EXPORTS)
@pytest.mark.parametrize("with_features", [False, True])
def test_tool_export_yields_positive_class_probability(
    run_init, sales, scored_sales, tool, with_features
):
    table = sales.assign(churn=np.where(sales.y, "yes", "no"), units=np.arange(400) % 7).drop(
        columns="y"
    )
    table = (table if with_features else table[["churn"]]).assign(**EXPORTS[tool](scored_sales.p))
    dataset = run_init(table)["dataset"]
    [scores] = dataset.scores.values()
    np.testing.assert_allclose(scores, scored_sales.p)
    assert (dataset.labels == sales.y).all()
    inference_data = load_inference_data(
        dataset.columns.table.settings, table[:3].drop(columns="churn"), None
    )
    np.testing.assert_allclose(*inference_data.scores.values(), scored_sales.p[:3])


def test_parquet_probability_vector_parsed(load_table, scored_sales):
    for cells in (
        [[1 - p, p] for p in scored_sales.p],
        [{"type": 1, "size": None, "values": [1 - p, p]} for p in scored_sales.p],
    ):
        assert list(
            load_table(scored_sales.assign(p=cells).to_parquet(), score="p").scores["p"]
        ) == list(scored_sales.p)


def test_confidence_score_rejected_with_conversion_expression(load_table, scored_sales):
    table = scored_sales.assign(**EXPORTS["PyCaret"](scored_sales.p))
    with pytest.raises(InputError, match=r"where\(`prediction_label` == 'yes'"):
        load_table(table, score="prediction_score")
    with pytest.raises(InputError, match="Export the predicted class too"):
        load_table(table.drop(columns="prediction_label"), score="prediction_score")
    assert load_table(scored_sales.assign(p=0.5 + scored_sales.p / 2), score="p").row_count == 400


def test_model_output_feature_reported(run_init, load_table, get_checks, sales, scored_sales):
    table = sales.assign(prediction=(scored_sales.p > 0.5) * 1)
    with pytest.raises(InputError, match=r'"prediction".*--score none'):
        run_init(table)
    assert "prediction" not in run_init(table, score="none")["dataset"].features
    assert get_checks(load_table(table))["model_outputs_learned"].serious


@pytest.mark.parametrize("name", ["PRE_1", "PGR_1", "$L-y", "$LP-y", "$LC-y", "$R-y", "$RC-y"])
def test_spss_output_feature_reported(load_table, get_checks, sales, scored_sales, name):
    check = get_checks(load_table(sales.assign(**{name: scored_sales.p})))["model_outputs_learned"]
    assert check.facts["columns"] == [name]


def test_spss_like_names_with_other_values_kept_as_features(run_init, get_checks, sales):
    answers = np.arange(400) % 5 + 1
    dataset = run_init(sales.assign(**{"PRE_1": answers, "$US-fee": answers[::-1]}))["dataset"]
    assert {"PRE_1", "$US-fee"} <= set(dataset.features)
    assert "model_outputs_learned" not in get_checks(dataset)


def test_zero_based_confidence_not_inferred_as_probability(run_init, sales, scored_sales):
    table = sales.assign(
        **{"$N-y": (scored_sales.p > 0.5) * 1, "$NC-y": abs(2 * scored_sales.p - 1)}
    )
    with pytest.raises(InputError, match="Export the probability of the positive outcome"):
        run_init(table)


def test_inverted_test_scores_reported_as_serious(analyze, simulate):
    table = simulate()
    in_test = table.index.isin(table.index[table.part == "test"][:500])
    table = table[(table.part != "test") | in_test]
    table = table.assign(p=table.p.where(table.part != "test", 1 - table.p))
    severity_by_code = {
        check["code"]: check["serious"] for check in analyze(table).results["checks"]
    }
    assert severity_by_code["backwards_on_test"]
    assert "backwards_on_test" not in str(analyze().results["checks"])


def test_build_output_lists_training_features(cli, scored_sales, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scored_sales.drop(columns="part").to_csv("past.csv", index=False)
    config = '[data]\npath = "past.csv"\nlabel = "y"\n[prices]\nmargin = 9\naction_cost = 4\n'
    (tmp_path / "report.toml").write_text(config)
    assert "trained on “p”" in cli("--format", "html", "--jobs", 1).out
    assert "trained" not in cli("--format", "html", "--set", "data.score=p").out


@pytest.mark.parametrize("name", ["output", "EM_CLASSIFICATION", "label"])
def test_predicted_class_detected_by_direction_reversal(run_init, name):
    rng = np.random.default_rng(0)
    p = rng.beta(1, 1.5, 600).round(3)
    actual = np.where(rng.random(600) < p, "yes", "no")
    table = pd.DataFrame({"actual": actual, name: predict_class(p), "score": np.maximum(p, 1 - p)})
    np.testing.assert_allclose(*run_init(table)["dataset"].scores.values(), p)


def test_confidence_without_class_not_inferred_as_inverted_score(run_init):
    rng = np.random.default_rng(0)
    p = rng.beta(1, 3, 600).round(3)
    outcome = np.where(rng.random(600) < p, "spam", "ham")
    with pytest.raises(InputError, match="confidence in whichever class"):
        run_init(pd.DataFrame({"y": outcome, "score": np.maximum(p, 1 - p)}))


@pytest.mark.parametrize("label", ["good", "repaid", "non_default"])
def test_scorecard_with_rare_favorable_label_requires_positive_flag(run_init, scored_sales, label):
    with pytest.raises(InputError, match="Which outcome is the action aimed at"):
        run_init(
            pd.DataFrame({"score": (500 + 200 * scored_sales.p).round(), label: scored_sales.y})
        )
