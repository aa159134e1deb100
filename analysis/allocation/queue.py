"""Cases ordered by period and rank, with the capacity that is used ahead of each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..data.curve import ThresholdCurve


class PeriodQueue(NamedTuple):
    rows: IntArray  # by period, then by rank
    period_lengths: IntArray  # number of queued cases in each period
    tie_starts: FloatArray  # capacity used in its period before each case's tie
    tie_ends: FloatArray  # and after it
    usage: FloatArray  # capacity that each case of the curve takes

    def fill_capacity(
        self,
        max_depths: FloatArray,
        compute_admitted: Callable[[FloatArray, FloatArray], FloatArray],
        usage_growth: FloatArray | None,
    ) -> FloatArray:
        """Return each case's inclusion probability. Tied cases of one period get the same.

        No case is included beyond its period's entry in `max_depths`. `compute_admitted` maps a
        queue depth and that maximum to the expected usage admitted. `usage_growth` is the
        relative amount by which each case's request exceeds its `usage`.
        """
        reachable: IntArray | slice
        if len(self.period_lengths) == 1:  # a prefix of the queue, which needs no copies
            depths = np.broadcast_to(max_depths[0], len(self.rows))
            reachable = slice(self.tie_starts.searchsorted(max_depths[0]))
        else:
            depths = np.repeat(max_depths[: len(self.period_lengths)], self.period_lengths)
            reachable = np.flatnonzero(self.tie_starts < depths)
        starts, depths, rows = self.tie_starts[reachable], depths[reachable], self.rows[reachable]
        requested = self.tie_ends[reachable] - starts
        if usage_growth is not None:
            requested += self.usage[rows] * usage_growth[rows]
        admitted = compute_admitted(starts + requested, depths) - compute_admitted(starts, depths)
        probabilities = np.zeros(len(self.usage))
        probabilities[rows] = np.divide(
            admitted, requested, out=np.ones(len(rows)), where=requested > 0
        ).clip(0, 1)
        return probabilities


def sort_by_period(
    curve: ThresholdCurve,
    period_ids: IntArray | None,
    usage: FloatArray,
    is_eligible: BoolArray | None = None,
) -> PeriodQueue:
    """Queue the ranked, eligible cases of `curve`. `period_ids=None` makes one period."""
    rows = curve.ranked_rows
    rows = rows if is_eligible is None else rows[is_eligible[rows]]
    period_lengths = np.array([len(rows)])
    if period_ids is not None:
        queued_ids = period_ids[rows]
        rows, period_lengths = rows[np.argsort(queued_ids, kind="stable")], np.bincount(queued_ids)
    cumulative_usage = np.append(0, np.cumsum(usage[rows]))
    period_starts = np.cumsum(period_lengths) - period_lengths
    starts_tie = np.append(np.diff(curve.rank_index[rows], prepend=-1) != 0, True)
    starts_tie[period_starts] = True
    tie_starts, tie_ends = cumulative_usage[:-1], cumulative_usage[1:]
    if not starts_tie.all():
        tie_sizes = np.diff(tie_edges := np.flatnonzero(starts_tie))
        tie_starts = np.repeat(cumulative_usage[tie_edges[:-1]], tie_sizes)
        tie_ends = np.repeat(cumulative_usage[tie_edges[1:]], tie_sizes)
    offsets = np.repeat(cumulative_usage[period_starts], period_lengths)
    return PeriodQueue(rows, period_lengths, tie_starts - offsets, tie_ends - offsets, usage)
