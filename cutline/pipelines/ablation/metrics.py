"""The metrics measured on each model: `ablation.metric` and, given prices, the cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial

from cutline.analysis.ablation.measurement import (
    Measurement,
    fit_fold_posteriors,
    measure_cost,
    measure_hits,
    measure_metric,
)
from cutline.analysis.ablation.metrics import get_metric_response
from cutline.analysis.ablation.policy_metrics import PolicyContext
from cutline.analysis.ablation.shared_folds import FoldOutputs, SharedFolds
from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.estimators.fitting import Response
from cutline.analysis.utility.prices import Prices
from cutline.config import Settings
from cutline.errors import InputError
from cutline.localization import get_text
from cutline.pipelines.build.pricing import Pricing, read_capacity
from cutline.schemas import to_json_value
from cutline.training.fingerprints import compute_digest

UNIT_PRICES = Prices(false_positive=1, false_negative=1)  # hit counts do not depend on prices


@dataclass(frozen=True)
class Metric:
    """A function from a model's per-fold outputs to a `Measurement`, with its cache key."""

    name: str
    key: str  # digest of the measurement's inputs other than the fits
    response: Response
    measure_folds: Callable[[SharedFolds, Sequence[FoldOutputs]], Measurement | None]
    fit_posteriors: Callable[[SharedFolds, Sequence[FoldOutputs]], list[FloatArray]] | None = None


def create_metrics(
    settings: Settings,
    metric: str,
    pricing: Pricing | None,
    row_mask: BoolArray,
    sample_weight: FloatArray | None,
) -> list[Metric]:
    """Return `metric` first and, given `pricing`, the cost last. They may be one element."""
    metrics = []
    periods = pricing.periods.select_rows(row_mask) if pricing and pricing.periods else None
    period_fields = periods and vars(periods)
    if metric == "capacity_hits":
        capacity = resolve_capacity(settings, pricing, len(row_mask))
        hits_prices = (
            pricing.prices.select_rows(row_mask) if pricing and capacity.budget else UNIT_PRICES
        )
        hits_context = PolicyContext(
            hits_prices,
            capacity=capacity,
            base_rate=settings.data.base_rate,
            periods=periods,
            sample_weight=sample_weight,
        )
        key = compute_digest(
            metric, vars(capacity), hits_prices.unit_cost, hits_context.base_rate, period_fields
        )
        measure = partial(measure_hits, hits_context, batch_size=capacity.batch_size)
        metrics.append(Metric(metric, key, "score", measure))
    elif metric != "cost":
        metrics.append(
            Metric(metric, metric, get_metric_response(metric), partial(measure_metric, metric))
        )
    # A fixed threshold applies to one model's scores, so it cannot price the other models.
    if pricing and pricing.optimizer.fixed_threshold is None:
        prices, method = pricing.prices.select_rows(row_mask), settings.threshold.method
        with_inner_cv = metric == "cost"
        context = PolicyContext(
            prices,
            method,
            pricing.capacity,
            settings.data.base_rate,
            periods,
            sample_weight,
            pricing.optimizer,
        )
        amounts = [getattr(prices, field.name) for field in fields(prices)]
        key = compute_digest(
            with_inner_cv,
            amounts,
            method,
            to_json_value(pricing.capacity),
            context.base_rate,
            period_fields,
        )
        if pricing.optimizer.has_rules:
            key = compute_digest(key, to_json_value(pricing.optimizer))
        measure_folds = partial(measure_required_cost if with_inner_cv else measure_cost, context)
        fit_posteriors = partial(fit_fold_posteriors, context) if method == "smoothed" else None
        metrics.append(Metric("cost", key, "score", measure_folds, fit_posteriors))
    return metrics


def measure_required_cost(
    context: PolicyContext, shared_folds: SharedFolds, outputs: Sequence[FoldOutputs]
) -> Measurement:
    if measurement := measure_cost(context, shared_folds, outputs):
        return measurement
    raise InputError(
        t'ablation.metric = "cost" cannot be measured: on some fold, no policy of a model '
        t"satisfies [guardrails] with enough confidence. Relax them, or choose another metric."
    )


def resolve_capacity(
    settings: Settings, pricing: Pricing | None, row_count: int
) -> CapacityConstraint:
    """Return the capacity. Without prices or a volume, it applies to all `row_count` rows."""
    capacity = pricing.capacity if pricing else read_capacity(settings, row_count)
    assert capacity is not None
    return capacity


def validate_metric_settings(settings: Settings, metric: str) -> None:
    capacity = settings.capacity
    has_capacity = capacity and (
        capacity.limit or capacity.share or (capacity.budget and settings.prices)
    )
    if metric == "cost" and settings.threshold.value is not None:
        raise InputError(
            t'ablation.metric = "cost" in {settings.source} needs a threshold for each model, but '
            t"threshold.value = {settings.threshold.value} applies to one model's scores. "
            t"Remove threshold.value, or choose another metric."
        )
    if metric == "cost" and not settings.prices:
        requirement = get_text(t"[prices] with false_positive and false_negative")
    elif metric == "capacity_hits" and not has_capacity:
        requirement = get_text(t"[capacity] with a limit")
    else:
        return
    raise InputError(
        t'The metric "{metric}" needs {requirement}. (ablation.metric in {settings.source})'
    )
