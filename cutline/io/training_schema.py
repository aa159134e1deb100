"""What reading inference data requires of the training table. It holds no training row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .parsers.categories import CategoryColumn
from .table.type_inference import ColumnValues

QUANTILE_COUNTS = frozendict(number=64, date=512)  # dates must also represent each weekday
EXTREME_VALUE_COUNT = 4  # at each end; sentinel detection needs the range without the extremes


@dataclass(frozen=True, eq=False)
class ColumnSchema:
    """The type and marginal distribution of a training column."""

    kind: Literal["number", "date", "category"]
    missing_share: float
    quantiles: NDArray[Any]  # at evenly spaced levels; of the codes, for a category
    extremes: NDArray[Any]  # the lowest and highest distinct numbers
    categories: tuple[str, ...] = ()  # by code; only for a feature

    def compute_quantiles(self, levels: NDArray[np.float64]) -> NDArray[Any]:
        """Return the values at `levels` in [0, 1). The top `missing_share` of them is missing."""
        missing_value = {"number": np.nan, "date": np.datetime64("NaT", "us"), "category": -1}
        values = np.append(self.quantiles, np.array(missing_value[self.kind], self.quantiles.dtype))
        indices = levels / max(1 - self.missing_share, 1e-9) * len(self.quantiles)
        return np.asarray(values[np.minimum(indices, len(self.quantiles)).astype(np.intp)])


@dataclass(frozen=True, eq=False)
class TrainingSchema:
    features: Mapping[str, ColumnSchema]
    columns: Mapping[str, ColumnSchema]  # the stored columns that features and expressions read
    row_count: int
    id_column: str | None
    group_column: str | None
    label_values: tuple[tuple[str, ...], tuple[str, ...]] | None  # positive, then negative
    protected_columns: tuple[str, ...]
    requires_history: bool  # whether number_in_group() counts the training rows


def summarize_column(values: ColumnValues | pd.Series[Any]) -> ColumnSchema:
    """Return the schema of `values`. Category names are kept only for a feature's Series."""
    if isinstance(values, CategoryColumn):
        return ColumnSchema("category", float(np.mean(values.codes < 0)), np.empty(0), np.empty(0))
    categories: tuple[str, ...] = ()
    kind: Literal["number", "date", "category"]
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype):
        kind, categories, codes = "category", tuple(values.cat.categories), values.cat.codes
        observed = np.sort(codes[codes >= 0].to_numpy(np.int32))
    else:
        kind, array = "date" if values.dtype.kind == "M" else "number", np.asarray(values)
        observed = np.sort(array[np.isfinite(array)])
    count = QUANTILE_COUNTS["date" if kind == "date" else "number"] if len(observed) else 0
    quantiles = observed[(2 * np.arange(count) + 1) * len(observed) // max(2 * count, 1)]
    distinct = np.empty(0)
    if kind == "number" and count:
        distinct = observed[np.append(True, observed[1:] != observed[:-1])]
    extremes = np.union1d(distinct[:EXTREME_VALUE_COUNT], distinct[-EXTREME_VALUE_COUNT:])
    return ColumnSchema(kind, 1 - len(observed) / len(values), quantiles, extremes, categories)
