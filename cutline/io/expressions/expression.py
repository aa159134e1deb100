"""Parser and interpreter for column expressions, which are never executed as Python."""

import ast
import keyword
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.analysis.arrays import FloatArray
from cutline.errors import InputError, suggest_name
from cutline.io.column_names import match_names
from cutline.io.parsers.categories import CategoryColumn, parse_categories
from cutline.io.parsers.cells import Cells
from cutline.io.table.type_inference import find_missing_values
from cutline.localization import get_text

lazy from .resolver import ColumnResolver

MAX_EXPRESSION_LENGTH = 1000
NUMBER_IN_GROUP = "number_in_group"
OPERATORS: frozendict[type, Callable[..., Any]] = frozendict(
    {
        ast.Add: np.add,
        ast.Sub: np.subtract,
        ast.Mult: np.multiply,
        ast.Div: np.divide,
        ast.FloorDiv: np.floor_divide,
        ast.Mod: np.mod,
        ast.Pow: np.power,
        ast.UAdd: np.positive,
        ast.USub: np.negative,
    }
)
BOOLEAN_OPERATORS: frozendict[type, Callable[..., Any]] = frozendict(
    {
        ast.Eq: np.equal,
        ast.NotEq: np.not_equal,
        ast.Lt: np.less,
        ast.LtE: np.less_equal,
        ast.Gt: np.greater,
        ast.GtE: np.greater_equal,
        ast.And: np.logical_and,
        ast.Or: np.logical_or,
        ast.Not: np.logical_not,
    }
)


def select_by_condition(
    condition: FloatArray, if_true: FloatArray, if_false: FloatArray
) -> FloatArray:
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, if_true, if_false))


def round_half_away_from_zero(values: FloatArray, digits: FloatArray | float = 0.0) -> FloatArray:
    """Round `values` to `digits` decimals, as a spreadsheet's ROUND does."""
    scale = 10.0**digits
    return np.asarray(np.copysign(np.floor(np.abs(values) * scale + 0.5), values) / scale)


FUNCTIONS: frozendict[str, tuple[Callable[..., Any], range]] = frozendict(
    {  # name -> (function, arity)
        **{
            name: (getattr(np, name), range(1, 2))
            for name in ("abs", "sqrt", "exp", "log", "log10", "log1p", "floor", "ceil")
        },
        "round": (round_half_away_from_zero, range(1, 3)),
        "min": (lambda *values: reduce(np.minimum, values), range(2, 100)),
        "max": (lambda *values: reduce(np.maximum, values), range(2, 100)),
        "clip": (np.clip, range(3, 4)),
        "where": (select_by_condition, range(3, 4)),
        "fill": (lambda values, other: np.where(np.isnan(values), other, values), range(2, 3)),
        "is_blank": (lambda values: np.isnan(values) * 1.0, range(1, 2)),
    }
)


@dataclass(frozen=True)
class Expression:
    text: str
    key: str  # config location, for error messages
    tree: ast.expr
    names: Mapping[str, str]  # identifier in `tree` -> column name
    literals: Mapping[str, str]  # placeholder in `tree` -> string literal

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.names.values()))

    def evaluate_numeric(self, resolver: ColumnResolver) -> FloatArray:
        """Return a value per row, with NaN for a missing operand or a non-finite result."""
        if self.literals:
            raise self.build_error(
                get_text(
                    t"gives text, where a number is needed. Put `backticks` around a column's name"
                )
            )
        try:
            with np.errstate(all="ignore"):
                values = np.broadcast_to(
                    self.evaluate_node(self.tree, resolver), resolver.table.row_count
                )
        except RecursionError:
            raise self.build_error(
                get_text(t"is nested too deeply. Split it into derived columns")
            ) from None
        return np.where(np.isfinite(values), values, np.nan)

    def evaluate_categorical(self, resolver: ColumnResolver) -> CategoryColumn:
        """Return a category per row, for an expression with text results."""
        with np.errstate(all="ignore"):
            return parse_categories(self.evaluate_text_node(self.tree, resolver))

    def evaluate_text_node(self, node: ast.expr, resolver: ColumnResolver) -> Cells:
        """Evaluate `node` as a string array."""
        match node:
            case ast.Name(id=name) if name in self.literals:
                return pa.repeat(self.literals[name], resolver.table.row_count)
            case ast.Name(id=name):
                levels = resolver.read_categories(self.names[name])
                return levels.names.take(pa.array(levels.codes, mask=levels.codes < 0))
        match parse_conditional(node):
            case None, first, second:
                return pc.coalesce(
                    self.evaluate_text_node(first, resolver),
                    self.evaluate_text_node(second, resolver),
                )
            case ast.expr() as condition, if_true, if_false:
                condition_values = np.broadcast_to(
                    self.evaluate_node(condition, resolver), resolver.table.row_count
                )
                is_true = pa.array(condition_values != 0, mask=np.isnan(condition_values))
                return pc.if_else(
                    is_true,
                    self.evaluate_text_node(if_true, resolver),
                    self.evaluate_text_node(if_false, resolver),
                )
        raise self.build_error(
            get_text(t"returns text for some rows and numbers for others. Put each in quotes")
        )

    def build_error(self, problem: str) -> InputError:
        terminator = "" if problem.endswith(("?", ".")) else "."
        return InputError(t'"{self.text}" {problem}{terminator} ({self.key})')

    def evaluate_node(self, node: ast.expr, resolver: ColumnResolver) -> Any:
        """Evaluate `node` as numbers. Raise InputError for any syntax that is not matched here."""

        def evaluate_operands(*nodes: ast.expr) -> list[Any]:
            return [self.evaluate_node(inner, resolver) for inner in nodes]

        match node:
            case ast.Constant(value=int() | float() as number):
                return np.float64(str(number + 0))
            case ast.Name(id=name):
                return resolver.read_operand(self.names[name], self.key)
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                result = OPERATORS[type(op)](*(operand_values := evaluate_operands(left, right)))
                return np.where(
                    np.isnan(operand_values[0] + operand_values[1]) | np.isinf(result),
                    np.nan,
                    result,
                )
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return OPERATORS[type(op)](*evaluate_operands(operand))
            case ast.UnaryOp(ast.Not() as op, operand):
                return apply_boolean_operator(op, *evaluate_operands(operand))
            case ast.BoolOp(op, operands):
                return reduce(partial(apply_logical_connective, op), evaluate_operands(*operands))
            case ast.Compare(
                ast.Name(name), [ast.Eq() | ast.NotEq() as op], [ast.Constant(str(text))]
            ):
                is_equal = resolver.match_category(self.names[name], text, self.key)
                return is_equal if isinstance(op, ast.Eq) else 1 - is_equal
            case ast.Compare(left, ops, comparators) if all(
                type(op) in BOOLEAN_OPERATORS for op in ops
            ):
                pairs = zip(ops, pairwise(evaluate_operands(left, *comparators)), strict=True)
                return reduce(
                    np.multiply, (apply_boolean_operator(op, *pair) for op, pair in pairs)
                )
            case ast.IfExp(condition, if_true, if_false):
                return select_by_condition(*evaluate_operands(condition, if_true, if_false))
            case ast.Call(ast.Name(name), [], []) if name.lower() == NUMBER_IN_GROUP:
                return resolver.compute_number_in_group(self.key)
            case ast.Call(ast.Name(name), [ast.Name(column)], []) if (
                name.lower() == NUMBER_IN_GROUP
            ):
                return resolver.compute_number_in_group(self.key, self.names[column])
            case ast.Call(ast.Name("is_blank"), [ast.Name(name)], []):
                return find_missing_values(resolver.read_values(self.names[name])) * 1.0
            case ast.Call(ast.Name(name), arguments, []):
                if name.lower() not in FUNCTIONS:
                    hint = suggest_name(name, [*FUNCTIONS, NUMBER_IN_GROUP])
                    raise self.build_error(
                        get_text(t'calls "{name}", which is not a known function. {hint}')
                    )
                function, arity = FUNCTIONS[name.lower()]
                if len(arguments) not in arity:
                    raise self.build_error(
                        get_text(t"gives {name}() the wrong number of arguments")
                    )
                return function(*evaluate_operands(*arguments))
            case ast.Tuple():
                raise self.build_error(get_text(t"has a stray comma. Write numbers as 1500.25"))
        raise self.build_error(
            get_text(
                t"is not arithmetic on columns. Use numbers, column names, + - * / ** and "
                t"comparisons, with `backticks` around a name with special characters"
            )
        )


def parse_conditional(node: ast.expr) -> tuple[ast.expr | None, ast.expr, ast.expr] | None:
    """Return the condition and both branches of `node`, or None unless it is a conditional. The
    condition of `fill` is None.
    """
    match node:
        case ast.IfExp(condition, if_true, if_false):
            return condition, if_true, if_false
        case ast.Call(ast.Name(name), [condition, if_true, if_false], []) if (
            name.lower() == "where"
        ):
            return condition, if_true, if_false
        case ast.Call(ast.Name(name), [first, second], []) if name.lower() == "fill":
            return None, first, second
    return None


def iter_branch_names(node: ast.expr) -> Iterator[str]:
    """Yield the names that are branches of the conditional `node`, including nested ones."""
    for branch in (parse_conditional(node) or (None,))[1:]:
        yield from [branch.id] if isinstance(branch, ast.Name) else iter_branch_names(branch)


def apply_boolean_operator(op: ast.AST, *values: FloatArray) -> FloatArray:
    """Apply the comparison or logical `op`, returning 1, 0, or NaN for a missing operand."""
    return np.where(np.isnan(sum(values)), np.nan, BOOLEAN_OPERATORS[type(op)](*values))


def apply_logical_connective(op: ast.AST, left: FloatArray, right: FloatArray) -> FloatArray:
    """Apply `and` or `or` in three-valued logic: one operand can determine the result although the
    other is missing.
    """
    dominant_value = float(isinstance(op, ast.Or))
    left_dominates = np.abs(np.sign(left)) == dominant_value
    is_determined = (
        left_dominates
        | (np.abs(np.sign(right)) == dominant_value)
        | (np.abs(np.sign(right)) == dominant_value)
    )
    return np.where(is_determined, dominant_value, apply_boolean_operator(op, left, right))


def parse_expression(
    text: str, key: str, columns: Collection[str], resolve_name: Callable[[str], str]
) -> Expression:
    """Parse `text`. `resolve_name` maps an identifier to one of `columns`, or raises InputError."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise InputError(
            t"An expression may have at most {MAX_EXPRESSION_LENGTH:,} characters, not "
            t"{len(text):,}. ({key})"
        )
    placeholders: dict[str, str] = {}
    quoted_placeholders = set[str]()

    def substitute_token(match: re.Match[str]) -> str:
        if match["text"]:
            return match[0]
        if match["sign"]:
            return {"^": "**", "×": "*", "÷": "/", "−": "-"}[match[0]]
        placeholders[name := f"_{len(placeholders)}_"] = match["bare"] or match[0][1:-1]
        if match[0][0] in "'\"":
            quoted_placeholders.add(name)
        return f" {name} "

    special_names = sorted(
        (name for name in columns if is_special_name(name, columns)), key=len, reverse=True
    )
    bare = "|".join(r"\s+".join(map(re.escape, name.split())) for name in special_names) or "(?!)"
    pattern = (
        rf"""(?P<text>(?<=[=!]=)\s*(?:'[^']*'|"[^"]*"))|(?<![\w.])(?P<bare>{bare})(?![\w(])"""
        r"""|`[^`]+`|\[[^\]]+\]|'[^']*'|"[^"]*"|(?P<sign>[\^×÷−])"""
    )
    code = re.sub(
        pattern, substitute_token, unicodedata.normalize("NFC", text), flags=re.IGNORECASE
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(" ".join(code.split()).removeprefix("=").strip(), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise InputError(
            t'"{text}" is not an expression such as "0.25 * amount". Write numbers with a decimal '
            t"point and no symbols, and put `backticks` around a column name with special "
            t"characters. ({key})"
        ) from None
    callee_ids = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    name_nodes = [
        name_node
        for name_node in ast.walk(tree)
        if isinstance(name_node, ast.Name) and id(name_node) not in callee_ids
    ]
    name_nodes.sort(key=lambda node: node.col_offset)
    literals = {
        name: placeholders[name] for name in iter_branch_names(tree) if name in quoted_placeholders
    }
    if all(match_names(literal, columns) for literal in literals.values()):  # quoted column names
        literals = {}
    names = {
        name_node.id: resolve_name(placeholders.get(name_node.id, name_node.id))
        for name_node in name_nodes
        if name_node.id not in literals
    }
    return Expression(text, key, tree, names, literals)


def is_special_name(name: str, columns: Collection[str]) -> bool:
    """Return whether the column `name` is not a Python identifier and has no other reading in an
    expression.
    """
    if name.isidentifier():
        return keyword.iskeyword(name) and name not in ("and", "or", "not", "if", "else")
    terms = re.split(r"\s*[-+*/]\s*", name)
    is_arithmetic = len(terms) > 1 and all(
        term.isdigit() or match_names(term, columns) for term in terms
    )
    return bool(re.search(r"[^\W\d_]", name)) and not is_arithmetic
