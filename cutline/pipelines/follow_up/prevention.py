"""Validation that `prices.prevents` is set wherever the earnings depend on it."""

from cutline.analysis.monitoring.action_log import ActionLog
from cutline.analysis.monitoring.earnings import compute_holdout_sign
from cutline.config import Settings
from cutline.errors import InputError
from cutline.localization import get_text

PREVENTS_CHOICES = (
    t"If a successful action turns a positive into a negative, as a retention offer does, the gain "
    t"is the positives that did not occur: add prevents = true under [prices]. Otherwise, as for a "
    t"sales call, the gain is the positives that did occur: add prevents = false. For one run, use "
    t"--set prices.prevents=true or --set prices.prevents=false."
)
DETECTION_HINT = (
    t" If the action only detects positives, as a fraud review does, a holdout cannot measure it: "
    t'delete the columns "holdout" and "arm" from the list.'
)


def validate_prevents(settings: Settings, action_log: ActionLog) -> None:
    """Raise InputError if `prices.prevents` is unset and the default, false, would be a guess."""
    prices = settings.prices
    assert prices is not None
    has_outcomes = (action_log.labeled & (action_log.acted | action_log.reviewed)).any()
    if prices.prevents is not None or action_log.is_uplift or not has_outcomes:
        return
    holdout_sign = compute_holdout_sign(action_log) if action_log.has_holdout else None
    success_rate, hint = min(prices.success_rate or 1, action_log.forecast.success_rate), ""
    if success_rate < 1:
        cause = get_text(t"prices.success_rate={success_rate:g} is below 1")
    elif holdout_sign == -1:
        cause = get_text(t"the listed cases have significantly fewer positives than the holdout")
    elif holdout_sign == 0 and prices.margin is None:  # only a margin says that actions add them
        cause, hint = (
            get_text(t"the holdout shows no significant change in positives"),
            get_text(DETECTION_HINT),
        )
    else:
        return
    raise InputError(
        t"{settings.source}: prices.prevents is not set, and the earnings depend on it because "
        t"{cause}. {PREVENTS_CHOICES}{hint}"
    )
