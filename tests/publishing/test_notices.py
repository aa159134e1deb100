"""The notices that an edition displays after later publications."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from cutline.schemas.manifest import STATUS_SCRIPT_TAG


@pytest.fixture
def publish_decision(built_project, cli):
    def build_and_publish(*settings):
        overrides = [f"--set={setting}" for setting in settings]
        assert cli(*overrides, "--format", "html").status == 0
        assert cli(*overrides, "publish", "--site", "site").status == 0

    return build_and_publish


@pytest.fixture
def publish_follow_up(built_project, cli, read_json):
    def check_and_publish(date, *settings, decision="output/decision.json"):
        overrides = [f"--set={setting}" for setting in (f"report.date={date}", *settings)]
        cli(*overrides, "check", decision, "scores.csv", "--report", "after", "--format", "html")
        assert cli(*overrides, "publish", "--out", "after", "--site", "site").status == 0
        return read_json(Path("after/results.json"))["summary"]["headline"]

    return check_and_publish


@pytest.fixture
def read_notices(built_project, page):
    """A function that returns an edition's notices as (target directory, verdict), by kind."""

    def open_edition(directory, root=None):
        root = root or (built_project / "site").as_uri()
        page.open_url(f"{root}/campaign/{directory}")
        return {
            notice.get_attribute("class").split()[1]: (
                notice.find_element(By.TAG_NAME, "a").get_dom_attribute("href").split("/")[-2],
                notice.find_element(By.TAG_NAME, "span").get_property("textContent"),
            )
            for notice in page.find_elements(".site-notice")
        }

    return open_edition


def test_unchanged_edition_shows_supersession_from_file_and_http(publish_decision, read_notices):
    publish_decision()
    edition = Path("site/campaign/2027-01-15/index.html")
    content = edition.read_bytes()
    assert read_notices("2027-01-15/index.html") == {}
    publish_decision("report.date=2027-02-15")
    assert edition.read_bytes() == content
    expected = {"superseded": ("2027-02-15", "")}
    assert read_notices("2027-01-15/index.html") == expected
    assert read_notices("2027-02-15/index.html") == read_notices("latest/index.html") == {}
    handler = partial(SimpleHTTPRequestHandler, directory=Path.cwd())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            root = f"http://127.0.0.1:{server.server_port}/site"
            assert read_notices("2027-01-15/", root) == expected
        finally:
            server.shutdown()


def test_verdict_shown_only_on_checked_decision(publish_decision, publish_follow_up, read_notices):
    publish_decision()
    shutil.copy("output/decision.json", "first.json")
    first_verdict = publish_follow_up("2027-02-01")
    verdict = publish_follow_up("2027-03-01", "prices.false_negative=70")
    expected = {"follow_up": ("2027-03-01-follow-up", verdict)}
    assert verdict != first_verdict
    for directory in ("latest", "2027-01-15", "2027-02-01-follow-up"):
        assert read_notices(f"{directory}/index.html") == expected
    assert read_notices("2027-03-01-follow-up/index.html") == {}

    publish_decision("prices.false_negative=70")  # a rebuild with the same date
    assert read_notices("latest/index.html") == {}
    assert read_notices("2027-01-15/index.html").keys() == {"superseded", "follow_up"}
    publish_decision("report.date=2027-03-15")
    publish_follow_up("2027-04-01", decision="first.json")
    assert read_notices("latest/index.html") == {}


def test_latest_copy_of_edition_without_script_shows_verdict(
    publish_decision, publish_follow_up, read_notices
):
    publish_decision()
    edition = Path("site/campaign/2027-01-15/index.html")
    content = edition.read_bytes().replace(STATUS_SCRIPT_TAG.encode(), b"")
    edition.write_bytes(content)
    verdict = publish_follow_up("2027-02-01")
    assert edition.read_bytes() == content
    assert read_notices("latest/index.html") == {"follow_up": ("2027-02-01-follow-up", verdict)}
