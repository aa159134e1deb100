"""Storage of a user's fitted scikit-learn estimator with skops, without pickle."""

import io
import json
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from skops.io import dumps, get_untrusted_types, loads

from cutline.analysis.arrays import FloatArray
from cutline.analysis.estimators.features import FeatureTable, Term
from cutline.analysis.estimators.fitting import FittedEstimator

# Loading trusts these besides skops's defaults. None of them reads files or evaluates text.
TRUSTED_TYPE_PATTERN = re.compile(
    r"sklearn\.(_loss|calibration|compose|ensemble|feature_selection|frozen|isotonic|metrics"
    r"|model_selection|neural_network|pipeline|preprocessing|tree)\.[\w.]+"
    r"|sklearn\.utils\.(_bunch\.Bunch|validation\.check_array)|functools\.partial"
    r"|numpy\.(dtype|dtypes\.\w+|number)|scipy\.interpolate\._bsplines\.BSpline"
)
# Modules and attributes of estimators that keep training rows, or a value for each.
ROW_STORAGE_PATTERN = re.compile(
    r'"sklearn\.(cluster|gaussian_process|kernel_\w+|manifold|neighbors|semi_supervised)[."]'
    r'|"(support_vectors_|_fit_X|X_fit_|oob_decision_function_)"'
)


@dataclass(frozen=True, eq=False)
class StoredEstimator:
    """A `FittedEstimator` whose scikit-learn object is loaded from `content` on first use."""

    wrapper: FittedEstimator  # with estimator=None
    content: NDArray[np.uint8]
    sklearn_version: str

    @cached_property
    def fitted(self) -> FittedEstimator:
        content = self.content.tobytes()
        trusted = list(filter(TRUSTED_TYPE_PATTERN.fullmatch, get_untrusted_types(data=content)))
        return replace(self.wrapper, estimator=loads(content, trusted=trusted))

    def predict_scores(self, table: FeatureTable, terms: Sequence[Term]) -> FloatArray:
        return self.fitted.predict_scores(table, terms)


def has_only_sklearn_classes(estimator: Any) -> bool:
    """Return whether `estimator` and its components are scikit-learn's own. No other can be stored,
    and its fitted state may not survive the transfer from a worker.
    """
    components = (estimator, *estimator.get_params().values())
    return all(
        type(component).__module__.startswith("sklearn.")
        for component in components
        if hasattr(component, "get_params")
    )


def store_estimator(fitted: FittedEstimator) -> StoredEstimator | None:
    """Return `fitted` in storable form, or None if it holds training rows or untrusted types."""
    try:
        with zipfile.ZipFile(io.BytesIO(dumps(fitted.estimator))) as archive:
            if ROW_STORAGE_PATTERN.search(archive.read("schema.json").decode()):
                return None
            content = np.frombuffer(renumber_archive(archive), np.uint8)
        stored = StoredEstimator(replace(fitted, estimator=None), content, version("scikit-learn"))
        return stored if stored.fitted else None
    except Exception:  # skops raises many types for objects that it cannot save or load
        return None


def renumber_archive(archive: zipfile.ZipFile) -> bytes:
    """Replace the memory addresses and random names in a skops archive with serial numbers, so
    that equal models have equal digests. Objects are stored unshared, since sharing varies too.
    """
    output, serial_numbers = io.BytesIO(), count(1)
    with zipfile.ZipFile(output, "w") as renumbered:

        def renumber_node(node: dict[str, object]) -> dict[str, object]:
            if "__loader__" in node:
                node["__id__"] = number = next(serial_numbers)
                if isinstance(source := node.get("file"), str):
                    node["file"] = name = f"{number}.{source.rpartition('.')[2]}"
                    renumbered.writestr(zipfile.ZipInfo(name), archive.read(source))
            return node

        schema = json.loads(archive.read("schema.json"), object_hook=renumber_node)
        renumbered.writestr(zipfile.ZipInfo("schema.json"), json.dumps(schema))
    return output.getvalue()
