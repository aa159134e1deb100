"""Compilation of a saved decision to one SQL query that assigns the same actions as `rank`."""
