"""Redaction of credentials in malformed URLs, on the command line and in the config."""

import json
import logging
import socket

import pytest

import cutline
from cutline.urls import get_display_name, redact_credentials

MALFORMED_URLS = [
    "ftp://me:SECRET@127.0.0.1/t.csv",
    "htp:/me:SECRET@127.0.0.1/t.csv?key=SECRET",
    "htps://127.0.0.1/SECRET/t.csv",
    "https//me:SECRET@127.0.0.1",
    "https:/127.0.0.1/share/SECRET",
    "https:\\\\me:SECRET@127.0.0.1\\t.csv",
    "https;//SECRET@127.0.0.1/t.csv",
    "<https://me:SECRET@127.0.0.1/t.csv>",
    "me:SECRET.1 SECRET@127.0.0.1/t.csv",
    "SECRET@127.0.0.1/t.csv",
    "127.0.0.1/t.csv?SECRET",
    "127.0.0.1/t.csv;token=SECRET",
    "127.0.0.1/t.csv&sig=SECRET",
    "postgresql://me:" + "SECRET" * 60 + "@127.0.0.1/db",
    "https://me:SECRET/SECRET@127.0.0.1/t.csv",
    "https://me:SECRET#1@127.0.0.1/t.csv",
    "https://me:SECRET@[127.0.0.1/t.csv",
    "https://me:SECRET@127.0.0.1:port/SECRET",
    "https:///me:SECRET@127.0.0.1",
]
PRICES = ["--false-positive", "1", "--false-negative", "5"]


@pytest.fixture(autouse=True)
def no_network(monkeypatch, caplog):
    def raise_unknown_host(*_, **__):
        raise socket.gaierror(-2, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", raise_unknown_host)
    caplog.set_level(logging.DEBUG)


@pytest.mark.parametrize("url", MALFORMED_URLS)
def test_cli_errors_redact_url_secret(built_project, cli, url):
    for command in (
        ["--set", f"data.path={url}"],
        ["--set", f"data.path=['{url}']"],
        ["--set", f"data.path:{url}"],
        ["--set", f"data={url}"],
        ["--set", f"report.logo={url}"],
        ["--set", "data.path", url],
        ["--config", url],
        ["init", url, "--config", "new.toml", *PRICES],
        ["rank", url, "--to", "list.csv"],
        ["rank", "scores.csv", "--to", url],
        ["check", "output/decision.json", url],
        ["check", url, "scores.csv"],
        ["publish", url],
    ):
        process = cli(*command)
        assert process.status == 2, command
        assert "SECRET" not in process.out + process.err, command


@pytest.mark.parametrize("url", MALFORMED_URLS)
@pytest.mark.parametrize("line", ["path = '{}'", "path = {}", 'path = "{}', "path = “{}”", "{}"])
def test_config_errors_redact_url_secret(project, cli, line, url):
    config = (project / "report.toml").read_text()
    config = config.replace('path = "scores.csv"', line.format(url))
    (project / "report.toml").write_text(config, encoding="utf-8")
    process = cli("--config", project / "report.toml")
    assert (process.status, "SECRET" in process.out + process.err) == (2, False)
    with pytest.raises(ValueError) as error:
        cutline.analyze("report.toml")
    assert "SECRET" not in repr(error.value)


def test_results_redact_url_secret_with_data_frame_input(analyze):
    for url in MALFORMED_URLS[::3]:
        report = analyze(data={"path": url})
        assert "SECRET" not in json.dumps([report.results, report.decision])


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("https://me:pw@example.com:8443/a/ventas%202026.XLSX?key=1", "ventas 2026.XLSX"),
        ("https://example.com/d/1x/export?format=csv", "export"),
        ("https://example.com/share/Zk39dLq0", "the download"),
        ("datos/¿quién?.csv", "¿quién?.csv"),
        ("data/me@work.csv", "me@work.csv"),
    ],
)
def test_public_name_is_file_name(path, name):
    assert get_display_name(path) == name


def test_redaction_keeps_rest_of_external_message():
    message = "unable to access 'https://me:SECRET@example.com/r.git?t=SECRET': 403"
    assert redact_credentials(message) == "unable to access '…@example.com/r.git?…': 403"
    plain = 'a@example.com: 550 No. Did you mean "x"? See C:\\me@work\\t.csv or tcp://HOST:8786.'
    assert redact_credentials(plain) == plain
