"""The dtypes and marginal distributions of a custom model's input columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cutline.analysis.arrays import FloatArray
from cutline.analysis.estimators.passthrough import get_series_dtype

QUANTILE_COUNT = 64
MIN_VALUE_COUNT = 5  # rarer text could identify a training row


@dataclass(frozen=True, eq=False)
class RawSchema:
    """What a `RawTable` of inference data requires of the training table."""

    input_columns: tuple[str, ...]
    used_columns: tuple[str, ...]
    is_positive_first: bool
    quantiles: pd.DataFrame  # each column is ordered independently, so a row is no training row

    def get_raw_column(self, name: str) -> Any:
        return self.quantiles[name].array

    def compute_quantiles(self, name: str, levels: FloatArray) -> Any:
        return self.get_raw_column(name)[(levels * len(self.quantiles)).astype(np.intp)]


def summarize_raw_column(values: Any, *, is_constant: bool = False) -> pd.Series[Any]:
    """Return QUANTILE_COUNT values that represent `values`, with the same dtype. If `is_constant`,
    `values` repeats the one value that the model was trained on.
    """
    series = pd.Series(values, dtype=get_series_dtype(values))
    observed = series if series.isna().all() else series.dropna()
    if is_constant or series.dtype.kind in "biufmM":
        observed = observed if is_constant else observed.sort_values()
    else:
        codes = pd.factorize(observed.astype(str), sort=True, use_na_sentinel=False)[0]
        order = np.argsort(codes, kind="stable")
        if len(frequent_rows := order[np.bincount(codes)[codes[order]] >= MIN_VALUE_COUNT]):
            observed = observed.iloc[frequent_rows]
        elif isinstance(observed.iloc[0], str) and series.dtype != "category":
            observed = pd.Series([""], dtype=series.dtype)
    rows = (2 * np.arange(QUANTILE_COUNT) + 1) * len(observed) // (2 * QUANTILE_COUNT)
    return observed.iloc[rows].reset_index(drop=True)
