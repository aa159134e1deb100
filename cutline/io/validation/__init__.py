"""Checks for tables that parse correctly but would give a misleading report."""
