import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import pytest
import yaml

from cutline.publishing import site

SECOND_EDITION_OPTIONS = ["--set", "report.date=2027-02-15", "--set", "prices.false_positive=25"]


def find_broken_links(root):
    return [
        (page, link)
        for page in root.rglob("*.html")
        for link in re.findall(r'<a href="([^"]+)"', page.read_text(encoding="utf-8"))
        if not is_valid_link(link, page)
    ]


def is_valid_link(link, page):
    if link.startswith("#"):
        return f'id="{link[1:]}"' in page.read_text(encoding="utf-8")
    return not link.startswith("/") and (page.parent / link).is_file()


def run_git(*arguments, cwd="."):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(
        ["git", *identity, *map(str, arguments)], cwd=cwd, text=True, stderr=subprocess.STDOUT
    )


def test_republish_keeps_editions_and_unmanaged_files(built_project, cli, read_json):
    root = built_project / "site"
    assert cli("publish", "--site", root).status == 0
    first = (root / "campaign/2027-01-15/index.html").read_bytes()
    (root / "CNAME").write_text("reports.example.com")
    assert cli("publish", "--site", root).status == 0  # idempotent
    cli("--set", "prices.false_negative=90")
    assert cli("publish", "--site", root).status == 0
    paths = [edition["path"] for edition in read_json(root / "cutline-site.json")["editions"]]
    assert paths == ["campaign/2027-01-15", "campaign/2027-01-15-2"]
    assert (root / "campaign/2027-01-15/index.html").read_bytes() == first
    assert (root / "campaign/latest/report.pdf").read_bytes() == (
        built_project / "output/report.pdf"
    ).read_bytes()
    assert (root / "CNAME").read_text() == "reports.example.com"
    assert "up from 50" in (root / "campaign/index.html").read_text(encoding="utf-8")
    assert not find_broken_links(root)
    assert all(b"noindex" in page.read_bytes() for page in root.rglob("*.html"))
    assert {path.name for path in root.rglob("*") if path.is_file()} == {
        "cutline-status.js",
        "index.html",
        "report.pdf",
        "CNAME",
        ".nojekyll",
        "cutline-site.json",
    }


def test_edition_without_pdf_removes_latest_pdf(built_project, cli):
    cli("publish", "--site", "site")
    cli(*SECOND_EDITION_OPTIONS, "--format", "html")
    assert cli("publish", "--site", "site").status == 0
    assert not (built_project / "site/campaign/latest/report.pdf").exists()
    assert not find_broken_links(built_project / "site")


def test_unmanaged_index_page_not_overwritten(built_project, cli):
    (built_project / "site").mkdir()
    (built_project / "site/index.html").write_text("ours")
    assert cli("publish", "--site", "site").status == 0
    assert (built_project / "site/index.html").read_text() == "ours"
    assert "../reports.html" in (built_project / "site/campaign/index.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    "manifest", ["{", '{"format": 99}', '{"format": 1, "editions": [{"path": "../x"}]}']
)
def test_corrupt_or_newer_manifest_not_overwritten(built_project, cli, manifest):
    (built_project / "site").mkdir()
    (built_project / "site/cutline-site.json").write_text(manifest)
    assert cli("publish", "--site", "site").status == 2
    assert [path.name for path in (built_project / "site").iterdir()] == ["cutline-site.json"]


def test_project_directory_rejected_as_site(built_project, cli):
    assert cli("publish", "--site", ".").status == 2


def test_interrupted_publish_leaves_valid_site(built_project, cli, monkeypatch, read_json):
    cli("publish", "--site", "first")
    cli(*SECOND_EDITION_OPTIONS)
    write_file = site.write_file
    for write_limit in range(7):
        root = shutil.copytree(built_project / "first", built_project / f"site-{write_limit}")
        steps = iter(range(99))

        def write_until_interrupt(path, content, steps=steps, write_limit=write_limit):
            if next(steps) == write_limit:
                raise KeyboardInterrupt
            write_file(path, content)

        monkeypatch.setattr(site, "write_file", write_until_interrupt)
        assert cli("publish", "--site", root).status == 130
        assert not find_broken_links(root)
        assert cli("publish", "--site", root).status == 0
        assert [
            edition["path"][-10:] for edition in read_json(root / "cutline-site.json")["editions"]
        ] == [
            "2027-01-15",
            "2027-02-15",
        ]
        assert "2027-02-15" in (root / "index.html").read_text(encoding="utf-8")


@pytest.fixture
def remote(built_project, tmp_path):
    run_git("init", "--bare", "-b", "main", tmp_path / "remote.git")
    run_git("init", "-b", "main")
    run_git("add", "-f", ".")
    run_git("commit", "-m", "Start")
    run_git("remote", "add", "origin", tmp_path / "remote.git")
    run_git("push", "origin", "main")
    return tmp_path / "remote.git"


def list_published_files(repository):
    return run_git("ls-tree", "-r", "--name-only", "gh-pages", cwd=repository).split()


def test_branch_publish_leaves_working_tree_and_remote_unchanged(built_project, cli, remote):
    (built_project / "notes.txt").write_text("staged")
    run_git("add", "notes.txt")
    before = run_git("status", "--porcelain", "--branch")
    assert cli("publish", "--site", "site", "--branch", "gh-pages").status == 0
    (built_project / "site/calls.csv").write_text("a work list")
    (built_project / "site/CNAME").write_text("reports.example.com")
    assert cli("publish", "--site", "site", "--branch", "gh-pages").status == 0
    assert run_git("status", "--porcelain", "--branch") == before
    assert {".nojekyll", "CNAME", "campaign/latest/report.pdf"} <= set(
        list_published_files(built_project)
    )
    assert not {"calls.csv", ".gitignore"} & set(list_published_files(built_project))
    assert "gh-pages" not in run_git("branch", cwd=remote)
    assert cli("publish", "--branch", "main").status == 2


def test_diverged_clones_merge_all_editions(built_project, cli, remote, tmp_path, monkeypatch):
    run_git("clone", remote, tmp_path / "second")
    process = cli("publish", "--branch", "gh-pages", "--push")
    assert (process.status, "public" in process.out) == (0, True)
    cli("--set", "report.date=2027-03-15", "--format", "html")
    cli("publish", "--branch", "gh-pages")  # not pushed

    monkeypatch.chdir(tmp_path / "second")
    cli(*SECOND_EDITION_OPTIONS, "--format", "html")
    assert cli("publish", "--site", "site", "--branch", "gh-pages", "--push").status == 0
    assert Path("site/campaign/2027-01-15/report.pdf").exists()
    second_clone_tip = run_git("rev-parse", "gh-pages").strip()

    monkeypatch.chdir(built_project)
    assert cli("publish", "--branch", "gh-pages", "--push").status == 0
    assert second_clone_tip in run_git("rev-list", "gh-pages", cwd=remote)
    index = run_git("show", "gh-pages:index.html", cwd=remote)
    for month in (1, 2, 3):
        assert f"campaign/2027-0{month}-15/index.html" in list_published_files(remote)
        assert f"campaign/2027-0{month}-15/index.html" in index


class SilentRequestHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_site_works_under_subpath_at_mobile_width(built_project, cli, page):
    cli("publish", "--site", "www/team/reports")
    cli(*SECOND_EDITION_OPTIONS)
    cli("publish", "--site", "www/team/reports")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SilentRequestHandler, directory=built_project / "www")
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}/team/reports/"
        errors, resources = [], []
        page.driver.script.add_console_message_handler(errors.append)
        page.driver.script.add_javascript_error_handler(errors.append)
        pending_urls, visited_urls = [root], set()
        try:
            while pending_urls:
                if (url := pending_urls.pop().partition("#")[0]) in visited_urls:
                    continue
                visited_urls.add(url)
                assert url.startswith(root)
                with urlopen(url) as response:
                    if url.endswith(".pdf"):
                        assert response.read().startswith(b"%PDF")
                        continue
                page.open_url(url, width=375)
                assert page.read_properties("html", "scrollWidth")[0] <= 375
                pending_urls += page.read_properties("a", "href")
                resources += page.run_script("""() => performance.getEntriesByType("resource")
                    .map((entry) => [entry.name, entry.responseStatus])""")
        finally:
            server.shutdown()
    assert len(visited_urls) == 9
    assert not errors
    assert resources
    assert [
        (url, status) for url, status in resources if not url.startswith(root) or status != 200
    ] == []


def test_branch_with_project_commits_rejected(built_project, cli, remote):
    run_git("branch", "work")
    process = cli("publish", "--branch", "work", "--push")
    assert (process.status, "commits of your project" in process.err) == (2, True)
    assert "work" not in run_git("branch", cwd=remote)


def test_dubious_ownership_error_names_safe_directory(built_project, cli, remote, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(built_project / "none"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    process = cli("publish", "--branch", "gh-pages")
    assert (process.status, "safe.directory" in process.err) == (2, True)


def test_commits_signed_if_gpgsign_set(built_project, cli, remote, tmp_path):
    signer = tmp_path / "signer"  # a gpg stub
    signer.write_text(
        "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\necho a-signature\n"
    )
    signer.chmod(0o755)
    settings = {"user.name": "Test", "user.email": "test@example.com", "commit.gpgsign": "yes"}
    for setting in {**settings, "gpg.format": "openpgp", "gpg.program": "false"}.items():
        run_git("config", *setting)
    refs = run_git("for-each-ref")
    process = cli("publish", "--branch", "gh-pages")
    assert (process.status, "signing failed" in process.err, run_git("for-each-ref")) == (
        1,
        True,
        refs,
    )

    run_git("config", "gpg.program", signer)
    assert cli("publish", "--branch", "gh-pages").status == 0
    cli(*SECOND_EDITION_OPTIONS, "--format", "html")
    assert cli("publish", "--branch", "gh-pages", "--push").status == 0
    commits = run_git("rev-list", "gh-pages", cwd=remote).split()
    assert ["gpgsig a-signature" in run_git("cat-file", "-p", commit) for commit in commits] == [
        True
    ] * 2
    assert "campaign/2027-01-15/report.pdf" in list_published_files(remote)


def test_documented_workflow_persists_editions_and_registry(
    built_project, cli, remote, tmp_path, monkeypatch
):
    docs = (Path(__file__).parents[2] / "docs/delivery.md").read_text(encoding="utf-8")
    steps = yaml.safe_load(re.search(r"(?s)```yaml(.*?)```", docs)[1])["jobs"]["report"]["steps"]
    for day in ("2027-03-01", "2027-03-08"):
        run_git("clone", "--depth", 1, remote.as_uri(), tmp_path / day)
        monkeypatch.chdir(tmp_path / day)
        with Path("report.registry.jsonl").open("a") as registry:
            registry.write(f"{day}\n")
        for command in (step["run"] for step in steps if "run" in step):
            if not command.startswith("./run"):
                subprocess.run(["bash", "-ec", command], check=True)
            elif "email" not in command:
                dated = ["--set", f"report.date={day}", "--format", "html"]
                assert cli(*dated, *command.split()[1:]).status == 0
    [upload] = [step for step in steps if "upload-pages-artifact" in step.get("uses", "")]
    editions = sorted(path.name for path in Path(upload["with"]["path"]).glob("campaign/2*"))
    registry = run_git("show", "main:report.registry.jsonl", cwd=remote).split()
    assert editions == registry == ["2027-03-01", "2027-03-08"]


def test_partitioned_dataset_stale_only_after_change(project, cli, simulate):
    (project / "parts").mkdir()
    simulate(400).to_parquet(project / "parts/part-0.parquet")
    parts = ["--set", "data.path=parts"]
    assert cli(*parts, "--format", "html").status == 0
    assert cli(*parts, "publish", "--site", "site").status == 0
    simulate(400, seed=1).to_parquet(project / "parts/part-1.parquet")
    assert "the data has changed" in cli(*parts, "publish", "--site", "site").err
