"""The public `Report`: rendering of results and writing of a build's files."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from cutline.analysis.estimators.determinism import limit_blas_threads
from cutline.config import Settings
from cutline.config.referenced_files import find_referenced_files
from cutline.config.report import FORMATS, parse_format_names
from cutline.errors import InputError, PdfUnavailableError, suggest_name
from cutline.io.readers.formats import TableSource
from cutline.localization import get_text, use_language
from cutline.publishing.directory import write_directory
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.renderers.theme import Theme, load_theme
from cutline.schemas import MODEL_FILE_NAME, JsonObject, encode_json
from cutline.schemas.findings import Results, serialize_findings
lazy from cutline.reporting.renderers.html import ReportPage
lazy from cutline.reporting.renderers.pdf import start_pdf
lazy from cutline.reporting.renderers.slides import render_slides
lazy from cutline.reporting.renderers.workbook import build_data_frames, render_workbook

from .progress import show_progress


class PolicyRunner(Protocol):
    """The application of a report's policy to new cases, implemented in `cutline.pipelines`."""

    def rank(
        self,
        cases: TableSource,
        holdout: float | None,
        limit: int | None,
        periods: float | None,
        *,
        exclude: Sequence[TableSource],
        keep: Sequence[str],
        reasons: int | None,
    ) -> pd.DataFrame: ...

    def to_sql(self, **options: Any) -> str: ...

    def to_estimator(self) -> Any: ...

    def check(
        self,
        tables: Sequence[TableSource],
        work_lists: Sequence[TableSource],
        limit: int | None,
        periods: float | None,
    ) -> Report: ...


@dataclass(frozen=True, repr=False)
class Report:
    """A completed analysis that can be saved or displayed."""

    findings: Results
    decision: JsonObject | None  # the content of decision.json
    settings: Settings
    policy_runner: PolicyRunner | None = None
    model_content: bytes | None = None  # of model.npz

    @cached_property
    def results(self) -> JsonObject:
        """The content of results.json."""
        return serialize_findings(self.findings)

    def rank(
        self,
        cases: TableSource,
        *,
        holdout: float | None = None,
        limit: int | None = None,
        periods: float | None = None,
        exclude: TableSource | list[TableSource] | tuple[TableSource, ...] | None = None,
        keep: str | Iterable[str] = (),
        reasons: int | None = None,
    ) -> pd.DataFrame:
        """Return the work list for `cases`, as the `rank` command writes it. `exclude` is one or
        more earlier lists, and `keep` is one or more column names of `cases`. `reasons` is the
        number of reasons to give for each case.
        """
        if not isinstance(exclude, list | tuple):
            exclude = [] if exclude is None else [exclude]
        with use_language(self.settings.report.language), limit_blas_threads():
            return self._require_policy_runner("rank").rank(
                cases,
                holdout,
                limit,
                periods,
                exclude=exclude,
                keep=[keep] if isinstance(keep, str) else list(keep),
                reasons=reasons,
            )

    def check(
        self,
        outcomes: TableSource | list[TableSource],
        work_list: TableSource | list[TableSource] | None = None,
        *,
        limit: int | None = None,
        periods: float | None = None,
    ) -> Report:
        """Return the follow-up report, as the `check` command builds it. Without `work_list`,
        `outcomes` are new cases, labelled or not. Each may be a list of tables, oldest first.
        """
        tables, work_lists = (
            source if isinstance(source, list | tuple) else [] if source is None else [source]
            for source in (outcomes, work_list)
        )
        with use_language(self.settings.report.language), limit_blas_threads():
            return self._require_policy_runner("check").check(tables, work_lists, limit, periods)

    def to_sql(
        self,
        table: str,
        *,
        dialect: str,
        id: str | None = None,
        order_by: str | None = None,
        limit: int | None = None,
        periods: float | None = None,
    ) -> str:
        """Return the query that the `export` command writes: each row's id and action."""
        with use_language(self.settings.report.language):
            return self._require_policy_runner("to_sql").to_sql(
                table=table, dialect=dialect, id=id, order_by=order_by, limit=limit, periods=periods
            )

    def to_estimator(self) -> Any:
        """Return a fitted scikit-learn classifier that predicts 1 where `rank` says yes."""
        with use_language(self.settings.report.language):
            return self._require_policy_runner("to_estimator").to_estimator()

    @property
    def stale(self) -> bool:
        """Whether this follow-up found that its policy is no longer valid."""
        if self.findings.follow_up is None:
            raise AttributeError("Only a follow-up can be stale. Call report.check first.")
        return self.findings.follow_up.stale

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The workbook's tables, under language-independent keys."""
        return build_data_frames(
            self.findings, Translator.from_findings(self.findings, self.theme.templates)
        )

    def _require_policy_runner(self, method_name: str) -> PolicyRunner:
        if self.policy_runner is None:
            raise InputError(
                t"{method_name} needs a decision: the report of a config with [prices]."
            )
        return self.policy_runner

    def save(
        self,
        folder: str | Path = "output",
        formats: Iterable[str] | None = None,
        *,
        inputs: Iterable[Path] = (),
    ) -> list[Path]:
        """Write the report to `folder`, replacing an earlier one only after rendering completes.
        The files that the config refers to, and `inputs`, are never moved.
        """
        with use_language(self.settings.report.language):
            if self.findings.follow_up and (Path(folder) / "decision.json").exists():
                raise InputError(
                    t"{folder} holds a decision and its report, which the follow-up would replace. "
                    t"Give the follow-up a directory of its own."
                )
            files, pdf_error = self.render_files(parse_formats(formats, self.settings))
            output_paths = write_directory(
                Path(folder), files, inputs=[*find_referenced_files(self.settings), *inputs]
            )
        if pdf_error:
            raise pdf_error
        return output_paths

    def render_files(
        self, formats: Collection[str]
    ) -> tuple[dict[str, bytes], PdfUnavailableError | None]:
        """Return the files by name and, if Pango is unavailable for the PDF, the error to raise
        after the others are written.
        """
        files, pdf_error = {}, None
        with (
            use_language(self.settings.report.language),
            show_progress(get_text(t"Drawing the report")),
        ):
            if "html" in formats or "pdf" in formats:
                page = ReportPage(self.findings, self.theme)
                if "pdf" in formats:
                    wait_for_pdf = start_pdf(page.render_for_print)
                if "html" in formats:
                    files["report.html"] = page.render_for_screen().encode()
            if "xlsx" in formats:
                translator = Translator.from_findings(self.findings, self.theme.templates)
                files["tables.xlsx"] = render_workbook(self.findings, translator)
            if "pptx" in formats:
                template = self.settings.report.slide_template
                files["slides.pptx"] = render_slides(self.findings, self.theme, template)
            if "pdf" in formats:
                try:
                    files["report.pdf"] = wait_for_pdf()
                except PdfUnavailableError as error:
                    pdf_error = error
                    files["report.html"] = page.render_for_screen().encode()
        files["results.json"] = encode_json(self.results)
        if self.decision:
            files["decision.json"] = encode_json(self.decision)
        if self.model_content:
            files[MODEL_FILE_NAME] = self.model_content
        return files, pdf_error

    @property
    def theme(self) -> Theme:
        return load_theme(self.settings)

    def __repr__(self) -> str:
        return f"<Report: {self.findings.summary.headline}>"

    def _repr_html_(self) -> str:
        # An iframe isolates the report's styles from the notebook's.
        # Without this base, a link in the contents would load the notebook into the frame.
        html = self.render_files(["html"])[0]["report.html"].decode()
        page = escape(html.replace("<head>", '<head><base href="about:srcdoc">', 1))
        frame = 'sandbox="allow-scripts" style="width:100%;height:900px;border:0"'
        title = escape(self.findings.summary.title)
        return f'<iframe title="{title}" {frame} srcdoc="{page}"></iframe>'


def parse_formats(formats: str | Iterable[str] | None, settings: Settings) -> tuple[str, ...]:
    """Return the validated `formats`, or report.formats if `formats` is None."""
    if formats is None:
        return settings.report.formats
    names = parse_format_names([formats] if isinstance(formats, str) else formats)
    for name in names:
        if name not in FORMATS:
            raise InputError(t'There is no format "{name}". {suggest_name(name, FORMATS)}')
    return names
