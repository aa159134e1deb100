"""The simple rule: an ordered list of conjunctions that gives each case a score.

decision.json and results.json store these dataclasses, so their field names are a file format.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from ..arrays import BoolArray, FloatArray, IntArray

type Operator = Literal["<", "<=", ">", ">=", "=", "in", "not in", "is blank", "is not blank"]

_COMPARISONS: frozendict[str, np.ufunc] = frozendict(
    {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "=": np.equal}
)


class CategoricalValues(Protocol):
    """A text column, such as a `pandas.Categorical`. Code -1 is a blank."""

    @property
    def codes(self) -> IntArray: ...

    @property
    def categories(self) -> Iterable[str]: ...


type RuleColumn = FloatArray | CategoricalValues  # NaN is a blank


@dataclass(frozen=True)
class Condition:
    """`column operator value` for numbers, or `column operator categories` for text.

    A blank cell matches if and only if `matches_blank`, whatever the operator. Other cells never
    match "is blank", and always match "is not blank". An unseen category matches "not in".
    """

    column: str
    operator: Operator
    value: float | None = None
    categories: tuple[str, ...] = ()
    matches_blank: bool = False

    def match_rows(self, values: RuleColumn) -> BoolArray:
        is_blank = np.isnan(values) if isinstance(values, np.ndarray) else values.codes < 0
        if self.operator in ("is blank", "is not blank"):
            matches = np.full(len(is_blank), self.operator == "is not blank")
        elif isinstance(values, np.ndarray):
            assert self.value is not None
            matches = _COMPARISONS[self.operator](values, self.value)
        else:
            is_listed = np.array([*(name in self.categories for name in values.categories), False])
            matches = is_listed[values.codes] == (self.operator == "in")
        return np.where(is_blank, self.matches_blank, matches)


@dataclass(frozen=True)
class Clause:
    """A case that meets all `conditions`, and no earlier clause, gets `score`."""

    conditions: tuple[Condition, ...]
    score: float

    def match_rows(self, columns: Mapping[str, RuleColumn]) -> BoolArray:
        matches = [each.match_rows(columns[each.column]) for each in self.conditions]
        return np.asarray(np.logical_and.reduce(matches), bool)


@dataclass(frozen=True)
class DecisionList:
    """SQL's `CASE WHEN clause THEN score ... ELSE default_score END`. Scores descend, so a
    threshold selects the cases that match any of the first few `clauses`."""

    clauses: tuple[Clause, ...]
    default_score: float

    @property
    def conditions(self) -> list[Condition]:
        return [condition for clause in self.clauses for condition in clause.conditions]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(condition.column for condition in self.conditions))

    def compute_scores(self, columns: Mapping[str, RuleColumn], row_count: int) -> FloatArray:
        """Return the score of each row of `columns`, which must include `self.columns`."""
        scores = np.full(row_count, float(self.default_score))
        for clause in reversed(self.clauses):
            scores[clause.match_rows(columns)] = clause.score
        return scores
