"""Summary of the normalizations that parsing applied to a `Dataset`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from cutline.schemas.normalization import Normalization

from .column_names import match_names
from .dataset import Dataset
from .parsers.categories import CategoryColumn
from .parsers.cells import to_bool_array
from .roles.segments import resolve_protected_columns

# A category is quoted only if it has this many cases (or groups), and this share of the rows.
MIN_EXAMPLE_COUNT, MIN_EXAMPLE_SHARE = 20, 0.01


def list_normalizations(dataset: Dataset) -> list[Normalization]:
    """Return the normalizations of the columns parsed so far, in the table's column order."""
    table = dataset.columns.table
    private_columns = find_private_columns(dataset)
    position_by_column = {name: position for position, name in enumerate(table.grid.columns)}
    normalizations = [
        replace(normalization, example=None, replacement=None)
        if normalization.column in private_columns
        else normalization
        for normalization in (*iter_merged_spellings(dataset), *table.normalizations.values())
        # Rows without a label have their own check.
        if not (
            normalization.kind == "null_token"
            and match_names(table.settings.data.label, [normalization.column])
        )
    ]
    return sorted(normalizations, key=lambda item: (position_by_column[item.column], item.kind))


def find_private_columns(dataset: Dataset) -> set[str]:
    """Return the id, group and protected columns, whose values are never quoted."""
    columns = dataset.columns
    names = {
        name
        for configured_name in columns.table.settings.data.protected
        for name in match_names(configured_name, columns.names)
    }
    id_column = None if dataset.ids is None else str(dataset.ids.name)
    names |= {name for name in (id_column, dataset.group_column) if name}
    return names | set(() if columns.is_inference else resolve_protected_columns(columns))


def iter_merged_spellings(dataset: Dataset) -> Iterator[Normalization]:
    table = dataset.columns.table
    parsed, data, experiment = table.parsed_columns, table.settings.data, table.settings.experiment
    role_names = (data.label, data.split, dataset.group_column, experiment and experiment.column)
    used_columns = {
        *(match for name in role_names if name for match in match_names(name, table.grid.columns)),
        *dataset.features.columns,
        *dataset.segments,
        *dataset.protected,
    }
    for name in used_columns:
        column = parsed.get(("categories", name))
        is_categorical = not {("numbers", name), ("dates", name)} & parsed.keys()
        if column is not None and is_categorical and column.variants is not None:
            column = column.drop_categories()
            if column.variants.null_count < len(column):
                yield Normalization("spellings", name, *select_example(dataset, column))


def select_example(dataset: Dataset, column: CategoryColumn) -> tuple[str, str] | tuple[None, None]:
    """Return a variant and the name of the most frequent category that has a visibly different
    variant, unless that category is rare.
    """
    is_visible = to_bool_array(pc.not_equal(column.variants, column.names))
    counts = column.count_categories() * is_visible
    code = int(counts.argmax())
    if counts[code] < max(MIN_EXAMPLE_COUNT, MIN_EXAMPLE_SHARE * dataset.row_count):
        return None, None
    group_ids = dataset.group_ids
    if group_ids is not None:
        group_count = np.count_nonzero(np.bincount(group_ids[column.codes == code]))
        if group_count < MIN_EXAMPLE_COUNT:
            return None, None
    return column.variants[code].as_py(), column.names[code].as_py()
