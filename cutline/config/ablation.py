"""The `[ablation]` table: ideas to measure, and the bases that they are compared with."""

from collections import Counter
from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from cutline.errors import format_quoted_list, suggest_name
from cutline.localization import get_text

from .config_table import ConfigTable, Names, NonNegative, Number, ensure_list
from .model import INITIAL, Folds, Kind, Params, Seed
from .runs import RunsSettings

MAX_IDEAS = 500  # about 40 report pages
MAX_RUNS = 100_000
POLICY_METRICS = ("cost", "capacity_hits")
# scikit-learn's binary scorers, listed so that `metric` is validated without importing it.
SCORERS = (
    *(f"roc_auc{end}" for end in ("", "_ovr", "_ovo", "_ovr_weighted", "_ovo_weighted")),
    "average_precision",
    "neg_log_loss",
    "neg_brier_score",
    "d2_log_loss_score",
    "d2_brier_score",
    "accuracy",
    "balanced_accuracy",
    "matthews_corrcoef",
    "positive_likelihood_ratio",
    "neg_negative_likelihood_ratio",
    *(
        name + average
        for average in ("", "_macro", "_micro", "_weighted")
        for name in ("f1", "precision", "recall", "jaccard")
    ),
)
# Also the order in which a base applies changes, whatever the order of its list.
CHANGE_KINDS = ("model", "params", "derived", "drop", "interactions")

Interactions = tuple[tuple[str, ...], ...]


def parse_interactions(value: Any) -> Interactions | Literal["all"]:
    if value == "all":
        return "all"
    interactions = ensure_list(value)
    if interactions and all(isinstance(name, str) for name in interactions):
        interactions = [interactions]  # one pair, without the outer brackets
    if not all(isinstance(names, list | tuple) and len(names) >= 2 for names in interactions):
        raise ValueError(
            get_text(t'must be "all", or pairs of columns such as [["rain", "traffic"]]')
        )
    return tuple(tuple(str(name) for name in names) for names in interactions)


def parse_dropped_columns(value: Any) -> tuple[str, ...] | Literal["each"]:
    return "each" if value == "each" else tuple(str(name) for name in ensure_list(value))


class Idea(ConfigTable):
    id: Annotated[str, Field(min_length=1, max_length=200)]
    """A short label. Default: `name`."""
    name: Annotated[str, Field(max_length=200)] | None = None
    """What readers see."""
    base: str = INITIAL
    """What it changes and is compared with."""
    minutes: NonNegative | None = None
    """Estimated work."""
    expected_gain: Number | None = None
    """Estimated gain in the metric. Positive is better."""
    pending: bool = False
    """Queues it unmeasured. It then needs no change."""
    model: Kind | None = None
    """Another `model.kind`, with default parameters."""
    params: Params = {}
    """One hyperparameter: `{ C = 0.1 }`."""
    derived: dict[str, str] = {}
    """Adds or redefines one derived column."""
    drop: Annotated[tuple[str, ...] | Literal["each"], PlainValidator(parse_dropped_columns)] = ()
    """Columns to drop together, or `"each"` in turn. Columns built from them stay."""
    interactions: Annotated[Interactions | Literal["all"], PlainValidator(parse_interactions)] = ()
    """Products of raw columns, `[["a", "b"]]`, or `"all"` numeric pairs."""

    @property
    def change(self) -> str | None:
        """The member of `CHANGE_KINDS` that is set. Pending and external ideas may have none."""
        return next((change for change in CHANGE_KINDS if getattr(self, change)), None)

    @property
    def key(self) -> str:
        """The config key that error messages cite for this idea."""
        return f"ablation.ideas[{self.id}]" + (f".{self.change}" if self.change else "")

    @property
    def assigned_keys(self) -> tuple[str, ...]:
        """The settings that this idea assigns, on which two ideas can conflict."""
        return (
            *(["model"] if self.model else []),
            *(f"params.{name}" for name in self.params),
            *(f"derived.{name}" for name in self.derived),
        )

    @model_validator(mode="before")
    @classmethod
    def set_default_id(cls, values: Any) -> Any:
        has_name = isinstance(values, dict) and "name" in values
        return {"id": values["name"], **values} if has_name else values

    @model_validator(mode="after")
    def validate_single_change(self) -> Self:
        changes = [
            *self.assigned_keys,
            *(name for name in ("drop", "interactions") if getattr(self, name)),
        ]
        if len(changes) > 1:
            raise ValueError(
                get_text(
                    t"makes {len(changes)} changes ({format_quoted_list(changes)}); expected one, "
                    t"so that a gain can be attributed to it. Write one idea for each change, and "
                    t"combine them in ablation.bases"
                )
            )
        if self.pending and self.minutes == 0:
            raise ValueError(get_text(t"is pending, so its minutes must be more than 0"))
        return self


class AblationSettings(ConfigTable):
    runs: RunsSettings | None = None
    """A table of [external runs](ablations.md#runs-made-elsewhere): its path, or these keys.
    Columns are detected by name."""
    metric: Annotated[str, Field(min_length=1, max_length=60)] = "roc_auc"
    """A binary scikit-learn scorer, `"cost"` or `"capacity_hits"`. With `runs`, any name."""
    higher_is_better: bool | None = None
    """For `runs`, unless the metric is a known one."""
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1, max_length=100)] = (0, 1, 2, 3, 4)
    """Each shuffles the folds and seeds the model."""
    folds: Folds = 5
    """Cross-validation folds per seed."""
    budget_minutes: NonNegative | None = None
    """The time budget that ideas spend."""
    bases: dict[str, Names] = {}
    """Named combinations of ideas and bases: `{ new = ["C", "D"] }`."""
    ideas: Annotated[tuple[Idea, ...], BeforeValidator(ensure_list)] = ()
    """Up to 500 ideas, each with exactly one of the last five keys."""

    @property
    def explicit_metric(self) -> str | None:
        return self.metric if "metric" in self.model_fields_set else None

    @property
    def sign(self) -> int:
        """1 if higher scores are better, else -1."""
        higher = self.metric != "cost" if self.higher_is_better is None else self.higher_is_better
        return 1 if higher else -1

    def resolve_base_ideas(self, base: str, ancestors: tuple[str, ...] = ()) -> tuple[Idea, ...]:
        """Return the ideas that turn the initial model into `base`, in application order."""
        if base in ancestors:
            raise ValueError(
                get_text(
                    t'the base "{base}" depends on itself, through {format_quoted_list(ancestors)}'
                )
            )
        by_id = {idea.id: idea for idea in self.ideas}
        if idea := by_id.get(base):  # among runs, one idea may be the base of another
            return (*self.resolve_base_ideas(idea.base, (*ancestors, base)), idea)
        adopted: dict[str, Idea] = {}
        for name in self.bases.get(base, ()):
            ideas = (
                [by_id[name]]
                if name in by_id
                else self.resolve_base_ideas(name, (*ancestors, base))
            )
            adopted |= {idea.id: idea for idea in ideas}

        def get_sort_key(idea: Idea) -> tuple[int, int]:
            return len(self.resolve_base_ideas(idea.base, (*ancestors, base))), (
                *CHANGE_KINDS,
                None,
            ).index(idea.change)

        return tuple(sorted(adopted.values(), key=get_sort_key))

    @field_validator("metric")
    @classmethod
    def validate_metric(cls, metric: str, info: ValidationInfo) -> str:
        if info.data.get("runs"):
            return metric
        known = (*POLICY_METRICS, *SCORERS)
        if metric.lower() not in known:
            hint = suggest_name("roc_auc" if metric.lower() == "auc" else metric, known)
            raise ValueError(get_text(t'"{metric}" is not a binary classification metric. {hint}'))
        return metric.lower()

    @field_validator("seeds")
    @classmethod
    def validate_unique_seeds(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError(
                get_text(t"lists a seed twice in {list(seeds)}. Each seed must be unique")
            )
        return seeds

    @model_validator(mode="after")
    def validate_source_options(self) -> Self:
        """Require a change in each measured idea without `runs`, and forbid one with `runs`."""
        if len(self.ideas) > MAX_IDEAS:
            raise ValueError(
                get_text(t"lists {len(self.ideas):,} ideas, and the limit is {MAX_IDEAS}")
            )
        for idea in self.ideas:
            if self.runs and idea.change:
                raise ValueError(
                    get_text(
                        t'the idea "{idea.id}" has `{idea.change}`, but with `runs` nothing is '
                        t"fitted. Describe the change in its name"
                    )
                )
            if not (self.runs or idea.change or idea.pending):
                raise ValueError(
                    get_text(
                        t'the idea "{idea.id}" changes nothing. Give it one of '
                        t"{format_quoted_list(CHANGE_KINDS)}, or queue it with pending = true"
                    )
                )
        if self.runs:
            if "folds" in self.model_fields_set:
                raise ValueError(
                    get_text(t"has `runs`, whose own column gives the folds. Remove `folds`")
                )
            return self  # names are validated after the runs table is merged in
        if self.higher_is_better == (self.metric == "cost"):
            raise ValueError(
                get_text(
                    t'higher_is_better contradicts the direction of metric "{self.metric}". '
                    t"Remove it; it applies only to `runs`"
                )
            )
        self.validate_names()
        return self

    def validate_names(self) -> None:
        ids = [idea.id for idea in self.ideas]
        names = Counter([*ids, INITIAL, *self.bases])
        bases = [INITIAL, *self.bases, *(ids if self.runs else ())]
        for name, count in names.items():
            if count > 1:
                raise ValueError(get_text(t'"{name}" names more than one idea or base. Rename one'))
        for idea in self.ideas:
            if idea.base not in bases:
                raise ValueError(
                    get_text(
                        t'the idea "{idea.id}" names a base "{idea.base}" that is not in '
                        t"{get_text(t'the runs') if self.runs else 'ablation.bases'}. "
                    )
                    + suggest_name(idea.base, bases)
                )
        for base, members in self.bases.items():
            for name in members:
                if name not in names:
                    raise ValueError(
                        get_text(
                            t'the base "{base}" lists "{name}", which is neither an idea nor a '
                            t"base. "
                        )
                        + suggest_name(name, names)
                    )
        for base in dict.fromkeys(
            [*self.bases, *(idea.base for idea in self.ideas if not idea.pending)]
        ):
            if base != INITIAL:
                self.validate_base(base)

    def validate_base(self, base: str) -> None:
        ideas = self.resolve_base_ideas(base)
        if not ideas:
            raise ValueError(get_text(t'the base "{base}" lists no idea'))
        for idea in ideas:
            if idea.pending:
                raise ValueError(
                    get_text(
                        t'the base "{base}" adopts "{idea.id}", which is still pending. '
                        t"Remove `pending` to measure it, or take it out of the base"
                    )
                )
            if idea.drop == "each":
                raise ValueError(
                    get_text(
                        t'the base "{base}" adopts "{idea.id}", which drops each column in turn. '
                        t"Write an idea that drops the one you mean"
                    )
                )
        for first, later in combinations(ideas, 2):
            if (
                first.assigned_keys
                and first.assigned_keys == later.assigned_keys
                and first not in self.resolve_base_ideas(later.base)
            ):
                raise ValueError(
                    get_text(
                        t'the base "{base}" adopts "{first.id}" and "{later.id}", which both set '
                        t"{first.assigned_keys[0]}. Keep one"
                    )
                )
