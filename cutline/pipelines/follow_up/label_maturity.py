"""Application of `data.label_delay` to the outcomes that `check` reads."""

import datetime as dt

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.config import Settings
from cutline.io.expressions.resolver import read_times
from cutline.io.outcomes.work_list import find_column
from cutline.io.table.input_table import InputTable
from cutline.schemas import Check

EPOCH = dt.date(1970, 1, 1)
MIN_MISSING_RATE_EXCESS = 0.05  # of recent over older actions, as evidence of open outcomes


def restore_label_settings(settings: Settings, source: Settings) -> Settings:
    """Return `settings` with the `data.label_delay` and `data.unlabeled` of `source`. A saved model
    is refitted under the decision's values, while new outcomes are read under today's."""
    values = {"label_delay": source.data.label_delay, "unlabeled": source.data.unlabeled}
    return settings.model_copy(update={"data": settings.data.model_copy(update=values)})


def read_case_dates(table: InputTable, settings: Settings) -> FloatArray | None:
    """Return `data.time` in days since 1970, or None if it is absent or no delay needs it."""
    if not (settings.data.label_delay and (name := find_column(table, settings.data.time))):
        return None
    timestamps, are_dates = read_times(table, name)
    return timestamps if are_dates else None


def find_immature_cases(
    settings: Settings, dates: FloatArray | None, labeled: BoolArray, acted: BoolArray
) -> tuple[BoolArray, list[Check]]:
    """Return the mask of cases younger than `data.label_delay`, and the checks that report it.

    Age is measured at `report.date`. If missing outcomes concentrate in the last `label_delay` days
    of `dates`, the outcomes were exported earlier, and age is measured at the latest of `dates`.
    """
    delay, no_cases = settings.data.label_delay, np.zeros(len(labeled), bool)
    if not delay:
        return no_cases, []
    if dates is None or np.isnan(dates).all():
        return no_cases, [Check("label_delay_without_dates")] if labeled.any() else []
    days = np.floor(dates)
    latest_day, cutoff_day = int(np.nanmax(days)), (settings.report.date - EPOCH).days
    if cutoff_day < latest_day:
        cutoff_day = max(latest_day, (dt.date.today() - EPOCH).days)
    is_recent = days > latest_day - delay
    recent, older = labeled[acted & is_recent], labeled[acted & ~is_recent]
    if len(recent) and len(older) and older.mean() - recent.mean() > MIN_MISSING_RATE_EXCESS:
        cutoff_day = latest_day
    immature = days > cutoff_day - delay
    cutoff_date = (EPOCH + dt.timedelta(days=cutoff_day)).isoformat()
    facts = {"n": int(immature.sum()), "days": delay, "day": cutoff_date}
    return immature, [Check("immature", facts)] if immature.any() else []
