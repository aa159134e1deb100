"""Reader for a Parquet file, or for a directory of part files as Spark writes."""

from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from cutline.errors import InputError, format_quoted_list
from cutline.io import limits

from .source import fetch_bytes

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(content: bytes, name: str) -> pa.Table:
    try:
        # An INT96 timestamp of 9999-12-31 overflows to 1816 in nanoseconds.
        file = ParquetFile(pa.BufferReader(content), coerce_int96_timestamp_unit="us")
        metadata = file.metadata
        limits.validate_shape(name, row_count=metadata.num_rows, column_count=metadata.num_columns)
        uncompressed_size = sum(
            metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)
        )
        limits.validate_size(
            name, max(uncompressed_size, 4 * metadata.num_rows * metadata.num_columns)
        )
        return file.read(use_threads=False)
    except pa.ArrowException, OSError:
        raise InputError(
            t"{name} is a damaged or incomplete Parquet file. Save it again."
        ) from None


def read_parquet_directory(directory: Path) -> pa.Table:
    """Concatenate the part files in path order. A Hive partition (region=north) adds a column."""
    name, tables = directory.resolve().name, list[pa.Table]()
    if any((directory / log).is_dir() for log in ("_delta_log", ".hoodie", "metadata")):
        raise InputError(
            t"{name} is a versioned table, such as Delta or Iceberg, whose directory also contains "
            t"deleted rows. Export it as plain Parquet."
        )
    row_count = byte_count = 0
    for part_path in list_part_files(directory):
        if not (content := fetch_bytes(directory / part_path)).startswith(b"PAR1"):
            raise InputError(
                t"{name} is a directory, so it must contain only Parquet files, but {part_path} "
                t"is not one. Give the path of the table's file."
            )
        table = read_parquet(content, f"{name}/{part_path.as_posix()}")
        for key, equals, value in (
            unquote(component).partition("=") for component in part_path.parent.parts
        ):
            if equals and key not in table.column_names:
                cell = pa.scalar(None if value == NULL_PARTITION else value, pa.string())
                table = table.append_column(key, pa.repeat(cell, len(table)))
        if tables and (mismatched_columns := set(table.column_names) ^ set(tables[0].column_names)):
            raise InputError(
                t"The parts of {name} are not one table: {part_path} and the first differ in the "
                t"columns {format_quoted_list(sorted(mismatched_columns))}. "
                t"Remove the files of other tables from the directory."
            )
        tables.append(table)
        limits.validate_shape(name, row_count=(row_count := row_count + len(table)))
        limits.validate_size(name, byte_count := byte_count + table.nbytes)
    if not tables:
        raise InputError(
            t"{name} is a directory with no Parquet files. Give the path of the table's file."
        )
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(t"The parts of {name} differ in the type of a column. {error}") from None


def list_part_files(directory: Path) -> list[Path]:
    """Return the sorted relative paths of the files in `directory`, except those like _SUCCESS."""
    relative_paths = (
        path.relative_to(directory) for path in directory.rglob("*") if path.is_file()
    )
    return sorted(
        path
        for path in relative_paths
        if not any(
            component.startswith(("_", ".")) and "=" not in component for component in path.parts
        )
    )
