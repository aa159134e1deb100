"""Per-period capacity allocation against direct simulation of the policy."""

import gc
import weakref
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import compute_threshold_curve
from cutline.analysis.data.periods import assign_periods
from cutline.analysis.diagnostics.comparison import classify_difference
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.inference.estimate import Range
from cutline.analysis.policy.policy import Policy, PolicyKind
from cutline.analysis.utility.prices import Prices
from pytest import approx

from cutline import InputError

MARGIN = {"false_positive": None, "false_negative": None, "margin": 200, "action_cost": 15}


def get_period_gain(results):
    return results["recommendation"]["savings"]["versus_nobody"]["per_period"]


def simulate_periods(simulate, shifts, row_count, frequency):
    days = pd.date_range("2025-01-01", periods=len(shifts), freq=frequency)
    splits = np.repeat(["validation", "test"], len(shifts) // 2)
    return pd.concat(
        simulate(row_count, seed, shift).assign(day=days[seed], part=splits[seed])
        for seed, shift in enumerate(shifts)
    )


def evaluate_capacity(curve, **capacity):
    policy = Policy(kind=PolicyKind.EVERYONE, capacity=CapacityConstraint(**capacity))
    return PolicyEvaluation(policy.assign_actions(curve))


def allocate_greedily(costs, budget):
    for cost in costs:
        yield cost <= budget
        budget -= cost * (cost <= budget)


@pytest.mark.parametrize(("batch", "count"), [(2, 1), (5, 2), (8, 3)])
def test_undated_inclusion_probabilities_match_batch_enumeration(batch, count):
    scores = np.linspace(0.9, 0.1, 16)
    curve = compute_threshold_curve(
        Cases(scores > 0.5, Prices(false_positive=1, false_negative=1)), scores
    )
    evaluation = evaluate_capacity(curve, batch_size=batch, count=count)
    batches = np.array(list(combinations(range(16), batch)))
    expected = np.bincount(batches[:, :count].ravel(), minlength=16) / np.bincount(batches.ravel())
    assert evaluation.flag_probabilities == approx(expected, abs=0.025)
    assert evaluation.flagged_count == approx(16 * count / batch)


@pytest.mark.parametrize("seed", range(5))
def test_daily_budget_matches_greedy_allocation(seed):
    rng = np.random.default_rng(seed)
    scores = rng.random(300)
    days = np.repeat(np.arange(10.0), 30)
    costs = rng.choice([3, 8, 40], 300)
    prices = Prices(false_positive=costs * 1.0, false_negative=99)
    curve = compute_threshold_curve(
        Cases(scores > 0.5, prices, periods=assign_periods(days, "day")), scores
    )
    evaluation = evaluate_capacity(curve, batch_size=30, budget=70)
    for day in range(10):
        rows = 30 * day + np.argsort(-scores[days == day])
        assert list(evaluation.flag_probabilities[rows]) == list(allocate_greedily(costs[rows], 70))


def test_unused_capacity_not_carried_between_periods(analyze, simulate):
    table = simulate_periods(simulate, -1 + 1.5 * np.sin(np.arange(24) * np.pi / 6), 300, "MS")
    settings = {"data": {"time": "day"}, "volume": {"cases": 300}, "capacity": {"limit": 60}}
    results = analyze(table, prices=MARGIN, **settings).results
    recommendation = results["recommendation"]
    months = table.query("part == 'test' and p >= @recommendation['floor']").groupby("day")
    flagged = pd.concat(month.nlargest(60, "p") for _, month in months)
    assert get_period_gain(results)["total"] == approx((200 * flagged.y - 15).sum() / 12, rel=0.002)
    assert recommendation["per_period"]["flagged"] == approx(len(flagged) / 12)
    assert (recommendation["policy"], recommendation["fills_capacity"]) == ("capacity", False)
    at_random = (flagged.groupby("day").size() * table.groupby("day").y.mean()).sum()
    assert results["ledger"][0]["true_positives"] == approx(at_random)


def test_partial_period_capacity_prorated():
    days = np.repeat(np.arange(31 + 28 + 15.0), 10)
    assert assign_periods(days, "month").fractions == approx([1, 1, 0.5], abs=0.02)
    # all dated the 15th; the last has low volume
    monthly = np.repeat([14.0, 45, 73], [100, 100, 40])
    assert list(assign_periods(monthly, "month").fractions) == [1, 1, 1]


def test_sampled_periods_forecast_matches_population(analyze, simulate):
    table = simulate_periods(simulate, np.zeros(1600), 10, "D")
    settings = {
        "volume": {"cases": 100, "period": "day", "sampled": True},
        "capacity": {"limit": 10},
    }
    actual = get_period_gain(
        analyze(table, data={"time": "day"}, prices=MARGIN, **settings).results
    )
    best = np.sort(simulate(200_000, 9999).p.to_numpy().reshape(-1, 100))[:, -10:]
    assert actual["total"] == approx(10 * (200 * best.mean() - 15), rel=0.04)


@pytest.mark.parametrize(("sampling_rate", "bursts"), [(0.2, 0.1), (0.05, 0), (0.05, 0.1)])
def test_downsampled_negatives_forecast_matches_population(sampling_rate, bursts):
    rng, days = np.random.default_rng(0), 4000
    odds = rng.normal(-3.5, 1.3, (days, 150)) + 2 * (rng.random((days, 1)) < bursts)
    labels = rng.logistic(size=odds.shape) < odds
    expected = np.take_along_axis(labels, np.argsort(-odds)[:, :6], axis=1).sum() / days
    rows = np.flatnonzero(labels | (rng.random(odds.shape) < sampling_rate))
    periods = assign_periods(rows // 150 * 1.0, "day", assume_complete=True)
    cases = Cases(labels.ravel()[rows], Prices(false_positive=1, false_negative=9), periods=periods)
    curve = compute_threshold_curve(cases.reweight_sample(labels.mean()), odds.ravel()[rows])
    evaluation = evaluate_capacity(curve, batch_size=150, count=6)
    assert evaluation.true_positive_count * 150 / len(rows) == approx(expected, rel=0.06)
    assert evaluation.flagged_count * 150 / len(rows) == approx(6, rel=0.01)


@pytest.mark.parametrize("limit", [2, 10])
@pytest.mark.parametrize(
    "heterogeneity", ["not at all", "by season", "in bursts", "in a few", "in size"]
)
def test_sampled_gain_matches_population_with_heterogeneous_periods(heterogeneity, limit):
    rng, days = np.random.default_rng(0), 1500
    sizes = rng.lognormal(5.1, 0.6, days).astype(int) if heterogeneity == "in size" else 200
    day = np.repeat(np.arange(days), sizes)
    bursts = (rng.random(days) < 0.1)[day]
    odds = rng.normal(-2, 1.2, len(day)) + {
        "by season": 1.2 * np.sin(day / 30),
        "in bursts": 2 * bursts,
        "in a few": 4 * bursts * (rng.random(len(day)) < 0.2),
    }.get(heterogeneity, 0)
    volume = round(len(day) / days)

    def compute_gains(rows):
        periods = assign_periods(day[rows] * 1.0, "day", assume_complete=True)
        prices = Prices.from_margin(margin=200, action_cost=15)
        curve = compute_threshold_curve(
            Cases(1 / (1 + np.exp(-odds[rows])), prices, periods=periods), odds[rows]
        )
        evaluation = evaluate_capacity(curve, batch_size=volume, count=limit)
        return (
            np.array(
                [evaluation.net_gain, evaluation.net_gain - evaluation.randomize_actions().net_gain]
            )
            / rows.sum()
        )

    assert compute_gains(rng.random(len(day)) < 0.1) == approx(compute_gains(day >= 0), rel=0.035)


@pytest.mark.parametrize("table", ["half of each day", "few negatives", "few negatives, undated"])
def test_sampled_spend_excludes_budget_remainder(table):
    rng, day = np.random.default_rng(0), np.repeat(np.arange(3000), 40)
    bursts = rng.random(3000) < (0 if "undated" in table else 0.1)
    odds = rng.normal(-2, 1.3, len(day)) + 2 * bursts[day]
    labels, costs = rng.logistic(size=len(day)) < odds, rng.choice([18.0, 20, 25], len(day))

    def compute_gain_and_spend(rows):
        periods = None if "undated" in table else assign_periods(day[rows] * 1.0, "day")
        prices = Prices.from_margin(margin=200, action_cost=costs[rows])
        cases = Cases(labels[rows], prices, periods=periods)
        cases = cases.reweight_sample(labels.mean() if "few" in table and not rows.all() else None)
        curve = compute_threshold_curve(cases, odds[rows])
        evaluation = evaluate_capacity(curve, batch_size=40, budget=70)
        return np.array([evaluation.net_gain, evaluation.spend]) / rows.sum()

    sample = (rng.random(len(day)) < 0.5) | (labels & ("few" in table))
    gain, spend = compute_gain_and_spend(sample) / compute_gain_and_spend(day >= 0)
    assert (gain, spend) == (approx(1, abs=0.03), approx(1, abs=0.01))


def test_review_count_under_capacity_matches_rank(analyze, simulate):
    settings = {
        "volume": {"cases": 100},
        "capacity": {"limit": 10},
        "review": {"cost": 1, "limit": 3},
    }
    report = analyze(simulate(6000, shift=-1.5), **settings)
    lists = [report.rank(simulate(100, seed, -1.5)) for seed in range(1, 21)]
    reviews = np.mean([(work_list.act == "review").sum() for work_list in lists])
    assert report.results["recommendation"]["review"]["cases"] == approx(reviews, rel=0.03)
    hits = [point["hits"] for point in report.results["gains"]]
    assert hits == sorted(hits)


def test_weekday_data_has_260_periods_per_year(analyze, simulate):
    table = simulate_periods(simulate, np.zeros(40), 30, "B")
    volume = {"cases": 30, "period": "day"}
    assert (
        analyze(table, data={"time": "day"}, volume=volume).results["terms"]["periods_per_year"]
        == 260
    )


def test_between_period_variance_widens_interval(analyze, simulate):
    table = simulate_periods(simulate, np.zeros(24), 400, "MS")
    noise = np.random.default_rng(0).random(len(table))
    shocked = table.assign(y=table.y * ((table.day.dt.month % 2 == 0) | (noise < 0.4)))
    settings = {"prices": MARGIN, "volume": {"cases": 400}}
    by_rows, by_time = (
        get_period_gain(analyze(shocked, data={"time": time}, **settings).results)
        for time in (None, "day")
    )
    assert by_time["total"] == by_rows["total"]
    assert by_time["high"] - by_time["low"] > 2 * (by_rows["high"] - by_rows["low"])


def test_budget_allocated_by_value_per_spend(analyze, simulate):
    table = simulate(8000).assign(cost=np.resize([5, 5, 50, 50], 8000))
    prices = MARGIN | {"action_cost": "cost"}
    results = analyze(table, prices=prices, capacity={"budget": 9000}).results
    recommendation, at_random = results["recommendation"], results["ledger"][0]
    assert (at_random["rival"], at_random["spend"]) == ("random", approx(recommendation["spend"]))
    test = table.query("part == 'test'").assign(ratio=lambda t: (200 * t.p - t.cost) / t.cost)
    best = test.sort_values("ratio", ascending=False).query("cost.cumsum() <= 9000")
    assert recommendation["spend"] <= 9000
    assert recommendation["net_gain"] == approx((200 * best.y - best.cost).sum(), rel=0.02)


@pytest.mark.parametrize("cost", [1, 26, 27])
def test_gain_versus_random_not_rounded(analyze, simulate, cost):
    test = simulate().query("part == 'test'")
    results = analyze(prices=MARGIN | {"action_cost": cost}, capacity={"limit": 51}).results
    extra = 200 * (test.nlargest(51, "p").y.sum() - 51 * test.y.mean())
    assert next(row for row in results["capacity"] if row["is_limit"])["extra_value"] == approx(
        extra
    )
    assert (results["ledger"][0]["rival"], results["ledger"][0]["plan_gains"]["total"]) == (
        "random",
        approx(extra),
    )


@pytest.mark.parametrize("volume", [1000, 50_000])
def test_gain_interval_bounded_by_capacity(analyze, volume):
    results = analyze(volume={"cases": volume}, capacity={"limit": 5}).results
    gain, over_random = get_period_gain(results), results["ledger"][0]["plan_gains"]["per_period"]
    assert -5 * 10 - 1e-9 <= gain["low"] < gain["high"] <= 5 * 50 + 1e-9
    assert -5 * 60 * 0.35 <= over_random["low"] < over_random["high"] <= 5 * 60 * 0.8
    assert results["recommendation"]["test_rows"] <= 5


def test_loss_versus_random_bounded_by_attainable_gain(analyze):
    rng, rows = np.random.default_rng(1), 40_000
    probability = 1 / (1 + np.exp(-rng.normal(-6.2, 1.4, rows)))
    table = pd.DataFrame({"p": probability, "y": (rng.random(rows) < probability) * 1})
    table["amount"] = rng.lognormal(7, 1.2, rows)
    table["when"] = pd.date_range("2026-01-01", "2026-06-30", periods=rows)
    results = analyze(
        table,
        data={"time": "when", "split": None},
        split={"test_share": 0.5},
        prices={"false_negative": "amount"},
        volume={"cases": 220, "period": "day"},
        capacity={"limit": 2},
    ).results
    # Two false positives lose 20, and two random actions gain about 25 on average.
    assert -150 < results["ledger"][0]["plan_gains"]["per_period"]["low"] < 0


def test_small_sample_precision_shrunk_toward_calibrator(analyze, simulate):
    table = simulate(6000, shift=-2)
    table.loc[table.query("part == 'test'").nlargest(6, "p").index, "y"] = 1
    recommendation = analyze(table, volume={"cases": 50_000}, capacity={"limit": 100}).results[
        "recommendation"
    ]
    probability = table.query("part == 'test'").p.nlargest(6).mean()
    assert recommendation["precision"] == approx(0.2 * 1 + 0.8 * probability, abs=0.1)


def test_shrunk_forecast_interval_includes_loss(analyze, simulate):
    table = simulate(6000, shift=-4)
    table.loc[table.query("part == 'test'").nlargest(40, "p").index, "y"] = 0
    tables = {"prices": {"false_negative": 500}, "volume": {"cases": 30_000}}
    results = analyze(table, capacity={"limit": 50}, **tables).results
    assert get_period_gain(results)["low"] < 0 < get_period_gain(results)["total"]
    hits = [point["hits"] for point in results["gains"] if point["share"] > 0.01]
    assert hits == sorted(hits)


def test_model_difference_bounded_by_capacity(analyze, simulate):
    table = simulate(2000).assign(other=lambda t: t.p + t.amount / 1000)
    tables = {"volume": {"cases": 100_000}, "capacity": {"limit": 5}}
    comparisons = analyze(table, data={"score": ["p", "other"]}, **tables).results["models"]
    [lead] = [
        comparison["winner_saves"]["per_period"]
        for comparison in comparisons
        if not comparison["winner"]
    ]
    assert -5 * 60 - 1e-6 <= lead["low"] < lead["high"] <= 5 * 60 + 1e-6


def test_policy_selection_robust_to_small_sample_noise(analyze, simulate):
    table = simulate(6000, shift=-2)
    table["blind"] = np.random.default_rng(0).random(len(table))
    validation = table.query("part == 'validation'")
    table.loc[validation.nlargest(2, "p").index, "y"] = 0
    table.loc[validation.nlargest(2, "blind").index, "y"] = [0, 1]
    results = analyze(
        table,
        data={"score": ["blind", "p"]},
        prices={"fixed_cost": 100},
        volume={"cases": 45_000},
        capacity={"limit": 30},
    ).results
    assert (results["model"]["name"], results["recommendation"]["policy"]) == ("p", "capacity")


def test_fractional_true_positives_reported_as_recall(analyze, simulate):
    volume = {"cases": 100, "period": "day"}
    results = analyze(
        simulate(20_000, shift=-5),
        volume=volume,
        capacity={"limit": 2},
        prices={"false_negative": 900},
    ).results
    assert (
        f"should reach about {results['recommendation']['recall']:.0%} of them"
        in results["summary"]["lead"]
    )


def test_slider_price_above_budget_flags_no_cases(analyze):
    results = analyze(volume={"cases": 3}, capacity={"budget": 30}).results
    assert min(position["flagged"] for position in results["sliders"]["outcomes"]) == 0


def test_identical_models_have_zero_difference(analyze, simulate):
    results = analyze(simulate().assign(twin=lambda t: t.p), data={"score": ["p", "twin"]}).results
    difference = results["models"][1]["winner_saves"]
    assert (difference["low"], difference["total"], difference["high"]) == (0, 0, 0)


@pytest.mark.parametrize("limit", [100, 430])
def test_capacity_step_row_matches_increment_value(analyze, limit):
    results = analyze(capacity={"limit": limit, "step": 400}).results
    current, increased = (
        next(row for row in results["capacity"] if row[key]) for key in ("is_limit", "is_step")
    )
    assert increased["capacity"] == limit + 400
    assert increased["net_gain"] - current["net_gain"] == approx(
        results["next_block"]["value"]["total"]
    )
    assert all(row["pays"] for row in results["capacity"])


def test_optimism_uses_recommended_policy(analyze):
    results = analyze(prices={"false_negative": "amount"}, capacity={"share": 0.05}).results
    assert results["optimism"]["test_cost_per_case"] == results["recommendation"]["cost_per_case"]
    assert results["optimism"]["hindsight_flagged"] <= 50


def test_fixed_cost_without_volume_rejected_with_hint(analyze):
    with pytest.raises(InputError, match=r"\[volume\]\ncases ="):
        analyze(prices={"fixed_cost": 100})


@pytest.mark.parametrize(
    ("known_in_advance", "ranking"), [(False, "score"), (True, "expected_value")]
)
def test_label_dependent_price_excluded_from_ranking(analyze, simulate, known_in_advance, ranking):
    table = simulate(4000).assign(amount=lambda t: t.amount * (1 + 0.6 * t.y))
    prices = {"false_negative": "amount / 4", "known_in_advance": known_in_advance}
    results = analyze(table, prices=prices).results
    assert results["recommendation"]["ranking"] == ranking
    assert (
        "prices_reveal_label" in [check["code"] for check in results["checks"]]
    ) != known_in_advance


def test_score_dependent_price_used_for_ranking(analyze, simulate):
    table = simulate(8000).assign(amount=lambda t: t.amount * t.p**0.5)
    results = analyze(table, prices={"false_negative": "amount / 4"}).results
    assert results["recommendation"]["ranking"] == "expected_value"


def test_verdict_corrected_for_multiple_comparisons():
    assert [
        classify_difference(Range(-11, -21, -1), comparison_count) for comparison_count in (1, 12)
    ] == [
        "behind",
        "too_close",
    ]
    assert classify_difference(Range(16, 6, 26), 12) == "ahead"


def test_rank_applies_capacity_per_period(analyze, simulate, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = simulate_periods(simulate, np.zeros(20), 100, "D")
    volume = {"cases": 100, "period": "day"}
    analyze(table, data={"time": "day"}, volume=volume, capacity={"limit": 7}).save("output", [])
    new = simulate_periods(simulate, [2, 0, 1, 0], 80, "D")
    new.to_csv("new.csv", index=False)
    assert "covers 4.00 periods" in cli("rank", "new.csv", "--to", "list.csv").out
    flagged = set(pd.read_csv("list.csv").query("act == 'yes'").id)
    assert flagged == {name for _, day in new.groupby("day") for name in day.nlargest(7, "p").id}
    assert "takes 28 actions" in cli("check", "output/decision.json", "new.csv").out


@pytest.mark.parametrize(
    "command", [["rank", "--to", "list.csv"], ["check", "output/decision.json"]]
)
def test_capacity_without_volume_requires_limit_option(project, cli, simulate, command):
    limit = "--set", "capacity.limit=50"
    cli("--format", "", *limit)
    simulate(4000, seed=3).to_csv("new.csv", index=False)
    result = cli(*command, "new.csv", *limit)
    assert (result.status, "--limit 50 " in result.err, "--limit 200 " in result.err) == (
        2,
        True,
        True,
    )
    assert cli(*command, "new.csv", *limit, "--limit", 200).status == 0


def test_capacity_evaluation_has_no_reference_cycle():
    """The CLI rarely runs the garbage collector, and the sliders create hundreds of policies."""
    scores = np.linspace(0, 1, 200)
    curve = compute_threshold_curve(
        Cases(scores > 0.5, Prices(false_positive=1, false_negative=5)), scores
    )
    policy = Policy(kind=PolicyKind.EVERYONE, capacity=CapacityConstraint(batch_size=20, count=2))
    gc.disable()
    try:
        assert PolicyEvaluation(policy.assign_actions(curve)).flagged_count == approx(20)
        reference = weakref.ref(curve)
        del curve
        assert reference() is None
    finally:
        gc.enable()
