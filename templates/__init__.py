"""The report's templates, stylesheet, fonts and sentences."""

from pathlib import Path

TEMPLATES = Path(__file__).parent
