"""Checks of an experiment for cases in both arms, and for a sample ratio mismatch."""

import numpy as np

from cutline.analysis.arrays import BoolArray
from cutline.analysis.data.cases import Cases
from cutline.analysis.inference.design_effect import compute_cluster_variance
from cutline.analysis.utility.prices import Prices
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.io.roles.arms import read_action_arms
from cutline.io.table.identifiers import encode_groups
from cutline.schemas import Check

MAX_CROSSOVER_SHARE = 0.01  # of the rows; it dilutes the effect by about as much
MAX_ROWS_PER_CASE = 3  # on average; an undeclared identifier with more is a store or a region
SAMPLE_RATIO_Z_SCORE = 3.3  # two-sided p of about 0.001


def check_ids_in_both_arms(dataset: Dataset) -> list[Check]:
    """Warn of ids that are in both arms at one time. Raise InputError if they are more than
    MAX_CROSSOVER_SHARE of the rows, unless data.group declares that ids repeat.
    """
    assert dataset.treated is not None
    if dataset.ids is None:
        return []
    table, name = dataset.columns.table, str(dataset.ids.name)
    data, id_codes = table.settings.data, encode_groups(table, name)
    if not data.id and dataset.row_count > MAX_ROWS_PER_CASE * (id_codes.max() + 1):
        return []
    codes = id_codes
    if dataset.timestamps is not None:  # a later campaign may randomize the same id again
        time_codes = np.unique(dataset.timestamps, return_inverse=True)[1]
        codes = np.unique(time_codes * dataset.row_count + id_codes, return_inverse=True)[1]
    arm_counts = sum(np.bincount(codes, mask) > 0 for mask in list_arm_masks(dataset))
    is_in_both = np.asarray(arm_counts)[codes] > 1
    if not (id_count := len(np.unique(id_codes[is_in_both]))):
        return []
    if is_in_both.mean() <= MAX_CROSSOVER_SHARE or (data.group and dataset.group_column == name):
        return [Check("ids_in_both_arms", {"column": name, "count": id_count}, serious=True)]
    raise InputError(
        t'{id_count:,} values of "{name}" in {dataset.name} are in both arms (first at '
        t"{table.format_row_position(int(is_in_both.argmax()))}), which biases the effect. Keep "
        t"only the row of the arm that each case was first assigned to. If each row was randomized "
        t"separately, as in successive campaigns, name the date column in data.time, or set "
        t'data.group = "{name}". ({table.locate_setting("experiment.column")})'
    )


def list_arm_masks(dataset: Dataset) -> list[BoolArray]:
    """Return the rows of the control, and of each action's arm or else of the treated arm."""
    assert dataset.treated is not None
    arm_masks = list(read_action_arms(dataset.columns.table).values())
    return [~dataset.treated, *(arm_masks or [dataset.treated])]


def check_sample_ratio(dataset: Dataset) -> list[Check]:
    """Warn if the treated share differs significantly from experiment.treated_share."""
    settings = dataset.columns.table.settings
    assert settings.experiment is not None and dataset.treated is not None
    if (intended := settings.experiment.treated_share) is None:
        return []
    cases = Cases(dataset.labels, Prices(false_positive=1, false_negative=1))
    weights = cases.reweight_sample(settings.data.base_rate, dataset.sample_weight).case_weight
    residuals = weights * (dataset.treated - intended)
    binomial_variance = intended * (1 - intended) * float(weights @ weights)
    design_effect = compute_cluster_variance(residuals, dataset.group_ids) / (residuals @ residuals)
    if residuals.sum() ** 2 <= SAMPLE_RATIO_Z_SCORE**2 * binomial_variance * max(design_effect, 1):
        return []
    observed = round(float(np.average(dataset.treated, weights=weights)), 3)
    facts = {"observed": observed, "intended": intended}
    return [Check("sample_ratio_mismatch", facts, serious=True)]
