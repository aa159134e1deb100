"""The default command: build the config's report or, without a config, the examples."""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cutline.config import Settings
from cutline.config.load import load_settings, read_toml
from cutline.io.roles.features import build_column_list_facts
from cutline.localization import use_language
from cutline.pipelines.analyze import analyze
from cutline.publishing.directory import validate_directory_path, write_directory
from cutline.report import parse_formats
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.renderers.environment import TemplateRenderer
from cutline.reporting.renderers.html import prefetch_pdf
from cutline.reporting.renderers.theme import load_theme
from cutline.reporting.sections.decision import SectionContext
from cutline.reporting.sections.decision.instruction import describe_implied_share
from cutline.templates import TEMPLATES
from cutline.training.resources import Resources
lazy from cutline.reporting.renderers.slides import read_template

from . import CommandResult, build_resources

EXAMPLES = ("sales", "ventas", "deliveries", "churn", "loans", "offers")


def run_command(options: Namespace, settings: Settings | None) -> CommandResult:
    validate_directory_path(options.out)
    if settings:
        formats = parse_formats(options.format, settings)
        return build_report(settings, options.out, formats, build_resources(options))
    formats = parse_formats(options.format, load_example_settings(EXAMPLES[0], options.set))
    return build_examples(options.set, options.out, formats, build_resources(options))


def build_report(
    settings: Settings, output_directory: Path, formats: Sequence[str], resources: Resources
) -> CommandResult:
    theme = load_theme(settings)  # validate the logo and slide template before training
    if "pptx" in formats and settings.report.slide_template:
        read_template(settings.report.slide_template)
    report = analyze(settings, resources=resources, preview_results=partial(prefetch_pdf, theme))
    names = ", ".join(path.name for path in report.save(output_directory, formats))
    results = report.findings
    translator = Translator.from_findings(results, settings.report.templates)
    messages = [check.message for check in results.checks if check.serious]
    if results.decision and (
        share_message := describe_implied_share(SectionContext.from_findings(results), translator)
    ):
        messages.append(f"{share_message} {translator('build.no_volume')}")
    if results.data.features:
        messages.append(translator("trained.on", **build_column_list_facts(results.data.features)))
    output_message = translator("build.wrote", names=names, folder=output_directory)
    return CommandResult("\n".join([results.summary.headline, *messages, output_message]))


def build_examples(
    overrides: Sequence[str], output_directory: Path, formats: Sequence[str], resources: Resources
) -> CommandResult:
    reports = {}
    for name in EXAMPLES:
        with use_language():  # one example's language must not apply to the next
            reports[name] = analyze(load_example_settings(name, overrides), resources=resources)
    files: dict[str, bytes] = {}
    for name, report in reports.items():
        rendered, pdf_error = report.render_files(formats)
        files |= {f"{name}/{file}": content for file, content in rendered.items()}
    results = {name: report.results for name, report in reports.items()}
    templates = TemplateRenderer(reports[EXAMPLES[0]].findings, reports[EXAMPLES[0]].theme)
    files["index.html"] = templates.render("examples.html", examples=results, files=files).encode()
    write_directory(output_directory, files)
    if pdf_error:
        raise pdf_error
    return CommandResult(
        templates.translator("build.examples", index=output_directory / "index.html")
    )


def load_example_settings(name: str, overrides: Sequence[str] = ()) -> Settings:
    """Load example `name` from a dict, so that no registry is written among the installed files."""
    directory = TEMPLATES.parent / "examples"
    config = read_toml(directory / f"{name}.toml")
    config["data"]["path"] = str(directory / config["data"]["path"])
    config["report"]["name"] = name
    return load_settings(config, overrides)
