"""Each feature of speed.py at the usual size and ten times it, by command and through Python."""

import shutil
import sys
from collections.abc import Iterator
from typing import NamedTuple

from timing import CUTLINE, BenchmarkRunner, Command, ResultRows, create_build_command

ROW_COUNTS = (12_000, 120_000)
PRICES = "[prices]\nfalse_positive = 15\nfalse_negative = 120\n"
CAPACITY = '[volume]\ncases = 500\nperiod = "month"\n[capacity]\nlimit = 60\n'
SCORES = 'score = "score"\nid = "case"\n'
ACTIONS = """[prices]
margin = "amount"
[actions.email]
cost = 2
success_rate = 0.04
[actions.call]
cost = 15
success_rate = 0.2
limit = 100
[volume]
cases = 1000
[capacity]
budget = 2000"""
EXPERIMENT = '[experiment]\ncolumn = "arm"\ncontrol = "none"\n'
OFFER = EXPERIMENT + 'treated = "offer"\n[prices]\nmargin = 100\naction_cost = 4'
ARMS = f"""{EXPERIMENT}[prices]
margin = 100
[actions.email]
arm = "email"
cost = 2
[actions.call]
arm = "call"
cost = 6"""
ABLATION = PRICES + "".join(f'[[ablation.ideas]]\nid = "{n}"\ndrop = "x{n}"\n' for n in range(4))
# job: table kind, keys of [data], other tables
BUILDS = frozendict(
    {
        "Prices by case": ("named", SCORES, PRICES.replace("120", '"amount"') + CAPACITY),
        "Groups and segments": ("named", SCORES + 'group = "buyer"\nsegments = "region"', ""),
        "Several actions under a budget": ("named", SCORES, ACTIONS),
        "A cross-fitted model": ("raw", "", ""),
        "A rule as the plan": ("raw", "", PRICES + '[policy]\nkind = "rule"'),
        "A continuous label": (
            "revenue",
            'label_type = "continuous"\nscore = "score"',
            "[prices]\nmargin = 0.3\naction_cost = 5",
        ),
        "An experiment": ("trial", "", OFFER),
        "An experiment with two arms": ("arms", "", ARMS),
        "Four ablations": ("raw", "", ABLATION),
        "A backtest": ("history", 'id = "case"\ntime = "date"', PRICES + "[capacity]\nshare = 0.1"),
    }
)


class Job(NamedTuple):
    name: str
    command: Command
    statement: str | None  # the same job through the Python API
    is_cold: bool = False


def list_jobs(runner: BenchmarkRunner, row_count: int) -> Iterator[Job]:
    """Yield the builds, and then the commands that use the last build."""
    for name, (kind, data, extra_toml) in BUILDS.items():
        table = runner.create_table(kind, row_count)
        config = runner.write_config(table, data, extra_toml)
        statement = f"cutline.analyze({config.name!r}).save('output', 'html')"
        yield Job(name, create_build_command(config), statement, is_cold=True)
    run: Command = [*CUTLINE, "--config", config]
    report, cases = "cutline.load('output')", repr(table.name)
    yield Job("Slides", create_build_command(config, "pptx"), f"{report}.save('slides', 'pptx')")
    shutil.rmtree(runner.directory / "init", ignore_errors=True)
    (runner.directory / "init").mkdir()
    prices = ["--false-positive", "15", "--false-negative", "120", "--label", "label"]
    yield Job("init", [*CUTLINE, "init", table, "--config", "init/report.toml", *prices], None)
    rank: Command = [*run, "rank", table, "--to"]
    yield Job("rank", [*rank, f"list-{row_count}.csv"], f"{report}.rank({cases})")
    yield Job(
        "rank with three reasons",
        [*rank, f"reasons-{row_count}.csv", "--reasons", "3"],
        f"{report}.rank({cases}, reasons=3)",
    )
    yield Job(
        "predict",
        [*run, "predict", table, "--to", f"scores-{row_count}.csv"],
        f"import pandas; {report}.to_estimator().predict(pandas.read_csv({cases}))",
    )
    yield Job(
        "export",
        [*run, "export", "--to", f"{row_count}.sql", "--dialect", "sqlite", "--table", "cases"],
        f"{report}.to_sql('cases', dialect='sqlite')",
    )
    work_list = f"list-{row_count}.csv"
    yield Job(
        "check with a list",
        [*run, "check", "output/decision.json", table, "--list", work_list],
        f"{report}.check({cases}, {work_list!r})",
    )


def time_features(runner: BenchmarkRunner) -> ResultRows:
    """Time each job once at each of ROW_COUNTS, to expose superlinear growth."""
    cells: dict[str, tuple[list[str], list[str]]] = {}
    for row_count in ROW_COUNTS:
        for job in list_jobs(runner, row_count):
            script = [sys.executable, "-c", f"import cutline; {job.statement}"]
            by_command, by_python = cells.setdefault(job.name, ([], []))
            runs = [(script, by_python)] if job.statement else []
            # The command runs last, because only it fills the cache that later jobs use.
            for command, column in (*runs, (job.command, by_command)):
                timing = runner.time_command(command, cold=job.is_cold, expected_statuses=(0, 3))
                column.append(str(timing))

    sizes = " / ".join(f"{row_count:,}" for row_count in ROW_COUNTS)
    for name, (by_command, by_python) in cells.items():
        python_cell = f"from Python: {' / '.join(by_python)}" if by_python else ""
        yield f"{name}, {sizes} rows", " / ".join(by_command), python_cell, ""
