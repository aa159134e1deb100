"""Export of a decision as SQL, for the `export` command and `Report.to_sql`."""

from dataclasses import dataclass, replace
from typing import Any

from cutline.analysis.allocation.constraint import CapacityConstraint
from cutline.analysis.estimators.blending import SerializedBlend
from cutline.analysis.uplift.arms import SerializedArms
from cutline.analysis.uplift.learners import SerializedUplift
from cutline.config import Settings
from cutline.errors import InputError
from cutline.export.columns import SourceReader
from cutline.export.dialects import Dialect, get_dialect, parse_table_name, translate_query
from cutline.export.expressions import ColumnCompiler
from cutline.export.model import EncodingCompiler, compile_blend
from cutline.export.offers import OfferCompiler
from cutline.export.periods import CoverageCompiler, Queue
from cutline.export.policy import PolicyCompiler, join_conditions
from cutline.export.query import QueryBuilder, Sql, UnsupportedExportError, build_case, quote_text
from cutline.export.rule import compile_rule
from cutline.export.uplift import compile_uplift
from cutline.io.column_names import clean_name
from cutline.localization import get_text
from cutline.schemas import MODEL_FILE_NAME
from cutline.training.deployed_decision import DeployedDecision

from .build.pricing import build_prices
from .follow_up.scored_batch import create_translator, validate_periods


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    dialect: str
    table: str
    id: str | None = None  # replaces the decision's id column
    order_by: str | None = None  # the column that breaks ties
    limit: int | None = None
    periods: float | None = None


def export_sql(decision: DeployedDecision, settings: Settings, options: ExportOptions) -> str:
    """Return a query for the id and `act` of each row. `act` is NULL in a row that `rank` would
    reject for a blank score, price or date."""
    dialect = get_dialect(options.dialect)
    validate_limit_options(decision, settings, options)
    query = QueryBuilder(parse_table_name(options.table, dialect))
    id_name, row_id = compile_id(query, options.id or settings.data.id or decision.id, dialect)
    columns = create_column_compiler(query, decision, settings)
    scores = [query.add_column("score", each) for each in compile_scores(decision, columns)]
    score = scores[0]
    if options.limit:
        per_period = options.limit / (options.periods or 1)
        decision = replace(decision, capacity=CapacityConstraint(batch_size=1, count=per_period))
    amounts: dict[str, Any] = {
        name: columns.parse_text(price, f"prices.{name}").compile_column(name)
        if isinstance(price, str)
        else price
        for name, price in decision.prices.items()
        if decision.requires_prices
    }
    capacity = get_binding_capacity(decision)
    timestamp = None
    if capacity and capacity.period and has_dates(decision, settings) and not options.periods:
        timestamp = columns.compile_number(str(settings.data.time))
    inputs = dict.fromkeys([score, timestamp, *amounts.values()])
    is_incomplete = " OR ".join(f"{value} IS NULL" for value in inputs if isinstance(value, Sql))
    queue, tie_breaker = Queue("", options.periods or 1), None
    if capacity:
        flag = build_case([(is_incomplete, Sql("0"))], Sql("1"))
        queue = replace(queue, partition=str(query.add_column("is_complete", flag)))
        tie_breaker = compile_tie_breaker(query, row_id, options.order_by, dialect)
    if capacity and capacity.period and timestamp:
        queue = CoverageCompiler(
            query, queue.partition, capacity.period, capacity.batch_size, decision.arrivals
        ).compile_queue(timestamp)
    prices = build_prices(amounts, decision.cases) if amounts else None
    arguments = (query, decision, score, prices, queue, tie_breaker)
    compiler = (
        OfferCompiler(*arguments, scores) if decision.assigns_offers else PolicyCompiler(*arguments)
    )
    translator = create_translator(decision, settings)
    yes, no, review = (
        Sql(quote_text(str(translator(f"work_list.{key}")))) for key in ("yes", "no", "review")
    )
    branches = [(is_incomplete, Sql("NULL"))]
    if decision.review_desk:
        branches.append((compiler.compile_review_condition(decision.review_desk), review))
    is_acted = join_conditions(compiler.is_above_cutoff, compiler.compile_slot_condition())
    outputs = [(id_name, row_id), ("act", build_case([*branches, (is_acted, yes)], no))]
    if isinstance(compiler, OfferCompiler):
        outputs.append(("action", build_case([*branches, (is_acted, compiler.compile_action())])))
    return translate_query(query.build_select(outputs), dialect) + "\n"


def get_binding_capacity(decision: DeployedDecision) -> CapacityConstraint | None:
    """Return the capacity for actions or else for reviews."""
    return decision.capacity or (decision.review_desk.capacity if decision.review_desk else None)


def has_dates(decision: DeployedDecision, settings: Settings) -> bool:
    return bool(settings.data.time and decision.arrivals.date_step)


def validate_limit_options(
    decision: DeployedDecision, settings: Settings, options: ExportOptions
) -> None:
    """Reject invalid options, and limits whose size SQL cannot determine as `rank` does."""
    limit, data, capacity = options.limit, settings.data, decision.capacity
    validate_periods(options.periods, settings)
    if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int) or limit < 1):
        raise InputError(t"limit must be a whole number of at least 1; got {limit!r}.")
    if not (limit or get_binding_capacity(decision)):
        return
    if data.weight or data.count:
        key = "data.weight" if data.weight else "data.count"
        raise UnsupportedExportError(
            get_text(t"a limit on rows that stand for several cases ({key})")
        )
    if capacity and not (limit or capacity.period or capacity.share):
        raise UnsupportedExportError(
            get_text(t"a capacity for every {decision.cases:,.0f} cases, with no period"),
            get_text(t"Give --limit for the table's own count, or add [volume] and build again."),
        )
    if options.periods or not (data.time and settings.volume):
        return
    if limit and decision.review_desk and decision.review_desk.capacity:
        raise UnsupportedExportError(
            get_text(t"--limit with a review.limit by date"), t"Add --periods."
        )
    if not (limit or decision.column_types):
        raise InputError(t"The decision does not record how its dates are spaced. Build again.")


def create_column_compiler(
    query: QueryBuilder, decision: DeployedDecision, settings: Settings
) -> ColumnCompiler:
    derived = {clean_name(name): text for name, text in settings.data.derived.items()}
    column_types = decision.column_types
    if not (column_types or decision.trained or decision.model in derived):  # an older format
        column_types = {decision.model: "number"}
    return ColumnCompiler(SourceReader(query, column_types, settings.data), derived)


def compile_scores(decision: DeployedDecision, columns: ColumnCompiler) -> list[Sql]:
    """Return the score or, with several arms, the score of each."""
    if decision.simple_rule:
        return [compile_rule(decision.simple_rule, columns)]
    if not decision.trained:
        return [columns.compile_number(decision.model)]
    model = decision.final_model
    if not model or not isinstance(
        model.estimator, SerializedBlend | SerializedUplift | SerializedArms
    ):
        if not model and (decision.model_sha256 or not decision.column_types):
            raise InputError(
                t"Export needs the {MODEL_FILE_NAME} of this decision beside it. Copy the two "
                t"files together, or build again."
            )
        raise UnsupportedExportError(
            get_text(t'the model "{decision.model}", which is not one of Cutline\'s own'),
            get_text(t'Use rank, or build with policy.kind = "rule" or with another model.kind.'),
        )
    encoder = EncodingCompiler(
        model, replace(columns, derived={**columns.derived, **model.derived})
    )
    if isinstance(model.estimator, SerializedBlend):
        return [compile_blend(model.estimator, encoder)]
    estimator = model.estimator
    arms = estimator.models if isinstance(estimator, SerializedArms) else [estimator]
    return [compile_uplift(arm, encoder) for arm in arms]


def compile_id(query: QueryBuilder, name: str | None, dialect: Dialect) -> tuple[str, Sql]:
    """Return the name and value of the result's first column. Without an id, it numbers rows."""
    if name:
        return name, query.add_column("id", query.get_source_column(name))
    if not dialect.has_row_order:
        raise InputError(t"The decision has no id column. Name the table's key with --id.")
    return "row", query.add_column("row", "ROW_NUMBER() OVER ()")


def compile_tie_breaker(
    query: QueryBuilder, row_id: Sql, order_by: str | None, dialect: Dialect
) -> Sql:
    """`rank` keeps tied rows in the table's order. Where a table has none, the id decides."""
    if order_by:
        return query.add_column("tie_breaker", query.get_source_column(order_by))
    return query.add_column("row", "ROW_NUMBER() OVER ()") if dialect.has_row_order else row_id
