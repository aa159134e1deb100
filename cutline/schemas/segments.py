"""Schema of results.json: segments and protected groups."""

from dataclasses import dataclass, field

from cutline.analysis.diagnostics.comparison import ComparisonVerdict
from cutline.analysis.inference.estimate import Range

FOUR_FIFTHS = 0.8  # the disparate impact ratio of the US employee selection guidelines


@dataclass(frozen=True)
class SegmentMetrics:
    """Metrics of the policy on a subset of the test cases."""

    cases: int
    base_rate: float
    flagged: float
    flagged_share: float
    precision: float | None  # None if suppressed for privacy
    saving: float  # against the baseline, after reviews and before the fixed cost
    low: float
    high: float
    standing: ComparisonVerdict
    on_a_handful: bool = field(default=False, kw_only=True)  # too few rows for a significant gain


@dataclass(frozen=True)
class GroupRates:
    """Selection and error rates of a protected group, after any reviews.

    A ratio divides a share by the highest group's share, and is None if that is zero.
    """

    cases: int
    flagged_share: float
    flagged_ratio: float | None
    flagged_ratio_low: float | None
    flagged_ratio_high: float | None
    spared_share: float
    spared_ratio: float | None
    spared_ratio_low: float | None
    spared_ratio_high: float | None
    recall: float | None  # both error rates are None if suppressed for privacy
    false_positive_rate: float | None

    def get_impact_ratio(self, side: str) -> Range | None:
        """Return the impact ratio and its interval for `side`: "flagged" or "spared"."""
        total, low, high = (getattr(self, f"{side}_ratio{end}") for end in ("", "_low", "_high"))
        return None if total is None else Range(total, low, high)

    def is_below_four_fifths(self, side: str) -> bool:
        return (ratio := self.get_impact_ratio(side)) is not None and ratio.high < FOUR_FIFTHS
