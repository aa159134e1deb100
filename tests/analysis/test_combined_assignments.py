"""The threshold path of `combine_assignments` against a per-row computation."""

import numpy as np
import pytest
from cutline.analysis.allocation.assignment import Assignment, combine_assignments
from cutline.analysis.allocation.capacity import apply_capacity
from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import compute_threshold_curve
from cutline.analysis.data.periods import assign_periods
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.evaluation.intervals import estimate_cost
from cutline.analysis.utility.prices import Prices
from pytest import approx

ROW_COUNT = 900
CAPACITIES = {
    "none": None,
    "batches": CapacityConstraint(batch_size=100, count=35),
    "calendar": CapacityConstraint(batch_size=100, count=35, period="month"),
    "whole_table": CapacityConstraint(batch_size=ROW_COUNT, count=330),
    "budget": CapacityConstraint(batch_size=100, budget=350),
}


@pytest.mark.parametrize("capacity", CAPACITIES.values(), ids=CAPACITIES)
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("has_case_prices", [False, True])
@pytest.mark.parametrize("thresholds", [(0.55, 0.6, 0.7), (0.7, np.inf, -np.inf)])
def test_combined_totals_equal_per_row_totals(capacity, is_weighted, has_case_prices, thresholds):
    rng = np.random.default_rng(0)
    scores = rng.random(ROW_COUNT).round(2)
    labels, fold_ids = rng.random(ROW_COUNT) < scores, rng.integers(0, 3, ROW_COUNT)
    loss, gain = (rng.uniform(5, 15, ROW_COUNT), rng.uniform(5, 80, ROW_COUNT))
    loss, gain = (loss, gain) if has_case_prices else (10.0, 40.0)
    days = np.linspace(0, 272, ROW_COUNT).round()
    periods = assign_periods(days, "month") if capacity and capacity.period else None
    cases = Cases(labels, Prices(false_positive=loss, false_negative=gain), periods=periods)
    cases = cases.reweight_sample(None, rng.uniform(0.5, 3, ROW_COUNT) if is_weighted else None)
    curve = compute_threshold_curve(cases, scores)
    shipped, *folds = (Assignment.from_threshold(curve, each) for each in (0.62, *thresholds))
    if capacity:
        shipped, *folds = (apply_capacity(each, capacity) for each in (shipped, *folds))

    actual = PolicyEvaluation(combine_assignments(shipped, folds, fold_ids))

    probabilities = np.choose(fold_ids, [fold.get_probabilities() for fold in folds])
    weights = probabilities * cases.case_weight
    assert capacity or actual.assignment.excluded_rows is not None
    assert actual.flag_probabilities == approx(probabilities)
    assert actual.flagged_count == approx(weights.sum())
    assert actual.assignment.used_slots == approx(weights.sum())
    assert actual.true_positive_count == approx(weights @ labels)
    assert actual.net_gain == approx(weights @ np.where(labels, gain, -loss))
    assert actual.case_utilities.sum() == approx(actual.net_gain)
    if not capacity:
        expected = PolicyEvaluation(Assignment.from_probabilities(curve, probabilities))
        intervals = [estimate_cost(each, None) for each in (actual, expected)]
        assert intervals[0].low == approx(intervals[1].low, rel=0.01)
        assert intervals[0].high == approx(intervals[1].high, rel=0.01)
