"""Selection of the threshold that minimizes cost on a curve."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import FloatArray, IntArray
from ..calibration.bayesian import BayesianCalibrator
from ..calibration.calibrator import fit_posterior
from ..calibration.effects import EffectCalibrator
from ..data.curve import ThresholdCurve, compute_threshold_curve
from ..decimals import find_shortest_decimal
from ..evaluation.evaluation import evaluate_index
from ..inference.design_effect import compute_effective_count
from ..utility.cost_leakage import has_label_dependent_prices
from ..utility.prices import Prices

type ThresholdMethod = Literal["smoothed", "observed"]


class WeightedCounts(NamedTuple):
    """Counts of gaining and losing cases at each score, and the utility of one of each."""

    posterior: BayesianCalibrator
    gain: float
    loss: float


def choose_threshold(curve: ThresholdCurve, *, method: ThresholdMethod = "smoothed") -> float:
    """Return the best threshold for `curve`: -inf acts on every case, and inf on none."""
    return choose_thresholds(curve, [curve.cases.prices], method=method)[0]


def choose_thresholds(
    curve: ThresholdCurve, price_sets: Iterable[Prices], *, method: ThresholdMethod
) -> list[float]:
    """Return the best threshold for each of `price_sets`. Constant prices share one fit."""
    thresholds: dict[int, float] = {}
    constant_sets: dict[int, Prices] = {}
    for position, prices in enumerate(price_sets):
        if prices.varies_by_case:
            repriced = curve.reprice_cases(prices)
            [index] = _search_by_gain_factor(repriced, np.ones(1), method)
            thresholds[position] = _round_threshold(repriced, index, method)
        else:
            constant_sets[position] = prices
    if constant_sets:
        counts = _weigh_counts(curve.reprice_cases(Prices(false_positive=1, false_negative=1)))
        gains = np.array([prices.true_positive_gain for prices in constant_sets.values()])
        losses = np.array([prices.false_positive_loss for prices in constant_sets.values()])
        indices = _search_indices(counts, gains, losses, method)
        for (position, prices), index in zip(constant_sets.items(), indices, strict=True):
            thresholds[position] = _round_threshold(curve.reprice_cases(prices), index, method)
    return [thresholds[position] for position in sorted(thresholds)]


def choose_thresholds_by_gain_factor(
    curve: ThresholdCurve, factors: FloatArray, *, method: ThresholdMethod
) -> list[float]:
    """Return the best threshold with the true positive gain multiplied by each of `factors`,
    ignoring any fixed cost."""
    return [curve.get_threshold(index) for index in _search_by_gain_factor(curve, factors, method)]


def _search_by_gain_factor(
    curve: ThresholdCurve, factors: FloatArray, method: ThresholdMethod
) -> list[int]:
    """Per-case prices that are independent of the label are weighted by the smoothed probability.
    That has less variance than weighting the labels by them, and all prices share one fit."""
    cases, prices = curve.cases, curve.cases.prices
    if method == "observed" or not prices.varies_by_case or has_label_dependent_prices(curve):
        return _search_indices(_weigh_counts(curve), factors, np.ones_like(factors), method)
    smoothed_labels = curve.cache.get_or_compute(
        "smoothed_labels",
        lambda: fit_posterior(curve).predict_probabilities(curve.scores)[curve.rank_index],
    )
    expected = replace(cases, target=smoothed_labels)
    gains = curve.accumulate_values(expected.select_by_label(0.0, prices.true_positive_gain))
    losses = curve.accumulate_values(expected.select_by_label(prices.false_positive_loss, 0.0))
    return [int(np.argmax(factor * gains - losses)) for factor in factors]


def _round_threshold(curve: ThresholdCurve, index: int, method: ThresholdMethod) -> float:
    """Return the threshold for `index`, or inf if that does not recover the fixed cost."""
    exact = evaluate_index(curve, index)
    if exact.fails_fixed_cost:
        return math.inf
    threshold, radius = curve.get_threshold(index), min(index, curve.score_count - index) // 200
    if method == "observed" or radius < 5:
        return threshold
    # Among many scores, the exact gap needs more digits than a smoothed fit supports.
    low, high = float(curve.scores[index + radius]), float(curve.scores[index - radius - 1])
    rounded = find_shortest_decimal(low, high, near=threshold)
    extra_cost = evaluate_index(curve, curve.find_threshold_index(rounded)).cost - exact.cost
    return rounded if extra_cost <= 0.001 * abs(exact.cost) else threshold


def _weigh_counts(curve: ThresholdCurve) -> WeightedCounts:
    """Weight each case by its utility. Unequal weights carry less information than equal ones, so
    they are scaled to Kish's effective sample size."""
    cases, prices = curve.cases, curve.cases.prices
    if not prices.varies_by_case:
        negative_weight, positive_weight = cases.class_weight
        gain = positive_weight * float(prices.true_positive_gain)
        loss = negative_weight * float(prices.false_positive_loss)
        return WeightedCounts(fit_posterior(curve), gain, loss)
    if (
        not cases.has_confusion_matrix
    ):  # each utility becomes the effect that would yield it at the mean prices
        gain, loss = cases.mean_gain_and_loss
        effects = (cases.utility / cases.case_weight + loss) / (gain + loss or 1)
        effect_curve = compute_threshold_curve(replace(cases, target=effects), curve.case_scores)
        return WeightedCounts(fit_posterior(effect_curve), gain, loss)
    parts = np.maximum(cases.utility, 0), np.maximum(-cases.utility, 0)
    nonzero_parts = [part[part > 0] if part.any() else np.ones(1) for part in parts]
    gain, loss = (float(part.mean()) for part in nonzero_parts)
    # One factor for both parts, because separate factors would shift the odds between them.
    design_effect = max(len(part) / compute_effective_count(part) for part in nonzero_parts)
    gains, losses = (np.bincount(curve.rank_index, part) / design_effect for part in parts)
    return WeightedCounts(BayesianCalibrator(curve.scores, gains / gain, losses / loss), gain, loss)


def _search_indices(
    counts: WeightedCounts,
    gain_factors: FloatArray,
    loss_factors: FloatArray,
    method: ThresholdMethod,
) -> list[int]:
    posterior = counts.posterior
    gains, losses = gain_factors * counts.gain, loss_factors * counts.loss
    if isinstance(posterior, EffectCalibrator) and posterior.is_continuous:
        # One unit of the amount need not cover the cost, so `gains` may be negative.
        margins = np.maximum(gains + losses, 1e-15)
        if method == "observed":
            totals = np.append(0, np.cumsum(posterior.positives))
            sizes = totals + np.append(0, np.cumsum(posterior.negatives))
            return [
                int(np.argmax(m * totals - c * sizes)) for m, c in zip(margins, losses, strict=True)
            ]
        return [int(index) for index in posterior.find_threshold_indices(losses / margins)]
    # If an action cannot gain, or cannot lose, the scores are irrelevant.
    indices = np.where(gains <= 0, 0, len(posterior.scores))
    can_backfire = isinstance(posterior, EffectCalibrator)
    needs_search = (gains > 0) & ((losses > 0) | can_backfire)
    if needs_search.any():
        break_evens = losses[needs_search] / (losses[needs_search] + gains[needs_search])
        if method == "observed":
            indices[needs_search] = _search_observed(
                posterior.positives, posterior.negatives, break_evens
            )
        else:
            indices[needs_search] = posterior.find_threshold_indices(
                np.clip(break_evens, 1e-15, 1 - 1e-15)
            )
    return [int(index) for index in indices]


def _search_observed(
    positives: FloatArray, negatives: FloatArray, break_evens: FloatArray
) -> IntArray:
    """Return the lowest threshold index of minimal observed cost at each of `break_evens`."""
    # An optimal index follows a score with a positive, and precedes one with a negative.
    corners = np.flatnonzero((positives > 0) & np.append(negatives[1:] > 0, True))
    true_positives, false_positives = (
        np.append(0, np.cumsum(counts)[corners]) for counts in (positives, negatives)
    )
    corner_indices, best_indices = np.append(0, corners + 1), []
    for break_even in break_evens:
        gains = (1 - break_even) * true_positives - break_even * false_positives
        tolerance = 1e-12 * (1 - break_even) * true_positives[-1]
        best_indices.append(corner_indices[np.argmax(gains >= gains.max() - tolerance)])
    return np.array(best_indices)
