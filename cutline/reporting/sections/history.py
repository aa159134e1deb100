"""Manifest entries of a site's editions, and the setting changes between two entries."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cutline.config.economics import PRICE_NAMES
from cutline.reporting.i18n.formats import NUMBER_FORMATS, LocaleFormats
from cutline.reporting.i18n.settings import format_setting_name, format_setting_value
from cutline.reporting.i18n.translator import Translator
from cutline.schemas.findings import Results
from cutline.schemas.manifest import ManifestEntry, ManifestFigure, get_report_kind
from cutline.schemas.migrations import has_complete_settings

from .ablation.labels import format_metric_name

IGNORED_SETTINGS = ("report.date", "report.name")
IDEAS_KEY = "ablation.ideas"
# Dotted key -> (message key of its label on page one, number format).
SETTING_LABELS = frozendict(
    {
        **{f"prices.{name}": (f"term.{name}", "price") for name in (*PRICE_NAMES, "fixed_cost")},
        "prices.success_rate": ("term.success_rate", "exact_percent"),
        "volume.cases": ("term.volume", "exact"),
        "capacity.limit": ("term.limit", "exact"),
        "capacity.share": ("term.limit", "exact_percent"),
        "capacity.budget": ("site.budget", "price"),
        "report.currency": ("site.currency", "exact"),
    }
)


@dataclass(frozen=True)
class SettingChange:
    name: str
    text: str


def build_manifest_entry(
    results: Results, translator: Translator, *, digest: str, pdf: bool, indexed: bool
) -> ManifestEntry:
    report, summary = results.report, results.summary
    kind, unit = get_report_kind(results), ""
    figures = summary.figures[: 1 if kind == "decision" else 2]
    if kind == "ablation" and results.ablation:
        figures = [figure for figure in summary.figures if figure.key in ("gain", "initial")]
        unit = str(format_metric_name(results.ablation, translator))
    entry = ManifestEntry(
        name=report.name,
        kind=kind,
        date=report.date,
        title=summary.title,
        headline=summary.headline,
        figures=[
            ManifestFigure(value=figure.value, label=figure.label, range=figure.range)
            for figure in figures
        ],
        unit=unit,
        settings=dict(flatten_settings(results.provenance.settings)),
        data_sha256=results.provenance.data_sha256,
        language=report.language,
        locale=report.locale,
        currency=report.currency,
        words=report.words,
        accent=report.accent,
        indexed=indexed,
        pdf=pdf,
        digest=digest,
        repeat=0,
    )
    if results.follow_up:
        entry["decided"] = results.follow_up.decided
    return entry


def flatten_settings(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the settings in `table` by dotted key. An ablation idea yields only a digest, because
    no page shows its code.
    """
    for name, value in table.items():
        if (key := prefix + name) == IDEAS_KEY:
            for number, idea in enumerate(value, start=1):
                digest = hashlib.sha256(json.dumps(idea, sort_keys=True).encode()).hexdigest()
                yield f"{IDEAS_KEY}.{idea.get('id', number)}", digest[:16]
        elif isinstance(value, Mapping):
            yield from flatten_settings(value, f"{key}.")
        elif key not in IGNORED_SETTINGS and value is not None:
            yield key, value


def iter_setting_changes(
    previous: ManifestEntry, current: ManifestEntry, translator: Translator
) -> Iterator[SettingChange]:
    """Yield the user-set values that differ between `previous` and `current`, excluding derived
    ones.
    """
    old, new = previous["settings"], current["settings"]
    are_complete = has_complete_settings(previous) and has_complete_settings(current)
    for key in {**new, **old}:
        # Incomplete settings hold a per-case price as its mean, which no expression equals.
        is_comparable = key in old and key in new and is_number(old[key]) == is_number(new[key])
        if (are_complete or is_comparable) and old.get(key) != new.get(key):
            yield describe_setting_change(key, previous, current, translator)


def describe_setting_change(
    key: str, previous: ManifestEntry, current: ManifestEntry, translator: Translator
) -> SettingChange:
    old: Any = previous["settings"].get(key)
    new: Any = current["settings"].get(key)
    change_kind = "added" if old is None else "removed" if new is None else "changed"
    if key.startswith(f"{IDEAS_KEY}."):
        return SettingChange(
            translator("site.idea", id=key.removeprefix(f"{IDEAS_KEY}.")),
            translator(f"site.idea_{change_kind}"),
        )
    label_key, style = SETTING_LABELS.get(key, (None, "exact"))
    is_same_currency = style != "price" or previous["currency"] == current["currency"]
    if is_same_currency and is_number(old) and is_number(new):
        change_kind = "up" if new > old else "down"
    entries = previous, current
    before, now = (format_entry_setting(key, style, entry, translator) for entry in entries)
    if before == now:  # equal after rounding
        before, now = (format_entry_setting(key, "exact", entry, translator) for entry in entries)
    return SettingChange(
        translator(label_key) if label_key else format_setting_name(key, translator),
        translator(f"site.{change_kind}", before=before, now=now),
    )


def format_entry_setting(key: str, style: str, entry: ManifestEntry, translator: Translator) -> str:
    """Format setting `key` in the locale of `translator` and the currency of `entry`."""
    value = entry["settings"].get(key)
    if is_number(value) and style != "exact":
        locale = str(translator.formats.locale)
        formats = LocaleFormats(
            language=translator.language, locale=locale, currency=entry["currency"]
        )
        return NUMBER_FORMATS[style](formats, value)
    return format_setting_value(key.rpartition(".")[2], value, translator)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
