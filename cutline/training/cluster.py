"""Task execution on a Dask cluster through joblib."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

lazy from distributed import Client, KilledWorker
lazy from joblib import parallel_config

from cutline.errors import CutlineError, InputError
from cutline.localization import get_text

from .fingerprints import fingerprint_cutline_source, get_library_versions

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 60
MAX_CONSECUTIVE_FAILURES = 3


def run_on_cluster(
    run_tasks: Callable[[Sequence[Any]], Iterator[Any]],
    shared: Any,
    tasks: Sequence[Any],
    address: str,
) -> Generator[Any]:
    """Yield the result of each of `tasks`, scattering `shared` once. Dask retries a dead worker's
    tasks. If every replica of `shared` is lost, scatter it again and resume.
    """
    with connect_to_scheduler(address) as client:
        completed_count = failure_count = 0
        while completed_count < len(tasks):
            validate_workers(client, address)
            try:
                with parallel_config(backend="dask", client=client, scatter=[shared]):
                    for result in run_tasks(tasks[completed_count:]):
                        completed_count, failure_count = completed_count + 1, 0
                        yield result
            except (CancelledError, KilledWorker, OSError) as error:
                failure_count += 1
                if failure_count == MAX_CONSECUTIVE_FAILURES or client.status != "running":
                    raise CutlineError(
                        t"Tasks failed on the cluster at {address} ({type(error).__name__}). "
                        t"Completed ideas are saved: run the build again to resume."
                    ) from None


def connect_to_scheduler(address: str) -> Any:
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except ImportError:  # raised by the first use of the lazy import
        raise InputError(
            t"--cluster needs Dask. In Cutline's directory, run: pip install '.[cluster]'"
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(
            t"--cluster {address}: no Dask scheduler answers there ({error}). "
            t"Give its address as tcp://HOST:8786."
        ) from None


def validate_workers(client: Any, address: str) -> None:
    """Raise if a worker's versions differ from the local ones, which key the cache."""
    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise CutlineError(
            t"No worker joined the cluster at {address} within {WORKER_TIMEOUT_SECONDS} seconds."
        ) from None
    try:
        versions_by_worker = client.run(get_installed_versions, on_error="return")
    except ImportError as error:
        versions_by_worker = {get_text(t"a worker"): error}
    local_versions = get_installed_versions()
    for worker, worker_versions in versions_by_worker.items():
        has_died = isinstance(worker_versions, OSError)
        if worker_versions != local_versions and not has_died:
            raise CutlineError(
                t"Workers need the same Cutline and libraries as this machine, {local_versions}, "
                t"but {worker} has: {worker_versions}"
            )


def get_installed_versions() -> dict[str, str]:
    return {**get_library_versions(), "cutline": fingerprint_cutline_source()[:8]}
