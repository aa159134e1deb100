"""The actions, outcomes and payoffs of a batch of cases."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Amount, BoolArray, FloatArray, IntArray
from ..data.cases import Cases
from ..evaluation.intervals import draw_errors
from ..utility.prices import Prices
from .drift import Shift, Statistic, detect_rate_shift, estimate_rate
from .forecast import Forecast, Payoffs

MIN_OUTCOMES_PER_ARM = 10  # with fewer, the holdout's interval is uninformative
MIN_UNTREATED_OUTCOMES = 30  # with fewer, the test of their rate has no power


@dataclass(frozen=True, eq=False, kw_only=True)
class ActionLog:
    """Actions and outcomes of a batch. Each array has one entry per case, selected or not."""

    forecast: Forecast
    probabilities: FloatArray  # from the policy's calibrator
    selected: BoolArray  # by the policy
    acted: BoolArray  # by the team
    held_out: BoolArray  # would be selected, but randomized to control
    reviewed: BoolArray | bool = False  # sent to manual review
    labeled: BoolArray
    outcomes: BoolArray | FloatArray  # floats are amounts; `probabilities` are then expected ones
    planned_payoffs: Payoffs  # as known before acting
    realized_payoffs: Payoffs
    group_ids: IntArray | None = None
    sample_weight: FloatArray | None = None  # population cases per row, if a sample
    prevents: bool = False  # whether a successful action turns a positive into a negative
    immature: BoolArray | bool = False  # younger than `data.label_delay`; never `labeled`
    missing_at_random: bool = False  # whether the known outcomes represent the unknown ones
    is_execution_confirmed: bool = True  # False if the policy may not have been executed
    is_uplift: bool = False  # whether `probabilities` are treatment effects
    period_ids: IntArray | None = None  # zero-based, if several periods are pooled
    look_penalty: float = 0.0  # see `sequential.Window`
    min_outcomes_per_arm: float = MIN_OUTCOMES_PER_ARM

    @property
    def is_continuous(self) -> bool:
        return self.outcomes.dtype.kind == "f"

    @property
    def has_probabilities(self) -> bool:
        """False if `probabilities` holds effects or amounts."""
        return not (self.is_uplift or self.is_continuous)

    @cached_property
    def has_holdout(self) -> bool:
        arm_masks = self.selected & self.labeled, self.held_out & self.labeled
        return min(int(arm_mask.sum()) for arm_mask in arm_masks) >= self.min_outcomes_per_arm

    @cached_property
    def priced(self) -> BoolArray:
        """Mask of the labeled actions. With a holdout, only of the selected cases, since the
        holdout was sampled from those.
        """
        return self.acted & self.labeled & (self.selected if self.has_holdout else True)

    @cached_property
    def unresolved(self) -> BoolArray:
        """Mask of the cases whose outcome is unknown for a reason that no setting explains."""
        return ~(self.labeled | self.immature | self.missing_at_random)

    @cached_property
    def unresolved_actions(self) -> BoolArray:
        """Mask of the `unresolved` actions, which are charged in addition to the `priced` ones."""
        return self.acted & self.unresolved & (self.selected if self.has_holdout else True)

    def impute_failures(self, *, prevents: bool) -> ActionLog:
        """Return a copy in which each unresolved outcome is a failure: positive if `prevents`,
        otherwise negative. Both arms of a usable holdout are imputed alike."""
        imputed = self.unresolved & (
            self.acted | ((self.selected | self.held_out) & self.has_holdout)
        )
        use_planned = imputed & self.forecast.has_cost_leakage  # leaked prices need a label
        return replace(
            self,
            labeled=self.labeled | imputed,
            outcomes=np.where(imputed, prevents and self.outcomes.max(initial=True), self.outcomes),
            held_out=self.held_out & self.has_holdout,
            realized_payoffs=Payoffs(
                np.where(use_planned, self.planned_payoffs.value, self.realized_payoffs.value),
                np.where(use_planned, self.planned_payoffs.cost, self.realized_payoffs.cost),
            ),
            prevents=prevents,
            is_execution_confirmed=True,
        )

    @cached_property
    def untreated_rate_shift(self) -> Shift | None:
        """Expected and observed positive rate of the unselected, untreated cases."""
        mask = self.labeled & ~(self.acted | self.selected | self.held_out | self.reviewed)
        reference = self.forecast.untreated_ratio
        if (
            not self.has_probabilities
            or mask.sum() < MIN_UNTREATED_OUTCOMES
            or not reference.effective_count
        ):
            return None
        expected_rate = (
            reference.value * self.sum_values(mask, self.probabilities) / self.count_cases(mask)
        )
        group_ids = None if self.group_ids is None else self.group_ids[mask]
        observed_rate = estimate_rate(
            self.outcomes[mask] > 0, group_ids, self._select_weighted(mask, 1.0)
        )
        observed_rate = observed_rate.add_period_variance(
            reference.period_variance, self.case_count
        )
        return detect_rate_shift(
            Statistic(min(expected_rate, 1.0), reference.effective_count),
            observed_rate,
            self.look_penalty,
        )

    @property
    def case_count(self) -> float:
        """The number of cases, weighted by `sample_weight`."""
        weights = self.sample_weight
        return len(self.probabilities) if weights is None else float(weights.sum())

    def shift_probabilities(self, shift: Shift) -> ActionLog:
        """Return a copy with `probabilities` scaled by the odds ratio or the rate ratio of `shift`,
        whichever gives the lower value.
        """
        positive_mass = self.probabilities * shift.after * (1 - shift.before)
        negative_mass = (1 - self.probabilities) * (1 - shift.after) * shift.before
        proportional = self.probabilities * shift.after / max(shift.before, 1e-12)
        by_odds = positive_mass / np.maximum(positive_mass + negative_mass, 1e-12)
        return replace(self, probabilities=np.minimum(by_odds, proportional))

    def sum_values(self, mask: BoolArray, amount: ArrayLike) -> float:
        return float(self._select_weighted(mask, amount).sum())

    def count_cases(self, mask: BoolArray) -> float:
        return self.sum_values(mask, 1.0)

    def _select_weighted(self, mask: BoolArray, amount: ArrayLike) -> FloatArray:
        amounts = np.broadcast_to(amount, len(mask))[mask].astype(float)
        return amounts if self.sample_weight is None else amounts * self.sample_weight[mask]

    def bootstrap_positive_sum(
        self, mask: BoolArray, value: Amount, control_variate: FloatArray, seed: int
    ) -> FloatArray:
        """Draw the sum of `value` over the positives in `mask`. Variation that is proportional to
        `control_variate` is excluded from the sampling error.
        """
        values = self._select_weighted(mask, value)
        control_variate = self._select_weighted(mask, control_variate)
        positive_values = values * self.outcomes[mask]
        fitted_values = control_variate * positive_values.sum() / (control_variate.sum() or 1)
        group_ids = None if self.group_ids is None else self.group_ids[mask]
        cases = Cases(self.outcomes[mask], Prices(false_positive=1, false_negative=1), group_ids)
        low, high = 0.0, 1.0
        if self.is_continuous:
            low, high = float(self.outcomes.min()), float(self.outcomes.max())
            cases = replace(cases, amount_range=(low, high))
            # An extreme amount deviates from the mean by less than its own size.
            high -= float(self.outcomes[mask].mean())
        pseudo_observations = [
            float(values.mean()) * high,
            float(values.max()) * high,
            float(values.mean()) * low - float(fitted_values.mean()),
        ]
        errors = draw_errors(cases, positive_values - fitted_values, pseudo_observations, seed=seed)
        return np.asarray(positive_values.sum() + errors)
