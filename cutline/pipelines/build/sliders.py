"""Policy refits over the grid of prices and capacities that the sliders show."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.arrays import Amount
from cutline.analysis.data.curve import ThresholdCurve
from cutline.analysis.decimals import round_significant
from cutline.analysis.diagnostics.capacity import suggest_capacities
from cutline.analysis.diagnostics.lead_estimate import estimate_lead_gain
from cutline.analysis.diagnostics.policy_summary import (
    compute_cost_by_fraction,
    summarize_policy,
)
from cutline.analysis.evaluation.cornish_fisher import CornishFisherInterval
from cutline.analysis.policy.cross_validation import CrossValidatedPolicy, select_relaxed_policy
from cutline.analysis.utility.prices import Prices
from cutline.pipelines.converters import convert_lead_estimate, convert_policy_summary
from cutline.schemas.decision import (
    CapacitySlider,
    PriceSlider,
    PriceStep,
    SliderPosition,
    Sliders,
)

from .background import TaskStarter
from .pricing import Pricing
from .scoring import ScoredDataset

PRICE_FACTORS = (0.25, 0.5, 0.75, 1, 1.5, 2, 4)  # multipliers of the configured price
LARGE_ROW_COUNT = 50_000  # above this, the sliders take fewer steps and folds
LARGE_CLASS_COUNT = 2_000


def start_sliders(
    scored: ScoredDataset, policy: CrossValidatedPolicy, start_task: TaskStarter
) -> tuple[Sliders, Callable[[], Sliders]]:
    """Start evaluating every position. Return the sliders without positions, and a function that
    waits for the complete ones."""
    pricing, steps_by_price = scored.pricing, list_price_steps(scored)
    capacities = list_capacity_steps(pricing, compute_increased_bound(scored, policy))
    prices = [
        PriceSlider(name, list(steps), start=[step.factor for step in steps].index(1))
        for name, steps in steps_by_price.items()
    ]
    capacity_slider = CapacitySlider(
        pricing.capacity.kind if pricing.capacity else "count",
        [capacity and capacity.bound for capacity in capacities],
        start=capacities.index(pricing.capacity),
    )
    summary = convert_policy_summary(summarize_policy(policy, pricing.batch_size))
    sliders = Sliders(prices, capacity_slider, summary, outcomes=[], curves=[])
    grid = [
        dict(zip(steps_by_price, steps, strict=True)) for steps in product(*steps_by_price.values())
    ]
    # Cheap refits are evaluated together, so that they share their interval estimates.
    chunks = [[point] for point in grid] if is_expensive(scored) else [grid]
    skips_folds, getters = can_skip_folds(scored), []
    for chunk in chunks:
        price_sets = [
            pricing.override_prices({name: steps_by_price[name][point[name]] for name in point})
            for point in chunk
        ]
        has_folds = not skips_folds or all(step.factor == 1 for step in chunk[0].values())
        evaluate = partial(evaluate_positions, scored, price_sets, capacities, has_folds=has_folds)
        getters.append(start_task(evaluate))

    def wait_for_sliders() -> Sliders:
        outcomes: list[SliderPosition] = []
        curves: list[list[float]] = []
        for get_positions in getters:
            positions, chunk_curves = get_positions()
            outcomes += [replace(each, curve=each.curve + len(curves)) for each in positions]
            curves += chunk_curves
        return replace(sliders, outcomes=outcomes, curves=curves)

    return sliders, wait_for_sliders


def evaluate_positions(
    scored: ScoredDataset,
    price_sets: Sequence[Prices],
    capacities: Sequence[CapacityConstraint | None],
    *,
    has_folds: bool,
) -> tuple[list[SliderPosition], list[list[float]]]:
    """Return a position for each of `price_sets` at each capacity, and their cost curves."""
    optimizer, case_count = scored.pricing.optimizer, scored.pricing.batch_size
    positions, interval_method = [], CornishFisherInterval()
    curves: list[list[float]] = []
    if not has_folds:
        scored = scored.drop_folds()
    for policies in scored.generate_policies(price_sets):
        curve_indices: dict[ThresholdCurve, int] = {}
        has_incumbent = policies[0].predictions.is_incumbent
        for capacity in capacities:
            best, is_feasible = select_relaxed_policy(optimizer, policies, capacity)
            if (curve := best.test.curve) not in curve_indices:
                curve_indices[curve] = len(curves)
                curves.append(compute_cost_by_fraction(curve, case_count))
            incumbent = policies[0].fit_as_incumbent(capacity) if has_incumbent else None
            lead = estimate_lead_gain(best, incumbent, case_count, interval_method, optimizer)
            positions.append(
                SliderPosition(
                    **vars(convert_policy_summary(summarize_policy(best, case_count))),
                    lead=convert_lead_estimate(lead),
                    curve=curve_indices[curve],
                    keeps_guardrails=is_feasible,
                )
            )
    return positions, curves


def is_expensive(scored: ScoredDataset) -> bool:
    """Return whether each refit takes long enough to warrant fewer positions."""
    pricing = scored.pricing
    is_large = scored.dataset.row_count * len(scored.predictions) > LARGE_ROW_COUNT
    return requires_search(pricing) or (is_large and requires_refit(pricing))


def requires_refit(pricing: Pricing) -> bool:
    """Return whether other prices need more than a lookup in the threshold curve."""
    optimizer = pricing.optimizer
    return bool(pricing.prices.varies_by_case or optimizer.review_desk or optimizer.constraints)


def requires_search(pricing: Pricing) -> bool:
    """Return whether each refit searches for a feasible threshold, with a pass over all cases."""
    optimizer = pricing.optimizer
    return bool(optimizer.constraints and (optimizer.review_desk or pricing.prices.varies_by_case))


def can_skip_folds(scored: ScoredDataset) -> bool:
    """Return whether to evaluate other prices without cross-fitting. With thousands of rows in each
    class a threshold's optimism is a small part of the interval, and each fold is slow to fit.
    """
    model = scored.predictions[-1]
    cases = model.validation.cases
    is_plain = cases.has_confusion_matrix and not model.fold_test_curves
    is_slow = requires_search(scored.pricing) or scored.pricing.prices.offers
    if not (is_plain and is_slow and len(cases) > LARGE_ROW_COUNT):
        return False
    return bool(np.bincount(cases.outcomes, minlength=2).min() >= LARGE_CLASS_COUNT)


def list_price_steps(scored: ScoredDataset) -> dict[str, dict[PriceStep, Amount]]:
    """Return the slider steps of each error's price, mapped to the amount at each step."""
    assert scored.settings.prices is not None
    configured_prices, pricing = scored.settings.prices.get_explicit_prices(), scored.pricing
    factors: tuple[float, ...] = PRICE_FACTORS
    if requires_refit(pricing):
        is_coarse = is_expensive(scored) or pricing.prices.offers
        factors = (0.5, 1, 2) if is_coarse else (0.25, 0.5, 1, 2, 4)
    steps_by_price: dict[str, dict[PriceStep, Amount]] = {}
    for price, fallback_key in (("false_positive", "action_cost"), ("false_negative", "margin")):
        name = price if price in configured_prices else fallback_key
        configured, steps = configured_prices[name], steps_by_price.setdefault(name, {})
        for factor in factors:
            if isinstance(configured, str) or (name == "action_cost" and pricing.prices.offers):
                steps[PriceStep(f"{factor} * ({configured})", factor)] = (
                    factor * pricing.amounts[name]
                )
            else:
                value = configured if factor == 1 else round_significant(configured * factor)
                steps[PriceStep(value, factor if configured else 1)] = value
    return steps_by_price


def compute_increased_bound(scored: ScoredDataset, policy: CrossValidatedPolicy) -> float | None:
    """Return the capacity bound with `capacity.step` more actions, or None if no step is set."""
    capacity, curve = scored.pricing.capacity, policy.test_curve
    step = scored.settings.capacity and scored.settings.capacity.step
    if not (capacity and step and (slot_count := capacity.count_slots(curve))):
        return None
    if capacity.has_variable_cost(curve.cases.prices):
        return round_significant(capacity.with_slot_count(slot_count + step, curve).bound)
    bound = round(capacity.bound * (slot_count + step) / slot_count, 9)
    return int(bound) if bound.is_integer() else bound


def list_capacity_steps(
    pricing: Pricing, extra_bound: float | None = None
) -> list[CapacityConstraint | None]:
    """Return the capacity slider's steps in ascending order, ending with None (unconstrained)."""
    current = pricing.capacity or CapacityConstraint(batch_size=pricing.batch_size, count=0)
    sizes = [round_significant(current.bound * factor) for factor in (0.5, 1.5, 2, 3)]
    if current.kind == "count":
        sizes = suggest_capacities(pricing.batch_size, current.bound)
    sizes += [extra_bound] if extra_bound else []
    sizes = [min(size, 1) for size in sizes] if current.kind == "share" else sizes
    return [*(current.with_bound(size) for size in sorted({*sizes, current.bound} - {0})), None]
