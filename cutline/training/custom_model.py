"""User-supplied estimators and the resolution of their input columns."""

import io
import pickle
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import pandas as pd
lazy import joblib
lazy from sklearn import get_config
lazy from sklearn.base import clone
lazy from sklearn.impute import SimpleImputer
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import StandardScaler

from cutline.config import Settings
from cutline.errors import InputError, suggest_name
from cutline.io.column_names import match_names
from cutline.io.dataset import Dataset
from cutline.io.roles.labels import normalize_label_values
from cutline.io.roles.segments import resolve_protected_columns
from cutline.localization import get_text

from .fingerprints import compute_digest, fingerprint_module
from .raw_values import get_raw_name

BOOSTERS = ("LGBMClassifier", "XGBClassifier", "HistGradientBoostingClassifier")
SCORING_OPTIONS = ("transform_output", "enable_metadata_routing")  # of sklearn.set_config
CLASS_KEYED_PARAMS = ("class_weight", "sampling_strategy")


@dataclass(frozen=True)
class CustomModel:
    """An estimator instance that receives raw columns. A configured class gets encoded ones."""

    estimator: Any
    is_python_argument: bool  # passed as model=, not named in the config
    location: str  # error suffix, such as "(model.kind in report.toml)"

    @property
    def is_frozen(self) -> bool:
        return has_class_name(self.estimator, "FrozenEstimator")

    @property
    def frozen_estimator(self) -> Any:
        """The estimator inside a possibly calibrated FrozenEstimator, or None."""
        model = unwrap_calibrator(self.estimator)
        return model.estimator if has_class_name(model, "FrozenEstimator") else None

    @property
    def base_estimator(self) -> Any:
        """The estimator without its frozen and calibration wrappers."""
        return unwrap_calibrator(
            self.estimator if self.frozen_estimator is None else self.frozen_estimator
        )

    @property
    def has_frozen_scorer(self) -> bool:
        """Whether it contains a frozen predictor, whose training rows are unknown."""
        components = (self.estimator, *self.estimator.get_params().values())
        frozen = (
            component for component in components if has_class_name(component, "FrozenEstimator")
        )
        return any(hasattr(component, "predict") for component in frozen)

    @property
    def requires_categorical_dtype(self) -> bool:
        """Whether strings must be passed as pandas categoricals, as for boosters."""
        model = self.estimator
        while type(model).__name__ not in BOOSTERS:  # unwrap searches and pipelines
            steps = getattr(model, "steps", None)
            if (model := steps[0][1] if steps else getattr(model, "estimator", None)) is None:
                return False
        return True

    def get_input_columns(self, dataset: Dataset, settings: Settings) -> tuple[str, ...]:
        """Return the columns of `feature_names_in_` or, without it, the features plus any column
        that the estimator names, such as free text. The order of data.features is preserved for
        estimators that select by position.
        """
        by_raw_name = {get_raw_name(dataset, name): name for name in dataset.columns.names}
        excluded_columns = get_excluded_columns(dataset, settings)
        frozen = self.frozen_estimator is not None
        model = self.frozen_estimator if frozen else self.estimator
        named = [
            by_raw_name[original_name]
            for original_name in list_named_columns(model)
            if original_name in by_raw_name
        ]
        for name in named:
            if name in excluded_columns and (not frozen or excluded_columns[name] == "data.label"):
                raise InputError(
                    t'Your model reads "{name}", which {excluded_columns[name]} excludes from '
                    t"training. Remove it from the model. {self.location}"
                )
        if (fitted_names := getattr(model, "feature_names_in_", None)) is None:
            required_columns = {*dataset.features.columns, *named}
            order = dataset.features.columns if settings.data.features else dataset.columns.names
            return tuple(
                name for name in dict.fromkeys([*order, *named]) if name in required_columns
            )
        # LightGBM replaces spaces in feature names with "_".
        names_by_alias = {
            str(original_name).replace(" ", "_"): name
            for original_name, name in by_raw_name.items()
        } | by_raw_name
        for original_name in fitted_names:
            if (
                original_name not in names_by_alias
                and frozen
                and not self.is_column_dropped(original_name)
            ):
                raise InputError(
                    t'Your model was fitted with a column "{original_name}", which '
                    t"{dataset.name} lacks. {suggest_name(original_name, dataset.columns.names)} "
                    t"{self.location}"
                )
        matched_columns = [
            names_by_alias[original_name]
            for original_name in fitted_names
            if original_name in names_by_alias
        ]
        if len(matched_columns) < len(fitted_names) and not (named or frozen):
            return tuple(dataset.features.columns)  # fitted on a different schema
        return tuple(name for name in matched_columns if frozen or name not in excluded_columns)

    def get_used_columns(
        self, input_columns: Sequence[str], dataset: Dataset, settings: Settings
    ) -> tuple[str, ...]:
        """Return `input_columns` without the label and those that the estimator drops."""
        used_columns = (
            name
            for name in input_columns
            if not self.is_column_dropped(get_raw_name(dataset, name))
        )
        return tuple(name for name in used_columns if not match_names(settings.data.label, [name]))

    def is_column_dropped(self, original_name: Any) -> bool:
        """Return whether the first step is a ColumnTransformer that drops `original_name`."""
        first_step = self.base_estimator
        while steps := getattr(first_step, "steps", None):
            first_step = steps[0][1]
        if not hasattr(first_step, "transformers"):
            return False
        selection = list(iterate_column_selectors(first_step))
        if original_name in selection or not all(isinstance(name, str) for name in selection):
            return False
        return bool(first_step.remainder == "drop") or original_name in iterate_column_selectors(
            first_step, kept=False
        )

    def with_params(self, params: Mapping[str, Any], dataset: Dataset, location: str) -> Any:
        """Return an unfitted clone with `params`, which may be nested `step__name` keys."""
        if self.is_frozen:
            if params:
                raise InputError(
                    t"A frozen model is not refitted, so it takes no params. {location}"
                )
            return self.estimator
        model = clone(self.estimator)
        current_params = model.get_params()
        for name in params.keys() - current_params.keys():
            nested = [key for key in current_params if key.endswith(f"__{name}")]
            hint = (
                get_text(t'Did you mean "{nested[-1]}"?')
                if nested
                else suggest_name(name, current_params)
            )
            raise InputError(t'Your model has no parameter "{name}". {hint} {location}')
        by_class = {
            name: encode_class_keys(value, dataset)
            for name, value in current_params.items()
            if name.endswith(CLASS_KEYED_PARAMS) and isinstance(value, dict)
        }
        model.set_params(**by_class)
        for name, value in params.items():
            model.set_params(**get_alias_reset(model, name), **{name: value})
        return model

    def has_positive_first(self, dataset: Dataset) -> bool:
        """Return whether the frozen estimator's `classes_[0]` is `dataset`'s positive class."""
        classes, outcomes = list(map(str, self.frozen_estimator.classes_)), dataset.outcomes
        assert outcomes is not None
        keys = normalize_label_values([name.removesuffix(".0") for name in classes])
        has_label_values = set(keys) <= outcomes.positive | outcomes.negative
        if keys in (["0", "1"], ["false", "true"]) and not has_label_values:
            return False
        if len(keys) == 2:
            for is_first, (positive, negative) in enumerate((keys[::-1], keys)):
                if positive in outcomes.positive or negative in outcomes.negative:
                    return bool(is_first)
        raise InputError(
            t"Your frozen model's classes, {', '.join(classes)}, are not the two outcomes of the "
            t"label. Fit it on the label's own values, or on 0 and 1. {self.location}"
        )

    def compute_fingerprint(self) -> str:
        """Hash the parameters, frozen components and referenced source code. An unpicklable
        estimator, such as one with a lambda, gets a random token that never hits the cache.
        """
        model, modules = clone(self.estimator), set[str]()

        class Collector(pickle.Pickler):  # the output is discarded, never unpickled
            def reducer_override(self, value: Any) -> Any:
                if isinstance(value, type | FunctionType):
                    modules.add(str(value.__module__).partition(".")[0])
                return NotImplemented

        try:
            Collector(io.BytesIO()).dump(model)
            module_digests = [
                fingerprint_module(name, is_loaded=self.is_python_argument)
                for name in sorted(modules)
            ]
            options = [get_config()[name] for name in SCORING_OPTIONS]
            return compute_digest(joblib.hash(model, "sha1"), module_digests, options)
        except Exception:  # user objects can raise any type
            return secrets.token_hex()


def get_alias_reset(model: Any, name: str) -> dict[str, Any]:
    """Return the default of LogisticRegression's `C` if `name` is its `alpha`, and vice versa.

    They are one setting, so the one that is already set would override or reject the other.
    """
    prefix, separator, leaf_name = name.rpartition("__")
    alias = {"C": "alpha", "alpha": "C"}.get(leaf_name)
    if not alias or not isinstance(model.get_params().get(prefix, model), LogisticRegression):
        return {}
    return {prefix + separator + alias: getattr(LogisticRegression(), alias)}


def has_class_name(model: Any, name: str) -> bool:
    return type(model).__name__ == name


def unwrap_calibrator(model: Any) -> Any:
    return model.estimator if has_class_name(model, "CalibratedClassifierCV") else model


def encode_class_keys(by_class: dict[Any, Any], dataset: Dataset) -> dict[Any, Any]:
    """Replace the label values in the keys of `by_class` with the training labels 0 and 1."""
    outcomes, keys = dataset.outcomes, normalize_label_values(list(map(str, by_class)))
    assert outcomes is not None
    if not set(keys) <= outcomes.positive | outcomes.negative:
        return by_class
    return {
        int(key in outcomes.positive): item
        for key, item in zip(keys, by_class.values(), strict=True)
    }


def get_excluded_columns(dataset: Dataset, settings: Settings) -> dict[str, str]:
    """Map each column excluded from training to the config key that excludes it."""
    data, names = settings.data, dataset.columns.names
    excluded_columns = {} if not data.features else dict.fromkeys(names, "data.features")
    excluded_columns |= dict.fromkeys(resolve_protected_columns(dataset.columns), "data.protected")
    for key in ("drop", "score", "split", "weight", "count", "label"):
        setting = getattr(data, key) or ()
        for configured_name in [setting] if isinstance(setting, str) else setting:
            excluded_columns |= dict.fromkeys(match_names(configured_name, names), f"data.{key}")
    listed = {
        name
        for configured_name in data.features or ()
        for name in match_names(configured_name, names)
    }
    return {
        name: key
        for name, key in excluded_columns.items()
        if key != "data.features" or name not in listed
    }


def list_column_transformers(model: Any) -> list[Any]:
    return [
        component
        for component in (model, *model.get_params().values())
        if hasattr(component, "transformers")
    ]


def list_named_columns(model: Any) -> list[str]:
    selection = (
        name
        for component in list_column_transformers(model)
        for name in iterate_column_selectors(component)
    )
    return [name for name in selection if isinstance(name, str)]


def iterate_column_selectors(column_transformer: Any, *, kept: bool = True) -> Iterator[Any]:
    """Yield the names, positions and callables that select kept columns, or dropped ones if not
    `kept`.
    """
    for _, step, selection in column_transformer.transformers:
        if (isinstance(step, str) and step == "drop") != kept:
            yield from selection if pd.api.types.is_list_like(selection) else [selection]


def add_passthrough_columns(model: Any, added_columns: Sequence[str]) -> None:
    """Add a transformer for the numeric `added_columns` that `model`'s ColumnTransformer would
    drop. Otherwise every idea that adds a column would measure no effect.
    """
    for component in list_column_transformers(model)[:1]:
        frame = pd.DataFrame(dict.fromkeys(added_columns, (0.0,)))
        selection = {
            name
            for *_, selector in component.transformers
            if callable(selector)
            for name in selector(frame)
        }
        if component.remainder == "drop" and (
            dropped := [name for name in added_columns if name not in selection]
        ):
            steps = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
            component.set_params(transformers=[*component.transformers, ("added", steps, dropped)])
