"""Detection of outlying dates, such as a mistyped year."""

import numpy as np

from cutline.analysis.arrays import FloatArray
from cutline.io.errors import AmbiguousInputError
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

MIN_GAP_DAYS = 300  # a wrong year shifts a date by at least 365 days
NEXT_YEAR_GAP_DAYS = 60  # suffices for a final date that would be in range a year earlier
SENTINEL_GAP_DAYS = 3650  # one such date, like 1900-01-01, is a sentinel at any frequency
MIN_DATE_COUNT = 30


def validate_no_date_outliers(table: InputTable, name: str, days: FloatArray) -> None:
    """Reject a few `days` beyond a gap that is long relative to the span of the others.

    The latest rows are the test split, so a shorter gap suffices at that end.
    """
    sorted_days = days[np.isfinite(days)]
    if len(sorted_days) < MIN_DATE_COUNT or np.ptp(sorted_days) <= MIN_GAP_DAYS:
        return
    sorted_days.sort()
    max_outlier_count = max(len(sorted_days) // 200, 2)
    for gap_index in np.flatnonzero(np.diff(sorted_days) > NEXT_YEAR_GAP_DAYS):
        gap = sorted_days[gap_index + 1] - sorted_days[gap_index]
        is_late = gap_index >= len(sorted_days) / 2
        outliers, inliers = sorted_days[: gap_index + 1], sorted_days[gap_index + 1 :]
        outliers, inliers = (inliers, outliers) if is_late else (outliers, inliers)
        first, last = np.quantile(inliers, [0.01, 0.99], method="nearest")
        if gap <= MIN_GAP_DAYS and not (is_late and outliers[0] - 365 >= inliers[0]):
            continue
        is_outlier = len(outliers) <= max_outlier_count or (
            gap > SENTINEL_GAP_DAYS and outliers[0] == outliers[-1]
        )
        if is_outlier and gap > (last - first) * (0.25 if is_late else 1):
            day, start, end = (
                np.datetime64(int(np.floor(day_number)), "D")
                for day_number in (outliers[0], first, last)
            )
            count_clause = (
                get_text(t" ({len(outliers):,} rows are outliers)") if len(outliers) > 1 else ""
            )
            raise AmbiguousInputError(
                t"{table.describe_cell(name, int(np.argmax(days == outliers[0])))}, but nearly "
                t"all its dates run from {start} to {end}{count_clause}. That would distort the "
                t"split by time and every figure per period. Correct the date, or set missing = "
                t'["{day}"] under [data] to read it as blank.',
                "missing",
            )
