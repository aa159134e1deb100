"""Maintenance scripts, which the wheel does not include."""
