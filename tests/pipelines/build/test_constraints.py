"""Fixed thresholds, metric constraints and manual review against exhaustive search."""

import math
import re
from itertools import combinations, combinations_with_replacement

import numpy as np
import pytest
from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.allocation.review import ReviewDesk
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import compute_threshold_curve
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.policy.cross_validation import create_policies, select_policy
from cutline.analysis.policy.list_assignment import assign_list_actions
from cutline.analysis.policy.metric_constraints import MetricConstraint
from cutline.analysis.policy.optimizer import PolicyOptimizer
from cutline.analysis.policy.predictions import ModelPredictions
from cutline.analysis.utility.prices import Prices
from pydantic import TypeAdapter
from pytest import approx
from scipy import stats

from cutline import InputError
from cutline.schemas.saved_decision import SavedDecision
from cutline.training.decision_file import deserialize_decision

SEEDS = range(25)


def simulate_scores(seed, row_count):
    rng = np.random.default_rng(seed)
    scores = rng.beta(0.8, 1.2, row_count).round(3)
    return rng, scores, rng.random(row_count) < scores


def fit_best_policy(scores, labels, prices, capacity=None, **rules):
    curve = compute_threshold_curve(Cases(labels, prices), scores)
    rules = PolicyOptimizer(method="observed", **rules)
    policies = create_policies(
        [ModelPredictions("", curve, curve)], method="observed", capacity=capacity
    )
    return select_policy(rules, policies, capacity)


@pytest.mark.parametrize("seed", SEEDS)
def test_review_interval_matches_exhaustive_search(seed):
    rng, scores, labels = simulate_scores(seed, 60)
    false_positive = 100
    false_negative = rng.uniform(80, 600)
    cost = rng.uniform(2, 40)
    accuracy = rng.choice([1, 0.9])
    no_action_costs, acted = labels * false_negative, ~labels * false_positive
    reviewed = cost + (1 - accuracy) * (no_action_costs + acted)
    min_cost = min(
        np.where(scores >= high, acted, np.where(scores >= low, reviewed, no_action_costs)).sum()
        for low, high in combinations_with_replacement([*np.unique(scores), math.inf], 2)
    )
    prices = Prices(false_positive=false_positive, false_negative=false_negative)
    assert fit_best_policy(
        scores, labels, prices, review_desk=ReviewDesk(cost=cost, accuracy=accuracy)
    ).test.cost == approx(min_cost)


@pytest.mark.parametrize("seed", SEEDS)
def test_review_capacity_allocated_by_largest_saving(seed):
    rng, scores, labels = simulate_scores(seed, 400)
    training_prices = Prices(
        false_positive=100, false_negative=rng.uniform(50, 600, 400), known_in_advance=True
    )
    desk = ReviewDesk(cost=12, accuracy=0.95, capacity=CapacityConstraint(batch_size=400, count=3))
    decision = fit_best_policy(scores, labels, training_prices, review_desk=desk).policy
    scores = scores[:10]
    prices = training_prices.select_rows(np.arange(10))
    probabilities = decision.predict_probabilities(scores)
    no_action_costs, acted = probabilities * prices.false_negative, (1 - probabilities) * 100
    alone, reviewed = np.minimum(no_action_costs, acted), 12 + 0.05 * (no_action_costs + acted)
    min_cost = min(
        alone.sum() + (reviewed - alone)[list(subset)].sum()
        for size in range(4)
        for subset in combinations(range(10), size)
    )
    listed = assign_list_actions(decision, scores, prices)
    assert np.where(
        listed.reviewed, reviewed, np.where(listed.acted, acted, no_action_costs)
    ).sum() == approx(min_cost)


METRIC_COUNTS = {
    "min_recall": lambda flagged, y: ((flagged & y).sum(), y.sum()),
    "max_false_positive_rate": lambda flagged, y: ((flagged & ~y).sum(), (~y).sum()),
    "max_flagged_share": lambda flagged, y: (flagged.sum(), len(y)),
    "min_precision": lambda flagged, y: ((flagged & y).sum(), flagged.sum()),
    "max_rate_left": lambda flagged, y: ((~flagged & y).sum(), (~flagged).sum()),
}
REQUIRED_LEVELS = dict(zip(METRIC_COUNTS, (0.9, 0.1, 0.2, 0.62, 0.14), strict=True))


@pytest.mark.parametrize("name", METRIC_COUNTS)
@pytest.mark.parametrize("seed", range(6))
def test_constraint_moves_threshold_to_confidence_bound(seed, name):
    _, scores, labels = simulate_scores(seed, 600)
    guardrail = MetricConstraint(name, REQUIRED_LEVELS[name])
    prices = Prices(false_positive=10, false_negative=5 if guardrail.requires_more_actions else 60)
    policy = fit_best_policy(scores, labels, prices, constraints=(guardrail,))

    def satisfies_bound(threshold):
        binomial = stats.binomtest(*map(int, METRIC_COUNTS[name](scores >= threshold, labels)))
        low, high = binomial.proportion_ci(0.9, "wilsoncc")
        return guardrail.allows_value(low if guardrail.is_lower_bound else high)

    fitted_threshold = policy.policy.threshold
    next_threshold = (
        np.unique(scores[scores >= fitted_threshold])[1]
        if guardrail.requires_more_actions
        else scores[scores < fitted_threshold].max()
    )
    assert (satisfies_bound(fitted_threshold), satisfies_bound(next_threshold)) == (True, False)


def test_fixed_threshold_recommended_with_opportunity_cost(analyze, simulate):
    report, test = analyze(threshold={"value": 0.4}), simulate().query("part == 'test'")
    results, flagged = report.results, test.p >= 0.4
    assert (
        results["recommendation"]["cost"]
        == 10 * (flagged > test.y).sum() + 50 * (flagged < test.y).sum()
    )
    assert (
        results["own_cut"]["price"]["total"]
        == results["recommendation"]["cost"] - results["chosen"]["cost"]
        > 0
    )
    assert report.decision["threshold"] == 0.4
    assert {o["floor"] for o in results["sliders"]["outcomes"]} == {0.4}


@pytest.mark.parametrize(
    ("tables", "pattern"),
    [
        ({"threshold": {"value": 40}}, "own scale"),
        ({"threshold": {"value": 0.4}, "data": {"score": ["p", "amount"]}}, "one score"),
        ({"threshold": {"value": 0.4}, "guardrails": {"min_recall": 0.9}}, "threshold.value = 0.4"),
        ({"review": {"cost": 2, "limit": 5}}, r"\[volume\]"),
        ({"guardrails": {"min_recall": 0.9}, "capacity": {"share": 0.1}}, r"within \[capacity\]"),
        ({"guardrails": {"min_precision": 0.999}}, "too few|infeasible"),
    ],
)
def test_invalid_constraint_settings_rejected(analyze, tables, pattern):
    with pytest.raises(InputError, match=pattern):
        analyze(**tables)


def test_suggested_constraint_level_feasible(analyze):
    levels = {"min_recall": 0.95, "min_precision": 0.6}
    with pytest.raises(InputError) as error:
        analyze(guardrails=levels)
    nearest = re.findall(r"(\w+) = .* the nearest is ([\d.]+)\.", str(error.value))
    assert {name for name, _ in nearest} == set(levels)
    for name, level in nearest:
        constraint_results = analyze(guardrails=levels | {name: float(level)}).results["guardrails"]
        assert any(constraint["binds"] for constraint in constraint_results)


def test_non_binding_constraint_has_zero_cost(analyze):
    results = analyze(guardrails={"min_recall": 0.3, "max_flagged_share": 0.3}).results
    loose, tight = results["guardrails"]
    assert (loose["binds"], loose["price"]["low"], loose["price"]["high"]) == (False, 0, 0)
    assert (
        tight["price"]["total"] == results["recommendation"]["cost"] - results["chosen"]["cost"] > 0
    )
    assert tight["level"] == results["recommendation"]["flagged_share"]


@pytest.mark.parametrize("false_negative", [50, "amount / 4"])
@pytest.mark.parametrize("capacity", [{}, {"limit": 400}])
@pytest.mark.parametrize(
    "overrides", [{}, {"guardrails": {"max_rate_left": 0.16}}, {"threshold": {"value": 0.3}}]
)
def test_review_list_cost_matches_report(analyze, simulate, false_negative, capacity, overrides):
    report = analyze(
        prices={"false_positive": 20, "false_negative": false_negative},
        review={"cost": 3, "limit": 120, "accuracy": 0.95},
        volume={"cases": 1000},
        capacity=capacity,
        **overrides,
    )
    test, recommendation = simulate().query("part == 'test'"), report.results["recommendation"]
    y, misses = test.y.to_numpy(), test.eval(f"{false_negative} + 0 * y").to_numpy(float)
    decision = deserialize_decision(TypeAdapter(SavedDecision).validate_python(report.decision))
    listed = assign_list_actions(
        decision, test.p.to_numpy(), Prices(false_positive=20, false_negative=misses)
    )
    no_action_costs, acted = y * misses, (1 - y) * 20
    costs = np.where(
        listed.reviewed,
        3 + 0.05 * (no_action_costs + acted),
        np.where(listed.acted, acted, no_action_costs),
    )
    assert recommendation["cost"] == approx(costs.sum(), rel=0.01)
    assert (
        recommendation["review"]["cases"] == approx(listed.reviewed.sum())
        and listed.reviewed.sum() <= 120
    )
    assert (listed.acted | listed.reviewed).sum() <= capacity.get("limit", 1000)


def test_review_value_and_increment_match_cost_differences(analyze):
    def build_results(limit):
        review = {"cost": 2, "limit": limit, "step": 50}
        return analyze(review=review, volume={"cases": 1000}).results

    current, increased = build_results(100), build_results(150)
    assert current["desk"]["worth"]["total"] == approx(
        current["chosen"]["cost"] - current["recommendation"]["cost"]
    )
    assert current["desk"]["next_worth"]["total"] == approx(
        current["recommendation"]["cost"] - increased["recommendation"]["cost"]
    )


def test_unprofitable_review_unused(analyze):
    results = analyze(review={"cost": 45}).results
    assert (results["recommendation"]["review"], results["desk"]["worth"]["total"]) == (None, 0)


def test_segment_savings_include_review_cost(analyze):
    results = analyze(review={"cost": 3}, data={"segments": ["city"]}).results
    [breakdown] = results["segments"]
    total = results["recommendation"]["savings"][f"versus_{breakdown['rival']}"]["total"]
    assert sum(row["saving"] for row in breakdown["rows"]) == approx(total)


@pytest.mark.parametrize(
    ("false_negative", "cost", "levels"),
    [
        (60, 25, {"min_recall": 0.9}),
        (60, 25, {"max_rate_left": 0.08}),
        (800, 25, {"min_precision": 0.9}),
        (800, 25, {"max_false_positive_rate": 0.02}),
        (800, 25, {"max_flagged_share": 0.2}),
        (200, 40, {"max_rate_left": 0.05, "max_flagged_share": 0.32}),
    ],
)
def test_constrained_review_interval_matches_grid_search(simulate, false_negative, cost, levels):
    table = simulate(20_000, shift=-0.3).sort_values("p", ascending=False)
    guardrails = tuple(MetricConstraint(*constraint) for constraint in levels.items())
    y = table.y.to_numpy(bool)
    prices = Prices(false_positive=100, false_negative=false_negative)
    desk = ReviewDesk(cost=cost, accuracy=0.93)
    policy = fit_best_policy(
        table.p.to_numpy(), y, prices, constraints=guardrails, review_desk=desk
    )
    negatives, positives = (np.append(0, np.cumsum(side))[::50] for side in (~y, y))
    acted, seen = np.triu_indices(len(positives))
    true_positives = positives[acted] + 0.93 * (positives[seen] - positives[acted])
    false_positives = negatives[acted] + 0.07 * (negatives[seen] - negatives[acted])
    costs = (
        100 * false_positives
        + false_negative * (positives[-1] - true_positives)
        + cost * 50 * (seen - acted)
    )
    for constraint in guardrails:  # grid points must reach the policy's metric level
        numerator, denominator = constraint.compute_ratio_terms(
            (
                true_positives,
                false_positives,
                positives[-1] - true_positives,
                negatives[-1] - false_positives,
            )
        )
        excess = numerator - constraint.estimate_metric(policy.test).total * denominator
        costs[excess < 0 if constraint.is_lower_bound else excess > 0] = math.inf
    assert policy.test.cost == approx(costs.min(), rel=0.04)


def test_constraint_bound_corrected_for_candidate_count(analyze, simulate):
    table, levels = simulate().eval("q = p"), {"min_recall": 0.9}
    alone, among_two = (
        analyze(table, data={"score": names}, guardrails=levels).results["recommendation"]
        for names in (["p"], ["p", "q"])
    )
    assert among_two["threshold"] < alone["threshold"]


def test_review_limit_above_capacity_not_binding(analyze):
    terms = {"volume": {"cases": 300}, "capacity": {"limit": 60}}
    limited, unlimited = (
        analyze(review={"cost": 3, **limit}, **terms).results["recommendation"]
        for limit in ({"limit": 200}, {})
    )
    assert not limited["review"]["is_full"] and limited["cost"] == approx(unlimited["cost"])


@pytest.mark.parametrize("months", [3, 6, 18])
def test_few_time_blocks_bound_matches_student_t(months):
    rng, month = np.random.default_rng(0), np.repeat(np.arange(months), 5000)
    scores = rng.normal(np.linspace(-0.15, 0.15, months)[month])
    cases = Cases(
        rng.random(len(month)) < 0.3,
        Prices(false_positive=1, false_negative=1),
        time_block_ids=month,
    )
    shares = np.bincount(month, scores >= 0) / 5000
    half_width = stats.t.ppf(0.95, months - 1) * shares.std(ddof=1) / math.sqrt(months)
    level = MetricConstraint("max_flagged_share", 0.6).compute_confidence_bound(
        PolicyEvaluation.from_threshold(compute_threshold_curve(cases, scores), 0)
    )
    assert level - shares.mean() == approx(half_width, rel=0.07)
