"""Row selection and column type inference over a `CellGrid`."""
