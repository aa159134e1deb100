"""Sections and page-one sentences for several actions."""

from collections.abc import Iterator

from cutline.reporting.i18n.rounding import round_estimate
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.actions import ActionMix, ActionResult

from ..charts import Bar, BarChart
from ..elements import Cell, Row, Section, Table
from . import SectionContext

SINGLE_ACTION_SECTIONS = ("threshold", "capacity", "effect", "prices", "quality")


def count_per_period(action: ActionResult, context: SectionContext) -> float:
    return round_count(action.flagged_share * context.terms.cases, action, context)


def round_count(count: float, action: ActionResult, context: SectionContext) -> float:
    is_at_limit = action.limit and count > 0.995 * action.limit
    return action.limit if action.limit and is_at_limit else context.round_forecast(count)


def format_action_instruction(
    capacity_size: float | None, context: SectionContext, translator: Translator
) -> str:
    if capacity_size is None:
        return translator("actions.do.unlimited")
    return translator(f"actions.do.{context.sliders.capacity.kind}", n=capacity_size)


def format_action_headline(context: SectionContext, translator: Translator) -> str:
    """Return the instruction with how many cases get each action."""
    used = [action for action in context.actions if action.flagged]
    if len(used) == 1 and used[0].flagged_share > 1 - 1e-9:
        return translator("actions.do.everyone", name=used[0].name)
    shares = [
        translator("actions.share", name=action.name, n=count_per_period(action, context))
        for action in used
    ]
    key = "actions.do.mix" if context.terms.period else "actions.do.mix_no_period"
    return translator(key, mix=translator.join_with_and(shares), total=context.terms.cases)


def describe_mix_value(mix: ActionMix, translator: Translator) -> str:
    gain = mix.versus_best_single.for_period
    key = "clear" if gain.low > 0 else "behind" if gain.high < 0 else "unclear"
    amount = gain.scale_by(-1) if key == "behind" else gain
    return translator(f"actions.value.{key}", name=mix.best_single, gain=amount)


def iter_action_assumptions(
    context: SectionContext, translator: Translator
) -> Iterator[tuple[str, str]]:
    for action in context.actions:
        terms = [translator("term.varies" if action.cost_varies else "term.flat", x=action.cost)]
        if action.success_rate is not None:
            terms.append(translator("actions.success", rate=action.success_rate))
        if action.limit:
            terms.append(translator("actions.limit", n=action.limit))
        yield action.name, ", ".join(terms)


def build_action_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    if not (mix := context.action_mix) or context.recommendation.policy == "nobody":
        return
    scale, gain = context.terms.cases / context.test.cases, mix.versus_best_single.for_period
    rows = [
        Row(
            {
                "offer": Cell(action.name),
                "cases": Cell(count_per_period(action, context), "count"),
                "spend": Cell(context.round_forecast(scale * action.spend), "money"),
                "net_gain": Cell.from_money_estimate(action.net_gain.for_period),
            }
        )
        for action in context.actions
    ]
    bars = [
        Bar(action.name, count, translator.format_field(count, "count"), marked=True)
        for action in context.actions
        for count in [count_per_period(action, context)]
    ]
    yield Section(
        "actions",
        describe_mix_value(mix, translator).removesuffix("."),
        [
            translator("actions.text"),
            translator("actions.range", gain=gain) if gain.low != gain.high else "",
            translator("actions.before_fixed") if context.terms.fixed_cost else "",
        ],
        [BarChart("actions", translator("actions.chart"), bars)],
        [Table(translator("actions.caption"), rows, "actions")],
    )
    if mix.by_capacity:
        yield build_mix_section(mix, context, translator)


def build_mix_section(mix: ActionMix, context: SectionContext, translator: Translator) -> Section:
    """Tabulate how many cases get each action as the shared limit grows."""
    kind = context.sliders.capacity.kind
    style = {"budget": "money", "share": "percent", "count": "count"}[kind]
    rows = []
    unlimited = mix.by_capacity[-1]
    for step in mix.by_capacity:
        if step.flagged == unlimited.flagged and not (step.is_limit or step is unlimited):
            continue
        counts = [
            translator("actions.count", name=action.name, n=round_count(count, action, context))
            for action, count in zip(context.actions, step.flagged, strict=True)
            if count
        ]
        limit_text = translator("actions.no_limit") if step.capacity is None else None
        cells = {
            "budget" if kind == "budget" else "capacity": Cell(
                step.capacity, style, text=limit_text
            ),
            "mix": Cell("; ".join(counts), wraps=True),
            "net_gain": Cell(
                step.net_gain,
                "money",
                text=translator.formats.format_price(context.round_net_gain(step.net_gain)),
            ),
        }
        rows.append(Row(cells, marked=step.is_limit))
    lost_gain = context.round_net_gain(unlimited.net_gain) - round_estimate(context.net_gain).total
    key = "binds" if lost_gain > 0 else "no_gain"
    key = key if context.recommendation.policy == "capacity" else "spare"
    table = Table(translator("actions.mix_caption"), rows, "action_mix", text_columns=2)
    return Section(
        "action_mix",
        translator(f"actions.mix.{key}", gain=lost_gain),
        [translator("actions.mix.text")],
        tables=[table],
    )
