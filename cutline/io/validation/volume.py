"""Estimation of the current cases per period from a table's dates, and validation of [volume]."""

import numpy as np

from cutline.analysis.arrays import FloatArray, IntArray
from cutline.analysis.data.periods import PeriodUnit, assign_periods, compute_period_numbers
from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.io.expressions.resolver import read_times
from cutline.localization import Term

PERIODS_PER_YEAR = frozendict({"day": 365, "week": 52, "month": 12, "quarter": 4, "year": 1})
MIN_VOLUME_RATIO = 0.8  # observed cases over volume.cases; below it, the two disagree
MIN_LEVEL_SHIFT = 0.1  # relative to the yearly mean
MAX_BLOCK_COUNT = 12


def read_case_dates(dataset: Dataset) -> FloatArray | None:
    """Return the date of every row, including excluded rows."""
    history = dataset.columns.history
    if not (dataset.has_dates and (time_column := history.settings.data.time)):
        return None
    timestamps = read_times(history, time_column)[0]
    return timestamps[np.isfinite(timestamps)]


def estimate_volume(dataset: Dataset, period: PeriodUnit) -> int | None:
    """Return the current cases per `period`, or None unless the dates cover at least three
    periods with few empty ones between them."""
    if (timestamps := read_case_dates(dataset)) is None:
        return None
    periods = assign_periods(timestamps, period)
    period_numbers = np.unique(compute_period_numbers(timestamps, period))
    if len(period_numbers) < 3 or len(period_numbers) < 0.6 * (np.ptp(period_numbers) + 1):
        return None
    is_full = periods.fractions == 1
    counts = np.bincount(periods.period_ids, minlength=len(period_numbers)).astype(float)
    level = estimate_level(counts[is_full], period_numbers[is_full], PERIODS_PER_YEAR[period])
    mean_weight = 1.0 if dataset.sample_weight is None else float(dataset.sample_weight.mean())
    return max(round(level * mean_weight), 1)


def estimate_level(counts: FloatArray, period_numbers: IntArray, periods_per_year: int) -> float:
    """Return the mean of the last year's `counts`, or the median of its last quarter after a level
    shift. Noise is no shift, and neither is a cycle that returns to its level of a year before."""
    in_last_year = period_numbers > period_numbers[-1] - periods_per_year
    window = counts[in_last_year]
    blocks = np.array_split(window, min(len(window), MAX_BLOCK_COUNT))
    means = np.array([block.mean() for block in blocks])
    mean, recent = float(window.mean()), float(np.median(means[-max(len(means) // 4, 1) :]))
    noise = np.median(np.abs(np.diff(means, 2))) if len(means) > 2 else 0.0
    if abs(recent - mean) <= max(MIN_LEVEL_SHIFT * mean, noise):
        return mean
    if np.ptp(period_numbers) + 1 < 0.9 * periods_per_year:
        return recent
    earlier = counts[~in_last_year][-len(blocks[-1]) :]
    yearly_change = means[-1] - (earlier.mean() if len(earlier) else means[0])
    return recent if yearly_change * np.sign(recent - mean) > np.ptp(means) / 2 else mean


def find_volume_shortfall(dataset: Dataset, cases: float, period: PeriodUnit) -> int | None:
    """Return the table's current cases per `period` if they are clearly fewer than `cases` and no
    weights declare a sample."""
    data = dataset.columns.table.settings.data
    if data.weight or data.base_rate or (timestamps := read_case_dates(dataset)) is None:
        return None
    if (observed := estimate_volume(dataset, period)) is None:
        period_count = float(assign_periods(timestamps, period).fractions.sum())
        if day_span := float(np.ptp(timestamps)):
            period_count = min(period_count, (day_span + 1) * PERIODS_PER_YEAR[period] / 365)
        observed = max(round(len(timestamps) / period_count), 1)
    return observed if observed < MIN_VOLUME_RATIO * cases else None


def validate_volume(settings: Settings, dataset: Dataset) -> None:
    """Require volume.sampled where a count or budget is allocated among more cases than the latest
    periods have: selecting from cases that do not exist would overstate the gain per action."""
    volume, capacity, review = settings.volume, settings.capacity, settings.review
    is_limited = (capacity and (capacity.limit or capacity.budget)) or (review and review.limit)
    if not volume or volume.sampled or not is_limited:
        return
    if observed := find_volume_shortfall(dataset, volume.cases, volume.period):
        raise InputError(
            t"{settings.source}: volume.cases={volume.cases:.10g}, but the latest dates in "
            t"{dataset.name} have about {observed:,} cases per {Term(volume.period)}. If the "
            t"table has every case, set cases = {observed} under [volume]. If it is a sample, or "
            t"the volume has grown since, add sampled = true under [volume]."
        )
