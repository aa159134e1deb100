"""Reading of segment and protected columns."""

from decimal import Decimal

import numpy as np
import pandas as pd
lazy from babel.numbers import format_decimal

from cutline.io.expressions.resolver import ColumnResolver
from cutline.io.parsers.binning import MAX_BIN_COUNT, bin_values
from cutline.io.parsers.categories import CategoryColumn, factorize_values

from .features import read_feature_values, validate_category_count

MAX_DISTINCT_DATES = 50  # above this, dates are grouped by year


def read_segments(
    columns: ColumnResolver, names: tuple[str, ...], key: str
) -> dict[str, pd.Categorical]:
    """Read each of `names` as a categorical, which is ordered for numbers, dates and bins."""
    resolved_names = (columns.resolve_name(requested_name, key) for requested_name in names)
    return {name: read_segment(columns, name, key) for name in resolved_names}


def read_segment(columns: ColumnResolver, name: str, key: str) -> pd.Categorical:
    values = read_feature_values(columns, name)
    if isinstance(values, CategoryColumn):
        validate_category_count(columns, name, values, key)
        return values.to_pandas()
    if values.dtype.kind == "M" and len(pd.unique(values)) > MAX_DISTINCT_DATES:
        values = pd.DatetimeIndex(values).year.to_numpy(float)
    if values.dtype.kind == "M" or len(pd.unique(values[np.isfinite(values)])) <= MAX_BIN_COUNT:
        return factorize_values(values).to_pandas().as_ordered()
    report = columns.table.settings.report

    def format_bin_edge(edge: Decimal) -> str:
        return format_decimal(
            edge,
            locale=report.locale or report.language,
            decimal_quantization=False,
            group_separator=abs(edge) >= 10_000,  # no separator in years
        )

    return bin_values(np.asarray(values, float), format_bin_edge)


def resolve_protected_columns(columns: ColumnResolver) -> list[str]:
    """Return data.protected, its dependencies, and every column derived from either: an age band is
    protected only if the age is.
    """
    declared = [
        columns.resolve_name(requested_name, "data.protected")
        for requested_name in columns.table.settings.data.protected
    ]
    protected = {*declared, *columns.resolve_dependencies(tuple(declared))}
    return [
        name for name in columns.names if protected & set(columns.resolve_dependencies((name,)))
    ]
