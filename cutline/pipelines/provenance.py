"""Report metadata and provenance, with local paths redacted."""

import datetime as dt
import hashlib
import json
import platform
import re
import unicodedata
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

from cutline import __version__
from cutline.config import Settings
from cutline.schemas import to_json_value
from cutline.schemas.findings import Provenance, ReportMetadata
from cutline.urls import get_display_name

LIBRARIES = ("numpy", "pandas", "scikit-learn", "matplotlib", "jinja2", "weasyprint")
DELIVERY_TABLES = {"email", "publish"}
PATH_KEYS = (
    ".data.path",
    ".ablation.runs",
    ".ablation.runs.path",
    ".report.logo",
    ".report.templates",
    ".report.slide_template",
)
RENDERING_KEYS = ("logo", "templates", "slide_template", "formats")
ABSOLUTE_PATH_PATTERN = re.compile(r"~?/|[A-Za-z]:[\\/]|\\\\|\w+://")


def build_provenance(settings: Settings, data_sha256: str) -> Provenance:
    """Record the explicit settings, except DELIVERY_TABLES, with digests and library versions."""
    explicit_settings = settings.model_dump(
        exclude_unset=True, exclude=DELIVERY_TABLES, warnings=False
    )
    versions = {"cutline": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    return Provenance(
        data_sha256, compute_config_digest(settings), redact_paths(explicit_settings), versions
    )


def describe_report(settings: Settings, data_name: str) -> ReportMetadata:
    report = settings.report
    return ReportMetadata(
        **report.model_dump(exclude={*RENDERING_KEYS, "review_days", "name", "locale", "date"}),
        name=derive_report_name(settings, data_name),
        locale=report.locale or report.language,
        date=report.date.isoformat(),
        review_date=(report.date + dt.timedelta(days=report.review_days)).isoformat(),
        words=to_json_value(settings.words.model_dump()),
        amount=settings.data.label if settings.data.is_continuous else None,
    )


def compute_config_digest(settings: Settings) -> str:
    """Hash the parsed config, so that changing a comment or recipient does not invalidate a
    build.
    """
    tables = {
        table: values
        for table, values in settings.raw_config.items()
        if table not in DELIVERY_TABLES
    }
    return hashlib.sha256(json.dumps(redact_paths(tables), sort_keys=True).encode()).hexdigest()


def redact_paths(value: Any, key: str = "") -> Any:
    """Convert `value` to JSON types, reducing each path or URL to its last component."""
    if isinstance(value, Mapping):
        return {str(name): redact_paths(item, f"{key}.{name}") for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_paths(item, key) for item in value]
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float):
        return value if abs(value) < float("inf") else str(value)
    text = str(value)
    if key in PATH_KEYS or isinstance(value, PurePath) or ABSOLUTE_PATH_PATTERN.match(text):
        return get_display_name(text.replace("\\", "/"))
    return text


def derive_report_name(settings: Settings, data_name: str) -> str:
    """Return the report's stable slug. The file stem "report" is skipped, since it is the
    default.
    """
    file_stem = settings.file.stem if settings.file and settings.file.stem != "report" else None
    title = settings.report.name or file_stem or settings.report.title
    title = title or f"{PurePath(data_name).stem} {settings.data.label}".strip()
    ascii_title = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", ascii_title))[:60].strip("-")
    return slug or f"report-{hashlib.sha256(title.encode()).hexdigest()[:8]}"
