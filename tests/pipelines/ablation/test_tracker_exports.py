"""Runs in the layouts that MLflow, W&B, Optuna and scikit-learn's searches export."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import cutline
from cutline import InputError
from cutline.commands.init import create_config


def simulate_runs():
    """Return losses for 3 seeds × 5 folds. Dropout gains 0.03, and more layers lose 0.02."""
    rng = np.random.default_rng(1)
    rows = [
        (name, dropout, layers, seed, fold, mean + fold / 100 + rng.normal(0, 0.003))
        for name, dropout, layers, mean in (
            ("baseline", 0, 2, 0.8),
            ("dropout", 0.2, 2, 0.77),
            ("deep", 0, 4, 0.82),
        )
        for seed, fold in np.ndindex(3, 5)
    ]
    return pd.DataFrame(rows, columns=["idea", "dropout", "layers", "seed", "fold", "loss"])


def add_random_names(runs, column="Name"):
    names = [f"brisk-owl-{index}" for index in range(len(runs))]
    return runs.drop(columns="idea").assign(**{column: names})


def pivot_folds(runs, template):
    wide = runs.pivot(index=["idea", "dropout", "layers", "seed"], columns="fold", values="loss")
    return wide.rename(columns=template.format).assign(loss=wide.mean(axis=1)).reset_index()


def export_mlflow_ui(runs):
    table = add_random_names(runs).assign(Status="FINISHED", User="ana", Duration=runs.index % 2)
    table["neg_log_loss"] = [f"'{-loss:.5f}" for loss in table.pop("loss")]
    return table.assign(**{"Run ID": table.Name + "f", "best_epoch": runs.index % 7})


def export_mlflow_api(runs):
    names = {name: f"params.{name}" for name in ("dropout", "layers", "seed", "fold")}
    table = add_random_names(runs, "tags.mlflow.runName").assign(status="FINISHED")
    table["params.output"] = [f"out/{index}" for index in runs.index]
    return table.rename(columns=names | {"loss": "metrics.loss"})


def export_wandb(runs):
    table = add_random_names(pivot_folds(runs, "fold_{}/loss"))
    return table.assign(State="finished", Notes="-", Runtime=table.index + 30, Sweep=None)


def export_wandb_groups(runs):
    table = add_random_names(runs).assign(Group=runs.idea, State="finished")
    return table.drop(columns=["dropout", "layers"])


def export_optuna(runs):
    table = pivot_folds(runs, "user_attrs_fold{}").query("seed == 0").drop(columns=["idea", "seed"])
    names = {"loss": "value", "dropout": "params_dropout", "layers": "params_layers"}
    table = table.rename(columns=names).assign(number=range(3), state="COMPLETE")
    pruned = {"number": [3], "value": 0.1, "params_dropout": 0.9, "state": "PRUNED"}
    return pd.concat([table, pd.DataFrame(pruned)])


def export_suffixed_names(runs):
    names = runs.idea + "-seed" + runs.seed.astype(str) + "_fold" + runs.fold.astype(str)
    return pd.DataFrame({"Name": names, "loss": runs.loss})


def export_fold_columns(runs):
    return pivot_folds(runs, "loss_fold{}").drop(columns=["dropout", "layers", "loss"])


def export_parameters_only(runs):
    return runs.drop(columns="idea")


def analyze_runs(table, runs=None, metric="loss"):
    return cutline.analyze({"ablation": {"runs": runs or {}, "metric": metric}}, table).results


def list_gains(results):
    return sorted(row["mean"] for row in results["ablation"]["registry"])


@pytest.mark.parametrize(
    "export",
    [
        export_mlflow_ui,
        export_mlflow_api,
        export_wandb,
        export_wandb_groups,
        export_optuna,
        export_suffixed_names,
        export_fold_columns,
        export_parameters_only,
    ],
)
def test_init_and_build_read_export(export, tmp_path):
    export(simulate_runs()).to_csv(path := tmp_path / "runs.csv", index=False)
    answers = {"direction": "lower"} if export is export_optuna else {}
    create_config(str(path), tmp_path / "report.toml", answers, prompt=None)
    results = cutline.analyze(tmp_path / "report.toml").results
    assert list_gains(results) == approx([-0.02, 0.03], abs=0.005)
    assert results["ablation"]["folds"] == 5 and results["ablation"]["ship"]["gain"]["confirmed"]


def test_init_uses_given_initial_parameters(tmp_path):
    export_mlflow_ui(simulate_runs()).to_csv(path := tmp_path / "runs.csv", index=False)
    create_config(str(path), config := tmp_path / "a.toml", {"initial": "layers=4"}, prompt=None)
    runs = tomllib.loads(config.read_text())["ablation"]["runs"]
    assert runs["parameters"] == ["dropout", "layers"]
    assert runs["initial"] == {"dropout": 0, "layers": 4}


@pytest.mark.parametrize("initial", [None, {"dropout": 0}, {"dropout": 0.7}])
def test_initial_must_match_one_configuration(initial):
    with pytest.raises(InputError, match='It could be "dropout = 0, layers = 2"'):
        analyze_runs(add_random_names(simulate_runs()), {"initial": initial})


@pytest.mark.parametrize("scoring", ["roc_auc", ["roc_auc", "accuracy"]])
def test_cv_results_read_by_fold(table, scoring, tmp_path):
    search = GridSearchCV(
        DecisionTreeClassifier(random_state=0),
        {"max_depth": [None, 1, 3]},
        scoring=scoring,
        refit=False,
        return_train_score=True,
    ).fit(table[["distance", "traffic"]], table.late)
    frame = pd.DataFrame(search.cv_results_)
    means = frame["mean_test_score" if scoring == "roc_auc" else "mean_test_roc_auc"]
    expected = approx(sorted(means[1:] - means[0]))
    assert (
        list_gains(analyze_runs(frame, {"initial": {"max_depth": "None"}}, "roc_auc")) == expected
    )
    frame.to_csv(path := tmp_path / "search.csv")
    answers = {} if scoring == "roc_auc" else {"score": "roc_auc"}
    create_config(str(path), tmp_path / "report.toml", answers, prompt=None)
    assert list_gains(cutline.analyze(tmp_path / "report.toml").results) == expected


def test_holdout_metric_not_repeated_across_folds_of_another():
    table = pivot_folds(simulate_runs(), "loss_fold{}")
    results = analyze_runs(table.assign(accuracy=1 - table.loss), metric="accuracy")
    assert results["ablation"]["scheme"] == "runs_by_seed"
    assert "cross-valid" not in " ".join(results["summary"]["caveats"])


@pytest.mark.parametrize("state", ["PRUNED", "FAIL", "crashed"])
def test_unfinished_runs_not_counted(state):
    runs = simulate_runs().assign(state="COMPLETE")
    runs.loc[(runs.idea == "dropout") & (runs.seed == 1), ["loss", "state"]] = 1.7, state
    report = cutline.analyze({"ablation": {"runs": {}, "metric": "loss"}}, runs)
    deep, dropout = report.results["ablation"]["registry"]
    assert dropout["mean"] == approx(0.03, abs=0.003) and dropout["seeds"] == [0, 2]
    assert len(deep["differences"]) == 3
    assert b"2 of 2" in report.render_files(["html"])[0]["report.html"]


@pytest.mark.parametrize(("missing_row", "pair_count"), [(17, "1 pair"), (2, "2 pairs")])
def test_missing_run_drops_only_its_pair(missing_row, pair_count):
    runs = simulate_runs().drop(index=missing_row)
    results = analyze_runs(runs)
    wide = runs.pivot(index=["seed", "fold"], columns="idea", values="loss")
    for row in results["ablation"]["registry"]:
        gains = (wide.baseline - wide[row["id"]]).dropna()
        margin = stats.t.ppf(0.975, len(gains) - 1) * np.sqrt(
            (1 / len(gains) + 1 / 4) * gains.var()
        )
        assert row["mean"] == approx(gains.groupby("seed").mean().mean())
        assert row["high"] - row["mean"] == approx(margin)
    [check] = results["checks"]
    assert check["code"] == "runs_unpaired" and check["message"].startswith(pair_count)


def test_different_fold_count_rejected():
    with pytest.raises(InputError, match='"deep" cannot be compared'):
        analyze_runs(simulate_runs().query("idea != 'deep' or fold < 3"))


@pytest.mark.parametrize(
    "table",
    [
        export_optuna(simulate_runs()).filter(regex="^(?!user_attrs)"),
        export_mlflow_ui(simulate_runs()).assign(seed=range(45)),
    ],
)
def test_init_explains_unpairable_runs(table, tmp_path):
    table.to_csv(path := tmp_path / "runs.csv", index=False)
    with pytest.raises(InputError, match=r"cannot be paired.*each fold's score"):
        create_config(str(path), tmp_path / "report.toml", {}, prompt=None)


def test_init_starts_ablation_without_prices(table, project, cli):
    table.to_csv("cases.csv", index=False)
    config = Path("ideas.toml")
    assert (
        cli("init", "cases.csv", "--ablation", "--label", "late", "--config", "ideas.toml").status
        == 0
    )
    head, separator, ideas = config.read_text().partition("# [[ablation.ideas]]")
    settings = tomllib.loads(head + (separator + ideas).replace("# ", ""))
    settings["ablation"] |= {"seeds": [0], "folds": 2}
    ablation = cutline.analyze(settings).results["ablation"]
    kinds = {row["change"]["kind"] for row in ablation["registry"]}
    assert kinds == {"drop", "model", "params", "interactions"} and "prices" not in settings
