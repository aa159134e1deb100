"""Text containment in decks rendered by LibreOffice: every word must lie inside its shape."""

import re
import shutil
import subprocess
from collections import Counter
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pptx
import pytest
from pptx.util import Pt

TOLERANCE = 2  # points
REGION_NAMES = [
    f"Región Metropolitana de Santiago y Valparaíso, zona comercial número {n}" for n in range(14)
]
WORDS = {
    "en": {
        "case": "small business working capital borrower",
        "action": "relationship manager follow-up visit",
        "positive": "successfully renegotiated agreement",
        "verb": "schedule a relationship visit with",
    },
    "es": {
        "case": "la microempresa con crédito de capital",
        "action": "la visita presencial de seguimiento",
        "positive": "la reestructuración satisfactoria",
        "verb": "programar una visita presencial a",
    },
}


def build_dense_report(analyze, simulate, language, *, has_capacity=True, **report):
    """Build a report with long terms, long segment names and nine-digit amounts."""
    table = simulate(3000)
    table["city"] = np.resize(np.repeat(REGION_NAMES, 2), len(table))
    table["the_previous_generation_scorecard_of_2019"] = (table.p + table.amount % 1 / 3) / 1.4
    long_texts = {"title": "Quarterly portfolio review " * 7, "note": "For the committee. " * 21}
    return analyze(
        table,
        report={"language": language, "currency": "PEN", **long_texts, **report},
        words=WORDS[language],
        data={"segments": ["city"], "score": ["p", table.columns[-1]]},
        prices={"false_positive": 1_250_000, "false_negative": "amount * 41000"},
        volume={"cases": 4000, "period": "month"},
        **({"capacity": {"limit": 500}} if has_capacity else {}),
    )


def extract_rendered_words(files):
    """Yield each deck's words per slide, as (text, left, top, right, bottom)."""
    assert shutil.which("soffice"), "these tests need LibreOffice, which ./run test installs"
    directory = files[0].parent
    profile = f"-env:UserInstallation={(directory / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "pdf",
        "--outdir",
        directory,
        *files,
    ]
    subprocess.run(command, check=True, capture_output=True)
    for file in files:
        bbox_xml = subprocess.check_output(["pdftotext", "-bbox", file.with_suffix(".pdf"), "-"])
        yield [
            [(word.text, *trim_to_glyphs(*map(float, word.attrib.values()))) for word in page]
            for page in ElementTree.fromstring(bbox_xml).findall(".//{*}page")
        ]


def trim_to_glyphs(left, top, right, bottom):
    """Remove the font's ascent and descent padding from a word's bounding box."""
    return left, top + (bottom - top) / 5, right, bottom - (bottom - top) / 5


def get_bounds(shape):
    return (
        shape.left.pt,
        shape.top.pt,
        (shape.left + shape.width) / 12700,
        (shape.top + shape.height) / 12700,
    )


def iter_text_containers(slide):
    """Yield the bounds and text of each shape and table cell. A chart's text is None."""
    for shape in slide.shapes:
        if shape.has_text_frame:
            yield get_bounds(shape), shape.text_frame.text
        elif shape.has_chart:
            yield get_bounds(shape), None
        else:
            xs = np.cumsum([shape.left, *(track.width for track in shape.table.columns)]) / 12700
            ys = np.cumsum([shape.top, *(track.height for track in shape.table.rows)]) / 12700
            for y, row in enumerate(shape.table.rows):
                for x, cell in enumerate(row.cells):
                    yield (xs[x], ys[y], xs[x + 1], ys[y + 1]), cell.text


def is_inside(inner, outer):
    return all(
        inner[i] >= outer[i] - TOLERANCE and inner[i + 2] <= outer[i + 2] + TOLERANCE
        for i in (0, 1)
    )


def has_overlap(first, second):
    return all(
        min(first[i + 2], second[i + 2]) - max(first[i], second[i]) > TOLERANCE for i in (0, 1)
    )


def count_characters(text):
    return Counter(re.sub(r"[\s\u2060]", "", text))


def find_layout_faults(file, pages):
    deck = pptx.Presentation(file)
    slide_bounds = 0, 0, deck.slide_width.pt, deck.slide_height.pt
    for slide_number, (slide, words) in enumerate(zip(deck.slides, pages, strict=True), start=1):
        containers = list(iter_text_containers(slide))
        for box, text in containers:
            rendered_words = [word for word, *word_bounds in words if is_inside(word_bounds, box)]
            if not is_inside(box, slide_bounds):
                yield slide_number, "off the slide", text
            if text is None or text == "‹#›":
                continue
            if count_characters(text) != count_characters("".join(rendered_words)):
                yield slide_number, "overflows", text
            elif any(n not in " ".join(rendered_words) for n in re.findall(r"\d[\d.,]*\d", text)):
                yield slide_number, "breaks a number", text
        for word, *word_bounds in words:
            if not any(is_inside(word_bounds, box) for box, _ in containers):
                yield slide_number, "outside every shape", word
        for first, second in combinations(slide.shapes, 2):
            if has_overlap(get_bounds(first), get_bounds(second)):
                yield slide_number, "shapes overlap", (first.name, second.name)
        for first, second in combinations(words, 2):
            if has_overlap(first[1:], second[1:]):
                yield slide_number, "words overlap", (first[0], second[0])


@pytest.fixture
def decks(analyze, simulate, write_company_template, render_deck, tmp_path):
    narrow, dark = (
        str(write_company_template(tmp_path / name)) for name in ("own.pptx", "own.potx")
    )
    reports = {
        "en": build_dense_report(analyze, simulate, "en", has_capacity=False),
        "es": build_dense_report(analyze, simulate, "es"),
        "narrow": build_dense_report(
            analyze, simulate, "es", has_capacity=False, slide_template=narrow
        ),
        "dark": build_dense_report(analyze, simulate, "en", slide_template=dark),
    }
    return {name: render_deck(report) for name, report in reports.items()}


def test_text_stays_inside_shapes(decks, analyze, render_deck, tmp_path):
    decks["spoilt"] = corrupted = render_deck(analyze())  # positive control
    corrupted.slides[0].shapes.title.text_frame.paragraphs[0].runs[0].font.size = Pt(60)
    files = [tmp_path / f"{name}.pptx" for name in decks]
    for deck, file in zip(decks.values(), files, strict=True):
        assert len(deck.slides) <= 12
        deck.save(file)
    rendered_decks = zip(files, extract_rendered_words(files), strict=True)
    faults_by_deck = {
        file.stem: list(find_layout_faults(file, pages)) for file, pages in rendered_decks
    }
    assert (1, "overflows", corrupted.slides[0].shapes.title.text) in faults_by_deck.pop("spoilt")
    assert faults_by_deck == {name: [] for name in faults_by_deck}
