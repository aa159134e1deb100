"""HTML table layout, with columns sized so that large amounts never overflow the page."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.elements import Cell, Row, Table

from .text_metrics import measure_ems

PAGE_EMS = 58  # the text width of an A4 page, at the table font size
PHONE_EMS = 27  # the text width of a phone
MAX_CARD_ROWS = 8  # on a phone, a longer table scrolls instead
PADDING = 1.0  # ems
MAX_LINE_EMS = 9  # a longer text may wrap, and a longer name may break within a word
MAX_PREFERRED_EMS = 30
HEADER_SCALE, SUBTEXT_SCALE = 0.88, 0.84  # font scales, as in style.css
MAX_UNSPLIT_ROWS = 8  # moving more to the next page would leave a large gap


@dataclass(frozen=True)
class TableLayout:
    """The column widths and font scale of a table."""

    percents: list[float]  # the width of each column
    ems: float  # the minimum width at full font size
    scale: float  # the font scale that fits the page
    name_ems: float  # the minimum width of the first column
    long: bool  # whether it may span pages
    cards: list[str]  # the headers as CSS strings, if a phone shows each row as a card
    figure_ems: float  # the minimum width of a cell in a card


@dataclass(frozen=True)
class Grid:
    """A table whose cells all have formatted `text` and `below`."""

    columns: list[str | float]  # keys under [column], or a transposed table's numeric headers
    rows: list[Row]

    def format_headers(self, translator: Translator) -> list[str]:
        return [
            translator(f"column.{column}") if isinstance(column, str) else str(column)
            for column in self.columns
        ]


def build_grid(table: Table, translator: Translator) -> Grid:
    names = table.list_columns(exclude=table.workbook_only)
    columns: list[str | float] = [*names]
    rows = [
        replace(
            row,
            cells={
                name: format_cell(row.cells.get(name) or Cell(None), translator) for name in names
            },
        )
        for row in table.rows
    ]
    if table.sideways:
        lines = [[cell for cell in row.cells.values() if cell] for row in rows]
        columns[1:] = [line[0].value or 0 for line in lines]
        titles = [format_cell(Cell(translator(f"column.{name}")), translator) for name in names]
        lines = [list(line) for line in zip(titles, *lines, strict=True)][1:]
        rows = [
            Row({str(column_index): cell for column_index, cell in enumerate(line)})
            for line in lines
        ]
    return Grid(columns, rows)


def compute_grid_layout(grid: Grid, text_columns: int, translator: Translator) -> TableLayout:
    """Compute the layout of `grid`, including the cell labels and row tags that the page adds."""
    lines = []
    for row in grid.rows:
        cells = [cell for cell in row.cells.values() if cell]
        name, *rest = (replace(cell, text=f"{cell.label} {cell.text}".strip()) for cell in cells)
        tag = translator(f"tag.{row.tag}") if row.tag else ""
        lines.append([replace(name, below=f"{name.below} {tag}".strip()), *rest])
    return compute_table_layout(grid.format_headers(translator), lines, text_columns)


def compute_table_layout(
    headers: Sequence[str], lines: Sequence[Sequence[Cell]], text_columns: int
) -> TableLayout:
    """Allocate each column its minimum width, then distribute the remainder.

    Unwrapped numbers have priority over unwrapped names and headers.
    """
    min_widths, number_widths, preferred_widths = [], [], []
    for column_index, header in enumerate(headers):
        is_name = column_index < text_columns
        sizes = [
            measure_cell(line[column_index], is_name=is_name)
            for line in lines
            if column_index < len(line)
        ]
        min_width, unwrapped_width = (
            max((size[end] for size in sizes), default=0) for end in (0, 1)
        )
        min_widths.append(
            PADDING
            + max(min_width, HEADER_SCALE * min(measure_longest_word(header), 2 * MAX_LINE_EMS))
        )
        number_widths.append(0 if is_name else PADDING + min(unwrapped_width, 2 * MAX_LINE_EMS))
        preferred_widths.append(
            PADDING + max(unwrapped_width, HEADER_SCALE * measure_two_line_width(header))
        )
    min_total, widths = sum(min_widths), min_widths
    for target_widths in (number_widths, preferred_widths):
        shortfalls = [
            max(0, target - width) for target, width in zip(target_widths, widths, strict=True)
        ]
        fill_ratio = min(1, max(0, PAGE_EMS - sum(widths)) / (sum(shortfalls) or 1))
        widths = [
            width + fill_ratio * shortfall
            for width, shortfall in zip(widths, shortfalls, strict=True)
        ]
    slack = max(0, PAGE_EMS - sum(widths)) / len(min_widths)
    is_long, is_transposed = len(lines) > MAX_UNSPLIT_ROWS, headers[-1].isdigit()
    as_cards = min_total > PHONE_EMS and len(lines) <= MAX_CARD_ROWS and not is_transposed
    return TableLayout(
        percents=[round(100 * (width + slack) / max(min_total, PAGE_EMS), 2) for width in widths],
        ems=round(min_total, 1),
        scale=round(min(1, PAGE_EMS / min_total), 3),
        name_ems=round(min(min_widths[0] - PADDING, MAX_LINE_EMS), 1),
        long=is_long,
        cards=[quote_css_string(header) for header in headers if as_cards],
        figure_ems=round(max([8, *min_widths[text_columns:]]), 1),
    )


def format_cell(cell: Cell, translator: Translator) -> Cell:
    text = cell.text
    if text is None and cell.style == "money" and cell.low is not None:
        text = translator.format_field(
            {"total": cell.value, "low": cell.low, "high": cell.high}, "about"
        )
    elif text is None:
        text = translator.format_field(cell.value, cell.style)
    range_text = (
        translator.format_field(cell, "range")
        if cell.below is None and cell.low != cell.high
        else ""
    )
    wraps = cell.wraps or (" " in text and measure_ems(text) > MAX_LINE_EMS)
    return replace(cell, text=text, below=cell.below or range_text, wraps=wraps)


def measure_cell(cell: Cell, *, is_name: bool) -> tuple[float, float]:
    """Return the minimum width of `cell`, at which no amount wraps, and its unwrapped width."""
    text, below = cell.text or "", cell.below or ""
    min_width = unwrapped_width = measure_ems(text)
    if is_name:
        min_width = max(
            min(unwrapped_width, MAX_LINE_EMS), min(measure_longest_word(text), 2 * MAX_LINE_EMS)
        )
    elif cell.wraps:
        min_width = max(
            measure_longest_word(text), min(measure_two_line_width(text), 1.5 * MAX_LINE_EMS)
        )
    min_width = max(
        min_width,
        SUBTEXT_SCALE
        * max(measure_longest_word(below), min(measure_two_line_width(below), 1.5 * MAX_LINE_EMS)),
    )
    # A name's tag is inline if it fits.
    width_with_tag = unwrapped_width + SUBTEXT_SCALE * measure_ems(f" {below}")
    return min_width, min(
        width_with_tag if is_name else max(unwrapped_width, SUBTEXT_SCALE * measure_ems(below)),
        MAX_PREFERRED_EMS,
    )


def measure_longest_word(text: str) -> float:
    return max(map(measure_ems, text.split(" ")))  # amounts contain only non-breaking spaces


def measure_two_line_width(text: str) -> float:
    words = text.split(" ")
    halves = ((" ".join(words[:index]), " ".join(words[index:])) for index in range(len(words)))
    return min(max(measure_ems(first), measure_ems(second)) for first, second in halves)


def quote_css_string(text: str) -> str:
    return "'" + re.sub(r"[^\w ]", lambda match: f"\\{ord(match[0]):06x} ", text) + "'"
