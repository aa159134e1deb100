"""Delivery of sample weights to arbitrarily nested scikit-learn estimators."""

from typing import Any

lazy from sklearn import config_context, get_config
lazy from sklearn.base import clone, is_classifier
lazy from sklearn.ensemble import StackingClassifier, VotingClassifier
lazy from sklearn.metrics import check_scoring
lazy from sklearn.utils.metadata_routing import get_routing_for_object
lazy from sklearn.utils.validation import has_fit_parameter

from ..arrays import FloatArray
from .introspection import iterate_components


def fit_with_weights(model: Any, matrix: Any, labels: Any, sample_weight: FloatArray) -> None:
    """Fit `model` with `sample_weight`, or without it if `model` cannot use weights.

    Weights are passed by keyword where that reaches the classifier, since some estimators reject
    metadata routing. They are routed if no keyword does, or if the user has requested it.
    """
    keyword = get_weight_keyword(model)
    is_requested = get_config()["enable_metadata_routing"] and routes_weights(model)
    is_routed = (is_requested or not keyword) and request_weights(model)
    keyword = "sample_weight" if is_routed else keyword
    with config_context(enable_metadata_routing=is_routed):
        model.fit(matrix, labels, **({keyword: sample_weight} if keyword else {}))


def accepts_weights(model: Any) -> bool:
    return bool(get_weight_keyword(model)) or request_weights(clone(model))


def get_weight_keyword(model: Any) -> str | None:
    """Return the `fit` keyword that weights `model`'s classifiers without routing, or None."""
    if steps := getattr(model, "steps", None):
        name, final_step = steps[-1]
        keyword = None if has_resampler(model) else get_weight_keyword(final_step)
        return keyword and f"{name}__{keyword}"
    if hasattr(model, "refit") and hasattr(model, "error_score"):  # a search forwards keywords
        return get_weight_keyword(model.estimator)
    if isinstance(model, VotingClassifier | StackingClassifier):
        members = [*dict(model.estimators).values(), getattr(model, "final_estimator", None)]
        members = [member for member in members if hasattr(member, "fit")]
        is_supported = all(get_weight_keyword(member) == "sample_weight" for member in members)
    else:
        wraps_pipeline = hasattr(getattr(model, "estimator", None), "steps")
        is_supported = has_fit_parameter(model, "sample_weight") and not wraps_pipeline
    return "sample_weight" if is_supported else None


def has_resampler(model: Any) -> bool:
    """Return whether `model` resamples, which misaligns the rows and their weights."""
    return any(hasattr(component, "fit_resample") for component in iterate_components(model))


def routes_weights(model: Any) -> bool:
    """Return whether metadata routing delivers `sample_weight` to any part of `model`."""
    try:
        return bool(get_routing_for_object(model).consumes("fit", ["sample_weight"]))
    except NotImplementedError:  # as AdaBoostClassifier raises
        return False


def request_weights(model: Any) -> bool:
    """Request weights for `model`'s classifiers and scorers, keeping the requests that the user
    has set. Return whether routing then delivers them to a classifier.
    """
    if has_resampler(model):
        return False
    has_consumer = False
    with config_context(enable_metadata_routing=True):
        for component in iterate_components(model):
            if not (
                hasattr(component, "set_fit_request")
                and has_fit_parameter(component, "sample_weight")
            ):
                continue
            has_consumer |= is_classifier(component)
            if component._get_metadata_request().fit.requests.get("sample_weight") is None:
                component.set_fit_request(sample_weight=is_classifier(component))
        if not (has_consumer and routes_weights(model)):
            return False
        for component in iterate_components(model):
            if isinstance(scoring := getattr(component, "scoring", None), str):
                scorer = check_scoring(scoring=scoring)
                component.scoring = scorer.set_score_request(sample_weight=True)
            elif hasattr(component, "set_score_request") and is_classifier(component):
                component.set_score_request(sample_weight=True)
    return True
