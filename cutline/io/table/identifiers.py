"""Detection of identifier columns and duplicate rows."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cutline.analysis.arrays import BoolArray, FloatArray, IntArray
from cutline.io.column_names import match_names, split_name
from cutline.io.parsers.cells import (
    EXTENDED_NULL_TOKENS,
    Cells,
    cast_to_text,
    factorize_cells,
    is_text,
    match_regex,
    replace_null_tokens,
    to_bool_array,
    to_float_array,
    trim_whitespace,
    try_cast,
)
from cutline.io.parsers.dates import compute_date_fraction, parse_numeric_dates
from cutline.io.parsers.numeric import compute_numeric_fraction
from cutline.io.readers.header import UNNAMED_PREFIX

from .input_table import InputTable
from .type_inference import DATE_WORDS, sample_cells

ID_WORDS = {"id", "uuid", "guid", "dni", "ruc", "nif", "ssn", "folio"}
PERSON_WORDS = {
    *("customer", "cust", "client", "user", "account", "patient", "member", "subscriber"),
    *("employee", "student", "person", "household", "cliente", "usuario", "cuenta", "paciente"),
    *("socio", "empleado", "alumno", "kunde", "kunden", "acct", "borrower", "applicant"),
}
RECORD_WORDS = {
    *("lead", "order", "invoice", "case", "row", "record", "transaction", "opportunity"),
    *("application", "policy", "pedido", "factura", "caso", "oportunidad", "solicitud", "loan"),
}
KEY_AFFIXES = {
    *("id", "no", "nr", "nro", "number", "numero", "nummer", "num", "nbr"),
    *("code", "codigo", "cod", "key", "ref"),
}
ID_NAMES = PERSON_WORDS | {
    name
    for owner in PERSON_WORDS | RECORD_WORDS
    for tag in KEY_AFFIXES
    for name in (owner + tag, tag + owner)
}
CONTACT_WORDS = {"name", "fullname", "nombre", "email", "correo"}
# Shared by many people, so neither identifiers nor group keys.
NAME_PARTS = {
    *("firstname", "givenname", "forename", "middlename", "lastname", "surname", "familyname"),
    *("fname", "lname", "firstnm", "lastnm", "nombredepila"),
    *("nombres", "primernombre", "apellido", "apellidos", "vorname", "nachname", "prenom"),
}
MEASURE_WORDS = {  # a long number in a column so named is a timestamp or an amount
    *DATE_WORDS,
    *("time", "ts", "at", "created", "epoch", "amount", "price", "value", "revenue", "income"),
    *("salary", "balance", "cost", "monto", "precio", "valor", "ingreso", "ingresos", "saldo"),
}
MAX_MEAN_KEY_STEP = 20
MIN_IDENTIFIER_CARDINALITY = 50  # below this, a column with repeats is categorical


@dataclass(frozen=True)
class Identifier:
    name: str
    non_null_count: int
    distinct_count: int

    @property
    def has_repeats(self) -> bool:
        return self.distinct_count < self.non_null_count


def is_identifier_name(name: str) -> bool:
    """Return whether the column `name` denotes an identifier, such as `customer_no` or `email`."""
    name_words = [word for word in split_name(name) if word not in ("de", "del")]
    if (
        not name_words or name.startswith(UNNAMED_PREFIX) or name_words[0] in ("count", "recuento")
    ):  # an aggregate, such as "Count of id"
        return False
    joined_name = "".join(name_words)
    is_contact = joined_name in CONTACT_WORDS or (
        len(name_words) == 2 and {*name_words} & CONTACT_WORDS and {*name_words} & PERSON_WORDS
    )
    return (
        joined_name in ID_NAMES
        or bool(is_contact)
        or bool({name_words[0], name_words[-1]} & ID_WORDS)
    )


def has_code_pattern(cells: Cells) -> bool:
    """Return whether `cells` are alphanumeric codes such as C-0042, or email addresses."""
    if not is_text(cells) or try_cast(cells[:MIN_IDENTIFIER_CARDINALITY], pa.float64()) is not None:
        return False
    if len(pc.unique(sampled_cells := sample_cells(cells))) < MIN_IDENTIFIER_CARDINALITY // 2:
        return False
    code_pattern = r"^([A-Za-z]{1,8}[-_ ]?\d{3,}|[\w-]{6,}|\S+@\S+\.\w+)$"
    is_alphanumeric = (
        match_regex(sampled_cells, code_pattern).all()
        and match_regex(sampled_cells, r"(?i)[a-z].*\d|\d.*[a-z]|@").mean() >= 0.7
    )
    return (
        bool(is_alphanumeric)
        and max(compute_date_fraction(sampled_cells), compute_numeric_fraction(sampled_cells)) < 0.5
    )


def has_long_numeric_keys(name: str, cells: Cells) -> bool:
    """Return whether `cells` are non-round integers of at least eight digits and nearly constant
    length, such as account or telephone numbers.
    """
    if not match_regex(
        cast_to_text(cells[:MIN_IDENTIFIER_CARDINALITY]), r"^\s*\d{8,}(\.0)?\s*$"
    ).any():
        return False
    if MEASURE_WORDS & {*split_name(name)}:
        return False
    sampled_cells = pc.replace_substring_regex(sample_cells(cast_to_text(cells)), r"\.0$", "")
    if (
        not match_regex(sampled_cells, r"^\d+$").all()
        or match_regex(sampled_cells, "0$").mean() > 0.3
    ):
        return False
    lengths = np.asarray(pc.utf8_length(sampled_cells))
    if (lengths == 8).all() and parse_numeric_dates(to_float_array(sampled_cells)) is not None:
        return False
    # A tenth of random keys lose a leading zero when they are stored as numbers.
    return bool(np.mean(lengths == max(lengths.max(), 8)) >= 0.8 or lengths.min() >= 11)


def is_sequential_key(name: str, values: FloatArray) -> bool:
    """Return whether integer `values` enumerate rows: they are consecutive, repeat far less than a
    measurement with that range would, or are unique and ascend in small steps.
    """
    if (
        len(values) < MIN_IDENTIFIER_CARDINALITY
        or not np.isfinite(values).all()
        or (values[:MIN_IDENTIFIER_CARDINALITY] % 1).any()
    ):
        return False
    keys, counts = np.unique(values, return_counts=True)
    key_count, span = len(keys), np.ptp(keys)
    if key_count < MIN_IDENTIFIER_CARDINALITY or (keys % 1).any():
        return False
    repeat_count = len(values) - key_count
    if span == key_count - 1 and not repeat_count:
        return True
    if MEASURE_WORDS & {*split_name(name)}:
        return False
    if keys[0] >= 10**7 and keys[-1] < 10**8 and parse_numeric_dates(keys) is not None:
        return False  # dates such as 20260131
    if counts.min() == counts.max():  # unique, or a balanced panel
        repeat_count = 0
    # A uniform distribution has the fewest repeats of any over this span.
    expected_repeats = key_count**2 / (2 * span)
    if expected_repeats > 10 + 5 * repeat_count and repeat_count <= 0.02 * key_count:
        return True
    if repeat_count or not (np.diff(values) >= 0).all():
        return False
    return bool(span < keys[0] or span < MAX_MEAN_KEY_STEP * key_count)


def is_shared_name(table: InputTable, name: str) -> bool:
    """Return whether column `name` contains non-unique personal names, such as first names."""
    name_words = split_name(name)
    if any("".join(name_words[start:]) in NAME_PARTS for start in range(len(name_words))):
        return True
    if not (is_identifier_name(name) and {"name", "nombre"} & {*name_words}):
        return False
    sampled_cells = sample_cells(cast_to_text(table.get_cells(name)))
    is_single_word = len(sampled_cells) and match_regex(sampled_cells, r"^\pL+$").mean() > 0.7
    return (
        bool(is_single_word)
        and len(pc.unique(sampled_cells)) >= 20
        and profile_identifier(table, name).has_repeats
    )


def profile_identifier(table: InputTable, name: str) -> Identifier:
    """Count the non-null and distinct values of column `name`."""
    cells = table.get_cells(name)
    if (integers := try_cast(cells, pa.int64())) is not None and not integers.null_count:
        sorted_values = np.sort(integers.to_numpy())  # several times faster than hashing
        if (sorted_values[1:] != sorted_values[:-1]).all():
            return Identifier(name, len(cells), len(cells))
    elif is_text(cells) and pc.all(pc.less(cells[:-1], cells[1:]), skip_nulls=False).as_py():
        return Identifier(name, len(cells), len(cells))
    non_null_cells = replace_null_tokens(cast_to_text(cells)).drop_null()
    return Identifier(name, len(non_null_cells), pc.count_distinct(non_null_cells).as_py())


def find_identifiers(
    table: InputTable, excluded_names: Collection[str], *, match_values: bool
) -> list[Identifier]:
    """Return the identifier columns outside `excluded_names`, person identifiers first. If
    `match_values`, values such as C-0042 qualify a column regardless of its name.
    """
    data, identifiers = table.settings.data, []
    configured_names = [*(data.features or ()), *data.categories, *data.segments]
    for name, cells in table.grid.columns.items():
        if name in excluded_names or any(
            match_names(configured_name, [name]) for configured_name in configured_names
        ):
            continue
        matches_name = is_identifier_name(name)
        matches_values = (
            match_values
            and not matches_name
            and (has_code_pattern(cells) or has_long_numeric_keys(name, cells))
        )
        if (
            not (matches_name or matches_values)
            or has_fractions(cells)
            or is_shared_name(table, name)
        ):
            continue
        identifier = profile_identifier(table, name)
        rows_per_value = identifier.non_null_count / max(identifier.distinct_count, 1)
        is_person = matches_name and is_person_identifier(name)
        has_high_cardinality = identifier.distinct_count >= (
            20 if is_person else MIN_IDENTIFIER_CARDINALITY
        )
        if (identifier.distinct_count > 2 and rows_per_value < 2) or (
            has_high_cardinality and (is_person or rows_per_value <= 20)
        ):
            identifiers.append(identifier)
    return sorted(
        identifiers,
        key=lambda candidate: (
            not is_person_identifier(candidate.name),
            -candidate.distinct_count,
            candidate.name,
        ),
    )


def select_most_distinct(identifiers: list[Identifier]) -> Identifier | None:
    return max(identifiers, key=lambda candidate: candidate.distinct_count, default=None)


def is_person_identifier(name: str) -> bool:
    return any(person in "".join(split_name(name)) for person in PERSON_WORDS)


def has_fractions(cells: Cells) -> bool:
    sampled_cells = sample_cells(cast_to_text(cells[:2000])).to_pylist()
    return any(
        re.fullmatch(r"-?\d+[.,]\d?[1-9]\d?|-?\d+[.,]\d{4,}\D?", cell) for cell in sampled_cells
    )


def encode_groups(table: InputTable, name: str) -> IntArray:
    """Return zero-based group ids for column `name`. Each null row is a singleton group."""
    column = table.read_categories(name).drop_categories(EXTENDED_NULL_TOKENS)
    is_ungrouped = column.codes < 0
    return np.where(is_ungrouped, len(column) + np.cumsum(is_ungrouped) - 1, column.codes)


def find_duplicate_rows(table: InputTable, identifier: str | None) -> BoolArray:
    """Return a mask of the rows that equal an earlier row in every named column."""
    is_duplicate, rows = np.zeros(table.row_count, bool), np.arange(table.row_count)
    row_keys: IntArray = np.zeros(len(rows), np.int64)
    if identifier:
        values, row_keys = factorize_cells(
            replace_null_tokens(cast_to_text(table.get_cells(identifier)))
        )
        has_identifier = to_bool_array(values.is_valid())[row_keys]
        rows, row_keys = rows[has_identifier], row_keys[has_identifier].astype(np.int64)
    for name in table.grid.columns:
        if name == identifier or name.startswith(UNNAMED_PREFIX):
            continue
        # Keep only the rows whose key is still shared, so most columns are never read.
        has_duplicate = np.bincount(row_keys)[row_keys] > 1
        rows, row_keys = rows[has_duplicate], row_keys[has_duplicate]
        if not len(rows):
            return is_duplicate
        cells = table.get_cells(name).take(rows)
        values, codes = factorize_cells(
            pc.utf8_lower(trim_whitespace(cells)) if is_text(cells) else cells
        )
        row_keys = factorize_cells(pa.array(row_keys * len(values) + codes))[1].astype(np.int64)
    is_duplicate[rows] = True
    is_duplicate[rows[np.unique(row_keys, return_index=True)[1]]] = False
    return is_duplicate
