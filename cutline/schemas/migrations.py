"""Migrations of stored files, as parsed JSON, from earlier formats to the current ones."""

import math
from typing import Any

from cutline.config.report import ReportSettings

from . import JsonObject
from .manifest import ManifestEntry

# Manifest format 1: key under "decision" -> dotted key of the setting.
FORMAT_1_SETTINGS = frozendict(
    false_positive="prices.false_positive",
    false_negative="prices.false_negative",
    limit="capacity.limit",
)


def migrate_decision(stored: Any) -> Any:
    """Return the decision.json content `stored` with the keys that its format lacked.

    Invalid content passes through for validation, or raises LookupError, TypeError or
    AttributeError.
    """
    if not isinstance(stored, dict):
        return stored
    if stored.get("format") == 1:
        scores = stored["calibration"]["scores"]
        stored = stored | {
            "capacity": _build_capacity(stored) if stored["limit"] else None,
            "probabilities": all(0 <= score <= 1 for score in scores),
        }
    if stored.get("promise") is None:
        stored = stored | {"promise": _estimate_forecast(stored)}
    return stored


def get_split_defaults(decision_format: int) -> JsonObject:
    """Return the [split] defaults of `decision_format` that differ from the current ones."""
    single_split = {"validation": "out_of_fold"} if decision_format < 3 else {}
    return single_split | ({"new_groups_only": True} if decision_format == 1 else {})


def _build_capacity(stored: JsonObject) -> JsonObject:
    """Build `capacity` from `settings`, its only location in format 1. A format-1 budget stopped at
    the first unaffordable case.
    """
    capacity, volume = stored["settings"].get("capacity") or {}, stored["settings"].get("volume")
    return {
        "cases": stored["cases"],
        "count": capacity.get("limit"),
        "share": capacity.get("share"),
        "budget": capacity.get("budget"),
        "period": volume and volume.get("period", "month"),
        "passes_over": False,
    }


def _estimate_forecast(stored: JsonObject) -> JsonObject:
    """Approximate `promise`, which format 1 lacks. Assume an unbiased calibration, with the
    sampling error of the positives in the top decile of the test split.
    """
    base_rate = stored["profile"]["base_rate"]
    positive_count = base_rate["cases"] * min(2 * base_rate["value"], 1) / 10
    margin = 1.96 / math.sqrt(max(positive_count, 1))
    return {
        "gain": None,
        "actions": 0.0,
        "fixed_cost": 0.0,
        "success_rate": stored["prices"].get("success_rate", 1),
        "delivered": {"total": 1.0, "low": 1 - margin, "high": 1 + margin},
        "left_alone": {"value": 1.0, "cases": base_rate["cases"] / 4},
        "value": None,
        "cost": None,
        "late_prices": stored.get("ranking", "score") == "score",
        "outlook": None,
    }


def migrate_edition(entry: JsonObject, *, indexed: bool) -> JsonObject:
    """Add the keys of manifest format 2 to a format-1 `entry`, and remove none.

    `figures` stays empty because format 1's savings ignored capacity.
    """
    figures = entry["decision"] or {}
    values = {key: figures.get(name) for name, key in FORMAT_1_SETTINGS.items()}
    settings = {key: value for key, value in values.items() if value is not None}
    return entry | {
        "kind": "decision" if figures else "ablation",
        "figures": [],
        "unit": "",
        "settings": settings | {"report.currency": entry["currency"]},
        "data_sha256": None,
        "words": {},
        "accent": ReportSettings.model_fields["accent"].default,
        "indexed": indexed,
        "repeat": 0,
    }


def has_complete_settings(entry: ManifestEntry) -> bool:
    """Return False for an `entry` migrated from format 1, which stored no data hash, only the
    settings in FORMAT_1_SETTINGS, and a per-case price as its mean.
    """
    return entry["data_sha256"] is not None
