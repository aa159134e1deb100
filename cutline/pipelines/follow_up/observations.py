"""Construction of the action log, from a work list and its outcomes or from a scored batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cutline.analysis.arrays import Amount, BoolArray, FloatArray, IntArray
from cutline.analysis.data.periods import assign_periods
from cutline.analysis.monitoring.action_log import ActionLog
from cutline.analysis.monitoring.forecast import Payoffs
from cutline.analysis.utility.prices import Prices
from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.io.expressions.resolver import read_times
from cutline.io.inference_data import load_inference_data
from cutline.io.outcomes.actions import RecordedActions, read_actions
from cutline.io.outcomes.join import join_outcomes
from cutline.io.outcomes.work_list import EditedWorkList, find_column, read_work_list
from cutline.io.readers.formats import TableSource
from cutline.io.roles.weights import read_sample_weight
from cutline.io.table.identifiers import encode_groups
from cutline.io.table.rows import read_ids
from cutline.schemas import Check
from cutline.training.deployed_decision import DeployedDecision

from ..build.pricing import build_prices
from .label_maturity import find_immature_cases, read_case_dates
from .list_validation import validate_list_size
from .offers import ListedOffers, apply_offers, read_listed_offers
from .payoffs import compute_planned_payoffs, compute_realized_payoffs, read_available_prices
from .randomized_arms import read_randomized_arms
from .scored_batch import (
    ScoredBatch,
    UnknownCapacityError,
    count_periods,
    create_translator,
    validate_periods,
    with_history_formats,
)

MIN_EXPECTED_COUNT = 10  # from this expected count, observing none implies censoring
MAX_NONZERO_SHARE = 0.9  # of the history's amounts; below it, an export with no zero is censored


@dataclass(frozen=True, kw_only=True)
class Observations:
    """An action log, with the other case data that the checks and the report need."""

    action_log: ActionLog
    upheld: BoolArray  # sent to review, and then acted on
    scores: FloatArray
    date_adjusted_scores: FloatArray | None = None  # see `score_with_history_dates`
    sample_weight: FloatArray | None  # normalized to a mean of 1
    prices: Prices | None  # as known before acting; None if any is missing
    is_complete: bool = True  # False if rows were removed, so the rest are a biased sample
    forecast_case_count: float  # to which the reported gain and the fixed cost are scaled
    table: Dataset  # the outcomes
    name: str  # of the work list, or else of `table`
    sha256: str  # of the same table
    outcome_rows: IntArray  # each case's row in `table`, or -1
    case_ids: pd.Series[str] | None = None
    cluster_keys: pd.Series[str] | None = None  # each case's group, or else its id
    unmatched_rows: BoolArray | bool = False  # mask of the rows of `table` that match no case
    unmatched_count: int = 0
    checks: list[Check] = field(default_factory=list)


def observe_batch(batch: ScoredBatch, limit: int | None) -> Observations:
    """Return the observations of `batch`, assuming the actions that `rank` would assign."""
    table, no_cases, checks = batch.table, np.zeros(batch.table.row_count, bool), []
    offers = None
    try:
        validate_list_size(batch, limit)
        assignment = batch.assign_actions(limit)
        selected, reviewed = assignment.acted, assignment.reviewed
        if assignment.offer_indices is not None and assignment.expected_utilities is not None:
            offers = ListedOffers(
                assignment.offer_indices.clip(min=0), assignment.expected_utilities
            )
    except UnknownCapacityError:
        raise
    except InputError as error:
        selected = no_cases
        reviewed = no_cases
        checks = [Check("cost_unknown", {"reason": str(error)})]
    actions = RecordedActions(selected, no_cases, selected, reviewed)
    if arms := read_randomized_arms(batch, selected, offers, checks):
        treated, control = arms.treated, arms.control
        actions = RecordedActions(
            selected & treated, selected & control, selected & treated, reviewed
        )
    observations = build_observations(
        batch.decision,
        batch.settings,
        table,
        row_indices=np.arange(table.row_count),
        scores=batch.scores,
        actions=actions,
        planned_prices=read_available_prices(table, batch.decision.prices),
        dates=read_case_dates(table.columns.table, batch.settings),
        group_ids=table.group_ids,
        sample_weight=batch.table.sample_weight,
        offers=offers,
    )
    group_column = find_column(table.columns.table, table.group_column)
    observations = replace(
        observations,
        case_ids=table.ids,
        cluster_keys=read_ids(table.columns.table, group_column) if group_column else table.ids,
        checks=checks or observations.checks,
    )
    action_log, capacity = observations.action_log, batch.decision.capacity
    if capacity and capacity.period and not (capacity.share or limit):  # fixed per period
        observations = replace(
            observations, forecast_case_count=batch.decision.cases * batch.period_count
        )
    if arms:  # the policy ran on the treated arm only, where unselected cases were treated too
        labeled = action_log.labeled & (control | actions.selected)
        return replace(
            observations,
            action_log=replace(action_log, labeled=labeled, outcomes=action_log.outcomes * labeled),
            forecast_case_count=observations.forecast_case_count * arms.treated_share,
            checks=[*observations.checks, Check("randomized_arms")],
        )
    # If only an action can produce a positive, the labels of unselected cases are censored.
    expected_positives = action_log.probabilities[action_log.labeled & ~selected].sum()
    if (
        expected_positives >= MIN_EXPECTED_COUNT
        and not action_log.outcomes[~selected].any()
        and selected.any()
    ):
        action_log = replace(action_log, labeled=action_log.labeled & selected)
    # Labels concentrated in the selected cases imply that the policy was executed.
    labeled = action_log.labeled | (action_log.immature & table.is_labeled)
    is_confirmed = (
        selected.any() and labeled.mean() < (1 + selected.mean()) / 2 * labeled[selected].mean()
    )
    action_log = replace(action_log, is_execution_confirmed=bool(is_confirmed))
    return replace(observations, action_log=action_log)


def observe_work_list(
    decision: DeployedDecision,
    settings: Settings,
    work_list: TableSource,
    outcomes: TableSource,
    periods: float | None = None,
) -> Observations:
    """Join `outcomes` to `work_list` and use the list's scores and prices, with no model."""
    validate_periods(periods, settings)
    settings = with_history_formats(settings, decision)
    edited_list = read_work_list(settings, work_list, create_translator(decision, settings))
    list_table, data = edited_list.table, settings.data
    id_name = find_id_column(edited_list, settings, decision)
    unscored = {"score": (), "current": None, "direction": None, "time": None}
    outcome_settings = data.model_copy(
        update={**unscored, "id": id_name or edited_list.labels["row"]}
    )
    # The join counts each listed case once, so repeated outcome rows are not ambiguous.
    table = load_inference_data(
        settings.model_copy(update={"data": outcome_settings}), outcomes, None, strict=False
    )
    if not find_column(table.columns.table, data.label):
        raise InputError(t'{table.name} has no column "{data.label}" with the outcomes. Add it.')
    joined = join_outcomes(edited_list, table, id_name)

    time_column = find_column(list_table, data.time)
    group_column = find_column(list_table, data.group or decision.group)
    timestamps, are_dates = (
        read_times(list_table, time_column) if time_column and settings.volume else (None, False)
    )
    timestamps, capacity = timestamps if are_dates else None, decision.capacity
    ranks, row_numbers = edited_list.read_numbers("rank"), edited_list.read_numbers("row")
    list_count = 1 if ranks is None else int(np.sum(ranks == 1))  # lists may be concatenated
    queue_ids: IntArray | None = None if list_count > 1 else np.zeros(list_table.row_count, np.intp)
    if capacity and capacity.budget:
        queue_ids = None
    elif capacity and capacity.period and timestamps is not None and not np.isnan(timestamps).any():
        queue_ids = assign_periods(timestamps, capacity.period).period_ids
    actions = read_actions(edited_list, table.columns.table, joined.row_indices, queue_ids)
    cluster_column, weight_column = group_column or id_name, find_column(list_table, data.weight)
    group_ids = encode_groups(list_table, cluster_column) if cluster_column else None
    dates = read_case_dates(list_table, settings)
    if dates is None and (dates := read_case_dates(table.columns.table, settings)) is not None:
        dates = np.where(joined.row_indices >= 0, dates[joined.row_indices], np.nan)
    needs_offer = actions.acted | actions.held_out
    offers = (
        read_listed_offers(edited_list, decision, needs_offer) if decision.assigns_offers else None
    )
    observations = build_observations(
        decision,
        settings,
        table,
        row_indices=joined.row_indices,
        scores=edited_list.scores,
        actions=actions,
        planned_prices=edited_list.read_prices(decision.action_names),
        offers=offers,
        dates=dates,
        group_ids=None
        if group_ids is None or group_ids.max() + 1 == list_table.row_count
        else group_ids,
        sample_weight=read_sample_weight(list_table, weight_column) if weight_column else None,
        has_work_list=True,
    )
    periods = periods or (
        max(list_count, 1) if timestamps is None else count_periods(decision, settings, timestamps)
    )
    has_all_rows = (
        ranks is None or row_numbers is None or np.nansum(ranks) == np.nansum(row_numbers)
    )
    has_unselected = (
        not (actions.selected | actions.held_out).all() or decision.policy == "everyone"
    )
    excluded_counts = {"conflicting": joined.conflict_count, **list_table.excluded_counts}
    checks = [
        Check(f"list_{name}", {"n": count}) for name, count in excluded_counts.items() if count
    ]
    return replace(
        observations,
        is_complete=bool(has_all_rows and has_unselected),
        forecast_case_count=decision.cases * periods
        if settings.volume
        else observations.forecast_case_count,
        name=list_table.name,
        sha256=list_table.grid.sha256,
        case_ids=edited_list.read_ids(id_name) if id_name else None,
        cluster_keys=edited_list.read_ids(cluster_column) if cluster_column else None,
        unmatched_rows=joined.unmatched_rows,
        unmatched_count=int(joined.unmatched_rows.sum()),
        checks=[*checks, *observations.checks],
    )


def find_id_column(
    edited_list: EditedWorkList, settings: Settings, decision: DeployedDecision
) -> str | None:
    """Return the list's id column: the configured one, or else the one before the row number."""
    if configured := find_column(edited_list.table, settings.data.id or decision.id):
        return configured
    names, row = list(edited_list.table.grid.columns), edited_list.find_column("row")
    preceding = names[: names.index(row)][-1:] if row else []
    return next((name for name in preceding if name in edited_list.other_columns), None)


def build_observations(
    decision: DeployedDecision,
    settings: Settings,
    table: Dataset,
    *,
    row_indices: IntArray,
    scores: FloatArray,
    actions: RecordedActions,
    planned_prices: Mapping[str, Amount],
    dates: FloatArray | None,
    group_ids: IntArray | None,
    sample_weight: FloatArray | None,
    offers: ListedOffers | None,
    has_work_list: bool = False,
) -> Observations:
    """Price each case. `row_indices` gives each case's row in `table`, or -1 if it has none."""
    assert settings.prices is not None
    forecast, prevents = decision.forecast, bool(settings.prices.prevents)
    labeled = (row_indices >= 0) & table.is_labeled[row_indices]
    immature, checks = find_immature_cases(settings, dates, labeled, actions.acted)
    labeled &= ~immature
    missing_at_random = settings.data.unlabeled == "drop"
    outcomes = labeled & table.labels[row_indices]
    needs_price = actions.selected | actions.held_out | actions.acted
    needs_price = needs_price | actions.reviewed
    outcome_prices = {
        name: np.where(row_indices >= 0, price[row_indices], np.nan)
        if isinstance(price, np.ndarray)
        else price
        for name, price in read_available_prices(
            table, settings.prices.get_explicit_prices()
        ).items()
    }
    offer_indices = offers.indices if offers else None
    try:
        realized = compute_realized_payoffs(
            decision,
            settings,
            planned_prices,
            outcome_prices,
            outcomes,
            labeled & needs_price,
            offer_indices,
        )
    except InputError as error:
        if has_work_list:
            raise InputError(t"{table.name}: {error}") from None
        realized, needs_price = Payoffs(0.0, 0.0), np.zeros(len(row_indices), bool)
        actions = RecordedActions(needs_price, needs_price, needs_price, needs_price)
        checks.append(Check("cost_unknown", {"reason": str(error)}))
    planned = compute_planned_payoffs(
        decision, planned_prices, offer_indices
    ) or compute_mean_payoffs(realized, outcomes & needs_price)
    if (
        labeled.sum() == outcomes.sum() >= MIN_EXPECTED_COUNT
        and (table.amounts is None or decision.profile.base_rate.value < MAX_NONZERO_SHARE)
        and not (labeled | immature)[actions.acted].all()
    ):
        # An export of only positives is a biased sample, usable only as a list of hits.
        if prevents or missing_at_random or actions.held_out.any() or actions.reviewed.any():
            labeled = np.zeros(len(row_indices), bool)
            checks.append(Check("only_positives"))
        labeled &= actions.acted
    effective_weight = sample_weight
    if sample_weight is not None:
        checks.append(Check("weighted"))
    elif table.sample_weight is not None:
        effective_weight = normalize_outcome_weights(
            table.sample_weight[row_indices], labeled, actions
        )
    action_log = ActionLog(
        forecast=forecast,
        probabilities=decision.predict_probabilities(scores),
        selected=actions.selected,
        acted=actions.acted & ~actions.reviewed,
        held_out=actions.held_out,
        reviewed=actions.reviewed,
        labeled=labeled,
        outcomes=table.target[row_indices] * labeled,
        planned_payoffs=planned,
        realized_payoffs=realized,
        group_ids=group_ids,
        sample_weight=effective_weight,
        prevents=prevents,
        immature=immature,
        missing_at_random=missing_at_random,
        is_uplift=decision.is_uplift,
    )
    if offers:
        action_log = apply_offers(action_log, offers, decision)
    constant_prices = {
        name: price for name, price in decision.prices.items() if not isinstance(price, str)
    }
    amounts = {name: planned_prices.get(name, np.nan) for name in decision.prices} | constant_prices
    has_all_prices = not any(np.isnan(price).any() for price in amounts.values())
    return Observations(
        action_log=action_log,
        upheld=actions.acted & actions.reviewed,
        scores=scores,
        sample_weight=None if sample_weight is None else sample_weight / sample_weight.mean(),
        prices=build_prices(amounts, decision.cases) if has_all_prices else None,
        forecast_case_count=len(row_indices)
        if sample_weight is None
        else float(sample_weight.sum()),
        table=table,
        name=table.name,
        sha256=table.sha256,
        outcome_rows=row_indices,
        checks=checks,
    )


def normalize_outcome_weights(
    sample_weight: FloatArray, labeled: BoolArray, actions: RecordedActions
) -> FloatArray:
    """Normalize the `sample_weight` of the `labeled` cases to a mean of 1 within each arm, so that
    sampled outcomes keep their count and the other cases stay unlabeled.
    """
    normalized = np.ones(len(labeled))
    for arm_mask in (
        actions.acted,
        actions.held_out & ~actions.acted,
        ~(actions.acted | actions.held_out),
    ):
        if (rows := arm_mask & labeled).any():
            normalized[rows] = sample_weight[rows] / sample_weight[rows].mean()
    return normalized


def compute_mean_payoffs(realized: Payoffs, mask: BoolArray) -> Payoffs:
    """Return the mean of `realized` over `mask`, for a format 1 decision, which saved no
    payoffs.
    """
    rows = mask if mask.any() else ~mask
    value, cost = (
        np.broadcast_to(amount, len(rows))[rows].mean() for amount in vars(realized).values()
    )
    return Payoffs(float(value), float(cost))
