"""The `[prices]`, `[scenarios]`, `[volume]`, `[capacity]` and `[threshold]` tables."""

import math
import re
from typing import Annotated, Any, Literal, Self, final

from pydantic import BeforeValidator, Field, PlainValidator, PrivateAttr, model_validator

from cutline.localization import get_text

from .config_table import (
    ConfigTable,
    NonNegative,
    Number,
    Positive,
    ensure_list,
    validate_magnitude,
)

PRICE_NAMES = (
    "false_positive",
    "false_negative",
    "true_positive",
    "true_negative",
    "margin",
    "action_cost",
)


def parse_price(value: Any) -> float | str:
    if isinstance(value, str):
        if re.fullmatch(r"\s*-?(\d+[.,]\d{3}|[\d.]*,[\d,.]*)\s*", value):
            raise ValueError(
                get_text(t'"{value}" can be read two ways. Write it unquoted, as 1500 or 1.5')
            )
        try:
            value = float(value)
        except ValueError:
            return str(value).strip()
    if isinstance(value, bool) or not hasattr(value, "__float__") or not math.isfinite(value):
        raise ValueError(
            get_text(t'must be a number, or an expression over columns such as "0.25 * amount"')
        )
    return validate_magnitude(float(value))


Price = Annotated[float | str, PlainValidator(parse_price)]


class PriceOverrides(ConfigTable):
    """The prices of a scenario that differ from `[prices]`. Every field is optional."""

    false_positive: Price | None = None
    """Cost of acting on a negative. Default: `action_cost`."""
    false_negative: Price | None = None
    """Cost of missing a positive. Default: `margin - action_cost`."""
    true_positive: Price | None = None
    """Cost of acting on a positive. Default: 0."""
    true_negative: Price | None = None
    """Cost of leaving a negative alone. Default: 0."""
    margin: Price | None = None
    """What a positive brings in when the action works."""
    action_cost: Price | None = None
    """Cost of each action."""
    success_rate: Annotated[Number, Field(gt=0, le=1)] | None = None
    """The share of actions on positives that work. Default: 1."""
    fixed_cost: NonNegative | None = None
    """Cost per period of acting at all, outside any budget. Needs `[volume]`."""

    def get_explicit_prices(self) -> dict[str, float | str]:
        return {
            name: value
            for name in PriceOverrides.model_fields
            if (value := getattr(self, name)) is not None
        }


class PriceSettings(PriceOverrides):
    known_in_advance: bool = False
    """Declares that per-case prices precede the outcome, so they may rank cases."""
    # Whether a successful action turns a positive into a negative. None means false, except that
    # `check` asks for a value where the earnings depend on it.
    prevents: bool | None = None
    """`true` if a successful action turns a positive into a negative, as in retention."""

    _action_prices: dict[str, float | str] = PrivateAttr(default_factory=dict)

    def set_action_prices(self, action_prices: dict[str, float | str]) -> None:
        self._action_prices = action_prices

    def get_explicit_prices(self) -> dict[str, float | str]:
        """Return the prices that were set, including those of `[actions]`."""
        return super().get_explicit_prices() | self._action_prices

    @model_validator(mode="after")
    def validate_required_prices(self) -> Self:
        if self.margin is None and self.action_cost is not None:
            raise ValueError(get_text(t"needs margin and action_cost together, or neither"))
        missing = [name for name in PRICE_NAMES[:2] if getattr(self, name) is None]
        if missing and self.margin is None:
            raise ValueError(get_text(t"needs a price for {get_text(t' and ').join(missing)}"))
        return self


@final
class VolumeSettings(ConfigTable):
    cases: Positive
    """Cases per period."""
    period: Literal["day", "week", "month", "quarter", "year"] = "month"
    """Or `"day"`, `"week"`, `"quarter"`, `"year"`. A year has 365 days, or 260 or 312 if the dates
    show working days."""
    sampled: bool = False
    """The table is a sample, or volume has grown. Without it, `data.weight` or `data.base_rate`, a
    count or budget is rejected if recent periods hold under 80% of `cases`."""


class ThresholdSettings(ConfigTable):
    method: Literal["smoothed", "observed"] = "smoothed"
    """[Smoothed](smoothing.md), or `"observed"`: the empirical cost minimum."""
    value: Number | None = None
    """A fixed threshold, on the scores' scale."""
    table: Annotated[tuple[Number, ...], BeforeValidator(ensure_list), Field(max_length=30)] = ()
    """Other thresholds to tabulate."""


class CapacitySettings(ConfigTable):
    limit: Annotated[Number, Field(ge=1)] | None = None
    """A count of actions (top k)."""
    share: Annotated[Number, Field(gt=0, le=1)] | None = None
    """A share of the cases, such as 0.1."""
    budget: Positive | None = None
    """Money for actions, at `action_cost` or else `false_positive`."""
    table: Annotated[tuple[Positive, ...], BeforeValidator(ensure_list), Field(max_length=30)] = ()
    """Other capacities to tabulate."""
    step: Positive | None = None
    """Actions that one more person adds. Default: about a quarter of the limit."""

    @model_validator(mode="after")
    def validate_single_limit(self) -> Self:
        if sum(value is not None for value in (self.limit, self.share, self.budget)) > 1:
            raise ValueError(get_text(t"takes only one of limit, share and budget"))
        if self.limit is not None and not self.limit.is_integer():
            raise ValueError(
                get_text(t"limit is a count of actions, so {self.limit} must be a whole number")
            )
        return self
