"""Concatenation of the observations of several periods."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cutline.analysis.arrays import Amount, FloatArray, IntArray
from cutline.analysis.monitoring.forecast import Payoffs
from cutline.errors import InputError

from .observations import Observations

CASE_FIELDS = ("selected", "acted", "held_out", "reviewed", "labeled", "outcomes", "immature")


def pool_observations(periods: Sequence[Observations], look_penalty: float) -> Observations:
    """Concatenate `periods`. Rows with the same group or id form one cluster across periods."""
    latest = periods[-1]
    if len(periods) == 1:
        return replace(latest, action_log=replace(latest.action_log, look_penalty=look_penalty))
    logs = [period.action_log for period in periods]
    row_counts = [len(period.scores) for period in periods]

    def concatenate_values(values: Sequence[Amount]) -> FloatArray:
        return np.concatenate(list(map(np.broadcast_to, values, row_counts, strict=True)))

    def concatenate_weights(weights: Sequence[FloatArray | None]) -> FloatArray | None:
        if all(weight is None for weight in weights):
            return None
        return concatenate_values([1.0 if weight is None else weight for weight in weights])

    def concatenate_payoffs(payoffs: Sequence[Payoffs]) -> Payoffs:
        return Payoffs(
            concatenate_values([payoff.value for payoff in payoffs]),
            concatenate_values([payoff.cost for payoff in payoffs]),
        )

    arrays = {
        name: concatenate_values([getattr(log, name) for log in logs]) for name in CASE_FIELDS
    }
    action_log = replace(
        latest.action_log,
        **arrays,  # type: ignore[arg-type]
        probabilities=np.concatenate([log.probabilities for log in logs]),
        planned_payoffs=concatenate_payoffs([log.planned_payoffs for log in logs]),
        realized_payoffs=concatenate_payoffs([log.realized_payoffs for log in logs]),
        group_ids=encode_clusters(periods),
        period_ids=np.repeat(np.arange(len(periods)), row_counts),
        sample_weight=concatenate_weights([log.sample_weight for log in logs]),
        is_execution_confirmed=all(log.is_execution_confirmed for log in logs),
        look_penalty=look_penalty,
    )
    adjusted_scores = [
        period.scores if period.date_adjusted_scores is None else period.date_adjusted_scores
        for period in periods
    ]
    has_adjusted_scores = any(period.date_adjusted_scores is not None for period in periods)
    return replace(
        latest,
        action_log=action_log,
        upheld=np.concatenate([period.upheld for period in periods]),
        scores=np.concatenate([period.scores for period in periods]),
        date_adjusted_scores=np.concatenate(adjusted_scores) if has_adjusted_scores else None,
        sample_weight=concatenate_weights([period.sample_weight for period in periods]),
        prices=None,  # the expected gain is tested on the latest period alone
        is_complete=all(period.is_complete for period in periods),
        forecast_case_count=sum(period.forecast_case_count for period in periods),
        unmatched_count=sum(period.unmatched_count for period in periods),
    )


def encode_clusters(periods: Sequence[Observations]) -> IntArray | None:
    """Return a cluster index per row, or None if no key repeats. A row without a key is its own
    cluster."""
    keys = np.concatenate(
        [
            np.full(len(period.scores), "", object)
            if period.cluster_keys is None
            else period.cluster_keys.to_numpy(object)
            for period in periods
        ]
    )
    codes = np.where(keys == "", -1 - np.arange(len(keys)), pd.factorize(keys)[0])
    cluster_ids, distinct_codes = pd.factorize(codes)
    return cluster_ids if len(distinct_codes) < len(keys) else None


def partition_shared_outcomes(periods: Sequence[Observations]) -> list[Observations]:
    """Assign each row of one outcome table to one of the lists that were joined to it: the list
    that acted on the case or held it out, or else the last list that contains it."""
    table = periods[0].table
    owners, is_claimed = np.full(table.row_count, -1), np.zeros(table.row_count, bool)
    claimed_ids: set[str] = set()
    for index, period in enumerate(periods):
        log, rows = period.action_log, period.outcome_rows
        in_arm = log.selected | log.acted | log.held_out | log.reviewed
        case_ids = set() if period.case_ids is None else set(period.case_ids[in_arm]) - {""}
        claimed_rows = rows[in_arm & (rows >= 0)]
        if (repeated_ids := case_ids & claimed_ids) or is_claimed[claimed_rows].any():
            case = f'"{min(repeated_ids)}"' if repeated_ids else t"A row"
            raise InputError(
                t"{case} was chosen in {period.name} and in an earlier list, so its outcome in "
                t"{table.name} could belong to either. Give one outcome file for each list, in "
                t"the same order."
            )
        claimed_ids |= case_ids
        joined_rows = rows[rows >= 0]
        owners[joined_rows[~is_claimed[joined_rows]]] = index
        is_claimed[claimed_rows] = True
    unmatched_count = int(np.all(np.array([each.unmatched_rows for each in periods]), axis=0).sum())
    partitioned = []
    for index, period in enumerate(periods):
        log, is_owner = period.action_log, owners[period.outcome_rows] == index
        log = replace(log, labeled=log.labeled & is_owner, outcomes=log.outcomes * is_owner)
        partitioned.append(
            replace(period, action_log=log, unmatched_count=0 if index else unmatched_count)
        )
    return partitioned
