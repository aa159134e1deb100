"""Forecasts and confidence bounds that rest on few rows or few time blocks."""

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import compute_threshold_curve
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.policy.cross_validation import create_policies
from cutline.analysis.policy.metric_constraints import MetricConstraint
from cutline.analysis.policy.predictions import Fold, PredictionSplitter
from cutline.analysis.utility.prices import Prices
from pytest import approx
from scipy import special, stats

from cutline import InputError

PRICES = Prices.from_margin(margin=200, action_cost=15)


@pytest.fixture
def analyze_daily_sample(analyze, simulate):
    def build_report(rows_per_day, *, cases=300, period="day", limit=5):
        days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600) // rows_per_day, "D")
        return analyze(
            simulate(600).assign(day=days),
            data={"time": "day", "split": None},
            volume={"cases": cases, "period": period, "sampled": True},
            capacity={"limit": limit},
        )

    return build_report


def test_binding_capacity_refused_below_three_sampled_rows_per_period(analyze_daily_sample):
    with pytest.raises(InputError, match=r"volume.cases=300 .* 2.0 rows per day.* at least 3 rows"):
        analyze_daily_sample(2)


@pytest.mark.parametrize(
    ("rows_per_day", "settings", "expected_policy"),
    [
        (3, {}, "capacity"),
        (2, {"cases": 2100, "period": "week", "limit": 35}, "capacity"),
        (2, {"cases": 2, "limit": 1}, "capacity"),  # complete periods
        (2, {"limit": 300}, "threshold"),  # capacity does not bind
    ],
)
def test_sparse_period_refusal_spares_other_inputs(
    analyze_daily_sample, rows_per_day, settings, expected_policy
):
    results = analyze_daily_sample(rows_per_day, **settings).results
    assert results["recommendation"]["policy"] == expected_policy


@pytest.mark.parametrize("transform_scores", [np.asarray, np.log], ids=["probabilities", "ranks"])
def test_four_row_precision_unbiased_with_rare_outcome(transform_scores):
    """Labels are a systematic sample, which removes most of the estimator's variance."""
    row_count = 1000
    probabilities = special.expit(
        stats.norm.ppf((np.arange(row_count) + 0.5) / row_count, -4.5, 1.2)
    )
    rows, precisions = np.arange(row_count), []
    cv = [Fold(rows[rows % 5 != fold_id], rows[rows % 5 == fold_id]) for fold_id in range(5)]
    capacity = CapacityConstraint(batch_size=50_000, count=200)
    for offset in (np.arange(16) + 0.5) / 16:
        labels = np.diff(np.floor(np.append(0, np.cumsum(probabilities)) + offset)) > 0
        splitter = PredictionSplitter(cv, Cases(labels, PRICES).select_rows)
        predictions = splitter.split_scores("p", transform_scores(probabilities))
        [policy] = create_policies([predictions], method="smoothed", capacity=capacity)
        evaluation = policy.with_capacity(capacity).test
        assert evaluation.flagged_count == approx(4, rel=0.05)
        precisions.append(evaluation.true_positive_count / evaluation.flagged_count)
    assert np.mean(precisions) == approx(probabilities[-4:].mean(), rel=0.07)


@pytest.mark.parametrize(
    "constraint", [MetricConstraint("max_flagged_share", 0.2), MetricConstraint("min_recall", 0.9)]
)
def test_bound_covers_with_six_bursty_months(constraint):
    rng, violations = np.random.default_rng(0), []

    def simulate_curve(day_count, rows_per_day):
        days = np.repeat(np.arange(day_count), rows_per_day)
        log_odds = rng.normal(-1.5, 1.5, len(days)) + 2 * (rng.random(day_count) < 0.1)[days]
        shocks = rng.normal(0, 0.3, day_count // 28)[days // 28]
        labels = rng.logistic(size=len(days)) + shocks < log_odds
        return compute_threshold_curve(Cases(labels, PRICES, time_block_ids=days // 28), log_odds)

    threshold = -1.7 if constraint.is_lower_bound else 0.05  # where the constraint binds
    population = PolicyEvaluation.from_threshold(simulate_curve(28 * 3000, 5), threshold)
    at_truth = MetricConstraint(constraint.name, constraint.estimate_metric(population).total)
    for _ in range(600):
        evaluation = PolicyEvaluation.from_threshold(simulate_curve(28 * 6, 30), threshold)
        violations.append(at_truth.is_satisfied(evaluation))
    assert np.mean(violations) <= 0.065
