"""Reader for spreadsheet workbooks, including sheet selection."""

import io
import re
import zipfile
from collections.abc import Collection, Sequence
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, PasswordError

from cutline.errors import InputError, format_quoted_list
from cutline.io import limits
from cutline.io.column_names import resolve_name
from cutline.io.errors import AmbiguousInputError
from cutline.io.parsers.cells import UNCALCULATED_MARKER, convert_python_values, find_blank_cells
from cutline.localization import get_text

from .formulas import find_uncalculated_cells, parse_column_letters
from .grid import CellGrid
from .header import HEADER_SEARCH_ROW_COUNT, Header, find_header, normalize_column_names

ODS_UNSUPPORTED_PATTERN = rb'value-type="error"|number-rows-spanned="(?!1")'


def read_workbook(
    content: bytes, name: str, expected_names: Collection[str], sheet: str | None
) -> CellGrid:
    try:
        is_zip, load_merged_cells = content.startswith(b"PK"), True
        if is_zip:
            load_merged_cells = inspect_archive(content, name)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            worksheet, header = select_sheet(
                workbook, name, expected_names, sheet, load_merged_cells=load_merged_cells
            )
            has_multiple_sheets = len(workbook.sheet_names) > 1
            uncalculated_cells = find_uncalculated_cells(content, worksheet.name) if is_zip else []
            rows = read_data_rows(
                worksheet, header, uncalculated_cells, load_merged_cells=load_merged_cells
            )
    except PasswordError:
        raise InputError(t"{name} is locked with a password. Save a copy without one.") from None
    except CalamineError, zipfile.BadZipFile:
        raise InputError(
            t"{name} is not a workbook that can be read: it is damaged, or another kind of "
            t"archive. Unpack it, or save it again as xlsx or CSV."
        ) from None
    header.validate_not_data_row(name)
    columns = [
        convert_python_values(replace_cell_errors(values)) for values in zip(*rows, strict=True)
    ]
    # Sheet cells cannot shift, so columns beyond the header are annotations, not an error.
    padded_names = header.names + [""] * (len(columns) - len(header.names))
    named_columns = {
        column: cells
        for column, header_name, cells in zip(
            normalize_column_names(padded_names, name), padded_names, columns, strict=False
        )
        if header_name or not find_blank_cells(cells).all()
    }
    first_row_number = (worksheet.start or (0, 0))[0] + header.index + 2
    location_prefix = get_text(t'sheet "{worksheet.name}", ') if has_multiple_sheets else ""
    return CellGrid(
        name,
        named_columns,
        lambda row: get_text(t"{location_prefix}row {first_row_number + row}"),
        sheet=worksheet.name if has_multiple_sheets else None,
        has_uncalculated_cells=bool(uncalculated_cells),
    )


def replace_cell_errors(values: Sequence[object]) -> Sequence[object]:
    """Replace each CellError with "#N/A", since an empty label cell may mean the negative class."""
    if CellError not in map(type, values):
        return values
    return ["#N/A" if isinstance(value, CellError) else value for value in values]


def read_data_rows(
    sheet: CalamineSheet,
    header: Header,
    uncalculated_cells: list[tuple[int, int]],
    *,
    load_merged_cells: bool,
) -> list[list[Any]]:
    """Return the rows below `header`, with merged cells filled down and `uncalculated_cells` set to
    UNCALCULATED_MARKER.
    """
    rows: list[list[Any]] = sheet.to_python(empty_as_none=True, preserve_errors=True)
    rows = rows[header.index + 1 :]
    top, left = sheet.start or (0, 0)
    top += header.index + 1
    for row_index, column in uncalculated_cells:
        if top <= row_index < top + len(rows) and 0 <= column - left < len(rows[0]):
            rows[row_index - top][column - left] = UNCALCULATED_MARKER
    # A vertically merged range stores its value in the first row only.
    for (first_row, column), (last_row, _) in (
        load_merged_cells and sheet.merged_cell_ranges
    ) or ():
        if top <= first_row < top + len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first_row - top + 1 : last_row - top + 1]:
                row[column - left] = rows[first_row - top][column - left]
    return rows


def inspect_archive(content: bytes, name: str) -> bool:
    """Return whether the workbook is xlsx, whose merged cells can be read. Raise InputError if it
    exceeds the size limits, or is an ods file with error cells or vertically merged cells.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.validate_size(name, sum(member.file_size for member in archive.infolist()))
        if "content.xml" in archive.namelist() and re.search(
            ODS_UNSUPPORTED_PATTERN, archive.read("content.xml")
        ):
            raise InputError(
                t"{name} has errors or cells merged down several rows, and in an ods file those "
                t"cannot be told from empty cells. Save it as xlsx."
            )
        for member in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                continue
            with archive.open(member) as xml:
                last_cell = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', xml.read(4096))
            if not last_cell:
                continue
            # A sheet is loaded as a dense array, so one distant cell can exhaust memory.
            if parse_column_letters(last_cell[1]) * int(last_cell[2]) > limits.MAX_SHEET_CELLS:
                cell_reference = (last_cell[1] + last_cell[2]).decode()
                raise InputError(
                    t"{name} has a sheet that reaches cell {cell_reference}, "
                    t"beyond the limit of {limits.MAX_SHEET_CELLS:,} cells. Delete the unused rows "
                    t"and columns, or save the table as CSV."
                )
        return "xl/workbook.xml" in archive.namelist()


def select_sheet(
    workbook: CalamineWorkbook,
    name: str,
    expected_names: Collection[str],
    sheet_name: str | None,
    *,
    load_merged_cells: bool,
) -> tuple[CalamineSheet, Header]:
    """Return the sheet `sheet_name`, or else the visible sheet whose header matches best."""
    # Ignore `sheet_name` for a single sheet: inference data may name it differently.
    if sheet_name and len(workbook.sheet_names) > 1:
        titles = [
            resolve_name(
                sheet_name,
                workbook.sheet_names,
                error_prefix=get_text(t"{name} has no sheet"),
                key="data.sheet",
            )
        ]
    else:
        visible_sheets = (
            entry
            for entry in workbook.sheets_metadata
            if entry.visible == type(entry.visible).Visible
        )
        titles = [entry.name for entry in visible_sheets if entry.typ == type(entry.typ).WorkSheet]
    candidates = []
    for title in titles:
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=load_merged_cells)
        if header := find_header(sheet.to_python(nrows=HEADER_SEARCH_ROW_COUNT), expected_names):
            candidates.append((sheet, header))
    if not candidates:
        raise InputError(
            get_text(t"{name} is empty.")
            if not sheet_name
            else get_text(t'Sheet "{sheet_name}" is empty.')
        )
    best_match = max((header.match_count, header.is_default_candidate) for _, header in candidates)
    best_candidates = [
        (sheet, header)
        for sheet, header in candidates
        if (header.match_count, header.is_default_candidate) == best_match
    ]
    if len(best_candidates) > 1 and best_match[0]:
        sheet_names = format_quoted_list(candidate.name for candidate, _ in best_candidates)
        raise AmbiguousInputError(
            t"{name} has the expected columns on several sheets: {sheet_names}. "
            t"Name the one to read in data.sheet.",
            "sheet",
        )
    return max(best_candidates, key=lambda pair: pair[0].height * pair[0].width)
