import numpy as np
import pytest
from cutline.analysis.allocation.assignment import Assignment, combine_assignments
from cutline.analysis.allocation.capacity import apply_capacity
from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import compute_threshold_curve
from cutline.analysis.evaluation import cornish_fisher, intervals
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.utility.prices import Prices

ROW_COUNT = 20_000


def create_curve(prices):
    rng = np.random.default_rng(0)
    scores = rng.random(ROW_COUNT)
    return compute_threshold_curve(Cases(rng.random(ROW_COUNT) < scores, prices), scores)


@pytest.mark.parametrize("limit", [None, 300])
def test_pooled_intervals_equal_per_case_intervals(monkeypatch, limit):
    curve = create_curve(Prices(false_positive=15, false_negative=20))
    folds = [Assignment.from_threshold(curve, threshold) for threshold in (0.68, 0.7)]
    if limit:
        folds = [apply_capacity(f, CapacityConstraint(batch_size=1000, count=limit)) for f in folds]
    candidate = PolicyEvaluation(combine_assignments(folds[0], folds, np.arange(ROW_COUNT) % 2))
    baseline = candidate.randomize_actions()

    def compute_bounds():
        estimates = (
            intervals.estimate_difference(candidate, baseline),
            intervals.estimate_cost(candidate),
            cornish_fisher.CornishFisherInterval().estimate_difference(candidate, baseline),
        )
        return [bound for each in estimates for bound in (each.low, each.high)]

    sample, pooled_bounds = intervals.pool_ranking_ends(candidate, baseline), compute_bounds()
    assert sample.counts.sum() == ROW_COUNT
    assert len(sample.counts) < ROW_COUNT / 5
    for module in (intervals, cornish_fisher):
        monkeypatch.setattr(module, "pool_ranking_ends", lambda *_: None)
    assert pooled_bounds == pytest.approx(compute_bounds(), rel=1e-7)


def test_budget_allocation_reused_only_at_same_prices_and_budget():
    costs = np.random.default_rng(1).uniform(1, 9, ROW_COUNT)
    curve = create_curve(Prices(false_positive=costs, false_negative=20))

    def allocate_actions(curve, budget):
        constraint = CapacityConstraint(batch_size=1000, budget=budget)
        return apply_capacity(Assignment.from_threshold(curve, 0.5), constraint)

    first, repriced = (
        allocate_actions(curve, 900),
        Prices(false_positive=2 * costs, false_negative=20),
    )
    assert allocate_actions(curve, 900).allocation is first.allocation
    for other in (
        allocate_actions(curve.reprice_cases(repriced), 900),
        allocate_actions(curve, 450),
    ):
        assert other.used_slots == pytest.approx(first.used_slots / 2, rel=0.05)
