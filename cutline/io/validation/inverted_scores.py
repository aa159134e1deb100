"""Detection of scores that rank significantly worse than random."""

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.diagnostics.metrics import compute_roc_auc
from cutline.analysis.estimators.target_leakage import sample_rows_by_class
from cutline.schemas import Check


def detect_inverted_auc(scores: FloatArray, labels: BoolArray) -> float | None:
    """Return the AUC if it is below 0.45 and three standard errors below 0.5, else None."""
    row_indices = sample_rows_by_class(labels)
    positive_count = int(np.count_nonzero(labels[row_indices]))
    negative_count = len(row_indices) - positive_count
    if min(positive_count, negative_count) < 5 or len(row_indices) < 30:
        return None
    null_variance = (len(row_indices) + 1) / (12 * positive_count * negative_count)
    auc = compute_roc_auc(scores[row_indices], labels[row_indices])
    return auc if auc < 0.5 - max(3 * np.sqrt(null_variance), 0.05) else None


def check_test_score_direction(
    scores: FloatArray, labels: BoolArray, *, lower: bool
) -> tuple[Check, ...]:
    """Warn if `scores` are inverted on the test split, regardless of the other splits."""
    if (auc := detect_inverted_auc(-scores if lower else scores, labels)) is None:
        return ()
    return (Check("backwards_on_test", {"auc": round(auc, 2)}, serious=True),)
