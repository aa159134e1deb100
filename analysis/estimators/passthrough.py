"""Unencoded DataFrame input for estimators that do their own preprocessing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

lazy import pandas as pd

from ..arrays import IntArray
from .features import FeatureTable, Term


@dataclass(frozen=True)
class PassthroughEncoder:
    table: FeatureTable  # its columns are pandas arrays
    terms: Sequence[Term]
    names: Sequence[Any]

    @property
    def width(self) -> int:
        return len(self.terms)

    def build_matrix(self, rows: IntArray) -> Any:
        columns = [self.table[name][rows] for [name] in self.terms]
        series = [pd.Series(column, dtype=get_series_dtype(column)) for column in columns]
        return pd.DataFrame(dict(zip(self.names, series, strict=True)))

    def generate_permuted_matrices(
        self, rows: IntArray, donor_rows: IntArray, permuted_terms: Sequence[list[int]]
    ) -> Iterator[Any]:
        """Yield `rows` per entry of `permuted_terms`, with those terms taken from `donor_rows`."""
        original, donor_frame = self.build_matrix(rows), self.build_matrix(donor_rows)
        for terms in permuted_terms:
            permuted = original.copy()
            for term in terms:
                permuted[self.names[term]] = donor_frame[self.names[term]]
            yield permuted


def get_series_dtype(column: Any) -> Any:
    """Return the Series dtype for `column`. Without it, pandas converts object arrays to str."""
    return column.dtype.numpy_dtype if type(column).__name__ == "NumpyExtensionArray" else None
