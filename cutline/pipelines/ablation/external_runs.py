"""The ablation pipeline for a table of external runs."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from cutline.analysis.ablation.runs import measure_runs
from cutline.analysis.arrays import FloatArray
from cutline.config import Settings
from cutline.config.ablation import AblationSettings, Idea
from cutline.config.model import INITIAL
from cutline.errors import InputError, suggest_name
from cutline.io.column_names import match_names, normalize_name
from cutline.io.readers.formats import TableSource
from cutline.io.runs.load import Runs, load_runs
from cutline.io.runs.pairing import PairedRuns
from cutline.pipelines.converters import convert_measurement
from cutline.pipelines.provenance import build_provenance, describe_report
from cutline.publishing.registry import Registry
from cutline.report import Report
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.catalog import build_summary
from cutline.schemas import Check
from cutline.schemas.ablation import AblationFindings, ExternalRunsMetadata
from cutline.schemas.findings import DataMetadata, Findings, LocalizedCheck, Results
from cutline.training.fingerprints import compute_digest

from .findings import FindingsBuilder
from .measurer import MeasuredModel
from .records import record_first_estimate, record_result


@dataclass(frozen=True)
class ExternalRunsPipeline:
    """Paired runs, with `ablation` merged from the config and the runs table."""

    settings: Settings
    paired_runs: PairedRuns
    ablation: AblationSettings

    @classmethod
    def from_settings(
        cls, settings: Settings, table: TableSource | None = None
    ) -> ExternalRunsPipeline:
        """Load the runs and raise `InputError` if any cannot be paired. Write nothing."""
        assert settings.ablation
        paired_runs = PairedRuns.from_runs(load_runs(settings, table))
        pipeline = cls(
            settings, paired_runs, resolve_ablation_settings(settings.ablation, paired_runs)
        )
        for name in pipeline.model_names:
            paired_runs.validate_model(pipeline.get_run_name(name))
        return pipeline

    @property
    def runs(self) -> Runs:
        return self.paired_runs.runs

    @property
    def model_names(self) -> list[str]:
        measured_ids = (idea.id for idea in self.measured_ideas)
        return [INITIAL, *self.ablation.bases, *measured_ids]

    def get_run_name(self, name: str) -> str:
        titles = (idea.name for idea in self.ablation.ideas if idea.id == name)
        return match_run_name(self.runs, name, *titles) or name

    @property
    def measured_ideas(self) -> list[Idea]:
        return [idea for idea in self.ablation.ideas if not idea.pending]

    @cached_property
    def paired_scores(self) -> dict[tuple[str, str], tuple[FloatArray, FloatArray]]:
        """The scores of each (variant, base) comparison, on the runs that both have."""
        pairs = [(name, INITIAL) for name in self.model_names if name != INITIAL]
        pairs += [(idea.id, idea.base) for idea in self.measured_ideas]
        return {
            pair: self.paired_runs.get_paired_scores(*map(self.get_run_name, pair))
            for pair in pairs
        }

    def count_runs(self) -> int:
        scores = [self.paired_runs.get_scores(self.get_run_name(name)) for name in self.model_names]
        return int(np.isfinite(np.stack(scores)).sum())

    def compute_findings(self) -> tuple[AblationFindings, tuple[Check, ...]]:
        ablation, runs, registry = self.ablation, self.runs, Registry(self.settings.file)
        today = self.settings.report.date.isoformat()
        first_estimates = {
            idea.id: record_first_estimate(registry, ablation, idea, today)
            for idea in ablation.ideas
        }
        measured = {name: self.measure_model(name, registry, today) for name in self.model_names}
        matched_pairs = {
            pair: (measure_runs(ablation.sign * scores), measure_runs(ablation.sign * base_scores))
            for pair, (scores, base_scores) in self.paired_scores.items()
        }
        partial_seeds = {}
        for idea in self.measured_ideas:
            variant, base = matched_pairs[idea.id, idea.base]
            pair = (
                replace(measured[idea.id], metric=variant),
                replace(measured[idea.base], metric=base),
            )
            record_result(registry, idea, None, pair, ablation.metric)
            has_seed = np.isfinite(self.paired_scores[idea.id, idea.base][0]).any(axis=1)
            if not has_seed.all():
                partial_seeds[idea.id] = list(compress(ablation.seeds, has_seed))
        builder = FindingsBuilder(
            ablation,
            ablation.ideas,
            measured,
            first_estimates,
            matched_pairs=matched_pairs,
            partial_seeds=partial_seeds,
        )
        findings = builder.build_findings(
            scheme="runs_by_fold" if ablation.folds > 1 else "runs_by_seed",
            rows=self.count_runs(),
            runs=ExternalRunsMetadata(runs.table.name, runs.table.grid.sha256, runs.initial),
        )
        return findings, self.collect_checks(registry)

    def measure_model(self, name: str, registry: Registry, today: str) -> MeasuredModel:
        ablation, grid = self.ablation, self.runs.table.grid
        scores = ablation.sign * self.paired_runs.get_scores(self.get_run_name(name))
        key = compute_digest(name, ablation.metric, ablation.seeds, scores)
        measurement = measure_runs(scores)
        record = {
            "date": today,
            "metric": ablation.metric,
            "model": {"name": name},
            "data": {"name": grid.name, "sha256": grid.sha256, "rows": grid.row_count},
            "protocol": {"seeds": ablation.seeds, "folds": ablation.folds},
            **asdict(convert_measurement(measurement)),
        }
        return MeasuredModel(
            key, measurement, None, True, registry.add_record("scores", key, record)["date"]
        )

    def collect_checks(self, registry: Registry) -> tuple[Check, ...]:
        runs, used_names = self.runs, set(map(self.get_run_name, self.model_names))
        checks = [
            Check(f"runs_{reason}", {"count": count, "name": runs.table.name})
            for reason, count in runs.table.excluded_counts.items()
        ]
        if unused_names := sorted({*runs.scores, *runs.unfinished} - used_names - {""}):
            checks.append(
                Check("runs_left_out", {"names": unused_names[:10], "count": len(unused_names)})
            )
        bases = dict.fromkeys(self.ablation.bases, INITIAL)
        bases |= {idea.id: idea.base for idea in self.measured_ideas}
        keys = {
            name: self.paired_runs.get_keys(self.get_run_name(name)) for name in self.model_names
        }
        dropped_counts = {name: len(keys[name] ^ keys[base]) for name, base in bases.items()}
        if names := [name for name, count in dropped_counts.items() if count]:
            checks.append(
                Check("runs_unpaired", {"names": names[:10], "count": sum(dropped_counts.values())})
            )
        return (*checks, *([Check("registry_not_saved")] if registry.has_unsaved_records else []))

    def build_report(self) -> Report:
        """Build the report of a config that has `ablation.runs` and no `[prices]`."""
        settings, grid = self.settings, self.runs.table.grid
        (ablation, checks), about = self.compute_findings(), describe_report(settings, grid.name)
        translator = Translator(about, settings.report.templates)
        findings = Findings(
            report=about,
            data=self.describe_data(),
            provenance=build_provenance(settings, grid.sha256),
            ablation=ablation,
            checks=[
                LocalizedCheck(check.code, translator(f"checks.{check.code}", **check.facts), False)
                for check in checks
            ],
        )
        return Report(
            Results(**vars(findings), summary=build_summary(findings, translator)), None, settings
        )

    def describe_data(self) -> DataMetadata:
        table, row_count = self.runs.table, self.count_runs()
        return DataMetadata(
            name=table.name,
            rows=row_count,
            rows_in_parts=row_count,
            rows_read=table.row_count + sum(table.excluded_counts.values()),
            set_aside={},  # reported as checks instead
            positives=0,
            features=[],
            grouped=False,
            split="column",
            validation=None,
            test=None,
        )


def match_run_name(runs: Runs, *names: str | None) -> str | None:
    """Return the first model name in `runs` that matches one of `names`, or None."""
    return next(
        (run_name for name in names if name for run_name in match_names(name, runs.scores)), None
    )


def resolve_ablation_settings(
    ablation: AblationSettings, paired_runs: PairedRuns
) -> AblationSettings:
    """Return `ablation` with the ideas, seeds, folds and metric of the runs table."""
    runs = paired_runs.runs
    metric = ablation.explicit_metric or runs.columns["score"].removeprefix("metrics.")
    higher_is_better = ablation.higher_is_better
    if higher_is_better is None:
        higher_is_better = runs.infer_direction(metric)
    if higher_is_better is None:
        raise InputError(
            t'Is a higher "{metric}" better? Add higher_is_better = true or false under '
            t"[ablation] in {runs.table.settings.source}."
        )
    resolved = ablation.model_copy(
        update={
            "metric": metric,
            "higher_is_better": higher_is_better,
            "ideas": tuple(resolve_ideas(ablation, paired_runs)),
            "seeds": paired_runs.seeds,
            "folds": paired_runs.fold_count,
        }
    )
    try:
        resolved.validate_names()
    except ValueError as error:
        location = runs.table.locate_setting("ablation")
        raise InputError(t"With {runs.table.name}, {error} ({location})") from None
    return resolved


def resolve_ideas(ablation: AblationSettings, paired_runs: PairedRuns) -> list[Idea]:
    """Return the configured ideas, then those only in the table. Complete runs clear `pending`."""
    runs, locate_setting = paired_runs.runs, paired_runs.runs.table.locate_setting
    ids = {match_run_name(runs, name): name for name in (INITIAL, *ablation.bases)}
    ids |= {match_run_name(runs, idea.id, idea.name): idea.id for idea in ablation.ideas}
    unlisted = sorted(
        runs.scores.keys() - ids.keys(), key=lambda name: (normalize_name(name), name)
    )
    # Leave out partly run ideas, unless none remains: `validate_model` then explains why.
    retained = [name for name in unlisted if not paired_runs.is_partly_run(name)]
    unlisted = retained if retained or ablation.ideas else unlisted
    ideas = []
    for idea in (*ablation.ideas, *(Idea.model_construct(id=name) for name in unlisted)):
        name = match_run_name(runs, idea.id, idea.name)
        if name is None and not idea.pending:
            raise InputError(
                t'{runs.table.name} has no finished run of "{idea.id}". '
                t"{suggest_name(idea.id, runs.scores)} If it is yet to be run, add pending = true. "
                t"({locate_setting(idea.key)})"
            )
        config_base, table_base = (
            base and ids.get(match_run_name(runs, base) or "", base)
            for base in (idea.base, runs.bases.get(name or ""))
        )
        config_base = INITIAL if match_names(idea.base, [runs.initial]) else config_base
        if table_base and "base" in idea.model_fields_set and config_base != table_base:
            raise InputError(
                t'{runs.table.name} gives "{idea.id}" the base "{table_base}", and the config '
                t'gives it "{idea.base}". Keep one. ({locate_setting(idea.key)})'
            )
        is_pending = idea.pending and not (name and paired_runs.is_complete(name))
        ideas.append(
            idea.model_copy(update={"base": table_base or config_base, "pending": is_pending})
        )
    return ideas
