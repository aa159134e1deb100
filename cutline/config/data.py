"""The `[data]` table: the input file and its column roles."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, field_validator, model_validator

from cutline.localization import get_text

from .config_table import ConfigTable, Names, NonNegative, Share, ensure_list


def normalize_label_values(value: Any) -> Any:
    return [str(item).lower() if isinstance(item, bool) else item for item in ensure_list(value)]


LabelValues = Annotated[tuple[str, ...], BeforeValidator(normalize_label_values)]
Direction = Literal["higher", "lower"]
MAX_SCORE_COLUMNS = 200  # each adds a report row, and a policy per slider step


class DataSettings(ConfigTable):
    path: str | None = None  # unresolved: relative to Settings.directory, or a URL
    """A file, an http(s) URL, or a directory of Parquet parts."""
    label: str
    """The outcome (target) column."""
    label_type: Literal["binary", "continuous"] = "binary"
    """`"continuous"` for an amount, such as revenue."""
    positive: LabelValues = ()
    """The positive class: one value or a list. Default: 1, true, yes or sí."""
    negative: LabelValues = ()
    """The other values, if the label has more than two. `""` is a blank."""
    score: Names = ()
    """A column of scores, or up to 200 to compare. Default: train a model."""
    current: str | None = None
    """The incumbent policy's column: scores, or yes/no."""
    direction: Direction | dict[str, Direction] | None = None
    """`"lower"` if low scores mark positives. By column: `{ points = "lower" }`."""
    weight: str | None = None
    """A column of sampling weights. Each row is one observation."""
    count: str | None = None
    """A column of frequency weights: identical cases per row."""
    missing: Names | dict[str, Names] = ()
    """Missing-value codes: `[-9999]`, or `{ age = [999] }`."""
    protected: Names = ()
    """Attributes audited for fairness, and never used as features."""
    split: str | None = None
    """A column of `train`, `validation` and `test` (or their Spanish names)."""
    id: str | None = None
    """The case identifier. Default: detected by name."""
    group: str | None = None
    """Keeps rows in one fold. Default: an id that repeats."""
    time: str | None = None
    """The case's date. It enables the backtest."""
    features: Names | None = None
    """The model's columns. Default: all usable ones."""
    drop: Names = ()
    """Columns excluded from the model."""
    post_treatment: Names = ()
    """Columns recorded after treatment: dropped, and exempt from the balance check."""
    categories: Names = ()
    """Numeric columns that are codes, such as postcodes."""
    derived: dict[str, str] = {}
    """New columns: `{ unit_price = "amount / units" }`."""
    segments: Names = ()
    """Columns to break the result down by."""
    base_rate: Share | None = None
    """The true prevalence, if the sample was rebalanced."""
    duplicates: Literal["keep", "drop"] | None = None
    """`"keep"` or `"drop"` identical rows."""
    label_delay: NonNegative | None = None
    """Days until a label is final. Needs `time`."""
    unlabeled: Literal["drop"] | None = None
    """`"drop"` if labels are missing at random."""
    sheet: str | None = None
    """A workbook's sheet. Default: the one with the label."""
    encoding: str | None = None
    """Any but UTF-8, UTF-16 and Windows-1252, which are detected."""
    decimal: Literal[".", ","] | None = None
    """`"."` or `","`, if the file is ambiguous."""
    date_order: Literal["day_first", "month_first"] | None = None
    """`"day_first"` or `"month_first"`, if the file is ambiguous."""

    @property
    def is_continuous(self) -> bool:
        return self.label_type == "continuous"

    @model_validator(mode="before")
    @classmethod
    def add_current_to_scores(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(current := values.get("current"), str):
            scores = ensure_list(values.get("score", []))
            matched = [
                name for name in scores if str(name).strip().lower() == current.strip().lower()
            ]
            if matched:
                return {**values, "current": matched[0]}
            if scores:
                return {**values, "score": [*scores, current]}
        return values

    @field_validator("score")
    @classmethod
    def validate_score_count(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(names) > MAX_SCORE_COLUMNS:
            raise ValueError(
                get_text(t"lists {len(names):,} models, and the limit is {MAX_SCORE_COLUMNS}")
            )
        return names

    @field_validator("path", mode="before")
    @classmethod
    def convert_path(cls, value: Any) -> Any:
        return value.__fspath__() if hasattr(value, "__fspath__") else value

    @field_validator("direction", mode="before")
    @classmethod
    def validate_direction(cls, value: Any) -> Any:
        directions = value.values() if isinstance(value, dict) else [value]
        if any(direction not in (None, "higher", "lower") for direction in directions):
            raise ValueError(
                get_text(
                    t'must be "higher" or "lower", whichever scores mean a likelier positive, or '
                    t'one for each score, as in {{ points = "lower" }}'
                )
            )
        return value

    @field_validator("missing", mode="before")
    @classmethod
    def validate_missing_codes(cls, value: Any) -> Any:
        lists = value.values() if isinstance(value, dict) else [value]
        if any(
            type(code) not in (str, int, float) for codes in lists for code in ensure_list(codes)
        ):
            raise ValueError(
                get_text(t'must list numbers or text in quotes, as in [-9999, "1900-01-01"]')
            )
        return value

    @field_validator("encoding")
    @classmethod
    def validate_encoding(cls, value: str | None) -> str | None:
        try:
            b" ".decode(codecs.lookup(value or "utf-8").name, "ignore")
        except LookupError:
            raise ValueError(get_text(t'"{value}" is not an encoding such as "cp1251"')) from None
        return value

    @model_validator(mode="after")
    def validate_dependent_keys(self) -> Self:
        if self.current and not self.score:
            raise ValueError(
                get_text(
                    t"has current, so it needs score too: the column to compare today's rule with"
                )
            )
        if self.direction and not self.score:
            raise ValueError(
                get_text(t"has direction, so it needs score too: the column that it describes")
            )
        if self.label_delay is not None and not self.time:
            raise ValueError(
                get_text(t"has label_delay, so it needs time too: the column of case dates")
            )
        if self.features == ():
            raise ValueError(get_text(t"lists no features. Leave the key out to use every column"))
        return self
