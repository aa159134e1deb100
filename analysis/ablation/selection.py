"""Selection of the model to ship, and the selection bias of its gain."""

from collections.abc import Mapping, Sequence

import numpy as np

from .measurement import Measurement
from .verdicts import PairedDifference, compute_variance_components

DRAW_COUNT = 4_000


def select_best_model(
    versus_initial: Mapping[str, PairedDifference],
    versus_base: Mapping[str, tuple[str, PairedDifference]],
) -> str | None:
    """Return the name with the largest gain whose unadjusted interval is above zero, or None.

    `versus_base` maps an idea to its base and their difference. An idea must be ahead of its base
    and, if that base is itself eligible, by an interval above zero.
    """

    def is_eligible(name: str) -> bool:
        if name not in versus_initial or versus_initial[name].low <= 0:
            return False
        if name not in versus_base:
            return True
        base, difference = versus_base[name]
        return (difference.low if is_eligible(base) else difference.mean) > 0

    eligible_names = filter(is_eligible, versus_initial)
    return max(eligible_names, key=lambda name: versus_initial[name].mean, default=None)


def estimate_selection_bias(pairs: Sequence[tuple[Measurement, Measurement]]) -> float:
    """Estimate by how much the largest gain among the (variant, base) `pairs` is overstated.

    This is a parametric bootstrap: draw the errors of all gains jointly, and average the error of
    each draw's winner. Variants that are far behind never win, so they add no bias.
    """
    if len(pairs) < 2:
        return 0.0
    means = np.array([np.subtract(variant.scores, base.scores).mean() for variant, base in pairs])
    influences, extra_variance = map(
        np.array, zip(*(compute_variance_components(*pair) for pair in pairs), strict=True)
    )
    covariance = influences @ influences.T + np.diag(extra_variance)
    errors = np.random.default_rng(0).multivariate_normal(
        np.zeros(len(pairs)), covariance, DRAW_COUNT, check_valid="ignore", method="eigh"
    )
    errors = np.concatenate([errors, -errors])  # antithetic: a constant winner gives exactly zero
    winners = (means + errors).argmax(axis=1)
    return max(float(errors[np.arange(len(errors)), winners].mean()), 0.0)
