"""Chart labels in non-Latin scripts and at the chart's edge."""

import re

from matplotlib.font_manager import fontManager

from cutline.reporting.renderers.charts import outlined_text
from cutline.reporting.renderers.charts.axes import add_x_axis
from cutline.reporting.renderers.charts.figure import render_svg, use_chart_style
from cutline.reporting.renderers.charts.layout import (
    PAGE_WIDTH,
    ChartLayout,
    Label,
    PlotFrame,
    measure_max_width,
)
from cutline.reporting.renderers.charts.outlined_text import select_font_families


def test_only_right_to_left_labels_rendered_as_paths():
    labels = [Label(text, (0.5, 0.5)) for text in ("القاهرة", "北京", "חיפה", "Lima")]
    svg = render_svg(ChartLayout(PlotFrame(100), PlotFrame(100), labels=labels))
    assert re.findall(r"<text[^>]*>([^<]*)", svg) == ["北京", "Lima"]
    assert svg.count("<use") == len("القاهرة" + "חיפה")


def test_outlined_label_uses_fallback_font_for_missing_glyphs():
    with use_chart_style():
        assert select_font_families("القاهرة") == ["DejaVu Sans"]
        # matplotlib's bundled STIX font has this kana.
        assert len(select_font_families("القاهرة の")) == 2


def test_font_missing_from_matplotlib_cache_registered(monkeypatch):
    files = [font.fname for font in fontManager.ttflist if font.name == "STIXGeneral"]
    monkeypatch.setattr(fontManager, "ttflist", [])
    monkeypatch.setattr(outlined_text, "findSystemFonts", lambda: files)
    outlined_text.register_system_fonts.cache_clear()
    with use_chart_style():
        assert select_font_families("の") == ["STIXGeneral"]
    outlined_text.register_system_fonts.cache_clear()


def test_last_tick_label_stays_inside_chart():
    layout = ChartLayout(PlotFrame(100, right=18), PlotFrame(100))
    add_x_axis(layout, {0: "0", 1: "1'200'000'000"})
    last = layout.labels[-1]
    assert (
        PAGE_WIDTH - 18 + last.offset[0] + measure_max_width([last.text]) / 2 <= PAGE_WIDTH + 1e-9
    )
