"""Schema of the measurement in a registry record of type "scores"."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MeasurementRecord:
    scores: tuple[float, ...]  # mean over folds for each seed; higher is better
    grain: float
    freedom: float  # degrees of freedom of the confidence interval
    step: float  # unit of `spread`
    spread: tuple[float, ...]  # influence of each block of rows on the mean over seeds
    seed_weight: float
