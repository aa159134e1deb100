"""Suggestion of protected columns. Only the user sets data.protected, as it changes the model."""

import numpy as np

from cutline.errors import format_quoted_list
from cutline.io.column_names import split_name
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

from .column_inference import (
    BIRTH_WORDS,
    is_protected,
    list_unassigned_columns,
    read_low_cardinality_column,
)
from .config_builder import ConfigBuilder
from .config_writer import format_toml_value

MAX_SOURCE_CATEGORIES = 120
MIN_ROWS_PER_CATEGORY = 4  # with fewer, a column can be a function of another by chance


def is_recoding(table: InputTable, name: str, source: str) -> bool:
    """Return whether the value of column `source` determines that of column `name`."""
    source_column = read_low_cardinality_column(table, source, MAX_SOURCE_CATEGORIES)
    if not source_column or not (
        column := read_low_cardinality_column(table, name, len(source_column))
    ):
        return False
    is_filled = (column.codes >= 0) & (source_column.codes >= 0)
    codes, source_codes = column.codes[is_filled], source_column.codes[is_filled].astype(np.int64)
    if len(codes) < MIN_ROWS_PER_CATEGORY * len(source_column) or not np.ptp(codes):
        return False
    return len(np.unique(source_codes * len(column) + codes)) == len(np.unique(source_codes))


def suggest_protected(builder: ConfigBuilder, table: InputTable) -> list[str]:
    """Return the lines of the suggestion, for the output and for the config's comments."""
    protected = builder.data.get("protected", [])
    unassigned = list_unassigned_columns(table, {builder.data["label"], *protected})
    suggested = list(filter(is_protected, unassigned))
    proxies = [
        name
        for name in unassigned
        if name not in suggested
        and name not in builder.drop_reasons
        and (
            BIRTH_WORDS & set(split_name(name))
            or any(is_recoding(table, name, source) for source in (*protected, *suggested))
        )
    ]
    lines = []
    if suggested:
        lines += [
            get_text(
                t"{format_quoted_list(suggested, max_count=len(suggested))} may be protected, and "
                t"a model may learn from any column that is not."
            ),
            get_text(t"To compare those groups and keep them out of the model, set under [data]:"),
            f"protected = {format_toml_value([*protected, *suggested])}",
        ]
    if proxies:
        lines.append(
            get_text(
                t"{format_quoted_list(proxies, max_count=len(proxies))} can reveal a protected "
                t"attribute. To keep that out of the model, list each in data.drop."
            )
        )
    return lines
