"""Instruction text for a policy with manual review."""

from collections.abc import Iterator

from cutline.reporting.i18n.labels import format_review_interval
from cutline.reporting.i18n.text import join_sentences
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.decision import Recommendation
from cutline.schemas.policies import PolicySummary, ReviewInterval

from .. import SectionContext


def format_review_instruction(
    policy: Recommendation | PolicySummary,
    capacity_size: float | None,
    context: SectionContext,
    translator: Translator,
) -> str:
    """Describe the score intervals of `policy`, and the fallback if review capacity is binding."""
    interval = policy.review
    assert interval is not None
    by_score, stop_rule = policy.ranking == "score", ""
    if interval.short_of_places:
        order = translator(f"order.{policy.ranking}")
        stop_rule = translator(
            f"review.stop.{context.sliders.capacity.kind}", n=capacity_size, order=order
        )
    facts = {
        "act": interval.act_from,
        "scores": format_review_interval(interval, translator),
        "n": interval.limit,
    }
    key = classify_interval_ends(interval) if by_score else "value"
    if interval.is_full:
        review_text = translator(
            f"review.full.{key if key in ('value', 'neither') else 'scores'}", **facts
        )
        return join_sentences(
            review_text, describe_fallback_policy(policy, interval, translator), stop_rule
        )
    fallback_text = "" if by_score else describe_fallback_policy(policy, interval, translator)
    return join_sentences(translator(f"review.bands.{key}", **facts), fallback_text, stop_rule)


def classify_interval_ends(interval: ReviewInterval) -> str:
    """Return which routes adjoin `interval`: "act", "leave", "both" or "neither"."""
    if interval.act_from is None:
        return "neither" if interval.review_from is None else "leave"
    return "act" if interval.review_from is None else "both"


def describe_fallback_policy(
    policy: Recommendation | PolicySummary, interval: ReviewInterval, translator: Translator
) -> str:
    key = interval.otherwise if policy.least_value is None else f"least.{policy.ranking}"
    return translator(f"review.otherwise.{key}", threshold=policy.floor, least=policy.least_value)


def iter_review_small_print(
    recommendation: Recommendation, translator: Translator
) -> Iterator[str]:
    """Yield the small print that specifies which cases are reviewed."""
    if not (interval := recommendation.review):
        return
    if recommendation.ranking != "score":
        yield translator("review.by_value")
    elif interval.is_full:
        yield translator("review.first")
    elif interval.limit:
        yield translator("review.if_full", n=interval.limit)
        yield translator(f"review.left_over.{interval.otherwise}", threshold=recommendation.floor)
