"""Root schema of results.json, from which every page is rendered."""

import json
from dataclasses import dataclass, fields
from typing import Any, Literal

from pydantic import TypeAdapter

from cutline.analysis.inference.estimate import Range

from . import RESULTS_FORMAT, to_json_value
from .ablation import AblationFindings
from .decision import DecisionFindings
from .follow_up import FollowUpFindings, HoldoutSize
from .normalization import Normalization
from .training import BlendSummary, Driver


@dataclass(frozen=True)
class ReportMetadata:
    """Name, dates, locale and configured words of a report."""

    title: str | None
    name: str
    language: str
    locale: str
    currency: str
    date: str
    review_date: str
    paper: str
    author: str | None
    note: str | None
    accent: str
    words: dict[str, list[str] | str | None]
    amount: str | None = None  # the column of a continuous label


@dataclass(frozen=True)
class SplitSize:
    cases: int
    positives: int


@dataclass(frozen=True)
class DataMetadata:
    """Rows and columns used. The splits are None if no prices are configured."""

    name: str
    rows: int
    rows_in_parts: int
    rows_read: int
    set_aside: dict[str, int]
    positives: int
    features: list[str]
    grouped: bool
    split: Literal["column", "random", "time"] | None
    validation: SplitSize | None
    test: SplitSize | None
    label: str | None = None  # the column that holds the outcome
    positive_values: tuple[str, ...] = ()  # as the table spells them; "" is an empty cell
    normalizations: tuple[Normalization, ...] = ()


@dataclass(frozen=True)
class Provenance:
    """Input digests, settings and library versions, without local paths."""

    data_sha256: str
    config_sha256: str
    settings: dict[str, Any]
    versions: dict[str, str]


@dataclass(frozen=True)
class LocalizedCheck:
    code: str
    message: str
    serious: bool


@dataclass(frozen=True, kw_only=True)
class Findings:
    """All results of a build except the localized summary."""

    format: int = RESULTS_FORMAT
    report: ReportMetadata
    data: DataMetadata
    provenance: Provenance
    decision: DecisionFindings | None = None
    drivers: list[Driver] | None = None
    contest: BlendSummary | None = None
    holdout: list[HoldoutSize] | None = None  # candidate sizes for measuring the gain
    ablation: AblationFindings | None = None
    follow_up: FollowUpFindings | None = None
    checks: list[LocalizedCheck]


@dataclass(frozen=True)
class FigureNumber:
    """The unrounded value of a key figure."""

    value: float
    style: str  # its format, such as "money" or "percent"
    low: float | None = None
    high: float | None = None

    @classmethod
    def from_estimate(cls, estimate: Range, style: str = "money") -> FigureNumber:
        return cls(estimate.total, style, estimate.low, estimate.high)


@dataclass(frozen=True)
class KeyFigure:
    key: str
    label: str
    value: str
    range: str
    number: FigureNumber | None = None


@dataclass(frozen=True)
class Assumption:
    label: str
    value: str


@dataclass(frozen=True)
class Summary:
    """Localized content of page one, shared by the report, the email and the site."""

    title: str
    headline: str
    lead: str
    figures: list[KeyFigure]
    figures_note: str
    chart: str | None
    caveats: list[str]
    assumptions: list[Assumption]
    small_print: str = ""  # further conditions for applying the headline


@dataclass(frozen=True, kw_only=True)
class Results(Findings):
    summary: Summary


def serialize_findings(findings: Findings) -> dict[str, Any]:
    """Return the content of results.json. The keys of `findings.decision` move to the top level,
    and fields that are None are omitted.
    """
    document = {key: value for key, value in to_json_value(findings).items() if value is not None}
    decision = document.pop("decision", {})
    return {**document, **decision}


def parse_results(content: bytes) -> Results:
    """Parse the output of `serialize_findings`. Raise ValueError for any other format version."""
    if (document := json.loads(content))["format"] != RESULTS_FORMAT:
        raise ValueError(f"format must be {RESULTS_FORMAT}; got format={document['format']!r}")
    decision = {
        field.name: document.pop(field.name)
        for field in fields(DecisionFindings)
        if field.name in document
    }
    return TypeAdapter(Results).validate_python({**document, "decision": decision or None})


def build_results_schema() -> dict[str, Any]:
    """Returns the JSON Schema of results.json, which docs/results.schema.json holds."""
    schema = TypeAdapter(Results).json_schema()
    decision = schema["$defs"].pop("DecisionFindings")
    del schema["properties"]["decision"]
    schema["properties"] |= decision["properties"]
    schema["dependentRequired"] = {"recommendation": decision["required"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
