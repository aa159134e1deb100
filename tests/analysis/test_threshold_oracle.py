"""Threshold curves and metrics against reference implementations, on seeded random tables."""

import math

import numpy as np
import pytest
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import compute_threshold_curve
from cutline.analysis.decimals import find_shortest_decimal
from cutline.analysis.diagnostics.capacity import compute_capacity_row
from cutline.analysis.diagnostics.metrics import compute_ranking_metrics
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.policy.threshold_search import choose_threshold
from cutline.analysis.utility.prices import Prices
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

SEEDS = range(40)


def make_random_table(seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.integers(4, 120))
    scores = rng.random(row_count).round(int(rng.integers(1, 4)))  # rounding creates ties
    labels = rng.random(row_count) < scores
    labels[:2] = True, False
    size = row_count if seed % 2 else None
    prices = Prices(
        false_positive=rng.uniform(5, 50, size),
        false_negative=rng.uniform(20, 400, size),
        true_positive=float(rng.choice([0, 4])),
        true_negative=float(rng.choice([0, 1])),
        success_rate=float(rng.choice([1, 0.6])),
    )
    return labels, scores, prices


def compute_reference_cost(labels, scores, prices, threshold):
    total = 0.0
    for row, (label, score) in enumerate(zip(labels, scores, strict=True)):
        row_prices = prices.select_rows(row)
        failure_cost = (
            row_prices.false_negative + row_prices.false_positive - row_prices.true_negative
        )
        true_positive_cost = (
            row_prices.success_rate * row_prices.true_positive
            + (1 - row_prices.success_rate) * failure_cost
        )
        if score >= threshold:
            total += true_positive_cost if label else row_prices.false_positive
        else:
            total += row_prices.false_negative if label else row_prices.true_negative
    return total


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_and_costs_match_reference_at_every_threshold(seed):
    labels, scores, prices = make_random_table(seed)
    curve = compute_threshold_curve(Cases(labels, prices), scores)
    for threshold in [-math.inf, 0.5, math.inf, *scores[:15]]:
        evaluation = PolicyEvaluation.from_threshold(curve, threshold)
        assert evaluation.flagged_count == np.sum(scores >= threshold)
        assert evaluation.true_positive_count == np.sum(labels[scores >= threshold])
        assert evaluation.cost == pytest.approx(
            compute_reference_cost(labels, scores, prices, threshold)
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_observed_threshold_minimizes_cost_after_rounding(seed):
    labels, scores, prices = make_random_table(seed)
    chosen = choose_threshold(
        compute_threshold_curve(Cases(labels, prices), scores), method="observed"
    )
    min_cost = min(
        compute_reference_cost(labels, scores, prices, threshold)
        for threshold in {*scores, math.inf}
    )
    assert compute_reference_cost(labels, scores, prices, float(repr(chosen))) == pytest.approx(
        min_cost
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_capacity_within_tie_independent_of_row_order(seed):
    labels, scores, prices = make_random_table(seed)
    flagged_count = len(labels) // 3
    edge = np.sort(scores)[-flagged_count]
    above, tied = scores > edge, scores == edge
    expected = labels[above].sum() + (flagged_count - above.sum()) * labels[tied].mean()
    order = np.random.default_rng(seed).permutation(len(labels))
    first, second = (
        compute_capacity_row(
            compute_threshold_curve(Cases(labels, prices).select_rows(rows), scores[rows]),
            flagged_count,
        )
        for rows in (np.arange(len(labels)), order)
    )
    assert first.hits == pytest.approx(expected)
    assert first.threshold == edge
    assert vars(first) == pytest.approx(vars(second))


@pytest.mark.parametrize("seed", SEEDS)
def test_ranking_metrics_match_scikit_learn(seed):
    labels, scores, prices = make_random_table(seed)
    actual = compute_ranking_metrics(
        compute_threshold_curve(Cases(labels, prices), scores), are_probabilities=True
    )
    assert actual.roc_auc == pytest.approx(roc_auc_score(labels, scores))
    assert actual.average_precision == pytest.approx(average_precision_score(labels, scores))
    assert actual.brier == pytest.approx(brier_score_loss(labels, scores))


@pytest.mark.parametrize("seed", SEEDS)
def test_shortest_decimal_has_fewest_digits(seed):
    rng = np.random.default_rng(seed)
    low = float(rng.uniform(-1, 1))
    high = low + float(10 ** rng.uniform(-4, 0))
    decimal = find_shortest_decimal(low, high)
    digits = next(precision for precision in range(9) if round(decimal, precision) == decimal)
    assert low < decimal <= high
    for precision in range(digits):
        assert math.floor(high * 10**precision) / 10**precision <= low


def test_shortest_decimal_separates_adjacent_floats():
    high = math.nextafter(0.3, 1)
    assert find_shortest_decimal(0.3, high) == high
