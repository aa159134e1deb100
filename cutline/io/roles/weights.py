"""Reading and detection of sample weight and case count columns."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.errors import InputError
from cutline.io import limits
from cutline.io.column_names import match_names, split_name
from cutline.io.table.identifiers import find_duplicate_rows, is_identifier_name
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

WEIGHT_NAME = re.compile(
    r"(sample|sampling|samp|smp|survey|svy|design|case|row|obs|observation|instance|class|ipw?|p"
    r"|inverseprob(ability)?|expansion)(weights?|wgts?|wts?)|ipw|(expansion|weighting)factor"
    r"|pesomuestral|pesode(la)?muestra|ponderador|ponderacion|fac(tor)?(de)?exp(ansion)?"
)
AMBIGUOUS_WEIGHT_NAME = re.compile(  # may also be a physical weight
    r"(final|fnl|adj|adjusted)?(weights?|wgts?|wts?|w|pesos?|gewicht|poids)(factor|final)?"
)
WEIGHT_WORD = re.compile(r"weight|wgt|wt$|peso|pondera|gewicht|poids")
COUNT_NAMES = {
    "count",
    "counts",
    "n",
    "freq",
    "ncases",
    "numcases",
    "casecount",
    "conteo",
    "recuento",
}
AMBIGUOUS_COUNT_NAMES = {
    *("frequency", "cases", "cnt", "size", "rows", "nobs", "accounts", "customers", "loans"),
    *("frecuencia", "casos", "cantidad", "clientes"),
}
COUNT_WORDS = {  # any one in a name suffices if the table is aggregated
    *COUNT_NAMES,
    *AMBIGUOUS_COUNT_NAMES,
    *("num", "number", "nb", "total", "qty", "quantity", "volume", "records", "obs", "numero"),
}
MAX_AGGREGATED_ROWS = 20_000  # larger tables are not tested for aggregation
MIN_AGGREGATED_ROWS = 10  # smaller tables match by chance, so need a count-like name


def read_sample_weight(table: InputTable, name: str) -> FloatArray:
    location = table.locate_setting("data.weight")
    sample_weight = table.read_numbers(name, get_text(t"Correct the cell. ({location})"))
    if (is_invalid := ~(np.isfinite(sample_weight) & (sample_weight > 0))).any():
        raise InputError(
            t"{table.describe_cell(name, int(is_invalid.argmax()))}, but a weight is a number "
            t"above zero. Correct the cell, or delete the row. ({location})"
        )
    return sample_weight


def exclude_zero_weight_rows(table: InputTable, name: str) -> InputTable:
    """Exclude the rows whose weight in column `name` is 0."""
    location = table.locate_setting("data.weight")
    if (
        is_zero := table.read_numbers(name, get_text(t"Correct the cell. ({location})")) == 0
    ).all():
        raise InputError(
            t'"{name}" in {table.name} is zero in every row that is used. ({location})'
        )
    return table.exclude_rows(is_zero, "no_weight")


def expand_counted_rows(table: InputTable, name: str) -> InputTable:
    """Repeat each row by its count in column `name`."""
    location = table.locate_setting("data.count")
    counts = table.read_numbers(name, get_text(t"Correct the cell. ({location})"))
    if (is_invalid := ~(np.isfinite(counts) & (counts >= 0) & (counts == counts.round()))).any():
        raise InputError(
            t"{table.describe_cell(name, int(is_invalid.argmax()))}, but a count is a whole number "
            t"of cases. Correct the cell, or name the column in data.weight if it holds weights. "
            t"({location})"
        )
    max_case_count = min(
        limits.MAX_EXPANDED_ROWS, limits.MAX_EXPANDED_CELLS // len(table.grid.columns)
    )
    if not 0 < (case_count := counts.sum()) <= max_case_count:
        raise InputError(
            t'"{name}" in {table.name} adds up to {case_count:,.0f} cases, and this table can have '
            t"from 1 to {max_case_count:,}. Count a random sample of the cases, or a shorter "
            t"period. ({location})"
        )
    return table.repeat_rows(counts.astype(np.int64))


def has_weight_values(table: InputTable, name: str) -> bool:
    """Return whether column `name` is numeric, non-negative and not constant."""
    try:
        parsed = table.try_parse_numbers(name)
    except InputError:
        return False
    values = parsed.values[~np.isnan(parsed.values)]
    return parsed.is_invalid is None and len(values) > 0 and 0 <= values.min() < values.max()


def find_sample_weight_column(table: InputTable, unassigned: Collection[str]) -> str | None:
    """Return the column in `unassigned` whose name can only mean sample weights, or None."""
    candidates = (name for name in unassigned if WEIGHT_NAME.fullmatch("".join(split_name(name))))
    return next((name for name in candidates if has_weight_values(table, name)), None)


def find_ambiguous_weight_column(table: InputTable, unassigned: Collection[str]) -> str | None:
    """Return a column with a name such as `weight`, which may be a sample weight or a mass."""
    candidates = (
        name for name in unassigned if AMBIGUOUS_WEIGHT_NAME.fullmatch("".join(split_name(name)))
    )
    return next((name for name in candidates if has_weight_values(table, name)), None)


def is_constant_per_class(table: InputTable, name: str, label: str) -> bool:
    """Return whether column `name` has one value per class, like a rebalanced sample's weights."""
    column, label_column = table.read_categories(name), table.read_categories(label)
    pairs = np.unique(label_column.codes.astype(int) * (len(column) + 1) + column.codes)
    return len(pairs) <= len(label_column) + 1


def find_class_weight_column(
    table: InputTable, unassigned: Collection[str], label: str
) -> str | None:
    """Return a column that is constant per class and has a weight-like name, or None."""
    for name in unassigned:
        normalized_name = "".join(split_name(name))
        has_weight_name = AMBIGUOUS_WEIGHT_NAME.fullmatch(normalized_name) or WEIGHT_WORD.search(
            normalized_name
        )
        if (
            has_weight_name
            and has_weight_values(table, name)
            and is_constant_per_class(table, name, label)
        ):
            return name
    return None


def mask_duplicates_ignoring(table: InputTable, *names: str) -> BoolArray:
    """Return a mask of the rows that equal an earlier row in all columns except `names`."""
    other_columns = {key: cells for key, cells in table.grid.columns.items() if key not in names}
    return find_duplicate_rows(
        replace(table, grid=replace(table.grid, columns=other_columns, head_columns={})), None
    )


def is_aggregated_table(table: InputTable, count: str, label: str) -> bool:
    """Return whether `table` has one row per set of values and `label`, as after GROUP BY."""
    if table.grid.columns.keys() <= {count, label}:
        return False
    has_class_pairs = mask_duplicates_ignoring(table, count, label).mean() > 0.25
    return bool(has_class_pairs) and not mask_duplicates_ignoring(table, count).any()


def find_count_column(
    table: InputTable, unassigned: Collection[str], label: str, *, has_scores: bool
) -> str | None:
    """Return the column in `unassigned` with the case counts of an aggregated table, which has no
    identifier. `has_scores` admits more names. The last column is a candidate under any name.
    """
    if any(map(is_identifier_name, table.grid.columns)):
        return None
    names = COUNT_NAMES | (AMBIGUOUS_COUNT_NAMES if has_scores and len(unassigned) <= 3 else set())
    last_column = (
        list(unassigned)[-1:]
        if MIN_AGGREGATED_ROWS <= table.row_count <= MAX_AGGREGATED_ROWS
        else []
    )
    for name in unassigned:
        has_count_name = "".join(split_name(name)) in names
        is_candidate = COUNT_WORDS & {*split_name(name)} or name in last_column
        if not (has_count_name or is_candidate) or not has_weight_values(table, name):
            continue
        if (table.try_parse_numbers(name).values % 1 > 0).any():
            continue
        if has_count_name and (has_scores or not mask_duplicates_ignoring(table, name).any()):
            return name
        if (
            not has_count_name
            and table.row_count <= MAX_AGGREGATED_ROWS
            and is_aggregated_table(table, name, label)
        ):
            return name
    return None


def validate_weights_declared(table: InputTable, assigned: Collection[str], label: str) -> None:
    """Reject a column of sample weights or case counts that the config does not mention."""
    data = table.settings.data
    if data.weight or data.count or data.base_rate:
        return
    declared = (*data.drop, *(data.features or ()), *data.segments, *data.categories)
    unassigned = [
        column
        for column in table.grid.columns
        if column not in assigned and not match_names(column, declared)
    ]
    weight = find_sample_weight_column(table, unassigned) or find_class_weight_column(
        table, unassigned, label
    )
    if name := weight or find_count_column(table, unassigned, label, has_scores=bool(data.score)):
        key, description = (
            ("weight", get_text(t"sampling weights"))
            if weight
            else ("count", get_text(t"counts of cases"))
        )
        alternative_keys = "data.drop" if data.score else get_text(t"data.drop or data.features")
        raise InputError(
            t'"{name}" in {table.name} looks like {description}, and every figure would be wrong '
            t'without them. Set {key} = "{name}" under [data]. If it is something else, list it in '
            t"{alternative_keys}."
        )
