"""Predictions with one feature permuted at a time, for permutation importance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from .encoding import FeatureEncoder
from .features import Term
from .folds import Sample
from .passthrough import PassthroughEncoder

# MAX_PREDICTIONS is shared by all columns, and keeps prediction cheaper than fitting.
MAX_PREDICTIONS, MIN_ROWS, MAX_ROWS = 200_000, 1_000, 10_000


@dataclass(frozen=True, eq=False)
class FeaturePermutations:
    columns: tuple[str, ...]
    rows: IntArray  # sorted
    sample_weight: FloatArray | None  # of all rows; donors are drawn in proportion to it

    @classmethod
    def from_sample(cls, columns: Sequence[str], sample: Sample, row_mask: BoolArray) -> Self:
        """Select the rows of `row_mask`, subsampling in favour of the minority class if large."""
        max_rows = min(max(MAX_PREDICTIONS // len(columns), MIN_ROWS), MAX_ROWS)
        selected_rows = np.flatnonzero(row_mask)[
            sample.select_rows(row_mask).subsample_rows(max_rows, seed=0)
        ]
        return cls(tuple(columns), selected_rows, sample.sample_weight)

    def compute_scores(
        self,
        predict: Callable[[Any], FloatArray],
        encoder: FeatureEncoder | PassthroughEncoder,
        terms: Sequence[Term],
        validation_rows: IntArray,
        seed: int,
    ) -> FloatArray:
        """Return one row of scores per permuted column, for `self.rows` in `validation_rows`."""
        rows = self.rows[np.isin(self.rows, validation_rows)]
        if not len(rows):
            return np.empty((len(self.columns), 0))
        probabilities = (
            None
            if self.sample_weight is None
            else self.sample_weight[validation_rows] / self.sample_weight[validation_rows].sum()
        )
        donor_rows = np.random.default_rng(seed).choice(
            validation_rows, len(rows), probabilities is not None, probabilities
        )
        permuted_terms = [
            [index for index, term in enumerate(terms) if name in term] for name in self.columns
        ]
        scores = np.concatenate(
            [
                predict(matrix)
                for matrix in encoder.generate_permuted_matrices(rows, donor_rows, permuted_terms)
            ]
        )
        return scores.reshape(len(permuted_terms), len(rows), *scores.shape[1:])
