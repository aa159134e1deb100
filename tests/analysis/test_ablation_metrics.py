import numpy as np
import pytest
from cutline.analysis.ablation.blocks import create_influence_blocks
from cutline.analysis.ablation.measurement import Measurement
from cutline.analysis.ablation.metrics import compute_fold_metric, get_metric_response
from cutline.analysis.ablation.policy_metrics import (
    PolicyContext,
    compute_fold_cost,
    compute_fold_hits,
)
from cutline.analysis.ablation.priorities import PendingIdea, prioritize_ideas
from cutline.analysis.ablation.verdicts import compute_paired_difference
from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.allocation.review import ReviewDesk
from cutline.analysis.estimators.folds import Sample
from cutline.analysis.policy.cross_validation import create_policies, select_policy
from cutline.analysis.policy.metric_constraints import MetricConstraint
from cutline.analysis.policy.optimizer import PolicyOptimizer
from cutline.analysis.policy.predictions import ModelPredictions
from cutline.analysis.utility.prices import Prices
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer

from cutline.config.ablation import SCORERS


def simulate_cases(seed, row_count):
    rng = np.random.default_rng(seed)
    labels = rng.random(row_count) < 0.3
    return labels, (labels + rng.normal(size=row_count)).round(1)[:, None]


MODEL = LogisticRegression().fit(*simulate_cases(0, 500)[::-1])


def score_model(metric, labels, inputs):
    needs_labels = get_metric_response(metric) == "label"
    return compute_fold_metric(
        metric, labels, MODEL.predict(inputs) if needs_labels else MODEL.predict_proba(inputs)[:, 1]
    )


@pytest.mark.parametrize("metric", SCORERS)
def test_metric_matches_sklearn_scorer(metric):
    labels, inputs = simulate_cases(1, 200)
    assert score_model(metric, labels, inputs).value == pytest.approx(
        get_scorer(metric)(MODEL, inputs, labels)
    )


@pytest.mark.parametrize("metric", SCORERS)
def test_influence_matches_leave_one_out(metric):
    labels, inputs = simulate_cases(1, 3000)
    full_score = score_model(metric, labels, inputs)
    leave_one_out = [
        score_model(metric, np.delete(labels, row), np.delete(inputs, row, 0)) for row in range(15)
    ]
    expected = [full_score.value - fold_score.value for fold_score in leave_one_out]
    assert full_score.influence[:15] == pytest.approx(expected, abs=0.03 * np.abs(expected).max())


def test_fold_cost_uses_selection_threshold_and_capacity():
    labels = np.array([1, 1, 0, 0, 1, 0, 1, 0], bool)
    prices = Prices(false_positive=10, false_negative=50)
    for capacity_share, cost in [(None, 10 + 50), (0.25, 50)]:
        context = PolicyContext(
            prices,
            "observed",
            capacity_share and CapacityConstraint(batch_size=4, share=capacity_share),
        )
        selection_curve = context.compute_curve(
            labels, np.arange(4), np.array([0.9, 0.6, 0.4, 0.1])
        )
        holdout_curve = context.compute_curve(
            labels, np.arange(4, 8), np.array([0.8, 0.7, 0.3, 0.2])
        )
        assert compute_fold_cost(context, selection_curve, holdout_curve).value == -cost / 4


def test_fold_hits_prorate_tied_scores():
    context = PolicyContext(
        Prices(false_positive=1, false_negative=1),
        capacity=CapacityConstraint(batch_size=4, share=0.5),
    )
    holdout_curve = context.compute_curve(
        np.array([1, 1, 0, 1], bool), np.arange(4), np.array([0.9, 0.5, 0.5, 0.1])
    )
    assert compute_fold_hits(context, holdout_curve, batch_size=100).value == 1.5 * 25


@pytest.mark.parametrize("size", [1, 20])
def test_blocks_preserve_row_and_group_variance(size):
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    unit_effects = rng.normal(size=len(rows) // size)
    sample = Sample(rng.random(len(rows)) < 0.3, group_ids=rows // size if size > 1 else None)
    sums = create_influence_blocks(sample, np.ones(len(rows), bool)).sum_influence(
        rows, np.repeat(unit_effects, size)
    )
    assert np.sum(sums**2) == pytest.approx(np.sum((unit_effects * size) ** 2), rel=0.2)


@pytest.mark.parametrize(
    ("scores", "spread", "grain", "verdict", "confirmed"),
    [
        ((0.8, 0.9), 1, 0, "improves", True),
        ((0.8, 0.9), 200, 0, "improves", False),
        ((0.8, 0.9), 0, 0.1, "improves", False),
        ((0.5, 0.6), 1, 0, "worsens", True),
        ((0.69, 0.99), 1, 0, "noise", False),
        ((0.7 + 1e-16, 0.9), 1, 0, "noise", False),
    ],
)
def test_confirmation_requires_unanimous_seeds_and_nonzero_interval(
    scores, spread, grain, verdict, confirmed
):
    base = Measurement(
        (0.7, 0.7), grain, degrees_of_freedom=50, influence_scale=0.001, block_influence=(0, 0)
    )
    difference = compute_paired_difference(
        Measurement(scores, grain, 50, 0.001, (spread, -spread)), base
    )
    assert (difference.verdict, difference.confirmed) == (verdict, confirmed)


def test_next_idea_maximizes_gain_rate_within_budget():
    ideas = [
        PendingIdea("unknown", None, None),
        PendingIdea("E", 20, 0.002),
        PendingIdea("F", 60, 0.01),
        PendingIdea("bad", 1, -1),
    ]
    queue, best = prioritize_ideas(ideas, 45)
    assert [(idea.id, idea.gain_per_hour) for idea in queue] == [
        ("F", 0.01),
        ("E", 0.006),
        ("bad", -60),
        ("unknown", None),
    ]
    assert (best.id, prioritize_ideas(ideas, None)[1].id, prioritize_ideas(ideas, 0)[1]) == (
        "E",
        "F",
        None,
    )


def test_fold_cost_applies_review_and_constraints():
    rng = np.random.default_rng(0)
    scores = rng.random(400)
    labels, prices = rng.random(400) < scores, Prices(false_positive=10, false_negative=50)
    optimizer = PolicyOptimizer(
        review_desk=ReviewDesk(cost=2), constraints=(MetricConstraint("max_flagged_share", 0.4),)
    )
    context = PolicyContext(prices, optimizer=optimizer)
    curve = context.compute_curve(labels, np.arange(400), scores)
    policies = create_policies(
        [ModelPredictions("", curve, curve)], method="smoothed", capacity=None
    )
    policy = select_policy(optimizer, policies, None)
    assert (
        policy.assignment.review_count
        and compute_fold_cost(context, curve, curve).value == -policy.test.cost / 400
    )
    infeasible_optimizer = PolicyOptimizer(constraints=(MetricConstraint("min_precision", 0.999),))
    assert (
        compute_fold_cost(PolicyContext(prices, optimizer=infeasible_optimizer), curve, curve)
        is None
    )
