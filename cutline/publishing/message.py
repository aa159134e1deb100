"""Construction of the MIME message, with headers that are safe from injection."""

import datetime as dt
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.errors import MessageError
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, formataddr, formatdate, make_msgid

from cutline.errors import InputError

CHART_CONTENT_ID = "chart@cutline"
# Headers are encoded here, once: the library's refolding decodes what looks like an encoded word.
EMAIL_POLICY = SMTP.clone(refold_source="none")
MEDIA_TYPES = frozendict(
    {
        "pdf": "application/pdf",
        "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    }
)

type AddressesByHeader = Mapping[str, list[Address]]  # keys: From, To, Cc and Bcc


@dataclass(frozen=True)
class EmailContent:
    subject: str
    date: dt.date
    text: str
    html: str
    chart: bytes | None
    attachments: Mapping[str, bytes]


def parse_addresses(entries: Iterable[str], key: str) -> list[Address]:
    """Parse `entries`, each a list of addresses separated by commas or, as in Outlook, semicolons.

    `key` is the config key that errors name.
    """
    addresses = []
    for entry in entries:
        address_list = re.sub(r';(?=(?:[^"]*"[^"]*")*[^"]*$)', ",", entry).strip(", ")
        try:
            if re.search(r"[\x00-\x1f\x85\u2028\u2029]", address_list):
                raise ValueError
            header = SMTP.header_factory("To", address_list)
            if not header.addresses or any(
                "Invalid" in type(defect).__name__ for defect in header.defects
            ):
                raise ValueError
            for address in header.addresses:
                if not (address.username and address.username.isascii() and address.domain):
                    raise ValueError
                domain = address.domain.encode("idna").decode()
                addresses.append(Address(address.display_name, address.username, domain))
        except ValueError, IndexError, AttributeError, MessageError:
            raise InputError(
                t"{entry!r} is not an address such as name@example.com or "
                t'"Name <name@example.com>", with no accent before the @. ({key})'
            ) from None
    return addresses


def build_message(
    email_content: EmailContent, addresses_by_header: AddressesByHeader, *, draft: bool
) -> bytes:
    """Serialize the message. Bcc is included only if `draft`; the mail client removes it."""
    message = EmailMessage(EMAIL_POLICY)
    subject = " ".join(re.sub(r"[\x00-\x1f]", " ", email_content.subject).split())
    charset = "us-ascii" if subject.isascii() and "=?" not in subject else "utf-8"
    message.set_raw("Subject", Header(subject, charset, header_name="Subject").encode())
    for header, addresses in addresses_by_header.items():
        if addresses and (draft or header != "Bcc"):
            formatted_addresses = (
                formataddr((address.display_name, address.addr_spec)) for address in addresses
            )
            message.set_raw(header, ",\n ".join(formatted_addresses))
    if draft:  # a fixed time makes the draft reproducible
        message["Date"] = format_datetime(dt.datetime.combine(email_content.date, dt.time(12)))
        message["X-Unsent"] = "1"
    else:
        message["Date"] = formatdate(localtime=True)
        # The default domain would leak the hostname.
        message["Message-ID"] = make_msgid(domain=addresses_by_header["From"][0].domain)
    message.set_content(email_content.text, cte="quoted-printable")
    message.add_alternative(email_content.html, subtype="html", cte="quoted-printable")
    if email_content.chart:
        *_, html_part = message.iter_parts()
        html_part.add_related(
            email_content.chart, "image", "png", cid=f"<{CHART_CONTENT_ID}>", disposition="inline"
        )
    for name, content in email_content.attachments.items():
        attach_file(message, name, content)
    for index, part in enumerate(message.walk()):
        if part.is_multipart():  # "=_" occurs in neither base64 nor quoted-printable text
            part.set_boundary(f"=_cutline_{index}")
    return message.as_bytes()


def attach_file(message: EmailMessage, name: str, content: bytes) -> None:
    """Attach `content` as `name`, with an ASCII fallback name for clients without RFC 2231 support,
    such as some Outlook versions.
    """
    media_type = MEDIA_TYPES[name.rpartition(".")[2]]
    message.add_attachment(content, *media_type.split("/"), filename=name)
    *_, part = message.iter_parts()
    transliterated_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    ascii_name = " ".join(re.sub(r"[^\w,.()'-]", " ", transliterated_name).split())
    del part["Content-Type"]
    part.set_raw("Content-Type", f'{media_type};\n name="{ascii_name}"')
    if ascii_name == name:  # the library would split a long name by RFC 2231
        del part["Content-Disposition"]
        part.set_raw("Content-Disposition", f'attachment;\n filename="{ascii_name}"')
