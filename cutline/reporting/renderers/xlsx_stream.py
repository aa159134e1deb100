"""An xlsx writer for one long table, in memory that depends only on the compressed size.

XlsxWriter writes the package and the header. The rows are streamed into its worksheet, because its
cell objects take several times the CPU time, in `constant_memory` mode too.
"""

import html
import io
import math
import re
from collections.abc import Iterator
from zipfile import ZipFile

import pandas as pd
from xlsxwriter.utility import xl_col_to_name, xl_range

from .xlsx import Sheet, write_sheets

WORKSHEET_PATH = "xl/worksheets/sheet1.xml"
ROWS_PER_CHUNK = 10_000
MAX_CELL_CHARACTERS = 32_767
COMPRESSION_LEVEL = 3
# Written as _xHHHH_: what XML cannot hold, and the start of literal text of that form.
ESCAPED_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


def write_frame(sheet_name: str, frame: pd.DataFrame) -> bytes:
    """Serialize `frame` as one sheet. Text is never stored as a formula."""
    header_only = write_sheets([Sheet(sheet_name, list(frame.columns), ())])
    dimension = f'<dimension ref="{xl_range(0, 0, len(frame), frame.shape[1] - 1)}"/>'
    with ZipFile(io.BytesIO(header_only)) as source, ZipFile(buffer := io.BytesIO(), "w") as target:
        for member in source.infolist():
            content = source.read(member)
            if member.filename != WORKSHEET_PATH:
                target.writestr(member, content)
                continue
            head, closing_tag, tail = content.decode().partition("</sheetData>")
            member.compress_level = COMPRESSION_LEVEL
            with target.open(member, "w") as worksheet:
                worksheet.write(re.sub("<dimension [^>]*>", dimension, head).encode())
                worksheet.writelines(iter_row_chunks(frame))
                worksheet.write((closing_tag + tail).encode())
    return buffer.getvalue()


def iter_row_chunks(frame: pd.DataFrame) -> Iterator[bytes]:
    """Yield the XML of the rows of `frame`, which start in the sheet's second row."""
    for start in range(0, len(frame), ROWS_PER_CHUNK):
        chunk = frame.iloc[start : start + ROWS_PER_CHUNK]
        row_numbers = [str(start + 2 + offset) for offset in range(len(chunk))]
        columns = [
            [
                "" if is_missing else format_cell(letter + row_number, value)
                for row_number, value, is_missing in zip(
                    row_numbers, cells.tolist(), cells.isna().tolist(), strict=True
                )
            ]
            for index, (_, cells) in enumerate(chunk.items())
            for letter in [xl_col_to_name(index)]
        ]
        rows = map("".join, zip(*columns, strict=True))
        yield "".join(map('<row r="{}">{}</row>'.format, row_numbers, rows, strict=True)).encode()


def format_cell(reference: str, value: object) -> str:
    if isinstance(value, bool):
        return f'<c r="{reference}" t="b"><v>{value:d}</v></c>'
    if isinstance(value, (int, float)) and math.isfinite(value):
        return f'<c r="{reference}"><v>{value:.16G}</v></c>'
    text = str(value)[:MAX_CELL_CHARACTERS]
    if not text.isalnum():
        text = html.escape(ESCAPED_CHARACTERS.sub(escape_character, text), quote=False)
    return f'<c r="{reference}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


def escape_character(match: re.Match[str]) -> str:
    return f"_x{ord(match[0]):04X}_"
