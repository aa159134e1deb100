"""Table downloads from loopback HTTP servers."""

import hashlib
import io
import itertools
import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cutline.errors import InputError
from cutline.io.readers.download import download_file

AUTHORIZATION_HEADER = "Basic YW5hOnNlY3JldA=="


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        status, headers, body = self.server.answer(self)
        self.send_response(status)
        for header in {**headers, "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def start_http_server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ExitStack() as stack:

        def start_server(respond):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.answer, server.logins = respond, []
            server.url = f"http://127.0.0.1:{server.server_port}"
            server.with_login = server.url.replace("//", "//ana:secret@")
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return server

        yield start_server


def test_redirects_send_credentials_only_to_original_origin(start_http_server):
    def handle_request(request):
        redirect_url = {"/start": f"{origin.url}/next", "/next": f"{other_origin.url}/sign-on"}.get(
            request.path
        )
        return (302, {"Location": redirect_url}, b"") if redirect_url else (200, {}, b"table")

    origin = start_http_server(handle_request)
    other_origin = start_http_server(lambda _: (307, {"Location": f"{origin.url}/t.csv"}, b""))
    assert download_file(f"{origin.with_login}/start") == b"table"
    assert (origin.logins, other_origin.logins) == ([AUTHORIZATION_HEADER] * 3, [None])


def test_cross_origin_401_reports_withheld_credentials(start_http_server):
    other_origin = start_http_server(lambda _: (401, {}, b""))
    origin = start_http_server(lambda _: (302, {"Location": other_origin.url}, b""))
    with pytest.raises(InputError, match="gets no login"):
        download_file(f"{origin.with_login}/t.csv")


def test_cookie_persists_across_redirects(start_http_server):
    def handle_request(request):
        if request.headers["Cookie"] == "session=1":
            return 200, {}, b"table"
        return 302, {"Location": "/t.csv", "Set-Cookie": "session=1; Path=/"}, b""

    assert download_file(f"{start_http_server(handle_request).url}/t.csv") == b"table"


def test_redirect_loop_raises_input_error(start_http_server):
    with pytest.raises(InputError, match="redirects without end"):
        download_file(start_http_server(lambda _: (302, {"Location": "/"}, b"")).url)


def export_workbook(table, serial):
    import pandas as pd

    with pd.ExcelWriter(content := io.BytesIO(), engine="xlsxwriter") as writer:
        writer.book.set_properties({"comments": f"Export {serial}"})
        table.to_excel(writer, index=False)
    return content.getvalue()


def export_csv_with_footer(table, serial):
    return f"{table.to_csv(index=False)}\nExport number {serial}\n".encode()


@pytest.mark.parametrize("export", [export_workbook, export_csv_with_footer])
def test_generated_download_stale_only_if_table_changes(
    project, cli, start_http_server, simulate, export
):
    table, serials = simulate(400), itertools.count()
    server = start_http_server(lambda _: (200, {}, export(table, next(serials))))
    path = ["--set", f"data.path={server.url}/export"]
    assert cli(*path, "--format", "html").status == 0
    assert cli(*path, "publish", "--site", "site").status == 0
    table.loc[399, "y"] = 1 - table.loc[399, "y"]
    process = cli(*path, "publish", "--site", "site")
    assert (process.status, "the data has changed" in process.err) == (2, True)


def test_rank_accepts_decision_with_raw_download_digest(project, cli, start_http_server, simulate):
    content = simulate(400).drop(columns="part").to_csv(index=False).encode()
    url = start_http_server(lambda _: (200, {}, content)).url
    (project / "report.toml").write_text(
        f'[data]\npath = "{url}/t.csv"\nlabel = "y"\n'
        "[prices]\nfalse_positive = 10\nfalse_negative = 50\n"
    )
    assert cli("--format", "xlsx").status == 0
    decision = json.loads((project / "output/decision.json").read_bytes())
    for stored, status in ((content, 0), (b"another table", 2)):
        decision["data_sha256"] = hashlib.sha256(stored).hexdigest()
        (project / "old.json").write_text(json.dumps(decision))
        assert cli("rank", "scores.csv", "--decision", "old.json", "--to", "l.csv").status == status
