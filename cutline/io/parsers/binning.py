"""Quantile binning with round edges, such as ages 30–39."""

from collections.abc import Callable
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd

from cutline.analysis.arrays import FloatArray

MAX_BIN_COUNT = 6  # a column with at most this many distinct values is not binned
QUINTILES = (0.2, 0.4, 0.6, 0.8)
QUANTILE_TOLERANCE = 0.08  # maximum quantile shift that rounding an edge may cause
MIN_COARSE_EDGE = 15  # on a wide scale, an edge from this value up is a multiple of COARSE_STEP
COARSE_STEP = 5


def bin_values(values: FloatArray, format_edge: Callable[[Decimal], str]) -> pd.Categorical:
    """Return the ordered bin of each of `values`, labeled with `format_edge`. The outer bins are
    unbounded, so that no label discloses an individual value.
    """
    sorted_values = np.sort(values[np.isfinite(values)])
    edges = sorted({find_bin_edge(sorted_values, quantile) for quantile in QUINTILES})
    # Merge each empty bin into the preceding one.
    edges = list({np.searchsorted(sorted_values, float(edge)): edge for edge in edges}.values())
    is_integer = bool((sorted_values == sorted_values.round()).all())
    dash = " – " if edges[0] < 0 else "–"
    spans = (dict.fromkeys((low, high - is_integer)) for low, high in pairwise(edges))
    inner_labels = (dash.join(map(format_edge, span)) for span in spans)
    names = [f"< {format_edge(edges[0])}", *inner_labels, f"≥ {format_edge(edges[-1])}"]
    codes = np.searchsorted(np.array(edges, float), values, side="right")
    return pd.Categorical.from_codes(
        np.where(np.isnan(values), -1, codes), pd.Index(names, dtype="str"), ordered=True
    )


def find_bin_edge(sorted_values: FloatArray, quantile: float) -> Decimal:
    """Return a round number near the `quantile` of `sorted_values`."""
    low, high = (
        sorted_values[int(len(sorted_values) * (quantile + offset))]
        for offset in (-QUANTILE_TOLERANCE, QUANTILE_TOLERANCE)
    )
    if low == high:  # a point mass, such as zero: put the edge adjacent to it
        above, below = sorted_values[sorted_values > low], sorted_values[sorted_values < low]
        low, high = (low, above[len(above) // 10]) if len(above) else (below[-1], low)
        return find_roundest_number(Decimal(str(low)), Decimal(str(high)))
    edge = find_roundest_number(Decimal(str(low)), Decimal(str(high)))
    coarse_edge = Decimal(COARSE_STEP * round(edge / COARSE_STEP))
    # On a wide scale such as age, an edge of 33 next to one of 35 would give a two-year bin.
    is_wide = sorted_values[-1] - sorted_values[0] >= 4 * COARSE_STEP
    is_interior = sorted_values[0] < float(coarse_edge) <= sorted_values[-1]
    return coarse_edge if edge >= MIN_COARSE_EDGE and is_wide and is_interior else edge


def find_roundest_number(low: Decimal, high: Decimal) -> Decimal:
    """Return the roundest number in the interval (`low`, `high`]."""
    exponent = max(abs(low), abs(high)).adjusted() + 1
    while True:
        for step in (Decimal(size).scaleb(exponent - 1) for size in (10, 5)):
            candidate = (high / step).to_integral_value("ROUND_FLOOR") * step
            if candidate > low:
                return candidate + 0  # normalizes -0 to 0
        exponent -= 1
