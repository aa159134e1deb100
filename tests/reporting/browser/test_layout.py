"""Legibility of table cells, amounts and chart labels on desktop, on mobile and in print."""

import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from selenium.webdriver import Keys

FIND_LAYOUT_FAULTS_SCRIPT = Path(__file__).with_name("faults.js").read_text(encoding="utf-8")
HEADING_SELECTOR = "h2, h3, .topic, caption"
PAPER_PIXELS = {"A4": 658, "Letter": 680}  # between the margins
XHTML = "{http://www.w3.org/1999/xhtml}"


def extract_page_lines(pdf):
    """Return each page's text lines, with their bottom edge as a fraction of the page height."""
    bbox_xml = subprocess.check_output(["pdftotext", "-bbox-layout", pdf, "-"])
    return [
        sorted(
            (
                float(line.get("yMax")) / float(page.get("height")),
                " ".join(word.text for word in line),
            )
            for line in page.iter(f"{XHTML}line")
        )
        for page in ElementTree.fromstring(bbox_xml).iter(f"{XHTML}page")
    ]


def assert_valid_page_breaks(pages, headings):
    for page_number, lines in enumerate(pages, 1):
        # The PDF's footer is in the bottom 5% of the page.
        body = [(y_fraction, text) for y_fraction, text in lines if y_fraction < 0.95]
        assert body, f"page {page_number} is blank"
        y_fraction, last_line = body[-1]
        assert not any(
            " ".join(text.split()).endswith(last_line) for text in headings if len(last_line) > 12
        ), last_line
        assert y_fraction > 0.5 or page_number == len(pages), f"page {page_number} is half empty"


def test_screen_layout_has_no_faults_at_any_width(page, report_url):
    page.open_url(report_url)
    page.run_script("() => document.querySelector('details')?.setAttribute('open', '')")
    assert len(page.find_elements("td")) > 10
    for slider in page.find_elements("#sliders input"):  # the largest amounts are at the ends
        slider.send_keys(Keys.END)
    for width in (1366, 1024, 390):
        page.set_viewport(width)
        assert page.run_script(FIND_LAYOUT_FAULTS_SCRIPT, 11) == [], width


def test_lead_interval_within_first_phone_viewport(page, build_report):
    url = (build_report("decision", "en") / "report.html").as_uri()
    page.open_url(url, width=390, height=664)
    assert page.get_bounds("#summary .figure .range")["bottom"] <= 664


@pytest.mark.parametrize("paper", PAPER_PIXELS)
def test_browser_print_keeps_all_numbers(page, report_url, paper, tmp_path):
    page.open_url(report_url, width=PAPER_PIXELS[paper])
    page.print_pdf(tmp_path / "printed.pdf", paper)
    page.apply_print_styles()
    cells = page.read_properties("tbody td", "innerText")
    headings = page.read_properties(HEADING_SELECTOR, "innerText", visible_only=True)
    pages = extract_page_lines(tmp_path / "printed.pdf")
    printed = Counter(word for lines in pages for _, text in lines for word in text.split())
    figures = Counter(
        word for cell in cells for word in cell.split() if any(map(str.isdigit, word))
    )
    assert any(len(figure) >= len("100,000,000") for figure in figures)
    assert figures - printed == Counter()
    assert_valid_page_breaks(pages, headings)
    assert page.run_script(FIND_LAYOUT_FAULTS_SCRIPT, 9) == []


def test_pdf_contains_all_amounts(page, build_report):
    page.open_url((build_report("decision", "es") / "report.html").as_uri())
    pages = extract_page_lines(build_report("decision", "es", "pdf") / "report.pdf")
    assert len(pages) <= 10
    assert_valid_page_breaks(pages, page.read_properties(HEADING_SELECTOR, "innerText"))
    printed = Counter(word for lines in pages for _, text in lines for word in text.split())
    cells = page.read_properties("tbody td", "innerText")
    assert (
        Counter(word for cell in cells for word in cell.split() if "," in word) - printed
        == Counter()
    )


def test_long_pdf_table_repeats_header_on_next_page(analyze, tmp_path):
    thresholds = [round(0.03 * step, 2) for step in range(1, 31)]
    analyze(threshold={"table": thresholds}).save(tmp_path, ["pdf"])
    pages = extract_page_lines(tmp_path / "report.pdf")
    assert_valid_page_breaks(pages, [])
    texts = [[text for _, text in lines] for lines in pages]
    [first], [last] = ([n for n, t in enumerate(texts) if row in t] for row in ("0.03", "0.87"))
    assert last == first + 1
    assert "Hit rate" in " ".join(texts[last][:20])


@pytest.mark.parametrize(("shift", "share"), [(0, 0.4), (2.2, 0.9)])
def test_mark_labels_at_equal_height_do_not_overlap(
    page, analyze, simulate, tmp_path, shift, share
):
    report = analyze(
        simulate(shift=shift),
        prices={"false_positive": 10_000, "false_negative": 50_000},
        report={"language": "es"},
        volume={"cases": 200_000},
        capacity={"share": share},
    )
    report.save(tmp_path, ["html"])
    page.open_url((tmp_path / "report.html").as_uri(), width=390)
    assert page.run_script(FIND_LAYOUT_FAULTS_SCRIPT, 11) == []
