"""Labels shared by pages, charts and the workbook."""

import json
import re
from collections.abc import Mapping

from cutline.analysis.policy.metric_constraints import ConstraintName, MetricConstraint
from cutline.schemas import to_json_value
from cutline.schemas.decision import Group, Recommendation, Segment, TimeBlock
from cutline.schemas.policies import PolicyComparison, PolicySummary, ReviewInterval

from .translator import Translator


def format_segment_name(row: Group | Segment | TimeBlock, translator: Translator) -> str:
    if isinstance(row, Group | Segment):
        if row.mostly:
            return translator("segments.with_others", name=format_band(row.mostly, translator))
        if row.pooled:
            return translator("segments.other")
        return format_band(row.name, translator) if row.name else translator("segments.blank")
    if row.first is None or row.last is None:
        return translator("segments.stretch", number=row.number)
    return translator.formats.format_date_range(row.first, row.last)


def format_band(name: str, translator: Translator) -> str:
    """Spell out an open-ended bin such as "< 30", whose sign is illegible within guillemets."""
    if match := re.fullmatch(r"([<≥]) (\S*\d)", name):
        return translator("segments.below" if match[1] == "<" else "segments.from", edge=match[2])
    return name


def format_policy_name(
    policy: Recommendation | PolicySummary | PolicyComparison, translator: Translator
) -> str:
    """Return a two- or three-word name for `policy`."""
    if policy.policy == "threshold" and policy.ranking != "score":
        return translator(f"rule.least.{policy.ranking}", least=policy.threshold)
    if (interval := getattr(policy, "review", None)) and policy.ranking == "score":
        return translator("rule.review_band", scores=format_review_interval(interval, translator))
    return translator(f"rule.{policy.policy}", n=policy.flagged, threshold=policy.threshold)


def format_review_interval(interval: ReviewInterval, translator: Translator) -> str:
    """Format the reviewed scores, such as "561 to 610"."""
    low, high = interval.lowest, interval.highest
    if low is None:
        return translator(f"review.scores.{'any' if high is None else 'to'}", high=high)
    key = "from" if high is None else "one" if low == high else "between"
    return translator(f"review.scores.{key}", low=low, high=high)


def format_guardrail_labels(
    name: ConstraintName, required_level: float, translator: Translator
) -> dict[str, str]:
    """Return the metric label `what`, such as "approval rate", and `bound`, such as "60% or
    more".
    """
    is_floor = MetricConstraint(name, required_level).is_lower_bound != is_complemented(
        name, translator
    )
    bound = translator(
        f"guardrails.{'floor' if is_floor else 'cap'}",
        share=convert_to_display_level(name, required_level, translator),
    )
    return {"what": translator(f"guardrails.what.{name}"), "bound": bound}


def convert_to_display_level(name: ConstraintName, level: float, translator: Translator) -> float:
    return round(1 - level, 12) if is_complemented(name, translator) else level


def is_complemented(name: ConstraintName, translator: Translator) -> bool:
    """Return whether constraint `name` is displayed as its complement, such as a maximum decline
    rate as a minimum approval rate.
    """
    return name == "max_flagged_share" and translator.has_other_action


def format_settings_inline(table: Mapping[str, object]) -> str:
    """Format a report.toml `table` on one line, except `ideas`, which is tabulated separately."""
    return "; ".join(
        f"{key} = {json.dumps(to_json_value(value), ensure_ascii=False)}"
        for key, value in table.items()
        if key != "ideas"
    )
