"""Selection and error rates of a policy by protected group.

Groups are compared, and never given separate thresholds. A ratio below four fifths calls for
investigation and is not a legal finding.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray
from ..evaluation.evaluation import PolicyEvaluation
from ..inference.design_effect import compute_cluster_variance, compute_effective_count
from .segments import MIN_SEGMENT_SIZE

MAX_PROTECTED_GROUPS = 20  # fits one page; smaller groups are pooled
MIN_CELL_SIZE = MIN_SEGMENT_SIZE // 2  # per label; fewer could identify a person
DRAW_COUNT = 10_000  # resolves the corrected tail quantile for 20 groups


@dataclass(frozen=True)
class GroupRates:
    """One group's rates after reviews. Each ratio is relative to the highest group rate, and is
    None if that rate is 0.
    """

    case_count: int
    flagged_share: float
    flagged_ratio: float | None
    flagged_ratio_low: float | None
    flagged_ratio_high: float | None
    spared_share: float
    spared_ratio: float | None
    spared_ratio_low: float | None
    spared_ratio_high: float | None
    recall: float | None  # both error rates are None if suppressed
    false_positive_rate: float | None


def compute_group_rates(evaluation: PolicyEvaluation, codes: IntArray) -> list[GroupRates]:
    """Return the rates of each group in `codes`."""
    cases, flag_probabilities = evaluation.curve.cases, evaluation.flag_probabilities
    sample_weight = cases.case_weight
    group_masks = [codes == index for index in range(codes.max() + 1)]
    cluster_ids = np.arange(len(cases)) if cases.group_ids is None else cases.group_ids
    selection_rates = np.array(
        [np.average(flag_probabilities[mask], weights=sample_weight[mask]) for mask in group_masks]
    )
    selection_rates = selection_rates.round(12)
    effective_sizes = np.array(
        [
            _estimate_effective_size(
                flag_probabilities[mask], sample_weight[mask], cluster_ids[mask]
            )
            for mask in group_masks
        ]
    )
    rng = np.random.default_rng(0)
    draws = rng.beta(
        effective_sizes * selection_rates + 0.5,
        effective_sizes * (1 - selection_rates) + 0.5,
        (DRAW_COUNT, len(effective_sizes)),
    )
    ratios = (
        _estimate_rate_ratios(selection_rates, draws),
        _estimate_rate_ratios(1 - selection_rates, 1 - draws),
    )
    suppressed = np.ones(len(group_masks), bool)  # effects and amounts have no error rates
    if cases.has_confusion_matrix:
        label_masks = cases.outcomes, ~cases.outcomes
        suppressed = _find_suppressed_groups(
            np.array([[len(set(cluster_ids[m & s])) for s in label_masks] for m in group_masks])
        )

    def compute_flag_rate(index: int, *, label: bool) -> float | None:
        mask = group_masks[index] & (cases.outcomes == label)
        return (
            None
            if suppressed[index]
            else float(np.average(flag_probabilities[mask], weights=sample_weight[mask]))
        )

    return [
        GroupRates(
            int(mask.sum()),
            float(selection_rates[index]),
            *ratios[0][index],
            float(1 - selection_rates[index]),
            *ratios[1][index],
            recall=compute_flag_rate(index, label=True),
            false_positive_rate=compute_flag_rate(index, label=False),
        )
        for index, mask in enumerate(group_masks)
    ]


def _estimate_effective_size(
    flag_probabilities: FloatArray, sample_weight: FloatArray, cluster_ids: IntArray
) -> float:
    """Return the number of independent, unweighted cases that gives the selection rate the same
    variance.
    """
    selection_rate = float(np.average(flag_probabilities, weights=sample_weight))
    if not 1e-9 < selection_rate < 1 - 1e-9:
        # The intracluster correlation is unidentified, so assume 1.
        return compute_effective_count(np.bincount(cluster_ids, sample_weight))
    variance = (
        compute_cluster_variance(sample_weight * (flag_probabilities - selection_rate), cluster_ids)
        / sample_weight.sum() ** 2
    )
    return float(
        min(
            compute_effective_count(sample_weight),
            selection_rate * (1 - selection_rate) / max(variance, 1e-300),
        )
    )


def _estimate_rate_ratios(
    rates: FloatArray, draws: FloatArray
) -> list[tuple[float | None, float | None, float | None]]:
    """Return (ratio to the highest of `rates`, low, high) for each group, with 95% bounds.

    The maximum of several estimates is biased upward. Each group is therefore compared with every
    other, and the upper bound has a Bonferroni correction.
    """
    if not rates.max():
        return [(None, None, None)] * len(rates)
    intervals: list[tuple[float | None, float | None, float | None]] = []
    for index, rate in enumerate(rates):
        pairwise_ratios = draws[:, [index]] / np.delete(draws, index, axis=1)
        low, high = np.quantile(
            pairwise_ratios, [0.025, 1 - 0.025 / pairwise_ratios.shape[1]], axis=0
        ).min(axis=1)
        ratio = float(rate / rates.max())
        intervals.append((ratio, min(float(low), ratio), min(max(float(high), ratio), 1.0)))
    return intervals


def _find_suppressed_groups(counts: IntArray) -> BoolArray:
    """Return the mask of groups whose error rates are suppressed, from `counts` by group and label.
    Further groups are added until the totals cannot disclose a small cell.
    """
    suppressed: BoolArray = counts.min(axis=1) < MIN_CELL_SIZE
    for index in np.argsort(counts.min(axis=1), kind="stable"):
        if suppressed.any() and counts[suppressed].sum(axis=0).min() < MIN_CELL_SIZE:
            suppressed[index] = True
    return suppressed
