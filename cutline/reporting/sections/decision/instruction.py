"""The headline instruction and its small print, which describe the policy that `rank` applies."""

from collections.abc import Iterator

from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.decision import Recommendation
from cutline.schemas.policies import PolicySummary
from cutline.schemas.simple_rule import SimpleRule

from . import SectionContext
from .actions import format_action_headline, format_action_instruction
from .rule_wording import format_clauses, format_numbered_clauses, is_inline, select_groups
from .rules.review_instruction import format_review_instruction, iter_review_small_print


def format_instruction(
    policy: Recommendation | PolicySummary,
    capacity_size: float | None,
    context: SectionContext,
    translator: Translator,
) -> str:
    """Describe `policy` as an instruction. `capacity_size` is a count, share or budget, in the unit
    of the configured capacity.
    """
    if context.actions and policy.policy != "nobody":
        return format_action_instruction(capacity_size, context, translator)
    if (rule := context.rule_plan) and policy.policy == "capacity":
        order = format_rule_order(rule, policy.floor, translator)
        return format_capacity_instruction(capacity_size, order, context, translator)
    if rule and policy.policy == "threshold":
        return format_rule_instruction(rule, policy.floor, translator)
    if policy.review:
        return format_review_instruction(policy, capacity_size, context, translator)
    if policy.least_value is not None:
        if policy.policy != "capacity":
            return translator(f"do.least.{policy.ranking}", least=policy.least_value)
        stop_rule = translator(f"lead.least.{policy.ranking}", least=policy.least_value)
        return join_sentences(
            format_capacity_instruction(
                capacity_size, translator(f"order.{policy.ranking}"), context, translator
            ),
            stop_rule,
        )
    if policy.policy != "capacity":
        key = "keep_threshold" if policy.keeps_yes_no_rule else policy.policy
        return translator(f"do.{key}", threshold=policy.threshold, name=context.model.current)
    kind, by_score = context.sliders.capacity.kind, policy.ranking == "score"
    if policy.keeps_yes_no_rule:
        key = "keep_budget" if kind == "budget" else "keep_capacity"
        return translator(
            f"do.{key}", n=policy.limit, budget=capacity_size, name=context.model.current
        )
    if kind == "count" and policy.fills_capacity:
        return translator("do.capacity" if by_score else "do.capacity_by_value", n=policy.limit)
    has_floor = not policy.fills_capacity and (policy.floor is not None or not by_score)
    order = translator(
        f"order.{policy.ranking}{'_to_floor' if has_floor else ''}", floor=policy.floor
    )
    return format_capacity_instruction(capacity_size, order, context, translator)


def format_rule_instruction(
    rule: SimpleRule, min_score: float | None, translator: Translator
) -> str:
    groups = select_groups(rule, min_score)
    if is_inline(groups):
        return translator("rule.do.inline", rule=format_clauses(groups, translator))
    key = "first_groups" if 1 < len(groups) < len(rule.groups) else "groups"
    return translator(f"rule.do.{key}", n=len(groups))


def format_rule_order(rule: SimpleRule, min_score: float | None, translator: Translator) -> str:
    """Describe the order in which `rule` fills capacity. None for `min_score` admits every case."""
    if not (groups := select_groups(rule, min_score)):
        return translator("rule.order.random")
    if len(groups) == 1 and is_inline(groups):
        key = "inline_first" if min_score is None else "inline"
        return translator(f"rule.order.{key}", rule=format_clauses(groups, translator))
    if min_score is None:
        return translator("rule.order.then_rest")
    key = "all_groups" if 1 < len(groups) == len(rule.groups) else "groups"
    return translator(f"rule.order.{key}", n=len(groups))


def describe_rule_groups(rule: SimpleRule, policy: Recommendation, translator: Translator) -> str:
    """List the groups that the headline refers to, unless it states their conditions."""
    groups = select_groups(rule, policy.floor)
    is_stated = is_inline(groups) and (policy.policy != "capacity" or len(groups) <= 1)
    if is_stated or policy.policy == "everyone":
        return ""
    return translator("rule.small_print.groups", groups=format_numbered_clauses(groups, translator))


def format_capacity_instruction(
    capacity_size: float | None, order: str, context: SectionContext, translator: Translator
) -> str:
    kind = context.sliders.capacity.kind
    key = "share_of_any" if kind == "share" and not context.terms.period else kind
    return translator(f"do.up_to.{key}", n=capacity_size, order=order)


def format_headline(context: SectionContext, translator: Translator) -> str:
    if context.actions and context.recommendation.flagged:
        return format_action_headline(context, translator)
    capacity_slider = context.sliders.capacity
    return format_instruction(
        context.recommendation, capacity_slider.steps[capacity_slider.start], context, translator
    )


def is_model_name_required(policy: Recommendation | PolicySummary, context: SectionContext) -> bool:
    """Return whether the instruction for `policy` is ambiguous between several score columns."""
    uses_scores = policy.policy not in ("everyone", "nobody") and not context.rule_plan
    return bool(context.models) and uses_scores and not policy.keeps_yes_no_rule


def iter_small_print(context: SectionContext, translator: Translator) -> Iterator[str]:
    """Yield the conditions, beyond the headline, that are needed to apply the policy."""
    recommendation, terms = context.recommendation, context.terms
    if recommendation.policy == "nobody":
        return
    if is_model_name_required(recommendation, context):
        keeps_current_model = any(model.current and model.winner for model in context.models)
        yield translator(
            "lead.keep_model" if keeps_current_model else "lead.use_model", name=context.model.name
        )
    if context.actions:
        yield translator("actions.small_print")
        yield describe_implied_share(context, translator)
        return
    if recommendation.ranking != "score":
        yield translator(f"lead.meaning.{recommendation.ranking}")
    if context.rule_plan:
        yield describe_rule_groups(context.rule_plan, recommendation, translator)
    elif (
        recommendation.policy == "capacity"
        and recommendation.fills_capacity
        and not recommendation.keeps_yes_no_rule
    ):
        if recommendation.ranking != "score" and recommendation.least_value is None:
            yield translator("lead.floor_value")
        elif recommendation.floor is not None:
            yield translator("lead.floor", floor=recommendation.floor)
    yield from iter_review_small_print(recommendation, translator)
    if terms.budget and terms.fixed_cost:
        yield translator("lead.budget_apart", fixed=terms.fixed_cost)
    yield describe_implied_share(context, translator)


def describe_implied_share(context: SectionContext, translator: Translator) -> str:
    """Describe the share of cases that a count or budget implies if no period is configured."""
    terms, kind = context.terms, context.sliders.capacity.kind
    if terms.period or not terms.share or kind == "share":
        return ""
    facts = {"limit": terms.limit, "budget": terms.budget, "share": min(terms.share, 1)}
    return translator(f"lead.no_volume.{kind}", n=terms.cases, **facts)
