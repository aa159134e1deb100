"""The simple rule in words, for page one, the sliders and the rule's section."""

from collections.abc import Sequence

from cutline.reporting.i18n.translator import Translator
from cutline.schemas.simple_rule import RuleClause, RuleCondition, RuleGroup, SimpleRule

MAX_INLINE_CONDITIONS = 4  # a longer rule does not fit in one sentence
MIN_DESCRIPTIVE_SHARE = 0.5  # of the model's gain, and of its actions
OPERATOR_KEYS = frozendict(
    {
        "<": "under",
        "<=": "at_most",
        ">": "over",
        ">=": "at_least",
        "=": "equals",
        "in": "listed",
        "not in": "unlisted",
        "is blank": "blank",
        "is not blank": "filled",
    }
)


def format_condition(condition: RuleCondition, translator: Translator) -> str:
    names = [translator("quoted", text=name) for name in condition.categories]
    text = translator(
        f"rule.operator.{OPERATOR_KEYS[condition.operator]}",
        column=condition.column,
        value=condition.value,
        names=translator.join_with_or(names),
        excluded=translator("rule.nor").join(names),
    )
    if condition.matches_blank and condition.operator != "is blank":
        return translator("rule.or_blank", condition=text)
    return text


def format_clause(clause: RuleClause, translator: Translator) -> str:
    return translator("rule.and").join(format_condition(c, translator) for c in clause.conditions)


def format_clauses(clauses: Sequence[RuleClause], translator: Translator) -> str:
    return translator("rule.or").join(format_clause(each, translator) for each in clauses)


def format_numbered_clauses(clauses: Sequence[RuleClause], translator: Translator) -> str:
    return "; ".join(
        f"({number}) {format_clause(clause, translator)}"
        for number, clause in enumerate(clauses, start=1)
    )


def is_inline(clauses: Sequence[RuleClause]) -> bool:
    return sum(len(clause.conditions) for clause in clauses) <= MAX_INLINE_CONDITIONS


def select_groups(rule: SimpleRule, min_score: float | None) -> list[RuleGroup]:
    return [group for group in rule.groups if min_score is None or group.score >= min_score]


def is_informative(rule: SimpleRule) -> bool:
    """Return whether the rule selects some groups, and clearly beats every plan with no model."""
    return bool(rule.conditions) and rule.versus_no_model.low > 0


def format_retained_share(rule: SimpleRule, translator: Translator) -> str:
    """Return the predicate that compares the rule's gain with the model's. A share of a gain that
    could be zero is not stated."""
    if rule.versus_model.low > 0:
        return translator("rule.keeps.more")
    if rule.versus_model.total >= 0 or (rule.retained_share or 0) >= 0.995:
        return translator("rule.keeps.all")
    if rule.model_versus_no_model.low > 0 and (rule.retained_share or 0) >= 0.005:
        return translator("rule.keeps.share", share=round(rule.retained_share or 0, 2))
    return translator("rule.keeps.less", loss=rule.versus_model.for_period.scale_by(-1))


def describe_selection(rule: SimpleRule | None, translator: Translator) -> str:
    """Return page one's sentence on who is acted on, or "" if the rule does not describe them."""
    if not (rule and rule.conditions):
        return ""
    keeps = format_retained_share(rule, translator)
    if rule.is_plan:
        return translator("rule.lead.plan", keeps=keeps)
    if not is_informative(rule) or (rule.retained_share or 0) < MIN_DESCRIPTIVE_SHARE:
        return ""
    groups = [group for group in rule.groups if group.selected]
    if not is_inline(groups):
        first_clause = format_clause(groups[0], translator)
        return translator("rule.lead.long", n=rule.conditions, keeps=keeps, rule=first_clause)
    key = "mostly" if rule.overlap > MIN_DESCRIPTIVE_SHARE else "short"
    return translator(f"rule.lead.{key}", keeps=keeps, rule=format_clauses(groups, translator))
