"""The input table of a custom model for each `ModelSpec`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cutline.analysis.arrays import BoolArray
from cutline.analysis.estimators.features import FeatureTable
from cutline.analysis.estimators.fitting import EstimatorSpec
from cutline.config import Settings
from cutline.io.dataset import Dataset
from cutline.localization import get_text

from .category_validation import validate_category_types
from .classifiers import decode_param_value
from .custom_model import CustomModel, add_passthrough_columns
from .model_spec import ModelSpec
from .raw_schema import RawSchema, summarize_raw_column
from .raw_values import (
    convert_to_categorical,
    create_constant_column,
    get_raw_name,
    is_text_array,
    read_raw_values,
)


@dataclass
class RawTable:
    """Cached input columns of a custom model. A column that an idea drops is replaced by a
    constant, because the model may select it by name.
    """

    custom_model: CustomModel
    settings: Settings
    dataset: Dataset
    rows: BoolArray | slice
    feature_table: dict[str, NDArray[Any]]  # `ModelBuilder.table`, the input to ideas
    reference: RawSchema | None  # the training table, if this is inference data
    columns: dict[str, Any] = field(default_factory=dict, init=False)

    @cached_property
    def input_columns(self) -> tuple[str, ...]:
        return (
            self.reference.input_columns
            if self.reference
            else self.custom_model.get_input_columns(self.dataset, self.settings)
        )

    @cached_property
    def used_columns(self) -> tuple[str, ...]:
        """The model's features. Ideas may name these even if Cutline would exclude them."""
        if self.reference:
            used_columns = self.reference.used_columns
        else:
            used_columns = self.custom_model.get_used_columns(
                self.input_columns, self.dataset, self.settings
            )
        for name in set(used_columns) - self.feature_table.keys():
            values = pd.Series(self.get_raw_column(name))
            if pd.api.types.is_numeric_dtype(values):
                self.feature_table[name] = values.to_numpy(float, na_value=np.nan)
            else:
                self.feature_table[name] = pd.factorize(values.astype(str))[0]
        return used_columns

    @cached_property
    def is_positive_first(self) -> bool:
        if self.reference:
            return self.reference.is_positive_first
        return (
            self.custom_model.frozen_estimator is not None
            and self.custom_model.has_positive_first(self.dataset)
        )

    def get_raw_column(self, name: str) -> Any:
        if (key := f"raw {name}") not in self.columns:
            reference = self.reference.get_raw_column(name) if self.reference else None
            values = read_raw_values(self.dataset, name, reference)[self.rows]
            if self.custom_model.frozen_estimator is not None:
                validate_category_types(
                    self.custom_model, get_raw_name(self.dataset, name), values, self.dataset.name
                )
            as_categories = self.custom_model.requires_categorical_dtype and is_text_array(values)
            self.columns[key] = convert_to_categorical(values) if as_categories else values
        return self.columns[key]

    def resolve_column_keys(self, spec: ModelSpec) -> dict[str, str]:
        """Map each input column's name to its key in `build_table`."""
        keys, row_count = {}, len(self.dataset.labels[self.rows])
        for name in dict.fromkeys([*self.input_columns, *spec.columns]):
            if name not in spec.columns:
                key = f"levelled {name}"
                if key not in self.columns:
                    self.columns[key] = create_constant_column(
                        (self.reference or self).get_raw_column(name), row_count
                    )
            elif name in spec.sources:
                self.columns[key := spec.sources[name]] = self.feature_table[spec.sources[name]]
            else:
                key = f"raw {name}"
                self.get_raw_column(name)
            keys[name] = key
        for names in spec.products:
            factors = list(map(spec.get_column_key, names))
            keys[" × ".join(names)] = key = f"product of {factors}"
            if key not in self.columns:
                self.columns[key] = np.prod(
                    [self.feature_table[factor] for factor in factors], axis=0
                )
        return keys

    def list_column_names(self, spec: ModelSpec) -> tuple[Any, ...]:
        return tuple(get_raw_name(self.dataset, name) for name in self.resolve_column_keys(spec))

    def build_table(self, spec: ModelSpec) -> FeatureTable:
        return {key: self.columns[key] for key in self.resolve_column_keys(spec).values()}

    def build_named_table(self, spec: ModelSpec) -> FeatureTable:
        """Return the columns of `build_table` by name."""
        _ = self.used_columns  # adds the factors of products to `feature_table`
        return {name: self.columns[key] for name, key in self.resolve_column_keys(spec).items()}

    def summarize_columns(self, spec: ModelSpec) -> RawSchema:
        table, quantiles = self.build_named_table(spec), {}
        for name, values in table.items():
            is_constant = name in self.used_columns and name not in spec.columns
            quantiles[name] = summarize_raw_column(values, is_constant=is_constant)
        return RawSchema(
            self.input_columns, self.used_columns, self.is_positive_first, pd.DataFrame(quantiles)
        )

    def create_estimator_spec(self, spec: ModelSpec) -> EstimatorSpec:
        params = {name: decode_param_value(value) for name, value in spec.params.items()}
        location = get_text(t"({spec.params_key} in {self.settings.source})")
        model = self.custom_model.with_params(params, self.dataset, location)
        added_columns = [*spec.derived, *map(" × ".join, spec.products)]
        if added_columns := [name for name in added_columns if name not in self.used_columns]:
            add_passthrough_columns(model, added_columns)
        terms = tuple((key,) for key in self.resolve_column_keys(spec).values())
        classes = (
            None
            if self.custom_model.frozen_estimator is None
            else tuple(self.custom_model.frozen_estimator.classes_)
        )
        return EstimatorSpec(
            model,
            terms,
            self.list_column_names(spec),
            self.custom_model.is_frozen,
            self.is_positive_first,
            classes,
        )
