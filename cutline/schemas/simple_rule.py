"""Schema of the simple rule, in results.json and decision.json."""

from dataclasses import dataclass

from cutline.analysis.inference.estimate import Estimate
from cutline.analysis.policy.decision_list import Operator


@dataclass(frozen=True)
class RuleCondition:
    """`column operator value` for numbers, or `column operator categories` for text."""

    column: str
    operator: Operator
    value: float | None = None
    categories: tuple[str, ...] = ()
    matches_blank: bool = False


@dataclass(frozen=True)
class RuleClause:
    """A case that meets all `conditions`, and no earlier clause, gets `score`."""

    conditions: tuple[RuleCondition, ...]
    score: float


@dataclass(frozen=True)
class RuleGroup(RuleClause):
    """The evaluated cases whose first matching clause is this one."""

    share: float  # of all cases
    rate: float | None  # of positives or, in an experiment, the effect
    selected: bool  # whether `score` reaches the rule's threshold, or any action is given
    actions: dict[str, float] | None = None  # the share of the group that gets each action


@dataclass(frozen=True)
class SimpleRule:
    """A rule of a few conditions, priced beside the model that it was fitted to."""

    conditions: int  # in the selected groups
    columns: list[str]  # of those conditions
    groups: list[RuleGroup]  # by descending score
    is_plan: bool
    selects_rest: bool  # whether spare capacity goes to the cases that match no group
    capacity_decides: bool
    flagged_share: float
    overlap: float  # share of the model's actions that fall in the selected groups
    net_gain: Estimate
    versus_model: Estimate
    versus_no_model: Estimate
    model_versus_no_model: Estimate
    retained_share: float | None  # None unless `model_versus_no_model` is positive
    rest: RuleGroup | None = None  # the cases that match no group, if there are several actions
