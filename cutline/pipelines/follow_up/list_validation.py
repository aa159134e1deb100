"""Validation that a list's capacity is unambiguous and satisfies the guardrails."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cutline.analysis.policy.list_assignment import ListAssignment, estimate_guardrail_level
from cutline.analysis.policy.metric_constraints import MetricConstraint
from cutline.errors import InputError
from cutline.localization import Term, get_text

from ..build.constraints import build_optimizer
from .scored_batch import ScoredBatch, UnknownCapacityError, load_saved_settings

VOLUME_TOLERANCE = 0.05  # relative difference under which --periods matches the list's size


def resolve_history_periods(batch: ScoredBatch) -> ScoredBatch:
    """Give the decision's own history the capacity per case that the report measured, if its size
    and dates disagree. That table is a record of past periods, not a backlog."""
    capacity, is_history = batch.period_capacity, batch.table.sha256 == batch.decision.data_sha256
    if not (capacity and is_history) or batch.period_override or batch.has_plausible_size:
        return batch
    return replace(batch, period_override=batch.case_count / capacity.batch_size)


def validate_list_size(batch: ScoredBatch, limit: int | None) -> None:
    """Raise if the list's size and dates imply period counts that give different lists."""
    capacity = batch.period_capacity
    if capacity is None or batch.period_override or batch.has_plausible_size:
        return
    periods_by_size = batch.case_count / capacity.batch_size
    by_dates = batch.assign_actions(limit)
    by_size = replace(batch, period_override=periods_by_size).assign_actions(limit)
    if np.array_equal([by_dates.acted, by_dates.reviewed], [by_size.acted, by_size.reviewed]):
        return
    unit, units = Term(capacity.period), Term(f"{capacity.period}s")
    dates = get_text(t"its dates cover {batch.period_count:.3g}")
    if batch.dates is None:
        dates = get_text(t"it has no dates to confirm that")
    raise UnknownCapacityError(
        t"{batch.table.name} has {batch.case_count:,.0f} cases, which is {periods_by_size:.3g} "
        t"{units} at volume.cases={capacity.batch_size:g}, but {dates}. The capacity of the list "
        t"depends on the time that the team has for it. Give --periods 1 for one {unit}'s "
        t"capacity, --periods {periods_by_size:.3g} for capacity in proportion to its size, or "
        t"another number (periods= in Python)."
    )


def validate_guardrails(batch: ScoredBatch, limit: int | None) -> list[str]:
    """Raise if `limit` or the period override causes an expected guardrail violation.

    The baseline is the list with the capacity per case that the report measured. Return the names
    of violated guardrails that the baseline violates at least as much.
    """
    decision, capacity = batch.decision, batch.period_capacity or batch.decision.capacity
    has_override = bool(limit or batch.period_override)
    if not has_override and batch.excluded_mask is None:
        return []
    if not (guardrails := build_optimizer(load_saved_settings(decision)).constraints):
        return []
    probabilities = decision.predict_probabilities(batch.scores)
    accuracy = decision.review_desk.accuracy if decision.review_desk else 1.0
    periods_by_size = batch.case_count / capacity.batch_size if capacity else 1.0
    baseline = replace(batch, period_override=periods_by_size).assign_actions()

    def estimate_level(guardrail: MetricConstraint, assignment: ListAssignment) -> float:
        level = estimate_guardrail_level(
            guardrail, assignment, probabilities, batch.capacity_weights, accuracy
        )
        return guardrail.level if level is None else level

    def find_violations(
        assignment: ListAssignment, constraints: Sequence[MetricConstraint]
    ) -> list[MetricConstraint]:
        return [
            guardrail
            for guardrail in constraints
            if not guardrail.allows_value(estimate_level(guardrail, assignment))
        ]

    assignment = batch.assign_actions(limit)
    violated = find_violations(assignment, guardrails)
    caused = [
        guardrail
        for guardrail in violated
        if has_override
        and not replace(guardrail, level=estimate_level(guardrail, baseline)).allows_value(
            estimate_level(guardrail, assignment)
        )
    ]
    matches_size = not limit and math.isclose(
        batch.period_count, periods_by_size, rel_tol=VOLUME_TOLERANCE
    )
    if not caused or (matches_size and set(caused) <= set(find_violations(baseline, caused))):
        return [guardrail.name for guardrail in violated]

    # Candidates are whole actions for --limit, and hundredths of a period for --periods.
    flag, scale = ("--limit", 1) if limit else ("--periods", 100)
    requested = limit or batch.period_count

    def assign_with_override(value: int) -> ListAssignment:
        if limit:
            return batch.assign_actions(value)
        return replace(batch, period_override=value / scale).assign_actions()

    start = max(1, round(requested * scale))
    maximum = math.ceil(batch.case_count * scale)
    candidates = (range(start, maximum + 1), range(start, 0, -1))
    nearest = (
        find_first(values, lambda value: not find_violations(assign_with_override(value), caused))
        for values in candidates
    )
    valid = (
        candidate
        for candidate in nearest
        if candidate and not find_violations(assign_with_override(candidate), guardrails)
    )
    hint = get_text(t"No value of {flag} keeps every guardrail on these cases. Leave {flag} out")
    if value := next(valid, None):
        hint = get_text(
            t"Give {flag} {value / scale:.10g}, the nearest value that keeps the guardrails"
        )
    levels = "; ".join(
        get_text(
            t"guardrails.{guardrail.name} = {guardrail.level:g} "
            t"(expected {estimate_level(guardrail, assignment):.3g})"
        )
        for guardrail in caused
    )
    raise InputError(
        t"{flag} {requested:.10g} would break {levels}. {hint}, or change [guardrails] or "
        t"[capacity] and build again."
    )


def find_first(values: range, predicate: Callable[[int], bool]) -> int | None:
    """Return the first of `values` that satisfies a monotonic `predicate`, or None."""
    index = bisect_left(values, True, key=predicate)
    return values[index] if index < len(values) else None
