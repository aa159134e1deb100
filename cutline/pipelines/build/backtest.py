"""The findings that cross-fitting adds: stability between folds, and the backtest."""

import numpy as np

from cutline.analysis.allocation.allocators import MIN_VOLUME_RATIO
from cutline.analysis.data.periods import (
    DAYS_PER_PERIOD,
    assign_periods,
    compute_period_numbers,
    get_period_start,
)
from cutline.analysis.inference.estimate import Range, Volume
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy
from cutline.schemas.backtest import (
    Backtest,
    BacktestPeriod,
    CrossFittingSummary,
    RetrainingSchedule,
)
lazy from cutline.analysis.policy.backtest import (
    aggregate_by_period,
    compare_refit_schedules,
    evaluate_at_actual_volume,
    predict_single_period,
)

from .scoring import ScoredDataset

MAX_REVIEW_DAYS = 365


def summarize_folds(
    scored: ScoredDataset, policy: CrossValidatedPolicy
) -> CrossFittingSummary | None:
    if not (cross_fitting := scored.cross_fitting):
        return None
    thresholds = [fold.min_score for fold in policy.folds]
    has_thresholds = policy.is_cross_fitted and None not in thresholds
    finite = [each for each in thresholds if each is not None and has_thresholds]
    shipped = policy.shipped_evaluation.flag_probabilities
    changes = np.abs(shipped - policy.test.flag_probabilities)
    return CrossFittingSummary(
        folds=len(cross_fitting.cv),
        rolling=cross_fitting.rolling_origin is not None,
        lowest_threshold=min(finite, default=None),
        highest_threshold=max(finite, default=None),
        changed_share=float(np.average(changes, weights=policy.test.cases.case_weight)),
    )


def run_backtest(
    scored: ScoredDataset, policy: CrossValidatedPolicy, net_gain: Range
) -> Backtest | None:
    """Break down `policy`, whose total is `net_gain`, by period, and price refit schedules."""
    origin = scored.cross_fitting and scored.cross_fitting.rolling_origin
    if not (origin and (unit := origin.unit)):
        return None
    timestamps, volume = origin.timestamps[scored.row_sets[1]], scored.settings.volume
    periods = assign_periods(timestamps, unit)
    mean_size = len(timestamps) / float(periods.fractions.sum())
    evaluation, scale = policy.test, 1.0
    if volume and volume.period == unit:
        if MIN_VOLUME_RATIO <= mean_size / volume.cases <= 1 / MIN_VOLUME_RATIO:
            evaluation = evaluate_at_actual_volume(policy, mean_size)
        else:
            scale = volume.cases / mean_size
    has_period_price = volume and volume.period == unit
    period_size = volume.cases if volume and has_period_price else mean_size
    fixed_cost = scored.pricing.prices.fixed_per_case * period_size
    totals = aggregate_by_period(evaluation, periods, fixed_cost, scale)
    numbers = np.unique(compute_period_numbers(timestamps, unit)).tolist()
    rows = [
        BacktestPeriod(
            start=str(get_period_start(number, unit)),
            end=str(get_period_start(number + 1, unit) - np.timedelta64(1, "D")),
            cases=float(totals.case_counts[index]),
            flagged=float(totals.flagged_counts[index]),
            net_gain=round(float(totals.net_gains[index]), 6),
            partial=bool(periods.fractions[index] < 1),
        )
        for index, number in enumerate(numbers)
    ]
    average = Range(net_gain.total, net_gain.low, net_gain.high).scale_by(
        period_size / len(timestamps)
    )
    period_volume = scored.pricing.volume if has_period_price else Volume(period_size, None)
    schedules, is_refit_needed = compare_refit_schedules(
        policy, scored.origin_scores, period_volume
    )
    if scored.experiment and scored.experiment.arms:  # earlier origins' scores are not kept by arm
        schedules, is_refit_needed = [], False
    # The advice is the longest schedule that clearly beats never refitting, and that is not clearly
    # worse than the most frequent one.
    acceptable = [
        each.origin_step * origin.step
        for each in schedules
        if each.versus_never.low > 0 and not each.is_clearly_worse
    ]
    advised_interval = max(acceptable) if is_refit_needed else None
    review_days = round((advised_interval or len(rows)) * DAYS_PER_PERIOD[unit])
    return Backtest(
        period=unit,
        periods=rows,
        scaled=scale != 1,
        average=average,
        single_period=predict_single_period(totals.net_gains[periods.fractions == 1], average),
        retraining=[
            RetrainingSchedule(interval, each.versus_never, advised=interval == advised_interval)
            for each in schedules
            for interval in [each.origin_step * origin.step]
        ],
        review_days=min(review_days, MAX_REVIEW_DAYS),
    )
