"""One module per command, each with a `run_command(options, settings)`."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cutline.training.resources import Resources

DEFAULT_CONFIG = Path("report.toml")


@dataclass(frozen=True)
class CommandResult:
    """The message that a command prints. Only `check` sets `is_stale`."""

    message: str
    is_stale: bool = False


def build_resources(options: Namespace) -> Resources:
    return Resources(jobs=options.jobs, cluster=options.cluster, use_disk_cache=True)


def collect_config_flags(options: Namespace) -> dict[str, Any]:
    """Return the value of each supplied flag that corresponds to a config key."""
    flags = {name: value for name, value in vars(options).items() if value is not None}
    return {name.removeprefix("key."): flags[name] for name in flags if name.startswith("key.")}
