"""A config of release 0.2 that names its split gives the figures of that release."""

import shutil
from pathlib import Path

import pytest


def test_named_split_reproduces_stored_results(cli, read_json, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "release-0.2", tmp_path / "stored"))
    process = cli("--format", "html", "--set", "split.test_share=0.5")
    assert process.status == 0, process.err
    actual, expected = map(read_json, map(Path, ["output/results.json", "report.results.json"]))
    assert actual["data"]["test"] == expected["data"]["test"]
    assert actual["model"]["roc_auc"] == pytest.approx(expected["model"]["roc_auc"])
    assert actual["summary"]["headline"] == expected["summary"]["headline"]
