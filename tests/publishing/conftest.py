import shutil

import pytest

import cutline

CONFIG = """
[report]
title = "Campaña de año nuevo: ¿a quién llamamos primero en la próxima reunión de dirección?"
name = "campaign"
date = 2027-01-15

[data]
path = "scores.csv"
label = "y"
score = "p"

[prices]
false_positive = 10
false_negative = 50
"""


@pytest.fixture(scope="session")
def prebuilt_project(tmp_path_factory, simulate):
    directory = tmp_path_factory.mktemp("built")
    simulate().to_csv(directory / "scores.csv", index=False)
    (directory / "report.toml").write_text(CONFIG, encoding="utf-8")
    cutline.analyze(directory / "report.toml").save(directory / "output")
    return directory


@pytest.fixture
def built_project(prebuilt_project, tmp_path, monkeypatch):
    """The working directory, with a config, its table and a completed build."""
    directory = shutil.copytree(prebuilt_project, tmp_path / "project")
    monkeypatch.chdir(directory)
    return directory
