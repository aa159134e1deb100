"""Stored files of each released format load completely."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from cutline.publishing.registry import read_records


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def stored_directory(request, tmp_path, monkeypatch):
    directory = shutil.copytree(request.param, tmp_path / "stored")
    monkeypatch.chdir(directory)
    return directory


def test_stored_decision_supports_check_and_rank(stored_directory, cli, read_json):
    decision = read_json(stored_directory / "decision.json")
    process = cli("check", "decision.json", "churn.csv", "--set", "prices.false_positive=40")
    assert (process.status, process.out.count("false_positive from 25 to 40")) == (3, 1)
    assert "The base rate shows no clear move" in process.out
    arguments = ["churn.csv", "--to", "list.csv", "--decision", "decision.json", "--limit", 600]
    assert cli("rank", *arguments).status == 0
    work_list = pd.read_csv("list.csv")
    assert list(work_list["act"] == "yes") == list(work_list["score"] >= decision["threshold"])


def test_registry_preserves_records_and_first_estimate(stored_directory, cli, read_json):
    registry, config = stored_directory / "report.registry.jsonl", stored_directory / "report.toml"
    before = registry.read_bytes()
    assert len(read_records(registry)) == len(before.splitlines())
    config.write_text(config.read_text().replace("expected_gain = 0.01", "expected_gain = 0.5"))
    assert cli("--format", "html").status == 0
    [idea] = read_json(stored_directory / "output/results.json")["ablation"]["registry"]
    assert (idea["first_estimate"], idea["estimate_edited"]) == (0.01, True)
    assert registry.read_bytes().startswith(before)


def test_publish_preserves_stored_manifest_entries(stored_directory, cli, read_json):
    (stored_directory / "site").mkdir()
    manifest = shutil.copy(stored_directory / "cutline-site.json", stored_directory / "site")
    [first] = json.loads(Path(manifest).read_bytes())["editions"]
    assert (
        cli(
            "--format",
            "html",
            "--set",
            "report.date=2027-02-01",
            "--set",
            "prices.false_positive=30",
        ).status
        == 0
    )
    assert cli("publish", "--site", "site").status == 0
    assert first.items() <= read_json(Path(manifest))["editions"][0].items()
    assert first["headline"] in (stored_directory / "site/index.html").read_text(encoding="utf-8")
    assert "up from $25" in (stored_directory / "site/retention/index.html").read_text(
        encoding="utf-8"
    )
