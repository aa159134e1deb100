"""Protected groups: parity with Fairlearn, caveats and small-cell suppression."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.allocation.assignment import Assignment
from cutline.analysis.data.cases import Cases
from cutline.analysis.data.curve import compute_threshold_curve
from cutline.analysis.diagnostics.fairness import compute_group_rates
from cutline.analysis.evaluation.evaluation import PolicyEvaluation
from cutline.analysis.utility.prices import Prices
from fairlearn import metrics
from pytest import approx

from cutline.pipelines.converters import convert_group_rates


@pytest.fixture(scope="module")
def disparate_table(simulate):
    young, old = simulate(1000, 1, shift=0.8), simulate(2000, 2, shift=-0.8)
    table = pd.concat([young.assign(band="young"), old.assign(band="old")], ignore_index=True)
    return table.assign(weight=np.random.default_rng(0).uniform(1, 3, len(table)).round(1))


@pytest.mark.parametrize("weight", [None, "weight"])
def test_group_rates_and_ratios_match_fairlearn(analyze, disparate_table, weight):
    results = analyze(
        disparate_table, data={"protected": ["band", "city"], "weight": weight}
    ).results
    test = disparate_table.query("part == 'test'")
    flagged = (test.p >= results["recommendation"]["threshold"]).astype(int)
    assert [breakdown["column"] for breakdown in results["groups"]] == ["band", "city"]
    for breakdown in results["groups"]:
        rows = {row["name"]: row for row in breakdown["rows"]}
        options = {
            "sensitive_features": test[breakdown["column"]],
            "sample_weight": test.get(weight),
        }
        for key, rate in (
            ("flagged_share", metrics.selection_rate),
            ("recall", metrics.true_positive_rate),
            ("false_positive_rate", metrics.false_positive_rate),
        ):
            expected = metrics.MetricFrame(
                metrics=rate,
                y_true=test.y,
                y_pred=flagged,
                sensitive_features=options["sensitive_features"],
                sample_params={"sample_weight": options["sample_weight"]},
            )
            assert {name: row[key] for name, row in rows.items()} == approx(dict(expected.by_group))
        for side, selected in (("flagged", flagged), ("spared", 1 - flagged)):
            min_ratio = min(row[f"{side}_ratio"] for row in rows.values())
            assert min_ratio == approx(
                metrics.demographic_parity_ratio(test.y, selected, **options)
            )


def test_caveat_only_for_ratio_significantly_below_four_fifths(analyze, disparate_table):
    [caveat] = analyze(disparate_table, data={"protected": ["city", "band"]}).results["summary"][
        "caveats"
    ]
    assert "“band”" in caveat and "“young”" in caveat and "city" not in caveat


def test_four_fifths_false_alarm_rate_bounded():
    rng, codes, alarms = np.random.default_rng(0), np.arange(600) % 6, 0
    curve = compute_threshold_curve(
        Cases(rng.random(600) < 0.3, Prices(false_positive=1, false_negative=1)), codes
    )
    for _ in range(60):
        selected = (rng.random(600) < np.where(codes == 0, 0.4, 0.5)).astype(float)
        rates = compute_group_rates(
            PolicyEvaluation(Assignment.from_probabilities(curve, selected)), codes
        )
        alarms += convert_group_rates(rates[0]).is_below_four_fifths("flagged")
    assert alarms <= 4


def test_small_group_name_absent_from_all_outputs(analyze, disparate_table, tmp_path):
    table = disparate_table.copy()
    table.loc[:11, "band"] = "Zoroastrian"
    report = analyze(table, data={"protected": ["band"], "segments": ["band"]})
    for file in report.save(tmp_path, ["html", "xlsx"]):
        content = file.read_bytes()
        if file.suffix == ".xlsx":
            workbook = zipfile.ZipFile(io.BytesIO(content))
            content = b"".join(map(workbook.read, workbook.namelist()))
            assert b"young" in content
        assert b"Zoroastrian" not in content, file.name
    results = json.loads((tmp_path / "results.json").read_bytes())
    sizes = [[row["cases"] for row in results[key][0]["rows"]] for key in ("groups", "segments")]
    assert sizes[0] == sizes[1] and sum(sizes[0]) == 1500 and min(sizes[0]) >= 20


@pytest.mark.parametrize(
    ("language", "mixed"), [("en", "“old and a few others”"), ("es", "«old y algunos más»")]
)
def test_named_group_excludes_pooled_cases(analyze, disparate_table, language, mixed):
    table = disparate_table.copy()
    table.loc[:23, "band"] = "unborn"
    data = {"protected": ["band"], "segments": ["band"]}
    results = analyze(table, data=data, report={"language": language}).results
    young = table.query("part == 'test' and band == 'young'")
    share = (young.p >= results["recommendation"]["threshold"]).mean()
    for key in ("groups", "segments"):
        pool, named = results[key][0]["rows"]
        assert (named["name"], named["cases"]) == ("young", len(young))
        assert named["flagged_share"] == approx(share)
        assert (pool["name"], pool["mostly"], pool["cases"]) == (None, "old", 1012)
    assert mixed in results["summary"]["caveats"][0]


def test_error_rates_use_complementary_suppression(analyze, disparate_table):
    table = disparate_table.copy()
    table.loc[table.query("y == 0").index[:80], "city"] = "Tacna"
    table.loc[table.query("y == 1").index[:4], "city"] = "Tacna"
    [breakdown] = analyze(table, data={"protected": ["city"]}).results["groups"]
    suppressed = [row["name"] for row in breakdown["rows"] if row["recall"] is None]
    assert "Tacna" in suppressed and len(suppressed) == 2


def test_single_group_column_reported_in_checks(analyze, disparate_table):
    results = analyze(disparate_table.assign(sex="F"), data={"protected": ["sex"]}).results
    assert results["groups"] == []
    assert any("“sex”" in check["message"] for check in results["checks"])
