"""Breakdowns of the recommended policy by segment and time bin."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypedDict

import numpy as np
import pandas as pd

from cutline.analysis.arrays import FloatArray, IntArray
from cutline.analysis.diagnostics.fairness import MAX_PROTECTED_GROUPS
from cutline.analysis.diagnostics.segments import (
    MAX_SEGMENTS,
    MIN_SEGMENT_SIZE,
    SegmentBaseline,
    evaluate_segments,
    pool_segments,
    pool_time_bins,
)
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy
from cutline.analysis.policy.policy import PolicyKind
from cutline.pipelines.converters import convert_segment_metrics
from cutline.schemas import Check
from cutline.schemas.decision import Breakdown, Segment, TimeBlock

from .scoring import ScoredDataset

MAX_TIME_BINS = 8


BASELINE_BY_POLICY_KIND: frozendict[PolicyKind, SegmentBaseline] = frozendict(
    {
        PolicyKind.CAPACITY: "random",
        PolicyKind.EVERYONE: "nobody",
        PolicyKind.NOBODY: "everyone",
    }
)


class SegmentLabel(TypedDict):
    """A segment's label. For a protected column, `name` is set only if the segment contains exactly
    one group.
    """

    name: str | None
    pooled: bool
    mostly: str | None


@dataclass(frozen=True)
class PooledColumn:
    """A partition of the test cases by one column, into segments large enough to report."""

    codes: IntArray  # all 0 if fewer than two segments remain
    labels: list[SegmentLabel]
    checks: list[Check]


def pool_column(
    column: str, values: pd.Categorical, scored: ScoredDataset, policy: CrossValidatedPolicy
) -> PooledColumn:
    """Pool the small categories of `column`. A protected column is pooled identically in every
    table, so that differencing tables cannot disclose a small group.
    """
    codes = values.codes[scored.row_sets[1]].astype(np.int32) % (len(values.categories) + 1)
    max_segments = MAX_PROTECTED_GROUPS if column in scored.dataset.protected else MAX_SEGMENTS
    pooled, named_codes = pool_segments(
        codes,
        policy.test.curve.cases.group_ids,
        keep_order=bool(values.ordered),
        max_segments=max_segments,
    )
    checks, category_names = [], [*map(str, values.categories), None]  # missing values are last
    labels = [
        SegmentLabel(name=category_names[code], pooled=False, mostly=None) for code in named_codes
    ]
    labels.append(SegmentLabel(name=None, pooled=True, mostly=None))
    if not pooled.any():
        checks.append(Check("one_segment", {"column": column, "least": MIN_SEGMENT_SIZE}))
    elif len(merged_codes := pooled[~np.isin(codes, named_codes)]) and merged_codes[0] < len(
        named_codes
    ):
        checks.append(Check("strays_joined", {"column": column}))
        if column in scored.dataset.protected:
            labels[merged_codes[0]] = SegmentLabel(
                name=None, pooled=True, mostly=labels[merged_codes[0]]["name"]
            )
    return PooledColumn(pooled, labels[: pooled.max() + 1], checks)


def build_breakdowns(
    scored: ScoredDataset, policy: CrossValidatedPolicy, trivial_baseline: SegmentBaseline
) -> tuple[list[Breakdown], tuple[Check, ...]]:
    """Compare `policy` with its baseline in each segment and time bin of the test split."""
    dataset, rows, group_ids = scored.dataset, scored.row_sets[1], policy.test.curve.cases.group_ids
    kind = PolicyKind.CAPACITY if policy.assignment.is_capacity_limited else policy.kind
    baseline, results, checks = BASELINE_BY_POLICY_KIND.get(kind, trivial_baseline), [], []
    pools = {}
    for column, values in dataset.segments.items():
        checks += (pool := pool_column(column, values, scored, policy)).checks
        if pool.codes.any():
            pools[column] = pool
    time_bin_ids: IntArray = np.zeros(1, int)
    has_dates, edges = dataset.has_dates, [0.0]
    if dataset.timestamps is not None:
        timestamps = dataset.timestamps[rows]
        edges = (
            compute_calendar_edges(timestamps)
            if has_dates
            else np.quantile(timestamps, np.arange(7) / 6).tolist()
        )
        time_bin_ids, edges = pool_time_bins(timestamps, edges, group_ids)
    comparison_count = sum(len(pool.labels) for pool in pools.values()) + len(edges) - 1
    table: list[Segment | TimeBlock]
    for column, pool in pools.items():
        segments = evaluate_segments(
            policy.test, pool.codes, baseline, comparison_count=comparison_count, keep_time=True
        )
        table = [
            Segment(**vars(convert_segment_metrics(metrics)), **label)
            for metrics, label in zip(segments, pool.labels, strict=True)
        ]
        results.append(Breakdown(column, "segment", baseline, table))
    if time_bin_ids.any():
        days = [
            (format_epoch_day(a), format_epoch_day(b - 1)) if has_dates else (None, None)
            for a, b in pairwise(edges)
        ]
        segments = evaluate_segments(
            policy.test, time_bin_ids, baseline, comparison_count=comparison_count, keep_time=False
        )
        table = [
            TimeBlock(
                **vars(convert_segment_metrics(metrics)),
                number=index + 1,
                first=days[index][0],
                last=days[index][1],
            )
            for index, metrics in enumerate(segments)
        ]
        results.append(Breakdown(scored.settings.data.time or "", "time", baseline, table))
    elif dataset.timestamps is not None:
        checks.append(Check("one_stretch", {"column": scored.settings.data.time}))
    return results, tuple(checks)


def compute_calendar_edges(days: FloatArray) -> list[float]:
    """Return bin edges for epoch `days`, in the finest calendar unit that gives at most
    MAX_TIME_BINS bins.
    """
    first, last = int(np.floor(days.min())), int(np.floor(days.max()))
    for step, start in ((1, first), (7, first - (first + 3) % 7)):  # 1970 began on a Thursday
        if (last - start) // step < MAX_TIME_BINS:
            return list(range(start, last + step + 1, step))
    first_month, last_month = (
        np.array([first, last], "datetime64[D]").astype("datetime64[M]").astype(int)
    )
    step = next((n for n in (1, 3, 6) if last_month // n - first_month // n < MAX_TIME_BINS), 0)
    step = step or 12 * ((last_month // 12 - first_month // 12) // MAX_TIME_BINS + 1)
    months = np.arange(first_month - first_month % step, last_month + step + 1, step).astype(
        "datetime64[M]"
    )
    return [float(start) for start in months.astype("datetime64[D]").astype(int)]


def format_epoch_day(days: float) -> str:
    return str(np.datetime64(int(days), "D"))
