"""The `[model]` and `[split]` tables: the estimator and the data splits."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, model_validator

from cutline.errors import suggest_name
from cutline.localization import get_text

from .config_table import ConfigTable, Share

INITIAL = "initial"  # the name of the model that [model] describes
AUTO = "auto"
ESTIMATOR_PATHS = frozendict(
    logistic="sklearn.linear_model:LogisticRegression",
    random_forest="sklearn.ensemble:RandomForestClassifier",
    gradient_boosting="sklearn.ensemble:HistGradientBoostingClassifier",
)


def validate_model_kind(kind: str) -> str:
    if (name := re.sub(r"[ -]", "_", kind.lower())) in (AUTO, *ESTIMATOR_PATHS):
        return name
    if re.fullmatch(r"\w+(\.\w+)*:\w+", kind):
        return kind
    if re.fullmatch(r"\w+(\.\w+)+", kind):
        raise ValueError(
            get_text(t'needs a colon before the class: "{":".join(kind.rsplit(".", 1))}"')
        )
    raise ValueError(
        get_text(
            t'"{kind}" is neither a kind of model nor an import path such as '
            t'"sklearn.svm:LinearSVC". {suggest_name(kind, [AUTO, *ESTIMATOR_PATHS])}'
        )
    )


def normalize_params(params: dict[str, Any]) -> dict[str, Any]:
    """Convert `params` to strict JSON values, since they are stored and compared."""
    try:
        text = json.dumps(params, default=lambda number: number.tolist())
    except AttributeError, TypeError:
        raise ValueError(
            get_text(t"may hold only numbers, text, true or false, lists and tables")
        ) from None
    return dict(json.loads(text, parse_constant=str))


Kind = Annotated[str, AfterValidator(validate_model_kind)]
Params = Annotated[dict[str, Any], AfterValidator(normalize_params)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Folds = Annotated[int, Field(ge=2, le=100)]


class ModelSettings(ConfigTable):
    kind: Kind | None = None  # see Settings.estimator_kind
    """[The estimator](models.md#other-kinds-of-model). Default: `"auto"`, or `"logistic"` with
    `params` or `[ablation]`."""
    params: Params = {}
    """Its hyperparameters."""
    base: str = INITIAL
    """The ablation base that the decision uses."""

    _estimator: Any = PrivateAttr(default=None)

    @property
    def estimator(self) -> Any:
        """The estimator passed through the Python API, if any. It overrides `kind`."""
        return self._estimator

    def with_estimator(self, estimator: Any) -> Self:
        changed = self.model_copy()
        changed._estimator = estimator
        return changed


class SplitSettings(ConfigTable):
    test_share: Share | None = None
    """In a single split: 0.25 by default, or 0.5 for given scores."""
    seed: Seed = 0
    """Seeds the split, the folds and the model."""
    validation: Literal["out_of_fold", "holdout"] = "out_of_fold"
    """Or `"holdout"`: train, validation and test sets."""
    validation_share: Share = 0.25
    """Of all rows, for `"holdout"`."""
    folds: Folds = 5
    """Cross-fitting takes at most 20, and defaults to 3 above 100,000 rows and 2 above 500,000."""
    new_groups_only: bool = False
    """With `time` and `group`, test only on unseen groups, in a single split."""

    @model_validator(mode="after")
    def validate_training_share(self) -> Self:
        if self.validation == "holdout" and self.validation_share + (self.test_share or 0.25) >= 1:
            raise ValueError(get_text(t"test_share and validation_share leave no rows to train on"))
        return self
