"""Compilation of derived columns and prices. It mirrors `Expression.evaluate_node`."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

from cutline.errors import InputError
from cutline.io.column_names import match_names
from cutline.io.expressions.expression import Expression, parse_conditional, parse_expression
from cutline.io.parsers.categories import fold_values
from cutline.localization import get_text

from .columns import TEXT_TYPES, SourceReader
from .query import (
    Sql,
    UnsupportedExportError,
    apply_operator,
    build_case,
    build_maximum,
    build_minimum,
    quote_text,
    to_sql,
)

ARITHMETIC_OPERATORS = frozendict({ast.Add: "+", ast.Sub: "-", ast.Mult: "*"})
COMPARISON_OPERATORS = frozendict(
    {ast.Eq: "=", ast.NotEq: "<>", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
)
# Some databases have no infinity, yet max(log(0), 0) is 0. This value stands for it.
INFINITY = "1.7e308"
UNBOUNDED_FUNCTIONS = frozendict(
    log=f"CASE WHEN {{0}} > 0 THEN LN({{0}}) WHEN {{0}} = 0 THEN -{INFINITY} END",
    log10=f"CASE WHEN {{0}} > 0 THEN COMMON_LOGARITHM({{0}}) WHEN {{0}} = 0 THEN -{INFINITY} END",
    log1p=f"CASE WHEN {{0}} > -1 THEN LN(1 + {{0}}) WHEN {{0}} = -1 THEN -{INFINITY} END",
    exp=f"CASE WHEN {{0}} > 709 THEN {INFINITY} WHEN {{0}} < -708 THEN 0 ELSE EXP({{0}}) END",
)
FUNCTIONS = UNBOUNDED_FUNCTIONS | frozendict(
    abs="ABS({0})",
    sqrt="CASE WHEN {0} >= 0 THEN SQRT({0}) END",
    floor="FLOOR({0})",
    ceil="CEIL({0})",
    is_blank="CASE WHEN {0} IS NULL THEN 1e0 ELSE 0e0 END",
)


@dataclass(frozen=True)
class ColumnCompiler:
    """A compiler of stored and derived columns by name, the counterpart of `ColumnResolver`."""

    source: SourceReader
    derived: Mapping[str, str]

    @property
    def names(self) -> list[str]:
        return [*self.source.column_types, *self.derived]

    def resolve_name(self, name: str) -> str:
        if not (matches := [name] if name in self.names else match_names(name, self.names)):
            raise InputError(
                t'The decision does not record the type of column "{name}". Build again to export.'
            )
        return matches[0]

    def parse_text(self, text: str, key: str) -> ExpressionCompiler:
        return ExpressionCompiler(self, parse_expression(text, key, self.names, self.resolve_name))

    def get_definition(self, name: str) -> ExpressionCompiler:
        return self.parse_text(self.derived[name], f"data.derived.{name}")

    def is_text(self, name: str) -> bool:
        if name in self.derived:
            return bool(self.get_definition(name).expression.literals)
        return self.source.column_types[name] in TEXT_TYPES

    def compile_number(self, name: str) -> Sql:
        if (name := self.resolve_name(name)) not in self.derived:
            return self.source.read_number(name)
        if self.is_text(name):
            return self.source.parse_boolean(self.compile_text(name))
        return self.get_definition(name).compile_column(name)

    def compile_text(self, name: str) -> Sql:
        if (name := self.resolve_name(name)) not in self.derived:
            return self.source.read_text(name)
        definition = self.get_definition(name)
        if not self.is_text(name):
            raise definition.create_error(get_text(t"a computed number that is read as text"))
        return self.source.query.add_column(
            name, definition.compile_text(definition.expression.tree)
        )


@dataclass(frozen=True)
class ExpressionCompiler:
    """A compiler of one expression, which the build has validated. NULL stands for NaN."""

    columns: ColumnCompiler
    expression: Expression

    def create_error(self, feature: str) -> UnsupportedExportError:
        return UnsupportedExportError(
            get_text(t'{feature}, in "{self.expression.text}" ({self.expression.key})'),
            get_text(t"Use rank, or compute that column in the table and build again."),
        )

    def compile_column(self, name: str) -> Sql:
        return self.columns.source.query.add_column(name, self.compile_finite(self.expression.tree))

    def compile_operand(self, node: ast.expr) -> Sql:
        """Compile `node` to a literal or a column, so that repeating it costs nothing."""
        value = self.compile_node(node)
        is_literal = isinstance(node, ast.Constant)
        return value if is_literal else self.columns.source.query.add_column("operand", value)

    def compile_finite(self, node: ast.expr) -> Sql:
        """Compile `node` with NULL in place of infinity."""
        called = {each.id.lower() for each in ast.walk(node) if isinstance(each, ast.Name)}
        if isinstance(node, ast.BinOp) or called.isdisjoint(UNBOUNDED_FUNCTIONS):
            return self.compile_node(node)
        value = self.compile_operand(node)
        return build_case([(f"ABS({value}) < {INFINITY}", value)])

    def compile_text(self, node: ast.expr) -> Sql:
        if isinstance(node, ast.Name):
            if (literal := self.expression.literals.get(node.id)) is None:
                return self.columns.compile_text(self.expression.names[node.id])
            [key] = fold_values([literal])
            return Sql(quote_text(key) if key else "NULL")
        conditional = parse_conditional(node)
        assert conditional is not None
        return self.select_branch(conditional[0], *map(self.compile_text, conditional[1:]))

    def select_branch(self, condition: ast.expr | None, first: Sql, second: Sql) -> Sql:
        if condition is None:
            return Sql(f"COALESCE({first}, {second})")
        value = self.compile_operand(condition)
        return build_case([(f"{value} <> 0", first), (f"{value} = 0", second)])

    def compile_node(self, node: ast.expr) -> Sql:
        columns, names = self.columns, self.expression.names
        if conditional := parse_conditional(node):
            return self.select_branch(conditional[0], *map(self.compile_node, conditional[1:]))
        match node:
            case ast.Constant(value=int() | float() as number):
                return to_sql(number)
            case ast.Name(id=name):
                return columns.compile_number(names[name])
            case ast.BinOp():
                return self.compile_arithmetic(node)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.compile_node(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return -self.compile_node(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return convert_condition(f"{self.compile_operand(operand)} = 0")
            case ast.BoolOp(op, operands):
                connective = " OR " if isinstance(op, ast.Or) else " AND "
                conditions = (f"{self.compile_operand(each)} <> 0" for each in operands)
                return convert_condition(connective.join(conditions))
            case ast.Compare(ast.Name(name), [op], [ast.Constant(str(category))]):
                [condition] = columns.source.match_categories(
                    columns.compile_text(names[name]), [[category]], merges_booleans=False
                )
                is_equality = isinstance(op, ast.Eq)
                return build_case([(condition, is_equality)], not is_equality)
            case ast.Compare(left, ops, comparators):
                pairs = pairwise(map(self.compile_operand, (left, *comparators)))
                results = (
                    convert_condition(f"{first} {COMPARISON_OPERATORS[type(op)]} {second}")
                    for op, (first, second) in zip(ops, pairs, strict=True)
                )
                return reduce(Sql.__mul__, results)
            case ast.Call(ast.Name("is_blank"), [ast.Name(name)]) if columns.is_text(names[name]):
                return Sql(FUNCTIONS["is_blank"].format(columns.compile_text(names[name])))
            case ast.Call(ast.Name(name), arguments):
                return self.compile_call(name.lower(), arguments)
        raise self.create_error(ast.unparse(node))

    def compile_arithmetic(self, node: ast.BinOp) -> Sql:
        query = self.columns.source.query
        left, right = map(self.compile_finite, (node.left, node.right))
        if operator := ARITHMETIC_OPERATORS.get(type(node.op)):
            result = apply_operator(left, operator, right)
            # Deep nesting would exceed the recursion limit of a parser.
            return query.add_column("operand", result) if result.text[:8] == "(" * 8 else result
        if isinstance(node.op, ast.Div):
            return left / Sql(f"NULLIF({right}, 0)")
        left = query.add_column("operand", left)
        if isinstance(node.op, ast.Pow):
            right = query.add_column("exponent", right)
            is_defined = (
                f"{left} > 0 OR {left} = 0 AND {right} >= 0 OR {left} < 0 "
                f"AND {right} = FLOOR({right})"
            )
            return build_case([(is_defined, Sql(f"POWER({left}, {right})"))])
        match node.right:  # in floating point, 1 // 0.1 is 9 whereas FLOOR(1 / 0.1) is 10
            case ast.Constant(int() | float() as divisor) if divisor and divisor % 1 == 0:
                quotient = Sql(f"FLOOR({left / right})")
                return quotient if isinstance(node.op, ast.FloorDiv) else left - right * quotient
        raise self.create_error(get_text(t"// or % by anything but a positive whole number"))

    def compile_call(self, name: str, arguments: list[ast.expr]) -> Sql:
        query = self.columns.source.query
        if name in FUNCTIONS:
            return Sql(FUNCTIONS[name].format(self.compile_operand(arguments[0])))
        if name == "round":
            value, *digits = map(self.compile_finite, arguments)
            value, scale = query.add_column("operand", value), Sql("1e0")
            scale = Sql(f"POWER(10e0, {digits[0]})") if digits else scale
            return Sql(f"SIGN({value})") * Sql(f"FLOOR(ABS({value}) * {scale} + 0.5e0)") / scale
        if name not in ("min", "max", "clip"):
            raise self.create_error(f"{name}()")
        value, *others = map(self.compile_operand, arguments)
        for index, other in enumerate(others):
            is_lower_bound = name == "max" or (name == "clip" and index == 0)
            select = build_maximum if is_lower_bound else build_minimum
            value = query.add_column(name, select(value, other))
        return value


def convert_condition(condition: str) -> Sql:
    """Return 1, 0 or NULL. SQL Server has no boolean values."""
    return build_case([(condition, 1), (f"NOT ({condition})", 0)])
