"""Exclusion of immature labels, and validation of missing labels that may bias the result."""

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.errors import InputError
from cutline.io.expressions.resolver import read_times
from cutline.io.table.input_table import InputTable
from cutline.io.validation.date_outliers import validate_no_date_outliers
from cutline.localization import get_text

from .labels import read_labels

MAX_UNLABELED_SHARE = 0.05
MIN_RECENT_COUNT = 10  # fewer unlabelled rows cannot show a concentration in time
RECENT_QUANTILES = (0.75, 0.9, 0.95, 0.98, 0.995)
MIN_RATE_RATIO = 2
MIN_Z_SCORE = 5


def exclude_immature_rows(table: InputTable) -> InputTable:
    """Exclude every row within data.label_delay days of the latest date, labelled or not."""
    data = table.settings.data
    if data.label_delay is None or data.time is None:
        return table
    time_column = table.resolve_column(data.time, "data.time")
    timestamps, are_dates = read_times(table, time_column)
    has_time = np.isfinite(timestamps)
    if not (are_dates and has_time.any()):
        raise InputError(
            t'data.label_delay counts days, but "{time_column}" in {table.name} holds no dates. '
            t"Name a column of dates such as 2026-01-31. ({table.locate_setting('data.time')})"
        )
    validate_no_date_outliers(
        table.exclude_rows(~has_time, None), time_column, timestamps[has_time]
    )
    ages = timestamps[has_time].max() - timestamps
    if not (ages >= data.label_delay).any():
        raise InputError(
            t"label_delay = {data.label_delay:g} excludes every row of {table.name}: "
            t'"{time_column}" spans {np.nanmax(ages):g} days. Add older rows. '
            t"({table.locate_setting('data.label_delay')})"
        )
    return table.exclude_rows(ages < data.label_delay, "immature")


def validate_unlabeled_rows(table: InputTable, label_column: str) -> None:
    """Reject unlabelled rows that are numerous or recent, unless a setting accounts for them."""
    data = table.settings.data
    if data.unlabeled:
        return
    is_unlabeled = ~read_labels(table, label_column).is_labeled
    unlabeled_count = int(is_unlabeled.sum())
    is_recent = (
        data.time is not None
        and unlabeled_count >= MIN_RECENT_COUNT
        and is_concentrated_at_end(is_unlabeled, read_times(table, data.time)[0])
    )
    is_numerous = (
        data.label_delay is None and unlabeled_count > MAX_UNLABELED_SHARE * table.row_count
    )
    if not (is_recent or is_numerous):
        return
    delay_hint = (
        get_text(
            t"add label_delay = N under [data] in {table.settings.source}, where N is the days "
            t"until every outcome is "
            t"final{'' if data.time else get_text(t', and name the date column in data.time')}"
        )
        if data.label_delay is None
        else get_text(t"raise label_delay = {data.label_delay:g} in {table.settings.source}")
    )
    first_position = table.format_row_position(int(is_unlabeled.argmax()))
    recency_clause = (
        get_text(t", and they are concentrated at the latest dates") if is_recent else ""
    )
    raise InputError(
        t'{table.name}: {unlabeled_count:,} of {table.row_count:,} rows have no "{label_column}" '
        t"(first at {first_position}){recency_clause}. If those cases are still open, the closed "
        t"ones are a biased sample: {delay_hint}. If labels are missing at random, add unlabeled = "
        t'"drop". If a blank means no, add negative = "".'
    )


def is_concentrated_at_end(is_unlabeled: BoolArray, timestamps: FloatArray) -> bool:
    """Return whether the unlabelled rate rises after any of RECENT_QUANTILES of `timestamps`."""
    has_time = np.isfinite(timestamps)
    is_unlabeled, timestamps = is_unlabeled[has_time], timestamps[has_time]
    if not is_unlabeled.any():
        return False
    for cutoff in np.quantile(timestamps, RECENT_QUANTILES, method="higher"):
        recent, earlier = is_unlabeled[timestamps >= cutoff], is_unlabeled[timestamps < cutoff]
        if not len(earlier) or recent.sum() < MIN_RECENT_COUNT:
            continue
        variance = is_unlabeled.var() * (1 / len(recent) + 1 / len(earlier))
        if (
            recent.mean() > max(MAX_UNLABELED_SHARE, MIN_RATE_RATIO * earlier.mean())
            and recent.mean() - earlier.mean() > MIN_Z_SCORE * variance**0.5
        ):
            return True
    return False
