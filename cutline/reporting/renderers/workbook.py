"""tables.xlsx: the sections' tables, with numeric cells."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.catalog import build_sections_by_name
from cutline.reporting.sections.elements import Cell, Table
from cutline.schemas.findings import FigureNumber, KeyFigure, Results

from .xlsx import Sheet, StyledCell, write_sheets

EXCEL_FORMATS = frozendict({"percent": "0.0%", "signed": "0.00000", "exact": "General"})
TEXT_STYLE = frozendict({"text_wrap": True, "valign": "top"})
HEADER_STYLE = frozendict({"bold": True, "bottom": 1})
FIGURE_HEADER_STYLES: frozendict[str, dict[str, object]] = frozendict(
    {
        "figure": {**HEADER_STYLE},
        **{name: {**HEADER_STYLE, "align": "right"} for name in ("value", "low", "high")},
        "detail": {**HEADER_STYLE, "indent": 1},
    }
)


def render_workbook(results: Results, translator: Translator) -> bytes:
    tables = group_tables_by_sheet(results, translator).values()
    sheets = [
        build_summary_sheet(results, translator),
        *(build_table_sheet(table, translator) for table in tables),
    ]
    return write_sheets(sheets, date=results.report.date)


def build_data_frames(results: Results, translator: Translator) -> dict[str, pd.DataFrame]:
    """Return a DataFrame per sheet, by column key. A range is `<key>_low` and `<key>_high`."""
    frames = {}
    for sheet, table in group_tables_by_sheet(results, translator).items():
        columns, base_name = {}, ""
        for name, _, cells in iter_sheet_columns(table, translator):
            base_name = base_name if name in ("low", "high") else name
            if any(cell is not None for cell in cells):
                columns[name if name == base_name else f"{base_name}_{name}"] = cells
        frames[sheet] = pd.DataFrame(columns)
    return frames


def group_tables_by_sheet(results: Results, translator: Translator) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    for sections in build_sections_by_name(results, translator).values():
        for table in (table for section in sections for table in section.tables):
            if table.sheet in tables:
                table = replace(tables[table.sheet], rows=[*tables[table.sheet].rows, *table.rows])
            if table.sheet and table.rows:
                tables[table.sheet] = table
    return tables


def build_summary_sheet(results: Results, translator: Translator) -> Sheet:
    summary = results.summary
    lines = [summary.lead, *filter(None, [summary.small_print]), *summary.caveats]
    lines += [f"{term.label}: {term.value}" for term in summary.assumptions]
    lines += [check.message for check in results.checks]
    titles = [
        StyledCell(translator(f"key_figures.{name}"), style)
        for name, style in FIGURE_HEADER_STYLES.items()
    ]
    rows = [
        [StyledCell(summary.headline, TEXT_STYLE)],
        [],
        titles,
        *(build_figure_row(figure) for figure in summary.figures),
        [],
        *([StyledCell(line, TEXT_STYLE)] for line in lines),
    ]
    header = [summary.title, *[""] * (len(titles) - 1)]
    return Sheet(translator("sheet.summary"), header, rows, widths=[80, 18, 18, 18, 56])


def build_figure_row(figure: KeyFigure) -> list[StyledCell]:
    """Return the cells of `figure`: page one's text, and the unrounded value and bounds."""
    number = figure.number or FigureNumber(math.nan, "")
    values = [
        number.value,
        *([number.low, number.high] if number.low != number.high else [None] * 2),
    ]
    numbers = [value if value is not None and math.isfinite(value) else None for value in values]
    style = {"num_format": get_excel_format(number.style, numbers), "valign": "top"}
    return [
        StyledCell(f"{figure.value} {figure.label}", TEXT_STYLE),
        *(StyledCell(value, style) for value in numbers),
        StyledCell(figure.range, TEXT_STYLE | {"indent": 1}),
    ]


def get_excel_format(style: str, values: Sequence[float | str | None]) -> str:
    is_integral = all(isinstance(value, str) or not (value or 0) % 1 for value in values)
    return EXCEL_FORMATS.get(style, "#,##0" if is_integral else "#,##0.00")


def build_table_sheet(table: Table, translator: Translator) -> Sheet:
    header, formats, widths, columns = [], [], [], []
    for name, style, raw_values in iter_sheet_columns(table, translator):
        values = [
            None if isinstance(value, float) and not math.isfinite(value) else value
            for value in raw_values
        ]
        if any(value is not None for value in values):
            header.append(translator(f"column.{name}"))
            formats.append(get_excel_format(style, values))
            widths.append(
                min(50, max([14, *(len(value) + 2 for value in values if isinstance(value, str))]))
            )
            columns.append(values)
    rows, note = zip(*columns, strict=True), table.note or table.caption
    return Sheet(translator(f"sheet.{table.sheet}"), header, rows, formats, widths, note)


def iter_sheet_columns(
    table: Table, translator: Translator
) -> Iterator[tuple[str, str, Sequence[float | str | None]]]:
    """Yield each column's key, style and values. Bounds and tags get separate columns."""
    trailing_columns = table.last_in_workbook
    for name in (
        *table.list_columns(exclude=[*table.page_only, *trailing_columns]),
        *trailing_columns,
    ):
        cells = [row.cells.get(name) or Cell(None) for row in table.rows]
        style = max(cell.style for cell in cells)  # a blank cell's style is ""
        yield name, style, [cell.value for cell in cells]
        yield "low", style, [cell.low for cell in cells]
        yield "high", style, [cell.high for cell in cells]
    yield "remark", "", [row.tag and translator(f"tag.{row.tag}") for row in table.rows]
