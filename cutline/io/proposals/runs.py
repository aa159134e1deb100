"""Detection of a table of runs, and proposal of its [ablation] section."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cutline.config import Settings
from cutline.config.ablation import MAX_IDEAS
from cutline.config.load import load_settings
from cutline.config.model import INITIAL
from cutline.config.runs import GENERIC_SCORE_NAMES, RunsSettings
from cutline.errors import InputError, format_quoted_list
from cutline.io.column_names import normalize_name
from cutline.io.runs.columns import (
    PARAMETER_PREFIX,
    list_metric_columns,
    match_column,
    open_runs_table,
    read_text_column,
    resolve_run_column,
)
from cutline.io.runs.exports import find_fold_columns, reshape_export
from cutline.io.runs.load import Runs, load_runs
from cutline.io.runs.pairing import PairedRuns
from cutline.io.runs.parameters import (
    METADATA_COLUMN,
    InitialConfigurationError,
    has_metric_name,
    infer_parameters,
    read_configurations,
    read_replicates,
)
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

from .config_builder import Prompt, prompt_for_confirmation, prompt_until_valid
from .config_writer import BUDGET_COMMENT, format_toml_value

PENDING_IDEA_COMMENT = t"""
# To queue an idea that is yet to be run:
# [[ablation.ideas]]
# name = "Buy weather data"
# minutes = 30
# expected_gain = 0.01        # in the metric's units; positive is better
# pending = true
"""


@dataclass(frozen=True)
class RunsProposal:
    text: str  # of the config
    messages: list[str]


def propose_runs_config(
    source: str, path: str, answers: Mapping[str, str], prompt: Prompt | None
) -> RunsProposal | None:
    """Propose a config that refers to `source` as `path`, if that table contains runs."""
    if answers.keys() & {"label", "false_positive", "false_negative"}:
        return None
    report = {key: answers[key] for key in ("language", "locale") if key in answers}
    runs_config: dict[str, Any] = {
        key: answers[key] for key in ("sheet", "decimal") if key in answers
    }
    if "initial" in answers:
        runs_config["initial"] = parse_initial(answers["initial"])
    if "parameters" in answers:
        runs_config["parameters"] = [name.strip() for name in answers["parameters"].split(",")]

    def build_settings() -> Settings:
        return load_settings(
            {"report": report, "ablation": {"runs": {"path": source, **runs_config}}}
        )

    initial_settings = build_settings()
    try:
        export = open_runs_table(
            initial_settings, RunsSettings.model_validate({"path": source, **runs_config})
        )
        table, columns = reshape_export(export, RunsSettings(), None)
    except InputError:
        return None  # build_data_section reports the error
    is_export = is_tracker_export(table, columns) or "parameters" in answers
    if not (is_export or is_runs_table(table, columns)):
        return None
    score = select_metric_column(table, columns, answers.get("score"), prompt, is_export=is_export)
    if score is None:
        return None
    runs_config |= {"score": score} | ({"sheet": table.grid.sheet} if table.grid.sheet else {})
    is_initial_guessed = False
    try:
        pairing = PairedRuns.from_runs(load_runs(build_settings()))
    except InitialConfigurationError as error:
        if "initial" in answers:
            raise
        guess = error.suggestion
        question = get_text(t"Which is the initial model? [{guess.format_name(guess.initial)}]: ")
        answer = prompt(question).strip() if prompt else ""
        guessed_values = dict(zip(guess.parameters, guess.initial, strict=True))
        runs_config["initial"] = parse_initial(answer) if answer else guessed_values
        pairing, is_initial_guessed = PairedRuns.from_runs(load_runs(build_settings())), not prompt
    loaded_runs, metric = pairing.runs, score.removeprefix("metrics.")
    higher_is_better, is_confirmed = select_metric_direction(
        loaded_runs, metric, answers.get("direction"), prompt
    )
    # Columns that reshaping adds are found again by the build, so they are not written.
    roles = {
        role: name for role, name in loaded_runs.columns.items() if name in export.grid.columns
    }
    explicit_keys = {
        key: format_toml_value(setting)
        for key, setting in {**runs_config, **roles, "initial": loaded_runs.initial}.items()
        if key != "status" and setting not in (key, INITIAL)
    }
    if grouping := loaded_runs.grouping:
        explicit_keys["parameters"] = f"[{', '.join(map(format_toml_value, grouping.parameters))}]"
        explicit_keys["initial"] = grouping.format_initial()
    inline_keys = ", ".join(
        f"{key} = {value}"
        for key, value in {"path": format_toml_value(path), **explicit_keys}.items()
    )
    report_lines = [f"{key} = {format_toml_value(value)}" for key, value in report.items()]
    lines = ["[report]", *report_lines, ""] if report else []
    lines += [
        "[ablation]",
        *(
            [get_text(t"# `initial` is a guess: it should be the model in use today.")]
            * is_initial_guessed
        ),
        f"runs = {{ {inline_keys} }}" if explicit_keys else f"runs = {format_toml_value(path)}",
        f"metric = {format_toml_value(metric[:60])}",
        f"higher_is_better = {format_toml_value(higher_is_better)}"
        + ("" if is_confirmed else f"  # {get_text(t'a guess')}"),
        get_text(BUDGET_COMMENT),
    ]
    idea_count = len(loaded_runs.scores) - 1
    fold_clause = get_text(t" and {pairing.fold_count} folds") if pairing.fold_count > 1 else ""
    messages = [
        get_text(
            t'This is a table of runs. Ideas to compare with "{loaded_runs.initial}": '
            t"{idea_count:,}, on the seeds {pairing.seeds}{fold_clause}."
        ),
        get_text(
            t'A higher "{metric}" is taken to be better.'
            if higher_is_better
            else t'A lower "{metric}" is taken to be better.'
        ),
    ]
    if is_initial_guessed:
        messages.append(
            get_text(t"The initial model is a guess. If you use another, correct `initial`.")
        )
    return RunsProposal("\n".join(lines) + "\n" + get_text(PENDING_IDEA_COMMENT), messages)


def parse_initial(text: str) -> str | dict[str, str]:
    """Parse `text` as parameters such as `dropout=0, layers=2`, or else as a name."""
    if "=" not in text:
        return text
    pairs = (pair.partition("=") for pair in re.split(r",(?=[^,=]+=)", text))
    return {name.strip(): value.strip() for name, _, value in pairs}


def is_tracker_export(table: InputTable, columns: Mapping[str, str]) -> bool:
    """Return whether `table` has the columns of MLflow, W&B, Optuna or `cv_results_`."""
    statuses = {status.lower() for status in read_text_column(table, columns.get("status"))}
    has_parameters = any(map(PARAMETER_PREFIX.match, table.grid.columns))
    if statuses & {"finished", "complete"}:
        return (
            has_parameters
            or "seed" in columns
            or bool(match_column(table, "run id", "runtime", "sweep"))
        )
    has_folds = bool(find_fold_columns(table))
    return (has_folds and "idea" in columns) or (
        has_parameters
        and (has_folds or bool(match_column(table, "mean_test_score", "run id", "number")))
    )


def is_runs_table(table: InputTable, columns: Mapping[str, str]) -> bool:
    """Return whether `table` has about one row per idea, seed and fold, unlike a table of cases
    that has name and fold columns.
    """
    if not columns.keys() & {"seed", "fold"}:
        return False
    if "idea" not in columns:
        if table.row_count > MAX_IDEAS * len(set(read_replicates(table, columns))):
            return False
        configurations = read_configurations(table, infer_parameters(table, columns))
        return (
            len(set(zip(configurations, read_replicates(table, columns), strict=False)))
            == table.row_count
        )
    if normalize_name(columns["idea"]).endswith(("idea", "runname")):
        return True
    ideas, seeds, folds = (
        read_text_column(table, columns.get(role)) for role in ("idea", "seed", "fold")
    )
    replicates = set(zip(seeds, folds, strict=True))
    runs = set(zip(ideas, seeds, folds, strict=True))
    return len(runs) > 2 / 3 * max(table.row_count, len(set(ideas)) * len(replicates))


def select_metric_column(
    table: InputTable,
    columns: Mapping[str, str],
    answer: str | None,
    prompt: Prompt | None,
    *,
    is_export: bool,
) -> str | None:
    """Return the metric's column, or None if there is no candidate."""

    def resolve_metric_column(text: str) -> str:
        return resolve_run_column(table, text or "?", "score")

    if answer or "score" in columns:
        return resolve_metric_column(answer) if answer else columns["score"]
    unassigned = [
        name
        for name in table.grid.columns
        if name not in columns.values()
        and not (METADATA_COLUMN.fullmatch(name) or PARAMETER_PREFIX.match(name))
    ]
    candidates = (
        list(find_fold_columns(table))
        or list_metric_columns(table)
        or list(filter(has_metric_name, unassigned))
        or (unassigned if is_export or len(unassigned) == 1 else [])
    )
    if len(candidates) < 2:
        return next(iter(candidates), None)
    choices = format_quoted_list(candidates, max_count=20)
    question = get_text(t"{table.name} is a table of runs. Which is the metric: {choices}?")
    if prompt is None:
        raise InputError(t"{question} Name it with --score.")
    return prompt_until_valid(prompt, f"{question} ", resolve_metric_column)


def select_metric_direction(
    runs: Runs, metric: str, answer: str | None, prompt: Prompt | None
) -> tuple[bool, bool]:
    """Return whether a higher `metric` is better, and whether the user confirmed that."""
    if answer:
        if answer.lower() not in ("higher", "lower"):
            raise InputError(t'--direction: "{answer}" is neither "higher" nor "lower".')
        return answer.lower() == "higher", True
    inferred_direction, question = (
        runs.infer_direction(metric),
        get_text(t'Is a higher "{metric}" better?'),
    )
    if prompt and (inferred_direction is None or metric.lower() in GENERIC_SCORE_NAMES):
        return prompt_for_confirmation(prompt, question), True
    if inferred_direction is None:
        raise InputError(t"{question} Give --direction higher or --direction lower.")
    return inferred_direction, False
