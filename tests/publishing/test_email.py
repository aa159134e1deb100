"""The email command, against a loopback SMTP server."""

import base64
import email
import email.policy
import hmac
import io
import json
import re
import socket
import ssl

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from PIL import Image

from cutline.publishing import smtp
from cutline.publishing.directory import write_directory

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:aiosmtpd",
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
)
SECRETS = ("s3cret-word", "contraseña")


class Mailbox:
    def __init__(self):
        self.received, self.logins, self.attempts, self.pending_disconnects = [], [], 0, {}
        self.replies = {}  # error replies by SMTP command, consumed before it succeeds

    def drop_connection(self, step, server):
        if self.pending_disconnects.get(step):
            self.pending_disconnects[step] -= 1
            server.transport.abort()

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.drop_connection("RCPT", server)
        if address.startswith("busy") and self.replies.get("RCPT"):
            return self.replies["RCPT"].pop()
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.replies.get("DATA"):
            return self.replies["DATA"].pop()
        self.received.append(envelope)
        self.drop_connection("DATA", server)
        return "250 OK"

    async def auth_XOAUTH2(self, server, arguments):
        is_valid = base64.b64decode(arguments[1]) == b"user=me@example.com\1auth=Bearer t0ken\1\1"
        if not is_valid:
            await server.challenge_auth('{"status":"401"}')
        return AuthResult(success=is_valid, handled=False)

    async def auth_CRAM__MD5(self, server, arguments):
        answer = await server.challenge_auth("<1@example.com>")
        digest = hmac.new(SECRETS[1].encode(), b"<1@example.com>", "md5").hexdigest()
        return AuthResult(success=answer.decode() == f"me@example.com {digest}", handled=False)

    async def auth_OAUTHBEARER(self, server, arguments):
        is_valid = base64.b64decode(arguments[1]) == b"n,a=me@example.com,\1auth=Bearer t0ken\1\1"
        return AuthResult(success=is_valid, handled=False)

    def check_login(self, server, session, envelope, mechanism, credentials):
        self.logins.append(credentials.password)
        if self.replies.get("AUTH"):
            return AuthResult(success=False, handled=False, message=self.replies["AUTH"].pop())
        return AuthResult(success=credentials.password.decode() in SECRETS, handled=False)


@pytest.fixture
def start_smtp_server(built_project, tmp_path, monkeypatch, cli):
    authority, controllers = trustme.CA(), []
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    monkeypatch.setenv("CUTLINE_SMTP_PASSWORD", SECRETS[0])
    monkeypatch.setattr(smtp, "RETRY_DELAYS", (0, 0))

    def start_server(security="starttls", name="127.0.0.1", issuer=authority, **options):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        issuer.issue_cert(name).configure_cert(context)
        with socket.create_server(("127.0.0.1", 0)) as probe_socket:
            port = probe_socket.getsockname()[1]
        mailbox = Mailbox()
        tls = {"starttls": {"tls_context": context}, "tls": {"ssl_context": context}, "none": {}}[
            security
        ]
        controllers.append(
            Controller(
                mailbox,
                "127.0.0.1",
                port,
                authenticator=mailbox.check_login,
                auth_require_tls=False,
                **tls,
                **options,
            )
        )
        controllers[-1].start()
        server = ["--host", "127.0.0.1", "--port", port, "--from", "Área de datos <me@example.com>"]
        return mailbox, lambda *arguments: cli(
            "email", *server, *(arguments or ("--to", "a@example.com"))
        )

    yield start_server
    for controller in controllers:
        controller.stop()


def parse_message(content):
    return email.message_from_bytes(content, policy=email.policy.default)


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_message_has_report_and_omits_bcc_header(
    start_smtp_server, built_project, read_json, security
):
    mailbox, send = start_smtp_server(security)
    recipient_options = [
        "--to",
        '"Núñez, Ventas" <a@example.com>; b@example.com',
        "--cc",
        "c@example.com",
        "--bcc",
        "hidden@example.com",
    ]
    assert send(*recipient_options, "--security", security, "--workbook").status == 0
    [envelope] = mailbox.received
    assert envelope.rcpt_tos == [f"{name}@example.com" for name in ("a", "b", "c", "hidden")]
    assert b"hidden@" not in envelope.content
    assert envelope.content.isascii()
    message = parse_message(envelope.content)
    summary = read_json(built_project / "output/results.json")["summary"]
    assert message["Subject"] == f"{summary['title']} · January 15, 2027"
    assert message["To"].addresses[0].display_name == "Núñez, Ventas"
    assert message["From"].addresses[0].display_name == "Área de datos"
    for kind in ("plain", "html"):
        body = message.get_body([kind]).get_content()
        assert summary["headline"] in body
        assert summary["figures"][0]["value"] in body
    [image] = [part for part in message.walk() if part.get_content_type() == "image/png"]
    assert f"cid:{image['Content-ID'].strip('<>')}" in body
    assert len(body.encode()) + len(image.get_content()) < 100_000
    pdf, workbook = message.iter_attachments()
    assert pdf.get_filename().startswith("Campaña de año nuevo a quién")
    assert pdf.get_content() == (built_project / "output/report.pdf").read_bytes()
    assert pdf.get_param("name").startswith("Campana de ano nuevo a quien")
    assert re.search(rb'\sname="Campana[^"\r\n]* 2027-01-15\.pdf"', envelope.content)
    assert workbook.get_filename().endswith("2027-01-15.xlsx")


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize("certificate", [{"name": "mail.example.com"}, {"issuer": trustme.CA()}])
def test_invalid_certificate_blocks_login_and_message(start_smtp_server, security, certificate):
    mailbox, send = start_smtp_server(security, **certificate)
    process = send("--to", "a@example.com", "--security", security)
    assert (process.status, "certificate" in process.err, mailbox.logins, mailbox.received) == (
        1,
        True,
        [],
        [],
    )


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_strict_check_failure_names_working_remedy(
    start_smtp_server, legacy_ca, tmp_path, monkeypatch, security
):
    legacy_ca.cert_pem.write_to_path(tmp_path / "authority.pem")
    mailbox, send = start_smtp_server(security, issuer=legacy_ca)
    arguments = ["--to", "a@example.com", "--security", security]
    process = send(*arguments)
    assert (process.status, mailbox.logins) == (1, [])
    assert "CUTLINE_TLS_STRICT=0" in process.err
    assert "SSL_CERT_FILE" not in process.err
    monkeypatch.setenv("CUTLINE_TLS_STRICT", "0")
    assert (send(*arguments).status, len(mailbox.received)) == (0, 1)


def test_password_never_sent_without_tls(start_smtp_server, monkeypatch):
    mailbox, send = start_smtp_server("none")
    assert "STARTTLS" in send().err
    assert send("--to", "a@example.com", "--security", "none").status == 2
    assert (mailbox.logins, mailbox.received) == ([], [])
    monkeypatch.delenv("CUTLINE_SMTP_PASSWORD")
    assert send("--to", "a@example.com", "--security", "none").status == 0


@pytest.mark.parametrize(
    ("variable", "secret", "status"),
    [
        ("PASSWORD", "wr0ng", 1),
        ("PASSWORD", "contraseña", 0),
        ("TOKEN", "t0ken", 0),
        ("TOKEN", "st4le", 1),
    ],
)
def test_login_output_omits_secret(start_smtp_server, monkeypatch, variable, secret, status):
    mailbox, send = start_smtp_server()
    monkeypatch.setenv(f"CUTLINE_SMTP_{variable}", secret)
    process = send()
    assert (process.status, len(mailbox.received)) == (status, 1 - status)
    assert ("refused the login" in process.err) == bool(status)
    assert secret not in process.out + process.err


def test_error_lists_rejected_and_accepted_recipients(start_smtp_server):
    mailbox, send = start_smtp_server()
    process = send("--to", "a@example.com", "nobody@example.com")
    assert process.status == 1
    assert "nobody@example.com: 550 No such user\nSent to: a@example.com" in process.err
    assert "Sent to: no one" in send("--to", "nobody@example.com").err
    assert len(mailbox.received) == 1


@pytest.mark.parametrize(
    ("step", "reply", "hint"),
    [
        ("AUTH", "534 5.7.9 Application-specific password required", "needs an app password"),
        ("AUTH", "550 5.7.30 Basic authentication is not supported", "is switched off"),
        ("AUTH", "535 5.7.139 SmtpClientAuthentication is disabled", "administrator"),
        ("DATA", "552 5.7.0 This message presents a potential security issue", "blocked"),
        ("DATA", "552 5.3.4 Over the limit", "too large"),
    ],
)
def test_rejection_reports_server_reply_and_hint(start_smtp_server, step, reply, hint):
    mailbox, send = start_smtp_server()
    mailbox.replies[step] = [reply]
    process = send()
    assert (process.status, reply in process.err, hint in process.err) == (1, True, True)
    assert ("too large" in process.err) == (hint == "too large")
    assert (len(mailbox.logins), mailbox.received) == (1, [])


def test_secret_redacted_from_server_reply(start_smtp_server):
    mailbox, send = start_smtp_server()
    sent = base64.b64encode(f"\0me@example.com\0{SECRETS[0]}".encode()).decode()
    mailbox.replies["AUTH"] = [f"535 Bad {SECRETS[0]} in {sent}"]
    assert "535 Bad … in …\n" in send().err


AUTH_METHODS = {"PLAIN", "LOGIN", "CRAM-MD5", "XOAUTH2", "OAUTHBEARER"}


@pytest.mark.parametrize("method", sorted(AUTH_METHODS))
def test_login_uses_advertised_auth_method(start_smtp_server, monkeypatch, method):
    mailbox, send = start_smtp_server(auth_exclude_mechanism=AUTH_METHODS - {method})
    monkeypatch.setenv("CUTLINE_SMTP_PASSWORD", SECRETS[1])
    monkeypatch.setenv("CUTLINE_SMTP_TOKEN", "t0ken")
    assert (send().status, len(mailbox.received)) == (0, 1)


def test_oauth_only_server_error_suggests_token(start_smtp_server):
    _, send = start_smtp_server(auth_exclude_mechanism=AUTH_METHODS - {"XOAUTH2"})
    assert "XOAUTH2. Set CUTLINE_SMTP_TOKEN" in send().err


@pytest.mark.parametrize(("failure_count", "expected_recipients"), [(2, ["a", "busy"]), (3, ["a"])])
def test_deferred_recipient_retried_twice(start_smtp_server, failure_count, expected_recipients):
    mailbox, send = start_smtp_server()
    mailbox.replies["RCPT"] = ["451 4.7.1 Try again later"] * failure_count
    process = send("--to", "a@example.com", "busy@example.com")
    [envelope] = mailbox.received
    assert envelope.rcpt_tos == [f"{name}@example.com" for name in expected_recipients]
    assert ("busy@example.com: 451" in process.err) == bool(process.status) == (failure_count == 3)


def test_oversized_message_error_names_cause(start_smtp_server):
    mailbox, send = start_smtp_server(data_size_limit=5000)
    process = send()
    assert (process.status, "too large" in process.err, mailbox.received) == (1, True, [])


def test_disconnect_before_data_retried(start_smtp_server):
    mailbox, send = start_smtp_server()
    mailbox.pending_disconnects["RCPT"] = 2
    assert (send().status, len(mailbox.received)) == (0, 1)


def test_disconnect_after_data_not_retried(start_smtp_server):
    mailbox, send = start_smtp_server()
    mailbox.pending_disconnects["DATA"] = 1
    process = send()
    assert (process.status, "may or may not" in process.err, len(mailbox.received)) == (1, True, 1)


def test_unresponsive_server_times_out(built_project, cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = [
            "--host",
            "127.0.0.1",
            "--port",
            listener.getsockname()[1],
            "--set",
            "email.timeout=0.2",
        ]
        process = cli("email", "--to", "a@example.com", "--from", "me@example.com", *server)
    assert (process.status, "timed out" in process.err) == (1, True)


@pytest.mark.parametrize(
    "subject", ["Hi\r\nX-Evil: 1", "Hi\u2028X-Evil: 1", "=?utf-8?q?Hi=0D=0AX-Evil:_1?="]
)
def test_draft_subject_cannot_inject_header(built_project, cli, subject):
    assert (
        cli("email", "--to", "a@example.com", "--draft", "note.eml", "--subject", subject).status
        == 0
    )
    message = parse_message((built_project / "note.eml").read_bytes())
    assert (message["X-Unsent"], message["X-Evil"], message["To"]) == ("1", None, "a@example.com")
    assert message["Subject"] == " ".join(subject.split())


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["--to", "a@example.com"], "--draft"),
        (["--to", "not an address", "--draft", "x.eml"], "email.to"),
        (["--to", "a@example.com b@example.com", "--draft", "x.eml"], "email.to"),
        (["--to", "a@example.com\nBcc: b@example.com", "--draft", "x.eml"], "email.to"),
        (["--draft", "scores.csv"], ".eml"),
        (["--security", "ssl"], "--security"),
        (["--out", "elsewhere", "--draft", "x.eml"], "no built report"),
    ],
)
def test_invalid_arguments_rejected(built_project, cli, arguments, expected_text):
    process = cli("email", *arguments)
    assert (process.status, expected_text in process.err) == (2, True)
    assert not (built_project / "x.eml").exists()


@pytest.mark.parametrize("command", [["email", "--draft", "x.eml"], ["publish", "--site", "site"]])
@pytest.mark.parametrize(
    ("file", "addition"),
    [("report.toml", "margin = 9\naction_cost = 1\n"), ("scores.csv", "K,0.5,1,test,3,Lima\n")],
)
def test_stale_build_requires_allow_stale(built_project, cli, command, file, addition):
    with (built_project / file).open("a") as edited:
        edited.write(addition)
    process = cli(*command)
    assert (process.status, "stale" in process.err) == (2, True)
    process = cli(*command, "--allow-stale")
    assert (process.status, "stale" in process.err) == (0, True)


@pytest.mark.parametrize("command", [("publish", "--site", "s"), ("email", "--draft", "x.eml")])
def test_build_from_older_version_rejected(built_project, cli, command):
    results = json.loads((built_project / "output/results.json").read_text(encoding="utf-8"))
    del results["ledger"]
    write_directory(built_project / "output", {"results.json": json.dumps(results).encode()})
    process = cli(*command)
    assert (process.status, "Another version of Cutline built" in process.err) == (2, True)


def test_chart_image_size_bounded_under_small_capacity(project, cli):
    overrides = "--set", "volume.cases=100000", "--set", "capacity.limit=50"
    cli(*overrides)
    assert cli(*overrides, "email", "--to", "a@example.com", "--draft", "x.eml").status == 0
    parts = parse_message((project / "x.eml").read_bytes()).walk()
    [image] = [part.get_content() for part in parts if part.get_content_type() == "image/png"]
    assert max(Image.open(io.BytesIO(image)).size) < 1300


def test_email_config_change_needs_no_rebuild(built_project, cli):
    with (built_project / "report.toml").open("a") as config:
        config.write('# For the meeting\n[email]\nto = "a@example.com"\nfrom = "me@example.com"\n')
    assert cli("email", "--draft", "x.eml").status == 0
    assert parse_message((built_project / "x.eml").read_bytes())["From"] == "me@example.com"
