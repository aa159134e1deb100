"""The recommendation of a follow-up."""

import math
from typing import Literal

from .earnings import Earnings
from .forecast import Z_95
from .holdout_size import DETECTABLE_Z_SCORE

type Advice = Literal["keep", "recut", "retrain", "stop"]


def select_advice(earnings: Earnings | None, *, is_stale: bool, has_model_alert: bool) -> Advice:
    """Return the smallest change that addresses the alerts.

    Retraining cannot fix an ineffective action or amounts below its cost, and a new threshold
    cannot fix a drop in the hit rate.
    """
    if not is_stale:
        return "keep"
    if earnings and (earnings.has_shortfall or earnings.has_loss):
        if earnings.cause == "hit_rate":
            return "retrain"
        if earnings.optimistic_total < 0 and not earnings.has_profitable_subset:
            return "stop"
    return "retrain" if has_model_alert else "recut"


def estimate_remaining_periods(earnings: Earnings, period_count: int) -> int | None:
    """Return the periods needed, after `period_count`, to distinguish the expected gain from zero.
    Return None if the realized gain is already significant, or if no gain is expected."""
    realized, expected = earnings.realized, earnings.expected.total
    if expected <= 0 or not realized.low <= 0 <= realized.high:
        return None
    standard_error = (realized.high - realized.low) / (2 * Z_95)
    required_count = period_count * (DETECTABLE_Z_SCORE * standard_error / expected) ** 2
    return max(1, math.ceil(required_count) - period_count)
