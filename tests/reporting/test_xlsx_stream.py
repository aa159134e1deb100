import io

import openpyxl
import pandas as pd
from openpyxl.utils.escape import unescape

from cutline.reporting.renderers import xlsx_stream


def read_sheet(frame):
    content = io.BytesIO(xlsx_stream.write_frame("List", frame))
    return openpyxl.load_workbook(content, read_only=True)["List"]


def test_text_stays_text():
    texts = [
        "=1+1",
        "007",
        " a ",
        "<r>b</r>",
        "&amp;",
        "a\r\n\x01b",
        "_x0041_",
        "ñ€",
        "</sheetData>",
    ]
    cells = [cell for [cell] in read_sheet(pd.DataFrame({"id": texts})).iter_rows(min_row=2)]
    assert [unescape(cell.value) for cell in cells] == texts
    assert {cell.data_type for cell in cells} == {"s"}


def test_values_keep_type_and_position_across_chunks(monkeypatch):
    monkeypatch.setattr(xlsx_stream, "ROWS_PER_CHUNK", 2)
    rows = [(1, None, "a", True), (2, 1e-7, None, False), (3, -2.5, "c", True)]
    header = "rank", "score", "rank", "flag"
    assert list(read_sheet(pd.DataFrame(rows, columns=header)).values) == [header, *rows]
