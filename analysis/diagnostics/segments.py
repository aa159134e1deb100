"""Policy metrics by segment and time bin, with small segments pooled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

import numpy as np

from ..arrays import FloatArray, IntArray
from ..evaluation.evaluation import MIN_EFFECTIVE_SAMPLE_SIZE, PolicyEvaluation
from ..evaluation.intervals import draw_errors
from ..inference.design_effect import compute_effective_count
from ..inference.estimate import estimate_from_draws
from .comparison import ComparisonVerdict, classify_difference

MIN_SEGMENT_SIZE = 20  # cases, or groups if grouped; fewer could identify a person
MAX_SEGMENTS = 8
MAX_MERGED_FRACTION = 0.1  # of the receiving segment, so that its metrics barely change

type SegmentBaseline = Literal["everyone", "nobody", "random"]


@dataclass(frozen=True)
class SegmentMetrics:
    case_count: int
    base_rate: float
    flagged_count: float
    flagged_share: float
    precision: float | None  # None if so few flagged cases could identify a person
    saving: float  # over the baseline, after reviews and before the fixed cost
    low: float
    high: float
    verdict: ComparisonVerdict
    # if True, the verdict is never AHEAD
    is_small_sample: bool = field(default=False, kw_only=True)


def evaluate_segments(
    evaluation: PolicyEvaluation,
    codes: IntArray,
    baseline: SegmentBaseline,
    *,
    comparison_count: int,
    keep_time: bool,
) -> list[SegmentMetrics]:
    """Return the metrics of each segment in `codes`. The "random" `baseline` takes the same number
    of actions in each segment as the policy.

    A loss must be significant after correction for `comparison_count` comparisons. A gain needs
    MIN_EFFECTIVE_SAMPLE_SIZE rows on which the policy and `baseline` differ. Pass `keep_time=False`
    if the segments are time bins.
    """
    flag_probabilities, metrics = evaluation.flag_probabilities, []
    utilities = evaluation.case_utilities
    for code in range(int(codes.max()) + 1):
        rows = np.flatnonzero(codes == code)
        cases = evaluation.curve.cases.select_rows(rows, keep_time=keep_time)
        candidate_flags = flag_probabilities[rows]
        sample_weight = cases.case_weight
        positives = cases.select_by_label(0.0, 1.0)
        gains = cases.utility
        total_weight = float(sample_weight.sum())
        flagged_count = float(candidate_flags @ sample_weight)
        true_positive_count = float(candidate_flags @ positives)
        flagged_share = flagged_count / total_weight
        baseline_rate = {"everyone": 1.0, "nobody": 0.0, "random": flagged_share}[baseline]
        mean_gain = gains.sum() / total_weight if baseline == "random" else 0.0
        differences = (
            utilities[rows]
            - baseline_rate * gains
            - (candidate_flags - baseline_rate) * mean_gain * sample_weight
        )
        coefficients = (
            []
            if baseline == "random" and baseline_rate in (0, 1)
            else [1 - baseline_rate, -baseline_rate]
        )
        pseudo_observations = [
            coefficient * (utility - mean_gain)
            for coefficient in coefficients
            if coefficient
            for utility in chain(*cases.pseudo_utilities)
        ]
        total = float(differences.sum())
        saving = estimate_from_draws(
            total,
            total + draw_errors(cases, differences, pseudo_observations),
            case_count=len(rows),
        )
        discordant_sets = {
            "everyone": [1 - candidate_flags],
            "nobody": [candidate_flags],
            "random": [candidate_flags, 1 - candidate_flags],
        }[baseline]
        discordant_count = min(
            round(compute_effective_count(discordant * sample_weight))
            for discordant in discordant_sets
        )
        is_small_sample = 0 < discordant_count < MIN_EFFECTIVE_SAMPLE_SIZE
        verdict = classify_difference(saving, comparison_count if total < 0 else 1)
        if is_small_sample and verdict is ComparisonVerdict.AHEAD:
            verdict = ComparisonVerdict.INCONCLUSIVE
        is_reportable = flagged_count >= MIN_SEGMENT_SIZE / 2
        metrics.append(
            SegmentMetrics(
                case_count=len(rows),
                base_rate=float(positives.sum()) / total_weight,
                flagged_count=flagged_count,
                flagged_share=flagged_share,
                precision=true_positive_count / flagged_count if is_reportable else None,
                saving=saving.total,
                low=saving.low,
                high=saving.high,
                verdict=verdict,
                is_small_sample=is_small_sample,
            )
        )
    return metrics


def pool_segments(
    codes: IntArray,
    group_ids: IntArray | None = None,
    *,
    keep_order: bool = False,
    max_segments: int = MAX_SEGMENTS,
) -> tuple[IntArray, list[int]]:
    """Return new codes, and the original code of each segment large enough to name: in descending
    size or, with `keep_order`, in code order.

    The remaining segments share the last new code. That pool must also reach MIN_SEGMENT_SIZE, or
    the totals would disclose it. A remainder within MAX_MERGED_FRACTION of the largest segment
    takes that segment's code instead.
    """
    sizes = _count_units(codes, group_ids)
    order = np.argsort(-sizes, kind="stable")[:max_segments]
    large_codes = [int(code) for code in order if sizes[code] >= MIN_SEGMENT_SIZE]
    while True:
        named_codes = sorted(large_codes) if keep_order else large_codes
        code_map = np.full(len(sizes), len(named_codes))
        code_map[named_codes] = np.arange(len(named_codes))
        pooled = code_map[codes]
        if not named_codes or _count_units(pooled, group_ids).min() >= MIN_SEGMENT_SIZE:
            return pooled, named_codes
        remainder_mask, largest_code = pooled == len(named_codes), code_map[large_codes[0]]
        if remainder_mask.sum() <= MAX_MERGED_FRACTION * np.count_nonzero(pooled == largest_code):
            return np.where(remainder_mask, largest_code, pooled), named_codes
        large_codes.pop()


def pool_time_bins(
    timestamps: FloatArray, edges: Sequence[float], group_ids: IntArray | None = None
) -> tuple[IntArray, list[float]]:
    """Bin `timestamps` by `edges`, merging each small bin with a neighbour. Return the bin codes
    and the remaining edges.
    """
    merged_edges = list(edges)
    while True:
        codes = np.searchsorted(merged_edges[1:-1], timestamps, side="right")
        sizes = _count_units(codes, group_ids, min_length=len(merged_edges) - 1)
        smallest_index = int(sizes.argmin())
        if len(sizes) == 1 or sizes[smallest_index] >= MIN_SEGMENT_SIZE:
            return codes, merged_edges
        del merged_edges[min(smallest_index + 1, len(merged_edges) - 2)]


def _count_units(codes: IntArray, group_ids: IntArray | None, *, min_length: int = 0) -> IntArray:
    if group_ids is not None:
        group_count = int(group_ids.max()) + 1
        codes = np.unique(codes.astype(np.int64) * group_count + group_ids) // group_count
    return np.bincount(codes, minlength=min_length)
