"""The ranked work list as CSV or xlsx, safe from formula injection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from babel.numbers import get_decimal_symbol

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.analysis.policy.list_assignment import ListAssignment
from cutline.errors import InputError
from cutline.reporting.i18n.translator import Translator

lazy from .xlsx_stream import write_frame

MAX_SHEET_ROWS = 1_048_575
FORMULA_PATTERN = r"^(?:\s*[=+\-@＝＋－＠]|[\t\r])"


@dataclass(frozen=True)
class WorkList:
    """A listing with the columns that `check` needs to evaluate it against the outcomes."""

    listing: ListAssignment
    scores: FloatArray
    ids: pd.Series[str] | None
    passthrough_columns: Sequence[pd.Series[Any]]  # the table's group, time and weight columns
    prices: Mapping[str, FloatArray]  # per-case prices, by their keys in [prices]
    kept_columns: Sequence[pd.Series[str]] = ()
    excluded_mask: BoolArray | None = None
    action_names: Sequence[str] = ()

    def to_frame(self, translator: Translator) -> pd.DataFrame:
        listing, yes, no = self.listing, translator("work_list.yes"), translator("work_list.no")
        columns: dict[str, Any] = {
            "row": np.arange(1, len(self.scores) + 1),
            "score": self.scores,
            "expected_value": listing.expected_utilities,
            "act": np.select(
                [listing.acted, listing.reviewed], [yes, translator("work_list.review")], no
            ),
        }
        if listing.offer_indices is not None:
            columns["action"] = np.array([*self.action_names, ""])[listing.offer_indices]
        if listing.held_out is not None:
            arms = [translator("work_list.treated"), translator("work_list.control")]
            columns["holdout"] = np.where(listing.held_out, yes, no)
            columns["arm"] = np.select([listing.acted, listing.held_out], arms, "")
        if self.excluded_mask is not None:
            columns["excluded"] = np.where(self.excluded_mask, yes, no)
        labelled_columns = {translator(f"work_list.{key}"): cells for key, cells in columns.items()}
        labelled_columns |= {
            str(column.name): column
            for column in self.passthrough_columns
            if column.name not in labelled_columns
        }
        labelled_columns |= {
            format_price_label(key, translator): cells for key, cells in self.prices.items()
        }
        labelled_columns |= {str(column.name): column for column in self.kept_columns}
        frame = pd.DataFrame(
            {name: cells for name, cells in labelled_columns.items() if cells is not None}
        )
        if self.ids is not None:
            frame.insert(0, self.ids.name, self.ids, allow_duplicates=True)
        frame = frame.iloc[listing.order].reset_index(drop=True)
        frame.insert(0, translator("work_list.rank"), frame.index + 1, allow_duplicates=True)
        return frame


def format_price_label(key: str, translator: Translator) -> str:
    if not key.startswith("actions."):
        return translator(f"work_list.{key}")
    return translator(
        "work_list.offer_cost", name=key.removeprefix("actions.").removesuffix(".cost")
    )


def render_csv(frame: pd.DataFrame, translator: Translator) -> bytes:
    """Serialize `frame` with the delimiter and decimal mark that Excel expects in the locale."""
    frame = frame.copy()
    for column_index, (_, cells) in enumerate(list(frame.items())):
        if pd.api.types.is_string_dtype(cells):
            frame.isetitem(column_index, escape_formulas(cells).array)
    decimal = get_decimal_symbol(translator.formats.locale)
    header = list(escape_formulas(pd.Series(frame.columns)))
    text = frame.to_csv(
        index=False,
        header=header,
        sep=";" if decimal == "," else ",",
        decimal=decimal,
        lineterminator="\r\n",
    )
    return text.encode("utf-8-sig")


def render_xlsx(frame: pd.DataFrame, translator: Translator) -> bytes:
    if len(frame) > MAX_SHEET_ROWS:
        raise InputError(
            t"The list has {len(frame):,} rows; an .xlsx sheet allows at most {MAX_SHEET_ROWS:,}. "
            t"Write a .csv."
        )
    return write_frame(translator("sheet.work_list"), frame)


def escape_formulas(texts: pd.Series[str]) -> pd.Series[str]:
    """Prefix an apostrophe to each of `texts` that a spreadsheet would evaluate as a formula."""
    return texts.where(~texts.str.contains(FORMULA_PATTERN), "'" + texts)
