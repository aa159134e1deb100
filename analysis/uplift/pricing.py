"""Conversion of an experiment's cases to cases whose target is the treatment effect."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..arrays import FloatArray
from ..data.cases import Cases
from ..data.curve import compute_threshold_curve
from ..data.experiment import Experiment
from ..utility.cost_leakage import detect_cost_leakage
from ..utility.prices import Prices


def create_uplift_cases(cases: Cases, experiment: Experiment, baselines: FloatArray) -> Cases:
    """Return `cases` with AIPW scores as the target.

    With cost leakage, `baselines` would bias the estimate and are replaced by 0, so each positive
    contributes exactly its observed value.
    """
    sample_weight = cases.case_weight if cases.is_weighted else None
    aipw_scores = experiment.compute_aipw_scores(0.0 if experiment.has_cost_leakage else baselines)
    return replace(
        cases,
        target=aipw_scores,
        class_weight=(1.0, 1.0),
        sample_weight=sample_weight,
        experiment=experiment,
    )


def has_cost_leakage(cases: Cases, probabilities: FloatArray, price_sets: Iterable[Prices]) -> bool:
    """Return whether any of `price_sets` predicts the outcome beyond `probabilities`."""
    varying = [prices for prices in price_sets if prices.varies_by_case]
    curve = compute_threshold_curve(cases, np.round(probabilities, 6)) if varying else None
    return any(curve and detect_cost_leakage(curve.reprice_cases(prices)) for prices in varying)
