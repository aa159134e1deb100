"""Readers that load a file, a URL or a DataFrame into a `CellGrid`."""
