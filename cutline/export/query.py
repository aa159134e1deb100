"""Construction of a query in sqlglot's generic dialect, one computed column at a time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from string.templatelib import Template

from sqlglot import exp

from cutline.errors import InputError
from cutline.io.column_names import split_name

type Operand = Sql | float

MAX_ALIAS_LENGTH = 40  # PostgreSQL truncates identifiers at 63 bytes


class UnsupportedExportError(InputError):
    """A part of the decision has no exact equivalent in SQL."""

    def __init__(self, subject: str, remedy: Template | str = t"Use rank.") -> None:
        super().__init__(t"SQL cannot reproduce {subject}. {remedy}")


@dataclass(frozen=True)
class Sql:
    """A SQL value. Its operators let the formulas of `cutline.analysis` compile unchanged."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: Operand) -> Sql:
        return apply_operator(self, "+", other)

    def __radd__(self, other: float) -> Sql:
        return apply_operator(other, "+", self)

    def __sub__(self, other: Operand) -> Sql:
        return self if other == 0 else apply_operator(self, "-", other)

    def __rsub__(self, other: float) -> Sql:
        return apply_operator(other, "-", self)

    def __mul__(self, other: Operand) -> Sql:
        return self if other == 1 else apply_operator(self, "*", other)

    def __rmul__(self, other: float) -> Sql:
        return self if other == 1 else apply_operator(other, "*", self)

    def __truediv__(self, other: Operand) -> Sql:
        return self if other == 1 else apply_operator(self, "/", other)

    def __neg__(self) -> Sql:
        return Sql(f"(-{self})")


def to_sql(value: Operand) -> Sql:
    """Return `value` as SQL. The exponent makes a literal a double instead of a decimal."""
    if isinstance(value, Sql):
        return value
    text = repr(float(value))
    text = text if "e" in text else f"{text.removesuffix('.0')}e0"
    return Sql(f"({text})" if text.startswith("-") else text)


def apply_operator(left: Operand, operator: str, right: Operand) -> Sql:
    return Sql(f"({to_sql(left)} {operator} {to_sql(right)})")


def quote_text(text: str) -> str:
    return exp.Literal.string(text).sql()


def quote_identifier(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()


def build_case(branches: Iterable[tuple[str, Operand]], default: Operand | None = None) -> Sql:
    """Return the value of the first of `branches` whose condition holds, or else `default`."""
    clauses = "".join(f" WHEN {condition} THEN {to_sql(value)}" for condition, value in branches)
    fallback = Sql("NULL") if default is None else to_sql(default)
    return Sql(f"CASE{clauses} ELSE {fallback} END") if clauses else fallback


def build_maximum(first: Operand, second: Operand) -> Sql:
    """Return the greater value, or NULL if either is. GREATEST differs by dialect in that case."""
    return _select_by_comparison(to_sql(first), to_sql(second), ">=", "<")


def build_minimum(first: Operand, second: Operand) -> Sql:
    return _select_by_comparison(to_sql(first), to_sql(second), "<=", ">")


def _select_by_comparison(first: Sql, second: Sql, operator: str, inverse: str) -> Sql:
    return build_case(
        [(f"{first} {operator} {second}", first), (f"{first} {inverse} {second}", second)]
    )


@dataclass
class QueryBuilder:
    """A chain of common table expressions. Each column is computed in the earliest one that
    follows all the columns that it refers to."""

    table: exp.Table
    steps: list[list[str]] = field(default_factory=list)
    step_by_alias: dict[str, int] = field(default_factory=dict)
    alias_by_text: dict[str, str] = field(default_factory=dict)

    def get_source_column(self, name: str) -> Sql:
        """Return a reference that is valid only in a column that refers to no computed one."""
        # Unqualified, SQLite would read a missing column's quoted name as a string.
        return Sql(f"source_table.{quote_identifier(name)}")

    def add_column(self, name: str, value: Sql | str) -> Sql:
        """Compute `value` once, under an alias derived from `name`, and return that alias."""
        if (text := str(value)) in self.step_by_alias:
            return Sql(text)
        if text not in self.alias_by_text:
            stem = re.sub(r"^[^a-z]+|[^a-z0-9_]", "", "_".join(split_name(name))) or "value"
            alias = f"{stem[:MAX_ALIAS_LENGTH]}_{len(self.step_by_alias) + 1}"
            words = re.findall(r"\w+", re.sub(r"""'[^']*'|"[^"]*\"""", "", text))
            step_index = 1 + max((self.step_by_alias.get(word, -1) for word in words), default=-1)
            if step_index == len(self.steps):
                self.steps.append([])
            self.steps[step_index].append(f"{text} AS {alias}")
            self.step_by_alias[alias], self.alias_by_text[text] = step_index, alias
        return Sql(self.alias_by_text[text])

    def build_select(self, columns: Iterable[tuple[str, Sql]]) -> str:
        """Return the query whose result has the named `columns`."""
        source, definitions = f"{self.table.sql()} AS source_table", []
        for step_index, step in enumerate(self.steps):
            selected = ", ".join(["*", *step] if step_index else step)
            definitions.append(f"step_{step_index + 1} AS (SELECT {selected} FROM {source})")
            source = f"step_{step_index + 1}"
        selected = ", ".join(f"{value} AS {quote_identifier(name)}" for name, value in columns)
        return f"WITH {', '.join(definitions)} SELECT {selected} FROM {source}"
