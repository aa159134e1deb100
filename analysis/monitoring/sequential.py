"""Critical values that bound the false alert rate when a test is repeated after every period."""

import math
from dataclasses import dataclass

RECENT_WINDOW_SIZES = (6, 3, 1)  # periods; pooling alone would dilute a late change
RECENT_WINDOW_PENALTY = 2.0  # divides the tail probability by about e, for the three sizes


@dataclass(frozen=True)
class Window:
    """The latest `size` periods, tested with `look_penalty` added to each squared z-score bound."""

    size: int
    look_penalty: float


def list_windows(period_count: int) -> list[Window]:
    """Return the windows to test after `period_count` periods, the cumulative one first.

    The cumulative window uses the Robbins-Siegmund confidence sequence, z^2 + log(period_count).
    Recent windows overlap less between looks, so their level falls as 1 / period_count.

    >>> list_windows(1)
    [Window(size=1, look_penalty=0.0)]
    >>> [window.size for window in list_windows(6)]
    [6, 3, 1]
    """
    log_count = math.log(period_count)
    recent_penalty = 2 * log_count + RECENT_WINDOW_PENALTY
    return [
        Window(period_count, log_count),
        *(Window(size, recent_penalty) for size in RECENT_WINDOW_SIZES if size < period_count),
    ]


def adjust_z_score(z_score: float, look_penalty: float) -> float:
    """Return the critical value that replaces the single-look `z_score`."""
    return math.sqrt(z_score**2 + look_penalty)
