"""The built-in model kinds as plain data, which predicts without scikit-learn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import expit

from ..arrays import FloatArray, IntArray
from .features import FeatureTable, Term
from .fitted_encoding import FittedEncoding

MAX_NODES = 4_000_000  # about 150 MiB
MAX_SMALL_TREE_NODES = 256  # node indices fit in a byte
BATCH_ROWS = 32_768
BATCH_CELLS = 2**22  # 32 MiB


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A logistic regression: `expit(matrix @ coefficients + intercept)`."""

    coefficients: FloatArray
    intercept: float

    def predict_scores(self, matrix: Any) -> FloatArray:
        return np.asarray(expit(matrix @ self.coefficients + self.intercept))


@dataclass(frozen=True, eq=False)
class Tree:
    """Arrays by node. Node 0 is the root, and children follow their parent. A node is a leaf if
    `left <= 0`; otherwise a row goes left if `matrix[row, column] <= threshold`.
    """

    column: IntArray
    threshold: FloatArray
    left: IntArray
    right: IntArray
    value: FloatArray  # of a leaf
    cover: FloatArray  # the number of training rows that reach the node

    def find_leaves(self, matrix: NDArray[Any]) -> IntArray:
        """Return each row's leaf index. A column-major `matrix` is faster."""
        if len(self.left) > MAX_SMALL_TREE_NODES:
            nodes = np.zeros(len(matrix), np.intp)
            for rows, _, children in self.generate_steps(matrix):
                nodes[rows] = children
            return nodes
        # Evaluating every split in byte arithmetic is faster than following each row's path.
        leaves: list[Any] = list(np.arange(len(self.left), dtype=np.uint8)[:, None])
        for node in np.flatnonzero(self.left > 0)[::-1]:
            goes_left = (matrix[:, self.column[node]] <= self.threshold[node]).view(np.uint8)
            left, right = leaves[self.left[node]], leaves[self.right[node]]
            leaves[node] = right + goes_left * (left - right)
        return np.broadcast_to(leaves[0], len(matrix))

    def generate_steps(self, matrix: NDArray[Any]) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
        """Yield, for each depth, the rows that are at a split, their nodes and their next nodes."""
        rows, nodes = np.arange(len(matrix)), np.zeros(len(matrix), np.intp)
        while (is_split := self.left[nodes] > 0).any():
            rows, parents = rows[is_split], nodes[is_split]
            goes_left = matrix[rows, self.column[parents]] <= self.threshold[parents]
            nodes = np.where(goes_left, self.left[parents], self.right[parents])
            yield rows, parents, nodes


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """`intercept` plus the leaf values of `trees`, passed through `link`.

    "logit" applies expit, and "identity" nothing. "mean" is a random forest: it divides by the
    tree count, and rounds the matrix to float32 before comparing.
    """

    trees: tuple[Tree, ...]
    intercept: float
    link: Literal["logit", "identity", "mean"]

    def prepare_matrix(self, matrix: Any) -> NDArray[Any]:
        dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        return np.asfortranarray(dense, np.float32 if self.link == "mean" else np.float64)

    def predict_scores(self, matrix: Any) -> FloatArray:
        matrix = self.prepare_matrix(matrix)
        total = np.full(len(matrix), self.intercept)
        for tree in self.trees:  # in scikit-learn's order of summation
            total += tree.value.take(tree.find_leaves(matrix))
        if self.link == "logit":
            return np.asarray(expit(total))
        return total / len(self.trees) if self.link == "mean" else total


type Predictor = LinearModel | TreeEnsemble


@dataclass(frozen=True, eq=False)
class SerializedModel:
    """A fitted classifier with its encoding."""

    encoding: FittedEncoding
    predictor: Predictor

    def predict_scores(self, table: FeatureTable, terms: Sequence[Term]) -> FloatArray:
        matrices = generate_matrices(self.encoding, table, terms)
        return np.concatenate([self.predictor.predict_scores(matrix) for matrix in matrices])


def generate_matrices(
    encoding: FittedEncoding, table: FeatureTable, terms: Sequence[Term]
) -> Iterator[Any]:
    """Yield the encoded rows of `table` in batches."""
    row_count = len(table[terms[0][0]])
    batch_size = min(BATCH_ROWS, BATCH_CELLS // max(len(encoding.term_indices), 1) + 1)
    for start in range(0, row_count, batch_size):
        batch = {name: column[start : start + batch_size] for name, column in table.items()}
        rows = np.arange(min(batch_size, row_count - start))
        yield encoding.bind_table(batch, terms).build_matrix(rows)


def serialize_predictor(model: Any, matrix: Any, scores: FloatArray) -> Predictor | None:
    """Return `model` as plain data, or None unless that reproduces its `scores` on `matrix`."""
    try:
        predictor = extract_predictor(model)
    except AttributeError, ValueError:  # the booster's attributes are private API
        return None
    if predictor and np.allclose(predictor.predict_scores(matrix), scores, rtol=0, atol=1e-12):
        return predictor
    return None


def extract_predictor(model: Any) -> Predictor | None:
    class_name = type(model).__name__ if type(model).__module__.startswith("sklearn.") else ""
    if class_name == "LogisticRegression":
        return LinearModel(model.coef_[0], float(model.intercept_[0]))
    if class_name in ("RandomForestClassifier", "ExtraTreesClassifier"):
        trees = [estimator.tree_ for estimator in model.estimators_]
        if sum(tree.node_count for tree in trees) > MAX_NODES:
            return None
        return TreeEnsemble(tuple(map(extract_forest_tree, trees)), 0.0, "mean")
    if class_name.startswith("HistGradientBoosting") and model.is_categorical_ is None:
        fields = ("feature_idx", "num_threshold", "left", "right", "value", "count")
        return TreeEnsemble(
            tuple(
                create_tree(*(tree.nodes[name] for name in fields)) for [tree] in model._predictors
            ),
            model._baseline_prediction.item(),
            "logit" if class_name.endswith("Classifier") else "identity",
        )
    return None


def extract_forest_tree(tree: Any) -> Tree:
    splits = tree.feature, tree.threshold, tree.children_left, tree.children_right
    return create_tree(*splits, tree.value[:, 0, 1], tree.weighted_n_node_samples)


def create_tree(*arrays: NDArray[Any]) -> Tree:
    dtypes = ("i4", "f8", "i4", "i4", "f8", "f8")
    return Tree(*(array.astype(dtype) for array, dtype in zip(arrays, dtypes, strict=True)))
