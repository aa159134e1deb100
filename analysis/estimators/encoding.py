"""Imputation, scaling and one-hot encoding, fitted on training rows only.

The output equals that of scikit-learn's SimpleImputer, StandardScaler and OneHotEncoder. Category
codes avoid parsing the same strings on every fit.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from ..arrays import BoolArray, FloatArray, IntArray
from .features import CategoryCodes, DatePart, FeatureTable, Product, Term, Trend, expand_term

MAX_CATEGORIES = 100  # per feature; the rarest categories are pooled in the last column
MAX_DENSE_CELLS = 2**27  # 1 GiB
BATCH_ROWS = 4_096  # small enough to transpose within the CPU cache
PERMUTATION_BATCH_CELLS = 2**20
SPLINE_SEGMENTS = 5


@dataclass(frozen=True)
class ScaledColumn:
    """An imputed and standardised numeric column."""

    values: FloatArray | BoolArray | Product
    fill_value: float
    mean: float
    scale: float
    term_index: int = 0
    bounds: tuple[float, float] | None = None  # to which `values` were clipped
    is_missing_indicator: bool = False

    def transform_rows(self, rows: IntArray) -> FloatArray:
        values: FloatArray = np.asarray(self.values[rows], float)
        values[np.isnan(values)] = self.fill_value
        values -= self.mean
        values /= self.scale
        return values


@dataclass(frozen=True)
class OneHotBlock:
    """The one-hot columns of a categorical feature. At most one is nonzero in each row."""

    codes: IntArray
    column_indices: IntArray  # by code, with missing last; -1 for no column
    multiplier: ScaledColumn | None
    term_index: int
    date_part: DatePart | None = None

    @property
    def width(self) -> int:
        return int(self.column_indices.max()) + 1


@dataclass(frozen=True)
class FeatureEncoder:
    numeric_columns: Sequence[ScaledColumn]
    one_hot_blocks: Sequence[OneHotBlock]
    sparse: bool

    @property
    def width(self) -> int:
        return len(self.numeric_columns) + sum(block.width for block in self.one_hot_blocks)

    def generate_permuted_matrices(
        self, rows: IntArray, donor_rows: IntArray, permuted_terms: Sequence[list[int]]
    ) -> Iterator[FloatArray]:
        """Yield a copy of `rows` per entry of `permuted_terms`, with those terms taken from
        `donor_rows`. Copies are stacked in batches to amortise the overhead of prediction.
        """
        term_indices = [number.term_index for number in self.numeric_columns]
        term_indices += [
            block.term_index for block in self.one_hot_blocks for _ in range(block.width)
        ]
        original, donor_matrix = map(replace(self, sparse=False).build_matrix, (rows, donor_rows))
        batch_size = PERMUTATION_BATCH_CELLS // max(original.size, 1) + 1
        for start in range(0, len(permuted_terms), batch_size):
            is_permuted = np.array(
                [
                    np.isin(term_indices, terms)
                    for terms in permuted_terms[start : start + batch_size]
                ]
            )
            yield np.where(is_permuted[:, None], donor_matrix, original).reshape(-1, self.width)

    def build_matrix(self, rows: IntArray, dtype: type = np.float64) -> Any:
        numeric_count, block_count, width = (
            len(self.numeric_columns),
            len(self.one_hot_blocks),
            self.width,
        )
        values: Any = np.zeros(
            (len(rows), numeric_count + block_count if self.sparse else width), dtype
        )
        column_indices = np.empty(
            (len(rows), numeric_count + block_count if self.sparse else 0), np.int32
        )
        for start in range(0, len(rows), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            if numeric_count:
                values[batch, :numeric_count] = np.array(
                    [n.transform_rows(rows[batch]) for n in self.numeric_columns]
                ).T
            if self.sparse:
                column_indices[batch, :numeric_count] = np.arange(numeric_count)
            cells, starts = values[batch].reshape(-1), np.arange(len(values[batch])) * width
            for block, (active_columns, active_values) in enumerate(
                self.compute_one_hot_entries(rows[batch]), start=numeric_count
            ):
                if self.sparse:
                    column_indices[batch, block], values[batch, block] = (
                        active_columns,
                        active_values,
                    )
                else:
                    cells[starts + active_columns] = active_values
        if not self.sparse:
            return values
        row_pointers = np.arange(len(rows) + 1, dtype=np.int32 if values.size < 2**31 else np.int64)
        return csr_array(
            (values.ravel(), column_indices.ravel(), row_pointers * values.shape[1]),
            (len(rows), width),
        )

    def compute_one_hot_entries(self, rows: IntArray) -> list[tuple[Any, FloatArray]]:
        """Return each block's column index and value per row. The value is 0 if none is active."""
        entries: list[tuple[Any, Any]] = []
        offset = len(self.numeric_columns)
        for block in self.one_hot_blocks:
            column_indices = block.column_indices[block.codes[rows]]
            values = (column_indices >= 0) * (
                block.multiplier.transform_rows(rows) if block.multiplier else 1.0
            )
            entries.append((np.maximum(column_indices, 0) + offset, values))
            offset += block.width
        return entries


def fit_encoder(
    table: FeatureTable,
    terms: Sequence[Term],
    rows: IntArray,
    *,
    min_sparse_cells: int | None,
    use_splines: bool = False,
) -> FeatureEncoder:
    """Fit an encoder on `rows`. Its column order is numeric features, their missing indicators,
    categorical features, and their missing indicators.

    A mostly-zero matrix of at least `min_sparse_cells` cells is sparse. If that is None, rare
    categories are pooled until the dense matrix fits in memory.
    """
    numbers: list[ScaledColumn] = []
    indicators: dict[Hashable, tuple[ScaledColumn, int]] = {}  # with the count of its copies
    merges_indicators = is_memory_bound(terms, len(rows))
    categorical_columns: list[tuple[CategoryCodes, IntArray, int]] = []
    for term_index, column in (
        (index, c) for index, names in enumerate(terms) for c in expand_term(table, names)
    ):
        if isinstance(column, CategoryCodes):
            shifted = column.codes[rows].astype(np.intp) + 1
            counts: IntArray = np.bincount(shifted, minlength=int(column.codes.max()) + 2)
            categorical_columns.append((column, np.roll(counts, -1), term_index))
            continue
        bounds = None
        if isinstance(column, Trend):
            # Inference dates follow the training range, so extrapolation would shift every score.
            train_days = column.days[rows]
            bounds = float(np.fmin.reduce(train_days)), float(np.fmax.reduce(train_days))
            column = Product([np.clip(column.days, *bounds)])
        values = column[:]
        train_values = values[rows]
        is_missing = np.isnan(train_values)
        if is_missing.any():
            indicator = replace(
                fit_scaler(np.isnan(values), is_missing.astype(float)),
                term_index=term_index,
                is_missing_indicator=True,
            )
            key = np.packbits(is_missing).tobytes() if merges_indicators else term_index
            first, count = indicators.get(key, (indicator, 0))
            indicators[key] = first, count + 1
        if not is_missing.all():
            numbers.append(
                replace(
                    fit_scaler(values, train_values),
                    values=column,
                    term_index=term_index,
                    bounds=bounds,
                )
            )
        if use_splines and not is_missing.all():
            numbers += [
                replace(basis_column, term_index=term_index)
                for basis_column in build_spline_basis(values, train_values)
            ]
    # Under an L2 penalty, equal columns are equivalent to one that is larger by their count's root.
    numbers += [replace(each, scale=each.scale / count**0.5) for each, count in indicators.values()]

    sizes = np.array(
        [np.count_nonzero(counts[:-1]) for _, counts, _ in categorical_columns], np.intp
    )
    max_categories = MAX_CATEGORIES
    if min_sparse_cells is None:
        max_width = MAX_DENSE_CELLS // len(rows) - len(numbers)
        while max_categories > 8 and np.minimum(sizes, max_categories).sum() > max_width:
            max_categories -= 1
    blocks = [
        fit_one_hot_block(column, counts, rows, max_categories, term_index)
        for column, counts, term_index in categorical_columns
    ]
    for column, counts, term_index in categorical_columns:
        if counts[-1] and column.multiplier is None:
            column_indices = np.append(np.full(len(counts) - 1, -1), 0)
            blocks.append(
                OneHotBlock(column.codes, column_indices, None, term_index, column.date_part)
            )
    blocks = [block for block in blocks if block.width]

    width = len(numbers) + sum(block.width for block in blocks)
    is_mostly_zero = width > 2.5 * (len(numbers) + len(blocks))
    is_large = min_sparse_cells is not None and width * len(rows) >= min_sparse_cells
    return FeatureEncoder(numbers, blocks, sparse=is_mostly_zero and is_large)


def is_memory_bound(terms: Sequence[Term], row_count: int) -> bool:
    """Return whether the interaction columns would use too much memory at full precision."""
    return sum(len(term) > 1 for term in terms) * row_count > MAX_DENSE_CELLS // 2


def build_spline_basis(values: FloatArray, train_values: FloatArray) -> list[ScaledColumn]:
    """Return a linear spline basis of `values`, with knots at quantiles of `train_values`."""
    knots = np.unique(np.nanquantile(train_values, np.linspace(0.01, 0.99, SPLINE_SEGMENTS + 1)))
    segments = pairwise(knots.tolist()) if len(knots) > 2 else ()
    return [
        replace(fit_scaler(values.clip(*bounds), train_values.clip(*bounds)), bounds=bounds)
        for bounds in segments
    ]


def fit_scaler(values: FloatArray | BoolArray, train_values: FloatArray) -> ScaledColumn:
    is_missing = np.isnan(train_values)
    fill_value = 0.0
    if np.isnan(values).any() and not is_missing.all():  # the median dominates the run time
        fill_value = float(np.median(train_values[~is_missing]))
    train_values = (
        np.where(is_missing, fill_value, train_values) if is_missing.any() else train_values
    )
    is_constant = train_values.min() == train_values.max()
    return ScaledColumn(
        values,
        fill_value,
        float(train_values.mean()),
        1.0 if is_constant else float(train_values.std()) or 1.0,
    )


def fit_one_hot_block(
    column: CategoryCodes, counts: IntArray, rows: IntArray, max_categories: int, term_index: int
) -> OneHotBlock:
    """Map category codes to columns. Missing maps to the mode, and an unseen code to none."""
    column_indices = np.full(len(counts), -1)
    frequent_codes = np.flatnonzero(counts[:-1])
    if len(frequent_codes) > max_categories:
        column_indices[frequent_codes] = max_categories - 1
        frequent_codes = np.sort(
            frequent_codes[np.argsort(-counts[frequent_codes], kind="stable")[: max_categories - 1]]
        )
    column_indices[frequent_codes] = np.arange(len(frequent_codes))
    if len(frequent_codes):
        column_indices[-1] = column_indices[np.argmax(counts[:-1])]
    multiplier = (
        None
        if column.multiplier is None
        else fit_scaler(column.multiplier, column.multiplier[rows])
    )
    return OneHotBlock(column.codes, column_indices, multiplier, term_index, column.date_part)
