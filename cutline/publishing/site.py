"""A site is a set of static files that keeps every published edition of every report.

index.html                     every report and edition
cutline-site.json              the manifest
NAME/index.html                that report's history
NAME/cutline-status.js         the notices that its editions display
NAME/DATE/, NAME/latest/       index.html and report.pdf
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Protocol

from cutline.errors import InputError
from cutline.schemas.manifest import (
    STATUS_SCRIPT_NAME,
    STATUS_SCRIPT_TAG,
    ManifestEntry,
    find_latest_follow_up,
    get_latest_entry,
    group_by_report,
    is_indexed,
)

from .directory import attribute_errors_to, remove_temporary_files, write_file
from .locking import LOCK_NAME
from .manifest import NOINDEX_MARKER, SITE_MANIFEST_NAME, Manifest, Site, read_manifest
from .permissions import make_directories

EDITION_FILES = ("report.pdf", "index.html")  # the page is written after the PDF that it links to
EDITION_DEPTH = 2  # NAME/DATE
GENERATOR_MARKER = b'<meta name="generator" content="Cutline'
EDITION_NUMBER_MARKER = (
    b'<span class="edition"'  # in site/links.html; it ends with a <data> element
)

type FileChanges = dict[str, bytes | None]  # each path's new content, or None to remove the file


@dataclass(frozen=True)
class SiteDirectory:
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    def read(self, path: str) -> bytes | None:
        file = self.root / path
        return file.read_bytes() if file.exists() else None

    def write(self, files: FileChanges) -> None:
        for path, content in files.items():
            if content is None:
                (self.root / path).unlink()
            else:
                with attribute_errors_to(self.root / path):
                    make_directories((self.root / path).parent)
                write_file(self.root / path, content)

    def is_empty(self) -> bool:
        return all(path.name == LOCK_NAME for path in self.root.iterdir())

    def remove_stale_files(self) -> None:
        """Delete the temporary files of killed writers. The caller must hold the site's lock."""
        for directory, subdirectory_names, file_names in self.root.walk():
            depth = len(directory.relative_to(self.root).parts)
            has_other_writer = depth > 0 and LOCK_NAME in file_names
            if not has_other_writer:
                remove_temporary_files(directory)
            if has_other_writer or depth == EDITION_DEPTH:
                subdirectory_names.clear()


@dataclass(frozen=True)
class Edition:
    """One published version of a report."""

    entry: ManifestEntry  # its manifest entry
    read: Callable[[str], bytes | None]  # reads one of EDITION_FILES


class ListingPages(Protocol):
    """A renderer of the site index and of each report's history page."""

    index_name: str
    title: str | None

    def render_index(self, entries: list[ManifestEntry], title: str | None) -> bytes: ...

    def render_history(self, entries: list[ManifestEntry]) -> bytes: ...

    def render_status(self, entries: list[ManifestEntry]) -> bytes: ...


def choose_index_name(sites: Sequence[Site]) -> str:
    """Return the first index file name that would overwrite no user's page in any of `sites`."""
    return next(
        name
        for name in generate_index_names()
        if all(is_replaceable(site.read(name)) for site in sites)
    )


def generate_index_names() -> Iterator[str]:
    yield from ("index.html", "reports.html")
    yield from (f"reports-{number}.html" for number in count(2))


def compute_site_changes(
    site: Site, sites: Sequence[Site], edition: Edition, pages: ListingPages
) -> FileChanges:
    """Return the changes that add `edition` to `site`, with any editions that only other `sites`
    have.

    The changes are ordered so that links stay valid after each write.
    """
    update, manifests = SiteUpdate(site), [read_manifest(source_site) for source_site in sites]
    previous_entries = group_by_report(update.entries)
    for source_site, manifest in zip(sites, manifests, strict=True):
        update.merge_editions(source_site, manifest.entries)
    update.publish_edition(edition)
    title = next(filter(None, [pages.title, *(manifest.title for manifest in manifests)]), None)
    update.files[SITE_MANIFEST_NAME] = Manifest(title, update.entries).to_bytes()
    for name, report_entries in group_by_report(update.entries).items():
        history_path = f"{name}/index.html"
        if name == edition.entry["name"] or report_entries != previous_entries.get(name):
            update.files[f"{name}/{STATUS_SCRIPT_NAME}"] = pages.render_status(report_entries)
        if name == edition.entry["name"]:
            update.set_report_pages(report_entries, pages.render_history(report_entries))
        elif report_entries != previous_entries.get(name) or is_history_invalid(
            site.read(history_path), report_entries
        ):
            # Copy another report's page, with its logo, from a site where it is up to date.
            candidate_pages = (
                source_site.read(history_path)
                for source_site, manifest in zip(sites, manifests, strict=True)
                if group_by_report(manifest.entries).get(name) == report_entries
            )
            page = next(
                (page for page in candidate_pages if not is_history_invalid(page, report_entries)),
                None,
            )
            update.set_report_pages(report_entries, page or pages.render_history(report_entries))
    index = pages.render_index(update.entries, title)
    update.files[pages.index_name] = index
    if is_replaceable(site.read("index.html")):
        update.files["index.html"] = index
    if (alternate_index := site.read("reports.html")) and is_replaceable(
        alternate_index
    ):  # older editions may link to it
        update.files["reports.html"] = index
    update.files[".nojekyll"] = site.read(".nojekyll") or b""
    return {path: content for path, content in update.files.items() if site.read(path) != content}


class SiteUpdate:
    """A site overlaid with its pending file changes."""

    def __init__(self, site: Site) -> None:
        self.site, self.entries = site, read_manifest(site).entries
        self.files: FileChanges = {}

    def read(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self.site.read(path)

    def merge_editions(self, source_site: Site, entries: list[ManifestEntry]) -> None:
        """Add the `entries` of `source_site` that this site lacks."""
        known_keys = set(map(get_edition_key, self.entries))
        for entry in entries:
            if get_edition_key(entry) not in known_keys:
                files = {
                    name: source_site.read(f"{entry['path']}/{name}") for name in EDITION_FILES
                }
                self.add_edition(Edition(entry, files.get))

    def publish_edition(self, edition: Edition) -> None:
        """Make `edition` the last of its date, even if it was already published on that date."""
        same_day_entries = [
            entry for entry in self.entries if get_base_path(entry) == get_base_path(edition.entry)
        ]
        if not same_day_entries or same_day_entries[-1]["digest"] != edition.entry["digest"]:
            repeat = sum(entry["digest"] == edition.entry["digest"] for entry in same_day_entries)
            new_entry: ManifestEntry = {**edition.entry, "repeat": repeat}
            # A rebuild may reuse the decision's date, so the date alone does not identify it.
            decision_key = "decision", new_entry["name"], new_entry.get("decided")
            for entry in self.entries:
                if (entry["kind"], entry["name"], entry["date"]) == decision_key:
                    new_entry["decision_digest"] = entry["digest"]
            self.add_edition(Edition(new_entry, edition.read))

    def add_edition(self, edition: Edition) -> None:
        """Add `edition` at an unused path, or at one that an interrupted write of it left."""
        contents = {name: edition.read(name) for name in EDITION_FILES}
        if page := contents["index.html"]:
            same_day_count = sum(
                get_base_path(entry) == get_base_path(edition.entry) for entry in self.entries
            )
            contents["index.html"] = set_edition_number(page, same_day_count + 1)
        used_paths = {entry["path"] for entry in self.entries}
        paths = (
            get_base_path(edition.entry) + ("" if number == 1 else f"-{number}")
            for number in count(1)
        )
        path = next(
            path
            for path in paths
            if path not in used_paths
            and all(self.read(f"{path}/{name}") in (None, contents[name]) for name in contents)
        )
        self.files |= {f"{path}/{name}": content for name, content in contents.items() if content}
        self.entries.append({**edition.entry, "path": path})
        self.entries.sort(key=lambda entry: entry["date"])

    def set_report_pages(self, report_entries: list[ManifestEntry], history: bytes) -> None:
        """Set the `latest/` files and the `history` page of the report with `report_entries`."""
        name = report_entries[0]["name"]
        for page in (f"{name}/index.html", f"{name}/latest/index.html"):
            if not is_replaceable(self.read(page)):
                raise InputError(
                    t"{page} in {self.site} was not generated by Cutline. "
                    t'Change report.name="{name}".'
                )
        latest = get_latest_entry(report_entries)
        contents = {file: self.read(f"{latest['path']}/{file}") for file in EDITION_FILES}
        if contents["index.html"] and find_latest_follow_up(report_entries, latest):
            contents["index.html"] = add_status_script(contents["index.html"])
        for file, content in contents.items():  # None removes an older edition's PDF
            self.files[f"{name}/latest/{file}"] = content
        self.files[f"{name}/index.html"] = history


def add_status_script(page: bytes) -> bytes:
    """Insert the status script after the site links of `page`, if it predates that script."""
    tag = STATUS_SCRIPT_TAG.encode()
    return page if tag in page else page.replace(b"</nav>", b"</nav>" + tag, 1)


def set_edition_number(page: bytes, number: int) -> bytes:
    """Write the same-day edition `number` into the banner of `page`, hidden if it is 1.

    The banner text is preserved, because `page` may belong to another site and report.
    """
    before, marker, rest = page.partition(EDITION_NUMBER_MARKER)
    if not marker:
        return page
    banner_text = rest.partition(b">")[2].partition(b"<data")[0]
    after = rest.partition(b"</data>")[2]
    opening = marker + (b" hidden>" if number == 1 else b">")
    return before + opening + banner_text + b'<data value="%d">%d</data>' % (number, number) + after


def get_edition_key(entry: ManifestEntry) -> tuple[str, str, int]:
    return entry["name"], entry["digest"], entry["repeat"]


def get_base_path(entry: ManifestEntry) -> str:
    """Return the path of the first edition on the date of `entry`."""
    return f"{entry['name']}/{entry['date']}{'-follow-up' if entry['kind'] == 'follow_up' else ''}"


def is_history_invalid(history: bytes | None, report_entries: list[ManifestEntry]) -> bool:
    """Return whether `history` is missing, or lacks the noindex tag that its report requires.

    In site format 1, publishing another report could remove that tag.
    """
    return history is None or (
        is_replaceable(history) and not is_indexed(report_entries) and NOINDEX_MARKER not in history
    )


def is_replaceable(page: bytes | None) -> bool:
    return page is None or GENERATOR_MARKER in page
