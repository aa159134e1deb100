import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cutline
from cutline.errors import InputError

CONTINUOUS = {"label": "y", "label_type": "continuous", "id": "id"}
PRICES = {"margin": 0.2, "action_cost": 5}  # one unit does not cover the cost


def simulate_predictions(row_count, seed, zero_share=0.7):
    rng = np.random.default_rng(seed)
    scores = rng.lognormal(3, 1, row_count)
    is_buyer = rng.random(row_count) >= zero_share
    amounts = is_buyer * scores / (1 - zero_share) * rng.gamma(4, 0.25, row_count)
    return pd.DataFrame(
        {"id": [f"K{row}" for row in range(row_count)], "score": scores, "y": amounts.round(2)}
    )


def simulate_experiment(row_count, seed):
    """Only lapsed customers spend more, by 30 on average."""
    rng = np.random.default_rng(seed)
    is_lapsed, treated = rng.random((2, row_count)) < 0.5
    return pd.DataFrame(
        {
            "id": [f"K{row}" for row in range(row_count)],
            "kind": np.where(is_lapsed, "lapsed", "loyal"),
            "age": rng.integers(18, 80, row_count),
            "arm": np.where(treated, "coupon", "none"),
            "y": rng.gamma(2, 20, row_count).round(2) + 30 * (is_lapsed & treated),
        }
    )


def analyze_predictions(table, data=frozendict(), **tables):
    config = {"data": {**CONTINUOUS, "score": "score", **data}, "prices": PRICES}
    return cutline.analyze({**config, "volume": {"cases": 2000}, **tables}, table=table)


def get_net_gain(report):
    return report.results["recommendation"]["savings"]["versus_nobody"]["per_period"]


@pytest.fixture(scope="module")
def score_report():
    return analyze_predictions(simulate_predictions(8000, 0))


def test_threshold_is_cost_divided_by_margin(score_report):
    assert score_report.results["recommendation"]["floor"] == approx(25, rel=0.15)
    expected = 2000 * np.maximum(0.2 * simulate_predictions(100_000, 1).score - 5, 0).mean()
    assert get_net_gain(score_report)["low"] < expected < get_net_gain(score_report)["high"]


@pytest.mark.parametrize("has_list", [True, False])
def test_check_sums_observed_amounts(score_report, has_list):
    cases = simulate_predictions(2000, 2)
    work_list = score_report.rank(cases.drop(columns="y"))
    acted = cases[cases.id.isin(work_list.id[work_list.act == "yes"])]
    report = score_report.check(cases, work_list=work_list if has_list else None)
    assert report.results["follow_up"]["earned"]["total"] == approx((0.2 * acted.y - 5).sum())
    assert not report.stale


def test_check_detects_lower_amounts(score_report):
    cases = simulate_predictions(4000, 2)
    assert score_report.check(cases.assign(y=cases.y / 2)).results["follow_up"]["fell"]


def test_check_rejects_several_amounts_for_one_id(score_report):
    cases = simulate_predictions(2000, 2)
    outcomes = pd.concat([cases, cases[:1].assign(y=12.5)])[["id", "y"]]
    with pytest.raises(InputError, match="several amounts"):
        score_report.check(outcomes, work_list=score_report.rank(cases.drop(columns="y")))


def test_per_case_prices_with_negative_amounts():
    table = simulate_predictions(4000, 3, zero_share=0)
    table = table.assign(y=table.y - 10, fee=np.tile([1, 9], 2000))
    report = analyze_predictions(table, prices={"margin": 0.2, "action_cost": "fee"})
    utilities = 0.2 * table.y - table.fee
    expected = 2000 * (utilities * (0.2 * (table.score - 10) > table.fee)).mean()
    assert get_net_gain(report)["total"] == approx(expected, rel=0.03)


def test_blank_amount_is_zero_if_declared():
    table = simulate_predictions(1000, 4)
    with_blanks = table.assign(y=table.y.where(table.y > 0))
    with pytest.raises(InputError, match='negative = ""'):
        analyze_predictions(with_blanks)
    report = analyze_predictions(with_blanks, {"negative": ""})
    assert get_net_gain(report) == get_net_gain(analyze_predictions(table))


@pytest.mark.parametrize(
    ("data", "tables", "name"),
    [
        ({"score": []}, {}, "data.score"),
        ({"base_rate": 0.1}, {}, "data.base_rate"),
        ({"positive": "1"}, {}, "data.positive"),
        ({}, {"review": {"cost": 1}}, r"\[review\]"),
        ({}, {"prices": {"false_positive": 1, "false_negative": 5}}, "prices.false_positive"),
        ({"label_type": "binary"}, {}, "label_type"),
    ],
)
def test_incompatible_setting_rejected_by_name(data, tables, name):
    with pytest.raises(InputError, match=name):
        analyze_predictions(simulate_predictions(200, 0), data, **tables)


@pytest.mark.parametrize("language", ["en", "es"])
def test_experiment_targets_and_checks_in_label_units(analyze_experiment, language):
    report = analyze_experiment(
        simulate_experiment(4000, 0),
        data=CONTINUOUS,
        prices={"margin": 0.5, "action_cost": 8},
        report={"language": language},
    )
    effect = report.results["effect"]
    assert effect["average"]["total"] == approx(15, abs=2)
    assert effect["acted_on"]["total"] == approx(30, abs=3)
    assert effect["break_even"] == approx(16)
    assert get_net_gain(report)["total"] == approx(4500 * 7, rel=0.2)
    assert "pts" not in str(report.results["summary"])
    if language == "es":
        return
    cases = simulate_experiment(6000, 1).drop(columns=["arm", "y"])
    work_list = report.rank(cases, holdout=0.3).merge(cases)
    is_acted = work_list.act == "yes"
    assert (work_list.kind[is_acted] == "lapsed").mean() > 0.97
    assert work_list.score[is_acted].mean() == approx(30, rel=0.2)
    amounts = np.random.default_rng(2).gamma(2, 20, 6000) + 30 * is_acted
    follow_up = report.check(work_list[["id"]].assign(y=amounts), work_list=work_list)
    earned = follow_up.results["follow_up"]["earned"]
    assert earned["low"] < 7 * is_acted.sum() < earned["high"] < 10 * is_acted.sum()
