"""Thread limits and warning filters that make a fit independent of where it runs."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from importlib import import_module
from typing import Any

lazy from sklearn.exceptions import ConvergenceWarning
lazy from threadpoolctl import ThreadpoolController

# Warning filters and BLAS limits are process-wide: the first fit sets them, the last restores them.
LOCK = threading.Lock()
PROCESS_CONTEXT = ExitStack()
CONVERGENCE_WARNINGS: dict[int, list[object]] = {}  # by thread ID


@contextmanager
def configure_deterministic_fit(estimator_class: type) -> Iterator[list[object]]:
    """Limit BLAS and OpenMP to one thread, suppress warnings, and yield a list that collects this
    thread's convergence warnings.
    """
    warning_class = ConvergenceWarning  # loads sklearn and its thread pools before the scan
    controller = get_threadpool_controller(estimator_class)
    with LOCK:
        if not CONVERGENCE_WARNINGS:
            PROCESS_CONTEXT.enter_context(controller.select(user_api="blas").limit(limits=1))
            PROCESS_CONTEXT.enter_context(warnings.catch_warnings(action="ignore"))
            warnings.simplefilter("always", warning_class)
            warnings.showwarning = record_convergence_warning
        convergence_warnings = CONVERGENCE_WARNINGS[threading.get_ident()] = []
    try:
        with controller.select(user_api="openmp").limit(limits=1):
            yield convergence_warnings
    finally:
        with LOCK:
            del CONVERGENCE_WARNINGS[threading.get_ident()]
            if not CONVERGENCE_WARNINGS:
                PROCESS_CONTEXT.close()


def limit_blas_threads() -> AbstractContextManager[object]:
    """Limit BLAS to one thread. At these sizes more give no speedup, and they busy-wait."""
    import_module("numpy")  # only a loaded library can be limited
    context: AbstractContextManager[object] = ThreadpoolController().limit(
        limits=1, user_api="blas"
    )
    return context


def record_convergence_warning(
    message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any
) -> None:
    if category.__name__ == "ConvergenceWarning":
        CONVERGENCE_WARNINGS.get(threading.get_ident(), []).append(message)


@cache
def get_threadpool_controller(estimator_class: type) -> Any:
    """Scan the loaded thread pools once per `estimator_class`, which may load its own."""
    return ThreadpoolController()
