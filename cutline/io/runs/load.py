"""Parsing of a runs table into scores by model, seed and fold."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from cutline.analysis.arrays import BoolArray
from cutline.config import Settings
from cutline.config.ablation import MAX_IDEAS, MAX_RUNS
from cutline.config.model import INITIAL
from cutline.config.runs import get_metric_direction
from cutline.errors import InputError, format_quoted_list, suggest_name
from cutline.io.column_names import match_names
from cutline.io.readers.formats import TableSource
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

from .columns import (
    INITIAL_NAMES,
    LOGGING_HINT,
    SCORE_HINT,
    open_runs_table,
    read_text_column,
    rewrite_error_keys,
    validate_run_columns,
)
from .exports import reshape_export
from .parameters import ParameterGrouping, group_by_parameters, select_name_column

UNFINISHED_STATUSES = frozenset(
    {"fail", "failed", "error", "crashed", "killed", "aborted", "canceled", "cancelled", "stopped"}
    | {"pruned", "preempted", "preempting", "running", "scheduled", "waiting", "pending"}
)


@dataclass(frozen=True)
class Runs:
    """The finished runs. The initial model has the key `INITIAL`, whatever the table calls it."""

    table: InputTable
    columns: Mapping[str, str]  # by role
    initial: str  # its name in the table
    scores: Mapping[str, Mapping[tuple[int, str], float]]  # by model, then by seed and fold
    bases: Mapping[str, str]  # by model, where the table gives one
    unfinished: Collection[str]  # models with at least one run without a score
    grouping: ParameterGrouping | None  # None if a column names the ideas

    def infer_direction(self, metric: str) -> bool | None:
        """Return whether higher is better, or None if the name `metric` does not determine it.

        A loss whose scores are all negative may be negated, as in scikit-learn, so it gives None.
        """
        higher_is_better = get_metric_direction(metric)
        if higher_is_better is False and max(self.scores[INITIAL].values()) < 0:
            return None
        return higher_is_better


def load_runs(settings: Settings, source: TableSource | None = None) -> Runs:
    """Load `source`, or by default the table at `ablation.runs`."""
    ablation = settings.ablation
    assert ablation
    assert ablation.runs
    with rewrite_error_keys():
        table = open_runs_table(settings, ablation.runs, source)
        table, columns = reshape_export(table, ablation.runs, ablation.explicit_metric)
        if table.row_count > MAX_RUNS:
            raise InputError(
                t"{table.name} has {table.row_count:,} runs, and the limit is {MAX_RUNS:,}. "
                t"Keep one row for each idea, seed and fold."
            )
        validate_run_columns(table, columns)
        is_unfinished = find_unfinished_runs(table, columns)
        unfinished_table = table.exclude_rows(~is_unfinished, None)
        table = table.exclude_rows(is_unfinished, "unfinished")
        validate_shared_seeds(table, columns)
        grouping, initial = None, ablation.runs.initial
        if name_column := select_name_column(table, columns, ablation.runs):
            columns["idea"] = name_column
        else:
            grouping = group_by_parameters(table, columns, ablation.runs)
            initial = grouping.format_name(grouping.initial)
            columns = {role: name for role, name in columns.items() if role not in ("idea", "base")}
        assert not isinstance(initial, dict)
        if "seeds" in ablation.model_fields_set:
            table = filter_seeds(table, columns, ablation.seeds)
        unfinished = (
            set(read_model_names(unfinished_table, columns, grouping))
            if is_unfinished.any()
            else ()
        )
        return collect_runs(table, columns, grouping, initial, unfinished)


def read_model_names(
    table: InputTable, columns: Mapping[str, str], grouping: ParameterGrouping | None
) -> list[str]:
    return grouping.read_names(table) if grouping else read_text_column(table, columns["idea"])


def find_unfinished_runs(table: InputTable, columns: Mapping[str, str]) -> BoolArray:
    """Return the mask of runs that failed, were pruned or have no finite score."""
    statuses = read_text_column(table, columns.get("status"))
    failed = np.array([status.lower() in UNFINISHED_STATUSES for status in statuses])
    if not failed.all():
        failed[~failed] = ~np.isfinite(
            table.exclude_rows(failed, None).read_numbers(columns["score"], get_text(SCORE_HINT))
        )
    if failed.all():
        raise InputError(t'No finished run of {table.name} has a score in "{columns["score"]}".')
    return failed


def validate_shared_seeds(table: InputTable, columns: Mapping[str, str]) -> None:
    """Raise `InputError` if runs with different names all have different seeds."""
    seeds, folds, names = (
        read_text_column(table, columns.get(role)) for role in ("seed", "fold", "idea")
    )
    is_one_model = "idea" in columns and len(set(names)) == 1
    if not is_one_model and len(set(zip(seeds, folds, strict=True))) == table.row_count > 1:
        listed = f" ({format_quoted_list(dict.fromkeys(names))})" if "idea" in columns else ""
        raise InputError(
            t"No two finished runs of {table.name} have the same seed and fold, so they cannot be "
            t"paired{listed}. {LOGGING_HINT}"
        )


def read_seeds(table: InputTable, columns: Mapping[str, str]) -> list[int]:
    if "seed" not in columns:
        return [0] * table.row_count
    hint = get_text(
        t"Runs are paired by seed, so each needs the whole number that it was run with."
    )
    seeds = table.read_numbers(columns["seed"], hint)
    if (is_invalid := ~(np.abs(seeds) <= 2**53) | (seeds != seeds.round())).any():
        raise InputError(
            t"{table.describe_cell(columns['seed'], int(is_invalid.argmax()))}. {hint}"
        )
    return [int(seed) for seed in seeds]


def filter_seeds(
    table: InputTable, columns: Mapping[str, str], selected_seeds: Collection[int]
) -> InputTable:
    seeds = read_seeds(table, columns)
    if missing_seeds := sorted(set(selected_seeds) - set(seeds)):
        location = table.locate_setting("ablation.seeds")
        raise InputError(
            t"No finished run of {table.name} has seed {missing_seeds[0]}. ({location})"
        )
    return table.exclude_rows(~np.isin(seeds, list(selected_seeds)), "other_seed")


def find_initial_model(
    table: InputTable, initial_name: str | None, bases: Mapping[str, str]
) -> str:
    """Return the initial model's name: matched by name, else the single root of `bases`."""
    for name in [initial_name] if initial_name else INITIAL_NAMES:
        if (matched := match_names(name, bases)) and (
            initial_name or bases[matched[0]] in ("", INITIAL, *matched)
        ):
            return matched[0]
    roots = [name for name, base in bases.items() if base in ("", name) and name in bases.values()]
    if len(roots) == 1 and not initial_name:
        return roots[0]
    raise InputError(
        t'{table.name} has no finished run of "{initial_name or INITIAL}", the model that '
        t"ideas are compared with. {suggest_name(initial_name or INITIAL, bases)} "
        t"Add its runs, or set ablation.runs.initial, "
        t'as in runs = {{ path = "{table.name}", initial = "{next(iter(bases))}" }}.'
    )


def read_bases(table: InputTable, models: list[str], column: str | None) -> dict[str, str]:
    """Map each model to its base, spelled as in `models`, or to "" if the table gives none."""
    bases, raw_bases = dict.fromkeys(models, ""), read_text_column(table, column)
    canonical_names = {
        base: next(iter(match_names(base, [*bases, INITIAL])), base) for base in set(raw_bases)
    }
    for row, (model, raw_base) in enumerate(zip(models, raw_bases, strict=True)):
        if raw_base and bases[model] not in ("", canonical_names[raw_base]):
            conflicting_bases = format_quoted_list([bases[model], raw_base])
            raise InputError(
                t'{table.locate_row(row)}: "{model}" has two bases, {conflicting_bases}. '
                t"Give the idea another name for each base that it was tried on."
            )
        bases[model] = bases[model] or (raw_base and canonical_names[raw_base])
    return bases


def collect_runs(
    table: InputTable,
    columns: Mapping[str, str],
    grouping: ParameterGrouping | None,
    initial_name: str | None,
    unfinished: Collection[str],
) -> Runs:
    models = read_model_names(table, columns, grouping)
    values = table.read_numbers(columns["score"], "")
    if "" in models:
        raise InputError(
            t'{table.locate_row(models.index(""))}: "{columns["idea"]}" is blank. '
            t'Name the idea of this run, or write "{INITIAL}".'
        )
    if (idea_count := len(set(models)) - 1) > MAX_IDEAS:
        raise InputError(
            t"{table.name} has {idea_count:,} ideas, and the limit is "
            t"{MAX_IDEAS}. All the runs of one idea must share its name or its parameters."
        )
    bases = read_bases(table, models, columns.get("base"))
    initial = find_initial_model(table, initial_name, bases)
    if initial != INITIAL and INITIAL in bases:
        raise InputError(t'{table.name} has both "{initial}" and "{INITIAL}". Rename the latter.')
    aliases = {initial: INITIAL}
    scores: dict[str, dict[tuple[int, str], float]] = {}
    first_rows, is_duplicate = dict[tuple[str, int, str], int](), np.zeros(table.row_count, bool)
    run_keys = zip(
        models,
        read_seeds(table, columns),
        read_text_column(table, columns.get("fold")),
        strict=True,
    )
    for row, (model, seed, fold) in enumerate(run_keys):
        first_row = first_rows.setdefault((model, seed, fold), row)
        if values[first_row] != values[row]:
            positions = get_text(t" and ").join(map(table.format_row_position, (first_row, row)))
            raise InputError(
                get_text(
                    t'{table.name}: "{model}" has two scores for seed {seed}'
                    t"{fold and get_text(t', fold {fold}')} ({positions}). Keep one of them"
                )
                + ("" if fold else get_text(t", or name the column of folds in ablation.runs.fold"))
                + (
                    get_text(t", or list what differs in ablation.runs.parameters.")
                    if grouping
                    else "."
                )
            )
        is_duplicate[row] = first_row != row
        scores.setdefault(aliases.get(model, model), {})[seed, fold] = float(values[row])
    explicit_bases = {
        name: aliases.get(base, base) for name, base in bases.items() if base and name != initial
    }
    unfinished = {aliases.get(name, name) for name in unfinished}
    return Runs(
        table.exclude_rows(is_duplicate, "duplicate"),
        columns,
        initial,
        scores,
        explicit_bases,
        unfinished,
        grouping,
    )
