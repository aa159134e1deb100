import numpy as np
import pytest
from cutline.analysis.arrays import Split
from cutline.analysis.estimators.folds import Sample, TooFewRowsError, create_folds
from cutline.analysis.estimators.splits import split_rows
from sklearn.model_selection import StratifiedGroupKFold, TimeSeriesSplit

from cutline.errors import InputError


def test_default_split_stratified(table, prepare_training):
    splits = prepare_training(table).parts
    for outcome in (0, 1):
        class_splits = splits[table.bought == outcome]
        assert abs(np.sum(class_splits == Split.TEST) - len(class_splits) / 4) <= 0.5
    assert set(splits) == {Split.TRAIN, Split.TEST}


def test_seed_and_test_share_configurable(table, prepare_training):
    assert (prepare_training(table).parts == prepare_training(table).parts).all()
    assert (prepare_training(table).parts != prepare_training(table, split={"seed": 1}).parts).any()
    splits = prepare_training(table, split={"test_share": 0.4}).parts
    assert np.mean(splits == Split.TEST) == pytest.approx(0.4, abs=0.005)


def test_precomputed_scores_split_in_half(table, prepare_training):
    splits = prepare_training(table.assign(p=np.linspace(0, 1, 400)), {"score": "p"}).parts
    assert np.bincount(splits).tolist() == pytest.approx([0, 200, 200], abs=1)


def test_rare_class_present_in_every_split():
    labels = np.arange(1000) < 3
    assert sorted(split_rows(labels, [0.9, 0.05, 0.05], seed=0)[labels]) == [0, 1, 2]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("timed", [False, True])
def test_splits_group_disjoint_and_time_ordered(seed, timed):
    rng = np.random.default_rng(seed)
    labels, group_ids = rng.random(600) < 0.3, rng.integers(0, 150, 600)
    timestamps = rng.integers(0, 40, 600).astype(float) if timed else None
    split_ids = split_rows(
        labels, [0.5, 0.25, 0.25], seed=seed, group_ids=group_ids, timestamps=timestamps
    )
    folds = create_folds(Sample(labels, group_ids, timestamps, new_groups_only=True), 4, seed=seed)
    pairs = [(split_ids == a, split_ids == b) for a, b in [(0, 1), (0, 2), (1, 2)]]
    for first, second in pairs + [
        (fold == Split.TRAIN, fold == Split.VALIDATION) for fold in folds
    ]:
        assert first.any() and second.any()
        assert not set(group_ids[first]) & set(group_ids[second])
        assert not timed or timestamps[first].max() < timestamps[second].min()
    assert timed or (split_ids >= 0).all()


def test_time_split_with_groups_keeps_all_rows(table, prepare_training):
    table = table.assign(shop=np.arange(400) % 100, day=np.arange(400) // 4)
    both, timed = (
        prepare_training(table, {**overrides, "time": "day"})
        for overrides in ({"group": "shop"}, {})
    )
    assert not both.checks and (both.parts == timed.parts).all()
    assert (np.isnan(both.train().scores) == np.isnan(timed.train().scores)).all()


def test_rows_dropped_for_disjoint_groups_counted(table, prepare_training):
    table = table.assign(shop=np.arange(400) % 100, day=np.arange(400) // 4)
    setup = prepare_training(
        table, {"group": "shop", "time": "day"}, split={"new_groups_only": True}
    )
    [check] = setup.checks
    assert check.facts["rows"] == np.sum(setup.parts == Split.UNUSED) > 0
    assert np.isnan(setup.train().scores[setup.parts == Split.UNUSED]).all()


def test_grouped_and_time_folds_match_sklearn():
    rng = np.random.default_rng(0)
    labels, group_ids = rng.random(203) < 0.4, rng.integers(0, 40, 203)
    grouped = StratifiedGroupKFold(5, shuffle=True, random_state=3).split(labels, labels, group_ids)
    for sample, splits in [
        (Sample(labels, group_ids=group_ids), grouped),
        (Sample(labels, timestamps=np.arange(203.0)), TimeSeriesSplit(5).split(labels)),
    ]:
        for fold, (train_rows, validation_rows) in zip(
            create_folds(sample, 5, seed=3), splits, strict=True
        ):
            assert np.flatnonzero(fold == Split.TRAIN).tolist() == train_rows.tolist()
            assert np.flatnonzero(fold == Split.VALIDATION).tolist() == validation_rows.tolist()


def test_many_groups_give_balanced_folds():
    labels, group_ids = np.random.default_rng(0).random(9000) < 0.2, np.arange(9000) // 3
    validation_rows = (
        np.array(create_folds(Sample(labels, group_ids), 5, seed=0)) == Split.VALIDATION
    )
    assert (validation_rows.sum(axis=0) == 1).all()
    assert validation_rows.sum(axis=1).tolist() == pytest.approx([1800] * 5, abs=6)
    assert (validation_rows[:, ::3] == validation_rows[:, 2::3]).all()


def test_single_class_time_folds_skipped():
    labels = np.array([False] * 20 + [True, False] * 20)
    assert len(create_folds(Sample(labels, timestamps=np.arange(60.0)), 5, seed=0)) == 3
    with pytest.raises(TooFewRowsError):
        create_folds(Sample(labels, timestamps=np.zeros(60)), 5, seed=0)


def test_single_class_split_error_has_hint(table, prepare_training):
    table = table.assign(day=np.arange(400), bought=table.bought * (np.arange(400) < 290))
    with pytest.raises(InputError, match=r"test part .* only one outcome .* leave data\.time out"):
        prepare_training(table, {"time": "day"})


def test_fold_count_error_names_key(table, prepare_training):
    with pytest.raises(InputError, match=r"Use fewer folds.*split\.folds"):
        prepare_training(table.head(60), split={"folds": 40}).train()


@pytest.mark.parametrize(
    ("names", "split", "scheme", "fitted"),
    [
        (["train", "train", "validation", "test"], {}, "holdout", 200),
        (["train", "train", "train", "test"], {}, "out_of_fold", 300),
        (["train", "train", "train", "test"], {"validation": "holdout"}, "holdout", 200),
    ],
)
def test_split_column_respected(table, prepare_training, names, split, scheme, fitted):
    table = table.assign(part=names * 100)
    trained = prepare_training(table, {"split": "part"}, split=split).train()
    assert ((trained.splits == Split.TEST) == (table.part == "test")).all()
    assert trained.training.validation == scheme
    assert trained.training.fitted_rows == pytest.approx(fitted, abs=1)
    assert (np.isnan(trained.scores) == (trained.splits == Split.TRAIN)).all()
