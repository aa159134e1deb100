"""Loading of a finished build for `email` and `publish`, with a staleness check."""

import logging
from dataclasses import dataclass
from pathlib import Path

from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.readers.source import hash_table_file, resolve_table_path
from cutline.localization import get_text
from cutline.pipelines.provenance import compute_config_digest
from cutline.publishing.directory import read_verified_file
from cutline.reporting.renderers.theme import Theme, create_palette, load_theme
from cutline.schemas.findings import Results, parse_results
from cutline.schemas.manifest import get_report_kind
from cutline.urls import is_url
lazy from cutline.io.load import load_dataset
lazy from cutline.io.runs.columns import open_runs_table

logger = logging.getLogger("cutline")


@dataclass(frozen=True)
class FinishedBuild:
    """A report that an earlier run wrote to `directory`."""

    directory: Path
    results: Results
    theme: Theme

    def read_file(self, name: str) -> bytes:
        if (content := read_verified_file(self.directory, name)) is None:
            extension = name.rpartition(".")[2]
            raise InputError(
                t"The build in {self.directory} has no {name} as Cutline wrote it. "
                t"Build again, with {extension} in --format."
            )
        return content


def load_finished_build(
    directory: Path, settings: Settings | None, *, allow_stale: bool
) -> FinishedBuild:
    content = read_verified_file(directory, "results.json")
    if content is None:
        subdirectories = sorted(path.parent for path in directory.glob("*/results.json"))
        hint = (
            get_text(t"Name one with --out, such as --out {subdirectories[0]}.")
            if subdirectories
            else get_text(t"Build it first.")
        )
        raise InputError(t"There is no built report in {directory}. {hint}")
    try:
        results = parse_results(content)
    except ValueError:
        raise InputError(t"Another version of Cutline built {directory}. Build it again.") from None
    if settings is None:
        logger.warning(
            get_text(t"With no --config, the build is not checked against its config and data.")
        )
        return FinishedBuild(directory, results, Theme(create_palette(results.report.accent)))
    if changed_input := find_changed_input(results, settings):
        message = get_text(
            t"The build in {directory} is stale: {changed_input} has changed since it was made."
        )
        if not allow_stale:
            raise InputError(t"{message} Build again, or add --allow-stale.")
        logger.warning(message)
    return FinishedBuild(directory, results, load_theme(settings))


def find_changed_input(results: Results, settings: Settings) -> str | None:
    # A follow-up is historical, and may itself recommend config changes.
    if get_report_kind(results) == "follow_up":
        return None
    provenance = results.provenance
    if compute_config_digest(settings) != provenance.config_sha256:
        return settings.source
    try:
        if has_changed_runs(results, settings):
            return get_text(t"the table of runs")
        has_table = settings.data.path and (settings.prices or settings.internal_ablation)
        current_digest = compute_data_digest(settings) if has_table else provenance.data_sha256
    except InputError:
        return get_text(t"the data, which can no longer be read,")
    return get_text(t"the data") if current_digest != provenance.data_sha256 else None


def has_changed_runs(results: Results, settings: Settings) -> bool:
    built_runs = results.ablation and results.ablation.runs
    runs = settings.ablation and settings.ablation.runs
    if not (built_runs and runs and runs.path):
        return False
    return open_runs_table(settings, runs).grid.sha256 != built_runs.sha256


def compute_data_digest(settings: Settings) -> str:
    """Return the SHA-256 of a file's bytes, or of the cells of a download or a directory."""
    if not is_url(resolve_table_path(settings)) and (digest := hash_table_file(settings)):
        return digest
    return load_dataset(settings).sha256
