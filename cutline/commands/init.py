"""The `init` command: generate a valid config from a table and two prices."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from cutline.config import Settings
from cutline.errors import InputError, format_quoted_list
from cutline.io.dataset import Dataset
from cutline.io.proposals.ablation import format_ablation_section
from cutline.io.proposals.amounts import parse_amount, parse_currency
from cutline.io.proposals.config_builder import (
    NONE_ANSWER,
    ConfigBuilder,
    Prompt,
    parse_boolean,
    prompt_for_confirmation,
    prompt_until_valid,
)
from cutline.io.proposals.config_writer import (
    ERROR_COST_DESCRIPTIONS,
    MARGIN_PRICE_DESCRIPTIONS,
    format_config,
)
from cutline.io.proposals.data_section import build_data_section
from cutline.io.proposals.experiment import propose_experiment
from cutline.io.proposals.protected import suggest_protected
from cutline.io.proposals.runs import propose_runs_config
from cutline.io.validation.volume import estimate_volume, find_volume_shortfall
from cutline.localization import Term, get_text, set_message_language
from cutline.pipelines.build.pricing import read_pricing
from cutline.urls import is_url

from . import DEFAULT_CONFIG, CommandResult, collect_config_flags

IN_SAMPLE_SCORES_MESSAGE = (
    t"A model scores its own training rows too well, so the report would promise more than it can "
    t"earn. Score only rows that it never saw; or add a column that marks each row as train, "
    t"validation or test; or give --score none to have a model trained on this table."
)


def run_command(options: Namespace, _: None) -> CommandResult:
    answers = collect_config_flags(options)
    set_message_language(answers.get("language"))
    prompt = input if sys.stdin and sys.stdin.isatty() else None
    config_path = options.config or DEFAULT_CONFIG
    messages = create_config(options.table, config_path, answers, prompt=prompt)
    program = "python build.py" if sys.argv[0].endswith("build.py") else "cutline"
    config_flag = "" if config_path == DEFAULT_CONFIG else f" --config {config_path}"
    output_message = get_text(
        t"Wrote {config_path}. Read it over, then build the report with: {program}{config_flag}"
    )
    return CommandResult("\n".join([*messages, output_message]))


def create_config(
    table: str, config_path: Path, answers: Mapping[str, str], *, prompt: Prompt | None
) -> list[str]:
    """Write a config for `table` to `config_path`, and return the messages to print. Values absent
    from `answers` are inferred, or requested with `prompt`.
    """
    if config_path.exists() or config_path.is_symlink():
        raise build_config_exists_error(config_path)
    source = table if is_url(table) else str(Path(table).expanduser())
    path = source if is_url(source) else compute_relative_path(config_path.parent, Path(source))
    has_margin = bool(answers.keys() & MARGIN_PRICE_DESCRIPTIONS)
    if not has_margin and (runs := propose_runs_config(source, path, answers, prompt)):
        write_new_file(config_path, runs.text)
        return runs.messages
    price_prompts = {
        key: get_text(text) for key, text in MARGIN_PRICE_DESCRIPTIONS.items() if has_margin
    }
    price_prompts |= {
        key: get_text(t"the cost of {meaning}")
        for key, meaning in ERROR_COST_DESCRIPTIONS.items()
        if key in answers or not has_margin
    }
    is_ablation_only = "ablation" in answers and not answers.keys() & price_prompts.keys()
    if is_ablation_only:
        price_prompts, answers = {}, {"score": NONE_ANSWER, **answers}
    if prompt is None and (missing := [key for key in price_prompts if key not in answers]):
        flags = get_text(t" and ").join(
            f"{format_flag(key)} ({price_prompts[key]})" for key in missing
        )
        alternative = "" if has_margin else get_text(t", or else --margin and --action-cost")
        raise InputError(
            t"Prices cannot be inferred from the table. Give {flags}{alternative}. To compare "
            t"ideas for a model without prices, give --ablation."
        )
    builder = ConfigBuilder(
        report={key: answers[key] for key in ("language", "locale", "currency") if key in answers},
        data={key: answers[key] for key in ("sheet", "decimal", "date_order") if key in answers},
    )
    if order := builder.data.get("date_order"):
        builder.data["date_order"] = order.replace("-", "_")
    if (missing_codes := answers.get("missing", "")).lower() == NONE_ANSWER:
        builder.declined_keys.add("missing")
    elif missing_codes:
        builder.data["missing"] = [code.strip() for code in missing_codes.split(",")]
    builder.build_settings()  # so that errors in other keys are not attributed to --period
    with prefix_errors_with_flag("period"):
        volume = {"cases": 1, "period": answers.get("period", "month").lower()}
        volume_settings = builder.build_settings(volume=volume).volume
    assert volume_settings is not None
    period = volume_settings.period
    dataset = build_data_section(builder, source, answers, prompt)
    rows = (
        get_text(t"these rows")
        if dataset.splits is None
        else get_text(t"the validation or test rows")
    )
    if (
        prompt
        and dataset.scores
        and prompt_for_confirmation(
            prompt, get_text(t"Was the model trained or tuned on any of {rows}?")
        )
    ):
        raise InputError(IN_SAMPLE_SCORES_MESSAGE)
    builder.data["path"] = path
    ablation_section = format_ablation_section(dataset) if "ablation" in answers else ""
    if is_ablation_only:
        text = format_config(
            {"report": builder.report, "data": builder.data},
            builder,
            [],
            is_interactive=bool(prompt),
        )
        write_new_file(config_path, text + ablation_section)
        return describe_config(builder, dataset, {})

    def resolve_answer(key: str, question: str, parse: Callable[[str], Any]) -> Any:
        if key not in answers:
            return prompt_until_valid(prompt, question, parse) if prompt else None
        with prefix_errors_with_flag(key):
            return parse(answers[key])

    price_parser = partial(parse_price, builder, dataset)
    prices = {
        key: resolve_answer(key, f"{text.capitalize()}: ", price_parser)
        for key, text in price_prompts.items()
    }
    if "prevents" in answers:
        prices["prevents"] = resolve_answer("prevents", "", parse_boolean)
    sections = {"report": builder.report, "data": builder.data, "prices": prices}
    question = get_text(
        t"The most actions in a {Term(period)}, as a count or a percentage (Enter for no limit): "
    )
    capacity = resolve_answer("capacity", question, partial(parse_capacity, builder)) or {}
    if "limit" in capacity or answers.keys() & {"volume", "period"}:
        estimated_cases = estimate_volume(dataset, period)
        default_hint = f" [{estimated_cases}]" if estimated_cases else ""
        cases = resolve_answer(
            "volume",
            get_text(t"Out of how many cases a {Term(period)}{default_hint}: "),
            lambda text: parse_volume(builder, text or str(estimated_cases or "")),
        )
        if not (cases or estimated_cases):
            raise InputError(
                t"Out of how many cases a {Term(period)}? The table's dates do not tell, and a "
                t"count of actions means nothing without it. Give it as in --volume 2000 --period "
                t"week, or give a share, as in --capacity 10%."
            )
        builder.inferred_keys |= set() if cases else {"cases"}
        sections["volume"] = {"cases": cases or estimated_cases, "period": period}
        if cases and (observed := find_volume_shortfall(dataset, cases, period)):
            shortfall = get_text(
                t"The table's latest dates have about {observed:,} cases a {Term(period)}."
            )
            if prompt and not prompt_for_confirmation(
                prompt, get_text(t"{shortfall} Are there really {cases:,} now?")
            ):
                sections["volume"]["cases"] = observed
            else:
                sections["volume"]["sampled"] = True
    sections["capacity"] = capacity
    experiment = propose_experiment(builder, dataset, prices, prompt)
    dataset = (experiment and experiment.dataset) or dataset
    messages, comment = describe_config(builder, dataset, sections.get("volume", {})), ""
    if experiment:
        sections |= experiment.sections
        messages, comment = [*messages, experiment.message], experiment.comment
    # Apply the build's own validation of prices and capacity.
    read_pricing(builder.build_settings(**sections), dataset, test_case_count=dataset.row_count)
    suggestion = suggest_protected(builder, dataset.columns.table)
    write_new_file(
        config_path,
        format_config(sections, builder, suggestion, is_interactive=prompt is not None)
        + comment
        + ablation_section,
    )
    return [*messages, *suggestion]


def describe_config(
    builder: ConfigBuilder, dataset: Dataset, volume: Mapping[str, Any]
) -> list[str]:
    """Describe the settings for which a wrong inference would change the report most."""
    data = builder.data
    outcome = f'"{data["positive"]}"' if "positive" in data else get_text(t"yes or 1")
    messages = [get_text(t'The action is aimed at the cases where "{data["label"]}" is {outcome}.')]
    if not dataset.scores:
        messages.append(
            get_text(
                t"With no scores, a model will be trained on "
                t"{format_quoted_list(dataset.features.columns)}."
            )
        )
    for name in dataset.scores:
        direction = "lower" if name in dataset.inverted_scores else "higher"
        messages.append(
            get_text(
                t'The scores are in "{name}", and a {Term(direction)} one makes that outcome '
                t"likelier."
            )
        )
    messages += [
        get_text(t'Each row stands for as many cases as "{data[key]}" says.')
        for key in ("weight", "count")
        if key in data
    ]
    messages += [
        get_text(t'"{name}" is left out: it {reason}.')
        for name, reason in builder.drop_reasons.items()
    ]
    if "missing" in builder.inferred_keys:
        coded_columns = [name for name in data["missing"] if name in dataset.columns.names]
        messages.append(
            get_text(
                t"Missing-value codes are read as blank in {format_quoted_list(coded_columns)}."
            )
        )
    if dataset.protected:
        messages.append(
            get_text(
                t"Groups are compared by {format_quoted_list(dataset.protected)}, which no model "
                t"will learn from."
            )
        )
    if "cases" in builder.inferred_keys:
        messages.append(
            get_text(
                t"By its dates the table now has {volume['cases']:,} cases a "
                t"{Term(volume['period'])}. If it is a sample, correct that under [volume] and "
                t"add sampled = true."
            )
        )
    if volume.get("sampled"):
        messages.append(
            get_text(
                t"The table has fewer than {volume['cases']:,} cases a {Term(volume['period'])}, "
                t"so it is read as a sample of the volume that you gave. If it has every case, "
                t"omit --volume."
            )
        )
    return messages


def format_flag(key: str) -> str:
    return "--" + key.replace("_", "-")


@contextmanager
def prefix_errors_with_flag(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(t"{format_flag(key)}: {error}") from None


def build_config_exists_error(config_path: Path) -> InputError:
    return InputError(t"{config_path} already exists. Edit it, or name another file with --config.")


def compute_relative_path(directory: Path, table: Path) -> str:
    try:
        relative = os.path.relpath(table.parent.resolve() / table.name, directory.resolve())
        return Path(relative).as_posix()
    except ValueError:  # on another drive
        return table.resolve().as_posix()


def parse_price(builder: ConfigBuilder, dataset: Dataset, text: str) -> float | str:
    """Parse `text` as an amount, recording its currency in `builder`, or as a column expression."""
    amount = parse_amount(text, builder.build_settings())
    if (
        amount is None
        and any(map(str.isalpha, text))
        and dataset.find_source_columns(text, "prices")
    ):
        dataset.evaluate_expression(text, "prices")
        return text
    if amount is None or amount < 0 or "%" in text:
        raise InputError(t'"{text}" is not a cost such as 15, or such as 0.25 * amount.')
    if currency := parse_currency(text):
        builder.report.setdefault("currency", currency)
    return int(amount) if amount.is_integer() else amount


def parse_count(settings: Settings, text: str) -> int:
    count = parse_amount(text, settings, is_integer=True)
    if count is None or not count.is_integer():
        raise InputError(t'"{text}" is not a count such as 200.')
    return int(count)


def parse_volume(builder: ConfigBuilder, text: str) -> int:
    """Parse `text` as volume.cases, and validate it against the config schema."""
    cases = parse_count(builder.build_settings(), text)
    builder.build_settings(volume={"cases": cases})
    return cases


def parse_capacity(builder: ConfigBuilder, text: str) -> dict[str, float]:
    """Parse `text` as capacity.limit or .share, and validate it against the config schema."""
    if not text.strip():
        return {}
    settings = builder.build_settings()
    capacity: dict[str, float]
    if "%" not in text:
        capacity = {"limit": parse_count(settings, text)}
    elif (share := parse_amount(text, settings)) is not None:
        capacity = {"share": share}
    else:
        raise InputError(t'"{text}" is not a share of the cases such as 10%.')
    builder.build_settings(capacity=capacity)
    return capacity


def write_new_file(config_path: Path, text: str) -> None:
    """Write `text` to `config_path`, which must not exist."""
    try:
        config_path.parent.mkdir(parents=True, exist_ok=True)
        with config_path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise build_config_exists_error(config_path) from None
    except OSError as error:
        raise InputError(t"Cannot write {config_path}: {Term(error.strerror)}.") from None
