"""Categorical parsing that merges variants such as `Lima`, `LIMA ` and `líma`."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray

from .cells import (
    NULL_TOKENS,
    STORED_NUMBER_MARKER,
    Cells,
    cast_to_text,
    count_categories,
    factorize_cells,
    to_bool_array,
    trim_whitespace,
)

TRUE_VALUES = frozenset(
    ["1", "true", "t", "yes", "y", "si", "s", "verdadero", "ja", "wahr", "oui", "sim"]
)
FALSE_VALUES = frozenset(["0", "false", "f", "no", "n", "falso", "nein", "falsch", "non", "nao"])


@dataclass(frozen=True)
class CategoryColumn:
    codes: IntArray  # -1 where the cell is empty
    keys: Cells  # folded and sorted, so codes are invariant to spelling and row order
    names: Cells  # the most frequent spelling of each key
    # A merged spelling of each key: its name if only whitespace differs, or null if there is none.
    variants: Cells = None  # None if no key has one

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, row_mask: BoolArray) -> CategoryColumn:
        """Return the rows in `row_mask`, dropping unused categories."""
        subset = CategoryColumn(self.codes[row_mask], self.keys, self.names, self.variants)
        return subset.keep_categories(subset.count_categories() > 0)

    def count_categories(self) -> IntArray:
        return count_categories(self.codes, len(self))

    def keep_categories(self, category_mask: BoolArray) -> CategoryColumn:
        """Return a copy in which the categories outside `category_mask` are null."""
        if category_mask.all():
            return self
        renumbered = np.append(
            np.where(category_mask, np.cumsum(category_mask) - 1, -1), -1
        ).astype(np.int32)
        return CategoryColumn(
            renumbered[self.codes],
            self.keys.filter(category_mask),
            self.names.filter(category_mask),
            None if self.variants is None else self.variants.filter(category_mask),
        )

    def drop_categories(self, keys: Iterable[str] = NULL_TOKENS) -> CategoryColumn:
        """Return a copy in which the categories in `keys` are null."""
        return self.keep_categories(
            ~to_bool_array(pc.is_in(self.keys, fold_text(pa.array(keys, pa.string()))))
        )

    def parse_booleans(self) -> FloatArray | None:
        """Return the rows as 1, 0 and NaN, or None unless every category is a boolean token."""
        if (
            len(self) > len(TRUE_VALUES | FALSE_VALUES)
            or not set(keys := self.keys.to_pylist()) <= TRUE_VALUES | FALSE_VALUES
        ):
            return None
        return np.array([*(key in TRUE_VALUES for key in keys), np.nan], np.float64)[self.codes]

    def to_pandas(self, reference_categories: pd.Index[str] | None = None) -> pd.Categorical:
        """Convert to pandas. `reference_categories` come first and keep their spelling."""
        names = [unicodedata.normalize("NFC", name) for name in self.names.to_pylist()]
        if reference_categories is None:
            return pd.Categorical.from_codes(self.codes, pd.Index(names, dtype="str"))
        reference_keys, keys = fold_values(reference_categories), self.keys.to_pylist()
        if are_boolean_keys(reference_keys):
            # Excel localizes booleans, e.g. TRUE to VERDADERO.
            key_by_boolean = {key in TRUE_VALUES: key for key in reference_keys}
            keys = [
                key_by_boolean.get(key in TRUE_VALUES, key)
                if key in TRUE_VALUES | FALSE_VALUES
                else key
                for key in keys
            ]
        name_by_key = dict(zip(reference_keys, reference_categories, strict=True))
        for key, name in zip(keys, names, strict=True):
            name_by_key.setdefault(key, name)
        code_by_key = {key: code for code, key in enumerate(name_by_key)}
        codes = np.array([*(code_by_key[key] for key in keys), -1])[self.codes]
        return pd.Categorical.from_codes(codes, pd.Index(list(name_by_key.values()), dtype="str"))


def are_boolean_keys(keys: Collection[str]) -> bool:
    """Return whether the folded `keys` are at most one true token and one false token."""
    are_tokens = set(keys) <= TRUE_VALUES | FALSE_VALUES
    return are_tokens and len({key in TRUE_VALUES for key in keys}) == len(keys)


def normalize_whitespace(text: Cells) -> Cells:
    return trim_whitespace(
        pc.replace_substring_regex(text, rf"[\s\pZ\x00\x{{200b}}{STORED_NUMBER_MARKER}]+", " ")
    )


def fold_text(text: Cells) -> Cells:
    """Normalize the case, accents and whitespace of `text`, and strip ".0" from integers."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKD"), r"[\x{300}-\x{36f}]", "")
    text = normalize_whitespace(pc.utf8_lower(text))
    return pc.replace_substring_regex(text, r"^(-?\d+)[.,](00?|0{4,})$", r"\1")


def fold_values(values: Iterable[str]) -> list[str]:
    return list(fold_text(pa.array(list(values), pa.string())).to_pylist())


def parse_categories(cells: Cells) -> CategoryColumn:
    values, inverse_indices = factorize_cells(cells)
    spellings = normalize_whitespace(cast_to_text(values).fill_null(""))
    # Spellings that differ only in their spaces are counted together.
    spellings, spelling_indices = factorize_cells(spellings)
    counts = np.bincount(
        spelling_indices, count_categories(inverse_indices, len(values)), len(spellings)
    )
    keys = fold_text(spellings)
    order = pc.sort_indices(
        pa.table({"key": keys, "count": counts, "spelling": spellings}),
        [("key", "ascending"), ("count", "descending"), ("spelling", "ascending")],
    ).to_numpy()
    keys = keys.take(order)
    is_first = np.append(True, to_bool_array(pc.not_equal(keys[1:], keys[:-1])))[: len(keys)]
    is_first &= to_bool_array(pc.not_equal(keys, ""))
    codes = np.empty(len(order), np.int32)
    codes[order] = np.cumsum(is_first) - 1
    value_codes, name_positions, variants = codes[spelling_indices], np.flatnonzero(is_first), None
    if (is_merged := count_categories(value_codes, len(name_positions)) > 1).any():
        has_second_spelling = count_categories(codes, len(name_positions)) > 1
        variant_indices = order[name_positions + has_second_spelling]
        variants = spellings.take(pa.array(variant_indices, mask=~is_merged))
    return CategoryColumn(
        value_codes[inverse_indices],
        keys.filter(is_first),
        spellings.take(order[name_positions]),
        variants,
    )


def factorize_values(values: NDArray[Any]) -> CategoryColumn:
    """Encode numeric or datetime `values` as categories in ascending order."""
    codes, levels = pd.factorize(values, sort=True)
    names = cast_to_text(pa.array(levels))
    return CategoryColumn(codes, names, names)
