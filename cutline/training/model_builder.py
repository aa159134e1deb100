"""Construction of model specs from the config and its ideas, and of estimators from specs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cutline.analysis.arrays import BoolArray
from cutline.analysis.estimators.blending import BlendedClassifier, create_blended_classifier
from cutline.analysis.estimators.features import FeatureTable, Term
from cutline.analysis.estimators.fitting import EstimatorSpec
from cutline.analysis.estimators.folds import Sample
from cutline.config import Settings
from cutline.config.ablation import Idea
from cutline.config.model import AUTO, INITIAL
from cutline.errors import InputError, suggest_name
from cutline.io.column_names import clean_name, match_names
from cutline.io.dataset import Dataset
from cutline.localization import get_text

from .classifiers import create_classifier, fingerprint_model_kind, load_custom_model
from .custom_model import CustomModel
from .fingerprints import compute_digest
from .model_spec import ModelSpec
from .raw_table import RawTable
from .raw_values import compute_raw_digest
from .splits import create_sample

MAX_INTERACTION_CELLS = 2**28  # adds under 2 GiB to a fit
FLOAT32_KINDS = ("logistic", "random_forest")
MATRIX_COPY_FACTOR = 4  # other kinds need float64, and may copy the matrix more than once


class ModelBuilder:
    """A factory of specs and estimators for `rows` of `dataset`, with a shared column store."""

    def __init__(
        self,
        settings: Settings,
        dataset: Dataset,
        rows: BoolArray | None = None,
    ) -> None:
        self.settings, self.dataset = settings, dataset
        self.rows: BoolArray | slice = slice(None) if rows is None else rows
        self.table = {
            str(name): convert_to_array(column)[self.rows]
            for name, column in dataset.features.items()
        }
        self._bases: dict[str, ModelSpec] = {}
        self._digests: dict[str, str] = {}
        self._code_digests: dict[str, str] = {}
        self._raw_tables: dict[str, RawTable | None] = {}

    @cached_property
    def sample(self) -> Sample:
        return create_sample(self.settings, self.dataset).select_rows(self.rows)

    def get_raw_table(self, kind: str, key: str = "model.kind") -> RawTable | None:
        """Return the raw input table if `kind` is a custom model, else None."""
        if kind not in self._raw_tables:
            custom_model = load_custom_model(kind, self.settings, key)
            arguments = self.settings, self.dataset, self.rows, self.table, None
            self._raw_tables[kind] = RawTable(custom_model, *arguments) if custom_model else None
        return self._raw_tables[kind]

    def get_custom_model(self, kind: str) -> CustomModel | None:
        return raw_table.custom_model if (raw_table := self.get_raw_table(kind)) else None

    def get_initial_columns(self, kind: str, key: str = "model.kind") -> tuple[str, ...]:
        """Return the features of a model of `kind` before any idea is applied."""
        return (
            raw_table.used_columns
            if (raw_table := self.get_raw_table(kind, key))
            else tuple(self.dataset.features.columns)
        )

    def get_base_spec(self, name: str) -> ModelSpec:
        if name not in self._bases:
            model, ablation = self.settings.model, self.settings.internal_ablation
            kind = self.settings.estimator_kind
            known_names = [INITIAL, *(ablation.bases if ablation else ())]
            if name not in known_names:
                raise self.create_error(
                    get_text(
                        t'"{name}" is not in ablation.bases. {suggest_name(name, known_names)}'
                    ),
                    "model.base",
                )
            spec = ModelSpec(kind, model.params, self.get_initial_columns(kind))
            for idea in ablation.resolve_base_ideas(name) if ablation else ():
                spec = self.apply_idea(spec, idea, allow_redundant_drop=True)
            if not spec.features:
                key = "data.features" if name == INITIAL else f"ablation.bases.{name}"
                raise self.create_error(get_text(t"The model has no column to learn from."), key)
            self._bases[name] = spec
        return self._bases[name]

    def apply_idea(
        self, spec: ModelSpec, idea: Idea, *, allow_redundant_drop: bool = False
    ) -> ModelSpec:
        """Return `spec` with `idea` applied. `allow_redundant_drop` permits dropping an already
        dropped column, as a base's ideas may.
        """
        key = idea.key
        if idea.model:
            before, after = (
                self.get_initial_columns(spec.kind),
                self.get_initial_columns(idea.model, key),
            )
            retained_columns = [
                name for name in after if name in spec.columns or name not in before
            ]
            columns = (
                *retained_columns,
                *(name for name in spec.columns if name not in before + after),
            )
            self.validate_memory_usage(replace(spec, kind=idea.model), key)
            return replace(
                spec, kind=idea.model, params={}, columns=columns, kind_key=key, params_key=key
            )
        if idea.params:
            is_logistic = spec.kind == "logistic" or spec.kind.endswith(":LogisticRegression")
            aliases = {"C": "alpha", "alpha": "C"} if is_logistic else {}
            retained_params = {
                k: v for k, v in spec.params.items() if aliases.get(k) not in idea.params
            }
            return replace(spec, params={**retained_params, **idea.params}, params_key=key)
        if idea.derived:
            return self.add_derived_column(spec, idea)
        if idea.drop:
            names = [self.resolve_column(name, spec, key) for name in idea.drop]
            for name in names:
                if name not in spec.columns and not allow_redundant_drop:
                    raise self.create_error(
                        get_text(t'The base "{idea.base}" already drops "{name}".'), key
                    )
            return replace(spec, columns=tuple(c for c in spec.columns if c not in names))
        self.validate_memory_usage(
            spec := replace(spec, products=self.resolve_interactions(spec, idea, key)), key
        )
        return spec

    def add_derived_column(self, spec: ModelSpec, idea: Idea) -> ModelSpec:
        """Add or redefine `idea`'s derived column, and recompute the columns that depend on it."""
        [(configured_name, expression)] = idea.derived.items()
        known_names = [*self.dataset.columns.derived, *spec.derived]
        name = next(iter(match_names(configured_name, known_names)), clean_name(configured_name))
        if name not in known_names and match_names(configured_name, self.dataset.columns.names):
            raise self.create_error(
                get_text(
                    t'{self.dataset.name} already has a column "{configured_name}". Give the '
                    t"derived column another name."
                ),
                idea.key,
            )
        derived = {**spec.derived, name: expression}
        dataset, sources = self.dataset.with_derived(derived), dict(spec.sources)
        definitions = dataset.columns.derived
        for column in dict.fromkeys([name, *definitions]):
            dependencies = (column, *dataset.find_source_columns(definitions[column], idea.key))
            if name in dependencies and (column in derived or column in self.table):
                sources[column] = repr(
                    {
                        dependency: definitions[dependency]
                        for dependency in dependencies
                        if dependency in definitions
                    }
                )
                if sources[column] not in self.table:
                    values = dataset.evaluate_expression(
                        definitions[column], idea.key, feature=True
                    )
                    self.table[sources[column]] = values[self.rows]
        columns = tuple(dict.fromkeys([*spec.columns, name]))
        return replace(spec, columns=columns, derived=derived, sources=sources)

    def resolve_interactions(self, spec: ModelSpec, idea: Idea, key: str) -> tuple[Term, ...]:
        def get_dtype_kind(name: str) -> str:
            return self.table[spec.get_column_key(name)].dtype.kind

        added: Iterable[Term]
        if idea.interactions == "all":
            added = combinations([name for name in spec.columns if get_dtype_kind(name) == "f"], 2)
        else:
            added = [
                tuple(self.resolve_column(n, spec, key) for n in names)
                for names in idea.interactions
            ]
        products: dict[Term, Term] = {}
        for product in (*spec.products, *added):
            products.setdefault(tuple(sorted(product)), product)
            for name in product:
                if get_dtype_kind(name) == "M":
                    raise self.create_error(
                        get_text(t'"{name}" holds dates, which cannot be multiplied.'), key
                    )
                if get_dtype_kind(name) != "f" and self.get_custom_model(spec.kind):
                    raise self.create_error(
                        get_text(
                            t'"{name}" is categorical, and your model does its own encoding. '
                            t"Multiply numbers, or cross the categories inside the model."
                        ),
                        key,
                    )
        return tuple(products.values())

    def validate_memory_usage(self, spec: ModelSpec, key: str) -> None:
        products = spec.products
        factors = {
            name: self.table[spec.get_column_key(name)] for names in products for name in names
        }
        incomplete_columns = {
            name
            for name, item in factors.items()
            if item.dtype.kind == "f" and np.isnan(item).any()
        }
        indicator_count = sum(not incomplete_columns.isdisjoint(product) for product in products)
        copies = 1 if spec.kind in FLOAT32_KINDS else MATRIX_COPY_FACTOR
        row_count = self.dataset.row_count
        if (len(products) + indicator_count) * row_count * copies > MAX_INTERACTION_CELLS:
            raise self.create_error(
                get_text(
                    t"{len(products):,} interactions of {row_count:,} rows would not fit in "
                    t"2 GiB of memory. List specific column pairs instead."
                ),
                key,
            )

    def resolve_column(self, name: str, spec: ModelSpec, key: str) -> str:
        known_names = match_names(name, spec.derived) or match_names(
            name, self.get_initial_columns(spec.kind)
        )
        return known_names[0] if len(known_names) == 1 else self.dataset.resolve_feature(name, key)

    def create_estimator_spec(self, spec: ModelSpec) -> EstimatorSpec | BlendedClassifier:
        if raw_table := self.get_raw_table(spec.kind):
            return raw_table.create_estimator_spec(spec)
        if spec.kind == AUTO:
            if spec.params:
                message = get_text(
                    t'"auto" sets its own parameters. To set them, name a kind of model.'
                )
                raise self.create_error(message, spec.params_key)
            return create_blended_classifier(spec.terms, len(self.sample.labels))
        keys = {"kind_key": spec.kind_key, "params_key": spec.params_key}
        classifier = create_classifier(spec.kind, spec.params, self.settings, **keys)
        return EstimatorSpec(classifier, spec.terms)

    def create_base_estimators(self, spec: ModelSpec) -> Mapping[str, EstimatorSpec]:
        estimator_spec = self.create_estimator_spec(spec)
        return (
            estimator_spec.base_estimators
            if isinstance(estimator_spec, BlendedClassifier)
            else {spec.kind: estimator_spec}
        )

    def build_table(self, spec: ModelSpec) -> FeatureTable:
        """Return the input columns of `spec`'s estimator."""
        if raw_table := self.get_raw_table(spec.kind):
            return raw_table.build_table(spec)
        return {key: self.table[key] for term in spec.terms for key in term}

    def list_feature_keys(self, spec: ModelSpec) -> list[str]:
        """Return each feature's key in `build_table`."""
        keys = (
            raw_table.resolve_column_keys(spec)
            if (raw_table := self.get_raw_table(spec.kind))
            else {}
        )
        return [keys.get(name) or spec.get_column_key(name) for name in spec.features]

    def fingerprint_code(self, kind: str) -> str:
        if kind not in self._code_digests:
            custom_model = self.get_custom_model(kind)
            self._code_digests[kind] = fingerprint_model_kind(kind, self.settings) + (
                custom_model.compute_fingerprint() if custom_model else ""
            )
        return self._code_digests[kind]

    def fingerprint_spec(self, spec: ModelSpec) -> str:
        """Hash `spec`'s classifier and input values. Column names are included only for a custom
        model, which receives them.
        """
        table, raw_table = self.build_table(spec), self.get_raw_table(spec.kind)
        for key in table.keys() - self._digests.keys():
            values = table[key]
            self._digests[key] = (
                compute_digest if isinstance(values, np.ndarray) else compute_raw_digest
            )(values)
        keys = [(key,) for key in table] if raw_table else spec.terms
        terms = [[self._digests[key] for key in term] for term in keys]
        raw_schema = raw_table and repr(
            (raw_table.list_column_names(spec), raw_table.used_columns, raw_table.is_positive_first)
        )
        return compute_digest(
            spec.kind, spec.params, self.fingerprint_code(spec.kind), terms, raw_schema
        )

    def format_error_location(self, spec: ModelSpec) -> str:
        """Return the config location to report if fitting `spec` fails."""
        if custom_model := self.get_custom_model(spec.kind):
            location = custom_model.location[1:-1]
            return get_text(
                t"{location}, which receives raw columns, including text and missing values"
            )
        return get_text(t"{spec.params_key} in {self.settings.source}")

    def create_error(self, message: str, key: str) -> InputError:
        return InputError(t"{message} ({key} in {self.settings.source})")


def convert_to_array(column: pd.Series[Any]) -> NDArray[Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.ascontiguousarray(column.cat.codes)
    return np.ascontiguousarray(column)
