"""Files written by release 0.2 from simulated data load completely and give the same results.

Each NAME.toml has its decision, its work list for new.csv (exactly one period) and, in
NAME.follow-up.json, the results.json of `check --report`. report.toml is the output of `init`.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from cutline.publishing.registry import read_records
from cutline.schemas.findings import parse_results

RELEASE_DIRECTORY = Path(__file__).parent / "release-0.2"
CONFIG_NAMES = ["dated", "holdout", "spanish", "auto", "logistic", "experiment", "desk"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE_DIRECTORY, tmp_path / "stored"))


def find_work_list(name):
    [path] = Path().glob(f"{name}.list.*")
    return path


def read_work_list(path, name):
    if path.suffix == ".xlsx":
        return pd.read_excel(path, engine="openpyxl")
    return pd.read_csv(path, **({"sep": ";", "decimal": ","} if name == "spanish" else {}))


@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_stored_decision_gives_same_work_list(name, cli):
    stored_path = find_work_list(name)
    new_path = stored_path.with_stem("list")
    options = ["--config", f"{name}.toml", "--decision", f"{name}.decision.json", "--jobs", 1]
    holdout = ["--holdout", "30%"] if name == "holdout" else []
    process = cli("rank", "new.csv", "--to", new_path, *options, *holdout)
    assert process.status == 0, process.err
    expected = read_work_list(stored_path, name)
    actual = read_work_list(new_path, name)[expected.columns]
    # Release 0.2 drew another holdout for each list, and did not round.
    columns = expected.columns.difference(["act", "holdout", "arm"] if holdout else [])
    for column in columns:
        tolerance = 5.1e-3 if column == "expected_value" else 5.1e-5
        pd.testing.assert_series_equal(actual[column], expected[column], atol=tolerance)


@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_stored_work_list_gives_same_earned_total(name, cli, read_json):
    outcomes = "holdout.outcomes.csv" if name == "holdout" else "outcomes.csv"
    inputs = [f"{name}.decision.json", outcomes, "--list", find_work_list(name)]
    options = ["--config", f"{name}.toml", "--report", "after", "--format", "html", "--jobs", 1]
    process = cli("check", *inputs, *options)
    assert process.status in (0, 3), process.err  # 3 after the stored review date
    actual = read_json(Path("after/results.json"))["follow_up"]
    expected = read_json(Path(f"{name}.follow-up.json"))["follow_up"]
    assert actual["measured_by"] == expected["measured_by"]
    assert expected["counts"].items() <= actual["counts"].items()
    if name == "experiment":  # its list has no holdout, so the effect is not measurable
        assert actual["earned"] is None
    else:
        assert actual["earned"]["total"] == pytest.approx(expected["earned"]["total"])


def test_config_written_by_init_gives_same_policy(cli, read_json):
    process = cli("--format", "html")
    assert process.status == 0, process.err
    actual, expected = map(read_json, map(Path, ["output/results.json", "report.results.json"]))
    assert actual["data"]["rows"] == expected["data"]["rows"]
    assert actual["summary"]["headline"] == expected["summary"]["headline"]


@pytest.mark.parametrize("file_name", ["report.results.json", "holdout.follow-up.json"])
def test_stored_results_load(file_name):
    content = Path(file_name).read_bytes()
    expected_digest = json.loads(content)["provenance"]["config_sha256"]
    assert parse_results(content).provenance.config_sha256 == expected_digest


def test_registry_keeps_all_records_and_first_estimate(cli, read_json):
    registry, config = Path("ablation.registry.jsonl"), Path("ablation.toml")
    stored_content = registry.read_bytes()
    assert len(read_records(registry)) == len(stored_content.splitlines())
    config.write_text(config.read_text().replace("expected_gain = 0.01", "expected_gain = 0.5"))
    assert cli("--config", config, "--format", "html", "--jobs", 1).status == 0
    [idea] = read_json(Path("output/results.json"))["ablation"]["registry"]
    assert (idea["first_estimate"], idea["estimate_edited"]) == (0.01, True)
    assert registry.read_bytes().startswith(stored_content)


@pytest.mark.parametrize("name", ["clarify", "dated"])
def test_publish_keeps_follow_up_editions(name, cli, read_json):
    """The follow-up edition of clarify.toml has advice="clarify"."""
    options = ["--config", "dated.toml", "--set", f"report.name={name}"]
    assert cli(*options, "--format", "html").status == 0
    assert cli("publish", "--site", "site", *options).status == 0
    stored_site = RELEASE_DIRECTORY / "site"
    entries = {e["path"]: e for e in read_json(Path("site/cutline-site.json"))["editions"]}
    stored_entries = read_json(stored_site / "cutline-site.json")["editions"]
    assert len(entries) == len(stored_entries) + 1
    for entry in stored_entries:
        assert entry.items() <= entries[entry["path"]].items()
        page = f"{entry['path']}/index.html"
        assert Path("site", page).read_bytes() == (stored_site / page).read_bytes()
        assert page in Path("site/index.html").read_text(encoding="utf-8")
        history = Path("site", entry["name"], "index.html").read_text(encoding="utf-8")
        assert page.partition("/")[2] in history
        assert entry["kind"] != "follow_up" or entry["headline"] in history
