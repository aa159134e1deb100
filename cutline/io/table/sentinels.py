"""Masking of the sentinel values in data.missing, and detection of undeclared ones."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.io.column_names import match_names
from cutline.io.errors import SentinelError
from cutline.io.parsers.categories import fold_text, fold_values
from cutline.io.parsers.cells import cast_to_text, factorize_cells, is_text, to_bool_array
from cutline.io.parsers.dates import parse_dates
from cutline.io.parsers.numeric import parse_numbers
from cutline.localization import get_text

from .identifiers import is_identifier_name
from .input_table import InputTable

WILDCARD_COLUMN = "*"
# Used by statistical packages and credit bureaus for "no record", "refused" and similar.
ALL_NINES_SENTINELS = [10**digits - less for digits in range(3, 13) for less in (1, 2, 3)]
COMMON_SENTINELS = frozenset(
    [
        *(-99, -777, -888, -999.25),
        *(less - 10**digits for digits in range(3, 13) for less in range(4, 10)),  # e.g. -9995
        *(-(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1),  # integer limits
        *(2**31, 2**32),  # the previous two, rounded to float32
        *(
            sign * sentinel
            for sentinel in (*ALL_NINES_SENTINELS, 7777, 8888, 999.9, 9999.9, 9999.99)
            for sign in (1, -1)
        ),
    ]
)
SHORT_SENTINELS = frozenset([-9, -1, 96, 97, 98, 99])  # often valid, so they need a larger gap
KNOWN_SENTINELS = COMMON_SENTINELS | SHORT_SENTINELS
MIN_REFERENCE_COUNT = 20  # regular values required to identify an outlier
MAX_SCORE_SENTINELS = 9  # at one end of the scale, such as 9001 to 9009


def get_declared_sentinels(table: InputTable) -> dict[str, tuple[str, ...]]:
    """Return data.missing, keyed by column name as configured."""
    missing = table.settings.data.missing
    return missing if isinstance(missing, dict) else {WILDCARD_COLUMN: missing} if missing else {}


def get_column_sentinels(table: InputTable, name: str) -> tuple[str, ...] | None:
    """Return the sentinels that data.missing lists for column `name`, ignoring the wildcard."""
    return next(
        (
            sentinels
            for configured_name, sentinels in get_declared_sentinels(table).items()
            if match_names(configured_name, [name])
        ),
        None,
    )


def mask_sentinels(table: InputTable) -> InputTable:
    """Replace the declared sentinels with nulls. The wildcard entry does not apply to identifier,
    count or weight columns, in which 9999 is a valid value.
    """
    if not (declared_sentinels := get_declared_sentinels(table)):
        return table
    data, columns = table.settings.data, dict(table.grid.columns)
    series = dict(table.grid.series)
    exempt_names = [
        configured_name
        for configured_name in (data.id, data.group, data.count, data.weight)
        if configured_name
    ]
    for name, cells in columns.items():
        sentinels = get_column_sentinels(table, name)
        if sentinels is None and not (is_identifier_name(name) or match_names(name, exempt_names)):
            sentinels = declared_sentinels.get(WILDCARD_COLUMN)
        if sentinels and (is_sentinel := match_sentinels(table, name, sentinels)).any():
            # A sentinel label is unknown, even if an empty cell means the negative class.
            if match_names(data.label, [name]):
                columns[name] = pc.if_else(is_sentinel, "N/A", cast_to_text(cells))
            else:
                columns[name] = pc.if_else(is_sentinel, None, cells)
            if name in series:
                series[name] = series[name].mask(is_sentinel)
    return replace(
        table, grid=replace(table.grid, columns=columns, series=series), parsed_columns={}
    )


def match_sentinels(table: InputTable, name: str, sentinels: Sequence[str]) -> BoolArray:
    """Return a mask of the cells of column `name` that equal a sentinel as text, number or date."""
    values, inverse_indices = factorize_cells(table.grid.columns[name])
    folded_sentinels = pa.array(fold_values(sentinels))
    is_sentinel = to_bool_array(
        pc.is_in(fold_text(cast_to_text(values).fill_null("")), folded_sentinels)
    )
    numbers = parse_numbers(folded_sentinels, lambda *_: ".").values
    if not pa.types.is_timestamp(values.type):
        is_sentinel |= np.isin(
            parse_numbers(
                values, lambda marks, _: select_integer_decimal_mark(table, marks)
            ).values,
            numbers,
        )
    dates = parse_dates(folded_sentinels, lambda _: True).values
    if is_text(values) and not np.isnat(dates).all():
        is_sentinel |= np.isin(parse_dates(values, lambda _: True).values, dates[~np.isnat(dates)])
    return np.asarray(is_sentinel[inverse_indices])


def select_integer_decimal_mark(table: InputTable, marks: str) -> str:
    """Return data.decimal, or else the mark under which -9,999 parses as an integer."""
    return table.settings.data.decimal or ("," if marks == "." else ".")


def validate_no_sentinels(
    table: InputTable, name: str, values: FloatArray, reference_values: FloatArray | None = None
) -> None:
    """Raise SentinelError if `values` contain a likely sentinel far from the other values and from
    `reference_values`, those of the training table.
    """
    if get_column_sentinels(table, name) == () or is_identifier_name(name):
        return
    combined_values = values if reference_values is None else np.append(values, reference_values)
    validate_no_extreme_sentinels(table, name, combined_values)
    validate_no_outlying_sentinels(table, name, combined_values)
    if not KNOWN_SENTINELS & {np.fmin.reduce(values), np.fmax.reduce(values)}:
        return
    regular_values = combined_values[
        np.isfinite(combined_values) & ~np.isin(combined_values, list(KNOWN_SENTINELS))
    ]
    if (
        len(regular_values) < MIN_REFERENCE_COUNT or (regular_values % 10 == 9).all()
    ):  # prices such as 49, 199, 999
        return
    low, high, sentinels = regular_values.min(), regular_values.max(), []
    for sentinel in sorted(
        KNOWN_SENTINELS & set(np.unique(values[(values < low) | (values > high)]))
    ):
        gap, is_frequent = (
            max(low - sentinel, sentinel - high),
            np.count_nonzero(values == sentinel) >= 5,
        )
        if sentinel in SHORT_SENTINELS:
            is_outlier = (
                gap > (high - low) * (0.5 if sentinel < 0 <= low else 2)
                and len(np.unique(regular_values)) > 3
            )
        else:
            is_outlier = sentinel < 0 <= low or gap > (high - low) * (0.2 if is_frequent else 1)
        if is_outlier:
            sentinels.append(f"{sentinel:.15g}")
    if sentinels:
        raise create_sentinel_error(table, name, values, sentinels, low, high)


def validate_no_extreme_sentinels(table: InputTable, name: str, values: FloatArray) -> None:
    """Raise SentinelError for a magnitude of at least 1e9 that is 1e6 times that of the other
    `values`, such as 1e30 or a floating-point limit.
    """
    if not max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= 1e9:
        return
    finite_values = values[np.isfinite(values)]
    max_magnitude = np.abs(finite_values).max(initial=0)
    sentinels, regular_values = (
        np.unique(finite_values[abs(finite_values) > max_magnitude / 2]),
        finite_values[abs(finite_values) <= max_magnitude / 2],
    )
    if max_magnitude < 1e9 or len(regular_values) < MIN_REFERENCE_COUNT or len(sentinels) > 2:
        return
    low, high = regular_values.min(), regular_values.max()
    if low < high and max_magnitude > 1e6 * max(high, -low):
        # str(float) keeps every digit.
        formatted_sentinels = [str(float(sentinel)).removesuffix(".0") for sentinel in sentinels]
        raise create_sentinel_error(table, name, values, formatted_sentinels, low, high)


def validate_no_outlying_sentinels(table: InputTable, name: str, values: FloatArray) -> None:
    """Raise SentinelError if several rows share a non-round integer outside KNOWN_SENTINELS whose
    distance from the other `values` exceeds ten times their range.
    """
    for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
        is_candidate = abs(extreme) < 1e15 and extreme % 1 == 0 and extreme % 100 != 0
        if not is_candidate or extreme in KNOWN_SENTINELS or (values == extreme).sum() < 5:
            continue
        if (
            len(regular_values := values[np.isfinite(values) & (values != extreme)])
            < MIN_REFERENCE_COUNT
        ):
            continue
        low, high = regular_values.min(), regular_values.max()
        is_outlier = max(low - extreme, extreme - high) > 10 * (high - low)
        if is_outlier and len(np.unique(regular_values)) > MIN_REFERENCE_COUNT:
            raise create_sentinel_error(table, name, values, [f"{extreme:.15g}"], low, high)


def validate_no_score_sentinels(table: InputTable, name: str, scores: FloatArray) -> None:
    """Raise SentinelError if several rows share integer `scores` far outside the others, such as 0
    or 9001 for "no record" among scorecard points.
    """
    if get_column_sentinels(table, name) == () or not len(scores):
        return
    if scores.min() >= 0 and scores.max() <= 1:  # 0 and 1 are valid probabilities
        return
    levels, counts = np.unique(scores, return_counts=True)
    for ordered_levels, ordered_counts in ((levels, counts), (levels[::-1], counts[::-1])):
        for sentinel_count in range(
            1, min(MAX_SCORE_SENTINELS + 1, len(levels) - MIN_REFERENCE_COUNT)
        ):
            if ordered_levels[sentinel_count - 1] % 1:
                break
            low, high = sorted((ordered_levels[sentinel_count], ordered_levels[-1]))
            is_outlier = (
                abs(ordered_levels[sentinel_count] - ordered_levels[sentinel_count - 1])
                > (high - low) / 2
            )
            if is_outlier and ordered_counts[:sentinel_count].sum() >= 3 * sentinel_count:
                sentinels = [f"{sentinel:.15g}" for sentinel in ordered_levels[:sentinel_count]]
                raise create_sentinel_error(table, name, scores, sentinels, low, high)


def create_sentinel_error(
    table: InputTable,
    name: str,
    values: FloatArray,
    detected_sentinels: list[str],
    low: float,
    high: float,
) -> SentinelError:
    sentinels = [
        *(
            get_column_sentinels(table, name)
            or get_declared_sentinels(table).get(WILDCARD_COLUMN, ())
        ),
        *detected_sentinels,
    ]
    row = int(np.argmax(values == float(sentinels[-1])))
    missing_setting, literal_setting = (
        format_missing_setting({**get_declared_sentinels(table), name: column_sentinels})
        for column_sentinels in (sentinels, [])
    )
    return SentinelError(
        get_text(
            t"{table.describe_cell(name, row)}, far from its other values "
            t'({low:g} to {high:g}), as a code for "no value" would be.'
        ),
        get_text(
            t"If it is one, set missing = {missing_setting} under [data]. If it is a real number, "
            t"set missing = {literal_setting}."
        ),
        name,
        sentinels,
    )


def format_missing_setting(missing: Mapping[str, Sequence[str]]) -> str:
    """Format `missing` as the inline TOML table of data.missing."""

    def format_sentinel(sentinel: str) -> str:
        return (
            sentinel
            if sentinel in {f"{known_sentinel:.15g}" for known_sentinel in KNOWN_SENTINELS}
            else json.dumps(sentinel)
        )

    pairs = (
        f"{json.dumps(name, ensure_ascii=False)} = [{', '.join(map(format_sentinel, sentinels))}]"
        for name, sentinels in missing.items()
    )
    return f"{{ {', '.join(pairs)} }}"
