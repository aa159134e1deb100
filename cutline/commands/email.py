"""The `email` command: send page one as a message body, with the PDF attached."""

import datetime as dt
import os
import re
from argparse import Namespace

from pydantic import ValidationError

from cutline.config import EmailSettings, Settings
from cutline.config.load import format_validation_error
from cutline.errors import CutlineError, InputError
from cutline.localization import get_text
from cutline.publishing.directory import write_with_backup
from cutline.publishing.message import (
    CHART_CONTENT_ID,
    AddressesByHeader,
    EmailContent,
    build_message,
    parse_addresses,
)
from cutline.publishing.smtp import SmtpServer, send_message
from cutline.reporting.renderers.charts import ChartStyle, render_chart_png
from cutline.reporting.renderers.environment import TemplateRenderer
from cutline.reporting.sections.catalog import build_chart

from . import CommandResult, collect_config_flags
from .finished_build import FinishedBuild, load_finished_build

DEFAULT_PORTS = frozendict({"starttls": 587, "tls": 465, "none": 25})


def run_command(options: Namespace, settings: Settings | None) -> CommandResult:
    flags = collect_config_flags(options)
    config_values = settings.email.model_dump(by_alias=True, exclude_unset=True) if settings else {}
    try:
        email_settings = EmailSettings.model_validate(config_values | flags)
    except ValidationError as error:
        raise InputError(
            t"--{format_validation_error(error, flags, get_text(t'the command'))}"
        ) from None
    build = load_finished_build(options.out, settings, allow_stale=options.allow_stale)
    if options.draft and options.draft.suffix.lower() != ".eml":
        raise InputError(t"--draft takes a file that ends in .eml, not {options.draft}.")
    addresses = parse_header_addresses(email_settings)
    templates = TemplateRenderer(build.results, build.theme)
    content = build_email_content(build, templates, email_settings)
    if options.draft:
        write_with_backup(options.draft, build_message(content, addresses, draft=True))
        return CommandResult(templates.translator("email.drafted", file=options.draft))
    recipients = send_email(content, addresses, email_settings)
    return CommandResult(templates.translator("email.sent", recipients=recipients))


def send_email(
    content: EmailContent, addresses: AddressesByHeader, email_settings: EmailSettings
) -> str:
    """Send `content` and return the accepted recipients. Raise CutlineError if any is rejected."""
    all_recipients = (
        address.addr_spec for header in ("To", "Cc", "Bcc") for address in addresses[header]
    )
    recipients = list(dict.fromkeys(all_recipients))
    if not recipients:
        raise InputError(
            t"There is no one to send to. Give --to ADDRESS, or email.to in the config."
        )
    if not email_settings.host:
        raise InputError(
            t"No mail server is set. Give --host, or email.host in the config; "
            t"or write a draft with --draft FILE.eml, which needs no server."
        )
    if not addresses["From"]:
        raise InputError(t"There is no sender. Give --from ADDRESS, or email.from in the config.")
    sender = addresses["From"][0].addr_spec
    server = build_smtp_server(email_settings, email_settings.host, sender)
    rejected = send_message(
        build_message(content, addresses, draft=False), sender, recipients, server
    )
    accepted = ", ".join(recipient for recipient in recipients if recipient not in rejected)
    if rejected:
        reasons = "".join(f"\n  {recipient}: {reason}" for recipient, reason in rejected.items())
        raise CutlineError(
            t"{server} refused:{reasons}\nSent to: {accepted or get_text(t'no one')}"
        )
    return accepted


def parse_header_addresses(email_settings: EmailSettings) -> AddressesByHeader:
    senders = [email_settings.sender] if email_settings.sender else []
    headers = {
        "From": senders,
        "To": email_settings.to,
        "Cc": email_settings.cc,
        "Bcc": email_settings.bcc,
    }
    addresses = {
        name: parse_addresses(header_values, f"email.{name.lower()}")
        for name, header_values in headers.items()
    }
    if len(addresses["From"]) > 1:
        raise InputError(t"email.from takes one address, not {len(addresses['From'])}.")
    return addresses


def build_smtp_server(email_settings: EmailSettings, host: str, sender: str) -> SmtpServer:
    security = email_settings.security or (
        "tls" if email_settings.port == DEFAULT_PORTS["tls"] else "starttls"
    )
    password, token = os.getenv("CUTLINE_SMTP_PASSWORD"), os.getenv("CUTLINE_SMTP_TOKEN")
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F:]*::[0-9a-fA-F:]*", host):
        raise InputError(
            t"email.host takes a host name, such as smtp.example.com. The port is email.port."
        )
    if email_settings.user and not (password or token):
        raise InputError(
            t"email.user is set, but there is no secret to log in with. "
            t"Set CUTLINE_SMTP_PASSWORD or CUTLINE_SMTP_TOKEN in the environment."
        )
    if security == "none" and (password or token):
        raise InputError(
            t'With email.security = "none" the secret would travel unencrypted. Use "starttls" or '
            t'"tls", or unset CUTLINE_SMTP_PASSWORD and CUTLINE_SMTP_TOKEN.'
        )
    port = email_settings.port or DEFAULT_PORTS[security]
    return SmtpServer(
        host, port, security, email_settings.timeout, email_settings.user or sender, password, token
    )


def build_email_content(
    build: FinishedBuild, templates: TemplateRenderer, email_settings: EmailSettings
) -> EmailContent:
    results = build.results
    summary, date = results.summary, results.report.date
    stem = " ".join(re.sub(r"[^\w\s,()'-]", " ", summary.title).split())[:60].strip()
    stem = f"{stem or results.report.name} {date}"
    attachments = {f"{stem}.pdf": build.read_file("report.pdf")}
    if email_settings.workbook:
        attachments[f"{stem}.xlsx"] = build.read_file("tables.xlsx")
    if email_settings.slides:
        attachments[f"{stem}.pptx"] = build.read_file("slides.pptx")
    chart_style = ChartStyle(templates.translator, build.theme.palette)
    chart = summary.chart and build_chart(summary.chart, results, templates.translator)
    default_subject = f"{summary.title} · {templates.translator.formats.format_date(date)}"
    return EmailContent(
        subject=email_settings.subject or default_subject,
        date=dt.date.fromisoformat(date),
        text=templates.render("email.txt"),
        html=templates.render("email.html", chart_address=f"cid:{CHART_CONTENT_ID}"),
        chart=render_chart_png(chart, chart_style) if chart else None,
        attachments=attachments,
    )
