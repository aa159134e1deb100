"""Restriction of an assignment to a capacity constraint."""

from functools import partial

from ..arrays import FloatArray
from ..data.curve import ThresholdCurve, snap_to_integer
from .allocators import select_allocator
from .assignment import Allocation, Assignment
from .constraint import CapacityConstraint

MIN_BINDING_SHARE = 0.01  # a constraint that excludes fewer of the actions is not called binding


def apply_capacity(
    assignment: Assignment, capacity: CapacityConstraint, *, is_reused: bool = True
) -> Assignment:
    """Restrict the threshold rule `assignment` to `capacity` in each period. Tied rows get equal
    inclusion probability. Unless `is_reused`, the allocation is not cached."""
    curve, demand = assignment.curve, assignment.used_slots
    if not assignment.threshold_index:
        return assignment
    if (slot_count := _count_single_batch_slots(curve, capacity)) is not None:
        return (
            Assignment.from_count(curve, slot_count) if demand > slot_count + 1e-9 else assignment
        )
    allocation = _get_allocation(curve, capacity) if is_reused else _allocate_slots(curve, capacity)
    used_slots = snap_to_integer(allocation.sum_weight(int(assignment.threshold_index)))
    if used_slots >= demand - 1e-6:
        return assignment
    is_binding = used_slots < (1 - MIN_BINDING_SHARE) * demand
    return Assignment(
        curve=curve,
        threshold_index=assignment.threshold_index,
        inclusion_probabilities=(allocation.inclusion_probabilities,),
        threshold=curve.get_effective_threshold(curve.find_count_index(used_slots))
        if is_binding
        else assignment.threshold,
        capacity_slots=snap_to_integer(allocation.sum_weight(curve.score_count))
        if is_binding
        else None,
        is_budget_limited=is_binding and capacity.has_variable_cost(curve.cases.prices),
        allocation=allocation,
        regime_probabilities=allocation.regime_probabilities,
    )


def get_inclusion_probabilities(
    curve: ThresholdCurve,
    capacity: CapacityConstraint,
    regime_probabilities: FloatArray | None = None,
) -> FloatArray:
    """Return each case's probability of a slot if all ranked cases compete for `capacity`.
    See `select_allocator` for `regime_probabilities`."""
    if (slot_count := _count_single_batch_slots(curve, capacity)) is not None:
        return curve.compute_flag_probabilities(curve.find_count_index(slot_count))
    if regime_probabilities is None:
        return _get_allocation(curve, capacity).inclusion_probabilities
    return _allocate_slots(curve, capacity, regime_probabilities).inclusion_probabilities


def _count_single_batch_slots(curve: ThresholdCurve, capacity: CapacityConstraint) -> float | None:
    """Return the slots if the cases are at most one batch of equal costs, and otherwise None."""
    cases = curve.cases
    is_single_batch = cases.periods is None and len(cases) <= capacity.batch_size
    if not is_single_batch or capacity.has_variable_cost(cases.prices):
        return None
    return capacity.count_slots(curve) * len(cases) / capacity.batch_size


def _get_allocation(curve: ThresholdCurve, capacity: CapacityConstraint) -> Allocation:
    """Return the cached allocation, which a threshold search and the sliders request many times."""
    allocate_slots = partial(_allocate_slots, curve, capacity)
    if capacity.has_variable_cost(curve.cases.prices):
        return curve.priced_cache.get_or_compute(capacity, allocate_slots)
    return curve.cache.get_or_compute((capacity, capacity.count_slots(curve)), allocate_slots)


def _allocate_slots(
    curve: ThresholdCurve,
    capacity: CapacityConstraint,
    regime_probabilities: FloatArray | None = None,
) -> Allocation:
    allocator = select_allocator(curve, capacity.batch_size, regime_probabilities)
    return allocator.allocate_slots(curve, capacity)
