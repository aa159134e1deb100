"""Training of one uplift model for each treated arm of an experiment."""

from dataclasses import dataclass, replace

import numpy as np

from cutline.analysis.arrays import FloatArray, IntArray
from cutline.analysis.uplift.arms import SerializedArms
from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.io.roles.arms import read_action_arms

from .resources import Resources
from .uplift import UpliftTrainingResult, create_arm_experiment, train_uplift_model

MIN_ARM_SIZE = 30


@dataclass(frozen=True, eq=False)
class ArmPredictions:
    """Out-of-sample arrays with a row per case and a column per action."""

    scores: FloatArray
    aipw_scores: FloatArray


def train_arm_models(
    settings: Settings, dataset: Dataset, splits: IntArray, resources: Resources
) -> tuple[UpliftTrainingResult, ArmPredictions]:
    """Fit each action's arm against the control. The result's own scores are the first arm's."""
    masks_by_name = read_action_arms(dataset.columns.table)
    for name, mask in masks_by_name.items():
        validate_action_arm(name, int(mask.sum()), settings, dataset)
    arm_masks = list(masks_by_name.values())
    fits = [train_uplift_model(settings, dataset, splits, resources, arm) for arm in arm_masks]
    aipw_scores = []
    for fit, arm_mask in zip(fits, arm_masks, strict=True):
        experiment, row_factors = create_arm_experiment(settings, dataset, arm_mask)
        aipw_scores.append(row_factors * experiment.compute_aipw_scores(fit.baselines))
    models = [fit.estimator for fit in fits]
    estimator = SerializedArms(tuple(models)) if all(models) else None  # type: ignore[arg-type]
    predictions = ArmPredictions(
        np.column_stack([fit.scores for fit in fits]), np.column_stack(aipw_scores)
    )
    return replace(fits[0], estimator=estimator, origin_scores=None), predictions


def validate_action_arm(name: str, row_count: int, settings: Settings, dataset: Dataset) -> None:
    if row_count < MIN_ARM_SIZE:
        raise InputError(
            t"{dataset.name} has {row_count} usable rows in this arm; expected at least "
            t"{MIN_ARM_SIZE}. Remove the action, or test it on more cases. "
            t"(actions.{name}.arm in {settings.source})"
        )
