"""`check` on work lists that were edited and saved again."""

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.renderers.work_list import render_csv, render_xlsx


@pytest.fixture
def follow_up_inputs(analyze, simulate):
    report, cases = analyze(data={"id": "id"}), simulate(seed=2)
    cases["id"] = ["=1+1", "-2", "@x", *(f"{number:05d}" for number in range(3, 2000))]
    cases.loc[:2, "p"] = 0.9
    return report, report.rank(cases), cases[["id", "y"]]


def check_follow_up(report, outcomes, work_list):
    return get_figures(report.check(outcomes, work_list))


def get_figures(report):
    """Return the follow-up without `periods`, which repeats it under the list's file name."""
    return report.results["follow_up"] | {"periods": None}


@pytest.mark.parametrize("language", ["en", "es"])
@pytest.mark.parametrize("write", [render_csv, render_xlsx])
def test_list_round_trip_in_each_format_and_language(
    analyze, simulate, follow_up_inputs, tmp_path, language, write
):
    report, work_list, outcomes = follow_up_inputs
    other = analyze(data={"id": "id"}, report={"language": language})
    cases = simulate(seed=2).assign(id=outcomes.id)
    cases.loc[:2, "p"] = 0.9
    (tmp_path / "list").write_bytes(
        write(other.rank(cases), Translator.from_findings(other.findings, None))
    )
    assert check_follow_up(report, outcomes, tmp_path / "list") == check_follow_up(
        report, outcomes, work_list
    )


def test_resaved_shuffled_list_gives_same_earnings(follow_up_inputs, tmp_path):
    report, work_list, outcomes = follow_up_inputs
    edited = work_list.assign(
        id=work_list.id.str.lstrip("0"), act=work_list.act.str.upper(), notes="ok; ñ"
    )
    edited = edited.sample(frac=1, random_state=0)[["notes", "act", "score", "row", "rank", "id"]]
    edited.to_csv(tmp_path / "list.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    actual = check_follow_up(report, outcomes, tmp_path / "list.csv")
    expected = check_follow_up(report, outcomes, work_list)
    assert actual["counts"] == expected["counts"]
    assert actual["earned"]["total"] == expected["earned"]["total"]


def test_title_footer_and_extra_sheet_ignored(follow_up_inputs, tmp_path):
    report, work_list, outcomes = follow_up_inputs
    with pd.ExcelWriter(tmp_path / "list.xlsx", engine="xlsxwriter") as book:
        book.book.strings_to_formulas = False
        pd.DataFrame({"notes": ["Call before noon"]}).to_excel(book, sheet_name="Read me")
        work_list.assign(notes="busy").to_excel(book, sheet_name="Calls", startrow=2, index=False)
        book.sheets["Calls"].write(0, 0, "Calls for March")
        book.sheets["Calls"].write(len(work_list) + 4, 0, "Total: see Ana")
    follow_up = report.check(outcomes, tmp_path / "list.xlsx")
    assert get_figures(follow_up) == check_follow_up(report, outcomes, work_list)
    assert "list_footer" in {check["code"] for check in follow_up.results["checks"]}


def test_filtered_list_raises_no_score_drift_alert(follow_up_inputs):
    report, work_list, outcomes = follow_up_inputs
    assert not report.check(outcomes, work_list[work_list.act == "yes"]).stale


@pytest.mark.parametrize("source", ["act", "done", "done beside the outcomes"])
def test_skipped_cases_counted_and_not_charged(follow_up_inputs, source):
    report, work_list, outcomes = follow_up_inputs
    skipped = (work_list.index % 10 == 3) & (work_list.index < 500)
    done = (work_list.act == "yes") & ~skipped
    if source == "done beside the outcomes":
        outcomes = outcomes.assign(done=np.where(outcomes.id.isin(work_list.id[done]), "yes", ""))
    else:
        work_list = work_list.assign(**{source: np.where(done, "yes", "no")})
    actual = check_follow_up(report, outcomes, work_list)
    hits = outcomes.y[outcomes.id.isin(work_list.id[done])].sum()
    assert actual["counts"]["skipped"] == 50
    assert actual["earned"]["total"] == 50 * hits - 10 * (done.sum() - hits)


def test_missing_unmatched_and_conflicting_outcomes_counted(follow_up_inputs):
    report, work_list, outcomes = follow_up_inputs
    conflicting = outcomes[outcomes.id == work_list.id[40]].assign(y=lambda table: 1 - table.y)
    unmatched = pd.DataFrame({"id": ["x1", "x2", "x3"], "y": 1})
    outcomes = pd.concat([outcomes[~outcomes.id.isin(work_list.id[:30])], conflicting, unmatched])
    follow_up = report.check(outcomes, work_list)
    counts = follow_up.results["follow_up"]["counts"]
    assert (counts["unknown"], counts["unresolved"], counts["unmatched"]) == (31, 31, 3)
    assert counts["priced"] == counts["acted"]
    assert "No outcome is known for 31 cases" in " ".join(follow_up.findings.summary.caveats)


def test_missing_or_duplicate_ids_joined_by_row_number(analyze, simulate):
    report, cases = analyze(), simulate(seed=2)
    expected = check_follow_up(report, cases, report.rank(cases))["earned"]["total"]
    for table in (cases.drop(columns="id"), cases.assign(id=cases.index // 2)):
        work_list = report.rank(table)
        filled = work_list.assign(y=cases.y.to_numpy()[work_list.row - 1])
        assert check_follow_up(report, filled, work_list)["earned"]["total"] == expected
        with pytest.raises(cutline.InputError, match='copy the list\'s column "row"'):
            report.check(table[::-1], work_list)
    assert check_follow_up(report, table, work_list)["earned"]["total"] == expected


def test_invalid_list_or_outcomes_error_names_cause(follow_up_inputs):
    report, work_list, outcomes = follow_up_inputs
    inputs_by_message = {
        "neither yes nor no": (
            outcomes,
            work_list.assign(act=work_list.act.mask(work_list.index == 4, "busy")),
        ),
        'neither "treated" nor "control"': (outcomes, work_list.assign(holdout="no", arm="called")),
        "not a work list": (outcomes, outcomes),
        "No case of": (outcomes.assign(id="z" + outcomes.id), work_list),
        'no column "y"': (outcomes.rename(columns={"y": "sold"}), work_list),
    }
    for message, tables in inputs_by_message.items():
        with pytest.raises(cutline.InputError, match=message):
            report.check(*tables)
