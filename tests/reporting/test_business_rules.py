"""Consistency of page one with the work list under business rules."""

import re

import pandas as pd
import pytest

LENDER_WORDS = {
    "verb": "decline",
    "other_verb": "approve",
    "action": "decline",
    "other_action": "approval",
    "negative": "good loan",
}


@pytest.mark.parametrize("direction", ["lower", "higher"])
def test_headline_score_intervals_match_work_list(analyze, simulate, direction):
    table, sign = simulate(4000), -1 if direction == "lower" else 1
    table["p"] = (600 + sign * 200 * (table.p - 0.5)).round()
    report = analyze(table, data={"direction": direction}, review={"cost": 4}, words=LENDER_WORDS)
    headline_pattern = (
        r"Decline scores of (\d+) or (less|more), review (\d+) to (\d+), and approve the rest\."
    )
    action_threshold, comparison_word, low, high = re.fullmatch(
        headline_pattern, report.results["summary"]["headline"]
    ).groups()
    points = range(501, 700)
    work_list = report.rank(pd.DataFrame({"id": [f"n{score}" for score in points], "p": points}))
    assert sorted(work_list.score[work_list.act == "review"]) == list(
        range(int(low), int(high) + 1)
    )
    declined = (
        work_list.score <= int(action_threshold)
        if comparison_word == "less"
        else work_list.score >= int(action_threshold)
    )
    assert declined.any() and declined.equals(work_list.act == "yes")


def test_expected_value_threshold_not_labelled_as_score(analyze, simulate):
    prices = {"false_negative": "amount / 4", "known_in_advance": True}
    report = analyze(prices=prices, guardrails={"max_flagged_share": 0.2})
    recommendation = report.results["recommendation"]
    assert recommendation["ranking"] == "expected_value" and recommendation["least_value"] > 0
    assert re.search(r"expected value is \$[\d.]+ or more", report.results["summary"]["headline"])


def test_violated_guardrail_is_first_caveat(analyze, simulate):
    table = simulate(4000)
    table.loc[(table.part == "test") & (table.index % 5 == 0), "y"] = 1
    summary = analyze(table, guardrails={"min_recall": 0.9}).results["summary"]
    assert "clearly breaks the guardrail of 90% or more" in summary["caveats"][0]


def test_max_flagged_share_shown_as_min_approval_rate(analyze):
    summary = analyze(guardrails={"max_flagged_share": 0.3}, words=LENDER_WORDS).results["summary"]
    assert {"label": "Approval rate", "value": "70% or more"} in summary["assumptions"]


def test_slider_position_matches_rebuild_with_rules(analyze):
    rules = {"review": {"cost": 3}, "guardrails": {"max_rate_left": 0.05}}
    sliders = analyze(**rules).results["sliders"]
    cheapest = {item["name"]: item["steps"][0]["setting"] for item in sliders["prices"]}
    position = sliders["outcomes"][len(sliders["capacity"]["steps"]) - 1]
    rebuilt = analyze(prices=cheapest, **rules).results["recommendation"]
    assert position["review"] == rebuilt["review"] and position["cost"] == pytest.approx(
        rebuilt["cost"]
    )
    assert not all(item["keeps_guardrails"] for item in sliders["outcomes"])


def test_lead_baseline_satisfies_guardrails(analyze):
    unconstrained, constrained = (
        analyze(guardrails=guardrails).results for guardrails in ({}, {"max_flagged_share": 0.1})
    )
    assert [item["ledger"][0]["rival"] for item in (unconstrained, constrained)] == [
        "everyone",
        "nobody",
    ]
    assert "But that would break a guardrail" in constrained["summary"]["caveats"][0]
