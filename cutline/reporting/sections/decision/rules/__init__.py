"""Sections on business rules and protected groups."""
