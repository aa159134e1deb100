"""Summary text for runs with seeds but no folds, whose differences cannot be confirmed."""

from collections.abc import Iterator

from cutline.config.model import INITIAL
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.ablation import AblationFindings, MeasuredIdea

from .labels import format_idea_name, get_verdict_key

MESSAGE_PREFIX = "ablation.runs_by_seed"


def list_leading_ideas(ablation: AblationFindings) -> list[MeasuredIdea]:
    """Return the ideas that beat their base on every seed, by descending mean difference."""
    ahead = (idea for idea in ablation.registry if get_verdict_key(idea) == "ahead")
    return sorted(ahead, key=lambda idea: -idea.mean)


def format_headline(ablation: AblationFindings, translator: Translator) -> str:
    all_on_initial = all(idea.base == INITIAL for idea in ablation.registry) and not ablation.bases
    return translator(
        f"{MESSAGE_PREFIX}.none_ahead"
        if all_on_initial and not list_leading_ideas(ablation)
        else f"{MESSAGE_PREFIX}.keep"
    )


def describe_verdict_counts(ablation: AblationFindings, translator: Translator) -> Iterator[str]:
    yield translator(f"{MESSAGE_PREFIX}.tally", n=len(ablation.registry))
    if ahead := list_leading_ideas(ablation):
        gain = translator.formats.format_fixed(ahead[0].mean, ablation.decimals)
        yield translator(
            f"{MESSAGE_PREFIX}.ahead",
            n=len(ahead),
            name=format_idea_name(ahead[0], translator),
            gain=gain,
        )
    if behind_count := sum(get_verdict_key(idea) == "behind" for idea in ablation.registry):
        yield translator(f"{MESSAGE_PREFIX}.behind", n=behind_count)
