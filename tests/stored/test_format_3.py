"""Decisions of format 3, with a saved model and several actions, or with a rule as the plan."""

from pathlib import Path

import pandas as pd
import pytest

STORED_DIRECTORY = Path(__file__).parent


@pytest.mark.parametrize("name", ["actions", "rule"])
def test_stored_decision_ranks_without_config(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    directory, cases = (
        STORED_DIRECTORY / "decisions-3" / name,
        STORED_DIRECTORY / "release-0.2/new.csv",
    )
    process = cli("rank", cases, "--to", "list.csv", "--decision", directory / "decision.json")
    assert process.status == 0, process.err
    pd.testing.assert_frame_equal(pd.read_csv("list.csv"), pd.read_csv(directory / "list.csv"))
