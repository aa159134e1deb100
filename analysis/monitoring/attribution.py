"""Estimators of the gain attributable to actions that may have changed the outcomes."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..arrays import Amount, BoolArray, FloatArray
from ..inference.estimate import Range, estimate_from_draws
from .action_log import ActionLog
from .forecast import draw_from_interval

# Positives count as hits, as reduced by the action, or relative to a holdout.
type Basis = Literal["hits", "prevented", "holdout_raised", "holdout_prevented"]


@dataclass(frozen=True)
class BootstrapDistribution:
    """A point estimate with draws from its sampling distribution."""

    total: float
    draws: FloatArray

    def __sub__(self, other: BootstrapDistribution) -> BootstrapDistribution:
        return BootstrapDistribution(self.total - other.total, self.draws - other.draws)

    def scale_by(self, factor: float, minus: float = 0.0) -> BootstrapDistribution:
        return BootstrapDistribution(self.total * factor - minus, self.draws * factor - minus)

    @property
    def interval(self) -> Range:
        estimate = estimate_from_draws(self.total, self.draws, case_count=1)
        return Range(estimate.total, estimate.low, estimate.high)


@dataclass(frozen=True)
class AttributionEstimate:
    """One estimate of the effect of the priced actions, before their cost."""

    basis: Basis
    gross_gain: BootstrapDistribution
    positive_count: float  # among the actions, successful or not
    positive_value: float  # total value of those positives
    success_rate: Range | None = None  # measured only with a holdout


def estimate_expected_value(action_log: ActionLog, value: Amount) -> BootstrapDistribution:
    """Return the forecast sum of `value` over the positives among the priced actions."""
    calibrated_total = action_log.sum_values(action_log.priced, action_log.probabilities * value)
    ratio = action_log.forecast.calibration_ratio
    return BootstrapDistribution(
        ratio.total * calibrated_total, draw_from_interval(ratio, seed=1) * calibrated_total
    )


def estimate_observed_value(action_log: ActionLog) -> BootstrapDistribution:
    """Return the realized value of the positives among the priced actions."""
    mask, value = action_log.priced, action_log.realized_payoffs.value
    draws = action_log.bootstrap_positive_sum(
        mask, value, action_log.probabilities * action_log.planned_payoffs.value, seed=2
    )
    return BootstrapDistribution(action_log.sum_values(mask, action_log.outcomes * value), draws)


def attribute_as_hits(
    action_log: ActionLog, observed: BootstrapDistribution
) -> AttributionEstimate:
    """Credit each observed positive at the assumed success rate."""
    positive_count = action_log.sum_values(action_log.priced, action_log.outcomes)
    return AttributionEstimate(
        "hits", observed.scale_by(action_log.forecast.success_rate), positive_count, observed.total
    )


def attribute_by_calibration(
    action_log: ActionLog, observed: BootstrapDistribution
) -> AttributionEstimate:
    """Credit the expected value of the positives less their `observed` value as prevented."""
    expected = estimate_expected_value(action_log, action_log.planned_payoffs.value)
    return AttributionEstimate(
        "prevented",
        expected - observed,
        estimate_expected_value(action_log, 1.0).total,
        expected.total,
    )


def attribute_as_failures(
    action_log: ActionLog, observed: BootstrapDistribution
) -> AttributionEstimate:
    """Infer the prevented value from `observed` as the failures at the assumed success rate."""
    success_rate = action_log.forecast.success_rate
    positive_count = action_log.sum_values(action_log.priced, action_log.outcomes)
    counterfactual = observed.scale_by(1 / (1 - success_rate))
    return AttributionEstimate(
        "prevented",
        counterfactual.scale_by(success_rate),
        positive_count / (1 - success_rate),
        counterfactual.total,
    )


def attribute_by_holdout(action_log: ActionLog) -> AttributionEstimate:
    """Credit the difference between the selected cases and the holdout.

    This is intention to treat: skipped cases stay in their arm, since only assignment is random.
    """
    treated, control = _estimate_arm_totals(
        action_log, action_log.realized_payoffs.value, action_log.planned_payoffs.value
    )
    treated_count, control_count = _estimate_arm_totals(action_log, 1.0, 1.0)
    selected_count = action_log.count_cases(action_log.selected & action_log.labeled)
    compliance = action_log.count_cases(action_log.priced) / selected_count
    prevents = action_log.prevents
    caused = control_count - treated_count if prevents else treated_count - control_count
    positives = estimate_expected_value(action_log, 1.0)
    positive_value = estimate_expected_value(action_log, action_log.planned_payoffs.value).total
    if prevents and not action_log.is_uplift:
        positives, positive_value = control_count.scale_by(compliance), control.total * compliance
    elif action_log.forecast.success_rate == 1 and not action_log.is_uplift:
        # Treated positives count as hits, unless the action increased their number.
        deviations = [
            abs(arm_count.total * compliance - positives.total)
            for arm_count in (treated_count, control_count)
        ]
        if deviations[0] < deviations[1]:
            positives = treated_count.scale_by(compliance)
            positive_value = treated.total * compliance
    basis: Basis = "holdout_prevented" if prevents else "holdout_raised"
    attribution = AttributionEstimate(
        basis, control - treated if prevents else treated - control, positives.total, positive_value
    )
    if action_log.is_uplift or positives.total <= 0:
        return attribution
    rates = caused.draws / np.maximum(positives.draws, 1e-9)
    rate = BootstrapDistribution(min(caused.total / positives.total, 1.0), rates.clip(-1, 1))
    return replace(attribution, success_rate=rate.interval)


def estimate_excess_positives(action_log: ActionLog) -> BootstrapDistribution:
    """Return the positives among the selected cases less the holdout's scaled count."""
    treated, control = _estimate_arm_totals(action_log, 1.0, 1.0)
    return treated - control


def _estimate_arm_totals(
    action_log: ActionLog, value: Amount, planned_value: Amount
) -> tuple[BootstrapDistribution, BootstrapDistribution]:
    """Return the sum of `value` over the positives of the treated arm and of the control arm. The
    control total is scaled by the arms' ratio of expected value, which corrects random imbalance.
    """
    probabilities = (
        action_log.probabilities
        if action_log.has_probabilities
        else np.ones(len(action_log.outcomes))
    )
    control_variate = np.maximum(probabilities * np.abs(planned_value), 1e-9)
    arm_masks = action_log.selected & action_log.labeled, action_log.held_out & action_log.labeled
    treated_size = action_log.sum_values(arm_masks[0], control_variate)
    control_weight = _compute_control_weights(action_log, arm_masks, control_variate)
    treated, control = (
        BootstrapDistribution(
            action_log.sum_values(mask, action_log.outcomes * value * weight),
            action_log.bootstrap_positive_sum(mask, value * weight, control_variate * weight, seed),
        )
        for seed, mask, weight in zip((3, 4), arm_masks, (1.0, control_weight), strict=True)
    )
    control_size = action_log.sum_values(arm_masks[1], control_variate * control_weight)
    return treated, control.scale_by(treated_size / control_size)


def _compute_control_weights(
    action_log: ActionLog, arm_masks: tuple[BoolArray, BoolArray], sizes: FloatArray
) -> Amount:
    """Return weights that give each period the same share of `sizes` in both arms, so that a change
    of the holdout share is not confounded with a change of the base rate."""
    if (period_ids := action_log.period_ids) is None:
        return 1.0
    if action_log.sample_weight is not None:
        sizes = sizes * action_log.sample_weight
    treated, control = (np.bincount(period_ids, sizes * mask) for mask in arm_masks)
    ratios = np.divide(treated, control, out=np.zeros(len(control)), where=control > 0)
    return ratios[period_ids] if ratios.any() else 1.0
