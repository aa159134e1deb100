"""Construction of the model that scores inference data, from the training table."""

from dataclasses import replace

from cutline.analysis.arrays import FloatArray, IntArray
from cutline.config import Settings
from cutline.io.dataset import Dataset
from cutline.io.inference_data import summarize_training_data
from cutline.io.training_schema import summarize_column

from .arms import train_arm_models
from .classification import TrainingJob
from .final_model import FinalEstimator, FinalModel
from .model_builder import ModelBuilder
from .model_spec import ModelSpec
from .resources import Resources
from .uplift import UPLIFT_MODEL_KIND, restore_uplift_model


def create_final_model(
    settings: Settings, dataset: Dataset, estimator: FinalEstimator
) -> FinalModel:
    """Return `estimator`, which was trained on `dataset`, with its terms and input schema."""
    builder, raw_table = ModelBuilder(settings, dataset), None
    if settings.experiment:
        spec = ModelSpec(UPLIFT_MODEL_KIND, {}, tuple(dataset.features.columns))
    else:
        spec = builder.get_base_spec(settings.model.base)
        raw_table = builder.get_raw_table(spec.kind)
    is_read = dataset.features.columns.isin(set(spec.features) - spec.sources.keys())
    dataset = replace(dataset, features=dataset.features.loc[:, is_read])
    raw_columns = [name for name in spec.features if raw_table and name not in spec.sources]
    return FinalModel(
        schema=summarize_training_data(dataset, spec.derived, raw_columns),
        terms=(*((name,) for name in spec.columns), *spec.products),
        derived=dict(spec.derived),
        computed_columns={
            name: summarize_column(builder.table[spec.sources[name]])
            for name in spec.features
            if name in spec.sources
        },
        estimator=estimator,
        raw_schema=raw_table.summarize_columns(spec) if raw_table else None,
    )


def restore_model(
    settings: Settings, dataset: Dataset, splits: IntArray, resources: Resources
) -> FinalModel:
    """Return the model of the TRAIN rows, from the cache or by training."""
    estimator: FinalEstimator
    if settings.experiment and settings.actions:
        arm_models = train_arm_models(settings, dataset, splits, resources)[0].estimator
        assert arm_models is not None
        estimator = arm_models
    elif settings.experiment:
        estimator = restore_uplift_model(settings, dataset, splits, resources)
    else:
        job = TrainingJob(ModelBuilder(settings, dataset), splits, resources)
        estimator = job.load_model() or job.fit_model()
    return create_final_model(settings, dataset, estimator)


def predict_scores(
    settings: Settings,
    dataset: Dataset,
    splits: IntArray,
    inference_data: Dataset,
    resources: Resources,
) -> FloatArray:
    """Score `inference_data` with the model of the TRAIN rows of `dataset`."""
    return restore_model(settings, dataset, splits, resources).predict_scores(inference_data)
