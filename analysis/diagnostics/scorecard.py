"""The statistics of a scorecard validation: Gini, KS, score stability and the swap set."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..arrays import FloatArray
from ..data.curve import ThresholdCurve
from ..data.periods import PeriodUnit, compute_period_numbers
from ..evaluation.evaluation import PolicyEvaluation
from ..inference.design_effect import compute_effective_count

PSI_BIN_COUNT = 10
MIN_PERIOD_SIZE = 200  # effective rows; sampling error alone then gives a PSI of about 0.09
MAX_PERIOD_COUNT = 12
PSEUDOCOUNT = 0.5  # per bin, so that an empty one has a finite logarithm


@dataclass(frozen=True)
class PeriodStability:
    period_number: int
    row_count: int
    psi: float  # against the first period
    noise_bound: float  # that sampling error alone exceeds in some period 1 time in 20


@dataclass(frozen=True)
class SwapGroup:
    share: float  # of all cases
    positive_rate: float | None  # None if the group is empty


def compute_ks_statistic(curve: ThresholdCurve) -> float:
    """Return the largest gap between the score distributions of positives and negatives."""
    gaps = curve.positives / curve.positives[-1] - curve.negatives / curve.negatives[-1]
    return float(np.abs(gaps).max())


def select_stability_unit(timestamps: FloatArray) -> PeriodUnit:
    """Return the shortest calendar unit that gives few periods of a sufficient mean size."""
    units: tuple[PeriodUnit, ...] = ("week", "month", "quarter")
    for unit in units:
        period_count = np.ptp(compute_period_numbers(timestamps, unit)) + 1
        if period_count <= min(MAX_PERIOD_COUNT + 1, len(timestamps) / MIN_PERIOD_SIZE / 1.5):
            return unit
    return "year"


def compute_score_stability(
    curve: ThresholdCurve, timestamps: FloatArray, unit: PeriodUnit
) -> list[PeriodStability]:
    """Return the population stability index of each period of at least MIN_PERIOD_SIZE rows, over
    the first one's score deciles. The result is empty unless there are two such periods."""
    numbers, scores = compute_period_numbers(timestamps, unit), curve.case_scores
    weights = curve.cases.case_weight
    rows_by_period = {int(n): np.flatnonzero(numbers == n) for n in np.unique(numbers)}
    sizes = {n: compute_effective_count(weights[rows]) for n, rows in rows_by_period.items()}
    sizes = {number: size for number, size in sizes.items() if size >= MIN_PERIOD_SIZE}
    if len(sizes) < 2:
        return []
    first_rows, levels = rows_by_period[min(sizes)], np.arange(1, PSI_BIN_COUNT) / PSI_BIN_COUNT
    edges = np.unique(
        np.quantile(scores[first_rows], levels, weights=weights[first_rows], method="inverted_cdf")
    )

    def compute_shares(number: int) -> FloatArray:
        rows = rows_by_period[number]
        bin_weights = np.bincount(edges.searchsorted(scores[rows]), weights[rows], len(edges) + 1)
        counts = bin_weights / bin_weights.sum() * sizes[number] + PSEUDOCOUNT
        return np.asarray(counts / counts.sum())

    # Under no drift, PSI / (1/n + 1/m) is chi-squared. This is its Wilson-Hilferty quantile.
    variance = 2 / (9 * len(edges))
    z_score = NormalDist().inv_cdf(1 - 0.05 / (len(sizes) - 1))
    critical_value = len(edges) * (1 - variance + z_score * variance**0.5) ** 3
    reference, results = compute_shares(min(sizes)), []
    for number, size in sizes.items():
        shares = compute_shares(number)
        psi = float((shares - reference) @ np.log(shares / reference))
        noise_bound = critical_value * (1 / size + 1 / sizes[min(sizes)])
        results.append(PeriodStability(number, len(rows_by_period[number]), psi, noise_bound))
    return results


def compute_swap_set(
    candidate: PolicyEvaluation, baseline: PolicyEvaluation
) -> tuple[SwapGroup, ...]:
    """Return the cases that are acted on by both policies, only by `candidate`, only by `baseline`
    and by neither. Two partial assignments of one case overlap as much as they can."""
    first, second, cases = (
        candidate.flag_probabilities,
        baseline.flag_probabilities,
        candidate.cases,
    )
    both, groups = np.minimum(first, second), []
    for membership in (both, first - both, second - both, 1 - np.maximum(first, second)):
        weights = membership * cases.case_weight
        share = float(weights.sum() / cases.case_weight.sum())
        rate = float(np.average(cases.labels, weights=weights)) if share > 1e-12 else None
        groups.append(SwapGroup(share, rate))
    return tuple(groups)
