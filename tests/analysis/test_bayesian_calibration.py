import numpy as np
import pytest
from cutline.analysis.calibration.bayesian import BayesianCalibrator
from hypothesis import given, settings
from hypothesis import strategies as st

BREAK_EVENS = np.linspace(0.005, 0.995, 100)


def fit_predictor(*counts):
    return BayesianCalibrator(*counts).predict_probabilities


def compute_sigmoid(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def find_threshold_indices(scores, positives, negatives, break_evens):
    *counts, thresholds = (
        np.array(values, float) for values in (scores, positives, negatives, break_evens)
    )
    return BayesianCalibrator(*counts).find_threshold_indices(thresholds).tolist()


def draw_counts(probabilities, seed):
    positives = (np.random.default_rng(seed).random(len(probabilities)) < probabilities).astype(
        float
    )
    return positives, 1 - positives


def compute_costs(positives, negatives, break_even):
    return np.append(0, np.cumsum(break_even * negatives - (1 - break_even) * positives))


def compute_mean_regrets(scores, probabilities, break_evens, draw_count):
    """Return the mean excess expected cost of the calibrated and of the empirical threshold."""
    regrets = []
    for seed in range(draw_count):
        sample = draw_counts(probabilities, seed)
        for break_even, index in zip(
            break_evens, find_threshold_indices(scores, *sample, break_evens), strict=True
        ):
            expected_costs = compute_costs(probabilities, 1 - probabilities, break_even)
            regrets.append(
                expected_costs[[index, compute_costs(*sample, break_even).argmin()]]
                - expected_costs.min()
            )
    return np.mean(regrets, axis=0)


def test_inverted_scores_with_high_break_even_flag_none():
    assert find_threshold_indices([0.9, 0.8, 0.2], [0, 0, 1], [1, 1, 0], [100 / 101]) == [0]


@pytest.mark.parametrize("score", [0.0, 0.5, 1.0, 700.0])
def test_tied_scores_thresholded_by_base_rate(score):
    assert find_threshold_indices([score], [2], [4], [1 / 6, 0.5]) == [1, 0]


def test_single_class_flags_none_or_all():
    assert find_threshold_indices([0.9, 0.5], [0, 0], [3, 1], [0.01, 0.99]) == [0, 0]
    assert find_threshold_indices([0.9, 0.5], [3, 1], [0, 0], [0.01, 0.99]) == [2, 2]


def test_perfect_separation_threshold_independent_of_break_even():
    scores = np.linspace(0.3, 0.1, 5000)
    positives = np.arange(5000) < 1234
    assert set(find_threshold_indices(scores, positives, ~positives, BREAK_EVENS)) == {1234}


def test_binary_scores_flagged_only_above_break_even():
    assert find_threshold_indices([1, 0], [60, 20], [40, 380], [0.02, 0.1, 0.5, 0.7]) == [
        2,
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("probabilities", [np.full(1000, 0.3), np.linspace(0.05, 0.55, 1000)])
def test_uninformative_or_inverted_scores_flag_all_or_none(probabilities):
    scores = np.linspace(0.99, 0.01, 1000)
    assert find_threshold_indices(scores, *draw_counts(probabilities, 0), [0.1, 0.6]) == [1000, 0]


def test_threshold_robust_to_single_outlier():
    scores = np.linspace(0.6, 0.001, 300)
    positives = np.diff(np.floor(np.cumsum(scores)), prepend=0)
    before = find_threshold_indices(scores, positives, 1 - positives, [0.05])[0]
    positives[290] = 1
    assert compute_costs(positives, 1 - positives, 0.05).argmin() == 291
    assert before <= find_threshold_indices(scores, positives, 1 - positives, [0.05])[0] < 291


@pytest.mark.parametrize(
    ("distort", "gain"),
    [
        pytest.param(compute_sigmoid, 2, id="calibrated"),
        pytest.param(lambda log_odds: compute_sigmoid(log_odds + 2), 1.4, id="class weights"),
        pytest.param(lambda log_odds: compute_sigmoid(5 * log_odds), 1.4, id="overconfident"),
        pytest.param(lambda log_odds: 600 + 40 * log_odds, 1.4, id="points"),
        pytest.param(lambda log_odds: np.sinh(9 * log_odds), 1.4, id="heavy tails"),
    ],
)
def test_regret_below_empirical_threshold(distort, gain):
    log_odds = np.sort(np.random.default_rng(99).normal(-1.5, 1.5, 600))[::-1]
    smoothed, observed = compute_mean_regrets(
        distort(log_odds), compute_sigmoid(log_odds), [0.05, 0.2, 0.5, 0.7], 40
    )
    assert observed > gain * smoothed


def test_regret_below_empirical_threshold_with_rare_positives():
    probabilities = compute_sigmoid(
        np.sort(np.random.default_rng(99).normal(-7.3, 1.5, 5000))[::-1]
    )
    smoothed, observed = compute_mean_regrets(probabilities, probabilities, [0.002, 0.01, 0.1], 20)
    assert observed > 1.5 * smoothed


def test_threshold_located_at_changepoint():
    scores = np.linspace(0.99, 0.01, 2000)
    probabilities = np.where(np.arange(2000) < 777, 0.9, 0.05)
    assert find_threshold_indices(
        scores, *draw_counts(probabilities, 0), [0.3, 0.5, 0.7]
    ) == pytest.approx([777] * 3, abs=4)


def test_cost_converges_to_empirical_minimum():
    scores = np.linspace(1, 0, 1_000_000)
    sample = draw_counts(0.05 + 0.6 * np.floor(scores * 7) / 7 + 0.04 * np.sin(150 * scores), 0)
    break_evens = [0.1, 0.25, 0.4, 0.55]
    for break_even, index in zip(
        break_evens, find_threshold_indices(scores, *sample, break_evens), strict=True
    ):
        cost = compute_costs(*sample, break_even)
        assert cost[index] - cost.min() < 1e-4 * -cost.min() + 15


def test_miscalibrated_probabilities_corrected():
    scores = np.linspace(0.99, 0.01, 3000)
    predict = fit_predictor(scores, *draw_counts(scores**3, 0))
    assert predict(np.array([0.2, 0.5, 0.8])) == pytest.approx([0.008, 0.125, 0.512], abs=0.04)


def test_zero_score_gets_positive_probability():
    scores = np.arange(50, -1, -1) / 100
    positives = np.diff(np.floor(np.cumsum(4 * scores)), prepend=0)
    assert fit_predictor(scores, positives, 4 - positives)(np.array([0.0])) > 0.01


def test_large_discrete_grades_match_observed_rates():
    predict = fit_predictor(
        np.array([3.0, 2, 1]), np.array([8e3, 7e3, 1e2]), np.array([2e3, 3e3, 9.9e3])
    )
    assert predict(np.array([9, 3, 2, 1, -9])) == pytest.approx(
        [0.8, 0.8, 0.7, 0.01, 0.01], abs=2e-3
    )


def test_threshold_matches_break_even_crossing():
    scores = np.linspace(0.99, 0.01, 500)
    sample = draw_counts(scores**2, 0)
    is_profitable = fit_predictor(scores, *sample)(scores) > BREAK_EVENS[:, None]
    assert (
        find_threshold_indices(scores, *sample, BREAK_EVENS) == is_profitable.sum(axis=1).tolist()
    )


count_strategy = st.sampled_from([0, 0, 0, 1, 1, 2, 1e-9, 0.3, 40, 1e7])
score_strategy = st.one_of(
    st.lists(st.floats(*limits), min_size=1, max_size=30, unique=True)
    for limits in [(0, 1), (-1e300, 1e300)]
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(score_strategy, st.data())
def test_thresholds_and_probabilities_monotonic_for_any_input(scores, data):
    scores = np.sort(scores)[::-1]
    column = st.lists(count_strategy, min_size=len(scores), max_size=len(scores))
    sample = [np.array(data.draw(column), float) for _ in range(2)]
    indices = find_threshold_indices(scores, *sample, BREAK_EVENS)
    assert indices == sorted(indices, reverse=True)
    assert 0 <= indices[-1] <= indices[0] <= len(scores)
    assert find_threshold_indices(scores, *sample, BREAK_EVENS[[70, 3]]) == [
        indices[70],
        indices[3],
    ]
    probabilities = fit_predictor(scores, *sample)(np.sort([*scores, -np.inf, 0.3, np.inf]))
    assert np.all(np.diff(probabilities) >= -1e-12)
    assert 0 <= probabilities[0] <= probabilities[-1] <= 1
