import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def run_check(project, cli):
    assert cli("--format", "").status == 0

    def run_command(table, *arguments):
        table.to_csv("fresh.csv", index=False)
        return cli("check", "output/decision.json", "fresh.csv", *arguments)

    return run_command


def test_stable_data_passes_without_labels_or_config(run_check, simulate, project):
    cases = simulate(seed=5)
    assert run_check(cases).status == 0
    (project / "report.toml").unlink()
    (project / "scores.csv").unlink()
    process = run_check(cases.drop(columns="y"))
    assert process.status == 0
    assert "no labels" in process.out
    assert "is expected to cost" in process.out


def test_price_change_stale_and_regret_reported(run_check):
    cases = pd.DataFrame({"p": [0.9] * 20 + [0.4] * 40 + [0.01] * 20, "y": [1] * 30 + [0] * 50})
    process = run_check(
        cases, "--set", "prices.false_positive=40", "--set", "threshold.method=observed"
    )
    assert process.status == 3
    assert "false_positive from 10 to 40" in process.out
    # The saved threshold has 30 false positives at 40; a higher one has 10 false negatives at 50.
    assert "costs $1,200 on 80 cases" in process.out
    assert "$700 ($8.75 per case) more than a threshold of 0.7" in process.out


def test_score_drift_detected_without_labels(run_check, simulate):
    process = run_check(simulate(seed=5, shift=0.6).drop(columns="y"))
    assert (process.status, "! Scores have moved" in process.out) == (3, True)


def test_base_rate_drift_detected_without_score_drift(run_check, simulate):
    cases = simulate(seed=5)
    cases["y"] *= np.random.default_rng(0).random(len(cases)) < 0.6
    process = run_check(cases)
    assert process.status == 3
    assert "! The base rate has moved" in process.out
    assert "! Scores" not in process.out


def test_auc_drop_advises_retraining(run_check, simulate):
    cases = simulate(seed=5)
    process = run_check(cases.assign(y=np.random.default_rng(0).permutation(cases["y"])))
    alerts = [line[4:].partition(":")[0] for line in process.out.splitlines() if "!" in line]
    assert (process.status, alerts) == (3, ["The model ranks worse", "The net gain has fallen"])
    assert "Retrain the model" in process.out


def test_selective_labels_excluded_from_base_rate(run_check, simulate):
    cases = simulate(seed=5)
    process = run_check(cases.assign(y=cases["y"].astype("Int64").where(cases["p"] > 0.3)))
    assert (process.status, "score unlike the rest" in process.out) == (0, True)


def test_past_review_date_marks_stale(run_check, cli, simulate):
    cli("--format", "", "--set", "report.date=2020-01-01", "--set", "report.review_days=30")
    process = run_check(simulate(seed=5))
    assert (process.status, "January 31, 2020, has passed" in process.out) == (3, True)


def test_trained_model_scores_new_cases(run_check, cli, project, simulate):
    config = project / "report.toml"
    config.write_text(config.read_text().replace('score = "p"\n', ""))
    cli("--format", "")
    assert run_check(simulate(seed=5)).status == 0
    assert run_check(simulate(seed=5, shift=1)).status == 3
    process = run_check(simulate(seed=5), "--set", "model.params={C=0.001}")
    assert (process.status, "model.params changed" in process.out) == (3, True)


def test_null_threshold_rejected(run_check, project, simulate, read_json):
    file = project / "output/decision.json"
    file.write_text(json.dumps({**read_json(file), "threshold": None}))
    assert "threshold must be finite" in run_check(simulate()).err


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1}', '{"format": 2}'])
def test_invalid_decision_file_rejected(run_check, project, simulate, content):
    (project / "output/decision.json").write_text(content)
    process = run_check(simulate())
    assert (process.status, "decision.json" in process.err) == (2, True)


def test_missing_score_column_suggests_list_option(run_check, simulate):
    process = run_check(simulate(seed=5)[["id", "y"]])
    assert process.status == 2
    assert 'no column "p"' in process.err
    assert "--list" in process.err


def test_report_option_respects_output_formats(run_check, simulate, project):
    def list_output_files(*arguments):
        assert run_check(simulate(seed=5), "--report", "later", *arguments).status == 0
        return {file.name for file in (project / "later").glob("[!.]*")} - {"results.json"}

    assert list_output_files("--format", "xlsx,pptx") == {"tables.xlsx", "slides.pptx"}
    assert list_output_files("--set", 'report.formats=["html"]') == {"report.html"}
    assert "--report" in run_check(simulate(seed=5), "--format", "html").err


def test_report_never_overwrites_outcomes_file(run_check, cli, simulate, project):
    (project / "later").mkdir()
    simulate(seed=5).to_excel(file := project / "later" / "tables.xlsx", index=False)
    before = file.read_bytes()
    process = cli("check", "output/decision.json", file, "--report", "later", "--format", "xlsx")
    assert (process.status, file.read_bytes()) == (2, before)
