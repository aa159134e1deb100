"""Extra predictions of each fold's uplift learners, for feature importance and the simple rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..estimators.encoding import FeatureEncoder
from ..estimators.features import Term
from ..estimators.permutation import MAX_PREDICTIONS, MIN_ROWS, FeaturePermutations

MAX_SHARED_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class ProbeEffects:
    """Centered effects, with the learners on the last axis."""

    permuted: FloatArray  # by permuted column, for the fold's rows among `permutations.rows`
    shared: FloatArray  # for `shared_rows`


@dataclass(frozen=True, eq=False)
class UpliftProbe:
    """Every fold predicts `shared_rows`, its training rows included. The other folds' out-of-fold
    scores would carry this fold's outcomes into its rule."""

    permutations: FeaturePermutations
    shared_rows: IntArray

    @classmethod
    def from_mask(cls, columns: Sequence[str], row_mask: BoolArray) -> Self:
        """Sample the rows of `row_mask` uniformly. AIPW scores are noisy, so the permutations get
        as many rows as MAX_PREDICTIONS allows."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(row_mask))
        permuted_rows = np.sort(rows[: max(MAX_PREDICTIONS // len(columns), MIN_ROWS)])
        permutations = FeaturePermutations(tuple(columns), permuted_rows, None)
        return cls(permutations, np.sort(rows[:MAX_SHARED_ROWS]))

    def compute_effects(
        self,
        predict: Callable[[FloatArray], FloatArray],
        encoder: FeatureEncoder,
        terms: Sequence[Term],
        validation_rows: IntArray,
        seed: int,
    ) -> ProbeEffects:
        return ProbeEffects(
            self.permutations.compute_scores(predict, encoder, terms, validation_rows, seed),
            predict(encoder.build_matrix(self.shared_rows)),
        )
