"""Sections, tables, rows and cells, shared by the HTML, PDF and workbook renderers.

Questions, columns, tags and sheets are keys in the locale files, under `[topic]`, `[column]`,
`[tag]` and `[sheet]`. All other text is already localized.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from cutline.analysis.inference.estimate import Range

from .charts import Chart


@dataclass(frozen=True)
class Cell:
    """A number or string with its display options. A `value` of None is rendered as a dash."""

    value: float | str | None
    style: str = ""  # number format, such as "money" or "percent"
    low: float | None = None  # interval bound: shown below the value, or in its own workbook column
    high: float | None = None
    text: str | None = None  # replaces the formatted value on a page
    below: str | None = None  # replaces the formatted interval on a page
    label: str = ""  # bold prefix on a page
    wraps: bool = False  # whether the text may wrap in a numeric column

    @classmethod
    def from_money_estimate(cls, amount: Range) -> Cell:
        """Create a money cell that a page rounds according to the interval width of `amount`."""
        return cls(amount.total, "money", amount.low, amount.high)


@dataclass(frozen=True)
class Row:
    """Cells keyed by column. A column that is None in every row is omitted."""

    cells: Mapping[str, Cell | None]
    tag: str | None = None
    marked: bool = False

    @classmethod
    def from_fields(cls, source: object, **styles: str) -> Row:
        """Create one cell per keyword of `styles`, from the attribute of `source` with that
        name.
        """
        return cls({name: Cell(getattr(source, name), style) for name, style in styles.items()})


@dataclass(frozen=True)
class Table:
    """Captioned rows. Tables with the same `sheet` share one worksheet."""

    caption: str
    rows: Sequence[Row]
    sheet: str | None = None  # None excludes the table from the workbook
    note: str = ""  # replaces the caption in the workbook
    on_page: bool = True
    page_only: Collection[str] = ()  # columns
    workbook_only: Collection[str] = ()
    last_in_workbook: Sequence[str] = ()  # columns that a sheet moves to its end, in this order
    text_columns: int = 1  # number of leading non-numeric columns on a page
    sideways: bool = False  # whether a page transposes the table

    def list_columns(self, *, exclude: Collection[str]) -> list[str]:
        """List, in order, the columns that have at least one cell and are not in `exclude`."""
        names = dict.fromkeys(name for row in self.rows for name in row.cells)
        filled = (name for name in names if any(row.cells.get(name) for row in self.rows))
        return [name for name in filled if name not in exclude]


@dataclass(frozen=True)
class Section:
    """A `question`, its `answer` (the heading) and the supporting text, charts and tables."""

    question: str | None  # None for an appendix section, whose `answer` is a plain title
    answer: str
    sentences: Sequence[str] = ()  # one paragraph; empty sentences are skipped
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()
    points: Sequence[str] = ()  # a bulleted list
    record: Sequence[tuple[str, str]] = ()  # (label, value) pairs
    anchor: str = ""  # HTML id; defaults to `question`
    on_page: bool = True  # if False, only `tables` are rendered, in the workbook
