"""Warnings for rare classes and base rate drift."""

import numpy as np
import pandas as pd

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.monitoring.drift import detect_rate_shift, estimate_rate
from cutline.io.parsers.dates import to_numeric_array
from cutline.schemas import Check

LOW_CLASS_COUNT, CRITICAL_CLASS_COUNT = 100, 25


def check_class_counts(labels: BoolArray) -> list[Check]:
    """Warn if either class has fewer than LOW_CLASS_COUNT cases."""
    positive_count = int(np.count_nonzero(labels))
    negative_count = len(labels) - positive_count
    count = min(positive_count, negative_count)
    if count >= LOW_CLASS_COUNT:
        return []
    code = "few_positives" if positive_count <= negative_count else "few_negatives"
    facts = {"count": count, "rows": len(labels)}
    return [Check(code, facts, serious=count < CRITICAL_CLASS_COUNT)]


def check_base_rate_drift(
    labels: BoolArray, timestamps: FloatArray | None, column: str | None
) -> list[Check]:
    """Warn if the base rate differs between the earliest and latest third of the rows. Without
    `timestamps`, use file order.
    """
    if timestamps is None:
        if np.count_nonzero(labels[1:] != labels[:-1]) <= 1:  # sorted by outcome
            return []
        third = len(labels) // 3
        early, late = labels[:third], labels[len(labels) - third :]
    else:
        low, high = np.nanquantile(timestamps[:: len(timestamps) // 100_000 + 1], [1 / 3, 2 / 3])
        early, late = labels[timestamps <= low], labels[(timestamps >= high) & (timestamps > low)]
    if min(len(early), len(late)) < 30:
        return []
    shift = detect_rate_shift(estimate_rate(early), estimate_rate(late))
    before, after = shift.before, shift.after
    rate_change, minority_rate = abs(after - before), min(before, after, 1 - before, 1 - after)
    if not shift.is_significant or rate_change < 0.2 * minority_rate:
        return []
    facts = {"early": before, "late": after}
    if column is None:
        return [Check("drift_in_file_order", facts, serious=rate_change >= minority_rate)]
    return [
        Check("drift_over_time", {**facts, "column": column}, serious=rate_change >= minority_rate)
    ]


def check_drift_without_time_column(labels: BoolArray, features: pd.DataFrame) -> list[Check]:
    """Check drift along the first date feature without missing values, or else in file order."""
    for name, column in features.items():
        if column.dtype.kind == "M" and not column.hasnans:
            return check_base_rate_drift(labels, to_numeric_array(column.to_numpy()), str(name))
    return check_base_rate_drift(labels, None, None)
