"""Consistency of the ablation chapter with the decision in the same report."""

import io

import numpy as np
import pandas as pd
import pytest

FAST_PROTOCOL = {"seeds": [0, 1], "folds": 3}


def render_html(report):
    return report.render_files(["html"])[0]["report.html"].decode()


def test_idea_cost_uses_recommended_ranking(analyze):
    # Large cases are rarely positive, so ranking by score alone would favour dropping `size`.
    rng = np.random.default_rng(0)
    size, signal = rng.normal(size=(2, 3000))
    labels = rng.logistic(size=3000) < signal - size - 1
    table = pd.DataFrame(
        {"size": size, "signal": signal, "amount": np.exp(3.5 + size), "y": labels}
    )
    results = analyze(
        table,
        data={"score": None, "split": None, "drop": ["amount"]},
        prices={"false_negative": "amount"},
        ablation={"metric": "cost", "ideas": [{"id": "D", "drop": ["size"]}], **FAST_PROTOCOL},
    ).results
    assert results["recommendation"]["ranking"] == "expected_value"
    assert results["ablation"]["ship"]["ideas"] == []


def test_external_scores_add_surrogate_model_caveat(analyze):
    assert "not on the one behind your scores" in render_html(analyze(ablation=FAST_PROTOCOL))


def test_zero_expected_gain_not_reported_as_over_budget(analyze):
    idea = {"id": "A", "pending": True, "minutes": 5, "expected_gain": 0, "drop": ["city"]}
    text = render_html(analyze(ablation={"ideas": [idea], "budget_minutes": 45.5, **FAST_PROTOCOL}))
    assert "is expected to gain anything" in text
    assert "Of 45.5 minutes" in text


@pytest.mark.parametrize(
    ("queued", "measured"),
    [
        ('drop = "each"', 'drop = "each"'),
        ('interactions = [["city", "amount"]]', 'interactions = [["Amount", "city"]]'),
        ('derived = { x = "log(tbd)" }', 'derived = { x = "log(amount)" }'),
    ],
)
def test_estimate_edit_detected_when_change_is_respelled(project, cli, read_json, queued, measured):
    config_prefix = (
        project / "report.toml"
    ).read_text() + '[ablation]\nseeds = [0]\n[[ablation.ideas]]\nid = "A"\n'
    for config_suffix in (
        f"pending = true\nexpected_gain = 0.001\n{queued}",
        f"expected_gain = 0.04\n{measured}",
    ):
        (project / "report.toml").write_text(config_prefix + config_suffix)
        assert cli("--format", "").status == 0
    ideas = read_json(project / "output/results.json")["ablation"]["registry"]
    assert {(idea["first_estimate"], idea["estimate_edited"]) for idea in ideas} == {(0.001, True)}


def test_ideas_sheet_column_order(analyze):
    idea = {"id": "A", "minutes": 5, "expected_gain": 0.01, "drop": ["city"]}
    files, _ = analyze(ablation={"ideas": [idea], **FAST_PROTOCOL}).render_files(["xlsx"])
    columns = pd.read_excel(io.BytesIO(files["tables.xlsx"]), "Ideas", engine="openpyxl").columns
    expected = [
        "Verdict",
        "Worth per case",
        "Guess beforehand",
        "First guess",
        "Minutes",
        "Measured",
    ]
    assert list(columns[9:15]) == expected
