"""Capacity section: the gain over random selection at each capacity."""

from collections.abc import Iterator

import numpy as np

from cutline.reporting.i18n.rounding import round_significant
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.ranking import CapacityRow

from ..charts import Annotation, AxisSpec, Line, LineChart
from ..elements import Cell, Row, Section, Table
from . import SectionContext
from .quality import build_hit_rate_chart
from .savings import build_forecast_cell, describe_fixed_spend

WORKBOOK_ONLY_COLUMNS = (
    "lowest_value",
    "extra_hits",
    "value_per_action",
    "lift",
)
MIN_FULL_UTILIZATION = 0.97  # a budget funds only approximately a whole number of actions


def build_capacity_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    recommendation, focus = context.recommendation, context.focus_row
    key = "unproven" if focus.low <= 0 else "value" if focus.pays else "unpaid"
    heading_prefix = "capacity.budget_heading" if is_budget_based(context) else "capacity.heading"
    is_hypothetical = not context.terms.limit and key != "unpaid"
    key += "_if" if is_hypothetical else ""
    order_key = "capacity.order" if context.terms.limit else "capacity.order_if"
    facts = {"budget": round_budget(focus), "value": focus.for_period.gain_over_random}
    heading = translator(f"{heading_prefix}.{key}", n=focus.capacity, **facts)
    sentences = [
        translator("rule.kept.capacity")
        if context.rule_plan
        else translator(order_key, order=translator(f"order.{recommendation.ranking}")),
        *describe_extra_capacity(context, translator),
        "" if is_budget_based(context) else describe_fixed_spend(context, translator),
    ]
    chart = (
        build_hit_rate_chart(context, translator)
        if recommendation.policy == "capacity"
        else build_gains_chart(context, translator)
    )
    rows = [build_capacity_row(capacity, context, translator) for capacity in context.capacity]
    workbook_only = (
        (*WORKBOOK_ONLY_COLUMNS, "capacity", "spend")
        if is_budget_based(context)
        else WORKBOOK_ONLY_COLUMNS
    )
    table = Table(translator("capacity.caption"), rows, "capacity", workbook_only=workbook_only)
    on_page = is_capacity_on_page(context, translator)
    yield Section("capacity", heading, sentences, [chart], [table], on_page=on_page)


def is_capacity_on_page(context: SectionContext, translator: Translator) -> bool:
    """Return whether the page shows the section. A hypothetical limit says nothing if business
    rules already bound the actions, or if `words.other_action` makes no action a decision too."""
    terms = context.terms
    return bool(terms.limit) or not (terms.has_rules or translator.has_other_action)


def is_budget_based(context: SectionContext) -> bool:
    """Return whether to express capacity as a budget, because action costs vary by case."""
    return context.focus_row.budget is not None and not context.terms.has_rules


def round_budget(capacity: CapacityRow) -> float:
    """Return the budget of `capacity`: exact if configured, else to three significant digits."""
    amount = capacity.budget or 0
    return amount if capacity.is_limit else round_significant(amount)


def describe_extra_capacity(context: SectionContext, translator: Translator) -> Iterator[str]:
    if increment := context.next_block:
        value, step_row = (
            context.round_increment(increment.value.for_period),
            next(row for row in context.capacity if row.is_step),
        )
        key = "capacity.next_budget" if is_budget_based(context) else "capacity.next"
        key += "" if value.low > 0 else "_unsure"
        yield translator(key, n=increment.step, budget=round_budget(step_row), value=value)
        if not context.recommendation.fills_capacity:
            yield translator("capacity.busy_periods")
        elif round(context.count_profitable_actions()) >= context.terms.cases:
            yield translator("capacity.pays_always")
        elif not context.rule_plan:
            yield translator("capacity.pays_until", n=context.count_profitable_actions())
    elif limit := context.terms.limit:
        recommendation, review = context.recommendation, context.recommendation.review
        action_count = (
            review.acted_at_once + review.cases if review else recommendation.for_period.flagged
        )
        rounded_action_count = context.round_forecast(action_count)
        if rounded_action_count < min(limit, context.terms.cases) and not (
            review and review.short_of_places
        ):
            yield translator("capacity.spare", n=rounded_action_count, limit=limit)


def build_capacity_row(
    capacity: CapacityRow, context: SectionContext, translator: Translator
) -> Row:
    comparison, marginal_value = capacity.for_period, capacity.next_action_value
    minimum_column = "lowest_score" if context.recommendation.ranking == "score" else "lowest_value"
    has_unused_capacity = any(
        row.for_period.flagged < MIN_FULL_UTILIZATION * row.capacity for row in context.capacity
    )
    flagged_cell = build_forecast_cell(comparison.flagged, "count", context, translator)
    budget_cell = Cell(
        capacity.budget, "money", text=translator.formats.format_price(round_budget(capacity))
    )
    cells = {
        "budget": budget_cell if is_budget_based(context) else None,
        "capacity": Cell(capacity.capacity, "count"),
        "flagged": flagged_cell if is_budget_based(context) else None,
        "used": flagged_cell if has_unused_capacity and not is_budget_based(context) else None,
        "spend": build_forecast_cell(comparison.spend, "money", context, translator)
        if context.terms.budget
        else None,
        minimum_column: None
        if context.recommendation.review
        else build_lowest_score_cell(capacity, context, translator),
        "hits": build_forecast_cell(comparison.hits, "count", context, translator),
        "random_hits": build_forecast_cell(comparison.random_hits, "count", context, translator),
        "extra_hits": Cell(comparison.extra_hits, "tally"),
        "extra_value": Cell.from_money_estimate(comparison.gain_over_random),
        "value_per_action": Cell(comparison.value_per_action, "cents"),
        "net_gain": Cell(
            comparison.net_gain,
            "money",
            text=translator.formats.format_price(context.round_net_gain(comparison.net_gain)),
        ),
        "next_action_value": Cell(
            marginal_value,
            "cents",
            text=translator.format_field(
                marginal_value and round_significant(marginal_value, 2), "price"
            ),
        ),
        "lift": Cell(capacity.lift, "fixed"),
    }
    return Row(cells, tag=get_capacity_tag(capacity, context), marked=capacity.is_limit)


def build_lowest_score_cell(
    capacity: CapacityRow, context: SectionContext, translator: Translator
) -> Cell:
    """Build the cell of the last score reached. If that varies between periods, the page shows it
    to three digits, unless two rows would then look equal."""
    scores = {row.printed_threshold for row in context.capacity}
    texts = {score: translator.format_field(score, "number") for score in scores}
    is_rounded = context.terms.cases < context.test.cases and len({*texts.values()}) == len(scores)
    score = capacity.printed_threshold
    return Cell(score, "exact", text=texts[score] if is_rounded else None)


def get_capacity_tag(capacity: CapacityRow, context: SectionContext) -> str | None:
    """Return the row's tag. A row beyond the policy's cutoff is "unpaid" only if a smaller capacity
    has a higher net gain, so that the tag agrees with the table.
    """
    if capacity.pays:
        return "limit" if capacity.is_limit else "step" if capacity.is_step else None
    smaller_gains = (row.net_gain for row in context.capacity if row.capacity < capacity.capacity)
    tag = "unpaid" if capacity.net_gain < max(smaller_gains, default=0) else "beyond_plan"
    return f"limit_{tag}" if capacity.is_limit else tag


def build_gains_chart(context: SectionContext, translator: Translator) -> LineChart:
    case_count, focus = context.terms.cases, context.focus_row.for_period
    points = [
        (case_count * point.share, case_count / context.test.cases * point.hits)
        for point in context.gains
    ]
    (xs, ys), flagged_count = zip(*points, strict=True), focus.flagged
    # Zoom in, so that a small limit stays visible.
    x_max = min(case_count, 5 * flagged_count) or case_count
    points = [
        *(point for point in points if point[0] < x_max),
        (x_max, float(np.interp(x_max, xs, ys))),
    ]
    random_endpoint = x_max, ys[-1] * x_max / case_count
    y_values = [y for _, y in (*points, random_endpoint)]
    # Treatment effects can be negative.
    low, y_max = (1.12 * min(y_values), 1.12 * max(y_values) or 1)
    # Random selection funds a different number of actions from the same budget.
    random_action_count = (
        focus.random_hits * case_count / ys[-1]
        if context.focus_row.budget and ys[-1] > 0
        else flagged_count
    )
    ranked_point, random_point = (
        (flagged_count, focus.hits),
        (random_action_count, focus.random_hits),
    )
    x = AxisSpec(translator("chart.actions"), "number", 0, x_max, 6)
    y_min = min(low, focus.random_hits - 0.25 * y_max)  # padding for the lower point's label
    y = AxisSpec(translator("chart.hits"), "number", y_min, y_max, 5, min_tick=low)
    random_line, gap_line = (
        Line([(0, 0), random_endpoint], "dashed"),
        Line([random_point, ranked_point], "gap"),
    )
    is_recommended, random_hits = (
        context.recommendation.policy == "capacity",
        context.round_forecast(focus.random_hits),
    )
    label = translator(
        "chart.plan" if is_recommended else "chart.ranked", n=context.round_forecast(focus.hits)
    )
    annotations = [
        Annotation(ranked_point, label, marked=True, side=-1),
        Annotation(random_point, translator("chart.random", n=random_hits), above=False, halo=True),
    ]
    lines = [random_line, Line(points, "marked"), gap_line]
    return LineChart("gains", x, y, lines, annotations, [*points, random_endpoint], height=2.1)
