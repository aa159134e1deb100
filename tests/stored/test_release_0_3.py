"""Files written by release 0.3 from simulated data load completely and give the same results.

The directory of each NAME.toml has its decision, any saved model, and its work list for new.csv.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from cutline.schemas.findings import parse_results

RELEASE_DIRECTORY = Path(__file__).parent / "release-0.3"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE_DIRECTORY, tmp_path / "stored"))


@pytest.mark.parametrize("name", ["backtest", "rule", "actions", "arms", "amounts"])
def test_stored_decision_gives_same_work_list_and_holdout(name, cli):
    cases = "amounts.new.csv" if name == "amounts" else "new.csv"
    options = ["--config", f"{name}.toml", "--out", name, "--holdout", "20%"]
    reasons = ["--reasons", 2] if name == "backtest" else []
    process = cli("rank", cases, "--to", "list.csv", *options, *reasons)
    assert process.status == 0, process.err
    pd.testing.assert_frame_equal(pd.read_csv("list.csv"), pd.read_csv(f"{name}/list.csv"))


@pytest.mark.parametrize("name", ["backtest", "rule", "actions"])
def test_stored_work_list_gives_same_earned_total(name, cli, read_json):
    inputs = [f"{name}/decision.json", "outcomes.csv", "--list", f"{name}/list.csv"]
    options = ["--config", f"{name}.toml", "--report", "after", "--format", "html"]
    process = cli("check", *inputs, *options)
    assert process.status in (0, 3), process.err
    actual, expected = (
        read_json(Path(path))["follow_up"]
        for path in ("after/results.json", f"{name}/follow-up.json")
    )
    assert expected["counts"].items() <= actual["counts"].items()
    assert actual["earned"]["total"] == pytest.approx(expected["earned"]["total"])


def test_stored_results_load_with_backtest(read_json):
    path = Path("backtest/results.json")
    periods = parse_results(path.read_bytes()).decision.backtest.periods
    expected = [period["net_gain"] for period in read_json(path)["backtest"]["periods"]]
    assert [period.net_gain for period in periods] == expected


def test_publish_keeps_stored_editions(cli, read_json):
    options = ["--config", "backtest.toml", "--set", "prices.margin=70"]
    assert cli(*options, "--format", "html").status == 0
    assert cli("publish", "--site", "site", *options).status == 0
    entries = {each["path"]: each for each in read_json(Path("site/cutline-site.json"))["editions"]}
    stored_entries = read_json(RELEASE_DIRECTORY / "site/cutline-site.json")["editions"]
    assert len(entries) == len(stored_entries) + 1
    for entry in stored_entries:
        assert entry.items() <= entries[entry["path"]].items()
        page = Path("site", entry["path"], "index.html")
        assert page.read_bytes() == (RELEASE_DIRECTORY / page).read_bytes()
