"""Gini, KS, score stability and the swap set of the selected policy."""

from typing import get_args

import numpy as np

from cutline.analysis.data.curve import ThresholdCurve
from cutline.analysis.data.periods import get_period_start
from cutline.analysis.diagnostics import scorecard
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy
from cutline.schemas.scorecard import Scorecard, StabilityPeriod, SwapGroupName, SwapSetRow

from .scoring import ScoredDataset


def summarize_scorecard(
    scored: ScoredDataset,
    policy: CrossValidatedPolicy,
    incumbent: CrossValidatedPolicy | None,
    score_curve: ThresholdCurve,
    roc_auc: float | None,
) -> Scorecard | None:
    """Return None if `score_curve` has no `roc_auc`, as in an experiment."""
    if roc_auc is None:
        return None
    swap_set = []
    if incumbent and not incumbent.is_equivalent(policy):
        groups = scorecard.compute_swap_set(policy.test, incumbent.test)
        swap_set = [
            SwapSetRow(name, group.share, group.positive_rate)
            for name, group in zip(get_args(SwapGroupName.__value__), groups, strict=True)
        ]
    return Scorecard(
        gini=2 * roc_auc - 1,
        ks=scorecard.compute_ks_statistic(score_curve),
        stability=list_stability_periods(scored, score_curve),
        swap_set=swap_set,
    )


def list_stability_periods(scored: ScoredDataset, curve: ThresholdCurve) -> list[StabilityPeriod]:
    if scored.dataset.timestamps is None or not scored.dataset.has_dates:
        return []
    timestamps = scored.dataset.timestamps[scored.row_sets[1]]
    unit = scorecard.select_stability_unit(timestamps)
    return [
        StabilityPeriod(
            start=str(get_period_start(period.period_number, unit)),
            end=str(get_period_start(period.period_number + 1, unit) - np.timedelta64(1, "D")),
            rows=period.row_count,
            psi=period.psi,
            noise_bound=period.noise_bound,
        )
        for period in scorecard.compute_score_stability(curve, timestamps, unit)
    ]
