"""Operations on `Cells`: an Arrow array of string, float64, int64 or timestamp."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from string import ascii_lowercase
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray
from cutline.schemas.normalization import NormalizationKind

type Cells = Any  # pyarrow.Array or pyarrow.ChunkedArray, which have no type stubs

TIMESTAMP_TYPE = pa.timestamp("us")
# Invisible suffix of a numeric cell in a mixed-type column. Such a number is unambiguous, and is
# excluded from decimal mark detection.
STORED_NUMBER_MARKER = "\u2063"
UNCALCULATED_MARKER = "#formula never calculated"  # replaces a formula with no cached result
WHITESPACE = " \t\r\n\x00\xa0\u202f\u3000\u200b\ufeff"

# NULL_TOKENS apply to every column. The extended ones may be valid categories.
NULL_TOKENS = ("", "n/a", "nan", "null", "<na>", "nat", "\\n", "#n/a", "#n/d", "#nv", "#null!")
EXTENDED_NULL_TOKENS = (
    *NULL_TOKENS,
    *("na", "n.a.", "none", "nil", "missing", "unknown", "-", "--", "---", "–", "—", "?", "."),
    *("n/d", "nd", "n.d.", "s/d", "s/i", "sin dato", "sin datos", "desconocido", "k.a.", "k. a."),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#¡div/0!", "#¡valor!", "#¡ref!"),
    *("#¿nombre?", "#¡num!", "#wert!", "#bezug!", "#zahl!", "#spill!", "#calc!"),
    *(f".{letter}" for letter in ascii_lowercase),  # Stata's and SAS's extended missing values
)
# How R, pandas and databases export a null.
STANDARD_NULL_TOKENS = ("", "na", "nan", "null", "<na>", "nat", "\\n")


@dataclass(frozen=True)
class ParseResult:
    """A column parsed as numbers or dates, with its parse errors."""

    values: NDArray[Any]  # NaN or NaT where blank or invalid
    is_invalid: BoolArray | None = None  # None if every cell is valid
    conflicting_rows: tuple[int, int] | None = None  # two rows with incompatible formats
    normalizations: tuple[NormalizationKind, ...] = ()


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type))


def to_bool_array(flags: Cells) -> BoolArray:
    """Convert the Arrow boolean array `flags` to NumPy, mapping null to False."""
    return np.asarray(pc.fill_null(flags, False).to_numpy(zero_copy_only=False), dtype=bool)


def match_regex(text: Cells, pattern: str) -> BoolArray:
    return to_bool_array(pc.match_substring_regex(text, pattern))


def to_float_array(cells: Cells) -> FloatArray:
    """Return `cells` as a writable array that shares no memory with the source DataFrame."""
    numbers = cells.cast(pa.float64(), safe=False)
    return np.require(numbers.to_numpy(zero_copy_only=False), np.float64, "W")


def trim_whitespace(text: Cells) -> Cells:
    return pc.utf8_trim(text, WHITESPACE)


def find_blank_cells(cells: Cells) -> BoolArray:
    if is_text(cells):
        chunks = getattr(cells, "chunks", None) or [cells]  # per chunk, to avoid a full copy
        return ~np.concatenate(
            [to_bool_array(pc.not_equal(trim_whitespace(chunk), "")) for chunk in chunks]
        )
    return to_bool_array(pc.is_null(cells, nan_is_null=True))


def replace_null_tokens(text: Cells) -> Cells:
    """Trim `text` and replace EXTENDED_NULL_TOKENS, such as "N/A", with null."""
    text = trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(EXTENDED_NULL_TOKENS)), None, text)


def find_null_token(text: Cells) -> str | None:
    """Return the first of the null cells `text` that is not in STANDARD_NULL_TOKENS, or None."""
    tokens = trim_whitespace(pc.unique(text)).drop_null().to_pylist()
    return next((token for token in tokens if token.lower() not in STANDARD_NULL_TOKENS), None)


def cast_to_text(cells: Cells) -> Cells:
    """Cast `cells` to strings, with integers in full and midnight omitted from timestamps."""
    if is_text(cells):
        return cells
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"( 00:00:00)?\.0+$", "")
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        integers = try_cast(cells, pa.int64())
        cells = cells if integers is None else integers
    return cells.cast(pa.string())


def try_cast(cells: Cells, data_type: Any) -> Cells | None:
    """Cast `cells` to `data_type`, or return None if any cell fails."""
    try:
        cells[:64].cast(data_type)  # a failing cast is slow, so try a prefix first
        return cells.cast(data_type)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def factorize_cells(cells: Cells) -> tuple[Cells, IntArray]:
    """Return the distinct values of `cells`, including null, and each cell's index into them."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        if not len(encoded):
            return pa.array([], cells.type), np.empty(0, np.int32)
        inverse_indices = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
        return encoded.chunks[-1].dictionary, inverse_indices
    return encoded.dictionary, encoded.indices.to_numpy()


def find_first_row(flags: BoolArray, inverse_indices: IntArray) -> int:
    """Return the index of the first row whose distinct value is set in `flags`."""
    return int(np.argmax(flags[inverse_indices]))


def count_categories(codes: IntArray, category_count: int) -> IntArray:
    """Count each non-negative code, in blocks because np.bincount copies its input to int64."""
    step = max(2**18, category_count)
    blocks = (codes[start : start + step] + 1 for start in range(0, len(codes), step))
    counts = (np.bincount(block, minlength=category_count + 1)[1:] for block in blocks)
    return sum(counts, np.zeros(category_count, np.int64))


def normalize_arrow_column(cells: Cells) -> Cells:
    """Cast an Arrow column of any type to one of the four `Cells` types."""
    data_type = cells.type
    if pa.types.is_dictionary(data_type):
        return normalize_arrow_column(cells.cast(data_type.value_type))
    if pa.types.is_timestamp(data_type) or pa.types.is_date(data_type):
        time_zone = getattr(data_type, "tz", None)
        return (pc.local_timestamp(cells) if time_zone else cells).cast(TIMESTAMP_TYPE, safe=False)
    if pa.types.is_duration(data_type):  # in days, like the difference of two dates
        microseconds = cells.cast(pa.duration("us"), safe=False).cast(pa.int64())
        return pc.divide(microseconds.cast(pa.float64(), safe=False), 86_400e6)
    if pa.types.is_float64(data_type):
        return cells
    if pa.types.is_decimal(data_type):  # float64 would round long keys
        if (integers := try_cast(cells, pa.int64())) is not None:
            return integers
        if (integers := try_cast(cells, pa.decimal256(76, 0))) is not None:
            return integers.cast(pa.string())
    if pa.types.is_floating(data_type) or pa.types.is_decimal(data_type):
        # Cast through text: float32 0.7 would widen to 0.699999988, below a threshold of 0.7.
        return cells.cast(pa.string()).cast(pa.float64())
    for target in (pa.int64(), pa.string())[not pa.types.is_integer(data_type) :]:
        if (cast := try_cast(cells, target)) is not None:
            return cast
    return convert_python_values(cells.to_pylist())


def convert_python_values(values: Sequence[object]) -> Cells:
    """Convert `values` to `Cells`, with None as null. A mixed-type column becomes text."""
    value_types = set(map(type, values)) - {type(None)}
    if value_types <= {str}:
        return pa.array(values, pa.string())
    if value_types == {float}:
        return pa.array(values, pa.float64())
    if value_types == {dt.date}:
        return pa.array(values, pa.date32()).cast(TIMESTAMP_TYPE)
    return pa.array(map(format_cell_value, values), pa.string(), size=len(values))


def format_cell_value(value: object) -> str | None:
    """Format one `value` of a mixed-type column, suffixing a float with STORED_NUMBER_MARKER."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        number = float(value)
        return str(int(number)) if number.is_integer() else f"{number!r}{STORED_NUMBER_MARKER}"
    if isinstance(value, dt.timedelta):
        return format_cell_value(value / dt.timedelta(days=1))
    return str(value)
