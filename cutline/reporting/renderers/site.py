"""The site index, the history pages, and the navigation added to each published edition."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cutline.config import PublishSettings
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.history import SettingChange, iter_setting_changes
from cutline.schemas.findings import Results
from cutline.schemas.manifest import (
    STATUS_SCRIPT_TAG,
    ManifestEntry,
    find_latest_follow_up,
    get_latest_entry,
    group_by_report,
    is_indexed,
)
from cutline.schemas.migrations import has_complete_settings

from .environment import TemplateRenderer
from .theme import Theme, create_palette


@dataclass(frozen=True)
class EditionListing:
    """The template values of one edition in the index and the history."""

    entry: ManifestEntry
    label: str  # its date, and its number if the day has several
    is_latest: bool
    is_first: bool  # among editions of the same kind
    changes: list[SettingChange]  # since the previous edition of the same kind
    new_data: bool
    compared_whole: bool  # False if either edition has incomplete settings


class SitePages:
    """A renderer of site pages, each in its report's language, terms and accent color."""

    def __init__(
        self, results: Results, theme: Theme, publish_settings: PublishSettings, index_name: str
    ) -> None:
        self.results, self.templates = results, TemplateRenderer(results, theme)
        self.title = publish_settings.title
        self.indexed = publish_settings.indexed
        self.index_name = index_name

    def render_edition(self, page: bytes, *, has_pdf: bool) -> bytes:
        """Insert the site's head tags and links into `page`, whose template may be the user's."""
        head = self.templates.render("site/head.html", indexed=self.indexed)
        links = self.templates.render("site/links.html", has_pdf=has_pdf, index=self.index_name)
        for tag, addition in (("head", head), ("body", links + STATUS_SCRIPT_TAG)):
            starts = (page.lower().find(f"<{tag}{end}".encode()) for end in "> \t\r\n")
            offset = min((page.find(b">", start) + 1 for start in starts if start >= 0), default=0)
            page = page[:offset] + addition.encode() + page[offset:]
        return page

    def render_index(self, entries: list[ManifestEntry], title: str | None) -> bytes:
        """Render the index. It quotes every report, so it is noindex if any report is."""
        reports, titles = [], {}
        for _, report_entries in sorted(group_by_report(entries).items()):
            translator = (templates := self.get_report_templates(report_entries)).translator
            palette = templates.theme.palette
            titles[translator.language] = translator("site.title")
            editions = list(build_edition_listings(report_entries, translator))[::-1]
            reports.append(
                {
                    "latest": get_latest_entry(report_entries),
                    "editions": editions,
                    "t": translator,
                    "ink": palette.ink,
                }
            )
        return self.templates.render(
            "site/index.html",
            reports=reports,
            site_title=title or " · ".join(titles[language] for language in sorted(titles)),
            indexed=all(map(is_indexed, group_by_report(entries).values())),
        ).encode()

    def render_history(self, entries: list[ManifestEntry]) -> bytes:
        templates = self.get_report_templates(entries)
        return templates.render(
            "site/history.html",
            latest=get_latest_entry(entries),
            editions=list(build_edition_listings(entries, templates.translator))[::-1],
            index=self.index_name,
            indexed=is_indexed(entries),
        ).encode()

    def render_status(self, entries: list[ManifestEntry]) -> bytes:
        """Render the script that displays each edition's notices, keyed by its directory name."""
        templates = self.get_report_templates(entries)
        directories = {entry["path"].rpartition("/")[2]: entry for entry in entries}
        directories["latest"] = get_latest_entry(entries)
        notices = {
            directory: list(build_notices(entry, entries, templates.translator))
            for directory, entry in directories.items()
        }
        return templates.render("site/status.js", notices=notices).encode()

    def get_report_templates(self, entries: list[ManifestEntry]) -> TemplateRenderer:
        """Return the renderer for the report of `entries`.

        Only the report being published has its logo and templates; others are themed from the
        manifest.
        """
        entry, report = get_latest_entry(entries), self.results.report
        if entry["name"] == report.name:
            return self.templates
        other_report = replace(
            report,
            language=entry["language"],
            locale=entry["locale"],
            currency=entry["currency"],
            words=dict.fromkeys(report.words) | entry["words"],
        )
        return TemplateRenderer(
            replace(self.results, report=other_report), Theme(create_palette(entry["accent"]))
        )


def build_edition_listings(
    entries: list[ManifestEntry], translator: Translator
) -> Iterator[EditionListing]:
    """Yield a listing for each of one report's `entries`, oldest first."""
    for index, entry in enumerate(entries):
        earlier = [other for other in entries[:index] if other["kind"] == entry["kind"]]
        previous = earlier[-1] if earlier else entry
        same_day_paths = [other["path"] for other in entries if is_same_day(other, entry)]
        key = "site.numbered" if len(same_day_paths) > 1 else "site.dated"
        digests = {previous["data_sha256"], entry["data_sha256"]}
        yield EditionListing(
            entry,
            label=translator(
                key, date=entry["date"], number=same_day_paths.index(entry["path"]) + 1
            ),
            is_latest=entry is get_latest_entry(entries),
            is_first=not earlier,
            changes=list(iter_setting_changes(previous, entry, translator)),
            new_data=len(digests) > 1 and None not in digests,
            compared_whole=has_complete_settings(previous) and has_complete_settings(entry),
        )


def build_notices(
    entry: ManifestEntry, entries: list[ManifestEntry], translator: Translator
) -> Iterator[dict[str, str]]:
    """Yield a link to the edition that supersedes `entry`, and to its latest follow-up."""
    latest = get_latest_entry(entries)
    targets = {
        "superseded": None if entry["kind"] == "follow_up" else latest,
        "follow_up": find_latest_follow_up(entries, entry),
    }
    for kind, target in targets.items():
        if target and target is not entry:
            yield {
                "kind": kind,
                "path": target["path"],
                "label": str(translator(f"site.notice.{kind}", date=target["date"])),
                "verdict": target["headline"] if kind == "follow_up" else "",
                "language": target["language"],
            }


def is_same_day(entry: ManifestEntry, other: ManifestEntry) -> bool:
    """Return whether both entries share a date and a numbering; follow-ups have their own."""
    is_same_kind = (entry["kind"] == "follow_up") == (other["kind"] == "follow_up")
    return is_same_kind and entry["date"] == other["date"]
