"""Mapping of label values to positive, negative and unlabelled rows."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.config.config_table import MAX_MAGNITUDE
from cutline.errors import InputError, format_quoted_list, suggest_name
from cutline.io.parsers.categories import FALSE_VALUES, TRUE_VALUES, CategoryColumn, fold_values
from cutline.io.parsers.cells import EXTENDED_NULL_TOKENS
from cutline.io.table.input_table import InputTable
from cutline.localization import get_text

MAX_LABEL_VALUES = 1000
CONTINUOUS_HINT = t'If it is an amount, set label_type = "continuous" under [data].'
UNLABELED_KEYS = frozenset(fold_values(EXTENDED_NULL_TOKENS))


@dataclass(frozen=True)
class LabelMapping:
    """The normalized label values of each class. "" is an empty cell."""

    positive: frozenset[str]
    negative: frozenset[str]


@dataclass(frozen=True)
class Labels:
    positive: BoolArray
    is_labeled: BoolArray
    mapping: LabelMapping
    amounts: FloatArray | None = None  # of a continuous label; 0 where unlabelled


def normalize_label_values(values: Collection[str]) -> list[str]:
    return [re.sub(r"^([01])[.,]000$", r"\1", key) for key in fold_values(values)]


def read_labels(
    table: InputTable,
    name: str,
    *,
    is_inference: bool = False,
    training_mapping: LabelMapping | None = None,
) -> Labels:
    """Read the label column `name`. With `is_inference`, either class may be absent.
    `training_mapping` replaces data.positive and data.negative.
    """
    if table.settings.data.is_continuous:
        return read_amounts(table, name, is_inference=is_inference)
    column, data = table.read_categories(name), table.settings.data
    if len(column) > MAX_LABEL_VALUES:
        raise InputError(
            t'"{name}" in {table.name} has {len(column):,} different values, but a label has two, '
            t"such as yes and no. {CONTINUOUS_HINT} ({table.locate_setting('data.label')})"
        )
    keys = normalize_label_values(column.names.to_pylist())
    counts = Counter[str]()
    for key, count in zip(keys, column.count_categories(), strict=True):
        counts[key] += int(count)
    declared = training_mapping or LabelMapping(
        *(frozenset(normalize_label_values(values)) for values in (data.positive, data.negative))
    )
    if overlap := declared.positive & declared.negative:
        raise InputError(
            t"data.positive and data.negative both list {format_quoted_list(sorted(overlap))}."
        )
    declared_keys = declared.positive | declared.negative
    observed_keys = [
        key for key, _ in counts.most_common() if key in declared_keys or key not in UNLABELED_KEYS
    ]
    mapping = infer_label_mapping(observed_keys, declared)
    validator = LabelValidator(table, name, column, keys, observed_keys)
    if not is_inference:
        validator.validate_declared_values(mapping)
    validator.validate_all_mapped(mapping)
    positive, negative = (
        np.array([key in class_keys for key in (*keys, "")])[column.codes]
        for class_keys in (mapping.positive, mapping.negative)
    )
    if not is_inference and not (positive.any() and negative.any()):
        raise validator.build_single_class_error()
    return Labels(positive, positive | negative, mapping)


def read_amounts(table: InputTable, name: str, *, is_inference: bool) -> Labels:
    """Read the continuous label `name`. `positive` marks the amounts above the median, for
    stratification and the leakage checks, or with `is_inference` the nonzero ones.
    """
    location = table.locate_setting("data.label_type")
    amounts = table.read_numbers(
        name, get_text(t"A continuous label must be numeric. ({location})")
    )
    if (is_too_large := np.abs(amounts) > MAX_MAGNITUDE).any():
        raise InputError(
            t"{table.describe_cell(name, int(is_too_large.argmax()))}, but the maximum magnitude "
            t"of a continuous label is {MAX_MAGNITUDE:g}. Correct the cell."
        )
    is_labeled = ~np.isnan(amounts) | ("" in table.settings.data.negative)
    amounts, mapping = np.nan_to_num(amounts), LabelMapping(frozenset(), frozenset())
    if is_inference:
        return Labels(amounts != 0, is_labeled, mapping, amounts)
    if not is_labeled.any() or not np.ptp(amounts[is_labeled]):
        raise InputError(
            t'"{name}" in {table.name} has fewer than two different amounts. If a blank means 0, '
            t'set data.negative = "". ({location})'
        )
    median = np.median(amounts[is_labeled])
    is_high = amounts > median if median < amounts[is_labeled].max() else amounts >= median
    return Labels(is_high & is_labeled, is_labeled, mapping, amounts)


def infer_label_mapping(observed_keys: list[str], declared: LabelMapping) -> LabelMapping:
    """Extend the `declared` mapping with the `observed_keys` whose class is unambiguous."""
    positive, negative = declared.positive, declared.negative
    negative_keys = FALSE_VALUES | {"-1"} if "0" not in observed_keys else FALSE_VALUES
    if not positive and not negative:
        # A single letter such as "f" or "s" may abbreviate something else.
        boolean_keys = [key for key in observed_keys if key in TRUE_VALUES | negative_keys]
        is_boolean = any(len(key) > 1 or key.isdigit() for key in boolean_keys) or (
            TRUE_VALUES & set(boolean_keys) and negative_keys & set(boolean_keys)
        )
        return LabelMapping(TRUE_VALUES, negative_keys) if is_boolean else declared
    for positive_candidates, negative_candidates in (
        (TRUE_VALUES, negative_keys),
        (negative_keys, TRUE_VALUES),
    ):
        if (
            positive <= positive_candidates
            and negative <= negative_candidates
            and set(observed_keys) <= TRUE_VALUES | negative_keys
        ):
            return LabelMapping(positive_candidates, negative_candidates)
    remaining = frozenset([key for key in observed_keys if key not in positive | negative][:1])
    return LabelMapping(positive or remaining, negative or remaining)


@dataclass(frozen=True)
class LabelValidator:
    """Validation of a label column's values against a `LabelMapping`."""

    table: InputTable
    name: str
    column: CategoryColumn
    keys: list[str]
    observed_keys: list[str]  # by descending frequency

    def get_spellings(self, keys: Collection[str]) -> list[str]:
        return [self.column.names[self.keys.index(key)].as_py() for key in keys]

    def validate_declared_values(self, mapping: LabelMapping) -> None:
        """Reject a single-class label, or a data.positive or data.negative that no row has."""
        data = self.table.settings.data
        if len(self.observed_keys) < 2 and "" not in mapping.positive | mapping.negative:
            raise self.build_single_class_error()
        classes = (
            ("positive", data.positive, mapping.positive),
            ("negative", data.negative, mapping.negative),
        )
        for class_name, declared_values, mapped_keys in classes:
            # With both classes listed nothing is inferred, so a value may be listed and not occur.
            may_be_absent = (
                (data.positive and data.negative)
                or mapped_keys >= TRUE_VALUES
                or mapped_keys >= FALSE_VALUES
            )
            for value, key in zip(
                declared_values, normalize_label_values(declared_values), strict=True
            ):
                if (
                    key
                    and key not in self.keys
                    and not (may_be_absent and mapped_keys & set(self.keys))
                ):
                    raise InputError(
                        t'No row of {self.table.name} has "{value}" in "{self.name}". '
                        t"{suggest_name(value, self.get_spellings(self.observed_keys))} "
                        t"({self.table.locate_setting('data.' + class_name)})"
                    )

    def validate_all_mapped(self, mapping: LabelMapping) -> None:
        """Reject a label value that `mapping` assigns to neither class."""
        mapped_keys = mapping.positive | mapping.negative
        if not (unmapped_keys := [key for key in self.observed_keys if key not in mapped_keys]):
            return
        values = format_quoted_list(self.get_spellings(self.observed_keys))
        is_numeric = all(re.fullmatch(r"[-\d.,]+", key) for key in self.observed_keys)
        hint = get_text(t" {CONTINUOUS_HINT}") if is_numeric and len(self.observed_keys) > 2 else ""
        if not mapped_keys or (
            len(self.observed_keys) == 2 and not self.table.settings.data.positive
        ):
            raise InputError(
                t'"{self.name}" in {self.table.name} holds {values}. Name the positive one, the '
                t"outcome that the action is aimed at, with "
                t"{self.table.locate_setting('data.positive')}.{hint}"
            )
        row = int(np.argmax(self.column.codes == self.keys.index(unmapped_keys[0])))
        raise InputError(
            get_text(
                t"{self.table.describe_cell(self.name, row)}, which is neither positive nor "
                t"negative. Its values are {values}. List each one in data.positive or "
                t"data.negative, or empty the cells whose outcome is not known."
            )
            + hint
        )

    def build_single_class_error(self) -> InputError:
        subject = get_text(t'"{self.name}" in {self.table.name}')
        if not self.observed_keys:
            return InputError(
                t"{subject} is empty in every row. ({self.table.locate_setting('data.label')})"
            )
        missing_values = self.get_spellings(
            [key for key in self.keys if key not in self.observed_keys]
        )
        missing_values += [""] * bool((self.column.codes < 0).any())
        hint = (
            get_text(
                t' If "{missing_values[0]}" is the other, set data.negative = '
                t'"{missing_values[0]}".'
            )
            if missing_values
            else ""
        )
        return InputError(
            t"{subject} has only one outcome, "
            t"{format_quoted_list(self.get_spellings(self.observed_keys))}. A threshold needs both "
            t"positive and negative cases.{hint} ({self.table.locate_setting('data.label')})"
        )
