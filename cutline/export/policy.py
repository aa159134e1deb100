"""Compilation of a policy. It mirrors `assign_list_actions` and `assign_reviews`."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.allocation.review import ReviewDesk
from cutline.analysis.calibration.calibrator import Calibrator
from cutline.analysis.policy.list_assignment import EPSILON
from cutline.analysis.policy.policy import Policy, Priority
from cutline.analysis.utility.models import compute_expected_utility
from cutline.localization import get_text

from .periods import Queue
from .query import (
    Operand,
    QueryBuilder,
    Sql,
    UnsupportedExportError,
    build_case,
    build_maximum,
    to_sql,
)


@dataclass(frozen=True)
class PolicyCompiler:
    query: QueryBuilder
    policy: Policy
    score: Sql  # on the user's scale
    prices: Any  # a `Prices` whose per-case amounts are `Sql`
    queue: Queue
    tie_breaker: Sql | None  # set if a limit applies

    @cached_property
    def oriented_score(self) -> Sql:
        return -self.score if self.policy.direction == "lower" else self.score

    @cached_property
    def probability(self) -> Sql:
        assert self.policy.calibrator is not None
        value = compile_calibrator(self.policy.calibrator, self.oriented_score)
        return self.query.add_column("probability", value)

    @cached_property
    def priority(self) -> Sql:
        if self.policy.priority is Priority.SCORE:
            return self.oriented_score
        utility: Any = compute_expected_utility(self.probability, self.prices)  # type: ignore[arg-type]
        if self.policy.priority is Priority.VALUE_PER_SPEND:
            utility = utility / build_maximum(self.prices.unit_cost, 1e-9)
        return self.query.add_column(self.policy.priority.value, utility)

    @cached_property
    def is_above_cutoff(self) -> str:
        if math.isinf(min_priority := self.policy.min_priority):
            return "1 = 1" if min_priority < 0 else "1 = 0"
        if self.policy.priority is Priority.SCORE and self.policy.direction == "lower":
            return f"{self.score} <= {to_sql(0.0 - min_priority)}"
        return f"{self.priority} >= {to_sql(min_priority)}"

    @cached_property
    def position(self) -> Sql:
        """Each row's one-based position in its queue."""
        keys = dict.fromkeys([self.priority, self.oriented_score])
        order = f"{', '.join(f'{key} DESC' for key in keys)}, {self.tie_breaker}"
        window = f"PARTITION BY {self.queue.partition} ORDER BY {order}"
        return self.query.add_column("position", f"ROW_NUMBER() OVER ({window})")

    def compile_slot_condition(self) -> str:
        """Return the condition that a row is within the capacity for actions."""
        if not (capacity := self.policy.capacity):
            return "1 = 1"
        if capacity.budget and isinstance(self.prices.unit_cost, Sql):
            raise UnsupportedExportError(
                get_text(
                    t"capacity.budget with a cost that differs by case, since each case depends on "
                    t"what earlier ones have spent"
                ),
                get_text(t"Use rank, or give --limit for a count."),
            )
        usage = self.position * (self.prices.unit_cost if capacity.budget else 1)
        return f"{usage} <= {self.compile_capacity(capacity, self.queue.partition)}"

    def compile_capacity(self, capacity: CapacityConstraint, partition: str) -> Sql:
        """Return the budget or the action count of each `partition`, like `_scale_capacity`."""
        length, offset = self.queue.length, self.queue.offset
        if capacity.budget:
            return to_sql(capacity.budget * length * (1 + EPSILON))
        if capacity.share:
            count = self.query.add_column("case_count", f"COUNT(*) OVER (PARTITION BY {partition})")
            return to_sql(round_down(capacity.share * count))
        start, end = (round_down(capacity.bound * time) for time in (offset, offset + length))
        return to_sql(end - start)

    def compile_review_condition(self, desk: ReviewDesk) -> str:
        """Return the condition that a row is reviewed."""
        add_column, has_slot = self.query.add_column, self.compile_slot_condition()
        if interval := self.policy.review_interval:
            bounds = ((">=", interval.start), ("<", interval.end))
            is_candidate = join_conditions(
                *(f"{self.priority} {sign} {to_sql(at)}" for sign, at in bounds if at is not None)
            )
        else:
            is_candidate = f"{self.compile_review_advantage(desk)} > 0"
        if not desk.capacity:
            return join_conditions(has_slot, is_candidate)
        partition = self.queue.partition
        if self.policy.capacity:
            partition += f", {add_column('has_slot', build_case([(has_slot, Sql('1'))], Sql('0')))}"

        def add_window(name: str, function: str) -> Sql:
            return add_column(name, f"{function} OVER (PARTITION BY {partition})")

        advantage = self.compile_review_advantage(desk)
        scale = add_window("max_advantage", f"MAX(ABS({advantage}))")
        cutoff = add_window("cutoff", f"SUM({build_case([(self.is_above_cutoff, 1)], 0)})")
        distance = Sql(f"ABS({self.position - 1 - cutoff + 0.25})")
        normalized = build_case([(f"{advantage} > 0", advantage / scale)], 0)
        priority = normalized + 1 - 1e-9 * distance / add_window("case_count", "COUNT(*)")
        order = f"{build_case([(is_candidate, priority)], 0)} DESC, {self.position}"
        position = add_column(
            "review_position", f"ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order})"
        )
        limit = self.compile_capacity(desk.capacity, partition)
        return join_conditions(has_slot, is_candidate, f"{position} <= {limit}")

    def compile_review_advantage(self, desk: ReviewDesk) -> Sql:
        """Return the expected gain of a review over what the row would otherwise get."""
        policy, prices = self.policy, self.prices
        if interval := policy.review_interval:
            gain, loss = interval.true_positive_gain, interval.false_positive_loss
        elif math.isinf(policy.min_priority):
            raise UnsupportedExportError(
                get_text(t"[review] by expected value with no finite threshold")
            )
        else:
            is_per_spend = policy.priority is Priority.VALUE_PER_SPEND
            multiplier = policy.min_priority * (prices.unit_cost if is_per_spend else 1)
            gain = prices.true_positive_gain - multiplier
            loss = prices.false_positive_loss + multiplier
        error_loss = (1 - desk.accuracy) * loss
        review_utility = self.probability * (desk.accuracy * gain + error_loss)
        direct_utility = self.probability * (gain + loss) - loss
        alternative = build_case([(self.is_above_cutoff, direct_utility)], 0)
        advantage = review_utility - (error_loss + desk.cost) - alternative
        return self.query.add_column("review_advantage", advantage)


def compile_calibrator(calibrator: Calibrator, score: Sql) -> Sql:
    """Return `np.interp` at `score`, with the same order of operations."""
    knots = list(zip(calibrator.scores, calibrator.probabilities, strict=True))
    branches: list[tuple[str, Operand]] = [(f"{score} < {to_sql(knots[0][0])}", knots[0][1])]
    for (start, start_value), (end, end_value) in pairwise(knots):
        slope = (end_value - start_value) / (end - start)
        branches.append((f"{score} < {to_sql(end)}", slope * (score - start) + start_value))
    return build_case(branches, knots[-1][1])


def round_down(count: Operand) -> Operand:
    if isinstance(count, Sql):
        return Sql(f"FLOOR({count + EPSILON})")
    return math.floor(count + EPSILON)


def join_conditions(*conditions: str) -> str:
    return " AND ".join(each for each in conditions if each != "1 = 1") or "1 = 1"
