import numpy as np
import pytest
from cutline.analysis.estimators import encoding
from cutline.analysis.estimators.encoding import fit_encoder


def encode_rows(table, terms, train_rows, rows, *, min_sparse_cells=None):
    return fit_encoder(
        table, terms, np.array(train_rows), min_sparse_cells=min_sparse_cells
    ).build_matrix(np.array(rows))


def test_missing_numbers_get_median_and_indicator():
    table = {"x": np.array([1.0, 2, np.nan, 9, np.nan, 2])}
    imputed, median = encode_rows(table, [("x",)], [0, 1, 2, 3], [4, 5])
    assert imputed[0] == median[0]
    assert imputed[1] > median[1]


def test_unseen_category_encoded_as_zeros_and_missing_as_mode():
    table = {"c": np.array([0, 2, 2, 1, -1])}
    assert encode_rows(table, [("c",)], [0, 1, 2], [0, 3, 4]).tolist() == [[1, 0], [0, 0], [0, 1]]


def test_constant_or_missing_training_column_stays_bounded():
    table = {
        "x": np.array([np.nan, np.nan, 5]),
        "y": np.array([0.1, 0.1, 0.3]),
        "c": np.array([-1, -1, 0]),
    }
    assert np.abs(encode_rows(table, [("x",), ("y",), ("c",)], [0, 1], [2])).max() <= 1


def test_categorical_interactions_encoded():
    table = {
        "a": np.array([0, 0, 1, 1]),
        "b": np.array([0, 1, 0, 1]),
        "x": np.array([1.0, 3, 1, 3]),
    }
    rows = [0, 1, 2, 3]
    assert (encode_rows(table, [("a", "b")], rows, rows) == np.eye(4)).all()
    assert encode_rows(table, [("a", "x")], rows, rows).tolist() == [
        [-1, 0],
        [1, 0],
        [0, -1],
        [0, 1],
    ]


def test_rare_categories_pooled():
    codes = np.concatenate([np.arange(5000), np.arange(4000, 4099), np.zeros(500, int)])
    encoded = encode_rows({"c": codes}, [("c",)], range(5099), [0, 1, 4000, 4001])
    assert encoded.shape == (4, 100)
    assert encoded.argmax(axis=1).tolist() == [99, 99, 0, 1]


def test_oversized_matrix_sparse_or_narrowed(monkeypatch):
    rng = np.random.default_rng(0)
    table = {"c": rng.integers(-1, 60, 900), "x": rng.normal(size=900)}
    arguments = table, [("x",), ("c",)], range(100), range(900)
    dense = encode_rows(*arguments)
    monkeypatch.setattr(encoding, "MAX_DENSE_CELLS", 100 * 20)
    assert encode_rows(*arguments, min_sparse_cells=0).toarray() == pytest.approx(dense)
    assert encode_rows(*arguments).shape[1] <= 21 < dense.shape[1]
