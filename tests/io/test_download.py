import logging
import os
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from cutline.errors import InputError
from cutline.io.load import load_dataset
from cutline.io.readers import download

TABLE = ("p,y\n" + "".join(f"0.{row},{row % 2}\n" for row in range(10))).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        name = self.path.split("?")[0].rsplit("/")[-1]
        if name == "slow.csv":
            self.server.finished.wait(10)
            return
        self.send_response({"gone.csv": 404, "moved.csv": 302}.get(name, 200))
        self.send_header("Location", self.server.moved_to)
        self.send_header("Content-Length", len(TABLE) + (name == "cut.csv"))
        self.end_headers()
        self.wfile.write(TABLE)

    def log_message(self, *args):
        pass


class SocksHandler(Handler):
    """Accept a SOCKS5 CONNECT to an IPv4 address, then answer as that server, without relaying."""

    def handle(self):
        self.rfile.read(3)
        self.wfile.write(b"\x05\x00")
        self.rfile.read(10)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        super().handle()


class InvalidSocksHandler(Handler):
    def handle(self):
        self.rfile.read(3)
        self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")


@pytest.fixture(autouse=True)
def clear_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@contextmanager
def run_server(handler=Handler, certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http_server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            http_server.socket = context.wrap_socket(http_server.socket, server_side=True)
        http_server.logins, http_server.finished, http_server.moved_to = (
            [],
            threading.Event(),
            "/sales.csv",
        )
        http_server.url = (
            f"http://ana:secret@127.0.0.1:{http_server.server_port}/a folder/{{}}?key=secret"
        )
        threading.Thread(target=http_server.serve_forever, args=[0.01]).start()
        try:
            yield http_server
        finally:
            http_server.finished.set()
            http_server.shutdown()


@pytest.fixture
def server():
    with run_server() as http_server:
        yield http_server


def test_url_dataset_named_after_file(server, make_settings):
    config = make_settings(path=server.url.format("sales.csv"), score="p")
    dataset = load_dataset(config)
    assert (dataset.name, dataset.row_count) == ("sales.csv", 10)


def test_credentials_dropped_on_cross_origin_redirect(server, make_settings):
    with run_server() as other:
        server.moved_to = f"http://127.0.0.1:{other.server_port}/sales.csv"
        load_dataset(make_settings(path=server.url.format("moved.csv"), score="p"))
    assert (server.logins, other.logins) == (["Basic YW5hOnNlY3JldA=="], [None])


def test_credentials_kept_on_same_origin_redirect(server, make_settings):
    load_dataset(make_settings(path=server.url.format("moved.csv"), score="p"))
    assert server.logins == ["Basic YW5hOnNlY3JldA=="] * 2


def test_download_log_omits_credentials(server, make_settings, caplog):
    caplog.set_level(logging.DEBUG)
    load_dataset(make_settings(path=server.url.format("sales.csv"), score="p"))
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone.csv", "status 404"), ("cut.csv", "before the end"), ("slow.csv", "timed out")],
)
def test_download_error_names_cause_without_credentials(
    server, make_settings, monkeypatch, name, cause
):
    if name == "slow.csv":
        monkeypatch.setattr(download, "SOCKET_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(InputError, match=f"{name}: .*{cause}") as error:
        load_dataset(make_settings(path=server.url.format(name), score="p"))
    assert "secret" not in str(error.value)
    assert "127.0.0.1" not in str(error.value)


@pytest.mark.parametrize(("scheme", "handler"), [("http", Handler), ("socks5", SocksHandler)])
def test_download_uses_proxy(server, monkeypatch, scheme, handler):
    if scheme == "socks5":
        pytest.importorskip("socksio")
    with run_server(handler) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{proxy.server_port}")
        assert download.download_file(server.url.format("sales.csv")) == TABLE
    assert (len(proxy.logins), server.logins) == (1, [])


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # httpcore, after a failed handshake
@pytest.mark.parametrize("scheme", ["socks", "socks4", "socks5"])
def test_unusable_proxy_error_names_variable_without_password(server, monkeypatch, scheme):
    with run_server(InvalidSocksHandler) as proxy:
        credentials = "" if scheme == "socks5" else "ana:secret@"
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{credentials}127.0.0.1:{proxy.server_port}")
        with pytest.raises(InputError, match="ALL_PROXY") as error:
            download.download_file(server.url.format("sales.csv"))
    assert ("secret" in str(error.value), server.logins) == (False, [])


def test_unsupported_proxy_is_ignored_for_no_proxy_host(server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks4://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("NO_PROXY", "example.com, 127.0.0.1")
    assert download.download_file(server.url.format("sales.csv")) == TABLE


def test_cookies_follow_redirect():
    class CookieHandler(Handler):
        def end_headers(self):
            self.server.cookies.append(self.headers["Cookie"])
            self.send_header("Set-Cookie", "session=1; Path=/")
            super().end_headers()

    with run_server(CookieHandler) as server:
        server.cookies = []
        download.download_file(server.url.format("moved.csv"))
    assert server.cookies == [None, "session=1"]


@pytest.fixture
def download_over_tls(legacy_ca, tmp_path, monkeypatch):
    legacy_ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    def download_table(certificate):
        with run_server(certificate=certificate) as server:
            return download.download_file(f"https://127.0.0.1:{server.server_port}/sales.csv")

    return download_table


def test_strict_check_failure_names_working_remedy(download_over_tls, legacy_ca, monkeypatch):
    certificate = legacy_ca.issue_cert("127.0.0.1")
    with pytest.raises(InputError, match=r"key usage.*CUTLINE_TLS_STRICT=0") as error:
        download_over_tls(certificate)
    assert "SSL_CERT_FILE" not in str(error.value)
    monkeypatch.setenv("CUTLINE_TLS_STRICT", "0")
    assert download_over_tls(certificate) == TABLE


def test_non_strict_mode_verifies_issuer_host_and_dates(download_over_tls, legacy_ca, monkeypatch):
    monkeypatch.setenv("CUTLINE_TLS_STRICT", "0")
    for certificate, expected in [
        (trustme.CA().issue_cert("127.0.0.1"), "SSL_CERT_FILE"),
        (legacy_ca.issue_cert("example.com"), "another host name"),
        (legacy_ca.issue_cert("127.0.0.1", not_after=datetime(2020, 1, 1, tzinfo=UTC)), "expired"),
    ]:
        with pytest.raises(InputError, match=expected) as error:
            download_over_tls(certificate)
        assert "127.0.0.1" not in str(error.value)
