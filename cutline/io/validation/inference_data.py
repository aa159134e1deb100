"""Validation of inference data against a policy's score scale and training data."""

import pandas as pd

from cutline.errors import InputError
from cutline.io.dataset import Dataset
from cutline.io.training_schema import TrainingSchema
from cutline.localization import get_text

MIN_ROW_COUNT = 20  # with fewer, a column can be empty or all new by chance


def validate_inference_data(
    inference_data: Dataset, schema: TrainingSchema | None, *, probabilities: bool
) -> None:
    """Reject scores outside [0, 1] if `probabilities`, and features that are empty or share no
    category with `schema`.
    """
    for name, scores in inference_data.scores.items():
        if probabilities and (is_out_of_range := (scores < 0) | (scores > 1)).any():
            raise InputError(
                t'{inference_data.locate_row(int(is_out_of_range.argmax()))}: "{name}" is outside '
                t"0 to 1, the scale that the decision was made on. Rescale the scores."
            )
    if schema is None or inference_data.row_count < MIN_ROW_COUNT:
        return
    for feature, column in inference_data.features.items():
        training_column = schema.features[str(feature)]
        if column.isna().all() and training_column.missing_share < 0.5:
            problem = get_text(t"is blank in every row")
        elif (
            isinstance(column.dtype, pd.CategoricalDtype)
            and column.notna().any()
            and len(training_column.categories) <= schema.row_count / MIN_ROW_COUNT
            and not column.isin(training_column.categories).any()
        ):
            problem = get_text(t"holds none of the categories that the model learned")
        else:
            continue
        raise InputError(
            t'"{feature}" in {inference_data.name} {problem}, so the scores would be wrong. '
            t"Correct the column, or list it in data.drop and build again."
        )
