"""Evaluation of the derived columns and prices that the config defines as expressions."""
