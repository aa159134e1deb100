"""Validation of an experiment's arms and config."""

import numpy as np
import pytest
from cutline.analysis.uplift.balance import measure_imbalance
from sklearn.linear_model import LogisticRegression

import cutline
from cutline.errors import InputError


def test_other_arms_excluded(analyze_experiment, simulate_campaign):
    table = simulate_campaign(3000)
    table.loc[::3, "arm"] = "letter"
    table.loc[1::30, "arm"] = None
    data = analyze_experiment(table).results["data"]
    assert (data["rows"], data["set_aside"]) == (1900, {"other_arm": 1000, "no_arm": 100})


def test_boolean_arm_spellings_accepted(analyze_experiment, simulate_campaign):
    table = simulate_campaign(1000)
    table["arm"] = (table.arm == "coupon") * 1
    effect = analyze_experiment(table, experiment={"treated": True, "control": "no"}).results[
        "effect"
    ]
    assert effect["treated"]["cases"] == table.arm.sum()


def test_confounder_named_in_error(analyze_experiment, simulate_campaign):
    table = simulate_campaign(5000, share={"loyal": 0.6, "undecided": 0.5, "dormant": 0.4})
    with pytest.raises(InputError, match='"kind" predicts the arm'):
        analyze_experiment(table)
    with pytest.raises(InputError, match='"kind" predicts the arm'):
        analyze_experiment(table.assign(uplift=table.age / 100), data={"score": "uplift"})


def test_differential_missing_outcomes_rejected(analyze_experiment, simulate_campaign):
    table = simulate_campaign(3000)
    table["y"] = table.y.mask((table.arm == "none") & (table.index % 2 == 0))
    with pytest.raises(InputError, match="cannot be compared"):
        analyze_experiment(table)


def test_post_treatment_column_rejected_but_balanced_predictor_accepted(
    analyze_experiment, simulate_campaign
):
    table = simulate_campaign(12_000, effects=0.2)
    table["spend"] = 30.0 * table.y * (table.index % 15 == 0)
    with pytest.raises(InputError, match='"spend" in the table occur only among positives'):
        analyze_experiment(table)
    member = table.index % 30 == 0
    sure = table.drop(columns="spend").assign(member=member, y=table.y | member)
    assert "member" in analyze_experiment(sure).results["data"]["features"]


def test_custom_classifier_rejected(simulate_campaign):
    config = {
        "data": {"label": "y"},
        "experiment": {"column": "arm", "treated": "coupon", "control": "none"},
        "prices": {"margin": 100, "action_cost": 8},
    }
    with pytest.raises(InputError, match="model= has no use"):
        cutline.analyze(config, simulate_campaign(500), model=LogisticRegression())


def test_treated_only_cost_rejected(analyze_experiment, simulate_campaign):
    table = simulate_campaign(2000)
    table["spent"] = 8 * (table.arm == "coupon")
    with pytest.raises(InputError, match="would have cost"):
        analyze_experiment(table, data={"drop": ["spent"]}, prices={"action_cost": "spent"})


def test_negative_effect_caveat_suggests_prevents(analyze_experiment, simulate_campaign):
    table = simulate_campaign(2000, effects=-0.09)
    for prices, expected_warning in (({}, True), ({"prevents": False}, False)):
        caveats = analyze_experiment(table, prices=prices).results["summary"]["caveats"]
        assert any("prevents = true" in text for text in caveats) == expected_warning


def test_imbalance_false_positive_rate_under_cluster_randomization():
    rng, group_ids, false_positive_count = (
        np.random.default_rng(0),
        np.repeat(np.arange(100), 20),
        0,
    )
    for _ in range(200):
        treated, trait = (rng.random(100) < 0.3)[group_ids], rng.normal(size=100)[group_ids]
        false_positive_count += (
            measure_imbalance(trait, treated, group_ids=group_ids, column_count=1) is not None
        )
    assert false_positive_count <= 2
    assert measure_imbalance(trait, trait > 0, group_ids=group_ids, column_count=1).is_material


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"experiment": {"treated": "cupon"}}, 'Did you mean "coupon"'),
        ({"experiment": {"control": "coupon"}}, "same rows"),
        ({"experiment": {"column": "y"}}, "data.label"),
        ({"data": {"features": ["arm", "age"]}}, "experiment.column"),
        ({"prices": {"success_rate": 0.5}}, "prices.success_rate"),
        ({"scenarios": {"dear": {"false_positive": 3}}}, "scenarios.dear.false_positive"),
        ({"guardrails": {"min_recall": 0.5}}, r"\[guardrails\]"),
        ({"review": {"cost": 1}}, r"\[review\]"),
        ({"ablation": {"ideas": [{"id": "A", "drop": ["age"]}]}}, r"\[ablation\]"),
        ({"model": {"kind": "random_forest"}}, r"\[model\]"),
    ],
)
def test_unsupported_setting_rejected_by_key(
    analyze_experiment, simulate_campaign, tables, message
):
    with pytest.raises(InputError, match=message):
        analyze_experiment(simulate_campaign(500), **tables)


def test_inverted_uplift_scores_rejected(analyze_experiment, simulate_campaign):
    table = simulate_campaign()
    table["uplift"] = -0.2 * (table.kind == "undecided")
    with pytest.raises(InputError, match='direction = "lower"'):
        analyze_experiment(table, data={"score": "uplift"})
    reversed_report = analyze_experiment(table, data={"score": "uplift", "direction": "lower"})
    assert reversed_report.results["effect"]["whom"] == "some"


@pytest.mark.parametrize(
    ("name", "values", "left_out"),
    [
        ("treated", (1, 0), True),
        ("group", ("Test", "Control"), True),
        ("segment", ("Womens E-Mail", "No E-Mail"), True),
        ("got_coupon", ("Yes", "No"), True),
        ("used_coupon_before", ("Yes", "No"), False),
        ("internet", ("Yes", "No internet service"), False),
    ],
)
def test_treatment_column_excluded_and_reported(analyze, simulate_campaign, name, values, left_out):
    table = simulate_campaign(1000)
    table[name] = np.where(table.pop("arm") == "coupon", *values)
    results = analyze(table, data={"score": None, "split": None}).results
    is_reported = any(check["code"] == "left_out_treatment" for check in results["checks"])
    assert (name not in results["data"]["features"], is_reported) == (left_out, left_out)
