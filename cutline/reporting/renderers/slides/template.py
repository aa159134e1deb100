"""The layout, geometry, fonts and colors that a PowerPoint template defines."""

import colorsys
from dataclasses import dataclass, replace
from typing import Any

from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import qn
from pptx.presentation import Presentation

from cutline.localization import get_text

from .text_metrics import Box, FontMetrics

TITLE_TYPES, BODY_TYPES = (PP_PLACEHOLDER.TITLE,), (PP_PLACEHOLDER.OBJECT, PP_PLACEHOLDER.BODY)
FOOTER_TYPES = PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.SLIDE_NUMBER
MIN_BODY_SIZE = 480, 250  # the width and height that a table needs
# PowerPoint's defaults, in EMU.
DEFAULT_INSETS = frozendict(
    {
        "lIns": 91440,
        "tIns": 45720,
        "rIns": 91440,
        "bIns": 45720,
    }
)
TOPIC_HEIGHT = 24


@dataclass(frozen=True)
class HeadingStyle:
    """The template's style for slide titles."""

    box: Box  # excluding the insets
    font: FontMetrics
    size: float
    bold: bool
    uppercase: bool


@dataclass(frozen=True)
class SlideTemplate:
    layout: Any
    body_index: int  # the idx of the body placeholder
    emu_per_point: float  # English Metric Units per Box unit
    heading: HeadingStyle
    topic: Box
    content: Box
    font: FontMetrics
    text_color: tuple[str, str]  # the XML tag and value of the body text color
    is_dark: bool  # light text on a dark background
    accent_shift: float  # the luminance shift that makes accent text legible; negative darkens


def parse_slide_template(deck: Presentation, topic: Box | None = None) -> SlideTemplate:
    """Parse the simplest layout of `deck` that has a title and a large body.

    With `topic=None`, the topic box is taken from the top of the body.
    """
    emu_per_point = min((deck.slide_height or 1) / 540, (deck.slide_width or 1) / 720)
    layout, title, body = select_layout(deck, emu_per_point)
    master, content = layout.slide_master, get_text_box(body, emu_per_point)
    theme = parse_xml(master.part.part_related_by(RELATIONSHIP_TYPE.THEME).blob)
    for placeholder in layout.placeholders:
        if placeholder.placeholder_format.type in FOOTER_TYPES:
            available_height = (placeholder.top or 0) / emu_per_point - content.top
            if MIN_BODY_SIZE[1] < available_height < content.height:
                content = replace(content, height=available_height)
    if topic is None:
        topic, content = content.split_top(TOPIC_HEIGHT)
    heading = HeadingStyle(
        get_text_box(title, emu_per_point),
        get_placeholder_font(title, theme),
        size=min(
            30, int(get_inherited_property(title, "a:defRPr/@sz", "4400")) * 127 / emu_per_point
        ),
        bold=get_inherited_property(title, "a:defRPr/@b", "0") in ("1", "true"),
        uppercase=get_inherited_property(title, "a:defRPr/@cap", "none") != "none",
    )
    spacing = get_inherited_property(title, "a:lnSpc/a:spcPct/@val", "100000").rstrip("%")
    leading = heading.font.leading * max(1, float(spacing) / 100_000)
    heading = replace(heading, font=replace(heading.font, leading=leading))
    color = get_inherited_property(
        body, "a:defRPr/a:solidFill/*[self::a:schemeClr or self::a:srgbClr]", None
    )
    text_color = (
        ("schemeClr", "tx1") if color is None else (color.tag.split("}")[1], color.get("val"))
    )
    is_dark = compute_luminance(text_color, layout, theme) > 0.6
    accent = compute_luminance(("schemeClr", "accent1"), layout, theme)
    shift = max(0, 1 - 0.4 / (1.01 - accent)) if is_dark else min(0, 0.42 / (accent + 0.01) - 1)
    index, font = body.placeholder_format.idx, get_placeholder_font(body, theme)
    return SlideTemplate(
        layout,
        index,
        emu_per_point,
        heading,
        topic,
        content,
        font,
        text_color,
        is_dark,
        round(shift, 2),
    )


def select_layout(deck: Presentation, emu_per_point: float) -> tuple[Any, Any, Any]:
    candidates: list[tuple[tuple[bool, int, int], tuple[Any, Any, Any]]] = []
    for layout in (layout for master in deck.slide_masters for layout in master.slide_layouts):
        sized_placeholders = [
            placeholder
            for placeholder in layout.placeholders
            if placeholder.width and placeholder.height
        ]
        horizontal_placeholders = [
            placeholder
            for placeholder in sized_placeholders
            if placeholder.element.ph.get("orient") != "vert"
        ]
        titles = [
            placeholder
            for placeholder in horizontal_placeholders
            if placeholder.placeholder_format.type in TITLE_TYPES
        ]
        bodies = [
            placeholder
            for placeholder in horizontal_placeholders
            if placeholder.placeholder_format.type in BODY_TYPES
        ]
        if titles and bodies:
            body = max(bodies, key=lambda placeholder: placeholder.width * placeholder.height)
            if (
                body.width / emu_per_point >= MIN_BODY_SIZE[0]
                and body.height / emu_per_point >= MIN_BODY_SIZE[1]
            ):
                sort_key = layout.element.get("type") != "obj", len(bodies), len(candidates)
                candidates.append((sort_key, (layout, titles[0], body)))
    if not candidates:
        raise ValueError(
            get_text(t'it has no layout with a title and a large body, like "Title and Content"')
        )
    return min(candidates)[1]


def get_inheritance_chain(placeholder: Any) -> list[Any]:
    """Return the XML elements of a layout's `placeholder` and of its master placeholder."""
    shapes = placeholder, placeholder._base_placeholder
    return [shape.element for shape in shapes if shape is not None]


def get_inherited_property(placeholder: Any, path: str, default: Any) -> Any:
    """Return the first-level text property at XPath `path` that `placeholder` sets or inherits."""
    style = "titleStyle" if placeholder.placeholder_format.type in TITLE_TYPES else "bodyStyle"
    values = [
        value
        for element in get_inheritance_chain(placeholder)
        for value in element.xpath(f"p:txBody/a:lstStyle/a:lvl1pPr/{path}")
    ]
    master = placeholder.part.slide_master.element
    return [*values, *master.xpath(f"p:txStyles/p:{style}/a:lvl1pPr/{path}"), default][0]


def get_text_box(placeholder: Any, emu_per_point: float) -> Box:
    def get_inset(name: str) -> int:
        matches = (
            element.xpath(f"p:txBody/a:bodyPr/@{name}")
            for element in get_inheritance_chain(placeholder)
        )
        return next((int(values[0]) for values in matches if values), DEFAULT_INSETS[name])

    left, top, right, bottom = map(get_inset, DEFAULT_INSETS)
    size = placeholder.width - left - right, placeholder.height - top - bottom
    return Box(
        *(
            length / emu_per_point
            for length in (placeholder.left + left, placeholder.top + top, *size)
        )
    )


def get_placeholder_font(placeholder: Any, theme: Any) -> FontMetrics:
    typeface = get_inherited_property(placeholder, "a:defRPr/a:latin/@typeface", "+mn-lt")
    if group := {"+mj-lt": "a:majorFont", "+mn-lt": "a:minorFont"}.get(typeface):
        typeface = theme.find(f".//{qn(group)}/{qn('a:latin')}").get("typeface")
    return FontMetrics.from_typeface(typeface)


def compute_luminance(color: tuple[str, str], layout: Any, theme: Any) -> float:
    """Return the luma of `color`, from 0 (black) to 1 (white)."""
    tag, value = color
    if tag == "schemeClr":
        maps = layout.element.xpath("p:clrMapOvr/a:overrideClrMapping")
        maps += layout.slide_master.element.xpath("p:clrMap")
        name = maps[0].get(value, value)
        definition = theme.find(f".//{qn('a:clrScheme')}/{qn(f'a:{name}')}")[0]
        value = definition.get("lastClr") or definition.get("val")
    try:
        return colorsys.rgb_to_yiq(*(channel / 255 for channel in bytes.fromhex(value)))[0]
    except TypeError, ValueError:  # a named color
        return float(str(value).lower() in ("white", "window"))
