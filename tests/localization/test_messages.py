"""Spanish errors and `init` output, from the command line and the Python API."""

import pickle
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import cutline
from cutline.cli import main
from cutline.localization import Term, get_message_language, get_text, use_language
from cutline.reporting.renderers.pdf_process import active_submitter, submit_pdf_task
from cutline.training.workers import run_in_parallel

PRICES = {"false_positive": 1, "false_negative": 5}
CONFIG = """[report]
language = "es"
[data]
path = "casos.csv"
label = "label"
score = "score"
[prices]
false_positive = 1
false_negative = 5
"""


class NanClassifier(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X) * float("nan")

    def decision_function(self, X):
        return super().decision_function(X) * float("nan")


@pytest.fixture
def table_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"{int(i % 10 > 5 or i % 7 == 0)},{i % 10 / 10 + i / 9000:.4f}" for i in range(300))
    path = tmp_path / "casos.csv"
    path.write_text("\n".join(["label,score", *rows]))
    return path


def build_config(**data):
    data = {"label": "label", "score": "score", **data}
    return {"report": {"language": "es"}, "data": data, "prices": PRICES}


def test_english_output_equals_f_string():
    name, count = "a {b}", 12345.678
    assert get_text(t"{{ {name!r:>9} }} {count:,.1f}") == f"{{ {name!r:>9} }} {count:,.1f}"


def test_only_templates_and_terms_are_translated_as_values():
    with use_language("es"):
        assert get_text(t"{'month'} {Term('month')} {t'a date'}") == "month mes una fecha"
        assert get_text(t"{Term('{unknown}')}") == "{unknown}"


def test_spanish_thousands_separator_is_not_a_decimal_mark():
    with use_language("es"):
        assert get_text(t" and {1500:,} more") == " y 1\u00a0500 más"


def test_error_keeps_language_when_unpickled():
    with use_language("es"):
        content = pickle.dumps(cutline.InputError(t"Use rank, or give --limit for a count."))
    assert "indique una cantidad" in str(pickle.loads(content))


def test_invalid_config_error_uses_its_language_and_resets_it():
    with pytest.raises(cutline.InputError, match=r'^la configuración .*¿Quiso decir "label"\?'):
        cutline.analyze({"report": {"language": "es"}, "data": {"labl": "y"}})
    with pytest.raises(cutline.InputError, match="has an unknown key"):
        cutline.analyze({"data": {"labl": "y"}})
    assert get_message_language() == "en"


def test_column_name_in_error_is_not_translated(table_path):
    with pytest.raises(cutline.InputError, match=r'^la tabla no tiene la columna "the table"'):
        cutline.analyze(build_config(label="the table"), pd.read_csv(table_path))


def test_report_methods_use_report_language(table_path):
    report = cutline.analyze(build_config(), pd.read_csv(table_path))
    with pytest.raises(cutline.InputError, match="No existe el formato"):
        report.save("output", ["doc"])


def test_error_from_analysis_package_is_translated(table_path):
    config = build_config(path=str(table_path))
    del config["data"]["score"]
    with pytest.raises(cutline.InputError, match="dio valores que no son finitos"):
        cutline.analyze(config, model=NanClassifier())


def test_workers_inherit_language():
    with (
        use_language("es"),
        ThreadPoolExecutor(1) as executor,
        active_submitter.set(executor.submit),
    ):
        assert submit_pdf_task(get_message_language)() == "es"
        languages = run_in_parallel(
            lambda *_: get_message_language(), None, [1, 2], 2, backend="threading"
        )
        assert list(languages) == ["es", "es"]


@pytest.mark.parametrize(
    ("extra_lines", "arguments", "expected"),
    [
        ("[capacity]\nlimit = 1,5", [], "sobra texto al final de la línea (en la línea 11,"),
        ("[capacity]\nshare = 2", [], "debe ser menor o igual que 1, no '2'"),
        ("[volume]\ncases = 9\nperiod = 'mes'", [], "'quarter' o 'year', no 'mes'"),
        ("", ["--set", "data.path=x.csv"], "x.csv: no existe el archivo"),
        ("", ["--set", "capacity"], "--set requiere CLAVE=VALOR"),
        ("", ["--jobs", "dos"], '"dos" no es un número entero'),
        ("", ["bild"], "argumento COMMAND: opción no válida: 'bild' (las opciones son 'init'"),
        ("", ["--formato"], "argumentos desconocidos: --formato"),
        ("", ["init", "--language", "en"], "the following arguments are required"),
        ("[capacity", ["--set", "report.language=en"], "is not valid TOML"),
    ],
)
def test_command_line_error_language(table_path, capsys, extra_lines, arguments, expected):
    table_path.with_name("report.toml").write_text(CONFIG + extra_lines)
    assert main(arguments) == 2
    assert expected in capsys.readouterr().err


def test_init_writes_spanish_comments_and_messages(table_path, capsys):
    arguments = ["init", str(table_path), "--language", "es"]
    assert main(arguments) == 2
    assert "--false-negative (el costo de omitir" in capsys.readouterr().err
    assert main([*arguments, "--false-positive", "1", "--false-negative", "5"]) == 0
    assert "La acción se dirige" in capsys.readouterr().out
    text = table_path.with_name("report.toml").read_text(encoding="utf-8")
    assert "# el costo de actuar" in text
    assert tomllib.loads(text)["prices"] == PRICES
