"""The types of the stored columns that a decision reads, which SQL export needs."""

from collections.abc import Iterable

from cutline.io.expressions.resolver import ColumnResolver
from cutline.io.parsers.categories import CategoryColumn, are_boolean_keys
from cutline.io.table.type_inference import read_column
from cutline.schemas.saved_decision import ColumnType

from .scoring import ScoredDataset


def list_column_types(scored: ScoredDataset, score_inputs: Iterable[str]) -> dict[str, ColumnType]:
    """Return the type of each column that a feature, a price, the date or one of `score_inputs`
    depends on."""
    settings, training = scored.settings, scored.training
    dataset = scored.dataset.with_derived(training.derived) if training else scored.dataset
    columns = dataset.columns
    names = [*dataset.features.columns, *score_inputs, *(training.derived if training else ())]
    assert settings.prices is not None
    for key, price in settings.prices.get_explicit_prices().items():
        if isinstance(price, str):
            names += columns.parse_expression(price, f"prices.{key}").columns
    types = {
        name: get_column_type(columns, name)
        for name in columns.resolve_dependencies(tuple(names))
        if name in columns.table.grid.columns
    }
    if settings.data.time and dataset.has_dates:
        types[columns.resolve_name(settings.data.time, "data.time")] = "date"
    return types


def get_column_type(columns: ColumnResolver, name: str) -> ColumnType:
    if not isinstance(values := read_column(columns.table, name), CategoryColumn):
        return "date" if values.dtype.kind == "M" else "number"
    is_boolean = len(values) <= 2 and are_boolean_keys(values.keys.to_pylist())
    return "boolean" if is_boolean else "category"
