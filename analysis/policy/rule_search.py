"""Search for the few conjunctions whose union has the highest total utility.

Clauses are grown by sequential covering with SLIPPER's criterion (Cohen and Singer, 1999), and
improved by local search with a penalty per condition. Unlike a tree's leaves, they repeat no
condition merely to exclude an earlier clause.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays import BoolArray, FloatArray, IntArray
from .decision_list import Clause, Condition, DecisionList, RuleColumn
from .rule_conditions import generate_condition_pairs, round_cut

SAMPLE_SIZE = 3_000
MAX_COLUMNS = 12  # searched jointly, after univariate screening
CONDITION_PENALTY = 0.005  # share of the attainable gain that each condition must add
ROUNDING_TOLERANCE = 0.003  # share of the attainable gain that a rounder cut may lose
MAX_GROWN_CONDITIONS = 4  # in a new clause
EXTRA_CONDITIONS = 4  # grown beyond the limit, and then pruned
# Integer utilities of this absolute sum add exactly in float32, so every BLAS gives the same rule.
UTILITY_SCALE = 2**22
DEFAULT_SCORE = 1.0  # clauses score 2, 3 and so on, so that no score resembles a probability


@dataclass(frozen=True)
class SampledCategories:
    codes: IntArray
    categories: Sequence[str]


def select_column_rows(values: RuleColumn, rows: IntArray) -> RuleColumn:
    if isinstance(values, np.ndarray):
        return values[rows]
    return SampledCategories(values.codes[rows], list(values.categories))


def sample_by_utility(utilities: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return a systematic sample of about SAMPLE_SIZE indices, half of each sign and favouring
    large `utilities`, with their inverse inclusion probabilities."""
    if len(utilities) <= SAMPLE_SIZE:
        return np.arange(len(utilities)), np.ones(len(utilities))
    probabilities, is_positive = np.abs(utilities), utilities > 0
    for mask in (is_positive, ~is_positive):
        sizes = probabilities[mask]
        shares = sizes / (sizes.sum() or 1) + 1 / max(len(sizes), 1)
        probabilities[mask] = np.minimum(shares * SAMPLE_SIZE / 4, 1)
    indices = np.flatnonzero(np.diff(np.floor(np.cumsum(probabilities) + 0.5), prepend=0))
    return indices, 1 / probabilities[indices]


def screen_columns(columns: Mapping[str, RuleColumn], utilities: FloatArray) -> list[str]:
    """Return the MAX_COLUMNS names whose bins explain most of `utilities`, in table order."""
    if len(columns) <= MAX_COLUMNS:
        return list(columns)
    centered = utilities - utilities.mean()

    def measure_association(name: str) -> float:
        if isinstance(values := columns[name], np.ndarray):
            edges = np.sort(values)[np.arange(1, 8) * len(values) // 8]
            bins = np.where(np.isnan(values), 8, np.searchsorted(edges, values))
        else:
            bins = values.codes.astype(np.intp) + 1
        counts = np.bincount(bins)
        explained = np.sum(np.bincount(bins, centered) ** 2 / counts.clip(1))
        return float(explained - np.count_nonzero(counts) * centered.var())

    selected = sorted(columns, key=measure_association, reverse=True)[:MAX_COLUMNS]
    return [name for name in columns if name in selected]


def fit_decision_list(
    columns: Mapping[str, RuleColumn],
    rows: IntArray,
    utilities: FloatArray,
    sizes: FloatArray,
    max_conditions: int,
) -> DecisionList:
    """Fit a rule to `rows` of `columns`. `utilities` is the gain from acting on each of those rows,
    and `sizes` the capacity that it uses. Clauses descend by utility per unit of size."""
    indices, weights = sample_by_utility(utilities)
    utilities, sizes = utilities[indices] * weights, sizes[indices] * weights
    if not utilities.min() < 0 < utilities.max():
        return DecisionList((), DEFAULT_SCORE)
    utilities = np.rint(utilities * (UTILITY_SCALE / np.abs(utilities).sum()))
    sample = {name: select_column_rows(values, rows[indices]) for name, values in columns.items()}
    # Signs are equally frequent in the sample, so they screen better than the skewed utilities.
    names = screen_columns(sample, np.sign(utilities) * np.sqrt(np.abs(utilities)))
    pairs = [p for name in names for p in generate_condition_pairs(name, sample[name], utilities)]
    if not pairs:
        return DecisionList((), DEFAULT_SCORE)
    matches = np.array([first.match_rows(sample[first.column]) for first, _ in pairs])
    attainable_gain = min(utilities.clip(min=0).sum(), -utilities.clip(max=0).sum())
    search = ClauseSearch(matches, utilities)
    search.fit_clauses(max_conditions, CONDITION_PENALTY * attainable_gain)
    conditions = [first for first, _ in pairs] + [second for _, second in pairs]
    clauses = [[conditions[index] for index in clause] for clause in search.clauses]
    _round_cuts(clauses, sample, utilities, ROUNDING_TOLERANCE * attainable_gain)
    return _order_clauses(clauses, sample, utilities, sizes)


class ClauseSearch:
    """Mutable search state. A clause lists condition indices: index i is row i of `matches`, and
    index i + len(matches) is its complement."""

    def __init__(self, matches: BoolArray, utilities: FloatArray) -> None:
        self.matches = np.concatenate([matches, ~matches])
        self.matrix, self.utilities = matches.astype(np.float32), utilities.astype(np.float32)
        self.clauses: list[list[int]] = []

    @property
    def condition_count(self) -> int:
        return sum(map(len, self.clauses))

    def fit_clauses(self, max_conditions: int, penalty: float) -> None:
        self._add_clauses(max_conditions + EXTRA_CONDITIONS, penalty)
        pruning_penalty = max(penalty, 1)
        while self.condition_count > max_conditions:
            pruning_penalty *= 1.4
            self._improve_clauses(0, pruning_penalty, stop_count=max_conditions)
        self._add_clauses(max_conditions, penalty)

    def _sum_by_condition(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        sums = self.matrix @ values
        return np.concatenate([sums, values.sum() - sums])

    def _match_clause(self, clause: list[int]) -> BoolArray:
        return np.asarray(self.matches[clause].all(axis=0))

    def _get_uncovered_utilities(self, excluded: list[int] | None = None) -> NDArray[np.float32]:
        """Return the utilities, with 0 for rows that a clause other than `excluded` covers."""
        utilities = self.utilities
        for clause in self.clauses:
            if clause is not excluded:
                utilities = utilities * ~self._match_clause(clause)
        return utilities

    def _add_clauses(self, max_conditions: int, penalty: float) -> None:
        while (spare_count := max_conditions - self.condition_count) > 0:
            utilities = self._get_uncovered_utilities()
            clause = self._grow_clause(utilities, min(spare_count, MAX_GROWN_CONDITIONS))
            if not (clause := self._improve_clause(clause, utilities, spare_count, penalty)):
                break
            self.clauses.append(clause)
        self._improve_clauses(max_conditions, penalty)

    def _grow_clause(self, utilities: NDArray[np.float32], max_length: int) -> list[int]:
        clause, best_quality = list[int](), -np.inf
        for _ in range(max_length):
            covered = utilities * self._match_clause(clause)
            gains, losses = (self._sum_by_condition((s * covered).clip(min=0)) for s in (1, -1))
            qualities = np.where(gains > 0, np.sqrt(gains) - np.sqrt(losses), -np.inf)
            if qualities.max() <= best_quality:
                break
            clause, best_quality = [*clause, int(qualities.argmax())], qualities.max()
        return clause

    def _improve_clauses(self, max_conditions: int, penalty: float, stop_count: int = -1) -> None:
        """Improve each clause given the others, until at most `stop_count` conditions remain."""
        for clause in self.clauses[::-1]:
            if self.condition_count <= stop_count:
                break
            max_length = len(clause) + max_conditions - self.condition_count
            utilities = self._get_uncovered_utilities(excluded=clause)
            clause[:] = self._improve_clause(clause, utilities, max_length, penalty)
            self.clauses = [each for each in self.clauses if each]

    def _improve_clause(
        self, clause: list[int], utilities: NDArray[np.float32], max_length: int, penalty: float
    ) -> list[int]:
        """Replace, add or remove one condition at a time while the penalized gain rises. Return
        an empty list if that gain is not positive."""
        best_gain = float(utilities @ self._match_clause(clause)) - penalty * len(clause)
        while clause:
            bases = [clause[:index] + clause[index + 1 :] for index in range(len(clause))]
            moves = []
            for base in bases + [clause] * (len(clause) < max_length):
                covered = utilities * self._match_clause(base)
                sums = self._sum_by_condition(covered)
                if base:
                    moves.append((float(covered.sum()) - penalty * len(base), base))
                extended = [*base, int(sums.argmax())]
                moves.append((float(sums.max()) - penalty * len(extended), extended))
            gain, moved = max(moves, key=lambda move: move[0])
            if gain <= best_gain:
                break
            best_gain, clause = gain, moved
        return clause if best_gain > 0 else []


def _match_conditions(
    conditions: Sequence[Condition], sample: Mapping[str, RuleColumn]
) -> BoolArray:
    return Clause(tuple(conditions), 0).match_rows(sample)


def _round_cuts(
    clauses: list[list[Condition]],
    sample: Mapping[str, RuleColumn],
    utilities: FloatArray,
    tolerance: float,
) -> None:
    """Round each numeric cut of `clauses` in place, given all other conditions."""
    for clause in clauses:
        uncovered = utilities
        for other in clauses:
            if other is not clause:
                uncovered = uncovered * ~_match_conditions(other, sample)
        for index, condition in enumerate(clause):
            values = sample[condition.column]
            if isinstance(values, np.ndarray) and condition.operator in ("<", ">="):
                decisive = uncovered * _match_conditions(
                    clause[:index] + clause[index + 1 :], sample
                )
                clause[index] = round_cut(condition, values, decisive, tolerance)


def _order_clauses(
    clauses: list[list[Condition]],
    sample: Mapping[str, RuleColumn],
    utilities: FloatArray,
    sizes: FloatArray,
) -> DecisionList:
    remaining = {tuple(clause): _match_conditions(clause, sample) for clause in clauses}
    ordered = []
    while remaining := {key: mask for key, mask in remaining.items() if mask.any()}:
        best = max(remaining, key=lambda c: utilities @ remaining[c] / (sizes @ remaining[c]))
        ordered.append(best)
        remaining = {key: mask & ~remaining[best] for key, mask in remaining.items()}
    scores = (DEFAULT_SCORE + len(ordered) - index for index in range(len(ordered)))
    return DecisionList(tuple(map(Clause, ordered, scores, strict=True)), DEFAULT_SCORE)
