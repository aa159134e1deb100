"""The model that scores new cases, with what it requires of the training table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cutline.analysis.arrays import FloatArray, IntArray
from cutline.analysis.estimators.blending import SerializedBlend
from cutline.analysis.estimators.contributions import (
    compute_blend_contributions,
    estimate_contributions,
)
from cutline.analysis.estimators.features import FeatureTable, Term
from cutline.analysis.estimators.fitting import FittedEstimator
from cutline.analysis.estimators.serialization import SerializedModel
from cutline.analysis.uplift.arms import SerializedArms
from cutline.analysis.uplift.learners import SerializedUplift
from cutline.io.dataset import Dataset
from cutline.io.training_schema import ColumnSchema, TrainingSchema
from cutline.localization import get_text

from .custom_model import CustomModel
from .model_builder import convert_to_array
from .model_spec import ModelSpec
from .raw_schema import RawSchema
from .raw_table import RawTable
from .stored_estimator import StoredEstimator

type FinalEstimator = (
    SerializedBlend | SerializedUplift | SerializedArms | StoredEstimator | FittedEstimator
)


@dataclass(frozen=True, eq=False)
class FinalModel:
    """A fitted model, with what is needed to read and encode new cases.

    A category's code is its index in `schema.features[name].categories`. New cells are matched to
    categories after `fold_text`.
    """

    schema: TrainingSchema
    terms: tuple[Term, ...]  # by `term_index`: a column name, or the factors of an interaction
    derived: Mapping[str, str]  # expressions from ablation ideas, which override data.derived
    computed_columns: Mapping[str, ColumnSchema]  # numeric features that depend on `derived`
    estimator: FinalEstimator
    raw_schema: RawSchema | None = None  # for a custom model, which does its own encoding

    def build_table(self, dataset: Dataset) -> FeatureTable:
        """Return the estimator's input columns. `dataset` must have been read with `schema`."""
        table = {str(name): convert_to_array(column) for name, column in dataset.features.items()}
        redefined = dataset.with_derived(self.derived)
        for name in self.computed_columns:
            expression = redefined.columns.derived[name]
            table[name] = redefined.evaluate_expression(expression, "model.base")
        if not self.raw_schema:
            return table
        fitted = self.estimator
        fitted = fitted.fitted if isinstance(fitted, StoredEstimator) else fitted
        assert isinstance(fitted, FittedEstimator)
        custom_model = CustomModel(fitted.estimator, False, get_text(t"(the decision's model)"))
        settings = dataset.columns.table.settings
        raw_table = RawTable(custom_model, settings, dataset, slice(None), table, self.raw_schema)
        spec = ModelSpec(
            kind="",
            params={},
            columns=tuple(term[0] for term in self.terms if len(term) == 1),
            products=tuple(term for term in self.terms if len(term) > 1),
            sources={name: name for name in self.computed_columns},
        )
        return raw_table.build_named_table(spec)

    def predict_action_scores(self, dataset: Dataset) -> FloatArray | None:
        """Return each arm's predicted effect, or None unless there are several arms."""
        if not isinstance(self.estimator, SerializedArms):
            return None
        return self.estimator.predict_action_scores(self.build_table(dataset), self.terms)

    def predict_scores(self, dataset: Dataset) -> FloatArray:
        return self.predict_table(self.build_table(dataset))

    def predict_table(self, table: FeatureTable) -> FloatArray:
        terms = [(name,) for name in table] if self.raw_schema else self.terms
        return self.estimator.predict_scores(table, terms)

    def compute_contributions(
        self, table: FeatureTable, arm_indices: IntArray | None = None
    ) -> dict[str, FloatArray]:
        """Return each feature's contribution to the scores of `table`, from `build_table`. With
        several arms, a row's score is the effect of its arm in `arm_indices`, or else of the first.
        """
        estimator, terms = self.estimator, self.terms
        if isinstance(estimator, SerializedArms) and arm_indices is not None:
            by_name = {name: np.zeros(len(arm_indices)) for name in self.schema.features}
            for arm_index in np.unique(row_arms := np.maximum(arm_indices, 0)):
                rows, arm = (
                    row_arms == arm_index,
                    replace(self, estimator=estimator.models[arm_index]),
                )
                arm_table = {name: column[rows] for name, column in table.items()}
                for name, arm_values in arm.compute_contributions(arm_table).items():
                    by_name[name][rows] = arm_values
            return by_name
        if isinstance(estimator, SerializedBlend) and all(
            isinstance(model, SerializedModel) for model in estimator.models
        ):
            values = compute_blend_contributions(estimator, table, terms)
        elif self.raw_schema:
            names, get_quantiles = list(map(" × ".join, terms)), self.raw_schema.compute_quantiles
            values = estimate_contributions(self.predict_table, table, get_quantiles, names)
        else:
            names = list(dict.fromkeys(name for term in terms for name in term))
            columns = {**self.schema.features, **self.computed_columns}
            terms = tuple((name,) for name in names)
            values = estimate_contributions(
                self.predict_table,
                table,
                lambda name, levels: columns[name].compute_quantiles(levels),
                names,
            )
        contributions: dict[str, FloatArray] = {}
        for term, term_values in zip(terms, values, strict=True):
            for name in term:  # the factors of an interaction get equal shares
                contributions[name] = np.add(contributions.get(name, 0), term_values / len(term))
        return contributions
