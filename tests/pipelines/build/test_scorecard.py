"""Gini, KS, score stability and the swap set."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

LENDER = {"other_verb": "approve", "other_action": "approval", "negative": "good loan"}


def render_html(report):
    return report.render_files(["html"])[0]["report.html"].decode()


def test_gini_and_ks_match_reference_for_lower_direction(analyze, simulate):
    table = simulate()
    report = analyze(table.assign(p=900 - 600 * table.p), data={"direction": "lower"}, words=LENDER)
    scorecard, test = report.results["scorecard"], table[table.part == "test"]
    assert scorecard["gini"] == approx(2 * roc_auc_score(test.y, test.p) - 1)
    assert scorecard["ks"] == approx(ks_2samp(test.p[test.y == 1], test.p[test.y == 0]).statistic)
    assert scorecard["stability"] == scorecard["swap_set"] == []
    assert "never approved" in render_html(report)


@pytest.mark.parametrize(("shift", "phrase"), [(0, "are stable"), (1, "have shifted")])
def test_psi_compares_each_month_with_first(shift, phrase, analyze, simulate):
    months = [simulate(2000, seed, shift * (seed == 3)) for seed in range(4)]
    table = pd.concat([each.assign(date=f"2026-0{n + 1}-15") for n, each in enumerate(months)])
    report = analyze(table, data={"time": "date"})
    periods = report.results["scorecard"]["stability"]
    assert [period["end"] for period in periods[:2]] == ["2026-01-31", "2026-02-28"]
    first, last = (months[index].query("part == 'test'").p for index in (0, 3))
    edges = [-1, *first.quantile(np.arange(1, 10) / 10), 2]
    expected, actual = (np.histogram(scores, edges)[0] / 1000 for scores in (first, last))
    psi = (actual - expected) @ np.log(actual / expected)
    assert periods[0]["psi"] == 0 and periods[3]["psi"] == approx(psi, rel=0.04)
    assert (periods[3]["psi"] > periods[3]["noise_bound"]) == bool(shift)
    html = render_html(report)
    assert phrase in html and "never approved" not in html


@pytest.mark.parametrize("language", ["en", "es"])
def test_swap_set_counts_disagreements_with_current_rule(language, analyze, simulate):
    table = simulate()
    table["old"] = (table.p + np.random.default_rng(1).normal(0, 0.4, 2000) > 0.3).astype(int)
    report = analyze(table, data={"current": "old"}, report={"language": language})
    test = table[table.part == "test"]
    new, old = test.p >= report.decision["threshold"], test.old == 1
    masks = [new & old, new & ~old, old & ~new, ~new & ~old]
    rows = report.results["scorecard"]["swap_set"]
    assert [row["share"] for row in rows] == approx([mask.mean() for mask in masks])
    assert [row["positive_rate"] for row in rows] == approx([test.y[m].mean() for m in masks])
    assert len(report.tables["swap_set"]) == 4 and "swap set" in render_html(report)
