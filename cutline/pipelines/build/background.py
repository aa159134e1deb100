"""Evaluation of independent findings in threads. NumPy releases the GIL on large arrays."""

import contextvars
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol
lazy from concurrent.futures import ThreadPoolExecutor

from cutline.training.resources import Resources

MIN_THREADED_ROWS = 50_000  # with fewer, threads mostly wait for the GIL
MAX_THREADS = 4  # each holds several arrays as long as the table


class TaskStarter(Protocol):
    def __call__[Result](self, function: Callable[[], Result], /) -> Callable[[], Result]:
        """Return a function that returns the result of `function`, or raises its error."""


@contextmanager
def open_task_pool(row_count: int, resources: Resources) -> Iterator[TaskStarter]:
    """Provide a starter of tasks. Those of a small table run when their result is requested."""
    thread_count = min(resources.jobs or MAX_THREADS, os.process_cpu_count() or 1, MAX_THREADS)
    if row_count < MIN_THREADED_ROWS or thread_count == 1:
        yield cache
        return
    executor = ThreadPoolExecutor(thread_count)
    try:
        yield lambda function: executor.submit(contextvars.copy_context().run, function).result
    finally:
        executor.shutdown(cancel_futures=True)
