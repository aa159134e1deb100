"""The `check` command: test a saved policy for drift, and estimate its realized value."""

import os
from argparse import Namespace
from pathlib import Path

from cutline.config import Settings
from cutline.errors import InputError
from cutline.pipelines.follow_up.pipeline import FollowUpRequest, run_follow_up
from cutline.pipelines.follow_up.scored_batch import create_translator, resolve_settings
from cutline.publishing.directory import validate_directory_path
from cutline.report import parse_formats
from cutline.training.decision_file import load_decision

from . import CommandResult, build_resources


def run_command(options: Namespace, current_settings: Settings | None) -> CommandResult:
    decision = load_decision(options.decision)
    if options.report:
        validate_directory_path(options.report)
    elif options.format:
        raise InputError(t"--format is for the follow-up report. Name its directory with --report.")
    settings = resolve_settings(
        decision, current_settings, options.set, needs_scores=not options.list
    )
    formats = parse_formats(options.format, settings)
    request = FollowUpRequest(
        decision=decision,
        settings=settings,
        tables=options.tables,
        work_lists=options.list,
        limit=options.limit,
        periods=options.periods,
        has_config=current_settings is not None,
    )
    report = run_follow_up(request, build_resources(options))
    translator = create_translator(decision, settings)
    is_in_sample = any(check.code == "in_sample" for check in report.findings.checks)
    verdict = "stale" if report.stale else "untested" if is_in_sample else "holds"
    lines = [translator(f"follow_up.{verdict}")]
    lines += [
        f"  {'!' if check.serious else '-'} {check.message}" for check in report.findings.checks
    ]
    lines += [report.findings.summary.headline, report.findings.summary.small_print]
    if options.report:
        input_paths = [Path(file) for file in (*options.tables, *options.list)]
        output_paths = report.save(
            options.report, formats, inputs=filter(os.path.isfile, input_paths)
        )
        names = ", ".join(path.name for path in output_paths)
        lines.append(translator("build.wrote", names=names, folder=options.report))
    return CommandResult("\n".join(lines), report.stale)
