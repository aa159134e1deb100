"""Rows and cells with two readings are resolved by a setting or by their values, or refused."""

import json

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.ablation.shared_folds import create_shared_folds
from cutline.analysis.arrays import Split
from cutline.analysis.estimators.folds import Sample

from cutline.errors import InputError
from cutline.io.inference_data import load_inference_data
from cutline.training.splits import assign_splits


@pytest.fixture
def cases():
    """Simulated scores, ten a day for 300 days."""
    rng = np.random.default_rng(0)
    scores = rng.random(3000).round(4)
    dates = pd.date_range("2025-01-01", periods=300).repeat(10)
    return pd.DataFrame({"p": scores, "y": (rng.random(3000) < scores) * 1, "date": dates})


def test_frequent_identical_rows_require_duplicates_setting(load_table, make_settings, cases):
    table = pd.concat([cases.assign(customer_id=range(3000))] * 3)
    for duplicates, row_count in (("keep", 9000), ("drop", 3000)):
        assert load_table(table, score="p", duplicates=duplicates).row_count == row_count
        assert (
            load_inference_data(
                make_settings(score="p", duplicates=duplicates), table, None
            ).row_count
            == row_count
        )
    with pytest.raises(InputError, match=r'duplicates = "keep".*duplicates = "drop"'):
        load_table(table, score="p")
    with pytest.raises(InputError, match="6,000 of 9,000"):
        load_inference_data(make_settings(score="p"), table, None)
    assert load_table(table[:3030], score="p").excluded_counts == {"duplicate": 30}
    assert load_table(table[:3030], score="p", duplicates="keep").row_count == 3030


def test_label_delay_excludes_recent_rows_with_or_without_label(load_table, get_checks, cases):
    table = cases.assign(y=cases.y.mask((cases.index >= 2700) & (cases.y == 0)))
    dataset = load_table(table, score="p", time="date", label_delay=30)
    assert (dataset.row_count, dataset.excluded_counts) == (2700, {"immature": 300})
    assert get_checks(dataset)["set_aside_immature"].facts["count"] == 300
    with pytest.raises(InputError, match="raise label_delay"):
        load_table(table, score="p", time="date", label_delay=10)


@pytest.mark.parametrize("rows", [slice(None, None, 10), slice(2940, None, 2)])
def test_numerous_or_recent_unlabeled_rows_require_setting(load_table, cases, rows):
    table = cases.assign(y=cases.y.mask(cases.index.isin(cases.index[rows])))
    with pytest.raises(InputError, match=r'label_delay = .*unlabeled = "drop"'):
        load_table(table, score="p", time="date")
    assert load_table(table, score="p", time="date", unlabeled="drop").row_count == table.y.count()


def test_few_scattered_unlabeled_rows_need_no_setting(load_table, cases):
    table = cases.assign(y=cases.y.mask(cases.index % 30 == 0))
    assert load_table(table, score="p", time="date").excluded_counts == {"unlabelled": 100}


@pytest.mark.parametrize(
    ("time", "message"), [(None, "needs time"), ("week", "no dates"), ("date", "every row")]
)
def test_label_delay_requires_dates_that_span_it(load_table, cases, time, message):
    with pytest.raises(InputError, match=message):
        load_table(cases.assign(week=cases.index // 70), score="p", time=time, label_delay=400)


def test_label_delay_separates_training_from_evaluation(load_table, make_settings, cases):
    dataset = load_table(cases, time="date", label_delay=30)
    splits, [check] = assign_splits(make_settings(time="date", label_delay=30), dataset)
    assert (check.code, check.facts["count"]) == ("label_delay_gap", 290)
    folds = create_shared_folds(
        Sample(dataset.labels, timestamps=dataset.timestamps), [0], 5, 30
    ).splits
    for fold in (splits, *folds):
        assert (
            dataset.timestamps[fold > Split.TRAIN].min()
            - dataset.timestamps[fold == Split.TRAIN].max()
            == 30
        )


@pytest.mark.parametrize(
    ("keys", "positive"), [(("1", "0"), ()), (("p1", "p0"), ()), (("churn", "stay"), "churn")]
)
def test_class_probability_mapping_read_by_key(load_table, cases, keys, positive):
    pairs = ([(keys[0], p), (keys[1], round(1 - p, 4))] for p in cases.p)
    cells = [json.dumps(dict(sorted(pair, key=lambda item: -item[1]))) for pair in pairs]
    labels = cases.y.map({1: "churn", 0: "stay"}) if positive else cases.y
    dataset = load_table(cases.assign(p=cells, y=labels), score="p", positive=positive)
    assert dataset.scores["p"].tolist() == cases.p.tolist()


def test_mapping_with_unknown_keys_refused(load_table, cases):
    cells = [json.dumps({"a": p, "b": 1 - p}) for p in cases.p]
    with pytest.raises(InputError, match=r"data\.score"):
        load_table(cases.assign(p=cells), score="p")


@pytest.mark.parametrize("is_one_hot", [False, True])
def test_row_per_class_refused(load_table, cases, is_one_hot):
    negatives = cases.assign(kind="no", p=1 - cases.p, y=1 - cases.y if is_one_hot else cases.y)
    with pytest.raises(InputError, match=r'"kind".*each class'):
        load_table(pd.concat([cases.assign(kind="yes"), negatives]).sort_index(), score="p")


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_row_per_tuning_value_refused(load_table, cases, is_shuffled):
    table = pd.concat([cases.assign(penalty=power, p=cases.p**power) for power in (1, 2, 3)])
    if is_shuffled:
        table = table.assign(rowIndex=table.index).sample(frac=1, random_state=0)
    with pytest.raises(InputError, match=r'3,000 cases .* "penalty"'):
        load_table(table, score="p")
    assert load_table(table, score="p", duplicates="keep").row_count == 9000


@pytest.mark.parametrize("split", ["part", None])
def test_equal_label_sequences_with_independent_scores_are_not_long_format(load_table, split):
    labels = np.resize([1, 1, 0, 0], 400)
    scores = np.random.default_rng(0).normal(2 * labels)
    table = pd.DataFrame({"p": scores, "y": labels, "part": np.resize(["validation", "test"], 400)})
    assert load_table(table, score="p", split=split).row_count == 400


def test_row_per_model_with_shared_key_refused_despite_independent_scores(load_table, cases):
    noise = cases.assign(model="noise", p=np.random.default_rng(1).random(len(cases)))
    table = pd.concat([cases.assign(model="tree"), noise]).reset_index(names="rowIndex")
    with pytest.raises(InputError, match=r'3,000 cases .* "model"'):
        load_table(table, score="p")


def test_stratified_folds_sorted_by_label_are_not_long_format(load_table, cases):
    table = pd.concat([cases[cases.y == label][:1000] for label in (0, 1)])
    assert load_table(table.assign(fold=np.arange(2000) % 5), score="p").row_count == 2000


@pytest.mark.parametrize(
    ("start", "max_step", "repeats", "is_shuffled"),
    [(1, 3, 1, True), (233, 30, 1, False), (1, 2, 4, True), (10**7, 5, 1, True)],
)
def test_running_key_detected_by_values(load_table, sales, start, max_step, repeats, is_shuffled):
    keys = start + np.random.default_rng(0).integers(1, max_step, 400 // repeats).cumsum()
    table = sales.assign(seqn=keys.repeat(repeats))
    assert (
        "seqn"
        not in load_table(table.sample(frac=1, random_state=0) if is_shuffled else table).features
    )


def test_stata_missing_codes_read_as_blank(load_table, sales):
    cells = sales.amount.astype(str).mask(sales.index % 2 == 0, np.resize([".a", ".z", "."], 400))
    amounts = load_table(sales.assign(amount=cells).to_csv(index=False)).features.amount
    assert amounts.equals(sales.amount.mask(sales.index % 2 == 0))
