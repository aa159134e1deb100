"""Detection of xlsx formulas that have no cached result."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from xml.etree import ElementTree

FORMULA_PATTERN = re.compile(
    rb'<(?:\w+:)?c (?P<before>[^>]*?)\br="(?P<column>[A-Z]+)(?P<row>\d+)"(?P<after>[^>]*)>\s*'
    rb"<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[^>]+>)\s*(?:<(?:\w+:)?v>(?P<value>[^<]*))?"
)


def find_uncalculated_cells(content: bytes, title: str) -> list[tuple[int, int]]:
    """Return the zero-based (row, column) of each formula in sheet `title` with no cached result.

    Libraries that write formulas either omit the result, or store 0 for all of them and set
    `fullCalcOnLoad`.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return []
        workbook_xml = archive.read("xl/workbook.xml")
        sheet = archive.read(
            find_sheet_member(workbook_xml, archive.read("xl/_rels/workbook.xml.rels"), title)
        )
    if not re.search(rb"<f[ >/]|:f[ >/]", sheet):
        return []
    recalculates_on_load = re.search(rb'fullCalcOnLoad="(1|true)"', workbook_xml)
    columns = defaultdict(list)
    for cell in FORMULA_PATTERN.finditer(sheet):
        has_text_result = b't="str"' in cell["before"] + cell["after"] and cell["value"] is not None
        value = cell["value"] or (b"text" if has_text_result and not recalculates_on_load else b"")
        columns[parse_column_letters(cell["column"]) - 1].append((int(cell["row"]) - 1, value))
    coordinates = []
    for column, cells in columns.items():
        are_placeholders = recalculates_on_load and all(value in (b"0", b"") for _, value in cells)
        coordinates += [(row, column) for row, value in cells if are_placeholders or not value]
    return coordinates


def find_sheet_member(workbook_xml: bytes, relations: bytes, title: str) -> str:
    """Return the archive member name of the sheet `title`."""
    sheets = ElementTree.fromstring(workbook_xml).iterfind(".//{*}sheet")
    sheet = next(element for element in sheets if element.get("name") == title)
    relationship_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(
        element
        for element in ElementTree.fromstring(relations)
        if element.get("Id") == relationship_id
    )
    return posixpath.join("/xl", target.attrib["Target"]).lstrip("/")


def parse_column_letters(letters: bytes) -> int:
    """Return the one-based column number of `letters`: 1 for A, 27 for AA."""
    return sum(int((letter - 64) * 26**power) for power, letter in enumerate(letters[::-1]))
