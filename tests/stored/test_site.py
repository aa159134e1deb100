"""Publishing to a site of any released format preserves its editions."""

import shutil
from pathlib import Path

import pytest


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.parametrize(
    ("name", "date", "address"),
    [
        ("retention", "2027-01-09", "retention/2027-01-09-2"),
        ("retention", "2027-01-16", "retention/2027-01-16"),
        ("other", "2027-01-16", "other/2027-01-16"),
    ],
)
def test_publish_preserves_and_indexes_stored_editions(
    project, cli, read_json, format, name, date, address
):
    stored_site = Path(__file__).parent / f"site-{format}"
    site = shutil.copytree(stored_site, project / "site")
    overrides = ["--set", f"report.name={name}", "--set", f"report.date={date}"]
    assert cli("--format", "html", *overrides).status == 0
    assert cli("publish", "--site", site).status == 0

    before = read_json(stored_site / "cutline-site.json")["editions"]
    *retained, added = read_json(site / "cutline-site.json")["editions"]
    assert added["path"] == address
    assert all(old.items() <= new.items() for old, new in zip(before, retained, strict=True))
    for edition in before:
        for file in (stored_site / edition["path"]).iterdir():
            assert (site / edition["path"] / file.name).read_bytes() == file.read_bytes()

    index = (site / "index.html").read_text(encoding="utf-8")
    for edition in [*before, added]:
        directory, day = edition["path"].split("/")
        assert f'href="{edition["path"]}/' in index
        assert f'{day}/index.html"' in (site / directory / "index.html").read_text(encoding="utf-8")
    for directory, newest in {entry["name"]: entry["path"] for entry in [*before, added]}.items():
        latest = {file.name: file.read_bytes() for file in (site / directory / "latest").iterdir()}
        assert latest == {file.name: file.read_bytes() for file in (site / newest).iterdir()}
