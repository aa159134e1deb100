"""Conversion of model measurements into `AblationFindings`, without fitting."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from cutline.analysis.ablation.measurement import Measurement
from cutline.analysis.ablation.priorities import PendingIdea, prioritize_ideas
from cutline.analysis.ablation.selection import estimate_selection_bias, select_best_model
from cutline.analysis.ablation.verdicts import (
    PairedDifference,
    compute_paired_difference,
    compute_paired_differences,
)
from cutline.config.ablation import POLICY_METRICS, AblationSettings, Idea
from cutline.config.model import INITIAL
from cutline.pipelines.converters import convert_difference
from cutline.pipelines.provenance import redact_paths
from cutline.schemas.ablation import (
    AblationFindings,
    Change,
    Contrast,
    ExternalRunsMetadata,
    FoldScheme,
    ListedIdea,
    MeasuredBase,
    MeasuredIdea,
    MonetaryGain,
    MoneySaved,
    NoiseFloor,
    QueuedIdea,
    SeedScore,
    SelectedModel,
)
from cutline.schemas.training import ModelDescription

from .measurer import MeasuredModel


@dataclass(frozen=True)
class FindingsBuilder:
    """A builder of `AblationFindings` from all measurements of an ablation."""

    ablation: AblationSettings
    ideas: Sequence[Idea]  # with `drop = "each"` expanded to one idea per column
    measured: Mapping[str, MeasuredModel]  # by the name of a base or the id of an idea
    first_estimates: Mapping[str, float | None]
    # `changes` and `models` are empty for external runs.
    changes: Mapping[str, Change | None] = frozendict()
    models: Mapping[str, ModelDescription] = frozendict()
    cases_per_period: float | None = None
    # For external runs: each (variant, base) on the runs that both have, and each idea's seeds.
    matched_pairs: Mapping[tuple[str, str], tuple[Measurement, Measurement]] = frozendict()
    partial_seeds: Mapping[str, list[int]] = frozendict()

    def build_findings(
        self,
        *,
        scheme: FoldScheme,
        rows: int,
        test_rows_left_out: bool = False,
        stand_in: bool = False,
        hits_per_cases: float | None = None,
        runs: ExternalRunsMetadata | None = None,
    ) -> AblationFindings:
        ablation, scores = self.ablation, self.get_scores(INITIAL)
        budget = ablation.budget_minutes
        minutes_spent = math.fsum(idea.minutes or 0 for idea in ablation.ideas if not idea.pending)
        minutes_left = None if budget is None else max(round(budget - minutes_spent, 9), 0.0)
        queue, next_id = self.build_queue(minutes_left)
        low, high = min(scores), max(scores)
        return AblationFindings(
            metric=ablation.metric,
            hits_per_cases=hits_per_cases,
            seeds=list(ablation.seeds),
            folds=ablation.folds,
            scheme=scheme,
            rows=rows,
            test_rows_left_out=test_rows_left_out,
            stand_in=stand_in,
            higher_is_better=ablation.sign > 0,
            decimals=self.decimals,
            base_scores=list(map(SeedScore, ablation.seeds, scores, strict=False)),
            noise_floor=NoiseFloor(fmean(scores), low, high, high - low),
            registry=[self.build_measured_idea(idea) for idea in self.measured_ideas.values()],
            bases=[self.build_measured_base(name) for name in ablation.bases],
            queue=queue,
            budget_minutes=budget,
            minutes_spent=minutes_spent,
            minutes_left=minutes_left,
            next=next_id,
            ship=self.select_model_to_ship(has_intervals=scheme != "runs_by_seed"),
            runs=runs,
        )

    @cached_property
    def measured_ideas(self) -> dict[str, Idea]:
        return {idea.id: idea for idea in self.ideas if not idea.pending}

    @cached_property
    def decimals(self) -> int:
        """Displayed decimals. Policy and external metrics have no fixed scale, so theirs follow the
        magnitude of the initial scores.
        """
        magnitude = fmean(map(abs, self.get_scores(INITIAL)))
        if not (magnitude and (self.ablation.runs or self.ablation.metric in POLICY_METRICS)):
            return 4
        digits = 5 if self.ablation.runs and magnitude >= 1 else 4
        return max(digits - 1 - math.floor(math.log10(magnitude)), 0)

    def get_scores(self, name: str) -> list[float]:
        """Return the per-seed scores of model `name`, in the metric's original sign."""
        return [0.0 + self.ablation.sign * score for score in self.measured[name].metric.scores]

    @cached_property
    def differences(self) -> dict[tuple[str, str], PairedDifference]:
        """All comparisons by (variant, base), jointly adjusted for multiple comparisons."""
        names = [(name, INITIAL) for name in (*self.ablation.bases, *self.measured_ideas)]
        names += [(name, idea.base) for name, idea in self.measured_ideas.items()]
        pairs = {pair: self.get_measurement_pair(*pair) for pair in names}
        return dict(zip(pairs, compute_paired_differences(list(pairs.values())), strict=True))

    def get_measurement_pair(self, name: str, base: str) -> tuple[Measurement, Measurement]:
        pair = self.measured[name].metric, self.measured[base].metric
        return self.matched_pairs.get((name, base), pair)

    def get_difference(self, name: str, base: str = INITIAL) -> PairedDifference:
        return self.differences[name, base]

    def build_contrast(self, name: str, base: str = INITIAL) -> Contrast:
        difference, pair = (
            self.get_difference(name, base),
            (self.measured[name], self.measured[base]),
        )
        return Contrast(
            **vars(convert_difference(difference)),
            negligible=difference.is_negligible(self.decimals),
            score=fmean(self.get_scores(name)),
            worth=self.compute_worth(*pair),
            converged=all(model.converged for model in pair),
            measured=max(model.date for model in pair),
        )

    def compute_worth(self, variant: MeasuredModel, base: MeasuredModel) -> MonetaryGain | None:
        if variant.cost is None or base.cost is None:
            return None
        savings = compute_paired_difference(variant.cost, base.cost)

        def scale_savings(cases: float) -> MoneySaved:
            return MoneySaved(savings.mean * cases, savings.low * cases, savings.high * cases)

        cases = self.cases_per_period
        return MonetaryGain(scale_savings(1), scale_savings(cases) if cases else None)

    def build_listed_idea(self, idea: Idea) -> ListedIdea:
        change, first = self.changes.get(idea.id), self.first_estimates[idea.id]
        return ListedIdea(
            id=idea.id,
            name=idea.name,
            base=idea.base,
            minutes=idea.minutes,
            expected_gain=idea.expected_gain,
            change=change and redact_record_paths(change),
            first_estimate=first,
            estimate_edited=first != idea.expected_gain,
        )

    def build_measured_idea(self, idea: Idea) -> MeasuredIdea:
        contrast = self.build_contrast(idea.id, idea.base)
        return MeasuredIdea(
            **vars(self.build_listed_idea(idea)),
            **vars(contrast),
            seeds=self.partial_seeds.get(idea.id),
        )

    def build_measured_base(self, name: str) -> MeasuredBase:
        idea_gains = (
            self.get_difference(idea.id, idea.base).mean
            for idea in self.ablation.resolve_base_ideas(name)
        )
        contrast = vars(self.build_contrast(name))
        return MeasuredBase(
            **contrast,
            name=name,
            ideas=self.list_idea_ids(name),
            sum_of_parts=math.fsum(idea_gains),
        )

    def list_idea_ids(self, base: str) -> list[str]:
        return [
            idea.id
            for idea in self.ablation.ideas
            if idea in self.ablation.resolve_base_ideas(base)
        ]

    def build_queue(self, minutes_left: float | None) -> tuple[list[QueuedIdea], str | None]:
        """Return the pending ideas by descending gain per hour, and the id of the next one."""
        pending = {idea.id: self.build_listed_idea(idea) for idea in self.ideas if idea.pending}
        pending_ideas = [
            PendingIdea(idea.id, idea.minutes, idea.expected_gain) for idea in pending.values()
        ]
        ordered, best = prioritize_ideas(pending_ideas, minutes_left)
        return [
            QueuedIdea(
                **vars(pending[pending_idea.id]),
                gain_per_hour=pending_idea.gain_per_hour,
                fits=pending_idea.is_within_budget(minutes_left),
            )
            for pending_idea in ordered
        ], best.id if best else None

    def select_model_to_ship(self, *, has_intervals: bool) -> SelectedModel:
        names = (*self.ablation.bases, *self.measured_ideas) if has_intervals else ()
        best = select_best_model(
            {
                name: difference
                for name in names
                if not (difference := self.get_difference(name)).is_negligible(self.decimals)
            },
            {
                name: (idea.base, self.get_difference(name, idea.base))
                for name, idea in self.measured_ideas.items()
            },
        )
        gain, base = self.build_contrast(best) if best else None, best or INITIAL
        model, idea = self.models.get(base), None
        if added := self.measured_ideas.get(base):
            base, idea = added.base, added.id
        ideas = [*self.list_idea_ids(base), *([idea] if idea else [])]
        differences = {
            idea_id: self.get_difference(idea_id, self.measured_ideas[idea_id].base)
            for idea_id in ideas
        }
        confirmed_ids = [idea_id for idea_id in ideas if differences[idea_id].is_confirmed_gain]
        confirmed_ids.sort(key=lambda idea_id: -differences[idea_id].mean)
        pairs = [self.get_measurement_pair(name, INITIAL) for name in names]
        bias = min(estimate_selection_bias(pairs), gain.mean) if gain else 0.0
        return SelectedModel(
            base, idea, ideas, confirmed_ids, model and redact_record_paths(model), gain, bias
        )


def redact_record_paths[Record](record: Record) -> Record:
    """Return `record` with each path among its parameters reduced to its last component."""
    fields = vars(record)
    redacted = {
        key: redact_paths(fields[key]) for key in ("params", "value", "was") if key in fields
    }
    return type(record)(**fields | redacted)
