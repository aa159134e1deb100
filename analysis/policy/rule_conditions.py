"""The candidate conditions of a simple rule, and their rounding."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import FloatArray, IntArray
from ..decimals import find_shortest_decimal
from .decision_list import CategoricalValues, Condition, Operator, RuleColumn

CUT_COUNT = 15  # quantiles searched per column; `round_cut` then refines the chosen ones
MAX_LISTED_CATEGORIES = 4  # in one condition
MAX_CATEGORIES = 12  # tried one at a time
MIN_CATEGORY_SIZE = 10  # sampled rows; a rarer category could identify a case

_NEGATIONS: frozendict[Operator, Operator] = frozendict(
    {">=": "<", "in": "not in", "is blank": "is not blank"}
)


def generate_condition_pairs(
    name: str, values: RuleColumn, utilities: FloatArray
) -> Iterator[tuple[Condition, Condition]]:
    """Yield each condition on column `name` with its complement among `values`. If `values` has
    no blank, a blank matches neither."""
    if isinstance(values, np.ndarray):
        is_blank, pairs = np.isnan(values), _generate_numeric_pairs(name, values)
    else:
        is_blank, pairs = values.codes < 0, _generate_category_pairs(name, values, utilities)
    if not is_blank.any():
        yield from pairs
        return
    yield _pair_with_negation(Condition(name, "is blank", matches_blank=True))
    for first, second in pairs:
        yield first, replace(second, matches_blank=True)
        yield replace(first, matches_blank=True), second


def _pair_with_negation(condition: Condition) -> tuple[Condition, Condition]:
    operator = _NEGATIONS[condition.operator]
    return condition, Condition(condition.column, operator, condition.value, condition.categories)


def _generate_numeric_pairs(name: str, values: FloatArray) -> Iterator[tuple[Condition, Condition]]:
    present = np.sort(values[~np.isnan(values)])
    levels = np.unique(present)
    if levels.tolist() == [0, 1]:
        yield Condition(name, "=", 1.0), Condition(name, "=", 0.0)
        return
    if len(levels) > CUT_COUNT:  # the level above a quantile separates a mass such as zero
        quantiles = present[np.arange(1, CUT_COUNT + 1) * len(present) // (CUT_COUNT + 1)]
        indices = np.searchsorted(levels, quantiles, "right").clip(max=len(levels) - 1)
        levels = levels[np.unique([0, *indices])]
    for cut in levels[1:].tolist():
        yield _pair_with_negation(Condition(name, ">=", cut))


def _generate_category_pairs(
    name: str, values: CategoricalValues, utilities: FloatArray
) -> Iterator[tuple[Condition, Condition]]:
    names, is_present = list(values.categories), values.codes >= 0
    counts = np.bincount(values.codes[is_present], minlength=len(names))
    sums = np.bincount(values.codes[is_present], utilities[is_present], len(names))
    common = np.flatnonzero(counts >= MIN_CATEGORY_SIZE)

    def create_condition(operator: Operator, codes: IntArray) -> Condition:
        return Condition(name, operator, categories=tuple(names[code] for code in sorted(codes)))

    if len(common) == np.count_nonzero(counts) == 2:
        yield create_condition("in", common[:1]), create_condition("in", common[1:])
        return
    ordered = common[np.argsort(sums[common] / counts[common], kind="stable")]
    code_sets = list(common[np.argsort(-counts[common], kind="stable")][:MAX_CATEGORIES, None])
    for size in range(2, min(MAX_LISTED_CATEGORIES, len(common) // 2) + 1):
        code_sets += [ordered[:size], ordered[-size:]]
    for codes in code_sets:
        yield _pair_with_negation(create_condition("in", codes))


def round_cut(
    condition: Condition, values: FloatArray, utilities: FloatArray, tolerance: float
) -> Condition:
    """Move the cut of a "<" or ">=" `condition` to the shortest decimal whose total `utilities`
    are within `tolerance` of the best cut's. A row that it cannot affect has utility 0."""
    is_present = ~np.isnan(values)
    levels, level_ids = np.unique(values[is_present], return_inverse=True)
    below = np.cumsum(np.bincount(level_ids, utilities[is_present]))[:-1]
    gains = below if condition.operator == "<" else -below  # of a cut just above each level
    best = int(gains.argmax())
    worse = np.flatnonzero(gains < gains[best] - tolerance)
    first, last = (
        worse[worse < best].max(initial=-1) + 1,
        worse[worse > best].min(initial=len(gains)),
    )
    low, high, near = (float(levels[index]) for index in (first, last, best + 1))
    cut = find_shortest_decimal(low, high, near=near)
    if (
        low == 0 and cut <= levels[first + 1] and cut != 1
    ):  # "over 0" is rounder than "0.01 or more"
        return replace(condition, operator="<=" if condition.operator == "<" else ">", value=0.0)
    return replace(condition, value=cut)
