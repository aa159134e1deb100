"""The arms of a later experiment, read as the policy's actions and its holdout."""

from dataclasses import dataclass

import numpy as np

from cutline.analysis.arrays import BoolArray
from cutline.errors import InputError
from cutline.io.outcomes.work_list import find_column
from cutline.io.roles.arms import read_action_arms, read_arms
from cutline.schemas import Check

from .offers import ListedOffers
from .scored_batch import ScoredBatch


@dataclass(frozen=True)
class RandomizedArms:
    treated: BoolArray  # received the action that the policy assigns
    control: BoolArray
    treated_share: float  # of the policy's actions, the expected share that `treated` covers


def read_randomized_arms(
    batch: ScoredBatch, selected: BoolArray, offers: ListedOffers | None, checks: list[Check]
) -> RandomizedArms | None:
    """Return the arms if labeled `batch` has `experiment.column`. If the column lacks an arm,
    append the reason to `checks` and return None."""
    experiment, table = batch.settings.experiment, batch.table.columns.table
    name = find_column(table, experiment.column) if experiment else None
    if not (name and batch.table.is_labeled.any()):
        return None
    try:
        treated, control = read_arms(table, name)
        masks_by_action = read_action_arms(table)
    except InputError as error:
        checks.append(Check("arms_unused", {"reason": str(error)}))
        return None
    weights = batch.table.sample_weight
    if offers is None or not selected.any():
        return RandomizedArms(treated, control, float(np.average(treated, weights=weights)))
    masks = np.array([masks_by_action[action] for action in batch.decision.action_names])
    arm_shares = np.average(masks, axis=1, weights=weights)[offers.indices]
    # A larger arm has more of its action's cases. The controls are subsampled to the same mix.
    uniform = np.random.default_rng(0).random(len(control))
    return RandomizedArms(
        treated=masks[offers.indices, np.arange(len(control))],
        control=control & (uniform < arm_shares / arm_shares[selected].max()),
        treated_share=float(arm_shares[selected].mean()),
    )
