"""Construction and validation of the classifier that a model kind names."""

import copy
import importlib
import inspect
import math
import sys
import warnings
from collections.abc import Mapping
from typing import Any

lazy from sklearn.base import clone

from cutline.analysis.estimators.introspection import has_method_after_fit
from cutline.config import Settings
from cutline.config.model import AUTO, ESTIMATOR_PATHS
from cutline.errors import CutlineError, InputError, suggest_name
from cutline.localization import get_text

from .custom_model import CustomModel
from .fingerprints import fingerprint_module

DEFAULT_PARAMS = frozendict(logistic=frozendict(max_iter=1000))
# TOML has no None, and JSON no infinity.
SPECIAL_VALUES = frozendict({"None": None, "Infinity": math.inf})


def attach_custom_model(settings: Settings, model: Any) -> Settings:
    """Return `settings` with a deep copy of `model`, isolated from later mutation."""
    validate_estimator(model, get_text(t"(model= in cutline.analyze)"))
    if not is_classifier(model) or isinstance(model, type):
        raise InputError(
            t"model= must be a scikit-learn classifier or Pipeline, and not {model!r:.60}. "
            t"It needs fit, get_params, set_params, and predict_proba or decision_function."
        )
    if settings.experiment:
        raise InputError(
            t"A classifier predicts the outcome and not the effect, so model= has no use with "
            t"[experiment]. Leave it out, or name your own model's uplift scores in data.score."
        )
    if settings.data.score and not settings.internal_ablation:
        raise InputError(t"model= conflicts with the precomputed scores of data.score. Remove one.")
    return settings.model_copy(
        update={"model": settings.model.with_estimator(copy.deepcopy(model))}
    )


def load_custom_model(kind: str, settings: Settings, key: str) -> CustomModel | None:
    """Return the custom model if `kind` names an estimator instance or factory, else None."""
    if kind in (AUTO, *ESTIMATOR_PATHS) or kind.startswith("sklearn."):
        return None
    if ":" not in kind:
        return CustomModel(settings.model.estimator, True, get_text(t"(model= in cutline.analyze)"))
    location = get_text(t"({key} in {settings.source})")
    if isinstance(target := import_model_object(kind, settings, location), type):
        return None
    if is_factory(target):
        try:
            target = target()
        except Exception as error:
            raise InputError(
                t'"{kind}" failed: {type(error).__name__}: {error}. {location}'
            ) from None
    validate_estimator(target, location)
    if not is_classifier(target) or isinstance(target, type):
        raise create_classifier_error(kind, location)
    return CustomModel(target, False, location)


def is_factory(value: Any) -> bool:
    """Return whether `value` is a non-stdlib function without required parameters."""
    function = inspect.unwrap(value) if callable(value) else None
    if not inspect.isfunction(function):
        return False
    params = inspect.signature(function).parameters.values()
    standard = function.__module__.partition(".")[0] in sys.stdlib_module_names
    return not standard and all(param.default is not param.empty for param in params)


def is_model_frozen(settings: Settings) -> bool:
    custom_model = load_custom_model(settings.estimator_kind, settings, "model.kind")
    return bool(custom_model and custom_model.is_frozen)


def fingerprint_model_kind(kind: str, settings: Settings) -> str:
    """Return a fingerprint of the code of `kind`, which may be a module beside the config."""
    if ":" not in ESTIMATOR_PATHS.get(kind, kind):
        return kind
    module, name = resolve_import_path(kind, settings)
    return f"{module}:{name}{fingerprint_module(module)}"


def resolve_import_path(kind: str, settings: Settings) -> tuple[str, str]:
    """Return the module and attribute names of `kind`, adding the config directory to sys.path."""
    module, _, name = ESTIMATOR_PATHS.get(kind, kind).partition(":")
    if not module.startswith("sklearn."):
        # Appended, so that a local file cannot shadow an installed package.
        if (directory := str(settings.directory.resolve())) not in sys.path:
            sys.path.append(directory)
        importlib.invalidate_caches()
    return module, name


def create_classifier(
    kind: str, params: Mapping[str, Any], settings: Settings, *, kind_key: str, params_key: str
) -> Any:
    kind_location, location = (
        get_text(t"({key} in {settings.source})") for key in (kind_key, params_key)
    )
    classifier_class = import_model_object(kind, settings, kind_location)
    if not (isinstance(classifier_class, type) and is_estimator(classifier_class)):
        raise create_classifier_error(kind, kind_location)
    signature = inspect.signature(classifier_class).parameters
    arguments = {
        **DEFAULT_PARAMS.get(kind, {}),
        **{name: decode_param_value(params[name]) for name in params},
    }
    if (
        classifier_class.__name__.startswith("LogisticRegression")
        and {"C", "alpha"} <= signature.keys()
    ):
        arguments = convert_c_to_alpha(arguments, location)
    if not any(param.kind is param.VAR_KEYWORD for param in signature.values()):
        for name in arguments.keys() - signature:
            raise InputError(
                t'{classifier_class.__name__} has no parameter "{name}". '
                t"{suggest_name(name, signature)} {location}"
            )
    try:
        with warnings.catch_warnings(action="ignore"):
            classifier = classifier_class(**arguments)
            if hasattr(classifier, "_parameter_constraints"):
                classifier._validate_params()  # otherwise validated only by fit
    except (TypeError, ValueError) as error:
        raise InputError(t"{str(error).rstrip('.')}. {location}") from None
    tags = classifier.__sklearn_tags__() if hasattr(classifier, "__sklearn_tags__") else None
    if tags and tags.estimator_type not in (None, "classifier"):
        raise create_classifier_error(kind, kind_location)
    validate_estimator(classifier, kind_location)
    return classifier


def validate_estimator(model: Any, location: str) -> None:
    """Raise `InputError` if the estimator instance `model` gives no scores or cannot be cloned."""
    if isinstance(model, type) or not is_estimator(model):
        return
    name = type(model).__name__
    if not is_classifier(model):
        raise InputError(
            t"{name} has neither predict_proba nor decision_function, so it gives no score to set "
            t"a threshold on. Expected a scikit-learn classifier with one of them. {location}"
        )
    try:
        clone(model)
    except (RuntimeError, TypeError, AttributeError) as error:
        raise InputError(
            t"{name} is refitted on each fold, but sklearn.base.clone fails on it: "
            t"{str(error).rstrip('.')}. Make its constructor store each parameter unchanged, or "
            t"fit it on other rows and pass FrozenEstimator(fitted). {location}"
        ) from None


def import_model_object(kind: str, settings: Settings, location: str) -> Any:
    module_name, name = resolve_import_path(kind, settings)
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise InputError(
            t'Cannot import "{module_name}": {error}. It must be installed, '
            t"or be an importable module in the config's directory. {location}"
        ) from None
    target = getattr(module, name, None)
    if target is None:
        candidates = [
            attribute
            for attribute, value in vars(module).items()
            if is_classifier(value) or is_factory(value)
        ]
        raise InputError(
            t'{module_name} has no "{name}". {suggest_name(name, candidates)} {location}'
        )
    return target


def is_estimator(value: Any) -> bool:
    return all(hasattr(value, method) for method in ("fit", "get_params", "set_params"))


def is_classifier(value: Any) -> bool:
    return is_estimator(value) and any(
        has_method_after_fit(value, name) for name in ("predict_proba", "decision_function")
    )


def create_classifier_error(kind: str, location: str) -> InputError:
    return InputError(
        t'"{kind}" is not a scikit-learn classifier. Name an estimator, a function that takes no '
        t"argument and returns one, or a class. It needs fit, get_params, set_params, and "
        t"predict_proba or decision_function. {location}"
    )


def decode_param_value(value: Any) -> Any:
    if isinstance(value, dict):  # TOML keys are strings, as in class_weight = { 0 = 1, 1 = 5 }
        return {
            int(key) if key.isdecimal() else key: decode_param_value(item)
            for key, item in value.items()
        }
    return SPECIAL_VALUES.get(value, value) if isinstance(value, str) else value


def convert_c_to_alpha(params: dict[str, Any], location: str) -> dict[str, Any]:
    """Replace LogisticRegression's deprecated `C` in `params` with `alpha = 1 / C`."""
    if "C" not in params:
        return params
    if "alpha" in params:
        raise InputError(t"C and alpha are one setting, alpha = 1 / C. Keep one. {location}")
    inverse_strength = params.pop("C")
    if not isinstance(inverse_strength, int | float) or inverse_strength <= 0:
        raise InputError(t"C must be a number above 0, not {inverse_strength!r}. {location}")
    return {**params, "alpha": 1 / inverse_strength}


def create_fit_error(error: Exception, subject: str, location: str) -> CutlineError:
    """Convert `error` from a fit. A ValueError becomes an InputError: params and data conflict."""
    error_class = InputError if isinstance(error, ValueError) else CutlineError
    first, *rest = str(error).splitlines()
    # The last line holds a search's underlying error, or LightGBM's invalid columns.
    cause = " ".join([first, *(line for line in rest[-1:] if len(line) < 200)])
    return error_class(
        get_text(t"{subject} could not be fitted: {cause.rstrip('.')}. ({location})")
    )
