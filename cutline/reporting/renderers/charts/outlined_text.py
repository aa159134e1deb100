"""Right-to-left labels drawn as paths, because WeasyPrint reverses right-to-left SVG text.

All other labels remain text, so that the page's font fallback applies to them.
"""

import re
from contextlib import suppress
from functools import cache

import matplotlib as mpl
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import findSystemFonts, fontManager, get_font
from matplotlib.text import Text

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]")


class OutlinedText(Text):
    def draw(self, renderer: RendererBase) -> None:
        self.set_fontfamily(families := select_font_families(self.get_text()))
        if len(families) > 1:  # a fallback font may have no bold weight
            self.set_fontweight("normal")
        with mpl.rc_context({"svg.fonttype": "path"}):
            super().draw(renderer)


@cache
def register_system_fonts() -> None:
    """Register the system fonts that are missing from matplotlib's font cache."""
    for file in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):  # a bitmap-only font
            fontManager.addfont(file)


def select_font_families(text: str) -> list[str]:
    """Return the default font family, then fallbacks for the glyphs of `text` that it lacks."""
    register_system_fonts()
    default_family = mpl.rcParams["font.family"][0]
    families, missing_codepoints = [], set(map(ord, text))
    for font in sorted(
        fontManager.ttflist, key=lambda font: (font.name != default_family, font.name)
    ):
        if missing_codepoints and font.style == "normal" and "Last Resort" not in font.name:
            with suppress(OSError, RuntimeError):  # an uninstalled or bitmap-only font
                if covered := missing_codepoints & get_font(font.fname).get_charmap().keys():
                    families.append(font.name)
                    missing_codepoints -= covered
    return families
