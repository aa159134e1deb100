"""Detection and redaction of URLs, which may contain credentials even when malformed."""

import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from cutline.localization import Term

REDACTED = Term("(an address, not shown)")
URL_LIKE_PATTERN = re.compile(
    r"""
      [a-z][a-z0-9]\s*[:;]\s*[/\\]    # a scheme; one letter alone would be a drive
    | \bh?t+p+s?(:|//)                # http, with its colon or its slashes left out
    | :(?![/\\]).*@                   # user information
    | ^[^/\\]*@[\w.:-]+/              # a token before the host
    | \?[\w%&] | [&;#]\w+=            # a query
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
# A URL's last segment may be a token, unless it is a short word or a data file's name.
SAFE_FILE_NAME = re.compile(
    r"[a-z_]{1,12}|[^@=&:]+\.(?i:[ct]sv|txt|tab|dat|gz|zip|xls[xmb]?|ods|parquet|pq|php|aspx?)"
)


def is_url(path: str | Path) -> bool:
    return bool(re.match(r"https?://", str(path), re.IGNORECASE))


def is_url_like(text: object) -> bool:
    """Return whether `text` resembles a URL, however malformed, and is no existing path."""
    if not URL_LIKE_PATTERN.search(str(text)):
        return False
    try:
        return not Path(str(text)).exists()
    except OSError:  # too long for a path
        return True


def redact_url(value: object) -> str:
    """Return `value` for use in a message, or REDACTED if it resembles a URL."""
    return REDACTED if is_url_like(value) else str(value)


def redact_credentials(message: str) -> str:
    """Remove the user information and the query from each URL in `message`."""
    message = re.sub(r"""(?<![^\s"'(<])[^\s"'(<:]*:(?!\\)\S*@""", "…@", message)
    return re.sub(r"""(?<=[\w/])\?[\w%]\S*?(?=["')]?[.,:]?(\s|$))""", "?…", message)


def get_display_name(path: str | Path) -> str:
    """Return the file name of `path`, without directory, host, user information or query."""
    if not is_url_like(path):
        return Path(path).name
    match = re.fullmatch(r"\w+://([^/?#]*@)?[^/?#@:]*(:\d*)?(/[^?#;]*)([?#;].*)?", str(path))
    name = unquote(PurePosixPath(match[3]).name) if match else ""
    return name if SAFE_FILE_NAME.fullmatch(name) else Term("the download")
