"""A set of cases with their target, prices, weights and dependence structure."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Amount, BoolArray, FloatArray, IntArray
from ..utility.models import DIRECT_ACTION, OfferAction, UtilityModel
from ..utility.prices import Prices
from .experiment import Experiment
from .periods import Periods


@dataclass(frozen=True, eq=False)
class Cases:
    """Rows of a table, as the core sees them.

    `target` holds boolean labels, or probabilities, which make every count an expectation. With an
    `experiment` it holds AIPW scores: a true positive is then an outcome that the action caused,
    and taking no action costs nothing. It is None for new cases, which can be assigned actions
    but not evaluated. With an `amount_range` the label is an amount: every unit of it counts as
    one positive, so the margin is per unit.
    """

    target: BoolArray | FloatArray | None
    prices: Prices
    group_ids: IntArray | None = None
    class_weight: tuple[float, float] = (1.0, 1.0)  # of a negative, and of a positive
    sample_weight: FloatArray | None = None  # multiplies the class weight
    periods: Periods | None = None  # capacity applies within each
    time_block_ids: IntArray | None = None  # cases of one block are correlated
    experiment: Experiment | None = None
    action_scores: FloatArray | None = None  # (cases, arms) predicted effects of several arms
    action_effects: FloatArray | None = None  # and their AIPW scores
    interval_inflation: float = 1.0  # widens intervals for dependence that no resampling shows
    unlabeled_count: int = 0  # the number of cases if `target` is None
    amount_range: tuple[float, float] | None = None  # minimum and maximum of a continuous label

    def __len__(self) -> int:
        return self.unlabeled_count if self.target is None else len(self.target)

    @property
    def labels(self) -> BoolArray | FloatArray:
        if self.target is None:
            raise ValueError("cannot evaluate cases with target=None")
        return self.target

    @property
    def outcomes(self) -> BoolArray:
        """Whether each case was observed to be positive, or to have a nonzero amount."""
        if self.has_confusion_matrix:
            return self.labels > 0.5
        return self.observed_values.astype(bool, copy=False)

    @property
    def observed_values(self) -> BoolArray | FloatArray:
        """The label or the amount that was recorded for each case."""
        return self.experiment.outcomes if self.experiment else self.labels

    @property
    def is_continuous(self) -> bool:
        return self.amount_range is not None

    @property
    def has_confusion_matrix(self) -> bool:
        """False if `target` holds effects or amounts, which are not confined to [0, 1]."""
        return not (self.experiment or self.is_continuous)

    @property
    def target_bounds(self) -> tuple[float, float]:
        """Largest and smallest value of `target` that one more case could have."""
        if self.experiment:
            return self.experiment.aipw_bounds
        low, high = self.amount_range or (0.0, 1.0)
        return high, low

    @property
    def no_action_prices(self) -> tuple[Amount, Amount]:
        """Cost of taking no action on a negative, and on a positive."""
        if not self.has_confusion_matrix:
            return 0.0, 0.0
        return self.prices.true_negative, self.prices.false_negative

    @property
    def is_weighted(self) -> bool:
        return self.class_weight != (1, 1) or self.sample_weight is not None

    @property
    def time_blockings(self) -> list[IntArray]:
        """Each available grouping of the cases by time."""
        blockings = self.time_block_ids, self.periods and self.periods.period_ids
        return [block_ids for block_ids in blockings if block_ids is not None]

    @cached_property
    def case_weight(self) -> FloatArray:
        """Class weight times sample weight of each case."""
        if self.class_weight != (1, 1):
            return self.select_by_label(1.0, 1.0)
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    @cached_property
    def period_weights(self) -> FloatArray:
        """Total case weight of each period."""
        assert self.periods is not None
        return np.bincount(self.periods.period_ids, self.case_weight).astype(float)

    @cached_property
    def utility(self) -> FloatArray:
        """Weighted observed utility of a direct action on each case."""
        return self.select_by_label(*DIRECT_ACTION.compute_utility(self.prices))

    @cached_property
    def pseudo_utilities(self) -> tuple[list[float], list[float]]:
        """Utilities that one more positive, and one more negative, could have. They are the
        bootstrap's pseudo-observations."""
        gain, loss = self.prices.true_positive_gain, self.prices.false_positive_loss
        if not self.has_confusion_matrix:  # one more extreme outcome, in either arm
            margins = np.array(self.summarize_amount(gain + loss, label=True))
            upper, lower = (bound * margins - np.mean(loss) for bound in self.target_bounds)
            return upper.tolist(), lower.tolist()
        negative_weight, positive_weight = self.class_weight
        return (
            [positive_weight * amount for amount in self.summarize_amount(gain, label=True)],
            [-negative_weight * amount for amount in self.summarize_amount(loss, label=False)],
        )

    def reweight_sample(self, base_rate: float | None, weights: FloatArray | None = None) -> Self:
        """Correct for sampling, given the population's `base_rate`, sampling `weights`, or both.
        The resulting case weights have mean 1, so totals keep their scale."""
        if (observed_rate := float(np.mean(self.labels))) in (0, 1) and not self.is_continuous:
            return self
        sample_weight = None
        if weights is not None:
            if self.labels.dtype.kind == "f":  # a fractional label has no class
                return replace(self, sample_weight=weights / weights.mean())
            classes = (self.labels > 0.5).astype(int)
            sample_weight = (
                weights / (np.bincount(classes, weights) / np.bincount(classes))[classes]
            )
            base_rate = base_rate or float(np.average(self.labels, weights=weights))
            sample_weight = None if np.allclose(sample_weight, 1) else sample_weight
        if base_rate is None:
            return self
        class_weight = (1 - base_rate) / (1 - observed_rate), base_rate / observed_rate
        return replace(self, class_weight=class_weight, sample_weight=sample_weight)

    def select_by_label(self, negative: Amount, positive: Amount) -> FloatArray:
        """Return, for each case, the weighted amount that corresponds to its label."""
        negative_weight, positive_weight = self.class_weight
        is_negative, is_positive = self._label_indicators
        amounts = is_positive * (positive if positive_weight == 1 else positive_weight * positive)
        amounts += is_negative * (negative if negative_weight == 1 else negative_weight * negative)
        return np.asarray(amounts if self.sample_weight is None else amounts * self.sample_weight)

    def sum_by_label(self, probabilities: FloatArray, negative: Amount, positive: Amount) -> float:
        """Return `probabilities @ select_by_label(negative, positive)`, without allocating an
        array for a scalar amount."""
        total = 0.0
        for weights, amount in zip(self._label_weights, (negative, positive), strict=True):
            if isinstance(amount, np.ndarray):
                total += float((probabilities * weights) @ amount)
            else:
                total += float(probabilities @ weights * amount)
        return total

    def compute_class_mean(self, amount: Amount, *, label: bool) -> float:
        """Return the weighted mean of `amount` over the cases whose outcome is `label`."""
        if not np.ndim(amount):
            return float(amount)
        observed = self if self.has_confusion_matrix else replace(self, target=self.outcomes)
        weights = observed.select_by_label(float(not label), float(label))
        if self.experiment and not self.experiment.has_cost_leakage:  # any case might incur it
            weights = observed.case_weight
        return float(np.average(amount, weights=weights if weights.any() else None))

    @cached_property
    def mean_gain_and_loss(self) -> tuple[float, float]:
        """Mean gain of a true positive, and mean loss of a false positive."""
        return (
            self.compute_class_mean(self.prices.true_positive_gain, label=True),
            self.compute_class_mean(self.prices.false_positive_loss, label=False),
        )

    def summarize_amount(self, amount: Amount, *, label: bool) -> list[float]:
        """Return the class mean of `amount` and, if it varies, its most extreme value. Amounts
        are heavy-tailed, so a sample tends to miss the cases that matter most."""
        mean = self.compute_class_mean(amount, label=label)
        if not isinstance(amount, np.ndarray):
            return [mean]
        incurred = amount[self.outcomes == label]
        return [mean, float(incurred[np.abs(incurred).argmax()])] if len(incurred) else [mean]

    def select_action(self, action: UtilityModel) -> Cases:
        """Return the cases with the target that prices `action`: its own arm's AIPW scores."""
        if self.action_effects is None or not isinstance(action, OfferAction):
            return self
        return self._arm_cases[action.index]

    @cached_property
    def _arm_cases(self) -> list[Cases]:
        assert self.action_effects is not None
        return [replace(self, target=effects) for effects in self.action_effects.T]

    def select_rows(self, rows: IntArray | BoolArray, *, keep_time: bool = True) -> Self:
        """Subset the cases. Periods and time blocks are dropped unless `keep_time`."""
        time_block_ids = self.time_block_ids if keep_time else None
        return replace(
            self,
            target=None if self.target is None else self.target[rows],
            unlabeled_count=len(np.arange(len(self))[rows]) if self.target is None else 0,
            prices=self.prices.select_rows(rows),
            group_ids=None if self.group_ids is None else self.group_ids[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            periods=self.periods.select_rows(rows) if self.periods and keep_time else None,
            time_block_ids=None if time_block_ids is None else time_block_ids[rows],
            experiment=self.experiment and self.experiment.select_rows(rows),
            action_scores=None if self.action_scores is None else self.action_scores[rows],
            action_effects=None if self.action_effects is None else self.action_effects[rows],
        )

    @cached_property
    def _label_indicators(self) -> tuple[FloatArray, FloatArray]:
        """1 - label and label as floats, because multiplication is faster than `np.where`."""
        labels = self.labels.astype(float)
        return 1.0 - labels, labels

    @cached_property
    def _label_weights(self) -> tuple[FloatArray, FloatArray]:
        if not self.is_weighted:
            return self._label_indicators
        return self.select_by_label(1.0, 0.0), self.select_by_label(0.0, 1.0)
