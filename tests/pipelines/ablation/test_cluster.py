import logging
import os
import signal
import socket
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.errors import CutlineError, InputError
from cutline.pipelines.ablation.measurer import FitInputs
from cutline.training import cluster as cluster_module
from cutline.training import workers
from cutline.training.resources import Resources

distributed = pytest.importorskip("distributed")

IDEAS = [{"id": "without", "drop": "each"}, {"id": "all", "interactions": "all"}]


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("killed", [0, 1, 2])
def test_cluster_results_match_local_after_worker_failure(
    analyze_ablation, client, fit_calls, clear_score_cache, monkeypatch, killed
):
    local = analyze_ablation(*IDEAS)
    clear_score_cache()
    fit_calls.clear()
    client.wait_for_workers(2)
    worker_pids = list(client.run(os.getpid).values())[:killed]

    @contextmanager
    def kill_workers_after_first_fit(description, total):
        def advance_progress():
            while worker_pids:
                os.kill(worker_pids.pop(), signal.SIGKILL)

        yield advance_progress

    monkeypatch.setattr(workers, "show_progress", kill_workers_after_first_fit)
    assert analyze_ablation(*IDEAS, resources=Resources(cluster=client.scheduler.address)) == local
    assert not fit_calls
    assert not worker_pids


def test_cluster_uplift_results_match_local(client, clear_score_cache, monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(800), "arm": rng.choice(["a", "b"], 800)})
    table["y"] = rng.random(800) < 0.2 + 0.6 * table.x * (table.arm == "a")
    config = {
        "data": {"label": "y"},
        "experiment": {"column": "arm", "treated": "a", "control": "b"},
        "prices": {"margin": 10, "action_cost": 3},
    }
    local = cutline.analyze(config, table).results
    clear_score_cache()
    monkeypatch.setattr("cutline.training.uplift.fit_uplift_fold", None)  # so no fit can run here
    assert cutline.analyze(config, table, cluster=client.scheduler.address).results == local


def test_default_model_fits_run_on_cluster(table, client, clear_score_cache, monkeypatch):
    config = {"data": {"label": "late"}, "prices": {"false_positive": 1, "false_negative": 3}}
    local = cutline.analyze(config, table, jobs=1).results
    clear_score_cache()
    client.wait_for_workers(2)
    monkeypatch.delattr(workers, "run_locally")
    assert cutline.analyze(config, table, cluster=client.scheduler.address).results == local


def test_worker_version_mismatch_rejected(analyze_ablation, client, monkeypatch):
    monkeypatch.setattr(cluster_module, "get_library_versions", lambda: {"scikit-learn": "0.1"})
    with pytest.raises(CutlineError, match="Workers need the same"):
        analyze_ablation(*IDEAS, resources=Resources(cluster=client.scheduler.address))


def test_unreachable_scheduler_raises_input_error(analyze_ablation, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            analyze_ablation(
                resources=Resources(cluster=f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}")
            )


def test_fit_inputs_not_serialized_per_task(analyze_ablation, client, monkeypatch):
    serializations = []
    monkeypatch.setattr(
        FitInputs, "__getstate__", lambda self: serializations.append(1) or vars(self), False
    )
    client.wait_for_workers(2)
    analyze_ablation(*IDEAS, resources=Resources(cluster=client.scheduler.address))
    assert 0 < len(serializations) <= 4  # for 36 fits; Dask also serialises it to tokenise
