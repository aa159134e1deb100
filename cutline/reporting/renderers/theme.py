"""The user's theme: logo, accent color and template directory."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

lazy from PIL import Image, ImageOps

from cutline.errors import InputError
from cutline.localization import Term, get_text
from cutline.templates import TEMPLATES
lazy from cutline.config import Settings

MAX_SVG_BYTES = 80_000  # a raster logo is downscaled instead


@dataclass(frozen=True)
class Palette:
    accent: str
    ink: str  # the accent, darkened for text on white
    tint: str  # the accent, lightened for backgrounds


@dataclass(frozen=True)
class Theme:
    palette: Palette
    logo: str | None = None  # a data URL
    templates: Path | None = None


def load_theme(settings: Settings) -> Theme:
    report = settings.report
    if report.templates and not report.templates.is_dir():
        raise InputError(
            t"{settings.source}: report.templates={report.templates} is not a directory."
        )
    try:
        logo = read_logo(report.logo) if report.logo else None
    except (OSError, ValueError) as error:
        raise InputError(
            t"Cannot use {report.logo} as a logo: "
            t"{Term(getattr(error, 'strerror', None) or error)}. Name a PNG, JPEG or SVG file. "
            t"(report.logo in {settings.source})"
        ) from None
    return Theme(create_palette(report.accent), logo, report.templates)


def read_logo(file: Path) -> str:
    if file.suffix.lower() == ".svg":
        if len(content := file.read_bytes()) > MAX_SVG_BYTES:
            raise ValueError(get_text(t"an SVG may have {MAX_SVG_BYTES // 1000} kB at most"))
        return encode_data_url(content, "image/svg+xml")
    with Image.open(file) as original:
        image = ImageOps.exif_transpose(original).convert("RGBA")
    image.thumbnail((400, 100))
    image.save(buffer := io.BytesIO(), "PNG", optimize=True)
    return encode_data_url(buffer.getvalue(), "image/png")


def encode_data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def create_palette(accent: str) -> Palette:
    digits = accent[1:] if len(accent) == 7 else "".join(2 * digit for digit in accent[1:])
    channels = list(bytes.fromhex(digits))
    ink = channels
    while (
        sum(
            weight * (channel / 255) ** 2.2
            for weight, channel in zip((0.2126, 0.7152, 0.0722), ink, strict=True)
        )
        > 0.15
    ):
        ink = [int(channel * 0.95) for channel in ink]
    tint = [round(255 - 0.08 * (255 - channel)) for channel in channels]
    return Palette(*(f"#{bytes(color).hex()}" for color in (channels, ink, tint)))


def get_font_data_url(name: str) -> str:
    return encode_data_url((TEMPLATES / "fonts" / name).read_bytes(), "font/woff2")
