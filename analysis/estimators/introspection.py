"""Seeding and inspection of arbitrarily nested scikit-learn estimators."""

from collections.abc import Iterator
from typing import Any

lazy from sklearn.base import clone
lazy from sklearn.frozen import FrozenEstimator

from .encoding import MAX_DENSE_CELLS


def iterate_components(value: Any) -> Iterator[Any]:
    """Yield every estimator and splitter in `value`, except the contents of frozen estimators.

    Unlike `get_params(deep=True)`, this reaches the estimators in a search's parameter grid.
    """
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iterate_components(item)
    elif isinstance(value, type | FrozenEstimator):
        return
    elif hasattr(value, "get_params"):
        yield value
        yield from iterate_components(value.get_params(deep=False))
    elif hasattr(value, "get_n_splits"):
        yield value


def clone_with_seed(classifier: Any, seed: int) -> Any:
    """Return an unfitted, single-threaded clone with each unset `random_state` set to `seed`."""
    model = clone(classifier)
    for component in iterate_components(model):
        if not hasattr(component, "get_params"):  # a splitter, which `clone` has copied
            if getattr(component, "random_state", seed) is None:
                component.random_state = seed
            continue
        params = component.get_params(deep=False)
        if params.get("random_state", seed) is None:
            component.set_params(random_state=seed)
        if "n_jobs" in params:  # a parallel forest sums its trees in arbitrary order
            component.set_params(n_jobs=1)
        if type(component).__name__ == "LGBMClassifier":  # logs every fit by default
            component.set_params(verbose=-1)
    return model


def has_method_after_fit(model: Any, name: str) -> bool:
    """Return whether `model` has the method `name` once it is fitted.

    A StackingClassifier hides its methods until `fit` creates its default final estimator.
    """
    return hasattr(model, name) or (
        hasattr(type(model), name)
        and any(
            getattr(component, "final_estimator", True) is None
            for component in iterate_components(model)
        )
    )


def get_min_sparse_cells(model: Any) -> int | None:
    """Return the cell count from which `model` gets a sparse matrix, or None for always dense.

    Sparse input is faster for L-BFGS but slower for trees, so other classifiers get it only to save
    memory.
    """
    if not (hasattr(model, "__sklearn_tags__") and model.__sklearn_tags__().input_tags.sparse):
        return None
    is_lbfgs = type(model).__name__ == "LogisticRegression" and model.solver in ("lbfgs", "auto")
    return 500_000 if is_lbfgs else MAX_DENSE_CELLS // 2
