"""The `number_in_group()` function: each row's chronological position within its group."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.analysis.arrays import FloatArray
from cutline.io.parsers.categories import CategoryColumn

type GroupEvents = tuple[CategoryColumn, FloatArray]  # each row's group and timestamp


def compute_number_in_group(
    events: GroupEvents, earlier_events: GroupEvents | None = None
) -> FloatArray:
    """Return 1 plus the count of each event's strictly earlier events in its group, regardless of
    row order.

    `earlier_events` count too. One that is also in `events` counts once.
    """
    groups, timestamps = events
    is_missing = np.isnan(timestamps) | (groups.codes < 0)
    codes, row_count = groups.codes.astype(np.int64), len(timestamps)
    if earlier_events:
        earlier_groups, earlier_timestamps = earlier_events
        group_indices = pc.index_in(earlier_groups.keys, groups.keys.cast(pa.string()))
        code_map = np.append(group_indices.fill_null(-1).to_numpy(), [-1])
        codes = np.append(codes, code_map[earlier_groups.codes])
        timestamps = np.append(timestamps, earlier_timestamps)
    unique_timestamps, ranks = np.unique(timestamps, return_inverse=True)
    group_offsets = codes * len(unique_timestamps)
    event_keys, earlier_keys = np.split(group_offsets + ranks, [row_count])
    sorted_keys = np.sort(np.append(earlier_keys, event_keys[~np.isin(event_keys, earlier_keys)]))
    numbers = (
        np.searchsorted(sorted_keys, event_keys)
        - np.searchsorted(sorted_keys, group_offsets[:row_count])
        + 1
    )
    return np.where(is_missing, np.nan, numbers)
