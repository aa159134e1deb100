import re
import typing

from pydantic import BaseModel

from cutline.config import Settings
from cutline.reporting.i18n.translator import load_built_in_sentences


def test_spanish_sentences_have_no_literal_percent_sign():
    """The percent format depends on the locale: 49% in Peru, 49 % in Spain."""
    assert [key for key, text in load_built_in_sentences("es").items() if "%" in str(text)] == []


def iter_setting_keys(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if name != "ideas":
                yield name
                yield from iter_setting_keys(field.annotation)
    for argument in typing.get_args(annotation):
        yield from iter_setting_keys(argument)


def test_setting_keys_have_spanish_labels():
    tables = {k: v for k, v in Settings.model_fields.items() if k not in ("email", "publish")}
    keys = {key for table in tables.values() for key in iter_setting_keys(table.annotation)}
    assert "false_positive" in keys
    assert {
        key for key in keys if f"settings.key.{key}" not in load_built_in_sentences("es")
    } == set()


def test_spanish_appendix_fully_translated(analyze):
    report = analyze(
        report={"language": "es", "locale": "es_PE"},
        data={"score": None, "features": ["p"]},
        model={"kind": "logistic"},
        volume={"cases": 1500, "period": "week"},
        scenarios={"Caro": {"false_positive": 12.5}},
    )
    page = report.render_files(["html"])[0]["report.html"].decode()
    appendix = re.sub("<[^>]+>", " ", page[page.index('id="appendix"') : page.index("</main>")])
    assert "casos: 1,500; periodo: semana" in appendix
    assert "«Caro» (falso positivo: 12.5)" in appendix
    assert not re.search(
        r"_|\b(the|logistic|label|language|week|cases)\b", appendix.replace("es_PE", "")
    )
    assert "95%" in appendix
    assert not re.search(r"\d\s%", appendix)


def test_format_specs_accept_estimates_and_numbers(analyze, tmp_path):
    files = {
        "locales/en/mine.toml": 'figure.likely = "exactly {span:money}"\nmine = "near {n:about}"',
        "sections/extra.html": "{{ t('mine', n=146837) }}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    report = analyze(report={"templates": tmp_path})
    page = report.render_files(["html"])[0]["report.html"].decode()
    assert f"exactly ${report.results['ledger'][0]['plan_gains']['total']:,.0f}" in page
    assert "near $147,000" in page
