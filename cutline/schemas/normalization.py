"""What the reader changed in a table's cells, for the report's data checks."""

from dataclasses import dataclass
from typing import Literal

type NormalizationKind = Literal[
    "spellings",
    "decimal_comma",
    "thousands_separator",
    "percent_sign",
    "unit",
    "parentheses",
    "duration",
    "day_first",
    "month_first",
    "numeric_date",
    "null_token",
]


@dataclass(frozen=True)
class Normalization:
    """One kind of change to one column. `example` is a cell's text, and `replacement` the spelling
    that it was merged into. Both are None if they could identify a person.
    """

    kind: NormalizationKind
    column: str
    example: str | None = None
    replacement: str | None = None
