"""Metrics, comparisons and breakdowns of an evaluated policy."""
