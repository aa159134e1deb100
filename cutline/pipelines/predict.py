"""Scoring of a table by the shipped model, fitted on all labelled rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cutline.analysis.arrays import Split
from cutline.config import Settings
from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.io.inference_data import load_inference_data
from cutline.io.load import load_dataset
from cutline.io.readers.formats import TableSource
from cutline.io.table.history_formats import detect_date_order, detect_decimal_mark
from cutline.io.validation.inference_data import validate_inference_data
from cutline.training.model_builder import ModelBuilder
from cutline.training.prediction import restore_model
from cutline.training.resources import Resources

from .ablation.pipeline import run_ablation
from .ablation.variants import create_variants
from .build.scoring import prepare_inputs


@dataclass(frozen=True)
class PredictionResult:
    frame: pd.DataFrame  # the id and the score, in the table's order
    idea_ids: list[str]  # the ablation ideas that the model includes
    training_row_count: int


def predict_table(
    settings: Settings, table: TableSource, id_name: str | None, resources: Resources
) -> PredictionResult:
    """Score every row of `table` with `ablation.ship` or, without a study, with [model]."""
    validate_trainable(settings)
    dataset, idea_ids = load_dataset(settings), list[str]()
    if settings.internal_ablation:
        settings, idea_ids = select_shipped_model(settings, dataset, resources)
    settings = override_data(settings, score=(), current=None, direction=None)
    splits = np.full(dataset.row_count, Split.TRAIN, np.int8)
    model = restore_model(settings, dataset, splits, resources)
    history = dataset.columns.table
    # Each row gets one score, so no row is dropped or expanded.
    inference_settings = override_data(
        settings, id=id_name or settings.data.id, duplicates="keep", weight=None, count=None
    ).with_history_formats(detect_date_order(history), detect_decimal_mark(history))
    cases = load_inference_data(inference_settings, table, dataset, schema=model.schema)
    if id_name:
        cases.columns.table.resolve_column(id_name, "--id")
    validate_inference_data(cases, model.schema, probabilities=False)
    ids = pd.Series(range(1, cases.row_count + 1), name="row") if cases.ids is None else cases.ids
    score_name = "uplift" if settings.experiment else dataset.label_column
    frame = pd.concat([ids, pd.Series(model.predict_scores(cases), name=score_name)], axis=1)
    return PredictionResult(frame, idea_ids, dataset.row_count)


def validate_trainable(settings: Settings) -> None:
    if settings.ablation and settings.ablation.runs and not settings.prices:
        raise InputError(
            t"predict has no model to fit: the models of ablation.runs in {settings.source} were "
            t"trained elsewhere."
        )
    if settings.data.score and not settings.internal_ablation:
        raise InputError(
            t"predict has no model to fit: data.score in {settings.source} gives the scores. "
            t"Remove that key to train a model, or use rank."
        )


def select_shipped_model(
    settings: Settings, dataset: Dataset, resources: Resources
) -> tuple[Settings, list[str]]:
    """Run the study as a build does. Return `settings` with model.base set to `ablation.ship`, and
    the ids of its ideas."""
    ablation = settings.ablation
    assert ablation is not None
    inputs = prepare_inputs(settings, dataset) if settings.prices else None
    splits, pricing = (inputs.splits, inputs.pricing) if inputs else (None, None)
    ship = run_ablation(settings, dataset, splits, pricing, resources)[0].ship
    variants = create_variants(ablation, ModelBuilder(settings, dataset))  # expands drop = "each"
    name = ship.idea or ship.base  # an idea's id resolves to its base plus that idea
    updates = {
        "ideas": tuple(variant.idea for variant in variants),
        "bases": {name: (), **ablation.bases},
    }
    model = settings.model.model_copy(update={"base": name})
    shipped = {"ablation": ablation.model_copy(update=updates), "model": model}
    return settings.model_copy(update=shipped), ship.ideas


def override_data(settings: Settings, **values: object) -> Settings:
    return settings.model_copy(update={"data": settings.data.model_copy(update=values)})
