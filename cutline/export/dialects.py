"""Translation of a generic query to each supported database, through sqlglot."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlglot
from sqlglot import exp

from cutline.errors import InputError, suggest_name
from cutline.localization import get_text

from .query import UnsupportedExportError

# Functions that the compilers call and sqlglot cannot translate. `x` is the argument.
DEFAULT_MACROS = frozendict(
    # NaN compares as the greatest number in some databases, so it becomes NULL, like infinity.
    READ_NUMBER="CASE WHEN ABS(CAST(x AS DOUBLE)) < 1e308 THEN CAST(x AS DOUBLE) END",
    READ_TEXT="CAST(x AS TEXT)",
    COMMON_LOGARITHM="LOG(10, x)",
)


@dataclass(frozen=True)
class Dialect:
    """What sqlglot does not know about one database."""

    sqlglot_name: str
    macros: Mapping[str, str]  # rendered verbatim; they override DEFAULT_MACROS
    has_row_order: bool = False  # whether a scan returns rows in their stored order
    materializes_steps: bool = False  # an inlined step would recompute a column at every use
    has_decimal_literals: bool = False  # whether 1e0 is a decimal instead of a double
    max_query_length: int | None = None


DIALECTS = frozendict(
    sqlite=Dialect(
        "sqlite",
        frozendict(
            # The cast alone would read '' and any other text as 0.
            READ_NUMBER="CASE WHEN CAST(x AS REAL) = x AND ABS(x) < 1e308 THEN CAST(x AS REAL) END",
            READ_SECONDS="CAST(STRFTIME('%s', x) AS REAL)",
            COMMON_LOGARITHM="LOG10(x)",
        ),
        has_row_order=True,
        materializes_steps=True,
    ),
    duckdb=Dialect(
        "duckdb",
        frozendict(READ_SECONDS="EPOCH(CAST(x AS TIMESTAMP))", COMMON_LOGARITHM="LOG10(x)"),
        has_row_order=True,
        materializes_steps=True,
    ),
    postgres=Dialect(
        "postgres",
        frozendict(
            READ_SECONDS="DATE_PART('epoch', CAST(x AS TIMESTAMP))", COMMON_LOGARITHM="LOG10(x)"
        ),
        has_row_order=True,
        materializes_steps=True,
        has_decimal_literals=True,
    ),
    bigquery=Dialect(
        "bigquery",
        frozendict(READ_SECONDS="UNIX_SECONDS(CAST(x AS TIMESTAMP))", COMMON_LOGARITHM="LOG10(x)"),
        max_query_length=1_024_000,
    ),
    snowflake=Dialect(
        "snowflake",
        frozendict(READ_SECONDS="DATE_PART(EPOCH_SECOND, CAST(x AS TIMESTAMP_NTZ))"),
        has_decimal_literals=True,
    ),
    sqlserver=Dialect(
        "tsql",
        frozendict(
            READ_SECONDS="DATEDIFF_BIG(SECOND, '19700101', CAST(x AS DATETIME2))",
            READ_TEXT="CAST(x AS NVARCHAR(4000))",
            COMMON_LOGARITHM="LOG10(x)",
        ),
    ),
)
DIALECT_ALIASES = frozendict(postgresql="postgres", tsql="sqlserver", mssql="sqlserver")


def get_dialect(name: str) -> Dialect:
    key = "".join(filter(str.isalpha, name.lower()))
    if (key := DIALECT_ALIASES.get(key, key)) not in DIALECTS:
        raise InputError(t'There is no dialect "{name}". {suggest_name(name, DIALECTS)}')
    return DIALECTS[key]


def parse_table_name(name: str, dialect: Dialect) -> exp.Table:
    """Parse `name` as written in a query, such as sales.cases. Any other text is one identifier."""
    if not name.strip():
        raise InputError(t"table must be the name of a table or view; got {name!r}.")
    try:
        table = sqlglot.parse_one(name, read=dialect.sqlglot_name, into=exp.Table)
    except sqlglot.errors.SqlglotError:
        return exp.table_(name, quoted=True)
    is_name = isinstance(table, exp.Table) and all(
        isinstance(node, exp.Identifier) and not node.comments for node in list(table.walk())[1:]
    )
    return table if is_name and not table.comments else exp.table_(name, quoted=True)


def translate_query(query: str, dialect: Dialect) -> str:
    """Return the generic `query` in `dialect`."""
    tree = sqlglot.parse_one(query)
    for node in reversed(list(tree.walk())):  # children precede their parents
        if (replacement := translate_node(node, dialect)) is not node:
            node.replace(replacement)
    text = tree.sql(
        dialect.sqlglot_name, copy=False, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE
    )
    if dialect.max_query_length and len(text) > dialect.max_query_length:
        raise UnsupportedExportError(
            get_text(
                t"this model in {dialect.sqlglot_name}: the query has {len(text):,} characters, "
                t"and the limit is {dialect.max_query_length:,}"
            ),
            get_text(t'Use rank, or build with policy.kind = "rule" or model.kind = "logistic".'),
        )
    return text


def translate_node(node: exp.Expr, dialect: Dialect) -> exp.Expr:
    match node:
        case exp.Anonymous(name=name, expressions=[argument]):
            if template := dialect.macros.get(name):
                return exp.Var(this=argument.sql(dialect.sqlglot_name).join(template.split("x")))
            return sqlglot.parse_one(argument.sql().join(DEFAULT_MACROS[name].split("x")))
        case exp.CTE() if dialect.materializes_steps:
            node.set("materialized", True)
        case exp.Translate() if dialect.sqlglot_name == "sqlite":  # which lacks TRANSLATE
            text, originals, substitutes = node.iter_expressions()
            for pair in zip(originals.name, substitutes.name, strict=True):
                arguments = [text, *map(exp.Literal.string, pair)]
                text = exp.Anonymous(this="REPLACE", expressions=arguments)
            return text
        case exp.Literal(is_string=True) if dialect.sqlglot_name == "tsql":
            return exp.National(this=node.name)
        case exp.Literal(is_string=False) if dialect.has_decimal_literals and "e" in node.name:
            if not isinstance(node.find_ancestor(exp.Binary, exp.Func), exp.Predicate):
                return exp.Cast(this=node.copy(), to=exp.DataType.build("double"))
    return node
