"""Sequential tests of a decision on the observations of one or more periods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cutline.analysis.monitoring.constraints import ReviewedActionLog
from cutline.analysis.monitoring.earnings import Earnings
from cutline.analysis.monitoring.sequential import Window, list_windows
from cutline.config import Settings
from cutline.schemas import Check
from cutline.training.deployed_decision import DeployedDecision

from . import alerts
from .constraint_checks import check_constraints
from .observations import Observations
from .pooling import pool_observations
from .prevention import validate_prevents


@dataclass(frozen=True)
class Assessment:
    """The earnings and checks of the latest `period_count` periods, pooled."""

    period_count: int
    observations: Observations
    earnings: Earnings | None
    checks: list[Check]

    @property
    def has_gain_alert(self) -> bool:
        return bool(self.earnings and (self.earnings.has_shortfall or self.earnings.has_loss))


def assess_periods(
    decision: DeployedDecision,
    settings: Settings,
    periods: Sequence[Observations],
    *,
    has_work_list: bool,
) -> list[Assessment]:
    """Return one assessment for each window of `list_windows`, the cumulative one first."""

    def assess_window(window: Window) -> Assessment:
        observations = pool_observations(periods[-window.size :], window.look_penalty)
        if window.size == len(periods):
            validate_prevents(settings, observations.action_log)
        earnings = estimate_earnings(decision, settings, observations)
        checks = [
            *check_constraints(decision, settings, observations),
            *alerts.check_drift(decision, observations, has_work_list=has_work_list),
            *alerts.check_positive_count(decision, observations, has_work_list=has_work_list),
            *alerts.check_earnings(decision, observations, earnings),
        ]
        return Assessment(window.size, observations, earnings, checks)

    return list(map(assess_window, list_windows(len(periods))))


def select_deciding_assessment(assessments: Sequence[Assessment]) -> Assessment:
    """Return the assessment with a gain alert whose interval shows the largest shortfall per
    period, or else the cumulative one. After a change, that is a window since the change."""
    upper_bounds = {
        index: assessment.earnings.difference.high / assessment.period_count
        for index, assessment in enumerate(assessments)
        if assessment.earnings and assessment.has_gain_alert
    }
    return assessments[min(upper_bounds, key=upper_bounds.__getitem__, default=0)]


def estimate_earnings(
    decision: DeployedDecision, settings: Settings, observations: Observations
) -> Earnings | None:
    assert settings.prices is not None
    case_count = observations.forecast_case_count
    fixed_cost = (settings.prices.fixed_cost or 0) * case_count / decision.cases
    log = ReviewedActionLog(observations.action_log, decision.review_desk, observations.upheld)
    return log.estimate_earnings(fixed_cost=fixed_cost, case_count=case_count)


def estimate_period_earnings(
    decision: DeployedDecision,
    settings: Settings,
    periods: Sequence[Observations],
    total: Assessment,
) -> list[Earnings | None]:
    """Return the earnings of each of `periods`, by the estimator that `total` used."""
    if len(periods) == 1:
        return [total.earnings]
    by_holdout = bool(total.earnings and total.earnings.basis.startswith("holdout"))
    # An infinite penalty disables the test that could select another estimator.
    look_penalty = math.inf if by_holdout else total.observations.action_log.look_penalty
    period_earnings = []
    for period in periods:
        log = replace(
            period.action_log,
            min_outcomes_per_arm=1 if by_holdout else math.inf,
            look_penalty=look_penalty,
        )
        period_earnings.append(
            estimate_earnings(decision, settings, replace(period, action_log=log))
        )
    return period_earnings
