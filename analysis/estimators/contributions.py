"""Attribution of each row's score to the model's terms, relative to the training average."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import expit

from ..arrays import FloatArray, IntArray
from .blending import SerializedBlend
from .features import FeatureTable, Term
from .serialization import LinearModel, SerializedModel, Tree, TreeEnsemble, generate_matrices

MAX_EXACT_TREE_NODES = 127  # exact attribution takes time proportional to the leaf count
MAX_TABULATED_TERMS = 10  # on one path; with more, only the observed patterns are evaluated
EVALUATION_BUDGET = 64  # model evaluations per row when sampling, as far as the bounds below allow
PERMUTATION_COUNT_BOUNDS = (2, 16)

type LeafPath = dict[int, tuple[float, NDArray[np.bool_]]]  # by term: cover share, matching rows


def compute_blend_contributions(
    blend: SerializedBlend, table: FeatureTable, terms: Sequence[Term]
) -> FloatArray:
    """Return contributions with shape (terms, rows), on the probability scale. Log-odds are
    rescaled per row, so that a model's contributions sum to its score minus its baseline's.
    """
    total = np.zeros((len(terms), len(table[terms[0][0]])))
    for weight, model in zip(blend.weights, blend.models, strict=True):
        contributions, baseline = compute_model_contributions(model, table, terms)
        if isinstance(model.predictor, LinearModel) or model.predictor.link == "logit":
            shift = contributions.sum(axis=0)
            shift = np.where(np.abs(shift) < 1e-6, 1e-6, shift)
            contributions *= (expit(baseline + shift) - expit(baseline)) / shift
        total += weight * contributions
    return total


def compute_model_contributions(
    model: SerializedModel, table: FeatureTable, terms: Sequence[Term]
) -> tuple[FloatArray, float]:
    """Return contributions with shape (terms, rows), and the baseline to which they add. Both are
    in log-odds or, for a forest, probability.
    """
    predictor, encoding, batches = model.predictor, model.encoding, []
    term_indices = encoding.term_indices
    if isinstance(predictor, LinearModel):
        weights = predictor.coefficients[:, None] * (term_indices[:, None] == np.arange(len(terms)))
        offsets = encoding.column_means @ weights
        for matrix in generate_matrices(encoding, table, terms):
            batches.append((matrix @ weights - offsets).T)
        return np.hstack(batches), predictor.intercept + float(offsets.sum())
    node_means = [compute_node_means(tree, predictor) for tree in predictor.trees]
    for matrix in map(predictor.prepare_matrix, generate_matrices(encoding, table, terms)):
        batches.append(contributions := np.zeros((len(terms), len(matrix))))
        for tree, means in zip(predictor.trees, node_means, strict=True):
            if len(tree.left) <= MAX_EXACT_TREE_NODES:
                add_tree_shap_values(contributions, tree, matrix, term_indices)
                continue
            # Saabas's approximation credits each split on the row's path with its change in mean.
            for rows, parents, children in tree.generate_steps(matrix):
                cells = term_indices[tree.column[parents]] * len(matrix) + rows
                contributions.reshape(-1)[cells] += means[children] - means[parents]
    divisor = len(predictor.trees) if predictor.link == "mean" else 1
    baseline = predictor.intercept + sum(means[0] for means in node_means)
    return np.hstack(batches) / divisor, baseline / divisor


def compute_node_means(tree: Tree, ensemble: TreeEnsemble) -> FloatArray:
    """Return the mean leaf value of the training rows that reach each node."""
    if ensemble.link == "mean":  # a forest stores it
        return tree.value
    totals = tree.value * tree.cover
    for node in np.flatnonzero(tree.left > 0)[::-1]:
        totals[node] = totals[tree.left[node]] + totals[tree.right[node]]
    return totals / tree.cover


def add_tree_shap_values(
    contributions: FloatArray, tree: Tree, matrix: NDArray[Any], term_indices: IntArray
) -> None:
    """Add path-dependent TreeSHAP values, with the columns of a term acting as one player.

    A leaf's share depends only on which terms of its path a row satisfies, so it is computed once
    per bit pattern.
    """
    for leaf, path in generate_leaf_paths(tree, matrix, term_indices, 0, {}):
        patterns = np.zeros(len(matrix), np.min_scalar_type(2 ** len(path) - 1))
        for bit, (_, is_satisfied) in enumerate(path.values()):
            patterns += is_satisfied * patterns.dtype.type(1 << bit)
        if len(path) <= MAX_TABULATED_TERMS:
            distinct, indices = np.arange(2 ** len(path)), patterns.astype(np.intp)
        else:
            distinct, indices = np.unique(patterns, return_inverse=True)
        bits = distinct.astype(np.int64) >> np.arange(len(path))[:, None] & 1
        shares = compute_leaf_shares(bits, np.array([share for share, _ in path.values()]))
        for term_index, values in zip(path, tree.value[leaf] * shares, strict=True):
            contributions[term_index] += values.take(indices)


def generate_leaf_paths(
    tree: Tree, matrix: NDArray[Any], term_indices: IntArray, node: int, path: LeafPath
) -> Iterator[tuple[int, LeafPath]]:
    if tree.left[node] <= 0:
        yield from [(node, path)] if path else []
        return
    term_index = int(term_indices[tree.column[node]])
    goes_left = matrix[:, tree.column[node]] <= tree.threshold[node]
    for child, is_satisfied in ((tree.left[node], goes_left), (tree.right[node], ~goes_left)):
        share = tree.cover[child] / tree.cover[node]
        if term_index in path:
            share, is_satisfied = share * path[term_index][0], is_satisfied & path[term_index][1]
        child_path = {**path, term_index: (share, is_satisfied)}
        yield from generate_leaf_paths(tree, matrix, term_indices, child, child_path)


def compute_leaf_shares(bits: IntArray, cover_shares: FloatArray) -> FloatArray:
    """Return the Shapley values of reaching a leaf, with the shape of `bits`: (terms, patterns).

    They integrate the gradient of the game's multilinear extension along the diagonal. That is a
    polynomial, so Gauss-Legendre quadrature is exact.
    """
    points, weights = get_quadrature_rule(len(bits) // 2 + 1)
    differences = bits - cover_shares[:, None]
    factors = cover_shares[:, None, None] + differences[:, :, None] * points
    return np.asarray(differences * (factors.prod(axis=0) / factors @ weights))


@cache
def get_quadrature_rule(point_count: int) -> tuple[FloatArray, FloatArray]:
    points, weights = np.polynomial.legendre.leggauss(point_count)
    return (points + 1) / 2, weights / 2


def estimate_contributions(
    predict: Callable[[FeatureTable], FloatArray],
    table: FeatureTable,
    get_quantiles: Callable[[str, FloatArray], Any],
    names: Sequence[str],
) -> FloatArray:
    """Return sampled Shapley values of the columns `names`, with shape (names, rows).

    Each permutation moves the real row to a synthetic reference row, a column at a time. Reference
    rows are a Latin hypercube of `get_quantiles(name, levels)`. No row's result depends on another.
    """
    row_count, rng = len(table[names[0]]), np.random.default_rng(0)
    permutation_count = int(np.clip(EVALUATION_BUDGET // len(names), *PERMUTATION_COUNT_BOUNDS))
    levels = (np.arange(permutation_count) + 0.5) / permutation_count
    references = {name: get_quantiles(name, rng.permutation(levels)) for name in names}
    contributions, final_scores = np.zeros((len(names), row_count)), predict(table)
    order = np.arange(len(names))
    for sample in range(permutation_count):
        order = order[::-1] if sample % 2 else rng.permutation(order)  # antithetic pairs
        mixed, scores = dict(table), final_scores
        for index in map(int, order):
            mixed[names[index]] = references[names[index]][np.full(row_count, sample)]
            previous_scores, scores = scores, predict(mixed)
            contributions[index] += previous_scores - scores
    return contributions / permutation_count
