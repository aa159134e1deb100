"""Value of ranking, and of additional capacity, under a capacity constraint."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..allocation.constraint import CapacityConstraint
from ..data.curve import ThresholdCurve
from ..decimals import round_significant
from ..evaluation.evaluation import PolicyEvaluation, evaluate_top_ranked
from ..evaluation.intervals import estimate_difference
from ..inference.estimate import Estimate, Volume
from ..policy.cross_validation import CrossValidatedPolicy


@dataclass(frozen=True)
class RandomComparison:
    """An assignment compared with the same number of random actions."""

    flagged_count: float
    hits: float
    random_hits: float
    incremental_hits: float
    incremental_value: float  # total cost difference
    low: float
    high: float
    value_per_action: float
    spend: float
    net_gain: float  # relative to no action


@dataclass(frozen=True)
class CapacityRow(RandomComparison):
    capacity: float  # per period, if there is a volume
    threshold: float | None  # lowest flagged score in a typical period
    rounded_threshold: float | None  # shorter decimal with the same assignment
    lift: float | None
    per_period: RandomComparison | None
    marginal_value: float | None = None  # net gain per action added since the previous row
    budget: float | None = None  # approximate cost of `capacity`, if unit costs vary
    is_current_capacity: bool = False
    is_next_increment: bool = False  # current capacity plus one step
    is_highlighted: bool = False  # the row that the report's text describes
    is_profitable: bool = True  # False if the row includes unprofitable cases


@dataclass(frozen=True)
class CapacityIncrement:
    """Value of `step` more slots, which are used only for profitable cases."""

    step: float
    used_slots: float
    true_positive_count: float
    value: Estimate
    unconstrained_count: float


def compute_capacity_row(
    curve: ThresholdCurve, capacity: float, period: Volume | None = None
) -> CapacityRow:
    """Compare the top `capacity` cases of each period with the same number of random cases."""
    constraint = CapacityConstraint(
        batch_size=period.case_count if period else len(curve.cases), count=capacity
    )
    return _compare_with_random(evaluate_top_ranked(curve, constraint), capacity, period)


def build_capacity_table(
    policy: CrossValidatedPolicy,
    requested_counts: Sequence[float],
    increment: CapacityIncrement | None,
    volume: Volume | None,
) -> list[CapacityRow]:
    """Return rows for `requested_counts` (default: round counts), the current capacity, and the
    current capacity plus `increment.step`.

    Up to the unconstrained action count, a row evaluates `policy` at that capacity. Above it, a row
    fills the whole capacity, unprofitable cases included.
    """
    curve, policy_capacity = policy.test_curve, policy.policy.capacity
    capacity = policy_capacity or CapacityConstraint(
        batch_size=volume.case_count if volume else len(curve.cases), count=0
    )
    current_count, scale = capacity.count_slots(curve), capacity.batch_size / len(curve.cases)
    unconstrained_count = round(scale * policy.with_capacity(None).test.assignment.used_slots)
    increased_count = current_count + increment.step if increment else None
    # If few cases are profitable, the default fractions would all exceed `unconstrained_count`.
    is_sparse = unconstrained_count < capacity.batch_size / 10
    reference_count = current_count or (unconstrained_count / 2 if is_sparse else None)
    slot_counts = set(requested_counts or suggest_capacities(capacity.batch_size, reference_count))
    if increased_count and not requested_counts:
        # Unprofitable rows would appear to contradict the increment.
        slot_counts = {count for count in slot_counts if count <= unconstrained_count}
    rows: list[CapacityRow] = []
    for slot_count in sorted({*slot_counts, current_count, increased_count or 0} - {0}):
        is_profitable = (
            slot_count <= unconstrained_count
            or policy.policy.assigns_offers
            or slot_count == increased_count
            or (slot_count == current_count and policy.test.is_capacity_limited)
        )
        row_policy = policy if is_profitable else policy.with_min_priority(-math.inf)
        resized = capacity.with_slot_count(slot_count, curve)
        row = _compare_with_random(row_policy.with_capacity(resized).test, slot_count, volume)
        previous_count, previous_gain = (
            (rows[-1].flagged_count, rows[-1].net_gain) if rows else (0, -curve.fixed_cost)
        )
        added_count = row.flagged_count - previous_count
        marginal_value = (
            (row.net_gain - previous_gain) / added_count if added_count > 1e-6 else None
        )
        row = replace(
            row,
            is_current_capacity=slot_count == current_count,
            is_next_increment=slot_count == increased_count,
            is_profitable=is_profitable,
        )
        budget = resized.budget if capacity.has_variable_cost(curve.cases.prices) else None
        rows.append(replace(row, marginal_value=marginal_value, budget=budget))
    profitable_rows = [row for row in rows if row.is_profitable]
    significant_rows = (
        [row for row in profitable_rows if row.low > 0] or profitable_rows or rows[:1]
    )
    highlighted_count = (
        current_count if increment else significant_rows[len(significant_rows) // 2].capacity
    )
    return [replace(row, is_highlighted=row.capacity == highlighted_count) for row in rows]


def suggest_capacities(case_count: float, current_count: float | None) -> list[float]:
    """Return round counts near `current_count`, or else from 5% to 50% of `case_count`."""
    candidates = [round_significant(case_count / divisor, 1) for divisor in (20, 10, 4, 2)]
    if current_count and current_count <= case_count / 2:
        candidates = [round_significant(current_count * factor) for factor in (0.5, 1.5, 2, 3)]
    rounded = {max(1, round(capacity)) for capacity in candidates}
    return sorted(capacity for capacity in rounded if capacity < case_count) or [case_count]


def evaluate_capacity_increment(
    policy: CrossValidatedPolicy, step: float | None, volume: Volume | None = None
) -> CapacityIncrement | None:
    """Evaluate `step` more actions (default: 25% more). Return None if capacity does not bind."""
    if not (policy.test.is_capacity_limited and (capacity := policy.policy.capacity)):
        return None
    curve = policy.test_curve
    slot_count, scale = capacity.count_slots(curve), capacity.batch_size / len(curve.cases)
    step = step or max(1, round(round_significant(slot_count / 4, 1)))
    increased = policy.with_capacity(capacity.with_slot_count(slot_count + step, curve)).test
    added_positives = increased.true_positive_count - policy.test.true_positive_count
    return CapacityIncrement(
        step=step,
        used_slots=round(scale * (increased.flagged_count - policy.test.flagged_count), 9),
        true_positive_count=scale * added_positives,
        value=estimate_difference(increased, policy.test, volume),
        unconstrained_count=scale * policy.with_capacity(None).test.assignment.used_slots,
    )


def _compare_with_random(
    evaluation: PolicyEvaluation, capacity: float, volume: Volume | None
) -> CapacityRow:
    curve, random_baseline = evaluation.curve, evaluation.randomize_actions()
    gain = estimate_difference(evaluation, random_baseline)
    last_index = math.ceil(curve.find_count_index(evaluation.flagged_count))
    random_hits = (
        evaluation.true_positive_count
        if math.isclose(evaluation.true_positive_count, random_baseline.true_positive_count)
        else random_baseline.true_positive_count
    )

    value_per_action = gain.total / evaluation.flagged_count if evaluation.flagged_count else 0.0

    def scale_comparison(factor: float) -> RandomComparison:
        return RandomComparison(
            flagged_count=round(factor * evaluation.flagged_count, 9),
            hits=factor * evaluation.true_positive_count,
            random_hits=factor * random_hits,
            incremental_hits=factor * (evaluation.true_positive_count - random_hits),
            incremental_value=factor * gain.total,
            low=factor * gain.low,
            high=factor * gain.high,
            value_per_action=value_per_action,
            spend=factor * evaluation.spend,
            net_gain=factor * evaluation.net_gain,
        )

    return CapacityRow(
        **vars(scale_comparison(1)),
        capacity=capacity,
        threshold=curve.convert_score(float(curve.scores[last_index - 1])) if last_index else None,
        rounded_threshold=evaluation.user_threshold,
        lift=evaluation.true_positive_count / random_hits if random_hits else None,
        per_period=volume and scale_comparison(volume.case_count / len(curve.cases)),
    )
