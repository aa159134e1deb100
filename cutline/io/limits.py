"""Input size limits, enforced before memory is exhausted."""

from cutline.errors import InputError

MAX_ROWS = 50_000_000
MAX_EXPANDED_ROWS = 20_000_000  # the sum of data.count
MAX_EXPANDED_CELLS = 200_000_000  # after expanding data.count; about 10 bytes each
MAX_COLUMNS = 5_000
MAX_CATEGORIES = 10_000  # per feature or segment
MAX_BYTES = 4 * 2**30  # per file, decompressed
MAX_SHEET_CELLS = 50_000_000  # in a sheet's bounding range, including empty cells
MAX_FILE_COUNT = 1_000  # lists or outcome tables in one command; each takes about 40 ms


def validate_shape(name: str, *, row_count: int = 0, column_count: int = 0) -> None:
    if row_count > MAX_ROWS:
        raise InputError(t"{name} has more than {MAX_ROWS:,} rows, the limit. Use a random sample.")
    if column_count > MAX_COLUMNS:
        raise InputError(
            t"{name} has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            t"Save it with only the columns that matter."
        )


def validate_size(name: str, byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(
            t"{name} is larger than {MAX_BYTES / 2**30:g} GiB, the limit. "
            t"Save it with fewer rows or columns."
        )


def validate_file_count(option: str, file_count: int) -> None:
    if file_count > MAX_FILE_COUNT:
        raise InputError(
            t"{option} got {file_count:,} files, and the limit is {MAX_FILE_COUNT:,}. "
            t"Give only the latest ones."
        )
