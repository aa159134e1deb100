from dataclasses import replace

import numpy as np
import pytest
from cutline.analysis.ablation.runs import measure_runs
from cutline.analysis.ablation.selection import estimate_selection_bias, select_best_model
from cutline.analysis.ablation.verdicts import (
    PairedDifference,
    SeedVote,
    classify_verdict,
)


def create_difference(mean, *, confirmed=True):
    vote = SeedVote.IMPROVES if mean > 0 else SeedVote.WORSENS
    return PairedDifference(
        (mean,), mean, mean, mean, mean > 0, mean < 0, vote, mean, mean, confirmed
    )


@pytest.mark.parametrize(
    ("difference", "verdict"),
    [
        (create_difference(0.1), "improves"),
        (create_difference(-0.1), "worsens"),
        (create_difference(0.1, confirmed=False), "ahead"),
        (create_difference(-0.1, confirmed=False), "behind"),
        (replace(create_difference(0.1, confirmed=False), verdict=SeedVote.NOISE), "noise"),
        (create_difference(0.00004), "negligible"),
    ],
)
def test_verdict_requires_confirmed_nonnegligible_difference(difference, verdict):
    assert (
        classify_verdict(
            difference.verdict,
            confirmed=difference.confirmed,
            negligible=difference.is_negligible(4),
        )
        == verdict
    )


def test_largest_gain_with_positive_interval_selected():
    gains = {
        "A": create_difference(0.1),
        "B": create_difference(0.2, confirmed=False),
        "C": replace(create_difference(0.3, confirmed=False), low=-0.1),
    }
    assert select_best_model(gains, {}) == "B"
    assert select_best_model({"C": gains["C"], "D": create_difference(-0.1)}, {}) is None


def test_idea_must_beat_eligible_base():
    gains = {"base": create_difference(0.2), "A": create_difference(0.21)}
    uncertain = replace(create_difference(0.01, confirmed=False), low=-0.01)
    assert select_best_model(gains, {"A": ("base", uncertain)}) == "base"
    assert select_best_model(gains, {"A": ("base", create_difference(0.01))}) == "A"
    gains["base"] = replace(gains["base"], low=-0.1)
    assert select_best_model(gains, {"A": ("base", uncertain)}) == "A"
    assert select_best_model(gains, {"A": ("base", create_difference(-0.01))}) is None


def test_selection_bias_matches_expected_maximum_and_ignores_losers():
    base = measure_runs(np.zeros((1, 4)))
    first, second = (measure_runs(np.array([row])) for row in ([1, 1, -1, -1], [1, -1, 1, -1]))
    loser = measure_runs(np.array([[-99, -101, -101, -99]]))
    standard_error = np.sqrt((1 / 4 + 1 / 3) * 4 / 3)
    bias = estimate_selection_bias([(first, base), (second, base)])
    assert bias == pytest.approx(standard_error / np.sqrt(np.pi), rel=0.05)
    assert estimate_selection_bias([(first, base), (loser, base)]) == pytest.approx(0, abs=1e-12)
