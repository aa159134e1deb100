"""The `rank` command: apply a saved policy to new cases and write the ordered work list."""

from argparse import Namespace
from pathlib import Path

from cutline.config import Settings
from cutline.errors import InputError
from cutline.pipelines.follow_up import scored_batch
from cutline.pipelines.follow_up.ranking import rank_batch
from cutline.publishing.directory import write_with_backup
from cutline.reporting.renderers.work_list import render_csv, render_xlsx
from cutline.training.decision_file import load_decision
from cutline.training.deployed_decision import DeployedDecision

from . import CommandResult, build_resources

POLICY_TABLES = (
    *scored_batch.MODEL_TABLES,
    *scored_batch.RULE_TABLES,
    "prices",
    "actions",
    "volume",
    "capacity",
    "threshold",
)


def run_command(options: Namespace, current_settings: Settings | None) -> CommandResult:
    decision_path = options.decision or options.out / "decision.json"
    table, output_path = options.table, options.to
    decision = load_decision(decision_path)
    settings = scored_batch.resolve_settings(decision, current_settings, ())
    validate_output_path(
        output_path,
        [Path(table), *map(Path, options.exclude), settings.directory / (settings.data.path or "")],
    )
    validate_policy_unchanged(decision, settings, decision_path)
    batch = scored_batch.read_batch(
        decision, settings, table, build_resources(options), periods=options.periods
    )
    translator = scored_batch.create_translator(decision, settings)
    ranked = rank_batch(
        batch,
        translator,
        limit=options.limit,
        holdout=options.holdout,
        exclude=options.exclude,
        keep=options.keep,
        is_rounded=True,
        reasons=options.reasons,
    )
    ranking = ranked.assignment
    render = render_xlsx if output_path.suffix.lower() == ".xlsx" else render_csv
    write_with_backup(output_path, render(ranked.frame, translator))
    flagged_count = int(ranking.acted.sum())
    message_key = (
        "rank.wrote" if ranking.acted[ranking.order[:flagged_count]].all() else "rank.wrote_marked"
    )
    messages = [
        translator(message_key, file=output_path, n=flagged_count, of=batch.table.row_count)
    ]
    if ranking.reviewed.any():
        messages.append(translator("rank.reviews", n=int(ranking.reviewed.sum())))
    if ranked.excluded_count:
        messages.append(translator("rank.excluded", n=ranked.excluded_count))
    holdout_count = 0 if ranking.held_out is None else int(ranking.held_out.sum())
    messages += [translator("rank.held", n=holdout_count)] if holdout_count else []
    if flagged_count + holdout_count < ranking.unconstrained_count:
        messages.append(translator("rank.limited", n=ranking.unconstrained_count))
        messages += [translator("rank.tied")] if ranking.has_split_tie else []
    if not options.limit and batch.period_capacity and batch.period_count != 1:
        messages.append(
            translator("rank.periods", n=translator.formats.format_fixed(batch.period_count, 2))
        )
    return CommandResult(" ".join(messages))


def validate_policy_unchanged(
    decision: DeployedDecision, settings: Settings, decision_path: Path
) -> None:
    if changed := scored_batch.find_changed_keys(decision, settings, POLICY_TABLES):
        raise InputError(
            t"{settings.source} no longer matches {decision_path}: {', '.join(changed)} changed. "
            t"Build again, so that the list follows a decision that was measured."
        )


def validate_output_path(output_path: Path, inputs: list[Path]) -> None:
    if output_path.suffix.lower() not in (".csv", ".xlsx") or output_path.is_dir():
        raise InputError(t"--to takes a file that ends in .csv or .xlsx, not {output_path}.")
    if output_path.exists() and any(
        path.is_file() and output_path.samefile(path) for path in inputs
    ):
        raise InputError(t"{output_path} is one of the tables being read. Give --to another name.")
