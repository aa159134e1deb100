"""The `[email]` and `[publish]` tables. No field stores a secret."""

from typing import Annotated, Literal

from pydantic import Field

from .config_table import ConfigTable, Names, Positive


class EmailSettings(ConfigTable):
    to: Names = ()
    """Addresses, with or without names."""
    cc: Names = ()
    """Copied addresses."""
    bcc: Names = ()
    """Hidden addresses."""
    sender: Annotated[str | None, Field(alias="from")] = None
    """The sender's address."""
    subject: str | None = None
    """Default: the title and date."""
    host: str | None = None
    """The SMTP server."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """Default: 587, 465 or 25, by `security`."""
    security: Literal["starttls", "tls", "none"] | None = None
    """`"starttls"` (default), `"tls"` (default on port 465) or `"none"`."""
    user: str | None = None
    """The login. Default: the sender's address."""
    timeout: Positive = 30
    """In seconds."""
    workbook: bool = False
    """Attach `tables.xlsx`."""
    slides: bool = False
    """Attach the last build's `slides.pptx`."""


class PublishSettings(ConfigTable):
    title: str | None = None
    """The index's heading, kept until another is set."""
    indexed: bool = False
    """Lets search engines list this report, and the index if all reports do."""
