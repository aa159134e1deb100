"""`rank` and `check` on weighted samples, aggregated counts, scorecards, budgets and periods."""

import numpy as np
import pandas as pd
import pytest

import cutline

SALES = {"margin": 100, "action_cost": 15, "success_rate": None, "prevents": None}
CAPACITIES = [{}, {"limit": 900}, {"share": 0.1}, {"budget": 12_000}]


def check_follow_up(report, *tables):
    return report.check(*tables).results["follow_up"]


def select_acted(cases, work_list):
    return cases[cases.id.isin(work_list.id[work_list.act == "yes"])]


@pytest.mark.parametrize("capacity", CAPACITIES)
def test_weighted_sample_estimates_population_earnings(build_retention_report, simulate, capacity):
    tables = {"capacity": capacity} if capacity else {}
    report = build_retention_report(
        simulate(12_000).assign(w=1), SALES, data={"weight": "w"}, **tables
    )
    population = simulate(12_000, seed=2)
    sample = population[(population.y == 1) | (population.index % 5 == 0)]
    sample = sample.assign(w=np.where(sample.y == 1, 1, 5))
    work_list, expected = report.rank(sample), check_follow_up(report, population)
    acted = select_acted(sample, work_list)
    assert acted.w.sum() == pytest.approx(expected["counts"]["acted"], rel=0.05)
    for result in (
        check_follow_up(report, sample),
        check_follow_up(report, sample[["id", "y"]], work_list),
    ):
        assert (result["stale"], result["counts"]["acted"]) == (False, acted.w.sum())
        assert result["earned"]["total"] == pytest.approx(acted.w @ (100 * acted.y - 15))
        assert result["earned"]["low"] < expected["earned"]["total"] < result["earned"]["high"]
        assert result["page_one"] == pytest.approx(expected["page_one"], rel=0.02)
        assert {step["cause"]: step["amount"] for step in result["gap"]}[
            "amounts"
        ] == pytest.approx(0, abs=1e-6)


def test_weighted_list_respects_monthly_capacity(analyze, simulate):
    days = pd.date_range("2026-01-01", "2026-12-31", periods=3000)
    table = simulate(3000).assign(day=days, w=lambda t: 1 + t.index % 4)
    data = {"weight": "w", "time": "day"}
    report = analyze(table, data=data, volume={"cases": 625}, capacity={"limit": 30})
    acted = select_acted(table, report.rank(table))
    assert acted.groupby(acted.day.dt.month).w.sum().between(27, 30).all()


def test_work_list_preserves_sample_weights(analyze, simulate):
    table = simulate().assign(w=lambda t: 1 + t.index % 4)
    report = analyze(table, data={"weight": "w"})
    work_list = report.rank(table)
    assert work_list.set_index("id").w.sort_index().tolist() == table.w.tolist()
    assert (
        check_follow_up(report, table, work_list)["counts"]["acted"]
        == select_acted(table, work_list).w.sum()
    )


def test_sampled_outcomes_weighted(build_retention_report, simulate):
    report = build_retention_report(
        simulate(12_000).assign(w=1), SALES, data={"weight": "w", "unlabeled": "drop"}
    )
    population = simulate(12_000, seed=2)
    work_list = report.rank(population)
    sample = population[(population.y == 0) | (population.index % 4 == 0)]
    result = check_follow_up(report, sample.assign(w=1 + 3 * sample.y), work_list)
    gain_per_action = 100 * select_acted(population, work_list).y.mean() - 15
    assert not result["stale"]
    assert result["earned"]["total"] / result["counts"]["priced"] == pytest.approx(
        gain_per_action, rel=0.1
    )


@pytest.mark.parametrize("capacity", CAPACITIES[:2])
def test_aggregated_counts_match_individual_cases(build_retention_report, simulate, capacity):
    def make_cases(seed):
        return simulate(12_000, seed)[["p", "y", "part"]].round(2)

    tables = {"capacity": capacity} if capacity else {}
    report = build_retention_report(make_cases(0).assign(n=1), SALES, data={"count": "n"}, **tables)
    new_cases = make_cases(2)[["p", "y"]]
    summary = new_cases.value_counts().sort_index().rename("n").reset_index()
    actual, expected = check_follow_up(report, summary), check_follow_up(report, new_cases)
    assert actual["counts"]["acted"] == expected["counts"]["acted"]
    assert actual["earned"]["total"] == pytest.approx(expected["earned"]["total"], abs=500)
    assert (report.rank(summary).act == "yes").sum() == expected["counts"]["acted"]


def test_scorecard_earnings_match_probability_earnings(
    build_retention_report, simulate, simulate_prevention
):
    def convert_to_points(table):
        return table.assign(p=(900 - 1000 * table.p).round(1))

    new_cases, results = simulate(12_000, seed=2), []
    for transform, direction in ((pd.DataFrame, "higher"), (convert_to_points, "lower")):
        report = build_retention_report(transform(simulate(12_000)), data={"direction": direction})
        work_list = report.rank(transform(new_cases))
        outcomes = simulate_prevention(new_cases, work_list, 0.3)[0]
        results.append(
            [
                check_follow_up(report, outcomes, work_list),
                check_follow_up(report, transform(new_cases)),
            ]
        )
    for expected, scorecard in zip(*results, strict=True):
        assert not scorecard["stale"]
        assert scorecard["earned"]["total"] == pytest.approx(expected["earned"]["total"], rel=0.1)


@pytest.mark.parametrize("holdout", [None, 0.2])
def test_budget_and_fixed_cost_apply_per_period(build_retention_report, simulate, holdout):
    def make_months(count, seed):
        table = simulate(1000 * count, seed)
        days = [f"2026-{1 + row // 1000:02d}-{1 + row % 28:02d}" for row in table.index]
        return table.assign(day=days, fee=5 + table.index % 30)

    prices = {**SALES, "margin": "amount", "action_cost": "fee", "fixed_cost": 700}
    tables = {"volume": {"cases": 1000}, "capacity": {"budget": 3000}, "data": {"time": "day"}}
    report = build_retention_report(make_months(12, 0), prices, **tables)
    new_cases = make_months(3, 2)
    work_list = report.rank(new_cases, holdout=holdout)
    acted = select_acted(new_cases, work_list)
    assert acted.groupby(acted.day.str[:7]).fee.sum().between(2950, 3000).tolist() == [True] * 3
    result = check_follow_up(
        report, new_cases[["id"]].assign(y=new_cases.y * new_cases.id.isin(acted.id)), work_list
    )
    assert not result["stale"]
    assert result["counts"]["skipped"] == 0
    assert result["counts"]["unchosen"] == 0
    earned = acted.amount @ acted.y - acted.fee.sum() - 3 * 700
    assert result["earned"]["total"] == pytest.approx(earned)
    reported_gain = report.results["recommendation"]["savings"]["versus_nobody"]["per_period"][
        "total"
    ]
    assert result["page_one"] == pytest.approx(3 * reported_gain)
    if not holdout:
        assert check_follow_up(report, new_cases)["earned"]["total"] == pytest.approx(earned)


def test_concatenated_lists_count_as_separate_periods(build_retention_report, simulate):
    report = build_retention_report(prices={**SALES, "fixed_cost": 700}, volume={"cases": 2000})
    batches = simulate(2000, seed=2), simulate(1500, seed=3)
    new_cases, work_list = pd.concat(batches), pd.concat(map(report.rank, batches))
    result = check_follow_up(report, new_cases, work_list)
    acted = select_acted(new_cases, work_list)
    assert (result["counts"]["skipped"], result["counts"]["unchosen"]) == (0, 0)
    assert result["earned"]["total"] == 100 * acted.y.sum() - 15 * len(acted) - 2 * 700


def test_fixed_cost_warning_depends_on_batch_size(build_retention_report, simulate, caplog):
    report = build_retention_report(prices={**SALES, "fixed_cost": 10_000})
    for rows, warns in ((12_000, False), (200, True)):
        caplog.clear()
        report.rank(simulate(rows, seed=2))
        assert ("does not cover the fixed cost of $10,000" in caplog.text) == warns


@pytest.mark.parametrize("score", [{"score": "p"}, {"features": ["p", "amount"]}])
def test_cli_accepts_decision_built_from_dataframe(project, cli, simulate, score):
    table, new_cases = simulate(), simulate(seed=2)
    data = {"label": "y", "id": "id", **score}
    config = {"data": data, "prices": {"false_positive": 10, "false_negative": 50}}
    report = cutline.analyze(config, table)
    report.save("made", formats=[])
    new_cases.to_csv("new.csv", index=False)
    (project / "report.toml").unlink()
    if "features" in score:  # without model.npz, it is fitted again from this file
        keys = "".join(f"{key} = {value!r}\n" for key, value in data.items())
        prices = "[prices]\nfalse_positive = 10\nfalse_negative = 50\n"
        (project / "report.toml").write_text(f'[data]\npath = "scores.csv"\n{keys}{prices}')
    process = cli("rank", "new.csv", "--decision", "made/decision.json", "--to", "list.csv")
    assert process.status == 0, process.err
    assert pd.read_csv("list.csv").act.tolist() == report.rank(new_cases).act.tolist()
    assert cli("check", "made/decision.json", "new.csv").status == 0
    assert cli("check", "made/decision.json", "new.csv", "--list", "list.csv").status == 0
    simulate(seed=3).to_csv("scores.csv", index=False)
    (project / "made/model.npz").unlink(missing_ok=True)
    process = cli("rank", "new.csv", "--decision", "made/decision.json", "--to", "list.csv")
    assert ("scores.csv changed" in process.err) == ("features" in score)
