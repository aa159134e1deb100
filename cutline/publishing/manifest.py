"""The site manifest, which lists the editions, and its readers for every format version."""

import json
import re
from dataclasses import dataclass
from typing import Any, Protocol

from cutline.errors import InputError
from cutline.schemas import encode_json
from cutline.schemas.manifest import ManifestEntry
from cutline.schemas.migrations import migrate_edition

SITE_MANIFEST_NAME = "cutline-site.json"
SITE_FORMAT = 2
EDITION_PATH_PATTERN = re.compile(r"(?P<name>[a-z0-9-]+)/\d{4}-\d\d-\d\d(-follow-up)?(-\d+)?")
NOINDEX_MARKER = b'<meta name="robots" content="noindex'


class Site(Protocol):
    """Read access to a site's files, in a directory or a git commit."""

    def read(self, path: str) -> bytes | None: ...


@dataclass(frozen=True)
class Manifest:
    title: str | None  # the most recent publish.title of any report
    entries: list[ManifestEntry]  # sorted by date, then by publication order

    def to_bytes(self) -> bytes:
        return encode_json({"format": SITE_FORMAT, "title": self.title, "editions": self.entries})


def read_manifest(site: Site) -> Manifest:
    """Return the manifest of `site`. Raise InputError if it is corrupt or has a newer format."""
    if (content := site.read(SITE_MANIFEST_NAME)) is None:
        return Manifest(None, [])
    try:
        stored = json.loads(content)
        if stored["format"] <= SITE_FORMAT:
            return Manifest(stored.get("title"), parse_entries(stored, site))
    except ValueError, LookupError, TypeError:
        raise InputError(
            t"{SITE_MANIFEST_NAME} in {site} is damaged, and overwriting it would drop earlier "
            t"editions from the index. Restore it, or choose another --site or --branch."
        ) from None
    raise InputError(t"A newer Cutline wrote the site in {site}. Upgrade to publish there.")


def parse_entries(stored: dict[str, Any], site: Site) -> list[ManifestEntry]:
    entries = stored["editions"]
    for entry in entries:
        path_match = EDITION_PATH_PATTERN.fullmatch(entry["path"])
        if not (path_match and path_match["name"] == entry["name"] and entry["digest"]):
            raise ValueError
    if stored["format"] == 1:
        entries = [
            migrate_edition(entry, indexed=is_page_indexed(entry["path"], site))
            for entry in entries
        ]
    for entry in entries:
        if not ManifestEntry.__required_keys__ <= entry.keys():
            raise ValueError
    return list(entries)


def is_page_indexed(edition_path: str, site: Site) -> bool:
    page = site.read(f"{edition_path}/index.html")
    return page is not None and NOINDEX_MARKER not in page
