"""SQL that reads the table's columns as `rank` reads them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cutline.config.data import DataSettings
from cutline.io.column_names import match_names
from cutline.io.parsers.categories import FALSE_VALUES, TRUE_VALUES, are_boolean_keys, fold_values
from cutline.io.parsers.cells import NULL_TOKENS
from cutline.io.table.identifiers import is_identifier_name
from cutline.io.table.sentinels import WILDCARD_COLUMN
from cutline.localization import get_text
from cutline.schemas.saved_decision import ColumnType

from .query import QueryBuilder, Sql, UnsupportedExportError, build_case, quote_text, to_sql

SECONDS_PER_DAY = 86_400
LATIN_1_LETTERS = "".join(map(chr, range(0xC0, 0x100)))
TEXT_TYPES = ("category", "boolean")


@dataclass(frozen=True)
class SourceReader:
    """A reader of the stored columns. Blanks and the codes of data.missing become NULL."""

    query: QueryBuilder
    column_types: Mapping[str, ColumnType]
    data: DataSettings

    def read_number(self, name: str) -> Sql:
        """Return column `name` as a double: dates as days since 1970, and yes and no as 1 and 0."""
        column, codes = self.query.get_source_column(name), self.list_missing_codes(name)
        if self.column_types[name] in TEXT_TYPES:
            return self.parse_boolean(self.read_text(name))
        if self.column_types[name] == "date":
            value = Sql(f"READ_SECONDS({column})") / SECONDS_PER_DAY
            sentinels = [parse_iso_date(code) for code in codes if re.search(r"\d\D\d", code)]
        else:
            value = Sql(f"READ_NUMBER({column})")
            sentinels = pd.to_numeric(pd.Series(codes), errors="coerce").dropna().tolist()
        for sentinel in sentinels:
            value = Sql(f"NULLIF({value}, {to_sql(sentinel)})")
        return self.query.add_column(name, value)

    def read_text(self, name: str) -> Sql:
        """Return column `name` in lower case, with its whitespace normalized."""
        text = f"LOWER(READ_TEXT({self.query.get_source_column(name)}))"
        text = f"TRANSLATE({text}, {quote_text('\t\xa0')}, '  ')"
        for _ in range(3):  # each pass halves a run of spaces
            text = f"REPLACE({text}, '  ', ' ')"
        column = self.query.add_column(name, f"TRIM({text})")
        blank_keys = fold_values([*NULL_TOKENS, *self.list_missing_codes(name)])
        is_present = f"NOT {match_keys(column, blank_keys)}"
        return self.query.add_column(name, build_case([(is_present, column)]))

    def parse_boolean(self, text: Sql) -> Sql:
        conditions = self.match_categories(text, [FALSE_VALUES, TRUE_VALUES])
        return self.query.add_column("boolean", build_case(zip(conditions, (0, 1), strict=True)))

    def match_categories(
        self, text: Sql, groups: Sequence[Collection[str]], *, merges_booleans: bool = True
    ) -> list[str]:
        """Return, for each of `groups`, the condition that `text` is one of its categories.

        With `merges_booleans`, true and yes are one category if the groups have only such values.
        """
        key_groups = [set(fold_values(group)) for group in groups]
        if merges_booleans and are_boolean_keys(set().union(*key_groups)):
            for group in key_groups:
                group.update(*[each for each in (TRUE_VALUES, FALSE_VALUES) if each & group])
        spellings = [name for group in (*groups, *key_groups) for name in group]
        if substitutes := find_letter_substitutes(spellings):
            arguments = (quote_text("".join(side)) for side in (substitutes, substitutes.values()))
            text = self.query.add_column("folded", f"TRANSLATE({text}, {', '.join(arguments)})")
        # A letter that folds to several, such as ½ or a Hangul syllable, is matched as spelled.
        table = str.maketrans(substitutes)
        return [
            match_keys(text, keys | {name.translate(table).lower() for name in group})
            for keys, group in zip(key_groups, groups, strict=True)
        ]

    def list_missing_codes(self, name: str) -> list[str]:
        declared = self.data.missing
        by_column = declared if isinstance(declared, dict) else {WILDCARD_COLUMN: declared}
        for configured_name, codes in by_column.items():
            if match_names(configured_name, [name]):
                return list(codes)
        exempt_names = filter(None, (self.data.id, self.data.group))
        is_exempt = is_identifier_name(name) or match_names(name, exempt_names)
        return [] if is_exempt else list(by_column.get(WILDCARD_COLUMN, ()))


def match_keys(text: Sql, keys: Collection[str]) -> str:
    """Return the condition that the folded `text` is one of `keys`."""
    # A database prints an integer code in a floating-point column as 7.0.
    spellings = {*keys, *(f"{key}.0" for key in keys if re.fullmatch(r"-?\d+", key))}
    return f"{text} IN ({', '.join(map(quote_text, sorted(spellings)))})" if keys else "1 = 0"


def find_letter_substitutes(categories: Collection[str]) -> dict[str, str]:
    """Map each accented or upper-case letter that can occur in a spelling of `categories` to its
    folded form. LOWER alone is not enough, because SQLite's converts only ASCII."""
    spelled = "".join(categories)
    letters = sorted(set(LATIN_1_LETTERS + spelled + spelled.upper() + spelled.lower()))
    folded_letters = set("".join(fold_values(categories)))
    substitutes = {}
    for letter, folded in zip(letters, fold_values(letters), strict=True):
        if not letter.isascii() and letter != folded and folded in folded_letters:
            substitutes[letter] = folded
    return substitutes


def parse_iso_date(text: str) -> float:
    """Return the days since 1970 of `text`, a code of data.missing."""
    try:
        return float(np.datetime64(text, "s").astype(np.int64) / SECONDS_PER_DAY)
    except ValueError:
        raise UnsupportedExportError(
            get_text(t'the code "{text}" of data.missing'),
            get_text(t"Write a date as 1900-01-31, and build again."),
        ) from None
