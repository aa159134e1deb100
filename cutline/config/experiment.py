"""The `[experiment]` table, and the settings that it or a continuous label excludes."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from cutline.localization import get_text

from .config_table import ConfigTable, Share, ensure_list
lazy from . import Settings

CONFUSION_MATRIX_PRICES = ("false_positive", "false_negative", "true_positive", "true_negative")
UNSUPPORTED_PRICES = (*CONFUSION_MATRIX_PRICES, "success_rate")
UNSUPPORTED_TABLES = ("ablation", "guardrails", "review")  # each needs a confusion matrix


def as_text(values: Any) -> list[Any]:
    return [
        str(value).lower() if isinstance(value, bool) else value for value in ensure_list(values)
    ]


Arm = Annotated[tuple[str, ...], BeforeValidator(as_text), Field(min_length=1)]


class ExperimentSettings(ConfigTable):
    column: str
    """The treatment assignment column."""
    treated: Arm
    """The treatment arm: one value or a list."""
    control: Arm
    """The control arm: one value or a list."""
    treated_share: Share | None = None
    """The intended treated share, to test for sample ratio mismatch."""


def find_experiment_conflicts(settings: Settings) -> Iterator[str]:
    """Yield an error message for each setting that is incompatible with `[experiment]`."""
    if settings.prices is None or settings.prices.margin is None:
        yield get_text(t"needs prices.margin and prices.action_cost to price its [experiment]")
    tables = {f"scenarios.{name}": table for name, table in settings.scenarios.items()}
    for name, table in {"prices": settings.prices, **tables}.items():
        for price in UNSUPPORTED_PRICES:
            if table and getattr(table, price) is not None:
                yield (
                    get_text(
                        t"has {name}.{price}, but an [experiment] measures the action's effect. "
                        t"Remove it, and keep margin and action_cost"
                    )
                )
    for name in UNSUPPORTED_TABLES:
        if name in settings.model_fields_set and getattr(settings, name):
            yield (
                get_text(
                    t"has [{name}], which needs each case's own outcome with and without the "
                    t"action, and an [experiment] shows only one. Remove one of the two tables"
                )
            )
    model = settings.model
    if model.kind not in (None, "auto") or model.params:
        yield (
            get_text(
                t"names a [model], but with an [experiment] Cutline picks the learners itself. "
                t"Remove [model], or name your own model's uplift scores in data.score"
            )
        )


def find_continuous_label_conflicts(settings: Settings) -> Iterator[str]:
    """Yield an error message for each setting that is incompatible with a continuous label."""
    data, setting = settings.data, 'data.label_type = "continuous"'
    if not (settings.experiment or data.score):
        yield (
            get_text(
                t"has {setting}, which needs an [experiment], or your own model's predicted "
                t"amounts in data.score"
            )
        )
    keys = [f"data.{key}" for key in ("positive", "base_rate", "count") if getattr(data, key)]
    keys += ["data.negative"] if any(data.negative) else []  # "" declares that a blank is 0
    keys += [
        f"[{name}]"
        for name in UNSUPPORTED_TABLES
        if name in settings.model_fields_set and getattr(settings, name)
    ]
    tables = {f"scenarios.{name}": table for name, table in settings.scenarios.items()}
    keys += [
        f"{name}.{price}"
        for name, table in {"prices": settings.prices, **tables}.items()
        for price in CONFUSION_MATRIX_PRICES
        if table and price in table.get_explicit_prices()
    ]
    for key in keys:
        yield (
            get_text(
                t"has {key}, which needs a binary label, and {setting}. Remove one of the two. An "
                t"amount is priced by prices.margin, per unit of it, and prices.action_cost"
            )
        )
