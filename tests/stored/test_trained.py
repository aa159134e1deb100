"""A stored decision with a trained model reproduces its stored work list."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from cutline.analysis.estimators import fitting

STORED_DIRECTORY = Path(__file__).parent / "trained-1"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED_DIRECTORY, tmp_path / "stored"))


@pytest.fixture(params=["plain", "valued"])
def name(request):
    return request.param


def test_model_with_time_feature_requires_rebuild(cli):
    rank = ["rank", "new.csv", "--to", "list.csv", "--config", "dated.toml"]
    process = cli(*rank, "--decision", "dated.decision.json")
    assert process.status == 2
    assert "Build again" in process.err
    assert not Path("list.csv").exists()
    assert cli("--config", "dated.toml", "--format", "html").status == 0
    assert cli(*rank).status == 0


def test_stored_model_gives_same_work_list(name, cli):
    options = ["--config", f"{name}.toml", "--decision", f"{name}.decision.json"]
    process = cli("rank", "new.csv", "--to", "list.csv", *options)
    assert process.status == 0, process.err
    actual, expected = (
        pd.read_csv(file, index_col="row") for file in ("list.csv", f"{name}.list.csv")
    )
    assert list(actual.index[actual.act == "yes"]) == list(expected.index[expected.act == "yes"])
    columns = ["subscriber", "score", "act"]
    pd.testing.assert_frame_equal(
        actual[columns].sort_index(), expected[columns].sort_index(), atol=5e-5
    )
    if "expected_value" in expected:  # from the 57 points of calibration that format 1 saved
        assert (actual.expected_value - expected.expected_value).abs().median() < 0.1


def test_irreproducible_model_rejected(name, cli, monkeypatch):
    compute_response = fitting.compute_response
    monkeypatch.setattr(
        fitting, "compute_response", lambda *arguments: compute_response(*arguments) ** 1.1
    )
    options = ["--config", f"{name}.toml", "--decision", f"{name}.decision.json", "--jobs", 1]
    process = cli("rank", "new.csv", "--to", "list.csv", *options)
    assert process.status == 2
    assert "Build again" in process.err
    assert not Path("list.csv").exists()


def test_check_passes_on_training_data(name, cli):
    process = cli("check", f"{name}.decision.json", "past.csv", "--config", f"{name}.toml")
    assert process.status == 0, process.out + process.err
