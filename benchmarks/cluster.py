"""Overhead of a Dask cluster on ablation studies of increasing size.

    python benchmarks/cluster.py [--workers N] [--address tcp://HOST:8786] [--sizes 4]

Without --address, it starts a loopback cluster with one worker per core, so the difference between
the last two columns is the overhead that additional machines must recover. Each study drops each
of a simulated table's eight columns in turn.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

lazy from distributed import LocalCluster

import cutline

WORKLOADS = [
    (2_000, "logistic"),
    (100_000, "logistic"),
    (20_000, "gradient_boosting"),
    (200_000, "gradient_boosting"),
]


def simulate_table(row_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    numbers, levels = rng.normal(size=(6, row_count)), rng.integers(0, 8, (2, row_count))
    log_odds = np.linspace(0, 0.6, 6) @ numbers + numbers[0] * numbers[1] / 2 - levels[0] / 4
    names = np.array(list("abcdefgh"))
    return pd.DataFrame(
        {
            **{f"number_{index}": values for index, values in enumerate(numbers)},
            **{f"category_{index}": names[codes] for index, codes in enumerate(levels)},
            "outcome": (rng.random(row_count) < 1 / (1 + np.exp(-log_odds))).astype(int),
        }
    )


def time_ablation(table: pd.DataFrame, kind: str, **analyze_options: Any) -> tuple[float, Any]:
    config = {
        "data": {"label": "outcome"},
        "model": {"kind": kind},
        "ablation": {"ideas": [{"id": "without", "drop": "each"}]},
    }
    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ["CUTLINE_CACHE"] = cache_directory  # cold cache
        started = time.perf_counter()
        results = cutline.analyze(config, table, **analyze_options).results
        return time.perf_counter() - started, results["ablation"]


@contextmanager
def open_scheduler(address: str | None, worker_count: int) -> Iterator[str]:
    if address:
        yield address
        return
    with LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster.scheduler_address


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="a running scheduler")
    parser.add_argument("--workers", type=int, default=cpu_count())
    parser.add_argument("--sizes", type=int, default=len(WORKLOADS), help="run the first N studies")
    options = parser.parse_args()
    with open_scheduler(options.address, options.workers) as address:
        # Warm up the imports, locally and on the workers.
        time_ablation(simulate_table(500), "logistic", cluster=address)
        print(f"225 fits each, in seconds\n{'rows':>9}  {'model':18}{'here':>8}{'cluster':>9}")
        for row_count, kind in WORKLOADS[: options.sizes]:
            table = simulate_table(row_count)
            (local_seconds, expected), (cluster_seconds, actual) = (
                time_ablation(table, kind, cluster=cluster) for cluster in (None, address)
            )
            if actual != expected:
                sys.exit("The cluster's results differ from this machine's.")
            print(
                f"{row_count:>9,}  {kind:18}{local_seconds:>8.1f}{cluster_seconds:>9.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
