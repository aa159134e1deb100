"""Parsing of localized number formats, such as 1.234,5 or $1,234.50 or 12 % or (40)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.analysis.arrays import BoolArray, FloatArray
from cutline.schemas.normalization import NormalizationKind

from .cells import (
    STORED_NUMBER_MARKER,
    Cells,
    ParseResult,
    factorize_cells,
    find_first_row,
    is_text,
    match_regex,
    replace_null_tokens,
    to_bool_array,
    to_float_array,
    trim_whitespace,
    try_cast,
)

CURRENCY_PATTERN = (
    r"(?:[a-z]{1,3} ?)?\p{Sc}|s/\.?|bs\.?|rs\.?|kr\.?|zł|fr\.|usd|eur|gbp|pen|mxn|cop|clp|ars|brl|"
    r"chf|cad|aud|nzd|jpy|cny|inr|sek|nok|dkk|pln|czk|uyu|bob|pyg|crc|gtq|dop|zar"
)
NUMBER_PATTERN = (
    rf"^(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>(?:{CURRENCY_PATTERN})?) ?(?P<inner>[-+(]?)"
    r"(?P<digits>\d(?:[\d.,' ]*\d)?[.,]??|[.,]\d+)(?P<power>(?:e[-+]?\d{1,3})?)"
    rf"(?P<stored>{STORED_NUMBER_MARKER}?)(?P<minus>-?)(?P<inner_close>\)?)"
    rf" ?(?P<after>(?:%|{CURRENCY_PATTERN})?)"
    r"(?P<unit>(?:[\pL°][\pL\d/°.]{0,11})?)(?P<close>\)?)$"
)
# Multiplier, ordinal and code suffixes, which cannot be stripped as units.
NON_UNIT_PATTERN = (
    r"^(k|m|b|mm|mn|bn|mil|mio\.?|mill.*|bill.*|thousand.*|st|nd|rd|th|[a-fh-z]|.*\d\d.*)$"
)
DURATION_PATTERN = (
    r"^(?:(?P<days>\d+) days?,? )?(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?$"
)
AMBIGUOUS_NUMBER_PATTERN = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# The valid digit groupings for each decimal mark.
DIGIT_PATTERNS = frozendict(
    {
        mark: rf"^(\d*|[1-9]\d{{0,2}}([{other}' ]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}})([{mark}]\d*)?$"
        for mark, other in (".,", ",.")
    }
)

# (ambiguous marks, index of an example row) -> decimal mark. May raise.
type DecimalMarkResolver = Callable[[str, int], str]


def parse_numbers(cells: Cells, resolve_mark: DecimalMarkResolver) -> ParseResult:
    """Parse `cells` as numbers, calling `resolve_mark` if the decimal mark is ambiguous."""
    if not is_text(cells):
        return ParseResult(to_float_array(cells))
    for is_cleaned in (False, True):  # cleaning copies the text, so try the raw text first
        text = replace_null_tokens(cells) if is_cleaned else cells
        for mark in ".,":
            if (values := cast_plain_numbers(text, mark)) is not None:
                return ParseResult(values, normalizations=("decimal_comma",) if mark == "," else ())
    distinct_values, inverse_indices = factorize_cells(text)
    if (days := parse_durations(distinct_values)) is not None:
        return ParseResult(days[inverse_indices], normalizations=("duration",))
    tokens, mark = tokenize_numbers(distinct_values), "."
    if (is_ambiguous := tokens.find_ambiguous()).any():
        observed_marks = tokens.detect_decimal_marks()
        marks = "".join(
            candidate
            for candidate in ".,"
            if contains_substring(tokens.digits.filter(is_ambiguous), candidate)
        )
        # A column that uses both decimal marks invalidates any file-level convention.
        mark = (
            observed_marks
            if len(observed_marks) == 1
            else resolve_mark(
                observed_marks or marks, find_first_row(is_ambiguous, inverse_indices)
            )
        )
    values = tokens.to_floats(mark)
    is_invalid = np.isnan(values) & to_bool_array(pc.is_valid(distinct_values))
    unit_conflict = tokens.find_unit_conflict(values)
    conflicting_rows = (
        (
            find_first_row(unit_conflict[0], inverse_indices),
            find_first_row(unit_conflict[1], inverse_indices),
        )
        if unit_conflict
        else None
    )
    return ParseResult(
        values[inverse_indices],
        is_invalid[inverse_indices] if is_invalid.any() else None,
        conflicting_rows,
        tokens.detect_normalizations(mark),
    )


def parse_durations(distinct_values: Cells) -> FloatArray | None:
    """Parse durations as days, or return None if any value is not a duration. 3:20 is minutes and
    seconds if another value has three fields, and otherwise hours and minutes.
    """
    if not pc.all(pc.match_substring_regex(distinct_values, DURATION_PATTERN)).as_py():
        return None
    fields = pc.extract_regex(distinct_values, DURATION_PATTERN)
    days, first, second, third = (
        to_float_array(replace_null_tokens(field)) for field in fields.flatten()
    )
    minutes = 60 * first + second + np.nan_to_num(third) / 60
    if not np.isnan(third).all():
        minutes = np.where(np.isnan(third), minutes / 60, minutes)
    return np.asarray(np.nan_to_num(days) + minutes / 1440)


def cast_plain_numbers(text: Cells, mark: str) -> FloatArray | None:
    """Cast `text` with Arrow, or return None if that fails or the decimal `mark` is ambiguous."""

    def has_unambiguous_mark(part: Cells) -> bool:
        return not match_regex(
            part.filter(pc.match_substring(part, mark)), AMBIGUOUS_NUMBER_PATTERN
        ).all()

    if mark == "," and (contains_substring(text[:64], ".") or contains_substring(text, ".")):
        return None
    cast = try_cast(text if mark == "." else pc.replace_substring(text, ",", "."), pa.float64())
    if cast is not None and (
        has_unambiguous_mark(text[:2000])
        or not contains_substring(text, mark)
        or has_unambiguous_mark(text)
    ):
        return to_float_array(cast)
    return None


def contains_substring(text: Cells, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(text, mark)).as_py())


def detect_decimal_marks(text: Cells) -> str:
    """Return the decimal marks that `text` uses unambiguously, or "" if it is not numeric."""
    text = replace_null_tokens(text).drop_null()
    # Two shortcuts, because the tokenizer's patterns are slow to compile.
    if not (contains_substring(text, ".") or contains_substring(text, ",")):
        return ""
    if cast_plain_numbers(text, ".") is not None:
        return "."
    tokens = tokenize_numbers(text)
    return (
        tokens.detect_decimal_marks()
        if (tokens.is_valid_by_mark["."] | tokens.is_valid_by_mark[","]).all()
        else ""
    )


def compute_numeric_fraction(text: Cells) -> float:
    """Return the fraction of the non-null cells of `text` that parse as numbers."""
    non_null_cells = replace_null_tokens(text).drop_null()
    if try_cast(non_null_cells, pa.float64()) is not None:
        return 1.0
    tokens = tokenize_numbers(non_null_cells)
    return float(
        np.mean(
            tokens.is_valid_by_mark["."] | tokens.is_valid_by_mark[","] | (tokens.infinities != 0)
        )
    )


@dataclass(frozen=True)
class NumberTokens:
    """The components of each number in a column, before the decimal mark is resolved."""

    digits: Cells
    exponent: Cells
    unit: Cells
    is_negative: BoolArray
    is_parenthesized: BoolArray
    is_stored: BoolArray
    infinities: FloatArray  # ±inf where the cell spells an infinity, else 0
    is_valid_by_mark: dict[str, BoolArray]  # whether `digits` are valid under each decimal mark

    def find_ambiguous(self) -> BoolArray:
        return (
            self.is_valid_by_mark["."]
            & self.is_valid_by_mark[","]
            & match_regex(self.digits, "[.,]")
        )

    def detect_decimal_marks(self) -> str:
        point, comma = self.is_valid_by_mark["."] & ~self.is_stored, self.is_valid_by_mark[","]
        return "." * bool((point & ~comma).any()) + "," * bool((comma & ~point).any())

    def find_decimal_commas(self, mark: str) -> BoolArray:
        """Return the mask of numbers read with a decimal comma, if `mark` resolves ambiguity."""
        return self.is_valid_by_mark[","] & (~self.is_valid_by_mark["."] | (mark == ","))

    def detect_normalizations(self, mark: str) -> tuple[NormalizationKind, ...]:
        """Return the notations that `to_floats(mark)` converts."""
        comma = self.find_decimal_commas(mark)
        comma_digits, point_digits = self.digits.filter(comma), self.digits.filter(~comma)
        units = set(pc.unique(self.unit).drop_null().to_pylist())
        is_applied: dict[NormalizationKind, bool] = {
            "decimal_comma": contains_substring(comma_digits, ","),
            "thousands_separator": any(contains_substring(comma_digits, other) for other in ".' ")
            or any(contains_substring(point_digits, other) for other in ",' "),
            "percent_sign": "%" in units,
            "unit": bool(units - {"", "%"}),
            "parentheses": bool(self.is_parenthesized.any()),
        }
        return tuple(kind for kind in is_applied if is_applied[kind])

    def to_floats(self, mark: str) -> FloatArray:
        """Assemble the numbers, using `mark` as the decimal mark of the ambiguous ones."""
        comma = self.find_decimal_commas(mark)
        digits = pc.replace_substring(pc.replace_substring(self.digits, " ", ""), "'", "")
        digits = pc.if_else(
            comma,
            pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", "."),
            pc.replace_substring(digits, ",", ""),
        )
        # A textual exponent parses 71.09% to the same double as 0.7109.
        exponent = pc.if_else(pc.equal(self.unit, "%"), "e-2", self.exponent)
        text = pc.binary_join_element_wise(digits, exponent, "")
        values = to_float_array(pc.if_else(comma | self.is_valid_by_mark["."], text, None))
        return np.where(
            self.infinities != 0, self.infinities, np.where(self.is_negative, -values, values)
        )

    def find_unit_conflict(self, values: FloatArray) -> tuple[BoolArray, BoolArray] | None:
        """Return the masks of two sets of `values` with different units, or None."""
        is_parsed = ~np.isnan(values)
        units = [unit for unit in pc.unique(self.unit.filter(is_parsed)).to_pylist() if unit]
        if len(units) > 1:
            first, second = (
                is_parsed & to_bool_array(pc.equal(self.unit, unit)) for unit in units[:2]
            )
            return first, second
        # In a column with 12%, a unitless 0.15 is a fraction, but a unitless 15 is ambiguous.
        if (
            units == ["%"]
            and (is_unitless := to_bool_array(pc.equal(self.unit, "")) & (abs(values) > 1)).any()
        ):
            return to_bool_array(pc.equal(self.unit, "%")), is_unitless
        return None


def tokenize_numbers(text: Cells) -> NumberTokens:
    """Split each cell into sign, digits, exponent and unit, and validate both decimal marks."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKC")
        text = pc.replace_substring(pc.replace_substring_regex(text, "[−–‐‑]", "-"), "’", "'")
    text = pc.replace_substring_regex(pc.utf8_lower(trim_whitespace(text)), "  +", " ")
    # The accounting format of a spreadsheet writes zero as a dash beside the currency.
    text = pc.replace_substring_regex(
        text, rf"^((?:{CURRENCY_PATTERN}) ?-|- ?(?:{CURRENCY_PATTERN}))$", "0"
    )
    matches = pc.extract_regex(text, NUMBER_PATTERN)
    groups = {field.name: pc.struct_field(matches, field.name) for field in matches.type}

    def has_group(name: str, value: str | None = None) -> BoolArray:
        return to_bool_array(
            pc.not_equal(groups[name], "") if value is None else pc.equal(groups[name], value)
        )

    is_parenthesized = has_group("open") | has_group("inner", "(")
    sign_counts = (
        is_parenthesized.astype(int)
        + has_group("sign", "-")
        + has_group("inner", "-")
        + has_group("minus")
    )
    is_well_formed = (is_parenthesized == (has_group("close") ^ has_group("inner_close"))) & (
        sign_counts <= 1
    )
    is_well_formed &= ~(has_group("power") & has_group("after", "%")) & ~match_regex(
        groups["unit"], NON_UNIT_PATTERN
    )
    is_stored = has_group("stored")
    is_valid_by_mark = {
        decimal_mark: is_well_formed & match_regex(groups["digits"], DIGIT_PATTERNS[decimal_mark])
        for decimal_mark in ".,"
    }
    is_valid_by_mark[","] &= ~is_stored
    for mark, other in (".,", ",."):  # thousands separators cannot precede an exponent
        is_valid_by_mark[mark] &= ~(
            has_group("power") & to_bool_array(pc.match_substring(groups["digits"], other))
        )
    unit = pc.binary_join_element_wise(groups["before"], groups["after"], groups["unit"], "")
    unit = pc.replace_substring_regex(unit, r"[. ]", "")
    for spelling, symbol in (("eur", "€"), ("gbp", "£"), ("usd", "$"), ("us$", "$"), ("pen", "s/")):
        unit = pc.if_else(pc.equal(unit, spelling), symbol, unit)
    infinities = np.zeros(len(text))
    infinities[to_bool_array(pc.is_in(text, pa.array(["inf", "+inf", "infinity", "∞"])))] = np.inf
    infinities[to_bool_array(pc.is_in(text, pa.array(["-inf", "-infinity", "-∞"])))] = -np.inf
    return NumberTokens(
        groups["digits"],
        groups["power"],
        unit,
        sign_counts == 1,
        is_parenthesized,
        is_stored,
        infinities,
        is_valid_by_mark,
    )
