"""Realized gain against the forecast, and the decomposition of their difference."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..inference.estimate import Range
from . import attribution
from .action_log import ActionLog
from .attribution import AttributionEstimate, Basis, BootstrapDistribution
from .forecast import Forecast, draw_from_interval
from .period_variance import draw_period_noise
from .shortfall import MIN_RELATIVE_SHORTFALL, AttributionSelector, is_significantly_negative

type Cause = Literal["volume", "unknown", "hit_rate", "amounts", "effect", "reviewers"]


@dataclass(frozen=True, kw_only=True)
class Earnings:
    """Net gains relative to no action, for the priced and the unresolved actions."""

    expected: Range
    realized: Range
    basis: Basis
    has_shortfall: bool  # `realized` is significantly and materially below `expected`
    has_loss: bool  # `realized` is significantly negative, and `reported_gain` is not negative
    success_rate: Range | None
    reported_gain: float  # the report's gain for this duration, or `expected` if none was saved
    gap_by_cause: dict[Cause, float]  # sums to `realized.total - reported_gain`
    forecast_gap_by_cause: dict[Cause, float]  # sums to `realized.total - expected.total`
    difference: Range  # realized minus expected for the labeled actions; decides `has_shortfall`
    implied_success_rate: Range | None  # None if `basis` assumes the success rate
    has_profitable_subset: bool  # whether the best actions would cover the fixed cost
    optimistic_total: float  # `realized.total` if the unresolved actions performed as expected
    has_reviews: bool = False  # whether the cases sent to review are priced too

    @property
    def cause(self) -> Cause:
        """The cause with the largest loss. Unknown outcomes are no loss, and volume cannot explain
        a shortfall against the forecast for the same actions.
        """
        gap = self.forecast_gap_by_cause if self.has_shortfall else self.gap_by_cause
        return min((name for name in gap if name != "unknown"), key=gap.__getitem__)


def estimate_earnings(
    action_log: ActionLog,
    *,
    fixed_cost: float,
    case_count: float,
    reviewer_gain: BootstrapDistribution | None = None,
) -> Earnings | None:
    """Return the earnings of `action_log`, or None if its outcomes do not identify them.

    `fixed_cost` is for the whole batch, and the reported gain is scaled to `case_count`. If the
    actions include reviews, `reviewer_gain` is their gain above that at the assumed accuracy.
    """
    if not action_log.priced.any() or (action_log.is_uplift and not action_log.has_holdout):
        return None
    observed = _estimate_labeled_earnings(action_log, fixed_cost, case_count, reviewer_gain)
    if not action_log.unresolved_actions.any():
        return observed
    imputed = action_log.impute_failures(prevents="prevented" in observed.basis)
    pessimistic = _estimate_labeled_earnings(imputed, fixed_cost, case_count, reviewer_gain)
    return _add_unresolved_actions(observed, pessimistic, action_log, imputed, fixed_cost)


def _add_unresolved_actions(
    observed: Earnings,
    pessimistic: Earnings,
    action_log: ActionLog,
    imputed: ActionLog,
    fixed_cost: float,
) -> Earnings:
    """Extend `observed`, the earnings of the labeled actions, to the unresolved actions.

    The total and the lower bound count those as failures, as `pessimistic` does on `imputed`. The
    upper bound credits them with the higher of the expected and the observed gain per action. An
    alert must hold at that upper bound, so missing outcomes alone never raise one.
    """
    unresolved = action_log.unresolved_actions
    cost = imputed.realized_payoffs.cost + fixed_cost / action_log.count_cases(action_log.acted)
    unresolved_cost = action_log.sum_values(unresolved, cost)
    # Imputed positives can imply that the actions did harm, of which there is no evidence.
    total = min(
        observed.realized.total - unresolved_cost,
        max(pessimistic.realized.total, -action_log.sum_values(imputed.priced, cost)),
    )
    low = min(pessimistic.realized.low, observed.realized.low - unresolved_cost, total)
    expected_gain = pessimistic.expected.total - observed.expected.total
    count_ratio = action_log.count_cases(unresolved) / action_log.count_cases(action_log.priced)
    high = observed.realized.high + max(
        pessimistic.expected.high - observed.expected.high, count_ratio * observed.realized.total
    )
    shortfall = observed.expected.total - observed.realized.total
    gap = observed.gap_by_cause.copy()
    gap["unknown"] += total - pessimistic.reported_gain - sum(gap.values())
    forecast_gap = observed.forecast_gap_by_cause.copy()
    forecast_gap["unknown"] = total - pessimistic.expected.total - sum(forecast_gap.values())
    is_material = shortfall > MIN_RELATIVE_SHORTFALL * abs(pessimistic.expected.total)
    return replace(
        observed,
        expected=pessimistic.expected,
        realized=Range(total, low, max(high, total)),
        optimistic_total=observed.realized.total + expected_gain,
        has_shortfall=observed.has_shortfall and is_material,
        has_loss=observed.has_loss and high < 0,
        reported_gain=pessimistic.reported_gain,
        gap_by_cause=gap,
        forecast_gap_by_cause=forecast_gap,
    )


def _estimate_labeled_earnings(
    action_log: ActionLog,
    fixed_cost: float,
    case_count: float,
    reviewer_gain: BootstrapDistribution | None,
) -> Earnings:
    """Return the earnings of `action_log.priced`, charged their share of `fixed_cost`."""
    mask, planned, forecast = action_log.priced, action_log.planned_payoffs, action_log.forecast
    fixed_cost_share = (
        fixed_cost * action_log.count_cases(mask) / action_log.count_cases(action_log.acted)
    )
    expected_gross = attribution.estimate_expected_value(action_log, planned.value).scale_by(
        forecast.success_rate
    )
    expected = expected_gross.scale_by(
        1, minus=action_log.sum_values(mask, planned.cost) + fixed_cost_share
    )
    selector = AttributionSelector(
        action_log,
        expected,
        action_log.sum_values(mask, action_log.realized_payoffs.cost) + fixed_cost_share,
        reviewer_gain,
    )
    selection = (
        selector.select_with_holdout()
        if action_log.has_holdout
        else selector.select_without_holdout()
    )

    estimate, realized = selection.attribution, selector.compute_net_gain(selection.attribution)
    realization_ratio = (
        estimate.gross_gain.total / expected_gross.total if expected_gross.total else 0.0
    )
    rescaled_gains = (
        realization_ratio
        * (forecast.predict_gains(action_log.probabilities, planned) + planned.cost)
        - planned.cost
    )
    reported_gain, gap = _decompose_gap(
        action_log, estimate, expected.total, (fixed_cost, fixed_cost_share), case_count
    )
    expected_count = attribution.estimate_expected_value(action_log, 1.0).total
    forecast_gap: dict[Cause, float] = {
        "hit_rate": (estimate.positive_count / (expected_count or 1) - 1) * expected_gross.total,
        "amounts": 0.0,
        "effect": gap["effect"],
    }
    if reviewer_gain:  # reviews have lower payoffs, so `mean_value` does not apply
        observed_gross = (
            action_log.sum_values(mask, action_log.outcomes * planned.value) * forecast.success_rate
        )
        for steps in (gap, forecast_gap):
            steps["hit_rate"] = observed_gross - expected_gross.total
            steps["reviewers"] = reviewer_gain.total
    forecast_gap["amounts"] = realized.total - expected.total - sum(forecast_gap.values())
    gap["amounts"] = realized.total - reported_gain - sum(gap.values())
    interval = realized.interval
    alternative_gain = selector.compute_net_gain(selection.alternative or estimate)
    is_negative = all(
        is_significantly_negative(gain, action_log.look_penalty)
        for gain in (realized, alternative_gain)
    )
    difference = selector.estimate_difference(estimate)
    best_subset_gain = action_log.sum_values(mask, np.maximum(rescaled_gains, 0))
    return Earnings(
        expected=expected.interval,
        realized=Range(
            interval.total,
            min(interval.low, alternative_gain.interval.low),
            max(interval.high, alternative_gain.interval.high),
        ),
        optimistic_total=interval.total,
        basis=estimate.basis,
        has_shortfall=selection.has_shortfall,
        has_loss=reported_gain >= 0 and is_negative,
        success_rate=estimate.success_rate,
        reported_gain=reported_gain,
        gap_by_cause=gap,
        forecast_gap_by_cause=forecast_gap,
        difference=difference,
        implied_success_rate=None
        if action_log.is_uplift
        else _infer_success_rate(estimate, difference),
        has_profitable_subset=best_subset_gain > fixed_cost_share,
        has_reviews=reviewer_gain is not None,
    )


def _infer_success_rate(estimate: AttributionEstimate, difference: Range) -> Range | None:
    """Return the success rate that `estimate` implies. Without a holdout's interval, the bounds are
    those of the sequential test `difference`, which allow for the choice of the worst window.
    """
    if estimate.basis == "prevented" and estimate.positive_value > 0:
        errors = np.array([difference.total, difference.low, difference.high]) - difference.total
        rates = (estimate.gross_gain.total + errors) / estimate.positive_value
        return Range(*rates.clip(0, 1).tolist())
    return estimate.success_rate if estimate.basis != "hits" else None


def compute_holdout_sign(action_log: ActionLog) -> int:
    """Return 1 if the selected cases have significantly more positives than the holdout, -1 if they
    have significantly fewer, and otherwise 0.
    """
    difference = attribution.estimate_excess_positives(action_log)
    has_more = is_significantly_negative(difference.scale_by(-1))
    return has_more - is_significantly_negative(difference)


def _decompose_gap(
    action_log: ActionLog,
    estimate: AttributionEstimate,
    expected: float,
    fixed_costs: tuple[float, float],
    case_count: float,
) -> tuple[float, dict[Cause, float]]:
    """Return the reported gain and the effect of each cause in sequence. The caller assigns the
    remainder to "amounts". `fixed_costs` are the total and the priced actions' share.
    """
    forecast, success_rate = action_log.forecast, action_log.forecast.success_rate
    action_count = action_log.count_cases(action_log.acted)
    priced_count = action_log.count_cases(action_log.priced)
    if forecast.gain and forecast.action_rate and forecast.mean_value:
        reported_gain, value = forecast.gain.total * case_count, forecast.mean_value
        gain_per_action = (forecast.gain.total + forecast.fixed_cost) / forecast.action_rate
        expected_positives = (
            priced_count * (gain_per_action + (forecast.mean_cost or 0)) / (success_rate * value)
        )
        volume = action_count * gain_per_action - fixed_costs[0] - reported_gain
        unknown = (priced_count - action_count) * gain_per_action + fixed_costs[0] - fixed_costs[1]
    else:
        expected_positives = attribution.estimate_expected_value(action_log, 1.0).total
        total_value = attribution.estimate_expected_value(
            action_log, action_log.planned_payoffs.value
        )
        value = total_value.total / (expected_positives or 1)
        reported_gain, volume, unknown = expected, 0.0, 0.0
    return reported_gain, {
        "volume": volume,
        "unknown": unknown,
        "hit_rate": (estimate.positive_count - expected_positives) * success_rate * value,
        "amounts": 0.0,
        "effect": estimate.gross_gain.total - success_rate * estimate.positive_value,
    }


def has_expected_gain_dropped(
    forecast: Forecast, current: Range, batch_size: float, look_penalty: float
) -> bool:
    """Return whether `current` is materially and significantly below `forecast.expected_gain`, as
    after a fall in amounts. Both come from `estimate_expected_gain`.
    """
    assert forecast.expected_gain and forecast.gain
    reference = BootstrapDistribution(
        forecast.expected_gain.total, draw_from_interval(forecast.expected_gain, seed=5)
    )
    period_noise = draw_period_noise(forecast.gain_period_variance, batch_size)
    change = (
        BootstrapDistribution(current.total, draw_from_interval(current, seed=6) + period_noise)
        - reference
    )
    is_material = change.total < -MIN_RELATIVE_SHORTFALL * abs(forecast.gain.total)
    return is_material and is_significantly_negative(change, look_penalty)
