"""Terminal progress bars."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress


@contextmanager
def show_progress(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yield a callback for each of `total` steps. The bar shows only if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda: bar.advance(task)
