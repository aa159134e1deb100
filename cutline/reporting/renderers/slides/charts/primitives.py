"""Primitives of native charts: embedded workbook, axes, strokes and data labels."""

import math
from collections.abc import Sequence
from typing import Any

from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_TICK_LABEL_POSITION, XL_TICK_MARK
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls

from cutline.reporting.i18n.translator import Translator

from ...charts.axes import compute_linear_ticks
from ...xlsx import Sheet, write_sheets
from ..canvas import Canvas, Color
from ..text_metrics import Box, Tone

LABEL_SIZE = 12


class BarData(CategoryChartData):
    """Category data with a custom workbook, as python-pptx would store "=A1" as a formula."""

    @property
    def xlsx_blob(self) -> bytes:
        labels = [category.label for category in self.categories]
        rows = zip(labels, *(series.values for series in self), strict=True)
        return build_workbook([["", *(series.name for series in self)], *rows])


class PointData(XyChartData):
    """XY data with a custom workbook, whose series are stacked as python-pptx expects."""

    @property
    def xlsx_blob(self) -> bytes:
        rows: list[Sequence[Any]] = []
        for series in self:
            rows += [["", series.name], *zip(series.x_values, series.y_values, strict=True), []]
        return build_workbook(rows)


def build_workbook(rows: Sequence[Sequence[Any]]) -> bytes:
    return write_sheets([Sheet("Sheet1", rows[0], rows[1:])])


def add_chart(canvas: Canvas, chart_type: Any, data: Any, box: Box, plot: Box) -> Any:
    """Add an unstyled chart at `box`, with `plot` as its inner plot area."""
    shape = canvas.slide.shapes.add_chart(chart_type, *canvas.to_emu_bounds(box), data)
    chart, chart_space = shape.chart, shape.chart._chartSpace
    chart.has_title = chart.has_legend = chart.plots[0].vary_by_categories = False
    canvas.set_font(chart.font, LABEL_SIZE, "muted")
    for axis in (chart.category_axis, chart.value_axis):
        axis.has_major_gridlines, axis.major_tick_mark = False, XL_TICK_MARK.NONE
        axis.tick_label_position = XL_TICK_LABEL_POSITION.LOW
        axis.format.line.fill.background()
    fractions = {
        "x": (plot.left - box.left) / box.width,
        "y": (plot.top - box.top) / box.height,
        "w": plot.width / box.width,
        "h": plot.height / box.height,
    }
    inner = '<c:layoutTarget val="inner"/><c:xMode val="edge"/><c:yMode val="edge"/>'
    chart_space.chart.plotArea.insert(0, create_manual_layout(fractions, inner))
    # the schema requires unsigned ids
    for axis_id in chart_space.xpath(".//c:axId | .//c:crossAx"):
        axis_id.set("val", axis_id.get("val").lstrip("-"))
    if not chart_space.xpath("c:roundedCorners"):  # PowerPoint's default is rounded
        chart_space.chart.addprevious(create_element("roundedCorners", val="0"))
    return shape


def create_element(tag: str, inner: str = "", val: str | None = None) -> Any:
    value = "" if val is None else f' val="{val}"'
    return parse_xml(f"<c:{tag} {nsdecls('c')}{value}>{inner}</c:{tag}>")


def create_manual_layout(fractions: dict[str, float], prefix_xml: str = "") -> Any:
    position_xml = "".join(
        f'<c:{name} val="{fraction:.4f}"/>' for name, fraction in fractions.items()
    )
    return create_element("layout", f"<c:manualLayout>{prefix_xml}{position_xml}</c:manualLayout>")


def set_stroke(canvas: Canvas, line: Any, color: Color, width: float) -> None:
    canvas.apply_fill(line.fill, color)
    line.width = canvas.to_emu(width)


def add_data_label(
    canvas: Canvas, point: Any, text: str, position: Any, tone: Tone, size: float
) -> Any:
    """Add a single-line label to `point`, and return its XML element."""
    text_frame = point.data_label.text_frame
    text_frame.word_wrap = False
    run = canvas.add_run(text_frame.paragraphs[0], text)
    canvas.set_font(run.font, size, tone, bold=tone == "accent")
    point.data_label.position = position
    label_element = point.data_label._dLbl
    for flag in label_element.xpath(
        "c:showSerName | ../c:showVal | ../c:showSerName | ../c:showCatName"
    ):
        flag.set("val", "0")
    for leaders in label_element.xpath("../c:showLeaderLines"):  # valid only in pie charts
        leaders.getparent().remove(leaders)
    return label_element


def set_axis_title(canvas: Canvas, axis: Any, title: str, width: float) -> None:
    truncated = canvas.template.font.truncate_middle(title, LABEL_SIZE, width)
    run = canvas.add_run(axis.axis_title.text_frame.paragraphs[0], truncated)
    canvas.set_font(run.font, LABEL_SIZE, "muted")


def compute_linear_scale(low: float, high: float, max_intervals: int) -> tuple[float, float, float]:
    """Return an axis's minimum, maximum and step.

    The minimum is a multiple of the step, because PowerPoint starts its ticks there.

    >>> compute_linear_scale(10, 10 + 1e-13, 6)
    (10.0, 20, 2.0)
    """
    high = high if high - low > 1e-9 * abs(low) else low + (abs(low) or 1)
    ticks = compute_linear_ticks(low, high, max_intervals)
    step = float(f"{ticks[1] - ticks[0] if len(ticks) > 1 else high - low:.1g}")
    return float(f"{math.floor(low / step + 1e-9) * step:.12g}"), high, step


def set_scale(axis: Any, low: float, high: float, step: float, style: str, canvas: Canvas) -> None:
    canvas.set_font(axis.tick_labels.font, LABEL_SIZE, "muted")
    axis.minimum_scale, axis.maximum_scale, axis.major_unit = low, high, step
    axis.tick_labels.number_format = build_number_format(
        style, step, max(-low, high), canvas.translator
    )
    axis.tick_labels.number_format_is_linked = False
    disable_label_rotation(axis)


def disable_label_rotation(axis: Any) -> None:
    """Keep the tick labels of `axis` horizontal; the layout reserves no space for rotation."""
    axis._element.get_or_add_txPr()[0].attrib.update({"rot": "0", "vert": "horz"})


def build_number_format(style: str, step: float, largest: float, translator: Translator) -> str:
    """Convert the report's number `style` to an Excel format code for tick labels."""
    in_millions = style == "tick" and step >= 1e6
    unit = 1e6 if in_millions else 0.01 if style == "percent" else 1
    decimal_count = len(f"{step / unit:.12f}".rstrip("0").partition(".")[2])
    # Separators follow the viewer's locale, where 1,000 might be read as 1.
    digits = ("#,##0" if translator.formats.format_count(10_000) == "10,000" else "0") + (
        "." + "0" * decimal_count if decimal_count else ""
    )
    if digits == "0" and unit == 1 and step % 1000 == 0 and largest < 1e6:
        digits = f'0"{translator.formats.format_count(10_000)[2:-3]}"000'  # a literal separator
    if style in ("exact", "number") and decimal_count and step >= 1e-4:
        return "General"
    if style == "percent":
        return f"{digits}%"
    prefix, _, suffix = translator.format_field(unit, style).replace('"', "").partition("1")
    code = f'"{prefix}"{digits}{",," * in_millions}"{suffix}"'.replace('""', "")
    zero = translator.format_field(0, style).replace('"', "")
    return f'{code};"−"{code};"{zero}"'
