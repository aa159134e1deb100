"""Threshold section. If the policy is not a threshold, it lists thresholds as alternatives."""

from collections.abc import Iterator
from operator import attrgetter

from cutline.reporting.i18n.translator import Translator
from cutline.schemas.outcomes import Outcome

from ..charts import Annotation, AxisSpec, Line, LineChart
from ..elements import Cell, Row, Section, Table
from . import SectionContext
from .rules.guardrails import get_violation_tag

COUNT_COLUMNS = ("flagged", "true_positives", "false_positives", "false_negatives")


def build_threshold_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    points = [
        Row.from_fields(point, threshold="exact", cost="money", net_gain="money")
        for point in context.cost_curve
    ]
    curve = Table(
        translator("sheet.on_test", n=context.test.cases), points, "cost_curve", on_page=False
    )
    tables, charts = (
        [build_threshold_table(context, translator), curve],
        [build_cost_chart(context, translator)],
    )
    if is_threshold_recommended(context):
        split_text = translator(
            "threshold.honest", validation=context.validation.cases, test=context.test.cases
        )
        sentences = [
            translator("threshold.meaning"),
            split_text,
            describe_test_scale(context, translator),
        ]
        yield Section(
            "threshold", format_threshold_heading(context, translator), sentences, charts, tables
        )
    else:
        policy = context.recommendation.policy
        heading = translator(
            f"threshold.menu.{policy if policy in ('capacity', 'nobody') else 'value'}"
        )
        sentences = [
            translator("threshold.menu.text"),
            translator("threshold.menu.no_limit") if context.terms.limit else "",
            translator("threshold.menu.averaged", n=context.terms.cases)
            if is_averaged(context)
            else "",
            describe_test_scale(context, translator),
        ]
        yield Section("menu", heading, sentences, charts, tables, anchor="threshold")


def describe_test_scale(context: SectionContext, translator: Translator) -> str:
    """Explain why the test totals differ from page one's figures, which are per period."""
    is_scaled = context.terms.period and context.terms.cases != context.test.cases
    return translator("threshold.scale") if is_scaled else ""


def is_threshold_recommended(context: SectionContext) -> bool:
    """Return whether the recommended policy equals the threshold chosen by prices alone."""
    recommendation, chosen = context.recommendation, context.chosen
    is_same = (recommendation.policy, recommendation.threshold) == (chosen.policy, chosen.threshold)
    return is_same and recommendation.least_value is None and not context.own_cut


def is_averaged(context: SectionContext) -> bool:
    """Return whether the policy's test counts are means over batches, which need not sum
    exactly.
    """
    terms = context.terms
    is_batched = terms.rationed_by == "batches" and terms.cases < context.test.cases
    return is_batched and context.recommendation.policy == "capacity"


def build_threshold_table(context: SectionContext, translator: Translator) -> Table:
    """Tabulate exact test figures by threshold, adding a row for the policy if none matches it."""
    recommendation, chosen, baselines = context.recommendation, context.chosen, context.baselines
    unflagged_styles = dict.fromkeys(
        ("left_share", "rate_left") if translator.has_other_action else (), "percent"
    )

    def build_row(outcome: Outcome, policy: str) -> Row:
        threshold = None if outcome is recommendation else outcome.threshold
        rule = (
            translator("savings.plan")
            if outcome is recommendation
            else translator(f"rule.{policy}", threshold=threshold)
        )
        cells = {
            "rule": Cell(rule),
            "threshold": Cell(threshold, "exact", text=rule if threshold is None else None),
            **Row.from_fields(outcome, **dict.fromkeys(COUNT_COLUMNS, "count")).cells,
            **Row.from_fields(outcome, precision="percent", recall="percent").cells,
            **Row.from_fields(outcome, **unflagged_styles).cells,
            **Row.from_fields(outcome, cost="money", cost_per_case="cents").cells,
            "saving": Cell(outcome.saving, "money") if baselines.default else None,
            "profit": None if chosen.profit is None else Cell(outcome.profit, "money"),
            **Row.from_fields(outcome, spend="money", net_gain="money").cells,
        }
        is_recommended = (policy, threshold) == (
            recommendation.policy,
            recommendation.threshold,
        ) and recommendation.least_value is None
        if outcome is recommendation or is_recommended:
            return Row(cells, tag=None if outcome is recommendation else "chosen", marked=True)
        is_best = (policy, threshold) == (chosen.policy, chosen.threshold)
        guardrail_tag = get_violation_tag(outcome, context)
        return Row(cells, tag=f"best_{guardrail_tag or 'alone'}" if is_best else guardrail_tag)

    threshold_rows = [build_row(outcome, "threshold") for outcome in context.thresholds]
    rows = [
        build_row(baselines.everyone, "everyone"),
        *threshold_rows,
        build_row(baselines.nobody, "nobody"),
    ]
    if not any(table_row.marked for table_row in rows):
        rows.insert(0, build_row(recommendation, recommendation.policy))
    if context.uses_margin:
        workbook_only = ["cost", "cost_per_case", "saving", "profit"]
    else:
        workbook_only = ["spend", "saving", "profit" if chosen.profit is None else "net_gain"]
    workbook_only += ["true_positives", "precision", "recall"] if unflagged_styles else []
    caption = translator(
        "threshold.caption", n=context.test.cases, hits=baselines.everyone.true_positives
    )
    return Table(caption, rows, "thresholds", workbook_only=["rule", *workbook_only])


def format_threshold_heading(context: SectionContext, translator: Translator) -> str:
    chosen, default = context.chosen, context.baselines.default
    saving = context.recommendation.savings.versus_default
    if chosen.threshold is None:
        return translator(f"threshold.heading.{chosen.policy}")
    if not (default and saving):
        return translator("threshold.heading.ranks", threshold=chosen.threshold)
    if chosen.flagged == default.flagged:
        key = "same"
    elif saving.low > 0:
        key = "times" if (default.times_chosen or 0) >= 2 and not context.uses_margin else "saves"
    else:
        key = "worse" if saving.high < 0 else "unclear"
    facts = {"times": default.times_chosen, "saving": saving.for_period}
    return translator(f"threshold.heading.{key}", threshold=chosen.threshold, **facts)


def build_cost_chart(context: SectionContext, translator: Translator) -> LineChart:
    """Chart the cost by threshold, or the net gain if a margin is configured."""
    chosen, default, threshold = context.chosen, context.baselines.default, context.chosen.threshold
    get_amount = attrgetter("net_gain" if context.uses_margin else "cost")
    points = [(point.threshold, get_amount(point)) for point in context.cost_curve]
    higher_is_positive, recommended_amount = (
        context.terms.direction == "higher",
        get_amount(context.recommendation),
    )
    # A threshold near zero needs a log scale, unless nearly every case is above it.
    is_log_scale = (
        threshold is not None and points[0][0] == 0 and 0 < threshold < points[-1][0] / 25
    )
    is_log_scale = is_log_scale and higher_is_positive and chosen.flagged_share < 0.9
    points = points[1:] if is_log_scale else points
    x = AxisSpec(
        translator("chart.threshold"), "exact", points[0][0], points[-1][0], 6, log=is_log_scale
    )
    y = build_money_axis(
        [recommended_amount, get_amount(chosen), *(amount for _, amount in points)],
        context,
        translator,
    )
    key = "point" if threshold is not None else f"{chosen.policy}_point"
    x_position = (
        threshold
        if threshold is not None
        else x.low
        if (chosen.policy == "everyone") == higher_is_positive
        else x.high
    )
    label, is_recommended = (
        translator(f"chart.{key}", threshold=threshold, cost=get_amount(chosen)),
        is_threshold_recommended(context),
    )
    lines, above = [Line(points)], context.uses_margin
    annotations = [
        Annotation(
            (x_position, get_amount(chosen)), label, marked=is_recommended, above=above, halo=True
        )
    ]
    if not is_recommended:
        lines.append(Line([(x.low, recommended_amount), (x.high, recommended_amount)], "level"))
        end = x.high if x_position < (x.low + x.high) / 2 else x.low
        label = translator("chart.plan_level", cost=recommended_amount)
        annotations.append(
            Annotation((end, recommended_amount), label, marked=True, above=above, halo=True)
        )
    elif (
        default
        and (default_threshold := default.threshold) not in (None, threshold)
        and get_amount(default) >= y.low
    ):
        label, side = (
            translator("chart.point", threshold=default_threshold, cost=get_amount(default)),
            x_position < 0.5,
        )
        default_position = (default_threshold or 0, get_amount(default))
        annotations.append(
            Annotation(default_position, label, side=1 if side == above else -1, halo=True)
        )
    return LineChart("cost", x, y, lines, annotations)


def build_money_axis(
    amounts: list[float], context: SectionContext, translator: Translator
) -> AxisSpec:
    """Build a y axis on which the best of `amounts` stays distinguishable despite extreme
    losses.
    """
    minimum, maximum, case_count = min(amounts), max(amounts), context.test.cases
    if context.uses_margin:
        minimum = max(minimum, -maximum) if maximum > 0 else minimum
        minimum = min(minimum, context.chosen.net_gain, context.recommendation.net_gain)
        padding = 0.16 * (maximum - minimum) or 1
        return AxisSpec(
            translator("chart.net_gain", n=case_count),
            "tick",
            minimum - padding / 2,
            maximum + 1.8 * padding,
        )
    if minimum > 0 and maximum > 8 * minimum:
        return AxisSpec(
            translator("chart.cost_log", n=case_count), "tick", minimum / 3, maximum * 1.5, log=True
        )
    padding, title = 0.16 * (maximum - minimum) or 1, translator("chart.cost", n=case_count)
    return AxisSpec(
        title, "tick", minimum - 1.8 * padding, maximum + padding, min_tick=min(0, minimum)
    )
