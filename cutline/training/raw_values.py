"""Columns in their original dtypes, for estimators that do their own encoding."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
lazy import joblib

from cutline.errors import InputError
from cutline.io.column_names import match_names
from cutline.io.dataset import Dataset
from cutline.io.parsers.categories import CategoryColumn
from cutline.io.parsers.cells import STORED_NUMBER_MARKER, cast_to_text
from cutline.localization import get_text

from .fingerprints import compute_digest


def get_raw_name(dataset: Dataset, name: str) -> Any:
    """Return the unnormalised name of column `name` in the user's DataFrame."""
    series = dataset.columns.table.grid.series.get(name)
    return name if series is None else series.name


def read_raw_values(dataset: Dataset, name: str, reference: Any = None) -> Any:
    """Return column `name` as a pandas array: a DataFrame's column as is, or a file's as numbers,
    dates, booleans or strings. Inference data follows the dtype of the `reference` column.
    """
    columns, table = dataset.columns, dataset.columns.table
    if not (matching_names := match_names(name, columns.names)):
        raise InputError(
            t'{table.name} has no column "{name}", which the model needs. Add it, even if some of '
            t"its cells are blank."
        )
    name = name if name in matching_names else matching_names[0]
    if (series := table.grid.series.get(name)) is not None:
        series = series if table.row_mask is None else series[table.row_mask]
        if codes := table.settings.data.missing:
            series = series.mask(series.isin(codes))
    elif reference is not None and pd.api.types.is_bool_dtype(reference.dtype):
        series = pd.Series(columns.read_numbers(name, get_text(t"the model")))
    elif reference is not None and is_text_array(reference) and name not in columns.derived:
        series = read_text_column(dataset, name)
    elif isinstance(values := columns.read_values(name), CategoryColumn):
        derived = name in columns.derived
        series = (
            pd.Series(values.to_pandas(), dtype="str")
            if derived
            else read_text_column(dataset, name)
        )
    else:
        series = pd.Series(values)
        if values.dtype.kind == "f" and ((series % 1 == 0) & (series.abs() < 2**53)).all():
            series = series.astype(np.int64)
    may_be_flags = reference is None or infer_dtype(np.asarray(reference)) in (
        "boolean",
        "floating",
    )
    if may_be_flags and name not in table.grid.series:
        series = parse_boolean_strings(series)
    if reference is not None and isinstance(reference.dtype, pd.CategoricalDtype):
        series = (
            series.astype(object).where(series.isin(reference.categories)).astype(reference.dtype)
        )
    return series.array


def read_text_column(dataset: Dataset, name: str) -> pd.Series[Any]:
    table = dataset.columns.table
    text = pd.Series(cast_to_text(table.get_cells(name)).to_pandas(), dtype="str").str.replace(
        STORED_NUMBER_MARKER, ""
    )
    return text.where(table.read_categories(name).drop_categories().codes >= 0)


def is_text_array(values: Any) -> bool:
    """Return whether `values` has a string dtype, or object dtype with strings or booleans."""
    if pd.api.types.is_string_dtype(values.dtype):
        return True
    is_plain = isinstance(values, pd.arrays.NumpyExtensionArray) and values.dtype.kind == "O"
    return is_plain and infer_dtype(np.asarray(values)) in ("string", "boolean")


def parse_boolean_strings(series: pd.Series[Any]) -> pd.Series[Any]:
    """Convert `series` to booleans if it holds only "true" and "false", as pandas does on read."""
    spellings = {str(word).lower(): word for word in series.dropna().unique()[:3]}
    if (
        not spellings
        or not spellings.keys() <= {"true", "false"}
        or len(spellings) < series.nunique()
    ):
        return series
    return series.astype(object).map({word: key == "true" for key, word in spellings.items()})


def convert_to_categorical(values: Any) -> Any:
    """Convert strings to a categorical, and booleans, which XGBoost rejects as one, to floats."""
    categories = pd.Categorical(values)
    if infer_dtype(categories.categories) == "boolean":
        return pd.Series(values).astype(float).array
    return categories


def create_constant_column(values: Any, row_count: int) -> Any:
    """Return the first non-missing element of `values` repeated `row_count` times."""
    return values[np.full(row_count, np.argmin(pd.isna(values)))]


def compute_raw_digest(values: Any) -> str:
    series = pd.Series(values, dtype=object if pd.api.types.is_object_dtype(values) else None)
    if series.dtype == object:  # pandas would hash 1 and "1" alike
        return str(joblib.hash(series.tolist(), "sha1"))
    categories = series.cat.categories.tolist() if hasattr(series, "cat") else None
    hashes = pd.util.hash_pandas_object(series, index=False).to_numpy()
    return compute_digest(repr(series.dtype), repr(categories), hashes)
