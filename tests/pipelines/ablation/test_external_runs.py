"""Ablation from a table of external runs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import cutline
from cutline import InputError
from cutline.commands.init import create_config
from cutline.config.runs import get_metric_direction

RMSE = np.array([0.52, 0.55, 0.50, 0.56, 0.53])
GAINS = {
    "H1": [0.004, 0.006, 0.003, 0.005, 0.004],
    "H2": [0.009, -0.002, 0.001, -0.003, 0.0],
    "H3": [-0.001, -0.002, -0.0005, -0.001, -0.003],
}
CONFIG = '[report]\ndate = 2027-01-15\n[ablation]\nmetric = "RMSE"\nruns = "runs.csv"\n'


@pytest.fixture
def runs():
    scores = {"initial": RMSE} | {idea: RMSE - gains for idea, gains in GAINS.items()}
    rows = [
        (idea, seed, round(score, 6)) for idea in scores for seed, score in enumerate(scores[idea])
    ]
    return pd.DataFrame(rows, columns=["idea", "seed", "score"])


def simulate_fold_runs(gains, seeds=2, folds=5, seed=0):
    """Simulate per-fold accuracy: a fold effect shared by all models, plus gain and noise."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(0.8, 0.03, (seeds, folds))
    rows = [
        (idea, *run_key, shared[run_key] + gain + rng.normal(0, 0.003))
        for idea, gain in {"initial": 0, **gains}.items()
        for run_key in np.ndindex(seeds, folds)
    ]
    return pd.DataFrame(rows, columns=["idea", "seed", "fold", "score"])


def analyze_runs(table, metric="RMSE", runs=None, **ablation):
    config = {"ablation": {"runs": runs or {}, "metric": metric, **ablation}}
    return cutline.analyze(config, table).results


def analyze_ideas(*arguments, **ablation):
    return {row["id"]: row for row in analyze_runs(*arguments, **ablation)["ablation"]["registry"]}


def test_seed_only_runs_are_paired_but_unconfirmed(runs):
    results = analyze_runs(runs.sample(frac=1, random_state=0))
    findings, summary = results["ablation"], results["summary"]
    assert [row["verdict"] for row in findings["registry"]] == ["improves", "noise", "worsens"]
    assert findings["registry"][0]["differences"] == approx(GAINS["H1"])
    assert findings["registry"][0]["score"] == approx(RMSE.mean() - 0.0044)
    assert (
        not any(row["confirmed"] for row in findings["registry"]) and not findings["ship"]["ideas"]
    )
    assert findings["noise_floor"] == approx(
        {"mean": 0.532, "min": 0.5, "max": 0.56, "range": 0.06}
    )
    assert "“H1” is ahead of its base on every seed, by 0.0044" in summary["lead"]
    assert "95" not in json.dumps(summary)


def test_direction_requires_config_or_known_metric(runs):
    assert analyze_ideas(runs, "RMSE", higher_is_better=True)["H1"]["verdict"] == "worsens"
    assert analyze_ideas(runs, "wobble", higher_is_better=False)["H1"]["verdict"] == "improves"
    with pytest.raises(InputError, match='Is a higher "wobble" better'):
        analyze_ideas(runs, "wobble")
    metric_names = [
        "val_loss",
        "neg_log_loss",
        "NDCG@10",
        "MAPE",
        "error score",
        "recall loss",
        "cost",
    ]
    assert list(map(get_metric_direction, metric_names)) == [
        False,
        True,
        True,
        False,
        False,
        None,
        False,
    ]
    assert {*map(get_metric_direction, ["cost_saving", "error reduction", "1-AUC"])} == {None}


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("false_negative_cost", None),
        ("f1_negative", None),
        ("negative_recall", None),
        ("neg_cost", None),
        ("accuracy_delta", None),
        ("days_without_error", None),
        ("neg_root_mean_squared_error", True),
        ("mean_test_neg_brier_score", True),
        ("val/f1_macro", True),
        ("mean_absolute_error", False),
    ],
)
def test_metric_direction_requires_whole_name(metric, expected):
    assert get_metric_direction(metric) is expected


@pytest.mark.parametrize("scale", [1e-5, 1, 1e6])
def test_gain_not_negligible_at_any_metric_scale(runs, scale):
    result = analyze_ideas(runs.assign(score=runs.score * scale), "cost")["H1"]
    assert result["mean"] == approx(0.0044 * scale) and not result["negligible"]


def test_fold_interval_matches_corrected_t_test():
    table = simulate_fold_runs({"good": 0.02})
    wide = table.pivot(index=["seed", "fold"], columns="idea", values="score")
    gains = wide.good - wide.initial
    margin = stats.t.ppf(0.975, 9) * np.sqrt((1 / 10 + 1 / 4) * gains.var())
    results = analyze_runs(table.sample(frac=1, random_state=1), "accuracy")
    [result] = results["ablation"]["registry"]
    assert [result["low"], result["high"]] == approx([gains.mean() - margin, gains.mean() + margin])
    assert result["confirmed"] and results["summary"]["headline"] == "Ship the model with “good”."


def test_confirmation_controls_familywise_error_rate():
    sampling_errors = np.random.default_rng(0).normal(0, 0.002, (30, 24))  # common to all folds
    ties = ({f"tie {index}": gain for index, gain in enumerate(gains)} for gains in sampling_errors)
    all_results = [
        analyze_runs(simulate_fold_runs(it, seed=seed), "accuracy") for seed, it in enumerate(ties)
    ]
    unadjusted_count = sum(
        any(row["low"] > 0 for row in it["ablation"]["registry"]) for it in all_results
    )
    shipped = [results for results in all_results if results["ablation"]["ship"]["gain"]]
    unconfirmed = [it for it in shipped if not it["ablation"]["ship"]["gain"]["confirmed"]]
    assert len(shipped) == unadjusted_count >= 6 and len(shipped) - len(unconfirmed) <= 2
    for results in unconfirmed:
        ship, summary = results["ablation"]["ship"], results["summary"]
        assert "its gain is not confirmed" in summary["lead"]
        quoted_gain = ship["gain"]["mean"] - ship["selection_bias"]
        assert summary["figures"][0]["value"] == f"{quoted_gain:+.4f}"


def test_losing_ideas_leave_recommendation_unchanged():
    table = simulate_fold_runs({"good": 0.005} | {f"bad {index}": -0.03 for index in range(20)})
    alone, among_losers = (
        analyze_runs(rows, "accuracy")["ablation"]["ship"] for rows in (table[:20], table)
    )
    assert alone["ideas"] == among_losers["ideas"] == ["good"]
    assert among_losers["selection_bias"] == approx(0, abs=1e-9)


def test_idea_compared_and_shipped_with_its_base():
    table = simulate_fold_runs({"A": 0.02, "B": 0.05, "C": 0.02})
    table["base"] = table.idea.map({"A": "initial", "B": "a", "C": "A"})
    findings = analyze_runs(table, "accuracy")["ablation"]
    assert [row["mean"] for row in findings["registry"]] == approx([0.02, 0.03, 0], abs=0.004)
    assert findings["ship"]["ideas"] == ["A", "B"]
    assert findings["ship"]["gain"]["mean"] == approx(0.05, abs=0.004)
    with pytest.raises(InputError, match="depends on itself"):
        analyze_runs(table.assign(base=table.idea.map({"A": "B", "B": "A"})), "accuracy")
    with pytest.raises(InputError, match='names a base "Z" that is not in the runs'):
        analyze_runs(table.assign(base=table.idea.map({"A": "Z"})), "accuracy")


def test_configured_base_matches_run_by_name():
    table = simulate_fold_runs({"A": 0.02, "B": 0.02, "both": 0.03})
    findings = analyze_runs(table, "accuracy", bases={"both": ["A", "B"]})["ablation"]
    [both] = findings["bases"]
    assert (both["mean"], both["sum_of_parts"]) == approx((0.03, 0.04), abs=0.005)
    assert findings["ship"]["base"] == "both" and len(findings["registry"]) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(seed=t.seed + 5 * (t.idea == "H2")), '"H2" cannot be compared'),
        (lambda t: t.assign(seed=t.seed.replace(1, 0)), '"initial" has two scores for seed 0'),
        (lambda t: t.assign(seed=t.seed.mask(t.index == 3)), "paired by seed"),
        (lambda t: t.assign(idea=t.idea.mask(t.index == 3)), '"idea" is blank'),
        (lambda t: t.assign(idea=t.idea.replace("initial", "v1")), 'no finished run of "initial"'),
        (lambda t: t.assign(score=t.score.astype(str).replace("0.55", "bad")), '"bad"'),
        (lambda t: t.drop(columns="seed"), 'no column "seed"'),
    ],
)
def test_unpairable_runs_rejected(runs, change, message):
    with pytest.raises(InputError, match=message):
        analyze_runs(change(runs))


@pytest.mark.parametrize("score", [np.nan, np.inf])
def test_run_without_finite_score_drops_its_pair(runs, score):
    ideas = analyze_ideas(runs.assign(score=runs.score.mask(runs.index == 6, score)))
    assert ideas["H1"]["differences"] == approx([0.004, 0.003, 0.005, 0.004])
    assert ideas["H2"]["differences"] == approx(GAINS["H2"])


def test_idea_with_few_runs_left_out(runs):
    results = analyze_runs(runs.drop(index=[5, 6, 7]))
    assert [row["id"] for row in results["ablation"]["registry"]] == ["H2", "H3"]
    assert [check["code"] for check in results["checks"]] == ["runs_left_out"]
    with pytest.raises(InputError, match='"H1" has no finished run for seed 0'):
        analyze_runs(runs[:10].drop(index=[5, 6, 7]))


def test_seeds_setting_filters_runs(runs):
    result = analyze_ideas(runs.drop(index=6), seeds=[0, 2, 3, 4])
    assert result["H1"]["differences"] == approx([0.004, 0.003, 0.005, 0.004])


def test_idea_stays_pending_until_runs_complete(runs):
    ideas = [
        {"name": "Buy weather data", "minutes": 30, "expected_gain": 0.01, "pending": True},
        {"id": "H1", "name": "Deeper trees", "minutes": 20, "pending": True},
    ]
    waiting = analyze_runs(runs.drop(index=6), ideas=ideas, budget_minutes=40)
    assert [row["id"] for row in waiting["ablation"]["queue"]] == ["Buy weather data", "H1"]
    assert "“H1”" in waiting["checks"][0]["message"]
    assert "Try “Buy weather data” next" in waiting["summary"]["lead"]
    done = analyze_runs(runs, ideas=ideas, budget_minutes=40)["ablation"]
    assert done["registry"][0]["name"] == "Deeper trees"
    assert (done["minutes_left"], done["next"]) == (20, None)
    with pytest.raises(InputError, match=r'no finished run of "H11".*Did you mean "H1"'):
        analyze_runs(runs, ideas=[{"id": "H11"}])


def test_pending_idea_requires_only_name(analyze_ablation):
    findings = analyze_ablation(
        {"name": "Buy weather data", "pending": True}, {"id": "A", "drop": "rating"}
    )
    assert findings["next"] == "Buy weather data" and findings["queue"][0]["change"] is None


def convert_to_mlflow(runs):
    failed = pd.DataFrame(
        {"idea": ["H1", "H4"], "seed": 0, "score": [9.0, None], "status": "FAILED"}
    )
    table = pd.concat([failed, runs.assign(status="FINISHED")]).replace("initial", "baseline")
    names = {"idea": "tags.mlflow.runName", "seed": "params.seed", "score": "metrics.rmse"}
    return table.rename(columns=names).assign(**{"run_id": range(22), "metrics.r2": 0.5})


def test_mlflow_export_excludes_failed_runs(runs):
    results = analyze_runs(convert_to_mlflow(runs))
    assert results["ablation"]["registry"] == analyze_runs(runs)["ablation"]["registry"]
    assert [check["code"] for check in results["checks"]] == ["runs_unfinished", "runs_left_out"]


def test_new_runs_mark_build_stale_and_keep_first_estimate(runs, project, cli, read_json):
    idea = '[[ablation.ideas]]\nid = "H1"\nexpected_gain = {}\npending = true\n'
    runs[runs.idea != "H1"].to_csv("runs.csv", index=False)
    Path("report.toml").write_text(CONFIG + idea.format(0.02))
    assert cli("--format", "html,xlsx").status == cli("publish", "--site", "site").status == 0
    runs.to_csv("runs.csv", index=False)
    assert "the table of runs has changed" in cli("publish", "--site", "site").err
    Path("report.toml").write_text(CONFIG.replace("01-15", "02-01") + idea.format(0.004))
    assert cli("--format", "html").status == 0
    first, second, _ = read_json(Path("output/results.json"))["ablation"]["registry"]
    assert (first["first_estimate"], first["estimate_edited"]) == (0.02, True)
    assert (first["measured"], second["measured"]) == ("2027-02-01", "2027-01-15")
    records = map(json.loads, Path("report.registry.jsonl").read_text().splitlines())
    assert [record["id"] for record in records if record["type"] == "result"] == ["H2", "H3", "H1"]


def test_runs_leave_recommendation_unchanged(runs, project, analyze):
    runs.to_csv("runs.csv", index=False)
    both = analyze(ablation={"runs": project / "runs.csv", "metric": "RMSE"})
    assert both.results["recommendation"] == analyze().results["recommendation"]
    assert not both.results["ablation"]["stand_in"] and str(project) not in json.dumps(both.results)
    assert b"seed reuses the same rows" in both.render_files(["html"])[0]["report.html"]


def test_init_detects_runs_and_prompts_only_if_ambiguous(runs, project, cli, read_json):
    Path("report.toml").unlink()
    convert_to_mlflow(runs).to_csv("mlflow.csv", index=False)
    assert "--score" in cli("init", "mlflow.csv").err
    assert 'A lower "rmse"' in cli("init", "mlflow.csv", "--score", "rmse").out
    assert cli("--format", "html").status == 0
    assert read_json(Path("output/results.json"))["ablation"]["registry"][0]["mean"] == approx(
        0.0044
    )
    runs.to_csv("runs.csv", index=False)
    create_config("runs.csv", Path("asked.toml"), {}, prompt=lambda _: "no")
    assert not cutline.analyze("asked.toml").results["ablation"]["higher_is_better"]


@pytest.mark.parametrize("names", [2, 100, 400])
def test_init_does_not_detect_case_table_as_runs(project, cli, simulate, names):
    Path("report.toml").unlink()
    rng, cases = np.random.default_rng(0), simulate(400).rename(columns={"p": "score"})
    cases = cases.assign(
        name=[f"N{index % names}" for index in range(400)], fold=rng.choice(5, 400)
    )
    cases.to_csv("cases.csv", index=False)
    assert "--false-positive" in cli("init", "cases.csv").err


def test_reader_errors_cite_runs_keys(runs, project):
    runs.assign(score="1,234").to_csv("runs.csv", sep=";", index=False)
    with pytest.raises(InputError, match=r"Set ablation\.runs\.decimal"):
        analyze_runs(None, runs="runs.csv")
    result = analyze_runs(None, runs={"path": "runs.csv", "decimal": ","})["ablation"]
    assert result["noise_floor"]["mean"] == approx(1.234)


def test_idea_count_above_limit_rejected():
    table = pd.DataFrame(
        {"idea": ["initial", *map("n{}".format, range(501))], "seed": 0, "score": 1}
    )
    with pytest.raises(InputError, match="501 ideas, and the limit is 500"):
        analyze_runs(table)


def test_negative_loss_requires_explicit_direction(runs):
    negated = runs.assign(score=-runs.score)
    with pytest.raises(InputError, match='Is a higher "RMSE" better'):
        analyze_ideas(negated)
    assert analyze_ideas(negated, "neg_rmse")["H1"]["differences"] == approx(GAINS["H1"])


def test_fold_summary_rows_rejected():
    table = simulate_fold_runs({"A": 0.01})
    spreads = table.groupby(["idea", "seed"], as_index=False).score.std().assign(fold="Std")
    with pytest.raises(InputError, match='a fold "Std" among numbered'):
        analyze_ideas(pd.concat([table, spreads]), "accuracy")


def test_model_column_detected_as_idea(runs):
    assert analyze_ideas(runs.rename(columns={"idea": "model"}))["H1"]["mean"] == approx(0.0044)
