import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.policy.holdout import Holdout
from cutline.analysis.policy.list_assignment import assign_list_actions
from cutline.analysis.policy.policy import Policy, PolicyKind
from cutline.analysis.utility.prices import Prices

import cutline


def select_both_arms(work_list):
    return work_list[(work_list.act == "yes") | (work_list.holdout == "yes")]


def get_holdout_ids(work_list):
    return set(work_list.id[work_list.holdout == "yes"])


def test_holdout_is_requested_share_of_selected_cases(analyze, simulate):
    report, cases = analyze(), simulate(seed=3).drop(columns="y")
    without_holdout, work_list = report.rank(cases), report.rank(cases, holdout=0.2)
    assert set(select_both_arms(work_list).id) == set(
        without_holdout.id[without_holdout.act == "yes"]
    )
    assert (select_both_arms(work_list).holdout == "yes").mean() == pytest.approx(0.2, abs=0.04)
    arms = {("yes", "no", "treated"), ("no", "yes", "control"), ("no", "no", "")}
    assert set(zip(work_list.act, work_list.holdout, work_list.arm, strict=True)) == arms


def test_holdout_hash_is_fixed_across_releases():
    mask = Holdout(0.3, "salt").compute_mask(map(str, range(20)))
    digests = [hashlib.sha256(b"salt:%d" % key).hexdigest() for key in range(20)]
    assert list(mask) == [int(digest[:8], 16) < 0.3 * 2**32 for digest in digests]


def test_holdout_stable_across_lists_rebuilds_and_id_formats(analyze, simulate):
    report = analyze()
    cases = simulate(seed=3).assign(p=np.linspace(0.6, 0.9, 2000), id=np.arange(2000))
    first = get_holdout_ids(report.rank(cases, holdout=0.1))
    assert 160 < len(first) < 240
    rebuilt = analyze(simulate(seed=9), prices={"false_positive": 12}, split={"seed": 4})
    later = cases.assign(p=cases.p + 0.01, id=cases.id.map("{:06d}".format))[:99:-1]
    later_ids = set(map(int, get_holdout_ids(rebuilt.rank(later, holdout=0.1))))
    assert later_ids == first - set(range(100))
    assert first < get_holdout_ids(report.rank(cases, holdout=0.2))
    other = get_holdout_ids(analyze(report={"name": "other"}).rank(cases, holdout=0.1))
    assert len(first & other) < 40  # independent samples share 20 of 200


def test_decision_without_salt_has_holdout_of_its_rebuild(project, cli, read_json):
    cli("--format", "")
    arguments = ("rank", "scores.csv", "--holdout", "20%", "--to")
    cli(*arguments, "salted.csv")
    decision = read_json(project / "output/decision.json")
    for salt, is_equal in ((None, True), ("other", False)):
        stored = {key: value for key, value in decision.items() if key != "holdout_salt"}
        stored |= {"holdout_salt": salt} if salt else {}
        (project / "output/decision.json").write_text(json.dumps(stored))
        assert cli(*arguments, f"{salt}.csv").status == 0
        assert pd.read_csv(f"{salt}.csv").equals(pd.read_csv("salted.csv")) == is_equal


def test_holdout_without_id_uses_row_number_and_warns(analyze, simulate, caplog):
    report, cases = analyze(simulate().drop(columns="id")), simulate(seed=3).drop(columns="id")
    first, second = (report.rank(cases.assign(p=score), holdout=0.1) for score in (0.8, 0.9))
    assert list(first.holdout) == list(second.holdout)
    assert 160 < (first.holdout == "yes").sum() < 240
    assert "row number" in caplog.text


def test_holdout_refills_capacity_and_samples_by_group(analyze, simulate):
    def make_dated_cases(seed):
        days = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(2000) % 120, "D")
        return simulate(seed=seed).assign(day=days, home=np.arange(2000) // 4)

    settings = {"volume": {"cases": 500}, "capacity": {"limit": 60}}
    report = analyze(make_dated_cases(0), data={"time": "day", "group": "home"}, **settings)
    work_list = report.rank(make_dated_cases(1), holdout=0.25)
    assert list(work_list[work_list.act == "yes"].groupby(work_list.day.str[:7]).size()) == [60] * 4
    assert select_both_arms(work_list).groupby("home").holdout.nunique().max() == 1
    assert 50 < (work_list.holdout == "yes").sum() < 110
    with pytest.raises(cutline.InputError, match='no column "home"'):
        report.rank(make_dated_cases(1).drop(columns="home"), holdout=0.25)


@pytest.mark.parametrize("capacity", [{"count": 40}, {"share": 0.1}, {"budget": 400.0}])
def test_holdout_arms_balanced_under_capacity(capacity):
    rng, arms = np.random.default_rng(0), ([], [])
    policy = Policy(
        kind=PolicyKind.EVERYONE, capacity=CapacityConstraint(batch_size=400, **capacity)
    )
    for seed in range(300):
        scores, costs = rng.random(400), rng.lognormal(2, 0.8, 400)
        prices = Prices(false_positive=costs, false_negative=100)
        assignment = assign_list_actions(
            policy,
            scores,
            prices,
            holdout_mask=Holdout(0.2, str(seed)).compute_mask(map(str, range(400))),
        )
        if "budget" in capacity:
            assert 395 < costs[assignment.acted].sum() <= 400
        else:
            assert assignment.acted.sum() == 40
        for arm, rows in zip(arms, (assignment.acted, assignment.held_out), strict=True):
            arm += list(zip(scores[rows], costs[rows], strict=True))
    assert len(arms[1]) / (len(arms[0]) + len(arms[1])) == pytest.approx(0.2, abs=0.01)
    assert np.mean(arms[1], 0)[0] == pytest.approx(np.mean(arms[0], 0)[0], abs=0.006)
    assert np.mean(arms[1], 0)[1] == pytest.approx(np.mean(arms[0], 0)[1], rel=0.06)


@pytest.mark.parametrize("share", ["10", "0%", "70%", "some"])
def test_invalid_holdout_share_rejected(project, cli, share):
    cli("--format", "")
    process = cli("rank", "scores.csv", "--to", "list.csv", "--holdout", share)
    assert (process.status, "10%" in process.err) == (2, True)


def test_api_and_cli_lists_equal_for_trained_model(project, cli, simulate):
    config = project / "report.toml"
    config.write_text(config.read_text().replace('score = "p"\n', 'id = "id"\n'))
    cases = simulate(300, seed=2).drop(columns="y").assign(id=np.arange(300) + 7)
    cases.to_csv("new.csv", index=False)
    report = cutline.analyze(config)
    report.save(formats=[])
    assert cli("rank", "new.csv", "--to", "list.csv", "--holdout", "10%").status == 0
    written = pd.read_csv("list.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(report.rank(cases, holdout=0.1), written, atol=5e-5)


def test_rank_warns_if_gain_below_fixed_cost(analyze, simulate, caplog):
    report = analyze(prices={"fixed_cost": 5000}, volume={"cases": 2000})
    report.rank(simulate(seed=1))
    assert "fixed cost" not in caplog.text
    report.rank(simulate(200, seed=1))
    assert "does not cover the fixed cost of $5,000" in caplog.text
