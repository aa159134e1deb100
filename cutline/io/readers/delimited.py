"""Reader for delimited text. Cells remain strings until their column is parsed."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cutline.decoding import decode_text
from cutline.errors import InputError
from cutline.io import limits
from cutline.io.parsers.cells import Cells, find_blank_cells, to_bool_array
from cutline.localization import get_text

from .content_validation import (
    validate_not_binary,
    validate_not_markup,
    validate_not_space_separated,
)
from .grid import CellGrid
from .header import HEADER_SEARCH_ROW_COUNT, Header, find_header, normalize_column_names

SEPARATORS = "\t;|,"  # the comma is last in a tie, since it is also a decimal mark
SNIFF_BYTE_COUNT = 2**18
UNCLOSED_QUOTE_MESSAGE = (
    t'opens a quotation mark (") that is not closed on that line. Close or remove it.'
)


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    field_count: int  # per data row, including an empty field after a trailing separator
    header_line_count: int  # lines up to and including the header
    regular_row_count: int  # sniffed rows with as many fields as the header


def read_delimited(
    content: bytes, name: str, expected_names: Collection[str], encoding: str | None = None
) -> CellGrid:
    validate_not_binary(content, name, encoding)
    try:
        content = (
            content.decode(encoding) if encoding else decode_text(content, name=name)
        ).encode()
    except UnicodeError:
        raise InputError(t"{name} is not text in {encoding}. Check data.encoding.") from None
    content = content.removeprefix(codecs.BOM_UTF8)
    head_text = content[:SNIFF_BYTE_COUNT].decode(errors="ignore")
    validate_not_markup(head_text, name)
    lines = io.StringIO(head_text, newline="").readlines()
    separators = [
        separator
        for separator in SEPARATORS
        if separator in head_text or separator == SEPARATORS[0]
    ]
    dialects = [
        candidate
        for separator in separators
        if (candidate := sniff_dialect(lines, separator, expected_names))
    ]
    if not dialects:
        raise InputError(t"{name} is empty.")
    dialect = max(
        dialects,
        key=lambda candidate_dialect: (
            candidate_dialect.header.match_count,
            len(candidate_dialect.header.names) > 1,
            candidate_dialect.regular_row_count,
        ),
    )
    if len(dialect.header.names) == 1:
        validate_not_space_separated(lines[dialect.header_line_count - 1 :], name)
    dialect.header.validate_not_data_row(name)
    names = normalize_column_names(dialect.header.names, name)
    if len(content) > 2 * limits.MAX_ROWS:
        limits.validate_shape(name, row_count=content.count(b"\n") - dialect.header_line_count)
    body = memoryview(content)[len("".join(lines[: dialect.header_line_count]).encode()) :]
    if (
        dialect.separator != "\t"
        and f"{dialect.separator} " in lines[dialect.header_line_count - 1]
    ):
        # Arrow recognizes a quoted field only if the quote is its first character.
        separator = dialect.separator.encode()
        body = memoryview(re.sub(re.escape(separator) + rb' +"', separator + b'"', body))

    fields, irregular_rows = parse_fields(body, dialect, name)
    fields, short_rows = merge_irregular_rows(fields, irregular_rows, dialect)
    has_quotes = content.find(b'"', len(content) - len(body)) >= 0
    line_break_counts = count_line_breaks(fields) if has_quotes else {}

    def locate_row(row: int) -> str:
        offset = sum(count for index, count in line_break_counts.items() if index < row)
        return get_text(t"line {dialect.header_line_count + row + 1 + offset}")

    if (
        row := find_unclosed_quote_row(fields, dialect, short_rows) if line_break_counts else None
    ) is not None:
        raise InputError(t"{name}, {locate_row(row)} {UNCLOSED_QUOTE_MESSAGE}")
    overlong_rows = [
        row for row, cells in irregular_rows.items() if len(cells) > dialect.field_count
    ]
    for cells in fields[len(names) :]:
        overlong_rows += np.flatnonzero(~find_blank_cells(cells))[:1].tolist()
    if overlong_rows:
        raise InputError(
            t"{name}, {locate_row(min(overlong_rows))} has more fields than the header's "
            t"{len(names)}, so its values may be in the wrong columns. Quote any value that "
            t"contains the separator ({dialect.separator!r}), such as a number with a decimal "
            t"comma, or give every column a name."
        )
    short_rows = {row: count for row, count in short_rows.items() if count < len(names)}
    columns = dict(zip(names, fields, strict=False))
    return CellGrid(name, columns, locate_row, separator=dialect.separator, short_rows=short_rows)


def sniff_dialect(
    lines: list[str], separator: str, expected_names: Collection[str]
) -> Dialect | None:
    """Return the dialect of `lines` under `separator`, or None if every row is blank."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, end_line_numbers = [], []
    try:
        for row in islice(reader, HEADER_SEARCH_ROW_COUNT):
            rows.append(row)
            end_line_numbers.append(reader.line_num)
    except csv.Error:  # a field exceeds csv.field_size_limit(); the preceding rows suffice
        pass
    if not (header := find_header(rows, expected_names)):
        return None
    widths = Counter(len(row) for row in rows[header.index + 1 :] if any(row))
    modal_width = max(widths, key=widths.__getitem__, default=0)
    regular_row_count = widths[len(rows[header.index])]
    return Dialect(
        separator,
        header,
        max(modal_width, len(header.names)),
        end_line_numbers[header.index],
        regular_row_count,
    )


def parse_fields(
    body: memoryview, dialect: Dialect, name: str
) -> tuple[list[Cells], dict[int, list[str]]]:
    """Return the columns of the rows with `dialect.field_count` fields, and the other rows by
    index.
    """
    irregular_rows: dict[int, list[str]] = {}
    has_overlong_row = False

    def handle_irregular_row(row: Any) -> str:
        nonlocal has_overlong_row
        if not has_overlong_row:  # the first overlong row is an error, so skip the rest
            text = io.StringIO(row.text[: csv.field_size_limit()], newline="")
            cells = next(csv.reader(text, delimiter=dialect.separator), [])
            irregular_rows[row.number - 1] = cells if any(map(str.strip, cells)) else []
            has_overlong_row = len(irregular_rows[row.number - 1]) > dialect.field_count
        return "skip"

    positional_names = [str(column_index) for column_index in range(dialect.field_count)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body if len(body) else b"\n"),
            # Threads triple the CPU time and lose the row numbers.
            pyarrow.csv.ReadOptions(
                use_threads=False, column_names=positional_names, block_size=2**22
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handle_irregular_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positional_names, pa.string())),
        )
    except pa.ArrowInvalid:
        raise InputError(
            t"{name} cannot be split into rows: some line {UNCLOSED_QUOTE_MESSAGE}"
        ) from None
    limits.validate_shape(name, row_count=table.num_rows)
    return table.columns, irregular_rows


def merge_irregular_rows(
    fields: list[Cells], irregular_rows: dict[int, list[str]], dialect: Dialect
) -> tuple[list[Cells], dict[int, int]]:
    """Insert `irregular_rows` into `fields` at their indices, padding short rows with blanks.
    Return the columns and each short row's field count.
    """
    if not irregular_rows:
        return fields, {}
    is_irregular = np.zeros(len(fields[0]) + len(irregular_rows), bool)
    is_irregular[list(irregular_rows)] = True
    order = np.argsort(np.argsort(is_irregular, kind="stable"), kind="stable")
    merged = []
    for column_index, cells in enumerate(fields):
        extra = pa.array(
            [
                row[column_index] if column_index < len(row) else ""
                for row in irregular_rows.values()
            ]
        )
        merged.append(pa.chunked_array([*cells.chunks, extra]).take(order))
    return merged, {
        row: len(cells)
        for row, cells in irregular_rows.items()
        if 0 < len(cells) < dialect.field_count
    }


def count_line_breaks(fields: list[Cells]) -> dict[int, int]:
    """Return the number of embedded line breaks by row index, omitting rows with none."""
    line_break_counts = Counter[int]()
    for cells in fields:
        data = (chunk.buffers()[2] for chunk in cells.chunks)
        if any(re.search(b"\n", buffer) for buffer in data if buffer):
            counts = pc.count_substring(cells, "\n").to_numpy()
            rows = np.flatnonzero(counts)
            line_break_counts.update(dict(zip(rows.tolist(), counts[rows].tolist(), strict=True)))
    return line_break_counts


def find_unclosed_quote_row(
    fields: list[Cells], dialect: Dialect, short_rows: dict[int, int]
) -> int | None:
    """Return the index of the first row in which an unclosed quote made one cell of several
    rows.
    """
    for cells in fields:
        is_multiline = to_bool_array(pc.match_substring(cells, "\n"))
        if not is_multiline.any():
            continue
        texts, rows = cells.filter(is_multiline), np.flatnonzero(is_multiline)
        embedded_row_counts = np.maximum(pc.count_substring(texts, "\n").to_numpy() - 1, 1)
        separator_counts = pc.count_substring(texts, dialect.separator).to_numpy()
        resembles_rows = separator_counts >= embedded_row_counts * (len(dialect.header.names) - 1)
        # Free text also contains line breaks and separators, but not at this constant ratio.
        is_conclusive = (resembles_rows.all() and separator_counts.max() >= 6) | (
            embedded_row_counts >= 20
        )
        if (
            is_unclosed := resembles_rows & (is_conclusive | np.isin(rows, list(short_rows)))
        ).any():
            return int(rows[is_unclosed][0])
    return None
