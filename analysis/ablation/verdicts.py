"""Significance of paired differences between models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

import numpy as np
lazy from scipy.special import stdtrit

from ..arrays import FloatArray
from ..inference.stepdown import run_stepdown_test
lazy from .measurement import Measurement


class SeedVote(StrEnum):
    """The sign of a difference if all seeds agree on it, else `NOISE`."""

    IMPROVES = "improves"
    WORSENS = "worsens"
    NOISE = "noise"


type IdeaVerdict = Literal["improves", "worsens", "ahead", "behind", "noise", "negligible"]


@dataclass(frozen=True)
class PairedDifference:
    """A variant's score minus its base's. Positive is better."""

    differences: tuple[float, ...]  # by seed
    mean: float
    min: float
    max: float
    wins: int
    losses: int
    verdict: SeedVote
    low: float
    high: float
    confirmed: bool  # whether all seeds agree and the difference is significant

    @property
    def is_confirmed_gain(self) -> bool:
        return self.confirmed and self.verdict is SeedVote.IMPROVES

    def is_negligible(self, decimals: int) -> bool:
        return round(self.mean, decimals) == 0


def classify_verdict(vote: SeedVote, *, confirmed: bool, negligible: bool) -> IdeaVerdict:
    """Return the displayed verdict. "improves" requires `confirmed` and not `negligible`."""
    if negligible:
        return "negligible"
    if vote == SeedVote.IMPROVES:
        return "improves" if confirmed else "ahead"
    if vote == SeedVote.WORSENS:
        return "worsens" if confirmed else "behind"
    return "noise"


def compute_paired_difference(variant: Measurement, base: Measurement) -> PairedDifference:
    """Compare `variant` with `base` seed by seed, with a 95% interval from `block_influence`.

    Seeds share their rows, so they do not measure sampling error. Without `block_influence`, the
    interval is the range over seeds and `confirmed` is False.
    """
    differences = np.subtract(variant.scores, base.scores)
    # Treat floating-point error from the summation order as a tie.
    differences[np.abs(differences) <= 1e-12 * np.abs(base.scores)] = 0.0
    wins, losses = int(np.sum(differences > 0)), int(np.sum(differences < 0))
    verdict = {wins: SeedVote.IMPROVES, losses: SeedVote.WORSENS}.get(
        len(differences), SeedVote.NOISE
    )

    mean, low, high = (float(statistic(differences)) for statistic in (np.mean, np.min, np.max))
    if base.block_influence:
        influence, extra_variance = compute_variance_components(variant, base)
        variance = float(np.sum(influence**2)) + extra_variance
        margin = float(stdtrit(base.degrees_of_freedom, 0.975)) * math.sqrt(variance)
        low, high = mean - margin, mean + margin
    return PairedDifference(
        differences=tuple(differences.tolist()),
        mean=mean,
        min=float(differences.min()),
        max=float(differences.max()),
        wins=wins,
        losses=losses,
        verdict=verdict,
        low=low,
        high=high,
        confirmed=bool(base.block_influence)
        and verdict is not SeedVote.NOISE
        and (low > 0 or high < 0),
    )


def compute_paired_differences(
    pairs: Sequence[tuple[Measurement, Measurement]],
) -> list[PairedDifference]:
    """Compare each (variant, base) pair. `confirmed` is adjusted for multiple comparisons."""
    unadjusted = [compute_paired_difference(*pair) for pair in pairs]
    if len(unadjusted) < 2 or not pairs[0][1].block_influence:
        return unadjusted
    means = np.array([difference.mean for difference in unadjusted])
    influences, extra_variance = map(
        np.array, zip(*(compute_variance_components(*pair) for pair in pairs), strict=True)
    )
    gains, harms = (
        run_stepdown_test(
            sign * means,
            influences,
            independent_variance=extra_variance,
            degrees_of_freedom=min(base.degrees_of_freedom for _, base in pairs),
        )
        for sign in (1, -1)
    )
    return [
        replace(difference, confirmed=difference.confirmed and bool(is_significant))
        for difference, is_significant in zip(unadjusted, gains | harms, strict=True)
    ]


def compute_variance_components(
    variant: Measurement, base: Measurement
) -> tuple[FloatArray, float]:
    """Return each block's influence on the difference, and the variance that blocks omit."""
    influence = np.multiply(variant.block_influence, variant.influence_scale) - np.multiply(
        base.block_influence, base.influence_scale
    )
    extra_variance = (variant.granularity_variance + base.granularity_variance) / 2
    if len(base.scores) > 1:
        seed_variance = float(np.subtract(variant.scores, base.scores).var(ddof=1))
        extra_variance += (
            max(variant.seed_variance_weight, base.seed_variance_weight) * seed_variance
        )
    return influence * math.sqrt(
        (base.degrees_of_freedom + 1) / base.degrees_of_freedom
    ), extra_variance
