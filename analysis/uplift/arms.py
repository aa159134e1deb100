"""The uplift models of an experiment with several treated arms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import FloatArray
from ..estimators.features import FeatureTable, Term
from .learners import SerializedUplift


@dataclass(frozen=True, eq=False)
class SerializedArms:
    """One model per arm, each against the control. The first arm's effect is the case's score."""

    models: tuple[SerializedUplift, ...]

    def predict_scores(self, table: FeatureTable, terms: Sequence[Term]) -> FloatArray:
        return self.models[0].predict_scores(table, terms)

    def predict_action_scores(self, table: FeatureTable, terms: Sequence[Term]) -> FloatArray:
        """Return the predicted effect of each arm (column) on each case (row)."""
        return np.column_stack([model.predict_scores(table, terms) for model in self.models])
