"""Loading of a table of external experiment runs."""
