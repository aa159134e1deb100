"""Task execution on threads, processes or a cluster, with identical results."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

lazy from joblib import Parallel, cpu_count, delayed
lazy from joblib.externals.loky import BrokenProcessPool
lazy from sklearn import config_context, get_config

from cutline.errors import CutlineError
from cutline.localization import call_in_language, get_message_language, get_text
from cutline.progress import show_progress
lazy from cutline.analysis.estimators.fitting import NonFiniteOutputError

from .cluster import run_on_cluster
from .resources import Resources

# From these sizes, computation outweighs the overhead of threads and of processes.
MIN_THREADED_ROWS, MIN_PARALLEL_ROWS = 5_000, 20_000
MIN_PROCESS_POOL_SECONDS = 5.0  # a process takes about 2 seconds to start
MAX_CONCURRENT_CELLS = 2**27  # across concurrent fits; bounds memory on many cores


@dataclass(frozen=True)
class Workload:
    description: str
    row_count: int
    term_count: int
    thread_safe: bool  # whether the fits release the GIL and share no state


@contextmanager
def run_tasks[Result](
    function: Callable[[Any, Any], Result],
    shared: Any,
    tasks: Sequence[Any],
    workload: Workload,
    resources: Resources,
) -> Iterator[Iterator[Result | Exception]]:
    """Provide an iterator of `function(shared, task)`, or its exception, for `tasks` in order."""
    if resources.cluster:
        results = run_on_cluster(
            lambda remaining_tasks: run_in_parallel(function, shared, remaining_tasks, -1),
            shared,
            tasks,
            resources.cluster,
        )
    else:
        results = run_locally(function, shared, tasks, workload, resources)
    with show_progress(workload.description, len(tasks)) as advance, closing(results):

        def track_progress() -> Iterator[Result | Exception]:
            for result in results:
                advance()
                yield result

        yield (tracked_results := track_progress())
        next(tracked_results, None)  # exhaust the generator, or joblib treats it as abandoned


def run_locally(
    function: Callable[[Any, Any], Any],
    shared: Any,
    tasks: Sequence[Any],
    workload: Workload,
    resources: Resources,
) -> Generator[Any]:
    cells = workload.row_count * workload.term_count
    max_jobs = max(1 + (cells <= MAX_CONCURRENT_CELLS * 3 // 4), MAX_CONCURRENT_CELLS // cells)
    jobs = min(resources.jobs or min(cpu_count(), max_jobs), len(tasks))
    completed_count, previous_duration = 0, 0.0
    uses_threads = workload.thread_safe and workload.row_count >= MIN_THREADED_ROWS
    starts_serially = jobs == 1 or not (uses_threads or workload.row_count >= MIN_PARALLEL_ROWS)
    while completed_count < len(tasks) and starts_serially:
        started = time.perf_counter()
        result = run_task(function, shared, tasks[completed_count], get_config())
        completed_count, duration = completed_count + 1, time.perf_counter() - started
        yield result
        # A single slow task may be a warm-up.
        seconds_per_task = duration if duration > 1 else min(duration, previous_duration)
        if (
            jobs > 1
            and seconds_per_task * (len(tasks) - completed_count) > MIN_PROCESS_POOL_SECONDS
        ):
            break
        previous_duration = duration
    if uses_threads:
        yield from run_in_parallel(
            function, shared, tasks[completed_count:], jobs, backend="threading"
        )
    elif completed_count < len(tasks):
        options = {
            "backend": "loky",
            "initializer": initialize_worker,
            "initargs": (tuple(sys.path), os.getpid()),
        }
        try:
            yield from run_in_parallel(function, shared, tasks[completed_count:], jobs, **options)
        except BrokenProcessPool:
            raise CutlineError(
                t"A training worker process died, possibly out of memory. Try --jobs 1."
            ) from None


def run_in_parallel(
    function: Callable[[Any, Any], Any],
    shared: Any,
    tasks: Sequence[Any],
    jobs: int,
    **options: Any,
) -> Iterator[Any]:
    # sklearn.utils.parallel also resets warning filters per task, which is not thread-safe.
    config, language = get_config(), get_message_language()
    calls = (
        delayed(call_in_language)(language, run_task, function, shared, task, config)
        for task in tasks
    )
    results = Parallel(jobs, return_as="generator", **options)(calls)
    try:
        for result in results:  # noqa: UP028, as `yield from` would close it outside catch_warnings
            yield result
    finally:
        # Suppress joblib's warning about the tasks cancelled after a failed fit.
        with warnings.catch_warnings(action="ignore"), closing(results):
            pass


def run_task[Result](
    function: Callable[[Any, Any], Result], shared: Any, task: Any, config: dict[str, Any]
) -> Result | Exception:
    """Run `task` under scikit-learn's `config`, which is local to a thread."""
    try:
        with config_context(**config):
            return function(shared, task)
    except NonFiniteOutputError as error:
        return ValueError(get_text(t"ValueError: {error.method} gave values that are not finite"))
    except Exception as error:
        # Convert to a built-in type: a library's exception may not be picklable.
        error_class = ValueError if isinstance(error, ValueError | TypeError) else RuntimeError
        return error_class(f"{type(error).__name__}: {str(error).strip()}")


def initialize_worker(path: Sequence[str], parent_pid: int) -> None:
    sys.path[:] = path  # a reused worker may lack this config's directory

    def exit_with_parent() -> None:
        """Exit once `parent_pid` dies. An orphaned worker would hold its memory for minutes."""
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=exit_with_parent, daemon=True).start()
