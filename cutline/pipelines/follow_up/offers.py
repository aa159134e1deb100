"""The offer that each listed case received, and its effect on the forecast."""

from dataclasses import dataclass, replace

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray
from cutline.analysis.monitoring.action_log import ActionLog
from cutline.analysis.policy.offer_reduction import average_success_rate
from cutline.errors import InputError
from cutline.io.outcomes.work_list import RESTORE_HINT, EditedWorkList
from cutline.io.parsers.categories import fold_values
from cutline.training.deployed_decision import DeployedDecision


@dataclass(frozen=True)
class ListedOffers:
    indices: IntArray  # 0 for a case with no offer
    expected_utilities: FloatArray


def read_listed_offers(
    edited_list: EditedWorkList, decision: DeployedDecision, needs_offer: BoolArray
) -> ListedOffers:
    """Read the columns `action` and `expected_value`, which the rows `needs_offer` must fill."""
    names, table = decision.action_names, edited_list.table
    column, utilities = (
        edited_list.find_column("action"),
        edited_list.read_numbers("expected_value"),
    )
    if column is None or utilities is None:
        label = edited_list.labels["action" if column is None else "expected_value"]
        raise InputError(
            t'{table.name} has no column "{label}". Restore the column that rank wrote.'
        )
    cells = table.read_categories(column)
    index_by_key = {key: index for index, key in enumerate(fold_values(names))}
    category_indices = [index_by_key.get(key, -1) for key in cells.keys.to_pylist()]
    indices = np.array([*category_indices, -1])[cells.codes]
    if (is_invalid := needs_offer & (indices < 0)).any():
        raise InputError(
            t"{table.describe_cell(column, int(is_invalid.argmax()))}; expected the action that "
            t"this case received: {', '.join(names)}."
        )
    if decision.arm_calibrators and (is_blank := needs_offer & np.isnan(utilities)).any():
        raise InputError(
            t"{table.locate_row(int(is_blank.argmax()))} has no expected value. {RESTORE_HINT}"
        )
    return ListedOffers(np.maximum(indices, 0), np.nan_to_num(utilities))


def apply_offers(log: ActionLog, offers: ListedOffers, decision: DeployedDecision) -> ActionLog:
    """Return `log` with the effect of each case's own arm, or with the success rate of its mix."""
    planned = log.planned_payoffs
    if decision.arm_calibrators:
        values = np.where(planned.value, planned.value, np.inf)
        return replace(log, probabilities=(offers.expected_utilities + planned.cost) / values)
    rates = np.array(
        [float(decision.prices[f"actions.{name}.success_rate"]) for name in decision.action_names]
    )
    weights = log.acted * (1.0 if log.sample_weight is None else log.sample_weight)
    rate = average_success_rate(rates[offers.indices], weights * log.probabilities * planned.value)
    return replace(log, forecast=replace(log.forecast, success_rate=rate))
