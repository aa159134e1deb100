"""Distribution of positives over the ranking: cumulative gains, deciles and tiers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ..allocation.constraint import CapacityConstraint
from ..data.curve import ThresholdCurve
from ..decimals import round_significant
from ..evaluation.evaluation import PolicyEvaluation, evaluate_top_ranked, requires_shrinkage

MIN_TIER_SIZE = 10  # the positive rate of fewer cases is too noisy


@dataclass(frozen=True)
class GainPoint:
    fraction: float
    true_positive_count: float


@dataclass(frozen=True)
class RankingBin:
    case_count: float
    positive_count: float
    positive_rate: float
    lift: float | None
    cumulative_recall: float | None


@dataclass(frozen=True)
class Decile(RankingBin):
    decile: int


@dataclass(frozen=True)
class Tier(RankingBin):
    """A bin of the ranking. Tiers are narrowest among the flagged cases."""

    cumulative_fraction: float  # of all cases, in this tier and those above it
    is_targeted: bool  # whether most of its cases are flagged


def compute_gains_curve(
    curve: ThresholdCurve, batch_size: float, anchor_points: Sequence[GainPoint]
) -> list[GainPoint]:
    """Return the true positives in each top fraction of `batch_size` cases. The grid is geometric
    near the smallest of `anchor_points`, which are included unchanged.
    """
    min_fraction = min((point.fraction for point in anchor_points if point.fraction), default=0.1)
    grid = {
        *(step / 10 for step in range(11)),
        *(min_fraction * 1.6**step for step in range(-3, 12)),
    }
    counts = {round(fraction * batch_size) for fraction in grid if fraction <= 1} - {0}
    row_count = len(curve.cases)  # skip counts at which `anchor_points` use shrinkage
    counts = {
        count
        for count in counts
        if not requires_shrinkage(count * row_count / batch_size, row_count, batch_size)
    }
    everyone = PolicyEvaluation.from_threshold(curve, -math.inf)
    points = {0.0: 0.0, 1.0: everyone.true_positive_count}
    for count in counts:
        if count < batch_size and all(
            abs(count / batch_size / (p.fraction or 1e-9) - 1) > 0.1 for p in anchor_points
        ):
            points[count / batch_size] = evaluate_top_ranked(
                curve, CapacityConstraint(batch_size=batch_size, count=count), is_reused=False
            ).true_positive_count
    # Reviews avoid false positives, so an anchor point can exceed later grid points.
    points = {
        fraction: true_positive_count
        for fraction, true_positive_count in points.items()
        if fraction == 1
        or all(
            true_positive_count >= p.true_positive_count
            for p in anchor_points
            if p.fraction < fraction
        )
    }
    points |= {point.fraction: point.true_positive_count for point in anchor_points}
    return [GainPoint(fraction, points[fraction]) for fraction in sorted(points)]


def compute_deciles(curve: ThresholdCurve) -> list[Decile]:
    bins = _summarize_bins(curve, [step / 10 for step in range(11)])
    return [Decile(**vars(ranking_bin), decile=index + 1) for index, ranking_bin in enumerate(bins)]


def compute_tiers(curve: ThresholdCurve, flagged_fraction: float) -> list[Tier]:
    """Bin the ranking around `flagged_fraction`, or into quintiles if it is 0 or at least 0.2."""
    edges = [0.2, 0.4, 0.6, 0.8]
    if 0 < flagged_fraction < 0.2:
        candidate_edges = (
            round_significant(flagged_fraction * factor) for factor in (0.25, 0.5, 1, 2, 5, 20, 100)
        )
        edges = [
            edge for edge in candidate_edges if MIN_TIER_SIZE / len(curve.cases) <= edge <= 0.6
        ]
    edges = [0, *edges, 1]
    return [
        Tier(
            **vars(ranking_bin),
            cumulative_fraction=end,
            is_targeted=start + end < 2 * flagged_fraction,
        )
        for (start, end), ranking_bin in zip(
            pairwise(edges), _summarize_bins(curve, edges), strict=True
        )
    ]


def _summarize_bins(curve: ThresholdCurve, edges: Sequence[float]) -> list[RankingBin]:
    row_count = len(curve.cases)
    positive_count = curve.count_true_positives(curve.score_count)
    bins = []
    for start, end in pairwise(edges):
        before, after = (
            curve.count_true_positives(curve.find_count_index(row_count * edge))
            for edge in (start, end)
        )
        case_count = round(row_count * (end - start), 9)
        rate = (after - before) / case_count
        lift, recall = (
            (rate / curve.base_rate, after / positive_count) if positive_count else (None, None)
        )
        bins.append(RankingBin(case_count, after - before, rate, lift, recall))
    return bins
