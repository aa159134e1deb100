"""`--exclude`, `--keep`, rounding and tie-breaking in a work list."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.calibration.calibrator import Calibrator
from cutline.analysis.policy.list_assignment import assign_list_actions
from cutline.analysis.policy.policy import Policy, PolicyKind, Priority
from cutline.analysis.utility.prices import Prices

import cutline

CAPACITY = {"volume": {"cases": 2000}, "capacity": {"limit": 100}}


def get_acted_ids(work_list):
    return set(work_list.id[work_list.act == "yes"])


def test_exclude_refills_capacity_and_check_counts_no_skipped_cases(analyze, simulate):
    report, cases = analyze(**CAPACITY), simulate(seed=3)
    first = report.rank(cases)
    second = report.rank(cases, exclude=first)
    third = report.rank(cases, exclude=[first, second])
    assert get_acted_ids(second) == set(first.id[100:200])
    assert get_acted_ids(third) == set(first.id[200:300])
    assert list(third.excluded) == ["no"] * 1800 + ["yes"] * 200
    counts = report.check(cases[["id", "y"]], third).results["follow_up"]["counts"]
    assert (counts["acted"], counts["skipped"], counts["unchosen"]) == (100, 0, 0)


def test_exclude_leaves_skipped_cases_eligible(analyze, simulate):
    report, cases = analyze(**CAPACITY), simulate(seed=3)
    first = report.rank(cases)
    edited = first.assign(done=np.where(first.index < 60, "yes", ""))
    assert get_acted_ids(report.rank(cases, exclude=edited)) == set(first.id[60:160])


def test_exclude_removes_both_arms_of_earlier_holdout(analyze, simulate):
    report, cases = analyze(**CAPACITY), simulate(seed=3)
    first = report.rank(cases, holdout=0.3)
    first.loc[:20, "act"] = "no"
    second = report.rank(cases, holdout=0.3, exclude=first)
    assert set(second.id[second.excluded == "yes"]) == set(first.id[first.arm != ""])
    assert not set(second.id[second.arm != ""]) & set(first.id[first.arm != ""])


def test_exclude_warns_if_remaining_cases_miss_guardrail(analyze, simulate, caplog):
    report, cases = analyze(guardrails={"min_precision": 0.6}), simulate(seed=3)
    first = report.rank(cases)
    assert "min_precision" not in caplog.text
    is_done = first.index < 0.8 * len(get_acted_ids(first))
    second = report.rank(cases, exclude=first.assign(done=np.where(is_done, "yes", "no")))
    assert second.score[second.act == "yes"].mean() < 0.6
    assert "min_precision" in caplog.text


def test_exclude_matches_ids_that_lost_leading_zeros(analyze, simulate):
    report = analyze(**CAPACITY)
    cases = simulate(seed=3).assign(id=[f"{row:06d}" for row in range(2000)])
    first = report.rank(cases)
    second = report.rank(cases, exclude=first.astype({"id": int}))
    assert get_acted_ids(second) == set(first.id[100:200])


def test_exclude_requires_ids_and_warns_if_none_match(analyze, simulate, caplog):
    report, cases = analyze(), simulate(seed=3)
    first = report.rank(cases)
    with pytest.raises(cutline.InputError, match='no column "id"'):
        report.rank(cases, exclude=first.drop(columns="id"))
    with pytest.raises(cutline.InputError, match="no id column"):
        report.rank(cases.drop(columns="id"), exclude=first)
    report.rank(simulate(seed=4), exclude=first)
    assert "rules out nothing" in caplog.text


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_cli_keeps_text_and_excludes_earlier_list(project, cli, simulate, suffix):
    cli("--format", "")
    cases = simulate(seed=3).assign(phone=[f"06{row:08d}" for row in range(2000)], fee="1.50")
    cases.to_csv("new.csv", index=False)
    first, second = f"first.{suffix}", f"second.{suffix}"
    assert cli("rank", "new.csv", "--to", first, "--limit", 50).status == 0
    options = ("--exclude", first, "--keep", "Phone", "--keep", "fee", "--limit", 50)
    assert cli("rank", "new.csv", "--to", second, *options).status == 0
    read_list = pd.read_csv if suffix == "csv" else partial(pd.read_excel, engine="openpyxl")
    earlier, work_list = (read_list(path, dtype=str) for path in (first, second))
    assert get_acted_ids(work_list) == set(earlier.id[50:100])
    assert list(work_list.phone) == list(cases.set_index("id").phone[work_list.id])
    assert set(work_list.fee) == {"1.50"}
    assert cli("rank", "new.csv", "--to", first, *options).status == 2


def test_keep_renames_reserved_columns_and_rejects_unknown_ones(analyze, simulate):
    report, cases = analyze(), simulate(seed=3).assign(Done="no", margin=1)
    work_list = report.rank(cases, keep=["id", "Done", "margin", "city"])
    assert list(work_list)[-4:] == ["act", "Done (input)", "margin (input)", "city"]
    with pytest.raises(cutline.InputError, match=r'no column "cty".*city'):
        report.rank(cases, keep="cty")


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e-6, 0.999)])
def test_rounding_preserves_check_results(project, cli, analyze, simulate, scale, offset):
    def make_cases(seed):
        cases = simulate(seed=seed)
        return cases.assign(p=offset + scale * cases.p * 0.987654321)

    report, cases = analyze(make_cases(0), prices={"false_negative": "amount"}), make_cases(3)
    report.save("output", formats=[])
    (project / "report.toml").unlink()
    cases.to_csv("new.csv", index=False)
    assert cli("rank", "new.csv", "--to", "list.csv").status == 0
    work_list, exact = pd.read_csv("list.csv"), report.rank(cases)
    assert list(exact.score) == list(cases.p[exact.row - 1])
    assert work_list.expected_value.equals(work_list.expected_value.round(2))
    assert work_list.score.equals(work_list.score.round(4)) == (scale == 1)
    actual, expected = (
        report.check(cases[["id", "y"]], table).results["follow_up"] for table in (work_list, exact)
    )
    assert actual["stale"] == expected["stale"]
    for key in ("promised", "earned"):
        assert actual[key]["total"] == pytest.approx(expected[key]["total"], rel=1e-3)


@pytest.mark.parametrize(("direction", "order"), [("higher", [1, 2, 0]), ("lower", [0, 2, 1])])
def test_equal_expected_values_ordered_by_score(direction, order):
    policy = Policy(
        kind=PolicyKind.EVERYONE,
        priority=Priority.EXPECTED_VALUE,
        direction=direction,
        calibrator=Calibrator(scores=(-1.0, 1.0), probabilities=(0.5, 0.5)),
    )
    prices = Prices(false_positive=1, false_negative=np.full(3, 9.0))
    assert list(assign_list_actions(policy, np.array([0.1, 0.9, 0.5]), prices).order) == order
