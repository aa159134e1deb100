"""Reading of a work list that `rank` wrote, in any language and with the team's edits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.config import Settings
from cutline.config.economics import PRICE_NAMES
from cutline.config.report import ReportSettings
from cutline.errors import InputError
from cutline.localization import get_text
from cutline.reporting.i18n.translator import Translator, load_built_in_sentences

from ..column_names import match_names
from ..parsers.categories import FALSE_VALUES, TRUE_VALUES, fold_values
from ..readers.formats import TableSource
from ..table.input_table import InputTable
from ..table.rows import deduplicate_rows, open_table, read_ids

LANGUAGES = get_args(ReportSettings.model_fields["language"].annotation)
GENERATED_COLUMNS = (
    "rank",
    "row",
    "score",
    "expected_value",
    "act",
    "action",
    "holdout",
    "arm",
    "excluded",
)
# These [data] keys describe the report's input file, so they are reset for a list.
READER_DEFAULTS = frozendict(sheet=None, encoding=None, decimal=None, missing=())
RESTORE_HINT = t"Restore the value that rank wrote."


@dataclass(frozen=True)
class EditedWorkList:
    """A work list after the team's edits. Columns are addressed by their [work_list] key."""

    table: InputTable
    labels: Mapping[str, str]  # in the list's language

    def find_column(self, key: str) -> str | None:
        return find_column(self.table, self.labels[key])

    def read_numbers(self, key: str) -> FloatArray | None:
        name = self.find_column(key)
        return self.table.read_numbers(name, get_text(RESTORE_HINT)) if name else None

    def match_label(self, key: str, label_key: str) -> BoolArray:
        """Return the mask of the rows whose column `key` equals the label for `label_key`."""
        if (name := self.find_column(key)) is None:
            return np.zeros(self.table.row_count, bool)
        cells, [expected] = self.table.read_categories(name), fold_values([self.labels[label_key]])
        is_match = [value == expected for value in cells.keys.to_pylist()]
        return np.array([*is_match, False])[cells.codes]

    def read_flags(self, key: str, hint: str, *, exempt: BoolArray | bool = False) -> BoolArray:
        """Read the yes/no column `key`. Only the `exempt` rows may contain other values."""
        if (name := self.find_column(key)) is None:
            return np.zeros(self.table.row_count, bool)
        return np.equal(parse_flags(self.table, name, hint, exempt), 1)

    @property
    def scores(self) -> FloatArray:
        scores = self.read_numbers("score")
        assert scores is not None
        return scores

    def read_prices(self, action_names: Sequence[str]) -> dict[str, FloatArray]:
        """Return the per-case prices that the list has, by their keys in the config."""
        amounts = {name: self.read_numbers(name) for name in PRICE_NAMES}
        for name in action_names:
            if column := find_column(self.table, self.labels["offer_cost"].replace("{name}", name)):
                amounts[f"actions.{name}.cost"] = self.table.read_numbers(
                    column, get_text(RESTORE_HINT)
                )
        return {name: price for name, price in amounts.items() if price is not None}

    @property
    def other_columns(self) -> list[str]:
        generated = {self.find_column(key) for key in (*GENERATED_COLUMNS, *PRICE_NAMES, "done")}
        return [name for name in self.table.grid.columns if name not in generated]

    def read_ids(self, name: str) -> pd.Series[str]:
        return read_ids(self.table, name)


def find_column(table: InputTable, name: str | None) -> str | None:
    return next(iter(match_names(name, table.grid.columns)), None) if name else None


def parse_flags(table: InputTable, name: str, hint: str, exempt: BoolArray | bool) -> FloatArray:
    """Return 1 for yes, 0 for no and NaN for other values, which only `exempt` rows may contain."""
    cells = table.read_categories(name)
    category_flags = [
        1 if key in TRUE_VALUES else 0 if key in FALSE_VALUES else np.nan
        for key in cells.keys.to_pylist()
    ]
    flags: FloatArray = np.array([*category_flags, np.nan])[cells.codes]
    if (invalid := np.isnan(flags) & ~np.asarray(exempt)).any():
        cell = table.describe_cell(name, int(invalid.argmax()))
        raise InputError(t"{cell}, which is neither yes nor no. {hint}")
    return flags


def collect_list_labels(*custom_catalogs: Mapping[str, Any]) -> list[dict[str, str]]:
    """Return the work list's labels in `custom_catalogs`, then in each built-in language."""
    return [
        {
            key.removeprefix("work_list."): label
            for key, label in catalog.items()
            if "work_list." in key
        }
        for catalog in (*custom_catalogs, *map(load_built_in_sentences, LANGUAGES))
    ]


def read_work_list(
    settings: Settings, source: TableSource, translator: Translator
) -> EditedWorkList:
    """Read `source`, excluding duplicate rows and rows without a score."""
    label_sets = collect_list_labels(translator.sentences)
    data = settings.data.model_copy(update={**READER_DEFAULTS, "duplicates": "drop"})
    header_names = [labels[key] for labels in label_sets for key in ("score", "act")]
    table = open_table(settings.model_copy(update={"data": data}), source, header_names)
    for labels in label_sets:
        edited_list = EditedWorkList(table, labels)
        if edited_list.find_column("score") and edited_list.find_column("act"):
            table = table.exclude_rows(~np.isfinite(edited_list.scores), "unscored")
            if not table.row_count:
                raise InputError(
                    t'"{edited_list.find_column("score")}" in {table.name} is empty. {RESTORE_HINT}'
                )
            return EditedWorkList(deduplicate_rows(table, None), labels)
    raise InputError(
        t"{table.name} is not a work list: expected the columns "
        t'"{translator("work_list.score")}" and "{translator("work_list.act")}". '
        t"Give --list the file that rank wrote."
    )
