"""Registry records of an idea's first estimate and of its result."""

from dataclasses import asdict

from cutline.analysis.ablation.verdicts import compute_paired_difference
from cutline.config.ablation import AblationSettings, Idea
from cutline.io.column_names import normalize_name
from cutline.pipelines.converters import convert_difference
from cutline.publishing.registry import Registry
from cutline.schemas.ablation import Change
from cutline.training.fingerprints import compute_digest

from .findings import redact_record_paths
from .measurer import MeasuredModel


def record_first_estimate(
    registry: Registry, ablation: AblationSettings, idea: Idea, today: str
) -> float | None:
    """Record `idea.expected_gain` if the idea is new, and return the first recorded value."""
    drop_each_ideas = (other for other in ablation.ideas if other.drop == "each")
    listed_idea = next(
        (other for other in drop_each_ideas if idea.id.startswith(f"{other.id}:")), idea
    )
    key = compute_digest(
        listed_idea.id, ablation.metric, listed_idea.change, normalize_change(listed_idea)
    )
    name_key = compute_digest(listed_idea.id, ablation.metric, None, None)
    if registry.find_record("estimate", name_key):  # it was queued without a change
        key = name_key
    if idea.pending and idea.expected_gain is None and not registry.find_record("estimate", key):
        return None
    record = {"id": listed_idea.id, "date": today, "metric": ablation.metric}
    estimate = {"expected_gain": idea.expected_gain, "minutes": listed_idea.minutes}
    first: float | None = registry.add_record("estimate", key, {**record, **estimate})[
        "expected_gain"
    ]
    return first


def normalize_change(idea: Idea) -> object:
    """Return the change of `idea` in a form that is invariant to column spelling and order."""
    change = idea.change and getattr(idea, idea.change)
    if change is None or isinstance(change, str) or idea.params:
        return change
    if idea.interactions:
        return sorted(sorted(map(normalize_name, product)) for product in change)
    return sorted(map(normalize_name, change))


def record_result(
    registry: Registry,
    idea: Idea,
    change: Change | None,
    pair: tuple[MeasuredModel, MeasuredModel],
    metric: str,
) -> None:
    """Add a human-readable "result" record. Reports read the "scores" records instead."""
    variant, base = pair
    record = {
        "id": idea.id,
        "name": idea.name,
        "date": max(variant.date, base.date),
        "base": idea.base,
        "change": change and asdict(redact_record_paths(change)),
        "metric": metric,
        **asdict(convert_difference(compute_paired_difference(variant.metric, base.metric))),
        "scores": {"base": base.key, "variant": variant.key},
    }
    registry.add_record("result", compute_digest(idea.id, base.key, variant.key), record)
