"""Compute and cache options, which never affect results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Resources:
    jobs: int | None = None  # None: every core
    cluster: str | None = None  # Dask scheduler address, for ablations and the blended model
    use_disk_cache: bool = False
