"""Detection of duplicate rows in a table without identifiers."""

import numpy as np
import pandas as pd

from cutline.analysis.arrays import BoolArray, IntArray, Split
from cutline.schemas import Check

MIN_DUPLICATE_SETS = 30


def group_duplicate_rows(
    features: pd.DataFrame, labels: BoolArray, splits: IntArray | None
) -> tuple[IntArray | None, list[Check]]:
    """Return group ids that keep duplicates in one split, so that no test row repeats a training
    row, and the warnings.

    Coincidental matches, which form large sets or have mixed `labels`, are not grouped.
    """
    codes = pd.factorize(pd.util.hash_pandas_object(features, index=False).to_numpy())[0]
    set_sizes, positive_counts = np.bincount(codes), np.bincount(codes, labels)
    mixed_set_count = np.count_nonzero((positive_counts > 0) & (positive_counts < set_sizes))
    if not (count := len(codes) - len(set_sizes) - int(mixed_set_count)):
        return None, []
    duplicate_set_count = np.count_nonzero(set_sizes > 1)
    if (
        duplicate_set_count < MIN_DUPLICATE_SETS
        or mixed_set_count > 0.02 * duplicate_set_count
        or not 0.1 < len(set_sizes) / len(codes) < 0.99
    ):
        return None, [Check("identical_rows", {"count": count})]
    if splits is None:
        return codes, [Check("copies_kept_together", {"count": count})]
    test_counts = np.bincount(codes, splits == Split.TEST)
    if leaked_count := int(test_counts[test_counts < set_sizes].sum()):
        return codes, [Check("copies_in_test", {"count": leaked_count}, serious=True)]
    return codes, [Check("copies_kept_together", {"count": count})]
