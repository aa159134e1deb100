"""The decision in results.json against manually calculated values."""

import json

import numpy as np
import pandas as pd
import pytest

from cutline import InputError

OBSERVED = {"method": "observed"}


def duplicate_across_splits(**columns):
    split = pd.DataFrame(columns)
    return pd.concat(
        [split.assign(part="validation"), split.assign(part="test")], ignore_index=True
    )


SIX_CASES = duplicate_across_splits(
    p=[0.9, 0.8, 0.6, 0.4, 0.3, 0.1], y=[1, 1, 0, 1, 0, 0], amount=[100, 200, 300, 1000, 50, 70]
)


def test_six_case_costs_match_manual_calculation(analyze):
    results = analyze(SIX_CASES, threshold=OBSERVED, volume={"cases": 60}).results
    assert (
        results["chosen"]["threshold"],
        results["chosen"]["flagged"],
        results["chosen"]["cost"],
    ) == (0.4, 4, 10)
    assert [results["baselines"][name]["cost"] for name in ("default", "everyone", "nobody")] == [
        60,
        30,
        150,
    ]
    savings = results["savings"]["versus_default"]
    assert (savings["total"], savings["per_period"]["total"], savings["per_year"]["total"]) == (
        50,
        500,
        6000,
    )
    assert results["savings"]["versus_trivial"]["total"] == 20
    assert "too small to tell" in results["summary"]["caveats"][0]


@pytest.mark.parametrize("method", ["observed", "smoothed"])
@pytest.mark.parametrize("trained", [False, True])
def test_policy_selection_independent_of_test_labels(analyze, simulate, method, trained):
    table = simulate()
    changed, test = table.copy(), table["part"] == "test"
    changed.loc[test, "y"] = np.random.default_rng(1).permutation(table.loc[test, "y"])
    settings = {
        "threshold": {"method": method},
        "data": {"score": None if trained else "p"},
        "prices": {"false_negative": "0.25 * amount"},
    }
    first, second = (analyze(variant, **settings).results for variant in (table, changed))
    assert first["chosen"]["threshold"] == second["chosen"]["threshold"] is not None
    assert first["recommendation"]["flagged"] == second["recommendation"]["flagged"]
    assert first["sensitivity"] == second["sensitivity"]
    assert first["chosen"]["cost"] != second["chosen"]["cost"]


def test_results_independent_of_row_order(analyze, simulate):
    table = simulate().assign(p=lambda t: t["p"].round(1))
    first, second = (
        analyze(variant, capacity={"limit": 123}).results
        for variant in (table, table.sample(frac=1, random_state=3))
    )
    for key in ("chosen", "recommendation", "savings", "capacity", "optimism", "sensitivity"):
        assert first[key] == second[key]


def test_unobserved_costly_error_widens_interval(analyze):
    table = duplicate_across_splits(
        p=[0.9] * 400 + [0.8] * 340 + [0.1] * 10, y=[1] * 400 + [0, 1] * 170 + [0] * 10
    )
    results = analyze(
        table,
        prices={"false_positive": 15, "false_negative": 800},
        threshold=OBSERVED,
    ).results
    savings = results["savings"]["versus_trivial"]
    assert savings["low"] < -800 < savings["total"] == 150
    assert "adds little" in results["summary"]["caveats"][0]


def test_within_group_duplicates_preserve_interval_width(analyze, simulate):
    table = simulate(600)
    copies = pd.concat([table] * 9, ignore_index=True).rename(columns={"id": "who"})
    copies["copy"] = np.arange(len(copies)) // len(table)

    def compute_interval_width(variant, **data):
        savings = analyze(variant, data=data, threshold=OBSERVED).results["savings"][
            "versus_default"
        ]
        return (savings["high"] - savings["low"]) / len(variant)

    assert compute_interval_width(copies, group="who") == pytest.approx(
        compute_interval_width(table), rel=0.15
    )


def test_optimism_normalized_per_case(analyze):
    table = pd.concat([SIX_CASES, SIX_CASES[SIX_CASES["part"] == "test"]])
    actual = analyze(table, threshold=OBSERVED).results["optimism"]
    assert (actual["validation_cost"], actual["hindsight_cost"], actual["gap_per_case"]) == (
        10,
        20,
        0,
    )
    assert actual["low"] < 0 < actual["high"]


def test_capacity_and_increment_evaluated_per_period(analyze):
    results = analyze(
        SIX_CASES, threshold=OBSERVED, volume={"cases": 60}, capacity={"limit": 20, "step": 30}
    ).results
    assert (results["recommendation"]["policy"], results["recommendation"]["flagged"]) == (
        "capacity",
        2,
    )
    row = next(row for row in results["capacity"] if row["capacity"] == 20)
    assert (row["hits"], row["random_hits"], row["extra_value"], row["lift"]) == (2, 1, 60, 2)
    assert row["per_period"]["extra_value"] == 600  # a true positive also replaces a false positive
    increment = results["next_block"]  # 20 of 30 more actions are used: 10 × 50 − 10 × 10
    assert (
        increment["used"],
        increment["value"]["per_period"]["total"],
        increment["pays_until"],
    ) == (
        20,
        400,
        40,
    )
    assert results["baselines"]["default"]["out_of_reach"]


@pytest.mark.parametrize("capacity", [{"limit": 2}, {"share": 0.4}, {"budget": 29}])
def test_capacity_accepts_count_share_or_budget(analyze, capacity):
    results = analyze(SIX_CASES, threshold=OBSERVED, capacity=capacity).results
    assert results["terms"]["limit"] == results["recommendation"]["flagged"] == 2


def test_budget_uses_per_case_cost(analyze):
    prices = {"false_positive": "amount / 100", "false_negative": 500}
    recommendation = analyze(SIX_CASES, prices=prices, capacity={"budget": 3.6}).results[
        "recommendation"
    ]
    assert (recommendation["ranking"], recommendation["flagged"], recommendation["spend"]) == (
        "value_per_spend",
        3,
        1 + 0.5 + 2,
    )


def test_budget_skips_unaffordable_case(analyze):
    prices = {"false_positive": "where(p > 0.85, 20, 1)", "false_negative": 500}
    recommendation = analyze(SIX_CASES, prices=prices, capacity={"budget": 10}).results[
        "recommendation"
    ]
    assert (
        recommendation["flagged"],
        recommendation["true_positives"],
        recommendation["spend"],
    ) == (5, 2, 5)


def test_spare_capacity_left_unused(analyze):
    recommendation = analyze(SIX_CASES, threshold=OBSERVED, capacity={"limit": 5}).results[
        "recommendation"
    ]
    assert (recommendation["policy"], recommendation["flagged"]) == ("threshold", 4)


def test_tied_scores_have_zero_gain_versus_random(analyze):
    table = duplicate_across_splits(p=[0.5] * 300, y=[1, 0, 0] * 100)
    row = next(
        row
        for row in analyze(table, capacity={"limit": 100}).results["capacity"]
        if row["is_limit"]
    )
    assert (row["extra_hits"], row["extra_value"]) == (0, 0)


def test_returns_match_manual_calculation(analyze):
    prices = {"false_positive": None, "false_negative": None, "margin": 200, "action_cost": 10}
    results = analyze(
        SIX_CASES,
        prices={**prices, "success_rate": 0.5, "fixed_cost": 60},
        threshold=OBSERVED,
        volume={"cases": 6},
    ).results
    # Four actions reach three positives at success_rate=0.5: 300 - 40 - 60.
    assert results["chosen"]["profit"] == results["savings"]["versus_nobody"]["total"] == 200
    returns = results["returns"]
    assert (returns["spend"], returns["return_on_spend"]) == (100, 2)
    assert returns["break_even_hits"] == pytest.approx(1)
    assert returns["break_even_success_rate"] == pytest.approx(1 / 6)


@pytest.mark.parametrize(("fixed", "capacity"), [(141, {}), (101, {"limit": 2})])
def test_unrecovered_fixed_cost_selects_no_action(analyze, fixed, capacity):
    results = analyze(
        SIX_CASES,
        prices={"fixed_cost": fixed},
        threshold=OBSERVED,
        volume={"cases": 6},
        capacity=capacity,
    ).results
    assert (results["recommendation"]["policy"], results["recommendation"]["cost"]) == (
        "nobody",
        150,
    )


def test_per_case_prices_match_manual_calculation(analyze):
    results = analyze(SIX_CASES, prices={"false_negative": "0.25 * amount"}).results
    assert [results["baselines"][name]["cost"] for name in ("default", "everyone", "nobody")] == [
        260,
        30,
        325,
    ]


def test_expected_value_selected_for_constant_scores(analyze):
    table = duplicate_across_splits(
        p=[0.2] * 200, y=[1, 0, 0, 0, 0] * 40, amount=[20] * 100 + [500] * 100
    )
    results = analyze(table, prices={"false_negative": "amount"}).results
    recommendation = results["recommendation"]
    assert (recommendation["policy"], recommendation["flagged"], recommendation["cost"]) == (
        "expected_value",
        100,
        20 * 20 + 80 * 10,
    )
    assert results["rankings"][0]["winner_saves"]["total"] == 1600 - 1200
    limited = analyze(table, prices={"false_negative": "amount"}, capacity={"limit": 50}).results
    assert (limited["recommendation"]["ranking"], limited["recommendation"]["true_positives"]) == (
        "expected_value",
        10,
    )


@pytest.mark.parametrize("sentinel", [0, np.nan])
def test_leaked_price_excluded_from_ranking(analyze, simulate, sentinel):
    table = simulate().assign(amount=lambda t: t["amount"].where(t["y"] == 1, sentinel))
    results = analyze(table, prices={"false_negative": "0.25 * amount"}).results
    assert results["recommendation"]["ranking"] == "score"
    assert "prices_reveal_label" in [check["code"] for check in results["checks"]]


def test_missing_required_price_rejected(analyze):
    table = SIX_CASES.assign(amount=SIX_CASES["amount"].where(SIX_CASES.index != 3))
    with pytest.raises(InputError, match=r"prices\.false_negative"):
        analyze(table, prices={"false_negative": "amount"})


def test_model_selected_on_validation_and_evaluated_on_test(analyze, simulate):
    table = simulate(4000)
    noise = np.random.default_rng(0).random(len(table))
    validation_mask = table["part"] == "validation"
    table = table.assign(
        a=np.where(validation_mask, table["p"], noise),
        b=np.where(validation_mask, noise, table["p"]),
    )
    results = analyze(table, data={"score": ["b", "a"]}).results
    assert results["model"]["name"] == "a"
    assert results["models"][0]["winner_is"] == "behind"
    assert any("“b” lost on validation" in caveat for caveat in results["summary"]["caveats"])


def test_binary_incumbent_evaluated_unchanged(analyze):
    table = SIX_CASES.assign(today=[1, 0, 1, 0, 0, 0] * 2)
    results = analyze(table, data={"current": "today"}, threshold=OBSERVED).results
    incumbent = results["models"][0]
    assert (incumbent["model"], incumbent["flagged"], incumbent["cost"]) == ("today", 2, 110)
    assert (incumbent["winner_saves"]["total"], incumbent["winner_is"]) == (100, "too_close")


def test_segments_sum_to_total_and_suppress_small_groups(analyze, simulate):
    table = simulate()
    table.loc[:5, "city"] = "Hamlet"
    report = analyze(table, data={"segments": ["city"]})
    results = report.results
    rows = results["segments"][0]["rows"]
    assert sum(row["saving"] for row in rows) == pytest.approx(
        results["savings"]["versus_trivial"]["total"]
    )
    assert [row["pooled"] for row in rows] == [False] * 3  # merged into the largest segment
    assert "strays_joined" in [check["code"] for check in results["checks"]]
    assert min(row["cases"] for row in rows) >= 20
    assert "Hamlet" not in json.dumps(results)
    segment = table[(table["part"] == "test") & (table["city"] == rows[1]["name"])]
    assert rows[1]["flagged"] == np.sum(segment["p"] >= results["chosen"]["threshold"])


@pytest.mark.parametrize(("actions", "verdict"), [(8, "too_close"), (30, "ahead")])
def test_small_sample_segment_gain_inconclusive(analyze, simulate, tmp_path, actions, verdict):
    positive_mask = np.arange(200) < 2 * actions
    quiet = simulate(200, seed=1).assign(
        city="Quiet", p=np.where(positive_mask, 0.99, 0.01), y=positive_mask * 1
    )
    prices = {"false_positive": 30, "false_negative": 30}
    report = analyze(pd.concat([simulate(), quiet]), data={"segments": ["city"]}, prices=prices)
    [row] = (row for row in report.results["segments"][0]["rows"] if row["name"] == "Quiet")
    assert (row["flagged"], row["low"] > 0, row["standing"]) == (actions, True, verdict)
    report.save(tmp_path, ["html"])
    message = "For “Quiet”, the result rests on fewer than 30 rows"
    assert (message in (tmp_path / "report.html").read_text("utf-8")) == (verdict == "too_close")


def test_time_breakdown_uses_calendar_months(analyze, simulate):
    table = simulate().assign(
        day=np.resize(pd.date_range("2026-01-01", "2026-04-01").strftime("%Y-%m-%d"), 2000)
    )
    rows = analyze(table, data={"time": "day"}).results["segments"][0]["rows"]
    assert [(row["first"], row["last"]) for row in rows] == [
        ("2026-01-01", "2026-01-31"),
        ("2026-02-01", "2026-02-28"),
        ("2026-03-01", "2026-04-30"),  # April is merged with March
    ]
    assert sum(row["cases"] for row in rows) == 1000


def test_scenario_refits_policy(analyze):
    results = analyze(
        SIX_CASES, threshold=OBSERVED, scenarios={"Dear": {"false_positive": 80}}
    ).results
    [scenario] = results["scenarios"]
    assert (scenario["threshold"], scenario["cost"], scenario["switching_saves"]["total"]) == (
        0.7,
        50,
        30,
    )


def test_scenario_with_unused_price_rejected(analyze):
    with pytest.raises(InputError, match="changes action_cost"):
        analyze(SIX_CASES, scenarios={"Dear": {"action_cost": 80}})


def test_sensitivity_matches_manual_calculation(analyze):
    # Cases 3 and 4 are both flagged once false_negative exceeds false_positive.
    actual = analyze(SIX_CASES, threshold=OBSERVED).results["sensitivity"]
    assert actual["meets_default"]["false_negative"] == pytest.approx(10, rel=0.07)
    assert actual["stands_from"]["false_negative"] == pytest.approx(10 / 1.05, rel=0.07)
    assert actual["stands_to"] is None
    assert actual["break_even"] == pytest.approx(1 / 6)


def test_base_rate_reweighting_matches_population(analyze, simulate):
    sample = simulate(1000)
    population = pd.concat([sample, *[sample[sample["y"] == 0]] * 3], ignore_index=True).drop(
        columns="id"
    )
    test = population[population["part"] == "test"]
    settings = {"threshold": {"method": "observed", "table": [0.3]}, "capacity": {"share": 0.1}}
    expected = analyze(population, **settings).results
    actual = analyze(sample, data={"base_rate": test["y"].mean()}, **settings).results
    for name in ("default", "everyone", "nobody"):
        assert actual["baselines"][name]["cost_per_case"] == pytest.approx(
            expected["baselines"][name]["cost_per_case"]
        )
    assert actual["deciles"][0]["hit_rate"] == pytest.approx(expected["deciles"][0]["hit_rate"])
    assert actual["chosen"]["threshold"] == pytest.approx(expected["chosen"]["threshold"], abs=0.1)


def test_miscalibration_and_base_rate_shift_reported(analyze, simulate):
    table = simulate(6000)
    assert not analyze(table).results["calibration"]["miscalibrated"]
    assert analyze(table.assign(p=table["p"] ** 3)).results["calibration"]["miscalibrated"]
    shifted = pd.concat(
        [simulate().assign(part="validation"), simulate(seed=1, shift=1).assign(part="test")]
    )
    assert "base_rate_differs" in [check["code"] for check in analyze(shifted).results["checks"]]


@pytest.mark.parametrize(
    ("prices", "policy"),
    [({"false_positive": 0}, "everyone"), ({"false_negative": 0}, "nobody")],
)
def test_zero_error_cost_selects_constant_policy(analyze, prices, policy):
    results = analyze(prices=prices).results
    assert (
        results["recommendation"]["policy"],
        results["chosen"]["threshold"],
        results["chosen"]["cost"],
    ) == (
        policy,
        None,
        0,
    )
