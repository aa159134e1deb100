"""A decision as a fitted scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from cutline.analysis.arrays import FloatArray, IntArray
from cutline.errors import InputError
from cutline.io.validation.inference_data import validate_inference_data

from .list_validation import validate_list_size
from .scored_batch import ScoredBatch


class PolicyClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`predict` gives 1 where `rank` says yes. Like a FrozenEstimator, it is never refitted.

    `runner` is a `LiveDecision`. With a capacity, a prediction depends on the other rows of `X`.
    """

    classes_ = np.array([0, 1])

    def __init__(self, runner: Any) -> None:
        self.runner = runner

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"<PolicyClassifier: {self.runner.decision.name}>"

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        return self

    def predict(self, X: pd.DataFrame) -> IntArray:
        batch, batch_rows = self._read_batch(X)
        validate_list_size(batch, None)
        return batch.assign_actions().acted[batch_rows].astype(int)

    @available_if(lambda self: not self.runner.decision.is_uplift)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: pd.DataFrame) -> FloatArray:
        """Return the calibrated probabilities of both outcomes."""
        batch, batch_rows = self._read_batch(X)
        probabilities = batch.decision.predict_probabilities(batch.scores)[batch_rows]
        return np.column_stack([1 - probabilities, probabilities])

    @available_if(lambda self: self.runner.decision.is_uplift)  # type: ignore[untyped-decorator]
    def decision_function(self, X: pd.DataFrame) -> FloatArray:
        """Return the predicted treatment effects."""
        batch, batch_rows = self._read_batch(X)
        return batch.scores[batch_rows]

    def _read_batch(self, X: pd.DataFrame) -> tuple[ScoredBatch, IntArray]:
        """Return the scored cases, and the index among them of each row of `X`."""
        if not isinstance(X, pd.DataFrame):
            raise InputError(t"X must be a DataFrame with named columns; got {type(X).__name__}.")
        batch: ScoredBatch = self.runner.read_batch(X)
        schema = batch.model.schema if batch.model else None
        validate_inference_data(batch.table, schema, probabilities=batch.decision.probabilities)
        if batch.table.row_count == len(X):
            return batch, np.arange(len(X))
        codes, distinct = pd.factorize(pd.util.hash_pandas_object(X, index=False))
        if batch.table.row_count == len(distinct):  # exact duplicates were read once
            return batch, codes
        raise InputError(
            t"X has {len(X):,} rows but {batch.table.row_count:,} cases, so predictions would not "
            t"align. Remove empty rows, rows with a weight of 0, and the column of data.count."
        )
