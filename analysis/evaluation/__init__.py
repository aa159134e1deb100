"""Counts, money and confidence intervals of an assignment on labelled cases."""
