"""The built-in slide template.

The accent is in its theme and the logo on its master, so slides that the user adds inherit both.
"""

import base64
import io
import re
from collections.abc import Mapping
from typing import Any

import pptx
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.presentation import Presentation
from pptx.util import Pt
lazy from resvg_py import svg_to_bytes

from cutline.errors import InputError

from ..theme import Theme
from .package import remove_slides
from .text_metrics import Box

SLIDE_WIDTH, SLIDE_HEIGHT = 960, 540
TOPIC_BOX = Box(48, 24, 720, 22)  # for the question, above its answer
PLACEHOLDER_BOXES = frozendict(
    {
        "title": Box(48, 46, 864, 66),
        "body": Box(48, 120, 864, 372),
        "ftr": Box(48, 506, 700, 20),
        "dt": Box(752, 506, 100, 20),
        "sldNum": Box(856, 506, 56, 20),
    }
)
LOGO_BOX = Box(792, 14, 120, 30)
LAYOUT_NAMES = ("Title and Content", "Title Only", "Blank")
THEME_COLORS = frozendict({"dk1": "#22252a", "lt1": "#ffffff", "dk2": "#5b6573", "lt2": "#e3e6ea"})


def create_default_template(theme: Theme, logo_description: str) -> Presentation:
    deck = remove_slides(pptx.Presentation())
    deck.slide_width, deck.slide_height = Pt(SLIDE_WIDTH), Pt(SLIDE_HEIGHT)
    del deck.element.xpath("p:sldSz")[0].attrib["type"]
    for layout in list(deck.slide_layouts):
        if layout.name not in LAYOUT_NAMES:
            deck.slide_layouts.remove(layout)
    master = deck.slide_master
    set_theme(master, THEME_COLORS | {"accent1": theme.palette.accent})
    set_text_styles(master)
    if theme.logo:
        add_logo(master, theme.logo, logo_description)
    return deck


def set_theme(master: Any, colors: Mapping[str, str]) -> None:
    part = master.part.part_related_by(RELATIONSHIP_TYPE.THEME)
    theme = part.blob.decode().replace('<a:latin typeface="Calibri"', '<a:latin typeface="Arial"')
    for name, color in colors.items():
        replacement = f'<a:{name}><a:srgbClr val="{color[1:].upper()}"/></a:{name}>'
        theme = re.sub(f"<a:{name}>.*?</a:{name}>", replacement, theme, count=1, flags=re.DOTALL)
    part.blob = theme.encode()


def set_text_styles(master: Any) -> None:
    for shape in master.placeholders:
        kind, frame = shape.element.ph.get("type"), shape.text_frame
        shape.left, shape.top, shape.width, shape.height = map(
            Pt, vars(PLACEHOLDER_BOXES[kind]).values()
        )
        frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = 0
        shape.element.xpath(".//a:bodyPr")[0].set("anchor", "t")
        for level in shape.element.xpath(".//a:lvl1pPr"):
            level.set("algn", "r" if kind == "sldNum" else "l")
            level[0].set("sz", "1000")
    (title,) = master.element.xpath("p:txStyles/p:titleStyle/a:lvl1pPr")
    title.set("algn", "l")
    title[-1].attrib.update({"sz": "2600", "b": "1"})
    for depth, run in enumerate(master.element.xpath("p:txStyles/p:bodyStyle/*/a:defRPr")):
        run.set("sz", "1600" if depth else "1800")


def add_logo(master: Any, data_url: str, description: str) -> None:
    content = base64.b64decode(data_url.partition(",")[2])
    if data_url.startswith("data:image/svg"):  # PowerPoint requires a bitmap for any SVG
        try:
            content = svg_to_bytes(svg_string=content.decode("utf-8-sig", "replace"), height=200)
        except ValueError as error:
            raise InputError(
                t"Cannot draw the SVG logo on the slides: {error}. Name a PNG. (report.logo)"
            ) from None
    image, relationship_id = master.part.get_or_add_image_part(io.BytesIO(content))
    image_width, image_height = image.image.size
    scale = min(LOGO_BOX.width / image_width, LOGO_BOX.height / image_height)
    bounds = (
        LOGO_BOX.right - scale * image_width,
        LOGO_BOX.top,
        scale * image_width,
        scale * image_height,
    )
    shape_id = max(shape.shape_id for shape in master.shapes) + 1
    picture = master.shapes._spTree.add_pic(shape_id, "Logo", "", relationship_id, *map(Pt, bounds))
    picture.xpath(".//p:cNvPr")[0].set("descr", description)
