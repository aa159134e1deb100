"""Grouping of runs into configurations by their parameters."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cutline.config.runs import RunsSettings, get_metric_direction
from cutline.errors import InputError, format_quoted_list
from cutline.io.column_names import clean_name, match_names, normalize_name, split_name
from cutline.io.parsers.cells import STORED_NUMBER_MARKER, cast_to_text
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

from .columns import (
    INITIAL_NAMES,
    PARAMETER_PREFIX,
    match_column,
    read_text_column,
    resolve_run_column,
)

# What MLflow, W&B and Optuna record about a run, as opposed to its parameters.
METADATA_COLUMN = re.compile(
    r"(start|end) time|duration|run[ _]id|id|source (type|name)|user|notes|tags|created|updated|"
    r"runtime|sweep|group|job type|hostname|number|(metrics\.|tags\.|_|unnamed).*",
    re.IGNORECASE,
)
BARE_KEY = re.compile(r"[\w-]+", re.ASCII)
BARE_VALUE = re.compile(r"true|false|-?\d+(\.\d+)?(e[-+]\d+)?")
MIN_FILLED_SHARE = 0.6  # of the configurations × replicates grid; per-run values fill at most half

type Configuration = tuple[str, ...]


@dataclass(frozen=True)
class ParameterGrouping:
    """The columns that identify a configuration, and their values in the initial model."""

    columns: tuple[str, ...]
    initial: Configuration

    @property
    def parameters(self) -> list[str]:
        return [PARAMETER_PREFIX.sub("", column) for column in self.columns]

    def format_name(self, configuration: Configuration) -> str:
        """Name `configuration` by its differences from `initial`, or `initial` in full."""
        return ", ".join(
            f"{name} = {value}"
            for name, value, initial in zip(
                self.parameters, configuration, self.initial, strict=True
            )
            if value != initial or configuration == self.initial
        )

    def format_initial(self) -> str:
        """Return `initial` as a TOML inline table."""
        pairs = (
            f"{name if BARE_KEY.fullmatch(name) else json.dumps(name, ensure_ascii=False)} = "
            f"{value if BARE_VALUE.fullmatch(value) else json.dumps(value, ensure_ascii=False)}"
            for name, value in zip(self.parameters, self.initial, strict=True)
        )
        return f"{{ {', '.join(pairs)} }}"

    def read_names(self, table: InputTable) -> list[str]:
        return list(map(self.format_name, read_configurations(table, self.columns)))


def normalize_value(value: object) -> str:
    """Return one spelling for equal parameter values, such as 0, "0.0" and "0.00"."""
    text = clean_name(value).replace(STORED_NUMBER_MARKER, "")
    if text.lower() in ("", "-", "nan", "none", "null"):
        return "None"
    with suppress(ValueError):
        return f"{float(text):.12g}"
    return text.lower() if text.lower() in ("true", "false") else text


def read_configurations(table: InputTable, columns: Sequence[str]) -> list[Configuration]:
    cells = (cast_to_text(table.get_cells(name)).to_pylist() for name in columns)
    return [tuple(map(normalize_value, row)) for row in zip(*cells, strict=True)]


def read_replicates(table: InputTable, columns: Mapping[str, str]) -> list[tuple[str, str]]:
    seeds, folds = (read_text_column(table, columns.get(role)) for role in ("seed", "fold"))
    return list(zip(seeds, folds, strict=True))


def has_metric_name(column: str) -> bool:
    return any(get_metric_direction(part) is not None for part in (column, *split_name(column)))


def infer_parameters(table: InputTable, columns: Mapping[str, str]) -> list[str]:
    """Return the columns that vary between runs but recur across seeds and folds."""
    unassigned = [name for name in table.grid.columns if name not in columns.values()]
    declared = list(filter(PARAMETER_PREFIX.match, unassigned))
    values = {
        name: [value for [value] in read_configurations(table, [name])]
        for name in declared or unassigned
        if not METADATA_COLUMN.fullmatch(name)
    }
    replicates = read_replicates(table, columns)
    groups: list[Configuration] = [()] * table.row_count
    selected = set()
    for name in sorted(values, key=lambda name: len(set(values[name]))):
        refined = [(*group, value) for group, value in zip(groups, values[name], strict=True)]
        if declared:
            is_candidate = len(set(values[name])) > 1
        else:
            is_metric = has_metric_name(name) and any("." in value for value in values[name])
            is_candidate = not is_metric and len(set(refined)) > len(set(groups))
        filled_count = len(set(zip(refined, replicates, strict=True)))
        if is_candidate and filled_count > MIN_FILLED_SHARE * len(set(refined)) * len(
            set(replicates)
        ):
            groups = refined
            selected.add(name)
    return [name for name in values if name in selected]


def has_unique_run_names(table: InputTable, columns: Mapping[str, str], name_column: str) -> bool:
    """Return whether no value of `name_column` recurs across seeds or, with one seed, folds."""
    names, replicates = read_text_column(table, name_column), read_replicates(table, columns)
    seeds, folds = zip(*replicates, strict=True)
    keys = seeds if len(set(seeds)) > 1 else folds
    return len(set(keys)) > 1 and len(set(zip(names, keys, strict=True))) == len(set(names))


def select_name_column(
    table: InputTable, columns: Mapping[str, str], runs: RunsSettings
) -> str | None:
    """Return the column that names each run's idea, or None if the names are a tracker's own."""
    if runs.parameters or isinstance(runs.initial, dict):
        return None
    name_column = columns.get("idea")
    if runs.idea or (name_column and normalize_name(name_column) == "idea"):
        return name_column
    replicates = read_replicates(table, columns)
    if name_column and not has_unique_run_names(table, columns, name_column):
        names = set(read_text_column(table, name_column))
        is_one_run_per_name = len({seed for seed, _ in replicates}) == 1
        has_initial = any(match_names(name, names) for name in (runs.initial or "", *INITIAL_NAMES))
        if has_initial or not is_one_run_per_name or "base" in columns:
            return name_column
    if group_column := match_column(table, "group"):  # W&B
        groups = read_text_column(table, group_column)
        if all(groups) and len(set(zip(groups, replicates, strict=True))) == table.row_count:
            return group_column
    return None if infer_parameters(table, columns) else name_column


def find_parameter_columns(
    table: InputTable, columns: Mapping[str, str], runs: RunsSettings
) -> tuple[str, ...]:
    """Return the columns in `runs.parameters`, or else the inferred ones."""
    initial_names = runs.initial if isinstance(runs.initial, dict) else ()
    configured = [
        *(resolve_run_column(table, name, "parameters") for name in runs.parameters),
        *(resolve_run_column(table, name, "initial") for name in initial_names),
    ]
    inferred = [] if runs.parameters else infer_parameters(table, columns)
    return tuple(dict.fromkeys([*inferred, *configured]))


def group_by_parameters(
    table: InputTable, columns: Mapping[str, str], runs: RunsSettings
) -> ParameterGrouping:
    """Group the finished runs in `table`. Raise `InputError` unless one group is the initial."""
    location = table.locate_setting("ablation.runs")
    if not (parameter_columns := find_parameter_columns(table, columns, runs)):
        raise InputError(
            t'{table.name} has no column "idea", and no parameter that recurs across runs. '
            t'Name either, as in runs = {{ path = "{table.name}", idea = "…" }} or '
            t'parameters = ["…"]. ({location})'
        )
    configurations = read_configurations(table, parameter_columns)
    if isinstance(runs.initial, dict):
        initial_columns = [resolve_run_column(table, name, "initial") for name in runs.initial]
        expected = tuple(map(normalize_value, runs.initial.values()))
        is_initial = [row == expected for row in read_configurations(table, initial_columns)]
    else:
        names = read_text_column(table, columns.get("idea"))
        initial_names = set(map(normalize_name, [runs.initial] if runs.initial else INITIAL_NAMES))
        is_initial = [normalize_name(name) in initial_names for name in names]
    matches = {row for row, is_match in zip(configurations, is_initial, strict=True) if is_match}
    if len(matches) == 1:
        return ParameterGrouping(parameter_columns, *matches)
    raise InitialConfigurationError(
        table, parameter_columns, sorted(matches or set(configurations)), runs
    )


class InitialConfigurationError(InputError):
    """`runs.initial` matches no configuration or several. `suggestion` is the likeliest one."""

    def __init__(
        self,
        table: InputTable,
        columns: tuple[str, ...],
        candidates: list[Configuration],
        runs: RunsSettings,
    ) -> None:
        self.suggestion = ParameterGrouping(columns, select_central_configuration(candidates))
        names = [ParameterGrouping(columns, row).format_name(row) for row in candidates]
        problem = (
            get_text(
                t"initial = {runs.initial!r} does not match exactly one finished configuration"
            )
            if runs.initial
            else get_text(t"the initial model, which ideas are compared with, is not named")
        )
        super().__init__(
            get_text(
                t"{table.name}: {problem}. It could be {format_quoted_list(names, max_count=10)}. "
                t"Give its parameters, as in initial = {self.suggestion.format_initial()}. "
                t"({table.locate_setting('ablation.runs.initial')})"
            )
        )


def select_central_configuration(configurations: list[Configuration]) -> Configuration:
    """Return the first configuration with the most values in common with the others."""
    counts = Counter(item for row in configurations for item in enumerate(row))
    unset_values = ("None", "0", "false")
    return max(
        configurations,
        key=lambda row: (
            sum(counts[item] for item in enumerate(row)),
            sum(value in unset_values for value in row),
        ),
    )
