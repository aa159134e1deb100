"""Parsers that convert one column of cells to numbers, dates or categories."""
