"""Cases sorted once by score, with cumulative counts at every threshold.

A *threshold index* is the number of distinct scores that are flagged, from the highest: 0 flags
no case and `score_count` flags all. Index 2.25 flags two scores, and each case tied at the third
with probability 0.25.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np

from ..arrays import Amount, BoolArray, FloatArray, IntArray
from ..cache import Cache, SingleEntryCache
from ..decimals import find_shortest_decimal
from ..utility.prices import Prices
from .cases import Cases


@dataclass(eq=False, kw_only=True)
class ThresholdCurve:
    """Sorted index over `cases`. It is stateful: `cache` holds price-independent results, and is
    shared with every curve that `reprice_cases` derives."""

    cases: Cases
    scores: FloatArray  # descending; distinct unless `break_ties` was applied
    order: IntArray  # row numbers, highest score first
    rank_index: IntArray  # each case's index in `scores`
    cumulative_weight: FloatArray  # flagged case weight at each threshold index
    label_counts: tuple[FloatArray, FloatArray] | None  # see `negatives` and `positives`
    is_negated: bool  # the user's scores fall as the probability rises, and are negated here
    probabilities: FloatArray | None = None  # of each case, if `scores` are expected utilities
    ranking_id: int = field(default_factory=count().__next__)  # equal for repricings of one sort
    cache: Cache = field(default_factory=Cache)

    @cached_property
    def priced_cache(self) -> SingleEntryCache:
        """The latest result that depends on prices. Repricings do not share it."""
        return SingleEntryCache()

    @property
    def negatives(self) -> FloatArray:
        """Flagged negatives at each threshold index, before the class weight."""
        assert self.label_counts is not None
        return self.label_counts[0]

    @property
    def positives(self) -> FloatArray:
        """Flagged positives at each threshold index, before the class weight."""
        assert self.label_counts is not None
        return self.label_counts[1]

    @property
    def score_count(self) -> int:
        return len(self.scores)

    @property
    def has_ties(self) -> bool:
        return self.score_count < len(self.rank_index)

    @cached_property
    def ranked_rows(self) -> IntArray:
        """`order` without the cases that a score of -inf leaves unranked."""
        ranked_score_count = self.score_count - (self.scores[-1] == -math.inf)
        return self.order[: np.count_nonzero(self.rank_index < ranked_score_count)]

    @property
    def are_probabilities(self) -> bool:
        in_unit_interval = self.scores[-1] >= 0 and self.scores[0] <= 1
        return bool(in_unit_interval and not self.is_negated and self.cases.has_confusion_matrix)

    @property
    def case_scores(self) -> FloatArray:
        return self.scores[self.rank_index]

    @property
    def base_rate(self) -> float:
        """Mean label. In an experiment this is the average treatment effect."""
        return self.count_true_positives(self.score_count) / self.count_flagged(self.score_count)

    @property
    def outcome_rate(self) -> float:
        """Share of cases observed to be positive, in an experiment too."""
        if self.cases.has_confusion_matrix:
            return self.base_rate
        return float(np.average(self.cases.outcomes, weights=self.cases.sample_weight))

    @cached_property
    def no_action_cost(self) -> float:
        return self.sum_by_label(*self.cases.no_action_prices, self.score_count)

    @property
    def fixed_cost(self) -> float:
        """Cost of taking any action at all on these cases."""
        return self.cases.prices.fixed_per_case * len(self.cases)

    def convert_score(self, score: float) -> float:
        """Convert a score from the curve's scale to the user's, or back."""
        return 0.0 - score if self.is_negated else score

    def reprice_cases(self, prices: Prices) -> Self:
        return replace(self, cases=replace(self.cases, prices=prices))

    def break_ties(self, tie_breaker: Amount = 0.0) -> ThresholdCurve:
        """Give every case its own index, ordering ties by ascending `tie_breaker`, then by row."""
        keys = np.broadcast_to(tie_breaker, len(self.rank_index)), self.rank_index
        untied = compute_threshold_curve(self.cases, -np.argsort(np.lexsort(keys)).astype(float))
        return replace(
            untied,
            scores=self.case_scores[self.order],
            is_negated=self.is_negated,
            probabilities=self.probabilities,
        )

    def find_threshold_index(self, threshold: float) -> int:
        """Return the index that flags `score >= threshold`."""
        return self.score_count - bisect_left(self.scores[::-1], threshold)

    def count_rows(self, index: int) -> int:
        """Return the number of rows above `index`, whatever their weights."""
        return bisect_left(self.order, index, key=self.rank_index.__getitem__)

    def find_count_index(self, flagged_count: float) -> float:
        """Return the index, possibly fractional, that flags `flagged_count` cases."""
        index = int(self.cumulative_weight.searchsorted(flagged_count + 1e-9, side="right")) - 1
        if index == self.score_count:
            return index
        below, above = self.cumulative_weight[index : index + 2].tolist()
        remainder = flagged_count - below
        return index if remainder < 1e-9 else index + remainder / (above - below)

    def get_threshold(self, index: int) -> float:
        """Return the shortest decimal threshold for `index`: inf for no case, -inf for all."""
        if index in (0, self.score_count):
            return -math.inf if index else math.inf
        return find_shortest_decimal(float(self.scores[index]), float(self.scores[index - 1]))

    def get_effective_threshold(self, index: float) -> float:
        """Return the lowest score that `index` reaches, less digits that change no decision."""
        upper_index = math.ceil(index)
        if index in (0, self.score_count):
            return self.get_threshold(upper_index)
        lowest_score = float(self.scores[upper_index - 1])
        if upper_index == self.score_count:
            return lowest_score
        return find_shortest_decimal(
            float(self.scores[upper_index]), lowest_score, near=lowest_score
        )

    def compute_flag_probabilities(self, index: float) -> FloatArray:
        """Return 1 for cases above `index`, 0 below, and a fraction within a divided tie."""
        if index == int(index):
            return (self.rank_index < int(index)).astype(float)
        return np.clip(float(index) - self.rank_index, 0.0, 1.0)

    def count_true_positives(self, index: float) -> float:
        return snap_to_integer(self.sum_by_label(0.0, 1.0, index))

    def count_flagged(self, index: float) -> float:
        return snap_to_integer(interpolate_cumulative(self.cumulative_weight, index))

    def sum_by_label(self, negative: Amount, positive: Amount, index: float) -> float:
        """Sum, over the cases above `index`, the amount that corresponds to each one's label."""
        if isinstance(negative, np.ndarray) or isinstance(positive, np.ndarray):
            probabilities = self.compute_flag_probabilities(index)
            return self.cases.sum_by_label(probabilities, negative, positive)
        negative_weight, positive_weight = self.cases.class_weight
        negative_sum = negative_weight * negative * interpolate_cumulative(self.negatives, index)
        positive_sum = positive_weight * positive * interpolate_cumulative(self.positives, index)
        return negative_sum + positive_sum

    def accumulate_values(self, values: FloatArray) -> FloatArray:
        """Return the cumulative sum of one value per case at every whole threshold index."""
        return accumulate_by_rank(self.rank_index, values)

    @cached_property
    def cumulative_utility(self) -> FloatArray:
        return self.accumulate_values(self.cases.utility)


def compute_threshold_curve(
    cases: Cases, scores: FloatArray, *, lower: bool = False
) -> ThresholdCurve:
    """Sort `cases` by `scores`. With `lower`, the lowest score is the likeliest positive.

    >>> cases = Cases(np.array([True, False, True]), Prices(false_positive=1, false_negative=5))
    >>> curve = compute_threshold_curve(cases, np.array([0.9, 0.6, 0.2]))
    >>> curve.count_true_positives(curve.find_threshold_index(0.5))
    1
    """
    scores = 0.0 - scores if lower else scores
    order, ranked_count = _sort_descending(scores)
    sorted_rows = order[: ranked_count + 1]  # unranked cases are one tie, represented by its first
    sorted_scores = scores[sorted_rows]
    starts_tie = np.concatenate([[True], sorted_scores[1:] != sorted_scores[:-1]])
    tie_edges = np.append(np.flatnonzero(starts_tie), len(scores))
    rank_index = np.full(len(scores), len(tie_edges) - 2, dtype=np.int32)
    rank_index[sorted_rows] = np.cumsum(starts_tie, dtype=np.int32) - 1
    cumulative_weight, label_counts = tie_edges.astype(float), None
    if cases.sample_weight is not None:
        cumulative_weight = accumulate_by_rank(rank_index, cases.sample_weight)
    if (labels := cases.target) is not None:
        labels = labels if cases.sample_weight is None else labels * cases.sample_weight
        positives = np.append(_accumulate_from_zero(labels[sorted_rows])[tie_edges[:-1]], 0.0)
        positives[-1] = positives[-2] + labels[order[tie_edges[-2] :]].sum()
        label_counts = cumulative_weight - positives, positives
        negative_weight, positive_weight = cases.class_weight
        if negative_weight != positive_weight:
            cumulative_weight = negative_weight * label_counts[0] + positive_weight * positives
    return ThresholdCurve(
        cases=cases,
        scores=sorted_scores[starts_tie],
        order=order,
        rank_index=rank_index,
        cumulative_weight=cumulative_weight,
        label_counts=label_counts,
        is_negated=lower,
    )


def _sort_descending(scores: FloatArray) -> tuple[IntArray, int]:
    """Return the row order and the number of ranked cases. Scores of -inf are appended unsorted,
    because they are most of a review queue."""
    if not (is_unranked := scores == -math.inf).any():
        return np.argsort(scores)[::-1].astype(np.int32), len(scores)
    rows = np.flatnonzero(~is_unranked)
    return np.append(rows[np.argsort(scores[rows])[::-1]], np.flatnonzero(is_unranked)), len(rows)


def accumulate_by_rank(rank_index: IntArray, values: FloatArray) -> FloatArray:
    """Return the sum of the `values` whose `rank_index` is below each threshold index."""
    return _accumulate_from_zero(np.bincount(rank_index, values))


def _accumulate_from_zero(increments: FloatArray | IntArray | BoolArray) -> FloatArray:
    sums = np.zeros(len(increments) + 1)
    sums[1:] = increments
    return np.cumsum(sums, out=sums)


def interpolate_cumulative(cumulative: FloatArray, index: float) -> float:
    """Read `cumulative` at a threshold `index` that may divide a tie."""
    lower_index = int(index)
    value = float(cumulative[lower_index])
    if index == lower_index:
        return value
    return value + (index - lower_index) * (float(cumulative[lower_index + 1]) - value)


def snap_to_integer(value: float) -> float:
    """Round `value` if it is within floating-point error of an integer."""
    return round(value) if abs(value - round(value)) < 1e-6 else value
