"""Sections of the decision report, and the context that they share."""

import math
from dataclasses import dataclass
from functools import cached_property

from cutline.analysis.inference.estimate import Range
from cutline.reporting.i18n.rounding import (
    compute_rounding_step,
    round_estimate,
    round_significant,
    round_to_step,
)
from cutline.schemas.decision import DecisionFindings
from cutline.schemas.findings import Findings, SplitSize
from cutline.schemas.simple_rule import SimpleRule

MAX_FINE_ROUNDING_STEPS = 5  # a larger difference from the net gain uses its rounding step


@dataclass(frozen=True, kw_only=True)
class SectionContext(DecisionFindings):
    """Decision findings with the sizes of the validation and test splits.

    All sections round through these methods, so an amount has the same value throughout the report.
    """

    validation: SplitSize
    test: SplitSize

    @classmethod
    def from_findings(cls, results: Findings) -> SectionContext:
        validation, test = results.data.validation, results.data.test
        if not (results.decision and validation and test):
            raise LookupError("results.decision is None; a decision section requires [prices]")
        return cls(**vars(results.decision), validation=validation, test=test)

    @property
    def uses_margin(self) -> bool:
        """Whether `prices.margin` is set and `prices.false_negative` is not. The report then shows
        spend and net gain, because a cost would include unearned margins.
        """
        return "margin" in self.terms.prices and not self.terms.prices["false_negative"].given

    @property
    def rule_plan(self) -> SimpleRule | None:
        """The simple rule, if it is the plan."""
        return self.simple_rule if self.simple_rule and self.simple_rule.is_plan else None

    @property
    def net_gain(self) -> Range:
        """The recommended policy's net gain, per period or else for the test split."""
        return self.recommendation.savings.versus_nobody.for_period

    def compute_baseline_net_gain(self, gain_over_baseline: Range) -> float:
        """Return the rounded `net_gain` minus the rounded `gain_over_baseline`, so that the
        displayed figures subtract exactly.
        """
        return round(
            round_estimate(self.net_gain).total - round_estimate(gain_over_baseline).total, 9
        )

    def round_net_gain(self, amount: float) -> float:
        """Round another policy's net gain, which has no interval, to the step of `net_gain`. If
        the policy takes no action, use the step of the lead figure.

        The next capacity step, and any capacity row near `net_gain`, is `net_gain` plus a
        rounded increment, so that the displayed figures subtract exactly.
        """
        difference, step = amount - self.net_gain.total, self._net_gain_step
        is_tabulated = any(math.isclose(amount, row.for_period.net_gain) for row in self.capacity)
        if self.next_block and amount and is_tabulated:
            is_next = math.isclose(difference, self.next_block.value.for_period.total)
            if is_next or abs(difference) <= MAX_FINE_ROUNDING_STEPS * step:
                increment = round_to_step(difference, self._compute_increment_step(difference))
                return round(round_estimate(self.net_gain).total + increment, 9)
        return round_to_step(amount, step) if step else round_to_step(round_significant(amount), 0)

    def round_net_gain_interval(self, estimate: Range) -> Range:
        """Round `estimate` so that its bounds enclose the figure that `round_net_gain` gives."""
        step = max(compute_rounding_step(estimate.low, estimate.high), self._net_gain_step)
        low, high = (round_to_step(bound, step) for bound in (estimate.low, estimate.high))
        total = self.round_net_gain(estimate.total)
        return Range(total, min(low, total), max(high, total))

    def round_increment(self, increment: Range) -> Range:
        """Round the gain of the next capacity step as `round_net_gain` does."""
        step = self._compute_increment_step(increment.total)
        bounds = increment.total, increment.low, increment.high
        return Range(*(round_to_step(value, step) for value in bounds))

    def _compute_increment_step(self, difference: float) -> float:
        assert self.next_block is not None
        increment = self.next_block.value.for_period
        step = compute_rounding_step(increment.low, increment.high)
        is_small = abs(difference) <= MAX_FINE_ROUNDING_STEPS * self._net_gain_step
        return step if is_small else max(step, self._net_gain_step)

    @cached_property
    def _net_gain_step(self) -> float:
        estimate = (
            self.net_gain if self.recommendation.flagged else self.ledger[0].plan_gains.for_period
        )
        return compute_rounding_step(estimate.low, estimate.high)

    def round_forecast(self, value: float) -> float:
        """Round a count or spend that was scaled from the test split to a period. A `value` equal
        to the configured limit, volume or budget stays exact.
        """
        terms = self.terms
        configured_values = (
            terms.limit,
            terms.cases,
            terms.budget and terms.budget + (terms.fixed_cost or 0),
        )
        is_exact = not self.recommendation.per_period or any(
            configured and math.isclose(value, configured) for configured in configured_values
        )
        return value if is_exact else round_significant(value)

    def count_profitable_actions(self) -> float:
        """Return the number of profitable actions under unlimited capacity, as displayed."""
        return self.round_forecast(self.next_block.pays_until) if self.next_block else 0
