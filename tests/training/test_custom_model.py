import textwrap

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBClassifier

import cutline
from cutline.errors import InputError

PRICES = {"false_positive": 10, "false_negative": 30}
ABLATION = {"seeds": [0, 1], "folds": 3}
COLUMNS = ["Monthly  usage", "plan", "shoe"]  # the double space tests that raw names are preserved


def simulate_customers(seed=0, size=800):
    """Return `size` customers whose churn risk is U-shaped in usage and higher on Basic."""
    rng = np.random.default_rng(seed)
    usage, plan = rng.normal(size=size), rng.choice(["Basic", "Plus"], size)
    left = rng.logistic(size=size) < 1.2 * usage**2 + (plan == "Basic") - 2.5
    table = pd.DataFrame(dict(zip(COLUMNS, (usage, plan, rng.integers(35, 47, size)), strict=True)))
    ids = [f"K{seed}-{index}" for index in range(size)]
    return table.assign(case_id=ids, left=left * 1, part=np.resize(["validation", "test"], size))


def create_encoder():
    return make_column_transformer((OneHotEncoder(), ["plan"]), ("passthrough", COLUMNS[::2]))


def create_forest():
    return make_pipeline(
        create_encoder(), RandomForestClassifier(10, min_samples_leaf=5, random_state=0)
    )


def analyze_model(model, table=None, data=None, **overrides):
    config = {
        "data": {"label": "left", "split": "part", **(data or {})},
        "prices": PRICES,
        **overrides,
    }
    config = {key: value for key, value in config.items() if value}
    return cutline.analyze(
        config, simulate_customers() if table is None else table, model=model, jobs=1
    )


@pytest.mark.parametrize(
    "model_factory",
    [
        create_forest,
        lambda: LGBMClassifier(n_estimators=15, n_jobs=1, verbose=-1),
        lambda: XGBClassifier(n_estimators=15, max_depth=3, enable_categorical=True, n_jobs=1),
    ],
    ids=["pipeline", "lightgbm", "xgboost"],
)
def test_fitted_model_refitted_on_raw_columns(model_factory, capfd):
    model, table = model_factory(), simulate_customers().astype({"plan": "category"})
    train_rows, test = table[table.part != "test"], table[table.part == "test"]
    held_out_scores = model.fit(train_rows[COLUMNS], train_rows.left).predict_proba(test[COLUMNS])[
        :, 1
    ]
    in_sample_scores = model.fit(table[COLUMNS], table.left).predict_proba(test[COLUMNS])
    actual_auc = analyze_model(model, table).results["model"]["roc_auc"]
    assert actual_auc == pytest.approx(roc_auc_score(test.left, held_out_scores))
    assert (model.predict_proba(test[COLUMNS]) == in_sample_scores).all()
    assert not capfd.readouterr().out


@pytest.mark.parametrize("names", [(0, 1), ("stayed", "gone"), (False, True)])
def test_frozen_model_scores_independent_of_class_order(names):
    past, table = (
        item.assign(y=np.array(names)[item.left]) for item in map(simulate_customers, (1, 2))
    )
    fitted = create_forest().fit(past.drop(columns="left"), past.y)
    data = {"label": "y", "positive": str(names[1]), "drop": "left"}
    results = analyze_model(FrozenEstimator(fitted), table, data).results
    test = table[table.part == "test"]
    scores = fitted.predict_proba(test)[:, list(fitted.classes_).index(names[1])]
    assert results["model"]["roc_auc"] == pytest.approx(roc_auc_score(test.left, scores), abs=1e-3)
    assert "frozen_model" in [check["code"] for check in results["checks"]]


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=15, n_jobs=1, verbose=-1),
        XGBClassifier(n_estimators=15, max_depth=3, enable_categorical=True, n_jobs=1),
    ],
    ids=["lightgbm", "xgboost"],
)
def test_booster_receives_categoricals_and_idea_params(model):
    new = simulate_customers(1, 60).query("plan == 'Plus'").drop(columns="left")
    typed = analyze_model(model, simulate_customers().astype({"plan": "category"})).rank(new)
    assert analyze_model(model).rank(new).score.tolist() == typed.score.tolist()
    ablation = {**ABLATION, "ideas": [{"id": "stump", "params": {"n_estimators": 1}}]}
    [stump] = analyze_model(model, prices=None, ablation=ablation).results["ablation"]["registry"]
    assert stump["mean"] != 0 and stump["change"]["name"] == "n_estimators"


@pytest.mark.parametrize("names", [("stayed", "gone"), (1, 0)])
def test_class_weight_keys_mapped_from_label_values(names):
    def count_flagged(table, weights, **data):
        model = make_pipeline(create_encoder(), LogisticRegression(class_weight=weights))
        return analyze_model(model, table, data).results["baselines"]["default"]["flagged"]

    renamed = simulate_customers().assign(left=lambda table: np.array(names)[table.left])
    expected = count_flagged(simulate_customers(), {0: 1, 1: 3})
    assert count_flagged(renamed, {names[0]: 1, names[1]: 3}, positive=str(names[1])) == expected
    assert expected > count_flagged(simulate_customers(), None)


def test_frozen_component_listed_in_assumptions():
    def has_unseen_rows_assumption(model):
        terms = analyze_model(model).results["summary"]["assumptions"]
        return any("never saw" in term["value"] for term in terms)

    frozen = FrozenEstimator(
        create_forest().fit(simulate_customers(1)[COLUMNS], simulate_customers(1).left)
    )
    assert (
        has_unseen_rows_assumption(frozen)
        and has_unseen_rows_assumption(CalibratedClassifierCV(frozen))
        and not has_unseen_rows_assumption(create_forest())
    )


@pytest.mark.parametrize("names", [("stayed", "gone"), ("no", "yes"), (1, 2), (1, 0)])
def test_frozen_model_calibration_independent_of_class_names(names):
    def compute_scores(names):
        past, table = (
            item.assign(left=np.array(names)[item.left]) for item in map(simulate_customers, (1, 0))
        )
        frozen = FrozenEstimator(create_forest().fit(past[COLUMNS], past.left))
        model = CalibratedClassifierCV(frozen, method="isotonic")
        listed = analyze_model(model, table, {"positive": str(names[1])}).rank(
            simulate_customers(2, 50)[COLUMNS]
        )
        return listed.sort_values("row").score.to_numpy()

    assert compute_scores(names) == pytest.approx(compute_scores((0, 1)), abs=1e-3)


def create_remainder_forest():
    unused_columns = ["extra", "case_id"]
    rest = make_column_transformer(
        (OneHotEncoder(), ["plan"]), ("drop", unused_columns), remainder="passthrough"
    )
    return make_pipeline(rest, create_forest()[-1])


@pytest.mark.parametrize("model_factory", [create_forest, create_remainder_forest])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda item: item,
        FrozenEstimator,
        lambda item: CalibratedClassifierCV(FrozenEstimator(item)),
    ],
    ids=["afresh", "frozen", "calibrated"],
)
def test_dropped_columns_not_required_for_inference(model_factory, wrap):
    past, table, new = (
        item.assign(extra=item.index % 7) for item in map(simulate_customers, range(3))
    )
    report = analyze_model(
        wrap(model_factory().fit(past.drop(columns=["left", "part"]), past.left)), table
    )
    assert report.rank(new.drop(columns="extra")).score.tolist() == report.rank(new).score.tolist()
    with pytest.raises(InputError, match='no column "plan", which the model needs'):
        report.rank(new.drop(columns="plan"))


def test_frozen_model_fitted_on_evaluation_rows_rejected():
    table = simulate_customers()
    leaked_model = make_pipeline(create_encoder(), RandomForestClassifier(30)).fit(
        table[COLUMNS], table.left
    )
    with pytest.raises(InputError, match="has seen these rows"):
        analyze_model(FrozenEstimator(leaked_model))
    with pytest.raises(InputError, match="a frozen model cannot"):
        analyze_model(FrozenEstimator(leaked_model), ablation=ABLATION)


def test_ideas_applied_to_custom_pipeline():
    ideas = [
        {"id": "weak", "params": {"logisticregression__C": 1e-6}},
        {"id": "square", "derived": {"square": "`Monthly usage` * `Monthly usage`"}},
        {"id": "product", "interactions": ["Monthly usage", "Monthly usage"]},
        {"id": "plan", "drop": "plan"},
        {"id": "ours", "model": "auto"},
    ]
    linear_model = make_pipeline(create_encoder(), LogisticRegression())
    ablation = analyze_model(
        linear_model, prices=None, ablation={**ABLATION, "ideas": ideas}
    ).results["ablation"]
    means = {idea["id"]: idea["mean"] for idea in ablation["registry"]}
    assert min(means["square"], means["product"], means["ours"]) > 0.1
    assert max(means["plan"], means["weak"]) < 0
    assert ablation["ship"]["model"]["kind"] in ("Pipeline", "auto") and not ablation["stand_in"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"min_samples_leaf": 9}, 'mean "randomforestclassifier__min_samples_leaf"'),
        ({"randomforestclassifier__min_samples_leaf": 5}, "changes nothing"),
    ],
)
def test_invalid_nested_parameter_rejected(params, message):
    with pytest.raises(InputError, match=message):
        analyze_model(create_forest(), ablation={"ideas": [{"id": "A", "params": params}]})


def test_surrogate_model_not_recommended_for_shipping():
    table = simulate_customers().assign(p=lambda table: table["Monthly  usage"].abs())
    ideas = [{"id": "A", "name": "Square", "interactions": ["Monthly usage", "Monthly usage"]}]
    arguments = {"data": {"score": "p"}, "prices": None, "ablation": {**ABLATION, "ideas": ideas}}
    assert (
        analyze_model(None, table, **arguments)
        .results["summary"]["headline"]
        .startswith("Try “Square”")
    )
    linear_model = make_pipeline(create_encoder(), LogisticRegression())
    assert (
        analyze_model(linear_model, table, **arguments)
        .results["summary"]["headline"]
        .startswith("Ship")
    )


def test_pipeline_reads_free_text_but_not_excluded_column():
    table = simulate_customers()
    angry = np.random.default_rng(0).random(len(table)) < 0.15 + 0.7 * table.left
    table["note"] = [
        f"call {index} was {'very bad' if bad else 'all fine'}" for index, bad in enumerate(angry)
    ]
    model = make_pipeline(
        make_column_transformer((CountVectorizer(), "note")), LogisticRegression()
    )
    results = analyze_model(model, table).results
    assert results["data"]["features"] == ["note"] and results["model"]["roc_auc"] > 0.75
    with pytest.raises(InputError, match=r'reads "plan", which data\.protected excludes'):
        analyze_model(create_forest(), data={"protected": "plan"})


POWER = 1


def raise_to_power(numbers):
    return numbers**POWER


def test_cache_key_distinguishes_custom_models(fit_calls, monkeypatch):
    def compute_auc(*steps, columns=COLUMNS[:1]):
        picked = make_column_transformer(("passthrough", columns))
        return analyze_model(make_pipeline(picked, *steps, LogisticRegression())).results["model"][
            "roc_auc"
        ]

    assert compute_auc() == compute_auc() and len(fit_calls) == 6
    assert compute_auc(columns=["shoe"]) != compute_auc()
    assert (
        compute_auc(FunctionTransformer(lambda x: x * x))
        > compute_auc(FunctionTransformer(lambda x: x)) + 0.1
    )
    linear_auc = compute_auc(FunctionTransformer(raise_to_power))
    monkeypatch.setitem(raise_to_power.__globals__, "POWER", 2)
    assert compute_auc(FunctionTransformer(raise_to_power)) > linear_auc + 0.1
    frozen = (
        FrozenEstimator(create_forest().fit(t[COLUMNS], t.left))
        for t in map(simulate_customers, (1, 2))
    )
    assert len({analyze_model(model).results["model"]["roc_auc"] for model in frozen}) == 2


def test_sample_weight_passed_to_final_step_or_reported():
    table = simulate_customers().assign(w=lambda table: 1 + 9 * (table.plan == "Plus"))
    for model_factory, unweighted in (
        (create_forest, False),
        (lambda: make_pipeline(create_encoder(), KNeighborsClassifier()), True),
    ):
        checks = analyze_model(model_factory(), table, {"weight": "w"}).results["checks"]
        assert ("fitted_unweighted" in [check["code"] for check in checks]) == unweighted


@pytest.mark.parametrize("name", ["pipeline", "make"])
def test_configured_custom_model_builds_and_ranks(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module = """
        from sklearn.compose import make_column_transformer
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder

        def make():
            columns = (OneHotEncoder(), ["plan"]), ("passthrough", ["usage", "shoe"])
            trees = RandomForestClassifier(10, min_samples_leaf=5, random_state=0)
            return make_pipeline(make_column_transformer(*columns), trees)

        pipeline = make()
    """
    (tmp_path / f"mine_{name}.py").write_text(textwrap.dedent(module))
    (tmp_path / "report.toml").write_text(
        f'data = {{ path = "past.csv", label = "left", split = "part" }}\n'
        f'model.kind = "mine_{name}:{name}"\nprices = {{ false_positive = 1, false_negative = 3 }}'
    )
    past, new = simulate_customers(), simulate_customers(1, 50)
    for table, file in ((past, "past.csv"), (new.drop(columns="left"), "new.csv")):
        table.rename(columns={COLUMNS[0]: "usage"}).to_csv(file, index=False)
    assert cli("--format", "html").status == cli("rank", "new.csv", "--to", "list.csv").status == 0
    train_rows = past[past.part != "test"]
    expected = (
        create_forest().fit(train_rows[COLUMNS], train_rows.left).predict_proba(new[COLUMNS])[:, 1]
    )
    listed = pd.read_csv("list.csv").set_index("case_id").score[new.case_id]
    assert listed.to_numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("model", [LogisticRegression, "forest", create_encoder()])
def test_non_classifier_rejected(model):
    with pytest.raises(InputError, match="scikit-learn classifier"):
        analyze_model(model)


def test_frozen_model_without_names_gets_configured_feature_order():
    past, new, listed = simulate_customers(1), simulate_customers(2, 50), ["shoe", COLUMNS[0]]
    fitted = LogisticRegression().fit(past[listed].to_numpy(), past.left)
    work_list = analyze_model(FrozenEstimator(fitted), data={"features": listed}).rank(new)
    expected = fitted.predict_proba(new[listed].to_numpy())[:, 1]
    assert work_list.sort_values("row").score.to_numpy() == pytest.approx(expected)


def test_frozen_binary_classes_mapped_to_shifted_labels():
    model = FrozenEstimator(
        create_forest().fit(simulate_customers(1)[COLUMNS], simulate_customers(1).left)
    )
    shifted = simulate_customers().assign(left=lambda table: table.left + 1)
    actual_auc = analyze_model(model, shifted, {"positive": "2"}).results["model"]["roc_auc"]
    assert actual_auc == analyze_model(model).results["model"]["roc_auc"] > 0.7


@pytest.mark.parametrize(("protected", "read"), [("shoe", "big"), ("big", "shoe")])
def test_column_sharing_protected_source_rejected(protected, read):
    model = make_pipeline(make_column_transformer(("passthrough", [read])), LogisticRegression())
    with pytest.raises(InputError, match=rf'reads "{read}", which data\.protected excludes'):
        analyze_model(model, data={"protected": protected, "derived": {"big": "shoe > 42"}})


@pytest.mark.parametrize("wrap", [make_pipeline, lambda item: GridSearchCV(item, {}, cv=2)])
def test_wrapped_booster_receives_categoricals(wrap):
    booster = LGBMClassifier(n_estimators=15, n_jobs=1, verbose=-1)
    wrapped, bare = (
        analyze_model(item).results["model"]["roc_auc"] for item in (wrap(booster), booster)
    )
    assert wrapped == bare


@pytest.mark.parametrize("has_missing", [False, True])
def test_boolean_dtype_preserved_for_pandas_and_arrow(has_missing):
    table = simulate_customers().assign(plan=lambda item: item.plan == "Plus")
    table["plan"] = table.plan.where(table.index > 9) if has_missing else table.plan
    flags = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["plan"]))
    fitted = make_pipeline(flags, LogisticRegression()).fit(table[["plan"]], table.left)
    for input_table in (table, pa.table(table)):
        work_list = analyze_model(FrozenEstimator(fitted), input_table).rank(pa.table(table))
        expected = fitted.predict_proba(table)[:, 1]
        assert work_list.sort_values("row").score.to_numpy() == pytest.approx(expected)
    for booster in (LGBMClassifier(n_estimators=5), XGBClassifier(enable_categorical=True)):
        assert len(analyze_model(booster, pa.table(table)).rank(pa.table(table))) == len(table)


def test_frozen_encoder_category_type_mismatch_rejected():
    table = simulate_customers()
    codes = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["shoe"]))
    frozen = FrozenEstimator(
        make_pipeline(codes, LogisticRegression()).fit(table[["shoe"]], table.left)
    )
    with pytest.raises(InputError, match=r"fitted on \"shoe\" values such as 35, but .* '0"):
        analyze_model(frozen, table.assign(shoe="0" + table.shoe.astype(str)))


def test_failed_search_reports_underlying_error():
    with pytest.raises(InputError, match="could not convert string"):
        analyze_model(GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2))


def test_object_dtype_strings_treated_as_text():
    table = simulate_customers().replace({"Basic": "10", "Plus": "20"})
    for model in (create_forest(), LGBMClassifier(n_estimators=5)):
        as_text, as_objects = (
            analyze_model(model, item).rank(pa.table(table)).score.tolist()
            for item in (table, table.astype({"plan": object}))
        )
        assert as_objects == as_text
