"""Forecast gains of experiments, against simulations with known effects."""

import numpy as np
import pytest
from pytest import approx

TRUE_GAIN = 3000 * (25 - 8)
UPLIFT = {"loyal": 0.01, "undecided": 0.2, "dormant": -0.03}


def get_gain(report):
    return report.results["recommendation"]["savings"]["versus_nobody"]["per_period"]


def is_within_tolerance(estimate, truth):
    """Allow three standard errors, since some of these 95% intervals would miss by chance."""
    return abs(estimate["total"] - truth) < 0.75 * (estimate["high"] - estimate["low"])


def compute_action_rates(report, inference_data):
    listed = report.rank(inference_data.drop(columns=["arm", "y"]))
    return (
        inference_data.id.isin(listed.id[listed.act == "yes"])
        .groupby(inference_data.kind)
        .mean()
        .to_dict()
    )


ONLY_UNDECIDED = approx({"undecided": 1, "loyal": 0, "dormant": 0}, abs=0.05)


@pytest.mark.parametrize("share", [0.5, 0.85])
def test_policy_targets_positive_uplift(analyze_experiment, simulate_campaign, share):
    table = simulate_campaign(share=share)
    report = analyze_experiment(table)
    effect, rates = report.results["effect"], table.groupby("arm").y.mean()
    assert effect["average"]["total"] == approx(rates["coupon"] - rates["none"])
    assert is_within_tolerance(get_gain(report), TRUE_GAIN)
    assert is_within_tolerance(effect["versus_likeliest"]["per_period"], 3000 * 25)
    assert effect["whom"] == "some"
    assert [line["rival"] for line in report.results["ledger"]][-1] == "likeliest"
    assert compute_action_rates(report, simulate_campaign(900, seed=1)) == ONLY_UNDECIDED


def test_test_split_preserves_average_effect(analyze_experiment, simulate_campaign):
    table = simulate_campaign(4000, effects=0.2).assign(kind="one")
    report = analyze_experiment(table)
    caused = report.results["baselines"]["everyone"]["precision"]
    assert caused == approx(report.results["effect"]["average"]["total"], abs=0.005)


def test_prevention_equivalent_to_inverted_label(analyze_experiment, simulate_campaign):
    table = simulate_campaign()
    report = analyze_experiment(table.assign(y=1 - table.y), prices={"prevents": True})
    assert is_within_tolerance(get_gain(report), TRUE_GAIN)
    assert is_within_tolerance(report.results["effect"]["average"], -0.2 / 3)
    assert "prevented" in report.results["summary"]["lead"]
    assert compute_action_rates(report, simulate_campaign(900, seed=1)) == ONLY_UNDECIDED


@pytest.mark.parametrize(
    ("rows", "effects", "conclusion", "headline"),
    [
        (8000, 0.2, "everyone", "Act on every case."),
        (8000, 0.0, "nobody", "Do not act on any case."),
        (400, 0.08, "too_small", "This experiment is too small to tell whom to act on."),
    ],
)
def test_headline_matches_targeting_conclusion(
    analyze_experiment, simulate_campaign, rows, effects, conclusion, headline
):
    results = analyze_experiment(simulate_campaign(rows, effects=effects)).results
    assert (results["effect"]["whom"], results["summary"]["headline"]) == (conclusion, headline)


def test_zero_cost_policy_excludes_negative_uplift(analyze_experiment, simulate_campaign):
    table = simulate_campaign(effects={"loyal": -0.2, "undecided": 0.2, "dormant": 0.2})
    report = analyze_experiment(table, prices={"action_cost": 0})
    expected = approx({"undecided": 1, "loyal": 0, "dormant": 1}, abs=0.05)
    assert compute_action_rates(report, simulate_campaign(900, seed=1)) == expected


def test_precomputed_uplift_priced_under_capacity(analyze_experiment, simulate_campaign):
    table = simulate_campaign(30_000)
    table = table.assign(uplift=table.pop("kind").map(UPLIFT)).drop(columns="age")
    report = analyze_experiment(table, data={"score": "uplift"}, capacity={"limit": 1000})
    assert is_within_tolerance(get_gain(report), TRUE_GAIN / 3)
    assert report.results["effect"]["versus_likeliest"] is None
    assert report.results["baselines"]["default"] is None


def test_per_case_margin_changes_policy(analyze_experiment, simulate_campaign):
    table = simulate_campaign(effects=0.15)
    table["worth"] = np.where(table.age > 48, 200, 10)
    report = analyze_experiment(table, prices={"margin": "worth"})
    assert is_within_tolerance(get_gain(report), 4500 * (30 - 8))


def test_post_outcome_margin_gain_unbiased(analyze_experiment, simulate_campaign):
    table = simulate_campaign(30_000)
    table["amount"] = 100.0 * table.y
    report = analyze_experiment(table, data={"drop": ["amount"]}, prices={"margin": "amount"})
    assert is_within_tolerance(get_gain(report), TRUE_GAIN)
    assert report.results["recommendation"]["ranking"] == "score"


def test_sample_weight_recovers_population_gain(analyze_experiment, simulate_campaign):
    table = simulate_campaign(40_000)
    kept = table[(table.y == 1) | (table.index % 4 == 0)]
    report = analyze_experiment(kept.assign(w=4 - 3 * kept.y), data={"weight": "w"})
    assert is_within_tolerance(get_gain(report), TRUE_GAIN)
    assert is_within_tolerance(report.results["effect"]["average"], 0.2 / 3)


def test_binned_categories_preserve_uplift(analyze_experiment, simulate_campaign, monkeypatch):
    monkeypatch.setattr("cutline.analysis.uplift.learners.MAX_CELLS", 100_000)
    table, inference_data = (
        item.assign(kind=item.kind + (item.age % 20).astype(str))
        for item in (simulate_campaign(20_000), simulate_campaign(900, seed=1))
    )
    acted = compute_action_rates(analyze_experiment(table), inference_data)
    is_correct = [(share > 0.5) == kind.startswith("undecided") for kind, share in acted.items()]
    assert np.mean(is_correct) > 0.8


def test_price_change_does_not_refit(analyze_experiment, simulate_campaign, monkeypatch):
    table = simulate_campaign(2000)
    before = analyze_experiment(table).results
    monkeypatch.setattr("cutline.training.uplift.fit_uplift_fold", None)
    after = analyze_experiment(table, prices={"action_cost": 9}).results
    assert after["effect"]["average"] == before["effect"]["average"]
