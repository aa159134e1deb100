"""Detection of target leakage in one column or in a model's combination of columns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..diagnostics.metrics import compute_delong_components, compute_roc_auc

MAX_ROWS_PER_CLASS = 20_000  # estimates an AUC to within 0.005
LEAKAGE_AUC = 0.98
# A leak-free model at LEAKAGE_AUC has redundant features, so permuting one lowers its AUC by less
# than MIN_AUC_DROP. From NEAR_PERFECT_AUC, leakage is reported regardless.
NEAR_PERFECT_AUC, MIN_AUC_DROP = 0.998, 0.1
MIN_ROWS_PER_CLASS = 20


@dataclass(frozen=True)
class ColumnSignal:
    auc: float
    leakage_kind: str | None = None  # "value", "blank" or "zero"


@dataclass(frozen=True)
class JointLeakage:
    auc: float
    columns: list[str]  # by descending AUC drop


def detect_joint_leakage(
    labels: BoolArray, scores: FloatArray, permuted_scores: Mapping[str, FloatArray]
) -> JointLeakage | None:
    """Return the columns behind near-perfect `scores`, or None. `permuted_scores` maps each column
    to the scores with that column permuted.
    """
    if np.bincount(labels, minlength=2).min() < MIN_ROWS_PER_CLASS:
        return None
    if (auc := compute_roc_auc(scores, labels)) < LEAKAGE_AUC:
        return None
    auc_drops = {
        name: auc - compute_roc_auc(permuted, labels) for name, permuted in permuted_scores.items()
    }
    ranked, max_drop = sorted(auc_drops, key=lambda name: -auc_drops[name]), max(auc_drops.values())
    if auc < NEAR_PERFECT_AUC and max_drop < MIN_AUC_DROP:
        return None
    return JointLeakage(
        auc, [name for name in ranked if auc_drops[name] >= min(max_drop, max_drop / 10)]
    )


def sample_rows_by_class(labels: BoolArray) -> IntArray:
    """Return evenly spaced rows of each class, at most MAX_ROWS_PER_CLASS of each."""
    class_rows = np.flatnonzero(labels), np.flatnonzero(~labels)
    return np.concatenate([rows[:: len(rows) // MAX_ROWS_PER_CLASS + 1] for rows in class_rows])


def measure_column_signal(
    column: FloatArray | IntArray, labels: BoolArray, rows: IntArray
) -> ColumnSignal:
    """Return the AUC and leakage kind of `column` on `rows`. It holds floats (NaN if missing) or
    integer category codes (-1 if missing).
    """
    is_minority = labels[rows] == (labels.mean() <= 0.5)
    values, labels = column[rows], labels[rows]
    if min(labels.sum(), (~labels).sum()) < 5 or len(labels) < 30:  # too few to rule out chance
        return ColumnSignal(0.5)
    if values.dtype.kind == "i":
        levels = values.astype(np.int64) + 1
        indicators = {
            "blank": levels == 0,
            "value": levels == np.bincount(levels[is_minority]).argmax(),
        }
        auc = _compute_leave_one_out_auc(levels, labels)
    else:
        is_missing = np.isnan(values)
        indicators = {"blank": is_missing, "zero": values == 0}
        ordered = np.sort(values[~is_missing])
        edges = np.unique(ordered)
        if len(edges) == 2:  # binary column
            indicators = {"blank": is_missing, "value": values == edges[1]}
        elif len(edges) > 32:
            edges = np.unique(ordered[:: max(len(ordered) // 32, 5)])
        # A value frequent enough to be a bin edge, such as a sentinel, gets its own level.
        levels = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
        rank_auc = compute_roc_auc(np.where(is_missing, -np.inf, values), labels)
        auc = max(
            rank_auc,
            1 - rank_auc,
            _compute_leave_one_out_auc(np.where(is_missing, 0, levels + 1), labels),
        )
    for leakage_kind, indicator in indicators.items():
        is_separating = (
            abs(compute_delong_components(*_count_classes_by_level(indicator * 1, labels))[0] - 0.5)
            >= LEAKAGE_AUC - 0.5
        )
        if (
            is_separating
            or _is_minority_class_indicator(indicator, is_minority)
            or _is_minority_class_indicator(~indicator, is_minority)
        ):
            return ColumnSignal(auc, leakage_kind)
    return ColumnSignal(auc, "value" if auc >= LEAKAGE_AUC else None)


def _count_classes_by_level(levels: IntArray, labels: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return the positive and negative counts of each level."""
    return np.bincount(levels, labels).astype(float), np.bincount(levels, ~labels).astype(float)


def _compute_leave_one_out_auc(levels: IntArray, labels: BoolArray) -> float:
    """Return the AUC of leave-one-out target encoding of `levels`.

    Including a row's own label would make any high-cardinality column look perfect.
    """
    positive_counts, negative_counts = _count_classes_by_level(levels, labels)
    row_counts, prior = np.maximum(positive_counts + negative_counts, 1), labels.mean()
    rates = np.append(
        (positive_counts - 1 + prior) / row_counts, (positive_counts + prior) / row_counts
    )
    rank_index, zeros = np.unique(rates, return_inverse=True)[1], np.zeros(len(positive_counts))
    class_counts = (
        np.bincount(rank_index, np.append(*counts)).astype(float)
        for counts in ((positive_counts, zeros), (zeros, negative_counts))
    )
    # Within one level this ranks each positive below each negative, where they should tie.
    return compute_delong_components(*class_counts)[0] + float(
        positive_counts @ negative_counts / (2 * positive_counts.sum() * negative_counts.sum())
    )


def _is_minority_class_indicator(indicator: BoolArray, is_minority: BoolArray) -> bool:
    """Return whether `indicator` covers at least half of the minority class and almost none of the
    majority, as a cancellation date does.
    """
    true_positive_count = np.count_nonzero(indicator & is_minority)
    recall = true_positive_count / np.count_nonzero(is_minority)
    return bool(
        true_positive_count >= 20
        and recall >= 0.5
        and indicator[~is_minority].mean() <= 0.001 * recall
    )
