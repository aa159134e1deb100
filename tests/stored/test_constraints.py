"""A format 2 decision with manual review or a budget reproduces its stored work list."""

from pathlib import Path

import pandas as pd
import pytest

STORED_DIRECTORY = Path(__file__).parent / "rules-2"


@pytest.mark.parametrize("name", ["banded", "budget"])
def test_stored_constraints_give_same_work_list(name, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decision = STORED_DIRECTORY / f"{name}.decision.json"
    process = cli("rank", STORED_DIRECTORY / "new.csv", "--to", "list.csv", "--decision", decision)
    assert process.status == 0, process.err
    pd.testing.assert_frame_equal(
        pd.read_csv("list.csv"), pd.read_csv(STORED_DIRECTORY / f"{name}.list.csv"), atol=5.1e-3
    )
