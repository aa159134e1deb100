"""Selection of the attribution estimator, and the test for a shortfall against the forecast."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from ..inference.estimate import Range
from . import attribution
from .action_log import ActionLog
from .attribution import AttributionEstimate, BootstrapDistribution
from .period_variance import draw_period_noise
from .sequential import adjust_z_score

# Per test: the part of the 5% false alert rate that the drift tests do not use.
SIGNIFICANCE_LEVEL = 0.0075
ALERT_Z_SCORE = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL)
MIN_RELATIVE_SHORTFALL = 0.1  # of the expected gain; drift tests use the same for rates


@dataclass(frozen=True)
class SelectedAttribution:
    attribution: AttributionEstimate
    has_shortfall: bool
    alternative: AttributionEstimate | None = None  # equally plausible, so the interval covers it


@dataclass(frozen=True)
class AttributionSelector:
    """Comparison of each attribution of `action_log`, net of `cost`, with `expected`."""

    action_log: ActionLog
    expected: BootstrapDistribution
    cost: float
    reviewer_gain: BootstrapDistribution | None

    def compute_net_gain(self, estimate: AttributionEstimate) -> BootstrapDistribution:
        net_gain = estimate.gross_gain.scale_by(1, minus=self.cost)
        return net_gain - self.reviewer_gain.scale_by(-1) if self.reviewer_gain else net_gain

    def is_below_forecast(self, estimate: AttributionEstimate) -> bool:
        tolerance = MIN_RELATIVE_SHORTFALL * abs(self.expected.total)
        return self.compute_net_gain(estimate).total < self.expected.total - tolerance

    def has_shortfall(self, estimate: AttributionEstimate) -> bool:
        """Return whether the net gain of `estimate` is materially and significantly below
        `expected`.
        """
        return self.is_below_forecast(estimate) and self.estimate_difference(estimate).high < 0

    def estimate_difference(self, estimate: AttributionEstimate) -> Range:
        """Return the alert interval of the net gain of `estimate` minus `expected`, allowing for
        the between-period variance of the test split.
        """
        action_log, forecast = self.action_log, self.action_log.forecast
        values = action_log.probabilities * action_log.planned_payoffs.value
        expected_gross = action_log.sum_values(action_log.priced, values) * forecast.success_rate
        relative_noise = draw_period_noise(forecast.ratio_period_variance, action_log.case_count)
        period_noise = BootstrapDistribution(0.0, expected_gross * relative_noise)
        change = self.compute_net_gain(estimate) - self.expected - period_noise
        return compute_alert_interval(change, action_log.look_penalty)

    def select_with_holdout(self) -> SelectedAttribution:
        """Attribute by the holdout. It has low power, so a shortfall in the treated outcomes also
        counts, unless the holdout's interval lies above that estimate. The result is then the
        estimate that showed the shortfall, so that its interval supports the alert.
        """
        estimate = attribution.attribute_by_holdout(self.action_log)
        if (has_shortfall := self.has_shortfall(estimate)) or self.action_log.is_uplift:
            return SelectedAttribution(estimate, has_shortfall)
        fallback = self.select_without_holdout()
        is_contradicted = estimate.gross_gain.interval.low > fallback.attribution.gross_gain.total
        if is_contradicted or not fallback.has_shortfall:
            return SelectedAttribution(estimate, False)
        return SelectedAttribution(
            replace(fallback.attribution, success_rate=estimate.success_rate), True
        )

    def select_without_holdout(self) -> SelectedAttribution:
        """Attribute according to `action_log.prevents`. If execution of a preventive policy is not
        confirmed, a shortfall must hold both with and without execution.
        """
        action_log, observed = self.action_log, attribution.estimate_observed_value(self.action_log)
        hits = attribution.attribute_as_hits(action_log, observed)
        if not action_log.prevents:
            return SelectedAttribution(hits, self.has_shortfall(hits))
        prevented = self.select_for_prevention(observed)
        if action_log.is_execution_confirmed or (
            self.has_shortfall(hits) and prevented.has_shortfall
        ):
            return prevented
        expected_value = attribution.estimate_expected_value(
            action_log, action_log.planned_payoffs.value
        )
        remaining = expected_value.scale_by(1 - action_log.forecast.success_rate)
        if abs(observed.total - expected_value.total) <= abs(observed.total - remaining.total):
            return SelectedAttribution(hits, False)
        return replace(prevented, has_shortfall=False)

    def select_for_prevention(self, observed: BootstrapDistribution) -> SelectedAttribution:
        """Attribute a preventive action. Few positives can mean a high success rate or a low base
        rate, so the lower gain is reported unless the untreated cases confirm the calibration. A
        shift in their rate is assumed to apply to the treated cases too.
        """
        action_log, shift = self.action_log, self.action_log.untreated_rate_shift
        by_calibration = alternative = attribution.attribute_by_calibration(action_log, observed)
        if action_log.forecast.success_rate < 1 and (shift is None or shift.is_significant):
            as_failures = attribution.attribute_as_failures(action_log, observed)
            if as_failures.gross_gain.total < by_calibration.gross_gain.total:
                has_shortfall = (
                    self.has_shortfall(as_failures) and self.compute_net_gain(as_failures).total < 0
                )
                return SelectedAttribution(as_failures, has_shortfall, by_calibration)
            alternative = as_failures
        if shift and shift.is_significant:
            shifted = attribution.attribute_by_calibration(
                action_log.shift_probabilities(shift), observed
            )
            return SelectedAttribution(
                shifted,
                self.has_shortfall(shifted) and self.has_shortfall(alternative),
                alternative,
            )
        return SelectedAttribution(by_calibration, self.has_shortfall(by_calibration))


def compute_alert_interval(amount: BootstrapDistribution, look_penalty: float) -> Range:
    """Return the interval that must exclude zero for an alert. The single-look quantiles are scaled
    by `look_penalty`, because the draws are too few to resolve smaller tail probabilities."""
    scale = adjust_z_score(ALERT_Z_SCORE, look_penalty) / ALERT_Z_SCORE
    low, high = np.quantile(amount.draws, [SIGNIFICANCE_LEVEL, 1 - SIGNIFICANCE_LEVEL]).tolist()
    total = float(amount.total)
    return Range(total, total - scale * max(total - low, 0), total + scale * max(high - total, 0))


def is_significantly_negative(amount: BootstrapDistribution, look_penalty: float = 0.0) -> bool:
    return compute_alert_interval(amount, look_penalty).high < 0
