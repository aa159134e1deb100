"""End-to-end handling of duplicates, leaks and identifiers that would inflate a model's metrics."""

import numpy as np
import pandas as pd
import pytest

from cutline import InputError

TRAINING_OVERRIDES = {"score": None, "split": None}


def get_check_codes(report):
    return [check["code"] for check in report.results["checks"]]


def test_duplicate_rows_kept_in_one_split(analyze, simulate):
    table = simulate(500).drop(columns=["id", "part", "p"])
    forest = {"kind": "random_forest", "params": {"n_estimators": 20}}
    report = analyze(pd.concat([table, table]), data=TRAINING_OVERRIDES, model=forest)
    assert report.results["data"]["rows"] == 1000
    assert report.results["model"]["roc_auc"] < 0.62
    assert "copies_kept_together" in get_check_codes(report)


def test_duplicates_across_declared_split_reported_as_caveat(analyze, simulate):
    table = simulate(500).drop(columns="id")
    report = analyze(
        pd.concat([table.assign(part="train"), table.assign(part="test")]), data={"score": None}
    )
    assert "look like copies" in " ".join(report.results["summary"]["caveats"])


def test_coincidentally_identical_rows_not_grouped(analyze, simulate):
    report = analyze(simulate()[["city", "y"]], data=TRAINING_OVERRIDES)
    assert "identical_rows" in get_check_codes(report)
    assert not report.results["data"]["grouped"]


@pytest.mark.parametrize("values", [(0, 1), (1, 2), ("kept", "refunded")])
def test_positive_only_flag_rejected_as_leak(analyze, simulate, values):
    table = simulate()
    is_flagged = (table["y"] == 1) & (np.arange(len(table)) % 5 > 0)
    with pytest.raises(InputError, match='"refund" leaks the label'):
        analyze(table.assign(refund=np.array(values)[is_flagged.astype(int)]), data={"score": None})


@pytest.mark.parametrize("template", ["{0}:{1:02d}:{2:02d}", "0 days {0:02d}:{1:02d}:{2:02d}"])
def test_durations_as_text_equal_durations_as_values(analyze, simulate, template):
    table = simulate()
    seconds = (table.pop("p") * 9000).astype(int)
    text = [template.format(n // 3600, n // 60 % 60, n % 60) for n in seconds]
    as_text, as_values = (
        analyze(table.assign(wait=column), data={"score": None}).results["model"]["roc_auc"]
        for column in (text, pd.to_timedelta(seconds, "s"))
    )
    assert as_text == pytest.approx(as_values)
    assert as_text > 0.7


def test_rating_not_inferred_as_score(project, cli, simulate):
    (project / "report.toml").unlink()
    table = simulate().rename(columns={"p": "satisfaction_score"}).assign(units=np.arange(2000) % 7)
    table.to_csv("raw.csv", index=False)
    assert cli("init", "raw.csv", "--false-positive", 1, "--false-negative", 5).status == 0
    assert "satisfaction_score" not in (project / "report.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize(("gap", "shuffled"), [(4, False), (4, True), (500, False)])
def test_sequential_key_with_gaps_excluded(load_table, get_checks, sales, gap, shuffled):
    table = sales.assign(kd=400_000 + np.random.default_rng(0).integers(1, gap, 400).cumsum())
    dataset = load_table(table.sample(frac=1, random_state=0) if shuffled else table)
    assert get_checks(dataset)["left_out_identifier"].facts["columns"] == ["kd"]
    assert "kd" in load_table(table, features=["kd"]).features


def test_sorted_unique_amounts_kept_as_features(load_table, sales):
    amounts = np.random.default_rng(0).choice(np.arange(100_000, 900_000), 400, replace=False)
    table = sales.assign(loan=amounts, house=np.sort(amounts), price=np.sort(amounts) + 10**6)
    assert {"loan", "house", "price"} <= set(load_table(table).features)


@pytest.mark.parametrize("dtype", [int, float])
def test_long_numeric_key_excluded_as_int_or_float(run_init, sales, dtype):
    keys = np.random.default_rng(0).choice(10**9, 400, replace=False).astype(dtype)
    assert "kd" not in run_init(sales.assign(kd=keys))["dataset"].features
