"""Entry point for reading a table: dispatch on the source type and file format."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cutline.config.data import DataSettings
from cutline.errors import InputError
from cutline.io import limits
from cutline.io.parsers.cells import Cells, convert_python_values, is_text, normalize_arrow_column
from cutline.localization import Term, get_text
from cutline.urls import get_display_name, is_url

from .delimited import read_delimited
from .grid import CellGrid
from .header import normalize_column_names
from .source import fetch_bytes
lazy from .parquet import read_parquet, read_parquet_directory
lazy from .workbook import read_workbook


@runtime_checkable
class ArrowTable(Protocol):
    """A table that implements the Arrow stream protocol, such as polars, PyArrow or DuckDB."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


TableSource = Path | str | pd.DataFrame | ArrowTable


def read_grid(source: TableSource, data: DataSettings, expected_names: Collection[str]) -> CellGrid:
    """Read `source` and hash it. `expected_names` are column names used to locate the header."""
    if isinstance(source, pd.DataFrame):
        grid = read_dataframe(source)
        return replace(grid, sha256=hash_grid(grid))
    if isinstance(source, ArrowTable):
        try:
            table = pa.table(source)
        except pa.ArrowException:
            raise create_source_type_error(source) from None
        grid = read_arrow(table, Term("the table"))
        return replace(grid, sha256=hash_grid(grid))
    if not isinstance(source, Path | str):
        raise create_source_type_error(source)
    if not is_url(source) and Path(source).is_dir():
        grid = read_arrow(read_parquet_directory(Path(source)), Path(source).resolve().name)
        return replace(grid, sha256=hash_grid(grid))
    content = fetch_bytes(source)
    grid = read_file(content, get_display_name(source), data, expected_names)
    if is_url(source):  # a server may add an export timestamp to each response
        footer_start = min(grid.find_footer_rows(grid.find_blank_rows()), default=grid.row_count)
        data_columns = {name: cells[:footer_start] for name, cells in grid.columns.items()}
        return replace(grid, sha256=hash_grid(replace(grid, columns=data_columns, head_columns={})))
    return replace(grid, sha256=hashlib.sha256(content).hexdigest())


def read_file(
    content: bytes, name: str, data: DataSettings, expected_names: Collection[str]
) -> CellGrid:
    """Read `content` in the format of its magic bytes, since file extensions are unreliable."""
    if content.startswith(b"\x1f\x8b"):
        content = decompress_gzip(content, name)
    if content.startswith(b"PAR1"):
        return read_arrow(read_parquet(content, name), name)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(content, name, expected_names, data.sheet)
    return read_delimited(content, name, expected_names, data.encoding)


def create_source_type_error(source: object) -> InputError:
    type_name = type(source).__name__
    hint = get_text(t" Call its collect() first.") if type_name == "LazyFrame" else ""
    return InputError(
        t"The table must be a pandas DataFrame, or a polars or Arrow table, not {type_name}.{hint}"
    )


def decompress_gzip(content: bytes, name: str) -> bytes:
    try:
        # Deflate's maximum ratio is 1,032:1. Measure a small file before buffering its output.
        if len(content) * 1032 > limits.MAX_BYTES and len(content) < limits.MAX_BYTES / 100:
            with gzip.open(io.BytesIO(content)) as file:
                limits.validate_size(name, file.seek(limits.MAX_BYTES + 1))
        decompressed = io.BytesIO()
        with gzip.open(io.BytesIO(content)) as file:
            while decompressed.write(file.read(2**24)):
                limits.validate_size(name, decompressed.tell())
        return decompressed.getvalue()
    except OSError, EOFError, zlib.error:
        raise InputError(t"{name} is a damaged or incomplete gzip file. Save it again.") from None


def read_arrow(table: pa.Table, name: str) -> CellGrid:
    limits.validate_shape(name, row_count=table.num_rows)
    names = normalize_column_names(table.column_names, name)
    for field in table.schema:
        validate_time_zone(field.type, field.name, name)
    return CellGrid(
        name,
        dict(zip(names, map(normalize_arrow_column, table.columns), strict=True)),
        format_row_number,
    )


def validate_time_zone(data_type: pa.DataType, column: str, table_name: str) -> None:
    if zone := getattr(data_type, "tz", None):
        try:
            pc.local_timestamp(pa.array([0], data_type))
        except pa.ArrowInvalid:
            raise InputError(
                t'"{column}" in {table_name} is in the time zone "{zone}", which is not in the '
                t'time zone database. Save the times in UTC, or in a zone such as "America/Lima".'
            ) from None


def read_dataframe(frame: pd.DataFrame) -> CellGrid:
    name = Term("the table")
    limits.validate_shape(name, row_count=len(frame))
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    columns = [
        *(pd.Series(frame.index.get_level_values(str(level))) for level in levels),
        *(series for _, series in frame.items()),
    ]
    names = normalize_column_names([*levels, *frame.columns], name)
    series = dict(zip(names, columns, strict=True))
    return CellGrid(
        name,
        {column_name: convert_series(series[column_name]) for column_name in names},
        format_row_number,
        series=series,
    )


def convert_series(series: pd.Series) -> Cells:
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype != object:
        try:
            return normalize_arrow_column(pa.array(series, from_pandas=True))
        except pa.ArrowException, TypeError:
            series = series.astype(object)
    try:
        return convert_python_values(series.mask(series.isna(), None).tolist())
    except UnicodeError:
        raise InputError(t'"{series.name}" in the table holds text that is not Unicode.') from None


def format_row_number(row: int) -> str:
    return get_text(t"row {row + 1}")


def hash_grid(grid: CellGrid) -> str:
    """Return the SHA-256 of the column names and cells of `grid`."""
    digest = hashlib.sha256()
    for name, cells in grid.columns.items():
        digest.update(f"{name}\n{cells.type}\n{len(cells)}\n".encode())
        if is_text(cells):
            digest.update(pc.binary_length(cells).fill_null(0).to_numpy().astype("int64").tobytes())
            digest.update(str(pd.Series(cells.fill_null(""), dtype="str").sum()).encode())
        else:
            digest.update(cells.to_numpy(zero_copy_only=False).tobytes())
    return digest.hexdigest()
