"""Wall time, CPU time and peak memory of competing subprocesses."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
CUTLINE = [sys.executable, str(BENCHMARK_DIRECTORY.parent / "build.py")]
PEERS = frozendict({"skore": ["skore==0.28.0"], "evidently": ["evidently==0.7.23", "pandas<3.1"]})
PEER_PYTHON = "python3.14"  # skore 0.28 requires Python below 3.15

type Command = Sequence[str | Path]
# job, Cutline's timing, peers' timing, ratio
type ResultRows = Iterator[tuple[str, object, object, str]]


def create_build_command(config: Path, formats: str = "html", *extra_arguments: str) -> Command:
    return [*CUTLINE, "--config", config, "--format", formats, *extra_arguments]


@dataclass(frozen=True)
class Timing:
    seconds: float
    mebibytes: float  # peak RSS of the largest process
    output: str
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.1f} CPU), {self.mebibytes:,.0f} MiB"


@dataclass(frozen=True)
class BenchmarkRunner:
    directory: Path
    seed: int
    repeats: int
    peer_names: Sequence[str]
    peer_directory: Path

    def create_table(self, kind: str, row_count: int, suffix: str = "csv") -> Path:
        # Generate it in a subprocess, since a child inherits its parent's peak RSS.
        file = self.directory / f"{kind}-{row_count}.{suffix}"
        if not file.exists():
            self.time_command(
                [
                    sys.executable,
                    BENCHMARK_DIRECTORY / "tables.py",
                    kind,
                    str(row_count),
                    str(self.seed),
                    file,
                ]
            )
        return file

    def write_config(
        self, table: Path, data: str = 'score = "score"', extra_toml: str = ""
    ) -> Path:
        prices = "[prices]\nfalse_positive = 15\nfalse_negative = 120\n[capacity]\nshare = 0.1"
        file = table.with_suffix(".toml")
        file.write_text(
            f'[data]\npath = "{table.name}"\nlabel = "label"\n{data}\n{extra_toml or prices}\n'
        )
        return file

    def time_commands(
        self, *commands: Command, repeats: int | None = None, cold: bool = True
    ) -> list[Timing]:
        """Return the median timing of each of `commands`, interleaved to equalize machine load."""
        rounds = [
            [self.time_command(command, cold=cold) for command in commands]
            for _ in range(repeats or self.repeats)
        ]
        return [
            Timing(
                statistics.median(run.seconds for run in runs),
                max(run.mebibytes for run in runs),
                runs[-1].output,
                statistics.median(run.cpu_seconds for run in runs),
            )
            for runs in zip(*rounds, strict=True)
        ]

    def time_command(
        self, command: Command, *, cold: bool = False, expected_statuses: Sequence[int] = (0,)
    ) -> Timing:
        if cold:
            shutil.rmtree(self.directory / "cache", ignore_errors=True)
            for registry in self.directory.glob("*.registry.jsonl"):
                registry.unlink()
        environment = {
            **os.environ,
            "CUTLINE_CACHE": str(self.directory / "cache"),
            "DO_NOT_TRACK": "1",
        }
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.directory, env=environment, stdout=out, stderr=errors
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            for file in (out, errors):
                file.seek(0)
            if process.returncode not in expected_statuses:
                raise SystemExit(f"{command} failed:\n{errors.read()[-2000:]}")
            per_mebibyte = 2**20 if sys.platform == "darwin" else 2**10
            cpu_seconds = usage.ru_utime + usage.ru_stime
            return Timing(seconds, usage.ru_maxrss / per_mebibyte, out.read(), cpu_seconds)


def prepare_peer_command(name: str, directory: Path) -> list[str | Path]:
    """Install peer `name` in its own virtual environment in `directory` if needed, and return its
    command."""
    environment = directory / f".venv-{name}"
    if not (environment / "ready").exists():
        subprocess.run([PEER_PYTHON, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", *PEERS[name]], check=True)
        (environment / "ready").touch()
    return [environment / "bin/python", BENCHMARK_DIRECTORY / "peers" / f"{name}_report.py"]
