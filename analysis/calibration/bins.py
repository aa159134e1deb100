"""Binning of adjacent scores, which bounds the cost of a fit for any row count."""

from dataclasses import dataclass

import numpy as np

from ..arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Bins:
    """Nonempty runs of adjacent scores, in descending order."""

    starts: IntArray  # index of each bin's first entry in the unbinned arrays
    positives: FloatArray
    counts: FloatArray

    @property
    def rates(self) -> FloatArray:
        return self.positives / self.counts

    def expand_values(self, values: FloatArray, length: int) -> FloatArray:
        """Repeat each bin's entry of `values` to the unbinned `length`."""
        return np.repeat(values, np.diff(self.starts, append=length))


def aggregate_bins(positives: FloatArray, counts: FloatArray, starts: IntArray) -> Bins:
    return Bins(starts, np.add.reduceat(positives, starts), np.add.reduceat(counts, starts))


def compute_rank_fractions(counts: FloatArray) -> FloatArray:
    """Return the share of `counts` above each entry's midpoint, strictly between 0 and 1."""
    return (np.cumsum(counts) - counts / 2 + 0.5) / (float(counts.sum()) + 1)


def compute_bin_starts(counts: FloatArray, max_bin_count: int) -> IntArray:
    """Return the start indices of at most `max_bin_count` bins. They are narrowest in the tails,
    where asymmetric prices put the threshold.
    """
    nonempty = np.flatnonzero(counts)
    if len(nonempty) > max_bin_count:
        edges = np.sin(np.linspace(0, np.pi / 2, max_bin_count, endpoint=False)) ** 2
        indices = np.unique(np.searchsorted(compute_rank_fractions(counts[nonempty]), edges))
        nonempty = nonempty[indices[indices < len(nonempty)]]
    return np.append(0, nonempty[1:])


def fit_isotonic(positives: FloatArray, counts: FloatArray) -> Bins:
    """Pool adjacent violators until the rates decrease. Optimal thresholds are at the bin edges."""
    blocks: list[tuple[int, float, float]] = []
    for start, (positive_count, size) in enumerate(
        zip(positives.tolist(), counts.tolist(), strict=True)
    ):
        while blocks and blocks[-1][1] / blocks[-1][2] <= positive_count / size:
            start, block_positives, block_size = blocks.pop()
            positive_count, size = positive_count + block_positives, size + block_size
        blocks.append((start, positive_count, size))
    return Bins(*(np.array(column) for column in zip(*blocks, strict=True)))
