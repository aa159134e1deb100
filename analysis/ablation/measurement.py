"""Per-seed measurement of a model, in a storable form without row-level data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import FloatArray, Split
from ..calibration.calibrator import fit_posterior, restore_posterior
from ..data.curve import ThresholdCurve
from .metrics import FoldScore, compute_fold_metric, get_metric_response
from .policy_metrics import PolicyContext, compute_fold_cost, compute_fold_hits
from .shared_folds import FoldOutputs, SharedFolds


@dataclass(frozen=True)
class Measurement:
    scores: tuple[float, ...]  # by seed: the mean over folds, signed so that higher is better
    granularity_variance: float  # see FoldScore, also for seed_variance_weight
    degrees_of_freedom: float
    influence_scale: float  # the unit of `block_influence`
    block_influence: tuple[float, ...]  # on the mean over seeds, in units of `influence_scale`
    seed_variance_weight: float = 0.0


def measure_metric(
    metric: str, shared_folds: SharedFolds, outputs: Sequence[FoldOutputs]
) -> Measurement:
    fold_samples = (
        shared_folds.sample.select_rows(shared_folds.get_rows(fold)) for fold in range(len(outputs))
    )
    fold_scores = (
        compute_fold_metric(
            metric,
            fold_sample.labels,
            fold_outputs[get_metric_response(metric)],
            fold_sample.sample_weight,
        )
        for fold_sample, fold_outputs in zip(fold_samples, outputs, strict=True)
    )
    return aggregate_fold_scores(shared_folds, fold_scores)


def measure_hits(
    context: PolicyContext,
    shared_folds: SharedFolds,
    outputs: Sequence[FoldOutputs],
    *,
    batch_size: float,
) -> Measurement:
    curves = (
        context.compute_curve(
            shared_folds.sample.labels, shared_folds.get_rows(fold), fold_outputs["score"]
        )
        for fold, fold_outputs in enumerate(outputs)
    )
    return aggregate_fold_scores(
        shared_folds, (compute_fold_hits(context, curve, batch_size=batch_size) for curve in curves)
    )


def measure_cost(
    context: PolicyContext, shared_folds: SharedFolds, outputs: Sequence[FoldOutputs]
) -> Measurement | None:
    """Measure each fold's cost at a threshold selected on other rows.

    Selection uses the inner cross-validation scores, or else the seed's other folds. Return None if
    neither exists, or if no policy satisfies the constraints on some fold.
    """
    if (priced_folds := _select_priced_folds(shared_folds, outputs)) is None:
        return None
    fold_scores = []
    for fold, fold_outputs in enumerate(outputs[: len(priced_folds.seeds)]):
        holdout_curve = context.compute_curve(
            priced_folds.sample.labels, priced_folds.get_rows(fold), fold_outputs["score"]
        )
        selection_curve = restore_posterior(
            _compute_selection_curve(context, priced_folds, outputs, fold),
            fold_outputs.get("smoothed"),
        )
        if not (fold_score := compute_fold_cost(context, selection_curve, holdout_curve)):
            return None
        fold_scores.append(fold_score)
    return aggregate_fold_scores(priced_folds, fold_scores)


def fit_fold_posteriors(
    context: PolicyContext, shared_folds: SharedFolds, outputs: Sequence[FoldOutputs]
) -> list[FloatArray]:
    """Return each priced fold's calibration posterior, which is independent of prices.

    `measure_cost` reads it from the "smoothed" key of the fold's outputs.
    """
    if (priced_folds := _select_priced_folds(shared_folds, outputs)) is None:
        return []
    curves = (
        _compute_selection_curve(context, priced_folds, outputs, fold)
        for fold in range(len(priced_folds.seeds))
    )
    return [fit_posterior(curve).export_fit() for curve in curves]


def _select_priced_folds(
    shared_folds: SharedFolds, outputs: Sequence[FoldOutputs]
) -> SharedFolds | None:
    if "inner" in outputs[0]:
        return shared_folds
    first_seed_folds = shared_folds.first_seed_folds
    return (
        first_seed_folds
        if np.unique(first_seed_folds.seeds, return_counts=True)[1].min() > 1
        else None
    )


def _compute_selection_curve(
    context: PolicyContext, shared_folds: SharedFolds, outputs: Sequence[FoldOutputs], fold: int
) -> ThresholdCurve:
    """Return the curve of the rows on which the threshold of `fold` is selected."""
    if "inner" in outputs[fold]:
        scored_mask = ~np.isnan(outputs[fold]["inner"])
        rows, scores = (
            shared_folds.get_rows(fold, Split.TRAIN)[scored_mask],
            outputs[fold]["inner"][scored_mask],
        )
    else:
        sibling_folds = np.flatnonzero(shared_folds.seeds == shared_folds.seeds[fold]).tolist()
        sibling_folds.remove(fold)
        rows = np.concatenate([shared_folds.get_rows(other) for other in sibling_folds])
        scores = np.concatenate([outputs[other]["score"] for other in sibling_folds])
    return context.compute_curve(shared_folds.sample.labels, rows, scores)


def aggregate_fold_scores(
    shared_folds: SharedFolds, fold_scores: Iterable[FoldScore]
) -> Measurement:
    scores_by_seed: dict[int, list[float]] = {seed: [] for seed in shared_folds.seeds.tolist()}
    block_influence, granularity_variance, seed_variance_weight = (
        np.zeros(shared_folds.blocks.count),
        0.0,
        0.0,
    )
    for fold, fold_score in enumerate(fold_scores):
        seed = int(shared_folds.seeds[fold])
        fold_count = np.count_nonzero(shared_folds.seeds == seed)
        scores_by_seed[seed].append(fold_score.value)
        block_sums = shared_folds.blocks.sum_influence(
            shared_folds.get_rows(fold), fold_score.influence
        )
        block_influence += block_sums / (fold_count * len(scores_by_seed))
        granularity_variance += (
            fold_score.granularity_variance / fold_count**2 / len(shared_folds.seeds)
        )
        seed_variance_weight = max(seed_variance_weight, fold_score.seed_variance_weight)
    scale = float(np.abs(block_influence).max()) / 99_999 or 1.0  # integers serialise shorter
    return Measurement(
        scores=tuple(float(np.mean(scores)) for scores in scores_by_seed.values()),
        granularity_variance=float(granularity_variance),
        degrees_of_freedom=shared_folds.blocks.degrees_of_freedom,
        influence_scale=scale,
        block_influence=tuple(round(value / scale) for value in block_influence.tolist()),
        seed_variance_weight=seed_variance_weight,
    )
