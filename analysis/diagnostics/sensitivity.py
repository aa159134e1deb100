"""Range of prices over which a policy stays near-optimal, on the validation split only."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import FloatArray
from ..data.curve import compute_threshold_curve
from ..evaluation.baselines import DEFAULT_THRESHOLD
from ..evaluation.evaluation import PolicyEvaluation
from ..policy.cross_validation import CrossValidatedPolicy
from ..policy.policy import Priority
from ..policy.threshold_search import ThresholdMethod, choose_thresholds_by_gain_factor
from ..utility.prices import Prices

REGRET_TOLERANCE = 0.05  # maximum relative improvement from refitting
STEPS_PER_DECADE = frozendict({Priority.SCORE: 40})  # other priorities re-sort per step, so use 12
MAX_RERANKED_ROWS = 20_000  # locates the stable range to within one step


@dataclass(frozen=True)
class PricePoint:
    ratio: float  # true-positive gain / false-positive loss
    false_negative: float  # the price that gives `ratio`, with other prices fixed
    margin: float | None  # the margin that gives `ratio`, if prices are margin-based
    threshold: float | None  # None for constant and expected-value policies
    flagged_share: float  # before capacity


@dataclass(frozen=True)
class Sensitivity:
    current: PricePoint
    break_even_probability: float  # optimal threshold for calibrated probabilities
    default_crossing: PricePoint | None
    stable_from: PricePoint | None  # None if the stable range extends to the end of `curve`
    stable_to: PricePoint | None
    tolerance: float  # fraction of the net gain if capacity binds, else of the error cost
    is_capacity_limited: bool
    curve: list[PricePoint]


class RefittedPolicy(NamedTuple):
    """The policy refitted at one price ratio, with its gain and loss at the current prices."""

    threshold: float
    unconstrained_fraction: float  # fraction of cases that are profitable
    gain: float  # from true positives, within capacity
    loss: float  # from false positives


def compute_price_sensitivity(
    policy: CrossValidatedPolicy, *, method: ThresholdMethod
) -> Sensitivity | None:
    """Refit `policy` over a grid of true-positive gains. Return None if either error has no cost,
    since the price ratio is then undefined.
    """
    cases, prices = policy.validation_curve.cases, policy.validation_curve.cases.prices
    mean_gain, mean_loss = cases.mean_gain_and_loss
    if mean_gain <= 0 or mean_loss <= 0:
        return None
    ratio = mean_gain / mean_loss
    steps_per_decade = STEPS_PER_DECADE.get(policy.policy.priority, 12)
    log_bounds = (math.log10(min(1 / 20, 0.25 / ratio)), math.log10(max(20, 4 / ratio)))
    steps = np.arange(
        *(round(steps_per_decade * end) + offset for offset, end in enumerate(log_bounds))
    )
    factors, current_index = 10.0 ** (steps / steps_per_decade), int(-steps[0])
    by_score = policy.policy.priority is Priority.SCORE
    fixed_cost = policy.validation_curve.fixed_cost
    raw_refits = list(
        _refit_by_score(policy, factors, current_index, method)
        if by_score
        else _refit_by_expected_value(policy, factors)
    )
    refits = [
        RefittedPolicy(math.inf, 0, 0, 0)
        if fixed_cost and factor * refit.gain - refit.loss <= fixed_cost
        else refit
        for factor, refit in zip(factors, raw_refits, strict=True)
    ]
    false_negative_cost = cases.compute_class_mean(prices.false_negative, label=True)
    is_margin_based = prices.is_margin_based
    margin = cases.compute_class_mean(prices.margin, label=True) if prices.margin is not None else 0
    points = [
        PricePoint(
            ratio=ratio * factor,
            false_negative=false_negative_cost
            + (increase := (factor - 1) * mean_gain / prices.success_rate),
            margin=margin + increase if is_margin_based else None,
            threshold=PolicyEvaluation.from_threshold(
                policy.validation_curve, refit.threshold
            ).user_threshold,
            flagged_share=refit.unconstrained_fraction,
        )
        for factor, refit in zip(factors.tolist(), refits, strict=True)
    ]
    current, is_capacity_limited = refits[current_index], policy.test.is_capacity_limited
    # Exclude false negatives that capacity forces, which would inflate the tolerance.
    attainable_gain = policy.with_min_priority(-math.inf).validation.sum_flagged(
        0.0, prices.true_positive_gain
    )

    def is_within_tolerance(factor: float, refit: RefittedPolicy) -> bool:
        is_active = bool(refit.unconstrained_fraction)
        if fixed_cost and is_active != bool(current.unconstrained_fraction):
            return False
        old_gain, new_gain = (factor * fit.gain - fit.loss for fit in (current, refit))
        reference_amount = (
            new_gain
            if is_capacity_limited or cases.experiment
            else max(factor * attainable_gain - new_gain, 0)
        )
        max_regret = REGRET_TOLERANCE * abs(reference_amount) + 1e-9 * abs(new_gain)
        return new_gain - old_gain <= max_regret

    unstable_indices = np.flatnonzero(
        [not is_within_tolerance(*pair) for pair in zip(factors, refits, strict=True)]
    )
    below = unstable_indices[unstable_indices < current_index]
    above = unstable_indices[unstable_indices > current_index]
    return Sensitivity(
        current=points[current_index],
        break_even_probability=mean_loss / (mean_loss + mean_gain),
        default_crossing=_find_default_crossing(policy, raw_refits, points) if by_score else None,
        stable_from=points[below[-1] + 1] if len(below) else None,
        stable_to=points[above[0] - 1] if len(above) else None,
        tolerance=REGRET_TOLERANCE,
        is_capacity_limited=is_capacity_limited,
        curve=points,
    )


def _refit_by_score(
    policy: CrossValidatedPolicy, factors: FloatArray, current_index: int, method: ThresholdMethod
) -> Iterator[RefittedPolicy]:
    curve = policy.validation_curve
    inclusion_probabilities = policy.with_min_priority(-math.inf).validation.flag_probabilities
    cases, thresholds = curve.cases, choose_thresholds_by_gain_factor(curve, factors, method=method)
    gains = curve.accumulate_values(
        inclusion_probabilities * cases.select_by_label(0.0, cases.prices.true_positive_gain)
    )
    losses = curve.accumulate_values(
        inclusion_probabilities * cases.select_by_label(cases.prices.false_positive_loss, 0.0)
    )
    thresholds[current_index] = policy.policy.min_priority
    for threshold in thresholds:
        index = curve.find_threshold_index(threshold)
        yield RefittedPolicy(
            threshold, curve.count_flagged(index) / len(cases), gains[index], losses[index]
        )


def _refit_by_expected_value(
    policy: CrossValidatedPolicy, factors: FloatArray
) -> Iterator[RefittedPolicy]:
    """Evaluate each refit with calibrated probabilities, since label noise would dominate the
    differences.
    """
    full_curve, row_count = policy.predictions.validation, len(policy.validation_curve.cases)
    rows = full_curve.order[:: row_count // MAX_RERANKED_ROWS + 1]
    cases = policy.validation_curve.cases.select_rows(rows)
    scores = full_curve.scores[full_curve.rank_index[rows]]
    sample_curve = compute_threshold_curve(cases, scores)
    current_prices = cases.prices
    sample_weight = cases.case_weight
    probabilities = policy.predictions.calibrator.predict_probabilities(scores)
    scale = row_count / sample_weight.sum()
    gains = sample_weight * probabilities * current_prices.true_positive_gain
    losses = sample_weight * (1 - probabilities) * current_prices.false_positive_loss
    for factor in factors:
        prices = Prices(
            false_positive=current_prices.false_positive_loss,
            false_negative=factor * current_prices.true_positive_gain,
        )
        ranked = policy.policy.rank_cases(
            sample_curve.reprice_cases(replace(prices, action_cost=current_prices.unit_cost))
        )
        flag_probabilities = policy.policy.assign_actions(ranked).get_probabilities()
        unconstrained_count = ranked.count_flagged(ranked.find_threshold_index(0))
        yield RefittedPolicy(
            math.nan,
            unconstrained_count * scale / row_count,
            scale * flag_probabilities @ gains,
            scale * flag_probabilities @ losses,
        )


def _find_default_crossing(
    policy: CrossValidatedPolicy, refits: list[RefittedPolicy], points: list[PricePoint]
) -> PricePoint | None:
    """Return the price point at which the threshold crosses 0.5, or None if it skips that value
    or the gain there does not cover the fixed cost. `refits` must ignore the fixed cost.
    """
    curve = policy.validation_curve
    is_below_default = [refit.threshold <= DEFAULT_THRESHOLD for refit in refits]
    if not policy.predictions.are_probabilities or is_below_default[0] or not is_below_default[-1]:
        return None
    crossing = points[is_below_default.index(True)]
    if not crossing.flagged_share:
        return None
    default_count = curve.count_flagged(curve.find_threshold_index(DEFAULT_THRESHOLD))
    return None if crossing.flagged_share - default_count / len(curve.cases) > 0.2 else crossing
