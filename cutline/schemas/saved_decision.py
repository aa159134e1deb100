"""Schema of decision.json: the policy, its provenance and its forecast."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from cutline.analysis.data.periods import PeriodUnit
from cutline.analysis.inference.estimate import Range
from cutline.analysis.policy.policy import PolicyKind, Priority
from cutline.errors import InputError
from cutline.localization import Term

from .migrations import migrate_decision
from .simple_rule import RuleClause

DECISION_FORMAT = 3

IsoDate = Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")]
ColumnType = Literal["number", "date", "category", "boolean"]


@dataclass(frozen=True, kw_only=True)
class SavedCapacity:
    """A count, share or budget per `cases` cases."""

    cases: float
    count: float | None = None
    share: float | None = None
    budget: float | None = None
    period: PeriodUnit | None = None
    passes_over: bool = True  # whether a budget skips an unaffordable case instead of stopping


@dataclass(frozen=True, kw_only=True)
class SavedCalibration:
    """Knots of a piecewise-linear map from score to probability."""

    scores: list[float]
    chances: list[float]


@dataclass(frozen=True, kw_only=True)
class SavedReview:
    """Cost, accuracy and capacity of manual review."""

    cost: float
    accuracy: float = 1.0
    capacity: SavedCapacity | None = None


@dataclass(frozen=True, kw_only=True)
class SavedReviewInterval:
    """Reviewed score interval, with the mean utilities that determined it."""

    start: float | None  # None is unbounded
    end: float | None
    benefit: float
    waste: float


@dataclass(frozen=True, kw_only=True)
class SavedStatistic:
    """A point estimate with its precision."""

    value: float
    cases: float  # effective sample size
    wander: float = 0.0  # between-period variance, as a number of perfectly correlated cases


@dataclass(frozen=True, kw_only=True)
class SavedProfile:
    """Aggregate statistics of the test scores, for drift detection."""

    edges: list[float]  # ascending thresholds
    shares: list[SavedStatistic]  # share of cases at or above each edge
    base_rate: SavedStatistic
    roc_auc: SavedStatistic | None


@dataclass(frozen=True, kw_only=True)
class SavedForecast:
    """Aggregates of the test split that `check` compares outcomes with."""

    gain: Range | None
    actions: float
    fixed_cost: float
    success_rate: float
    delivered: Range
    left_alone: SavedStatistic
    value: float | None
    cost: float | None
    late_prices: bool
    outlook: Range | None
    with_reviews: Range | None = None
    delivered_wander: float = 0.0
    outlook_wander: float = 0.0


@dataclass(frozen=True, kw_only=True)
class SavedArrivals:
    """Arrival statistics of the history. The defaults apply if they are unknown."""

    date_step: float | None = None
    weekdays: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)
    size_ranges: dict[PeriodUnit, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SavedRule:
    clauses: tuple[RuleClause, ...]
    default_score: float  # of a case that matches no clause


@dataclass(frozen=True, kw_only=True)
class SavedDecision:
    """The content of decision.json, in key order. docs/after.md lists the keys."""

    rule: PolicyKind  # before capacity
    ranking: Priority = Priority.SCORE
    threshold: float | None = None  # on the input scale; only if rule="threshold"
    direction: Literal["higher", "lower"] = "higher"
    capacity: SavedCapacity | None = None
    calibration: SavedCalibration
    desk: SavedReview | None = None
    band: SavedReviewInterval | None = None
    format: int = DECISION_FORMAT
    name: str
    date: IsoDate
    review_date: IsoDate
    policy: PolicyKind  # the rule, once capacity is respected
    limit: float | None  # the actions that capacity allowed for each `cases` test cases
    cases: float
    prices: dict[str, float | str]
    base_rate: float
    cost_per_case: float
    model: str  # the column of scores, or the kind of model that was trained
    trained: bool
    simple_rule: SavedRule | None = None  # if set, it gives the scores, and no model does
    probabilities: bool  # whether every score lay between 0 and 1
    id: str | None = None  # the column that named each case
    group: str | None = None  # the column whose cases belong together
    holdout_salt: str | None = None  # if absent, it is derived from `settings`
    data_sha256: str
    settings: dict[str, Any]
    profile: SavedProfile
    promise: SavedForecast
    column_types: dict[str, ColumnType] = field(default_factory=dict)  # of the columns it reads
    arrivals: SavedArrivals = field(default_factory=SavedArrivals)
    offer_indices: tuple[int, ...] = ()  # of the actions in `prices` that may be assigned
    arm_calibrations: tuple[SavedCalibration, ...] = ()  # one per action of an experiment
    has_date_features: bool = False  # whether the trained model's scores depend on a date column
    date_order: Literal["day_first", "month_first"] | None = None  # as read in the history
    decimal: Literal[".", ","] | None = None  # as read in the history
    model_sha256: str | None = None  # of MODEL_FILE_NAME in the same directory

    def __post_init__(self) -> None:
        has_threshold = self.threshold is not None and math.isfinite(self.threshold)
        if has_threshold != (self.rule == "threshold"):
            raise ValueError(
                'threshold must be finite if and only if rule="threshold"; '
                f'got rule="{self.rule}", threshold={self.threshold}'
            )


def read_decision(file: Path) -> SavedDecision:
    """Read a decision.json of any released format."""
    try:
        saved = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(
            t"Cannot read the decision {file}: {Term(error.strerror)}. A build with [prices] "
            t"writes one."
        ) from None
    except ValueError:
        raise InputError(t"{file} is not JSON. Name a decision.json.") from None
    version = saved.get("format") if isinstance(saved, dict) else None
    if isinstance(version, int) and version > DECISION_FORMAT:
        raise InputError(t"A newer Cutline wrote {file} (format {version}). Upgrade to read it.")
    try:
        return TypeAdapter(SavedDecision).validate_python(migrate_decision(saved))
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(map(str, first_error["loc"]))
        if not key and (cause := first_error.get("ctx", {}).get("error")):
            raise InputError(t"{file} is not a valid decision.json: {cause}.") from None
    except (LookupError, TypeError, AttributeError) as error:
        key = error.args[0] if isinstance(error, KeyError) else "settings"
    raise InputError(
        t'{file} is not a valid decision.json: "{key or "format"}" is missing or invalid.'
    )
