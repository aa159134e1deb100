"""Allowance for the difference between the folds' models and the final one."""

from dataclasses import replace

import numpy as np

from ..arrays import IntArray
from ..data.curve import ThresholdCurve
from ..inference.design_effect import compute_t_inflation
from .drift import ReferenceProfile, Statistic


def add_model_variance(
    profile: ReferenceProfile, curve: ThresholdCurve, fold_ids: IntArray
) -> ReferenceProfile:
    """Reduce the precision of the score distribution in `profile`.

    The scores of `curve` come from one model per fold, and new cases are scored by yet another. So
    a share of scores can move by as much as it differs between `fold_ids`.
    """
    weights, scores = curve.cases.case_weight, curve.case_scores
    fold_weights = np.bincount(fold_ids, weights)
    inflation = compute_t_inflation(len(fold_weights)) ** 2

    def add_fold_variance(edge: float, rate: Statistic) -> Statistic:
        fold_rates = np.bincount(fold_ids, weights * (scores >= edge)) / fold_weights
        binomial_variance = rate.value * (1 - rate.value) or 1
        relative_variance = (
            1 / rate.effective_count + inflation * fold_rates.var() / binomial_variance
        )
        return replace(rate, effective_count=float(1 / relative_variance))

    rates = list(map(add_fold_variance, profile.edges, profile.exceedance_rates, strict=True))
    return replace(profile, exceedance_rates=rates)
