"""Parsing of cells that contain a two-class probability vector, as Spark writes."""

from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from cutline.analysis.arrays import BoolArray, FloatArray

from .categories import FALSE_VALUES, TRUE_VALUES, fold_values, parse_categories
from .cells import Cells, is_text, replace_null_tokens, to_bool_array, to_float_array

PROBABILITY_PATTERN = r"\d+\.?\d*(?:[eE][-+]?\d+)?"
# As in [0.2,0.8], [0.2 0.8], DenseVector([0.2, 0.8]), {0: 0.2, 1: 0.8} and Spark's own struct.
PAIR_PATTERN = (
    rf"[\[({{]\s*(?:(?P<first_key>[^:,]+):\s*)?(?P<first>{PROBABILITY_PATTERN})[,;\s]+"
    rf"(?:(?P<second_key>[^:,]+):\s*)?(?P<second>{PROBABILITY_PATTERN})\s*[\])}}]+$"
)
SUM_TOLERANCE = 0.011  # rounding error allowed in the sum of two probabilities with two decimals


def parse_class_probabilities(
    cells: Cells, positive: Collection[str] = (), *, of_negative: bool = False
) -> FloatArray | None:
    """Return one probability from each pair: the second or, if the pair has keys, that of the
    `positive` class (the other class if `of_negative`). Return None unless every non-null cell is a
    pair that sums to 1 and whose keys, if any, identify the positive class.
    """
    if (
        not is_text(cells)
        or not to_bool_array(pc.match_substring_regex(cells[:64], PAIR_PATTERN)).any()
    ):
        return None
    pairs = pc.extract_regex(text := replace_null_tokens(cells), PAIR_PATTERN)
    first, second = (to_float_array(pc.struct_field(pairs, part)) for part in ("first", "second"))
    is_valid = np.abs(first + second - 1) <= SUM_TOLERANCE
    keys = [pc.struct_field(pairs, part) for part in ("first_key", "second_key")]
    has_keys = to_bool_array(pc.not_equal(keys[0], "")) | to_bool_array(pc.not_equal(keys[1], ""))
    if has_keys.any():
        is_first, is_second = match_positive_keys(keys, positive)
        is_valid &= is_first != is_second
        second = np.where(is_first != of_negative, first, second)
    return second if (is_valid | to_bool_array(text.is_null())).all() else None


def match_positive_keys(keys: list[Cells], positive: Collection[str]) -> list[BoolArray]:
    """Return, for each array in `keys`, a mask of the cells that name the positive class."""
    columns = [parse_categories(pc.utf8_trim(cells, "\"' ")) for cells in keys]
    names = {name for column in columns for name in column.keys.to_pylist()}
    expected = set(fold_values(positive))
    if not names & expected:
        is_inverted = bool(expected) and expected <= FALSE_VALUES
        # A prefix that both keys share, as in p0 and p1, is not part of the class.
        prefixes = {name.rstrip("01") for name in names}
        prefix = prefixes.pop() if len(prefixes) == 1 else ""
        is_boolean = {name.removeprefix(prefix) for name in names} <= TRUE_VALUES | FALSE_VALUES
        expected = {
            prefix + name for name in (FALSE_VALUES if is_inverted else TRUE_VALUES) if is_boolean
        }
    return [
        np.array([*(name in expected for name in column.keys.to_pylist()), False])[column.codes]
        for column in columns
    ]
