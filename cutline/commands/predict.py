"""The `predict` command: write the id and the score of each row, as a contest's submission."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from cutline.config import Settings
from cutline.errors import InputError
from cutline.pipelines.predict import predict_table
from cutline.pipelines.provenance import describe_report
from cutline.publishing.directory import write_with_backup
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.renderers.work_list import escape_formulas

from . import CommandResult, build_resources
from .rank import validate_output_path


def run_command(options: Namespace, settings: Settings | None) -> CommandResult:
    if settings is None:
        raise InputError(t"predict needs the config of a labelled table. Name it with --config.")
    if options.to.suffix.lower() != ".csv":
        raise InputError(t"--to takes a file that ends in .csv, not {options.to}.")
    training_path = settings.directory / (settings.data.path or "")
    validate_output_path(options.to, [Path(options.table), training_path])
    result = predict_table(settings, options.table, options.id, build_resources(options))
    write_with_backup(options.to, render_submission(result.frame))
    translator = Translator(describe_report(settings, options.to.name), settings.report.templates)
    key = "predict.with_ideas" if result.idea_ids else "predict.without_ideas"
    facts = {"file": options.to, "n": len(result.frame), "ideas": result.idea_ids}
    return CommandResult(translator(key, fitted=result.training_row_count, **facts))


def render_submission(frame: pd.DataFrame) -> bytes:
    """Serialize `frame` for a program: UTF-8, commas and decimal points, whatever the locale."""
    ids = frame.iloc[:, 0].astype("str")
    is_number = pd.to_numeric(ids, errors="coerce").notna()  # -7 is no formula
    frame = frame.copy()
    frame.isetitem(0, ids.where(is_number, escape_formulas(ids)).array)
    header = list(escape_formulas(pd.Series(frame.columns)))
    return frame.to_csv(index=False, header=header, lineterminator="\n").encode()
