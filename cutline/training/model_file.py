"""model.npz: the final model, stored beside decision.json, which records its digest."""

import hashlib
import io
from importlib.metadata import version
from pathlib import Path

import numpy as np

from cutline.errors import InputError

from .final_model import FinalModel
from .model_codec import UnstorableModelError, decode_model, encode_model
from .stored_estimator import StoredEstimator


class UnavailableModelError(InputError):
    """model.npz cannot be used, so scoring requires the config and the training table."""


def serialize_final_model(model: FinalModel) -> bytes | None:
    """Return the content of model.npz, or None if it would need pickle or training rows."""
    if model.schema.requires_history:
        return None
    try:
        np.savez(content := io.BytesIO(), allow_pickle=False, **encode_model(model))
    except UnstorableModelError:
        return None
    return content.getvalue()


def load_final_model(file: Path, sha256: str) -> FinalModel:
    """Return the model in `file`, whose digest must be `sha256`."""
    if not file.is_file() or hashlib.sha256(content := file.read_bytes()).hexdigest() != sha256:
        raise UnavailableModelError(
            t"{file} is missing or belongs to another build. Copy it together with the decision"
        )
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        model: FinalModel = decode_model(dict(archive))
    if isinstance(model.estimator, StoredEstimator) and (
        (saved := model.estimator.sklearn_version) != (installed := version("scikit-learn"))
    ):
        raise UnavailableModelError(
            t"{file} holds an estimator of scikit-learn {saved}, but {installed} is installed. "
            t"Install scikit-learn=={saved}"
        )
    return model
