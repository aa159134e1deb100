"""Memoization for results that several repricings of one ranking share."""

from collections.abc import Callable, Hashable
from typing import Any, override

MISSING = sentinel("MISSING")


class Cache:
    """Mutable mapping from a key to a lazily computed value."""

    def __init__(self, values: dict[Hashable, Any] | None = None) -> None:
        self._values = values or {}

    def get_or_compute[Value](self, key: Hashable, compute_value: Callable[[], Value]) -> Value:
        value: Value = self._values.get(key, MISSING)
        # If two threads compute the value, both return the first.
        return self._values.setdefault(key, compute_value()) if value is MISSING else value


class SingleEntryCache(Cache):
    """A cache of the latest key only, for values as large as the table."""

    @override
    def get_or_compute[Value](self, key: Hashable, compute_value: Callable[[], Value]) -> Value:
        if key not in self._values:
            self._values.clear()
        return super().get_or_compute(key, compute_value)
