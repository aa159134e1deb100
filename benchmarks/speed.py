"""End-to-end run time of Cutline and its peers, on newly simulated tables.

    python benchmarks/speed.py [--bank bank-full.csv] [--only JOB...] [--peers NAME...]

The peers are installed on the first run, each in its own Python 3.14 environment.
Linux and macOS only.
"""

import argparse
import json
import secrets
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from features import time_features
from heavy_jobs import (
    time_forest_inference,
    time_interactions,
    time_learners,
    time_model_comparison,
    time_priced_ablations,
    time_review_desk,
    time_xlsx_work_list,
)
from timing import (
    BENCHMARK_DIRECTORY,
    CUTLINE,
    PEERS,
    BenchmarkRunner,
    Command,
    ResultRows,
    Timing,
    create_build_command,
    prepare_peer_command,
)

# BLAS threads slow these fits, so disable them for the baseline scripts too.
PLAIN_PYTHON = ["env", "OPENBLAS_NUM_THREADS=1", sys.executable]
VOLUME_TOML = """[prices]
false_positive = 15
false_negative = 120
[volume]
cases = 1500
[capacity]
limit = 200"""


def build_comparison_row(
    job: str, cutline_timing: Timing, peer_timings: dict[str, Timing]
) -> tuple[str, Timing, str, str]:
    fastest = min(timing.seconds for timing in peer_timings.values())
    return (
        job,
        cutline_timing,
        "; ".join(f"{name} {timing}" for name, timing in peer_timings.items()),
        f"{fastest / cutline_timing.seconds:.1f}×",
    )


def compare_with_peers(
    runner: BenchmarkRunner, row_count: int, formats_by_job: dict[str, str]
) -> ResultRows:
    """Time each job's formats, with a volume and a capacity, beside the peers' HTML."""
    table = runner.create_table("scores", row_count)
    config = runner.write_config(table, extra_toml=VOLUME_TOML)
    commands = [create_build_command(config, formats) for formats in formats_by_job.values()]
    for name in runner.peer_names:
        commands.append([*prepare_peer_command(name, runner.peer_directory), table, "peer.html"])
    if row_count == 3_000:
        runner.time_commands(*commands, repeats=1)  # warm up bytecode and font caches
    timings = runner.time_commands(*commands)
    peers = dict(zip(runner.peer_names, timings[len(formats_by_job) :], strict=True))
    for job, timing in zip(formats_by_job, timings, strict=False):
        yield build_comparison_row(f"{job}, {row_count:,} scores", timing, peers)


def time_default_build(runner: BenchmarkRunner) -> ResultRows:
    jobs = {"The default build (HTML, PDF, workbook)": "html,pdf,xlsx", "HTML": "html"}
    return compare_with_peers(runner, 3_000, jobs)


def time_million_scores(runner: BenchmarkRunner) -> ResultRows:
    return compare_with_peers(runner, 10**6, {"HTML, 200 actions in each 1,500 cases": "html"})


def time_scaling(runner: BenchmarkRunner) -> ResultRows:
    small, large = runner.time_commands(
        *(
            create_build_command(runner.write_config(runner.create_table("scores", row_count)))
            for row_count in (10**6, 10**7)
        )
    )
    yield (
        "HTML from 10,000,000 scores",
        large,
        f"our 1,000,000: {small}",
        f"{large.seconds / small.seconds:.1f}× the time",
    )


def time_training(runner: BenchmarkRunner) -> ResultRows:
    table = runner.create_table("raw", 1_000_000)
    config, plain = (
        runner.write_config(table, '[model]\nkind = "logistic"'),
        [*PLAIN_PYTHON, str(BENCHMARK_DIRECTORY / "peers/plain_training.py"), str(table), "label"],
    )
    serial, parallel, cutline_timing = runner.time_commands(
        plain, [*plain, "--jobs", "-1"], create_build_command(config, "pdf")
    )
    auc = json.loads((runner.directory / "output/results.json").read_text())["model"]["roc_auc"]
    has_same_auc = abs(auc - json.loads(serial.output)["test_roc_auc"]) < 0.01  # the splits differ
    yield build_comparison_row(
        f"1,000,000 × 20 raw table to PDF ({'same' if has_same_auc else 'ANOTHER'} AUC)",
        cutline_timing,
        {"plain script": serial, "on every core": parallel},
    )
    [rebuild] = runner.time_commands(
        create_build_command(config, "pdf", "--set", "prices.false_positive=20"), cold=False
    )
    yield build_comparison_row(
        "The same with a new price", rebuild, {"first build": cutline_timing}
    )


def time_ablations(runner: BenchmarkRunner, bank: Path) -> ResultRows:
    config = runner.directory / "bank.toml"
    data = f'[data]\npath = {json.dumps(str(bank))}\nlabel = "y"\ndrop = ["duration"]\n'
    config.write_text(data + (BENCHMARK_DIRECTORY / "peers/bank_ideas.toml").read_text())
    plain = [
        *PLAIN_PYTHON,
        str(BENCHMARK_DIRECTORY / "peers/plain_ablation.py"),
        str(bank),
        "y",
        "--drop",
        "duration",
    ]
    serial, parallel, cutline_timing = runner.time_commands(
        plain, [*plain, "--jobs", "-1"], create_build_command(config), repeats=1
    )
    peer_scores, registry = (
        json.loads(serial.output),
        json.loads((runner.directory / "output/results.json").read_text())["ablation"]["registry"],
    )
    max_difference = max(
        abs(variant - base - difference)
        for idea in registry
        for base, variant, difference in zip(
            *peer_scores[idea["id"]].values(), idea["differences"], strict=True
        )
    )
    yield build_comparison_row(
        f"Eight ablations on bank-full.csv (scores within {max_difference:.0e})",
        cutline_timing,
        {"plain loop": serial, "on every core": parallel},
    )
    [rebuild] = runner.time_commands(
        create_build_command(config, "html", "--set", "report.title=Again"), cold=False
    )
    yield build_comparison_row(
        "The same with a new title", rebuild, {"first build": cutline_timing}
    )


def time_startup(runner: BenchmarkRunner) -> ResultRows:
    typo = create_build_command(
        runner.write_config(runner.create_table("scores", 3_000)),
        "html",
        "--set",
        "capacity.limt=3",
    )
    for job, command, status in (("--help", [*CUTLINE, "--help"], 0), ("A mistyped key", typo, 2)):
        seconds = statistics.median(
            runner.time_command(command, expected_statuses=[status]).seconds for _ in range(9)
        )
        yield job, f"{seconds:.2f} s", "", ""


def time_publishing(runner: BenchmarkRunner) -> ResultRows:
    config = runner.write_config(runner.create_table("scores", 3_000))
    root, manifest = runner.directory / "site", runner.directory / "site/cutline-site.json"
    publish: Command = [*CUTLINE, "publish", "--config", config, "--site", root]
    runner.time_command(create_build_command(config, "html,pdf"))
    yield "publish, first edition", runner.time_command(publish), "", ""
    saved = json.loads(manifest.read_text())
    [first] = saved["editions"]
    for number in range(2, 200):
        path = f"{first['path']}-{number}"
        shutil.copytree(root / first["path"], root / path)
        saved["editions"].append({**first, "path": path, "digest": path})
    manifest.write_text(json.dumps(saved))
    runner.time_command(
        create_build_command(config, "html,pdf", "--set", "prices.false_positive=16")
    )
    yield "publish, 200th edition", runner.time_command(publish), "", ""


def main() -> None:
    jobs = {
        "default": time_default_build,
        "million": time_million_scores,
        "desk": time_review_desk,
        "rank": time_xlsx_work_list,
        "products": time_interactions,
        "start": time_startup,
        "scale": time_scaling,
        "training": time_training,
        "features": time_features,
        "site": time_publishing,
        "rivals": time_model_comparison,
        "forest": time_forest_inference,
        "priced_ideas": time_priced_ablations,
        "learners": time_learners,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--bank", type=Path, help="UCI Bank Marketing's bank-full.csv, for ablations"
    )
    parser.add_argument(
        "--only", nargs="+", choices=[*jobs, "ablations"], default=[*jobs, "ablations"]
    )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument(
        "--peer-directory",
        type=Path,
        default=BENCHMARK_DIRECTORY.parent,
        help="holds the peers' virtual environments",
    )
    options = parser.parse_args()
    print(f"Seed {options.seed}\n\n| Job | Cutline | Against | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        runner = BenchmarkRunner(
            Path(directory),
            options.seed,
            options.repeats,
            options.peers,
            options.peer_directory.resolve(),
        )
        for name in options.only:
            if name in jobs:
                rows = jobs[name](runner)
            elif options.bank:
                rows = time_ablations(runner, options.bank.resolve())
            else:
                rows = iter([("Ablations", "not run: needs --bank", "", "")])
            for row in rows:
                print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
