"""Schemas of the stored formats, and their JSON encoding."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any

RESULTS_FORMAT = 1
MODEL_FILE_NAME = "model.npz"

type JsonObject = dict[str, Any]


@dataclass(frozen=True)
class Check:
    """A data warning, displayed as the message `checks.<code>` formatted with `facts`.

    A `serious` check can invalidate the report's figures, and may become a caveat on page one.
    """

    code: str
    facts: Mapping[str, Any] = frozendict()
    serious: bool = False


def to_json_value(value: Any) -> Any:
    """Convert `value` to strict JSON types, without dataclasses, NumPy scalars, NaN or negative
    zero.
    """
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return int(value) if value.is_integer() and abs(value) < 2**53 else float(value)
    if isinstance(value, Mapping):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if is_dataclass(value):
        return to_json_value(vars(value))
    return to_json_value(value.tolist()) if hasattr(value, "tolist") else value


def encode_json(value: Mapping[str, object]) -> bytes:
    return (json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode()
