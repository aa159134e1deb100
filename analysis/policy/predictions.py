"""One model's scores, divided by a cross-validation scheme."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..arrays import FloatArray, IntArray
from ..calibration.calibrator import Calibrator, fit_calibrator
from ..data.cases import Cases
from ..data.curve import ThresholdCurve, compute_threshold_curve


class Fold(NamedTuple):
    """Sorted row numbers that choose a policy, and those that evaluate it."""

    validation_rows: IntArray
    test_rows: IntArray


@dataclass(frozen=True, eq=False)
class ModelPredictions:
    """`validation` chooses the policy that ships, and `test` evaluates it.

    With several folds the two overlap. Each test case is then assigned by the policy that its own
    fold's validation rows chose.
    """

    name: str
    validation: ThresholdCurve
    test: ThresholdCurve
    is_incumbent: bool = False  # the scores are the rule in use today
    fold_curves: tuple[ThresholdCurve, ...] = ()  # each fold's validation rows
    fold_ids: IntArray | None = None  # the fold of each test case
    fold_test_curves: tuple[ThresholdCurve, ...] = ()  # if each fold scores the test cases itself
    ranks_by_score: bool = False  # expected value does not compete, even if prices vary by case
    is_required: bool = False  # other models are compared with this one, but never selected

    @property
    def is_binary_rule(self) -> bool:
        return self.is_incumbent and self.validation.score_count == 2

    @property
    def are_probabilities(self) -> bool:
        curves = self.validation, self.test
        is_rule = self.is_binary_rule or self.is_required
        return not is_rule and all(curve.are_probabilities for curve in curves)

    @property
    def calibrator(self) -> Calibrator:
        return fit_calibrator(self.validation)

    @property
    def test_probabilities(self) -> FloatArray:
        return self.calibrator.predict_for_curve(self.test)

    @property
    def curves(self) -> list[ThresholdCurve]:
        """The curves in the order of `list_row_sets`."""
        return [self.validation, self.test, *self.fold_curves]

    def with_curves(self, curves: Sequence[ThresholdCurve]) -> Self:
        """Return these predictions with `curves`, which reprice those of the `curves` property."""
        validation, test, *fold_curves = curves
        fold_tests = (each.reprice_cases(test.cases.prices) for each in self.fold_test_curves)
        return replace(
            self,
            validation=validation,
            test=test,
            fold_curves=tuple(fold_curves),
            fold_test_curves=tuple(fold_tests),
        )


def list_row_sets(cv: Sequence[Fold]) -> list[IntArray]:
    """Return the rows that choose the shipped policy, those that are evaluated and, if `cv` has
    several folds, each fold's validation rows."""
    if len(cv) == 1:
        return list(cv[0])
    test_rows = np.sort(np.concatenate([fold.test_rows for fold in cv]))
    fold_rows = [fold.validation_rows for fold in cv]
    all_rows = np.flatnonzero(np.bincount(np.concatenate([test_rows, *fold_rows])))
    return [all_rows, test_rows, *fold_rows]


class PredictionSplitter:
    """Divides any model's scores by `cv`. `select_cases` returns the cases for row numbers."""

    def __init__(self, cv: Sequence[Fold], select_cases: Callable[[IntArray], Cases]) -> None:
        self.row_sets = list_row_sets(cv)
        self.tests_all_rows = len(cv) > 1 and len(self.row_sets[0]) == len(self.row_sets[1])
        self.case_sets = self._map_row_sets(lambda position: select_cases(self.row_sets[position]))
        self.fold_ids: IntArray | None = None
        if len(cv) > 1:
            fold_ids = np.zeros(self.row_sets[0][-1] + 1, np.int8)
            for fold_id, fold in enumerate(cv):
                fold_ids[fold.test_rows] = fold_id
            self.fold_ids = fold_ids[self.row_sets[1]]

    def _map_row_sets[Value](self, create_value: Callable[[int], Value]) -> list[Value]:
        """Create a value for each row set. The first two share one if they are the same rows."""
        values = [create_value(position) for position in range(1, len(self.row_sets))]
        return [values[0] if self.tests_all_rows else create_value(0), *values]

    def split_scores(
        self,
        name: str,
        scores: FloatArray,
        *,
        lower: bool = False,
        is_incumbent: bool = False,
        nested_scores: FloatArray | None = None,
    ) -> ModelPredictions:
        """Sort each row set by `scores`, which has one out-of-sample score per row.
        `nested_scores[k]`, if given, replaces them for the validation rows of fold k."""
        fold_scores = (
            [scores] * (len(self.row_sets) - 2) if nested_scores is None else nested_scores
        )
        score_sets = [scores, scores, *fold_scores]
        validation, test, *fold_curves = self._map_row_sets(
            lambda position: compute_threshold_curve(
                self.case_sets[position], score_sets[position][self.row_sets[position]], lower=lower
            )
        )
        return ModelPredictions(
            name, validation, test, is_incumbent, tuple(fold_curves), self.fold_ids
        )
