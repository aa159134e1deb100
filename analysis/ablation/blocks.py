"""Compression of per-row influence values into a few hundred blocks.

The variance of a difference between two models is the sum, over independent units, of the squared
difference of their influence values. Units in one block get random signs, so their cross terms
cancel in expectation and the blocks estimate the same sum. Any two models can therefore be compared
later from stored records that contain no row-level data.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..estimators.folds import Sample
from ..inference.design_effect import compute_effective_count

MAX_BLOCK_COUNT = 400  # gives standard errors with a relative error of about 3%
MIN_ROWS_PER_BLOCK = 3
TIME_BLOCK_COUNT = 50


@dataclass(frozen=True, eq=False)
class InfluenceBlocks:
    count: int
    block_ids: IntArray
    signs: IntArray  # for each row
    degrees_of_freedom: float

    def sum_influence(self, rows: IntArray, influence: FloatArray) -> FloatArray:
        return np.bincount(self.block_ids[rows], influence * self.signs[rows], self.count).astype(
            float
        )


def create_influence_blocks(sample: Sample, scored_mask: BoolArray) -> InfluenceBlocks:
    rng = np.random.default_rng(0)
    unit_ids = assign_sampling_units(sample.select_rows(scored_mask))
    unit_sizes = np.bincount(unit_ids)
    block_count = max(min(MAX_BLOCK_COUNT, len(unit_sizes), len(unit_ids) // MIN_ROWS_PER_BLOCK), 2)
    # The minority class has the larger influence values, so stratify the blocks by positive rate.
    positive_rates = np.bincount(unit_ids, sample.labels[scored_mask]) / unit_sizes
    unit_block_ids = np.empty(len(unit_sizes), np.intp)
    unit_block_ids[np.lexsort((rng.random(len(unit_sizes)), positive_rates))] = (
        np.arange(len(unit_sizes)) % block_count
    )
    block_ids, signs = np.zeros(len(scored_mask), np.int16), np.zeros(len(scored_mask), np.int8)
    block_ids[scored_mask], signs[scored_mask] = (
        unit_block_ids[unit_ids],
        rng.choice([-1, 1], len(unit_sizes))[unit_ids],
    )
    # Kish's effective count corrects for unequal block weights.
    block_weights = np.bincount(
        unit_block_ids[unit_ids],
        None if sample.sample_weight is None else sample.sample_weight[scored_mask],
    )
    effective_count = compute_effective_count(block_weights)
    return InfluenceBlocks(
        block_count, block_ids, signs, degrees_of_freedom=max(float(effective_count) - 1, 1.0)
    )


def assign_sampling_units(sample: Sample) -> IntArray:
    """Return each row's independent unit: its group, else its time block, else the row itself."""
    if sample.group_ids is not None:
        return np.unique(sample.group_ids, return_inverse=True)[1]
    rows = np.arange(len(sample.labels))
    if sample.timestamps is None:
        return rows
    time_ranks = np.argsort(np.argsort(sample.timestamps, kind="stable"))
    return time_ranks * min(TIME_BLOCK_COUNT, len(rows)) // len(rows)
