"""Price sensitivity section and scenario table."""

from collections.abc import Iterator
from dataclasses import replace

from cutline.localization import get_text
from cutline.reporting.i18n.labels import format_policy_name
from cutline.reporting.i18n.rounding import round_significant
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.policies import PolicySummary, PricePoint, Sensitivity

from ..charts import Annotation, AxisSpec, Line, LineChart
from ..elements import Cell, Row, Section, Table
from . import SectionContext
from .savings import build_forecast_cell


def build_price_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    tables = [build_scenario_table(context, translator)] if context.scenarios else []
    if not (sensitivity := context.sensitivity):
        if tables:
            note = translator("rule.kept.prices") if context.rule_plan else ""
            yield Section(
                "prices", format_scenario_heading(context, translator), [note], tables=tables
            )
        return
    tolerance_key = "prices.band_capacity" if sensitivity.capacity_decides else "prices.band"
    sentences = [
        translator("prices.ratio", ratio=sensitivity.now.ratio),
        translator(tolerance_key, tolerance=sensitivity.tolerance),
    ]
    if sensitivity.meets_default and has_threshold_axis(context):
        key = "prices.meets_margin" if context.uses_margin else "prices.meets"
        sentences.append(
            translator(
                key,
                price=round_significant(get_varied_price(sensitivity.meets_default, context), 2),
            )
        )
    styles = {"ratio": "fixed", "false_negative": "money", "margin": "money", "threshold": "exact"}
    points = [
        Row.from_fields(point, **styles, flagged_share="percent") for point in sensitivity.curve
    ]
    tables.append(Table("", points, "sensitivity", on_page=False))
    heading = format_sensitivity_heading(sensitivity, context, translator)
    yield Section(
        "prices", heading, sentences, [build_sensitivity_chart(context, translator)], tables
    )


def format_scenario_heading(context: SectionContext, translator: Translator) -> str:
    names = [each.name for each in context.scenarios if each.switching_saves.low > 0]
    return translator(
        f"prices.heading.{'switch' if names else 'no_switch'}", names=names, n=len(names)
    )


def get_varied_price(point: PricePoint, context: SectionContext) -> float:
    """Return the configured price that `point` varies: the margin or the false negative price."""
    return (
        point.margin if context.uses_margin and point.margin is not None else point.false_negative
    )


def format_sensitivity_heading(
    sensitivity: Sensitivity, context: SectionContext, translator: Translator
) -> str:
    low, high, current_price = (
        sensitivity.stands_from,
        sensitivity.stands_to,
        get_varied_price(sensitivity.now, context),
    )
    key = "both" if low and high else "from" if low else "to" if high else "always"
    low_price = low and min(current_price, round_significant(get_varied_price(low, context), 2))
    high_price = high and max(current_price, round_significant(get_varied_price(high, context), 2))
    current_text = translator.formats.format_money(current_price)
    edges = [
        edge
        for edge, point, price in (("lower", low, low_price), ("upper", high, high_price))
        if point == sensitivity.now or translator.format_field(price, "money") == current_text
    ]
    heading = translator(
        f"prices.heading.{'narrow' if len(edges) == 2 else key}",
        subject=translator("prices.recommendation"),
        price=translator("prices.of_margin" if context.uses_margin else "prices.of_miss"),
        low=low_price,
        high=high_price,
    )
    return translator(f"prices.edge.{edges[0]}", heading=heading) if len(edges) == 1 else heading


def build_scenario_table(context: SectionContext, translator: Translator) -> Table:
    def build_row(name: str, policy: PolicySummary, saving_cell: Cell) -> Row:
        net_gain = translator.formats.format_price(context.round_net_gain(policy.net_gain))
        cells = {
            "scenario": Cell(name),
            "rule": Cell(format_policy_name(policy, translator)),
            "flagged": build_forecast_cell(policy.flagged, "count", context, translator),
            "cost": Cell(policy.cost, "money"),
            "spend": build_forecast_cell(policy.spend, "money", context, translator)
            if context.uses_margin
            else None,
            "net_gain": Cell(policy.net_gain, "money", text=net_gain),
            "switching_saves": saving_cell,
        }
        return Row(cells, marked=policy is context.sliders.now)

    rows = [build_row(translator("prices.today"), context.sliders.now, Cell(None))]
    for policy in context.scenarios:
        saving_cell = Cell.from_money_estimate(policy.switching_saves.for_period)
        scenario_row = build_row(
            policy.name,
            policy,
            saving_cell if saving_cell.value else replace(saving_cell, below=""),
        )
        rows.append(
            scenario_row if policy.keeps_guardrails else replace(scenario_row, tag="breaks")
        )
    caption = translator("prices.caption")
    return Table(caption, rows, "scenarios", workbook_only=["cost"], text_columns=2)


def has_threshold_axis(context: SectionContext) -> bool:
    """Return whether the y axis shows thresholds. Otherwise it shows the profitable share of
    cases.
    """
    return context.recommendation.ranking == "score" and context.recommendation.policy != "capacity"


def build_sensitivity_chart(context: SectionContext, translator: Translator) -> LineChart:
    if not (sensitivity := context.sensitivity):
        raise LookupError(get_text(t'chart "sensitivity" requires results.sensitivity; got None'))
    curve, current_point = sensitivity.curve, sensitivity.now
    has_money_axis = get_varied_price(curve[0], context) > 0  # a log scale needs positive values

    def get_x_value(point: PricePoint) -> float:
        return get_varied_price(point, context) if has_money_axis else point.ratio

    name = "ratio" if not has_money_axis else "margin" if context.uses_margin else "false_negative"
    style = "tick" if has_money_axis else "times"
    x = AxisSpec(
        translator(f"chart.{name}"),
        style,
        get_x_value(curve[0]),
        get_x_value(curve[-1]),
        8,
        log=True,
    )
    stable_range = (
        get_x_value(sensitivity.stands_from or curve[0]),
        get_x_value(sensitivity.stands_to or curve[-1]),
    )
    if has_threshold_axis(context):
        y, y_values = build_threshold_axis(curve, context, translator)
        key = (
            ""
            if current_point.threshold is not None
            else "_everyone"
            if current_point.flagged_share
            else "_nobody"
        )
        label = translator(f"chart.today{key}", threshold=current_point.threshold)
    else:
        y_values = [point.flagged_share for point in curve]
        y_max = min(1, max(y_values), 8 * current_point.flagged_share or 1)
        y_max = max(y_max, min(1, 1.2 * (context.terms.share or 0))) or 1
        y = AxisSpec(translator("chart.worth_acting_on"), "percent", 0, y_max, 4, margin=0.04)
        label = translator("chart.today_share", share=current_point.flagged_share)
    lines = [Line([*zip(map(get_x_value, curve), y_values, strict=True)])]
    annotations = [
        Annotation(
            (get_x_value(current_point), y_values[curve.index(current_point)]),
            label,
            marked=True,
            halo=True,
        )
    ]
    legend = ""
    if sensitivity.capacity_decides and (share := context.terms.share):
        lines.append(Line([(x.low, share), (x.high, share)], "dashed"))
        legend = translator("chart.capacity_line", share=share)
    if not has_threshold_axis(context):
        annotations = [
            replace(annotations[0], side=-1, above=current_point.flagged_share < 0.8 * y.high)
        ]
    return LineChart(
        "sensitivity",
        x,
        y,
        lines,
        annotations,
        shaded_x_range=stable_range,
        legend=legend,
        height=2.05,
    )


def build_threshold_axis(
    curve: list[PricePoint], context: SectionContext, translator: Translator
) -> tuple[AxisSpec, list[float]]:
    """Return the y axis and the optimal threshold at each point of `curve`. The constant policies
    map to the ends of the axis.
    """
    low, high = 0.0, 1.0
    threshold_values = [point.threshold for point in curve if point.threshold is not None] or [
        low,
        high,
    ]
    padding = 0.15 * (max(threshold_values) - min(threshold_values)) or 1
    if context.model.probabilities:
        high = min(high, max(threshold_values) + padding)
    else:
        low, high = min(threshold_values) - padding, max(threshold_values) + padding
    everyone, nobody = (low, high) if context.terms.direction == "higher" else (high, low)
    y_values = [
        (everyone if point.flagged_share else nobody)
        if point.threshold is None
        else point.threshold
        for point in curve
    ]
    return AxisSpec(translator("chart.best_threshold"), "exact", low, high, margin=0.04), y_values
