"""The follow-up pipeline, for the `check` command and `Report.check`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.errors import MissingColumnError
from cutline.io.limits import validate_file_count
from cutline.io.normalizations import list_normalizations
from cutline.io.readers.formats import TableSource
from cutline.report import Report
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.catalog import build_summary
from cutline.reporting.sections.follow_up import describe_priced_cases
from cutline.schemas import Check
from cutline.schemas.findings import DataMetadata, Findings, LocalizedCheck, Results
from cutline.schemas.follow_up import CaseCounts, FollowUpFindings
from cutline.training.deployed_decision import DeployedDecision
from cutline.training.resources import Resources

from ..build.scoring import BuildInputs
from ..provenance import build_provenance, describe_report
from . import alerts
from .assessment import (
    Assessment,
    assess_periods,
    estimate_period_earnings,
    select_deciding_assessment,
)
from .constraint_checks import check_constraint_settings
from .date_features import score_with_history_dates
from .findings import build_findings, count_cases
from .label_maturity import restore_label_settings
from .list_validation import resolve_history_periods
from .observations import Observations, observe_batch, observe_work_list
from .pooling import partition_shared_outcomes
from .scored_batch import (
    MODEL_TABLES,
    ModelChangedError,
    ScoredBatch,
    create_translator,
    find_changed_keys,
    load_saved_settings,
    read_batch,
)


@dataclass(frozen=True, kw_only=True)
class FollowUpRequest:
    """The arguments of `check`."""

    decision: DeployedDecision
    settings: Settings  # current, not saved
    tables: Sequence[TableSource]  # new cases, or the outcomes of `work_lists`; oldest first
    work_lists: Sequence[TableSource] = ()
    limit: int | None = None
    periods: float | None = None
    has_config: bool = True
    inputs: BuildInputs | None = None  # as in `read_batch`


def run_follow_up(request: FollowUpRequest, resources: Resources) -> Report:
    """Run every staleness check on `request`, and return the follow-up report."""
    validate_file_count("check", max(len(request.tables), len(request.work_lists)))
    decision, settings = request.decision, request.settings
    checks = [] if request.has_config else [Check("no_config")]
    checks += alerts.check_settings(decision, settings)
    checks += check_constraint_settings(decision, settings)
    periods: list[Observations] = []
    try:
        periods, latest_batch = read_period_observations(request, resources)
        model_settings = restore_label_settings(settings, load_saved_settings(decision))
        if (
            request.work_lists
            and decision.trained
            and (keys := find_changed_keys(decision, model_settings, MODEL_TABLES))
        ):
            raise ModelChangedError(keys)
    except ModelChangedError as error:
        code = "model_changed" if error.changed else "model_differs"
        checks.append(Check(code, {"keys": ", ".join(error.changed)}, serious=True))
    assessments, period_earnings = [], []
    if periods:
        has_work_list = bool(request.work_lists)
        assessments = assess_periods(decision, settings, periods, has_work_list=has_work_list)
        total = assessments[0]
        period_earnings = estimate_period_earnings(decision, settings, periods, total)
        counts = count_cases(total.observations, total.earnings)
        checks += merge_window_checks(assessments)
        checks += merge_period_checks(periods)
        if any(period.table.sha256 == decision.data_sha256 for period in periods):
            # Scores cannot drift from themselves, so "scores_same" would be vacuous.
            checks = [Check("in_sample"), *(each for each in checks if each.code != "scores_same")]
        checks += alerts.check_excluded_cases(counts, total.observations.action_log)
        # Observational outcomes cannot price an uplift policy, nor treated ones a new threshold.
        if latest_batch and not (
            not total.observations.action_log.has_probabilities
            or decision.assigns_offers
            or any(check.code in ("cost_unknown", "randomized_arms") for check in checks)
        ):
            checks += alerts.check_regret(
                latest_batch, request.limit, periods[-1], period_earnings[-1]
            )
    follow_up = build_findings(
        decision, assessments, periods, period_earnings, checks, listed=bool(request.work_lists)
    )
    if rate := follow_up.suggested_success_rate:  # it may be of a recent window
        checks = [check for check in checks if check.code != "success_line"]
        checks.append(Check("success_line", {"rate": f"{rate:g}"}))
    return build_report(request, periods, follow_up, checks)


def read_period_observations(
    request: FollowUpRequest, resources: Resources
) -> tuple[list[Observations], ScoredBatch | None]:
    """Return the observations of each list or, without lists, those of each table and the last
    table's batch."""
    tables, work_lists, batch, periods = request.tables, request.work_lists, None, []
    if not tables or (work_lists and len(tables) not in (1, len(work_lists))):
        raise InputError(
            t"check got {len(tables)} outcome tables and {len(work_lists)} lists; expected one "
            t"table for each list, in the same order, or one table for all the lists."
        )
    if work_lists and request.limit:
        raise InputError(
            t"--limit {request.limit} cannot be combined with --list, which already records "
            t"the actions. Leave --limit out."
        )
    for index, work_list in enumerate(work_lists):
        table = tables[index % len(tables)]
        periods.append(
            observe_work_list(request.decision, request.settings, work_list, table, request.periods)
        )
    for table in () if work_lists else tables:
        batch = read_new_cases(request, table, resources)
        adjusted_scores = score_with_history_dates(batch)
        batch = replace(batch, settings=restore_label_settings(batch.settings, request.settings))
        observations = observe_batch(batch, request.limit)
        periods.append(replace(observations, date_adjusted_scores=adjusted_scores))
    digests = [(period.sha256, period.table.sha256) for period in periods]
    for index, digest in enumerate(digests):
        if digest in digests[:index]:
            raise InputError(
                t"Period {index + 1} ({periods[index].name}) repeats period "
                t"{digests.index(digest) + 1}, so its gain would count twice. Give each file once."
            )
    return partition_shared_outcomes(periods) if len(tables) < len(periods) else periods, batch


def read_new_cases(
    request: FollowUpRequest, table: TableSource, resources: Resources
) -> ScoredBatch:
    decision = request.decision
    settings = restore_label_settings(request.settings, load_saved_settings(decision))
    try:
        batch = read_batch(
            decision, settings, table, resources, request.inputs, periods=request.periods
        )
    except MissingColumnError as error:
        raise InputError(
            t"{error}\nIf these are the outcomes of a list that rank wrote, give that list too, "
            t"with --list (work_list in Python)."
        ) from None
    return resolve_history_periods(batch)


def merge_window_checks(assessments: Sequence[Assessment]) -> list[Check]:
    """Return the cumulative checks, then the alerts that only a recent window raises. Those have
    the fact `window_size`."""
    checks, deciding = list(assessments[0].checks), select_deciding_assessment(assessments)
    for assessment in assessments[1:]:
        codes = {check.code for check in checks}
        scope = {
            "window_size": assessment.period_count,
            "window_counts": count_cases(assessment.observations, assessment.earnings),
        }
        checks += [
            replace(check, facts={**check.facts, **scope})
            for check in assessment.checks
            if check.code not in codes
            and (
                check.serious
                or check.code == "positives_vanished"
                or (assessment is deciding and check.code.startswith("inconclusive_holdout"))
            )
        ]
    return checks


def merge_period_checks(periods: Sequence[Observations]) -> list[Check]:
    """Return the latest check of each code in `periods`, with the counts `n` summed."""
    checks: dict[str, Check] = {}
    for check in (check for period in periods for check in period.checks):
        facts = dict(check.facts)
        if "n" in facts and check.code in checks:
            facts["n"] += checks[check.code].facts["n"]
        checks[check.code] = replace(check, facts=facts)
    return list(checks.values())


def localize_check(check: Check, counts: CaseCounts, translator: Translator) -> LocalizedCheck:
    priced = describe_priced_cases(check.facts.get("window_counts", counts), translator)
    message = translator(f"follow_up.{check.code}", priced=priced, **check.facts)
    if window_size := check.facts.get("window_size"):
        message = translator("follow_up.recent", n=window_size, message=message)
    return LocalizedCheck(check.code, message, check.serious)


def build_report(
    request: FollowUpRequest,
    periods: Sequence[Observations],
    follow_up: FollowUpFindings,
    checks: list[Check],
) -> Report:
    decision = request.decision
    settings = request.settings
    tables = [period.table for period in periods[: len(request.tables)]]
    row_count = sum(table.row_count for table in tables)
    translator = create_translator(decision, settings)
    report = describe_report(settings, decision.name)
    findings = Findings(
        report=replace(report, name=decision.name, review_date=decision.review_date),
        data=DataMetadata(
            name=", ".join(dict.fromkeys(table.name for table in tables)),
            rows=row_count,
            rows_in_parts=row_count - follow_up.counts.unmatched,
            rows_read=sum(table.total_row_count for table in tables),
            set_aside=dict(sum((Counter(table.excluded_counts) for table in tables), Counter())),
            positives=sum(int(table.labels.sum()) for table in tables),
            features=[],
            grouped=any(period.action_log.group_ids is not None for period in periods),
            split=None,
            validation=None,
            test=None,
            normalizations=tuple(
                dict.fromkeys(item for table in tables for item in list_normalizations(table))
            ),
        ),
        provenance=build_provenance(settings, tables[-1].sha256 if tables else ""),
        follow_up=follow_up,
        checks=[localize_check(check, follow_up.counts, translator) for check in checks],
    )
    return Report(
        Results(**vars(findings), summary=build_summary(findings, translator)), None, settings
    )
