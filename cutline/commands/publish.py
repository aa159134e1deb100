"""The `publish` command: add a finished build to a site directory, a git branch, or both."""

import hashlib
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from cutline.config import PublishSettings, Settings
from cutline.errors import InputError
from cutline.publishing.directory import read_verified_file, validate_directory_path
from cutline.publishing.git import find_git_directory, open_branch
from cutline.publishing.locking import lock_directory
from cutline.publishing.manifest import Site, read_manifest
from cutline.publishing.site import (
    Edition,
    SiteDirectory,
    choose_index_name,
    compute_site_changes,
    get_base_path,
)
from cutline.reporting.renderers.site import SitePages
from cutline.reporting.sections.history import build_manifest_entry
from cutline.schemas.manifest import ManifestEntry, get_latest_entry

from . import CommandResult
from .finished_build import FinishedBuild, load_finished_build

GITIGNORE_CONTENT = (
    b"# This site is committed to its own branch, so it stays out of the working tree.\n*\n"
)


def run_command(options: Namespace, settings: Settings | None) -> CommandResult:
    root, remote, push = options.site, options.remote, options.push
    if not (root or options.branch):
        raise InputError(t"publish needs --site DIR, --branch NAME, or both.")
    if push and not options.branch:
        raise InputError(t"--push needs --branch NAME, such as --branch gh-pages.")
    build = load_finished_build(options.out, settings, allow_stale=options.allow_stale)
    publish_settings = settings.publish if settings else PublishSettings()
    if root:
        validate_directory_path(root)
        if build.directory.resolve().is_relative_to(root.resolve()) or root.resolve() == Path.cwd():
            raise InputError(
                t"{root} holds more than the site, and all of it would be served. "
                t"Give --site a directory of its own."
            )
    with ExitStack() as locks:  # always the repository first, so that publishers cannot deadlock
        branch = site_directory = None
        if options.branch:
            git_directory = find_git_directory()
            if root and root.resolve() == git_directory.resolve():
                raise InputError(t"--site {root} is the git directory. Name another directory.")
            locks.enter_context(lock_directory(git_directory))
            branch = open_branch(options.branch, remote, fetch=push)
        if root:
            locks.enter_context(lock_directory(root))
            site_directory = SiteDirectory(root)
            site_directory.remove_stale_files()
        # Each site also receives the editions that only the other sites have.
        candidates: list[Site | None] = [
            branch and branch.base,
            branch and branch.diverged,
            site_directory,
        ]
        sites = [site for site in candidates if site]
        pages = SitePages(build.results, build.theme, publish_settings, choose_index_name(sites))
        edition, translator, messages = build_edition(build, pages), pages.templates.translator, []
        branch_files = compute_site_changes(branch.base, sites, edition, pages) if branch else {}
        if site_directory:
            files = compute_site_changes(site_directory, sites, edition, pages)
            if branch and site_directory.is_empty():
                files = {".gitignore": GITIGNORE_CONTENT, **files}
            site_directory.write(files)
            entries = reversed(read_manifest(site_directory).entries)
            path = next(
                manifest_entry["path"]
                for manifest_entry in entries
                if get_base_path(manifest_entry) == get_base_path(edition.entry)
            )
            messages.append(
                translator("publish.published", page=site_directory.root / path / "index.html")
            )
            # Unmanaged files may be work lists, so only CNAME is copied to the branch.
            if (
                branch
                and (domain := site_directory.read("CNAME"))
                and not branch.base.read("CNAME")
            ):
                branch_files["CNAME"] = domain
        if branch:
            branch.commit_files(
                branch_files, f"Publish {edition.entry['name']} of {edition.entry['date']}\n"
            )
            messages.append(translator("publish.committed", branch=branch.name))
            if push:
                branch.push_to_remote(remote)
            messages.append(
                translator("publish.pushed" if push else "publish.not_pushed", remote=remote)
            )
        all_entries = (entry for site in sites for entry in read_manifest(site).entries)
        if date := find_superseding_date(edition.entry, all_entries):
            messages.append(translator("site.not_latest", date=date))
    return CommandResult("\n".join(messages))


def find_superseding_date(new_entry: ManifestEntry, entries: Iterable[ManifestEntry]) -> str | None:
    """Return the date of an entry that is dated after `new_entry`, and so remains the latest."""
    report_entries = sorted(
        (entry for entry in entries if entry["name"] == new_entry["name"]),
        key=lambda entry: entry["date"],
    )
    date = get_latest_entry([new_entry, *report_entries])["date"]
    return date if new_entry["kind"] != "follow_up" and date > new_entry["date"] else None


def build_edition(build: FinishedBuild, pages: SitePages) -> Edition:
    # The PDF is optional, so that a machine without Pango can publish.
    pdf = read_verified_file(build.directory, "report.pdf")
    files = {
        "index.html": pages.render_edition(build.read_file("report.html"), has_pdf=bool(pdf)),
        "report.pdf": pdf,
    }
    digest = hashlib.sha256(b"".join(content or b"" for content in files.values())).hexdigest()
    translator = pages.templates.translator
    entry = build_manifest_entry(
        build.results, translator, digest=digest, pdf=bool(pdf), indexed=pages.indexed
    )
    return Edition(entry, files.get)
