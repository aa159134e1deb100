"""The code fingerprint of the score cache and cluster workers covers all scoring code."""

import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cutline.analysis.estimators.fitting import fit_fold

import cutline
from cutline.config.load import load_settings
from cutline.io.load import load_dataset
from cutline.publishing.registry import Registry
from cutline.training.classification import train_classifier
from cutline.training.fingerprints import list_scoring_files
from cutline.training.resources import Resources
from cutline.training.splits import assign_splits

ROOT = Path(cutline.__file__).parents[1]
IDEAS = [
    {"id": "A", "derived": {"load": "distance * traffic"}},
    {"id": "B", "interactions": [["vehicle", "traffic"]]},
]


@pytest.mark.parametrize("metric", ["roc_auc", "cost", "capacity_hits"])
def test_fingerprint_covers_all_executed_files(analyze_ablation, table, metric):
    economics = {"prices": {"false_positive": 1, "false_negative": 4}, "capacity": {"share": 0.2}}
    settings = load_settings({"data": {"label": "late"}, **economics})
    dataset, calls, previous_profiler = load_dataset(settings, table), set(), sys.getprofile()
    sys.setprofile(
        lambda frame, *event: calls.add((frame.f_code.co_filename, frame.f_code.co_name))
    )
    try:
        train_classifier(settings, dataset, assign_splits(settings, dataset)[0], Resources(jobs=1))
        analyze_ablation(*IDEAS, ablation={"metric": metric}, **economics)
    finally:
        sys.setprofile(previous_profiler)
    executed_files = {
        Path(file)
        for file, _ in calls
        if any(Path(file).is_relative_to(ROOT / directory) for directory in ("cutline", "analysis"))
    }
    assert Path(inspect.getfile(fit_fold)) in executed_files
    registry_file = Path(inspect.getfile(Registry))  # storage only
    assert executed_files - list_scoring_files() == {registry_file}


def test_fingerprint_depends_on_content_not_path(tmp_path):
    for directory in ("cutline", "analysis"):
        shutil.copytree(
            ROOT / directory, tmp_path / directory, ignore=shutil.ignore_patterns("*.pyc")
        )

    def compute_fingerprint(file, text):
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(text)
        script = (
            "from cutline.training import fingerprints\n"
            "print(fingerprints.fingerprint_cutline_source())"
        )
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        key = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
        (tmp_path / file).unlink()
        return key

    first = compute_fingerprint("analysis/estimators/depth.py", "DEPTH = 1")
    assert compute_fingerprint("cutline/new/package/depth.py", "DEPTH = 1") == first
    assert compute_fingerprint("cutline/new/package/depth.py", "DEPTH = 2") != first
    renderer = "cutline/reporting/renderers/new.py"
    assert compute_fingerprint(renderer, "A = 1") == compute_fingerprint(renderer, "A = 2")
