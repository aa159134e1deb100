"""Schema of results.json: the `ablation` block."""

from dataclasses import dataclass
from typing import Any, Literal

from cutline.analysis.ablation.verdicts import SeedVote

from .training import ModelDescription

type FoldScheme = Literal[
    "stratified", "grouped", "time", "grouped_time", "runs_by_seed", "runs_by_fold"
]


@dataclass(frozen=True)
class ModelChange:
    kind: Literal["model"]
    model: str
    was: str


@dataclass(frozen=True)
class ParamChange:
    kind: Literal["params"]
    name: str
    value: Any
    was: Any


@dataclass(frozen=True)
class DerivedChange:
    kind: Literal["derived"]
    name: str
    expression: str
    redefines: bool


@dataclass(frozen=True)
class DropChange:
    kind: Literal["drop"]
    columns: list[str]
    each: bool


@dataclass(frozen=True)
class InteractionsChange:
    kind: Literal["interactions"]
    products: list[list[str]]
    all: bool


type Change = ModelChange | ParamChange | DerivedChange | DropChange | InteractionsChange


@dataclass(frozen=True)
class MoneySaved:
    total: float
    low: float
    high: float


@dataclass(frozen=True)
class MonetaryGain:
    """A model's saving over its base, with a 95% interval."""

    per_case: MoneySaved
    per_period: MoneySaved | None


@dataclass(frozen=True)
class Difference:
    """A variant's score minus its base's, so that positive is better."""

    differences: tuple[float, ...]  # by seed
    mean: float
    min: float
    max: float
    wins: int
    losses: int
    verdict: SeedVote
    low: float
    high: float
    confirmed: bool  # the seeds agree and the difference is significant

    @property
    def is_confirmed_gain(self) -> bool:
        return self.confirmed and self.verdict is SeedVote.IMPROVES


@dataclass(frozen=True)
class Contrast(Difference):
    """Comparison of two models, in the metric and, if prices are configured, in money."""

    negligible: bool  # whether the mean difference rounds to zero
    score: float
    worth: MonetaryGain | None
    converged: bool
    measured: str  # the date


@dataclass(frozen=True)
class ListedIdea:
    """An idea as configured, with its first recorded gain estimate."""

    id: str
    name: str | None
    base: str
    change: Change | None  # None if it is only a name
    minutes: float | None
    expected_gain: float | None
    first_estimate: float | None
    estimate_edited: bool


@dataclass(frozen=True)
class MeasuredIdea(Contrast, ListedIdea):
    """An idea with its contrast against its base."""

    seeds: list[int] | None = None  # those of `differences`, if the pair lacks some of the study's


@dataclass(frozen=True)
class QueuedIdea(ListedIdea):
    gain_per_hour: float | None
    fits: bool  # within the remaining time budget


@dataclass(frozen=True)
class MeasuredBase(Contrast):
    """A base that combines several ideas, with its contrast against the initial model."""

    name: str
    ideas: list[str]
    sum_of_parts: float


@dataclass(frozen=True)
class SeedScore:
    seed: int
    score: float


@dataclass(frozen=True)
class NoiseFloor:
    """Variation of the initial model's score across seeds."""

    mean: float
    min: float
    max: float
    range: float


@dataclass(frozen=True)
class SelectedModel:
    """The recommended model: a base plus at most one idea."""

    base: str
    idea: str | None
    ideas: list[str]  # all included ideas
    earned_by: list[str]  # included ideas with a confirmed individual gain, best first
    model: ModelDescription | None  # None for external runs
    gain: Contrast | None  # over the initial model; None if that is selected
    selection_bias: float = 0.0  # the part of `gain` that is due to selecting the best of many


@dataclass(frozen=True)
class ExternalRunsMetadata:
    """Metadata of a table of externally produced runs."""

    name: str
    sha256: str
    initial: str  # name of the initial model in the table


@dataclass(frozen=True)
class AblationFindings:
    """Measured ideas, the recommended model and the queue of pending ideas."""

    metric: str
    hits_per_cases: float | None  # number of cases that "capacity_hits" refers to
    seeds: list[int]
    folds: int
    scheme: FoldScheme
    rows: int  # training rows, or the number of external runs
    test_rows_left_out: bool
    stand_in: bool  # whether a trained surrogate replaces the supplied scores
    higher_is_better: bool
    decimals: int
    base_scores: list[SeedScore]
    noise_floor: NoiseFloor
    registry: list[MeasuredIdea]
    bases: list[MeasuredBase]
    queue: list[QueuedIdea]
    budget_minutes: float | None
    minutes_spent: float
    minutes_left: float | None
    next: str | None  # the id of the idea to try next
    ship: SelectedModel
    runs: ExternalRunsMetadata | None = None

    @property
    def can_confirm(self) -> bool:
        """Whether sampling variance is estimable, which needs folds as well as seeds."""
        return self.scheme != "runs_by_seed"

    @property
    def next_idea(self) -> QueuedIdea | None:
        return next((idea for idea in self.queue if idea.id == self.next), None)
