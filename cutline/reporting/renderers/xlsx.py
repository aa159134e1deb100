"""An xlsx writer that stores numbers as numeric cells and never stores text as a formula."""

import datetime as dt
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xlsxwriter import Workbook

DEFAULT_CREATION_DATE = "2000-01-01"  # XlsxWriter defaults to the current time


@dataclass(frozen=True)
class StyledCell:
    """A cell value with XlsxWriter format properties."""

    value: float | str | None
    style: Mapping[str, Any]


@dataclass(frozen=True)
class Sheet:
    name: str
    header: Sequence[str]
    rows: Iterable[Sequence[Any]]
    formats: Sequence[str] = ()  # Excel's number format for each column
    widths: Sequence[int] = ()
    note: str = ""  # written beside the table, so that the header stays in the first row


def write_sheets(sheets: Iterable[Sheet], *, date: str = DEFAULT_CREATION_DATE) -> bytes:
    """Serialize `sheets` deterministically, so that an unchanged file keeps its digest."""
    with Workbook(buffer := io.BytesIO(), {"in_memory": True}) as workbook:
        workbook.set_properties({"created": dt.datetime.fromisoformat(date)})
        header_format = workbook.add_format(
            {"bold": True, "bottom": 1, "text_wrap": True, "valign": "bottom"}
        )
        for sheet in sheets:
            worksheet = workbook.add_worksheet(sheet.name)
            worksheet.freeze_panes(1, 0)
            for column, title in enumerate(sheet.header):
                style = {"num_format": sheet.formats[column]} if sheet.formats else {}
                width = sheet.widths[column] if sheet.widths else 16
                worksheet.set_column(column, column, width, workbook.add_format(style))
                worksheet.write_string(0, column, title, header_format)
            if sheet.note:
                worksheet.write_string(0, len(sheet.header) + 1, sheet.note)
            for row, cells in enumerate(sheet.rows, start=1):
                for column, cell in enumerate(cells):
                    cell_format = None
                    if isinstance(cell, StyledCell):
                        cell_format, cell = workbook.add_format(dict(cell.style)), cell.value
                    if isinstance(cell, str):
                        # XlsxWriter would parse <r>…</r> as rich text markup.
                        worksheet.write_string(
                            row, column, cell + " " * cell.endswith("</r>"), cell_format
                        )
                    elif cell is not None:
                        worksheet.write(row, column, cell, cell_format)
    return buffer.getvalue()
