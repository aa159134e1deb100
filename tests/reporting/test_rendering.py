import datetime as dt
import re
import string
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

import cutline
from cutline import InputError
from cutline.commands.build import EXAMPLES, load_example_settings
from cutline.config import PublishSettings
from cutline.reporting.i18n.formats import LocaleFormats
from cutline.reporting.i18n.nouns import parse_noun
from cutline.reporting.i18n.translator import Translator, load_built_in_sentences
from cutline.reporting.renderers.charts import ChartStyle, build_chart_layout
from cutline.reporting.renderers.charts.lines import clip_below_axis
from cutline.reporting.renderers.site import SitePages
from cutline.reporting.renderers.theme import create_palette
from cutline.reporting.sections.catalog import build_chart

INJECTION_TEXT = '=1+1 $5 to $9 <b>{{ 7*7 }}</b> {n} "</script>'


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("examples")
    for name in EXAMPLES:
        cutline.analyze(load_example_settings(name).raw_config).save(output_directory / name)
    return output_directory


def test_summary_fits_first_pdf_page(examples, pdf_pages, read_json):
    for name in EXAMPLES:
        summary, pages = (
            read_json(examples / name / "results.json")["summary"],
            pdf_pages(examples / name / "report.pdf"),
        )
        texts = [
            summary["headline"],
            *summary["caveats"],
            *(figure["value"] for figure in summary["figures"]),
        ]
        for text in [*texts, summary["assumptions"][-1]["value"]]:
            assert re.sub(r"[\s-]", "", text) in re.sub(r"[\s-]", "", pages[0])
        assert re.search(rf"1 ?/ ?{len(pages)}", pages[0])
        assert len(pages) <= 7
        for file in ("report.html", "report.pdf"):
            assert (examples / name / file).stat().st_size < 500_000


def test_pdf_has_tags_and_bookmarks(examples):
    file = examples / "sales" / "report.pdf"
    assert re.search(r"Tagged:\s+yes", subprocess.check_output(["pdfinfo", file], text=True))
    outline = subprocess.check_output(["pdftohtml", "-xml", "-stdout", "-i", file], text=True)
    assert re.search(r'<item page="1">Call the 200', outline)


def test_spanish_pdf_uses_configured_words_without_english(examples, pdf_pages):
    text = " ".join(pdf_pages(examples / "ventas" / "report.pdf"))
    assert "Cada mes, llamar a las 200 oportunidades" in text
    assert not re.search(r"\b(the|threshold|against|with|per)\b", text)


def test_locales_have_same_keys():
    english, spanish = load_built_in_sentences("en"), load_built_in_sentences("es")
    assert english.keys() == spanish.keys()
    for sentence in (*english.values(), *spanish.values()):
        if isinstance(sentence, str):
            assert list(string.Formatter().parse(sentence))


@pytest.mark.parametrize("language", ["en", "es"])
@pytest.mark.parametrize("seed", range(12))
def test_degenerate_data_renders_without_invalid_numbers(analyze, language, seed):
    """Random, tied and perfect scores and tiny tables, at prices that cover every policy kind."""
    rng = np.random.default_rng(seed)
    rows = [4, 12, 400][seed % 3]
    labels = np.resize([1, 1, 0, 0], rows)
    scores = [
        rng.random(rows),
        np.full(rows, 0.3),
        0.2 + 0.5 * labels,
        rng.normal(labels, 1) * 1e4,
    ][seed % 4]
    table = pd.DataFrame(
        {
            "p": scores,
            "q": rng.random(rows),
            "y": labels,
            "part": np.resize(["validation", "test"], rows),
        }
    )
    table["amount"], table["city"] = rng.uniform(1, 200, rows), rng.choice(["a", "b", None], rows)
    report = analyze(
        table,
        report={"language": language},
        data={"score": ["p", "q"] if seed % 5 == 0 else "p", "segments": ["city"]},
        prices={"false_negative": [0.001, 12, 1e7, "amount", 0][seed % 5], "fixed_cost": seed % 2},
        capacity={"limit": [None, 1, 5000][seed // 4]},
        scenarios={"Other": {"false_positive": 3}},
        **({"volume": {"cases": [2, 6, 9000][seed % 3]}} if seed % 2 else {}),
    )
    page = report.render_files(["html", "xlsx"])[0]["report.html"].decode()
    text = re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]+>", " ", page)
    assert report.results["summary"]["headline"] in text
    assert 1 <= len(report.results["summary"]["figures"]) <= 4
    assert not re.search(r"\b(nan|inf|null)\b|−\$?0\b(?![.,]\d)", text)


def test_user_text_escaped_in_all_formats(analyze, simulate, tmp_path, pdf_pages):
    table = simulate().replace({"city": {"Lima": INJECTION_TEXT}})
    analyze(
        table,
        report={"title": INJECTION_TEXT, "note": INJECTION_TEXT, "author": INJECTION_TEXT},
        words={"case": "$x$ <i>{0}|", "verb": "</script>"},
        data={"segments": ["city"]},
        scenarios={INJECTION_TEXT: {"false_positive": 3}},
    ).save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>{{" not in page
    assert "<i>" not in page
    assert page.count("</script>") == 2
    assert INJECTION_TEXT in pdf_pages(tmp_path / "report.pdf")[0]
    cells = [
        cell
        for sheet in openpyxl.load_workbook(tmp_path / "tables.xlsx")
        for row in sheet
        for cell in row
    ]
    assert sum(cell.value == INJECTION_TEXT for cell in cells) == 3
    assert all(cell.data_type != "f" for cell in cells)


def test_workbook_thresholds_match_results(analyze, tmp_path):
    report = analyze()
    report.save(tmp_path, ["xlsx"])
    sheet = pd.read_excel(tmp_path / "tables.xlsx", "Thresholds", engine="openpyxl").set_index(
        "Threshold"
    )
    for row in report.results["thresholds"]:
        assert sheet.loc[row["threshold"], "Cost"] == row["cost"]
        assert sheet.loc[row["threshold"], "Hit rate"] == pytest.approx(row["precision"])


def test_breakdowns_share_sheet_with_numeric_intervals(analyze, simulate, tmp_path):
    table = simulate()
    table["size"] = np.where(table["amount"] > table["amount"].median(), "large", "small")
    report = analyze(table, data={"segments": ["city", "size"]})
    report.save(tmp_path, ["xlsx"])
    sheet = pd.read_excel(tmp_path / "tables.xlsx", "Segments", engine="openpyxl")
    rows = [
        (breakdown["column"], row)
        for breakdown in report.results["segments"]
        for row in breakdown["rows"]
    ]
    assert list(sheet["Column"].unique()) == ["city", "size"]
    assert list(sheet["Segment"]) == [row["name"] for _, row in rows]
    assert list(sheet["95% range, from"]) == pytest.approx([row["low"] for _, row in rows])


def test_amounts_with_sign_or_slash_are_non_breaking(examples):
    page = (examples / "ventas" / "report.html").read_text(encoding="utf-8")
    text = re.sub(r"(?s)<(head|figure|script|dl)\b.*?</\1>", "", page)
    assert '<span class="unbroken">−S/' in text
    assert "S/" not in re.sub(r'<span class="unbroken">[^<]*', "", text)


def test_long_summary_fits_first_pdf_page(analyze, simulate, tmp_path, pdf_pages):
    Image.new("RGB", (3000, 2000), "red").save(tmp_path / "logo.jpg")
    report_settings = {
        "title": "Título muy largo " * 11,
        "note": "Una nota larga. " * 25,
        "author": "Área de datos " * 8,
    }
    analyze(
        simulate(80),
        report={
            **report_settings,
            "language": "es",
            "paper": "letter",
            "logo": tmp_path / "logo.jpg",
            "accent": "#fc0",
        },
        prices={
            "true_positive": 1,
            "true_negative": 1,
            "margin": 90,
            "action_cost": 5,
            "success_rate": 0.9,
            "fixed_cost": 1,
        },
        volume={"cases": 9_000_000},
        capacity={"limit": 400_000},
    ).save(tmp_path / "out")
    assert "Los datos no lo comprueban." in pdf_pages(tmp_path / "out/report.pdf")[0]
    assert "(letter)" in subprocess.check_output(
        ["pdfinfo", tmp_path / "out/report.pdf"], text=True
    )
    assert b"data:image/png" in (tmp_path / "out/report.html").read_bytes()


def test_eighty_ideas_paginate(simulate, tmp_path, pdf_pages):
    ideas = [
        {"id": f"i{n}", "name": f"Idea number {n}.", "params": {"C": 2 + n}} for n in range(80)
    ]
    config = {
        "data": {"label": "y", "features": ["p", "amount"]},
        "ablation": {"ideas": ideas, "seeds": [0], "folds": 2},
    }
    cutline.analyze(config, table=simulate(300), jobs=1).save(tmp_path)
    pages = pdf_pages(tmp_path / "report.pdf")
    assert len(pages) <= 10
    assert all(" ".join(pages[1:]).count(idea["name"]) == 2 for idea in ideas)  # chart and table
    table_pages = [page for page in pages if re.search(r"[01] of 1", page)]
    assert len(table_pages) > 1
    assert all("Seeds won" in page for page in table_pages)
    assert len(pd.read_excel(tmp_path / "tables.xlsx", "Ideas", engine="openpyxl")) == 80


@pytest.mark.parametrize("language", ["en", "es"])
@pytest.mark.parametrize("metric", ["roc_auc", "cost", "capacity_hits"])
def test_decision_report_includes_ablation_sections(analyze, tmp_path, language, metric):
    ideas = [
        {"id": "A", "drop": ["amount"]},
        {"id": "B", "drop": "each"},
        {"id": "C", "pending": True, "model": "random_forest"},
    ]
    report = analyze(
        report={"language": language},
        data={"score": None},
        model={"base": "lean"},
        volume={"cases": 500},
        capacity={"limit": 50},
        ablation={
            "metric": metric,
            "ideas": ideas,
            "bases": {"lean": ["A"]},
            "seeds": [0, 1],
            "folds": 3,
        },
    )
    report.save(tmp_path, ["html", "xlsx"])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert report.results["data"]["features"] == ["p", "city"]
    assert {"en": "Worth per month", "es": "Valor al mes"}[language] in page
    assert {"en": "Worsens", "es": "Empeora"}[language] in page


def write_user_templates(tmp_path, files):
    for name, text in files.items():
        (tmp_path / "own" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "own" / name).write_text(text, encoding="utf-8")
    return {"templates": tmp_path / "own"}


def test_sections_sentences_and_styles_overridden_individually(analyze, tmp_path):
    files = {
        "sections/optimism.html": "<p>Ours: {{ r.chosen.cost|money }}</p>",
        "sections/savings.html": '<p>Before</p>{% include "cutline/sections/savings.html" %}',
        "extra.css": "h2 { color: teal }",
        "locales/en/mine.toml": 'do.threshold = "Ring from {threshold:exact}."',
    }
    report = analyze(report=write_user_templates(tmp_path, files))
    page = report.render_files(["html"])[0]["report.html"].decode()
    for expected in (
        f"Ours: ${report.results['chosen']['cost']:,}",
        "Before",
        "What does it earn?",
        "color: teal",
        "Ring from 0.",
    ):
        assert expected in page
    assert "too optimistic" not in page


@pytest.mark.parametrize("name", ["optimism", "threshold", "checks", "provenance"])
def test_override_can_include_default_section_template(analyze, tmp_path, name):
    source = f'<p>Before</p>{{% include "cutline/sections/{name}.html" %}}'
    report = analyze(report=write_user_templates(tmp_path, {f"sections/{name}.html": source}))
    default, overridden = (
        re.sub(
            r"<dl class=.record.>.*?</dl>",
            "<dl>",
            built_report.render_files(["html"])[0]["report.html"].decode(),
            flags=re.S,
        )
        for built_report in (analyze(), report)
    )
    assert overridden.count("<p>Before</p>") == 1
    assert overridden.replace("<p>Before</p>", "") == default


def test_table_of_contents_lists_rendered_sections(analyze, tmp_path):
    files = {
        "sections/optimism.html": "",
        "sections/extra.html": """<section id="{{ contents.add('ours', 'R&D') }}"></section>""",
    }
    report = analyze(report=write_user_templates(tmp_path, files))
    page = report.render_files(["html"])[0]["report.html"].decode()
    section_ids = [name for name in re.findall(r'<section id="(\w+)"', page) if name != "savings"]
    assert list(dict.fromkeys(re.findall(r'<li><a href="#(\w+)"', page))) == section_ids
    assert "optimism" not in section_ids
    assert '<a href="#ours">R&amp;D</a>' in page


def test_cost_curve_clipped_to_axis_range(analyze):
    prices = {"false_positive": None, "false_negative": None, "margin": 100, "action_cost": 60}
    findings = analyze(prices=prices).findings
    translator = Translator.from_findings(findings, None)
    layout = build_chart_layout(
        build_chart("cost", findings, translator), ChartStyle(translator, create_palette("#000000"))
    )
    y_values = [y for stroke in layout.strokes for _, y in stroke.points]
    assert (min(y_values), max(y_values) <= 1) == (0, True)
    assert clip_below_axis([(0, 1), (1, -1), (2, -1), (3, 1)]) == [
        [(0, 1), (0.5, 0)],
        [(2.5, 0), (3, 1)],
    ]


def test_templates_remove_reorder_and_add_sections(analyze, tmp_path):
    files = {
        "report.html": '{% include "sections/optimism.html" %}{% include "sections/savings.html" %}'
        '{% include "sections/threshold.html" %}{% include "sections/extra.html" %}',
        "sections/savings.html": "",
        "sections/extra.html": '{% from "macros.html" import row, table %}'
        '{% call table("Ours", ["rule", "cost"]) %}'
        "{{ row(r.chosen.threshold|exact, [r.chosen.cost|money]) }}{% endcall %}",
    }
    report = analyze(report=write_user_templates(tmp_path, files))
    page = report.render_files(["html"])[0]["report.html"].decode()
    assert re.findall(r'<section id="(\w+)"', page) == ["optimism", "threshold"]
    chosen = report.results["chosen"]
    assert f">{chosen['threshold']}</th><td>${chosen['cost']:,}</td>" in page


@pytest.mark.parametrize("tags", [("<head>", "<body>"), ("<HEAD >", '<BODY\nclass="ours">')])
def test_site_injects_meta_and_navigation_into_custom_page(analyze, tags):
    report = analyze()
    pages = SitePages(report.findings, report.theme, PublishSettings(), "index.html")
    head, body = tags
    page = pages.render_edition(f"İ{head}</head>{body}<header>".encode(), has_pdf=False).decode()
    assert f'{head}<meta name="robots"' in page
    assert f'{body}<nav class="site"' in page


@pytest.mark.parametrize(
    "invalid_source", ["\n{{ r.nothing }}", "\n{% if %}", "\n{{ chart('pie') }}"]
)
def test_template_error_names_file_and_line(analyze, tmp_path, invalid_source):
    with pytest.raises(InputError, match=r"extra\.html fails at line 2"):
        analyze(
            report=write_user_templates(tmp_path, {"sections/extra.html": invalid_source})
        ).save(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("tag", ['<img alt="x" src="{}">', '<link rel="attachment" href="{}">'])
def test_pdf_rejects_local_file_urls(analyze, tmp_path, tag):
    Image.new("RGB", (9, 9)).save(tmp_path / "private.png")
    files = {"sections/extra.html": tag.format((tmp_path / "private.png").as_uri())}
    with pytest.raises(InputError, match="cannot load external"):
        analyze(report=write_user_templates(tmp_path, files)).save(tmp_path / "out")


def test_invalid_image_fails_build(analyze, tmp_path):
    files = {"sections/extra.html": '<img alt="x" src="data:image/png;base64,AAAA">'}
    with pytest.raises(cutline.CutlineError, match="incomplete"):
        analyze(report=write_user_templates(tmp_path, files)).save(tmp_path / "out")


def test_analyze_has_html_repr_and_writes_no_files(analyze, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = analyze(report={"date": dt.date(2027, 1, 15), "review_days": 30})
    assert report._repr_html_().startswith("<iframe")
    assert report.decision["review_date"] == "2027-02-14"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("locale", "currency", "expected"),
    [
        ("en", "S/", "−S/12,346"),
        ("es_PE", "PEN", "−S/ 12,346"),
        ("es", "EUR", "−12.346 €"),
        ("de_DE", "US$", "−12.346 US$"),
        ("en", "Bs", "−Bs 12,346"),
        ("en", "", "−12,346"),
    ],
)
def test_money_format_follows_locale(locale, currency, expected):
    formats = LocaleFormats(language="en", locale=locale, currency=currency)
    assert formats.format_money(-12345.5).replace("\u00a0", " ") == expected
    assert "January" in formats.format_date("2027-01-15")


def test_extreme_values_not_rounded_to_zero_or_one():
    formats = LocaleFormats(language="en", locale="en", currency="$")
    assert [formats.format_percent(x) for x in (0, 0.00004, 0.9996, 1)] == [
        "0%",
        "0.004%",
        "99.96%",
        "100%",
    ]
    assert (
        formats.format_cents(0.00042),
        formats.format_exact(0.030355),
        formats.format_exact(1e-7),
    ) == (
        "$0.00042",
        "0.030355",
        "0.0000001",
    )


@pytest.mark.parametrize(
    ("form", "plural", "feminine"),
    [
        ("oportunidad", "oportunidades", True),
        ("transacción dudosa", "transacciones dudosas", True),
        ("cliente en riesgo", "clientes en riesgo", False),
        ("problema", "problemas", False),
        ("buen pagador", "buenos pagadores", False),
        ("la paciente", "pacientes", True),
    ],
)
def test_spanish_plurals_and_gender(form, plural, feminine):
    noun = parse_noun([form], "es")
    assert (noun.plural, noun.feminine) == (plural, feminine)
