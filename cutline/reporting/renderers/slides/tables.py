"""Native PowerPoint tables, with columns sized so that numbers do not wrap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pptx.enum.text import MSO_ANCHOR
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls

from cutline.reporting.i18n.translator import Translator
from cutline.reporting.sections.elements import Cell, Row, Table

from ..tables import build_grid
from .canvas import Canvas, Color, set_alt_text
from .text_metrics import Box, FontMetrics, Paragraph, split_words

FONT_SIZES = (16, 15, 14, 13, 12, 11)  # a table that fits at none of these is truncated
MIN_UNWRAPPED_FONT_SIZE = 13  # the font shrinks to this size to avoid wrapping
MIN_FONT_SIZE = 6  # for a table with too many columns
CAPTION_SIZE, CAPTION_GAP = 12, 4
HORIZONTAL_PADDING, VERTICAL_PADDING = 0.45, 0.25  # ems
MAX_WORD_EMS = 14  # at the smallest font size, a longer word may be split
MAX_ROWS = 14
NO_STYLE_ID = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"  # PowerPoint's "No Style, No Grid"


@dataclass(frozen=True)
class SlideTable:
    """A table laid out at one font size. Row 0 is the header."""

    caption: Paragraph
    caption_height: float
    cells: Sequence[Sequence[Sequence[Paragraph]]]
    marked: Sequence[bool]
    text_columns: int
    size: float
    widths: Sequence[float]
    heights: Sequence[float]
    wraps: bool

    @property
    def height(self) -> float:
        return self.caption_height + sum(self.heights)


def fit_full_table(
    table: Table,
    box: Box,
    font: FontMetrics,
    translator: Translator,
    sizes: Sequence[float] = FONT_SIZES,
) -> SlideTable | None:
    """Lay out all rows at the largest of `sizes` that fits `box`, or return None."""
    if len(table.rows) > MAX_ROWS:
        return None
    candidates = (compute_table_layout(table, size, box.width, font, translator) for size in sizes)
    fitting = [
        candidate for candidate in candidates if candidate and candidate.height <= box.height
    ]
    unwrapped = [
        candidate
        for candidate in fitting
        if not candidate.wraps and candidate.size >= MIN_UNWRAPPED_FONT_SIZE
    ]
    return next(iter(unwrapped + fitting), None)


def fit_truncated_table(
    table: Table, box: Box, font: FontMetrics, translator: Translator
) -> SlideTable:
    """Lay out as many rows as fit `box`, and state any truncation in the caption."""
    if full_table := fit_full_table(table, box, font, translator):
        return full_table
    total_rows, size = len(table.rows), float(FONT_SIZES[-1])
    rows_by_priority = sorted(
        range(total_rows), key=lambda index: not (table.rows[index].marked or table.rows[index].tag)
    )
    row_count = min(total_rows, MAX_ROWS)
    while True:
        caption = translator("slides.some_rows", caption=table.caption, n=row_count, of=total_rows)
        rows = [table.rows[index] for index in sorted(rows_by_priority[:row_count])]
        visible_table = (
            replace(table, rows=rows, caption=caption) if row_count < total_rows else table
        )
        layout = compute_table_layout(visible_table, size, box.width, font, translator)
        if layout and (layout.height <= box.height or size <= MIN_FONT_SIZE):
            return layout
        if layout and row_count > 1 and (size <= 10 or row_count < total_rows):
            row_count -= 1
        else:
            size -= 0.5


def compute_table_layout(
    table: Table, size: float, width: float, font: FontMetrics, translator: Translator
) -> SlideTable | None:
    """Lay out `table` at font `size`, or return None if a number would wrap."""
    grid = build_grid(table, translator)
    header = [
        [Paragraph(title, size - 1, "muted", bold=True)]
        for title in grid.format_headers(translator)
    ]
    sources = [[cell or Cell(None) for cell in row.cells.values()] for row in grid.rows]
    body = [
        [
            build_cell_paragraphs(cell, row, size, translator, is_first_column=not column_index)
            for column_index, cell in enumerate(line)
        ]
        for row, line in zip(grid.rows, sources, strict=True)
    ]
    max_word_width = width if size > FONT_SIZES[-1] else MAX_WORD_EMS * size
    margins, min_widths, preferred_widths = 2 * HORIZONTAL_PADDING * size, [], []
    for column_index, (title, *cells) in enumerate(zip(header, *body, strict=True)):
        lines = [line for cell in cells for line in cell]
        word_widths = [max(measure_word_widths(line, font)) for line in (*title, *lines)]
        is_text_column = column_index < table.text_columns or any(
            line[column_index].wraps for line in sources
        )
        line_widths = [sum(measure_word_widths(line, font)) for line in lines]
        # Ranges do not wrap either, except at the smallest font size.
        unbroken = lines if size > FONT_SIZES[-1] else [cell[0] for cell in cells]
        number_widths = (
            [] if is_text_column else [sum(measure_word_widths(line, font)) for line in unbroken]
        )
        min_widths.append(margins + max(*number_widths, min(max_word_width, max(word_widths)), 1))
        preferred_widths.append(
            max(
                min_widths[-1],
                margins + max(*line_widths, 0.6 * sum(measure_word_widths(title[0], font))),
            )
        )
    if sum(min_widths) > width and size > MIN_FONT_SIZE:
        return None
    # Cap the width of a table with few columns, to keep its rows readable.
    column_widths = distribute_widths(
        min(width, max(0.6 * width, 2.2 * sum(preferred_widths))), min_widths, preferred_widths
    )
    heights = [
        2 * VERTICAL_PADDING * size
        + max(
            font.measure_height(cell, column_width - margins)
            for cell, column_width in zip(row, column_widths, strict=True)
        )
        for row in (header, *body)
    ]
    caption = Paragraph(table.caption, CAPTION_SIZE, "muted")
    caption_height = font.measure_height([caption], width) + CAPTION_GAP if table.caption else 0
    marked = [False, *(row.marked for row in grid.rows)]
    return SlideTable(
        caption,
        caption_height,
        [header, *body],
        marked,
        table.text_columns,
        size,
        column_widths,
        heights,
        sum(preferred_widths) > width,
    )


def build_cell_paragraphs(
    cell: Cell, row: Row, size: float, translator: Translator, *, is_first_column: bool
) -> list[Paragraph]:
    text = (
        f"{cell.text} ({translator(f'tag.{row.tag}')})"
        if is_first_column and row.tag
        else cell.text or ""
    )
    below = [Paragraph(cell.below, size - 2, "muted")] if cell.below else []
    return [Paragraph(text, size, bold=row.marked, label=cell.label), *below]


def measure_word_widths(line: Paragraph, font: FontMetrics) -> list[float]:
    """Return the width of each word of `line`, including its trailing space."""
    bold = line.bold or bool(line.label)
    return [
        font.measure_width(f"{word} ", line.size, bold)
        for word in split_words(f"{line.label} {line.text}")
    ]


def distribute_widths(
    width: float, min_widths: Sequence[float], preferred_widths: Sequence[float]
) -> list[float]:
    """Allocate `min_widths`, then up to `preferred_widths`, then scale the total to `width`."""
    fill_ratio = min(
        1, max(0, width - sum(min_widths)) / (sum(preferred_widths) - sum(min_widths) or 1)
    )
    columns = [
        minimum + fill_ratio * (preferred - minimum)
        for minimum, preferred in zip(min_widths, preferred_widths, strict=True)
    ]
    return [column * width / sum(columns) for column in columns]


def draw_table(canvas: Canvas, table: SlideTable, box: Box) -> None:
    caption_box, box = box.split_top(table.caption_height)
    if table.caption.text:
        canvas.add_text_box(caption_box, [table.caption], "Caption")
    extra_height = min(
        1.2 * table.size, max(0, box.height - sum(table.heights)) / len(table.heights)
    )
    shape = canvas.slide.shapes.add_table(
        len(table.cells), len(table.widths), *canvas.to_emu_bounds(box)
    )
    titles = ", ".join(cell[0].text for cell in table.cells[0])
    set_alt_text(shape, "Table", f"{table.caption.text}: {titles}".removeprefix(": "))
    native = shape.table
    native.horz_banding = False
    shape.element.xpath(".//a:tableStyleId")[0].text = NO_STYLE_ID
    for column, width in zip(native.columns, table.widths, strict=True):
        column.width = canvas.to_emu(width)
    for row_index, (row, cells) in enumerate(zip(native.rows, table.cells, strict=True)):
        row.height = canvas.to_emu(table.heights[row_index] + extra_height)
        for column_index, (cell, lines) in enumerate(zip(row.cells, cells, strict=True)):
            canvas.write_paragraphs(
                cell.text_frame, lines, align_right=column_index >= table.text_columns
            )
            cell.margin_left = cell.margin_right = canvas.to_emu(HORIZONTAL_PADDING * table.size)
            cell.margin_top = cell.margin_bottom = canvas.to_emu(VERTICAL_PADDING * table.size)
            cell.vertical_anchor = MSO_ANCHOR.MIDDLE if row_index else MSO_ANCHOR.BOTTOM
            style_cell(canvas, cell, row_index, marked=table.marked[row_index])


def style_cell(canvas: Canvas, cell: Any, row_index: int, *, marked: bool) -> None:
    """Set the borders and fill of `cell` in XML, since python-pptx has no API for borders."""
    border_colors: list[Color | None] = [None, "grey", "rule", "rule"]
    sides = {
        "L": None,
        "R": None,
        "T": border_colors[min(row_index, 2)],
        "B": border_colors[min(row_index, 2) + 1],
    }
    properties, no_fill = cell._tc.get_or_add_tcPr(), f"<a:noFill {nsdecls('a')}/>"
    for side, color in sides.items():
        fill = canvas.build_fill_xml(color) if color else no_fill
        properties.append(parse_xml(f'<a:ln{side} {nsdecls("a")} w="9525">{fill}</a:ln{side}>'))
    properties.append(parse_xml(canvas.build_fill_xml("tint") if marked else no_fill))
