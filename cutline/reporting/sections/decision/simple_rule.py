"""Section that prices the simple rule beside the model."""

from collections.abc import Iterator

from cutline.analysis.inference.estimate import Range
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.simple_rule import RuleGroup, SimpleRule

from ..elements import Cell, Row, Section, Table
from . import SectionContext
from .rule_wording import format_clause, format_retained_share, is_informative


def build_rule_sections(context: SectionContext, translator: Translator) -> Iterator[Section]:
    rule = context.simple_rule
    if not (rule and rule.conditions and (rule.is_plan or is_informative(rule))):
        return
    keeps = format_retained_share(rule, translator)
    usage = "capacity" if rule.capacity_decides else "any"
    is_unverified = not context.model.training
    yield Section(
        "simple_rule",
        translator("rule.heading", n=rule.conditions, keeps=keeps),
        [
            translator("actions.rule_usage" if context.actions else f"rule.usage.{usage}"),
            translator("rule.usage.rest") if rule.selects_rest and not context.actions else "",
            *describe_gain(rule, translator),
            translator("rule.known_in_advance") if is_unverified else "",
        ],
        tables=[build_group_table(rule, context, translator)],
    )


def describe_gain(rule: SimpleRule, translator: Translator) -> Iterator[str]:
    yield translator("rule.gain", gain=rule.net_gain.for_period)
    gap = rule.versus_model.for_period
    if gap.high < 0:
        yield translator("rule.gap.behind", gap=Range(-gap.total, -gap.high, -gap.low))
    elif gap.low != gap.high:
        yield translator("rule.gap.ahead" if gap.low > 0 else "rule.gap.unclear", gap=gap)


def describe_group_actions(group: RuleGroup, translator: Translator) -> Cell:
    shares = [
        name if share > 0.995 else translator("actions.group_share", name=name, share=share)
        for name, share in (group.actions or {}).items()
    ]
    return Cell(", ".join(shares) or None, wraps=True)


def build_group_table(rule: SimpleRule, context: SectionContext, translator: Translator) -> Table:
    groups, rest_name = [*rule.groups, *filter(None, [rule.rest])], translator("rule.rest")
    rows = [
        Row(
            {
                "rule_group": Cell(f"{number}. {format_clause(group, translator) or rest_name}"),
                "offer": describe_group_actions(group, translator) if context.actions else None,
                "rule_score": Cell(group.score, "count") if rule.is_plan else None,
                "rule_share": Cell(group.share, "percent"),
                "rule_rate": None if context.effect else Cell(group.rate, "percent"),
            },
            tag=None if group.selected else "rule_unused",
        )
        for number, group in enumerate(groups, start=1)
        if group.selected or rule.is_plan or rule.rest
    ]
    return Table(
        translator("rule.caption"), rows, "simple_rule", text_columns=2 if context.actions else 1
    )
