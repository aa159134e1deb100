"""Regenerate docs/config.md, and build the manual as a static site in dist/docs/site."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from cutline.commands.build import load_example_settings
from cutline.pipelines.analyze import analyze
from cutline.training.resources import Resources

from .config_reference import render_config_reference

ROOT = Path(__file__).resolve().parents[1]
BUILD_DIRECTORY = ROOT / "dist/docs"
RELATIVE_LINK = re.compile(r'(?:\]\(|src=")(?!https?:)([^)#"]+)')


def copy_pages(source_directory: Path) -> None:
    """Copy the pages and the files that they link to, keeping the repository's layout so that
    relative links resolve. README.md becomes the home page.
    """
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]
    linked_files = {
        (page.parent / target).resolve()
        for page in pages
        for target in RELATIVE_LINK.findall(page.read_text(encoding="utf-8"))
    }
    for file in filter(Path.is_file, {*pages, *linked_files}):
        destination = source_directory / file.relative_to(ROOT)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, destination)


def write_gallery(source_directory: Path) -> None:
    """Write each example's HTML report, and gallery.md, which lists them with their configs."""
    sections = ["# Example reports\n\nAll of the data is simulated.\n"]
    (source_directory / "reports").mkdir()
    for config_path in sorted((ROOT / "examples").glob("*.toml")):
        report = analyze(load_example_settings(config_path.stem), resources=Resources())
        files, _ = report.render_files(["html"])
        report_path = f"reports/{config_path.stem}.html"
        (source_directory / report_path).write_bytes(files["report.html"])
        summary = report.findings.summary
        sections.append(
            f"## {summary.title}\n\n[{summary.headline}]({report_path})\n\n"
            f'```toml title="examples/{config_path.name}"\n'
            f"{config_path.read_text(encoding='utf-8')}```\n"
        )
    (source_directory / "gallery.md").write_text("\n".join(sections), encoding="utf-8")


def build_site() -> None:
    (ROOT / "docs/config.md").write_text(render_config_reference(), encoding="utf-8")
    if BUILD_DIRECTORY.exists():
        shutil.rmtree(BUILD_DIRECTORY)
    copy_pages(BUILD_DIRECTORY / "source")
    write_gallery(BUILD_DIRECTORY / "source")
    shutil.copy(ROOT / "scripts/zensical.toml", BUILD_DIRECTORY)
    shutil.copy(ROOT / "scripts/extra.css", BUILD_DIRECTORY / "source")
    subprocess.run([sys.executable, "-m", "zensical", "build"], cwd=BUILD_DIRECTORY, check=True)
    # Zensical leaves out a directory named templates, which the pages link into.
    shutil.copytree(BUILD_DIRECTORY / "source/templates", BUILD_DIRECTORY / "site/templates")
    print(f"To read it: python3 -m http.server -b 127.0.0.1 -d {BUILD_DIRECTORY / 'site'}")


if __name__ == "__main__":
    build_site()
