"""The `[actions]` tables: several actions, of which each case gets at most one."""

from collections.abc import Iterator, Mapping
from typing import Annotated

from pydantic import Field

from cutline.localization import get_text

from .config_table import ConfigTable, Number
from .economics import Price
from .experiment import Arm
lazy from . import Settings

MAX_ACTION_COUNT = 8
REPLACED_PRICES = (
    "action_cost",
    "success_rate",
    "false_positive",
    "false_negative",
    "true_positive",
    "true_negative",
)


class ActionSettings(ConfigTable):
    cost: Price
    """A number or an expression."""
    success_rate: Annotated[Number, Field(gt=0, le=1)] | None = None
    """The share that work on positives. Required without `[experiment]`."""
    limit: Annotated[int, Field(ge=1)] | None = None
    """Actions per period. Needs `[volume]`."""
    arm: Arm | None = None
    """Its value in `experiment.column`."""


def list_action_prices(actions: Mapping[str, ActionSettings]) -> dict[str, float | str]:
    """Return the actions' numbers under dotted keys. The first action also supplies `action_cost`
    and `success_rate`, which price the baseline of acting on every case."""
    prices: dict[str, float | str] = {}
    for name, action in actions.items():
        values = {"cost": action.cost, "success_rate": action.success_rate, "limit": action.limit}
        prices |= {f"actions.{name}.{key}": x for key, x in values.items() if x is not None}
    first = next(iter(actions.values()))
    return {"action_cost": first.cost, "success_rate": first.success_rate or 1.0} | prices


def find_action_conflicts(settings: Settings) -> Iterator[str]:
    """Yield an error message for each setting that has no sound meaning with `[actions]`."""
    if not 2 <= len(settings.actions) <= MAX_ACTION_COUNT:
        yield (
            get_text(
                t"has {len(settings.actions)} [actions]; expected 2 to {MAX_ACTION_COUNT}. For one "
                t"action, set prices.action_cost and prices.success_rate"
            )
        )
    if settings.prices is None or settings.prices.margin is None:
        yield get_text(t"needs prices.margin to price its [actions]")
    tables = {f"scenarios.{name}": table for name, table in settings.scenarios.items()}
    for table_name, table in {"prices": settings.prices, **tables}.items():
        for key in REPLACED_PRICES:
            if table and getattr(table, key) is not None:
                yield get_text(
                    t"has {table_name}.{key}, but [actions] set their own prices. Remove it"
                )
    for name, action in settings.actions.items():
        if action.limit and not settings.volume:
            yield get_text(t"has actions.{name}.limit, which is per period, so it needs [volume]")
        if not settings.experiment:
            if action.arm or action.success_rate is None:
                yield get_text(t"needs actions.{name}.success_rate, or its arm and an [experiment]")
        elif action.arm is None or action.success_rate is not None:
            yield get_text(t"has an [experiment], so actions.{name} takes arm and no success_rate")
    arms = [value.casefold() for action in settings.actions.values() for value in action.arm or ()]
    if len(set(arms)) < len(arms):
        yield get_text(t"gives one arm to two [actions]. Each action needs its own")
    single_action_settings = {
        "[guardrails]": settings.guardrails.model_dump(exclude_none=True),
        "[review]": settings.review,
        'policy.kind = "score"': settings.policy.kind == "score",
        "[ablation]": settings.ablation,
        "threshold.value": settings.threshold.value is not None,
        "data.current": settings.data.current,
        "data.score": settings.experiment and settings.data.score,
    }
    for name, is_set in single_action_settings.items():
        if is_set:
            yield get_text(
                t"has {name}, which describes a single action, and [actions]. Remove one"
            )
