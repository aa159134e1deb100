"""The `[policy]` table: the form that the plan takes."""

from typing import Annotated, Literal

from pydantic import Field

from .config_table import ConfigTable


class PolicySettings(ConfigTable):
    kind: Literal["auto", "score", "rule"] = "auto"
    """`"score"`: one threshold even with per-case prices. `"rule"`: the [simple
    rule](simple-rule.md)."""
    max_conditions: Annotated[int, Field(ge=1, le=20, strict=True)] = 8
    """In the simple rule. At most 20."""
