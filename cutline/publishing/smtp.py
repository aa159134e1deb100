"""At-most-once delivery of a message to an SMTP server, with certificate verification."""

import base64
import hmac
import re
import smtplib
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from cutline.errors import CutlineError
from cutline.localization import get_text
from cutline.tls import create_tls_context, describe_certificate_error

RETRY_DELAYS = (1.0, 3.0)  # seconds

DRAFT_HINT = t"You can write a draft with --draft FILE.eml, and send it from your mail program"
TOKEN_HINT = t"Set CUTLINE_SMTP_TOKEN to an OAuth 2 access token, or use --draft FILE.eml"
CREDENTIALS_HINT = t"Check email.user, and CUTLINE_SMTP_PASSWORD or CUTLINE_SMTP_TOKEN"
SIZE_REPLY_PATTERN = r"^552|5\.3\.4\b|5\.2\.3\b"
# The first matching pattern applies. Codes follow RFC 3463 and 4954 (Gmail, Microsoft 365).
HINTS_BY_REPLY_PATTERN = frozendict(
    {
        r"^4": t"The error is temporary, so try again later",
        r"SmtpClientAuthentication is disabled": (
            t"SMTP login is switched off for this account. Ask its administrator, or use --draft"
        ),
        r"5\.7\.30\b|basic auth": t"Basic login, by password, is switched off. {TOKEN_HINT}",
        r"5\.7\.9\b|app(lication)?[ -](specific )?password": (
            t"This account needs an app password. Make one, and put it in CUTLINE_SMTP_PASSWORD"
        ),
        r"^530|5\.7\.57\b": t"The server requires a login. {CREDENTIALS_HINT}",
        r"^552 5\.7\.": t"The message was blocked for its content, not its size. {DRAFT_HINT}",
        r"5\.2\.2\b": t"A mailbox is full",
    }
)


@dataclass(frozen=True)
class SmtpServer:
    host: str
    port: int
    security: str
    timeout: float
    user: str
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def send_message(
    message: bytes, sender: str, recipients: Sequence[str], server: SmtpServer
) -> dict[str, str]:
    """Send `message`, and return the server's reply for each rejected recipient."""
    smtp, rejected_recipients = open_envelope(len(message), sender, recipients, server)
    try:
        if len(rejected_recipients) < len(recipients):
            code, reply = smtp.data(message)
            if code != 250:
                raise smtplib.SMTPDataError(code, reply)
    except smtplib.SMTPResponseException as error:
        raise CutlineError(format_smtp_error(error, server, len(message))) from None
    except OSError:
        raise CutlineError(
            t"The connection to {server} broke while the message was being sent, so it may or may "
            t"not have arrived. It was not sent again: ask a recipient before you repeat this."
        ) from None
    finally:
        with suppress(OSError):
            smtp.quit()
        smtp.close()
    return rejected_recipients


def open_envelope(
    message_size: int, sender: str, recipients: Sequence[str], server: SmtpServer
) -> tuple[smtplib.SMTP, dict[str, str]]:
    """Connect, authenticate, and send MAIL FROM and RCPT TO, retrying transient errors.

    Return the connection and the rejected recipients. Retries are safe because DATA has not been
    sent.
    """
    retry_delays = list(RETRY_DELAYS)
    while True:
        smtp = None
        try:
            smtp = open_connection(server)
            if server.security == "starttls":
                smtp.starttls(context=create_tls_context())
            smtp.ehlo_or_helo_if_needed()
            authenticate_client(smtp, server)
            code, reply = smtp.mail(
                sender, [f"SIZE={message_size}"] if smtp.has_extn("size") else []
            )
            if code != 250:
                raise smtplib.SMTPSenderRefused(code, reply, sender)
            replies = {recipient: smtp.rcpt(recipient) for recipient in recipients}
            if retry_delays and (
                transient_replies := [
                    response for response in replies.values() if 400 <= response[0] < 500
                ]
            ):
                raise smtplib.SMTPResponseException(*transient_replies[0])
        except OSError as error:
            if smtp:
                smtp.close()
            if not (retry_delays and is_transient_error(error)):
                raise CutlineError(format_smtp_error(error, server, message_size)) from None
            time.sleep(retry_delays.pop(0))
        else:
            return smtp, {
                recipient: format_redacted_reply(*response, server)
                for recipient, response in replies.items()
                if response[0] not in (250, 251)
            }


def open_connection(server: SmtpServer) -> smtplib.SMTP:
    if server.security == "tls":
        context = create_tls_context()
        return smtplib.SMTP_SSL(server.host, server.port, timeout=server.timeout, context=context)
    return smtplib.SMTP(server.host, server.port, timeout=server.timeout)


def authenticate_client(smtp: smtplib.SMTP, server: SmtpServer) -> None:
    if not (server.token or server.password):
        return
    if not isinstance(smtp.sock, ssl.SSLSocket):
        raise CutlineError(t"The connection to {server} is not encrypted, so no login was sent.")
    supported_methods = smtp.esmtp_features.get("auth", "").upper().split()
    responses_by_method = build_auth_responses(server)
    method = next((method for method in responses_by_method if method in supported_methods), None)
    if method is None:
        raise CutlineError(format_auth_method_error(supported_methods, server))
    responses = [encode_base64(response) for response in responses_by_method[method]]
    if method == "CRAM-MD5":
        code, reply = smtp.docmd("AUTH", method)
        if code == 334:
            digest = hmac.new((server.password or "").encode(), base64.b64decode(reply), "md5")
            responses = [encode_base64(f"{server.user} {digest.hexdigest()}")]
    else:
        initial_response = "" if method == "LOGIN" else f" {responses.pop(0)}"
        code, reply = smtp.docmd("AUTH", method + initial_response)
    for response in (*responses, ""):  # an OAuth error challenge expects an empty response
        if code == 334:
            code, reply = smtp.docmd(response)
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


def build_auth_responses(server: SmtpServer) -> dict[str, list[str]]:
    """Return the client responses for each usable SASL method, in order of preference.

    `smtplib.SMTP.login` accepts only ASCII, and retries a wrong password with every method, which
    can lock the account.
    """
    user, responses = server.user, {}
    if server.token:
        responses["XOAUTH2"] = [f"user={user}\1auth=Bearer {server.token}\1\1"]
        responses["OAUTHBEARER"] = [f"n,a={user},\1auth=Bearer {server.token}\1\1"]
    if server.password:
        responses["PLAIN"] = [f"\0{user}\0{server.password}"]
        responses["LOGIN"] = [user, server.password]
        responses["CRAM-MD5"] = []
    return responses


def encode_base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()


def format_auth_method_error(supported_methods: Sequence[str], server: SmtpServer) -> str:
    if not supported_methods:
        hint = get_text(
            t"does not support authentication. Unset CUTLINE_SMTP_PASSWORD and CUTLINE_SMTP_TOKEN"
        )
    else:
        hint = get_text(
            t"offers only these login methods: {', '.join(dict.fromkeys(supported_methods))}. "
        )
        if {"XOAUTH2", "OAUTHBEARER"} & {*supported_methods}:
            hint += get_text(TOKEN_HINT)
        elif {"PLAIN", "LOGIN", "CRAM-MD5"} & {*supported_methods}:
            hint += get_text(t"Set CUTLINE_SMTP_PASSWORD, since it accepts no token")
        else:
            hint += get_text(DRAFT_HINT)
    return get_text(t"{server} {hint}. Nothing was sent.")


def is_transient_error(error: OSError) -> bool:
    if isinstance(error, smtplib.SMTPResponseException):
        return 400 <= error.smtp_code < 500
    return isinstance(
        error, smtplib.SMTPServerDisconnected | ConnectionError
    ) and "timed out" not in str(error)


def format_smtp_error(error: OSError, server: SmtpServer, message_size: int) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = get_text(
            t"The certificate of {server} cannot be trusted: {describe_certificate_error(error)}"
        )
    elif isinstance(error, smtplib.SMTPResponseException):
        is_auth_error = isinstance(error, smtplib.SMTPAuthenticationError)
        rejected_item = (
            get_text(t"the login of {server.user}") if is_auth_error else get_text(t"the message")
        )
        reply = format_redacted_reply(error.smtp_code, error.smtp_error, server)
        size_hint = t"The message, of {message_size / 1000:,.0f} kB, is too large"
        hints = (
            hint
            for pattern, hint in (*HINTS_BY_REPLY_PATTERN.items(), (SIZE_REPLY_PATTERN, size_hint))
            if re.search(pattern, reply, re.IGNORECASE)
        )
        hint = next(hints, CREDENTIALS_HINT if is_auth_error else DRAFT_HINT)
        cause = get_text(t"{server} refused {rejected_item}: {reply}\n{hint}")
    else:
        cause = get_text(
            t"Cannot send through {server}: {str(error).rstrip('.')}. Check email.host, email.port "
            t"and email.security, or write a draft with --draft FILE.eml"
        )
    return get_text(t"{cause}. Nothing was sent.")


def format_redacted_reply(code: int, reply: bytes | str, server: SmtpServer) -> str:
    """Format a server `reply`, with any echoed password or token redacted."""
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    encoded_credentials = [
        encode_base64(response)
        for responses in build_auth_responses(server).values()
        for response in responses
    ]
    secrets = [*encoded_credentials, server.token or "", server.password or ""]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "…")
    return f"{code} {' '.join(text.split())[:300]}"
