"""Compilation of a built-in model, with its encoding, to a score."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import batched

import numpy as np

from cutline.analysis.estimators.blending import SerializedBlend
from cutline.analysis.estimators.features import DatePart
from cutline.analysis.estimators.fitted_encoding import (
    FittedEncoding,
    NumericFeature,
    OneHotFeature,
)
from cutline.analysis.estimators.serialization import LinearModel, Predictor, Tree
from cutline.localization import get_text
from cutline.training.final_model import FinalModel

from .expressions import ColumnCompiler
from .periods import compile_month_number
from .query import (
    Operand,
    QueryBuilder,
    Sql,
    UnsupportedExportError,
    build_case,
    build_minimum,
    to_sql,
)

MAX_LEAF_COUNT = 20_000  # per ensemble; the query has about 150 characters for each
MAX_SUM_LENGTH = 200  # SQLite limits the depth of an expression to 1,000
MAX_LOG_ODDS = 700  # PostgreSQL raises an error if EXP overflows or underflows


@dataclass(frozen=True)
class MatrixColumn:
    """One input of a predictor."""

    name: str
    value: Sql
    is_zero: str | None = None  # the condition for 0, if the only other value is 1

    def compile_split(self, query: QueryBuilder, threshold: float) -> str:
        if self.is_zero and 0 <= threshold < 1:
            return self.is_zero
        return f"{query.add_column(self.name, self.value)} <= {to_sql(threshold)}"


@dataclass(frozen=True)
class EncodingCompiler:
    """A compiler of the matrix that a `FittedEncoding` builds."""

    model: FinalModel
    columns: ColumnCompiler

    @property
    def query(self) -> QueryBuilder:
        return self.columns.source.query

    def get_kind(self, name: str) -> str:
        feature = self.model.schema.features.get(name)
        return feature.kind if feature and name not in self.model.computed_columns else "number"

    def compile_matrix(self, encoding: FittedEncoding) -> list[MatrixColumn]:
        matrix = [
            MatrixColumn(self.get_term_name(feature.term_index), self.compile_numeric(feature))
            for feature in encoding.numeric_features
        ]
        for block in encoding.one_hot_features:
            index, name = self.compile_column_index(block), self.get_term_name(block.term_index)
            multiplier = block.multiplier and self.compile_numeric(block.multiplier)
            value = self.query.add_column(name, multiplier) if multiplier else 1
            matrix += [
                MatrixColumn(
                    name,
                    build_case([(f"{index} = {column}", value)], 0),
                    None if multiplier else f"{index} <> {column}",
                )
                for column in range(block.width)
            ]
        return matrix

    def get_term_name(self, term_index: int) -> str:
        return " ".join(self.model.terms[term_index])

    def compile_hours(self, name: str) -> Sql:
        """Return the whole hours since 1970. The tolerance undoes the rounding of days."""
        return self.query.add_column(
            f"{name} hours", f"FLOOR({self.columns.compile_number(name) * 24 + 1e-7})"
        )

    def compile_numeric(self, feature: NumericFeature) -> Sql:
        term = self.model.terms[feature.term_index]
        if self.get_kind(term[0]) == "date":
            value = self.compile_hours(term[0]) / 24
        else:
            names = [name for name in term if self.get_kind(name) == "number"]
            value = reduce(Sql.__mul__, map(self.columns.compile_number, names))
        value = self.query.add_column(self.get_term_name(feature.term_index), value)
        if feature.is_missing_indicator:
            value = build_case([(f"{value} IS NULL", 1)], 0)
        else:
            value = clip_value(value, *feature.bounds) if feature.bounds else value
            value = Sql(f"COALESCE({value}, {to_sql(feature.fill_value)})")
        return (value - feature.mean) / feature.scale

    def compile_column_index(self, block: OneHotFeature) -> Sql:
        """Return the index of the nonzero column of `block`, or -1."""
        term = self.model.terms[block.term_index]
        if block.date_part:
            factors = [self.compile_date_part(term[0], block.date_part)]
        else:
            factors = [self.compile_code(n) for n in term if self.get_kind(n) == "category"]
        branches = [(" OR ".join(f"{each} IS NULL" for each in factors), block.missing_index)]
        branches += [
            (" AND ".join(f"{f} = {code}" for f, code in zip(factors, level, strict=True)), index)
            for level, index in zip(block.levels, block.column_indices, strict=True)
        ]
        index = build_integer_case(branches, block.unseen_index)
        return self.query.add_column(f"{self.get_term_name(block.term_index)} index", index)

    def compile_code(self, name: str) -> Sql:
        """Return the index of column `name` in its training categories: -1 if it is unseen."""
        text = self.columns.compile_text(name)
        groups = [[category] for category in self.model.schema.features[name].categories]
        conditions = self.columns.source.match_categories(text, groups)
        branches = [(condition, code) for code, condition in enumerate(conditions)]
        code = build_integer_case([*branches, (f"{text} IS NOT NULL", -1)])
        return self.query.add_column(f"{name} code", code)

    def compile_date_part(self, name: str, date_part: DatePart) -> Sql:
        hours = self.compile_hours(name)
        day = self.query.add_column(f"{name} day", f"FLOOR({hours / 24})")
        if date_part == "month":
            number, cycle = compile_month_number(self.query, day), 12
        else:
            number, cycle = (day, 7) if date_part == "weekday" else (Sql(f"FLOOR({hours / 6})"), 4)
        return self.query.add_column(date_part, f"{number} - {cycle} * FLOOR({number} / {cycle})")


def compile_blend(blend: SerializedBlend, encoder: EncodingCompiler) -> Sql:
    query = encoder.query
    scores = [
        compile_predictor(query, model.predictor, encoder.compile_matrix(model.encoding))
        for model in blend.models
    ]
    total = compile_dot_product(query, blend.weights, scores)
    return total if len(scores) == 1 else build_minimum(total, 1)


def compile_predictor(
    query: QueryBuilder, predictor: Predictor, matrix: Sequence[MatrixColumn]
) -> Sql:
    if isinstance(predictor, LinearModel):
        values = [column.value for column in matrix]
        total = compile_dot_product(query, predictor.coefficients, values) + predictor.intercept
        return compile_expit(query, total)
    leaf_count = sum(int(np.sum(tree.left <= 0)) for tree in predictor.trees)
    if leaf_count > MAX_LEAF_COUNT:
        raise UnsupportedExportError(
            get_text(t"a model of {leaf_count:,} leaves; the limit is {MAX_LEAF_COUNT:,}"),
            get_text(t'Use rank, or build with policy.kind = "rule" or with smaller trees.'),
        )
    is_forest = predictor.link == "mean"
    trees = [compile_tree(query, tree, matrix, is_float32=is_forest) for tree in predictor.trees]
    total = compile_sum(query, [predictor.intercept, *trees])
    if is_forest:
        return query.add_column("forest", total / len(trees))
    return compile_expit(query, total) if predictor.link == "logit" else total


def compile_tree(
    query: QueryBuilder, tree: Tree, matrix: Sequence[MatrixColumn], *, is_float32: bool
) -> Sql:
    """Return a flat CASE, because SQL Server nests at most ten. Leaves are listed from the left,
    so each needs only the splits at which its path turns left."""

    def iter_leaves(node: int, path: tuple[str, ...]) -> Iterator[tuple[str, float]]:
        if tree.left[node] <= 0:
            yield " AND ".join(path), tree.value[node]
            return
        threshold = float(np.clip(tree.threshold[node], -1e308, 1e308))
        threshold = widen_float32_threshold(threshold) if is_float32 else threshold
        split = matrix[tree.column[node]].compile_split(query, threshold)
        yield from iter_leaves(tree.left[node], (*path, split))
        yield from iter_leaves(tree.right[node], path)

    *branches, (_, default) = iter_leaves(0, ())
    return build_case(branches, default)


def widen_float32_threshold(threshold: float) -> float:
    """Return the greatest double whose nearest float32 is at most `threshold`."""
    below = np.float32(threshold)
    below = below if float(below) <= threshold else np.nextafter(below, np.float32(-np.inf))
    midpoint = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return midpoint if np.float32(midpoint) == below else float(np.nextafter(midpoint, -np.inf))


def compile_dot_product(
    query: QueryBuilder, weights: Iterable[float], values: Iterable[Sql]
) -> Sql:
    pairs = zip(weights, values, strict=True)
    return compile_sum(query, [float(weight) * value for weight, value in pairs if weight] or [0])


def compile_sum(query: QueryBuilder, terms: Sequence[Operand]) -> Sql:
    """Add `terms` from the left, as NumPy code does, so that the rounding is the same."""
    totals: list[Sql] = []
    for batch in batched(map(to_sql, terms), MAX_SUM_LENGTH, strict=False):
        totals = [query.add_column("total", " + ".join(map(str, [*totals, *batch])))]
    return totals[0]


def compile_expit(query: QueryBuilder, log_odds: Sql) -> Sql:
    clipped = clip_value(query.add_column("log_odds", log_odds), -MAX_LOG_ODDS, MAX_LOG_ODDS)
    return query.add_column("probability", to_sql(1) / (1 + Sql(f"EXP({-clipped})")))


def clip_value(value: Sql, low: float, high: float) -> Sql:
    return build_case(
        [(f"{value} < {to_sql(low)}", low), (f"{value} > {to_sql(high)}", high)], value
    )


def build_integer_case(branches: Iterable[tuple[str, int]], default: int | None = None) -> Sql:
    fallback = None if default is None else Sql(str(default))
    return build_case(((condition, Sql(str(value))) for condition, value in branches), fallback)
