"""Construction of the work list, for the `rank` command and `Report.rank`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cutline.analysis.arrays import FloatArray
from cutline.analysis.monitoring.drift import detect_drift
from cutline.analysis.policy.list_assignment import ListAssignment
from cutline.io.limits import validate_file_count
from cutline.io.readers.formats import TableSource
from cutline.io.validation.inference_data import validate_inference_data
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.renderers.work_list import WorkList

from .list_columns import collect_passthrough_columns, read_kept_columns, round_work_list
from .list_validation import validate_guardrails, validate_list_size
from .membership import find_excluded_cases, find_holdout_cases
from .payoffs import compute_planned_payoffs, read_available_prices
from .reasons import build_reason_columns
from .scored_batch import ScoredBatch

MIN_HOLDOUT_SIZE = 30  # with fewer, one list detects only a very large effect

log = logging.getLogger("cutline")


@dataclass(frozen=True)
class RankedList:
    assignment: ListAssignment
    frame: pd.DataFrame
    excluded_count: int = 0


def rank_batch(
    batch: ScoredBatch,
    translator: Translator,
    *,
    limit: int | None,
    holdout: float | None,
    exclude: Sequence[TableSource] = (),
    keep: Sequence[str] = (),
    is_rounded: bool = False,
    reasons: int | None = None,
) -> RankedList:
    """Return the cases of `batch` by descending priority, and log warnings about the list."""
    validate_file_count("--exclude", len(exclude))
    decision, table = batch.decision, batch.table
    schema = batch.model.schema if batch.model else None
    validate_inference_data(table, schema, probabilities=decision.probabilities)
    if unweighted_count := table.excluded_counts.get("no_weight"):
        log.warning(translator("checks.set_aside_no_weight", count=unweighted_count))
    scores = decision.orient_scores(batch.scores)
    if detect_drift(
        decision.profile, scores, table.group_ids, sample_weight=table.sample_weight
    ).scores.is_significant:
        log.warning(translator("rank.moved"))
    kept_columns = read_kept_columns(batch, keep, translator)
    holdout_mask = None if holdout is None else find_holdout_cases(batch, holdout, translator)
    if exclude:
        excluded = find_excluded_cases(batch, exclude, translator, has_holdout=holdout is not None)
        batch = replace(batch, excluded_mask=excluded)
    validate_list_size(batch, limit)
    for name in validate_guardrails(batch, limit):
        log.warning(translator("rank.guardrail_missed", key=name))
    assignment = batch.assign_actions(limit, holdout_mask)
    prices = (
        {} if decision.forecast.has_cost_leakage else read_available_prices(table, decision.prices)
    )
    case_prices = {name: price for name, price in prices.items() if isinstance(price, np.ndarray)}
    if shortfall := find_fixed_cost_shortfall(batch, assignment, case_prices):
        log.warning(translator("rank.fixed_cost", gain=shortfall[0], cost=shortfall[1]))
    if assignment.held_out is not None and assignment.held_out.sum() < MIN_HOLDOUT_SIZE:
        log.warning(translator("rank.few_held", n=int(assignment.held_out.sum())))
    if batch.table.sample_weight is not None and (limit or decision.capacity):
        log.warning(
            translator("rank.weighted", n=float(batch.table.sample_weight @ assignment.acted))
        )
    if reasons is not None:
        reason_columns = build_reason_columns(batch, assignment, reasons, translator)
        reason_names = {column.name for column in reason_columns}
        kept_columns = reason_columns + [
            column.rename(translator("rank.kept_column", name=column.name))
            if column.name in reason_names
            else column
            for column in kept_columns
        ]
    work_list = WorkList(
        assignment,
        batch.scores,
        table.ids,
        collect_passthrough_columns(batch),
        case_prices,
        kept_columns=kept_columns,
        excluded_mask=batch.excluded_mask,
        action_names=decision.action_names,
    )
    if is_rounded:
        work_list = round_work_list(work_list, decision)
    excluded_count = 0 if batch.excluded_mask is None else int(batch.excluded_mask.sum())
    return RankedList(assignment, work_list.to_frame(translator), excluded_count)


def find_fixed_cost_shortfall(
    batch: ScoredBatch, assignment: ListAssignment, case_prices: dict[str, FloatArray]
) -> tuple[float, float] | None:
    """Return the expected gain and the fixed cost if the gain is lower, or else None."""
    decision, acted = batch.decision, assignment.acted
    fixed_cost = float(decision.prices.get("fixed_cost", 0)) * batch.period_count
    if decision.assigns_offers and assignment.expected_utilities is not None:
        weights = acted if batch.table.sample_weight is None else acted * batch.table.sample_weight
        gain = float(assignment.expected_utilities @ weights)
        return (gain, fixed_cost) if acted.any() and gain < fixed_cost else None
    if not (
        fixed_cost and acted.any() and (payoffs := compute_planned_payoffs(decision, case_prices))
    ):
        return None
    gains = decision.forecast.predict_gains(decision.predict_probabilities(batch.scores), payoffs)
    gain = float(
        gains @ (acted if batch.table.sample_weight is None else acted * batch.table.sample_weight)
    )
    return (gain, fixed_cost) if gain < fixed_cost else None
