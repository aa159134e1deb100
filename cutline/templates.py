"""Stands in for the top-level folder in a checkout; the wheel holds the folder itself here."""

from templates import TEMPLATES as TEMPLATES
