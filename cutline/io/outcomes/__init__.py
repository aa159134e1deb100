"""Reading of an edited work list, and the join to its outcomes."""
