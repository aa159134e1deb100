"""Schema of a site manifest entry. It holds only what the edition's page shows, and no case
data.
"""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from .findings import Findings

ReportKind = Literal["decision", "ablation", "follow_up"]

STATUS_SCRIPT_NAME = "cutline-status.js"  # in each report's directory
STATUS_SCRIPT_TAG = f'<script src="../{STATUS_SCRIPT_NAME}"></script>'


class ManifestFigure(TypedDict):
    """A key figure of page one, formatted in the edition's language."""

    value: str
    label: str
    range: str


class ManifestEntry(TypedDict):
    name: str
    kind: ReportKind
    date: str
    title: str
    headline: str
    figures: list[ManifestFigure]
    unit: str  # an ablation's metric, which the labels of its figures do not name
    settings: dict[str, Any]  # user-set values by dotted key
    data_sha256: str | None  # None in format 1, which recorded only a few settings too
    language: str
    locale: str
    currency: str
    words: dict[str, Any]
    accent: str
    indexed: bool
    pdf: bool
    digest: str  # of its files
    repeat: int  # number of earlier publications of the same files
    path: NotRequired[str]  # assigned on publication
    decided: NotRequired[str]  # the date of a follow-up's decision
    decision_digest: NotRequired[str]  # of that decision's edition, if it was published first
    decision: NotRequired[dict[str, Any] | None]  # the figures that format 1 recorded


def get_report_kind(findings: Findings) -> ReportKind:
    return "decision" if findings.decision else "ablation" if findings.ablation else "follow_up"


def get_latest_entry(entries: Sequence[ManifestEntry]) -> ManifestEntry:
    """Return the current edition among `entries`, which are ordered oldest first. A follow-up does
    not supersede a decision.
    """
    return next((entry for entry in reversed(entries) if entry["kind"] != "follow_up"), entries[-1])


def find_latest_follow_up(
    entries: Sequence[ManifestEntry], entry: ManifestEntry
) -> ManifestEntry | None:
    """Return the last follow-up among `entries` that checks the decision `entry`, or that checks
    the same decision as the follow-up `entry`.
    """
    digests: tuple[None, str | None]
    if entry["kind"] == "decision":
        date, digests = entry["date"], (None, entry["digest"])
    elif "decided" in entry:
        date, digests = entry["decided"], (None, entry.get("decision_digest"))
    else:
        return None
    return next(
        (
            other
            for other in reversed(entries)
            if other.get("decided") == date and other.get("decision_digest") in digests
        ),
        None,
    )


def is_indexed(entries: Sequence[ManifestEntry]) -> bool:
    """Return whether search engines may index the pages that summarize `entries`."""
    return get_latest_entry(entries)["indexed"] and entries[-1]["indexed"]


def group_by_report(entries: Sequence[ManifestEntry]) -> dict[str, list[ManifestEntry]]:
    reports: dict[str, list[ManifestEntry]] = {}
    for entry in entries:
        reports.setdefault(entry["name"], []).append(entry)
    return reports
