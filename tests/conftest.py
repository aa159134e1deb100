import json
import subprocess
import tomllib
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
lazy import trustme
lazy from cryptography import x509
lazy from cryptography.hazmat.primitives import hashes, serialization

import cutline
from cutline.cli import main
from tests.browser import DRIVER_BY_BROWSER, find_executables, launch_browser

CliResult = namedtuple("CliResult", "status out err")

CONFIG = """
[report]
date = 2027-01-15
review_days = 3650
currency = "$"

[data]
path = "scores.csv"
label = "y"
score = "p"
split = "part"

[prices]
false_positive = 10
false_negative = 50
"""


def pytest_addoption(parser):
    parser.addoption(
        "--require-firefox", action="store_true", help="fail, not skip, if Firefox is missing"
    )


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CUTLINE_CACHE", str(tmp_path_factory.mktemp("cache")))
    for secret in ("CUTLINE_SMTP_PASSWORD", "CUTLINE_SMTP_TOKEN"):
        monkeypatch.delenv(secret, raising=False)


@pytest.fixture(scope="session")
def simulate():
    def simulate_scores(rows=2000, seed=0, shift=0.0):
        rng = np.random.default_rng(seed)
        probabilities = 1 / (1 + np.exp(-rng.normal(shift - 1.2, 1.4, rows)))
        return pd.DataFrame(
            {
                "id": [f"K{seed}-{row:06d}" for row in range(rows)],
                "p": probabilities.round(4),
                "y": (rng.random(rows) < probabilities).astype(int),
                "part": np.resize(["validation", "test"], rows),
                "amount": rng.lognormal(5, 1, rows).round(2),
                "city": rng.choice(["Lima", "Cusco", "Piura"], rows),
            }
        )

    return simulate_scores


@pytest.fixture
def analyze(simulate):
    """`cutline.analyze` on simulated scores. Keyword arguments override the tables of CONFIG."""

    def run_analysis(table=None, **tables):
        config = tomllib.loads(CONFIG)
        del config["data"]["path"]
        for name, values in tables.items():
            merged = {**config.get(name, {}), **values}
            config[name] = {key: value for key, value in merged.items() if value is not None}
        return cutline.analyze(config, table=simulate() if table is None else table)

    return run_analysis


@pytest.fixture
def project(tmp_path, monkeypatch, simulate):
    """A working directory that contains report.toml and scores.csv."""
    directory = tmp_path / "project"
    directory.mkdir()
    simulate().to_csv(directory / "scores.csv", index=False)
    (directory / "report.toml").write_text(CONFIG, encoding="utf-8")
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def cli(capsys, caplog):
    def run_cli(*arguments):
        caplog.clear()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return CliResult(status, out, err + "\n".join(caplog.messages))

    return run_cli


@pytest.fixture(scope="session")
def read_json():
    return lambda path: json.loads(path.read_text(encoding="utf-8"))


@pytest.fixture(scope="session")
def pdf_pages():
    def extract_page_texts(path):
        text = subprocess.check_output(["pdftotext", str(path), "-"], encoding="utf-8")
        return [" ".join(page.split()) for page in text.split("\f")[:-1]]

    return extract_page_texts


@pytest.fixture(scope="module", params=DRIVER_BY_BROWSER)
def browser_name(request):
    name = request.param
    if not all(find_executables(name)):
        reason = f"{name} and {DRIVER_BY_BROWSER[name]} are not both on PATH"
        if name == "firefox" and not request.config.getoption("--require-firefox"):
            pytest.skip(f"{reason}; ./run test --require-firefox installs them")
        pytest.fail(reason)
    return name


@pytest.fixture(scope="module")
def page(browser_name):
    with launch_browser(browser_name) as browser_page:
        yield browser_page


@pytest.fixture(scope="session")
def legacy_ca():
    """A trustme CA without the keyUsage extension, which VERIFY_X509_STRICT rejects."""
    template = trustme.CA()
    key_pem = template.private_key_pem.bytes()
    key = serialization.load_pem_private_key(key_pem, None)
    original = x509.load_pem_x509_certificate(template.cert_pem.bytes())
    builder = (
        x509.CertificateBuilder()
        .subject_name(original.subject)
        .issuer_name(original.issuer)
        .public_key(key.public_key())
        .serial_number(original.serial_number)
        .not_valid_before(original.not_valid_before_utc)
        .not_valid_after(original.not_valid_after_utc)
    )
    for extension in original.extensions:
        if not isinstance(extension.value, x509.KeyUsage):
            builder = builder.add_extension(extension.value, extension.critical)
    certificate = builder.sign(key, hashes.SHA256())
    return trustme.CA.from_pem(certificate.public_bytes(serialization.Encoding.PEM), key_pem)
