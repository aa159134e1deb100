"""Opening of a runs table, and detection of its column roles."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from cutline.config import Settings
from cutline.config.model import INITIAL
from cutline.config.runs import RunsSettings
from cutline.errors import InputError, format_quoted_list
from cutline.io.column_names import clean_name, match_names
from cutline.io.readers.formats import TableSource
from cutline.io.readers.source import resolve_table_path
from cutline.io.table.input_table import InputTable
from cutline.io.table.rows import open_table
from cutline.localization import get_text

DEFAULT_COLUMN_NAMES = frozendict(
    idea=(
        "idea",
        "variant",
        "mlflow.runName",
        "run name",
        "name",
        "experiment",
        "experimento",
        "model",
        "modelo",
    ),
    seed=("seed", "random seed", "random state", "semilla"),
    score=("score", "puntuación", "puntaje"),
    base=("base",),
    fold=("fold", "cv fold", "pliegue"),
    status=("status", "state"),
)
COLUMN_PREFIXES = ("", "params.", "tags.", "metrics.")  # as written by MLflow's search_runs
SEARCH_PREFIXES = ("param_", "params_", "user_attrs_", "config.")  # cv_results_, Optuna and W&B
PARAMETER_PREFIX = re.compile(r"^(params[._]|param_|config\.)")
INITIAL_NAMES = (INITIAL, "inicial", "baseline", "línea base", "base")
SCORE_HINT = t"Give each run one number, or leave it blank."
LOGGING_HINT = (
    t"Next time, score every configuration on the same folds with the same seeds, and log the seed "
    t"and each fold's score, as fold_0, fold_1 and so on."
)


@contextmanager
def rewrite_error_keys() -> Iterator[None]:
    """Replace `data.*` reader keys with `ablation.runs.*` in the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        key_pattern = r"\bdata\.(?=(path|sheet|encoding|decimal)\b)"
        error.args = (re.sub(key_pattern, "ablation.runs.", str(error)),)
        raise


def open_runs_table(
    settings: Settings, runs: RunsSettings, source: TableSource | None = None
) -> InputTable:
    reader_settings = settings.model_copy(update={"data": runs.data_settings})
    expected_columns = [getattr(runs, role) or role for role in ("idea", "seed", "score")]
    return open_table(
        reader_settings,
        resolve_table_path(reader_settings) if source is None else source,
        expected_columns,
    )


def match_column(
    table: InputTable, *names: str, prefixes: tuple[str, ...] = COLUMN_PREFIXES
) -> str | None:
    spellings = (prefix + name for name in names for prefix in prefixes)
    return next(
        (column for spelling in spellings for column in match_names(spelling, table.grid.columns)),
        None,
    )


def resolve_run_column(table: InputTable, name: str, key: str) -> str:
    """Return the column `name`, with any tracker's prefix, that `ablation.runs.<key>` refers to."""
    column = match_column(table, name, prefixes=COLUMN_PREFIXES + SEARCH_PREFIXES)
    return column or table.resolve_column(name, f"ablation.runs.{key}")


def read_text_column(table: InputTable, name: str | None) -> list[str]:
    """Return column `name`, each value in its most frequent spelling, or blanks if it is None."""
    if name is None:
        return [""] * table.row_count
    column = table.read_categories(name)
    names = [*map(clean_name, column.names.to_pylist()), ""]
    return [names[code] for code in column.codes]


def list_metric_columns(table: InputTable) -> list[str]:
    return [name for name in table.grid.columns if name.startswith("metrics.")]


def find_run_columns(table: InputTable, runs: RunsSettings, metric: str | None) -> dict[str, str]:
    """Map each role to its column: the one configured in `runs`, else one with a default name."""
    columns = {}
    for role, names in DEFAULT_COLUMN_NAMES.items():
        if configured_name := getattr(runs, role, None):
            columns[role] = resolve_run_column(table, configured_name, role)
            continue
        default_names = (metric, *names) if metric and role == "score" else names
        prefixes = COLUMN_PREFIXES + (SEARCH_PREFIXES if role in ("seed", "fold") else ())
        if name := match_column(table, *default_names, prefixes=prefixes):
            columns[role] = name
    if "score" not in columns and {"number", "value"} <= table.grid.columns.keys():  # Optuna
        columns["score"] = "value"
    if "score" not in columns and not metric and len(list_metric_columns(table)) == 1:
        [columns["score"]] = list_metric_columns(table)
    return columns


def validate_run_columns(table: InputTable, columns: dict[str, str]) -> None:
    location = table.locate_setting("ablation.runs")
    if not columns.keys() & {"seed", "fold"}:
        raise InputError(
            t'{table.name} has no column "seed" or "fold", so its runs cannot be paired, and one '
            t"score for each cannot tell a gain from noise. {LOGGING_HINT} If the table has such a "
            t'column, name it as in runs = {{ path = "{table.name}", seed = "…" }}. ({location})'
        )
    if "score" not in columns:
        unused_columns = [name for name in table.grid.columns if name not in columns.values()]
        candidates = format_quoted_list(list_metric_columns(table) or unused_columns, max_count=20)
        hint = get_text(t" Its other columns are {candidates}.") if unused_columns else ""
        raise InputError(
            t'{table.name} has no column "score", which gives each run\'s score.{hint} Add it, or '
            t'name it as in runs = {{ path = "{table.name}", score = "…" }}. ({location})'
        )
