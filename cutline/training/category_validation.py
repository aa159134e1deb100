"""Validation of category types against a frozen model's fitted encoders."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cutline.errors import InputError

from .custom_model import CustomModel, has_class_name, list_column_transformers


def iterate_fitted_categories(model: Any, column: Any) -> Iterator[list[Any]]:
    """Yield the categories of each encoder in `model` that receives `column` untransformed."""
    for transformer in list_column_transformers(model)[:1]:
        for _, step, selection in getattr(transformer, "transformers_", ()):
            steps = [item for _, item in getattr(step, "steps", [("", step)])]
            encoder = next(
                (item for item in steps if not has_class_name(item, "SimpleImputer")), None
            )
            fitted_categories = getattr(encoder, "categories_", ())
            if pd.api.types.is_list_like(selection) and len(selection) == len(fitted_categories):
                yield from (
                    item.tolist()
                    for name, item in zip(selection, fitted_categories, strict=True)
                    if name == column
                )


def validate_category_types(
    custom_model: CustomModel, column: Any, values: Any, table_name: str
) -> None:
    """Raise if `values` match no fitted category because of their type, such as "007" for 7. An
    encoder may silently ignore unknown categories.
    """
    for fitted_categories in iterate_fitted_categories(custom_model.frozen_estimator, column):
        input_categories = pd.Series(values).dropna().unique().tolist()
        if (
            not input_categories
            or pd.isna(fitted_categories[0])
            or not set(input_categories).isdisjoint(fitted_categories)
        ):
            continue
        if isinstance(input_categories[0], str) != isinstance(fitted_categories[0], str):
            raise InputError(
                t'Your frozen model was fitted on "{column}" values such as '
                t"{fitted_categories[0]!r}, but {table_name} has values such as "
                t"{input_categories[0]!r}. Pass a DataFrame with the types that it was fitted on, "
                t"or pass the model unfrozen. {custom_model.location}"
            )
