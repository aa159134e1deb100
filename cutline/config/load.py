"""Loading of report.toml, and formatting of its validation errors."""

import copy
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from cutline.config import Settings
from cutline.config.config_table import ConfigTable
from cutline.config.validation_reasons import describe_violation
from cutline.decoding import decode_text
from cutline.errors import InputError, suggest_name
from cutline.localization import Term, find_language, get_text, set_message_language
from cutline.urls import is_url_like, redact_url

SECRET_KEY_PATTERN = "pass|token|secret"


def load_settings(
    config: str | Path | Mapping[str, Any],
    overrides: Sequence[str] = (),
    *,
    for_report: bool = True,
) -> Settings:
    """Load `config` from a path or a mapping, and apply each `KEY=VALUE` of `overrides`. Only a
    config `for_report` requires [prices] or [ablation]."""
    file = None if isinstance(config, Mapping) else Path(config)
    language = find_language("\n".join(overrides))
    set_message_language(language)
    raw_config = dict(config) if isinstance(config, Mapping) else read_toml(Path(config), language)
    values = copy.deepcopy(raw_config)
    if isinstance(report := values.get("report"), Mapping):
        set_message_language(language or report.get("language"))
    for override in overrides:
        apply_override(values, override)
    context = {"folder": file.parent if file else Path(), "for_report": for_report}
    try:
        settings = Settings.model_validate(values, context=context)
    except ValidationError as error:
        raise InputError(
            format_validation_error(error, values, file.name if file else Term("the config"))
        ) from None
    settings._file, settings._raw_config = file, raw_config
    return settings


def read_toml(file: Path, language: str | None = None) -> dict[str, Any]:
    """Parse `file`. A syntax error is in `language`, or else in the one that the file names."""
    try:
        text = decode_text(file.read_bytes(), name=file.name)
    except OSError as error:
        raise InputError(
            t"Cannot read the config {redact_url(file)}: {Term(error.strerror)}. `init TABLE` "
            t"writes one."
        ) from None
    lines = re.split(r"\r\n|\r|\n", text)
    try:
        return tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        set_message_language(language or find_language(text))
        position, line = (
            t"line {error.lineno}, column {error.colno}",
            lines[error.lineno - 1].strip(),
        )
        if error.pos >= len(error.doc):
            position, line = t"end of document", text.strip().splitlines()[-1].strip()
        hint = get_toml_hint(line)
        if is_url_like(line) or re.match(rf"[\w.]*({SECRET_KEY_PATTERN})|path\b.*@", line.lower()):
            line = get_text(t"(not shown, as it may hold a password)")
        raise InputError(
            t"{file.name} is not valid TOML: {Term(error.msg)} (at {position}): {line}\n{hint}"
        ) from None


def get_toml_hint(line: str) -> str:
    """Return a hint for the most likely TOML syntax error in `line`."""
    if re.search("[“”‘’„«»]", line):
        return get_text(t'Use straight quotes ("), not curly ones.')
    if "\u00a0" in line:
        return get_text(
            t"The line contains a no-break space, common in pasted text. Retype its spaces."
        )
    if "\\" in line:
        return get_text(t"Write a path with forward slashes, or inside single quotes.")
    if re.search(r"=\s*-?[\d.]+[, ]\d", line):
        return get_text(
            t"Write numbers with a decimal point and no thousands separator, as in 1500.5."
        )
    return get_text(t'Write each key once, as key = "text in quotes", key = 15 or key = true.')


def apply_override(values: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals or is_url_like(f"{key}="):
        raise InputError(
            t"--set takes KEY=VALUE, such as prices.false_positive=40, "
            t'not "{redact_url(override)}".'
        )
    *tables, name = key.strip().split(".")
    for table in tables:
        values = values.setdefault(table, {})
        if not isinstance(values, dict):
            raise InputError(t'--set {key}: "{table}" is a value, not a table of settings.')
    try:
        values[name] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        values[name] = text  # the shell removed the quotes


def format_validation_error(error: ValidationError, values: Any, source: str) -> str:
    """Convert pydantic's `error` into one message that names the key and the remedy."""
    # A misspelled key also causes a "missing" error, so report the unknown key first.
    problem = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    location = problem["loc"]
    key = format_key(location, values)
    if problem["type"] == "extra_forbidden":
        if location[0] == "email" and re.search(SECRET_KEY_PATTERN, str(location[-1]).lower()):
            return get_text(
                t"{source} must hold no secret. Remove {key}, and set CUTLINE_SMTP_PASSWORD "
                t"or CUTLINE_SMTP_TOKEN in the environment."
            )
        return get_text(t'{source} has an unknown key "{key}". {suggest_key(location)}')
    if problem["type"] == "missing":
        return get_text(t"{source} needs a value for {key}.")
    if problem["type"] == "value_error":
        reason = str(problem["ctx"]["error"]).rstrip(".")
        end = "" if reason.endswith("?") else "."
        return (
            get_text(t"{key} in {source}: {reason}{end}")
            if key
            else get_text(t"{source} {reason}{end}")
        )
    if problem["type"] in ("model_type", "dict_type"):
        return get_text(
            t"{key} in {source} must be a table of settings, not {redact_url(problem['input'])!r}."
        )
    violation = describe_violation(problem)
    return get_text(t"{key} in {source} {violation}, not {redact_url(problem['input'])[:60]!r}.")


def format_key(location: Sequence[str | int], values: Any) -> str:
    """Format `location` as a dotted key, indexing lists by id: `ablation.ideas[G].minutes`."""
    name = ""
    for step in location:
        try:
            values = values[step]
        except LookupError, TypeError:
            values = None
        if isinstance(step, str):
            name += f".{step}"
        elif isinstance(values, dict):
            name += f"[{values.get('id', values.get('name', step + 1))}]"
    return name.lstrip(".")


def suggest_key(location: Sequence[str | int]) -> str:
    table: type[ConfigTable] = Settings
    for step in location[:-1]:
        if field := table.model_fields.get(str(step)):
            table = next(find_table_types(field.annotation), table)
    unknown_key = str(location[-1])
    known_keys = [field.alias or name for name, field in table.model_fields.items()]
    parent_tables = [
        f"[{name}]"
        for name, field in Settings.model_fields.items()
        if any(unknown_key in other.model_fields for other in find_table_types(field.annotation))
    ]
    return (
        get_text(t"It belongs under {get_text(t' or ').join(sorted(parent_tables))}.")
        if parent_tables
        else suggest_name(unknown_key, known_keys)
    )


def find_table_types(annotation: Any) -> Iterator[type[ConfigTable]]:
    """Yield the `ConfigTable` subclasses nested in the type `annotation`."""
    for inner in get_args(annotation):
        yield from find_table_types(inner)
    if isinstance(annotation, type(ConfigTable)) and issubclass(annotation, ConfigTable):
        yield annotation
