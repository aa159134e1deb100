"""The commands, configs and code that the docs show."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

import cutline
from cutline.cli import build_parser
from cutline.config.config_table import ConfigTable
from cutline.config.load import load_settings
from scripts.build_docs import copy_pages
from scripts.config_reference import read_descriptions, render_config_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MINIMAL_CONFIG = {"data": {"label": "y"}, "prices": {"false_positive": 1, "false_negative": 2}}


def extract_code_blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))


def extract_commands(text):
    command_lines = re.findall(
        r"(?m)^(?:\s*- run: )?(?:cutline|\./run|python build\.py)\b(?! test| docs)(.*)", text
    )
    return [shlex.split(line, comments=True) for line in command_lines]


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    for table in (ROOT / "examples").glob("*.csv"):
        shutil.copy(table, tmp_path)
    shutil.copytree(ROOT / "examples/year", tmp_path / "year")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_tutorial_commands_succeed(example_directory, cli, read_json):
    for language, text in extract_code_blocks(ROOT / "docs/first-report.md"):
        if language == "toml":
            with Path("report.toml").open("a", encoding="utf-8") as config:
                config.write(f"\n{text}")
        for arguments in extract_commands(text):
            result = cli(*arguments)
            is_stale = result.status == 3 and "The decision is stale" in result.out
            assert result.status == 0 or is_stale, (arguments, result)
    headline = read_json(Path("output/results.json"))["summary"]["headline"]
    assert headline == "Call the 200 highest-scoring opportunities each month."
    for output_path in ("dearer-calls/report.pdf", "meeting.eml", "site/index.html", "calls.xlsx"):
        assert Path(output_path).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_doc_examples_run_and_links_resolve(page, example_directory, analyze):
    for language, text in extract_code_blocks(page):
        if language == "python":
            exec(text, {})
        elif language == "toml":
            config = tomllib.loads(text)
            if "path" in config.get("data", {}):
                assert cutline.analyze(config).results["summary"]["headline"]
            else:
                load_settings(
                    {
                        name: {**MINIMAL_CONFIG.get(name, {}), **config.get(name, {})}
                        for name in {*MINIMAL_CONFIG, *config}
                    }
                )
        elif language == "jinja":
            Path("sections").mkdir()
            Path("sections/extra.html").write_text(text, encoding="utf-8")
            assert (
                b"Our plan"
                in analyze(report={"templates": "."}).render_files(["html"])[0]["report.html"]
            )
        elif language in ("sh", "yaml"):
            for arguments in extract_commands(text):
                build_parser().parse_args(arguments)
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        linked_page = page.parent / target if target else page
        assert linked_page.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked_page.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_config_reference_matches_settings():
    """After changing a setting, regenerate the page with `./run docs`."""
    assert (ROOT / "docs/config.md").read_text(encoding="utf-8") == render_config_reference()


class PartlyDescribedSettings(ConfigTable):
    described: int = 1
    """A description."""
    undescribed: int = 2


def test_setting_without_description_rejected():
    with pytest.raises(ValueError, match=r"fields \['undescribed'\]"):
        read_descriptions(PartlyDescribedSettings)


def test_site_navigation_lists_every_page():
    navigation = (ROOT / "scripts/zensical.toml").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if f'{page.name}"' not in navigation] == []


def test_site_source_includes_linked_files(tmp_path):
    copy_pages(tmp_path)
    for path in ("README.md", "docs/config.md", "docs/page-one.png", "examples/own_model.ipynb"):
        assert (tmp_path / path).read_bytes() == (ROOT / path).read_bytes()


def test_result_keys_documented(analyze):
    api = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert not [key for key in analyze().results if f"`{key}`" not in api]
