"""Covariate balance checks that reject an experiment with non-random assignment."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cutline.analysis.data.cases import Cases
from cutline.analysis.estimators.target_leakage import measure_column_signal, sample_rows_by_class
from cutline.analysis.uplift.balance import (
    has_outcome_dependent_values,
    measure_group_imbalance,
    measure_imbalance,
)
from cutline.analysis.utility.prices import Prices
from cutline.errors import InputError, format_quoted_list
from cutline.io.dataset import Dataset
from cutline.io.errors import ArmImbalanceError, ColumnError
from cutline.io.parsers.categories import FALSE_VALUES, CategoryColumn
from cutline.io.parsers.dates import to_numeric_array
from cutline.io.readers.header import UNNAMED_PREFIX
from cutline.io.roles.arms import is_treatment_column
from cutline.io.roles.features import find_exclusion_reason, read_feature_values
from cutline.localization import get_text
from cutline.schemas import Check


def check_randomization(dataset: Dataset, non_covariates: Collection[str]) -> list[Check]:
    """Test the balance of every pre-treatment column, used or not, and report the best predictor of
    the arm.

    `non_covariates` are the identifiers and the columns with a role, such as the label.
    """
    assert dataset.treated is not None
    table = dataset.columns.table
    covariates: dict[Any, Any] = {
        **dataset.protected,
        **dataset.segments,
        **dict(dataset.features.items()),
        **dataset.scores,
    }
    if dataset.timestamps is not None:
        time_column = table.resolve_column(table.settings.data.time or "", "data.time")
        covariates = {time_column: dataset.timestamps, **covariates}
    covariates |= read_unused_covariates(dataset, {*covariates, *non_covariates})
    is_sampled = dataset.sample_weight is not None or table.settings.data.base_rate is not None
    if not (is_sampled or table.settings.data.features):
        validate_no_post_treatment_features(dataset)
    cases = Cases(dataset.labels, Prices(false_positive=1, false_negative=1))
    sample_weight = cases.reweight_sample(
        table.settings.data.base_rate, dataset.sample_weight
    ).select_by_label(1.0, 1.0)
    test_count = len(covariates) + bool(dataset.group_column)
    test_balance = partial(
        measure_imbalance,
        column_count=test_count,
        group_ids=dataset.group_ids,
        sample_weight=sample_weight,
    )
    results = {
        name: test_balance(encode_covariate(values), dataset.treated)
        for name, values in covariates.items()
    }
    if dataset.group_column and dataset.group_ids is not None:
        results[dataset.group_column] = measure_group_imbalance(
            dataset.group_ids, dataset.treated, column_count=test_count, sample_weight=sample_weight
        )
    imbalances = {name: result for name, result in results.items() if result}
    if not imbalances:
        return []
    name, *other_names = sorted(imbalances, key=lambda name: -imbalances[name].correlation)
    if not (worst := imbalances[name]).is_material:
        return [Check("arms_differ", {"column": name}, serious=True)]
    details = ""
    if other_names:
        others = format_quoted_list(other_names)
        details = get_text(t" So does {others}." if len(other_names) == 1 else t" So do {others}.")
    if is_sampled:
        details += get_text(
            t" That is after undoing the sampling, so first check data.base_rate or data.weight."
        )
    if name != dataset.group_column:
        details += get_text(
            t" If it was recorded after the action, list it in data.post_treatment."
        )
    if not dataset.group_column:
        details += get_text(
            t" If whole groups were randomised together, name their column in data.group."
        )
    raise ArmImbalanceError(
        t'"{name}" predicts the arm in {dataset.name}: the treated share runs from '
        t"{worst.min_propensity:.1%} to {worst.max_propensity:.1%} across its values.{details} "
        t"Arms that were not drawn at random do not show the action's effect: keep only rows that "
        t"all had the same probability of being treated. "
        t"({table.locate_setting('experiment.column')})",
        [column for column, imbalance in imbalances.items() if imbalance.is_material],
    )


def read_unused_covariates(dataset: Dataset, excluded: Collection[str]) -> dict[str, NDArray[Any]]:
    """Read the columns outside `excluded`, except identifiers and post-treatment columns."""
    columns, table = dataset.columns, dataset.columns.table
    declared = table.settings.data.post_treatment
    skipped = {*excluded, *(columns.resolve_name(name, "data.post_treatment") for name in declared)}
    covariates = {}
    for name in table.grid.columns:
        if name in skipped or name.startswith(UNNAMED_PREFIX):
            continue
        try:
            if is_treatment_column(table, name):
                continue
            values = read_feature_values(columns, name)
        except InputError:
            continue  # data.drop is the documented remedy for an unreadable column
        if find_exclusion_reason(name, values):
            continue
        if isinstance(values, CategoryColumn):
            encoded: NDArray[Any] = values.codes.astype(int)
            is_zero = values.drop_categories(FALSE_VALUES).codes < 0
        else:
            encoded = to_numeric_array(values)
            is_zero = np.nan_to_num(encoded) == 0
        if not is_post_treatment(dataset, encoded, is_zero):
            covariates[name] = encoded
    return covariates


def is_post_treatment(dataset: Dataset, values: NDArray[Any], is_zero: NDArray[Any]) -> bool:
    """Return whether `values` record the action or the outcome: `is_zero` (blank, zero or "no") is
    true for every control or every negative, or for no positive and most negatives, or they leak
    the label.
    """
    treated, labels = dataset.treated, dataset.labels
    assert treated is not None
    return bool(
        is_zero[~treated].all()
        or is_zero[~labels].all()
        or (not is_zero[labels].any() and is_zero[~labels].mean() > 0.5)
        or has_outcome_dependent_values(values, treated, labels)
        or measure_column_signal(values, labels, sample_rows_by_class(labels)).leakage_kind
    )


def validate_no_post_treatment_features(dataset: Dataset) -> None:
    """Reject post-treatment features. A rare one passes the balance test, yet a policy would select
    exactly the rows that it marks.
    """
    assert dataset.treated is not None
    post_treatment_columns = [
        str(name)
        for name, values in dataset.features.items()
        if has_outcome_dependent_values(encode_covariate(values), dataset.treated, dataset.labels)
    ]
    if post_treatment_columns:
        raise ColumnError(
            t"Some values of {format_quoted_list(post_treatment_columns)} in {dataset.name} occur "
            t"only among positives, and more often in one arm, so they seem to be recorded after "
            t"the action. List such a column in data.drop or, if it is known beforehand, in "
            t"data.features.",
            dict.fromkeys(
                post_treatment_columns, get_text(t"seems to be recorded after the action")
            ),
        )


def encode_covariate(values: Any) -> NDArray[Any]:
    values = values.array if isinstance(values, pd.Series) else values
    return values.codes.astype(int) if isinstance(values, pd.Categorical) else np.asarray(values)
