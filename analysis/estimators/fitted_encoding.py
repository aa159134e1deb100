"""A fitted encoder as plain data, which encodes new rows without the training table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
lazy import pandas as pd

from ..arrays import FloatArray, IntArray
from .encoding import FeatureEncoder, OneHotBlock, ScaledColumn
from .features import DatePart, FeatureTable, Product, Term, extract_date_part, extract_days


@dataclass(frozen=True)
class NumericFeature:
    """One matrix column, `(x - mean) / scale`.

    `x` is the product of the term's numeric factors or, for a date, whole hours since 1970 divided
    by 24. It is clipped to `bounds`, and is `fill_value` if missing. If `is_missing_indicator`,
    `x` is instead 1 for a missing value and 0 otherwise.
    """

    term_index: int
    fill_value: float
    mean: float
    scale: float
    bounds: tuple[float, float] | None = None  # of a spline segment, or of the training dates
    is_missing_indicator: bool = False

    def bind_table(self, table: FeatureTable, term: Term) -> ScaledColumn:
        columns = [table[name] for name in term]
        if columns[0].dtype.kind == "M":
            values: FloatArray = extract_days(columns[0])
        else:
            values = Product([column for column in columns if column.dtype.kind == "f"])[:]
        if self.is_missing_indicator:
            values = np.isnan(values).astype(float)
        elif self.bounds:
            values = values.clip(*self.bounds)
        return ScaledColumn(values, self.fill_value, self.mean, self.scale, self.term_index)


@dataclass(frozen=True, eq=False)
class OneHotFeature:
    """`width` matrix columns, of which at most one is nonzero: 1, or the value of `multiplier`.

    Column indices are relative to the block, and -1 selects no column.
    """

    term_index: int
    levels: IntArray  # per level, the code of each categorical factor, or the value of `date_part`
    column_indices: IntArray  # per level
    missing_index: int  # if any categorical factor is missing
    unseen_index: int  # for a combination that is not in `levels`
    width: int
    means: FloatArray  # of each column, on the training rows
    date_part: DatePart | None = None
    multiplier: NumericFeature | None = None

    def bind_table(self, table: FeatureTable, term: Term) -> OneHotBlock:
        factors = list_category_factors(table, term, self.date_part)
        if len(factors) == 1:
            codes = pd.Index(self.levels[:, 0]).get_indexer(pd.Index(factors[0]))
        else:
            levels = pd.MultiIndex.from_arrays(list(self.levels.T))
            codes = levels.get_indexer(pd.MultiIndex.from_arrays(factors))
        codes = np.where(codes < 0, len(self.levels), codes)
        codes[np.min(factors, axis=0) < 0] = -1
        # The entry before `missing_index` is never selected: it preserves the block's width.
        indices = [*self.column_indices, self.unseen_index, self.width - 1, self.missing_index]
        multiplier = self.multiplier.bind_table(table, term) if self.multiplier else None
        return OneHotBlock(codes, np.array(indices), multiplier, self.term_index)


@dataclass(frozen=True, eq=False)
class FittedEncoding:
    """The matrix columns of a model: `numeric_features`, then each of `one_hot_features`."""

    numeric_features: tuple[NumericFeature, ...]
    one_hot_features: tuple[OneHotFeature, ...]
    sparse: bool = False

    @property
    def term_indices(self) -> IntArray:
        """The term of each matrix column."""
        indices = [feature.term_index for feature in self.numeric_features]
        indices += [item.term_index for item in self.one_hot_features for _ in range(item.width)]
        return np.array(indices, np.intp)

    @property
    def column_means(self) -> FloatArray:
        """The training mean of each matrix column."""
        one_hot_means = (feature.means for feature in self.one_hot_features)
        return np.concatenate([np.zeros(len(self.numeric_features)), *one_hot_means])

    def bind_table(self, table: FeatureTable, terms: Sequence[Term]) -> FeatureEncoder:
        """Return the encoder of `table`, whose category codes extend those of the training data."""
        return FeatureEncoder(
            [item.bind_table(table, terms[item.term_index]) for item in self.numeric_features],
            [item.bind_table(table, terms[item.term_index]) for item in self.one_hot_features],
            self.sparse,
        )


def extract_encoding(
    encoder: FeatureEncoder, table: FeatureTable, terms: Sequence[Term], train_rows: IntArray
) -> FittedEncoding:
    """Return the parameters of `encoder`, which was fitted on `train_rows` of `table`."""

    def extract_numeric(column: ScaledColumn) -> NumericFeature:
        is_indicator = column.is_missing_indicator
        # `fit_scaler` skips the median of a complete column, but new rows may be incomplete.
        values = np.asarray(column.values[train_rows], float)
        values = values[:0] if is_indicator else values[~np.isnan(values)]
        median = float(np.median(values)) if len(values) else 0.0
        return NumericFeature(
            column.term_index, median, column.mean, column.scale, column.bounds, is_indicator
        )

    def extract_one_hot(block: OneHotBlock) -> OneHotFeature:
        factors = list_category_factors(table, terms[block.term_index], block.date_part)
        row_by_code = np.zeros(len(block.column_indices), np.intp)
        row_by_code[block.codes[train_rows]] = train_rows
        codes = np.flatnonzero(block.column_indices[:-1] >= 0)
        multiplier = block.multiplier and replace(block.multiplier, term_index=block.term_index)
        values = multiplier.transform_rows(train_rows) if multiplier else None
        totals = np.bincount(
            block.column_indices[block.codes[train_rows]] + 1, values, block.width + 1
        )
        return OneHotFeature(
            term_index=block.term_index,
            levels=np.column_stack([factor[row_by_code[codes]] for factor in factors]).astype(int),
            column_indices=block.column_indices[codes],
            missing_index=int(block.column_indices[-1]),
            unseen_index=-1,
            width=block.width,
            means=totals[1:] / len(train_rows),
            date_part=block.date_part,
            multiplier=extract_numeric(multiplier) if multiplier else None,
        )

    return FittedEncoding(
        tuple(map(extract_numeric, encoder.numeric_columns)),
        tuple(map(extract_one_hot, encoder.one_hot_blocks)),
        encoder.sparse,
    )


def list_category_factors(
    table: FeatureTable, term: Term, date_part: DatePart | None
) -> list[IntArray]:
    if date_part:
        return [extract_date_part(table[term[0]], date_part)]
    return [table[name] for name in term if table[name].dtype.kind == "i"]
