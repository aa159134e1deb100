"""Guardrails and manual review in `rank` and `check`."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

REVIEW_SETTINGS = {"review": {"cost": 3, "accuracy": 0.95}}


def get_messages(report):
    return {check["code"]: check["message"] for check in report.results["checks"]}


@pytest.mark.parametrize("settings", [{}, REVIEW_SETTINGS])
@pytest.mark.parametrize(
    "guardrails",
    [{"max_rate_left": 0.08}, {"min_recall": 0.9}, {"max_flagged_share": 0.4}],
    ids=lambda guardrails: next(iter(guardrails)),
)
def test_guardrail_satisfied_without_drift(analyze, simulate, guardrails, settings):
    report, cases = analyze(guardrails=guardrails, **settings), simulate(4000, seed=5)
    for follow_up in (report.check(cases), report.check(cases, report.rank(cases))):
        assert "guardrail_kept" in get_messages(follow_up) and not follow_up.stale


def test_max_flagged_share_checked_without_labels(analyze, simulate):
    report = analyze(guardrails={"max_flagged_share": 0.3, "max_rate_left": 0.3})
    cases = simulate(seed=5, shift=0.7)
    share = (cases.p >= report.decision["threshold"]).mean()
    messages = get_messages(report.check(cases.drop(columns="y")))
    assert (
        f"is {100 * share:.1f}%" in messages["guardrail_broken"] and "guardrail_unseen" in messages
    )


@pytest.mark.parametrize(
    ("added_rate", "code"), [(0, "guardrail_kept"), (0.06, "guardrail_broken")]
)
def test_max_rate_left_checked_with_untreated_labels_only(analyze, simulate, added_rate, code):
    report = analyze(guardrails={"max_rate_left": 0.04, "min_recall": 0.5}, **REVIEW_SETTINGS)
    cases, rng = simulate(6000, seed=5), np.random.default_rng(0)
    work_list = report.rank(cases)
    act = work_list.set_index("id").act[cases.id].to_numpy()
    cases["y"] |= rng.random(len(cases)) < added_rate
    refused = (rng.random(len(cases)) < 0.95) == (cases.y == 1)
    approved = cases[(act == "no") | ((act == "review") & ~refused)]
    follow_up = report.check(approved[["id", "y"]], work_list)
    assert f"is {100 * approved.y.mean():.1f}".removesuffix(".0") in get_messages(follow_up)[code]
    assert "share of positives reached" in get_messages(follow_up)["guardrail_unseen"]
    assert follow_up.stale == bool(added_rate)


@pytest.mark.parametrize(("accuracy", "code"), [(0.95, "accuracy_same"), (0.8, "accuracy_fell")])
def test_recorded_review_choices_priced(analyze, simulate, accuracy, code):
    report, cases = analyze(**REVIEW_SETTINGS), simulate(3000, seed=5)
    work_list = report.rank(cases)
    y, reviewed = cases.set_index("id").y[work_list.id].to_numpy(), work_list.act == "review"
    upheld = reviewed & ((np.random.default_rng(0).random(len(y)) < accuracy) == (y == 1))
    work_list["done"] = np.where(upheld | (work_list.act == "yes"), "yes", "no")
    follow_up = report.check(cases[["id", "y"]], work_list)
    gain = np.where(y, 50, -10)[upheld].sum() - 3 * reviewed.sum()
    assert f"${gain:,}" in get_messages(follow_up)["reviews_told"] and code in get_messages(
        follow_up
    )
    assert follow_up.results["follow_up"]["counts"]["unchosen"] == 0
    direct = np.where(y, 50, -10)[work_list.act == "yes"].sum()
    result = follow_up.results["follow_up"]
    assert result["earned"]["total"] == approx(direct + gain)
    assert (result["fell"], result["cause"] == "reviewers" and follow_up.stale) == (
        accuracy < 0.9,
    ) * 2


@pytest.mark.parametrize("false_negative", [50, "amount / 4"])
def test_review_earnings_on_test_split_equal_reported_gain(analyze, simulate, false_negative):
    prices = {
        "false_negative": false_negative,
        "success_rate": 0.8,
        "prevents": False,
        "fixed_cost": 900,
    }
    report = analyze(prices=prices, volume={"cases": 1000}, **REVIEW_SETTINGS)
    test = simulate().query("part == 'test'")
    follow_up = report.check(test[["id", "y"]], work_list := report.rank(test))
    result, counts = follow_up.results["follow_up"], work_list.act.value_counts()
    for figure in ("promised", "earned"):
        assert result[figure]["total"] == approx(report.results["recommendation"]["net_gain"])
    lead = follow_up.results["summary"]["lead"]
    assert f"from {counts['yes']} actions and {counts['review']} reviews was" in lead


def test_shortfall_among_reviewed_cases_detected(analyze, simulate):
    report, cases = analyze(**REVIEW_SETTINGS), simulate(3000, seed=5)
    work_list = report.rank(cases)
    flipped = cases.id.isin(work_list.id[work_list.act == "review"]) & (cases.index % 2 == 0)
    result = report.check(cases.assign(y=cases.y.mask(flipped, 0)), work_list).results["follow_up"]
    assert (result["fell"], result["cause"], result["advice"]) == (True, "hit_rate", "retrain")


@pytest.mark.parametrize("has_done_column", [False, True])
def test_unlabeled_declined_reviews_raise_no_alert(analyze, simulate, has_done_column):
    prices = {"false_positive": 100, "false_negative": 400}
    report = analyze(simulate(8000, shift=-2.6), prices=prices, review={"cost": 2})
    cases = simulate(8000, seed=5, shift=-2.6)
    work_list = report.rank(cases)
    bad = work_list.id.isin(cases.id[cases.y == 1])
    declined = (work_list.act == "yes") | ((work_list.act == "review") & bad)
    assert declined[work_list.act == "review"].mean() < 0.1
    work_list = (
        work_list.assign(done=np.where(declined, "yes", "no")) if has_done_column else work_list
    )
    follow_up = report.check(cases[cases.id.isin(work_list.id[~declined])], work_list)
    assert not follow_up.stale and follow_up.results["follow_up"]["counts"]["reviews_priced"] == 0


def test_gain_excluding_reviews_labeled_as_partial(analyze, simulate):
    report, cases = analyze(**REVIEW_SETTINGS), simulate(3000, seed=5)
    work_list = report.rank(cases)
    acted = cases[cases.id.isin(work_list.id[work_list.act == "yes"])]
    results = report.check(acted, work_list).results
    summary = results["summary"]
    assert results["follow_up"]["earned"]["total"] == approx(np.where(acted.y, 50, -10).sum())
    assert summary["headline"].startswith("Keep the plan for now")
    assert f"from {len(acted)} actions that needed no review was" in summary["lead"]
    assert summary["figures"][0]["label"] == "net gain, without the reviews"
    assert "not the whole plan’s" in summary["caveats"][0]


def test_policy_cost_includes_reviews(analyze, simulate):
    report = analyze(**REVIEW_SETTINGS)
    messages = get_messages(report.check(simulate().query("part == 'test'")))
    assert f"${report.results['recommendation']['cost']:,.0f} on" in messages["cost_counted"]
    assert not any(code.startswith("again") for code in messages)


def test_review_capacity_applies_per_period(analyze, simulate):
    def add_dates(table, days):
        return table.assign(day=np.resize(pd.date_range("2026-01-01", periods=days), len(table)))

    settings = {"review": {"cost": 3, "limit": 40}, "volume": {"cases": 300, "period": "month"}}
    report = analyze(add_dates(simulate(), 181), data={"time": "day"}, **settings)
    assert (report.rank(add_dates(simulate(900, seed=5), 90)).act == "review").sum() == 3 * 40


@pytest.mark.parametrize(
    "change", ["guardrails.min_recall=0.8", "review.cost=2", "threshold.value=0.3"]
)
def test_changed_constraint_marks_stale(project, cli, change):
    assert cli("--format", "").status == 0
    process = cli("check", "output/decision.json", "scores.csv", "--set", change)
    assert process.status == 3 and change.partition("=")[0] in process.out
    process = cli("rank", "scores.csv", "--to", "list.csv", "--set", change)
    assert process.status == 2 and change.partition("=")[0] in process.err


@pytest.mark.parametrize("language", ["en", "es"])
def test_done_column_may_cover_reviewed_cases_only(analyze, simulate, language):
    report = analyze(
        guardrails={"max_rate_left": 0.08}, report={"language": language}, **REVIEW_SETTINGS
    )
    cases = simulate(4000, seed=5)
    work_list = report.rank(cases)
    y, act = cases.set_index("id").y[work_list.id].to_numpy(), work_list.iloc[:, 4]
    reviewed, direct = act.isin(["review", "revisar"]), act.isin(["yes", "sí"])
    work_list["done"] = pd.Series(np.where(y, "yes", "no")).where(reviewed)
    follow_up = report.check(cases[["id", "y"]], work_list)
    result = follow_up.results["follow_up"]
    assert (follow_up.stale, result["counts"]["skipped"]) == (False, 0)
    gain = np.where(y, 50, -10)[direct].sum() + (50 * y - 3)[reviewed].sum()
    assert result["earned"]["total"] == approx(gain)
    assert "100" in get_messages(follow_up)["accuracy_same"]


@pytest.mark.parametrize(
    "settings",
    [
        {"guardrails": {"min_precision": 0.5}},
        {"guardrails": {"max_flagged_share": 0.3}, "capacity": {"share": 0.25}},
    ],
)
def test_holdout_does_not_violate_guardrail(analyze, simulate, settings):
    report, cases = analyze(**settings), simulate(8000, seed=5)
    work_list = report.rank(cases, holdout=0.3)
    acted = cases.id.isin(work_list.id[work_list.act == "yes"])
    follow_up = report.check(cases.assign(y=cases.y * acted), work_list)
    level = acted.mean() if "capacity" in settings else cases.y[acted].mean()
    assert f"is {100 * level:.1f}".removesuffix(".0") in get_messages(follow_up)["guardrail_kept"]
    assert not follow_up.stale


@pytest.mark.parametrize("holdout", [None, 0.2])
def test_prevented_positives_do_not_violate_guardrail(
    analyze, simulate, simulate_prevention, holdout
):
    report = analyze(guardrails={"min_precision": 0.5}, prices={"prevents": True})
    cases = simulate(8000, seed=5)
    work_list = report.rank(cases, holdout=holdout)
    follow_up = report.check(simulate_prevention(cases, work_list, 1)[0], work_list)
    assert "guardrail_unseen" in get_messages(follow_up) and not follow_up.stale


def test_forecast_loss_raises_no_alert(analyze, simulate):
    prices = {"false_positive": 50, "false_negative": 10}
    report, cases = analyze(prices=prices, guardrails={"min_recall": 0.9}), simulate(4000, seed=5)
    follow_up = report.check(cases, report.rank(cases))
    assert follow_up.results["follow_up"]["earned"]["high"] < 0 and not follow_up.stale
    assert "as was foreseen" in follow_up.results["summary"]["headline"]
