"""A second process that loads the PDF's libraries and fonts while the first runs the analysis.

Only the command line starts one. Without it, the same tasks run in the calling process.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any
lazy from concurrent.futures.process import ProcessPoolExecutor

from cutline.errors import CutlineError
from cutline.localization import call_in_language, get_message_language

lazy from .pdf import warm_up_pdf

# A fork starts sooner, but only Linux's system libraries are safe after one.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

type TaskSubmitter = Callable[[Callable[[], Any]], Future[Any]]

active_submitter: ContextVar[TaskSubmitter | None] = ContextVar("active_submitter", default=None)


@contextmanager
def start_pdf_process(warm_up: Callable[[], None]) -> Iterator[None]:
    """Run `warm_up` in a new process, which then receives the tasks of `submit_pdf_task`. Call it
    before any thread starts. An exception of `warm_up` is ignored: the real task raises it again.
    """
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # no semaphores or child processes allowed
            directory = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            context = multiprocessing.get_context(START_METHOD)
            executor = ProcessPoolExecutor(1, context, initialize_worker, (directory,))
            stack.callback(executor.kill_workers)  # any unfinished task is no longer needed
            executor.submit(warm_up)
            stack.enter_context(active_submitter.set(create_submitter(executor)))
        try:
            yield
        except BrokenExecutor:
            raise CutlineError(
                t"The PDF process died, possibly out of memory. Try --jobs 1."
            ) from None


def create_submitter(executor: Executor) -> TaskSubmitter:
    """Return a function that submits a task, unless an equal one was submitted before."""
    futures: dict[str, Future[Any]] = {}

    def submit_once(task: Callable[[], Any]) -> Future[Any]:
        if (key := repr(task)) not in futures:
            futures[key] = executor.submit(task)
        return futures[key]

    return submit_once


def has_pdf_process() -> bool:
    return active_submitter.get() is not None


def warm_up_worker() -> None:
    """Call `warm_up_pdf`. A reference to this function can be pickled without any import."""
    warm_up_pdf()


def submit_pdf_task[*Arguments, Result](
    function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Callable[[], Result]:
    """Return a function that returns the result of `function(*arguments)`, or raises its error."""
    submit = active_submitter.get()
    task = partial(call_in_language, get_message_language(), function, *arguments)
    return submit(task).result if submit else task


def initialize_worker(temporary_directory: str) -> None:
    tempfile.tempdir = temporary_directory  # WeasyPrint keeps font files there until the exit
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
