"""Construction of the `follow_up` block of results.json."""

from collections.abc import Mapping, Sequence

import numpy as np

from cutline.analysis.inference.estimate import Estimate, Range
from cutline.analysis.monitoring.advice import Advice, estimate_remaining_periods, select_advice
from cutline.analysis.monitoring.earnings import Earnings
from cutline.schemas import Check
from cutline.schemas.follow_up import (
    CaseCounts,
    FollowUpFindings,
    GainEvidence,
    GapStep,
    NextStep,
    PeriodEarnings,
    RateCap,
)
from cutline.training.deployed_decision import DeployedDecision

from .assessment import Assessment, select_deciding_assessment
from .observations import Observations

MODEL_ALERT_CODES = {"model_changed", "model_differs", "scores_moved", "ranking_moved"}
NEXT_STEP_BY_ADVICE: Mapping[Advice, NextStep] = {
    "keep": "continue",
    "recut": "rebuild",
    "retrain": "retrain",
    "stop": "pause",
}


def count_cases(observations: Observations | None, earnings: Earnings | None) -> CaseCounts:
    if observations is None:
        return CaseCounts(**dict.fromkeys(CaseCounts.__annotations__, 0))
    action_log = observations.action_log
    unresolved = action_log.unresolved_actions & bool(earnings)
    priced_reviews = (action_log.labeled | action_log.unresolved) & action_log.reviewed
    priced_reviews &= bool(earnings and earnings.has_reviews)
    masks = {
        "cases": np.ones(len(observations.scores), bool),
        "chosen": action_log.selected,
        "acted": action_log.acted,
        "skipped": action_log.selected & ~action_log.acted,
        "unchosen": action_log.acted & ~action_log.selected,
        "priced": action_log.priced | unresolved,
        "unresolved": unresolved | (priced_reviews & ~action_log.labeled),
        "immature": action_log.acted & action_log.immature,
        "chosen_known": action_log.selected & action_log.labeled,
        "unknown": action_log.acted & ~(action_log.labeled | action_log.immature),
        "held": action_log.held_out,
        "held_known": action_log.held_out & action_log.labeled,
        "reviewed": np.broadcast_to(action_log.reviewed, len(observations.scores)),
        "reviews_priced": priced_reviews,
    }
    counts = {name: round(action_log.count_cases(mask)) for name, mask in masks.items()}
    for name, mask in (("chosen", action_log.selected), ("held", action_log.held_out)):
        counts[f"{name}_positives"] = round(action_log.sum_values(mask, action_log.outcomes))
    return CaseCounts(unmatched=observations.unmatched_count, **counts)


def build_findings(
    decision: DeployedDecision,
    assessments: Sequence[Assessment],
    periods: Sequence[Observations],
    period_earnings: Sequence[Earnings | None],
    checks: Sequence[Check],
    *,
    listed: bool,
) -> FollowUpFindings:
    """Report the cumulative amounts, and the verdict of `select_deciding_assessment`."""
    total = assessments[0] if assessments else None
    observations, earnings = (total.observations, total.earnings) if total else (None, None)
    deciding = select_deciding_assessment(assessments) if total else None
    verdict, counts = deciding.earnings if deciding else None, count_cases(observations, earnings)
    alert_codes = {check.code for check in checks if check.serious}
    advice = select_advice(
        verdict, is_stale=bool(alert_codes), has_model_alert=bool(alert_codes & MODEL_ALERT_CODES)
    )
    evidence, suggested_rate, wait_periods, planned_actions = None, None, None, None
    implied_rate = None
    if deciding and verdict:
        evidence = GainEvidence(
            deciding.period_count, verdict.expected, verdict.realized, verdict.difference
        )
        if advice == "recut" and deciding.has_gain_alert and verdict.cause == "effect":
            implied_rate = verdict.implied_success_rate
            rate = float(f"{implied_rate.total:.2g}") if implied_rate else 0.0
            is_usable = 0 < rate < decision.forecast.success_rate and not decision.assigns_offers
            suggested_rate = rate if is_usable else None
        if advice == "keep" and not counts.unresolved:
            wait_periods = estimate_remaining_periods(verdict, len(periods))
    if observations and decision.forecast.gain:
        planned_actions = decision.forecast.action_rate * observations.forecast_case_count
    next_step = NEXT_STEP_BY_ADVICE[advice]
    if any(check.code == "positives_vanished" for check in checks) or (
        advice == "keep"
        and earnings
        and counts.unresolved
        and earnings.realized.low <= 0 <= earnings.realized.high
    ):
        next_step = "verify_outcomes"
    elif suggested_rate:
        next_step = "change_success_rate"
    elif wait_periods:
        next_step = "wait"
    by_holdout = earnings and earnings.basis.startswith("holdout")
    return FollowUpFindings(
        stale=bool(alert_codes),
        advice=advice,
        decided=decision.date,
        listed=listed,
        counts=counts,
        promised=build_estimate(earnings.expected, counts.cases) if earnings else None,
        earned=build_estimate(earnings.realized, counts.cases) if earnings else None,
        measured_by=None if not earnings else "holdout" if by_holdout else "outcomes",
        basis=earnings.basis if earnings else None,
        fell=bool(verdict and verdict.has_shortfall),
        page_one=earnings.reported_gain if earnings else None,
        gap=[GapStep(*step) for step in earnings.gap_by_cause.items()] if earnings else [],
        cause=verdict.cause if verdict else None,
        assumed_success_rate=decision.forecast.success_rate,
        success_rate=earnings.success_rate if earnings else None,
        periods=list(map(build_period_earnings, periods, period_earnings, strict=True)),
        promise_gap=[GapStep(*step) for step in earnings.forecast_gap_by_cause.items()]
        if earnings
        else [],
        planned_actions=planned_actions,
        evidence=evidence,
        rate_cap=find_rate_cap(checks),
        next_step=next_step,
        suggested_success_rate=suggested_rate,
        implied_success_rate=implied_rate if suggested_rate else None,
        wait_periods=wait_periods,
    )


def build_estimate(amount: Range, case_count: int) -> Estimate:
    return Estimate.from_bounds(
        amount.total, amount.low, amount.high, case_count=case_count, volume=None
    )


def build_period_earnings(period: Observations, earnings: Earnings | None) -> PeriodEarnings:
    counts = count_cases(period, earnings)
    return PeriodEarnings(
        period.name,
        counts.acted,
        build_estimate(earnings.expected, counts.cases) if earnings else None,
        build_estimate(earnings.realized, counts.cases) if earnings else None,
    )


def find_rate_cap(checks: Sequence[Check]) -> RateCap | None:
    """Return the last measurement of guardrails.max_rate_left, which is the alert if any."""
    for check in reversed(checks):
        facts = check.facts
        if check.code.startswith("guardrail_") and facts.get("name") == "max_rate_left":
            rate = Range(facts["seen"], facts["low"], facts["high"])
            is_kept = check.code == "guardrail_kept"
            return RateCap(
                facts["what"],
                facts["level"],
                rate,
                "broken" if check.serious else "kept" if is_kept else "near",
            )
    return None
