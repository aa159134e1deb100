"""The columns that a work list copies from its table, and the precision of its numbers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cutline.analysis.arrays import FloatArray
from cutline.config.economics import PRICE_NAMES
from cutline.io.column_names import match_names, resolve_name
from cutline.io.outcomes.work_list import GENERATED_COLUMNS
from cutline.io.parsers.cells import STORED_NUMBER_MARKER, cast_to_text
from cutline.io.table.rows import read_ids
from cutline.localization import get_text
from cutline.reporting.i18n.translator import Translator
from cutline.reporting.renderers.work_list import WorkList
from cutline.training.deployed_decision import DeployedDecision

from .scored_batch import ScoredBatch

RESERVED_COLUMNS = (*GENERATED_COLUMNS, *PRICE_NAMES, "done")
MAX_DECIMALS = 15
SCORE_DECIMALS, AMOUNT_DECIMALS = 4, 2  # minimums
READING_TOLERANCE = 1e-3  # relative error of scores' probabilities and of expected values
PRICE_TOLERANCE = 1e-6  # relative error of the prices, from which `check` computes earnings


def collect_passthrough_columns(batch: ScoredBatch) -> list[pd.Series[Any]]:
    """Return the group, date and weight columns, which `check` reads from the list."""
    table, data = batch.table, batch.settings.data
    source_table, id_name = table.columns.table, None if table.ids is None else table.ids.name
    configured_names = [data.group or batch.decision.group, data.time if table.has_dates else None]
    names = [
        name
        for configured in configured_names
        if configured
        for name in match_names(configured, source_table.grid.columns)[:1]
    ]
    columns: list[pd.Series[Any]] = [
        read_ids(source_table, name) for name in names if name != id_name
    ]
    if batch.table.sample_weight is not None:
        columns.append(pd.Series(batch.table.sample_weight, name=data.weight))
    return columns


def read_kept_columns(
    batch: ScoredBatch, names: Sequence[str], translator: Translator
) -> list[pd.Series[str]]:
    """Return the columns `names` as unparsed text, except those that the list already has. A column
    is renamed if `check` would mistake it for one of the list's own.
    """
    table = batch.table.columns.table
    copied = [batch.table.ids, *collect_passthrough_columns(batch)] if names else []
    copied_names = {column.name for column in copied if column is not None}
    reserved = ["done", *(translator(f"work_list.{key}") for key in RESERVED_COLUMNS)]
    resolved_names = (
        resolve_name(
            name,
            table.grid.columns,
            error_prefix=get_text(t"{table.name} has no column"),
            key="--keep",
        )
        for name in names
    )
    return [
        pd.Series(
            cast_to_text(table.get_cells(name)).fill_null(""),
            name=translator("rank.kept_column", name=name) if match_names(name, reserved) else name,
            dtype="str",
        ).str.replace(STORED_NUMBER_MARKER, "")
        for name in resolved_names
        if name not in copied_names
    ]


def round_work_list(work_list: WorkList, decision: DeployedDecision) -> WorkList:
    """Return `work_list` with its scores, expected values and prices rounded for reading."""
    listing = work_list.listing
    if listing.expected_utilities is not None:
        values = round_amounts(listing.expected_utilities, READING_TOLERANCE)
        listing = replace(listing, expected_utilities=values)
    return replace(
        work_list,
        listing=listing,
        scores=round_scores(work_list.scores, decision),
        prices={
            name: round_amounts(price, PRICE_TOLERANCE) for name, price in work_list.prices.items()
        },
    )


def round_scores(scores: FloatArray, decision: DeployedDecision) -> FloatArray:
    """Round `scores`, preserving what `check` derives from them: the calibrated probabilities, and
    the share of cases above each edge of the drift profile.
    """
    edges = decision.profile.edges

    def find_bins(values: FloatArray) -> Any:
        return np.searchsorted(edges, decision.orient_scores(values), side="right")

    bins, probabilities = find_bins(scores), decision.predict_probabilities(scores)
    return round_until(
        scores,
        SCORE_DECIMALS,
        lambda rounded: (
            np.mean(find_bins(rounded) != bins) <= 5 * READING_TOLERANCE
            and is_close(decision.predict_probabilities(rounded), probabilities, READING_TOLERANCE)
        ),
    )


def round_amounts(amounts: FloatArray, tolerance: float) -> FloatArray:
    """Round `amounts` to cents, or finer if the relative error would exceed `tolerance`."""
    return round_until(
        amounts, AMOUNT_DECIMALS, lambda rounded: is_close(rounded, amounts, tolerance)
    )


def round_until(
    values: FloatArray, min_decimals: int, is_acceptable: Callable[[FloatArray], bool]
) -> FloatArray:
    """Return `values` with the fewest acceptable decimals, and no negative zero."""
    candidates = (values.round(decimals) + 0.0 for decimals in range(min_decimals, MAX_DECIMALS))
    return next(filter(is_acceptable, candidates), values)


def is_close(actual: FloatArray, expected: FloatArray, tolerance: float) -> bool:
    """Return whether the total absolute error is within `tolerance` of the total magnitude."""
    return bool(np.nansum(abs(actual - expected)) <= tolerance * np.nansum(abs(expected)))
