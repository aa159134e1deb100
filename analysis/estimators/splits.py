"""Stratified, grouped and chronological row splits."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray, Split


def split_rows(
    labels: BoolArray,
    fractions: Sequence[float],
    *,
    seed: int,
    group_ids: IntArray | None = None,
    timestamps: FloatArray | None = None,
) -> IntArray:
    """Return each row's index into `fractions`, or -1 if it cannot be assigned.

    With `timestamps`, splits are chronological and equal timestamps stay together; without, they
    are stratified by `labels`. With `group_ids`, no group spans two splits.

    >>> timestamps = np.array([9.0, 1, 8, 2])
    >>> split_rows(np.ones(4, bool), [0.5, 0.5], seed=0, timestamps=timestamps).tolist()
    [1, 0, 1, 0]
    """
    rng = np.random.default_rng(seed)
    if timestamps is not None:
        unique_timestamps, sizes = np.unique(timestamps, return_counts=True)
        starts = np.append(unique_timestamps, np.inf)[
            np.cumsum(compute_split_lengths(accumulate_sizes(sizes), fractions))[:-1]
        ]
        splits = np.searchsorted(starts, timestamps, side="right").astype(np.int8)
        return splits if group_ids is None else enforce_disjoint_groups(splits, group_ids, rng)
    if group_ids is None:
        splits = np.empty(len(labels), np.int8)
        for class_mask in (labels, ~labels):
            class_splits = assign_consecutive_splits(
                range(np.count_nonzero(class_mask) + 1), fractions
            )
            splits[class_mask] = rng.permutation(class_splits)
        return splits
    sizes = np.bincount(group_ids)
    has_positive = np.bincount(group_ids[labels], minlength=len(sizes)) > 0
    splits = np.empty(len(sizes), np.int8)
    for stratum in (has_positive, ~has_positive & (sizes > 0)):
        order = rng.permutation(np.flatnonzero(stratum))
        splits[order] = assign_consecutive_splits(accumulate_sizes(sizes[order]), fractions)
    return splits[group_ids]


def purge_training_rows(splits: IntArray, timestamps: FloatArray, label_delay: float) -> IntArray:
    """Mark as UNUSED the TRAIN rows within `label_delay` of the first evaluated row.

    >>> purge_training_rows(np.array([0, 0, 0, 1]), np.array([1.0, 2, 3, 4]), 2).tolist()
    [0, 0, -1, 1]
    """
    evaluation_start = timestamps[splits > Split.TRAIN].min(initial=np.inf)
    is_purged = (splits == Split.TRAIN) & (timestamps > evaluation_start - label_delay)
    return np.where(is_purged, np.int8(Split.UNUSED), splits)


def accumulate_sizes(sizes: IntArray) -> IntArray:
    return np.concatenate([[0], np.cumsum(sizes)])


def assign_consecutive_splits(
    cumulative_sizes: IntArray | range, fractions: Sequence[float]
) -> IntArray:
    return np.repeat(
        np.arange(len(fractions), dtype=np.int8), compute_split_lengths(cumulative_sizes, fractions)
    )


def compute_split_lengths(
    cumulative_sizes: IntArray | range, fractions: Sequence[float]
) -> IntArray:
    """Return the number of consecutive units in each split: at least 1, if there are enough.

    `cumulative_sizes[i]` is the number of rows in the first `i` units.
    """
    unit_count, ends = len(cumulative_sizes) - 1, [0]
    for index, fraction in enumerate(np.cumsum(fractions)[:-1] / sum(fractions)):
        target_size = fraction * cumulative_sizes[-1]
        end = bisect_left(cumulative_sizes, target_size, hi=unit_count)
        if end and target_size - cumulative_sizes[end - 1] <= cumulative_sizes[end] - target_size:
            end -= 1
        if unit_count >= len(fractions):
            end = min(max(end, ends[-1] + 1), unit_count - (len(fractions) - 1 - index))
        ends.append(end)
    return np.diff([*ends, unit_count])


def enforce_disjoint_groups(
    splits: IntArray, group_ids: IntArray, rng: np.random.Generator
) -> IntArray:
    """Assign each group to one of its `splits`, and mark its other rows UNUSED.

    The split is drawn uniformly. A majority vote would leave only new groups in the later, smaller
    split.
    """
    group_count = int(group_ids.max()) + 1
    max_draw, group_splits = np.zeros(group_count), np.full(group_count, Split.UNUSED, np.int8)
    for split in range(int(splits.max()) + 1):
        is_present = np.bincount(group_ids[splits == split], minlength=group_count) > 0
        draw = is_present * (1 + rng.random(group_count))
        group_splits[draw > max_draw] = split
        max_draw = np.maximum(max_draw, draw)
    return np.where(group_splits[group_ids] == splits, splits, np.int8(Split.UNUSED))


def has_both_classes(labels: BoolArray) -> bool:
    return bool(labels.any() and not labels.all())
