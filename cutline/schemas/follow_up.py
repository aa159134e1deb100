"""Schema of results.json: the `follow_up` and `holdout` blocks."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BeforeValidator

from cutline.analysis.inference.estimate import Estimate, Range
from cutline.analysis.monitoring.advice import Advice
from cutline.analysis.monitoring.attribution import Basis
from cutline.analysis.monitoring.earnings import Cause


@dataclass(frozen=True)
class HoldoutSize:
    """Duration and opportunity cost of holding out `share` of the selected cases."""

    share: float
    cases: float  # held out in each period
    periods: int  # until the gain is detectable
    forgone: float  # in each period
    advised: bool
    halving_periods: int | None = None  # until a check detects a halved effect


def migrate_advice(advice: object) -> object:
    """Map the value "clarify", which stored results may hold, to the advice for any stale plan."""
    return "recut" if advice == "clarify" else advice


@dataclass(frozen=True, kw_only=True)
class CaseCounts:
    """Case counts by selection, action and outcome status."""

    cases: int
    chosen: int  # to be acted on
    chosen_known: int
    chosen_positives: int
    acted: int
    skipped: int  # chosen, but not acted on
    unchosen: int  # acted on, though held out or never chosen
    priced: int  # actions included in the gain
    unknown: int  # actions with no outcome
    held: int
    held_known: int
    held_positives: int
    unmatched: int  # outcomes that belong to no listed case
    reviewed: int = 0  # sent to review, and in no count of actions above
    reviews_priced: int = 0  # reviews included in the gain
    unresolved: int = 0  # priced actions and reviews with no outcome, counted as failures
    immature: int = 0  # actions younger than data.label_delay, which are not priced


@dataclass(frozen=True)
class GapStep:
    cause: Cause
    amount: float


@dataclass(frozen=True)
class PeriodEarnings:
    """The forecast and realized gain of one list or table."""

    name: str
    acted: int
    promised: Estimate | None
    earned: Estimate | None


@dataclass(frozen=True)
class GainEvidence:
    """The test of the gain that decided the verdict, on the latest `period_count` periods."""

    period_count: int
    promised: Range
    earned: Range
    difference: Range  # earned minus promised, with the bounds of the sequential test


@dataclass(frozen=True)
class RateCap:
    """The positive rate of the cases left alone, against guardrails.max_rate_left."""

    label: str
    cap: float
    rate: Range
    status: Literal["kept", "near", "broken"]


type NextStep = Literal[
    "continue", "wait", "pause", "change_success_rate", "rebuild", "retrain", "verify_outcomes"
]


@dataclass(frozen=True, kw_only=True)
class FollowUpFindings:
    """All results of a follow-up. docs/monitoring.md describes the fields."""

    stale: bool
    advice: Annotated[Advice, BeforeValidator(migrate_advice)]
    decided: str  # the date of the decision
    listed: bool  # whether a work list identified the treated cases
    counts: CaseCounts
    promised: Estimate | None
    earned: Estimate | None
    measured_by: Literal["holdout", "outcomes"] | None
    basis: Basis | None
    fell: bool
    page_one: float | None  # forecast scaled to the observed duration; the start of `gap`
    gap: list[GapStep]
    cause: Cause | None  # the most negative component of `gap`
    assumed_success_rate: float
    success_rate: Range | None
    periods: list[PeriodEarnings] = field(default_factory=list)
    promise_gap: list[GapStep] = field(default_factory=list)  # from `promised` to `earned`
    planned_actions: float | None = None  # in the decision's report, for the same duration
    evidence: GainEvidence | None = None
    rate_cap: RateCap | None = None
    next_step: NextStep | None = None  # None only in stored results
    suggested_success_rate: float | None = None
    implied_success_rate: Range | None = None  # the estimate that `suggested_success_rate` rounds
    wait_periods: int | None = None
