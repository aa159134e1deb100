"""Display names of ideas, verdicts and metrics, shared by all ablation sections."""

import json
from collections.abc import Sequence
from dataclasses import replace

from cutline.analysis.ablation.verdicts import IdeaVerdict, classify_verdict
from cutline.config.ablation import POLICY_METRICS
from cutline.reporting.i18n.translator import Translator
from cutline.schemas import to_json_value
from cutline.schemas.ablation import AblationFindings, Change, Contrast, ListedIdea

MAX_LISTED_NAMES, MAX_LISTED_CHARACTERS = 4, 90  # to fit a two-line heading


def format_idea_name(idea: ListedIdea, translator: Translator) -> str:
    """Return `idea.name`, or else a description of its change."""
    if (change := idea.change) is None:
        return idea.name or idea.id
    is_drop_each = change.kind == "drop" and idea.id.endswith(f":{''.join(change.columns)}")
    return idea.name if idea.name and not is_drop_each else format_change(change, translator)


def format_idea_prefix(idea: ListedIdea, translator: Translator) -> str:
    """Return the id shown before the idea's name, or "" if the name is the id."""
    return "" if format_idea_name(idea, translator) == idea.id else idea.id.partition(":")[0]


def format_ablation_message(
    ablation: AblationFindings, key: str, translator: Translator, **facts: object
) -> str:
    """Format the message `ablation.<key>`, preferring the variant for the source of the scores."""
    groups = (
        [ablation.scheme, "runs"] if ablation.runs else ["stand_in"] if ablation.stand_in else []
    )
    keys = (f"ablation.{group}.{key}" for group in groups)
    return translator(
        next(
            (group_key for group_key in keys if group_key in translator.sentences),
            f"ablation.{key}",
        ),
        **facts,
    )


def format_idea_names(
    ids: Sequence[str], ablation: AblationFindings, translator: Translator
) -> list[str]:
    """Return the display names of the measured or pending ideas with these `ids`."""
    ideas: list[ListedIdea] = [*ablation.registry, *ablation.queue]
    names = {idea.id: format_idea_name(idea, translator) for idea in ideas}
    return [names.get(idea_id, idea_id) for idea_id in ids]


def is_short_list(names: Sequence[str]) -> bool:
    """Return whether `names` fit in a heading or a table cell."""
    return len(names) <= MAX_LISTED_NAMES and len("".join(names)) <= MAX_LISTED_CHARACTERS


def get_quoted_gain(ablation: AblationFindings) -> Contrast | None:
    """Return the shipped model's gain and interval, less the selection bias."""
    if (gain := ablation.ship.gain) is None:
        return None
    bias = ablation.ship.selection_bias
    return replace(gain, mean=gain.mean - bias, low=gain.low - bias, high=gain.high - bias)


def describe_selection_bias(ablation: AblationFindings, translator: Translator) -> str:
    """State the measured gain, if the quoted gain is displayed as a different number."""
    if not ((gain := ablation.ship.gain) and (quoted_gain := get_quoted_gain(ablation))):
        return ""
    measured, quoted = (
        translator.formats.format_signed(contrast.mean, ablation.decimals)
        for contrast in (gain, quoted_gain)
    )
    return (
        ""
        if measured == quoted
        else translator("ablation.shrunk", measured=measured, quoted=quoted)
    )


def describe_confirmed_ideas(ablation: AblationFindings, translator: Translator) -> str:
    """State that the shipped gain is unconfirmed, or else name the ideas with a confirmed gain if
    the shipped model also includes others.
    """
    ship = ablation.ship
    if ship.gain and not ship.gain.is_confirmed_gain:
        return translator("ablation.unconfirmed")
    if len(ship.ideas) < 2 or len(ship.earned_by) == len(ship.ideas):
        return ""
    names, other_count = (
        format_idea_names(ship.earned_by, ablation, translator),
        len(ship.ideas) - len(ship.earned_by),
    )
    key = "none" if not names else "named" if is_short_list(names) else "counted"
    return translator(f"ablation.earned.{key}", names=names, n=len(names), rest=other_count)


def format_change(change: Change, translator: Translator) -> str:
    if change.kind == "params":
        return f"{change.name} = {json.dumps(to_json_value(change.value), ensure_ascii=False)}"
    if change.kind == "drop":
        key = "change.drop" if change.columns else "change.each"
        return translator(key, columns=", ".join(change.columns))
    if change.kind == "interactions":
        return (
            translator("change.all") if change.all else ", ".join(map(" × ".join, change.products))
        )
    if change.kind == "derived":
        return f"{change.name} = {change.expression}"
    return translator("change.model", model=change.model)


def get_verdict_key(contrast: Contrast) -> IdeaVerdict:
    return classify_verdict(
        contrast.verdict, confirmed=contrast.confirmed, negligible=contrast.negligible
    )


def format_difference_range(
    contrast: Contrast, ablation: AblationFindings, translator: Translator
) -> str:
    low, high = (
        translator.formats.format_signed(bound, ablation.decimals)
        for bound in (contrast.low, contrast.high)
    )
    return translator("ablation.between", low=low, high=high)


def format_metric_name(ablation: AblationFindings, translator: Translator) -> str:
    if ablation.runs and (ablation.metric == "score" or ablation.metric in POLICY_METRICS):
        return translator("ablation.runs.score") if ablation.metric == "score" else ablation.metric
    key = f"metric.{ablation.metric}"
    return (
        translator(key, n=ablation.hits_per_cases)
        if key in translator.sentences
        else ablation.metric
    )
