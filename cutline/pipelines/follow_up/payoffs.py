"""Planned and realized payoffs of new cases."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from cutline.analysis.arrays import Amount, BoolArray, IntArray
from cutline.analysis.monitoring.forecast import Payoffs
from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.training.deployed_decision import DeployedDecision

from ..build.pricing import LABEL_BY_PRICE, build_prices


def read_available_prices(
    table: Dataset, price_settings: Mapping[str, float | str]
) -> dict[str, Amount]:
    """Evaluate the `price_settings` whose columns `table` has. A blank cell gives NaN."""
    amounts: dict[str, Amount] = {}
    for name, price in price_settings.items():
        if not isinstance(price, str):
            amounts[name] = price
            continue
        columns = None
        with suppress(InputError):
            columns = table.find_source_columns(price, f"prices.{name}")
        if columns is not None:
            values = table.evaluate_expression(price, f"prices.{name}")
            amounts[name] = np.where(np.isfinite(values), values, np.nan)
    return amounts


def compute_planned_payoffs(
    decision: DeployedDecision,
    case_prices: Mapping[str, Amount],
    offer_indices: IntArray | None = None,
) -> Payoffs | None:
    """Return the payoffs known before acting: from `case_prices` where available, or else the
    forecast's means. Return None if those are needed and were not saved.
    """
    forecast = decision.forecast
    constant_prices = {
        name: price for name, price in decision.prices.items() if not isinstance(price, str)
    }
    amounts: dict[str, Amount] = {
        **({} if forecast.has_cost_leakage else case_prices),
        **constant_prices,
    }
    payoffs = Payoffs(np.nan, np.nan)
    if amounts.keys() >= decision.prices.keys():
        payoffs = Payoffs.from_prices(build_prices(amounts, decision.cases), offer_indices)
    if not np.isnan(payoffs.value + payoffs.cost).any():
        return payoffs
    if forecast.mean_value is None or forecast.mean_cost is None:
        return None
    return Payoffs(
        np.nan_to_num(payoffs.value, nan=forecast.mean_value),
        np.nan_to_num(payoffs.cost, nan=forecast.mean_cost),
    )


def compute_realized_payoffs(
    decision: DeployedDecision,
    settings: Settings,
    planned_prices: Mapping[str, Amount],
    outcome_prices: Mapping[str, Amount],
    outcomes: BoolArray,
    needs_price: BoolArray,
    offer_indices: IntArray | None,
) -> Payoffs:
    """Return the payoffs under the current `settings`: from `outcome_prices`, or else from
    `planned_prices`. With `prices.prevents` the precedence is reversed, since a churned customer
    has no later amount.
    """
    assert settings.prices is not None
    if list(settings.actions) != decision.action_names:
        raise InputError(
            t"{settings.source} has the [actions] {list(settings.actions)}, but the decision has "
            t"{decision.action_names}. Use the config that the decision was built from."
        )
    amounts: dict[str, Amount] = {}
    for name, price in settings.prices.get_explicit_prices().items():
        if not isinstance(price, str):
            amounts[name] = price
            continue
        planned = planned_prices.get(name, np.nan) if price == decision.prices.get(name) else np.nan
        preferred, fallback = outcome_prices.get(name, np.nan), planned
        if settings.prices.prevents:
            preferred, fallback = fallback, preferred
        values = np.broadcast_to(
            np.where(np.isnan(preferred), fallback, preferred), len(needs_price)
        )
        applies = outcomes == LABEL_BY_PRICE[name] if name in LABEL_BY_PRICE else True
        if missing_count := int(np.sum(np.isnan(values) & needs_price & applies)):
            raise InputError(
                t'prices.{name}="{price}" is missing for {missing_count:,} cases that were acted '
                t"on or held out. Add the columns that it uses to the outcomes, filled in."
            )
        amounts[name] = np.nan_to_num(values)
    return Payoffs.from_prices(build_prices(amounts, decision.cases), offer_indices)
