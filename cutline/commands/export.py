"""The `export` command: write a saved decision as one SQL query."""

from argparse import Namespace

from cutline.config import Settings
from cutline.errors import InputError
from cutline.pipelines.export import ExportOptions, export_sql
from cutline.pipelines.follow_up import scored_batch
from cutline.publishing.directory import write_with_backup
from cutline.training.decision_file import load_decision

from . import CommandResult
from .rank import validate_policy_unchanged


def run_command(options: Namespace, current_settings: Settings | None) -> CommandResult:
    if options.to.suffix.lower() != ".sql":
        raise InputError(t"--to takes a file that ends in .sql, not {options.to}.")
    decision_path = options.decision or options.out / "decision.json"
    decision = load_decision(decision_path)
    settings = scored_batch.resolve_settings(decision, current_settings, (), needs_scores=False)
    validate_policy_unchanged(decision, settings, decision_path)
    export_options = ExportOptions(
        dialect=options.dialect,
        table=options.table,
        id=options.id,
        order_by=options.order_by,
        limit=options.limit,
        periods=options.periods,
    )
    write_with_backup(options.to, export_sql(decision, settings, export_options).encode())
    translator = scored_batch.create_translator(decision, settings)
    return CommandResult(translator("export.wrote", file=options.to, table=options.table))
