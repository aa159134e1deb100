"""Conversion of the configured prices, volume and capacity to analysis types."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.arrays import Amount
from cutline.analysis.data.periods import Periods, assign_periods, count_periods_per_year
from cutline.analysis.inference.estimate import Volume
from cutline.analysis.policy.optimizer import PolicyOptimizer
from cutline.analysis.utility.prices import Offer, Prices
from cutline.config import Settings
from cutline.config.config_table import MAX_MAGNITUDE
from cutline.config.economics import PRICE_NAMES
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.localization import get_text

from .constraints import build_optimizer

# The only label that incurs each price.
LABEL_BY_PRICE = frozendict(
    false_negative=True, true_positive=True, margin=True, false_positive=False, true_negative=False
)


@dataclass(frozen=True)
class Pricing:
    """The prices, volume, capacity and optimizer of a build."""

    amounts: Mapping[str, Amount]  # keyed as in [prices]
    prices: Prices  # for every row of the dataset
    volume: Volume | None
    periods: Periods | None  # the period of each row, if there are dates and a volume
    batch_size: float  # cases per period or, without a volume, in the test split
    capacity: CapacityConstraint | None
    optimizer: PolicyOptimizer
    scenarios: Mapping[str, Prices]

    def override_prices(self, changes: Mapping[str, Amount]) -> Prices:
        amounts = {**self.amounts, **changes}
        if (
            self.prices.offers and "action_cost" in changes
        ):  # every offer's cost moves in proportion
            factor = np.mean(changes["action_cost"]) / (np.mean(self.amounts["action_cost"]) or 1)
            keys = [f"actions.{offer.name}.cost" for offer in self.prices.offers]
            amounts |= {key: float(factor) * self.amounts[key] for key in keys}
            amounts["action_cost"] = float(factor) * self.amounts["action_cost"]
        return build_prices(amounts, self.batch_size, self.prices.known_in_advance)


def read_pricing(
    settings: Settings, dataset: Dataset, *, test_case_count: int, count_basis: int | None = None
) -> Pricing:
    assert settings.prices is not None
    volume_settings, limits = settings.volume, settings.capacity
    # Without [volume], a count or a budget applies to every `count_basis` cases.
    has_counts = limits and (limits.limit or limits.budget or limits.table or limits.step)
    unstated_volume = count_basis if count_basis and has_counts else test_case_count
    capacity = read_capacity(settings, unstated_volume)
    dates = dataset.timestamps if dataset.has_dates else None
    volume = volume_settings and Volume(
        volume_settings.cases, count_periods_per_year(volume_settings.period, dates)
    )
    periods = (
        assign_periods(dates, volume_settings.period)
        if volume_settings and dates is not None
        else None
    )
    if not volume and unstated_volume != test_case_count:
        volume = Volume(unstated_volume, None)
    batch_size = volume.case_count if volume else test_case_count
    amounts = evaluate_prices(settings.prices.get_explicit_prices(), "prices", settings, dataset)
    prices = build_prices(amounts, batch_size, settings.prices.known_in_advance)
    validate_prices(prices, get_text(t"[prices] in {settings.source}"))
    if (
        capacity
        and capacity.budget
        and (np.min(prices.unit_cost) < 0 or np.mean(prices.unit_cost) <= 0)
    ):
        raise InputError(
            t"capacity.budget = {capacity.budget:g} in {settings.source} needs actions that cost "
            t"money. Set a positive prices.action_cost, or use capacity.limit."
        )
    actions_per_unit = {
        "count": 1,
        "share": batch_size,
        "budget": 1 / (np.mean(prices.unit_cost) or 1),
    }
    if capacity and (action_count := capacity.bound * actions_per_unit[capacity.kind]) < 1 - 1e-9:
        key = "limit" if capacity.kind == "count" else capacity.kind
        raise InputError(
            t"capacity.{key} = {capacity.bound:g} in {settings.source} allows less than one action "
            t"({action_count:.3g} per {batch_size:,.0f} cases). Increase it."
        )
    scenarios = {}
    for name, changes in settings.scenarios.items():
        table = f"scenarios.{name}"
        scenario_amounts = {
            **amounts,
            **evaluate_prices(changes.get_explicit_prices(), table, settings, dataset),
        }
        validate_scenario_keys(
            changes.get_explicit_prices(), amounts, get_text(t"[{table}] in {settings.source}")
        )
        scenarios[name] = build_prices(scenario_amounts, batch_size, prices.known_in_advance)
        validate_prices(scenarios[name], get_text(t"[{table}] in {settings.source}"))
    return Pricing(
        amounts, prices, volume, periods, batch_size, capacity, build_optimizer(settings), scenarios
    )


def read_capacity(settings: Settings, batch_size: float) -> CapacityConstraint | None:
    """Return the capacity per `volume.cases` or, without [volume], per `batch_size` cases."""
    capacity_settings = settings.capacity
    batch_size = settings.volume.cases if settings.volume else batch_size
    if not (
        capacity_settings
        and (capacity_settings.limit or capacity_settings.share or capacity_settings.budget)
    ):
        return None
    return CapacityConstraint(
        batch_size=batch_size,
        count=capacity_settings.limit,
        share=capacity_settings.share,
        budget=capacity_settings.budget,
        period=settings.volume and settings.volume.period,
    )


def validate_fixed_cost_volume(settings: Settings) -> None:
    """Require [volume] with a fixed cost, whose per-case share would otherwise depend on the size
    of the test split.
    """
    tables = [settings.prices, *settings.scenarios.values()]
    if not settings.volume and any(table and table.fixed_cost for table in tables):
        raise InputError(
            t"fixed_cost in {settings.source} is per period, so the fixed cost requires "
            t"volume.cases. Add these lines, with your own figures:\n\n[volume]\ncases = 2000\n"
            t'period = "month"'
        )


def evaluate_prices(
    configured_prices: Mapping[str, float | str], table: str, settings: Settings, dataset: Dataset
) -> dict[str, Amount]:
    """Evaluate the expressions in `configured_prices`. A missing value is allowed in a row whose
    label never incurs that price.
    """
    amounts: dict[str, Amount] = {}
    for name, price in configured_prices.items():
        if not isinstance(price, str):
            amounts[name] = price
            continue
        values = dataset.evaluate_expression(price, f"{table}.{name}")
        missing_mask = ~np.isfinite(values)
        unused_mask = (
            dataset.is_labeled & (dataset.target.astype(bool) != LABEL_BY_PRICE[name])
            if name in LABEL_BY_PRICE
            else False
        )
        if (invalid_mask := missing_mask & ~np.asarray(unused_mask)).any():
            location = dataset.locate_row(int(invalid_mask.argmax()))
            raise InputError(
                t'{location}: the price "{price}" is blank or infinite there '
                t"({invalid_mask.sum():,} in all). Fill in the cells that it uses. "
                t"({table}.{name} in {settings.source})"
            )
        values = np.where(missing_mask, 0.0, values)
        if (overflow_mask := np.abs(values) > MAX_MAGNITUDE).any():
            row = int(overflow_mask.argmax())
            raise InputError(
                t'{dataset.locate_row(row)}: the price "{price}" evaluates to {values[row]:.3g}, '
                t"which is too large; the maximum magnitude is {MAX_MAGNITUDE:g}. Correct the "
                t"expression or the cells that it uses. ({table}.{name} in {settings.source})"
            )
        amounts[name] = float(values[0]) if np.ptp(values) == 0 else values
    if any(name.startswith("actions.") for name in amounts):
        # With several actions, what a budget is charged varies by case.
        amounts["action_cost"] = np.full(dataset.row_count, amounts["action_cost"], float)
    return amounts


def build_offers(amounts: Mapping[str, Amount]) -> tuple[Offer, ...]:
    """Return an offer for each key "actions.NAME.cost" of `amounts`."""
    prefixes = [key.removesuffix(".cost") for key in amounts if key.endswith(".cost")]
    return tuple(
        Offer(
            name=prefix.removeprefix("actions."),
            cost=amounts[f"{prefix}.cost"],
            success_rate=float(amounts.get(f"{prefix}.success_rate", 1.0)),
            limit=float(amounts.get(f"{prefix}.limit", 0)) or None,
        )
        for prefix in prefixes
    )


def build_prices(
    amounts: Mapping[str, Amount], batch_size: float, known_in_advance: bool = False
) -> Prices:
    price_amounts = {name: amounts[name] for name in PRICE_NAMES if name in amounts}
    if "margin" in price_amounts and "action_cost" in price_amounts:
        implied = Prices.from_margin(
            margin=price_amounts["margin"], action_cost=price_amounts["action_cost"]
        )
        price_amounts.setdefault("false_positive", implied.false_positive)
        price_amounts.setdefault("false_negative", implied.false_negative)
    return Prices(
        **price_amounts,
        success_rate=float(amounts.get("success_rate", 1.0)),
        fixed_per_case=float(amounts.get("fixed_cost", 0.0)) / batch_size,
        known_in_advance=known_in_advance,
        offers=build_offers(amounts),
        offer_batch_size=batch_size,
    )


def validate_prices(prices: Prices, location: str) -> None:
    for offer in prices.offers:
        if np.min(offer.cost) < 0:
            raise InputError(
                t"{location}: actions.{offer.name}.cost is negative; expected 0 or more."
            )
    true_positive_gain = prices.false_negative - prices.true_positive
    if not (np.any(prices.false_positive_loss) or np.any(true_positive_gain)):
        raise InputError(
            t"{location}: neither mistake costs more than the correct decision, so no threshold "
            t"is best. Set false_positive and false_negative to the price of each mistake."
        )
    if np.mean(prices.false_positive_loss) < 0 or (
        np.mean(true_positive_gain) < 0 and not prices.is_margin_based
    ):
        error_key, correct_key = (
            ("false_positive", "true_negative")
            if np.mean(prices.false_positive_loss) < 0
            else ("false_negative", "true_positive")
        )
        raise InputError(
            t"{location}: the price of {error_key} is below that of {correct_key}, so the mistake "
            t"would be profitable. Prices are costs: write a loss as a positive number."
        )


def validate_scenario_keys(
    changes: Mapping[str, object], amounts: Mapping[str, Amount], location: str
) -> None:
    """Reject `changes` to a key that an explicit price in `amounts` overrides."""
    for source_key, derived_key in (
        ("action_cost", "false_positive"),
        ("margin", "false_negative"),
    ):
        if source_key in changes and derived_key in amounts and derived_key not in changes:
            raise InputError(
                t"{location} changes {source_key}, but the decision uses prices.{derived_key}. "
                t"Give {derived_key} in the scenario too."
            )
