"""Argument parsing, command dispatch and exit codes."""

import argparse
import gc
import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

from cutline import __version__
from cutline.commands import DEFAULT_CONFIG, CommandResult
from cutline.errors import CutlineError, InputError
from cutline.localization import Term, find_language, get_text, set_message_language, use_language
from cutline.urls import REDACTED, is_url_like, redact_url
lazy from cutline.config import Settings
lazy from cutline.config.load import load_settings
lazy from cutline.reporting.renderers.pdf_process import start_pdf_process, warm_up_worker

EXIT_SUCCESS, EXIT_FAILURE, EXIT_BAD_INPUT, EXIT_STALE, EXIT_INTERRUPTED = 0, 1, 2, 3, 130

# Splits the text of an argparse error, which has no structured form, into translatable phrases.
PHRASE_PATTERN = r"(: |^argument(?= )|choose from|maybe you meant)"

INIT_FLAGS = frozendict(
    {
        "label": "the column with the outcome",
        "positive": "the outcome to act on",
        "score": "the column with a model's scores, or none to have a model trained",
        "direction": "lower, if a lower score means a likelier positive",
        "weight": "the column of sampling weights",
        "count": "the column that says how many cases each row is",
        "missing": "codes that mean blank, such as -9999",
        "protected": "columns whose groups are compared and never learned from",
        "id": "the column that names each case",
        "group": "the column whose cases must stay together",
        "time": "the column with each case's date",
        "false-positive": "the cost of acting on a negative case",
        "false-negative": "the cost of not acting on a positive case",
        "margin": "what a positive brings if it is acted on; needs --action-cost",
        "action-cost": "what one action costs; needs --margin",
        "treated": "in an experiment, the arm that was acted on",
        "control": "in an experiment, the arm that was left alone",
        "prevents": "yes, if the action is meant to make the outcome rarer; or no",
        "capacity": "how many cases the team can act on",
        "volume": "out of how many cases in a period",
        "period": "day, week, month (default), quarter or year",
        "currency": "a symbol or an ISO code",
        "language": "en or es",
        "locale": "for numbers and dates, such as es_PE",
        "initial": "in a table of runs, the model that the ideas are compared with",
        "parameters": "in a table of runs, the columns that tell configurations apart",
        "sheet": "the workbook's sheet",
        "decimal": "the table's decimal mark: . or ,",
        "date-order": "day_first or month_first",
    }
)
EMAIL_FLAGS = frozendict(
    {
        "from": "the sender's address",
        "subject": "default: the report's title and date",
        "host": "the SMTP server",
        "security": "starttls (default), tls or none",
        "user": "the login; the secret comes from CUTLINE_SMTP_PASSWORD or CUTLINE_SMTP_TOKEN",
    }
)


class CommandLineParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if is_url_like(message):
            message = re.sub(r"(?s)^((argument \S+: )?[a-z ]*).*", rf"\1 {REDACTED}", message)
        phrases = (get_text(t"{Term(phrase)}") for phrase in re.split(PHRASE_PATTERN, message))
        raise InputError(t"{self.prog}: {''.join(phrases)}. See --help.")


def main(arguments: Sequence[str] | None = None, *, allow_fork: bool = False) -> int:
    """Return the exit status. `allow_fork` is only for a process that has started no thread."""
    logging.basicConfig(format="%(message)s")
    with use_language():
        return run_and_print(arguments, allow_fork=allow_fork)


def run_and_print(arguments: Sequence[str] | None, *, allow_fork: bool) -> int:
    """Print the result or the error of the command in `arguments`, and return the exit status."""
    try:
        result = dispatch_command(parse_arguments(arguments), allow_fork=allow_fork)
        print(result.message)
        return EXIT_STALE if result.is_stale else EXIT_SUCCESS
    except CutlineError as error:
        print(error, file=sys.stderr)
        return EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILURE
    except OSError as error:
        location = t"{redact_url(error.filename)}: " if error.filename else ""
        print(get_text(t"{location}{Term(error.strerror or error)}."), file=sys.stderr)
        return EXIT_FAILURE
    except ModuleNotFoundError as error:
        print(format_install_hint(error.name), file=sys.stderr)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        print(get_text(t"Interrupted."), file=sys.stderr)
        return EXIT_INTERRUPTED


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Parse `arguments`. A usage error is in the language of `arguments`, or else of the config."""
    parser, tokens = build_parser(), sys.argv[1:] if arguments is None else arguments
    try:
        return parser.parse_args(tokens)
    except InputError:
        config = dict(pairwise(tokens)).get("--config", DEFAULT_CONFIG)
        with suppress(OSError):
            set_message_language(find_language(Path(config).read_text("utf-8", "replace")))
        set_message_language(find_language("\n".join(tokens)))
    return parser.parse_args(tokens)  # raises the error again, in that language


def dispatch_command(options: argparse.Namespace, *, allow_fork: bool = False) -> CommandResult:
    """Run `options.command`. The config is loaded before the command's module, so that an invalid
    config fails fast.
    """
    options.set += options.later_set
    has_config = options.command != "init" and (options.config or DEFAULT_CONFIG.exists())
    config, for_report = options.config or DEFAULT_CONFIG, options.command != "predict"
    with ExitStack() as pdf_process:
        # Its imports take as long as a small analysis, so it starts before the config is read.
        if allow_fork and needs_pdf_process(options, None):
            pdf_process.enter_context(start_pdf_process(warm_up_worker))
        settings = load_settings(config, options.set, for_report=for_report) if has_config else None
        if not needs_pdf_process(options, settings):
            pdf_process.close()
        command = import_module(f"cutline.commands.{options.command}")
        result: CommandResult = command.run_command(options, settings)
    return result


def needs_pdf_process(options: argparse.Namespace, settings: Settings | None) -> bool:
    """Return whether the command renders a PDF and may use a second core. Without `settings`, the
    default formats are assumed."""
    if options.command != "build" and not getattr(options, "report", None):
        return False
    formats = options.format or (" ".join(settings.report.formats) if settings else "pdf")
    return "pdf" in formats.lower() and min(options.jobs or 2, os.process_cpu_count() or 1) > 1


def run() -> NoReturn:
    """Run `main` and exit. The process is short-lived, so garbage collection is rare, and skipped
    at exit.
    """
    # At these matrix sizes BLAS threads give no speedup, and they busy-wait on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # returns more of the freed text
    bytes(31 * 2**20)  # raises glibc's mmap threshold, so that array memory is reused
    gc.set_threshold(1_000_000)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    status = main(allow_fork=True)
    gc.freeze()
    sys.exit(status)


def format_install_hint(package_name: str | None) -> str:
    hint = t"Install Cutline again with pip, which brings what it needs."
    if (Path(__file__).parents[1] / "run").is_file():
        command = "python -m pip install -c constraints.txt -e ."
        hint = t"Run ./run, which sets everything up, or: {command}"
    return get_text(
        t'Cutline needs the package "{package_name}", which this Python does not have.\n{hint}'
    )


def build_parser() -> CommandLineParser:
    # Options may precede or follow the command, so the subparsers' copies have no defaults.
    shared = CommandLineParser(add_help=False, argument_default=argparse.SUPPRESS)
    add_shared_options(shared, overrides="later_set")
    parser = CommandLineParser(
        description="Turns scores and the price of each mistake into a report for the meeting. "
        "With no command, it builds the report.",
        allow_abbrev=False,
    )
    add_shared_options(parser, overrides="set")
    formats = "any of html,pdf,xlsx,pptx (default: report.formats, or html,pdf,xlsx)"
    parser.add_argument("--format", help=formats)
    parser.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler to fit models on")
    parser.add_argument("--version", action="version", version=f"cutline {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    parser.set_defaults(command="build", out=Path("output"), set=[], later_set=[])

    def add_command(name: str, description: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=description, description=description, parents=[shared], allow_abbrev=False
        )

    init = add_command("init", "look at a table and write a commented report.toml")
    init.add_argument("table", metavar="TABLE")
    for flag, help_text in INIT_FLAGS.items():
        add_config_flag(init, flag, help=help_text, metavar="VALUE")
    add_config_flag(
        init, "ablation", action="store_true", default=None, help="compare ideas; needs no prices"
    )

    email = add_command("email", "send the built report, or write the message to a file")
    for field in ("to", "cc", "bcc"):
        add_config_flag(email, field, nargs="+", action="extend", metavar="ADDRESS")
    for flag, help_text in EMAIL_FLAGS.items():
        add_config_flag(email, flag, help=help_text, metavar=flag.upper())
    add_config_flag(email, "port", type=int, metavar="PORT")
    add_config_flag(
        email, "workbook", action="store_true", default=None, help="attach tables.xlsx too"
    )
    add_config_flag(
        email, "slides", action="store_true", default=None, help="attach slides.pptx too"
    )
    email.add_argument(
        "--draft",
        type=parse_local_path,
        metavar="FILE.eml",
        help="write the message instead of sending it",
    )

    publish = add_command("publish", "add the built report to a static site")
    publish.add_argument(
        "--site", type=parse_local_path, metavar="DIR", help="the site's directory"
    )
    publish.add_argument("--branch", metavar="NAME", help="commit the site to this git branch")
    publish.add_argument("--push", action="store_true", help="push that branch")
    publish.add_argument("--remote", default="origin", metavar="NAME", help="default: origin")
    for delivery in (email, publish):
        delivery.add_argument(
            "--allow-stale",
            action="store_true",
            help="even if the config or data changed since the build",
        )

    check = add_command("check", "say whether a saved decision still holds (exit 3 if not)")
    check.add_argument("decision", type=parse_local_path, metavar="DECISION.json")
    check.add_argument(
        "tables", nargs="+", metavar="TABLE", help="new cases, or the outcomes of each --list"
    )

    rank = add_command("rank", "write the ordered work list for new cases")
    rank.add_argument("table", metavar="TABLE")
    rank.add_argument(
        "--to", type=parse_local_path, required=True, metavar="FILE", help="a .csv or .xlsx file"
    )
    rank.add_argument(
        "--decision", type=parse_local_path, metavar="FILE", help="default: decision.json in --out"
    )
    rank.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="LIST",
        help="give no action to the cases acted on in this earlier list; may be repeated",
    )
    rank.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMN",
        help="copy this column of TABLE to the list; may be repeated",
    )
    rank.add_argument(
        "--reasons",
        type=parse_positive_integer,
        metavar="N",
        help="add each case's N main reasons, and what decided its action",
    )
    rank.add_argument(
        "--holdout",
        type=parse_share,
        metavar="SHARE",
        help="leave a random share of the chosen cases alone, such as 10%%, to measure the effect",
    )
    check.add_argument(
        "--list",
        action="append",
        default=[],
        metavar="FILE",
        help="a work list that rank wrote; repeat it for several periods, oldest first",
    )
    check.add_argument(
        "--report", type=parse_local_path, metavar="DIR", help="write the follow-up report here"
    )
    check.add_argument("--format", default=argparse.SUPPRESS, help=f"for --report: {formats}")

    export = add_command("export", "write the decision as one SQL query")
    export.add_argument("--to", type=parse_local_path, required=True, metavar="FILE.sql")
    dialects = "sqlite, duckdb, postgres, bigquery, snowflake or sqlserver"
    export.add_argument("--dialect", required=True, metavar="NAME", help=dialects)
    export.add_argument("--table", required=True, metavar="NAME", help="the table of cases")
    export.add_argument("--order-by", metavar="COLUMN", help="breaks ties at a limit")
    export.add_argument(
        "--decision", type=parse_local_path, metavar="FILE", help="default: decision.json in --out"
    )

    predict = add_command("predict", "fit the shipped model on all labelled rows and score a table")
    predict.add_argument("table", metavar="TABLE")
    predict.add_argument("--to", type=parse_local_path, required=True, metavar="FILE.csv")
    for subparser in (export, predict):
        subparser.add_argument("--id", metavar="COLUMN", help="the column that names each case")
    for subparser in (rank, check, export):
        subparser.add_argument(
            "--limit", type=parse_positive_integer, metavar="N", help="the capacity for this table"
        )
        subparser.add_argument(
            "--periods",
            type=parse_period_count,
            metavar="N",
            help="the periods that TABLE covers, such as 1 or 0.25, whatever its dates or size",
        )
    return parser


def add_shared_options(parser: argparse.ArgumentParser, *, overrides: str) -> None:
    parser.add_argument(
        "--config",
        type=parse_local_path,
        metavar="FILE",
        help="default: report.toml, or else the examples",
    )
    parser.add_argument(
        "--out",
        type=parse_local_path,
        metavar="DIR",
        help="the build's directory (default: output)",
    )
    parser.add_argument(
        "--set",
        dest=overrides,
        action="append",
        metavar="KEY=VALUE",
        help="change one setting, such as prices.false_positive=40",
    )
    parser.add_argument(
        "--jobs",
        type=parse_positive_integer,
        metavar="N",
        help="cores to use (default: all)",
    )


def add_config_flag(command: argparse.ArgumentParser, flag: str, **argument_options: Any) -> None:
    """Add a `flag` that corresponds to a config key, for `collect_config_flags` to read."""
    command.add_argument(f"--{flag}", dest=f"key.{flag.replace('-', '_')}", **argument_options)


def parse_local_path(text: str) -> Path:
    if is_url_like(text):
        raise argparse.ArgumentTypeError(get_text(t"takes a path on this machine, not an address"))
    return Path(text)


def parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(get_text(t'"{text}" is not a whole number of at least 1'))
    return int(text)


def parse_period_count(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise argparse.ArgumentTypeError(
            get_text(t'"{text}" is not a number such as 1 or 0.25')
        ) from None


def parse_share(text: str) -> float:
    try:
        number = float(text.rstrip("% ").replace(",", "."))
    except ValueError:
        raise argparse.ArgumentTypeError(
            get_text(t'"{text}" is not a share such as 10% or 0.1')
        ) from None
    return number / 100 if "%" in text else number
