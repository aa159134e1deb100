"""Loading and validation of input tables into a `Dataset`, shared by every command."""
