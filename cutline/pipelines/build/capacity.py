"""Findings on other capacities than the configured one."""

from typing import NamedTuple

from cutline.analysis.diagnostics.capacity import build_capacity_table, evaluate_capacity_increment
from cutline.analysis.diagnostics.gains import GainPoint, compute_gains_curve
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy
from cutline.config.economics import CapacitySettings
from cutline.pipelines import converters
from cutline.schemas import ranking

from .scoring import ScoredDataset


class CapacityFindings(NamedTuple):
    rows: list[ranking.CapacityRow]
    increment: ranking.CapacityIncrement | None
    gains: list[ranking.GainPoint]


def summarize_capacities(scored: ScoredDataset, policy: CrossValidatedPolicy) -> CapacityFindings:
    settings, volume = scored.settings.capacity or CapacitySettings(), scored.pricing.volume
    increment = evaluate_capacity_increment(policy, settings.step, volume)
    rows = build_capacity_table(policy, settings.table, increment, volume)
    case_count = len(policy.test_curve.cases)
    anchor_points = [GainPoint(row.flagged_count / case_count, row.hits) for row in rows]
    gains = compute_gains_curve(policy.test_curve, scored.pricing.batch_size, anchor_points)
    return CapacityFindings(
        converters.convert_all(converters.convert_capacity_row, rows),
        converters.convert_optional(converters.convert_capacity_increment, increment),
        converters.convert_all(converters.convert_gain_point, gains),
    )
