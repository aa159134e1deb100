import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cutline
from cutline.config.load import load_settings
from cutline.pipelines.analyze import analyze
from cutline.training import classification, fingerprints, score_cache
from cutline.training.resources import Resources

REBUILD_SCRIPT = """
import sys
from cutline.config.load import load_settings
from cutline.pipelines.analyze import analyze
from cutline.training.resources import Resources

analyze(load_settings(sys.argv[1], sys.argv[2:]), resources=Resources(jobs=1, use_disk_cache=True))
print("sklearn" in sys.modules)
"""
CONFIG = """
data = { path = "sales.csv", label = "bought" }
prices = { false_positive = 10, false_negative = 50 }
ablation = { metric = "cost", seeds = [0], folds = 2, ideas = [{ id = "A", params = { C = 0.1 } }] }
"""


def list_cache_entries():
    return list(score_cache.get_cache_directory().glob("*"))


def test_price_or_title_change_does_not_import_sklearn(table, tmp_path):
    table.to_csv(tmp_path / "sales.csv", index=False)
    (config := tmp_path / "report.toml").write_text(CONFIG)
    analyze(load_settings(config), resources=Resources(jobs=1, use_disk_cache=True))
    command = [
        sys.executable,
        "-c",
        REBUILD_SCRIPT,
        config,
        "prices.false_positive=20",
        "report.title=New",
    ]
    root = Path(cutline.__file__).parents[1]
    assert subprocess.run(command, cwd=root, capture_output=True, text=True).stdout == "False\n"


def test_memory_cache_used_when_disk_cache_disabled(table, prepare_training, fit_calls):
    first = prepare_training(table).train()
    again = prepare_training(table, prices={"false_positive": 1, "false_negative": 2}).train()
    assert len(fit_calls) == 6
    assert again.scores.tobytes() == first.scores.tobytes()
    assert not list_cache_entries()


@pytest.mark.parametrize(
    "change",
    [
        lambda table: (table.assign(units=table.units.mask(table.index == 7, 20)), {}),
        lambda table: (
            table.assign(bought=table.bought.mask(table.index == 7, 1 - table.bought)),
            {},
        ),
        lambda table: (table, {"data": {"drop": ["city"]}}),
        lambda table: (table, {"model": {"params": {"C": 2}}}),
        lambda table: (table, {"split": {"seed": 1}}),
        lambda table: (table, {"split": {"folds": 4}}),
    ],
)
def test_changed_training_input_invalidates_cache(table, prepare_training, fit_calls, change):
    prepare_training(table).train(use_disk_cache=True)
    table, sections = change(table)
    prepare_training(table, **sections).train(use_disk_cache=True)
    assert len(fit_calls) > 6


@pytest.mark.parametrize("name", ["get_library_versions", "fingerprint_cutline_source"])
def test_version_change_invalidates_cache(table, prepare_training, fit_calls, monkeypatch, name):
    prepare_training(table).train()
    monkeypatch.setattr(classification, name, lambda: "other")
    prepare_training(table).train()
    assert len(fit_calls) == 12


def test_module_fingerprint_includes_imported_source(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_model.py").write_text("import os, sklearn\nfrom own_helper import DEPTH")

    def compute_fingerprint(helper):
        (tmp_path / "own_helper.py").write_text(helper)
        monkeypatch.setattr(fingerprints, "INITIAL_SOURCE_DIGESTS", {})
        return fingerprints.fingerprint_module("own_model")

    assert (
        compute_fingerprint("DEPTH = 1")
        == compute_fingerprint("DEPTH = 1")
        != compute_fingerprint("DEPTH = 2")
    )
    # After an edit at run time the loaded class may be stale, so fingerprints must never repeat.
    (tmp_path / "own_helper.py").write_text("DEPTH = 3")
    assert fingerprints.fingerprint_module("own_model") != fingerprints.fingerprint_module(
        "own_model"
    )


@pytest.mark.parametrize(
    "corrupt", [lambda b: b"", lambda b: b[:-40], lambda b: b[:900] + bytes(8) + b[908:]]
)
def test_corrupt_entry_is_cache_miss(table, prepare_training, fit_calls, corrupt):
    first = prepare_training(table).train(use_disk_cache=True)
    for file in list_cache_entries():
        file.write_bytes(corrupt(file.read_bytes()))
    assert (
        prepare_training(table).train(use_disk_cache=True).scores.tobytes()
        == first.scores.tobytes()
    )
    assert len(fit_calls) == 12


def test_unwritable_cache_does_not_fail_training(table, prepare_training, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CUTLINE_CACHE", str(tmp_path / "file" / "cache"))
    assert np.isfinite(prepare_training(table).train(use_disk_cache=True).scores).all()


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_disk_cache_private_and_size_bounded(monkeypatch, tmp_path):
    monkeypatch.setenv("CUTLINE_CACHE", str(directory := tmp_path / "cache"))
    monkeypatch.setattr(score_cache, "MAX_DISK_BYTES", 20_000)
    for age, key in enumerate("abc"):
        score_cache.store_arrays(key, {"scores": np.zeros(1000)}, Resources(use_disk_cache=True))
        os.utime(directory / f"{key}.scores", (age, age))
    assert sorted(file.stem for file in list_cache_entries()) == ["b", "c"]
    assert not any(path.stat().st_mode & 0o077 for path in (directory, *list_cache_entries()))
