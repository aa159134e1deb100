"""Conversion between plain-data models and named arrays, for the cache and for model.npz.

The entry "structure" is JSON. Its class and field names are part of the stored format.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cutline.analysis.estimators.blending import SerializedBlend
from cutline.analysis.estimators.fitted_encoding import (
    FittedEncoding,
    NumericFeature,
    OneHotFeature,
)
from cutline.analysis.estimators.fitting import FittedEstimator
from cutline.analysis.estimators.serialization import (
    LinearModel,
    SerializedModel,
    Tree,
    TreeEnsemble,
)
from cutline.analysis.uplift.arms import SerializedArms
from cutline.analysis.uplift.blending import UpliftBlend
from cutline.analysis.uplift.learners import SerializedUplift, UpliftLearners
from cutline.io.training_schema import ColumnSchema, TrainingSchema

from .final_model import FinalModel
from .raw_schema import RawSchema
from .score_cache import Arrays
from .stored_estimator import StoredEstimator

EMBEDDED_PREFIX = "model."
STORED_CLASSES = frozendict(
    (stored_class.__name__, stored_class)
    for stored_class in (
        *(FinalModel, TrainingSchema, ColumnSchema, FittedEncoding, NumericFeature, OneHotFeature),
        *(SerializedBlend, SerializedModel, LinearModel, TreeEnsemble, Tree),
        *(SerializedArms, SerializedUplift, UpliftLearners, UpliftBlend),
        *(StoredEstimator, FittedEstimator, RawSchema),
    )
)


class UnstorableModelError(TypeError):
    """A model contains a value that the format cannot represent."""


def encode_model(model: object) -> Arrays:
    """Return `model` as "structure" and one concatenated array per dtype."""
    chunks: dict[str, list[NDArray[Any]]] = defaultdict(list)
    sizes: dict[str, int] = defaultdict(int)

    def encode_value(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            chunks[dtype := value.dtype.name].append(value.ravel())
            sizes[dtype] += value.size
            return {"array": dtype, "offset": sizes[dtype] - value.size, "shape": value.shape}
        if STORED_CLASSES.get(type(value).__name__) is type(value):
            items = {item.name: encode_value(getattr(value, item.name)) for item in fields(value)}
            return {"class": type(value).__name__, "fields": items}
        if isinstance(value, Mapping):
            return {"mapping": {key: encode_value(item) for key, item in value.items()}}
        if isinstance(value, pd.DataFrame):
            object_columns = [name for name in value if value[name].dtype == object]
            return {"frame": encode_value(encode_frame(value)), "object_columns": object_columns}
        if isinstance(value, list | tuple):
            return list(map(encode_value, value))
        if value is None or isinstance(value, str | int | float):
            return value
        raise UnstorableModelError(type(value).__name__)

    structure = np.frombuffer(json.dumps(encode_value(model)).encode(), np.uint8)
    return {"structure": structure} | {dtype: np.concatenate(chunks[dtype]) for dtype in chunks}


def encode_frame(frame: pd.DataFrame) -> NDArray[np.uint8]:
    """Return `frame` as an Arrow stream, if that preserves its dtypes."""
    try:
        content = np.frombuffer(pa.ipc.serialize_pandas(frame, preserve_index=False), np.uint8)
        object_columns = [name for name in frame if frame[name].dtype == object]
        if decode_frame(content, object_columns).equals(frame):
            return content
    except pa.ArrowException:
        pass
    raise UnstorableModelError("DataFrame")


def decode_frame(content: NDArray[np.uint8], object_columns: list[Any]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.ipc.deserialize_pandas(content.tobytes())
    return frame.astype(dict.fromkeys(object_columns, object))


def embed_model(model: object) -> Arrays:
    """Return the entries that add `model` to a cache entry, or none if it cannot be stored."""
    try:
        arrays = encode_model(model) if model else {}
    except UnstorableModelError:
        return {}
    return {EMBEDDED_PREFIX + name: array for name, array in arrays.items()}


def extract_model(arrays: Arrays) -> Any:
    """Return the model that `embed_model` added to `arrays`, or None."""
    names = [name for name in arrays if name.startswith(EMBEDDED_PREFIX)]
    embedded = {name.removeprefix(EMBEDDED_PREFIX): arrays[name] for name in names}
    return decode_model(embedded) if embedded else None


def decode_model(arrays: Arrays) -> Any:
    """Invert `encode_model`. Only STORED_CLASSES are instantiated."""

    def decode_value(value: Any) -> Any:
        match value:
            case {"array": dtype, "offset": offset, "shape": shape}:
                return arrays[dtype][offset : offset + int(np.prod(shape))].reshape(shape)
            case {"class": name, "fields": items}:
                return STORED_CLASSES[name](**{key: decode_value(items[key]) for key in items})
            case {"mapping": items}:
                return {key: decode_value(item) for key, item in items.items()}
            case {"frame": content, "object_columns": object_columns}:
                return decode_frame(decode_value(content), object_columns)
            case list():
                return tuple(map(decode_value, value))
        return value

    return decode_value(json.loads(arrays["structure"].tobytes()))
