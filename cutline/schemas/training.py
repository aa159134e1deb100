"""Schema of results.json: the trained model and its feature importances."""

from dataclasses import dataclass
from typing import Any, Literal

from cutline.analysis.diagnostics.feature_importance import Pattern
from cutline.analysis.inference.estimate import Estimate, Range


@dataclass(frozen=True)
class ModelDescription:
    """Classifier type, parameters and feature columns."""

    kind: str
    params: dict[str, Any]
    columns: list[str]
    derived: dict[str, str]  # the expression of each column that an idea defines
    interactions: list[list[str]]


@dataclass(frozen=True)
class Training(ModelDescription):
    """A model description with its training and validation scheme."""

    base: str
    validation: Literal["out_of_fold", "holdout", "frozen"]
    folds: int | None
    seed: int
    fitted_rows: int  # training rows of the model that scored the test split


@dataclass(frozen=True)
class Driver(Range):
    """Permutation importance of `column`: the gain lost if its values are shuffled."""

    per_case: float
    per_period: Range | None
    per_year: Range | None
    column: str
    raised_by: Pattern  # which of its values raise the score
    category: str | None  # the category with the highest score, for a categorical column


@dataclass(frozen=True)
class BlendSummary:
    """Composition of the default model, and its gain over logistic regression."""

    shares: dict[str, float]  # blend weight of each base estimator
    versus_logistic: Estimate | None  # on the test rows; None if logistic regression won outright
