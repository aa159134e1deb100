"""Rejection of content that is not delimited text, with an error that names its format."""

import codecs
import re

from cutline.errors import InputError

FILE_SIGNATURES = frozendict(
    {
        b"%PDF": t"a PDF document",
        b"ARROW1": t"a Feather file",
        b"SQLite format": t"an SQLite database",
        b"$FL2": t"an SPSS file",
        b"$FL3": t"an SPSS file",
        b"<stata_dta>": t"a Stata file",
        b"\0" * 12 + b"\xc2\xea\x81\x60": t"a SAS file",
        b"\x80\x04\x95": t"a Python pickle",
        b"\x80\x05\x95": t"a Python pickle",
        b"\x89PNG": t"an image",
        b"\xff\xd8\xff": t"an image",
        b"BZh91AY": t"compressed with bzip2",
        b"\xfd7zXZ": t"compressed with xz",
        b"\x28\xb5\x2f\xfd": t"compressed with Zstandard",
        b"7z\xbc\xaf": t"compressed with 7-Zip",
        b"version https://git-lfs": t"a Git LFS pointer to a file that was not fetched",
    }
)
SAVE_AS_HINT = t"Save the table as CSV, xlsx or Parquet."


def validate_not_binary(content: bytes, name: str, encoding: str | None) -> None:
    for signature, description in FILE_SIGNATURES.items():
        if content.startswith(signature):
            raise InputError(
                t"{name} is {description}, which cannot be read as a table. {SAVE_AS_HINT}"
            )
    head = content[:4096]
    if encoding or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return
    if b"\0" in head[:4] or len(re.findall(rb"[\x01-\x08\x0e-\x19]", head)) > len(head) / 50:
        raise InputError(
            t"{name} is a binary file, not plain text. {SAVE_AS_HINT} "
            t"If it is text in an encoding such as UTF-16, set data.encoding."
        )


def validate_not_markup(head: str, name: str) -> None:
    """Raise InputError if `head`, the start of the decoded file, is HTML, XML or JSON."""
    if re.match(
        r"(?i)\W*<(!doctype|!--|\?xml|(html|head|body|meta|script|title|table|div|form)\b)", head
    ):
        if re.search(r"(?i)password|\b(sign|log)[ -]?(in|on)\b|iniciar sesi|contraseña|saml", head):
            raise InputError(
                t"{name} is a web page that asks to sign in, not a table. Download the table in "
                t"a browser, or use a link that gives the file itself."
            )
        raise InputError(t"{name} is a web page or a document, not a table. {SAVE_AS_HINT}")
    if re.match(r'\s*(\[\s*)?\{\s*"', head):
        raise InputError(t"{name} is a JSON document, not a table. {SAVE_AS_HINT}")


def validate_not_space_separated(lines: list[str], name: str) -> None:
    """Raise InputError if `lines`, parsed as a single column, contain space-separated fields."""
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines[:20] if line.strip()]
    widths = sorted(map(len, rows))
    if len(rows) > 1 and widths[len(widths) // 4] > 1:
        raise InputError(
            t"{name} has its values separated by spaces, so a blank cell or a name with a space "
            t"would shift the columns. Save it with commas, semicolons or tabs."
        )
