import numpy as np
import openpyxl
import pandas as pd
import pytest

NO_FORMATS = ("--format", "")


def append_config(project, text):
    with (project / "report.toml").open("a") as config:
        config.write(text)


def test_list_sorted_and_limited_by_threshold_and_capacity(project, cli, read_json):
    append_config(project, "[capacity]\nlimit = 3\n[volume]\ncases = 5\n")
    cli(*NO_FORMATS)
    assert 0.1 < read_json(project / "output/decision.json")["threshold"] < 0.3
    (project / "new.csv").write_text("id,p\n007,0.4\nb,0.9\nc,0.05\nd,0.4\ne,0.7\n")
    process = cli("rank", "new.csv", "--to", "list.csv")
    assert "first 3 of 5" in process.out
    assert "equal scores" in process.out
    assert (project / "list.csv").read_text(encoding="utf-8-sig").splitlines() == [
        "rank,id,row,score,act", "1,b,2,0.9,yes", "2,e,5,0.7,yes",
        "3,007,1,0.4,yes", "4,d,4,0.4,no", "5,c,3,0.05,no",
    ]  # fmt: skip
    assert "first 4 of 5" in cli("rank", "new.csv", "--to", "list.csv", "--limit", "5").out


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["--set", "model.kind=random_forest", "--set", "model.params={n_estimators=15}"],
        ["--set", "prices.false_negative=amount / 4", "--set", "capacity.budget=1500"],
    ],
)
def test_actions_on_test_split_match_report(project, cli, read_json, settings):
    config = project / "report.toml"
    config.write_text(config.read_text().replace('score = "p"\n', ""))
    assert cli(*NO_FORMATS, *settings).status == 0
    table = pd.read_csv("scores.csv").query("part == 'test'")
    table.drop(columns=["y", "part"]).to_csv("new.csv", index=False)
    assert cli("rank", "new.csv", "--to", "list.xlsx", *settings).status == 0
    acted = (
        pd.read_excel("list.xlsx", engine="openpyxl").query("act == 'yes'").merge(table, on="id")
    )
    recommendation = read_json(project / "output/results.json")["recommendation"]
    assert len(acted) == recommendation["flagged"]
    assert acted["y"].sum() == recommendation["true_positives"]
    assert np.all(
        np.diff(acted["expected_value" if recommendation["ranking"] != "score" else "score"]) <= 0
    )


def test_formula_ids_escaped(project, cli):
    cli(*NO_FORMATS, "--set", "data.id=id")
    ids = ["=1+1", "+1", "-2", "@SUM(A1)", "<r>x</r>"]
    pd.DataFrame({"id": ids, "p": [0.9, 0.8, 0.7, 0.6, 0.5]}).to_csv("new.csv", index=False)
    for file in ("list.csv", "list.xlsx"):
        assert cli("rank", "new.csv", "--to", file, "--set", "data.id=id").status == 0
    assert list(pd.read_csv("list.csv")["id"]) == [*(f"'{text}" for text in ids[:4]), ids[4]]
    cells = openpyxl.load_workbook("list.xlsx").active["B"][1:]
    assert [(cell.value.strip(), cell.data_type) for cell in cells] == [(text, "s") for text in ids]


def test_changed_config_or_training_data_rejected(project, cli):
    cli(*NO_FORMATS)
    (project / "new.csv").write_text("id,p\na,0.4\n")
    assert cli("rank", "new.csv", "--to", "list.csv", "--set", "report.title=Other").status == 0
    (project / "list.csv").unlink()
    process = cli("rank", "new.csv", "--to", "list.csv", "--set", "prices.false_positive=11")
    assert (process.status, "prices.false_positive" in process.err) == (2, True)
    assert cli("rank", "new.csv", "--to", "new.csv").status == 2
    config = project / "report.toml"
    config.write_text(config.read_text().replace('score = "p"\n', ""))
    cli(*NO_FORMATS)
    pd.read_csv("scores.csv")[1:].to_csv("scores.csv", index=False)
    assert cli("rank", "scores.csv", "--to", "list.csv").status == 0
    (project / "list.csv").unlink()
    (project / "output/model.npz").unlink()
    process = cli("rank", "scores.csv", "--to", "list.csv")
    assert (process.status, "scores.csv changed" in process.err) == (2, True)
    assert not (project / "list.csv").exists()


def test_external_scores_use_saved_settings_without_config(project, cli):
    cli(*NO_FORMATS, "--set", "report.language=es", "--set", "prices.false_negative=amount / 4")
    (project / "report.toml").unlink()
    (project / "scores.csv").unlink()
    (project / "new.csv").write_text("id,p,amount\na,0.5,1\nb,0.3,900\n")
    assert "hay que atender 1 de 2 casos" in cli("rank", "new.csv", "--to", "list.csv").out
    assert (project / "list.csv").read_text().splitlines()[1].startswith("1;b;")
    assert "la decisión sigue en pie" in cli("check", "output/decision.json", "new.csv").out


@pytest.mark.parametrize(
    ("trained", "change", "message"),
    [
        (False, {"p": lambda t: t["p"] * 100}, "outside 0 to 1"),
        (True, {"amount": None}, "blank in every row"),
        (True, {"city": "Elsewhere"}, "none of the categories"),
    ],
)
def test_out_of_domain_cases_rejected(project, cli, simulate, trained, change, message):
    config = project / "report.toml"
    config.write_text(config.read_text().replace('score = "p"\n' * trained, ""))
    cli(*NO_FORMATS)
    simulate(200, seed=4).assign(**change).to_csv("new.csv", index=False)
    process = cli("rank", "new.csv", "--to", "list.csv")
    assert process.status == 2
    assert message in process.err
    assert not (project / "list.csv").exists()
