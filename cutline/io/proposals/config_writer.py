"""TOML serialization of a proposed config, with a comment per key and inferred keys marked."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cutline.localization import get_text

from .config_builder import ConfigBuilder

BARE_NUMBER = re.compile(r"-?[1-9]([0-9]*|[0-9]{0,8}\.[0-9]?[1-9])")  # TOML reads it back unchanged
ERROR_COST_DESCRIPTIONS = frozendict(
    {
        "false_positive": t"acting on a case that turns out negative, such as a wasted call",
        "false_negative": t"missing a case that turns out positive, such as a lost sale",
    }
)
MARGIN_PRICE_DESCRIPTIONS = frozendict(
    {
        "margin": t"what a positive brings if it is acted on",
        "action_cost": t"what one action costs",
    }
)
KEY_COMMENTS = frozendict(
    {
        "label": t"the outcome",
        "positive": t"the outcome that the action is aimed at",
        "negative": t"every other outcome",
        "derived": t"converts predicted-class confidence to the positive class's probability",
        "score": t"your model's scores; without this line a model is trained",
        "direction": t"which scores make the positive outcome likelier",
        "weight": t"how many cases each sampled row stands for",
        "count": t"how many identical cases each row is",
        "missing": t"codes that mean blank; [] says that a column has none",
        "split": t"train, validation or test",
        "id": t"names each row, and is kept out of the model",
        "group": t"the rows of one group stay on one side of the split",
        "time": t"each period is tested on what came before it",
        "protected": t"groups that the report compares, and that no model learns from",
        "limit": t"actions at most in each period of [volume]",
        "share": t"of the cases can be acted on",
        "cases": t"in each period",
        "sampled": t"the table has fewer cases in a period than there really are",
        "margin": t"what each outcome that the action wins, or prevents, is worth",
        "action_cost": t"of each action",
        "prevents": t"the action is meant to make the outcome rarer",
        "column": t"says who was acted on, which must have been drawn at random",
        "treated": t"the arm that was acted on",
        "control": t"the arm that was left alone",
        **{key: t"the cost of {meaning}" for key, meaning in ERROR_COST_DESCRIPTIONS.items()},
    }
)
DATA_KEY_ORDER = ("path", "sheet", "decimal", "date_order", *KEY_COMMENTS)
OUT_OF_SAMPLE_COMMENT = (
    t"# The figures assume that the model never saw these rows in training or tuning. If it did,\n"
    t"# they promise too much: score other rows, or mark the training rows in a `split` column."
)
BUDGET_COMMENT = t"# budget_minutes = 480        # the time that there is for ideas"


def format_config(
    sections: Mapping[str, Mapping[str, Any]],
    builder: ConfigBuilder,
    suggestion: list[str],
    *,
    is_interactive: bool,
) -> str:
    """Return `sections` as TOML, with the lines of `suggestion` as comments under [data].

    `is_interactive` means that the user has confirmed that the scores are out of sample.
    """
    lines = (
        [get_text(t"# Check the lines marked as guesses, then build the report.")]
        if builder.inferred_keys
        else []
    )
    for name, values in sections.items():
        keys = sorted(values, key=DATA_KEY_ORDER.index) if name == "data" else values
        lines += ["", f"[{name}]"] if values else []
        for key in keys:
            if values[key] == []:
                continue
            comment = get_text(KEY_COMMENTS.get(key, t""))
            comment = get_text(t"a guess: {comment}") if key in builder.inferred_keys else comment
            format_value = format_missing_codes if key == "missing" else format_toml_value
            line = f"{key} = {format_value(values[key])}"
            lines.append(f"{line:<28}  # {comment}" if comment else line)
        if name != "data":
            continue
        if builder.drop_reasons:
            drop_lines = (
                f"  {format_toml_value(column)},  # {reason}"
                for column, reason in builder.drop_reasons.items()
            )
            lines += ["drop = [", *drop_lines, "]"]
        elif not values.get("score"):
            comment = get_text(t"list what is not known when the decision is made")
            lines.append(f"{'# drop = []':<28}  # {comment}")
        if values.get("score") and not is_interactive:
            lines.append(get_text(OUT_OF_SAMPLE_COMMENT))
        lines += [f"# {line}" for line in suggestion]
    return "\n".join(lines).lstrip() + "\n"


def format_toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return format_inline_table({key: format_toml_value(item) for key, item in value.items()})
    is_singleton = isinstance(value, list) and len(value) == 1
    text = json.dumps(value[0] if is_singleton else value, ensure_ascii=False)
    return text.replace("\x7f", "\\u007f")


def format_inline_table(formatted_values: Mapping[str, str]) -> str:
    pairs = (f"{format_toml_value(key)} = {value}" for key, value in formatted_values.items())
    return "{ " + ", ".join(pairs) + " }"


def format_missing_codes(missing: Any) -> str:
    """Format data.missing, with numeric codes unquoted."""
    if isinstance(missing, dict):
        return format_inline_table(
            {name: format_missing_codes(column_codes) for name, column_codes in missing.items()}
        )
    codes = [missing] if isinstance(missing, str) else missing
    items = (code if BARE_NUMBER.fullmatch(code) else format_toml_value(code) for code in codes)
    return f"[{', '.join(items)}]"
