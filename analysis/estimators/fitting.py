"""Fitting and prediction on one cross-validation fold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
lazy from pyarrow import system_memory_pool
lazy from sklearn import config_context, get_config

from ..arrays import BoolArray, FloatArray, IntArray, Split
from .determinism import configure_deterministic_fit
from .encoding import FeatureEncoder, fit_encoder, is_memory_bound
from .features import FeatureTable, Term
from .fitted_encoding import FittedEncoding, extract_encoding
from .folds import Sample
from .introspection import clone_with_seed, get_min_sparse_cells
from .passthrough import PassthroughEncoder
from .permutation import FeaturePermutations
from .sample_weights import fit_with_weights
from .serialization import SerializedModel, generate_matrices, serialize_predictor

type Response = Literal["score", "rank", "probability", "label"]
# Prediction methods by response, in order of preference. "rank" follows scikit-learn's scorers.
RESPONSE_METHODS: frozendict[Response, tuple[str, ...]] = frozendict(
    {
        "score": ("predict_proba", "decision_function"),
        "rank": ("decision_function", "predict_proba"),
        "probability": ("predict_proba",),
        "label": ("predict",),
    }
)
PREDICT_BATCH_ROWS = 65_536
PREDICT_BATCH_CELLS = 2**22  # 32 MiB
FLOAT32_ESTIMATORS = ("LogisticRegression", "RandomForestClassifier")  # accept it without a copy


class NonFiniteOutputError(ValueError):
    """The estimator's `method` returned NaN or infinity."""

    def __init__(self, method: str) -> None:
        super().__init__(f"{method} gave values that are not finite")
        self.method = method


@dataclass(frozen=True)
class EstimatorSpec:
    """A scikit-learn classifier with its input terms and fitting options."""

    classifier: Any
    terms: tuple[Term, ...]
    raw_names: tuple[Any, ...] | None = None  # DataFrame column name of each term, for raw input
    is_frozen: bool = False
    is_positive_first: bool = False  # whether classes[0] is the positive class
    classes: tuple[Any, ...] | None = None  # of a frozen classifier; its calibrator needs the same
    use_splines: bool = False
    max_rows: int | None = None  # larger training sets are subsampled and reweighted
    max_unique_values: int | None = None  # per numeric column, if the rows are weighted


@dataclass(frozen=True, eq=False)
class FittedEstimator:
    """A fitted classifier that plain data cannot represent. It takes `encoding`'s matrix, or else
    a DataFrame with `raw_names`.
    """

    estimator: Any
    encoding: FittedEncoding | None
    raw_names: tuple[Any, ...] | None
    is_positive_first: bool
    # scikit-learn's global setting during the fit, on which a pipeline's steps may depend
    transform_output: str = field(default_factory=lambda: get_config()["transform_output"])

    def predict_scores(self, table: FeatureTable, terms: Sequence[Term]) -> FloatArray:
        if self.encoding:
            matrices = generate_matrices(self.encoding, table, terms)
        else:
            encoder = PassthroughEncoder(table, terms, self.raw_names or ())
            rows = np.arange(len(table[terms[0][0]]))
            matrices = (
                encoder.build_matrix(rows[batch])
                for batch in split_batches(len(rows), encoder.width)
            )
        model = self.estimator
        with (
            configure_deterministic_fit(type(model)),
            config_context(transform_output=self.transform_output),
        ):
            scores = np.concatenate([compute_response(model, item, "score") for item in matrices])
        return hasattr(model, "predict_proba") - scores if self.is_positive_first else scores


@dataclass(frozen=True)
class FitResult:
    responses: dict[Response, FloatArray]  # for the validation rows, in order
    converged: bool
    permuted_scores: FloatArray | None = None  # shape (permuted columns, sampled rows)
    model: SerializedModel | FittedEstimator | None = None


def fit_fold(
    estimator_spec: EstimatorSpec,
    table: FeatureTable,
    sample: Sample,
    fold: IntArray,
    *,
    seed: int,
    responses: Sequence[Response] = ("score",),
    permutations: FeaturePermutations | None = None,
    return_model: bool = False,
) -> FitResult:
    """Fit on `fold`'s TRAIN rows and predict its VALIDATION rows."""
    train_rows, validation_rows = (
        np.flatnonzero(fold == Split.TRAIN),
        np.flatnonzero(fold == Split.VALIDATION),
    )
    with configure_deterministic_fit(type(estimator_spec.classifier)) as convergence_warnings:
        model = (
            estimator_spec.classifier
            if estimator_spec.is_frozen
            else clone_with_seed(estimator_spec.classifier, seed)
        )
        encoder: FeatureEncoder | PassthroughEncoder
        if estimator_spec.raw_names is None:
            min_sparse_cells = get_min_sparse_cells(model)
            encoder = fit_encoder(
                table,
                estimator_spec.terms,
                train_rows,
                min_sparse_cells=min_sparse_cells,
                use_splines=estimator_spec.use_splines,
            )
        else:
            encoder = PassthroughEncoder(table, estimator_spec.terms, estimator_spec.raw_names)
        if not estimator_spec.is_frozen:
            rows, sample_weight = subsample_rows(sample, train_rows, estimator_spec.max_rows, seed)
            classes = np.array(estimator_spec.classes or (0, 1))
            if not estimator_spec.classes and is_memory_bound(estimator_spec.terms, len(rows)):
                classes = classes.astype(np.int8)  # scikit-learn copies the labels several times
            labels = classes[
                (sample.labels[rows] != estimator_spec.is_positive_first).astype(np.intp)
            ]
            fit_estimator(
                model,
                build_training_matrix(encoder, rows, estimator_spec, sample_weight),
                labels,
                sample_weight,
            )

        def predict_response(matrix: Any, response: Response = "score") -> FloatArray:
            if response == "label" and estimator_spec.classes:
                positive = estimator_spec.classes[0 if estimator_spec.is_positive_first else 1]
                return np.asarray(model.predict(matrix) == positive, float)
            values = compute_response(model, matrix, response)
            return (
                hasattr(model, "predict_proba") - values
                if estimator_spec.is_positive_first
                else values
            )

        outputs = {response: np.empty(len(validation_rows)) for response in responses}
        for batch in split_batches(len(validation_rows), encoder.width):
            matrix = encoder.build_matrix(validation_rows[batch])
            for response, values in outputs.items():
                values[batch] = predict_response(matrix, response)
        permuted_scores = (
            permutations.compute_scores(
                predict_response, encoder, estimator_spec.terms, validation_rows, seed
            )
            if permutations and len(validation_rows)
            else None
        )
        final_model: SerializedModel | FittedEstimator | None = None
        if return_model and isinstance(encoder, FeatureEncoder):
            probe = encoder.build_matrix(
                (validation_rows if len(validation_rows) else train_rows)[:200]
            )
            encoding = extract_encoding(encoder, table, estimator_spec.terms, train_rows)
            if predictor := serialize_predictor(model, probe, predict_response(probe)):
                final_model = SerializedModel(encoding, predictor)
            else:
                final_model = FittedEstimator(model, encoding, None, False)
        elif return_model:
            final_model = FittedEstimator(
                model, None, estimator_spec.raw_names, estimator_spec.is_positive_first
            )
    return FitResult(outputs, not convergence_warnings, permuted_scores, final_model)


def split_batches(row_count: int, width: int) -> list[slice]:
    batch_size = min(PREDICT_BATCH_ROWS, PREDICT_BATCH_CELLS // max(width, 1) + 1)
    return [slice(start, start + batch_size) for start in range(0, row_count, batch_size)]


def subsample_rows(
    sample: Sample, rows: IntArray, max_rows: int | None, seed: int
) -> tuple[IntArray, FloatArray | None]:
    """Return at most `max_rows` of `rows`, with weights that restore the class proportions."""
    sample_weight = None if sample.sample_weight is None else sample.sample_weight[rows]
    if max_rows is None or len(rows) <= max_rows:
        return rows, sample_weight
    labels: BoolArray = sample.labels[rows]
    selected = sample.select_rows(rows).subsample_rows(max_rows, seed)
    class_weight = (np.bincount(labels) / np.bincount(labels[selected]))[
        labels[selected].astype(int)
    ]
    return rows[selected], class_weight if sample_weight is None else class_weight * sample_weight[
        selected
    ]


def build_training_matrix(
    encoder: FeatureEncoder | PassthroughEncoder,
    rows: IntArray,
    estimator_spec: EstimatorSpec,
    sample_weight: FloatArray | None,
) -> Any:
    """Encode `rows`, as float32 if the interaction columns would use too much memory.

    Weighted binning takes a booster longer than fitting, so if `sample_weight` is given, numeric
    columns are first rounded to `max_unique_values` quantiles.
    """
    if isinstance(encoder, PassthroughEncoder):
        return encoder.build_matrix(rows)
    use_float32 = False
    if is_memory_bound(estimator_spec.terms, len(rows)):
        use_float32 = type(estimator_spec.classifier).__name__ in FLOAT32_ESTIMATORS
        system_memory_pool().release_unused()  # trims the heap, which NumPy's temporaries grew
    matrix = encoder.build_matrix(rows, np.float32 if use_float32 else np.float64)
    if estimator_spec.max_unique_values and sample_weight is not None:
        for column in matrix.T[: len(encoder.numeric_columns)]:
            if len(np.unique(column)) > estimator_spec.max_unique_values:
                quantiles = np.quantile(
                    column, np.linspace(0, 1, 2 * estimator_spec.max_unique_values + 1)[1::2]
                )
                column[:] = quantiles[np.searchsorted((quantiles[1:] + quantiles[:-1]) / 2, column)]
    return matrix


def fit_estimator(model: Any, matrix: Any, labels: Any, sample_weight: FloatArray | None) -> None:
    """Fit `model`, normalising `sample_weight` to mean 1 to preserve regularisation strength."""
    if sample_weight is None:
        model.fit(matrix, labels)
    else:
        fit_with_weights(model, matrix, labels, sample_weight / sample_weight.mean())


def compute_response(model: Any, matrix: Any, response: Response) -> FloatArray:
    methods = RESPONSE_METHODS[response]
    method = next((name for name in methods if hasattr(model, name)), methods[0])
    values = np.asarray(getattr(model, method)(matrix), float).reshape(matrix.shape[0], -1)[:, -1]
    if not np.isfinite(values).all():
        raise NonFiniteOutputError(method)
    return values
